//! An inlining budget. Inlining everything can grow a loop exponentially, as when it writes a file.
//!
//! Invariant: what is cut off becomes a call of an unknown function, so the loop is refused.

use crate::Error;
use crate::refusal::TOO_LARGE;
use hetacc_llvm::{Context, Module};
use std::collections::{HashMap, HashSet};

/// Before any optimisation. LLVM takes about a minute for so many.
const MOST_INSTRUCTIONS: u64 = 1_000_000;

/// Cuts off each function, other than the entries, that is too large with all that it calls.
pub(super) fn enforce<'c>(
    context: &'c Context,
    module: &mut Module<'c>,
    entries: &[String],
) -> Result<(), Error> {
    let text = module.to_string();
    let mut too_large = past_budget(&text, MOST_INSTRUCTIONS);
    too_large.retain(|name| entries.iter().all(|entry| entry != name));
    if !too_large.is_empty() {
        // Only a declaration that is used survives linking.
        let declaration =
            format!("declare void @{TOO_LARGE}()\n@{TOO_LARGE}.use = constant ptr @{TOO_LARGE}");
        module.link(context.parse(declaration.as_bytes())?)?;
        module.redirect(|name| too_large.contains(name), TOO_LARGE);
    }
    Ok(())
}

/// The first function that a line names, if that has arguments.
fn function_in(line: &str) -> Option<&str> {
    let (name, _) = line.split_once('@')?.1.split_once('(')?;
    Some(name.trim_matches('"'))
}

fn past_budget(module: &str, most: u64) -> HashSet<&str> {
    // For each function, what each of its instructions calls.
    let mut bodies = HashMap::<&str, Vec<Option<&str>>>::new();
    for definition in module.split("\ndefine ").skip(1) {
        let mut lines = definition.lines().take_while(|line| *line != "}");
        if let Some(name) = lines.next().and_then(function_in) {
            bodies.insert(name, lines.map(function_in).collect());
        }
    }
    let mut sizes = HashMap::new();
    let names = bodies.keys().copied();
    names
        .filter(|name| inlined_size(name, &bodies, &mut sizes) > most)
        .collect()
}

fn inlined_size<'m>(
    name: &'m str,
    bodies: &HashMap<&'m str, Vec<Option<&'m str>>>,
    sizes: &mut HashMap<&'m str, u64>,
) -> u64 {
    if let Some(&size) = sizes.get(name) {
        return size;
    }
    // A recursive call stays one.
    sizes.insert(name, 1);
    let each = bodies.get(name).into_iter().flatten();
    let each = each.map(|callee| callee.map_or(1, |callee| inlined_size(callee, bodies, sizes)));
    let size = each.fold(1, u64::saturating_add);
    sizes.insert(name, size);
    size
}

#[test]
fn each_call_counts_for_all_that_it_reaches() {
    let twice = |level: usize| {
        format!(
            "\ndefine void @\"f{}\"() {{\n  call void @f{level}()\n  call void @f{level}()\n}}",
            level + 1
        )
    };
    let module = String::from_iter((0..100).map(twice));
    assert_eq!(past_budget(&module, 1000).len(), 92);
    assert!(past_budget("\ndefine void @f() {\n  call void @f()\n}", 5).is_empty());
}
