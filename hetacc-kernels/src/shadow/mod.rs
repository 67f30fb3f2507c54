//! A *shadow* is an array of words that a call keeps about a user's array, which is its *subject*. It starts as zeros.
//!
//! One for a private array or a sum stands in for the writes to its subject. Iterations change it only by one kind of atomic update, so it ends the same in any
//! order, and on any number of devices. The host then works the subject's values out of it.
//!
//! Any other is *temporary*, and lies on one device. Owners and ranks tell iterations of each other, and the output is its own subject.

pub mod output;
pub mod owners;
pub mod private;
pub mod ranks;
pub mod sum;

use crate::atomic::Update;

/// What a shadow is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Each iteration has a copy of the subject, whose uses are followed in units of so many bytes.
    Private(usize),
    /// Iterations add to floats of so many bytes.
    Sum(usize),
    /// Iterations claim units of so many bytes.
    Owners(usize),
    /// Iterations read counters that they update.
    Ranks {
        /// The size of one.
        bytes: usize,
        /// The most updates that an iteration makes.
        each: usize,
    },
    /// Iterations record what they print. That takes so many words, if each print comes once.
    Output(usize),
}

impl Kind {
    /// So many bytes of the subject have so many words in the shadow. One of ranks has further words.
    pub const fn ratio(self) -> (usize, usize) {
        match self {
            Kind::Private(unit) => (unit, private::words(unit)),
            Kind::Sum(bytes) => (bytes, sum::words(bytes)),
            Kind::Owners(bytes) | Kind::Ranks { bytes, .. } => (bytes, 1),
            Kind::Output(_) => (size_of::<u64>(), 1),
        }
    }

    /// The one way in which its words change, unless it is temporary.
    pub const fn update(self) -> Option<Update> {
        match self {
            Kind::Private(_) => Some(Update::Max),
            Kind::Sum(_) => Some(Update::Add),
            Kind::Owners(_) | Kind::Ranks { .. } | Kind::Output(_) => None,
        }
    }

    /// Whether it is about iterations that meet.
    pub const fn is_of_meetings(self) -> bool {
        matches!(self, Kind::Owners(_) | Kind::Ranks { .. })
    }

    /// Whether it stands in for no writes.
    pub const fn is_temporary(self) -> bool {
        self.update().is_none()
    }
}
