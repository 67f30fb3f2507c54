//! Float operators and casts have the same bits everywhere.

use crate::harness::*;
use fastrand::Rng;
use hetacc::offload;

/// Every two special values, then random bit patterns, which cover all exponents.
fn pairs<F: Copy>(special: &[F], mut random: impl FnMut(&mut Rng) -> F) -> Vec<(F, F)> {
    let mut rng = Rng::with_seed(1);
    let crossed = special
        .iter()
        .flat_map(|&x| special.iter().map(move |&y| (x, y)));
    crossed
        .chain((0..3000).map(|_| (random(&mut rng), random(&mut rng))))
        .collect()
}

const SPECIAL: [f64; 13] = [
    0.0,
    -0.0,
    1.0,
    -3.0,
    0.1,
    1e10,
    -1e30,
    1e-40,
    1e-310,
    255.5,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];

fn single_pairs() -> Vec<(f32, f32)> {
    pairs(&SPECIAL.map(|x| x as f32), |rng| {
        f32::from_bits(rng.u32(..))
    })
}

fn double_pairs() -> Vec<(f64, f64)> {
    pairs(&SPECIAL, |rng| f64::from_bits(rng.u64(..)))
}

#[offload]
fn operators(singles: &[(f32, f32)], doubles: &[(f64, f64)]) -> Vec<([f32; 6], [f64; 6])> {
    let mut out = vec![([0.0; 6], [0.0; 6]); singles.len()];
    for i in 0..out.len() {
        let ((a, b), (x, y)) = (singles[i], doubles[i]);
        out[i] = (
            [a + b, a - b, a * b, a / b, a % b, a.sqrt()],
            [x + y, x - y, x * y, x / y, x % y, x.sqrt()],
        );
    }
    out
}

#[test]
fn the_operators_are_exact_for_any_operands() {
    let (singles, doubles) = (single_pairs(), double_pairs());
    same(|| operators(&singles, &doubles));
}

fn wrapped<T: std::ops::Rem<Output = T>>(x: T, period: T) -> T {
    x % period
}

#[offload]
fn constant_remainders(
    singles: &[(f32, f32)],
    doubles: &[(f64, f64)],
) -> Vec<([f32; 5], [f64; 5])> {
    let mut out = vec![([0.0; 5], [0.0; 5]); singles.len()];
    for i in 0..out.len() {
        let (mut a, mut x) = (singles[i].0, doubles[i].0);
        out[i].0 = [a % 3.0, a % 1.0, 1e10 % a, wrapped(a, 0.1), 0.0];
        out[i].1 = [
            x % 3.0,
            x % -0.5,
            1e300 % x,
            wrapped(x, std::f64::consts::TAU),
            0.0,
        ];
        a %= 360.0;
        x %= 1e-310;
        (out[i].0[4], out[i].1[4]) = (a, x);
    }
    out
}

#[test]
fn a_remainder_is_exact_with_a_constant_on_either_side() {
    let (singles, doubles) = (single_pairs(), double_pairs());
    same(|| constant_remainders(&singles, &doubles));
}

#[test]
fn ten_billion_leaves_one_when_divided_by_three() {
    let (singles, doubles) = ([(1e10, 3.0)], [(1e10, 3.0)]);
    assert_eq!(same(|| operators(&singles, &doubles))[0].0[4], 1.0);
    assert_eq!(
        same(|| constant_remainders(&singles, &doubles))[0].0[0],
        1.0
    );
}

#[offload]
fn rounding_errors(x: &[f64], out: &mut [(f64, f64, f32)]) {
    for i in 0..x.len() {
        let (square, narrow) = (out[i].0, x[i] as f32);
        out[i] = (
            x[i] * x[i] - square,
            x[i].mul_add(x[i], -square),
            narrow * narrow - out[i].2,
        );
    }
}

#[test]
fn nothing_is_fused_unless_it_is_asked_for() {
    let x = floats(1000, 1);
    let squares: Vec<_> = x
        .iter()
        .map(|&x| (x * x, 0.0, x as f32 * x as f32))
        .collect();
    let errors = same(|| written(&squares, |out| rounding_errors(&x, out)));
    assert!(errors.iter().all(|error| error.0 == 0.0 && error.2 == 0.0));
    assert!(errors.iter().any(|error| error.1 != 0.0));
}

type Casts = (
    (u8, i16, i32, [u32; 2], i64, [u64; 2], f64),
    [f32; 3],
    [f64; 2],
);

#[offload]
fn casts(doubles: &[(f64, f64)], out: &mut [Casts]) {
    for i in 0..out.len() {
        let (x, bits) = (doubles[i].0, doubles[i].1.to_bits());
        let narrow = x as f32;
        out[i] = (
            (
                narrow as u8,
                x as i16,
                narrow as i32,
                [x as u32, narrow as u32],
                x as i64,
                [x as u64, narrow as u64],
                i128::from(x as i64) as f64,
            ),
            [narrow, bits as f32, bits as i32 as f32],
            [narrow.into(), bits as i64 as f64],
        );
    }
}

#[test]
fn casts_round_and_saturate_as_on_the_host() {
    let doubles = double_pairs();
    same(|| filled(Casts::default(), doubles.len(), |out| casts(&doubles, out)));
}
