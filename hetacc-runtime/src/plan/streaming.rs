//! Out-of-core execution: where a loop's arrays do not fit the device, each chunk's elements pass through a
//! window.

use super::{Chunking, Pipelining};
use std::sync::Arc;

/// Finer chunks take longer to plan than the CPU takes to run the loop.
const MOST_CHUNKS: usize = 1 << 16;
/// An upload, a kernel and a download.
const OVERLAPPING_SLOTS: usize = 3;

pub(crate) struct Streaming {
    pub(crate) chunking: Arc<Chunking>,
    pub(crate) pipelining: Pipelining,
    /// For each array, whether each slot has a window for it. If not, it is on the device whole.
    pub(crate) is_windowed: Vec<bool>,
    /// The device memory that it takes.
    pub(crate) bytes: usize,
}

impl Streaming {
    /// The coarsest chunks from `least` on that fit the budget, with as much overlap as does.
    /// `bytes` gives the size of some elements of an array, and `spans` how many each has in use.
    pub(crate) fn plan(
        chunking: impl Fn(usize) -> Arc<Chunking>,
        least: usize,
        pipelining: Pipelining,
        spans: &[usize],
        bytes: impl Fn(usize, usize) -> usize,
        budget: usize,
    ) -> Option<Streaming> {
        let with = |chunking: &Arc<Chunking>, slots: usize| {
            let sizes = spans.iter().enumerate().map(|(array, &span)| {
                let whole = bytes(array, span);
                let windows = slots * bytes(array, chunking.window(array));
                // Chunks in turn may share what they write, since each sees what the last one left.
                let is_windowed =
                    windows < whole && (slots == 1 || chunking.keeps_writes_apart(array));
                (is_windowed, if is_windowed { windows } else { whole })
            });
            let (is_windowed, sizes): (_, Vec<_>) = sizes.unzip();
            Streaming {
                chunking: Arc::clone(chunking),
                pipelining: pipelining.with_slots(slots),
                is_windowed,
                bytes: sizes.iter().sum(),
            }
        };
        let enough = OVERLAPPING_SLOTS
            .max(pipelining.slots() / 2)
            .min(pipelining.slots());
        let slots =
            |plan: &Option<Streaming>| plan.as_ref().map_or(0, |plan| plan.pipelining.slots());
        let mut count = least;
        let mut best = None;
        let mut coarser = None;
        loop {
            let chunking = chunking(count);
            let mut plans = (slots(&best) + 1..=pipelining.slots())
                .rev()
                .map(|slots| with(&chunking, slots));
            best = plans.find(|plan| plan.bytes <= budget).or(best);
            // What keeps another slot from fitting may not shrink with the chunks.
            let bytes = |chunking: &Arc<Chunking>| with(chunking, slots(&best) + 1).bytes;
            let is_stuck =
                |coarser| count > 2 * enough && bytes(&chunking) >= bytes(&coarser) / 64 * 63;
            let is_finest = chunking.chunks.len() < count || count >= MOST_CHUNKS;
            if slots(&best) >= enough || is_finest || coarser.is_some_and(is_stuck) {
                return best;
            }
            (count, coarser) = (2 * count, Some(chunking));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::chunks::tests::stencil;
    use super::*;

    fn planned(budget: usize) -> Option<Streaming> {
        let chunking = |count| Arc::new(stencil(1 << 14, count));
        let spans = [(1 << 14) + 2, 1 << 14, 10];
        Streaming::plan(
            chunking,
            1,
            Pipelining::DIRECT,
            &spans,
            |_, count| count,
            budget,
        )
    }

    #[test]
    fn chunks_shrink_until_three_fit_beside_the_table() {
        let plan = planned(8000).unwrap();
        assert_eq!(plan.is_windowed, [true, true, false]);
        assert_eq!(
            (plan.chunking.chunks.len(), plan.pipelining.slots()),
            (16, 3)
        );
        assert_eq!(plan.bytes, 3 * (1026 + 1024) + 10);
    }

    #[test]
    fn the_last_resort_is_one_part_at_a_time() {
        assert_eq!(planned(34 + 32 + 10).unwrap().pipelining.slots(), 1);
        assert!(planned(34 + 32 + 9).is_none());
    }
}
