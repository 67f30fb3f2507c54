//! Looks for a shorter program that still fails.

use super::choices::Choices;
use super::program::Program;
use std::collections::HashSet;

/// So many are built at once.
const BATCH: usize = 12;
/// A build takes seconds, so this bounds the time.
const MOST_BATCHES: usize = 40;

/// `first_failure` is given programs, and tells which of them is the first to fail.
pub(super) fn shrink(
    mut failing: Program,
    mut first_failure: impl FnMut(&[Program]) -> Option<usize>,
) -> Program {
    let mut tried = HashSet::new();
    for _ in 0..MOST_BATCHES {
        let simpler = failing.choices.simpler().into_iter();
        let mut batch = Vec::from_iter(
            simpler.map(|tree| Program::new(failing.kind, Choices::replaying(tree))),
        );
        batch.retain(|it| it.source.len() < failing.source.len() && !tried.contains(&it.source));
        batch.sort_by(|a, b| (a.source.len(), &a.source).cmp(&(b.source.len(), &b.source)));
        batch.dedup_by(|a, b| a.source == b.source);
        batch.truncate(BATCH);
        if batch.is_empty() {
            break;
        }
        tried.extend(batch.iter().map(|program| program.source.clone()));
        if let Some(index) = first_failure(&batch) {
            failing = batch.swap_remove(index);
        }
    }
    failing
}

#[test]
fn a_program_shrinks_to_little_more_than_what_makes_it_fail() {
    let fails = |program: &Program| program.source.contains("sort_unstable");
    let simplest = Program::new(
        super::program::source,
        Choices::replaying(Default::default()),
    );
    let excess = |program: &Program| program.source.len() - simplest.source.len();
    let programs = (0..100).map(|seed| Program::new(super::program::source, Choices::seeded(seed)));
    let large = Vec::from_iter(programs.filter(|it| fails(it) && excess(it) > 3000).take(5));
    assert_eq!(large.len(), 5);
    for program in large {
        let shrunk = shrink(program, |batch| batch.iter().position(fails));
        assert!(
            fails(&shrunk) && excess(&shrunk) < 1200,
            "{}",
            shrunk.source
        );
    }
}
