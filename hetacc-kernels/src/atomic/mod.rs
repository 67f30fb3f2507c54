//! The updates of an `atomic` array. They order nothing: the host reads after the loop has ended.

#[cfg(target_arch = "nvptx64")]
pub(crate) mod device;

#[cfg(target_arch = "nvptx64")]
use device::native;
#[cfg(target_arch = "nvptx64")]
pub(crate) use device::{exchange, exchange_if, fetch_add, load};

/// An update that `atomic` allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// `+=`
    Add,
    /// `-=`
    Sub,
    /// `&=`
    And,
    /// `|=`
    Or,
    /// `^=`
    Xor,
    /// `min`
    Min,
    /// `max`
    Max,
}

/// What the hardware needs to know of a number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An unsigned integer.
    Unsigned,
    /// A signed integer.
    Signed,
    /// A float.
    Float,
}

/// A number that can be updated atomically.
pub trait Number: Copy {
    /// How its bits are read.
    const KIND: Kind;
    /// Its bits, in the low part.
    fn to_word(self) -> u64;
    /// The number with those bits.
    fn from_word(word: u64) -> Self;
    /// The updated number, and whether it wrapped.
    fn updated(self, update: Update, operand: Self) -> (Self, bool);
}

macro_rules! numbers {
    ($kind:ident, |$v:ident, $e:ident| $updates:tt, $($t:ty: $to_word:expr, $from_word:expr;)*) => {$(
        impl Number for $t {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn to_word(self) -> u64 {
                $to_word(self) as u64
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $from_word(word as _)
            }

            #[inline(always)]
            fn updated(self, update: Update, $e: Self) -> (Self, bool) {
                let $v = self;
                match update $updates
            }
        }
    )*};
}

macro_rules! integers {
    ($kind:ident, $($t:ty as $bits:ty),*) => {
        numbers!($kind, |v, e| {
            Update::Add => v.overflowing_add(e),
            Update::Sub => v.overflowing_sub(e),
            Update::And => (v & e, false),
            Update::Or => (v | e, false),
            Update::Xor => (v ^ e, false),
            Update::Min => (v.min(e), false),
            Update::Max => (v.max(e), false),
        }, $($t: |number| number as $bits, |bits: $bits| bits as $t;)*);
    };
}

integers!(
    Unsigned,
    u8 as u8,
    u16 as u16,
    u32 as u32,
    u64 as u64,
    usize as usize
);
integers!(
    Signed,
    i8 as u8,
    i16 as u16,
    i32 as u32,
    i64 as u64,
    isize as usize
);
numbers!(Float, |v, e| {
    Update::Add => (v + e, false),
    Update::Sub => (v - e, false),
    Update::Min => (v.min(e), false),
    Update::Max => (v.max(e), false),
    Update::And | Update::Or | Update::Xor => unreachable!(),
}, f32: f32::to_bits, f32::from_bits; f64: f64::to_bits, f64::from_bits;);
/// Applies `update` to the number at `place` in one step. If it `is_checked` and would overflow, this
/// leaves the number alone and returns true.
///
/// # Safety
///
/// `place` must be valid, aligned to its size, and used only by such updates until the loop ends.
#[inline(always)]
pub unsafe fn update<T: Number>(
    operand: T,
    place: *mut T,
    update: Update,
    is_checked: bool,
) -> bool {
    // SAFETY: the caller's contract covers each of these accesses.
    unsafe {
        // The hardware's own instruction would store a wrapped value before it could be checked.
        if !is_checked && native(place, update, operand) {
            return false;
        }
        let mut old = load(place);
        loop {
            let (new, has_wrapped) = T::from_word(old).updated(update, operand);
            if is_checked && has_wrapped || new.to_word() == old {
                return is_checked && has_wrapped;
            }
            match exchange_if(place, old, new.to_word()) {
                seen if seen == old => return false,
                seen => old = seen,
            }
        }
    }
}

/// The same with plain instructions, for a number that no other thread uses.
#[inline(always)]
pub fn update_alone<T: Number>(
    operand: T,
    number: &mut T,
    update: Update,
    is_checked: bool,
) -> bool {
    let (new, has_wrapped) = number.updated(update, operand);
    if !(is_checked && has_wrapped) {
        *number = new;
    }
    is_checked && has_wrapped
}

#[cfg(not(target_arch = "nvptx64"))]
use host::native;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use host::{exchange, exchange_if, fetch_add, load};

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use super::{Kind, Number, Update};
    use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

    macro_rules! with_atomic {
        ($place:ident: $t:ty, |$atomic:ident| $action:expr) => {
            with_atomic!($place, $t, $atomic, $action, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
        };
        ($place:ident, $t:ty, $atomic:ident, $action:expr, $($size:literal $type:ident),*) => {
            match size_of::<$t>() {
                $($size => {
                    // SAFETY: `place` is valid and aligned to its size, as the atomic type needs, and all its other uses are atomic.
                    let $atomic = unsafe { $type::from_ptr($place.cast()) };
                    u64::from($action)
                })*
                _ => unreachable!("every `Number` has one of these sizes"),
            }
        };
    }

    #[inline(always)]
    pub(crate) unsafe fn load<T>(place: *mut T) -> u64 {
        with_atomic!(place: T, |atomic| atomic.load(Relaxed))
    }

    #[inline(always)]
    pub(crate) unsafe fn exchange(place: *mut u64, new: u64) -> u64 {
        // SAFETY: `place` is valid and aligned, and all its other uses are atomic.
        unsafe { AtomicU64::from_ptr(place) }.swap(new, Relaxed)
    }

    #[inline(always)]
    pub(crate) unsafe fn fetch_add(place: *mut u64, value: u64) -> u64 {
        // SAFETY: `place` is valid and aligned, and all its other uses are atomic.
        unsafe { AtomicU64::from_ptr(place) }.fetch_add(value, Relaxed)
    }

    #[inline(always)]
    pub(crate) unsafe fn exchange_if<T>(place: *mut T, old: u64, new: u64) -> u64 {
        with_atomic!(place: T, |atomic| atomic
            .compare_exchange(old as _, new as _, Relaxed, Relaxed)
            .unwrap_or_else(|seen| seen))
    }

    #[inline(always)]
    pub(super) unsafe fn native<T: Number>(place: *mut T, update: Update, operand: T) -> bool {
        let word = match (T::KIND, update) {
            (Kind::Float, _) => return false,
            (_, Update::Add) => operand.to_word(),
            (_, Update::Sub) => operand.to_word().wrapping_neg(),
            _ => return false,
        };
        with_atomic!(place: T, |atomic| atomic.fetch_add(word as _, Relaxed));
        true
    }
}
