//! Running a loop's body on the host, for the CPU and the emulated device.

mod brevity;
mod private;
pub(crate) mod threads;
pub(crate) mod wide;

pub(crate) use brevity::Brevities;
pub(crate) use private::Copies;
pub use private::Gathered;

/// What the compiler says about running a loop fast on the CPU's threads.
pub struct Tuning {
    /// Whether an access jumps with the innermost loop, and creeps with the one around it.
    pub is_strided: bool,
    /// Whether an iteration has a loop that may never end.
    pub may_never_end: bool,
    /// The `atomic` arrays of which a part or a device may have a copy.
    pub gathered: &'static [Gathered],
}
