//! Moves the data of hetacc's loops and runs them.
//!
//! Use it through the crate `hetacc`. A `call` goes from [`generated::run`] through the footprint
//! to a `plan`, which the host's threads or an `accelerator` carry out. A `store` knows where the
//! elements of an array are between calls.

mod accelerator;
mod array;
mod auto;
mod backend;
mod call;
mod capture;
mod crew;
mod device;
mod exit;
mod fallback;
pub mod flow;
mod header;
mod hold;
mod host;
mod marked;
pub mod model;
mod ndarray;
mod panic;
mod plan;
mod process;
mod queue;
mod report;
mod scoped;
mod series;
mod store;
mod sync;
#[doc(hidden)]
pub mod tools;
mod trace;
mod verify;
mod watch;

use hetacc_settings as settings;

pub use accelerator::Memory;
pub use array::{Array, DeviceError, DevicePtr, Pinned, View, ViewMut};
pub use device::{Device, ParseDeviceError};
pub use queue::{Event, Queue};
pub use report::{
    ArrayReport, DecisionReport, DownloadReport, LoopReport, Report, ShareReport, observe,
};

/// What only the code that `#[offload]` generates may use.
#[doc(hidden)]
pub mod generated {
    pub use crate::call::{Call, Folds, Nest, Outcome, Serial, run};
    pub use crate::capture::{HostArray, elements, fingerprint, inside, same_type};
    pub use crate::device::Chosen;
    pub use crate::header::{Numbers, subrange};
    pub use crate::hold::{Hold, Later, Scratch, declare};
    pub use crate::host::{Gathered, Piece, Tuning};
    pub use crate::marked::{Description, Instance, Kernel, Kernels, LineShift, Loop, Shape, Work};
    pub use crate::ndarray::{RowMajor, RowMajorMut};
    pub use crate::panic::{Raised, raise};
    pub use crate::verify::{Comparison, Opaque, Printable, Shadow, Typed};
    pub use crate::watch::touch;
    pub use core::{file, line};
    pub use hetacc_footprint as footprint;
    pub use hetacc_kernels as kernels;
}
