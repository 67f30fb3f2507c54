//! Writes through computed indices, which the author vouches for.

use crate::harness::*;
use hetacc::{Device, offload};

#[offload(unsafe(independent))]
fn scatter(a: &[i32], index: &[usize], o: &mut [i32]) {
    for i in 0..a.len() {
        o[index[i]] = a[i];
    }
}

#[test]
fn a_permutation_is_parallel_and_keeps_the_elements_that_it_misses() {
    let (a, index) = (integers(20_000, 1), permutation(30_000, 2));
    same(|| filled(9, 30_000, |o| scatter(&a, &index, o)));
}

#[test]
fn the_bounds_are_still_checked() {
    let panic = same_panic(|| scatter(&[1, 2, 3], &[0, 7, 8], &mut [0; 3]));
    assert_eq!(
        panic.message,
        "index out of bounds: the len is 3 but the index is 7"
    );
}

#[test]
fn the_emulated_device_names_two_iterations_that_write_one_element() {
    let (a, mut index) = (integers(20_000, 1), permutation(20_000, 2));
    index[17_000] = index[12];
    let panic = panic_on(&Device::EMULATED, || {
        scatter(&a, &index, &mut vec![0; 20_000])
    });
    assert!(
        panic.message.contains("iterations 12 and 17000"),
        "{panic:?}"
    );
    assert!(
        panic.message.contains(&format!("`o[{}]`", index[12])),
        "{panic:?}"
    );
    assert_eq!(panic.file, file!());
}

#[offload(unsafe(independent))]
fn add_along_edges(edges: &[(usize, usize)], x: &mut [i32]) {
    for &(from, to) in edges {
        x[to] += x[from];
        x[to] *= 2;
    }
}

#[test]
fn iterations_may_share_a_read_and_reuse_their_own_element() {
    let edges: Vec<_> = permutation(999, 1)
        .into_iter()
        .map(|to| (999, to))
        .collect();
    let x = integers(1000, 2);
    same(|| written(&x, |x| add_along_edges(&edges, x)));
}

#[test]
fn the_emulated_device_finds_a_read_of_anothers_write_in_either_order() {
    for edges in [[(0, 1), (4, 5), (1, 2)], [(1, 2), (4, 5), (0, 1)]] {
        let panic = panic_on(&Device::EMULATED, || add_along_edges(&edges, &mut [0; 6]));
        assert!(panic.message.contains("iterations 0 and 2"), "{panic:?}");
        assert!(panic.message.contains("`x[1]`"), "{panic:?}");
    }
}

#[offload(unsafe(independent))]
fn fill_segments(start: &[usize], o: &mut [usize]) {
    for i in 0..start.len() - 1 {
        for s in start[i]..start[i + 1] {
            o[s] = i;
        }
    }
}

#[test]
fn an_iteration_may_own_a_segment_that_data_describes() {
    let mut start = indices(300, 5000, 1);
    start.sort_unstable();
    same(|| filled(9, 5000, |o| fill_segments(&start, o)));
}
