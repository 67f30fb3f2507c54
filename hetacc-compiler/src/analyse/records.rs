//! Finds the arrays of which each iteration writes several numbers side by side, as the fields of a struct.
//!
//! Neighbouring threads' stores of one field lie apart, and each would fill only a part of a sector of memory.

use super::accesses::Access;
use super::body::Body;
use super::terms::Stride;
use crate::cfg::LoopId;
use crate::ir::{Op, Site, Value};

const WORD_BYTES: i128 = 4;
/// A mask has a bit for each.
const MOST_WORDS: i128 = 32;

/// The words of an array that belong to one iteration, and follow those of the one before.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) words: u32,
    /// The instructions that compute the first store's address, and their result.
    pub(crate) address: (Vec<Site>, Value),
    /// Each store, with the first word that it writes, and a bit for each of its words.
    pub(crate) stores: Vec<(Site, u32, u32)>,
    /// Whether each iteration makes all of them.
    pub(crate) is_certain: bool,
}

/// `level` is the nest's innermost loop. `slice` gives the instructions that compute an address from the nest's counters.
pub(super) fn find(
    body: &Body<'_>,
    accesses: &[Access],
    level: LoopId,
    slice: impl Fn(&Value) -> Option<Vec<Site>>,
) -> Vec<Record> {
    let record = |array: usize| {
        let all = accesses.iter().filter(|it| it.array == array);
        let writes = Vec::from_iter(all.clone().filter(|it| it.writes));
        let first = writes.first()?;
        let Stride::Constant(stride) = first.index.as_ref()?.stride(level) else {
            return None;
        };
        let bytes = stride * i128::from(first.unit);
        let spans = writes.iter().map(|write| {
            let Op::Store { ty, .. } = &body.function[write.site].op else {
                return None;
            };
            let start = write
                .distance_from(first)
                .filter(|_| write.within == Some(level) && write.address.is_some())?;
            let span = [start, start + i128::from(ty.bytes())];
            span.iter()
                .all(|it| it % WORD_BYTES == 0)
                .then(|| span.map(|it| it / WORD_BYTES))
        });
        let spans = spans.collect::<Option<Vec<_>>>()?;
        let lowest = spans.iter().map(|[start, _]| *start).min()?;
        let words = bytes / WORD_BYTES;
        // The stores are made once the iteration has ended.
        let element_bytes = body.captures.arrays[array].element_bytes;
        let is_early = |read: &Access| {
            let is_seen = |write: &&Access| {
                write.may_share_a_field(read, element_bytes)
                    && body.may_precede(write.site, read.site, level)
            };
            !writes.iter().any(is_seen)
        };
        let suits = i128::from(first.unit) % WORD_BYTES == 0
            && (2..=MOST_WORDS).contains(&words)
            && spans.iter().all(|[_, end]| end - lowest <= words)
            && spans.iter().any(|span| *span != spans[0])
            && !first.wraps()
            && all.filter(|it| !it.writes).all(is_early);
        suits.then_some(())?;
        let address = first.address.clone()?;
        let stores = writes.iter().zip(spans).map(|(write, [start, end])| {
            (
                write.site,
                (start - lowest) as u32,
                (((1 << (end - start)) - 1) << (start - lowest)) as u32,
            )
        });
        let latch = body.cfg.loops[level].latch;
        Some(Record {
            words: words as u32,
            address: (slice(&address)?, address),
            stores: stores.collect(),
            is_certain: writes
                .iter()
                .all(|it| body.cfg.dominates(it.site.block, latch)),
        })
    };
    (0..body.captures.arrays.len()).filter_map(record).collect()
}
