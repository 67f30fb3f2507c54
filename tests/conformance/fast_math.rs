//! `fast_math` stays within a tolerance, and changes nothing outside its loop.

use crate::harness::*;
use fastrand::Rng;
use hetacc::{Device, offload};

const LEN: usize = 1000;

/// Of a result's magnitude, or of one if that is more. It holds for [`arguments`].
const TOLERANCE: f64 = 1e-5;

/// The first is within ±1.2, and the second from 0.1 to 4.1.
fn arguments() -> Vec<(f32, f32)> {
    let mut rng = Rng::with_seed(1);
    let pair = |_| (2.4 * rng.f32() - 1.2, 4.0 * rng.f32() + 0.1);
    (0..LEN).map(pair).collect()
}

/// Every back end gives the serial results, but for `tolerance`.
#[track_caller]
fn close<F: Copy + Into<f64>, const N: usize>(tolerance: f64, case: impl Fn() -> Vec<[F; N]>) {
    let expected = serial(&case);
    for device in devices() {
        let results = run_on(&device, &case).0;
        assert_eq!(results.len(), expected.len());
        let pairs = results.iter().flatten().zip(expected.iter().flatten());
        for (at, (&result, &expected)) in pairs.enumerate() {
            let (result, expected): (f64, f64) = (result.into(), expected.into());
            let is_close = match expected.is_finite() {
                true => (result - expected).abs() <= tolerance * expected.abs().max(1.0),
                false => result == expected || result.is_nan() && expected.is_nan(),
            };
            let (row, column) = (at / N, at % N);
            assert!(
                is_close,
                "[{row}][{column}] is {result} on {device}, not {expected}"
            );
        }
    }
}

#[rustfmt::skip]
macro_rules! formulas {
    ($x:ident, $y:ident) => {[
        $x * $y + 0.5, $x * $x - $y, $y - $x * 3.0, 2.0 - $y * $y,
        $x / $y, $x / 3.0, $y.recip(), $y.sqrt(),
        $x / $y.sqrt(), $x / ($y * $y.sqrt()), $x / $y.sqrt().powi(5),
        $x.sin(), $x.cos(), $x.tan(), $x.exp(), $x.exp2(), $x.exp_m1(),
        $y.ln(), $y.log2(), $y.log10(), $y.ln_1p(), $y.log($y + 2.0), $y.powf($x),
        $x.sinh(), $x.cosh(), $x.tanh(), $x.asinh(), ($y + 1.0).acosh(), ($x / 2.0).atanh(),
        ($x / 2.0).asin(), ($x / 2.0).acos(), $x.atan(), $x.atan2($y), $x.cbrt(), $x.hypot($y),
    ]};
}

#[offload(fast_math)]
fn single_formulas(arguments: &[(f32, f32)]) -> Vec<[f32; 35]> {
    let mut out = vec![[0.0; 35]; arguments.len()];
    for (row, &(x, y)) in out.iter_mut().zip(arguments) {
        *row = formulas!(x, y);
    }
    out
}

#[offload(fast_math)]
fn double_formulas(arguments: &[(f32, f32)]) -> Vec<[f64; 35]> {
    let mut out = vec![[0.0; 35]; arguments.len()];
    for (row, &(x, y)) in out.iter_mut().zip(arguments) {
        let (x, y) = (f64::from(x) * 0.99, f64::from(y) * 0.99);
        *row = formulas!(x, y);
    }
    out
}

#[test]
fn f32_is_within_the_tolerance() {
    let arguments = arguments();
    close(TOLERANCE, || single_formulas(&arguments));
}

#[test]
fn f64_is_only_fused() {
    let arguments = arguments();
    close(16.0 * f64::EPSILON, || double_formulas(&arguments));
}

#[test]
fn powers_keep_their_special_cases() {
    #[offload(fast_math)]
    fn powers(arguments: &[(f32, f32)]) -> Vec<[f32; 1]> {
        let mut out = vec![[0.0]; arguments.len()];
        for (power, &(x, y)) in out.iter_mut().zip(arguments) {
            *power = [x.powf(y)];
        }
        out
    }
    let special = [0.0, 0.5, 1.0, 2.0, 3.0, f32::INFINITY, f32::NAN];
    let values = special.map(|x| [x, -x]).concat();
    let pairs = values
        .iter()
        .flat_map(|&x| values.iter().map(move |&y| (x, y)));
    let arguments: Vec<_> = pairs.collect();
    close(TOLERANCE, || powers(&arguments));
}

#[test]
fn remainders_and_rounding_stay_exact() {
    #[offload(fast_math)]
    fn exact(arguments: &[(f32, f32)]) -> Vec<[f32; 6]> {
        let mut out = vec![[0.0; 6]; arguments.len()];
        for (row, &(x, y)) in out.iter_mut().zip(arguments) {
            let product = x * y;
            *row = [
                x % y,
                x.rem_euclid(y),
                x.div_euclid(y),
                product % 1.0,
                product.fract(),
                product.round(),
            ];
        }
        out
    }
    // Whole quotients are where an approximate one is truncated wrongly.
    let whole = (1..LEN).map(|n| ((n * (n % 50)) as f32, n as f32));
    let huge = arguments().into_iter().map(|(x, y)| (x * 1e10, y));
    let arguments: Vec<_> = whole.chain(huge).chain(arguments()).collect();
    same(|| exact(&arguments));
}

#[inline(never)]
fn shared_helper((x, y): (f32, f32)) -> [f32; 3] {
    [x * y + 0.1, x / y, y.sqrt()]
}

#[offload]
fn side_by_side(arguments: &[(f32, f32)]) -> [Vec<[f32; 3]>; 3] {
    let [mut own, mut exact, mut inherited] = [(); 3].map(|()| vec![[0.0; 3]; arguments.len()]);
    #[offload(fast_math)]
    for i in 0..arguments.len() {
        own[i] = shared_helper(arguments[i]);
    }
    #[offload]
    for i in 0..arguments.len() {
        exact[i] = shared_helper(arguments[i]);
    }
    #[offload(data, fast_math)]
    {
        #[offload]
        for i in 0..arguments.len() {
            inherited[i] = shared_helper(arguments[i]);
        }
    }
    [own, exact, inherited]
}

#[test]
fn a_loop_without_the_clause_keeps_its_bits() {
    let arguments = arguments();
    let nth = |n: usize| side_by_side(&arguments)[n].clone();
    close(TOLERANCE, || nth(0));
    same(|| nth(1));
    close(TOLERANCE, || nth(2));
}

#[test]
fn a_gpu_fuses_in_helpers() {
    if !devices().contains(&Device::GPU) {
        return;
    }
    let arguments = arguments();
    let [own, _, inherited] = run_on(&Device::GPU, || side_by_side(&arguments)).0;
    for (i, (x, y)) in arguments.into_iter().enumerate() {
        assert_eq!([own[i][0], inherited[i][0]], [x.mul_add(y, 0.1); 2]);
    }
}

#[test]
fn reductions_are_within_the_tolerance() {
    #[offload(fast_math, reduction(+: sum))]
    fn dot(arguments: &[(f32, f32)]) -> f32 {
        let mut sum = 0.0;
        for &(x, y) in arguments {
            sum += x.abs() * y;
        }
        sum
    }
    let arguments = arguments();
    close(TOLERANCE, || vec![[dot(&arguments)]]);
}

#[test]
fn a_scan_stays_exact() {
    #[offload(fast_math, scan(+: kept))]
    fn not_restored(arguments: &[(f32, f32)]) -> Vec<f32> {
        let (mut out, mut kept) = (vec![0.0; arguments.len()], 0);
        for &(x, y) in arguments {
            let product = x / y * y;
            if product - x != 0.0 {
                out[kept] = product;
                kept += 1;
            }
        }
        out[..kept].to_vec()
    }
    let arguments = arguments();
    assert!(!same(|| not_restored(&arguments)).is_empty());
}
