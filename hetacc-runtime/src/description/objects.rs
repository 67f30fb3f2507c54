//! The objects that a loop reaches through the pointers in its arrays, such as the rows of a `Vec<Vec<f64>>`.

/// The elements of a captured array, or all objects behind one field of one type.
pub struct ObjectKind {
    /// The array that has these objects.
    pub array: usize,
    /// Whether its one object is that array as it is captured.
    pub is_root: bool,
    /// How its elements lie around the address that a link has.
    pub form: Form,
    /// What that address is a multiple of, as far as a device cares.
    pub align: usize,
    /// The size of one element.
    pub element_bytes: usize,
    /// Whether several links may lead to one object.
    pub is_shared: bool,
    /// The pointers in each element that the loop follows, by their offsets.
    pub links: &'static [Link],
}

/// The ways in which an object holds its elements.
#[derive(Clone, Copy)]
pub enum Form {
    /// One after another.
    Slice {
        /// The bytes before the first.
        header: usize,
        /// Whether other threads change those, so that they must not be read.
        is_atomic: bool,
    },
    /// A `HashMap`'s table. A control byte for each bucket starts at the address, and the buckets go backwards from it.
    Table,
    /// A `BTreeMap`'s node. Its one element is an inner node, and a leaf is the start of that.
    Node {
        /// The size of a leaf.
        leaf_bytes: usize,
        /// The offset of the number of its entries, which is a `u16`.
        len: usize,
        /// The offset of the pointer to its parent.
        parent: usize,
        /// The offset of an inner node's pointers to its children.
        edges: usize,
    },
}

/// A pointer in an element. Offsets are from the start of that.
pub struct Link {
    /// Where it is.
    pub offset: usize,
    /// It is there only if all these hold, each of which is valid once those before it hold.
    pub tags: &'static [Tag],
    /// In a node, how far apart it is for one entry and the next.
    pub pitch: usize,
    /// The offset of a slice's length, a table's mask or a node's height. `None` for a single value.
    pub count: Option<usize>,
    /// The kind of that object.
    pub target: usize,
}

/// Says that an enum is one variant.
pub struct Tag {
    /// Where its tag is.
    pub offset: usize,
    /// The size of that, which is at most 8.
    pub bytes: usize,
    /// The variant's one value of the tag, or those of all others.
    pub values: &'static [u64],
    /// Whether the variant's tag is among those.
    pub is_among: bool,
}

/// An array that links lead to. It has their objects one after another.
pub struct Pool {
    /// Which array it is.
    pub array: usize,
    /// The input that is its length.
    pub length: usize,
    /// The input that is the value of a link to its start.
    pub base: usize,
}
