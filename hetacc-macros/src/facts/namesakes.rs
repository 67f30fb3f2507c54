//! Names that the macro reads as `std`'s, and that mean something of the user's.
//!
//! rustc can pick a trait's `len` before an array's own.

use super::shape::{Core, Shape};
use super::{Fact, Facts};

/// The methods of arrays that are taken to read no element.
const SIZES: [&str; 2] = ["len", "is_empty"];
/// The subject of the fact that the function goes through a `Deref` that is no array's.
const DEREF: &str = "deref";
/// That of the fact that it calls such a namesake.
const SUBJECT: &str = "namesake";

fn is_standard(path: &str) -> bool {
    ["std::", "core::", "alloc::", "ndarray::"]
        .iter()
        .any(|root| path.starts_with(root))
}

/// The fact that this callee of the MIR shows, if it is a `Deref` or a trait's namesake on an array.
pub(crate) fn in_call(callee: &str) -> Option<(String, Fact)> {
    let (receiver, rest) = callee.strip_prefix('<')?.split_once(" as ")?;
    let (of_trait, rest) = rest.split_once(">::")?;
    let method = rest.split(['(', ':']).next()?;
    let is_array = || Shape::of(receiver).is_some_and(|shape| !matches!(shape.core, Core::Other));
    if matches!(method, "deref" | "deref_mut") {
        let is_users = !receiver.starts_with("hetacc_probe::") && !is_array();
        return is_users.then(|| (DEREF.to_owned(), Fact::default()));
    }
    (SIZES.contains(&method) && !is_standard(of_trait) && is_array())
        .then(|| (SUBJECT.to_owned(), Fact::default()))
}

/// Whether a `Deref` may give some place of the function a second name.
pub(crate) fn has_deref(facts: &Facts) -> bool {
    facts.contains_key(DEREF)
}

/// Whether the function calls any.
pub(crate) fn exist(facts: &Facts) -> bool {
    facts.contains_key(SUBJECT)
}
