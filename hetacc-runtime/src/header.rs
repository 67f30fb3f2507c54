//! The ranges in a loop's header, as inputs of its model: the first value and the count.

use hetacc_kernels::view::{Subrange, units};
use std::ops::{Range, RangeFrom, RangeInclusive};

/// More iterations than any loop can make, with room left for the model's arithmetic.
const ENDLESS: u128 = 1 << 100;

/// A range of integers.
pub trait Numbers {
    /// Its first value and how many it has. A `u128` keeps its bits.
    fn first_and_count(&self) -> [i128; 2];
}

macro_rules! numbers {
    ($($t:ty)*) => {$(
        impl Numbers for Range<$t> {
            #[inline]
            fn first_and_count(&self) -> [i128; 2] {
                let count = if self.is_empty() { 0 } else { self.end.abs_diff(self.start) };
                [self.start as i128, (count as u128).min(ENDLESS) as i128]
            }
        }

        impl Numbers for RangeInclusive<$t> {
            #[inline]
            fn first_and_count(&self) -> [i128; 2] {
                let [first, before_last] = (*self.start()..*self.end()).first_and_count();
                [first, if self.is_empty() { 0 } else { before_last + 1 }]
            }
        }

        impl Numbers for RangeFrom<$t> {
            #[inline]
            fn first_and_count(&self) -> [i128; 2] {
                [self.start as i128, ENDLESS as i128]
            }
        }
    )*};
}

numbers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// The indices of `array[range]`. Out of bounds, the count is negative, which leaves the loop to
/// run, and panic, as it is written.
pub fn subrange(range: &(impl Subrange + Clone), len: usize) -> [i128; 2] {
    let count = units(len).get(range.clone()).map(<[()]>::len);
    [
        range.first() as i128,
        count.map_or(-1, |count| count as i128),
    ]
}
