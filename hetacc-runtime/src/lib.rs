//! Moves the data of hetacc's loops and runs them. Use it through the crate `hetacc`.
//!
//! A loop comes in at `entry`, which reads its closure. `call` asks for a `plan`, has `coherence` move what
//! the device lacks, and queues launches on a stream of that device's `context`. A `backend` carries them
//! out. `report` and `trace` only observe.
//!
//! Invariant: a module imports only from the layers below it, which `docs/internals.md` lists.

// `docs/internals.md` lists the modules that allow it, and why.
#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod array;
mod auto;
#[allow(unsafe_code)]
mod backend;
mod call;
mod coherence;
mod context;
mod description;
mod device;
#[allow(unsafe_code)]
mod entry;
pub mod flow;
pub mod model;
mod panic;
mod pending_panics;
mod plan;
mod queue;
mod report;
mod support;
#[doc(hidden)]
pub mod tools;
mod trace;

use hetacc_settings as settings;

pub use array::{Array, DeviceError, DevicePtr, Pinned, View, ViewMut};
pub use context::Memory;
pub use device::{Device, ParseDeviceError};
pub use queue::{Event, Queue};
pub use report::{
    ArrayReport, DecisionReport, DownloadReport, LoopReport, Report, ShareReport, observe,
};

/// What only the code that `#[offload]` generates may use.
#[doc(hidden)]
pub mod generated {
    pub use crate::call::{DeferredTotals, DeviceValue, Unawaited};
    pub use crate::device::Chosen;
    pub use crate::entry::residency::{
        Argument, Caller, Declared, Guarded, ResidencyGuard, after, hand_over, then,
    };
    pub use crate::entry::{
        Clauses, Finished, Mark, Scalar, Shared, Site, StaticValue, chains, compile_twin, hooks,
        iterators, offload, offload_fused, resumed,
    };
    pub use crate::panic::raise;
    pub use core::{file, line};

    /// All that the description of a compiled loop names.
    pub mod description {
        pub use crate::description::data_type::DataType;
        pub use crate::description::{
            Appended, Array, Axes, Compiled, Evidence, Form, Kernel, Kernels, Length, Link,
            ObjectKind, Owner, Place, Pool, Privatised, Pushes, Rearranged, Shadow, Shape, Sort,
            Sorted, Source, Speculation, Stops, Tag, Variable, Work,
        };
        pub use crate::entry::{Registration, hooks};
        pub use core::option::Option::{None, Some};
        pub use core::result::Result::{Err, Ok};
        pub use hetacc_footprint::{
            Access, Effect::*, Integer, Model, Node::*, Operator::*, Relation::*, Scope::*,
        };
        pub use hetacc_kernels::{atomic::Update, cpu::Code, shadow};
        pub use inventory::submit;
    }
}
