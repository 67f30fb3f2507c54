//! Compares an output with the reference, number by number.

use rayon::prelude::*;
use std::fmt::Debug;
use std::iter;

/// An element of an output.
pub(crate) trait Element: Copy + Debug + Send + Sync + 'static {
    fn numbers(self) -> impl Iterator<Item = f64>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Element for $number {
            fn numbers(self) -> impl Iterator<Item = f64> {
                iter::once(self.into())
            }
        }
    )*};
}

numbers!(f32, f64, u8, u32);

impl<T: Element, const N: usize> Element for [T; N] {
    fn numbers(self) -> impl Iterator<Item = f64> {
        self.into_iter().flat_map(T::numbers)
    }
}

/// The output that all others must agree with.
pub(crate) struct Reference<T> {
    values: Vec<T>,
    tolerance: f64,
    /// The mean magnitude. It bounds the error of a sum whose terms happen to cancel.
    scale: f64,
}

impl<T: Element> Reference<T> {
    /// A number may be off by `tolerance` times the sum of its own magnitude and the mean one.
    pub(crate) fn new(values: &[T], tolerance: f64) -> Self {
        let sample = values.iter().step_by((values.len() / 4096) | 1);
        let sample: Vec<f64> = sample.flat_map(|value| value.numbers()).collect();
        Reference {
            values: values.par_iter().copied().collect(),
            tolerance,
            scale: sample.iter().map(|number| number.abs()).sum::<f64>() / sample.len() as f64,
        }
    }

    /// A NaN is always wrong, so outputs start as NaN where they can.
    pub(crate) fn check(&self, values: &[T]) -> Result<(), String> {
        const CHUNK: usize = 1 << 12;
        let is_close = |(found, expected): (f64, f64)| {
            (found - expected).abs() <= self.tolerance * (expected.abs() + self.scale)
        };
        let is_right = |at: usize| {
            values[at]
                .numbers()
                .zip(self.values[at].numbers())
                .all(is_close)
        };
        let firsts = (0..self.values.len()).into_par_iter().step_by(CHUNK);
        let chunks = firsts.map(|first| first..self.values.len().min(first + CHUNK));
        match chunks.find_map_first(|mut chunk| chunk.find(|&at| !is_right(at))) {
            Some(at) => Err(format!(
                "element {at} is {:?}, not {:?}",
                values[at], self.values[at]
            )),
            None => Ok(()),
        }
    }
}
