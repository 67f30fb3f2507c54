//! Deep copy: packs the objects that a loop reaches through links into its pools, so that they cross as arrays do.
//!
//! A loop's code finds an object at its pool's origin, plus the link's value, minus the pool's base. In a copy, each link
//! is set to suit that. The CPU needs no copy: with the origin as the base, a link's own value finds its object.
//!
//! Invariant: the host's links are never written.

mod object;
mod walk;

use super::captures;
use crate::backend::Slot;
use crate::backend::pinned::Pages;
use crate::coherence::HostArray;
use crate::description::Compiled;
use object::Object;
use std::alloc::Layout;
use std::cell::Cell;
use walk::{BASE, Packing, Visit};

/// A thread keeps no more memory for its next call.
const MOST_SPARE_BYTES: usize = 1 << 30;

thread_local! {
    /// The last call's packs. Fresh memory would take longer to fault in and to pin than to fill.
    static SPARE: Cell<Vec<Option<Pack>>> = const { Cell::new(Vec::new()) };
}

/// Memory for the copy of one array.
struct Pack {
    pages: Pages,
    bytes: usize,
}

/// It writes the objects back when it is dropped, also after a panic.
pub(super) struct DeepCopy {
    packing: Packing,
    /// One for each of the loop's arrays.
    packs: Vec<Option<Pack>>,
    /// Whether each has a copy that the loop may write.
    comes_back: Vec<bool>,
}

/// The start of each pack that `is_wanted`.
fn starts(packs: &[Option<Pack>], is_wanted: &[bool]) -> Vec<Option<usize>> {
    let start = |(pack, &is_wanted): (&Option<Pack>, &bool)| {
        Some(
            pack.as_ref()
                .filter(|_| is_wanted)?
                .pages
                .first()
                .expose_provenance()
                .get(),
        )
    };
    packs.iter().zip(is_wanted).map(start).collect()
}

/// What corresponds to the object's address in a pack with that start.
fn in_pack(starts: &[Option<usize>], visit: &Visit<'_>) -> Option<*mut u8> {
    Some(std::ptr::with_exposed_provenance_mut(
        starts[visit.array]? + visit.place,
    ))
}

impl DeepCopy {
    /// Has each pool, and each array with links, be a copy.
    ///
    /// # Safety
    ///
    /// The arrays are those of the description, as they are captured. They are on the host, and all that they own or
    /// refer to is borrowed while this lasts, mutably for a pool that is written.
    pub(super) unsafe fn replace(compiled: &Compiled, arrays: &mut [HostArray<'_>]) -> DeepCopy {
        let roots = compiled
            .objects
            .iter()
            .enumerate()
            .filter(|(_, kind)| kind.is_root);
        let roots = roots.map(|(id, kind)| Object {
            kind: id,
            address: arrays[kind.array].first,
            count: arrays[kind.array].len,
        });
        // SAFETY: the roots are the captured arrays, which are borrowed with all that they reach.
        let mut packing = unsafe { Packing::new(compiled.objects, arrays.len(), roots.collect()) };
        let mut packs = SPARE.try_with(Cell::take).unwrap_or_default();
        packs.resize_with(arrays.len(), || None);
        let mut is_copied = vec![false; arrays.len()];
        for (number, (pack, array)) in packs.iter_mut().zip(&mut *arrays).enumerate() {
            let is_pool = compiled.pools.iter().any(|pool| pool.array == number);
            if !is_pool
                && !compiled
                    .objects
                    .iter()
                    .any(|kind| kind.array == number && !kind.links.is_empty())
            {
                continue;
            }
            let len = packing.ends[number].div_ceil(array.element.size());
            // The footprint may reach a `Vec`'s spare capacity.
            let capacity = if is_pool { len } else { array.capacity };
            let bytes = capacity * array.element.size();
            let in_place = packing
                .only_object(number)
                .filter(|_| bytes == packing.ends[number]);
            let first = in_place.unwrap_or_else(|| {
                is_copied[number] = true;
                pack.take_if(|pack| pack.bytes < bytes);
                let new = || {
                    // Data that grows a little in each call is then seldom pinned anew.
                    let layout = Layout::array::<u8>(bytes + bytes / 8)
                        .expect("it is about the size of its objects");
                    Pack {
                        pages: Pages::new(layout),
                        bytes: layout.size(),
                    }
                };
                pack.get_or_insert_with(new).pages.first().as_ptr()
            });
            *array = HostArray {
                len,
                capacity,
                ..array.detached(first)
            };
        }
        let starts = starts(&packs, &is_copied);
        let pack = |visit: Visit<'_>| {
            let Some(copy) = in_pack(&starts, &visit) else {
                return;
            };
            // SAFETY: these bytes lie in the object, and in a place in its pack that no other object has.
            unsafe {
                copy.offset(visit.bytes.start).copy_from_nonoverlapping(
                    visit.address.offset(visit.bytes.start),
                    visit.bytes.len(),
                );
                visit.links.iter().for_each(|&(offset, value)| {
                    copy.offset(offset).cast::<usize>().write_unaligned(value)
                });
            }
        };
        // SAFETY: this changes no object.
        unsafe { packing.each(pack) };
        let comes_back = is_copied
            .iter()
            .zip(arrays)
            .map(|(&is_copied, array)| is_copied && array.is_mutable);
        DeepCopy {
            packing,
            packs,
            comes_back: comes_back.collect(),
        }
    }
}

impl Drop for DeepCopy {
    fn drop(&mut self) {
        let starts = starts(&self.packs, &self.comes_back);
        let unpack = |visit: Visit<'_>| {
            let Some(copy) = in_pack(&starts, &visit) else {
                return;
            };
            let mut start = visit.bytes.start;
            for gap in visit
                .links
                .iter()
                .map(|&(offset, _)| offset)
                .chain([visit.bytes.end])
            {
                // SAFETY: an object in a pool that is written is a slice, which is borrowed mutably and has one link. Its
                // own links come in order.
                unsafe {
                    copy.offset(start).copy_to_nonoverlapping(
                        visit.address.offset(start),
                        (gap - start).cast_unsigned(),
                    )
                };
                start = gap + size_of::<usize>().cast_signed();
            }
        };
        if self.comes_back.contains(&true) {
            // SAFETY: the loop has written only to copies, and to objects that have no links.
            unsafe { self.packing.each(unpack) };
        }
        if self
            .packs
            .iter()
            .flatten()
            .map(|pack| pack.bytes)
            .sum::<usize>()
            <= MOST_SPARE_BYTES
        {
            _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.packs)));
        }
    }
}

/// Gives each pool's inputs their values. Unless the pools are `packed`, they stay where the host has their objects.
pub(super) fn set_inputs(
    compiled: &Compiled,
    arrays: &mut [HostArray<'_>],
    values: &mut [Slot],
    are_packed: bool,
) {
    for pool in compiled.pools {
        let array = &mut arrays[pool.array];
        if !are_packed {
            // The footprint knows no index into a pool, and only needs an element for it to reach.
            *array = HostArray {
                len: 1,
                capacity: 1,
                element: Layout::new::<u8>(),
                ..array.detached(array.first)
            };
        }
        let base = if are_packed { BASE } else { array.first.addr() };
        captures::set(&mut values[pool.length], array.len);
        captures::set(&mut values[pool.base], base);
    }
}
