//! Array privatisation that is checked as the loop runs, after the LRPD test of Rauchwerger and Padua.
//!
//! An iteration works on a copy. A unit that it reads before it has written it is *exposed*, and comes from the subject.
//! That is the serial loop's value if no iteration leaves the unit changed. Each other unit ends with the value from
//! the last iteration that wrote it.
//!
//! A unit's words say whether any iteration has exposed it, and whether any has left it changed. The others each have 32
//! bits of a value, below the number of the iteration that left it, so the greatest is the last.

use crate::atomic::{self, Update};

/// Iterations are numbered from 1, in the high half of a word.
pub const MOST_ITERATIONS: u64 = u32::MAX as u64;

const EXPOSED: usize = 0;
const CHANGED: usize = 1;
const VALUE: usize = 2;

/// A copy has two bits for each unit.
const IS_HELD: u64 = 1;
const IS_EXPOSED: u64 = 2;
const UNITS_IN_MARK: usize = 32;

pub(super) const fn words(unit: usize) -> usize {
    VALUE + unit.div_ceil(4)
}

/// One thread's copy of a subject. `UNIT` is 1, 2, 4 or 8.
///
/// Each method needs `values` to be the thread's own, with twice the room of a scratch array's copy, and `subject`
/// to be readable. Both are aligned to a unit.
#[derive(Clone, Copy)]
pub struct Tracked<const UNIT: usize> {
    /// The copy. Its marks follow it.
    pub values: *mut u8,
    /// The array as it was before the loop.
    pub subject: *const u8,
    /// The size of that.
    pub bytes: usize,
}

impl<const UNIT: usize> Tracked<UNIT> {
    #[inline(always)]
    fn mark(self, number: usize) -> *mut u64 {
        let padded = self.bytes.next_multiple_of(crate::frame::SCRATCH_ALIGN);
        self.values.wrapping_add(padded + 8 * number).cast()
    }

    #[inline(always)]
    fn marks(self) -> core::ops::Range<usize> {
        0..(self.bytes / UNIT).div_ceil(UNITS_IN_MARK)
    }

    /// Starts an iteration, which holds no unit yet.
    ///
    /// # Safety
    ///
    /// As for the type.
    #[inline(always)]
    pub unsafe fn begin(self) {
        // SAFETY: the marks take at most a quarter of the copy's size, rounded up to a word.
        self.marks()
            .for_each(|number| unsafe { self.mark(number).write(0) });
    }

    /// Comes before each access to so many bytes of the copy, or to the rest if those are more.
    ///
    /// # Safety
    ///
    /// As for the type. An iteration has begun.
    #[inline(always)]
    pub unsafe fn touch(self, offset: usize, bytes: usize, writes: bool) {
        let end = self.bytes.min(offset + bytes);
        let mut start = if bytes == 0 {
            end
        } else {
            offset - offset % UNIT
        };
        while start < end {
            let unit = start / UNIT;
            let shift = 2 * (unit % UNITS_IN_MARK);
            let mark = self.mark(unit / UNITS_IN_MARK);
            // SAFETY: the unit lies in the copy and in the subject, and its mark has been set.
            unsafe {
                if *mark >> shift & IS_HELD == 0 {
                    if writes && offset <= start && start + UNIT <= end {
                        *mark |= IS_HELD << shift;
                    } else {
                        *mark |= (IS_HELD | IS_EXPOSED) << shift;
                        self.values
                            .add(start)
                            .cast::<[u8; UNIT]>()
                            .copy_from_nonoverlapping(self.subject.add(start).cast(), 1);
                    }
                }
            }
            start += UNIT;
        }
    }

    /// Ends the iteration that has so many before it.
    ///
    /// # Safety
    ///
    /// As for the type. An iteration has begun, and the subject's shadow is used only atomically.
    #[inline(always)]
    pub unsafe fn finish(self, shadow: *mut u64, earlier: u64) {
        for number in self.marks() {
            // SAFETY: the mark has been set.
            let mut mark = unsafe { *self.mark(number) };
            while mark != 0 {
                let shift = mark.trailing_zeros() as usize;
                let unit = number * UNITS_IN_MARK + shift / 2;
                // SAFETY: a unit that is held lies in both arrays, and has its words in the shadow.
                unsafe {
                    let words = shadow.add(unit * words(UNIT));
                    let value = Self::bits(self.values.add(unit * UNIT));
                    if value != Self::bits(self.subject.add(unit * UNIT)) {
                        raise(words.add(CHANGED), 1);
                    }
                    if mark >> shift & IS_EXPOSED != 0 {
                        raise(words.add(EXPOSED), 1);
                    } else {
                        for half in 0..UNIT.div_ceil(4) {
                            let bits = u64::from((value >> (32 * half)) as u32);
                            raise(words.add(VALUE + half), (earlier + 1) << 32 | bits);
                        }
                    }
                }
                mark &= !((IS_HELD | IS_EXPOSED) << shift);
            }
        }
    }

    /// The loads are volatile, so that padding has some one value.
    #[inline(always)]
    unsafe fn bits(unit: *const u8) -> u64 {
        // SAFETY: the caller gives a whole unit, which is aligned.
        unsafe {
            match UNIT {
                1 => unit.read_volatile().into(),
                2 => unit.cast::<u16>().read_volatile().into(),
                4 => unit.cast::<u32>().read_volatile().into(),
                _ => unit.cast::<u64>().read_volatile(),
            }
        }
    }
}

macro_rules! called {
    ($($unit:literal)*) => {$(
        impl Tracked<$unit> {
            /// [`touch`](Tracked::touch) as a call. It is not generic, so it is not compiled with the loop.
            ///
            /// # Safety
            ///
            /// As for that.
            #[inline(never)]
            pub unsafe fn call_touch(self, offset: usize, bytes: usize, writes: bool) {
                // SAFETY: both have the same conditions.
                unsafe { self.touch(offset, bytes, writes) }
            }
        }
    )*};
}

called!(1 2 4 8);

/// All threads offer values for the same few words, and most are too low, which a load shows more cheaply.
#[inline(always)]
unsafe fn raise(word: *mut u64, value: u64) {
    // SAFETY: the caller gives a word of the shadow.
    unsafe {
        if atomic::load(word) < value {
            atomic::update(value, word, Update::Max, false);
        }
    }
}

/// An iteration may have read what an earlier one left.
#[derive(Debug, PartialEq, Eq)]
pub struct NotPrivate;

/// The bytes that a unit ends with, from its words, unless it keeps its own.
pub fn last_value(words: &[u64]) -> Result<Option<[u8; 8]>, NotPrivate> {
    let halves = words[VALUE..].iter().rev();
    match (words[CHANGED], words[EXPOSED]) {
        (0, _) => Ok(None),
        (_, 0) => Ok(Some(
            halves
                .fold(0, |value, &half| value << 32 | u64::from(half as u32))
                .to_le_bytes(),
        )),
        _ => Err(NotPrivate),
    }
}
