//! The buffers that a value reaches, by the fields that lead to them.

use crate::coherence::{Coherence, HostArray, Subarray};
use crate::support::source::SourceLine;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

/// A shorter array is uploaded as fast as it is filled, and a chain over it stays on the host.
pub(super) const FEWEST_MADE_ON_DEVICE: usize = 257;

/// One place. References and boxes have no node of their own.
#[derive(Default)]
pub(super) struct Node {
    contents: RefCell<Contents>,
    /// Whether its value has ended, so that nothing would bring a buffer back any more.
    is_closed: Cell<bool>,
    /// How often the host has been free to change the place as a whole.
    pub(super) writes: Cell<usize>,
}

/// What goes along when a value moves.
#[derive(Default)]
pub(super) struct Contents {
    /// Several views of one array have one each.
    buffers: Vec<Buffer>,
    fields: Vec<(&'static str, Rc<Node>)>,
    hints: Hints,
}

/// What is known of elements that have no buffer yet.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Hints {
    /// They are all alike.
    pub(super) is_uniform: bool,
    /// A region has declared them present.
    pub(super) is_promised: bool,
    /// Their values are unspecified.
    pub(super) is_scratch: bool,
}

/// It leaves the devices when it is dropped.
pub(super) struct Buffer {
    pub(super) coherence: Arc<Coherence>,
    /// Whether the elements may lie in the value itself, and so move with it.
    pub(super) is_inline: bool,
    /// Whether they were made on a device, so that the host's memory is not initialised where they are stale.
    pub(super) is_made_on_device: bool,
    /// The line that its last download is for. `None` if nothing will read the elements again.
    pub(super) end: Option<SourceLine>,
}

impl Buffer {
    pub(super) fn meets(&self, addresses: &Range<usize>) -> bool {
        let own = self.coherence.addresses();
        !self.coherence.is_vacant() && own.start < addresses.end && addresses.start < own.end
    }

    /// Makes all elements fit for the host to read, or else to change and move.
    pub(super) fn open(&self, writes: bool, site: SourceLine) {
        match writes {
            true => self.coherence.invalidate(site),
            false => self.whole().open(0..self.coherence.len(), false, site),
        }
    }

    pub(super) fn whole(&self) -> Subarray<'_> {
        Subarray {
            coherence: &self.coherence,
            elements: 0..self.coherence.len(),
        }
    }

    fn apply(&self, hints: Hints) {
        let all = 0..self.coherence.len();
        let mut locked = self.coherence.lock();
        if hints.is_promised {
            locked.promise(&all.clone().into());
        }
        if hints.is_scratch {
            locked.unspecify(all);
        } else if hints.is_uniform && all.len() >= FEWEST_MADE_ON_DEVICE {
            locked.note_uniform(all);
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(site) = self.end else {
            return self.coherence.abandon();
        };
        if self.is_made_on_device {
            self.coherence.initialise_or_abort(site);
        }
        self.coherence.release(site);
    }
}

impl Node {
    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// That of a field, if anything is known of it.
    #[inline]
    pub(super) fn known_field(&self, name: &'static str) -> Option<Rc<Node>> {
        let contents = self.contents.borrow();
        match contents.fields.iter().find(|(known, _)| *known == name) {
            Some((_, field)) => Some(Rc::clone(field)),
            None if contents.hints.is_promised || contents.hints.is_scratch => {
                drop(contents);
                Some(self.new_field(name))
            }
            None => None,
        }
    }

    pub(super) fn field(&self, name: &'static str) -> Rc<Node> {
        self.known_field(name)
            .unwrap_or_else(|| self.new_field(name))
    }

    fn new_field(&self, name: &'static str) -> Rc<Node> {
        let mut contents = self.contents.borrow_mut();
        let field = Rc::new(Node {
            is_closed: self.is_closed.clone(),
            ..Node::default()
        });
        field.contents.borrow_mut().hints = Hints {
            is_uniform: false,
            ..contents.hints
        };
        contents.fields.push((name, Rc::clone(&field)));
        field
    }

    /// Visits it and all below it.
    pub(super) fn each(&self, visit: &mut impl FnMut(&Node)) {
        visit(self);
        self.contents
            .borrow()
            .fields
            .iter()
            .for_each(|(_, field)| field.each(visit));
    }

    /// Visits its own buffers.
    #[inline]
    pub(super) fn each_buffer(&self, visit: impl FnMut(&Buffer)) {
        self.contents.borrow().buffers.iter().for_each(visit);
    }

    #[inline]
    pub(super) fn hints(&self) -> Hints {
        self.contents.borrow().hints
    }

    pub(super) fn set_hints(&self, hints: Hints) {
        self.contents.borrow_mut().hints = hints;
    }

    /// Makes all below it fit for the host to read, or else to change.
    pub(super) fn open(&self, writes: bool, site: SourceLine) {
        self.writes
            .set(self.writes.get().wrapping_add(writes.into()));
        self.each(&mut |node| {
            node.set_hints(match writes {
                true => Hints::default(),
                false => Hints {
                    is_scratch: false,
                    ..node.hints()
                },
            });
            node.each_buffer(|buffer| buffer.open(writes, site));
        });
    }

    /// The same for only those of its own buffers that lie in the value.
    #[inline]
    pub(super) fn open_inline(&self, writes: bool, site: SourceLine) {
        self.each_buffer(|buffer| {
            if buffer.is_inline {
                buffer.open(writes, site);
            }
        });
    }

    /// Before the value moves, or is known by another name.
    pub(super) fn release_inline(&self, site: SourceLine) {
        self.each(&mut |node| node.open_inline(true, site));
    }

    /// Starts a region for all below it.
    pub(super) fn declare(&self, is_scratch: bool) {
        let hints = Hints {
            is_uniform: false,
            is_promised: true,
            is_scratch,
        };
        self.each(&mut |node| {
            let mut is_applied = false;
            node.each_buffer(|buffer| {
                if !buffer.coherence.is_vacant() {
                    buffer.apply(hints);
                    is_applied = true;
                }
            });
            if !is_applied {
                node.set_hints(Hints {
                    is_uniform: node.hints().is_uniform,
                    ..hints
                });
            }
        });
    }

    pub(super) fn replace(&self, contents: Contents) -> Contents {
        self.contents.replace(contents)
    }

    pub(super) fn swap(&self, other: &Node) {
        self.contents.swap(&other.contents);
    }

    /// Ends its value. `end` is as a buffer's.
    pub(super) fn close(&self, end: Option<SourceLine>) {
        self.each(&mut |node| node.is_closed.set(true));
        self.replace(Contents::default()).end(end);
    }

    pub(super) fn add(&self, buffer: Buffer) {
        let mut contents = self.contents.borrow_mut();
        contents.hints = Hints::default();
        contents.buffers.retain(|it| !is_spare(it));
        contents.buffers.push(buffer);
    }

    /// The coherence state that keeps this array from now on, and its first element's place there.
    ///
    /// # Safety
    ///
    /// The array is this place's, and is borrowed now, mutably if it says so. `is_on_heap` says that a `Vec` owns it.
    pub(super) unsafe fn keep(
        &self,
        array: &HostArray<'_>,
        is_inline: bool,
        is_on_heap: bool,
        site: SourceLine,
    ) -> Option<(Arc<Coherence>, usize)> {
        let size = array.element.size();
        if array.bytes() == 0 || self.is_closed() {
            return None;
        }
        let mut contents = self.contents.borrow_mut();
        let offset_in = |buffer: &Buffer| {
            let own = buffer.coherence.addresses();
            let offset = array.first.addr().checked_sub(own.start)?;
            let fits = offset.is_multiple_of(size) && offset + array.bytes() <= own.len();
            (fits && buffer.coherence.element_bytes() == size && !is_spare(buffer))
                .then_some(offset)
        };
        let around = contents
            .buffers
            .iter_mut()
            .filter_map(|it| Some((offset_in(it)?, it)));
        if let Some((offset, buffer)) = around.max_by_key(|(_, it)| it.coherence.len()) {
            buffer.is_inline |= is_inline;
            if array.is_mutable {
                // SAFETY: the elements are where they were, and this pointer may write those that the loop does.
                unsafe {
                    buffer
                        .coherence
                        .bind(array.first.wrapping_sub(offset), buffer.coherence.len())
                };
            }
            return Some((Arc::clone(&buffer.coherence), offset / size));
        }
        // An old state remembers which line of the host's took the elements away, and where the loops ran best.
        let is_reusable = |it: &Buffer| is_spare(it) && it.coherence.element_bytes() == size;
        let old = contents
            .buffers
            .iter()
            .find(|it| is_reusable(it))
            .map(|it| Arc::clone(&it.coherence));
        let coherence = old.or_else(|| Coherence::new(array.element, None))?;
        let hints = std::mem::take(&mut contents.hints);
        contents
            .buffers
            .retain(|it| !is_spare(it) && !Arc::ptr_eq(&it.coherence, &coherence));
        // SAFETY: it is vacant, and the tree releases it before the elements move.
        unsafe { coherence.bind(array.first, array.len) };
        coherence.lock().borrowed_until = (!is_on_heap && !is_inline).then_some(site);
        let buffer = Buffer {
            coherence: Arc::clone(&coherence),
            is_inline,
            is_made_on_device: false,
            end: Some(site),
        };
        if hints != Hints::default() {
            buffer.apply(hints);
        }
        contents.buffers.push(buffer);
        Some((coherence, 0))
    }
}

/// Whether its addresses may be out of date. One that a call is about to use is vacant too.
fn is_spare(buffer: &Buffer) -> bool {
    buffer.coherence.is_vacant() && Arc::strong_count(&buffer.coherence) == 1
}

impl Contents {
    /// Drops all buffers below it, although one may raise a queued loop's panic. `end` is as a buffer's.
    pub(super) fn end(mut self, end: Option<SourceLine>) {
        for (_, field) in &self.fields {
            field.each(&mut |node| self.buffers.append(&mut node.contents.borrow_mut().buffers));
        }
        self.buffers.iter_mut().for_each(|buffer| buffer.end = end);
    }
}
