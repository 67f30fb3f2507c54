//! What the sorts of both processors have in common: their tiles, and how they ask for an order.
//!
//! A sort is several launches of one kernel, each with a [`Step`](crate::step::Step). The user's key or comparison is that kernel's
//! *iteration*. It sees copies of elements, in [`Operands`], and so runs as well on registers as on memory.
//!
//! Invariant: the subject changes only once nothing can panic any more, so the serial sort can still take over.

use crate::frame::BLOCK_THREADS;
use core::mem::MaybeUninit;

/// An element has at most so many words of 8 bytes.
pub const ELEMENT_WORDS: usize = 8;
/// A radix sort takes a byte of the key in each pass.
pub const DIGITS: usize = 256;
/// The elements that one of the CPU's threads sorts or merges at a time.
pub const CPU_TILE: usize = 1 << 12;

/// What an iteration reads and writes.
#[repr(C)]
pub struct Operands {
    /// Two elements, and then a word that is always 0.
    words: [MaybeUninit<u64>; 2 * ELEMENT_WORDS + 1],
    /// The first's key, as a number with the same order. With no key, whether the first is less than the second.
    answer: u64,
}

impl Operands {
    /// The number of the word that is 0.
    pub const ZERO: usize = 2 * ELEMENT_WORDS;
    /// The offset of the answer.
    pub const ANSWER: usize = core::mem::offset_of!(Operands, answer);

    /// The answer that an iteration gives about two elements.
    #[inline(always)]
    pub fn ask<E: Copy>(first: E, second: E, iteration: impl Fn(*mut Operands)) -> u64 {
        const { assert!(size_of::<E>() <= 8 * ELEMENT_WORDS) };
        let mut operands = Operands {
            words: [MaybeUninit::new(0); _],
            answer: 0,
        };
        let words = operands.words.as_mut_ptr();
        // SAFETY: each element fits its words, which may hold any bytes.
        unsafe {
            words.cast::<E>().write_unaligned(first);
            words.add(ELEMENT_WORDS).cast::<E>().write_unaligned(second);
        }
        iteration(&raw mut operands);
        operands.answer
    }
}

/// How many elements of this size a thread of a GPU merges. An odd number spreads the threads over shared memory's banks.
pub const fn merge_items(element_bytes: usize) -> usize {
    match element_bytes {
        ..=4 => 17,
        5..=8 => 11,
        9..=16 => 7,
        17..=40 => 3,
        _ => 1,
    }
}

/// How many it scatters.
pub const fn radix_items(element_bytes: usize) -> usize {
    match element_bytes {
        ..=4 => 28,
        5..=8 => 15,
        _ => 120 / element_bytes,
    }
}

/// The elements of a block whose threads have so many each.
pub const fn tile(items: usize) -> usize {
    items * BLOCK_THREADS as usize
}

/// The two runs that a tile of a merge's result comes from, as ranges of all elements.
#[derive(Clone, Copy)]
pub struct Runs {
    /// Where the first starts.
    pub start: usize,
    /// Where the first ends and the second starts.
    pub middle: usize,
    /// Where the second ends.
    pub end: usize,
}

impl Runs {
    /// Those of the tile with this number, among `len` elements.
    #[inline(always)]
    pub fn of(number: usize, tile: usize, level: u32, len: usize) -> Runs {
        let run = tile.wrapping_shl(level);
        let start = (number.wrapping_shr(level) & !1).wrapping_mul(run);
        let middle = start.wrapping_add(run).min(len);
        Runs {
            start,
            middle,
            end: middle.wrapping_add(run).min(len),
        }
    }

    /// What of each run goes into the tile with this number. `split` gives where a tile starts in its first run.
    ///
    /// # Panics
    ///
    /// If the splits contradict each other, as they may where the order is not total.
    #[inline(always)]
    pub fn shares(
        self,
        number: usize,
        tile: usize,
        split: impl Fn(usize) -> usize,
    ) -> [(usize, usize); 2] {
        let first = number.wrapping_mul(tile);
        let count = self.end.wrapping_sub(first).min(tile);
        let start = split(number);
        let end = match first.wrapping_add(count) == self.end {
            true => self.middle,
            false => split(number.wrapping_add(1)),
        };
        let taken = end.wrapping_sub(start);
        if taken > count {
            no_total_order();
        }
        let other = self.middle.wrapping_add(first).wrapping_sub(start);
        [(start, taken), (other, count.wrapping_sub(taken))]
    }
}

/// Ends a sort that would lose or repeat an element. The serial sort then runs, so no one sees this message.
#[inline(always)]
pub fn no_total_order() -> ! {
    panic!("the order is not total")
}

macro_rules! merge_path {
    ($(#[$doc:meta] $name:ident: $index:ty;)*) => {$(
        #[$doc]
        #[inline(always)]
        pub fn $name<E>(
            [start, middle, end]: [$index; 3],
            place: $index,
            at: impl Fn($index) -> E,
            is_less: impl Fn(E, E) -> bool,
        ) -> $index {
            let mut low = start.wrapping_add(place.wrapping_sub(start).saturating_sub(end.wrapping_sub(middle)));
            let mut high = middle.min(place);
            let mirror = middle.wrapping_add(place).wrapping_sub(1);
            while low < high {
                let probe = low.wrapping_add(high) >> 1;
                match is_less(at(mirror.wrapping_sub(probe)), at(probe)) {
                    true => high = probe,
                    false => low = probe.wrapping_add(1),
                }
            }
            low
        }
    )*};
}

merge_path! {
    /// How far a stable merge of two neighbouring runs is in the first, when its result has come to `place`.
    merge_path: usize;
    /// The same within a tile.
    merge_path_in_tile: u32;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_takes_equal_elements_from_its_first_run_first() {
        let runs = [9, 1, 2, 2, 5, 0, 2, 6];
        let path = |place| merge_path([1, 5, 8], place, |at| runs[at], |a, b| a < b);
        assert_eq!([1, 2, 3, 4, 5, 6, 7, 8].map(path), [1, 1, 2, 3, 4, 4, 5, 5]);
    }
}
