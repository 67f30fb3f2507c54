//! Unit-stride accesses, which move one element with each iteration. A thread loads and stores those of its
//! `W` iterations with one vector instruction.

use super::access::{Way, in_shared, load, prefetch, store};
use super::warp;
use crate::frame::{Pair, WARP_LANES};

const LANES: usize = WARP_LANES as usize;

/// Where a thread's elements of a unit-stride access lie, from its first.
#[derive(Clone, Copy, PartialEq)]
pub enum Spacing {
    /// Side by side, and aligned for vectors.
    Aligned,
    /// Side by side.
    Unaligned,
    /// Each 32 after the last, so that neighbouring lanes have neighbouring elements.
    Apart,
}

/// A warp's room in shared memory for four numbers from each lane.
pub type Room = *mut [[u64; 4]; LANES];

/// A list of unit-stride accesses, each at its thread's first element.
pub trait UnitStrides<const W: usize>: Copy {
    /// The elements, in registers.
    type Packs: Copy;
    /// Whether there is anything to pack.
    const ANY: bool;

    /// Whether each access suits a vector instruction.
    fn aligned(self) -> bool;
    /// Asks the cache for what a thread that many iterations on will load.
    fn prefetch(self, ahead: usize);
    /// # Safety
    ///
    /// Their `W` elements are in the footprint, and are aligned if `spacing` says so.
    unsafe fn load(self, spacing: Spacing) -> Self::Packs;
    /// # Safety
    ///
    /// As for `load`, and the elements that are written belong to this thread's iterations.
    unsafe fn store(self, packs: Self::Packs, spacing: Spacing);
    /// The same for elements that lie side by side. Unless they are one aligned vector, they change
    /// hands first, since stores with gaps between their lanes are slow.
    ///
    /// # Safety
    ///
    /// As for `store`. All lanes get here, each with the elements after the last one's.
    unsafe fn store_together(self, packs: Self::Packs, is_aligned: bool, room: Room);
}

impl<const W: usize> UnitStrides<W> for () {
    type Packs = ();
    const ANY: bool = false;

    #[inline(always)]
    fn aligned(self) -> bool {
        true
    }
    #[inline(always)]
    fn prefetch(self, _: usize) {}
    #[inline(always)]
    unsafe fn load(self, _: Spacing) {}
    #[inline(always)]
    unsafe fn store(self, (): (), _: Spacing) {}
    #[inline(always)]
    unsafe fn store_together(self, (): (), _: bool, _: Room) {}
}

impl<const W: usize, First: UnitStrides<W>, Rest: UnitStrides<W>> UnitStrides<W>
    for Pair<First, Rest>
{
    type Packs = Pair<First::Packs, Rest::Packs>;
    const ANY: bool = First::ANY;

    #[inline(always)]
    fn aligned(self) -> bool {
        self.0.aligned() & self.1.aligned()
    }

    #[inline(always)]
    fn prefetch(self, ahead: usize) {
        self.0.prefetch(ahead);
        self.1.prefetch(ahead);
    }

    #[inline(always)]
    unsafe fn load(self, spacing: Spacing) -> Self::Packs {
        // SAFETY: every access in the list is in bounds for this thread's iterations.
        unsafe { Pair(self.0.load(spacing), self.1.load(spacing)) }
    }

    #[inline(always)]
    unsafe fn store(self, packs: Self::Packs, spacing: Spacing) {
        // SAFETY: every access in the list is in bounds, and what it writes is this thread's alone.
        unsafe {
            self.0.store(packs.0, spacing);
            self.1.store(packs.1, spacing);
        }
    }

    #[inline(always)]
    unsafe fn store_together(self, packs: Self::Packs, is_aligned: bool, room: Room) {
        // SAFETY: every access in the list is in bounds, and all lanes get here with neighbouring elements.
        unsafe {
            self.0.store_together(packs.0, is_aligned, room);
            self.1.store_together(packs.1, is_aligned, room);
        }
    }
}

/// A thread's first element of an array, which the iterations may read before they write it, and
/// may write.
#[derive(Clone, Copy)]
pub struct UnitStride<T, const LOADS: bool, const STORES: bool>(pub *mut T);

/// The widest load.
type Vector = [u32; 4];

impl<T: Copy, const LOADS: bool, const STORES: bool, const W: usize> UnitStrides<W>
    for UnitStride<T, LOADS, STORES>
{
    type Packs = [T; W];
    // The schedule picks a `W` above 1 only for numbers.
    const ANY: bool = W > 1;

    #[inline(always)]
    fn aligned(self) -> bool {
        self.0.addr() % size_of::<[T; W]>().clamp(1, size_of::<Vector>()) == 0
    }

    #[inline(always)]
    fn prefetch(self, ahead: usize) {
        if LOADS {
            prefetch(self.0.wrapping_add(ahead));
        }
    }

    #[inline(always)]
    unsafe fn load(self, spacing: Spacing) -> [T; W] {
        // SAFETY: by the contract. Only numbers are packed, and zero is one.
        unsafe {
            let mut elements: [T; W] = core::mem::zeroed();
            if LOADS && spacing == Spacing::Aligned {
                elements = load(self.0.cast(), Way::Fixed);
            } else if LOADS {
                unrolled!(16: W, |k| {
                    elements[k] = load(self.element(k, spacing), Way::Fixed)
                });
            }
            elements
        }
    }

    #[inline(always)]
    unsafe fn store(self, elements: [T; W], spacing: Spacing) {
        // SAFETY: the elements are in bounds and this thread's alone, and a vector is stored only where it is aligned.
        unsafe {
            if STORES && spacing == Spacing::Aligned {
                store::<false, _>(self.0.cast(), elements);
            } else if STORES {
                unrolled!(16: W, |k| { self.element(k, spacing).write(elements[k]) });
            }
        }
    }

    #[inline(always)]
    unsafe fn store_together(self, mut elements: [T; W], is_aligned: bool, room: Room) {
        let lane = warp::lane() as usize;
        // SAFETY: by the contract, and the pack fits its lane's share of the room.
        unsafe {
            if !STORES || size_of::<[T; W]>() > size_of::<[u64; 4]>() {
                self.store(elements, Spacing::Unaligned);
            } else if is_aligned && size_of::<[T; W]>() <= size_of::<Vector>() {
                self.store(elements, Spacing::Aligned);
            } else {
                warp::barrier();
                let packs = in_shared::<[T; W], [T; W]>(room.cast());
                store::<true, _>(packs.wrapping_add(lane), elements);
                warp::barrier();
                let handed = Self(in_shared::<T, T>(room.cast()).wrapping_add(lane));
                unrolled!(16: W, |k| {
                    elements[k] = load(handed.element(k, Spacing::Apart), Way::Shared)
                });
                let first = self.0.wrapping_sub(lane.wrapping_mul(const { W - 1 }));
                Self(first).store(elements, Spacing::Apart);
            }
        }
    }
}

impl<T, const LOADS: bool, const STORES: bool> UnitStride<T, LOADS, STORES> {
    #[inline(always)]
    fn element(&self, k: usize, spacing: Spacing) -> *mut T {
        let step = if spacing == Spacing::Apart { LANES } else { 1 };
        self.0.wrapping_add(k.wrapping_mul(step))
    }
}
