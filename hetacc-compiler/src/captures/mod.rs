//! Turns what a loop loads through its closure into parameters: scalar replacement of the captures.
//!
//! A loop reloads `self.u`'s pointer and length in each iteration, since LLVM cannot tell that a store
//! leaves them alone. Rust can: what is written is reached only through exclusive references. So each
//! *cell*, a field at a fixed [`Place`], becomes a parameter. A cell that is written becomes a local
//! variable, whose last value is passed to a function named [`RESULT`].
//!
//! Invariant: a load or store that is left goes to an array, to the stack, or through a pointer that
//! the analysis refuses.

mod arithmetic;
mod cells;
mod data_types;
mod escapes;
mod layout;
mod picks;
mod pools;
mod promote;
mod updates;

pub(crate) use layout::{Layout, Owner};
pub(crate) use pools::{LINK, ObjectKind, Pool, add_pools};
pub(crate) use promote::promote;
pub(crate) use updates::{COMBINE, UPDATE, Update, Updates, Variable, find_updates};

use crate::ir::{Parameter, Type};
use hetacc_footprint::Integer;

/// With an input's number, the function that is given the last value of its cell.
pub(crate) const RESULT: &str = "hetacc.result.";

/// A way from the closure to a field. Each offset but the last is that of a pointer to follow.
pub(crate) type Place = Vec<u64>;

/// What a loop takes from its closure.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Captures {
    /// The values that the host reads before the loop.
    pub(crate) inputs: Vec<Input>,
    /// The memory that the loop may index.
    pub(crate) arrays: Vec<Array>,
    /// What it changes only by calls of [`UPDATE`].
    pub(crate) updates: Updates,
    /// What it reaches through pointers in the arrays, and those arrays' own elements.
    pub(crate) objects: Vec<ObjectKind>,
    /// The best value of an arg-min whose iterations make checks that the serial loop may skip.
    pub(crate) speculated: Option<String>,
}

/// A value that the host reads before the loop.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Input {
    /// What the source calls it.
    pub(crate) name: String,
    /// Where the host finds it.
    pub(crate) source: Source,
    /// Its type, if it is an integer that is certain to be initialised.
    pub(crate) integer: Option<Integer>,
    pub(crate) ty: Type,
    /// The runtime's `DataType` of it, if it is a number.
    pub(crate) data_type: String,
}

/// Where the host finds an [`Input`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Source {
    /// So many bytes at a place.
    Bytes(Place, u64),
    /// The product of so many `usize`s at a place.
    Product(Place, u64),
    /// The number of elements between an iterator's two pointers.
    Distance {
        /// The pointer to its first element.
        first: Place,
        /// The pointer past its last.
        end: Place,
        /// The size of one.
        element_bytes: u64,
    },
    /// It is the length or the base of a [`Pool`].
    Pool,
}

/// A slice that the host finds before the loop, or one value in which the loop indexes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    /// What the source calls it.
    pub(crate) name: String,
    /// The pointer to its first element.
    pub(crate) first: Place,
    pub(crate) length: Length,
    /// The size of one.
    pub(crate) element_bytes: u64,
    /// Whether nothing else can reach it, so that the loop may write it.
    pub(crate) is_exclusive: bool,
    /// Whether nothing can write it.
    pub(crate) is_frozen: bool,
    /// Whether a shared reference can change its elements, as it can a `Cell`.
    pub(crate) has_cells: bool,
    /// Whether the loop uses an `ndarray`'s strides for anything but addresses.
    pub(crate) shows_strides: bool,
    pub(crate) owner: Owner<Place>,
    pub(crate) pool: Option<Pool>,
    /// The runtime's `DataType` of an element.
    pub(crate) data_type: String,
}

impl Array {
    pub(crate) fn has_floats(&self) -> bool {
        self.data_type.contains("DataType::Float(")
    }
}

/// The number of an [`Array`]'s elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    Fixed(u64),
    /// The input that is a slice's length, or a `Vec`'s capacity.
    Input(usize),
}

/// The parameter for an input.
pub(crate) fn input_name(input: usize) -> String {
    format!("%input.{input}")
}

/// The parameter for the pointer to an array's first element.
pub(crate) fn array_name(array: usize) -> String {
    format!("%array.{array}")
}

impl Captures {
    /// Knowing that a pointer is not null lets LLVM see through the `Option` of an iterator's `next`.
    fn parameters(&self) -> impl Iterator<Item = Parameter> {
        let inputs = self
            .inputs
            .iter()
            .enumerate()
            .map(|(number, input)| Parameter {
                name: input_name(number),
                declaration: match input.ty {
                    Type::Pointer => "ptr nonnull".to_owned(),
                    ref ty => ty.to_string(),
                },
            });
        inputs.chain((0..self.arrays.len()).map(|array| Parameter {
            name: array_name(array),
            declaration: "ptr nonnull noundef".to_owned(),
        }))
    }
}

/// The position of `item`, which is added unless it is there.
fn position<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items
        .iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            items.push(item);
            items.len() - 1
        })
}
