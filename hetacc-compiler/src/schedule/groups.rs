//! Whether several threads run each iteration together, and share the steps of its inner loops.

use super::inner::Steps;
use crate::analyse::{Access, Analysis, Inner, Sharing};
use crate::ir::{BlockId, Site};
use hetacc_kernels::frame::WARP_LANES;

/// The threads that share a short loop, if all loops are marked reductions, and if not.
const NARROW: [usize; 2] = [4, 8];
/// The same along rows, where one warp runs all recurrences, and those are light. Half a warp loads from half as many cache lines.
const SERVED: usize = 16;

/// With their padding, a loop's variables then fit a thread's share of the room.
const MOST_EXCHANGED_BYTES: u64 = 16;

/// So many fit a slot for operands.
const MOST_SERVED_BYTES: u64 = 32;

/// What the threads of a group do.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grouping {
    /// For each of the analysis's inner loops.
    pub(crate) steps: Vec<Steps>,
    /// The block from which only one thread goes on.
    pub(crate) alone_from: BlockId,
    /// The writes before that which lie in no shared loop. One thread makes them, while the others wait.
    pub(crate) lone_writes: Vec<Site>,
    /// Whether the one that goes on may write what the others have read.
    pub(crate) overwrites: bool,
    /// Whether a thread may read what another has written.
    pub(crate) shares_writes: bool,
    /// Whether it has a marked reduction, whose lanes one thread would be slow to play.
    pub(super) is_required: bool,
    /// The size of a smaller group than a warp, if that may serve too.
    pub(super) narrow: Option<usize>,
    /// Whether that has one thread of each warp of a block, so that a warp's threads are in neighbouring iterations.
    pub(super) spans_warps: bool,
    /// Whether data decides how long an iteration takes, so that the small groups of a warp join for a long one.
    pub(crate) is_balanced: bool,
    /// Whether all of a block's groups come to each recurrence, and one thread could run that for any of them.
    can_be_served: bool,
    /// Whether they also come to all other barriers.
    is_in_step: bool,
    /// If several groups can share each loop, the most that a segment's totals take.
    pub(crate) split_bytes: Option<u64>,
    /// What the runtime needs to know to choose.
    pub(crate) is_along_rows: bool,
    pub(crate) has_recurrence: bool,
    pub(crate) loops: usize,
}

impl Grouping {
    /// Whether one warp runs the recurrences of a block with such groups, in a nest of this depth.
    pub(crate) fn is_served(&self, size: usize, spans_warps: bool, depth: usize) -> bool {
        // The serving warp needs all its lanes, and only at the end of a single loop does padding take none that have work.
        let has_lanes = if spans_warps {
            self.is_in_step
        } else {
            size == WIDE || depth == 1
        };
        self.has_recurrence && self.can_be_served && has_lanes
    }
}

pub(super) const WIDE: usize = WARP_LANES as usize;

/// `None` where a group could gain nothing, or would do an iteration's effects more than once.
pub(super) fn grouping(analysis: &Analysis) -> Option<Grouping> {
    let is_marked = |inner: &Inner| inner.folds.is_some() && inner.sharing.is_some();
    of_all(analysis)
        .or_else(|| sharing(analysis, &is_marked))
        .or_else(|| {
            sharing(analysis, &|inner| {
                is_marked(inner) && inner.is_before_writes
            })
        })
}

/// Each thread of a group would run any other loop in full.
fn of_all(analysis: &Analysis) -> Option<Grouping> {
    let cfg = &analysis.cfg;
    let shared = || analysis.inner.iter().filter(|it| it.sharing.is_some());
    let mut innermost = (analysis.levels.len()..cfg.loops.len())
        .filter(|&id| cfg.children(Some(id)).next().is_none());
    let are_shared =
        innermost.all(|id| shared().any(|inner| cfg.contains(inner.id, cfg.loops[id].header)));
    let level = analysis.levels[analysis.levels.len() - 1].id;
    // What an unrolled loop reads again and again stays in one thread's registers.
    let gains =
        |it: &Inner| it.walk.moves && (!it.is_unrolled || cfg.loops[it.id].parent == Some(level));
    (are_shared && shared().any(|it| gains(it) || it.folds.is_some()))
        .then(|| sharing(analysis, &|inner| inner.sharing.is_some()))?
}

fn sharing(analysis: &Analysis, is_shared: &dyn Fn(&Inner) -> bool) -> Option<Grouping> {
    let cfg = &analysis.cfg;
    let level = &analysis.levels[analysis.levels.len() - 1];
    let shared = Vec::from_iter(analysis.inner.iter().filter(|it| is_shared(it)));
    let last = shared.last()?;
    let mut later = cfg
        .order
        .iter()
        .copied()
        .skip_while(|&block| block != last.header);
    let alone_from = later.find(|&block| {
        cfg.loop_of[block] == Some(level.id) && cfg.dominates(block, level.latch.block)
    })?;
    let is_early = |site: &Site| !cfg.dominates(alone_from, site.block);
    let loop_of = |site: &Site| {
        analysis
            .inner
            .iter()
            .find(|inner| cfg.contains(inner.id, site.block))
    };
    let writes = analysis
        .accesses
        .iter()
        .filter(|it| it.writes)
        .map(|it| it.site);
    let writes = Vec::from_iter(writes.filter(is_early));
    let in_memory = analysis.reductions.iter().filter(|it| it.fold.is_wide());
    let can_be_shared = writes.iter().filter_map(loop_of).all(is_shared)
        && analysis.reductions.iter().all(|it| it.count.is_none())
        && !in_memory
            .flat_map(|it| &it.updates)
            .any(|update| is_early(&update.site));
    let steps = analysis.inner.iter().map(|inner| match is_shared(inner) {
        true => Steps::Spread,
        false => Steps::alone(inner, true),
    });
    let are_marked = shared.iter().all(|it| it.folds.is_some());
    let is_along_rows = shared.iter().any(|it| it.walk.is_along_rows);
    // Such groups all wait at one barrier, and cannot tell that a thread has panicked.
    let spans_warps = !is_along_rows
        && !analysis.can_panic
        && analysis.reductions.is_empty()
        && shared.iter().all(|it| {
            it.states.iter().map(|state| state.ty.bytes()).sum::<u64>() <= MOST_EXCHANGED_BYTES
        });
    let lone_writes = Vec::from_iter(
        writes
            .iter()
            .copied()
            .filter(|site| loop_of(site).is_none()),
    );
    // An iteration is run up to its first loop once more, to learn that loop's count.
    let first = shared[0];
    let is_balanced = first.varies_with.is_none()
        && first.id == analysis.levels.len()
        && first.is_certain
        && writes
            .iter()
            .all(|site| cfg.dominates(first.header, site.block))
        && !spans_warps
        && lone_writes.is_empty()
        && !analysis.has_fallible_calls
        && analysis.index_checks.is_empty()
        && analysis.reductions.is_empty()
        && analysis.scratch.is_empty();
    let is_in_shared = |site: &Site| loop_of(site).is_some_and(is_shared);
    let is_repeatable = |read: &Access| {
        let mut writes = analysis
            .accesses
            .iter()
            .filter(|it| it.writes && it.array == read.array);
        !is_early(&read.site) || is_in_shared(&read.site) || writes.all(|it| !is_early(&it.site))
    };
    let can_be_split = |it: &&Inner| {
        matches!(it.sharing, Some(Sharing::Folds(_)))
            && cfg.loops[it.id].parent == Some(level.id)
            && !it.may_come_round
    };
    let splits = shared.iter().all(can_be_split)
        && shared.iter().any(|it| it.may_be_long())
        && analysis.accesses.iter().all(is_repeatable)
        && lone_writes.is_empty()
        && !analysis.can_panic
        && analysis.reductions.is_empty()
        && analysis.scratch.is_empty();
    let total_bytes = shared.iter().map(|it| it.state_bytes().next_power_of_two());
    let is_uniform = analysis.is_uniform.iter().all(|&it| it);
    let is_reached = |it: &&Inner| it.varies_with.is_some() && (it.is_certain || is_uniform);
    let recurrences = || {
        shared.iter().filter_map(|it| match &it.sharing {
            Some(Sharing::Recurrence(recurrence)) => Some((it, recurrence)),
            _ => None,
        })
    };
    let can_be_served = recurrences().all(|(inner, recurrence)| {
        let bytes = inner.state_bytes();
        is_reached(inner) && recurrence.is_alike_in_all && bytes <= MOST_SERVED_BYTES
    }) && !is_balanced
        && !analysis.can_panic
        && analysis.reductions.is_empty();
    can_be_shared.then(|| Grouping {
        can_be_served,
        is_in_step: is_uniform
            || lone_writes.is_empty()
                && shared.iter().all(|it| is_reached(it) && it.folds.is_none()),
        split_bytes: total_bytes
            .max()
            .filter(|&bytes| splits && bytes <= MOST_EXCHANGED_BYTES),
        spans_warps,
        is_balanced,
        steps: steps.collect(),
        alone_from,
        lone_writes,
        overwrites: analysis
            .accesses
            .iter()
            .any(|it| is_early(&it.site) && analysis.is_written(it.array)),
        shares_writes: !writes.is_empty(),
        is_required: shared.iter().any(|it| it.folds.is_some()),
        narrow: shared
            .iter()
            .all(|it| it.is_short || it.folds.is_none())
            .then_some(
                match can_be_served
                    && !spans_warps
                    && analysis.levels.len() == 1
                    && recurrences().next().is_some()
                    && recurrences().all(|(_, it)| it.is_light())
                {
                    true => SERVED,
                    false => NARROW[usize::from(spans_warps || !are_marked)],
                },
            ),
        is_along_rows,
        has_recurrence: recurrences().next().is_some(),
        loops: shared.len(),
    })
}
