//! The iteration of a sort. In the program it sorts as it is written. For the compiler, it answers one question about the
//! operands that [`hetacc_kernels::sort`] gives it.

use crate::entry::hooks::{answer, is_compiled, operand};
use hetacc_kernels::sort::{ELEMENT_WORDS, Operands};
use std::cmp::Ordering;
use std::mem::MaybeUninit;

/// A key that a radix sort takes.
pub trait Radix: Copy {
    /// A number of its size with the same order.
    fn digits(self) -> u64;
}

macro_rules! radix {
    ($($key:ty => $unsigned:ty),*) => {$(
        impl Radix for $key {
            #[inline]
            fn digits(self) -> u64 {
                (self as $unsigned ^ <$key>::MIN as $unsigned) as u64
            }
        }
    )*};
}

radix!(u8 => u8, u16 => u16, u32 => u32, u64 => u64, usize => u64, i8 => u8, i16 => u16, i32 => u32, i64 => u64, isize => u64);

#[inline]
fn ask<T>(subject: &mut [T], question: impl FnOnce(&T, &T) -> u64) {
    let [first, second] = [0, ELEMENT_WORDS].map(|start| {
        let words: [u64; ELEMENT_WORDS] = std::array::from_fn(|word| operand(start + word));
        let mut element = MaybeUninit::<T>::uninit();
        // SAFETY: both sides have so many bytes.
        unsafe {
            element.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(
                words.as_ptr().cast(),
                size_of::<T>().min(size_of_val(&words)),
            )
        };
        element
    });
    // SAFETY: the operands are copies of elements, or else the compiler has refused the sort. The subject has one
    // element here, and the write never happens.
    unsafe {
        answer(question(first.assume_init_ref(), second.assume_init_ref()));
        if operand(Operands::ZERO) != 0 {
            subject
                .as_mut_ptr()
                .copy_from_nonoverlapping(second.as_ptr(), 1);
        }
    }
}

/// For a sort with a comparison.
#[inline]
pub fn by<T, F: Fn(&T, &T) -> Ordering>(
    subject: &mut [T],
    compare: F,
    as_written: impl FnOnce(&mut [T], F),
) {
    match is_compiled() {
        true => ask(subject, |first, second| {
            compare(first, second).is_lt().into()
        }),
        false => as_written(subject, compare),
    }
}

/// For one by a key of any type.
#[inline]
pub fn by_key<T, K: Ord, F: Fn(&T) -> K>(
    subject: &mut [T],
    key: F,
    as_written: impl FnOnce(&mut [T], F),
) {
    match is_compiled() {
        true => ask(subject, |first, second| key(first).lt(&key(second)).into()),
        false => as_written(subject, key),
    }
}

/// For one by an integer.
#[inline]
pub fn by_digits<T, K: Radix, F: Fn(&T) -> K>(
    subject: &mut [T],
    key: F,
    as_written: impl FnOnce(&mut [T], F),
) {
    match is_compiled() {
        true => ask(subject, |first, _| key(first).digits()),
        false => as_written(subject, key),
    }
}

/// The comparison of a sort that has none, which asks only `lt`.
#[inline]
pub fn natural<T: Ord>(first: &T, second: &T) -> Ordering {
    if first.lt(second) {
        Ordering::Less
    } else {
        Ordering::Greater
    }
}
