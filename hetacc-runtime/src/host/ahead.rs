//! Fetches arrays ahead of a loop that reads them in bursts, with a tree's arithmetic in between.
//! The processor's own prefetcher stops in those pauses.

use crate::capture::HostArray;
use std::ops::Range;

const LINE: usize = 64;
/// Enough bytes to cover the latency of memory.
const DISTANCE: usize = 2048;

/// The arrays that a loop likely goes through from first to last, each with the address and the
/// bytes of one iteration's elements. A wrong guess costs only time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ahead([(usize, usize); 3]);

impl Ahead {
    /// Guesses from the elements that a nest with these counts touches.
    pub(crate) fn guess(counts: &[u64], arrays: &[HostArray<'_>], spans: &[Range<usize>]) -> Ahead {
        let (&[count], mut ahead) = (counts, Ahead::default()) else {
            return Ahead::default();
        };
        let streams = arrays.iter().zip(spans).filter_map(|(array, span)| {
            let size = array.element.size();
            let each = (span.len() as u64 / count) as usize * size;
            let first = array.first.addr() + span.start * size;
            (1..=LINE).contains(&each).then_some((first, each))
        });
        (ahead.0.iter_mut().zip(streams)).for_each(|(slot, stream)| *slot = stream);
        ahead
    }

    /// Call it before `len` iterations from that counter.
    #[cfg_attr(optimised, inline(always))]
    pub(super) fn fetch(&self, counter: u64, len: usize) {
        for &(first, each) in self.0.iter().take_while(|(_, each)| *each != 0) {
            let start = first.wrapping_add((counter as usize).wrapping_mul(each));
            for line in 0..len * each / LINE {
                prefetch(start.wrapping_add(DISTANCE + line * LINE));
            }
        }
    }
}

#[cfg_attr(optimised, inline(always))]
fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which may name any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
