//! What generated code does to one place's node, beside what the user's code does to the place.

use super::guard::{Alias, Path, ResidencyGuard};
use super::tree::{Buffer, Contents, FEWEST_MADE_ON_DEVICE, Hints, Node};
use crate::array::View;
use crate::array::subrange::{Subrange, units};
use crate::coherence::{self, Assignment, Coherence, Subarray};
use crate::device::{Device, Target};
use crate::queue::Queue;
use crate::support::source::{Label, SourceLine};
use smallvec::SmallVec;
use std::alloc::Layout;
use std::ops::Range;
use std::panic::Location;
use std::rc::Rc;

/// A variable, or a field of one at any depth.
#[derive(Clone, Copy)]
pub struct Place<'g> {
    guard: &'g ResidencyGuard,
    path: Path,
    site: SourceLine,
}

impl ResidencyGuard {
    /// The place that these fields lead to, behind any references.
    #[inline]
    #[track_caller]
    pub fn at(&self, path: Path) -> Place<'_> {
        Place::new(self, path, Location::caller().into())
    }

    /// The variable itself, which is about to be moved or replaced. Its type may be a generic one that stands for a reference.
    #[inline]
    #[track_caller]
    pub fn variable(&self) -> Place<'_> {
        if self.is_shared() {
            self.detach(true);
        }
        self.at(&[])
    }

    /// After the variable has become a borrow of this place, or a view of it.
    #[inline]
    pub fn point_at(&self, place: Place<'_>, is_view: bool) {
        self.stand_for(place.lend(is_view));
    }
}

impl<'g> Place<'g> {
    #[inline]
    pub(super) fn new(guard: &'g ResidencyGuard, path: Path, site: SourceLine) -> Place<'g> {
        Place { guard, path, site }
    }

    /// Its node, if anything is known of it. A value around it that is one buffer is opened on the way.
    #[inline]
    fn find(self, writes: bool) -> Option<Rc<Node>> {
        self.path
            .iter()
            .try_fold(self.guard.known()?.node, |node, field| {
                node.open_inline(writes, self.site);
                node.known_field(field)
            })
    }

    /// Its node, for a name that will not hear of the value around it.
    #[inline]
    pub(super) fn lend(self, is_view: bool) -> Option<Alias> {
        let root = self.guard.alias()?;
        let node = self.path.iter().fold(root.node, |node, field| {
            node.open_inline(true, self.site);
            node.field(field)
        });
        Some(Alias {
            node,
            is_view: is_view || root.is_view && self.path.is_empty(),
        })
    }

    /// Its node, if a move of the place takes that node's buffers along. Otherwise they come to the host.
    #[inline]
    fn movable(self) -> Option<Rc<Node>> {
        let Alias { node, is_view } = self.lend(false)?;
        if is_view || node.is_closed() {
            node.open(true, self.site);
            return None;
        }
        node.release_inline(self.site);
        Some(node)
    }

    /// Before the host reads it.
    #[inline]
    pub fn read(self) {
        if let Some(node) = self.find(false) {
            node.open(false, self.site);
        }
    }

    /// Before the host changes it in any way, or moves it.
    #[inline]
    pub fn write(self) {
        if let Some(node) = self.find(true) {
            node.open(true, self.site);
        }
    }

    /// Before a call that reads the value, and follows none of its pointers.
    #[inline]
    pub fn read_shallowly(self) {
        if let Some(node) = self.find(false) {
            node.each(&mut |node| node.open_inline(false, self.site));
        }
    }

    /// Passes the index of `array[index]` on.
    #[inline]
    pub fn element<'a, T: 'a>(
        self,
        index: usize,
        array: impl Into<View<'a, T>>,
        writes: bool,
    ) -> usize {
        if let Some(node) = self.find(writes) {
            self.open_part(
                &node,
                array.into(),
                |len| (index < len).then(|| index..index + 1),
                writes,
            );
        }
        index
    }

    /// Has `work` use the element at this address, if just one buffer has it.
    #[inline]
    pub(in crate::entry) fn with_element<T, R>(
        self,
        address: *const T,
        writes: bool,
        work: impl FnOnce(&Subarray<'_>) -> Option<R>,
    ) -> Option<R> {
        let bytes = address.addr()..address.addr() + size_of::<T>();
        let mut found = SmallVec::<[_; 1]>::new();
        self.find(writes)?.each_buffer(|buffer| {
            if buffer.meets(&bytes) {
                found.push(std::sync::Arc::clone(&buffer.coherence));
            }
        });
        let [coherence] = &found[..] else {
            return None;
        };
        (coherence.element_bytes() == size_of::<T>()).then_some(())?;
        let element = bytes.start.checked_sub(coherence.addresses().start)? / size_of::<T>();
        work(&Subarray {
            coherence,
            elements: element..element + 1,
        })
    }

    /// Passes the range of `array[range]` on.
    #[inline]
    pub fn range<'a, T: 'a, R: Subrange + Clone>(
        self,
        range: R,
        array: impl Into<View<'a, T>>,
        writes: bool,
    ) -> R {
        if let Some(node) = self.find(writes) {
            let used =
                |len| Some(range.first()..range.first() + units(len).get(range.clone())?.len());
            self.open_part(&node, array.into(), used, writes);
        }
        range
    }

    /// Before the host uses the element of an `ndarray` at this address. It has `all` if those are in row-major order.
    #[inline]
    pub fn item<T>(self, address: Option<*const T>, all: Option<&[T]>, writes: bool) {
        let (Some(node), Some(address)) = (self.find(writes), address) else {
            return;
        };
        match all {
            Some(all) if size_of::<T>() != 0 => {
                let index = (address.addr() - all.as_ptr().addr()) / size_of::<T>();
                self.open_part(&node, all.into(), |_| Some(index..index + 1), writes)
            }
            _ => node.open(writes, self.site),
        }
    }

    #[inline]
    fn open_part<T>(
        self,
        node: &Node,
        array: View<'_, T>,
        used: impl FnOnce(usize) -> Option<Range<usize>>,
        writes: bool,
    ) {
        let Some(used) = used(array.len()).filter(|_| array.subarray().is_none()) else {
            return;
        };
        let hints = node.hints();
        if hints.is_scratch || writes && hints != Hints::default() {
            // The hints go on to hold for the other elements.
            // SAFETY: the array is this place's, and is borrowed.
            unsafe { node.keep(&array.host_array(false), false, false, self.site) };
        }
        let [start, end] =
            [used.start, used.end].map(|index| array.first().wrapping_add(index).addr());
        node.each_buffer(|buffer| {
            if buffer.meets(&(start..end)) {
                let own = buffer.coherence.addresses();
                let size = buffer.coherence.element_bytes();
                let elements = |bytes: Range<usize>| {
                    (bytes.start.max(own.start) - own.start) / size
                        ..(bytes.end.min(own.end) - own.start).div_ceil(size)
                };
                // Only the borrowed elements may be opened along with these.
                let borrowed = array.first().addr()..array.first().wrapping_add(array.len()).addr();
                Subarray {
                    coherence: &buffer.coherence,
                    elements: elements(borrowed),
                }
                .open(elements(start..end), writes, self.site);
            }
        });
    }

    /// Beside a move of the value at `source` to this place, which has none.
    #[inline]
    pub fn take_from(self, source: Place<'_>) {
        self.assign(source, true);
    }

    /// The same just before the place's old value is dropped. `is_plain` says that this reads no buffer.
    #[inline]
    pub fn assign(self, source: Place<'_>, is_plain: bool) {
        let moved = source.find(true).and_then(|_| source.movable());
        if moved.is_none() && self.find(true).is_none() {
            return;
        }
        // The new value is dropped if this raises a queued loop's panic.
        let shield = source.shield();
        let target = self.movable();
        if let Some(target) = &target {
            target
                .replace(Contents::default())
                .end((!is_plain).then_some(self.site));
        }
        shield.pass(());
        match (moved, target) {
            (Some(moved), Some(target)) => moved.swap(&target),
            (Some(moved), None) => moved.open(true, self.site),
            (None, _) => {}
        }
    }

    /// Beside a swap of the two places.
    #[inline]
    pub fn swap(self, other: Place<'_>) {
        match (self.movable(), other.movable()) {
            (Some(own), Some(theirs)) => own.swap(&theirs),
            _ => [self, other].into_iter().for_each(Place::write),
        }
    }

    /// After it has been given an array whose elements are all alike.
    #[inline]
    pub fn note_uniform(self) {
        if let Some(node) = self.movable() {
            node.set_hints(Hints {
                is_uniform: true,
                ..Hints::default()
            });
        }
    }

    /// A copy of the elements at `source`, which has that name, for this place. It is made on a device that has them. `is_for_loops` says that one
    /// will want them, so that they may as well go there first.
    pub fn clone_of<T: Copy>(
        self,
        source: Place<'_>,
        name: &'static str,
        elements: &[T],
        is_for_loops: bool,
    ) -> Vec<T> {
        let nodes = (elements.len() >= FEWEST_MADE_ON_DEVICE)
            .then(|| source.lend(false).zip(self.movable()));
        let array = View::from(elements).host_array(false);
        let copied = nodes.flatten().and_then(|(from, to)| {
            // Those are not uploaded either.
            let is_for_loops = is_for_loops || from.node.hints().is_uniform;
            // SAFETY: the elements are that place's, and are borrowed.
            let (coherence, start) = unsafe { from.node.keep(&array, false, false, self.site) }?;
            let from_elements = Subarray {
                coherence: &coherence,
                elements: start..start + elements.len(),
            };
            let own = coherence.addresses();
            coherence.lock().label.complete(Label {
                name: Some(name),
                site: Some(self.site),
            });
            from.node.each_buffer(|other| {
                if !std::sync::Arc::ptr_eq(&other.coherence, &coherence) && other.meets(&own) {
                    other.open(false, self.site);
                }
            });
            if is_for_loops && let Ok(Target::One(device)) = Device::current().target() {
                // What has not arrived is copied on the host.
                let stream = Queue::current().stream(device);
                let _ = stream.and_then(|stream| {
                    from_elements.upload(stream, 0..coherence.len(), self.site, |_, _| Ok(()))
                });
            }
            (!coherence.is_only_on_host()).then(|| self.copy(&to, from_elements, elements))
        });
        copied.unwrap_or_else(|| {
            source.read();
            elements.to_vec()
        })
    }

    fn copy<T: Copy>(self, node: &Node, from: Subarray<'_>, elements: &[T]) -> Vec<T> {
        let len = elements.len();
        let mut copy = Vec::<T>::with_capacity(len);
        let coherence =
            Coherence::new(Layout::new::<T>(), None).expect("the original's elements have a size");
        // It is dropped before the `Vec` is, if this panics.
        let mut buffer = Buffer {
            coherence,
            is_inline: false,
            is_made_on_device: true,
            end: None,
        };
        // SAFETY: the state is new, and the buffer leaves the devices before the `Vec` moves its memory. Each element is then
        // stale, or has been copied from one that the host has.
        unsafe {
            buffer.coherence.bind(copy.as_mut_ptr().cast(), len);
            for rest in coherence::copy(Assignment::new(buffer.whole(), from), self.site).iter() {
                copy.as_mut_ptr()
                    .add(rest.start)
                    .copy_from_nonoverlapping(elements.as_ptr().add(rest.start), rest.len());
            }
            copy.set_len(len);
        }
        buffer.end = Some(self.site);
        node.add(buffer);
        copy
    }

    /// For an operand that is evaluated after this place's value has left its variable. A panic or a `?` there drops that.
    #[inline]
    pub fn shield(self) -> Shield<'g> {
        Shield(self)
    }

    /// For a temporary that frees its buffers unread. What this gives is made after that, and so is dropped before it.
    #[inline]
    pub fn until_freed(self) -> Freed<'g> {
        Freed(self)
    }

    /// Starts a region that names it.
    #[inline]
    pub fn declare(self, is_scratch: bool) -> Region<'g> {
        if let Some(Alias { node, .. }) = self.lend(false) {
            node.declare(is_scratch);
        }
        Region(is_scratch.then_some(self))
    }
}

/// Brings a place's buffers to the host, unless an operand passes.
pub struct Shield<'g>(Place<'g>);

impl Shield<'_> {
    #[inline]
    pub fn pass<T>(self, operand: T) -> T {
        std::mem::forget(self);
        operand
    }
}

impl Drop for Shield<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(node) = self.0.find(true) {
            node.replace(Contents::default()).end(Some(self.0.site));
        }
    }
}

/// Gives up a place's buffers when it is dropped.
pub struct Freed<'g>(Place<'g>);

impl Drop for Freed<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(node) = self.0.find(true) {
            node.replace(Contents::default()).end(None);
        }
    }
}

/// Ends a `create` when it is dropped, which spares the download of what the region has written.
pub struct Region<'g>(Option<Place<'g>>);

impl Drop for Region<'_> {
    #[inline]
    fn drop(&mut self) {
        let Some(node) = self.0.and_then(|place| place.find(false)) else {
            return;
        };
        node.each(&mut |node| {
            node.set_hints(Hints {
                is_scratch: false,
                ..node.hints()
            });
            // Another's older values are valid ones.
            node.each_buffer(|buffer| {
                if !buffer.is_made_on_device {
                    buffer.coherence.visit(|locked| {
                        locked.discard();
                        Ok(())
                    });
                }
            });
        });
    }
}
