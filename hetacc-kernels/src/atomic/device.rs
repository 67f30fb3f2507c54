//! Atomic instructions, as inline PTX: rustc's own are unreliable on this target.
//!
//! Each function needs a valid pointer to global memory that is aligned to its pointee's size.

use super::{Kind, Number, Update};
use core::arch::asm;

pub(crate) unsafe fn fence() {
    // SAFETY: a fence has no precondition.
    unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
}

/// Each updates a word, and returns what that was.
macro_rules! fetching {
    ($($name:ident $instruction:literal)*) => {$(
        #[inline(always)]
        pub(crate) unsafe fn $name(place: *mut u64, value: u64) -> u64 {
            let old;
            // SAFETY: by the module's contract.
            unsafe {
                asm!(concat!("atom.global.", $instruction, "64 {}, [{}], {};"), lateout(reg64) old,
                    in(reg64) place, in(reg64) value, options(nostack));
            }
            old
        }
    )*};
}

fetching!(fetch_max "max.u" fetch_add "add.u" exchange "exch.b");

#[inline(always)]
pub(crate) unsafe fn load<T: Number>(place: *mut T) -> u64 {
    // SAFETY: by the module's contract. PTX makes a volatile load a relaxed one.
    unsafe { place.read_volatile().to_word() }
}

/// Stores `new` if `place` holds `old`, and returns what it held.
#[inline(always)]
pub(crate) unsafe fn exchange_if<T>(place: *mut T, old: u64, new: u64) -> u64 {
    // SAFETY: by the module's contract. The word around a small number lies in the same
    // allocation, which the runtime pads, and its other bytes keep their values.
    unsafe {
        match size_of::<T>() {
            8 => {
                let seen;
                asm!("atom.global.cas.b64 {}, [{}], {}, {};", lateout(reg64) seen, in(reg64) place,
                    in(reg64) old, in(reg64) new, options(nostack));
                seen
            }
            4 => u64::from(exchange_word_if(place.cast(), old as u32, new as u32)),
            _ => {
                let word = place.map_addr(|address| address & !3).cast::<u32>();
                let shift = (place.addr() as u32 % 4).wrapping_mul(8);
                let mask: u32 = if size_of::<T>() == 2 { 0xffff } else { 0xff };
                let mut whole = word.read_volatile();
                loop {
                    let seen = whole.wrapping_shr(shift) & mask;
                    if u64::from(seen) != old {
                        return u64::from(seen);
                    }
                    let changed = whole ^ ((old ^ new) as u32).wrapping_shl(shift);
                    match exchange_word_if(word, whole, changed) {
                        before if before == whole => return old,
                        before => whole = before,
                    }
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn exchange_word_if(place: *mut u32, old: u32, new: u32) -> u32 {
    let seen;
    // SAFETY: by the module's contract.
    unsafe {
        asm!("atom.global.cas.b32 {}, [{}], {}, {};", lateout(reg32) seen, in(reg64) place,
            in(reg32) old, in(reg32) new, options(nostack));
    }
    seen
}

/// The operand's bits, negated for a subtraction.
#[inline(always)]
pub(crate) fn addend<T: Number>(update: Update, operand: T) -> u64 {
    match (update, T::KIND) {
        (Update::Sub, Kind::Float) => operand.to_word() ^ const { 1 << (8 * size_of::<T>() - 1) },
        (Update::Sub, _) => operand.to_word().wrapping_neg(),
        _ => operand.to_word(),
    }
}

/// Makes the update with one instruction, or returns false where none has Rust's result.
#[inline(always)]
pub(crate) unsafe fn native<T: Number>(place: *mut T, update: Update, operand: T) -> bool {
    let is_wide = size_of::<T>() == 8;
    let word = addend(update, operand);
    macro_rules! reduce {
        ($instruction:literal) => {
            // SAFETY: by the module's contract.
            unsafe {
                match is_wide {
                    true => asm!(concat!("red.global.", $instruction, "64 [{}], {};"),
                        in(reg64) place, in(reg64) word, options(nostack)),
                    false => asm!(concat!("red.global.", $instruction, "32 [{}], {};"),
                        in(reg64) place, in(reg32) word as u32, options(nostack)),
                }
            }
        };
    }
    // The `f32` addition flushes subnormals to zero. From 2^-100 up, an operand meets none that
    // could change the sum, and makes none.
    let may_flush = !is_wide && word & 0x7fff_ffff < (127 - 100) << 23;
    match (update, T::KIND) {
        _ if size_of::<T>() < 4 => return false,
        (Update::Add | Update::Sub, Kind::Float) if !may_flush => reduce!("add.f"),
        (_, Kind::Float) => return false,
        (Update::Add | Update::Sub, _) => reduce!("add.u"),
        (Update::And, _) => reduce!("and.b"),
        (Update::Or, _) => reduce!("or.b"),
        (Update::Xor, _) => reduce!("xor.b"),
        (Update::Min, Kind::Signed) => reduce!("min.s"),
        (Update::Max, Kind::Signed) => reduce!("max.s"),
        (Update::Min, _) => reduce!("min.u"),
        (Update::Max, _) => reduce!("max.u"),
    }
    true
}
