//! The `atomic` arrays whose updates can be gathered in a copy, and merged afterwards: privatisation.
//!
//! Invariant: a copy starts as the identity of the array's one kind of update, so merging it adds each update once.

use hetacc_kernels::atomic::{self, Kind, Number, Update};

/// An `atomic` array of numbers whose updates can be gathered first and applied later.
pub struct Privatised {
    pub(crate) array: usize,
    update: Update,
    /// If it is a sum under `overflow-checks`, the line of its one update. That must see the array's
    /// own values, so a copy starts with those.
    pub(crate) checked_at: Option<u32>,
    /// The size of a number, and the bits of the one that changes nothing, repeated.
    pub(crate) size: usize,
    pub(crate) identity: u64,
    pub(crate) merge: unsafe fn(&Privatised, &[u64], *mut u8, usize),
    add_change: unsafe fn([&[u64]; 2], *mut u8, usize) -> bool,
}

impl Privatised {
    /// The array with this number holds only `T`s, and `identity` changes none under `update`.
    pub const fn new<T: Number>(
        array: usize,
        update: Update,
        identity: T,
        checked_at: Option<u32>,
    ) -> Privatised {
        let mut word = 0u64;
        let first = (&raw mut word).cast::<T>();
        let mut at = 0;
        while at < size_of::<u64>() / size_of::<T>() {
            // SAFETY: this many numbers fit the word, and they have no padding.
            unsafe { first.add(at).write(identity) };
            at += 1;
        }
        Privatised {
            array,
            update,
            size: size_of::<T>(),
            identity: word,
            checked_at,
            merge: merge::<T>,
            add_change: add_change::<T>,
        }
    }

    /// What a copy of the host's array starts as.
    ///
    /// # Safety
    ///
    /// `first` points to this array's bytes, which the host has.
    pub(crate) unsafe fn seed(&self, first: *mut u8, bytes: usize) -> Vec<u64> {
        let mut copy = vec![self.identity; bytes.div_ceil(8)];
        if self.checked_at.is_some() {
            // SAFETY: the host has so many bytes at `first`, and the copy is new and as long.
            unsafe { first.copy_to_nonoverlapping(copy.as_mut_ptr().cast(), bytes) };
        }
        copy
    }

    /// Applies to the host's array what a copy has gathered since it was `seed`. The error is the
    /// message of a checked sum that overflows.
    ///
    /// # Safety
    ///
    /// As for `seed`, and the array is borrowed mutably. The seed is its own, and the copy as long.
    pub(crate) unsafe fn apply(
        &self,
        [seed, copy]: [&[u64]; 2],
        first: *mut u8,
        bytes: usize,
    ) -> Result<(), &'static str> {
        let len = bytes / self.size;
        // SAFETY: the array, the seed and the copy each hold `len` of this array's numbers, and the array is not shared.
        unsafe {
            match (self.checked_at, self.update) {
                (None, _) => (self.merge)(self, copy, first, len),
                _ if (self.add_change)([seed, copy], first, len) => {}
                (_, Update::Sub) => return Err("attempt to subtract with overflow"),
                _ => return Err("attempt to add with overflow"),
            }
        }
        Ok(())
    }
}

/// Adds to the integers at `shared` what a copy's have gained. False if one overflows.
///
/// # Safety
///
/// All three hold `len` `T`s, and nothing else uses `shared`.
unsafe fn add_change<T: Number>(copies: [&[u64]; 2], shared: *mut u8, len: usize) -> bool {
    let spare = u64::BITS - 8 * size_of::<T>() as u32;
    let value = |number: T| match T::KIND {
        Kind::Signed => i128::from((number.to_word() << spare).cast_signed() >> spare),
        _ => i128::from(number.to_word()),
    };
    // SAFETY: each of the three holds `len` `T`s, and only this function uses `shared`.
    let ([seed, copy], shared) = unsafe {
        (
            copies.map(|words| std::slice::from_raw_parts(words.as_ptr().cast::<T>(), len)),
            std::slice::from_raw_parts_mut(shared.cast::<T>(), len),
        )
    };
    (shared.iter_mut().zip(seed).zip(copy)).all(|((number, &before), &after)| {
        let sum = value(*number) + value(after) - value(before);
        let fits = value(T::from_word(sum as u64)) == sum;
        if fits {
            *number = T::from_word(sum as u64);
        }
        fits
    })
}

/// Applies the first `len` numbers of a copy to those at `shared`.
///
/// # Safety
///
/// Both hold that many `T`s, and `shared` is as for [`atomic::update`].
unsafe fn merge<T: Number>(privatised: &Privatised, copy: &[u64], shared: *mut u8, len: usize) {
    // SAFETY: the copy holds `len` `T`s, and its words are aligned for any.
    let numbers = unsafe { std::slice::from_raw_parts(copy.as_ptr().cast::<T>(), len) };
    let identity = T::from_word(privatised.identity).to_word();
    for (at, &number) in numbers.iter().enumerate() {
        if number.to_word() != identity {
            // SAFETY: `at` is below `len`, and the array's other uses are atomic too.
            unsafe {
                atomic::update::<T>(number, shared.cast::<T>().add(at), privatised.update, false)
            };
        }
    }
}
