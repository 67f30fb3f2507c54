//! The objects that a loop reaches through the pointers in its arrays, such as the rows of a `Vec<Vec<f64>>`.

/// The elements of a captured array, or all objects behind one field of one type. An object is a header and elements.
pub struct ObjectKind {
    /// The array that has these objects.
    pub array: usize,
    /// Whether its one object is that array as it is captured.
    pub is_root: bool,
    /// The bytes before the first element.
    pub header_bytes: usize,
    /// Whether other threads change the header, so that it must not be read.
    pub is_atomic: bool,
    /// The size of one element.
    pub element_bytes: usize,
    /// Whether several links may lead to one object.
    pub is_shared: bool,
    /// The pointers in each element that the loop follows.
    pub links: &'static [Link],
}

/// A pointer in an element. Offsets are from the start of that.
pub struct Link {
    /// Where it is.
    pub offset: usize,
    /// It is there only if all these hold, each of which is valid once those before it hold.
    pub tags: &'static [Tag],
    /// The offset of the number of its object's elements, unless there is one.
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
