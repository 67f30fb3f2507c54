//! One object on the host: which bytes it has, and which links.

use crate::description::{Form, Link, ObjectKind};
use std::ops::Range;

/// A table is probed so many control bytes at a time, and has that many more than buckets.
const GROUP: usize = 16;
/// A bucket with an entry has a control byte below this.
const VACANT: u8 = 0x80;

/// What a link leads to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Object {
    pub(super) kind: usize,
    pub(super) address: *mut u8,
    /// A slice's length, a table's mask or a node's height.
    pub(super) count: usize,
}

// SAFETY: it only names memory. Whoever follows its address promises that no other thread writes there.
unsafe impl Send for Object {}
// SAFETY: nothing in it changes.
unsafe impl Sync for Object {}

impl Object {
    /// Those of a slice, which may be copied apart. Any other object is one.
    #[inline]
    pub(super) fn elements(self, kind: &ObjectKind) -> Range<usize> {
        0..if let Form::Slice { .. } = kind.form {
            self.count
        } else {
            1
        }
    }

    /// A map that has never allocated has only control bytes.
    fn buckets(self) -> usize {
        self.count + usize::from(self.count != 0)
    }

    /// The bytes of these elements, from its address. A header goes with the first.
    #[inline]
    pub(super) fn bytes(self, kind: &ObjectKind, elements: &Range<usize>) -> Range<isize> {
        let size = kind.element_bytes;
        let (start, end) = match kind.form {
            Form::Slice { header, is_atomic } => {
                let start = if elements.start == 0 && !is_atomic {
                    0
                } else {
                    header + elements.start * size
                };
                (start, header + elements.end * size)
            }
            Form::Table => (
                (self.buckets() * size).wrapping_neg(),
                self.buckets() + GROUP,
            ),
            Form::Node { leaf_bytes, .. } => (0, if self.count == 0 { leaf_bytes } else { size }),
        };
        start.cast_signed()..end.cast_signed()
    }

    /// Visits each link in these elements, with its offset from the address. A node's parent is none.
    ///
    /// # Safety
    ///
    /// The object is valid, and of this kind.
    #[inline]
    pub(super) unsafe fn each_link(
        self,
        kind: &ObjectKind,
        elements: Range<usize>,
        mut visit: impl FnMut(isize, Object),
    ) {
        let mut follow = |link: &Link, element: isize| {
            // SAFETY: each arm below gives the offset of an element that is there, and its kind has this link.
            if let Some(target) = unsafe { target(link, self.address.offset(element)) } {
                visit(element + link.offset.cast_signed(), target);
            }
        };
        match kind.form {
            Form::Slice { header, .. } => {
                for element in elements.map(|at| header + at * kind.element_bytes) {
                    kind.links
                        .iter()
                        .for_each(|link| follow(link, element.cast_signed()));
                }
            }
            Form::Table => {
                // SAFETY: each bucket has a control byte.
                let is_full = |&bucket: &usize| unsafe { *self.address.add(bucket) } < VACANT;
                for bucket in (0..self.buckets()).filter(is_full) {
                    let element = -((bucket + 1) * kind.element_bytes).cast_signed();
                    kind.links.iter().for_each(|link| follow(link, element));
                }
            }
            Form::Node { len, edges, .. } => {
                // SAFETY: every node has its length there.
                let len = usize::from(unsafe { *self.address.add(len).cast::<u16>() });
                for link in kind.links {
                    (0..len).for_each(|entry| follow(link, (entry * link.pitch).cast_signed()));
                }
                for edge in (0..=len)
                    .filter(|_| self.count != 0)
                    .map(|at| edges + at * size_of::<usize>())
                {
                    // SAFETY: a node that is no leaf has one more child than entries.
                    let address = unsafe { *self.address.add(edge).cast() };
                    visit(
                        edge.cast_signed(),
                        Object {
                            address,
                            count: self.count - 1,
                            ..self
                        },
                    );
                }
            }
        }
    }
}

/// `None` unless the element is a variant that has the link.
///
/// # Safety
///
/// The element is valid, and its type has this link.
#[inline]
unsafe fn target(link: &Link, element: *mut u8) -> Option<Object> {
    for tag in link.tags {
        let mut bytes = [0; 8];
        // SAFETY: the enum is there, since the tags before this one hold, and a tag is always initialised.
        unsafe {
            element
                .add(tag.offset)
                .copy_to_nonoverlapping(bytes.as_mut_ptr(), tag.bytes)
        };
        (tag.values.contains(&u64::from_le_bytes(bytes)) == tag.is_among).then_some(())?;
    }
    // SAFETY: the element is the variant that has the pointer and its count.
    unsafe {
        Some(Object {
            kind: link.target,
            address: element.add(link.offset).cast::<*mut u8>().read_unaligned(),
            count: link.count.map_or(1, |count| {
                element.add(count).cast::<usize>().read_unaligned()
            }),
        })
    }
}
