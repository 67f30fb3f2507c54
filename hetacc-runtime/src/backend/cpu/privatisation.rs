//! Privatisation on the CPU: a part updates its own copy of a small `atomic` array with plain instructions,
//! and merges that afterwards.

use crate::description::Privatised;
use hetacc_kernels::frame::RawArray;

/// A copy stays in a core's own cache.
const MOST_BYTES: usize = 512 << 10;

/// The arrays of which each part of a call has a copy, each with its size in bytes.
pub(crate) struct Copies<'a>(Vec<(&'a Privatised, usize)>);

impl<'a> Copies<'a> {
    /// Merging a number costs as much as one atomic update, so a part must have more iterations.
    pub(crate) fn choose(
        all: &'a [Privatised],
        bytes_of: impl Fn(usize) -> usize,
        part_bits: u32,
    ) -> Self {
        let worthwhile = all
            .iter()
            .filter(|privatised| privatised.checked_at.is_none())
            .filter_map(|privatised| {
                let bytes = bytes_of(privatised.array);
                let fits = bytes <= MOST_BYTES && privatised.array < u32::BITS as usize;
                (fits && (bytes / privatised.size) >> part_bits == 0).then_some((privatised, bytes))
            });
        Copies(worthwhile.collect())
    }

    pub(crate) const fn none() -> Self {
        Copies(Vec::new())
    }

    /// Lends `run` the arrays with fresh copies among them and a bit for each, and merges those.
    ///
    /// # Safety
    ///
    /// These are the host's arrays that the copies were chosen for, and a loop is running on them.
    pub(super) unsafe fn lend(&self, shared: &[RawArray], run: impl FnOnce(&[RawArray], u32)) {
        if self.0.is_empty() {
            return run(shared, 0);
        }
        let fresh = |&(privatised, bytes): &(&Privatised, usize)| {
            vec![privatised.identity; bytes.div_ceil(8)]
        };
        let mut copies: Vec<_> = self.0.iter().map(fresh).collect();
        let mut arrays = shared.to_vec();
        let mut private = 0;
        for ((privatised, _), copy) in self.0.iter().zip(&mut copies) {
            arrays[privatised.array].origin = copy.as_mut_ptr().cast();
            private |= 1 << privatised.array;
        }
        run(&arrays, private);
        for (&(privatised, bytes), copy) in self.0.iter().zip(&copies) {
            // SAFETY: the copy has the array's size, and the loop uses that only atomically.
            unsafe {
                (privatised.merge)(
                    privatised,
                    copy,
                    shared[privatised.array].origin,
                    bytes / privatised.size,
                )
            };
        }
    }
}
