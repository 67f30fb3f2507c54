//! A chain's speed beside its `for` form's, with the data on the device in `HETACC_DEVICE`.
//!
//! On the CPU, a `rayon` chain is also timed without its mark.

use hetacc::{Array, Device, observe, offload};
use rayon::prelude::*;
use std::time::Instant;

const LEN: usize = 1 << 26;
const CALLS: u32 = 10;

type Data = Array<f64>;
/// It may update its first array, and gives a number by which its forms are compared.
type Form = fn(&mut Data, &Data) -> f64;

#[offload]
fn axpy_loop(y: &mut Data, x: &Data) -> f64 {
    for (y, x) in y.iter_mut().zip(x.iter()) {
        *y += 0.5 * x;
    }
    0.0
}

#[offload]
fn axpy_chain(y: &mut Data, x: &Data) -> f64 {
    y.iter_mut().zip(x.iter()).for_each(|(y, x)| *y += 0.5 * x);
    0.0
}

#[offload(reduction(+: total))]
fn dot_loop(y: &mut Data, x: &Data) -> f64 {
    let mut total = 0.0;
    for (y, x) in y.iter().zip(x.iter()) {
        total += y * x;
    }
    total
}

#[offload]
fn dot_chain(y: &mut Data, x: &Data) -> f64 {
    y.iter().zip(x.iter()).map(|(y, x)| y * x).sum()
}

#[offload]
fn least_loop(_: &mut Data, x: &Data) -> f64 {
    let (mut least, mut at) = (u64::MAX, 0);
    for (i, x) in x.iter().enumerate() {
        if x.to_bits() < least {
            (least, at) = (x.to_bits(), i);
        }
    }
    at as f64
}

#[offload]
fn least_chain(_: &mut Data, x: &Data) -> f64 {
    let least = x
        .iter()
        .copied()
        .enumerate()
        .min_by_key(|(_, x)| x.to_bits());
    least.map_or(0.0, |(at, _)| at as f64)
}

/// Defines a module with the `rayon` forms, which have these attributes.
macro_rules! parallel {
    ($module:ident $(#[$mark:meta])?) => {
        mod $module {
            use super::*;

            $(#[$mark])?
            pub(super) fn axpy(y: &mut Data, x: &Data) -> f64 {
                y.par_iter_mut().zip(x.par_iter()).for_each(|(y, x)| *y += 0.5 * x);
                0.0
            }

            $(#[$mark])?
            pub(super) fn dot(y: &mut Data, x: &Data) -> f64 {
                y.par_iter().zip(x.par_iter()).map(|(y, x)| y * x).sum()
            }

            $(#[$mark])?
            pub(super) fn least(_: &mut Data, x: &Data) -> f64 {
                let least = x.par_iter().copied().enumerate().min_by_key(|(_, x)| x.to_bits());
                least.map_or(0.0, |(at, _)| at as f64)
            }
        }
    };
}

parallel!(marked #[offload]);
parallel!(unmarked);

/// The median milliseconds of a call, and what the first gave, with an element that it left.
fn time(form: Form, loops: usize, x: &Data) -> (f64, [f64; 2]) {
    let mut y = Array::from(vec![1.0; LEN]);
    let (result, report) = observe(|| form(&mut y, x));
    let device = Device::current().to_string();
    let ran_there = report
        .loops
        .iter()
        .filter(|row| row.parallel && row.devices[0].starts_with(&device));
    assert_eq!(ran_there.count(), loops, "{report}");
    let left = y.iter().next_back().copied().unwrap_or_default();
    let mut times = [0.0; 9].map(|_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| _ = std::hint::black_box(form(&mut y, x)));
        Device::current().wait();
        start.elapsed().as_secs_f64() * 1e3 / f64::from(CALLS)
    });
    times.sort_by(f64::total_cmp);
    (times[times.len() / 2], [result, left])
}

fn main() {
    println!("on {}, as ratios of speeds", Device::current());
    // Whole numbers have one sum in any order.
    let x = Array::from_iter((0..LEN).map(|i| ((i + 1) * 7919 % 100_003) as f64));
    let cases: [(_, [Form; 4]); 3] = [
        (
            "axpy",
            [axpy_loop, axpy_chain, marked::axpy, unmarked::axpy],
        ),
        ("dot", [dot_loop, dot_chain, marked::dot, unmarked::dot]),
        (
            "least, with its place",
            [least_loop, least_chain, marked::least, unmarked::least],
        ),
    ];
    for (name, [as_loop, serial, parallel, unmarked]) in cases {
        let [(as_loop, expected), (serial, first), (parallel, second)] =
            [as_loop, serial, parallel].map(|form| time(form, 1, &x));
        assert_eq!([first, second], [expected; 2]);
        print!(
            "{name:24}`for` {as_loop:7.3} ms   chain {:.2}   `rayon` {:.2}",
            as_loop / serial,
            as_loop / parallel
        );
        if Device::current() == Device::CPU {
            print!(
                "   against unmarked `rayon` {:.2}",
                time(unmarked, 0, &x).0 / parallel
            );
        }
        println!();
    }
}
