//! Loops that only compute. The same steps in `f64` judge every side.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::{uniform, vector};
use crate::loops::{self, Real, attracted};
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::ViewMut;

fn length(rig: &Rig, power_on_gpu: usize, power_on_cpu: usize) -> usize {
    let power = if rig.setting.on_cpu {
        power_on_cpu
    } else {
        power_on_gpu
    };
    rig.shape::<1>(rig.size(power, 10))[0]
}

/// At this scale the rounds damp differences in the last bits of `sin` and `cos`, while one round
/// too few moves a typical value by 1e-3.
pub(super) fn transform<T: Real>(rig: &Rig) -> Comparison {
    const SCALE: f64 = 1.5;
    /// The starting values repeat, so a short run can judge every element.
    const PERIOD: usize = 4099;
    let n = length(rig, 20, 15);
    let scale = T::of(SCALE);
    let start = rig.data(n, |i| uniform(1, i % PERIOD));
    let mut data = rig.output(n);
    let expected = vector(PERIOD, |i| by_hand::transformed(uniform(1, i), SCALE));
    let (marked, ulps): (fn(ViewMut<T>, T), f64) = match rig.setting.fast_math {
        true => (loops::transform_fast, 1000.0),
        false => (loops::transform, 100.0),
    };
    let tolerance = ulps * T::epsilon().into();
    let is_right = |data: &[T], i: usize| (data[i].into() - expected[i % PERIOD]).abs() < tolerance;
    rig.contest(data.view_mut(), Start::From(start.view()), is_right)
        .sized::<T>(&[n])
        .cuda(Arguments::of::<T>(&[]).number(SCALE))
        .host("rayon", |data| by_hand::transform(data, scale))
        .run(|data| marked(data, scale))
}

/// Every body pulls every other. A sample is computed again, and the rest must be finite.
pub(super) fn nbody<T: Real>(rig: &Rig) -> Comparison {
    const SOFTENING: f64 = 1.0 / 64.0;
    const STRIDE: usize = 97;
    let n = length(rig, 16, 13);
    let softening = T::of(SOFTENING);
    let body = |i| {
        [
            uniform(1, i),
            uniform(2, i),
            uniform(3, i),
            2.0 + uniform::<f64>(4, i),
        ]
    };
    let bodies = rig.data(n, |i| body(i).map(T::of));
    let mut pulls = rig.output(n);
    let host = bodies.host();
    let marked = match rig.setting.fast_math {
        true => loops::nbody_fast,
        false => loops::nbody,
    };
    let expected = vector(n.div_ceil(STRIDE), |sample| {
        let exact = |body: [T; 4]| body.map(T::into);
        let add =
            |sum, &other| attracted(sum, exact(host[sample * STRIDE]), exact(other), SOFTENING);
        host.iter().fold([0.0; 3], add)
    });
    // The pulls add up to about `n`, in `n` roundings.
    let tolerance = 4.0 * T::epsilon().into() * (n as f64).powf(1.5);
    let is_right = |pulls: &[[T; 3]], i: usize| {
        let is_close =
            |axis: usize| (pulls[i][axis].into() - expected[i / STRIDE][axis]).abs() < tolerance;
        match i % STRIDE {
            0 => (0..3).all(is_close),
            _ => pulls[i].iter().all(|pull| pull.is_finite()),
        }
    };
    rig.contest(pulls.view_mut(), Start::Filled([T::nan(); 3]), is_right)
        .sized::<T>(&[n])
        .cuda(Arguments::of::<T>(&[&bodies]).number(SOFTENING))
        .host("rayon", |pulls| by_hand::nbody(host, pulls, softening))
        .run(|pulls| marked(bodies.view(), pulls, softening))
}
