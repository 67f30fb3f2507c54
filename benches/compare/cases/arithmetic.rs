//! Loops that only compute. The same steps in `f64` judge every side.

use crate::by_hand;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::{uniform, vector};
use crate::loops::{self, Real};
use crate::results::Comparison;
use crate::rig::Rig;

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
    let (n, scale) = (length(rig, 20, 15), T::of(SCALE));
    let (start, mut data) = (rig.data(n, |i| uniform(1, i % PERIOD)), rig.output(n));
    let expected = vector(PERIOD, |i| by_hand::transformed(uniform(1, i), SCALE));
    let tolerance = 100.0 * T::epsilon().into();
    let is_right = |data: &[T], i: usize| (data[i].into() - expected[i % PERIOD]).abs() < tolerance;
    rig.contest(data.view_mut(), Start::From(start.view()), is_right)
        .sized::<T>(&[n])
        .cuda(Arguments::of::<T>(&[]).number(SCALE))
        .host("rayon", |data| by_hand::transform(data, scale))
        .run(|data| loops::transform(data, scale))
}
