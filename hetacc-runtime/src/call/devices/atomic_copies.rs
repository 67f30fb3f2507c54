//! Each device's own copies of the `atomic` arrays that several update. The host merges them.

use super::Request;
use crate::description::Gathered;
use crate::panic::{Panic, Place};
use crate::store::HostArray;

/// The arrays as each of some devices sees them.
#[derive(Default)]
pub(super) struct Apart<'a> {
    pub(super) arrays: Vec<Vec<HostArray<'a>>>,
    merged: Vec<Merged>,
}

struct Merged {
    of: &'static Gathered,
    seed: Vec<u64>,
    copies: Vec<Vec<u64>>,
}

impl<'a> Request<'a> {
    /// Brings the arrays home that are `merged` or `detached`. So many devices each get a copy of the
    /// first kind, and share the host's own elements of the second.
    pub(super) fn apart(self, devices: usize, merged: &[usize], detached: &[usize]) -> Apart<'a> {
        let mut apart = Apart::default();
        if merged.is_empty() && detached.is_empty() {
            return apart;
        }
        let again = |_| self.arrays.iter().map(HostArray::again).collect();
        apart.arrays = (0..devices).map(again).collect();
        for &array in merged.iter().chain(detached) {
            let own = &self.arrays[array];
            self.bring_one_home(array);
            let Some(of) = self.gathered(array).filter(|_| merged.contains(&array)) else {
                (apart.arrays.iter_mut())
                    .for_each(|arrays| arrays[array] = own.detached(own.first));
                continue;
            };
            // The copies are of the whole array, which is borrowed mutably.
            if let Some(part) = own.part() {
                part.open(part.elements.clone(), true, self.marked.site());
            }
            // SAFETY: the array is home.
            let seed = unsafe { of.seed(own.first, own.bytes()) };
            let mut copies = vec![seed.clone(); devices];
            for (arrays, copy) in apart.arrays.iter_mut().zip(&mut copies) {
                arrays[array] = own.detached(copy.as_mut_ptr().cast());
            }
            apart.merged.push(Merged { of, seed, copies });
        }
        apart
    }
}

impl Apart<'_> {
    pub(super) fn has_copies(&self) -> bool {
        !self.merged.is_empty()
    }

    /// Returns the panic of a checked sum that overflows.
    ///
    /// # Safety
    ///
    /// It was made of this request, and no work uses the copies any more.
    pub(super) unsafe fn merge(&self, request: Request<'_>) -> Option<Panic> {
        self.merged.iter().find_map(|Merged { of, seed, copies }| {
            let array = &request.arrays[of.array];
            // SAFETY: by the contract, and the array is home since it was copied.
            let apply =
                |copy: &Vec<u64>| unsafe { of.apply([seed, copy], array.first, array.bytes()) };
            let message = copies.iter().try_for_each(apply).err()?;
            let file = request.marked.file.to_owned();
            Some(Panic {
                payload: Box::new(message),
                place: of.checked_at.map(|line| Place {
                    file,
                    line,
                    column: 1,
                }),
            })
        })
    }
}
