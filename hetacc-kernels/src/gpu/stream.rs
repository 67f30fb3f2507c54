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
    /// Whether a thread has several vectors of one, so that it loads some whole at any alignment.
    const IS_WIDE: bool;

    /// Whether each stream suits a vector instruction.
    fn aligned(self) -> bool;
    /// Asks the cache for what a thread that many iterations on will load.
    fn prefetch(self, ahead: usize);
    /// # Safety
    ///
    /// Their `W` elements are in the footprint, and `is_aligned` is no more than the truth.
    unsafe fn load(self, is_aligned: bool) -> Self::Packs;
    /// # Safety
    ///
    /// As for `load`, and the elements that are written belong to this thread's iterations.
    unsafe fn store(self, packs: Self::Packs, is_aligned: bool);
}

impl<const W: usize> Streams<W> for () {
    type Packs = ();
    const ANY: bool = false;
    const IS_WIDE: bool = false;

    #[inline(always)]
    fn aligned(self) -> bool {
        true
    }
    #[inline(always)]
    fn prefetch(self, _: usize) {}
    #[inline(always)]
    unsafe fn load(self, _: bool) {}
    #[inline(always)]
    unsafe fn store(self, (): (), _: bool) {}
}

impl<const W: usize, First: Streams<W>, Rest: Streams<W>> Streams<W> for Pair<First, Rest> {
    type Packs = Pair<First::Packs, Rest::Packs>;
    const ANY: bool = First::ANY;
    const IS_WIDE: bool = First::IS_WIDE || Rest::IS_WIDE;

    #[inline(always)]
    fn aligned(self) -> bool {
        self.0.aligned() & self.1.aligned()
    }

    #[inline(always)]
    fn prefetch(self, ahead: usize) {
        self.0.prefetch(ahead);
        self.1.prefetch(ahead);
    }

    #[inline(always)]
    unsafe fn load(self, is_aligned: bool) -> Self::Packs {
        // SAFETY: the contract covers each stream.
        unsafe { Pair(self.0.load(is_aligned), self.1.load(is_aligned)) }
    }

    #[inline(always)]
    unsafe fn store(self, packs: Self::Packs, is_aligned: bool) {
        // SAFETY: the contract covers each stream.
        unsafe {
            self.0.store(packs.0, is_aligned);
            self.1.store(packs.1, is_aligned);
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

/// Loads the whole vectors in a pack of up to four at once, and the words around them singly.
///
/// # Safety
///
/// `pack` is valid and holds numbers. The first vector starts after `HEAD` words.
#[inline(always)]
unsafe fn load_wide<const HEAD: usize, Pack: Copy>(pack: *const Pack) -> Pack {
    let (mut words, first) = ([0u32; 16], pack.cast::<u32>());
    let count = const { size_of::<Pack>() / 4 };
    // SAFETY: by the contract. Each load is of the pack's own bytes.
    unsafe {
        unrolled!(size_of::<Pack>() / 4, |k| {
            if k < HEAD || HEAD != 0 && k.wrapping_add(4) >= count.wrapping_add(HEAD) {
                words[k] = first.add(k).read();
            } else if k % 4 == HEAD {
                let vector = load(first.add(k).cast::<Vector>());
                unrolled!(4, |part| {
                    words[k.wrapping_add(part) % 16] = vector[part]
                });
            }
        });
        words.as_ptr().cast::<Pack>().read_unaligned()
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

/// A thread's first element of an array, which the iterations may read before they write it, and
/// may write.
#[derive(Clone, Copy)]
pub struct Stream<T, const LOADS: bool, const STORES: bool>(pub *mut T);

/// The widest load.
type Vector = [u32; 4];

impl<T: Copy, const LOADS: bool, const STORES: bool, const W: usize> Streams<W>
    for Stream<T, LOADS, STORES>
{
    type Packs = [T; W];
    // The macro picks a `W` above 1 only for numbers.
    const ANY: bool = W > 1;
    const IS_WIDE: bool = W > 1 && size_of::<[T; W]>() > size_of::<Vector>();

    #[inline(always)]
    fn aligned(self) -> bool {
        self.0.addr() % size_of::<[T; W]>().clamp(1, size_of::<Vector>()) == 0
    }

    #[inline(always)]
    fn prefetch(self, ahead: usize) {
        if LOADS {
            // SAFETY: it only fills the cache.
            unsafe {
                asm!("prefetch.global.L2 [{}];", in(reg64) self.0.wrapping_add(ahead), options(nomem, nostack))
            }
        }
    }

    #[inline(always)]
    unsafe fn load(self, is_aligned: bool) -> [T; W] {
        let (pack, is_wide) = (self.0.cast::<[T; W]>(), <Self as Streams<W>>::IS_WIDE);
        // SAFETY: by the contract. Only numbers are packed, and zero is one.
        unsafe {
            match pack.addr() % size_of::<Vector>() {
                _ if !LOADS => core::mem::zeroed(),
                _ if is_aligned && is_wide => load_wide::<0, _>(pack),
                _ if is_aligned => load(pack),
                4 if is_wide => load_wide::<3, _>(pack),
                8 if is_wide => load_wide::<2, _>(pack),
                12 if is_wide => load_wide::<1, _>(pack),
                _ => pack.read(),
            }
        }
    }

    #[inline(always)]
    unsafe fn store(self, elements: [T; W], is_aligned: bool) {
        let (vectors, parts) = (self.0.cast::<Vector>(), elements.as_ptr().cast::<Vector>());
        // SAFETY: by the contract.
        unsafe {
            match size_of::<[T; W]>() {
                _ if !STORES => {}
                _ if !is_aligned => {
                    unrolled!(W, |k| { self.0.add(k).write(elements[k]) });
                }
                32.. => {
                    unrolled!(size_of::<[T; W]>() / size_of::<Vector>(), |k| {
                        store(vectors.add(k), parts.add(k).read_unaligned())
                    });
                }
                _ => store(self.0.cast(), elements),
            }
        }
    }
}
