//! What a build records about one instance of a loop.

use crate::call::{Speculation, Variable};
use crate::data_type::DataType;
use crate::host::Tuning;
use crate::marked::Kernels;
use hetacc_footprint::{Integer, Model};
use hetacc_kernels::cpu::Code;

/// A way from the closure to a field. Each offset but the last is that of a pointer to follow.
pub type Place = &'static [usize];

/// One instance of a loop.
pub struct Compiled {
    pub(super) site: u64,
    pub(super) identity: u64,
    pub(super) plan: Result<&'static Plan, &'static str>,
}

inventory::collect!(Compiled);

impl Compiled {
    /// It runs in parallel by its plan, or else serially for that reason.
    ///
    /// # Safety
    ///
    /// The plan was made from the closure that has this identity.
    pub const unsafe fn new(
        site: u64,
        identity: u64,
        plan: Result<&'static Plan, &'static str>,
    ) -> Compiled {
        Compiled {
            site,
            identity,
            plan,
        }
    }
}

/// How an instance runs in parallel.
pub struct Plan {
    /// The values that the host reads before the loop.
    pub inputs: &'static [Source],
    /// The memory that the loop indexes.
    pub arrays: &'static [Array],
    /// What the source calls each of the model's arrays, of which those are the first.
    pub array_names: &'static [&'static str],
    /// For each, how many of the model's units make an element.
    pub granules: &'static [usize],
    /// Those of its reductions and its scans.
    pub variables: &'static [Variable],
    /// The types of the arrays' elements, if each call is to be compared with the serial loop.
    pub compared: Option<&'static [DataType]>,
    /// Whether it may panic where the serial loop would not.
    pub speculation: Speculation,
    /// Its accesses. Its outputs are not negative unless the loop's header panics.
    pub model: Model<'static>,
    /// For each of the model's inputs, which of the values it is, and its type.
    pub model_inputs: &'static [(usize, Integer)],
    /// The line of each of the model's accesses.
    pub access_lines: &'static [u32],
    /// How many loops of the nest must run in parallel for any to.
    pub least_depth: usize,
    /// Whether an iteration is only a few instructions.
    pub is_light: bool,
    /// Whether an inner loop may be skipped, or left before its end.
    pub may_skip_steps: bool,
    /// How the CPU's threads run it.
    pub tuning: Tuning,
    /// Its code for the GPU.
    pub kernels: Kernels,
    /// Its code for the CPU, which is defined in assembly.
    pub code: *const Code,
}

// SAFETY: nothing changes the code that it points to.
unsafe impl Sync for Plan {}

impl Plan {
    pub(super) fn code(&self) -> &'static Code {
        // SAFETY: a plan is reached only through a `Compiled`, whose maker vouches for it.
        unsafe { &*self.code }
    }
}

/// Where the host finds a value that it reads before the loop.
pub enum Source {
    /// So many bytes at a place.
    Bytes(Place, usize),
    /// The product of so many `usize`s at a place.
    Product(Place, usize),
    /// The number of elements of this size between an iterator's two pointers.
    Distance(Place, Place, usize),
}

/// A slice, or one value in which the loop indexes.
pub struct Array {
    /// The pointer to its first element.
    pub first: Place,
    /// How many elements it has.
    pub length: Length,
    /// The size of one.
    pub element_bytes: usize,
    /// Whether the loop may write it.
    pub is_written: bool,
    /// Whether a `present` clause names it.
    pub must_be_present: bool,
    /// The type that holds it.
    pub owner: Owner,
}

/// The number of an array's elements.
pub enum Length {
    /// Its type says so.
    Fixed(usize),
    /// It is this input.
    Input(usize),
    /// A `Vec`'s length, and the input that is its capacity, which unsafe code may use too.
    Growable(Place, usize),
}

/// What else the host needs to know of the type that holds an array.
pub enum Owner {
    /// Nothing.
    Plain,
    /// It is an `Array`, with its field `store` there.
    Array(Place),
    /// It is a view, with its field `store` there.
    View(Place),
    /// It is an `ndarray`.
    Axes(Axes),
}

/// Those of an `ndarray`. A loop's code takes its elements to be in row-major order.
pub struct Axes {
    /// Where their lengths are.
    pub lengths: Place,
    /// Where their strides are.
    pub strides: Place,
    /// How many there are.
    pub count: usize,
    /// Whether the loop uses the strides for anything but addresses.
    pub shows_strides: bool,
}
