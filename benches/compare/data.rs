//! The cases' arrays, which all threads fill.

use hetacc::{Array, View, ViewMut};
use num_traits::Float;
use rayon::prelude::*;

/// An array that may start off its alignment.
pub(crate) struct Data<T: Copy> {
    pub(crate) array: Array<T>,
    pub(crate) offset: usize,
}

impl<T: Copy> Data<T> {
    pub(crate) fn view(&self) -> View<'_, T> {
        self.array.view(self.offset..)
    }

    pub(crate) fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.array.view_mut(self.offset..)
    }

    pub(crate) fn host(&self) -> &[T] {
        &self.array[self.offset..]
    }
}

pub(crate) fn vector<T: Send>(len: usize, element: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    (0..len).into_par_iter().map(element).collect()
}

/// 32 random bits for each seed and index, from SplitMix64.
pub(crate) fn bits(seed: u64, index: usize) -> u32 {
    let mut z = ((seed << 40) + index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    (z >> 32) as u32
}

/// In `-1.0..1.0`, and exact as an `f32`.
pub(crate) fn uniform<T: Float>(seed: u64, index: usize) -> T {
    let value = f64::from(bits(seed, index) >> 8) / f64::from(1 << 23) - 1.0;
    T::from(value).expect("every float type has this range")
}
