//! Runs a loop that the host can take up at any of its items, as it must where one of them jumps out of the loop.
//!
//! The macro writes such a loop twice, inside a `loop` that asks its [`Progress`] whose turn it is. One copy is a closure over
//! a stretch of the items, which only the compiler reads. The other is the loop as it is written.
//!
//! Invariant: each item runs once, as far as anyone can tell, and the host runs one only after all earlier ones.

use super::iterators::{Positions, Selected, Sequence};
use super::{
    Clauses, Finished, Mark, Outcome, Site, attempt, captures, entry, hooks, identity, residency,
    site,
};
use crate::call::{Ran, Serial, StretchOfCall, stop_advice};
use crate::description::{Compiled, Loop};
use crate::panic::Stop;
use crate::plan::stretches::{MOST_ITEMS, Schedule, Stretch};
use smallvec::SmallVec;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Range, RangeFrom, RangeInclusive};
use std::slice;
use std::time::Instant;

/// How far one call of such a loop is. In another marked loop's body it has no state, and the host's copy takes all items.
pub struct Progress(ManuallyDrop<State>);

struct State {
    schedule: Schedule,
    /// Once the loop has been looked up.
    found: Option<(&'static Loop, Option<&'static Compiled>)>,
    /// Whether the report has the call.
    is_reported: bool,
    /// When the host's stretch began, while it runs.
    host_since: Option<Instant>,
    /// Whether that has come to its last item, and was not left.
    is_through: bool,
    /// What is to be finished after it.
    outcome: Outcome,
}

impl Default for Progress {
    #[inline]
    fn default() -> Progress {
        Progress(ManuallyDrop::new(State {
            schedule: Schedule::new(),
            found: None,
            is_reported: false,
            host_since: None,
            is_through: false,
            outcome: Outcome::Done,
        }))
    }
}

impl Progress {
    /// The first item of the stretch that is to run in parallel, and how many it may have. `None` if it is the host's turn.
    #[inline]
    pub fn ahead(&self) -> Option<(usize, usize)> {
        match self.0.schedule.next {
            _ if hooks::is_compiled() => None,
            Stretch::Ahead(count) | Stretch::Again(count) => Some((self.0.schedule.done, count)),
            _ => None,
        }
    }

    /// Whether the host is to take all items, by the header as it is written.
    #[inline]
    pub fn is_whole(&self) -> bool {
        hooks::is_compiled() || self.0.schedule.next == Stretch::Rest && self.0.schedule.done == 0
    }

    /// The host's stretch of all these items.
    #[inline]
    pub fn part<W, P: Positions>(&mut self, all: Sequence<P>) -> OnHost<'_, W, P> {
        let state = &mut *self.0;
        let count = match state.schedule.next {
            Stretch::OnHost(count) => count,
            _ => usize::MAX,
        };
        state.host_since = Some(Instant::now());
        OnHost::Part(
            all.skip(state.schedule.done).take(count),
            &mut state.is_through,
        )
    }

    /// Ends the host's stretch, and says whether that ends the loop.
    ///
    /// # Safety
    ///
    /// That stretch has just run, and what it has borrowed is still there.
    #[inline]
    pub unsafe fn ends_on_host(&mut self) -> bool {
        // SAFETY: the contracts are the same.
        hooks::is_compiled() || unsafe { self.0.ends_on_host() }
    }

    /// Whether the parallel stretches have ended the loop.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.0.schedule.next == Stretch::Over
    }
}

impl Drop for Progress {
    #[inline]
    fn drop(&mut self) {
        if !hooks::is_compiled() {
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::take(&mut self.0) }.end();
        }
    }
}

impl State {
    /// # Safety
    ///
    /// As for [`Progress::ends_on_host`].
    unsafe fn ends_on_host(&mut self) -> bool {
        // SAFETY: the host has run the stretch that this is the outcome of.
        unsafe { std::mem::replace(&mut self.outcome, Outcome::Done).finish() };
        let is_through = std::mem::take(&mut self.is_through);
        match (self.schedule.next, self.host_since.take()) {
            (Stretch::OnHost(count), Some(start)) if is_through => {
                self.schedule.resume(count, start.elapsed())
            }
            _ => self.schedule.next = Stretch::Over,
        }
        self.schedule.next == Stretch::Over
    }

    fn end(self) {
        let (items, time) = self.schedule.on_host;
        match (self.outcome, self.found) {
            _ if std::thread::panicking() => {}
            (Outcome::Serial(serial), _) => serial.finish(),
            (_, Some((marked, Some(compiled)))) if items > self.schedule.done / 2 => {
                stop_advice::advise(marked, compiled, time)
            }
            _ => {}
        }
    }

    /// Says whether the first stretch has changed, so that the closure is for another.
    ///
    /// # Safety
    ///
    /// As for [`attempt`].
    unsafe fn start(
        &mut self,
        marked: &'static Loop,
        instance: &'static site::Instance,
        clauses: &Clauses<'_>,
        address: *mut u8,
    ) -> bool {
        self.found = Some((marked, instance.as_ref().ok().map(|it| it.0)));
        let (Ok((compiled, state)), None) = (instance, clauses.unset) else {
            return false;
        };
        // Each stretch would make all of these again.
        if !compiled.pools.is_empty()
            || !compiled.shadows.is_empty()
            || !compiled.atomics.is_empty()
        {
            return false;
        }
        clauses.unawaited.inspect(|unawaited| unawaited.wait());
        // SAFETY: the description is of this closure's type.
        let closure = unsafe { captures::Closure::new(address, compiled) };
        residency::open_values(clauses.guarded, &closure, marked.site());
        let mut values = captures::Slots::new();
        closure.add_values(&mut values);
        let mut inputs = SmallVec::new();
        captures::add_model_inputs(compiled, &values, &mut inputs);
        match state.plan(compiled, &inputs) {
            Ok(plan) if !compiled.may_stop(&plan.footprint) => false,
            Ok(plan) => self
                .schedule
                .start_small(&plan.footprint.counts, compiled.shows_cuts()),
            Err(_) => self
                .schedule
                .start_small(&[MOST_ITEMS as u64], compiled.shows_cuts()),
        }
    }

    /// # Safety
    ///
    /// As for [`attempt`], and the closure is for the schedule's next stretch.
    unsafe fn run_ahead(
        &mut self,
        marked: &'static Loop,
        instance: &'static site::Instance,
        clauses: &Clauses<'_>,
        closure: *mut u8,
    ) {
        // SAFETY: the contracts are the same.
        if self.found.is_none() && unsafe { self.start(marked, instance, clauses, closure) } {
            return;
        }
        let ran = Cell::new(Ran::default());
        let stretch = StretchOfCall {
            ran: &ran,
            is_first: !std::mem::replace(&mut self.is_reported, true),
        };
        let start = Instant::now();
        // SAFETY: the contracts are the same.
        let outcome = unsafe { attempt(marked, instance, clauses, Some(stretch), closure) };
        let Ran {
            items,
            has_effects,
            bytes_on_host,
        } = ran.get();
        self.schedule.note_snapshot(items, bytes_on_host);
        match outcome {
            Outcome::Done => self.schedule.accept(items),
            Outcome::Serial(Serial {
                stop: Some(Stop::At(item)),
                ..
            }) => self
                .schedule
                .reject(item as usize, has_effects, start.elapsed()),
            // The host is to come to that in its own time.
            Outcome::Serial(Serial {
                stop: Some(Stop::Panicked),
                ..
            }) => self.schedule.next = Stretch::Rest,
            // The host has no more to run than the copies have had.
            Outcome::Compared(_) if items != 0 => {
                self.schedule.next = Stretch::OnHost(items);
                self.outcome = outcome;
            }
            Outcome::Compared(_) => self.schedule.next = Stretch::Over,
            Outcome::Serial(_) => {
                self.schedule.next = Stretch::Rest;
                self.outcome = outcome;
            }
        }
        if matches!(self.schedule.next, Stretch::OnHost(_) | Stretch::Rest) {
            residency::detach_all(clauses.guarded, marked.site());
        }
    }
}

/// Runs the stretch that a closure holds in parallel, as far as that goes.
#[inline]
pub fn offload_stretch<M: Mark, Listed, F: FnOnce() -> Finished>(
    progress: &mut Progress,
    site: &'static Site,
    clauses: Clauses<'_>,
    _: M,
    closure: F,
) {
    // The compiler needs this instance, which the program never calls.
    std::hint::black_box(entry::<M, F, F> as unsafe fn(*mut F));
    let mut closure = ManuallyDrop::new(closure);
    let instance = site.instance(identity::<M, F, F>(), identity::<M, Listed, F>);
    // SAFETY: the identity is that of the closure's type, and nothing else uses it.
    unsafe {
        progress
            .0
            .run_ahead(&site.marked, instance, &clauses, (&raw mut *closure).cast())
    }
}

/// The items that the host runs.
pub enum OnHost<'p, W, P> {
    /// All, by the header as it is written.
    Whole(W),
    /// Some, with what is set after the last.
    Part(Sequence<Selected<Selected<P>>>, &'p mut bool),
}

impl<W: Iterator, P: Positions<Item = W::Item>> Iterator for OnHost<'_, W, P> {
    type Item = W::Item;

    #[inline]
    fn next(&mut self) -> Option<W::Item> {
        match self {
            OnHost::Whole(items) => items.next(),
            OnHost::Part(items, is_through) => {
                let item = items.next();
                **is_through = item.is_none();
                item
            }
        }
    }
}

/// The items of a parallel stretch. It tells the compiler of each one's number, and of their end.
pub struct Ahead<P> {
    items: Sequence<Selected<Selected<P>>>,
    number: usize,
}

impl<P: Positions> Ahead<P> {
    /// At most `count` from the `first` on.
    #[inline]
    pub fn new(all: Sequence<P>, first: usize, count: usize) -> Ahead<P> {
        Ahead {
            items: all.skip(first).take(count),
            number: 0,
        }
    }
}

impl<P: Positions> Iterator for Ahead<P> {
    type Item = P::Item;

    #[inline]
    fn next(&mut self) -> Option<P::Item> {
        let Some(item) = self.items.next() else {
            hooks::finished()
        };
        hooks::item(self.number);
        self.number = self.number.wrapping_add(1);
        Some(item)
    }
}

/// Calls a stretch's loop, whose `?` returns what its function does. The compiler knows this by its name.
#[inline]
pub fn with_any_exit<R>(_: PhantomData<R>, items: impl FnOnce() -> R) {
    std::mem::forget(items());
    hooks::leave();
}

/// Has a variable's type, and keeps no borrow of it.
#[inline]
pub fn like<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// Gives a reference again, and a reference to any other value.
pub trait Borrowed: Sized {
    /// The receiver of a method is borrowed, or borrowed again.
    #[inline]
    fn __hetacc_borrowed(self) -> Self {
        self
    }
}

impl<T: ?Sized> Borrowed for &T {}
impl<T: ?Sized> Borrowed for &mut T {}

/// What a header can go through more than once, from what [`Borrowed`] gives of it.
#[diagnostic::on_unimplemented(
    message = "it may stop, and the items of a `{Self}` can be taken only once"
)]
pub trait Again<B> {
    /// The same value.
    fn again(like: PhantomData<Self>, borrowed: B) -> Self;
}

macro_rules! again {
    ($([$($generics:tt)*] $own:ty: $borrowed:ty => $copy:expr;)*) => {$(
        impl<$($generics)*> Again<$borrowed> for $own {
            #[inline]
            fn again(_: PhantomData<Self>, borrowed: $borrowed) -> Self {
                $copy(borrowed)
            }
        }
    )*};
}

again! {
    ['a, T: ?Sized] &'a T: &'a T => std::convert::identity;
    ['a, T: ?Sized] &'a mut T: &'a mut T => std::convert::identity;
    [T: Clone] Range<T>: &Range<T> => Clone::clone;
    [T: Clone] RangeFrom<T>: &RangeFrom<T> => Clone::clone;
    [T: Clone] RangeInclusive<T>: &RangeInclusive<T> => Clone::clone;
    ['a, T] slice::Iter<'a, T>: &slice::Iter<'a, T> => Clone::clone;
}
