//! What is left to do when the process ends: an `atexit` handler that higher layers add steps to.
//!
//! Invariant: the steps run once, in the order of [`Step`], and before a driver shuts down.

use std::ffi::c_int;
use std::io::Write;
use std::panic;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

/// The status of a Rust program that panicked.
const PANICKED: c_int = 101;

#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Does for the marked functions that are running what their ends would have. Their slices may be
    /// mapped files, which outlast the process.
    ReturnSlices,
    /// Waits for the devices' work, whose times go into the trace.
    ReadTimes,
    IdleAdvice,
    Trace,
    Verify,
    PendingPanics,
    Report,
}

/// What the steps know, and what they leave to be printed.
#[derive(Default)]
pub(crate) struct Exit {
    pub(crate) is_panicking: bool,
    pub(crate) report: String,
    /// Panics that no wait has raised. With any, the process fails.
    pub(crate) lost: Vec<String>,
}

static STEPS: [OnceLock<fn(&mut Exit)>; Step::Report as usize + 1] = [const { OnceLock::new() }; _];

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

pub(crate) fn register(step: Step, handler: fn(&mut Exit)) {
    if STEPS[step as usize].set(handler).is_ok() {
        arm();
    }
}

/// Handlers run latest first, so call this again after starting a driver that must still be there.
pub(crate) fn arm() {
    // Miri has no `atexit`.
    if !cfg!(miri) {
        atexit(run);
    }
    // Such a panic ends the process with no unwinding and no handlers.
    if cfg!(panic = "abort") && !std::thread::panicking() {
        static HOOKED: Once = Once::new();
        HOOKED.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                earlier(info);
                take(&STEPS[..=Step::ReturnSlices as usize], true);
            }));
        });
    }
}

fn take(steps: &[OnceLock<fn(&mut Exit)>], is_panicking: bool) -> Exit {
    let mut exit = Exit {
        is_panicking,
        ..Exit::default()
    };
    steps
        .iter()
        .filter_map(OnceLock::get)
        .for_each(|step| step(&mut exit));
    exit
}

extern "C" fn run() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if HAS_RUN.swap(true, Relaxed) {
        return;
    }
    let is_panicking = std::thread::panicking();
    // This thread's own thread-locals are gone.
    let thread = std::thread::Builder::new().spawn(move || take(&STEPS, is_panicking));
    let Some(Exit { report, lost, .. }) = thread.ok().and_then(|thread| thread.join().ok()) else {
        return;
    };
    let lost = String::from_iter(
        lost.iter()
            .map(|lost| format!("hetacc: nothing waited for this: {lost}\n")),
    );
    // There is nowhere left to report a failure to.
    let _ = write!(std::io::stderr(), "{report}{lost}");
    if !lost.is_empty() {
        _exit(PANICKED);
    }
}
