//! An inlining budget. Inlining everything can grow a loop exponentially, as when it writes a file.
//!
//! Invariant: what is cut off becomes a call of an unknown function, so the loop is refused.

use crate::Error;
use crate::refusal::{MANY_MARKED, TOO_LARGE};
use crate::symbols::OFFLOAD;
use hetacc_llvm::{Context, Module};
use std::collections::{HashMap, HashSet};

/// Before any optimisation. LLVM takes about a minute for so many.
const MOST_INSTRUCTIONS: u64 = 1_000_000;

/// A loop that reaches more marked loops than this is a time loop. Reading them all as its inner loops would take minutes.
const MOST_MARKED: u64 = 8;

/// Cuts off each function, other than the entries, that is too large with all that it calls.
pub(super) fn enforce<'c>(
    context: &'c Context,
    module: &mut Module<'c>,
    entries: &[String],
) -> Result<(), Error> {
    let text = module.to_string();
    let bodies = bodies(&text);
    let is_loop = |callee: Option<&str>| {
        callee
            .is_some_and(|it| it.starts_with("_RINv") && it.contains(OFFLOAD))
            .into()
    };
    let callers = past_budget(&bodies, MOST_MARKED, &is_loop);
    let too_large = past_budget(&bodies, MOST_INSTRUCTIONS, &|_| 1);
    for (mut cut, stand_in) in [(callers, MANY_MARKED), (too_large, TOO_LARGE)] {
        cut.retain(|name| entries.iter().all(|entry| entry != name));
        if !cut.is_empty() {
            // Only a declaration that is used survives linking.
            let declaration =
                format!("declare void @{stand_in}()\n@{stand_in}.use = constant ptr @{stand_in}");
            module.link(context.parse(declaration.as_bytes())?)?;
            module.redirect(|name| cut.contains(name), stand_in);
        }
    }
    Ok(())
}

/// The first function that a line names, if that has arguments.
fn function_in(line: &str) -> Option<&str> {
    let (name, _) = line.split_once('@')?.1.split_once('(')?;
    Some(name.trim_matches('"'))
}

/// For each function, what each of its instructions calls.
type Bodies<'m> = HashMap<&'m str, Vec<Option<&'m str>>>;
/// What an instruction costs by itself.
type Cost<'c> = &'c dyn Fn(Option<&str>) -> u64;

fn bodies(module: &str) -> Bodies<'_> {
    let mut bodies = Bodies::new();
    for definition in module.split("\ndefine ").skip(1) {
        let mut lines = definition.lines().take_while(|line| *line != "}");
        if let Some(name) = lines.next().and_then(function_in) {
            bodies.insert(name, lines.map(function_in).collect());
        }
    }
    bodies
}

fn past_budget<'m>(bodies: &Bodies<'m>, most: u64, cost: Cost<'_>) -> HashSet<&'m str> {
    let mut sizes = HashMap::new();
    let names = bodies.keys().copied();
    names
        .filter(|name| inlined_size(name, bodies, cost, &mut sizes) > most)
        .collect()
}

fn inlined_size<'m>(
    name: &'m str,
    bodies: &Bodies<'m>,
    cost: Cost<'_>,
    sizes: &mut HashMap<&'m str, u64>,
) -> u64 {
    if let Some(&size) = sizes.get(name) {
        return size;
    }
    // A recursive call stays one.
    sizes.insert(name, 0);
    let each = bodies.get(name).into_iter().flatten();
    let each = each.map(|&callee| {
        cost(callee)
            .saturating_add(callee.map_or(0, |callee| inlined_size(callee, bodies, cost, sizes)))
    });
    let size = each.fold(0, u64::saturating_add);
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
    assert_eq!(past_budget(&bodies(&module), 1000, &|_| 1).len(), 92);
    assert!(
        past_budget(
            &bodies("\ndefine void @f() {\n  call void @f()\n}"),
            5,
            &|_| 1
        )
        .is_empty()
    );
}
