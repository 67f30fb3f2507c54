//! Loads and stores that are written out. The compiler splits a Rust load as it pleases, and moves it
//! down to its first use.

use super::warp::Word;
use core::arch::asm;
use core::mem::MaybeUninit;

/// What a device aligns elements of `T` to, whatever their type on the host promises.
pub(super) const fn alignment<T>() -> usize {
    1 << (size_of::<T>() | 16).trailing_zeros()
}

/// Calls `visit` with the offset of each of the widest pieces that `T`'s size allows.
#[inline(always)]
fn each_piece<T>(mut visit: impl FnMut(usize)) {
    unrolled!(8: if has_pieces::<T>() { size_of::<T>() / alignment::<T>() } else { 0 }, |piece| {
        visit(piece.wrapping_mul(const { alignment::<T>() }))
    });
}

/// Whether `T` is a few whole words. Anything else is left to the compiler.
const fn has_pieces<T>() -> bool {
    alignment::<T>() >= size_of::<Word>() && size_of::<T>() <= 8 * alignment::<T>()
}

/// Makes an access to such a piece.
macro_rules! widest {
    ($access:ident, $offset:ident, $kind:literal) => {
        match const { alignment::<T>() } {
            4 => $access!($offset, $kind, "{}", 0),
            8 => $access!($offset, concat!($kind, ".v2"), "{{{}, {}}}", 0 1),
            _ => $access!($offset, concat!($kind, ".v4"), "{{{}, {}, {}, {}}}", 0 1 2 3),
        }
    };
}

/// How a load is made.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// The compiler may move it, be that out of a loop or down to its use.
    Free,
    /// It stays on its side of a barrier.
    Fenced,
    /// It stays where it is, but is slow to read again.
    Fixed,
    /// From shared memory, which the compiler cannot tell from an address. See [`in_shared`].
    Shared,
}

/// # Safety
///
/// `place` is valid, and a multiple of [`alignment`]. It is in global memory, or if it is `Shared`
/// builds on [`in_shared`] for `T`.
#[inline(always)]
pub(super) unsafe fn load<T: Copy>(place: *const T, way: Way) -> T {
    if way == Way::Free || const { !has_pieces::<T>() } {
        // SAFETY: `place` is valid and aligned, and a plain read serves any address space.
        return unsafe { place.read() };
    }
    let mut value = MaybeUninit::<T>::uninit();
    let first = value.as_mut_ptr().cast::<Word>();
    macro_rules! load {
        ($offset:ident, $kind:expr, $registers:literal, $($word:literal)*) => {{
            let mut words = [Word::uninit(); 4];
            asm!(concat!("ld", $kind, ".b32 ", $registers, ", [{}];"),
                $(lateout(reg32) words[$word],)* in(reg64) place.wrapping_byte_add($offset),
                options(readonly, nostack));
            $(first.byte_add($offset).add($word).write_unaligned(words[$word]);)*
        }};
    }
    // SAFETY: by the contract. The pieces are all of the value's bytes.
    unsafe {
        each_piece::<T>(
            #[inline(always)]
            |at| match way {
                Way::Free | Way::Fenced => widest!(load, at, ".global"),
                Way::Fixed => widest!(load, at, ".relaxed.cta.global"),
                Way::Shared => widest!(load, at, ".shared"),
            },
        );
        value.assume_init()
    }
}

/// # Safety
///
/// `place` may be written, and is a multiple of [`alignment`]. It is in global memory, or if
/// `IS_SHARED` builds on [`in_shared`] for `T`.
#[inline(always)]
pub(super) unsafe fn store<const IS_SHARED: bool, T: Copy>(place: *mut T, value: T) {
    if const { !has_pieces::<T>() } {
        // SAFETY: `place` may be written and is aligned, and a plain write serves any address space.
        return unsafe { place.write(value) };
    }
    let first = (&raw const value).cast::<Word>();
    macro_rules! store {
        ($offset:ident, $kind:expr, $registers:literal, $($word:literal)*) => {
            asm!(concat!("st", $kind, ".b32 [{}], ", $registers, ";"),
                in(reg64) place.wrapping_byte_add($offset),
                $(in(reg32) first.byte_add($offset).add($word).read_unaligned(),)* options(nostack))
        };
    }
    each_piece::<T>(
        #[inline(always)]
        // SAFETY: by the contract. The pieces are all of the value's bytes.
        |at| unsafe {
            match IS_SHARED {
                true => widest!(store, at, ".shared"),
                false => widest!(store, at, ".global"),
            }
        },
    );
}

/// Asks the cache for what lies there, which may be nothing.
#[inline(always)]
pub(super) fn prefetch<T>(place: *const T) {
    // SAFETY: it only fills the cache.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) place, options(nomem, nostack)) }
}

/// The address in shared memory that [`load`] and [`store`] take for a `T`. Rust must not use it.
#[inline(always)]
pub(super) fn in_shared<T, Room>(mut place: *mut Room) -> *mut Room {
    if const { !has_pieces::<T>() } {
        return place;
    }
    // SAFETY: this only converts an address.
    unsafe {
        asm!("cvta.to.shared.u64 {0}, {0};", inout(reg64) place, options(pure, nomem, nostack))
    };
    place
}

/// The same number, which the compiler has to take as it is.
#[inline(always)]
pub(super) fn opaque(mut number: u32) -> u32 {
    // SAFETY: it changes nothing.
    unsafe { asm!("mov.b32 {0}, {0};", inout(reg32) number, options(pure, nomem, nostack)) };
    number
}
