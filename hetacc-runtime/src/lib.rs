//! Moves the data of hetacc's loops and runs them.
//!
//! Use it through the crate `hetacc`. A `call` goes from [`generated::offload`] through the footprint
//! to a `plan`, which the host's threads or an `accelerator` carry out. A `store` knows where the
//! elements of an array are between calls.

mod accelerator;
mod array;
#[forbid(unsafe_code)]
mod auto;
mod backend;
mod call;
mod compiled;
mod description;
#[forbid(unsafe_code)]
mod device;
#[forbid(unsafe_code)]
pub mod flow;
#[forbid(unsafe_code)]
pub mod model;
#[forbid(unsafe_code)]
mod panic;
#[forbid(unsafe_code)]
mod pending_panics;
#[forbid(unsafe_code)]
mod plan;
#[forbid(unsafe_code)]
mod queue;
#[forbid(unsafe_code)]
mod report;
mod residency;
mod store;
mod support;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod tools;
mod trace;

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
    pub use crate::call::Later;
    pub use crate::compiled::{
        Clauses, Finished, Held, Mark, Site, compile_twin, hooks, offload, offload_fused, positions,
    };
    pub use crate::device::Chosen;
    pub use crate::panic::raise;
    pub use crate::residency::{Declared, Hold};
    pub use core::{file, line};

    /// All that the description of a compiled loop names.
    pub mod description {
        pub use crate::compiled::{Registration, hooks};
        pub use crate::description::data_type::DataType;
        pub use crate::description::{
            Array, Axes, Compiled, Gathered, Kernel, Kernels, Length, Owner, Place, Shape, Source,
            Speculation, Variable, Work,
        };
        pub use core::option::Option::{None, Some};
        pub use core::result::Result::{Err, Ok};
        pub use hetacc_footprint::{
            Access, Effect::*, Integer, Model, Node::*, Operator::*, Relation::*, Scope::*,
        };
        pub use hetacc_kernels::{atomic::Update, cpu::Code};
        pub use inventory::submit;
    }
}
