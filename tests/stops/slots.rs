//! A counter that a loop reads and updates has its serial value in each iteration.

use crate::harness::*;
use hetacc::{Array, Device, offload};

const N: usize = 3000;

fn keys(count: usize) -> Vec<usize> {
    (0..N).map(|it| (it * it + it / 7) % count).collect()
}

/// Where the items of each key start.
fn starts(keys: impl IntoIterator<Item = usize>, count: usize) -> Vec<u32> {
    let mut starts = vec![0; count + 1];
    keys.into_iter().for_each(|key| starts[key + 1] += 1);
    (0..count).for_each(|key| starts[key + 1] += starts[key]);
    starts
}

#[offload]
fn place(keys: &[usize], next: &mut [u32], order: &mut [usize]) {
    for (i, &key) in keys.iter().enumerate() {
        let slot = next[key];
        next[key] += 1;
        order[slot as usize] = i;
    }
}

#[offload]
fn place_from_the_end(keys: &[usize], ends: &mut [u32], order: &mut [usize]) {
    for i in (0..keys.len()).rev() {
        ends[keys[i]] -= 1;
        order[ends[keys[i]] as usize] = i;
    }
}

#[test]
fn a_counting_sort_is_stable() {
    for count in [1, 3, 200, 5000] {
        let keys = keys(count);
        let mut sorted = Vec::from_iter(0..N);
        sorted.sort_by_key(|&it| keys[it]);
        let (_, forwards, backwards) = same(|| {
            let mut next = starts(keys.iter().copied(), count);
            let forwards = filled(0, N, |order| place(&keys, &mut next, order));
            (
                next.clone(),
                forwards,
                filled(0, N, |order| place_from_the_end(&keys, &mut next, order)),
            )
        });
        assert_eq!([forwards, backwards], [sorted.clone(), sorted]);
    }
}

#[offload]
fn link(edges: &[(usize, usize)], next: &mut [u32], neighbours: &mut [usize]) {
    for &(one, other) in edges {
        neighbours[next[one] as usize] = other;
        next[one] += 1;
        if one % 5 != 0 {
            neighbours[next[other] as usize] = one;
            next[other] += 1;
        }
    }
}

#[test]
fn an_iteration_may_take_several_slots_also_from_one_counter() {
    let edges = Vec::from_iter(keys(97).into_iter().zip((0..97).cycle()));
    let first = starts(edges.iter().flat_map(|&(one, other)| [one, other]), 97);
    same(|| {
        let mut next = first.clone();
        (filled(0, 2 * N, |all| link(&edges, &mut next, all)), next)
    });
}

#[test]
fn slots_that_overlap_or_run_out_have_the_serial_outcome() {
    let keys = keys(10);
    for (first, room) in [(vec![0; 10], N), (starts(keys.iter().copied(), 10), N - 1)] {
        let case = || {
            let (mut next, mut order) = (first.clone(), vec![0; room]);
            let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                place(&keys, &mut next, &mut order)
            }));
            (ran.is_err(), next, order)
        };
        for device in devices() {
            assert_eq!(device.run(case), Device::SERIAL.run(case), "on {device}");
        }
    }
}

#[test]
fn a_counter_that_too_many_share_has_the_call_run_serially() {
    let case = || filled(0, 1100, |order| place(&[0; 1100], &mut [0; 2000], order));
    let child = Child::of(|| assert_eq!(case(), Vec::from_iter(0..1100)));
    let stderr = child.succeeds(&[("HETACC_DEVICE", "emulated")]).stderr;
    assert!(stderr.contains("share a counter"), "{stderr}");
}

#[offload]
fn number(keys: &Array<usize>, counts: &mut Array<u32>, numbers: &mut Array<u32>) {
    for i in 0..keys.len() {
        numbers[i] = counts[keys[i]];
        counts[keys[i]] += 1;
    }
}

#[test]
fn keys_that_stay_the_same_are_ranked_in_each_call() {
    same(|| {
        let keys = Array::from(keys(50));
        let (mut counts, mut numbers) = (Array::zeros(50), Array::zeros(N));
        (0..5).for_each(|_| number(&keys, &mut counts, &mut numbers));
        (counts.to_vec(), numbers.to_vec())
    });
}
