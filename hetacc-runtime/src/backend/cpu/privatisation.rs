//! Privatisation on the CPU: a part updates its own copy of a small `atomic` array with plain instructions,
//! and merges that afterwards.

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
            .filter(|gathered| gathered.checked_at.is_none())
            .filter_map(|gathered| {
                let bytes = bytes_of(gathered.array);
                let fits = bytes <= MOST_BYTES && gathered.array < u32::BITS as usize;
                (fits && (bytes / gathered.size) >> part_bits == 0).then_some((gathered, bytes))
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
        let fresh =
            |&(gathered, bytes): &(&Gathered, usize)| vec![gathered.identity; bytes.div_ceil(8)];
        let mut copies: Vec<_> = self.0.iter().map(fresh).collect();
        let mut arrays = shared.to_vec();
        let mut private = 0;
        for ((gathered, _), copy) in self.0.iter().zip(&mut copies) {
            arrays[gathered.array].origin = copy.as_mut_ptr().cast();
            private |= 1 << gathered.array;
        }
        run(&arrays, private);
        for (&(gathered, bytes), copy) in self.0.iter().zip(&copies) {
            // SAFETY: the copy has the array's size, and the loop uses that only atomically.
            unsafe {
                (gathered.merge)(
                    gathered,
                    copy,
                    shared[gathered.array].origin,
                    bytes / gathered.size,
                )
            };
        }
    }
}
