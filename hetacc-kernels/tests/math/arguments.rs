//! Seeded arguments that crowd where float functions go wrong.

use std::f64::consts::{E, FRAC_1_SQRT_2, FRAC_PI_2, LN_2, SQRT_2};
use std::fmt::Debug;

use fastrand::Rng;
use hetacc_kernels::math::Real;

/// How many random arguments each function gets. For a dense sweep, raise
/// `HETACC_MATH_SAMPLES` in a release build.
fn sample_count() -> usize {
    std::env::var("HETACC_MATH_SAMPLES").map_or(60_000, |count| count.parse().expect("a count"))
}

/// A float under test.
pub(crate) trait Float: Real + Debug {
    /// The smallest subnormal, the smallest normal and the largest finite value.
    const LIMITS: [Self; 3];

    /// The position among all floats in order, with both zeros at zero.
    fn rank(self) -> i64;
    /// The float `steps` bit patterns on.
    fn nudged(self, steps: i64) -> Self;
}

macro_rules! impl_float {
    ($float:ident) => {
        impl Float for $float {
            const LIMITS: [Self; 3] = [Self::from_bits(1), Self::MIN_POSITIVE, Self::MAX];

            fn rank(self) -> i64 {
                let magnitude = self.abs().to_bits() as i64;
                if self < 0.0 { -magnitude } else { magnitude }
            }

            fn nudged(self, steps: i64) -> Self {
                Self::from_bits(self.to_bits().wrapping_add(steps as _))
            }
        }
    };
}

impl_float!(f32);
impl_float!(f64);

/// Special values, then random ones.
pub(crate) fn singles<F: Float>() -> impl Iterator<Item = F> {
    let mut rng = Rng::with_seed(1);
    special()
        .into_iter()
        .chain((0..sample_count()).map(move |_| random(&mut rng)))
}

/// Every two special values, then random pairs.
pub(crate) fn pairs<F: Float>() -> impl Iterator<Item = (F, F)> {
    let mut rng = Rng::with_seed(2);
    let crossed = special()
        .into_iter()
        .flat_map(|x| special().into_iter().map(move |y| (x, y)));
    crossed.chain((0..sample_count()).map(move |_| {
        let x = random(&mut rng);
        (x, partner(x, &mut rng))
    }))
}

/// Boundaries of the type and of the functions, with their neighbours, in both signs.
fn special<F: Float>() -> Vec<F> {
    let [smallest, _, largest] = F::LIMITS.map(F::to_f64);
    let last_odd = 2f64.powi(F::PRECISION) - 1.0;
    let plain = [
        0.5,
        FRAC_1_SQRT_2,
        0.75,
        1.0,
        SQRT_2,
        1.5,
        2.0,
        2.5,
        E,
        3.0,
        10.0,
        1e10,
        1e22,
    ];
    let integers = [last_odd, last_odd / 2.0, 2f64.powi(F::PRECISION - 7)];
    let overflows = [
        smallest.ln() - LN_2,
        smallest.log2() - 1.0,
        largest.ln(),
        largest.ln() + LN_2,
    ];
    // The second is within 2e-9 of a multiple of pi/2.
    let angles = [FRAC_PI_2, 16367173.0 * 2f64.powi(72)];
    [
        &plain[..],
        &integers,
        &overflows,
        &[largest.log2(), largest.sqrt()],
        &angles,
    ]
    .concat()
    .into_iter()
    .map(F::from_f64)
    .chain(F::LIMITS)
    .flat_map(|x| [x.nudged(-1), x, x.nudged(1)])
    .chain([F::INFINITY, F::NAN])
    .flat_map(|x| [x, -x])
    // `std` treats signalling NaNs differently from one platform to the next.
    .map(quiet)
    .collect()
}

fn random<F: Float>(rng: &mut Rng) -> F {
    let binades = f64::from(F::MAX_EXPONENT + F::PRECISION);
    let magnitude = match rng.u8(..8) {
        0 | 1 => return quiet(F::ZERO.nudged(rng.i64(..))),
        2 => 2.0 * rng.f64(),
        3 => power_of_two(rng, -8.0, 8.0),
        4 => power_of_two(rng, -f64::from(F::PRECISION), f64::from(F::PRECISION) + 2.0),
        5 => binades * 1.01 * rng.f64(),
        6 => 1.0 + signed(power_of_two(rng, -f64::from(F::PRECISION), 0.0), rng),
        _ => {
            let unit = if rng.bool() { FRAC_PI_2 } else { 0.5 };
            power_of_two(rng, 0.0, f64::from(F::PRECISION)).round() * unit
        }
    };
    quiet(F::from_f64(signed(magnitude, rng)).nudged(rng.i64(-2..=2)))
}

/// A second argument, mostly one that keeps a quotient or a power of `x` in range.
fn partner<F: Float>(x: F, rng: &mut Rng) -> F {
    let binades = f64::from(F::MAX_EXPONENT + F::PRECISION);
    let magnitude = match rng.u8(..6) {
        0 => x.to_f64() * power_of_two(rng, -6.0, 6.0),
        1 => x.to_f64() / power_of_two(rng, 0.0, f64::from(F::PRECISION) + 2.0).round(),
        2 => binades * rng.f64() / x.to_f64().abs().log2(),
        3 => rng.u8(..40).into(),
        _ => return random(rng),
    };
    F::from_f64(signed(magnitude, rng))
}

fn power_of_two(rng: &mut Rng, lowest: f64, highest: f64) -> f64 {
    (lowest + (highest - lowest) * rng.f64()).exp2()
}

fn signed(x: f64, rng: &mut Rng) -> f64 {
    if rng.bool() { x } else { -x }
}

fn quiet<F: Float>(x: F) -> F {
    if x.is_nan() { F::NAN.copysign(x) } else { x }
}
