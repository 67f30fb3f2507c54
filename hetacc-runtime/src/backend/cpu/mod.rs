//! Runs a job's generated code on the host's threads, for the CPU and for the emulated device.

mod privatisation;
pub(crate) mod race_check;
pub(crate) mod threads;

pub(crate) use privatisation::Copies;
