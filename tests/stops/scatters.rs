//! A loop may write at computed places, and has the serial result whether its iterations meet there or not.

use crate::harness::*;
use hetacc::{Array, Device, offload};

const N: usize = 3000;

fn permutation() -> Vec<usize> {
    (0..N).map(|it| it * 7 % N).collect()
}

/// Most places come several times, and many never.
fn repeats() -> Vec<usize> {
    (0..N).map(|it| it * it % 1009).collect()
}

#[offload]
fn scatter(places: &[usize], out: &mut [(u32, f32)], visits: &mut [u8]) -> usize {
    let mut odd = 0;
    for (i, &place) in places.iter().enumerate() {
        out[place] = (i as u32, place as f32);
        visits[i] += 1;
        odd += place % 2;
    }
    odd
}

fn scattered(places: &[usize]) -> (Vec<(u32, f32)>, Vec<u8>, usize) {
    let (mut out, mut visits) = (vec![(7, 7.0); N], vec![0; N]);
    let odd = scatter(places, &mut out, &mut visits);
    (out, visits, odd)
}

#[test]
fn the_last_write_to_an_element_wins_and_all_else_happens_once() {
    for places in [
        permutation(),
        repeats(),
        repeats(),
        permutation(),
        vec![5; N],
        Vec::new(),
    ] {
        same(|| scattered(&places));
    }
}

#[test]
fn a_verdict_on_indices_ends_when_they_change() {
    same(|| {
        let mut places = Array::from(permutation());
        let mut out = Array::zeros(N);
        let mut seen = Vec::new();
        for round in 0..10 {
            if round == 5 {
                places[1] = places[N - 1];
            }
            invert(&places, &mut out, round);
            seen.push(out.to_vec());
        }
        seen
    });
}

#[offload]
fn invert(places: &Array<usize>, out: &mut Array<usize>, round: usize) {
    for i in 0..places.len() {
        out[places[i]] = i + round;
    }
}

#[test]
fn a_panic_leaves_just_the_earlier_writes() {
    let mut places = repeats();
    places[2000] = N;
    let case = || {
        let (mut out, mut visits) = (vec![(7, 7.0); N], vec![0; N]);
        let ran = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            scatter(&places, &mut out, &mut visits)
        }));
        (ran.is_err(), out, visits)
    };
    let expected = Device::SERIAL.run(case);
    assert!(expected.0);
    for device in devices() {
        assert_eq!(device.run(case), expected, "on {device}");
    }
}

#[offload]
fn mark(rows: &[[usize; 3]], is_seen: &mut [bool]) {
    for row in rows {
        for &place in row {
            is_seen[place] = true;
        }
    }
}

#[test]
fn flags_are_set_in_one_launch() {
    let places = repeats();
    let (rows, _) = places.as_chunks();
    rearranged(1, 1, || filled(false, N, |is_seen| mark(rows, is_seen)));
}

#[offload]
fn reverse_bits(x: &mut [[u16; 3]]) {
    let bits = x.len().ilog2();
    for i in 0..x.len() {
        let j = i.reverse_bits() >> (usize::BITS - bits);
        if i < j {
            x.swap(i, j);
        }
    }
}

#[test]
fn elements_are_swapped_at_places_that_the_footprint_cannot_follow() {
    let x = Vec::from_iter((0..1024).map(|it| [it; 3]));
    assert_eq!(same(|| written(&x, reverse_bits))[1], [512; 3]);
}

/// Each iteration reads two rows, and writes one of them.
#[offload]
fn add_rows(pairs: &[(usize, usize)], table: &mut [u32], width: usize) {
    for &(to, from) in pairs {
        for column in 0..width {
            table[to * width + column] =
                table[to * width + column] / 2 + table[from * width + column];
        }
    }
}

fn added(pairs: &[(usize, usize)]) -> Vec<u32> {
    written(&Vec::from_iter(0..5 * N as u32), |table| {
        add_rows(pairs, table, 5)
    })
}

#[test]
fn iterations_may_share_what_none_writes() {
    let pairs = Vec::from_iter((10..N).map(|it| (N + 9 - it, it % 10)));
    same(|| added(&pairs));
}

#[test]
fn a_call_whose_iterations_meet_is_undone_and_says_so_once() {
    let pairs = Vec::from_iter((1..N).map(|it| (it, it / 2)));
    let child =
        Child::of(|| (0..9).for_each(|_| assert_eq!(added(&pairs), serial(|| added(&pairs)))));
    // The CPU runs so light a loop as it is written.
    for device in single_devices().into_iter().filter(|it| *it != Device::CPU) {
        let stderr = child
            .succeeds(&[("HETACC_DEVICE", &device.to_string())])
            .stderr;
        assert_eq!(
            stderr.matches("runs serially for these indices").count(),
            1,
            "{stderr}"
        );
    }
}
