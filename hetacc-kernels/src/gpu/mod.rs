//! What exists only on the GPU: warps, the loops over a part, atomics and panics.
//!
//! A warp takes one part and shares nothing with the rest of its block. So there is no barrier for
//! a thread that panics to leave others waiting at.

pub(crate) mod atomic;
pub(crate) mod panic;
mod part;
mod plain;
mod stream;
mod warp;

pub use part::{iterate, scan, spread};
pub use plain::Plain;
pub use stream::{Overwritten, Read, Updated};
pub use warp::Warp;

use crate::frame::Layouts;

/// Refuses an instance of a generic function whose data holds pointers.
#[inline(always)]
pub fn holds_no_pointer<T: Plain>() {}

/// Writes the fingerprint into the PTX, where the macro finds it for the host to compare.
#[inline(always)]
pub fn declare_layouts<Types: Layouts>(_: Types) {
    // SAFETY: nothing reads that register.
    unsafe {
        core::arch::asm!("{{ .reg .b32 hetacc_layouts; mov.b32 hetacc_layouts, {}; }}",
            const Types::FINGERPRINT, options(nomem, nostack));
    }
}
