//! What the macro records about a loop, in a `static`.

use crate::panic::Raised;
use hetacc_footprint::{Footprint, Model, Undefined, analyse};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// How many sets of inputs a loop remembers the footprint for. Multigrid has one for each level.
const REMEMBERED: usize = 16;

type Verdict = Result<Arc<Footprint>, Undefined>;

/// A marked loop.
pub struct Loop {
    pub(crate) description: Description,
    /// The most recent first.
    verdicts: Mutex<Vec<(Vec<i128>, Verdict)>>,
}

/// All that is known about a loop when it is built.
pub struct Description {
    /// The function around it.
    pub name: &'static str,
    /// Its source file.
    pub file: &'static str,
    /// The line of its `for`.
    pub line: u32,
    /// Its accesses.
    pub model: Model<'static>,
    /// What the source calls each of the model's arrays.
    pub array_names: &'static [&'static str],
    /// The line of each of the model's accesses.
    pub access_lines: &'static [u32],
    /// How many loops of the nest must run in parallel for any to.
    pub least_depth: usize,
    /// Whether an iteration is only a few instructions.
    pub is_light: bool,
    /// Its device code.
    pub kernels: Kernels,
    /// Panics from the given line of the loop, so that a panic hook sees that line.
    pub raise: fn(Raised) -> !,
}

/// The device code of a loop.
pub enum Kernels {
    /// One set for each instance of a generic function, or the one set of any other.
    Built(&'static [Instance]),
    /// Why the build made none.
    Missing(&'static str),
}

/// The kernels of a loop, for one choice of its function's generic arguments.
pub struct Instance {
    /// For the whole nest in parallel, with all hoisted accesses in bounds.
    pub fast: &'static Kernel,
    /// For any other call.
    pub checked: &'static Kernel,
    /// The first pass of a scan.
    pub measure: Option<&'static Kernel>,
}

/// One entry point, named `kernel`, in a module of its own.
pub struct Kernel {
    /// The module, with a NUL at its end.
    pub ptx: &'static str,
    /// A thread takes `1 << width_bits` iterations at a time.
    pub width_bits: u32,
    /// Whether a whole warp takes each iteration.
    pub is_spread: bool,
    /// Whether it has any way to panic.
    pub can_panic: bool,
    /// The stack that a thread needs, or 0 where the driver can tell.
    pub stack_bytes: usize,
    /// The device's layouts of the types that cross.
    pub fingerprint: u32,
    /// How the source has moved since the kernel was compiled.
    pub line_shifts: &'static [LineShift],
}

/// Lines that have moved since a cached kernel was compiled.
pub struct LineShift {
    /// Their file.
    pub file: &'static str,
    /// The lines, as the kernel knows them.
    pub lines: std::ops::RangeInclusive<u32>,
    /// How far they have moved down.
    pub by: i32,
}

impl Kernel {
    /// Today's number of a line that the kernel reports.
    pub(crate) fn current_line(&self, file: &str, line: u32) -> u32 {
        let mut shifts = self.line_shifts.iter();
        let shift = shifts.find(|shift| shift.file == file && shift.lines.contains(&line));
        line.saturating_add_signed(shift.map_or(0, |shift| shift.by))
    }
}

impl Loop {
    /// A loop that has not been called yet.
    pub const fn new(description: Description) -> Loop {
        Loop {
            description,
            verdicts: Mutex::new(Vec::new()),
        }
    }

    pub(crate) fn footprint(&self, inputs: &[i128]) -> Verdict {
        let lock = || self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let mut verdicts = lock();
        if let Some(found) = verdicts.iter().position(|(known, _)| known == inputs) {
            verdicts[..=found].rotate_right(1);
            return verdicts[0].1.clone();
        }
        drop(verdicts);
        let verdict = analyse(&self.description.model, inputs).map(Arc::new);
        let mut verdicts = lock();
        verdicts.truncate(REMEMBERED - 1);
        verdicts.insert(0, (inputs.to_vec(), verdict.clone()));
        verdict
    }
}

impl fmt::Display for Loop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Description {
            name, file, line, ..
        } = self.description;
        write!(formatter, "the loop in `{name}` at {file}:{line}")
    }
}
