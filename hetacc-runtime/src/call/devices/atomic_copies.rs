//! Each device's own copies of the `atomic` arrays that several update. The host merges them.

use super::Call;
use crate::coherence::HostArray;
use crate::description::Privatised;
use crate::panic::{Panic, PanicLocation};

/// The arrays as each of some devices sees them.
#[derive(Default)]
pub(super) struct AtomicCopies<'a> {
    pub(super) arrays: Vec<Vec<HostArray<'a>>>,
    merged: Vec<Merged>,
}

struct Merged {
    privatised: &'static Privatised,
    seed: Vec<u64>,
    copies: Vec<Vec<u64>>,
}

/// Brings the arrays to the host that are `merged` or `detached`. Each device gets a copy of the
/// first kind, and share the host's own elements of the second.
pub(super) fn make<'a>(
    call: Call<'a>,
    devices: usize,
    merged: &[usize],
    detached: &[usize],
) -> AtomicCopies<'a> {
    let mut atomic_copies = AtomicCopies::default();
    if merged.is_empty() && detached.is_empty() {
        return atomic_copies;
    }
    let again = |_| call.arrays.iter().map(HostArray::again).collect();
    atomic_copies.arrays = (0..devices).map(again).collect();
    for &array in merged.iter().chain(detached) {
        let host_array = &call.arrays[array];
        call.download_operand(array);
        let Some(privatised) = call.privatised(array).filter(|_| merged.contains(&array)) else {
            (atomic_copies.arrays.iter_mut())
                .for_each(|arrays| arrays[array] = host_array.detached(host_array.first));
            continue;
        };
        // The copies are of the whole array, which is borrowed mutably.
        if let Some(subarray) = host_array.subarray() {
            subarray.open(subarray.elements.clone(), true, call.marked.site());
        }
        // SAFETY: the array is on the host.
        let seed = unsafe { privatised.seed(host_array.first, host_array.bytes()) };
        let mut copies = vec![seed.clone(); devices];
        for (arrays, copy) in atomic_copies.arrays.iter_mut().zip(&mut copies) {
            arrays[array] = host_array.detached(copy.as_mut_ptr().cast());
        }
        atomic_copies.merged.push(Merged {
            privatised,
            seed,
            copies,
        });
    }
    atomic_copies
}

impl AtomicCopies<'_> {
    pub(super) fn has_copies(&self) -> bool {
        !self.merged.is_empty()
    }

    /// Returns the panic of a checked sum that overflows.
    ///
    /// # Safety
    ///
    /// It was made of this request, and no work uses the copies any more.
    pub(super) unsafe fn merge(&self, call: Call<'_>) -> Option<Panic> {
        self.merged.iter().find_map(
            |Merged {
                 privatised,
                 seed,
                 copies,
             }| {
                let array = &call.arrays[privatised.array];
                // SAFETY: by the contract, and the array is on the host since it was copied.
                let apply = |copy: &Vec<u64>| unsafe {
                    privatised.apply([seed, copy], array.first, array.bytes())
                };
                let message = copies.iter().try_for_each(apply).err()?;
                let file = call.marked.file.to_owned();
                Some(Panic {
                    payload: Box::new(message),
                    place: privatised.checked_at.map(|line| PanicLocation {
                        file,
                        line,
                        column: 1,
                    }),
                })
            },
        )
    }
}
