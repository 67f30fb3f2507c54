//! Runs generated programs with and without their attributes, at several sizes on every back end.
//!
//! An argument picks one program. The last line has the number of loops that ran in parallel on each device.
#![allow(unused)]

use hetacc::{Device, Queue, observe};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Its number, its two forms, and whether it has an `async` loop.
type Program = (usize, [fn([usize; 3]) -> String; 2], bool);

/// `n`, `m` and `k`.
const SIZES: [[usize; 3]; 7] = [[0, 3, 1], [1, 1, 0], [7, 5, 2], [33, 64, 1], [260, 37, 37], [70, 130, 0], [4500, 2, 3]];

fn numbers([n, m, _]: [usize; 3], seed: usize) -> impl Iterator<Item = usize> {
    (0..2 * (n + 2) * (m + 2)).map(move |at| (at * 7 + seed).wrapping_mul(0x9e37_79b9) >> 9 & 127)
}

fn places([n, m, _]: [usize; 3]) -> Vec<usize> {
    (0..2 * (n + m) + 2).map(|at| at * 31 % (n + 1)).collect()
}

fn digest<T: Copy>(result: i64, arrays: [&[T]; 4], bits: fn(T) -> u64) -> String {
    let mix = |hash: u64, &x: &T| (hash.rotate_left(5) ^ bits(x)).wrapping_mul(0x100_0000_01b3);
    format!("{result} {:x?}", arrays.map(|array| array.iter().fold(0, mix)))
}

/// Its result, or the first line of its panic.
fn outcome(form: fn([usize; 3]) -> String, sizes: [usize; 3]) -> String {
    std::panic::catch_unwind(|| form(sizes)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<&str>().copied();
        let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
        format!("panic: {}", text.unwrap().lines().next().unwrap())
    })
}

/// Takes the panics of the loops that were queued behind a failed one. A broken device fails every wait.
fn queue_settles() -> bool {
    (0..100).any(|_| std::panic::catch_unwind(|| Queue::current().wait()).is_ok())
}

fn devices() -> Vec<Device> {
    let device = |list: &str| list.parse::<Device>().unwrap();
    let mut devices = Vec::from(["cpu", "emulated", "emulated,cpu"].map(device));
    devices.push(device("emulated,emulated,emulated").with_halo(2));
    if Device::GPU.is_available() {
        let several = if device("2").is_available() { "0,1,2" } else { "0,0,0" };
        devices.extend([Device::GPU, device("0,cpu"), device(several).with_halo(2)]);
    }
    devices
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let wanted = std::env::args().nth(1).map(|number| number.parse().unwrap());
    let programs = Vec::from_iter(PROGRAMS.iter().filter(|program| wanted.is_none_or(|number: usize| number == program.0)));
    let (devices, next, failures) = (devices(), AtomicUsize::new(0), AtomicUsize::new(0));
    let parallel = Mutex::new(BTreeMap::<_, BTreeSet<_>>::new());
    let work = || {
        while let Some(&&(number, [marked, plain], is_async)) = programs.get(next.fetch_add(1, Relaxed)) {
            for sizes in SIZES {
                let expected = outcome(plain, sizes);
                for device in &devices {
                    let fail = |what: String| {
                        println!("p{number} at {sizes:?} on {device}: {what}");
                        failures.fetch_add(1, Relaxed);
                    };
                    let (found, report) = device.run(|| observe(|| outcome(marked, sizes)));
                    // The host goes on after an `async` loop, so a later panic may come first.
                    let is_late = is_async && [&found, &expected].iter().all(|it| it.starts_with("panic"));
                    if found != expected && !is_late || is_late && !queue_settles() {
                        fail(format!("{found}, and not {expected}"));
                    }
                    for row in report.loops.iter().filter(|row| row.parallel && sizes[0] > 1) {
                        // Only a loop that may race has a cause to fall back, and it runs serially. `if(k != 1)` is no fallback.
                        if *device == Device::GPU && sizes[2] != 1 && row.devices.iter().any(|name| !name.contains("gpu")) {
                            fail(format!("line {} ran on {:?}", row.line, row.devices));
                        }
                        let mut parallel = parallel.lock().unwrap();
                        row.devices.iter().for_each(|name| _ = parallel.entry(name.clone()).or_default().insert((number, row.line)));
                    }
                }
            }
        }
    };
    std::thread::scope(|scope| (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| _ = scope.spawn(work)));
    let parallel = parallel.into_inner().unwrap();
    println!("{:?}", BTreeMap::from_iter(parallel.iter().map(|(device, loops)| (device, loops.len()))));
    std::process::exit(i32::from(failures.into_inner() != 0));
}
