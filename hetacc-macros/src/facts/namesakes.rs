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

/// The type, the trait and the method of a callee of the MIR.
fn trait_method(callee: &str) -> Option<[&str; 3]> {
    let (receiver, rest) = callee.strip_prefix('<')?.split_once(" as ")?;
    let (of_trait, rest) = rest.rsplit_once(">::")?;
    Some([receiver, of_trait, rest.split(['(', ':']).next()?])
}

/// Whether it is a `Deref` that may give anything but an array's own elements.
pub(crate) fn is_users_deref(callee: &str) -> bool {
    trait_method(callee).is_some_and(|[receiver, _, method]| {
        let is_array =
            || Shape::of(receiver).is_some_and(|shape| !matches!(shape.core, Core::Other));
        let is_known = ["hetacc_probe::", "ndarray::", "std::string::String"]
            .iter()
            .any(|start| receiver.starts_with(start));
        matches!(method, "deref" | "deref_mut") && !is_known && !is_array()
    })
}

/// The fact that it shows, if it is such a `Deref` or a trait's namesake on an array.
pub(crate) fn in_call(callee: &str) -> Option<(String, Fact)> {
    let [receiver, of_trait, method] = trait_method(callee)?;
    let is_namesake =
        SIZES.contains(&method) && !is_standard(of_trait) && super::shape::is_array(receiver);
    let subject = if is_namesake {
        Some(SUBJECT)
    } else {
        is_users_deref(callee).then_some(DEREF)
    };
    Some((subject?.to_owned(), Fact::default()))
}

/// Whether a `Deref` may give some place of the function a second name.
pub(crate) fn has_deref(facts: &Facts) -> bool {
    facts.contains_key(DEREF)
}

/// Whether the function calls any.
pub(crate) fn exist(facts: &Facts) -> bool {
    facts.contains_key(SUBJECT)
}
