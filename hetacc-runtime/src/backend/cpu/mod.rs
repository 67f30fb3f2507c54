//! Runs a job's generated code on the host's threads, for the CPU and for the emulated device. The code
//! that joins `totals` and updates `variables` runs here for every back end.

mod privatisation;
pub(crate) mod race_check;
pub(crate) mod stack;
pub(crate) mod threads;
mod totals;
mod variables;

pub(crate) use privatisation::Copies;
pub(crate) use totals::{Parts, Totals};
pub(crate) use variables::Variables;
