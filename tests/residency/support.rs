//! What these tests add to the harness.

pub(crate) use crate::harness::*;
pub(crate) use crate::loops::*;

use hetacc::{Array, Device, Report, observe};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Arc, Barrier};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

/// The length of most arrays.
pub(crate) const N: usize = 1000;
/// The bytes of one element.
pub(crate) const ONE: usize = size_of::<f64>();
/// The bytes of `N` elements.
pub(crate) const ALL: usize = N * ONE;
/// A length at which one array is enough to have a loop cut into chunks, none of them round.
pub(crate) const LARGE: usize = (8 << 20) / ONE + 77;
/// What an element holds before any loop has written it.
pub(crate) const OLD: f64 = -1.0;

/// `from, from + 1, ..`
pub(crate) fn ramp(from: usize, len: usize) -> Vec<f64> {
    (from..from + len).map(|i| i as f64).collect()
}

/// `ramp(0, len)`, which only the current device has. No bytes cross for it.
pub(crate) fn resident(len: usize) -> Array<f64> {
    let mut array = Array::from(vec![OLD; len]);
    number(&mut array);
    array
}

/// The bytes that went up and down.
pub(crate) fn bytes(report: &Report) -> (usize, usize) {
    (
        report.bytes_to_device as usize,
        report.bytes_to_host as usize,
    )
}

/// The bytes that `work` moves up and down.
pub(crate) fn traffic<T>(work: impl FnOnce() -> T) -> (usize, usize) {
    bytes(&observe(work).1)
}

/// Runs a case, which makes its own assertions, on each parallel back end.
#[track_caller]
pub(crate) fn everywhere(case: impl Fn()) {
    for device in devices() {
        run_on(&device, &case);
    }
}

/// As [`everywhere`], on the back ends that work on copies.
#[track_caller]
pub(crate) fn with_memory(case: impl Fn()) {
    for device in devices_with_memory() {
        run_on(&device, &case);
    }
}

/// The variables of a child whose loops must run on `device`.
pub(crate) fn strictly_on(device: &Device) -> [(&'static str, &'static str); 2] {
    let name = if *device == Device::GPU {
        "gpu"
    } else {
        "emulated"
    };
    [("HETACC_DEVICE", name), ("HETACC_STRICT", "1")]
}

/// As [`with_memory`], each in a process of its own with these variables. Call it first in a test.
#[track_caller]
pub(crate) fn alone(variables: &[(&str, &str)], case: impl FnOnce()) {
    let child = Child::of(case);
    for device in devices_with_memory() {
        let output = child.succeeds(&[&strictly_on(&device), variables].concat());
        assert_eq!(output.stderr, "", "on {device}");
    }
}

/// Starts `work` on so many threads at once, each with its number and this thread's device.
pub(crate) fn on_threads<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let device = Device::current();
    let start = Barrier::new(count);
    let run = &|number| {
        start.wait();
        device.run(|| work(number))
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count)
            .map(|number| scope.spawn(move || run(number)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// The result of `work`, or else its panic's message.
pub(crate) fn attempt<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| *panic.downcast::<String>().unwrap())
}

/// As `assert_eq!`, for arrays that are too long to print.
#[track_caller]
pub(crate) fn assert_elements(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    if let Some(at) = found.iter().zip(expected).position(|(a, b)| a != b) {
        let found = found[at];
        let expected = expected[at];
        let device = Device::current();
        panic!("element {at} is {found} and not {expected}, on {device}");
    }
}

/// What [`number_until`] may leave: an old value, or that of an iteration that did not panic.
#[track_caller]
pub(crate) fn assert_old_or_numbered(found: &[f64], bad: usize, old: impl Fn(usize) -> f64) {
    for (i, &value) in found.iter().enumerate() {
        let is_right = value == old(i) || (i < bad && value == i as f64);
        assert!(is_right, "element {i} is {value}, on {}", Device::current());
    }
}

/// The panic is that of [`checked`] in iteration `bad`.
#[track_caller]
pub(crate) fn assert_fails_at<T>(bad: usize, work: impl FnOnce() -> T) {
    let (panic, _) = catch(work);
    let expected = format!("iteration {bad} is bad");
    assert!(panic.message.starts_with(&expected), "{panic:?}");
    assert!(format!("{panic:?}").contains("loops.rs"), "{panic:?}");
}

/// Sleeps between polls, so a future that forgets to wake it never ends.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
