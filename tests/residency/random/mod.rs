//! Seeded programs of loops, host reads and writes, swaps, views and queues agree with plain `Vec`s.

mod arrays;
mod slices;

use crate::support::*;
use fastrand::Rng;
use hetacc::Device;
use std::ops::Range;

/// What a step does to the three arrays `a`, `b` and `c`.
#[derive(Clone, Copy, Debug)]
enum Action {
    Number,
    Increment,
    Axpy,
    Smooth,
    Dot,
    Async,
    Read,
    ReadRange,
    ReadAll,
    Write,
    WriteRange,
    WriteAll,
    Swap,
    Rotate,
    Fill,
    Clone,
    Copy,
    Regrow,
    Upload,
    Download,
}

const ACTIONS: &[Action] = {
    use Action::*;
    &[
        Number, Increment, Increment, Axpy, Axpy, Smooth, Dot, Async, Async, Read, ReadRange,
        ReadAll, Write, WriteRange, WriteAll, Swap, Swap, Rotate, Rotate, Fill, Clone, Copy,
        Regrow, Upload, Download,
    ]
};

#[derive(Debug)]
struct Step {
    action: Action,
    /// Where in `a` it works. It is not empty.
    here: Range<usize>,
    /// As long a range of `b`.
    there: Range<usize>,
    value: f64,
    queue: usize,
    /// Whether a loop runs on the CPU instead.
    on_cpu: bool,
}

fn program(seed: u64, len: usize) -> Vec<Step> {
    let mut rng = Rng::with_seed(seed);
    let step = |_| {
        let count = if rng.bool() {
            rng.usize(1..=len)
        } else {
            len >> rng.u8(..3)
        };
        let [here, there] = [(); 2]
            .map(|()| rng.usize(..=len - count))
            .map(|at| at..at + count);
        Step {
            action: *rng.choice(ACTIONS).unwrap(),
            here,
            there,
            value: rng.f64() - 0.5,
            queue: rng.usize(..3),
            on_cpu: rng.u8(..10) == 0,
        }
    };
    (0..50).map(step).collect()
}

/// Runs a program on three arrays. Returns what the host saw, and then their elements.
type Interpreter = fn(&[Step], [Vec<f64>; 3]) -> Vec<f64>;

#[track_caller]
fn assert_agree(interpreter: Interpreter, seeds: Range<u64>, len: usize) {
    for seed in seeds {
        let steps = program(seed, len);
        let start = [1, 2, 3].map(|array| floats(len, array));
        let expected = Device::CPU.run(|| arrays::on_vecs(&steps, start.clone()));
        let found = interpreter(&steps, start);
        let differs = found
            .iter()
            .zip(&expected)
            .position(|(found, expected)| found != expected);
        assert!(
            found == expected,
            "seed {seed} differs at {differs:?} on {}",
            Device::current()
        );
    }
}

/// Two arrays fit and three do not, and then one fits and most loops stream.
fn assert_agree_under_limits(interpreter: Interpreter) {
    alone(&[], || {
        let len = 8 * N;
        for (limit, seeds) in [
            (len * ONE * 5 / 2, 1000..1006),
            (len * ONE * 5 / 4, 2000..2006),
        ] {
            Device::current().set_memory_limit(Some(limit));
            assert_agree(interpreter, seeds, len);
            assert!(Device::current().memory().peak <= limit);
        }
    });
}

#[test]
fn programs_on_arrays_agree() {
    for device in devices() {
        device.run(|| assert_agree(arrays::on_arrays, 0..150, 24));
    }
}

#[test]
fn programs_on_slices_in_a_region_agree() {
    for device in devices() {
        device.run(|| assert_agree(slices::in_a_region, 0..150, 24));
    }
}

/// At this length a GPU's loops are split too.
#[test]
fn long_programs_agree_on_lists_and_under_auto() {
    let auto = devices_with_memory()
        .into_iter()
        .map(|device| list(&format!("auto:{device}")));
    for device in lists().into_iter().chain(auto) {
        device.run(|| assert_agree(arrays::on_arrays, 300..304, 20 * N));
        device.run(|| assert_agree(slices::in_a_region, 400..404, 20 * N));
    }
}

#[test]
fn programs_agree_on_lists_with_little_memory() {
    let child = Child::of(|| {
        let len = 8 * N;
        for (device, seeds) in lists().into_iter().zip((3000..).step_by(2)) {
            device.set_memory_limit(Some(len * ONE * 5 / 4));
            device.run(|| assert_agree(arrays::on_arrays, seeds..seeds + 2, len));
            device.run(|| assert_agree(slices::in_a_region, seeds..seeds + 2, len));
        }
    });
    child.succeeds(&[("HETACC_STRICT", "1")]);
}

#[test]
fn programs_on_arrays_agree_under_a_memory_limit() {
    assert_agree_under_limits(arrays::on_arrays);
}

#[test]
fn programs_on_slices_agree_under_a_memory_limit() {
    assert_agree_under_limits(slices::in_a_region);
}
