//! Turns what a loop loads through its closure into parameters: scalar replacement of the captures.
//!
//! A loop reloads `self.u`'s pointer and length in each iteration, since LLVM cannot tell that a store
//! leaves them alone. Rust can: what is written is reached only through exclusive references. So each
//! *cell*, a field at a fixed [`Place`], becomes a parameter. A cell that is written becomes a local
//! variable, whose last value is passed to a function named [`RESULT`].
//!
//! Invariant: a load or store that is left goes to an array, to the stack, or through a pointer that
//! the analysis refuses.

mod cells;
mod escapes;
mod layout;
mod promote;

pub(crate) use layout::Layout;
pub(crate) use promote::promote;

use crate::ir::Type;
use hetacc_footprint::Integer;

/// With an input's number, the function that is given the last value of its cell.
pub(crate) const RESULT: &str = "hetacc.result.";

/// Each input has so many bytes among a kernel's values.
pub const SLOT_BYTES: usize = 16;

/// A way from the closure to a field. Each offset but the last is that of a pointer to follow.
pub type Place = Vec<u64>;

/// What a loop takes from its closure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Captures {
    /// The values that the host reads before the loop.
    pub inputs: Vec<Input>,
    /// The memory that the loop may index.
    pub arrays: Vec<Array>,
}

/// A value that the host reads before the loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// What the source calls it.
    pub name: String,
    /// Where the host finds it.
    pub source: Source,
    /// Its type, if it is an integer that is certain to be initialised.
    pub integer: Option<Integer>,
    pub(crate) ty: Type,
}

/// Where the host finds an [`Input`].
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// So many bytes at a place.
    Bytes(Place, u64),
    /// The number of elements between an iterator's two pointers.
    Distance {
        /// The pointer to its first element.
        first: Place,
        /// The pointer past its last.
        end: Place,
        /// The size of one.
        element_bytes: u64,
    },
}

/// A slice that the host finds before the loop, or one value in which the loop indexes.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// What the source calls it.
    pub name: String,
    /// The pointer to its first element.
    pub first: Place,
    /// The input that is a slice's length, or a `Vec`'s capacity.
    pub length: Option<usize>,
    /// The size of one.
    pub element_bytes: u64,
    /// Whether nothing else can reach it, so that the loop may write it.
    pub is_exclusive: bool,
}

/// The parameter for an input.
pub(crate) fn input_name(input: usize) -> String {
    format!("%input.{input}")
}

/// The parameter for the pointer to an array's first element.
pub(crate) fn array_name(array: usize) -> String {
    format!("%array.{array}")
}
