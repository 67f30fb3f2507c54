//! Loops that are split over several devices. Both suites also run all their cases on lists.

mod faults;
mod folds;
mod halos;
mod routes;
mod shares;

use crate::support::*;
use hetacc::{Array, Device, Report, observe, offload};

/// Enough iterations for a GPU's loop to be split.
const MANY: usize = 1 << 16;
/// The side of a plate.
const SIDE: usize = 258;
/// The bytes of a row without its borders.
const ROW: u64 = ((SIDE - 2) * ONE) as u64;

/// Lists of two alike devices.
fn pairs() -> Vec<Device> {
    let on_gpu = has_gpu().then(|| list(&format!("0,{}", gpu_or_first(1))));
    [emulated(2)].into_iter().chain(on_gpu).collect()
}

/// The iterations that each device ran of the first loop.
fn shares(report: &Report) -> Vec<u64> {
    let shares = report.loops[0].shares.iter();
    shares.map(|share| share.iterations).collect()
}

/// Runs `case` in a process of its own, on emulated devices that these variables describe.
#[track_caller]
fn on_machine(variables: &[(&str, &str)], case: impl FnOnce()) {
    let output = Child::of(case).succeeds(&[&[("HETACC_STRICT", "1")], variables].concat());
    assert_eq!(output.stderr, "");
}

#[offload]
fn diffuse(now: &Array<f64>, next: &mut Array<f64>) {
    for r in 1..SIDE - 1 {
        for c in 1..SIDE - 1 {
            let at = r * SIDE + c;
            next[at] = 0.25 * (now[at - SIDE] + now[at + SIDE] + now[at - 1] + now[at + 1]);
        }
    }
}

/// What so many steps of a five-point stencil move, once the plate is on the devices. They must give
/// the serial bits.
#[track_caller]
fn heat(device: &Device, steps: usize) -> Report {
    let run = || {
        let [mut now, mut next] = [(); 2].map(|()| Array::from(floats(SIDE * SIDE, 1)));
        let mut advance = |steps| {
            for _ in 0..steps {
                diffuse(&now, &mut next);
                std::mem::swap(&mut now, &mut next);
            }
        };
        advance(8);
        let ((), report) = observe(|| advance(steps));
        (now.into_vec(), report)
    };
    let ((plate, report), _) = run_on(device, run);
    assert_elements(&plate, &serial(run).0);
    report
}
