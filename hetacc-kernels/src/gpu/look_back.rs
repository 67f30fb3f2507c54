//! Decoupled look-back: the blocks of a scan in one pass publish their totals, and each adds up those
//! before it, in the order that two passes would.
//!
//! Invariant: a block waits only for blocks before it, which a GPU starts first.

use super::panic;
use super::warp::{self, Source, Word, Words};
use crate::fold::{Fold, SCAN_SECTION_BITS, look_back_slot_bytes};
use crate::frame::{Launch, WARP_LANES};
use core::arch::asm;
use core::mem::MaybeUninit;

/// What a slot holds. It starts as zeros.
const NOTHING: u32 = 0;
const OWN_TOTAL: u32 = 1;
/// The total from the start of the loop.
const RUNNING_TOTAL: u32 = 2;

/// Each word of a value travels in one access with a tag, so no memory fence is needed.
struct Slot<T>(*mut u64, core::marker::PhantomData<T>);

impl<T: Copy> Slot<T> {
    const WORDS: usize = look_back_slot_bytes(size_of::<T>()) / size_of::<u64>();

    #[inline(always)]
    fn at(launch: &Launch, number: u32) -> Self {
        let first = launch.prefixes.cast_mut().cast::<u64>();
        let offset = (number as usize).wrapping_mul(Self::WORDS);
        Slot(first.wrapping_add(offset), core::marker::PhantomData)
    }

    /// # Safety
    ///
    /// It is one of the launch's slots, and no other thread writes it now.
    #[inline(always)]
    unsafe fn write(self, tag: u32, value: T) {
        let words = MaybeUninit::new(Words(value));
        for word in 0..Self::WORDS {
            // SAFETY: by the contract, and the words lie in `words`.
            unsafe {
                asm!("{{ .reg .b64 both; mov.b64 both, {{{}, {}}}; st.relaxed.gpu.b64 [{}], both; }}",
                    in(reg32) *words.as_ptr().cast::<Word>().add(word), in(reg32) tag,
                    in(reg64) self.0.add(word), options(nostack));
            }
        }
    }

    /// The tag and the value, or `NOTHING` and `empty` unless all words are of one write.
    ///
    /// # Safety
    ///
    /// It is one of the launch's slots.
    #[inline(always)]
    unsafe fn read(self, empty: T) -> (u32, T) {
        let mut words = MaybeUninit::<Words<T>>::uninit();
        let mut common = u32::MAX;
        // SAFETY: by the contract. Tags share no bit, and a slot gets each of them once at most.
        unsafe {
            for word in 0..Self::WORDS {
                let tag: u32;
                asm!("{{ .reg .b64 both; ld.relaxed.gpu.b64 both, [{}]; mov.b64 {{{}, {}}}, both; }}",
                    in(reg64) self.0.add(word),
                    lateout(reg32) *words.as_mut_ptr().cast::<Word>().add(word),
                    lateout(reg32) tag, options(nostack));
                common &= tag;
            }
            match common {
                NOTHING => (NOTHING, empty),
                tag => (tag, words.assume_init().0),
            }
        }
    }
}

/// Joins to `start`, from left to right, the totals of the lanes before `end`.
#[inline(always)]
fn fold_lanes<Scans: Fold>(
    scans: Scans,
    mut start: Scans::Total,
    total: Scans::Total,
    end: u32,
) -> Scans::Total {
    // A whole block waits for this, and a tree has 5 steps in place of 32.
    if !Scans::ORDERED {
        return scans.join(
            start,
            warp::total(
                scans,
                if warp::lane() < end {
                    total
                } else {
                    scans.empty()
                },
            ),
        );
    }
    for lane in 0..WARP_LANES {
        let other = scans.carry(total, Source(lane));
        if lane < end {
            start = scans.join(start, other);
        }
    }
    start
}

/// Ends the warp if the launch `GIVES_UP` and has panicked. All its lanes get here.
#[inline(always)]
pub(super) fn give_up_if_panicked<const GIVES_UP: bool>(launch: &Launch) {
    if GIVES_UP && !warp::all(!panic::has_panicked_before(launch.record, u64::MAX)) {
        panic::exit();
    }
}

/// A section's place in the look-back. One whole warp calls each method, once for each section.
pub(super) struct LookBack<'a, Scans, const GIVES_UP: bool> {
    launch: &'a Launch,
    scans: Scans,
    part: u32,
    /// The first section of its part, and how many come between.
    first: u32,
    place: u32,
}

impl<'a, Scans: Fold, const GIVES_UP: bool> LookBack<'a, Scans, GIVES_UP> {
    /// # Safety
    ///
    /// The section has iterations. `launch.prefixes` is a cleared slot for each of the grid's parts
    /// and sections, and `launch.totals` has room for each part's total.
    #[inline(always)]
    pub(super) unsafe fn new(launch: &'a Launch, scans: Scans, section: u32) -> Self {
        let bits = launch.grid.part_bits().wrapping_sub(SCAN_SECTION_BITS);
        let part = section.wrapping_shr(bits);
        let first = part.wrapping_shl(bits);
        LookBack {
            launch,
            scans,
            part,
            first,
            place: section.wrapping_sub(first),
        }
    }

    #[inline(always)]
    fn section_slot(&self, place: u32) -> Slot<Scans::Total> {
        let parts = self.launch.grid.parts();
        Slot::at(self.launch, parts.wrapping_add(self.first | place))
    }

    /// Gives each lane the total of the part's section at that place, up to this one's.
    #[inline(always)]
    fn wait_for_sections(&self, mut meanwhile: impl FnMut() -> bool) -> Scans::Total {
        let lane = warp::lane();
        let empty = self.scans.empty();
        let mut published = (
            if lane > self.place {
                OWN_TOTAL
            } else {
                NOTHING
            },
            empty,
        );
        loop {
            if published.0 == NOTHING {
                // SAFETY: each of the part's sections has a slot, which the host has cleared.
                published = unsafe { self.section_slot(lane).read(empty) };
            }
            if meanwhile() & warp::all(published.0 != NOTHING) {
                return published.1;
            }
            give_up_if_panicked::<GIVES_UP>(self.launch);
        }
    }

    /// The last section of a part also makes the part's total known, to the host as well.
    #[inline(always)]
    pub(super) fn announce(&self, total: Scans::Total, ends_loop: bool) {
        let launch = self.launch;
        let leads = warp::lane() == 0;
        let bits = launch.grid.part_bits().wrapping_sub(SCAN_SECTION_BITS);
        // SAFETY: by the contract of `new`. Only one thread gets here for each slot.
        unsafe {
            if leads {
                self.section_slot(self.place).write(OWN_TOTAL, total);
            }
            if ends_loop || self.place.wrapping_add(1).wrapping_shr(bits) != 0 {
                let total = warp::total(self.scans, self.wait_for_sections(|| true));
                if leads {
                    Slot::at(launch, self.part).write(OWN_TOTAL, total);
                    let totals = launch.totals.cast::<Scans::Total>();
                    totals.add(self.part as usize).write(total);
                }
            }
        }
    }

    /// The running value before the section, once that has itself been measured.
    #[inline(always)]
    pub(super) fn start(&self) -> Scans::Total {
        let scans = self.scans;
        let lane = warp::lane();
        let empty = self.scans.empty();
        // The last lane looks at the part before this one.
        let other = self.part.checked_sub(WARP_LANES.wrapping_sub(lane));
        let mut observed = (other.map_or(RUNNING_TOTAL, |_| NOTHING), empty);
        let mut counts = true;
        let sections = self.wait_for_sections(
            #[inline(always)]
            || {
                if let (Some(other), true) = (other, counts && observed.0 != RUNNING_TOTAL) {
                    // SAFETY: `other` is an earlier part of the grid, and each has a slot that the host has cleared.
                    observed = unsafe { Slot::at(self.launch, other).read(empty) };
                }
                let running = warp::ballot(observed.0 == RUNNING_TOTAL);
                counts = running.wrapping_shr(lane) <= 1;
                // The masks share no lane, so none is missing after the last running total.
                running > warp::ballot(observed.0 == NOTHING)
            },
        );
        let start = fold_lanes(
            scans,
            empty,
            if counts { observed.1 } else { empty },
            WARP_LANES,
        );
        if let (Some(before), 0) = (self.part.checked_sub(1), self.place | lane) {
            // SAFETY: likewise. The slot's other writer is done, since its total has been read.
            unsafe { Slot::at(self.launch, before).write(RUNNING_TOTAL, start) };
        }
        fold_lanes(scans, start, sections, self.place)
    }
}
