//! The cases' arrays, which all threads fill.

use crate::loops::Real;
use crate::rig::Rig;
use hetacc::{Array, View, ViewMut};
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

impl Rig {
    pub(crate) fn data<T: Copy + Send>(
        &self,
        len: usize,
        element: impl Fn(usize) -> T + Sync,
    ) -> Data<T> {
        let offset = self.setting.offset;
        let array = Array::from(vector(offset + len, |i| element(i.saturating_sub(offset))));
        Data { array, offset }
    }

    /// Room for a result.
    pub(crate) fn output<T: Copy + Default + Send>(&self, len: usize) -> Data<T> {
        self.data(len, |_| T::default())
    }

    pub(crate) fn random<T: Real>(&self, len: usize, seed: u64) -> Data<T> {
        self.data(len, |i| uniform(seed, i))
    }

    /// Random quarters from -1 to 1. Their sums and those of their products stay small enough to be
    /// exact in any order, so a check needs no tolerance.
    pub(crate) fn quarters<T: Real>(&self, len: usize, seed: u64) -> Data<T> {
        self.data(len, |i| T::of((bits(seed, i) % 9) as f64 / 4.0 - 1.0))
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
pub(crate) fn uniform<T: Real>(seed: u64, index: usize) -> T {
    T::of(f64::from(bits(seed, index) >> 8) / f64::from(1 << 23) - 1.0)
}
