//! A few iterations with long inner loops, which a GPU splits among many groups.

use crate::harness::*;
use hetacc::{Device, offload};

/// The longest loop that is not cut into segments.
const WHOLE: usize = 1 << 14;

fn by_lanes(terms: impl Iterator<Item = f32>) -> f32 {
    let mut lanes = [-0.0; 32];
    terms
        .enumerate()
        .for_each(|(k, term)| lanes[k % 32] += term);
    for half in [16, 8, 4, 2, 1] {
        (0..half).for_each(|lane| lanes[lane] += lanes[lane + half]);
    }
    lanes[0]
}

fn by_segments(terms: &[f32]) -> f32 {
    let len = if terms.len() <= WHOLE { WHOLE } else { 4096 };
    by_lanes(
        terms
            .chunks(len)
            .map(|segment| by_lanes(segment.iter().copied())),
    )
}

#[offload]
fn standardise(x: &mut [f32], sums: &mut [f32], width: usize) {
    #[offload]
    for i in 0..sums.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..width {
            sum += x[i * width + j];
        }
        let mean = sum / width as f32;
        let mut widest = 0.0_f32;
        if i != 1 {
            for j in 0..width {
                x[i * width + j] -= mean;
                widest = widest.max(x[i * width + j].abs());
            }
        }
        for j in 0..width {
            x[i * width + j] /= 1.0 + widest;
        }
        sums[i] += sum;
    }
}

#[test]
fn a_long_sum_goes_by_segments_and_each_loop_takes_a_launch() {
    for (rows, width, launches) in [(2, WHOLE, 1), (3, WHOLE + 1, 4)] {
        let x = singles(rows * width, 1);
        let case = || {
            let mut sums = vec![0.0; rows];
            let x = written(&x, |x| standardise(x, &mut sums, width));
            [sums, x].concat()
        };
        alike(true, case);
        let sums = Vec::from_iter(x.chunks(width).map(by_segments));
        assert_eq!(run_on(&Device::CPU, case).0[..rows], sums);
        if has_gpu() {
            assert_eq!(run_on(&Device::GPU, case).1.launches, launches);
        }
    }
}

#[offload]
fn column_sums(x: &[f32], sums: &mut [f32], rows: usize) {
    #[offload]
    for j in 0..sums.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for i in 0..rows {
            sum += x[i * sums.len() + j];
        }
        sums[j] = sum;
    }
}

#[test]
fn so_does_one_down_a_column() {
    // The second has more segments than there are lanes, and the third enough columns for a CPU's vectors.
    for (rows, columns) in [(WHOLE + 900, 3), (33 * 4096 + 5, 1), (70, 75)] {
        let x = singles(rows * columns, 2);
        let column = |j| Vec::from_iter(x.iter().copied().skip(j).step_by(columns));
        let sums = agreed(|| filled(1.0, columns, |sums| column_sums(&x, sums, rows)));
        assert_eq!(
            sums,
            Vec::from_iter((0..columns).map(|j| by_segments(&column(j))))
        );
    }
}

#[offload]
fn lookups(table: &[f32], places: &[usize], sums: &mut [f32], width: usize) {
    #[offload]
    for i in 0..sums.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..width {
            sum += table[places[i * width + j]];
        }
        sums[i] = sum;
    }
}

#[test]
fn the_panic_of_an_earlier_segment_comes_first() {
    let width = WHOLE + 1;
    let mut places = vec![0; width];
    (places[4000], places[4097]) = (5, 6);
    same_panic(|| lookups(&[1.0], &places, &mut [0.0], width));
}
