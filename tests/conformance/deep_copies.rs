//! Data that a loop reaches through the pointers in other data.

use crate::harness::*;
use hetacc::{Device, observe, offload};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

/// Row `i` has `i * 7 % widest` numbers, so some are empty.
fn ragged(count: usize, widest: usize) -> Vec<Vec<f64>> {
    (0..count)
        .map(|i| floats(i * 7 % widest, i as u64))
        .collect()
}

fn square(side: usize) -> Vec<Vec<f64>> {
    (0..side).map(|i| floats(side, i as u64)).collect()
}

#[offload]
fn smooth(from: &[Vec<f64>], to: &mut [Vec<f64>], side: usize) {
    for i in 1..side - 1 {
        for j in 1..side - 1 {
            to[i][j] = from[i - 1][j] + from[i + 1][j] + from[i][j - 1] * from[i][j + 1];
        }
    }
}

#[offload]
fn accumulate(rows: &mut [Vec<f64>]) {
    for row in rows {
        let mut sum = 0.0;
        for x in row.iter_mut() {
            sum += *x;
            *x = sum;
        }
        row.pop();
    }
}

#[offload]
fn number(cube: &mut [Vec<Vec<u16>>], side: usize) {
    for i in 0..side {
        for j in 0..side {
            for k in 0..side {
                cube[i][j][k] += (100 * i + 10 * j + k) as u16;
            }
        }
    }
}

#[test]
fn rows_are_read_and_written_in_parallel() {
    let from = square(37);
    same_at_depth(2, || written(&from, |to| smooth(&from, to, 37)));
    same(|| written(&ragged(300, 11), accumulate));
    let long = [floats(140_000, 1), floats(3, 2)];
    let expected = serial(|| written(&long, accumulate));
    assert!(run_on(&Device::EMULATED, || written(&long, accumulate)).0 == expected);
    same_at_depth(3, || filled(vec![vec![1; 9]; 9], 9, |cube| number(cube, 9)));
}

#[test]
fn a_short_row_panics_after_the_earlier_writes() {
    let from = square(20);
    let mut short = from.clone();
    short[12].truncate(5);
    let attempt = |device: &Device| {
        let mut to = short.clone();
        let case = || smooth(&from, &mut to, 20);
        let panic = match *device == Device::SERIAL {
            true => device.run(|| catch(case).0),
            false => panic_on(device, case),
        };
        (panic, to[..12].to_vec(), to[12][..5].to_vec())
    };
    for device in devices() {
        assert_eq!(attempt(&device), attempt(&Device::SERIAL), "on {device}");
    }
}

#[offload]
#[allow(clippy::ptr_arg, reason = "only a `Vec` has spare capacity")]
fn firsts(rows: &Vec<Vec<f64>>, order: &[usize], out: &mut [f64]) {
    for (out, &row) in out.iter_mut().zip(order) {
        // SAFETY: the order has only the rows' indices.
        *out = unsafe { rows.get_unchecked(row) }[0];
    }
}

#[test]
fn rows_are_gathered_from_a_vec_with_room_for_more() {
    let mut rows = square(30);
    rows.reserve(500);
    let order = indices(200, 30, 7);
    same(|| filled(0.0, 200, |out| firsts(&rows, &order, out)));
}

#[offload]
fn shift(rows: &mut [Vec<f64>], by: usize, count: usize) {
    for i in 0..count {
        for j in 0..4 {
            rows[i + by][j] = rows[i][j] + 1.0;
        }
    }
}

#[test]
fn rows_that_meet_are_not_taken_for_independent() {
    let rows = square(20);
    same(|| written(&rows, |rows| shift(rows, 10, 10)));
    let expected = serial(|| written(&rows, |rows| shift(rows, 9, 10)));
    for device in single_devices() {
        let attempt = || device.run(|| observe(|| written(&rows, |rows| shift(rows, 9, 10))));
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt)) {
            Ok((result, report)) => assert!(result == expected && !report.loops[0].parallel),
            Err(strict) => assert!(
                strict
                    .downcast_ref::<String>()
                    .unwrap()
                    .contains("depend on each other")
            ),
        }
    }
}

#[derive(Clone, Debug)]
struct Body {
    name: String,
    speed: [f32; 3],
    trail: Vec<f32>,
    parent: Option<Box<f32>>,
}

#[offload]
fn advance(bodies: &mut [Body], axis: usize) {
    for body in bodies {
        body.speed[axis] += body.name.len() as f32;
    }
}

#[offload]
fn leave_trails(bodies: &mut [Body]) {
    for body in bodies {
        let initial = f32::from(body.name.as_bytes()[0]);
        body.speed[1] = body
            .parent
            .as_deref()
            .map_or(initial, |parent| parent + 0.5);
        body.trail.fill(body.speed[1]);
    }
}

#[test]
fn only_what_a_body_reaches_is_copied() {
    let body = |i: usize| Body {
        name: (i * i).to_string(),
        speed: [i as f32; 3],
        trail: vec![0.0; i % 5],
        parent: i.is_multiple_of(3).then(|| Box::new(i as f32)),
    };
    let bodies = Vec::from_iter((0..200).map(body));
    same(|| written(&bodies, |bodies| advance(bodies, 2)));
    same(|| written(&bodies, leave_trails));
    let (_, report) = run_on(&Device::EMULATED, || {
        written(&bodies, |bodies| advance(bodies, 2))
    });
    assert!(
        report.bytes_to_device <= size_of_val(&bodies[..]) as u64,
        "{report}"
    );
}

#[offload]
fn blend(out: &mut [f32], weights: Option<&[f32]>, seen: &mut Option<Vec<u32>>) {
    for i in 0..out.len() {
        out[i] *= weights.map_or(2.0, |weights| weights[i]);
        if let Some(seen) = seen {
            seen[i] += 1;
        }
    }
}

#[test]
fn an_option_is_followed_only_where_it_has_something() {
    let weights = singles(500, 1);
    for (weights, seen) in [(Some(&weights[..]), None), (None, Some(vec![3; 500]))] {
        same(|| {
            let mut seen = seen.clone();
            (filled(1.5, 500, |out| blend(out, weights, &mut seen)), seen)
        });
    }
}

enum Curve {
    Constant(f64),
    Line(f64, f64, f64),
    Table(Vec<f64>),
    Steps(Box<[u8]>, Rc<f64>),
    Shared(Arc<[f32]>),
}

#[offload]
fn evaluate(curves: &[Curve], shared: &Arc<[f32]>, recent: &VecDeque<f64>, out: &mut [f64]) {
    for (i, out) in out.iter_mut().enumerate() {
        *out = f64::from(shared[i % shared.len()]) * recent[i % recent.len()];
        *out += match &curves[i % curves.len()] {
            Curve::Constant(value) => *value,
            Curve::Line(a, b, c) => a + b * i as f64 - c,
            Curve::Table(table) => table[i % table.len()],
            Curve::Steps(steps, height) => f64::from(steps[i % steps.len()]) * **height,
            Curve::Shared(values) => f64::from(values[i % values.len()]),
        };
    }
}

#[test]
fn enums_and_shared_pointers_are_followed() {
    let shared = Arc::<[f32]>::from(singles(77, 2));
    let curves = [
        Curve::Constant(0.25),
        Curve::Shared(Arc::clone(&shared)),
        Curve::Steps([1, 2, 3].into(), Rc::new(0.5)),
        Curve::Line(1.0, 2.0, 3.0),
        Curve::Table(floats(13, 3)),
        Curve::Shared(Arc::clone(&shared)),
    ];
    let mut recent = VecDeque::from(floats(8, 4));
    recent.rotate_left(3);
    recent.pop_front();
    same(|| filled(0.0, 400, |out| evaluate(&curves, &shared, &recent, out)));
}

struct Node {
    key: i32,
    children: [Option<Box<Node>>; 2],
}

fn insert(tree: &mut Option<Box<Node>>, key: i32) {
    match tree {
        Some(node) => insert(&mut node.children[usize::from(key > node.key)], key),
        None => {
            *tree = Some(Box::new(Node {
                key,
                children: [None, None],
            }))
        }
    }
}

#[offload]
fn depths(root: &Node, keys: &[i32], out: &mut [u32]) {
    for (depth, &key) in out.iter_mut().zip(keys) {
        let mut node = root;
        while key != node.key
            && let Some(child) = &node.children[usize::from(key > node.key)]
        {
            node = child;
            *depth += 1;
        }
    }
}

#[test]
fn a_tree_is_searched() {
    let mut tree = None;
    integers(300, 5)
        .into_iter()
        .for_each(|key| insert(&mut tree, key));
    let keys = integers(500, 6);
    let found = same(|| filled(0, 500, |out| depths(tree.as_ref().unwrap(), &keys, out)));
    assert!(found.iter().any(|&depth| depth > 8));
}

enum Chain {
    End(f32),
    Link(u64, Option<Box<Chain>>),
}

#[offload]
fn total_lengths(chains: &[Option<Box<Chain>>], out: &mut [f32]) {
    for (mut next, out) in chains.iter().zip(out) {
        while let Some(chain) = next {
            match &**chain {
                Chain::End(rest) => {
                    *out += rest;
                    break;
                }
                Chain::Link(length, rest) => {
                    *out += *length as f32;
                    next = rest;
                }
            }
        }
    }
}

#[test]
fn each_iteration_walks_its_own_list() {
    let chain = |links: u64| {
        let end = links.is_multiple_of(2).then(|| Box::new(Chain::End(0.5)));
        (0..links % 9).fold(end, |rest, length| {
            Some(Box::new(Chain::Link(length, rest)))
        })
    };
    let chains = Vec::from_iter((0..300).map(chain));
    same(|| filled(0.0, 300, |out| total_lengths(&chains, out)));
}

#[derive(Clone, Debug)]
enum Slot {
    Count(u32),
    Bytes(Vec<u8>),
    Level(f64),
}

#[offload]
fn age(slots: &mut [Slot]) {
    for slot in slots {
        match slot {
            Slot::Count(count) => *count += 1,
            Slot::Bytes(bytes) => bytes.fill(3),
            Slot::Level(level) => *level *= 0.5,
        }
    }
}

#[test]
fn a_variant_is_written_where_another_has_its_pointer() {
    let slots = [Slot::Count(4), Slot::Bytes(vec![1; 5]), Slot::Level(3.0)];
    same(|| {
        written(
            &Vec::from_iter(slots.iter().cloned().cycle().take(200)),
            age,
        )
    });
}
