//! Updates in place, in which all iterations read elements that keep their values.

use crate::harness::*;
use hetacc::{Device, offload};

#[offload]
fn shortest(distances: &mut [i32], n: usize) {
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                distances[i * n + j] =
                    distances[i * n + j].min(distances[i * n + k] + distances[k * n + j]);
            }
        }
    }
}

#[offload]
fn through(k: usize, distances: &mut [Vec<f64>], next: &mut [[u8; 9]]) {
    for i in 0..9 {
        for j in 0..next.len() {
            let length = distances[i][k] + distances[k][j];
            if length < distances[i][j] {
                distances[i][j] = length;
                next[i][j] = next[i][k];
            }
        }
    }
}

#[test]
fn all_shortest_paths_are_found_in_parallel() {
    let lengths = Vec::from_iter(integers(81, 1).into_iter().map(i32::abs));
    same_at_depth(2, || written(&lengths, |distances| shortest(distances, 9)));
    let (_, report) = run_on(&Device::EMULATED, || {
        written(&lengths, |distances| shortest(distances, 9))
    });
    assert_eq!(report.loops[0].calls, 9);
    same(|| {
        let mut distances = Vec::from_iter(
            lengths
                .chunks(9)
                .map(|row| Vec::from_iter(row.iter().map(|&x| f64::from(x)))),
        );
        let mut next = [[0, 1, 2, 3, 4, 5, 6, 7, 8]; 9];
        through(4, &mut distances, &mut next);
        (distances, next)
    });
}

#[test]
fn a_pivot_that_changes_has_the_call_run_serially() {
    let mut lengths = vec![5; 81];
    lengths[8 * 9 + 8] = -1;
    let expected = serial(|| written(&lengths, |distances| shortest(distances, 9)));
    for device in single_devices() {
        let mut distances = lengths.clone();
        // `HETACC_STRICT` makes a panic of the fallback, once the serial loop has run.
        let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            device.run(|| shortest(&mut distances, 9))
        }));
        let says_why =
            |message: &String| message.contains("changes an element that the others read");
        assert!(
            ended
                .err()
                .is_none_or(|panic| panic.downcast_ref().is_some_and(says_why))
        );
        assert_eq!(distances, expected);
    }
}
