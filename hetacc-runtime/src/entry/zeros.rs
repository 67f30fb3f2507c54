//! The words of a temporary shadow. A device makes its own zeros, and the host's pages then cost nothing.

use super::captures;
use crate::backend::Slot;
use crate::coherence::{Coherence, HostArray, Subarray};
use crate::description::Shadow;
use crate::support::source::SourceLine;
use memmap2::MmapMut;
use std::sync::Arc;

pub(super) struct Zeros {
    coherence: Arc<Coherence>,
    pages: MmapMut,
}

impl Zeros {
    /// Has a shadow be so many. `None` if there is no room for them.
    pub(super) fn lend(
        len: usize,
        shadow: &Shadow,
        arrays: &mut [HostArray<'_>],
        values: &mut [Slot],
    ) -> Option<Zeros> {
        let array = &mut arrays[shadow.array];
        let mut pages = MmapMut::map_anon(len.max(1).checked_mul(size_of::<u64>())?).ok()?;
        let first = pages.as_mut_ptr();
        let coherence = Coherence::new(array.element, None)?;
        // SAFETY: the state is new, and is abandoned before the pages are unmapped.
        unsafe { coherence.bind(first, len) };
        coherence.lock().note_uniform(0..len);
        *array = HostArray {
            len,
            capacity: len,
            coherence: Some((coherence.clone(), 0)),
            ..array.detached(first)
        };
        captures::set(&mut values[shadow.length], len);
        Some(Zeros { coherence, pages })
    }

    /// Brings so many of the first to the host, after the call.
    pub(super) fn first(&mut self, len: usize, site: SourceLine) -> &[u64] {
        let elements = 0..self.coherence.len();
        assert!(len <= elements.end);
        Subarray {
            coherence: &self.coherence,
            elements,
        }
        .open(0..len, false, site);
        // SAFETY: the pages are aligned, and the host now has these words. No call is using them while this is borrowed.
        unsafe { std::slice::from_raw_parts(self.pages.as_ptr().cast(), len) }
    }
}

impl Drop for Zeros {
    fn drop(&mut self) {
        Coherence::abandon(&self.coherence);
    }
}
