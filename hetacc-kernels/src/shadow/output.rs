//! Where iterations record what they print.
//!
//! The first word counts the others that are taken. Each record has the number of its iteration, its print and its length, and then
//! that print's values. One iteration's records lie in their own order.

use crate::atomic;

/// The words of a record before its values.
pub const HEADER_WORDS: usize = 2;

/// What an iteration has printed once.
pub struct Record<'a> {
    /// The number of earlier iterations.
    pub iteration: u64,
    /// Which of the loop's prints it is.
    pub print: usize,
    /// What that shows.
    pub values: &'a [u64],
}

/// Starts a record of so many values, and returns the place for those. It is null if there is no room.
///
/// # Safety
///
/// The shadow has `len` words, of which there is at least one, and is only appended to.
#[inline(always)]
pub unsafe fn append(
    shadow: *mut u64,
    len: usize,
    iteration: u64,
    print: u32,
    values: u32,
) -> *mut u64 {
    let words = HEADER_WORDS + values as usize;
    // SAFETY: the count is only used atomically, and gives each record words of its own, which are checked to be there.
    unsafe {
        let start = 1 + atomic::fetch_add(shadow, words as u64) as usize;
        if start + words > len {
            return core::ptr::null_mut();
        }
        let record = shadow.add(start);
        record.write(iteration);
        record
            .add(1)
            .write(u64::from(print) << 32 | u64::from(values));
        record.add(HEADER_WORDS)
    }
}

/// Those in the words that are taken.
pub fn records(mut words: &[u64]) -> impl Iterator<Item = Record<'_>> {
    core::iter::from_fn(move || {
        let (&[iteration, both], rest) = words.split_first_chunk()?;
        let values;
        (values, words) = rest.split_at(both as u32 as usize);
        Some(Record {
            iteration,
            print: (both >> 32) as usize,
            values,
        })
    })
}
