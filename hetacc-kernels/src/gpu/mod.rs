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
mod panic;
mod part;
mod private;
mod relay;
mod scan;
mod stream;
mod tiles;
mod warp;

pub use asks::Ask;
pub use early::in_batches;
pub use group::{Group, spread};
pub use jam::jam;
pub use line::iterate;
pub use one_pass::scan_in_one_pass;
pub use panic::{out_of_bounds, poll};
pub use private::Private;
pub use scan::scan;
pub use stream::Stream;
pub use tiles::{crossed, rows};
