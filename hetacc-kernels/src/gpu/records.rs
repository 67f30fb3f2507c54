//! Stores of structs in an array. A warp's records change hands in shared memory, so that each store instruction writes
//! neighbouring words.

use super::access::{Way, in_shared, load, store};
use super::unit_stride::{Room, Spacing, UnitStrides};
use super::warp::{self, Source, Word};
use super::{block, panic};
use crate::fold::Carrier;
use crate::frame::{BLOCK_THREADS, WARP_LANES};

/// The first of an iteration's `WORDS` words, after which lie the next iteration's. It may write those in `MASK`, and if
/// `IS_CERTAIN` it does. `PITCH` is the next odd number, which keeps lanes off each other's banks.
#[derive(Clone, Copy)]
pub struct Record<const WORDS: usize, const PITCH: usize, const MASK: u32, const IS_CERTAIN: bool>(
    pub *mut Word,
);

/// What an iteration has written of its record.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Written<const WORDS: usize> {
    mask: u32,
    words: [Word; WORDS],
}

impl<const WORDS: usize, const PITCH: usize, const MASK: u32, const IS_CERTAIN: bool> UnitStrides<1>
    for Record<WORDS, PITCH, MASK, IS_CERTAIN>
{
    type Packs = [Written<WORDS>; 1];
    const ANY: bool = true;

    #[inline(always)]
    fn aligned(self) -> bool {
        false
    }

    #[inline(always)]
    fn prefetch(self, _: usize) {}

    #[inline(always)]
    unsafe fn load(self, _: Spacing) -> Self::Packs {
        [Written {
            mask: 0,
            words: [Word::zeroed(); WORDS],
        }]
    }

    /// It is never aligned, so all lanes get here or panic, each with the record after the last one's.
    #[inline(always)]
    unsafe fn store(self, [written]: Self::Packs, _: Spacing) {
        let lane = warp::lane();
        let room = in_shared::<Word, _>(block::shared::<[[Word; PITCH]; BLOCK_THREADS as usize]>())
            .cast::<Word>();
        let room = room.wrapping_add((block::thread() ^ lane).wrapping_mul(PITCH as u32) as usize);
        let place = |lane: u32, word: u32| {
            room.wrapping_add(lane.wrapping_mul(PITCH as u32).wrapping_add(word) as usize)
        };
        let first = self
            .0
            .wrapping_sub(lane.wrapping_mul(WORDS as u32) as usize);
        if panic::has_lost_lanes() {
            // SAFETY: the iteration has written these words, so they are in the footprint and no other iteration's.
            unrolled!(32: WORDS, |word| {
                if written.mask.wrapping_shr(word as u32) & 1 != 0 {
                    unsafe { store::<false, _>(self.0.wrapping_add(word), written.words[word]) }
                }
            });
            return;
        }
        warp::barrier();
        // SAFETY: each lane fills its own row of the warp's room, and reads the others' after the barrier. A word is stored
        // only if its iteration has written it, so it is in the footprint and no other iteration's.
        unsafe {
            unrolled!(32: WORDS, |word| {
                if MASK.wrapping_shr(word as u32) & 1 != 0 {
                    store::<true, _>(place(lane, word as u32), written.words[word]);
                }
            });
            warp::barrier();
            unrolled!(32: WORDS, |turn| {
                let position = (turn as u32).wrapping_mul(WARP_LANES) | lane;
                let owner = position / WORDS as u32;
                let word = position % WORDS as u32;
                let mask = if IS_CERTAIN { MASK } else { Source(owner).carry(written.mask) };
                if IS_CERTAIN && MASK.count_ones() == WORDS as u32 || mask.wrapping_shr(word) & 1 != 0 {
                    store::<false, _>(first.wrapping_add(position as usize), load(place(owner, word), Way::Shared));
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn store_together(self, packs: Self::Packs, _: bool, _: Room) {
        // SAFETY: all lanes get here with neighbouring records.
        unsafe { self.store(packs, Spacing::Apart) }
    }
}
