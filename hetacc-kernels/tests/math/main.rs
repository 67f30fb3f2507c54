//! The device's float functions against the host's `std`.

mod arguments;

use std::fmt::Debug;
use std::hint::black_box;

use arguments::{Float, pairs, singles};
use hetacc_kernels::math;

/// How many floats apart two results are. A NaN matches only a NaN, an infinity only itself, and
/// the signs must agree, also those of zeros.
fn distance<F: Float>(a: F, b: F) -> u64 {
    let kind = |x: F| (x.is_nan(), x.abs() == F::INFINITY, x.high_word() < 0);
    if a.is_nan() && b.is_nan() {
        0
    } else if kind(a) == kind(b) {
        a.rank().abs_diff(b.rank())
    } else {
        u64::MAX
    }
}

#[track_caller]
fn assert_within<A: Copy + Debug, F: Float>(
    ulps: u64,
    arguments: impl Iterator<Item = A>,
    ours: impl Fn(A) -> F,
    host: impl Fn(A) -> F,
) {
    for argument in arguments {
        let ours = ours(argument);
        let host = host(argument);
        assert!(
            distance(ours, host) <= ulps,
            "{argument:?} gives {ours:?}, and {host:?} in std"
        );
    }
}

/// A test for each function of `$module`, against the method of the same name.
macro_rules! compare {
    ($module:ident, $arguments:ident, $ulps:literal: $($name:ident)+) => {$(
        #[test]
        fn $name() {
            compare!(@$arguments $ulps, $module::$name, F::$name);
        }
    )+};
    (@singles $ulps:literal, $ours:path, $host:path) => {
        assert_within($ulps, singles(), $ours, $host)
    };
    (@pairs $ulps:literal, $ours:path, $host:path) => {
        assert_within($ulps, pairs(), |(x, y)| $ours(x, y), |(x, y)| $host(x, y))
    };
}

macro_rules! suite {
    ($suite:ident, $float:ident, $primitives:ident, $fmod:ident) => {
        mod $suite {
            use super::*;
            use math::$primitives;

            type F = $float;

            // The other primitives are `std`'s own on the host.
            compare!($primitives, singles, 0: round fract);
            compare!(math, pairs, 0: div_euclid rem_euclid);
            compare!(math, singles, 2: exp exp2 exp_m1 ln ln_1p log2 log10 cbrt);
            compare!(math, singles, 2: sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh);
            compare!(math, pairs, 2: powf log hypot atan2);

            #[test]
            fn remainder() {
                assert_within(0, pairs(), |(x, y)| math::$fmod(x, y), |(x, y)| x % y);
            }

            #[test]
            #[expect(deprecated)]
            fn abs_sub() {
                compare!(@pairs 0, math::abs_sub, F::abs_sub);
            }

            #[test]
            fn powi() {
                let exponents = (-40..=40).chain([i32::MIN, i32::MAX, 1000, -12345]).cycle();
                let arguments = singles::<F>().zip(exponents);
                let at_run_time = |(x, n): (F, i32)| x.powi(black_box(n));
                assert_within(0, arguments, |(x, n)| math::powi(x, n), at_run_time);
            }

            #[test]
            fn sin_cos_is_sin_and_cos() {
                assert_within(0, singles::<F>(), |x| math::sin_cos(x).0, math::sin);
                assert_within(0, singles::<F>(), |x| math::sin_cos(x).1, math::cos);
            }

            #[test]
            fn whole_results_are_exact() {
                for n in 0..=10 {
                    let power = 10u64.pow(n) as F;
                    assert_eq!(math::log10(power), n as F);
                    assert_eq!(math::powf(10.0, n as F), power);
                }
                for n in F::MIN_EXP - F::MANTISSA_DIGITS as i32..F::MAX_EXP {
                    let power = (n as F).exp2();
                    assert_eq!(math::exp2(n as F), power);
                    assert_eq!(math::powf(2.0, n as F), power);
                    assert_eq!(math::log2(power), n as F);
                }
                for x in (-250..=250).map(|n| n as F) {
                    assert_eq!(math::powf(x, 2.0), x * x);
                    assert_eq!(math::powf(x, 3.0), x * x * x);
                    assert_eq!(math::powf(x * x, 0.5), x.abs());
                    assert_eq!(math::cbrt(x * x * x), x);
                    assert_eq!(math::hypot(3.0 * x, 4.0 * x), 5.0 * x.abs());
                }
            }
        }
    };
}

suite!(single, f32, binary32, hetacc_fmod_f32);
suite!(double, f64, binary64, hetacc_fmod_f64);

/// This angle is within 5e-19 of a multiple of pi/2, and glibc 2.36 is off by 8 and 14 ulp there.
/// The expected values are the true ones, computed with 2,000 bits.
#[test]
fn a_huge_angle_next_to_a_quarter_turn() {
    let angle = 6381956970095103.0 * 2f64.powi(797);
    assert!(distance(math::cos(angle), -4.687165924254628e-19) <= 1);
    assert!(distance(math::tan(angle), -2.133485385753704e18) <= 1);
}
