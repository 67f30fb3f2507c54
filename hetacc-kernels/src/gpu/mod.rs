//! What exists only on the GPU: the shapes of kernels, atomics and panics.

pub(crate) mod atomic;
mod block;
mod crossing;
mod early;
mod group;
mod line;
mod origin;
pub(crate) mod panic;
mod part;
mod plain;
mod private;
mod stream;
mod tiles;
mod warp;

pub use early::{Early, in_batches};
pub use group::{Group, spread};
pub use line::{iterate, scan};
pub use origin::{Alignment, Origin, alignment};
pub use plain::Plain;
pub use private::Private;
pub use stream::Stream;
pub use tiles::{crossed, jam, rows};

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
