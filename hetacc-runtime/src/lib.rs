//! Moves the data of hetacc's loops and runs them.
//!
//! Use it through the crate `hetacc`. A call goes from [`generated::run`] through the footprint to
//! a plan, which a back end carries out.

mod backend;
mod call;
mod capture;
mod device;
mod fallback;
mod header;
mod host;
mod marked;
#[cfg(feature = "ndarray")]
mod ndarray;
mod panic;
mod plan;
mod report;
mod session;
mod watch;

pub use device::{Device, ParseDeviceError};
pub use report::{LoopReport, Report, observe};

/// What only the code that `#[offload]` generates may use.
#[doc(hidden)]
pub mod generated {
    pub use crate::call::{Call, Folds, Nest, Serial, run};
    pub use crate::capture::{HostArray, fingerprint, inside, is_primitive, same_type};
    pub use crate::header::{Numbers, subrange};
    pub use crate::marked::{Description, Instance, Kernel, Kernels, LineShift, Loop};
    #[cfg(feature = "ndarray")]
    pub use crate::ndarray::{RowMajor, RowMajorMut};
    pub use crate::panic::{Raised, raise};
    pub use crate::watch::touch;
    pub use hetacc_footprint as footprint;
    pub use hetacc_kernels as kernels;
}
