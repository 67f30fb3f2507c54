//! Has each helper that calls itself check first how much of the stack is left. Inlining has left no other kind of cycle, and a
//! kernel that has one is refused.
//!
//! A thread that runs out ends its launch as a stop does.

use crate::symbols::CHECK_STACK;

/// The name after the first `@` of a function's first line, with that sigil and the bracket after it.
fn callee(definition: &str) -> Option<&str> {
    let name = &definition[definition.find('@')?..];
    Some(&name[..=name.find('(')?])
}

/// Whether the function that the text starts with calls itself, and returns.
fn recurses(definition: &str) -> bool {
    let body = definition.split_once('\n').map_or("", |(_, body)| body);
    let mut lines = body.lines().take_while(|line| *line != "}");
    callee(definition).is_some_and(|name| lines.clone().any(|line| line.contains(name)))
        && lines.any(|line| line.starts_with("  ret "))
}

/// Whether any function of this module's does.
pub(crate) fn is_in(module: &str) -> bool {
    module.split("\ndefine ").skip(1).any(recurses)
}

/// The same module, with the checks.
pub(crate) fn checked(module: &str) -> String {
    let with_check = |definition: &str| match definition.split_once("\n  ") {
        Some((head, body)) if recurses(definition) => {
            format!("{head}\n  call void @{CHECK_STACK}()\n  {body}")
        }
        _ => definition.to_owned(),
    };
    let mut pieces = module.split("\ndefine ");
    let first = pieces.next().map(str::to_owned);
    let all = Vec::from_iter(first.into_iter().chain(pieces.map(with_check)));
    all.join("\ndefine ") + &format!("declare void @{CHECK_STACK}()\n")
}
