//! Loop transformations: each makes another function of a loop's, with the premises under which that does the same.
//!
//! - `checks` takes the checks out.
//! - `delinearisation` makes a nest of a loop that divides its counter.
//! - `distribution` gives each group of writes a nest of its own.
//! - `dimensions` chooses the loops that become a nest, and `interchange` moves those outwards.
//! - `accumulators` keeps an element in a register while a loop updates it, and `reloads` from one step to the next.
//! - `rows` copies a short row that is read many times to a variable.
//! - `domain` leaves out the iterations of a triangle's other half.
//!
//! A *premise* is a model. It holds for a call if its whole nest is independent, and none of its margins is negative.
//!
//! Invariant: each element keeps its order of operations, and so its bits. A result is only fit to be printed.

mod accumulators;
mod bounds;
mod checks;
mod delinearisation;
mod dimensions;
mod distribution;
mod domain;
mod interchange;
mod loops;
mod reloads;
mod rows;

pub(crate) use accumulators::promoted;
pub(crate) use checks::unchecked;
pub(crate) use delinearisation::delinearised;
pub(crate) use dimensions::Dimensions;
pub(crate) use distribution::{Partition, distributed};
pub(crate) use domain::restricted;
pub(crate) use interchange::interchanged;
pub(crate) use reloads::forwarded;
pub(crate) use rows::copied;
