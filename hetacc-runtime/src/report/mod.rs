//! The report: where loops ran, and what they moved.
//!
//! `collect` gathers what the higher layers tell it, and `format` prints the table and the JSON.
//!
//! Invariant: it only observes, and costs nothing while nobody reads it.

mod collect;
mod format;
mod tally;

pub use collect::observe;
pub(crate) use collect::{
    Observers, called, decided, downloaded, exchanged, is_wanted, kept_whole, uploaded,
};
pub(crate) use format::{milliseconds, table};
pub(crate) use tally::{Stopwatch, Tally};

use crate::model::Trip;
use std::time::Duration;

/// What marked loops did. It displays as a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each loop, in the order of their first calls.
    pub loops: Vec<LoopReport>,
    /// Each array that crossed, in the order of their first copies.
    pub arrays: Vec<ArrayReport>,
    /// The bytes of array elements that went to a device.
    pub bytes_to_device: u64,
    /// The bytes of array elements that came back.
    pub bytes_to_host: u64,
    /// The bytes of array elements that went from one device to another.
    pub bytes_between_devices: u64,
    /// Those of them that passed through the host's memory, for lack of peer access.
    pub bytes_through_host: u64,
    /// How often a device fetched elements of an array from another.
    pub exchanges: u64,
    /// The kernels that were launched on a GPU or an emulated device, one for each chunk.
    pub launches: u64,
}

/// What one loop did, over all its calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoopReport {
    /// The function around the loop.
    pub name: String,
    /// Its source file.
    pub file: String,
    /// The line of its `for`.
    pub line: u32,
    /// How often it was called.
    pub calls: u64,
    /// Whether every call ran in parallel.
    pub parallel: bool,
    /// The fewest loops of its nest that ran in parallel in any call.
    pub depth: usize,
    /// Where it ran, such as `gpu0`, `emulated1`, `cpu` or `serial`. The second logical device on the
    /// first GPU is `gpu0.1`.
    pub devices: Vec<String>,
    /// The time that its iterations took, without copies. A GPU measures its own. For a loop
    /// in chunks, that includes the time that a chunk waits for the GPU beside other work.
    /// Of devices that share a call, the slowest counts.
    pub kernel_time: Duration,
    /// What each of its `devices` did, in that order.
    pub shares: Vec<ShareReport>,
    /// Why a call that was to be split ran on one device, if one did.
    pub unsplit: Option<String>,
    /// What `auto` chose, with a row for each side and each power of two of the iterations.
    pub decisions: Vec<DecisionReport>,
}

/// What one device did of a loop, over all its calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShareReport {
    /// Its name.
    pub device: String,
    /// Its iterations of the outermost loop, without those that it repeated for a wide halo. A loop
    /// that runs as it is written does not count them.
    pub iterations: u64,
    /// The time that those took.
    pub kernel_time: Duration,
    /// The same with its copies from and to the host, and its waits for halos.
    pub time: Duration,
}

/// Calls that `auto` sent to one side, with the estimates for the last of them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DecisionReport {
    /// Where they ran.
    pub device: String,
    /// How many there were.
    pub calls: u64,
    /// Whether they went there to be measured.
    pub is_trial: bool,
    /// The iterations of the whole nest.
    pub iterations: u64,
    /// On the CPU, with its part of bringing resident arrays to the host.
    pub cpu_time: Duration,
    /// On the device, with its part of moving resident arrays. Until the device has started and has
    /// run the loop, these are hopes, and the CPU is chosen until it has forgone what starting costs.
    pub trip: Trip,
    /// The iterations from which the device wins, unless it does at no size.
    pub break_even: Option<u64>,
}

/// What one array moved. Arrays of one name and place share a row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ArrayReport {
    /// What the first loop that used it calls it.
    pub name: String,
    /// The source file in which it was made if it is an `Array`, or else that of that loop.
    pub file: String,
    /// The line there.
    pub line: u32,
    /// The bytes that went to a device.
    pub bytes_to_device: u64,
    /// The bytes that came back.
    pub bytes_to_host: u64,
    /// The bytes that went from one device to another.
    pub bytes_between_devices: u64,
    /// Why some came back.
    pub downloads: Vec<DownloadReport>,
}

/// The downloads of one array that one line of the host's forced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DownloadReport {
    /// The line's source file.
    pub file: String,
    /// A use of the array, the end of its scope, or a loop that returns it or needs its room.
    pub line: u32,
    /// How many there were.
    pub count: u64,
    /// Their bytes in all.
    pub bytes: u64,
}
