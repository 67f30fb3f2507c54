//! The host's arithmetic on floats between loops runs on the device, where its operands are.

use crate::support::*;
use hetacc::{Array, Device, Queue, ViewMut, offload};

/// Solves `L x = b` in place, for a lower triangle with `1 / (i + j + 1)` off its diagonal.
#[offload]
fn substitute(diagonal: &[f64], x: &mut [f64]) {
    let n = x.len();
    for i in 0..n {
        x[i] *= 2.0;
    }
    for j in 0..n {
        x[j] /= diagonal[j];
        for i in j + 1..n {
            x[i] -= x[j] / (i + j + 1) as f64;
        }
    }
}

/// A wave with a source, a mirror and an absorbing end.
#[offload]
fn wave(u: &mut Vec<f32>, steps: usize) {
    let n = u.len();
    let mut next = u.clone();
    for step in 0..steps {
        for i in 1..n - 1 {
            next[i] = 0.25 * (u[i - 1] + u[i + 1]) + 0.5 * u[i];
        }
        for ghost in 0..2 {
            next[ghost] = next[3 - ghost];
        }
        next[0] *= 0.5;
        next[n - 1] = -next[n - 2].abs();
        next[n / 2] += (step as f32 * 0.3).sin() * 0.7;
        std::mem::swap(u, &mut next);
    }
}

#[test]
fn single_elements_do_not_cross() {
    let diagonal = ramp(2, 40);
    let solved = || filled(1.0, 40, |x| substitute(&diagonal, x));
    same(solved);
    with_memory(|| assert_eq!(traffic(solved), (40 * ONE, 40 * ONE)));

    let waved = |steps| {
        let mut u = vec![0.5; N];
        wave(&mut u, steps);
        u
    };
    same(|| waved(150));
    with_memory(|| assert_eq!(traffic(|| waved(6)), traffic(|| waved(60))));
}

/// Conjugate gradients for a diagonal matrix. The host reads each total if it `is_watching`, and else none.
macro_rules! solver {
    ($name:ident, $float:ty $(, $watch:path)?) => {
        #[offload(reduction(+: rho, curvature, next))]
        fn $name(d: &Array<$float>, x: &mut Array<$float>, r: &mut Array<$float>, p: &mut Array<$float>) {
            let n = x.len();
            let mut rho = 0.0;
            for i in 0..n {
                rho += r[i] * r[i];
            }
            for _ in 0..5 {
                let mut curvature = 0.0;
                for i in 0..n {
                    curvature += p[i] * d[i] * p[i];
                }
                $($watch(curvature);)?
                let alpha: $float = rho / curvature;
                let mut next = 0.0;
                for i in 0..n {
                    x[i] += alpha * p[i];
                }
                for i in 0..n {
                    r[i] -= alpha * d[i] * p[i];
                    next += r[i] * r[i];
                }
                $($watch(next);)?
                let beta = (next / rho).sqrt();
                rho = next;
                for i in 0..n {
                    p[i] = r[i] + beta * beta * p[i];
                }
            }
        }
    };
}

solver!(solve_f64, f64);
solver!(watched_f64, f64, std::hint::black_box);
solver!(solve_f32, f32);

type Solver<T> = fn(&Array<T>, &mut Array<T>, &mut Array<T>, &mut Array<T>);

/// The solution, and whether the host has waited on the way.
fn solved<T: Copy + From<f32>>(solver: Solver<T>, len: usize) -> (Vec<T>, bool) {
    let d = Array::from(Vec::from_iter(
        singles(len, 1).iter().map(|it| T::from(1.5 + it.abs())),
    ));
    let mut x = Array::from(vec![T::from(0.0); len]);
    let mut r = d.clone();
    let mut p = d.clone();
    [&d, &x, &r, &p].into_iter().for_each(Array::upload);
    let queue = Queue::new();
    let _earlier = queue.run(|| resident(N));
    let before = queue.event();
    queue.run(|| solver(&d, &mut x, &mut r, &mut p));
    let has_waited = before.is_done();
    (x.to_vec(), has_waited)
}

#[test]
fn a_total_that_only_loops_use_stays_on_the_device_and_keeps_its_bits() {
    for len in [300, 37_000] {
        let wide = Device::CPU.run(|| solved(solve_f64, len).0);
        let narrow = Device::CPU.run(|| solved(solve_f32, len).0);
        for device in devices() {
            assert_same_bits(&device, &device.run(|| solved(solve_f64, len).0), &wide);
            assert_same_bits(
                &device,
                &run_on(&device, || solved(solve_f32, len).0).0,
                &narrow,
            );
        }
    }
    assert!(!Device::EMULATED.run(|| solved(solve_f64, N).1));
    assert!(Device::EMULATED.run(|| solved(watched_f64, N).1));
}

/// Scales `x` to a sum of 1 on one device, and `y` by the same on another. The sums are exact.
#[offload]
fn normalise(x: &mut Array<f64>, y: &mut [f64], second: Device) -> f64 {
    let mut sum = 0.0;
    #[offload(reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i];
    }
    #[offload(reduction(+: sum))]
    for i in 1..x.len() {
        sum += x[i];
    }
    let mut scale = 1.0 / sum;
    scale *= -x[3];
    #[offload]
    for i in 0..x.len() {
        x[i] *= scale;
    }
    #[offload(device(second))]
    for i in 0..y.len() {
        y[i] = scale;
    }
    assert!(scale < 0.0, "{scale}");
    x[0] = sum;
    scale
}

#[test]
fn the_host_catches_up_for_any_other_use() {
    let normalised = |second| {
        let mut x = resident(N);
        let mut y = vec![0.0; N];
        let scale = normalise(&mut x, &mut y, second);
        (x.to_vec(), y, scale)
    };
    let expected = serial(|| normalised(Device::SERIAL));
    for first in devices() {
        for second in [Device::SERIAL, Device::CPU, Device::EMULATED, first.clone()] {
            assert_same_bits(&first, &first.run(|| normalised(second)), &expected);
        }
    }
}

#[offload]
fn combine(x: &mut Array<f32>, mut out: ViewMut<'_, f32>, at: usize) {
    for i in 0..x.len() {
        x[i] = f32::from_bits(x[i].to_bits());
    }
    for i in 0..out.len() {
        out[i] = 1.0;
    }
    out[0] = x[at] + x[at + 1];
    out[1] = x[at] - x[at + 1];
    out[2] = x[at] * x[at + 1];
    out[3] = x[at] / x[at + 1];
    out[4] = x[at].abs().sqrt();
    out[5] = -x[at];
    out[6] /= x[at + 1];
}

#[test]
fn each_operation_rounds_as_the_hosts_does() {
    let mut values = singles(6, 3);
    values.extend([
        0.0,
        -0.0,
        f32::INFINITY,
        3e38,
        2e38,
        1e-40,
        0.3,
        1e-38,
        1e-7,
        3.0,
    ]);
    for at in 0..values.len() - 1 {
        same(|| {
            let mut out = Array::from(vec![0.0; 7]);
            combine(&mut Array::from(values.clone()), out.view_mut(..), at);
            out.to_vec()
        });
    }
    same_panic(|| {
        combine(
            &mut Array::from(values.clone()),
            Array::from(vec![0.0; 7]).view_mut(..),
            values.len(),
        )
    });
    same_panic(|| {
        combine(
            &mut Array::from(values.clone()),
            Array::from(vec![0.0; 5]).view_mut(..),
            0,
        )
    });
}
