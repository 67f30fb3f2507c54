//! Addresses that lie close together, which an optimiser likes to derive from each other.

use crate::harness::*;
use hetacc::offload;

fn bytes(len: usize, seed: u64) -> Vec<u8> {
    indices(len, 256, seed)
        .into_iter()
        .map(|byte| byte as u8)
        .collect()
}

/// A merge moves one pointer by a flag, and the other by its negation.
#[offload(instances(N = 25, N = 32))]
fn sort_windows<const N: usize>(signal: &[u8], out: &mut [[u8; N]]) {
    for i in 0..out.len() {
        let mut window = [0; N];
        window.copy_from_slice(&signal[i..i + N]);
        window.sort_unstable();
        out[i] = window;
    }
}

#[test]
fn small_arrays_are_sorted() {
    let signal = bytes(132, 1);
    let short = same(|| filled([0; 25], 100, |out| sort_windows(&signal, out)));
    let long = same(|| filled([0; 32], 100, |out| sort_windows(&signal, out)));
    assert!(short.iter().all(|window| window.is_sorted()));
    assert!(long.iter().all(|window| window.is_sorted()));
}

#[offload]
fn step_by_flags(table: &[u8; 512], keys: &[u8], out: &mut [[u8; 2]]) {
    for i in 0..out.len() {
        let is_high = keys[i] >= 128;
        out[i] = [
            table[15 - usize::from(!is_high)],
            table[31 - usize::from(is_high)],
        ];
    }
}

#[offload]
fn step_around_a_byte(table: &[u8; 512], keys: &[u8], out: &mut [[u8; 3]]) {
    for i in 0..out.len() {
        let key = keys[i] as i8;
        out[i] = [key, key.wrapping_add(100), key ^ i8::MIN]
            .map(|at| table[(256 + isize::from(at)) as usize]);
    }
}

#[test]
fn neighbouring_indices_may_wrap_in_a_narrow_type() {
    let table = std::array::from_fn(|at| (at % 251) as u8);
    let keys = Vec::from_iter(0..=255);
    let by_flags = same(|| filled([0; 2], 256, |out| step_by_flags(&table, &keys, out)));
    assert_eq!([by_flags[0], by_flags[255]], [[14, 31], [15, 30]]);
    let around = same(|| filled([0; 3], 256, |out| step_around_a_byte(&table, &keys, out)));
    assert_eq!([around[0], around[127]], [[5, 105, 128], [132, 227, 4]]);
}
