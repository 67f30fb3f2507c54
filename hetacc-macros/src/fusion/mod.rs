//! Makes one more loop out of adjacent ones, whose body is theirs in turn.
//!
//! That loop is read and compiled like any other, and the runtime tries it before its parts. Where
//! its iterations are independent, no part needs another iteration of an earlier part, so the order
//! of the source and that of the fused loop give the same results.

mod borrows;
mod headers;
mod merge;
mod rules;

use crate::emit::{Generics, Loop};
use crate::errors::Errors;
use crate::model::{Context, Model};
use crate::syntax::Body;
use merge::Merged;
use std::collections::HashSet;
use std::ptr::from_ref;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Stmt};

/// Each part needs registers, and each longer run is read once more.
const MOST_PARTS: usize = 8;

/// Adjacent loops, and the one that does the work of all.
pub(crate) struct Group<'a> {
    pub(crate) parts: &'a [Loop<'a>],
    pub(crate) fused: Loop<'a>,
}

/// Gives `then` the groups among a function's loops. Their numbers start at `first_number`.
pub(crate) fn with_groups<'a, T>(
    loops: &'a [Loop<'a>],
    (generics, first_number): (&Generics, usize),
    then: impl FnOnce(&[Group<'_>]) -> T,
) -> T {
    let neighbours = Neighbours::among(loops);
    let (mut runs, mut rest) = (Vec::new(), loops);
    while !rest.is_empty() {
        let longest = longest_run(rest, &neighbours, generics, first_number + runs.len());
        rest = &rest[longest.as_ref().map_or(1, |merged| merged.parts.len())..];
        runs.extend(longest);
    }
    let bodies: Vec<_> = runs.iter().map(Merged::body).collect();
    let groups = runs.iter().zip(&bodies).filter_map(|(merged, body)| {
        Some(Group {
            parts: merged.parts,
            fused: read(merged, body, generics)?,
        })
    });
    then(&groups.collect::<Vec<_>>())
}

/// Takes in one loop after another, until the next does not fit.
fn longest_run<'a>(
    loops: &'a [Loop<'a>],
    neighbours: &Neighbours,
    generics: &Generics,
    number: usize,
) -> Option<Merged<'a>> {
    let (mut longest, mut reads) = (None, rules::Reads::of(&loops[0].model));
    for len in 2..=loops.len().min(MOST_PARTS) {
        let parts = &loops[..len];
        if !neighbours.are(&parts[len - 2], &parts[len - 1]) || !rules::may_fuse(parts) {
            break;
        }
        let merged = Merged::of(parts, number);
        let longer = read(&merged, &merged.body(), generics)
            .filter(|fused| rules::is_faithful(fused, parts))
            .map(|fused| rules::Reads::of(&fused.model));
        match longer {
            Some(longer) if !longer.exceed(&reads) => (longest, reads) = (Some(merged), longer),
            _ => break,
        }
    }
    longest
}

/// `None` if it would be a mistake to write such a loop.
fn read<'a>(merged: &'a Merged<'a>, body: &'a Body<'a>, generics: &Generics) -> Option<Loop<'a>> {
    let (first, mut errors) = (&merged.parts[0], Errors::default());
    let cx = Context {
        body,
        clauses: &merged.marked.clauses,
        number: merged.number,
        facts: &merged.facts,
        ..first.cx
    };
    let model = Model::read(cx, &mut errors)?;
    let generics = generics.of_loop(&merged.marked, body, &model, &mut errors);
    let later = merged.parts[1..].iter();
    errors.is_empty().then(|| Loop {
        function: first.function,
        marked: &merged.marked,
        cx,
        model,
        generics,
        fused_with: later.map(|part| part.marked).collect(),
    })
}

/// The pairs of loops that are statements in a row.
struct Neighbours(HashSet<[*const Expr; 2]>);

impl Neighbours {
    fn among(loops: &[Loop<'_>]) -> Neighbours {
        let mut neighbours = Neighbours(HashSet::new());
        if let [first, _, ..] = loops {
            neighbours.visit_block(&first.function.block);
        }
        neighbours
    }

    fn are(&self, earlier: &Loop<'_>, later: &Loop<'_>) -> bool {
        (self.0).contains(&[earlier, later].map(|of| from_ref(of.marked.expr)))
    }
}

impl Visit<'_> for Neighbours {
    fn visit_block(&mut self, block: &Block) {
        for pair in block.stmts.windows(2) {
            if let [Stmt::Expr(earlier, _), Stmt::Expr(later, _)] = pair {
                self.0.insert([earlier, later].map(from_ref));
            }
        }
        visit::visit_block(self, block);
    }
}
