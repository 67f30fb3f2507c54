//! What exists only on the GPU: the shapes of kernels, atomics and panics.

mod access;
mod asks;
pub(crate) mod atomic;
mod block;
mod crossing;
mod early;
mod group;
mod jam;
mod line;
mod one_pass;
mod origin;
pub(crate) mod panic;
mod part;
mod plain;
mod private;
mod relay;
mod scan;
mod stream;
mod tiles;
mod warp;

pub use asks::{Ask, Check, Early};
pub use early::in_batches;
pub use group::{Group, spread};
pub use jam::jam;
pub use line::iterate;
pub use one_pass::scan_in_one_pass;
pub use origin::{Alignment, Origin, alignment};
pub use plain::Plain;
pub use private::Private;
pub use scan::scan;
pub use stream::Stream;
pub use tiles::{crossed, rows};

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
