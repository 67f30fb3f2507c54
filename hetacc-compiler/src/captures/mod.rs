//! Turns what a loop loads through its closure into parameters: scalar replacement of the captures.
//!
//! A loop reloads `self.u`'s pointer and length in each iteration, since LLVM cannot tell that a store
//! leaves them alone. Rust can: what is written is reached only through exclusive references. So each
//! *cell*, a field at a fixed [`Place`], becomes a parameter. A cell that is written becomes a local
//! variable, whose last value is passed to a function named [`RESULT`].
//!
//! Invariant: a load or store that is left goes to an array, to the stack, or through a pointer that
//! the analysis refuses.

mod appends;
mod arithmetic;
mod buffers;
mod cells;
mod congruence;
mod consumed;
mod data_types;
mod escapes;
mod generators;
mod layout;
mod picks;
mod pools;
mod promote;
mod shapes;
mod updates;

pub(crate) use appends::{Append, find_appends};
pub(crate) use buffers::Buffer;
pub(crate) use consumed::take_frees;
pub(crate) use generators::generators;
pub(crate) use layout::{Layout, Owner};
pub(crate) use pools::{LINK, ObjectKind, Pool, add_pools};
pub(crate) use promote::promote;
pub(crate) use updates::{COMBINE, UPDATE, Update, Updates, Variable, find_updates};

use crate::directive::{Directive, Inferred, names};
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
    /// The arrays that are `Vec`s which it frees at its end, each with its alignment.
    pub(crate) consumed: Vec<(usize, u64)>,
    /// The `Vec`s that it pushes onto.
    pub(crate) appends: Vec<Append>,
    /// For each array that may need one.
    pub(crate) shadows: Vec<SpareShadow>,
    /// The input that tells an inspection from the loop itself.
    pub(crate) phase: Option<usize>,
    /// The best value of an arg-min whose iterations make checks that the serial loop may skip.
    pub(crate) speculated: Option<String>,
}

/// What a shadow would take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SpareShadow {
    pub(crate) subject: usize,
    pub(crate) array: usize,
    /// The inputs that are its length, and what else its code is told.
    pub(crate) length: usize,
    pub(crate) setting: usize,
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
    /// The runtime sets it, as it does the length of a [`Pool`].
    Runtime,
}

/// A slice that the host finds before the loop, or one value in which the loop indexes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    /// What the source calls it.
    pub(crate) name: String,
    /// The pointer to its first element. The output has none.
    pub(crate) first: Place,
    pub(crate) length: Length,
    /// The size of one.
    pub(crate) element_bytes: u64,
    /// Whether nothing else can reach it, so that the loop may write it.
    pub(crate) is_exclusive: bool,
    /// Whether nothing can write it.
    pub(crate) is_frozen: bool,
    /// Whether its elements hold no pointers.
    pub(crate) is_plain: bool,
    /// Whether a shared reference can change its elements, as it can a `Cell`.
    pub(crate) has_cells: bool,
    /// Their size, if it has nothing but atomics of `std`'s.
    pub(crate) atomic_bytes: Option<u64>,
    /// Whether the loop uses an `ndarray`'s strides for anything but addresses.
    pub(crate) shows_strides: bool,
    pub(crate) owner: Owner<Place>,
    pub(crate) pool: Option<Pool>,
    /// The runtime's `DataType` of an element.
    pub(crate) data_type: String,
}

impl Array {
    /// How many elements a call has of it.
    pub(crate) fn extent(&self) -> Length {
        self.pool
            .map_or(self.length, |pool| Length::Input(pool.length))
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
    /// Whether an input is the length of an array.
    pub(crate) fn is_length(&self, input: usize) -> bool {
        self.arrays
            .iter()
            .any(|array| match (&array.owner, &self.inputs[input].source) {
                (Owner::Vec(len), Source::Bytes(place, _)) if len == place => true,
                _ => array.length == Length::Input(input),
            })
    }

    /// Whether this input is the length of a `Vec` that the loop pushes onto.
    pub(crate) fn is_pushed_length(&self, input: usize) -> bool {
        matches!(&self.inputs[input].source, Source::Bytes(place, _) if self.appends.iter().any(|it| it.len == *place))
    }

    /// Whether this array is the spare room of such a `Vec`.
    pub(crate) fn is_pushed(&self, array: usize) -> bool {
        self.appends
            .iter()
            .any(|it| it.first == self.arrays[array].first)
    }

    /// Adds a `usize` that the runtime sets. Only a count is a number to the footprint.
    fn add_runtime_input(&mut self, name: String, is_count: bool) -> usize {
        self.inputs.push(Input {
            name,
            source: Source::Runtime,
            integer: is_count.then_some(Integer {
                bits: 64,
                signed: false,
            }),
            ty: Type::Int(64),
            data_type: String::new(),
        });
        self.inputs.len() - 1
    }

    /// Adds what the loop's own code does not mention, and the analysis may have a use for.
    pub(crate) fn add_spares(&mut self, directive: &Directive) {
        for subject in 0..self.arrays.len() {
            let array = self.arrays[subject].clone();
            let is_tracked =
                directive.inferred.tracks_private && names(&directive.private, &array.name);
            let Inferred {
                scattered, ranked, ..
            } = &directive.inferred;
            let may_meet = scattered.contains(&array.name) || ranked.contains(&array.name);
            if (array.is_exclusive || may_meet && array.atomic_bytes.is_some())
                && (is_tracked || may_meet || names(&directive.reduced, &array.name))
            {
                self.add_shadow(subject, array.name, array.first);
            }
        }
        if directive.inferred.prints {
            self.add_shadow(self.arrays.len(), "the output".to_owned(), Place::new());
        }
        self.phase = directive
            .inferred
            .inspects
            .then(|| self.add_runtime_input("the phase".to_owned(), true));
    }

    /// It starts as no elements at its subject's address.
    fn add_shadow(&mut self, subject: usize, name: String, first: Place) {
        let length = self.add_runtime_input(format!("the shadow of {name}"), true);
        let setting = self.add_runtime_input(format!("the setting for {name}"), false);
        self.shadows.push(SpareShadow {
            subject,
            array: self.arrays.len(),
            length,
            setting,
        });
        self.arrays.push(Array {
            name,
            first,
            length: Length::Fixed(0),
            element_bytes: 8,
            is_exclusive: true,
            is_frozen: false,
            is_plain: true,
            has_cells: false,
            atomic_bytes: None,
            shows_strides: false,
            owner: Owner::Plain,
            pool: None,
            data_type: "DataType::Opaque".to_owned(),
        });
    }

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
