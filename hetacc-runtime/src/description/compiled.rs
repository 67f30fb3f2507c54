//! What a build records about one instance of a loop.

use crate::description::data_type::DataType;
use crate::description::{Kernels, ObjectKind, Pool, Privatised};
use hetacc_footprint::{Footprint, Integer, Model};
use hetacc_kernels::cpu::Code;
use hetacc_kernels::frame::SCRATCH_ALIGN;

/// A way from the closure to a field. Each offset but the last is that of a pointer to follow.
pub type Place = &'static [usize];

/// One instance of a loop that can run in parallel.
pub struct Compiled {
    /// The values that the host reads before the loop.
    pub inputs: &'static [Source],
    /// The memory that the loop indexes.
    pub arrays: &'static [Array],
    /// What it reaches through pointers in those, with those arrays' own elements.
    pub objects: &'static [ObjectKind],
    /// The arrays that such pointers lead to.
    pub pools: &'static [Pool],
    /// The arrays of which each thread has a copy. The code takes a pointer to the copies of each, after the arrays.
    pub scratch: &'static [usize],
    /// The arrays that are `Vec`s which it consumes, each with the alignment with which it frees that.
    pub consumed: &'static [(usize, usize)],
    /// The arrays that a call keeps about others.
    pub shadows: &'static [Shadow],
    /// The arrays of `std`'s atomics that it updates. Each is among the `privatised`.
    pub atomics: &'static [usize],
    /// The `Vec`s that it pushes onto.
    pub appended: &'static [Appended],
    /// The sort that it stands for.
    pub sorted: Option<Sorted>,
    /// If some iterations must change nothing, the input that is 0 while a first call checks that, and then 1.
    pub phase: Option<usize>,
    /// Whether it has `unsafe(independent)`, which some devices check. The model's loops may be vouched for by their types too.
    pub has_claim: bool,
    /// If the host may have to run some of its iterations.
    pub stops: Option<Stops>,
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
    /// If it is a stage, what must be [unhindered](hetacc_footprint::Footprint::is_unhindered) too. They have the model's inputs.
    pub premises: &'static [Model<'static>],
    /// What does its work in a better order.
    pub rearranged: Option<Rearranged>,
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
    /// How many neighbouring iterations a thread of the CPU runs in step. It is a power of two.
    pub width_on_cpu: u32,
    /// Whether an access jumps with the innermost loop, and creeps with the one around it.
    pub is_strided: bool,
    /// Whether an iteration has a loop or a recursion that may never end.
    pub may_never_end: bool,
    /// The `atomic` arrays of which a part or a device may have a copy.
    pub privatised: &'static [Privatised],
    /// Its code for the GPU, or why the build made none.
    pub kernels: Result<&'static Kernels, &'static str>,
    /// Its kernels without the checks that depend on data. They serve only the fast version.
    pub trusted: Option<&'static Kernels>,
    /// All that those checks depend on, if a verdict on them is of any use.
    pub evidence: Option<Evidence>,
    /// The inputs that its kernels can read from the device. The closure borrows each, and each is an `f32` or an `f64`.
    pub indirect: &'static [usize],
    /// What makes the checks that those lack, and panics if the loop would. It has the loop's values and arrays, and changes nothing.
    pub inspector: Option<&'static Compiled>,
    /// What fills its shadows of ranks, or else of owners, and has no other effect. It has the loop's values and arrays.
    pub rehearsal: Option<&'static Compiled>,
    /// Its code for the CPU, which is defined in assembly.
    pub code: *const Code,
}

// SAFETY: nothing changes the code that it points to.
unsafe impl Sync for Compiled {}

impl Compiled {
    /// Whether no guard can follow what it does with memory, since it goes through links or frees a `Vec`.
    #[inline]
    pub(crate) fn is_apart(&self) -> bool {
        !self.pools.is_empty() || !self.consumed.is_empty()
    }

    #[inline]
    pub(crate) fn fast_can_panic(&self) -> bool {
        self.kernels.is_ok_and(|kernels| kernels.fast.can_panic)
    }

    /// Whether its iterations may meet at places that only the data can tell.
    pub(crate) fn has_meetings(&self) -> bool {
        self.shadows.iter().any(|it| it.kind.is_of_meetings())
    }

    /// Whether an iteration of a call with this footprint may stop.
    pub(crate) fn may_stop(&self, footprint: &Footprint) -> bool {
        self.stops
            .as_ref()
            .is_some_and(|it| it.are_on_data || !footprint.in_bounds)
    }

    /// Whether a call that is cut into several could have other bits.
    pub(crate) fn shows_cuts(&self) -> bool {
        let has_scan = self.code().prefix_bytes != 0 && self.variables.len() > self.appended.len();
        self.code().is_ordered || has_scan || !self.shadows.is_empty()
    }

    /// The room that one copy of each scratch array takes, where `len` gives the arrays' lengths.
    pub(crate) fn scratch_bytes(
        &self,
        len: impl Fn(usize) -> usize,
    ) -> impl Iterator<Item = usize> {
        self.scratch.iter().map(move |&array| {
            let is_tracked = |shadow: &Shadow| shadow.subject == array;
            (len(array) * self.arrays[array].element_bytes).next_multiple_of(SCRATCH_ALIGN)
                << u8::from(self.shadows.iter().any(is_tracked))
        })
    }

    pub(crate) fn code(&self) -> &'static Code {
        // SAFETY: a description is reached only through a `Registration`, whose maker vouches for it.
        unsafe { &*self.code }
    }
}

/// The places at which an iteration ends its launch, since it would leave the loop or run code that only the host can.
pub struct Stops {
    /// Whether they can be reached in a call that is in bounds.
    pub are_on_data: bool,
    /// What such code does, if there is any.
    pub host_only: Option<&'static str>,
}

/// All that a loop's checks on data depend on.
pub struct Evidence {
    /// The loop does not write them.
    pub arrays: &'static [usize],
    /// Each is an integer of at most 64 bits.
    pub inputs: &'static [usize],
}

/// The loops that run one after another in another's place, if all are unhindered.
pub struct Rearranged {
    /// They have its values and its arrays, and have no variables. Only a single one in the loop's own order can panic.
    pub stages: &'static [&'static Compiled],
    /// Whether they are better for the CPU too.
    pub suits_cpu: bool,
    /// Whether they are slower where the loop has enough parallel iterations.
    pub only_adds_threads: bool,
}

/// Where the host finds a value that it reads before the loop.
pub enum Source {
    /// So many bytes at a place.
    Bytes(Place, usize),
    /// The product of so many `usize`s at a place.
    Product(Place, usize),
    /// The number of elements of this size between an iterator's two pointers.
    Distance(Place, Place, usize),
    /// It is not in the closure, as the length of a [`Pool`] or a [`Shadow`] is not. The runtime sets it.
    Runtime,
}

/// An array that the runtime makes for a call. See [`hetacc_kernels::shadow`].
pub struct Shadow {
    /// Which array it is.
    pub array: usize,
    /// The input that is its length.
    pub length: usize,
    /// The input that tells the code what else it needs of a temporary one.
    pub setting: usize,
    /// The array that it is about.
    pub subject: usize,
    /// What it is for.
    pub kind: hetacc_kernels::shadow::Kind,
}

/// A `Vec` that the loop pushes onto.
pub struct Appended {
    /// The array that is its spare capacity. That has the place of its pointer.
    pub array: usize,
    /// The input that is the length of that.
    pub room: usize,
    /// The variable that is its length.
    pub variable: usize,
    /// Where its capacity is.
    pub capacity: Place,
    /// That of its elements.
    pub align: usize,
    /// How many it gets.
    pub pushes: Pushes,
}

/// How many elements a loop pushes onto a `Vec`.
#[derive(Clone, Copy)]
pub enum Pushes {
    /// The footprint has their places.
    Regular,
    /// Its length is a scan, and each innermost iteration pushes no more.
    AtMost(u64),
    /// Its length is a scan.
    Unknown,
}

/// A sort, whose iterations are its subject's elements. See [`hetacc_kernels::sort`].
#[derive(Clone, Copy)]
pub struct Sorted {
    /// The subject.
    pub array: usize,
    /// How it sorts that.
    pub sort: Sort,
}

/// The kind of a sort.
#[derive(Clone, Copy)]
pub struct Sort {
    /// The size of its key, if that is an integer. Otherwise it compares.
    pub key_bytes: Option<usize>,
    /// Whether it has the serial result only if equal elements are identical.
    pub checks_ties: bool,
    /// Whether it runs on the CPU's threads as it is written.
    pub is_parallel: bool,
}

/// A slice, or one value in which the loop indexes.
pub struct Array {
    /// The pointer to its first element. The output has none.
    pub first: Place,
    /// How many elements it has.
    pub length: Length,
    /// The size of one.
    pub element_bytes: usize,
    /// Whether the loop may write it.
    pub is_written: bool,
    /// Whether a shared reference can change its elements, which no guard would hear of.
    pub has_cells: bool,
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
    /// It is an `Array`, with its field `coherence` there.
    Array(Place),
    /// It is a view, with its field `coherence` there.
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

/// Whether an iteration may panic where the serial loop would not, having started a reduction from its identity.
#[derive(Clone, Copy, PartialEq)]
pub enum Speculation {
    /// It cannot.
    Never,
    /// Only at a check that the footprint can rule out.
    UnlessInBounds,
    /// It may, but the loop writes no array, so it can then be run again.
    Repeatable,
}

/// That of a reduction or a scan.
pub struct Variable {
    /// What the source calls it.
    pub name: &'static str,
    /// The way to it from the closure.
    pub place: &'static [usize],
    /// Its size.
    pub bytes: usize,
    /// Its type.
    pub data_type: DataType,
    /// If its updates check for overflow, the message of that, and the line and the column of the first.
    pub overflow: Option<(&'static str, u32, u32)>,
    /// How many places in the loop update it.
    pub updates: usize,
    /// Whether it is one `f32` or `f64`, to which the loop adds.
    pub is_float_sum: bool,
}
