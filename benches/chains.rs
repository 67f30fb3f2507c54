//! The speed of the 14 loops as chains, beside their `for` forms', with the data on the device in `HETACC_DEVICE`.
//!
//! On the CPU, a `rayon` chain is also timed without its mark. `rayon` has no form of a scan, nor of updates at any index.

#[allow(dead_code, reason = "the comparison with CUDA uses the rest")]
#[path = "compare/loops.rs"]
mod loops;

use hetacc::{Array, Device, View, ViewMut, observe, offload};
use loops::attracted;
use rayon::prelude::*;
use std::time::{Duration, Instant};

const SAMPLE: Duration = Duration::from_millis(20);
const SAMPLES: usize = 9;

type In<'a, T = f32> = View<'a, T>;
type Out<'a, T = f32> = ViewMut<'a, T>;

/// Defines a module with each loop as a chain of these sources. An unmarked one works `on` plain slices, which are faster to index.
macro_rules! chains {
    ($module:ident $(#[$mark:meta])? $iter:ident $iter_mut:ident $chunks_mut:ident $(, on $slices:ty)?) => {
        mod $module {
            use super::*;

            $(#[$mark])?
            pub(super) fn add(a: In, b: In, mut c: Out) {
                $(let (a, b, c): $slices = (&*a, &*b, &mut *c);)?
                c.$iter_mut().zip(a.$iter().zip(b.$iter())).for_each(|(c, (a, b))| *c = a + b);
            }

            $(#[$mark])?
            pub(super) fn triad(a: In, b: In, mut c: Out, scale: f32) {
                $(let (a, b, c): $slices = (&*a, &*b, &mut *c);)?
                c.$iter_mut().zip(a.$iter()).zip(b.$iter()).for_each(|((c, a), b)| *c = a + scale * b);
            }

            $(#[$mark])?
            pub(super) fn blend(a: In, b: In, mut c: Out) {
                $(let (a, b, c): $slices = (&*a, &*b, &mut *c);)?
                c.$iter_mut().zip(a.$iter()).zip(b.$iter()).for_each(|((c, a), b)| *c = a * b + (a * a + b * b).sqrt());
            }

            $(#[$mark])?
            pub(super) fn stencil2d(from: In, mut to: Out, [rows, columns]: [usize; 2]) {
                $(let (from, to): $slices = (&*from, &mut *to);)?
                to.$chunks_mut(columns).enumerate().skip(1).take(rows - 2).for_each(|(r, row)| {
                    (1..columns - 1).for_each(|c| {
                        let at = r * columns + c;
                        row[c] = 0.25 * (from[at - columns] + from[at + columns] + from[at - 1] + from[at + 1]);
                    });
                });
            }

            $(#[$mark])?
            pub(super) fn stencil3d(from: In, mut to: Out, [nz, ny, nx]: [usize; 3]) {
                $(let (from, to): $slices = (&*from, &mut *to);)?
                to.$chunks_mut(ny * nx).enumerate().skip(1).take(nz - 2).for_each(|(z, plane)| {
                    (1..ny - 1).for_each(|y| {
                        (1..nx - 1).for_each(|x| {
                            let at = (z * ny + y) * nx + x;
                            let far = from[at - ny * nx] + from[at + ny * nx] + from[at - nx] + from[at + nx];
                            plane[y * nx + x] = (1.0 / 7.0) * (far + from[at - 1] + from[at + 1] + from[at]);
                        });
                    });
                });
            }

            $(#[$mark])?
            pub(super) fn transpose(from: In, mut to: Out, [rows, columns]: [usize; 2]) {
                $(let (from, to): $slices = (&*from, &mut *to);)?
                to.$chunks_mut(rows).enumerate().for_each(|(c, column)| {
                    column.iter_mut().enumerate().for_each(|(r, to)| *to = from[r * columns + c]);
                });
            }

            $(#[$mark])?
            pub(super) fn sum(a: In) -> f32 {
                $(let a: $slices = &*a;)?
                a.$iter().sum()
            }

            $(#[$mark])?
            pub(super) fn dot(a: In, b: In) -> f32 {
                $(let (a, b): $slices = (&*a, &*b);)?
                a.$iter().zip(b.$iter()).map(|(a, b)| a * b).sum()
            }

            $(#[$mark])?
            pub(super) fn transform(mut data: Out, scale: f32) {
                $(let data: $slices = &mut *data;)?
                data.$iter_mut().for_each(|value| *value = (0..100).fold(*value, |value, _| value.sin() * scale + value.cos()));
            }

            $(#[$mark])?
            pub(super) fn nbody(bodies: In<[f32; 4]>, mut pulls: Out<[f32; 3]>, softening: f32) {
                $(let (bodies, pulls): $slices = (&*bodies, &mut *pulls);)?
                pulls.$iter_mut().zip(bodies.$iter()).for_each(|(pull, &body)| {
                    *pull = bodies.iter().fold([0.0; 3], |sum, &other| attracted(sum, body, other, softening));
                });
            }
        }
    };
}

chains!(serial #[offload] iter iter_mut chunks_exact_mut);
chains!(parallel #[offload] par_iter par_iter_mut par_chunks_exact_mut);
chains!(unmarked par_iter par_iter_mut par_chunks_exact_mut, on _);

#[offload(scan(+: total))]
fn scan(a: In, mut sums: Out) {
    let mut total = 0.0;
    #[offload]
    sums.iter_mut().zip(a.iter()).for_each(|(sum, a)| {
        total += a;
        *sum = total;
    });
}

#[offload]
fn histogram(a: In, mut bins: Out<u32>) {
    a.iter()
        .for_each(|a| bins[((a + 1.0) * 128.0) as usize] += 1);
}

#[offload]
fn matvec(matrix: In, x: In, mut y: Out) {
    #[offload]
    y.iter_mut()
        .zip(matrix.chunks_exact(x.len()))
        .for_each(|(y, row)| {
            #[offload]
            let sum = row.iter().zip(x.iter()).map(|(m, x)| m * x).sum();
            *y = sum;
        });
}

#[offload]
fn spmv(starts: In<u32>, columns: In<u32>, values: In, x: In, mut y: Out) {
    #[offload]
    y.iter_mut().zip(starts.windows(2)).for_each(|(y, ends)| {
        #[offload]
        let sum = (ends[0] as usize..ends[1] as usize)
            .map(|k| values[k] * x[columns[k] as usize])
            .sum();
        *y = sum;
    });
}

/// Defines a module with the products whose rows are parallel too.
macro_rules! products {
    ($module:ident $(#[$mark:meta])? $(, on $slices:ty)?) => {
        mod $module {
            use super::*;

            $(#[$mark])?
            pub(super) fn matvec(matrix: In, x: In, mut y: Out) {
                $(let (matrix, x, y): $slices = (&*matrix, &*x, &mut *y);)?
                y.par_iter_mut().zip(matrix.par_chunks_exact(x.len())).for_each(|(y, row)| *y = row.par_iter().zip(x.par_iter()).map(|(m, x)| m * x).sum());
            }

            $(#[$mark])?
            pub(super) fn spmv(starts: In<u32>, columns: In<u32>, values: In, x: In, mut y: Out) {
                $(let (starts, columns, values, x, y): $slices = (&*starts, &*columns, &*values, &*x, &mut *y);)?
                y.par_iter_mut().zip(starts.par_windows(2)).for_each(|(y, ends)| {
                    *y = (ends[0] as usize..ends[1] as usize).into_par_iter().map(|k| values[k] * x[columns[k] as usize]).sum();
                });
            }
        }
    };
}

products!(parallel_products #[offload]);
products!(unmarked_products, on _);

type Form<'f, T> = &'f dyn Fn(Out<T>);

/// Prints a row for a `for`, a chain, and any marked and unmarked `rayon` chain, which must all leave the same output.
fn compare<T: Copy + PartialEq>(name: &str, start: Vec<T>, forms: &[Form<T>]) {
    let device = Device::current();
    let forms = &forms[..forms.len().min(if device == Device::CPU { 4 } else { 3 })];
    let checked = |(number, form): (usize, &Form<T>)| {
        let mut output = Array::from(start.clone());
        let ((), report) = observe(|| form(output.view_mut(..)));
        let ran_there = report
            .loops
            .iter()
            .filter(|row| row.parallel && row.devices[0].starts_with(&device.to_string()));
        assert_eq!(
            ran_there.count(),
            usize::from(number < 3),
            "{name}: {report}"
        );
        output.into_vec()
    };
    let mut outputs = forms.iter().enumerate().map(checked);
    let expected = outputs.next().expect("the first form is the `for`");
    assert!(outputs.all(|output| output == expected), "{name} differs");
    let mut output = Array::from(start);
    let mut time = |form: Form<T>, calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| form(output.view_mut(..)));
        device.wait();
        start.elapsed() / calls
    };
    let [_, once] = [1, 1].map(|calls| time(forms[0], calls));
    let calls = SAMPLE.div_duration_f64(once).ceil() as u32;
    // The forms take turns, so that a change in the machine's clocks meets them all.
    let samples =
        [(); SAMPLES].map(|()| Vec::from_iter(forms.iter().map(|form| time(form, calls))));
    let median = |form: usize| {
        let mut times = samples.each_ref().map(|sample| sample[form]);
        times.sort();
        times[SAMPLES / 2].as_secs_f64()
    };
    print!("{name:12}`for` {:8.3} ms", median(0) * 1e3);
    for (form, label) in [(1, "chain"), (2, "`rayon`")]
        .into_iter()
        .take(forms.len() - 1)
    {
        print!("   {label} {:.2}", median(0) / median(form));
    }
    if forms.len() == 4 {
        print!("   against unmarked `rayon` {:.2}", median(3) / median(2));
    }
    println!();
}

/// Compares the forms of a loop that has them all in the modules.
macro_rules! forms {
    ($name:ident, $start:expr, |$function:ident, $output:ident| $call:expr) => {
        forms!($name, $start, |$function, $output| $call, [loops::$name::<f32>, serial::$name, parallel::$name, unmarked::$name])
    };
    ($name:ident, $start:expr, |$function:ident, $output:ident| $call:expr, [$($form:expr),*]) => {
        compare(stringify!($name), $start, &[$(&|#[allow(unused_mut)] mut $output| { let $function = $form; $call }),*])
    };
}

fn main() {
    println!("on {}, as ratios of speeds", Device::current());
    let power = if Device::current() == Device::CPU {
        24
    } else {
        27
    };
    let n = 1_usize << power;
    // Each 49 of these quarters, and of their products, add up to 0. So their sums are exact in any order.
    let quarters =
        |period: usize| Array::from_iter((0..n).map(|i| ((i / period) % 7) as f32 / 4.0 - 0.75));
    let [a, b] = [1, 7].map(quarters);
    let [a, b] = [a.view(..), b.view(..)];
    let square = [1 << (power / 2), 1 << ((power + 1) / 2)];
    let cube = [0, 1, 2].map(|axis| 1 << ((power + axis) / 3));
    forms!(add, vec![0.0; n], |f, c| f(a, b, c));
    forms!(triad, vec![0.0; n], |f, c| f(a, b, c, 0.5));
    forms!(blend, vec![0.0; n], |f, c| f(a, b, c));
    forms!(stencil2d, vec![0.0; n], |f, to| f(a, to, square));
    forms!(stencil3d, vec![0.0; n], |f, to| f(a, to, cube));
    forms!(transpose, vec![0.0; n], |f, to| f(a, to, square));
    forms!(sum, vec![0.0], |f, total| total[0] = f(a));
    forms!(dot, vec![0.0], |f, total| total[0] = f(a, b));
    forms!(
        scan,
        vec![0.0; n],
        |f, sums| f(a, sums),
        [loops::scan::<f32>, scan]
    );
    forms!(
        histogram,
        vec![0; 256],
        |f, bins| f(a, bins),
        [loops::histogram::<f32>, histogram]
    );
    let x = Array::from(&b[..square[1]]);
    forms!(
        matvec,
        vec![0.0; square[0]],
        |f, y| f(a, x.view(..), y),
        [
            loops::matvec::<f32>,
            matvec,
            parallel_products::matvec,
            unmarked_products::matvec
        ]
    );
    // A row has 16 to 48 elements, within a band.
    let rows = n / 64;
    let starts = Array::from_iter((0..=rows).map(|row| (32 * row + row * 7 % 17) as u32));
    let columns = Array::from_iter((0..n).map(|k| (k / 32 + k % 32 * 16) as u32));
    forms!(
        spmv,
        vec![0.0; rows],
        |f, y| f(starts.view(..), columns.view(..), a, b, y),
        [
            loops::spmv::<f32>,
            spmv,
            parallel_products::spmv,
            unmarked_products::spmv
        ]
    );
    forms!(transform, vec![0.5; n >> 7], |f, data| f(data, 1.5));
    let bodies =
        Array::from_iter((0..n >> 11).map(|i| [i % 31, i % 37, i % 41, 1].map(|it| it as f32)));
    forms!(nbody, vec![[0.0; 3]; n >> 11], |f, pulls| f(
        bodies.view(..),
        pulls,
        0.1
    ));
}
