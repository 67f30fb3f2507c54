//! Moves the data of hetacc's loops and runs them.
//!
//! Use it through the crate `hetacc`. A `call` goes from [`generated::offload`] through the footprint
//! to a `plan`, which the host's threads or an `accelerator` carry out. A `store` knows where the
//! elements of an array are between calls.

mod accelerator;
mod array;
mod auto;
mod backend;
mod call;
mod capture;
mod compiled;
mod crew;
mod data_type;
mod device;
mod exit;
mod fallback;
pub mod flow;
mod hold;
mod host;
mod marked;
pub mod model;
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
    pub use crate::capture::HostArray;
    pub use crate::compiled::{
        Clauses, Finished, Held, Mark, Site, compile_twin, hooks, offload, offload_fused, positions,
    };
    pub use crate::device::Chosen;
    pub use crate::hold::{Hold, Later, declare};
    pub use crate::panic::raise;
    pub use core::{file, line};

    /// All that the description of a compiled loop names.
    pub mod description {
        pub use crate::call::{Speculation, Variable};
        pub use crate::compiled::{
            Array, Axes, Compiled, Length, Owner, Place, Plan, Source, hooks,
        };
        pub use crate::data_type::DataType;
        pub use crate::host::{Gathered, Tuning};
        pub use crate::marked::{Instance, Kernel, Kernels, Shape, Work};
        pub use core::option::Option::{None, Some};
        pub use core::result::Result::{Err, Ok};
        pub use hetacc_footprint::{
            Access, Effect::*, Integer, Model, Node::*, Operator::*, Relation::*, Scope::*,
        };
        pub use hetacc_kernels::{atomic::Update, cpu::Code};
        pub use inventory::submit;
    }
}
