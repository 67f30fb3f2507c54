//! Three programs with plain containers and a marked caller, beside their `Array` forms, on the device in `HETACC_DEVICE`.
//!
//! Each run is timed from the first allocation to the result on the host. The argument is the grids' side.

use hetacc::{Array, Device, observe, offload};
use ndarray::Array2;
use std::time::{Duration, Instant};

const SAMPLES: usize = 5;

/// Defines a module with each program. `$field` is what a function takes of an `$owner`, and `$new` makes one of one value.
macro_rules! programs {
    ($module:ident, $field:ty, $owner:ty, $new:ident $(, #[$caller:meta])?) => {
        mod $module {
            use super::*;

            #[offload]
            fn update_h(ez: &$field, hx: &mut $field, hy: &mut $field, n: usize) {
                for r in 0..n - 1 {
                    for c in 0..n - 1 {
                        let at = r * n + c;
                        hx[at] -= 0.5 * (ez[at + n] - ez[at]);
                        hy[at] += 0.5 * (ez[at + 1] - ez[at]);
                    }
                }
            }

            #[offload]
            fn update_e(ez: &mut $field, hx: &$field, hy: &$field, n: usize) {
                for r in 1..n {
                    for c in 1..n {
                        let at = r * n + c;
                        ez[at] += 0.5 * (hy[at] - hy[at - 1] - hx[at] + hx[at - n]);
                    }
                }
            }

            #[offload]
            fn excite(ez: &mut $field, n: usize, amplitude: f64) {
                for c in 1..n - 1 {
                    ez[n / 2 * n + c] += amplitude;
                }
            }

            $(#[$caller])?
            pub(super) fn fdtd(n: usize) -> f64 {
                let (mut ez, mut hx, mut hy) = ($new(0.0, n * n), $new(0.0, n * n), $new(0.0, n * n));
                for step in 0..200 {
                    update_h(&ez, &mut hx, &mut hy, n);
                    update_e(&mut ez, &hx, &hy, n);
                    excite(&mut ez, n, (0.1 * f64::from(step)).sin());
                }
                checksum(&ez)
            }

            #[offload]
            fn laplacian(x: &$field, y: &mut $field, n: usize) {
                for r in 1..n - 1 {
                    for c in 1..n - 1 {
                        let at = r * n + c;
                        y[at] = 4.0 * x[at] - x[at - n] - x[at + n] - x[at - 1] - x[at + 1];
                    }
                }
            }

            #[offload(reduction(+: sum))]
            fn dot(x: &$field, y: &$field) -> f64 {
                let mut sum = 0.0;
                for i in 0..x.len() {
                    sum += x[i] * y[i];
                }
                sum
            }

            #[offload]
            fn combine(a: f64, x: &$field, b: f64, y: &mut $field) {
                for i in 0..y.len() {
                    y[i] = a * x[i] + b * y[i];
                }
            }

            $(#[$caller])?
            pub(super) fn conjugate_gradients(n: usize) -> f64 {
                let mut r: $owner = sources(n).into();
                let (mut x, mut q) = ($new(0.0, n * n), $new(0.0, n * n));
                let mut p = r.clone();
                let mut rho = dot(&r, &r);
                for _ in 0..100 {
                    laplacian(&p, &mut q, n);
                    let alpha = rho / dot(&p, &q);
                    combine(alpha, &p, 1.0, &mut x);
                    combine(-alpha, &q, 1.0, &mut r);
                    let previous = std::mem::replace(&mut rho, dot(&r, &r));
                    combine(1.0, &r, rho / previous, &mut p);
                }
                checksum(&x)
            }
        }
    };
}

#[offload]
fn new_vec(value: f64, len: usize) -> Vec<f64> {
    vec![value; len]
}

fn new_array(value: f64, len: usize) -> Array<f64> {
    Array::from_elem(len, value)
}

programs!(vecs, [f64], Vec<f64>, new_vec, #[offload]);
programs!(arrays, Array<f64>, Array<f64>, new_array);

/// Some cells inside a square are 1.
fn sources(n: usize) -> Vec<f64> {
    let mut cells = vec![0.0; n * n];
    (1..n - 1).for_each(|r| cells[r * n + 1 + r * 7 % (n - 2)] = 1.0);
    cells
}

/// It is not marked, so it needs the result on the host.
fn checksum(values: &[f64]) -> f64 {
    values.iter().step_by(61).map(|value| value.abs()).sum()
}

#[offload]
fn diffuse_ndarray(now: &Array2<f64>, next: &mut Array2<f64>) {
    for r in 1..now.nrows() - 1 {
        for c in 1..now.ncols() - 1 {
            next[[r, c]] =
                0.25 * (now[[r - 1, c]] + now[[r + 1, c]] + now[[r, c - 1]] + now[[r, c + 1]]);
        }
    }
}

#[offload]
fn heat_ndarray(n: usize) -> f64 {
    let mut now = Array2::from_shape_vec((n, n), sources(n)).expect("it is a square");
    let mut next = Array2::zeros((n, n));
    for _ in 0..500 {
        diffuse_ndarray(&now, &mut next);
        std::mem::swap(&mut now, &mut next);
    }
    checksum(now.as_slice().expect("it is in row-major order"))
}

#[offload]
fn diffuse_array(now: &Array<f64>, next: &mut Array<f64>, n: usize) {
    for r in 1..n - 1 {
        for c in 1..n - 1 {
            let at = r * n + c;
            next[at] = 0.25 * (now[at - n] + now[at + n] + now[at - 1] + now[at + 1]);
        }
    }
}

fn heat_array(n: usize) -> f64 {
    let (mut now, mut next) = (Array::from(sources(n)), Array::zeros(n * n));
    for _ in 0..500 {
        diffuse_array(&now, &mut next, n);
        std::mem::swap(&mut now, &mut next);
    }
    checksum(&now)
}

type Program = fn(usize) -> f64;

fn time(program: Program, n: usize) -> Duration {
    let start = Instant::now();
    std::hint::black_box(program(n));
    start.elapsed()
}

fn main() {
    let n = std::env::args()
        .find_map(|side| side.parse().ok())
        .unwrap_or(2048);
    let programs: [(&str, [Program; 2]); 3] = [
        ("FDTD", [vecs::fdtd, arrays::fdtd]),
        (
            "conjugate gradients",
            [vecs::conjugate_gradients, arrays::conjugate_gradients],
        ),
        ("heat, on ndarray", [heat_ndarray, heat_array]),
    ];
    println!(
        "{:20}{:>10}{:>10}{:>7}{:>13}{:>13}{:>7}{:>10}",
        "", "plain ms", "Array ms", "ratio", "plain bytes", "Array bytes", "ratio", "CPU ms"
    );
    for (name, forms) in programs {
        let expected = Device::CPU.run(|| forms[1](n));
        let bytes = forms.map(|form| {
            let (found, report) = observe(|| form(n));
            assert_eq!(found, expected, "{name}");
            assert!(
                report
                    .loops
                    .iter()
                    .all(|row| row.parallel && row.devices != ["cpu"]),
                "{report}"
            );
            report.bytes_to_device + report.bytes_to_host
        });
        let samples = Vec::from_iter((0..SAMPLES).map(|_| forms.map(|form| time(form, n))));
        let [plain, array] = [0, 1].map(|form| {
            samples
                .iter()
                .map(|it| it[form].as_secs_f64() * 1e3)
                .fold(f64::INFINITY, f64::min)
        });
        let cpu = Device::CPU.run(|| time(forms[0], n)).as_secs_f64() * 1e3;
        let ratio = bytes[0] as f64 / bytes[1] as f64;
        println!(
            "{name:20}{plain:10.1}{array:10.1}{:7.2}{:13}{:13}{ratio:7.2}{cpu:10.1}",
            plain / array,
            bytes[0],
            bytes[1]
        );
    }
}
