//! Deep copy: packs the objects that a loop reaches through links into its pools, so that they cross as arrays do.
//!
//! A loop's code finds an object at its pool's origin, plus the link's value, minus the pool's base. In a copy, each link
//! is set to suit that. The CPU needs no copy: with the origin as the base, a link's own value finds its object.
//!
//! Invariant: the host's links are never written.

use crate::backend::Slot;
use crate::coherence::HostArray;
use crate::description::{Compiled, Link, ObjectKind};
use crate::support::thread_pool::{self, COPYING};
use std::alloc::Layout;
use std::cell::Cell;
use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The base of every packed pool. It is not null, and is aligned as any object is.
const BASE: usize = 1 << 12;
/// What one thread copies at a time, on average.
const BATCH_BYTES: usize = 1 << 20;

/// A thread keeps no more memory for its next call.
const MOST_SPARE_BYTES: usize = 1 << 30;

thread_local! {
    /// The last call's packs. Fresh memory would take longer to fault in than to fill.
    static SPARE: Cell<Vec<Pack>> = const { Cell::new(Vec::new()) };
}

/// It writes the objects back when it is dropped, also after a panic.
pub(super) struct DeepCopy {
    /// One for each of the loop's arrays.
    packs: Vec<Pack>,
}

#[derive(Default)]
struct Pack {
    /// By their offsets, the objects in pieces that one thread copies.
    pieces: Vec<Piece>,
    objects: usize,
    bytes: usize,
    /// By their offsets in the pack, the links, with their values there.
    links: Vec<(usize, usize)>,
    /// Its spare capacity is the copy.
    memory: Vec<u128>,
    /// Whether there is a copy, and the loop may write it.
    comes_back: bool,
}

/// Some whole elements of an object, with any header that is copied.
#[derive(Clone, Copy)]
struct Piece {
    original: *mut u8,
    offset: usize,
    bytes: usize,
}

/// A search from the captured arrays, for all objects that the loop may reach.
struct Walk {
    kinds: &'static [ObjectKind],
    packs: Vec<Pack>,
    /// The objects whose links are still to be followed: each one's kind, first element, count and offset of that.
    pending: Vec<(usize, *mut u8, usize, usize)>,
    /// The offsets of the shared objects, by their kinds, addresses and counts.
    shared: HashMap<(usize, *mut u8, usize), usize>,
}

impl Walk {
    /// Gives the object's offset in its pack.
    #[inline]
    fn add(&mut self, id: usize, original: *mut u8, count: usize) -> usize {
        let kind = &self.kinds[id];
        let pack = &mut self.packs[kind.array];
        let alignment = 1 << (kind.element_bytes | kind.header_bytes | 16).trailing_zeros();
        let offset = pack.bytes.next_multiple_of(alignment);
        if kind.is_shared
            && let known = *self.shared.entry((id, original, count)).or_insert(offset)
            && known != offset
        {
            return known;
        }
        let bytes = kind.header_bytes + count * kind.element_bytes;
        let mut start = if kind.is_atomic { kind.header_bytes } else { 0 };
        loop {
            let end = match bytes - start > BATCH_BYTES {
                true => {
                    start.max(kind.header_bytes) + BATCH_BYTES.next_multiple_of(kind.element_bytes)
                }
                false => bytes,
            }
            .min(bytes);
            pack.pieces.push(Piece {
                original: original.wrapping_add(start),
                offset: offset + start,
                bytes: end - start,
            });
            start = end;
            if start == bytes {
                break;
            }
        }
        pack.objects += 1;
        pack.bytes = offset + bytes;
        if !kind.links.is_empty() {
            self.pending.push((
                id,
                original.wrapping_add(kind.header_bytes),
                count,
                offset + kind.header_bytes,
            ));
        }
        offset
    }

    /// # Safety
    ///
    /// Each pending object is valid, and of its kind.
    unsafe fn finish(&mut self) {
        while let Some((id, first, count, offset)) = self.pending.pop() {
            let kind = &self.kinds[id];
            for start in (0..count).map(|at| at * kind.element_bytes) {
                for link in kind.links {
                    // SAFETY: the element is one of a valid object's, and its kind has this link.
                    if let Some((target, count)) = unsafe { follow(link, first.add(start)) } {
                        let value = BASE + self.add(link.target, target, count);
                        self.packs[kind.array]
                            .links
                            .push((offset + start + link.offset, value));
                    }
                }
            }
        }
        for pack in &mut self.packs {
            pack.links.sort_unstable();
        }
    }
}

/// The address of a link's object and the number of its elements, if the element is a variant that has the link.
///
/// # Safety
///
/// The element is valid, and its type has this link.
#[inline]
unsafe fn follow(link: &Link, element: *mut u8) -> Option<(*mut u8, usize)> {
    for tag in link.tags {
        let mut bytes = [0; 8];
        // SAFETY: the enum is there, since the tags before this one hold, and a tag is always initialised.
        unsafe {
            element
                .add(tag.offset)
                .copy_to_nonoverlapping(bytes.as_mut_ptr(), tag.bytes)
        };
        (tag.values.contains(&u64::from_le_bytes(bytes)) == tag.is_among).then_some(())?;
    }
    // SAFETY: the element is the variant that has the pointer and its count.
    unsafe {
        let count = link.count.map_or(1, |count| {
            element.add(count).cast::<usize>().read_unaligned()
        });
        Some((
            element.add(link.offset).cast::<*mut u8>().read_unaligned(),
            count,
        ))
    }
}

impl DeepCopy {
    /// Has each pool, and each array with links, be a copy.
    ///
    /// # Safety
    ///
    /// The arrays are those of the description, as they are captured. They are on the host, and all that they own or
    /// refer to is borrowed while this lasts, mutably for a pool that is written.
    pub(super) unsafe fn replace(compiled: &Compiled, arrays: &mut [HostArray<'_>]) -> DeepCopy {
        let mut packs = SPARE.try_with(Cell::take).unwrap_or_default();
        packs.resize_with(arrays.len(), Pack::default);
        let mut walk = Walk {
            kinds: compiled.objects,
            packs,
            pending: Vec::new(),
            shared: HashMap::new(),
        };
        for (id, kind) in compiled
            .objects
            .iter()
            .enumerate()
            .filter(|(_, kind)| kind.is_root)
        {
            walk.add(id, arrays[kind.array].first, arrays[kind.array].len);
        }
        // SAFETY: the pending objects are the captured arrays.
        unsafe { walk.finish() };
        let mut packs = walk.packs;
        for (number, (pack, array)) in packs.iter_mut().zip(arrays).enumerate() {
            let is_pool = compiled.pools.iter().any(|pool| pool.array == number);
            if !is_pool && pack.links.is_empty() {
                continue;
            }
            let len = pack.bytes.div_ceil(array.element.size());
            // The footprint may reach a `Vec`'s spare capacity.
            let capacity = if is_pool { len } else { array.capacity };
            let is_whole = pack.objects == 1
                && pack.pieces[0].offset == 0
                && pack.bytes == len * array.element.size();
            let first = if is_whole && pack.links.is_empty() {
                pack.pieces[0].original
            } else {
                // A pool of no bytes still needs an aligned origin.
                pack.memory
                    .reserve_exact(capacity * array.element.size() / size_of::<u128>() + 1);
                pack.comes_back = array.is_mutable;
                // SAFETY: the objects are borrowed, and the copy has room for all.
                unsafe { pack.transfer(Direction::Pack) };
                pack.memory.as_mut_ptr().cast()
            };
            *array = HostArray {
                len,
                capacity,
                ..array.detached(first)
            };
        }
        DeepCopy { packs }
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
        for (input, value) in [(pool.length, array.len), (pool.base, base)] {
            values[input].0[..size_of::<usize>()]
                .copy_from_slice(&value.to_ne_bytes().map(MaybeUninit::new));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Pack,
    Unpack,
}

/// What the threads that copy one pack share.
struct Transfer<'p> {
    pieces: &'p [Piece],
    links: &'p [(usize, usize)],
    copy: *mut u8,
}

// SAFETY: each piece, and its place in the copy, is handed to one thread. Those that are written do not overlap.
unsafe impl Sync for Transfer<'_> {}

impl Pack {
    /// # Safety
    ///
    /// The copy has room for the objects. They are borrowed, and mutably to unpack them.
    unsafe fn transfer(&mut self, direction: Direction) {
        let transfer = &Transfer {
            pieces: &self.pieces,
            links: &self.links,
            copy: self.memory.as_mut_ptr().cast(),
        };
        let batches = self.bytes.div_ceil(BATCH_BYTES).max(1);
        let each = self.pieces.len().div_ceil(batches).max(1);
        let next = AtomicUsize::new(0);
        COPYING.together(batches.min(thread_pool::size()), &|| {
            while let Some(pieces) = transfer.pieces.chunks(each).nth(next.fetch_add(1, Relaxed)) {
                // SAFETY: by the contract, and no other thread has drawn these pieces.
                unsafe { transfer.run(pieces, direction) };
            }
        });
    }

    /// Forgets its objects, and gives the bytes that it keeps.
    fn clear(&mut self) -> usize {
        self.pieces.clear();
        self.links.clear();
        self.objects = 0;
        self.bytes = 0;
        self.comes_back = false;
        size_of::<Piece>() * self.pieces.capacity()
            + size_of::<u128>() * (self.links.capacity() + self.memory.capacity())
    }
}

impl Transfer<'_> {
    /// # Safety
    ///
    /// As for [`Pack::transfer`]. The pieces are neighbours, and no other thread has any of them.
    unsafe fn run(&self, pieces: &[Piece], direction: Direction) {
        let earlier = self
            .links
            .partition_point(|&(offset, _)| offset < pieces[0].offset);
        let mut links = self.links[earlier..].iter().peekable();
        for piece in pieces {
            let end = piece.offset + piece.bytes;
            let links = std::iter::from_fn(|| links.next_if(|(offset, _)| *offset < end));
            // SAFETY: the piece and its links lie in its object, and in its place in the copy.
            unsafe {
                if direction == Direction::Pack {
                    self.copy
                        .add(piece.offset)
                        .copy_from_nonoverlapping(piece.original, piece.bytes);
                    links.for_each(|&(offset, value)| {
                        self.copy.add(offset).cast::<usize>().write_unaligned(value)
                    });
                    continue;
                }
                let mut start = piece.offset;
                for gap in links.map(|&(offset, _)| offset).chain([end]) {
                    self.copy.add(start).copy_to_nonoverlapping(
                        piece.original.add(start - piece.offset),
                        gap - start,
                    );
                    start = gap + size_of::<usize>();
                }
            }
        }
    }
}

impl Drop for DeepCopy {
    fn drop(&mut self) {
        for pack in self.packs.iter_mut().filter(|pack| pack.comes_back) {
            // SAFETY: by the contract of `replace`, the objects of a pool that is written are borrowed mutably.
            unsafe { pack.transfer(Direction::Unpack) };
        }
        if self.packs.iter_mut().map(Pack::clear).sum::<usize>() <= MOST_SPARE_BYTES {
            _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.packs)));
        }
    }
}
