//! What is left to do when the process ends.

use crate::accelerator::Unit;
use crate::backend::cuda::Gpu;
use crate::{queue, report, trace, verify};
use std::ffi::c_int;
use std::io::Write;
use std::panic;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The status of a Rust program that panicked.
const PANICKED: c_int = 101;

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
    safe fn _exit(status: c_int) -> !;
}

/// Handlers run latest first, so call this again after starting a driver that must still be there.
pub(crate) fn arm() {
    atexit(run);
    // Such a panic ends the process with no unwinding and no handlers.
    if cfg!(panic = "abort") && !std::thread::panicking() {
        static HOOKED: Once = Once::new();
        HOOKED.call_once(|| {
            let earlier = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                earlier(info);
                return_borrowed(true);
            }));
        });
    }
}

/// Does for the marked functions that are running what their ends would have. Their slices may be
/// mapped files, which outlast the process.
fn return_borrowed(is_panicking: bool) {
    for device in Unit::all_started() {
        for store in device.residents() {
            store.return_if_borrowed(is_panicking);
        }
    }
}

extern "C" fn run() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    if HAS_RUN.swap(true, Relaxed) {
        return;
    }
    let is_panicking = std::thread::panicking();
    // This thread's own thread-locals are gone.
    let thread = std::thread::Builder::new().spawn(move || {
        return_borrowed(is_panicking);
        trace::deliver();
        verify::deliver();
        // In a forked child, the work that is still queued is the parent's.
        let lost = Gpu::usable().map_or(Vec::new(), |()| queue::take_lost());
        (report::deliver(), lost)
    });
    let Some((report, lost)) = thread.ok().and_then(|thread| thread.join().ok()) else {
        return;
    };
    let lost: String = (lost.iter())
        .map(|lost| format!("hetacc: nothing waited for this: {lost}\n"))
        .collect();
    // There is nowhere left to report a failure to.
    let _ = write!(std::io::stderr(), "{}{lost}", report.unwrap_or_default());
    if !lost.is_empty() {
        _exit(PANICKED);
    }
}
