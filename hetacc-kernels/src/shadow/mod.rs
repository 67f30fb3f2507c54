//! A *shadow* is an array of words that stands in for the writes to a user's array, which is its *subject*.
//!
//! It starts as zeros, and iterations change it only by one kind of atomic update. So it ends the same in any
//! order, and on any number of devices. The host then works the subject's values out of it.

pub mod private;
pub mod sum;

use crate::atomic::Update;

/// What a shadow is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Each iteration has a copy of the subject, whose uses are followed in units of so many bytes.
    Private(usize),
    /// Iterations add to floats of so many bytes.
    Sum(usize),
}

impl Kind {
    /// So many bytes of the subject have so many words in the shadow.
    pub const fn ratio(self) -> (usize, usize) {
        match self {
            Kind::Private(unit) => (unit, private::words(unit)),
            Kind::Sum(bytes) => (bytes, sum::words(bytes)),
        }
    }

    /// The one way in which its words change.
    pub const fn update(self) -> Update {
        match self {
            Kind::Private(_) => Update::Max,
            Kind::Sum(_) => Update::Add,
        }
    }
}
