//! Every float method of `std`, against `std`. `--nocapture` shows the largest errors.

use crate::harness::*;
use fastrand::Rng;
use hetacc::offload;
use std::f64::consts::{E, FRAC_PI_2, PI};

const SAMPLES: usize = if cfg!(debug_assertions) {
    3000
} else {
    100_000
};

/// Lists each method once, with the ulps that a GPU may differ by, for both types.
macro_rules! methods {
    (|$x:ident, $y:ident| $($ulps:literal: { $($name:ident => $value:expr,)+ })+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        enum Method { $($($name,)+)+ }

        const METHODS: &[(Method, u64)] = &[$($((Method::$name, $ulps),)+)+];

        #[allow(deprecated)]
        fn single(method: Method, $x: f32, $y: f32) -> f32 {
            match method { $($(Method::$name => $value,)+)+ }
        }

        #[allow(deprecated)]
        fn double(method: Method, $x: f64, $y: f64) -> f64 {
            match method { $($(Method::$name => $value,)+)+ }
        }
    };
}

methods! { |x, y|
    0: {
        Abs => x.abs(),
        AbsSub => x.abs_sub(y),
        Ceil => x.ceil(),
        Clamp => x.clamp(-0.5, 100.0),
        Classify => (x.classify() as u8 + 8 * u8::from(x.is_normal()) + 16 * u8::from(x.is_finite())).into(),
        Copysign => x.copysign(y),
        DivEuclid => x.div_euclid(y),
        Floor => x.floor(),
        Fract => x.fract(),
        // Adding zero hides the sign of a zero, which is free.
        Max => x.max(y) + 0.0,
        Min => x.min(y) + 0.0,
        Midpoint => x.midpoint(y),
        MulAdd => x.mul_add(y, -x),
        NextDown => x.next_down(),
        NextUp => x.next_up(),
        Recip => x.recip(),
        RemEuclid => x.rem_euclid(y),
        Round => x.round(),
        RoundTiesEven => x.round_ties_even(),
        Signum => x.signum(),
        Sqrt => x.sqrt(),
        ToDegrees => x.to_degrees(),
        ToRadians => x.to_radians(),
        TotalCmp => (x.total_cmp(&y) as i8).into(),
        Trunc => x.trunc(),
    }
    2: {
        Acos => x.acos(),
        Acosh => x.acosh(),
        Asin => x.asin(),
        Asinh => x.asinh(),
        Atan => x.atan(),
        Atan2 => x.atan2(y),
        Atanh => x.atanh(),
        Cbrt => x.cbrt(),
        Cos => x.cos(),
        Cosh => x.cosh(),
        Exp => x.exp(),
        Exp2 => x.exp2(),
        ExpM1 => x.exp_m1(),
        Hypot => x.hypot(y),
        Ln => x.ln(),
        Ln1p => x.ln_1p(),
        Log => x.log(y),
        Log10 => x.log10(),
        Log2 => x.log2(),
        Powf => x.powf(y),
        Powi => x.powi(y as i32),
        Sin => x.sin(),
        SinCosFirst => x.sin_cos().0,
        SinCosSecond => x.sin_cos().1,
        Sinh => x.sinh(),
        Tan => x.tan(),
        Tanh => x.tanh(),
    }
}

#[offload]
fn map_singles(method: Method, arguments: &[(f32, f32)]) -> Vec<f32> {
    let mut out = vec![0.0; arguments.len()];
    for i in 0..out.len() {
        out[i] = single(method, arguments[i].0, arguments[i].1);
    }
    out
}

#[offload]
fn map_doubles(method: Method, arguments: &[(f64, f64)]) -> Vec<f64> {
    let mut out = vec![0.0; arguments.len()];
    for i in 0..out.len() {
        out[i] = double(method, arguments[i].0, arguments[i].1);
    }
    out
}

/// Every two special values, then random ones: ordinary, close to 1, and of any size.
fn arguments(limits: [f64; 3]) -> Vec<(f64, f64)> {
    let [smallest, _, largest] = limits;
    let plain = [
        0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, E, FRAC_PI_2, PI, 1e10, 1e22, 3e38,
    ];
    let edges = [
        largest.ln(),
        smallest.ln(),
        largest.log2(),
        f64::INFINITY,
        f64::NAN,
    ];
    let special = [&plain[..], &edges, &limits].concat();
    let special: Vec<_> = special.iter().flat_map(|&x| [x, -x]).collect();
    let mut rng = Rng::with_seed(1);
    let mut random = || {
        let signed = 2.0 * rng.f64() - 1.0;
        match rng.u8(..5) {
            0 => signed,
            1 => 10.0 * signed,
            2 => largest.ln() * signed,
            3 => 1.0 + signed * (-30.0 * rng.f64()).exp2(),
            _ => (largest.log2() * (2.0 * rng.f64() - 1.0))
                .exp2()
                .copysign(signed),
        }
    };
    let crossed = special
        .iter()
        .flat_map(|&x| special.iter().map(move |&y| (x, y)));
    crossed
        .chain((0..SAMPLES).map(|_| (random(), random())))
        .collect()
}

/// How many floats apart two results are. A NaN matches only a NaN and an infinity only itself,
/// and the signs must agree, also those of zeros.
fn ulps<F: Copy + Into<f64>>(a: F, b: F, bits: fn(F) -> u64) -> u64 {
    let kind = |x: f64| (x.is_nan(), x.is_infinite(), x.is_sign_negative());
    match (kind(a.into()), kind(b.into())) {
        ((true, ..), (true, ..)) => 0,
        (of_a, of_b) if of_a == of_b => bits(a).abs_diff(bits(b)),
        _ => u64::MAX,
    }
}

fn check_all<F: Copy + Into<f64> + std::fmt::Debug>(
    arguments: &[(F, F)],
    map: impl Fn(Method, &[(F, F)]) -> Vec<F>,
    bits: fn(F) -> u64,
) {
    let (float, mut failures) = (std::any::type_name::<F>(), Vec::new());
    for &(method, on_a_gpu) in METHODS {
        let expected = serial(|| map(method, arguments));
        let mut row = format!("{float} {:<14}", format!("{method:?}"));
        for device in devices() {
            let (results, _) = run_on(&device, || map(method, arguments));
            let errors = results
                .iter()
                .zip(&expected)
                .map(|(&a, &b)| ulps(a, b, bits));
            let (worst, at) = errors.zip(0..).max().unwrap();
            row += &format!("  {device}: {worst} ulp");
            if worst > if uses_gpu(&device) { on_a_gpu } else { 0 } {
                let (argument, result, expected) = (arguments[at], results[at], expected[at]);
                failures.push(format!(
                    "{method:?}{argument:?} is {result:?} on {device}, and {expected:?} in std"
                ));
            }
        }
        println!("{row}");
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn f32_methods_are_exact_or_on_a_gpu_within_two_ulp() {
    let limits = [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX];
    let arguments = arguments(limits.map(f64::from)).into_iter();
    let arguments: Vec<_> = arguments.map(|(x, y)| (x as f32, y as f32)).collect();
    check_all(&arguments, map_singles, |x| x.to_bits().into());
}

#[test]
fn f64_methods_are_exact_or_on_a_gpu_within_two_ulp() {
    let arguments = arguments([f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX]);
    check_all(&arguments, map_doubles, f64::to_bits);
}

/// This angle is within 5e-19 of a multiple of pi/2, where some versions of glibc are 14 ulp off.
/// So a GPU is held to the true values.
#[test]
fn a_huge_angle_next_to_a_quarter_turn_is_reduced_exactly() {
    let angle = [(6381956970095103.0 * 2f64.powi(797), 0.0)];
    for (method, truth) in [
        (Method::Cos, -4.687165924254628e-19),
        (Method::Tan, -2.133485385753704e18),
    ] {
        let from_std = serial(|| map_doubles(method, &angle))[0];
        for device in devices() {
            let (results, report) = run_on(&device, || map_doubles(method, &angle));
            let result = results[0];
            let (expected, allowed) = if report.loops[0].devices[0].contains("gpu") {
                (truth, 2)
            } else {
                (from_std, 0)
            };
            assert!(
                ulps(result, expected, f64::to_bits) <= allowed,
                "{result} on {device}"
            );
        }
    }
}
