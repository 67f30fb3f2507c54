//! Accesses that move one element with each iteration, so that a thread can load and store the
//! elements of its `W` iterations with one instruction.

use crate::frame::Pair;
use core::arch::asm;

/// A list of streams, each at its thread's first element.
pub trait Streams<const W: usize>: Copy {
    /// The elements, in registers.
    type Packs;
    /// Whether there is anything to pack.
    const ANY: bool;

    /// Whether each stream suits a vector instruction.
    fn aligned(self) -> bool;
    /// # Safety
    ///
    /// The streams are aligned, and their `W` elements are in the footprint.
    unsafe fn load(self) -> Self::Packs;
    /// # Safety
    ///
    /// As for `load`, and the elements that are written belong to this thread's iterations.
    unsafe fn store(self, packs: Self::Packs);
}

impl<const W: usize> Streams<W> for () {
    type Packs = ();
    const ANY: bool = false;

    #[inline(always)]
    fn aligned(self) -> bool {
        true
    }
    #[inline(always)]
    unsafe fn load(self) {}
    #[inline(always)]
    unsafe fn store(self, (): ()) {}
}

impl<const W: usize, First: Streams<W>, Rest: Streams<W>> Streams<W> for Pair<First, Rest> {
    type Packs = Pair<First::Packs, Rest::Packs>;
    const ANY: bool = First::ANY;

    #[inline(always)]
    fn aligned(self) -> bool {
        self.0.aligned() & self.1.aligned()
    }

    #[inline(always)]
    unsafe fn load(self) -> Self::Packs {
        // SAFETY: the contract covers each stream.
        unsafe { Pair(self.0.load(), self.1.load()) }
    }

    #[inline(always)]
    unsafe fn store(self, packs: Self::Packs) {
        // SAFETY: the contract covers each stream.
        unsafe {
            self.0.store(packs.0);
            self.1.store(packs.1);
        }
    }
}

// The compiler splits an aligned Rust load as it pleases, so these are written out. A pack of
// under four bytes is left to it.

/// # Safety
///
/// `pack` is valid and aligned to its size, and holds numbers.
#[inline(always)]
unsafe fn load<Pack: Copy>(pack: *const Pack) -> Pack {
    let [mut a, mut b, mut c, mut d] = [0u32; 4];
    // SAFETY: by the contract. Each instruction reads the pack's own bytes.
    unsafe {
        match size_of::<Pack>() {
            16 => {
                asm!("ld.global.v4.b32 {{{}, {}, {}, {}}}, [{}];", lateout(reg32) a,
                    lateout(reg32) b, lateout(reg32) c, lateout(reg32) d, in(reg64) pack,
                    options(pure, readonly, nostack))
            }
            8 => {
                asm!("ld.global.v2.b32 {{{}, {}}}, [{}];", lateout(reg32) a, lateout(reg32) b,
                    in(reg64) pack, options(pure, readonly, nostack))
            }
            4 => {
                asm!("ld.global.b32 {}, [{}];", lateout(reg32) a, in(reg64) pack,
                    options(pure, readonly, nostack))
            }
            _ => return pack.read(),
        }
        [a, b, c, d].as_ptr().cast::<Pack>().read_unaligned()
    }
}

/// # Safety
///
/// As for [`load`], and `place` may be written.
#[inline(always)]
unsafe fn store<Pack: Copy>(place: *mut Pack, pack: Pack) {
    // SAFETY: by the contract. Each instruction writes the pack's own bytes, which have no padding.
    unsafe {
        let word = |position| {
            (&raw const pack)
                .cast::<u32>()
                .add(position)
                .read_unaligned()
        };
        match size_of::<Pack>() {
            16 => {
                asm!("st.global.v4.b32 [{}], {{{}, {}, {}, {}}};", in(reg64) place,
                    in(reg32) word(0), in(reg32) word(1), in(reg32) word(2), in(reg32) word(3),
                    options(nostack))
            }
            8 => {
                asm!("st.global.v2.b32 [{}], {{{}, {}}};", in(reg64) place, in(reg32) word(0),
                    in(reg32) word(1), options(nostack))
            }
            4 => {
                asm!("st.global.b32 [{}], {};", in(reg64) place, in(reg32) word(0), options(nostack))
            }
            _ => place.write(pack),
        }
    }
}

macro_rules! streams {
    ($($(#[$doc:meta])* $name:ident: loads $loads:literal, stores $stores:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<T>(pub *mut T);

        impl<T: Copy, const W: usize> Streams<W> for $name<T> {
            type Packs = [T; W];
            // The macro picks a `W` above 1 only for numbers.
            const ANY: bool = W > 1;

            #[inline(always)]
            fn aligned(self) -> bool {
                self.0.addr() % size_of::<[T; W]>() == 0
            }

            #[inline(always)]
            unsafe fn load(self) -> [T; W] {
                match $loads {
                    // SAFETY: by the contract.
                    true => unsafe { load(self.0.cast()) },
                    // SAFETY: only numbers are packed, and zero is one.
                    false => unsafe { core::mem::zeroed() },
                }
            }

            #[inline(always)]
            unsafe fn store(self, elements: [T; W]) {
                if $stores {
                    // SAFETY: by the contract.
                    unsafe { store(self.0.cast(), elements) }
                }
            }
        }
    )*};
}

streams! {
    /// Elements that are only read.
    Read: loads true, stores false;
    /// Elements that may be read and changed.
    Updated: loads true, stores true;
    /// Elements that are replaced before they are read.
    Overwritten: loads false, stores true;
}
