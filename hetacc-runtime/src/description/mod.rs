//! All that a build records about a loop. Generated code makes these `static`s, and nothing changes them.
//!
//! A [`Loop`] is one place in the source. Each of its instances that can run in parallel is [`Compiled`]. What
//! an instance learns as it runs is apart, in `call::LoopState`.

#[allow(unsafe_code)]
mod atomics;
#[allow(unsafe_code)]
mod compiled;
#[allow(unsafe_code)]
pub(crate) mod data_type;
pub(crate) mod kernels;
mod objects;

pub use atomics::Privatised;
pub use compiled::{
    Appended, Array, Axes, Compiled, Evidence, Length, Owner, Place, Pushes, Rearranged, Shadow,
    Sort, Sorted, Source, Speculation, Stops, Variable,
};
pub use kernels::{Kernel, Kernels, Shape, Work};
pub use objects::{Form, Link, ObjectKind, Pool, Tag};

use crate::panic::{Panic, Raised};
use crate::support::source::SourceLine;
use std::fmt;

/// A marked loop in the source.
pub(crate) struct Loop {
    /// The function around it.
    pub(crate) name: &'static str,
    pub(crate) file: &'static str,
    /// The line of its `for`.
    pub(crate) line: u32,
    /// The lines of the loops after it whose work it does too.
    pub(crate) fused_with: &'static [u32],
    /// Panics from the given line of the loop, so that a panic hook sees that line.
    pub(crate) raise_at_line: fn(Raised) -> !,
}

impl Loop {
    pub(crate) fn is_fused(&self) -> bool {
        !self.fused_with.is_empty()
    }

    pub(crate) fn site(&self) -> SourceLine {
        SourceLine {
            file: self.file,
            line: self.line,
        }
    }

    /// Makes an iteration's panic the caller's.
    pub(crate) fn raise(&self, panic: Panic) -> ! {
        let line = match &panic.place {
            Some(place) if place.file == self.file => place.line,
            Some(_) => 0,
            None => std::panic::resume_unwind(panic.payload),
        };
        (self.raise_at_line)(Raised { line, panic })
    }
}

impl fmt::Display for Loop {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the loop in `{}` at {}", self.name, self.site())
    }
}
