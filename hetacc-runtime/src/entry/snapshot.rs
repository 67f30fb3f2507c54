//! Keeps the old values of what a launch may write, until that is accepted.
//!
//! Each element is copied where it is, on a device or on the host, so nothing crosses the link for this.

use crate::backend::cpu::threads::Pool;
use crate::coherence::{self, Assignment, Coherence, HostArray, Subarray};
use crate::plan::IterationRange;
use crate::support::source::SourceLine;
use hetacc_footprint::Ranges;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

/// What one thread copies at a time.
const PIECE_BYTES: usize = 1 << 19;

pub(super) struct Snapshot {
    saved: Vec<Saved>,
    site: SourceLine,
    /// How much of it the host has had to copy.
    pub(super) bytes_on_host: usize,
}

/// Neighbouring elements of one array.
struct Saved {
    array: usize,
    elements: Range<usize>,
    memory: Box<[MaybeUninit<u8>]>,
    /// If a device may have some.
    coherence: Option<Arc<Coherence>>,
}

impl Snapshot {
    /// Takes one of what `matters` of each array's elements.
    ///
    /// # Safety
    ///
    /// The range is from the plan of a call with these arrays. Those that it writes are borrowed mutably.
    pub(super) unsafe fn take(
        arrays: &[HostArray<'_>],
        range: &IterationRange,
        matters: impl Fn(usize) -> Range<usize>,
        site: SourceLine,
    ) -> Snapshot {
        let mut snapshot = Snapshot {
            saved: Vec::new(),
            site,
            bytes_on_host: 0,
        };
        for (number, array) in arrays.iter().enumerate() {
            // A call that uses a `Vec`'s spare capacity does without its copies.
            let is_on_device = range.spans[number].end <= array.len
                && array
                    .subarray()
                    .is_some_and(|it| !it.coherence.is_only_on_host());
            for elements in range.extents[number].written.within(matters(number)) {
                let mut saved = Saved {
                    array: number,
                    memory: Box::new_uninit_slice(elements.len() * array.element.size()),
                    coherence: is_on_device
                        .then(|| Coherence::new(array.element, None))
                        .flatten(),
                    elements,
                };
                // SAFETY: the state is new, and is abandoned before the memory is freed. The elements are the array's.
                unsafe {
                    if let Some(coherence) = &saved.coherence {
                        coherence.bind(saved.memory.as_mut_ptr().cast(), saved.elements.len());
                    }
                    snapshot.bytes_on_host += saved.exchange(array, false, site);
                }
                snapshot.saved.push(saved);
            }
        }
        snapshot
    }

    /// # Safety
    ///
    /// These are the arrays that it was taken of, and are still borrowed. No launch is using them.
    pub(super) unsafe fn restore(mut self, arrays: &[HostArray<'_>]) {
        for saved in &mut self.saved {
            // SAFETY: by the contract.
            unsafe { saved.exchange(&arrays[saved.array], true, self.site) };
        }
    }
}

impl Saved {
    /// Copies from the array, or back to it. Returns the bytes that the host has copied.
    ///
    /// # Safety
    ///
    /// The array is its own, and is borrowed mutably.
    unsafe fn exchange(
        &mut self,
        array: &HostArray<'_>,
        restores: bool,
        site: SourceLine,
    ) -> usize {
        fn in_order<T>(restores: bool, saved: T, own: T) -> (T, T) {
            if restores { (own, saved) } else { (saved, own) }
        }

        let all = 0..self.elements.len();
        let rest = match (array.subarray(), &self.coherence) {
            (Some(whole), Some(coherence)) => {
                let saved = Subarray {
                    coherence,
                    elements: all,
                };
                let own = Subarray {
                    elements: whole.at(self.elements.clone()),
                    ..whole
                };
                let (to, from) = in_order(restores, saved, own);
                // SAFETY: both have these elements, and nothing else is using either.
                coherence::copy(unsafe { Assignment::new(to, from) }, site)
            }
            (whole, _) => {
                if let Some(whole) = whole {
                    let Range { start, end } = self.elements;
                    whole.open(
                        whole.at(start.min(array.len)..end.min(array.len)),
                        restores,
                        site,
                    );
                }
                Ranges::from(all)
            }
        };
        let size = array.element.size();
        let own = array.raw().origin.wrapping_add(self.elements.start * size);
        let (to, from) = in_order(restores, self.memory.as_mut_ptr().cast(), own);
        for offsets in rest.iter() {
            let start = offsets.start * size;
            // SAFETY: both sides have these elements, which are now the host's.
            unsafe { copy_on_threads(to.add(start), from.add(start), offsets.len() * size) };
        }
        rest.len() * size
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        self.coherence.iter().for_each(Coherence::abandon);
    }
}

/// # Safety
///
/// As for [`std::ptr::copy_nonoverlapping`].
unsafe fn copy_on_threads(to: *mut u8, from: *mut u8, bytes: usize) {
    let [to, from] = [to, from].map(<*mut u8>::expose_provenance);
    Pool::Program.each(0..bytes.div_ceil(PIECE_BYTES) as u32, |piece| {
        let start = piece as usize * PIECE_BYTES;
        let [to, from] =
            [to, from].map(|it| std::ptr::with_exposed_provenance_mut::<u8>(it + start));
        // SAFETY: each piece lies within both, and is one thread's.
        unsafe { to.copy_from_nonoverlapping(from, PIECE_BYTES.min(bytes - start)) };
    });
}
