//! A simulated GPU, for tests: a stand-in for NVIDIA's driver that runs PTX on the CPU.
//!
//! Built as `libcuda.so.1`, it serves an unchanged program through `LD_LIBRARY_PATH`. Where a GPU
//! would hide a mistake or do something undefined, it stops with a [`Fault`]. `docs/simulator.md`
//! says what it finds, and what it cannot.
//!
//! Each module imports only those before it:
//!
//! | Module | Does |
//! | --- | --- |
//! | `arithmetic` | What each instruction computes, for the 32 lanes of a warp at once. |
//! | `memory` | Allocations, which bytes are defined, and who touched them. |
//! | `program` | Turns a module's syntax tree into steps with resolved operands. |
//! | `execute` | Runs one launch: blocks, warps, divergence, barriers and calls. |
//! | `driver` | Devices, contexts, streams and events, and their rules. |
//! | `exports` | The driver's C interface. |

mod arithmetic;
mod driver;
mod execute;
mod exports;
mod fault;
mod memory;
mod program;

pub use driver::{
    Code, Context, Devices, Driver, Error, Event, Function, Graph, Graphs, KernelLaunch, Module,
    Node, Pool, Settings, Stream, Streams,
};
pub use execute::Shape;
pub use fault::{Fault, Kind};
