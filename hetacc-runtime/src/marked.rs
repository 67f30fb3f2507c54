//! What is known of a loop, from its build and from its calls.

use crate::auto::History;
use crate::host::Brevities;
use crate::panic::Raised;
use crate::plan::Verdict;
use crate::report::Site;
use crate::sync::Lock;
use hetacc_footprint::{Model, Undefined};
use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// How many sets of inputs a loop remembers the footprint for. Multigrid has one for each level.
const REMEMBERED: usize = 16;
/// How many of its first it keeps for good, so that finding one takes no lock.
const KEPT: usize = 4;

/// A marked loop.
pub(crate) struct Loop {
    pub(crate) description: Description,
    first_verdicts: [OnceLock<Arc<Verdict>>; KEPT],
    /// The others, the most recent first.
    verdicts: Lock<Vec<Arc<Verdict>>>,
    pub(crate) history: Lock<History>,
    pub(crate) brevities: Brevities,
}

/// All that is known about a loop when it is built.
#[derive(Clone, Copy)]
pub(crate) struct Description {
    /// The function around it.
    pub(crate) name: &'static str,
    /// Its source file.
    pub(crate) file: &'static str,
    /// The line of its `for`.
    pub(crate) line: u32,
    /// The lines of the loops after it whose work it does too.
    pub(crate) fused_with: &'static [u32],
    /// Its accesses.
    pub(crate) model: Model<'static>,
    /// What the source calls each of the model's arrays.
    pub(crate) array_names: &'static [&'static str],
    /// For each, how many of the model's units make an element.
    pub(crate) granules: &'static [usize],
    /// The line of each of the model's accesses.
    pub(crate) access_lines: &'static [u32],
    /// How many loops of the nest must run in parallel for any to.
    pub(crate) least_depth: usize,
    /// Whether an iteration is only a few instructions.
    pub(crate) is_light: bool,
    /// Whether an inner loop may be skipped, or left before its end.
    pub(crate) may_skip_steps: bool,
    /// Its device code.
    pub(crate) kernels: Kernels,
    /// Panics from the given line of the loop, so that a panic hook sees that line.
    pub(crate) raise: fn(Raised) -> !,
}

/// The device code of a loop.
#[derive(Clone, Copy)]
pub enum Kernels {
    /// Its kernels.
    Built(&'static Instance),
    /// Why the build made code only for the CPU's threads.
    OnlyHost(&'static str),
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
    /// Both passes of a scan at once, with no checks.
    pub one_pass: Option<&'static Kernel>,
    /// In place of the fast one, where its inner loops are short.
    pub narrow: Option<&'static Kernel>,
    /// In place of the fast one, where an `atomic` array is small.
    pub private: Option<&'static Kernel>,
}

/// One entry point, named `kernel`, in a module of its own.
pub struct Kernel {
    /// The module, with a NUL at its end.
    pub ptx: &'static str,
    /// How its threads take iterations.
    pub shape: Shape,
    /// Whether it has any way to panic.
    pub can_panic: bool,
    /// The stack that a thread needs, or 0 where the driver can tell.
    pub stack_bytes: usize,
}

/// How a kernel's threads take iterations.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Shape {
    /// Each takes `1 << width_bits` neighbours at a time.
    Line { width_bits: u32 },
    /// The same, and each block has its own copies of this array.
    Private { width_bits: u32, array: usize },
    /// Each takes a run of a scan.
    Scan,
    /// The same, and each block takes one section.
    ScanInOnePass,
    /// `1 << size_bits` of them take each iteration together.
    Groups { size_bits: u32 },
    /// Neighbours go across one loop, and each takes some rows down another, and some columns.
    Tiles {
        across: usize,
        down: usize,
        row_bits: u32,
        column_bits: u32,
        work: Work,
    },
}

/// What the iterations of a tile do together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// They have their loads in flight at once.
    Rows,
    /// They exchange the elements of an access that runs down.
    Crossed,
    /// They go through an inner loop in step.
    Jammed,
}

impl Loop {
    /// A loop that has not been called yet.
    pub(crate) const fn new(description: Description) -> Loop {
        Loop {
            description,
            first_verdicts: [const { OnceLock::new() }; KEPT],
            verdicts: Lock::new(Vec::new()),
            history: Lock::new(History::new()),
            brevities: Brevities::new(),
        }
    }

    #[inline]
    pub(crate) fn verdict(
        &self,
        inputs: &[i128],
        arrays: usize,
    ) -> Result<Cow<'_, Arc<Verdict>>, Undefined> {
        let mut first = self.first_verdicts.iter().map_while(OnceLock::get);
        match first.find(|known| known.inputs.iter().eq(inputs)) {
            Some(known) => Ok(Cow::Borrowed(known)),
            None => self.later_verdict(inputs, arrays).map(Cow::Owned),
        }
    }

    fn later_verdict(&self, inputs: &[i128], arrays: usize) -> Result<Arc<Verdict>, Undefined> {
        let mut verdicts = self.verdicts.lock();
        if let Some(found) = verdicts.iter().position(|known| known.inputs == inputs) {
            verdicts[..=found].rotate_right(1);
            return Ok(Arc::clone(&verdicts[0]));
        }
        drop(verdicts);
        let verdict = Arc::new(Verdict::new(&self.description, inputs, arrays)?);
        let keep = |slot: &OnceLock<_>| slot.set(Arc::clone(&verdict)).is_ok();
        if self.first_verdicts.iter().any(keep) {
            return Ok(verdict);
        }
        let mut verdicts = self.verdicts.lock();
        verdicts.truncate(REMEMBERED - 1);
        verdicts.insert(0, Arc::clone(&verdict));
        Ok(verdict)
    }

    pub(crate) fn is_fused(&self) -> bool {
        !self.description.fused_with.is_empty()
    }

    pub(crate) fn site(&self) -> Site {
        let Description { file, line, .. } = self.description;
        Site { file, line }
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
