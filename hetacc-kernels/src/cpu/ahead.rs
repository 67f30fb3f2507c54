//! Software prefetching, for a loop that reads its arrays in bursts with a tree's arithmetic in between.
//! The processor's own prefetcher stops in those pauses.

const LINE: usize = 64;
/// Enough bytes to cover the latency of memory.
const DISTANCE: usize = 2048;

/// The arrays that a loop likely goes through from first to last, each with the address and the
/// bytes of one iteration's elements. A wrong guess costs only time.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Ahead([(usize, usize); 3]);

impl Ahead {
    /// Guesses from the address and the bytes of what a single loop touches in each array.
    pub fn guess(count: u64, spans: impl Iterator<Item = (usize, usize)>) -> Ahead {
        let mut ahead = Ahead::default();
        let unit_strides = spans.filter_map(|(first, bytes)| {
            let each = (bytes as u64 / count) as usize;
            (1..=LINE).contains(&each).then_some((first, each))
        });
        (ahead.0.iter_mut().zip(unit_strides)).for_each(|(slot, unit_stride)| *slot = unit_stride);
        ahead
    }

    /// Call it before `len` iterations from that counter.
    #[inline(always)]
    pub(super) fn fetch(&self, counter: u64, len: usize) {
        for &(first, each) in self.0.iter().take_while(|(_, each)| *each != 0) {
            let start = first.wrapping_add((counter as usize).wrapping_mul(each));
            for line in 0..len * each / LINE {
                prefetch(start.wrapping_add(DISTANCE + line * LINE));
            }
        }
    }
}

#[inline(always)]
fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which may name any address.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(core::ptr::without_provenance(address));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
