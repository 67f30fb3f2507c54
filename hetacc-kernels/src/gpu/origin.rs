//! The type of an array's origin as a kernel's parameter.
//!
//! As a reference it tells LLVM that no other array overlaps this one, whether the kernel writes it,
//! and how it is aligned. That gives read-only loads, vector loads of whole elements, and loads that
//! pass stores.

/// What every element's address is a multiple of, since device memory starts at a multiple of 256.
pub const fn alignment<T>() -> usize {
    1 << (size_of::<T>() | 16).trailing_zeros()
}

/// Stands for a number of bytes.
pub struct Alignment<const BYTES: usize>;

/// Nothing, with that alignment.
pub type Origin<const BYTES: usize> = [<Alignment<BYTES> as Aligned>::Unit; 0];

/// Names a type for each alignment.
pub trait Aligned {
    /// That type.
    type Unit;
}

macro_rules! units {
    ($($bytes:literal $unit:ty,)*) => {$(
        impl Aligned for Alignment<$bytes> {
            type Unit = $unit;
        }
    )*};
}

units!(1 u8, 2 u16, 4 u32, 8 u64, 16 Vector,);

/// What the widest load takes.
#[repr(align(16))]
pub struct Vector;
