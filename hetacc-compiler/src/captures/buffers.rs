//! What the growth of a `Vec` or a `VecDeque` has to know of its buffer.

use super::layout::Layout;
use crate::symbols::GROW;

#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub(crate) element_bytes: u64,
    pub(crate) align: u64,
    /// The offsets of its fields.
    pub(crate) capacity: u64,
    pub(crate) first: u64,
}

impl Buffer {
    /// That of a collection with the global allocator.
    pub(crate) fn of(collection: Layout<'_>) -> Option<Buffer> {
        let (_, buffer) = collection.member(&["buf"])?;
        let element = buffer
            .parameter(0)
            .filter(|_| buffer.name().ends_with("alloc::alloc::Global>"))?;
        Some(Buffer {
            element_bytes: element.bytes(),
            align: element.align(),
            capacity: buffer.member(&["inner", "cap"])?.0,
            first: buffer.member(&["inner", "ptr"])?.0,
        })
    }

    /// That of the function which grows it.
    pub(crate) fn symbol(self) -> String {
        let Buffer {
            element_bytes,
            align,
            capacity,
            first,
        } = self;
        format!("{GROW}.{element_bytes}.{align}.{capacity}.{first}")
    }

    pub(crate) fn grown_by(symbol: &str) -> Option<Buffer> {
        let mut numbers = symbol.strip_prefix(GROW)?.split('.').skip(1);
        let mut next = || numbers.next()?.parse().ok();
        Some(Buffer {
            element_bytes: next()?,
            align: next()?,
            capacity: next()?,
            first: next()?,
        })
    }
}
