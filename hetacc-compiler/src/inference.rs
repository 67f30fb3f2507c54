//! Infers the clauses that change no result: private variables, scans and `atomic` arrays of integers, and deep copies.
//!
//! A refusal names what is in the way. The loop is then read again, as if it had the clause for that.
//!
//! Invariant: an inferred clause is checked as a written one is, so a wrong guess is only another refusal.

use crate::captures::{Captures, Input, RESULT, Source, input_name};
use crate::directive::Directive;
use crate::ir::{Function, Op};
use crate::refusal::Cause;
use std::collections::HashSet;

/// The directive with one more clause, if there is an exact one that may remove this cause.
pub(crate) fn infer(
    directive: &Directive,
    cause: &Cause,
    function: &Function,
    captures: &Captures,
) -> Option<Directive> {
    let mut inferred = directive.clone();
    match cause {
        // Its members have their own.
        _ if !directive.parts.is_empty() => {}
        Cause::Carried(Some(name)) => {
            let is_variable = |number: usize| {
                let callee = format!("{RESULT}{number}");
                function
                    .instructions()
                    .any(|(_, it)| it.call().is_some_and(|(called, _)| called == callee))
            };
            let named = captures.inputs.iter().enumerate();
            let named = named.filter(|&(number, input)| input.name == *name && is_variable(number));
            let (private, others): (Vec<_>, Vec<_>) =
                named.partition(|&(number, input)| is_never_read(function, number, input));
            inferred
                .private
                .extend(private.iter().filter_map(|(_, input)| match &input.source {
                    Source::Bytes(place, _) => Some(place.clone()),
                    _ => None,
                }));
            if let ([], [(_, only)]) = (&private[..], &others[..])
                && only.integer.is_some()
                && !only.is_bool()
                && !directive.scanned.contains(name)
            {
                inferred.scanned.push(name.clone());
            }
        }
        Cause::ComputedIndex(name) if !directive.atomic.contains(name) => {
            let mut named = captures.arrays.iter().filter(|array| array.name == *name);
            if named.all(|array| !array.has_floats()) {
                inferred.atomic.push(name.clone());
            }
        }
        Cause::UnknownPointer => inferred.copies_values = true,
        _ => {}
    }
    Some(inferred).filter(|inferred| inferred != directive)
}

/// Whether a refusal under an inferred clause is about that clause, which the user has never seen.
pub(crate) fn is_a_wrong_guess(cause: &Cause) -> bool {
    matches!(
        cause,
        Cause::Misused(_)
            | Cause::Increment(_)
            | Cause::Unscanned(_)
            | Cause::Carried(None)
            | Cause::NoLoop
            | Cause::Uncounted
    )
}

/// Whether the value that a variable has before an iteration is only ever passed on: it has no upward-exposed use.
fn is_never_read(function: &Function, number: usize, input: &Input) -> bool {
    let first = input_name(number);
    let mut pending = vec![&first];
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop() {
        let users = function
            .instructions()
            .filter(|&(site, it)| it.mentions.contains(name) && seen.insert((site, name)));
        for (_, user) in users {
            match &user.op {
                Op::Select { condition, .. } if condition.local() == Some(name) => return false,
                Op::Phi { .. } | Op::Select { .. } => pending.extend(&user.result),
                // A `bool` is carried as one bit.
                Op::Cast { .. } | Op::Compare { .. } if input.is_bool() && *name == first => {
                    pending.extend(&user.result)
                }
                _ if user.calls(RESULT) => {}
                _ => return false,
            }
        }
    }
    true
}
