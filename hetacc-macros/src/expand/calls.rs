//! Puts the calls of a function's loops, and of the fused ones, in their places.
//!
//! Invariant: each pass has a closure for each run and each loop, in one order, since a closure's type is only
//! its place among those of its function.

use crate::compile::{Candidate, Compilation};
use crate::edits::Edits;
use crate::function::can_be_outlined;
use crate::outline::{Kept, Outliner, Run};
use crate::syntax::{generated, stays_inside};
use proc_macro2::TokenStream;
use quote::quote;

/// In the IR pass, where nothing runs.
pub(super) fn for_the_compiler(outliner: Outliner<'_>, runs: &[Run], edits: &mut Edits<'_>) {
    let kept = Vec::from_iter(outliner.loops.iter().map(|_| Kept::default()));
    // A header is evaluated only once until its `ndarray` calls are known. That takes another round, which this one must lead to.
    let is_ready = |source| stays_inside(source) || !outliner.function.chains.are_unresolved;
    // One that cannot be a closure has its error already.
    for (number, marked) in outliner
        .loops
        .iter()
        .enumerate()
        .filter(|(_, marked)| can_be_outlined(marked.source) && is_ready(marked.source))
    {
        let attempts = runs
            .iter()
            .filter(|run| run.start == number)
            .map(|run| outliner.attempt(run.clone(), &kept));
        let conditions = marked.conditions();
        let call = outliner.call(number, &kept[number], edits);
        edits.replace(
            marked.expr,
            quote!(#conditions { #(let _ = #attempts;)* #call }),
        );
    }
}

/// `edits` has what the guards need. Returns the sites of the runs that are tried.
pub(super) fn for_the_program(
    outliner: Outliner<'_>,
    compilation: &Compilation,
    candidate: &Candidate,
    kept: &[Kept],
    edits: &mut Edits<'_>,
) -> Vec<u64> {
    let is_tried = |(run, site): &&(Run, u64)| {
        let outputs = compilation.outputs(*site);
        let mut shared = kept[run.clone()]
            .iter()
            .flat_map(|part| part.shared.keys().map(ToString::to_string));
        let takes = |name: &String| {
            let mut compiled = outputs.iter().filter(|it| it.refusal.is_none());
            !outputs.is_empty()
                && compiled.all(|it| it.indirect.contains(name) || it.reduced.contains(name))
        };
        shared.all(|name| takes(&name))
            && compilation.results.fused.contains(site)
            && (outputs.is_empty() || outputs.iter().any(|output| output.refusal.is_none()))
            && !outliner.loops[run.clone()][1..]
                .iter()
                .any(|part| edits.is_wrapped(part.expr))
    };
    let tried = Vec::from_iter(candidate.runs.iter().filter(is_tried));
    let is_done = generated("is_done", 0);
    let attempts = |number: usize| {
        let runs = candidate.runs.iter().filter(|(run, _)| run.start == number);
        TokenStream::from_iter(runs.map(|run| {
            match tried
                .contains(&run)
                .then(|| outliner.attempt(run.0.clone(), kept))
            {
                Some(attempt) => quote!(let #is_done = #attempt;),
                None => quote!(let _ = || ();),
            }
        }))
    };
    for (number, marked) in outliner.loops.iter().enumerate() {
        let conditions = marked.conditions();
        let first = attempts(number);
        let code = match tried.iter().find(|(run, _)| run.contains(&number)) {
            Some((run, _)) if run.start == number => {
                let later = run
                    .clone()
                    .map(|part| (part != number).then(|| attempts(part)));
                let calls = run
                    .clone()
                    .map(|part| outliner.call(part, &kept[part], edits));
                quote!(#first if !#is_done { #(#later #calls)* })
            }
            Some(_) => TokenStream::new(),
            None => first
                .into_iter()
                .chain(outliner.call(number, &kept[number], edits))
                .collect(),
        };
        edits.replace(marked.expr, quote!(#conditions { #code }));
    }
    tried.iter().map(|(_, site)| *site).collect()
}
