//! Keeps plain buffers on a device between loops, and between marked functions.
//!
//! A `Vec` cannot notice that the host reads it. So the macro gives each variable that may reach one a
//! [`ResidencyGuard`], which borrows nothing. Behind it is a `tree` that has the shape of the variable's fields, with a
//! coherence state for each buffer that a loop has used there. Generated code does to the tree what the user's code does
//! to the value: it moves a subtree beside a move, shares one beside a borrow, and passes one beside a call of a marked
//! function. Before any other use of a place, the buffers under it come to the host.
//!
//! Invariant: a stale buffer is in the tree of each name by which the host can reach it, and a buffer leaves its tree
//! before its memory moves or is freed.

mod calls;
mod declared;
mod guard;
mod loops;
mod place;
mod tree;

pub use calls::{Argument, Caller, after, hand_over, then};
pub use declared::Declared;
pub use guard::ResidencyGuard;
pub use loops::Guarded;
pub(super) use loops::{
    Keeper, attach, detach_all, keeper_of, open_between, open_values, release_all,
};
pub(super) use place::Place;
