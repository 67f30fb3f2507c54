//! Makes a call that updates `std`'s atomics, which other threads may be using meanwhile.
//!
//! So it works on copies, and applies all updates of an element as one atomic operation at its end.
//!
//! Invariant: the call's effect on an element is as if it had made all its updates at that moment.

use crate::call::Serial;
use crate::coherence::HostArray;
use crate::description::{Compiled, Loop, Privatised};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst, fence};

/// One array, and the copy that stands in for it.
struct StandIn {
    about: &'static Privatised,
    len: usize,
    shared: *mut u8,
    /// A launch writes it through a pointer.
    copy: Vec<Cell<u64>>,
    /// If the loop reads the array, the values that the copy starts with. Any other starts as the identity of its updates.
    first: Option<RefCell<Vec<u64>>>,
}

impl StandIn {
    fn origin(&self) -> *mut u8 {
        self.copy.as_ptr().cast_mut().cast()
    }

    /// Adds to an element of the array or of the copy, and returns what that was.
    fn fetch_add(&self, origin: *mut u8, at: usize, value: u64) -> u64 {
        assert!(at < self.len);
        let place = origin.wrapping_add(at * self.about.size);
        // SAFETY: both have so many integers of this size, which are aligned. The array's are atomics, and no launch is using the copy.
        unsafe {
            match self.about.size {
                1 => AtomicU8::from_ptr(place)
                    .fetch_add(value as u8, SeqCst)
                    .into(),
                2 => AtomicU16::from_ptr(place.cast())
                    .fetch_add(value as u16, SeqCst)
                    .into(),
                4 => AtomicU32::from_ptr(place.cast())
                    .fetch_add(value as u32, SeqCst)
                    .into(),
                _ => AtomicU64::from_ptr(place.cast()).fetch_add(value, SeqCst),
            }
        }
    }

    /// Has a copy that the loop reads be its first values.
    fn rewind(&self) {
        let Some(first) = &self.first else { return };
        self.copy.iter().for_each(|word| word.set(0));
        for (at, &value) in first.borrow().iter().enumerate() {
            self.fetch_add(self.origin(), at, value);
        }
    }

    /// Takes as many slots from each counter as the loop has. Makes those its first values, and says whether they were already.
    fn reserve(&self) -> bool {
        let Some(first) = &self.first else {
            return true;
        };
        let mut is_current = true;
        for (at, first) in first.borrow_mut().iter_mut().enumerate() {
            let taken = self.fetch_add(self.origin(), at, 0).wrapping_sub(*first);
            if taken != 0 {
                let next = self.fetch_add(self.shared, at, taken);
                is_current &= std::mem::replace(first, next) == next;
            }
        }
        is_current
    }
}

/// Applies the updates of the arrays that the loop does not read when it is dropped, also after a panic.
struct StandIns(Vec<StandIn>);

impl Drop for StandIns {
    fn drop(&mut self) {
        fence(SeqCst);
        for stand_in in self.0.drain(..).filter(|it| it.first.is_none()) {
            let StandIn {
                about,
                len,
                shared,
                copy,
                ..
            } = stand_in;
            let words = Vec::from_iter(copy.into_iter().map(Cell::into_inner));
            // SAFETY: both have so many of the array's integers, and the array's are atomics.
            unsafe { (about.merge)(about, &words, shared, len) };
        }
        fence(SeqCst);
    }
}

/// Has `run` make the call on copies. That asks its last argument whether to accept a launch that has ended well, and else undoes it.
///
/// # Safety
///
/// These are the description's arrays, and are borrowed.
pub(super) unsafe fn run<'h>(
    marked: &'static Loop,
    compiled: &'static Compiled,
    arrays: &mut [HostArray<'h>],
    mut run: impl FnMut(&mut [HostArray<'h>], &dyn Fn() -> bool) -> Result<(), Serial>,
) -> Result<(), Serial> {
    let spans = Vec::from_iter(
        compiled
            .atomics
            .iter()
            .map(|&it| arrays[it].first.addr()..arrays[it].first.addr() + arrays[it].bytes()),
    );
    if (1..spans.len()).any(|at| {
        spans[..at]
            .iter()
            .any(|it| it.start < spans[at].end && spans[at].start < it.end)
    }) {
        return Err(Serial::new(
            marked,
            Some(format!("{marked} has the same atomics under two names")),
        ));
    }
    let originals = Vec::from_iter(compiled.atomics.iter().map(|&it| arrays[it].again()));
    let mut stand_ins = StandIns(Vec::new());
    for &number in compiled.atomics {
        let about = compiled.privatised.iter().find(|it| it.array == number);
        let about = about.expect("its updates are all alike");
        let array = &mut arrays[number];
        let mut stand_in = StandIn {
            about,
            len: array.bytes() / about.size,
            shared: array.first,
            copy: vec![Cell::new(about.identity); array.bytes().div_ceil(size_of::<u64>())],
            first: None,
        };
        if compiled.shadows.iter().any(|it| it.subject == number) {
            let values = (0..stand_in.len).map(|at| stand_in.fetch_add(stand_in.shared, at, 0));
            stand_in.first = Some(RefCell::new(values.collect()));
            stand_in.rewind();
        }
        *array = HostArray {
            capacity: array.len,
            ..array.detached(stand_in.origin())
        };
        stand_ins.0.push(stand_in);
    }
    let is_stale = Cell::new(false);
    let mut ran = run(arrays, &|| {
        stand_ins
            .0
            .iter()
            .for_each(|it| is_stale.set(!it.reserve() | is_stale.get()));
        !is_stale.get()
    });
    if is_stale.get() {
        stand_ins.0.iter().for_each(StandIn::rewind);
        ran = run(arrays, &|| true);
        // Slots cannot be given back once another thread has taken later ones.
        assert!(
            ran.is_ok(),
            "hetacc: {marked} fails with the slots that other threads have left it"
        );
    }
    if ran.is_err() {
        stand_ins.0.clear();
    }
    for (&number, original) in compiled.atomics.iter().zip(originals) {
        arrays[number] = original;
    }
    ran
}
