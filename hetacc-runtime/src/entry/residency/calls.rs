//! Passes nodes from a marked function to one that it calls, beside the arguments.
//!
//! A signature has no room for them, so they go through the thread. The compiler has found that the callee is marked, and
//! that no other marked function can start between [`hand_over`] and the callee's first statement.

use super::guard::{Alias, ResidencyGuard};
use super::place::Place;
use super::tree::Node;
use crate::entry::hooks;
use smallvec::SmallVec;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::rc::Rc;

thread_local! {
    /// It has no destructor, so that marked functions work in those of other thread-locals.
    static HANDED: Cell<Option<ManuallyDrop<Box<Handed>>>> = const { Cell::new(None) };
}

/// One argument's node, for the parameter at a position.
pub struct Argument {
    position: usize,
    alias: Option<Alias>,
    is_moved: bool,
}

impl Argument {
    /// A borrow of this place, or a view of it.
    #[inline]
    pub fn borrowed(position: usize, place: Place<'_>, is_view: bool) -> Argument {
        Argument {
            position,
            alias: place.lend(is_view),
            is_moved: false,
        }
    }

    /// A mutable reference to a variable that is itself a borrow. The caller [ends that loan](ResidencyGuard::end_loan).
    #[inline]
    #[track_caller]
    pub fn lent(position: usize, variable: &ResidencyGuard) -> Argument {
        variable.note_loan();
        Argument::borrowed(position, variable.at(&[]), true)
    }

    /// The value that will be at this place of a temporary.
    #[inline]
    pub fn moved(position: usize, place: Place<'_>) -> Argument {
        Argument {
            position,
            alias: place.lend(false),
            is_moved: true,
        }
    }
}

struct Handed {
    arguments: SmallVec<[Argument; 6]>,
    result: Option<Rc<Node>>,
}

/// Forgets what a call that has not started was to get.
pub struct HandOver(());

impl Drop for HandOver {
    #[inline]
    fn drop(&mut self) {
        if !hooks::is_compiled() {
            take();
        }
    }
}

fn take() -> Option<Box<Handed>> {
    HANDED.take().map(ManuallyDrop::into_inner)
}

/// After the arguments of a marked function have been evaluated. `result` gets the node of what that returns.
///
/// # Safety
///
/// The next marked function that starts on this thread is the callee, unless the returned value is dropped first. Each place
/// is what its argument borrows or moves.
#[inline]
#[track_caller]
pub unsafe fn hand_over<const N: usize>(
    arguments: [Argument; N],
    result: Option<Place<'_>>,
) -> HandOver {
    if !hooks::is_compiled() {
        let site = Location::caller().into();
        // The callee cannot tell which elements of a slice lie in a struct.
        (arguments.iter().flat_map(|it| &it.alias))
            .for_each(|alias| alias.node.release_inline(site));
        let result = result
            .and_then(|place| place.lend(false))
            .map(|alias| alias.node);
        HANDED.set(Some(ManuallyDrop::new(Box::new(Handed {
            arguments: arguments.into_iter().collect(),
            result,
        }))));
    }
    HandOver(())
}

/// What a marked function has been handed. All that it does not take comes to the host when this is dropped.
pub struct Caller(Option<Box<Handed>>, &'static Location<'static>);

impl Caller {
    /// Takes what [`hooks::entered`] has said.
    #[inline]
    #[track_caller]
    pub fn new(may_be_handed: bool) -> Caller {
        Caller(
            if may_be_handed { take() } else { None },
            Location::caller(),
        )
    }

    /// Gives the guard of the parameter at this position its argument's node.
    #[inline]
    #[track_caller]
    pub fn pass(&mut self, position: usize, guard: &ResidencyGuard) {
        let Some(Handed { arguments, .. }) = self.0.as_deref_mut() else {
            return;
        };
        let found = arguments.iter_mut().find(|it| it.position == position);
        match found.and_then(|it| Some((it.alias.take()?, it.is_moved))) {
            Some((argument, true)) => guard
                .alias()
                .into_iter()
                .for_each(|own| own.node.swap(&argument.node)),
            Some((argument, false)) => guard.stand_for(Some(argument)),
            None => {}
        }
    }

    /// The guard of the value that the function returns.
    #[inline]
    #[track_caller]
    pub fn result(&mut self) -> ResidencyGuard {
        ResidencyGuard::returned(self.0.as_mut().and_then(|handed| handed.result.take()))
    }
}

impl Drop for Caller {
    #[inline]
    fn drop(&mut self) {
        if let Some(handed) = &self.0 {
            (handed.arguments.iter().flat_map(|it| &it.alias))
                .for_each(|alias| alias.node.open(true, self.1.into()));
        }
    }
}

/// Gives a value, and has something evaluated after it. Unlike a block, this ends no temporary.
#[inline(always)]
pub fn then<T, U>(value: T, _: U) -> T {
    value
}

/// The same for something that is evaluated before it.
#[inline(always)]
pub fn after<U, T>(_: U, value: T) -> T {
    value
}
