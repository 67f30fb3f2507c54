//! Ends an iteration whose recursion takes too much of its thread's stack. That may be far smaller than the caller's.

use crate::panic::{Panic, Stop};
use hetacc_kernels::cpu::{Peers, Traversal};
use std::cell::Cell;

/// `rayon`'s threads have four times as much.
const RECURSION_BYTES: usize = 512 << 10;

thread_local! {
    /// Where the current part's stack starts, and what that part knows of the others.
static START: Cell<Option<(usize, Peers)>> = const { Cell::new(None) };
}

#[inline(always)]
fn here() -> usize {
    let variable = 0_u8;
    std::hint::black_box(&raw const variable).addr()
}

/// Notes how deep the thread is before a part's iterations.
pub fn mark_stack(traversal: &Traversal) {
    START.set(Some((here(), traversal.peers)));
}

/// Starts each call of a function that calls itself. It also ends an iteration that the serial loop would never have started.
///
/// # Safety
///
/// The thread is in the part that it has last marked its stack for.
pub unsafe fn check_stack() {
    let (start, peers) = START.get().expect("a part marks its stack first");
    peers.poll();
    if start.abs_diff(here()) > RECURSION_BYTES {
        Panic::from(Stop::OutOfStack).unwind()
    }
}
