//! Accesses that move one element with each iteration, so that a thread can load and store the
//! elements of its `W` iterations with one instruction.

use crate::frame::Pair;

/// A list of streams, each at its thread's first element.
pub trait Streams<const W: usize>: Copy {
    /// The elements, in registers.
    type Packs;
    /// Whether the list has any.
    const ANY: bool = true;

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

/// Runs `$action` with `$pointer` cast so that the compiler knows it to be aligned to its size.
macro_rules! with_alignment {
    ($pointer:expr, $pack:ty, |$aligned:ident| $action:expr) => {
        with_alignment!($pointer, $pack, $aligned, $action, 16 8 4 2 1)
    };
    ($pointer:expr, $pack:ty, $aligned:ident, $action:expr, $($bytes:literal)*) => {
        match size_of::<$pack>() {
            $($bytes => {
                #[repr(C, align($bytes))]
                struct Aligned<Pack>(Pack);
                let $aligned = $pointer.cast::<Aligned<$pack>>();
                $action
            })*
            _ => unreachable!("the macro picks `W` so that a pack has one of these sizes"),
        }
    };
}

macro_rules! streams {
    ($($(#[$doc:meta])* $name:ident: loads $loads:literal, stores $stores:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<T>(pub *mut T);

        impl<T: Copy + Default, const W: usize> Streams<W> for $name<T> {
            type Packs = [T; W];

            #[inline(always)]
            fn aligned(self) -> bool {
                self.0.addr() % size_of::<[T; W]>() == 0
            }

            #[inline(always)]
            unsafe fn load(self) -> [T; W] {
                match $loads {
                    // SAFETY: by the contract.
                    true => with_alignment!(self.0, [T; W], |pack| unsafe { pack.read().0 }),
                    false => [T::default(); W],
                }
            }

            #[inline(always)]
            unsafe fn store(self, elements: [T; W]) {
                if $stores {
                    // SAFETY: by the contract.
                    with_alignment!(self.0, [T; W], |pack| unsafe { (*pack).0 = elements });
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
