//! Copies of `atomic` arrays that are merged afterwards: a device's, or a part's own of a small one,
//! which it updates with plain instructions.

use crate::description::Gathered;
use hetacc_kernels::frame::RawArray;

/// A copy stays in a core's own cache.
const MOST_BYTES: usize = 512 << 10;

/// The arrays of which each part of a call has a copy, each with its size in bytes.
pub(crate) struct Copies<'a>(Vec<(&'a Gathered, usize)>);

impl<'a> Copies<'a> {
    /// Merging a number costs as much as one atomic update, so a part must have more iterations.
    pub(crate) fn choose(
        all: &'a [Gathered],
        bytes_of: impl Fn(usize) -> usize,
        part_bits: u32,
    ) -> Self {
        let worthwhile = all
            .iter()
            .filter(|own| own.checked_at.is_none())
            .filter_map(|own| {
                let bytes = bytes_of(own.array);
                let fits = bytes <= MOST_BYTES && own.array < u32::BITS as usize;
                (fits && (bytes / own.size) >> part_bits == 0).then_some((own, bytes))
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
        let fresh = |&(own, bytes): &(&Gathered, usize)| vec![own.identity; bytes.div_ceil(8)];
        let mut copies: Vec<_> = self.0.iter().map(fresh).collect();
        let mut arrays = shared.to_vec();
        let mut private = 0;
        for ((own, _), copy) in self.0.iter().zip(&mut copies) {
            arrays[own.array].origin = copy.as_mut_ptr().cast();
            private |= 1 << own.array;
        }
        run(&arrays, private);
        for (&(own, bytes), copy) in self.0.iter().zip(&copies) {
            // SAFETY: the copy has the array's size, and the loop uses that only atomically.
            unsafe { (own.merge)(own, copy, shared[own.array].origin, bytes / own.size) };
        }
    }
}
