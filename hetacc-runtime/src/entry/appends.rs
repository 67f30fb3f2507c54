//! Gives a `Vec` that a loop pushes onto its room, and afterwards its new elements and its length.
//!
//! The loop's array is the `Vec`'s spare capacity. Where only a scan can tell how much of that is used, it stays on the
//! device until then, so nothing goes up and only the elements come down.
//!
//! Invariant: the `Vec` is valid at all times. Its length grows only once the host has the elements, or a guard does.

use super::captures::{self, Closure};
use super::phases;
use super::residency::{self, Guarded, Keeper};
use crate::backend::Slot;
use crate::call::{Request, Room, Serial};
use crate::coherence::{Coherence, HostArray, Subarray};
use crate::description::{Appended, Loop, Pushes};
use crate::plan::Plan;
use smallvec::SmallVec;
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::sync::Arc;

/// A filter may keep few of very many items, so it gets no more room than this until they have been counted.
const MOST_GUESSED_BYTES: usize = 1 << 30;
/// With no bound, each iteration is first taken to push so many.
const GUESSED_PUSHES: u64 = 4;
/// The room with which a loop is planned before its own is known. No memory has as many elements.
const ENDLESS: usize = 1 << 46;

/// Makes the call, and again with more room if that was too little.
///
/// # Safety
///
/// As for [`phases::run`], and all are the closure's. The request has no `later`.
pub(super) unsafe fn run(
    request: Request<'_>,
    closure: &Closure,
    guarded: &[Guarded<'_>],
    arrays: &mut [HostArray<'_>],
    values: &mut [Slot],
    mut addresses: SmallVec<[*mut u8; 4]>,
) -> Result<(), Serial> {
    let Request {
        marked, compiled, ..
    } = request;
    // SAFETY: the closure borrows each `Vec` mutably, since it pushes onto that.
    let each = compiled
        .appended
        .iter()
        .map(|it| unsafe { Growing::new(request, it, closure, guarded, &mut addresses, values) });
    let mut vecs = Vec::from_iter(each);
    let refuse = || {
        residency::release_all(guarded, marked.site());
        Serial::new(
            marked,
            Some(format!("{marked} pushes more than there is memory for")),
        )
    };
    let mut inputs = SmallVec::new();
    captures::add_model_inputs(compiled, values, &mut inputs);
    let plan = request
        .state
        .plan(compiled, &inputs)
        .map_err(|_| refuse())?;
    let rooms = Vec::from_iter(vecs.iter().map(|vec| vec.estimate(&plan)));
    let asked = || rooms.iter().map(Room::elements);
    loop {
        let given = Vec::from_iter(asked());
        for (vec, &room) in vecs.iter_mut().zip(&given) {
            vec.make_room(room, arrays, values).ok_or_else(refuse)?;
        }
        // SAFETY: by the contract. Each array now has its room, and each length has a copy that outlasts the call.
        match unsafe {
            phases::run(
                Request {
                    rooms: &rooms,
                    ..request
                },
                arrays,
                values,
                addresses.clone(),
            )
        } {
            Ok(()) => break,
            Err(serial) if asked().eq(given) => return Err(serial),
            Err(_) => {}
        }
    }
    // SAFETY: the call has ended well, and was not deferred.
    vecs.iter_mut()
        .for_each(|vec| unsafe { vec.commit(marked) });
    Ok(())
}

/// One `Vec` during one call. It gives back the room that it has not used when it is dropped.
struct Growing {
    appended: &'static Appended,
    element: Layout,
    /// Its fields.
    first: *mut *mut u8,
    capacity: *mut usize,
    len: *mut usize,
    old_capacity: usize,
    /// What the loop takes for its length. It has a place of its own, since this moves.
    new_len: Box<Cell<usize>>,
    coherence: Option<Arc<Coherence>>,
    /// What leaves the elements on a device for later loops.
    keeper: Option<Keeper>,
}

impl Growing {
    /// Has the loop's variable be a copy of the length, and plans for any room.
    ///
    /// # Safety
    ///
    /// All are the closure's, which borrows the `Vec` mutably while this lasts.
    unsafe fn new(
        request: Request<'_>,
        appended: &'static Appended,
        closure: &Closure,
        guarded: &[Guarded<'_>],
        variables: &mut [*mut u8],
        values: &mut [Slot],
    ) -> Growing {
        let site = request.marked.site();
        let array = &request.compiled.arrays[appended.array];
        let len = variables[appended.variable].cast::<usize>();
        let first = closure.locate(array.first).cast::<*mut u8>();
        let capacity = closure.locate(appended.capacity).cast::<usize>();
        // SAFETY: these are the fields of a `Vec`, which the loop has a reference to.
        let (start, old_len, old_capacity) = unsafe { ((*first).addr(), *len, *capacity) };
        let elements = start..start + old_len * array.element_bytes;
        residency::open_between(guarded, &elements, true, site);
        let new_len = Box::new(Cell::new(old_len));
        variables[appended.variable] = new_len.as_ptr().cast();
        captures::set(&mut values[appended.room], ENDLESS);
        Growing {
            appended,
            element: Layout::from_size_align(array.element_bytes, appended.align)
                .expect("it is a type's"),
            first,
            capacity,
            len,
            old_capacity,
            new_len,
            coherence: None,
            keeper: (old_len == 0)
                .then(|| {
                    residency::keeper_of(
                        guarded,
                        request.compiled.array_names[appended.array],
                        site,
                    )
                })
                .flatten(),
        }
    }

    /// The room to try first, by the plan for any.
    fn estimate(&self, plan: &Plan) -> Room {
        let iterations = plan
            .footprint
            .counts
            .iter()
            .fold(1_u64, |all, &count| all.saturating_mul(count));
        let most = match self.appended.pushes {
            Pushes::Regular => {
                return Room::certain(
                    self.appended.variable,
                    plan.whole.spans[self.appended.array].end,
                );
            }
            Pushes::AtMost(each) => Some(iterations.saturating_mul(each) as usize),
            Pushes::Unknown => None,
        };
        let limit = (MOST_GUESSED_BYTES / self.element.size()).max(1);
        match most.filter(|&most| most <= limit) {
            Some(most) => Room::certain(self.appended.variable, most),
            None => Room::guessed(
                self.appended.variable,
                limit.min(iterations.saturating_mul(GUESSED_PUSHES) as usize),
            ),
        }
    }

    /// Has the loop's array be so many elements after the `Vec`'s own. `None` if there is no memory for them.
    fn make_room(
        &mut self,
        room: usize,
        arrays: &mut [HostArray<'_>],
        values: &mut [Slot],
    ) -> Option<()> {
        self.coherence.take().iter().for_each(Coherence::abandon);
        let len = self.new_len.get();
        let needed = len.checked_add(room).filter(|_| room < ENDLESS)?;
        // SAFETY: the `Vec` is borrowed mutably, and no device has any of it.
        let first = unsafe {
            if needed > *self.capacity {
                self.reallocate(needed.max(2 * self.old_capacity))?;
            }
            (*self.first).add(len * self.element.size())
        };
        let array = &mut arrays[self.appended.array];
        *array = HostArray {
            len: room,
            capacity: room,
            element: self.element,
            ..array.detached(first)
        };
        let is_counted = !matches!(self.appended.pushes, Pushes::Regular);
        if is_counted {
            captures::set(&mut values[self.appended.room], room);
        }
        if is_counted || self.keeper.is_some() {
            self.coherence = Coherence::new(self.element, None);
            array.coherence = self.coherence.clone().map(|coherence| (coherence, 0));
        }
        if let Some(coherence) = &self.coherence {
            // SAFETY: it is new, and this abandons it before the room moves. A device fills its room from the first element, and uploads none.
            unsafe {
                first.write_bytes(0, room.min(1) * self.element.size());
                coherence.bind(first, room);
            }
            coherence.lock().unspecify(0..room);
        }
        Some(())
    }

    /// # Safety
    ///
    /// The loop has ended with no panic, and has updated its variables.
    unsafe fn commit(&mut self, marked: &Loop) {
        // SAFETY: the `Vec` is borrowed mutably.
        let count = self.new_len.get() - unsafe { *self.len };
        let elements = 0..count;
        match (self.keeper.take().filter(|_| count != 0), &self.coherence) {
            (Some(keeper), Some(coherence)) if !coherence.is_only_on_host() => {
                let coherence = Arc::clone(coherence);
                coherence.visit(|locked| {
                    locked.forfeit(&(count..coherence.len()).into());
                    locked.wait_for_copies(0..coherence.len(), true)
                });
                // SAFETY: the `Vec` was empty, so the loop has written its first elements, which are now stale or the host's. The
                // lock keeps any download away while they move.
                unsafe {
                    let _locked = coherence.lock();
                    *self.len = count;
                    self.shrink();
                    coherence.bind(*self.first, count);
                }
                self.coherence = None;
                keeper.keep(coherence, marked.site());
            }
            (_, coherence) => {
                if let Some(coherence) = coherence {
                    Subarray {
                        coherence,
                        elements: elements.clone(),
                    }
                    .open(elements, true, marked.site());
                }
                // SAFETY: the loop has written as many elements as it has added to its length, and the host has them.
                unsafe { *self.len = self.new_len.get() };
            }
        }
    }

    /// Gives back the room that has not been used.
    ///
    /// # Safety
    ///
    /// Nothing else refers to the elements.
    unsafe fn shrink(&mut self) {
        // SAFETY: the `Vec` is still borrowed, and keeps room for its length.
        unsafe {
            let len = *self.len;
            // It grows as it would by pushes, so that many short loops copy it only a few times.
            let kept = if len <= self.old_capacity {
                self.old_capacity
            } else {
                len.max(2 * self.old_capacity)
            };
            if kept < *self.capacity {
                self.reallocate(kept);
            }
        }
    }

    /// # Safety
    ///
    /// That is no less than the length, and nothing else refers to the elements.
    unsafe fn reallocate(&mut self, capacity: usize) -> Option<()> {
        let layout = |count: usize| {
            Layout::from_size_align(
                count.checked_mul(self.element.size())?,
                self.element.align(),
            )
            .ok()
        };
        // SAFETY: a `Vec` has just such memory of the global allocator's, or an aligned address and no capacity.
        unsafe {
            let (old, new) = (layout(*self.capacity)?, layout(capacity)?);
            let first = match (old.size(), new.size()) {
                (_, 0) => {
                    alloc::dealloc(*self.first, old);
                    std::ptr::without_provenance_mut(self.element.align())
                }
                (0, _) => alloc::alloc(new),
                _ => alloc::realloc(*self.first, old, new.size()),
            };
            (!first.is_null()).then(|| (*self.first, *self.capacity) = (first, capacity))
        }
    }
}

impl Drop for Growing {
    fn drop(&mut self) {
        self.coherence.iter().for_each(Coherence::abandon);
        // SAFETY: no device has any of it now, or else it has been shrunk already.
        unsafe { self.shrink() };
    }
}
