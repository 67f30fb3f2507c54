//! Reductions with the user's functions, structs and arrays, and on inner loops.

use crate::harness::*;
use hetacc::offload;

const LENGTHS: [usize; 7] = [0, 1, 2, 33, 1025, 4097, 70_001];

/// The map `x -> scale * x + shift`. Composing two is associative and does not commute.
#[derive(Clone, Copy, Debug)]
struct Affine {
    scale: u64,
    shift: u64,
}

impl Affine {
    fn new(seed: usize) -> Affine {
        Affine {
            scale: 2 * seed as u64 + 3,
            shift: seed as u64,
        }
    }

    fn then(self, next: Affine) -> Affine {
        Affine {
            scale: self.scale.wrapping_mul(next.scale),
            shift: self.shift.wrapping_mul(next.scale).wrapping_add(next.shift),
        }
    }
}

#[offload(reduction(Affine::then: map))]
fn compose(seeds: &[usize]) -> Affine {
    let mut map = Affine::new(5);
    for i in (0..seeds.len()).rev() {
        if seeds[i] > 300 {
            map = Affine::then(map, Affine::new(seeds[i]));
        }
        if seeds[i] > 800 {
            map = Affine::then(map, Affine::new(i));
        }
    }
    map
}

#[test]
fn operands_keep_their_order_and_need_no_identity() {
    for len in LENGTHS {
        let seeds = indices(len, 1000, 1);
        same(|| compose(&seeds));
    }
    same(|| compose(&[0; 100]));
}

#[offload(reduction(Affine::then: map))]
fn compose_grid(rows: usize, columns: usize) -> Affine {
    let mut map = Affine::new(5);
    for r in 0..rows {
        for c in 0..columns {
            map = Affine::then(map, Affine::new(1000 * r + c));
        }
    }
    map
}

#[test]
fn a_nest_keeps_the_order_of_its_rows() {
    for (rows, columns) in [(3, 5), (70, 130), (1000, 3)] {
        same_at_depth(2, || compose_grid(rows, columns));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Best {
    value: f32,
    at: usize,
}

fn lower(a: Best, b: Best) -> Best {
    if b.value < a.value { b } else { a }
}

#[offload(reduction(lower: best), reduction(+: count))]
fn argmin(x: &[f32]) -> (Best, u32) {
    let (mut best, mut count) = (
        Best {
            value: f32::INFINITY,
            at: usize::MAX,
        },
        0,
    );
    for (at, &value) in x.iter().enumerate() {
        best = lower(best, Best { value, at });
        count += 1;
    }
    (best, count)
}

#[test]
fn argmin_finds_the_first_of_equal_values() {
    let mut x = singles(50_000, 1);
    (x[49_999], x[20_001], x[20_033]) = (-2.0, -2.0, -2.0);
    assert_eq!(
        same(|| argmin(&x)),
        (
            Best {
                value: -2.0,
                at: 20_001
            },
            50_000
        )
    );
}

#[derive(Clone, Copy, Debug)]
struct Momentum(f64, f64);

impl std::ops::Add for Momentum {
    type Output = Momentum;

    fn add(self, other: Momentum) -> Momentum {
        Momentum(self.0 + other.0, self.1 + other.1)
    }
}

impl std::ops::AddAssign for Momentum {
    fn add_assign(&mut self, other: Momentum) {
        *self = *self + other;
    }
}

#[offload(reduction(+: total))]
fn total_momentum(x: &[f64]) -> Momentum {
    let mut total = Momentum(1.0, 2.0);
    for i in 0..x.len() {
        total += Momentum(x[i], x[i] * x[i]);
    }
    total
}

#[test]
fn a_struct_is_summed_with_its_own_operator_to_the_same_bits() {
    for len in LENGTHS {
        let x = floats(len, 1);
        let (total, expected) = (agreed(|| total_momentum(&x)), serial(|| total_momentum(&x)));
        assert_close(total.0, expected.0, 1e-11);
        assert_close(total.1, expected.1, 1e-11);
    }
}

#[offload(reduction(+: counts, weights), reduction(max: peaks))]
fn tally(bins: &[usize], x: &[f64]) -> (([u32; 10], [f64; 10]), [f64; 3]) {
    let (mut counts, mut weights, mut peaks) = ([1; 10], [0.5; 3], [-1.0_f64; 10]);
    for i in 0..bins.len() {
        counts[bins[i]] += 1;
        peaks[bins[i]] = peaks[bins[i]].max(x[i]);
        for d in 0..3 {
            weights[d] += x[i] * d as f64;
        }
    }
    ((counts, peaks), weights)
}

#[test]
fn fixed_arrays_are_reduced_element_by_element() {
    for len in LENGTHS {
        let (bins, x) = (indices(len, 9, 1), floats(len, 2));
        let ((exact, weights), expected) =
            (agreed(|| tally(&bins, &x)), serial(|| tally(&bins, &x)));
        assert_eq!(exact, expected.0);
        for (weight, expected) in weights.into_iter().zip(expected.1) {
            assert_close(weight, expected, 1e-11);
        }
    }
}

#[test]
fn a_bin_outside_the_array_panics() {
    let panic = same_panic(|| tally(&[1, 10, 11], &[0.0; 3]));
    assert_eq!(
        panic.message,
        "index out of bounds: the len is 10 but the index is 10"
    );
}

#[offload]
fn fold_rows(x: &[usize], n: usize, out: &mut [(usize, u64)]) -> usize {
    let mut total = 0;
    #[offload(reduction(+: total))]
    for r in 0..out.len() {
        let (mut high, mut map) = (r, Affine::new(r));
        #[offload(reduction(max: high))]
        for c in 0..n {
            high = high.max(x[r * n + c]);
        }
        #[offload(reduction(Affine::then: map))]
        for c in 0..n {
            map = Affine::then(map, Affine::new(high - x[r * n + c]));
        }
        out[r] = (out[r].0 + high, map.shift);
        total += high;
    }
    total
}

#[test]
fn inner_reductions_feed_each_other_and_the_rest_of_the_body_runs_once() {
    for n in [0, 1, 31, 64, 1100] {
        let x = indices(45 * n, 100_000, 1);
        same_at_depth(1, || {
            let mut out = [(1, 0); 45];
            (fold_rows(&x, n, &mut out), out)
        });
    }
}

fn triple_gap(a: i32, b: i32) -> i32 {
    a.wrapping_sub(b).wrapping_mul(3)
}

#[offload(reduction(triple_gap: total))]
fn gaps(values: &[i32]) -> i32 {
    let mut total = 0;
    for &value in values {
        total = triple_gap(total, value);
    }
    total
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build tests the claim")]
fn a_function_that_is_not_associative_is_shown_three_values() {
    for device in single_devices() {
        let panic = panic_on(&device, || gaps(&Vec::from_iter(0..1000)));
        assert!(
            panic
                .message
                .contains("not associative: for a = 0, b = 1 and c = 2"),
            "{panic:?}"
        );
    }
}
