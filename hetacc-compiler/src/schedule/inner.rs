//! How the serial loops inside an iteration run.

use super::strides::{self, SHORT_BODY};
use super::{Shape, Work};
use crate::analyse::{Analysis, Element, Inner, Stride};
use crate::ir::BlockId;
use hetacc_kernels::cpu::MOST_CARRIED_BYTES;

/// A jammed thread's rows and columns, where an iteration carries just four bytes, and where it carries more.
const SIDES: [usize; 2] = [8, 4];

/// What runs the steps of an inner loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Steps {
    AsWritten,
    /// One thread, which loads for several steps at once.
    Batches,
    /// One thread, which plays all lanes of its reductions.
    Lanes,
    /// The threads of a group, which share those lanes.
    Spread,
}

/// What a block loads for the one inner loop of its iterations.
#[derive(Debug)]
pub(crate) struct Jam {
    /// What a row reads alike in all its columns, and what a column does in all its rows. Each is a position
    /// among the loop's direct loads.
    pub(crate) lines: [Vec<usize>; 2],
    /// For each of the two, whether neighbouring steps read neighbouring elements.
    pub(crate) run: [bool; 2],
}

impl Steps {
    /// For a thread that has the iteration to itself.
    pub(crate) fn alone(inner: &Inner, may_hoist: bool) -> Steps {
        match inner.folds {
            Some(_) => Steps::Lanes,
            None if may_hoist && !inner.hoisting.direct.elements.is_empty() => Steps::Batches,
            None => Steps::AsWritten,
        }
    }
}

/// All threads of a group run an iteration up to the block that this gives, so nothing before that may write.
pub(super) fn spread(analysis: &Analysis) -> Option<(Vec<Steps>, BlockId)> {
    let cfg = &analysis.cfg;
    let level = &analysis.levels[analysis.levels.len() - 1];
    let is_shared =
        |inner: &Inner| inner.folds.is_some() && inner.is_before_writes && !inner.uses_stack;
    let last = analysis.inner.iter().rfind(|inner| is_shared(inner))?;
    let mut later = cfg
        .order
        .iter()
        .copied()
        .skip_while(|&block| block != last.header);
    let alone_from = later.find(|&block| {
        cfg.loop_of[block] == Some(level.id) && cfg.dominates(block, level.latch.block)
    })?;
    let writes = analysis
        .accesses
        .iter()
        .filter(|access| access.writes)
        .map(|access| access.site);
    let in_memory = analysis
        .reductions
        .iter()
        .filter(|it| it.fold.is_wide() || it.count.is_some());
    let mut effects = writes.chain(
        in_memory
            .flat_map(|it| &it.updates)
            .map(|update| update.site),
    );
    let has_small_totals = analysis.reductions.iter().all(|it| it.count.is_none());
    let steps = analysis.inner.iter().map(|inner| {
        if is_shared(inner) {
            Steps::Spread
        } else {
            Steps::alone(inner, true)
        }
    });
    (has_small_totals && effects.all(|site| cfg.dominates(alone_from, site.block)))
        .then(|| (steps.collect(), alone_from))
}

/// The first inner loop, if an iteration can stop before it and start again after it.
fn divisible(analysis: &Analysis) -> Option<&Inner> {
    let inner = analysis
        .inner
        .first()
        .filter(|inner| inner.id == analysis.levels.len())?;
    let mut updates = analysis.reductions.iter().flat_map(|it| &it.updates);
    let suits = inner.is_certain
        && inner.is_before_writes
        && inner.is_short
        && inner.folds.is_none()
        && !inner.states.is_empty()
        && !analysis.can_panic
        && !analysis.uses_stack
        && updates.all(|update| analysis.cfg.dominates(inner.exit.1, update.site.block));
    suits.then_some(inner)
}

/// Whether neighbouring iterations on a CPU take turns in their first inner loop.
pub(crate) fn turns(analysis: &Analysis) -> bool {
    let innermost = analysis.levels[analysis.levels.len() - 1].id;
    divisible(analysis).is_some_and(|inner| {
        let bytes: u64 = inner
            .states
            .iter()
            .map(|state| state.ty.bytes().next_power_of_two().max(8))
            .sum();
        let has_equal_steps = inner
            .varies_with
            .as_ref()
            .is_some_and(|loops| !loops.contains(&innermost));
        has_equal_steps && bytes <= MOST_CARRIED_BYTES as u64 && !analysis.is_ordered()
    })
}

pub(super) fn jam(analysis: &Analysis) -> Option<(Shape, Jam)> {
    let inner =
        divisible(analysis).filter(|_| analysis.cfg.loops.len() == analysis.levels.len() + 1)?;
    let across = strides::across(analysis);
    let down = strides::down(analysis, across);
    // At an edge a jammed block moves back across, which must not take it out of its chunk.
    let [across, down] = if across == 0 {
        [down, across]
    } else {
        [across, down]
    };
    let stride = |element: &Element, id| Some(element.index.as_ref()?.stride(id));
    let elements = &inner.hoisting.direct.elements;
    let mut jam = Jam {
        lines: Default::default(),
        run: [false; 2],
    };
    for (position, element) in elements.iter().enumerate() {
        let stays =
            |level: usize| stride(element, analysis.levels[level].id) == Some(Stride::Constant(0));
        if let Some(list) = [across, down].into_iter().position(stays) {
            jam.lines[list].push(position);
            jam.run[list] |= matches!(stride(element, inner.id), Some(Stride::Constant(by)) if by.unsigned_abs() == element.units.into());
        }
    }
    let bytes: u64 = inner.states.iter().map(|state| state.ty.bytes()).sum();
    let side = SIDES[usize::from(bytes > 4)];
    let suits = inner.varies_with.as_ref().is_some_and(Vec::is_empty)
        && inner.states.len() <= 2
        && bytes <= 16
        && analysis.size <= SHORT_BODY / 2
        && jam.lines.iter().any(|list| !list.is_empty());
    suits.then_some((
        Shape::Tiles {
            across,
            down,
            rows: side,
            columns: side,
            work: Work::Jammed,
        },
        jam,
    ))
}
