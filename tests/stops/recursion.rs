//! Helpers may call themselves, and a recursion that is too deep for a thread loses nothing.

use crate::harness::*;
use hetacc::{Device, offload};

fn fibonacci(n: u32) -> u32 {
    assert!(n < 40, "that would take too long");
    if n < 2 {
        n
    } else {
        fibonacci(n - 1).wrapping_add(fibonacci(n - 2))
    }
}

#[offload]
fn table(x: &mut [u32]) {
    for v in x {
        *v = fibonacci(*v);
    }
}

#[test]
fn a_helper_calls_itself_and_may_panic() {
    let mut x = Vec::from_iter((0..300).map(|it| it % 11));
    assert_eq!(same(|| written(&x, table))[10], 55);
    x[200] = 50;
    same_until_panic(&x, 200, table);
}

#[derive(Clone, Copy)]
struct Node {
    key: u32,
    children: [Option<u16>; 2],
}

fn count_below(nodes: &[Node], at: Option<u16>, limit: u32) -> u32 {
    at.map_or(0, |at| count_in(nodes, &nodes[usize::from(at)], limit))
}

fn count_in(nodes: &[Node], node: &Node, limit: u32) -> u32 {
    let left = count_below(nodes, node.children[0], limit);
    if node.key >= limit {
        left
    } else {
        1 + left + count_below(nodes, node.children[1], limit)
    }
}

#[offload]
fn ranks(nodes: &[Node], root: u16, out: &mut [u32]) {
    for (limit, rank) in out.iter_mut().enumerate() {
        *rank = count_below(nodes, Some(root), limit as u32);
    }
}

#[test]
fn helpers_call_each_other_on_a_tree_in_a_slice() {
    let node = |at: u16| {
        let step = (1 << (at + 1).trailing_zeros()) / 2;
        Node {
            key: at.into(),
            children: [at - step, at + step].map(|it| (step != 0).then_some(it)),
        }
    };
    let nodes = Vec::from_iter((0..63).map(node));
    let counted = same(|| filled(0, 70, |out| ranks(&nodes, 31, out)));
    assert!(counted.into_iter().eq((0..70).map(|it| it.min(63))));
}

fn mix(depth: u64, seed: u64) -> u64 {
    if depth == 0 {
        seed
    } else {
        mix(depth - 1, seed ^ depth).rotate_left(5) ^ depth
    }
}

#[offload]
fn scramble(x: &mut [u64], depths: &[u64]) {
    for i in 0..x.len() {
        x[i] = mix(depths[i], x[i]);
    }
}

fn scrambled(depth: u64) -> Vec<u64> {
    let depths = Vec::from_iter((0..200).map(|it| if it == 150 { depth } else { 3 }));
    filled(7, 200, |x| scramble(x, &depths))
}

#[test]
fn a_recursion_that_is_too_deep_is_undone_and_falls_back() {
    same(|| scrambled(20));
    let child = Child::of(|| {
        let depth = std::env::var("DEPTH").unwrap().parse().unwrap();
        let case = move || assert_eq!(scrambled(depth), serial(|| scrambled(depth)));
        let roomy = std::thread::Builder::new().stack_size(256 << 20);
        roomy.spawn(case).unwrap().join().unwrap();
    });
    for device in single_devices() {
        let name = ("HETACC_DEVICE", &*device.to_string());
        let stderr = child.succeeds(&[name, ("DEPTH", "2000")]).stderr;
        let notice = "recurses too deeply for a device; running on the CPU's threads";
        assert_eq!(stderr.contains(notice), device == Device::GPU, "{stderr}");
        assert!(!stderr.contains("serially"), "{stderr}");
        let stderr = child.succeeds(&[name, ("DEPTH", "500000")]).stderr;
        assert!(
            stderr.contains("too deeply for the CPU's threads; running serially"),
            "{stderr}"
        );
    }
}

/// It never ends for 0.
fn steps_to_one(n: u64, steps: u32) -> u32 {
    match n {
        1 => steps,
        _ if n & 1 == 0 => steps_to_one(n / 2, steps.wrapping_add(1)),
        _ => steps_to_one(3 * n + 1, steps.wrapping_add(1)),
    }
}

#[offload]
fn first_that_takes(starts: &[u64], steps: u32) -> Option<usize> {
    for i in 0..starts.len() {
        if steps_to_one(starts[i], 0) == steps {
            return Some(i);
        }
    }
    None
}

#[test]
fn a_recursion_after_the_last_iteration_need_not_end() {
    let starts = Vec::from_iter((1..=12).chain([0; 200]));
    assert_eq!(same(|| first_that_takes(&starts, 19)), Some(8));
}
