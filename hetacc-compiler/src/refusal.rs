//! Why a loop cannot run in parallel.

use crate::ir::Instruction;

/// A loop that was not shown to have independent iterations, or that a device cannot run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What the loop does.
    pub cause: Cause,
    /// Its line in the loop's file, if that is known.
    pub line: Option<u32>,
}

/// The kinds of [`Refusal`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It calls this function, whose effects are not known.
    UnknownCall(String),
    /// It has this instruction, whose effects are not known.
    UnknownInstruction(String),
    /// It uses this static, which can change.
    Static(String),
    /// It reads or writes through a pointer whose memory has no known extent.
    UnknownPointer,
    /// It keeps, passes on or compares an address in this array, which is another on a device.
    Address(String),
    /// It makes a number of the address of a function or a constant, which is another on a device.
    ConstantAddress,
    /// It writes this through a shared reference.
    SharedWrite(String),
    /// An iteration needs what an earlier one left in this variable, or in an iterator.
    Carried(Option<String>),
    /// It adds or multiplies floats into this variable, and no clause allows another order.
    Ordered(String),
    /// The number of its iterations is not known when it starts.
    Uncounted,
    /// The code is not one loop.
    NoLoop,
}

/// A [`Cause`] at a `DILocation`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Located(pub(crate) Cause, pub(crate) Option<u32>);

impl Cause {
    pub(crate) fn at(self, instruction: &Instruction) -> Located {
        Located(self, instruction.location)
    }
}

impl From<Cause> for Located {
    fn from(cause: Cause) -> Located {
        Located(cause, None)
    }
}
