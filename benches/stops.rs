//! What it costs that an iteration may stop, on the device in `HETACC_DEVICE`.
//!
//! Each loop is timed beside one that does the same work and cannot stop, and beside itself as it is written.

use hetacc::{Array, Device, observe, offload};
use std::hint::black_box;
use std::sync::Mutex;
use std::time::Instant;

const LEN: usize = 1 << 26;

/// The ways to tile a strip of this length with pieces of three lengths.
fn tilings(length: u32) -> u32 {
    match length {
        0..2 => 1,
        2 => 2,
        _ => (1..=3).fold(0, |all: u32, piece| {
            all.wrapping_add(tilings(length - piece))
        }),
    }
}

#[offload]
fn tile(counts: &mut [u32]) {
    for (i, count) in counts.iter_mut().enumerate() {
        *count = tilings(10 + (i / 4096 % 3) as u32);
    }
}

/// The median of several calls in milliseconds, after one that shows where it runs.
fn time<T>(mut case: impl FnMut() -> T) -> f64 {
    let (_, report) = observe(&mut case);
    let is_parallel = Device::current() != Device::SERIAL;
    assert!(
        report.loops.iter().all(|row| row.parallel == is_parallel),
        "{report}"
    );
    let mut times = [0.0; 5].map(|_| {
        let start = Instant::now();
        black_box(case());
        hetacc::Queue::current().wait();
        start.elapsed().as_secs_f64() * 1e3
    });
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn row(name: &str, [stopping, plain, serial]: [f64; 3]) {
    println!("{name:40}{stopping:9.3} ms   cannot stop{plain:9.3} ms   serial{serial:9.3} ms");
}

/// The loops and their cases, for data in this container.
macro_rules! with_data_in {
    ($module:ident, $container:ty) => {
        mod $module {
            use super::*;

            type A = $container;

            #[offload]
            fn first_negative(x: &A) -> usize {
                for i in 0..x.len() {
                    if x[i] < 0.0 {
                        return i;
                    }
                }
                usize::MAX
            }

            #[offload]
            fn least_negative_place(x: &A) -> usize {
                let mut first = usize::MAX;
                for i in 0..x.len() {
                    if x[i] < 0.0 {
                        first = first.min(i);
                    }
                }
                first
            }

            #[offload]
            fn damp_and_log(x: &mut A, log: &Mutex<Vec<String>>) {
                for i in 0..x.len() {
                    if x[i] < 0.0 {
                        log.lock().unwrap().push(format!("negative at {i}"));
                    }
                    x[i] *= 0.999;
                }
            }

            #[offload]
            fn damp(x: &mut A) {
                for i in 0..x.len() {
                    x[i] *= 0.999;
                }
            }

            pub(super) fn cases(place: &str) {
                let spoilt = |places: &[usize]| {
                    let mut x = vec![1.0; LEN];
                    places.iter().for_each(|&place| x[place] = -1.0);
                    A::from(x)
                };
                for (name, places) in [
                    ("no hit", &[][..]),
                    ("an early hit", &[1000]),
                    ("a late hit", &[LEN - 1000]),
                ] {
                    let x = spoilt(places);
                    assert_eq!(first_negative(&x), least_negative_place(&x));
                    let times = [
                        time(|| first_negative(&x)),
                        time(|| least_negative_place(&x)),
                        Device::SERIAL.run(|| time(|| first_negative(&x))),
                    ];
                    row(&format!("{place}: a search with {name}"), times);
                }
                for count in [0, 10, 1000] {
                    let mut x = spoilt(&Vec::from_iter((0..count).map(|it| it * (LEN / count))));
                    let log = Mutex::default();
                    let times = [
                        time(|| damp_and_log(&mut x, &log)),
                        time(|| damp(&mut x)),
                        Device::SERIAL.run(|| time(|| damp_and_log(&mut x, &log))),
                    ];
                    assert_eq!(log.into_inner().unwrap().len(), 12 * count);
                    row(
                        &format!("{place}: an update that logs {count} times"),
                        times,
                    );
                }
            }
        }
    };
}

with_data_in!(on_device, Array<f32>);
with_data_in!(on_host, Vec<f32>);

fn main() {
    println!("on {}", Device::current());
    on_device::cases("Array");
    on_host::cases("Vec");
    let [mut counts, mut expected] = [(); 2].map(|()| vec![0; 1 << 20]);
    let [parallel, threads] = [
        time(|| tile(&mut counts)),
        Device::CPU.run(|| time(|| tile(&mut expected))),
    ];
    assert!(counts == expected);
    println!(
        "{:40}{parallel:9.3} ms   the CPU's threads{threads:9.3} ms",
        "a recursion"
    );
}
