//! Finds the random generators among a loop's captures, by the names of their types.
//!
//! Invariant: this only chooses the words for a loop that is refused anyway.

use super::layout::{Kind, Layout};

/// How many fields and references a generator may lie behind.
const DEPTH: usize = 4;

fn is_generator(layout: Layout<'_>) -> bool {
    let module = layout.module();
    let home = module.split("::").next().unwrap_or_default();
    let name = layout.base_name().to_lowercase();
    let is_library =
        home.starts_with("rand") && home != "rand_distr" && !module.contains("::distr");
    is_library
        || ["rng", "random", "lcg", "pcg", "xorshift", "xoshiro"]
            .iter()
            .any(|word| name.contains(word))
}

/// What the source calls each one that the loop may change, and whether the closure captures it by itself.
pub(crate) fn generators(closure: Layout<'_>) -> Vec<(String, bool)> {
    let mut found = Vec::new();
    for (name, _, capture) in closure.members() {
        search(
            capture,
            &name.trim_start_matches("_ref__").replace("__", "."),
            true,
            DEPTH,
            &mut found,
        );
    }
    found
}

fn search(
    layout: Layout<'_>,
    name: &str,
    is_whole: bool,
    depth: usize,
    found: &mut Vec<(String, bool)>,
) {
    match layout.leaf(None) {
        Some(Kind::Reference {
            target,
            is_exclusive: true,
        }) => search(target, name, is_whole, depth, found),
        Some(Kind::Reference { .. }) => {}
        _ if is_generator(layout) => found.push((name.to_owned(), is_whole)),
        _ if depth == 0 => {}
        _ => layout.members().for_each(|(field, _, member)| {
            search(member, &format!("{name}.{field}"), false, depth - 1, found)
        }),
    }
}
