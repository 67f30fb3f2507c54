//! What exists only on the GPU: the shapes of kernels, atomics and panics.

mod access;
mod block;
mod group;
mod hoisted_loads;
mod hoisting;
mod jam;
mod line;
mod look_back;
mod one_pass;
mod panic;
mod part;
mod privatisation;
mod records;
mod rounds;
mod scan;
mod sort;
mod tensor;
mod tiles;
mod transpose;
mod unit_stride;
mod warp;

pub use group::Group;
pub use hoisted_loads::Hoist;
pub use hoisting::in_batches;
pub use jam::jam;
pub use line::iterate;
pub use one_pass::scan_in_one_pass;
pub use panic::{out_of_bounds, poll};
pub use privatisation::Private;
pub use records::Record;
pub use scan::scan;
pub use sort::{merge_sort, radix_sort};
pub use tensor::multiply;
pub use tiles::{coarsened, rows, transposed};
pub use unit_stride::UnitStride;
