//! The choice between the CPU and a device for each call, from the loop's own history.
//!
//! A side that has not been measured at a size gets a hopeful estimate, so it is tried wherever it
//! could win. Starting the device and loading a kernel are put off until calls on the CPU have
//! forgone as much time as those take.

mod cached_decision;
mod history;
mod serial_cutoff;
mod tenure;

pub(crate) use cached_decision::CachedDecision;
pub(crate) use history::{Case, Choice, History, Move, Seen};
pub(crate) use serial_cutoff::SerialCutoffs;
pub(crate) use tenure::Tenure;
