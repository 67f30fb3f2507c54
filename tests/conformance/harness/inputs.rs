//! Seeded inputs.

use fastrand::Rng;

fn seeded<T>(len: usize, seed: u64, mut draw: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    (0..len).map(|_| draw(&mut rng)).collect()
}

/// Within ±1 and of many magnitudes, so that a sum in another order has other bits.
pub(crate) fn floats(len: usize, seed: u64) -> Vec<f64> {
    seeded(len, seed, |rng| {
        (2.0 * rng.f64() - 1.0) / f64::from(rng.u8(1..))
    })
}

/// As [`floats`].
pub(crate) fn singles(len: usize, seed: u64) -> Vec<f32> {
    floats(len, seed).into_iter().map(|x| x as f32).collect()
}

/// Within ±1000.
pub(crate) fn integers(len: usize, seed: u64) -> Vec<i32> {
    seeded(len, seed, |rng| rng.i32(-1000..=1000))
}

pub(crate) fn indices(len: usize, below: usize, seed: u64) -> Vec<usize> {
    seeded(len, seed, |rng| rng.usize(..below))
}

pub(crate) fn permutation(len: usize, seed: u64) -> Vec<usize> {
    let mut order: Vec<_> = (0..len).collect();
    Rng::with_seed(seed).shuffle(&mut order);
    order
}
