//! The same loops for rayon, as someone who cares for speed writes them: in large tasks, whose
//! inner loops have no bounds checks and vectorise.

use crate::loops::Real;
use rayon::prelude::*;

/// The elements in one task.
const CHUNK: usize = 1 << 14;

pub(crate) fn zipped<T: Real>(
    a: &[T],
    b: &[T],
    c: &mut [T],
    formula: impl Fn(T, T) -> T + Sync + Copy,
) {
    let chunks = (
        a.par_chunks(CHUNK),
        b.par_chunks(CHUNK),
        c.par_chunks_mut(CHUNK),
    );
    chunks
        .into_par_iter()
        .for_each(|(a, b, c)| zip_chunk(a, b, c, formula));
}

/// As arguments, `c` and what the formula captures are known not to overlap.
fn zip_chunk<T: Real>(a: &[T], b: &[T], c: &mut [T], formula: impl Fn(T, T) -> T) {
    for ((&a, &b), c) in a.iter().zip(b).zip(c) {
        *c = formula(a, b);
    }
}

pub(crate) fn stencil2d<T: Real>(from: &[T], to: &mut [T], [rows, columns]: [usize; 2]) {
    let lines = to.par_chunks_mut(columns).enumerate();
    lines.take(rows - 1).skip(1).for_each(|(r, line)| {
        let (first, inner) = (r * columns + 1, &mut line[1..columns - 1]);
        let [up, down, left, right] = [first - columns, first + columns, first - 1, first + 1]
            .map(|start| &from[start..][..inner.len()]);
        for c in 0..inner.len() {
            inner[c] = T::of(0.25) * (up[c] + down[c] + left[c] + right[c]);
        }
    });
}

/// Keeps many sums, since the compiler may not reorder one.
fn sum_by_lanes<T: Real>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sums = [T::zero(); 32];
    for (a, b) in a.iter().zip(b) {
        (0..32).for_each(|lane| sums[lane] += term(a[lane], b[lane]));
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b));
    rest.chain(sums).fold(T::zero(), T::add)
}

pub(crate) fn sum_of<T: Real>(a: &[T], b: &[T], term: impl Fn(T, T) -> T + Sync) -> T {
    let chunks = a.par_chunks(CHUNK).zip(b.par_chunks(CHUNK));
    let sums = chunks.map(|(a, b)| sum_by_lanes(a, b, &term));
    sums.reduce(T::zero, T::add)
}

pub(crate) fn matvec<T: Real>(matrix: &[T], x: &[T], y: &mut [T]) {
    let rows = matrix.par_chunks(x.len()).zip(y);
    rows.for_each(|(row, y)| *y = sum_by_lanes(row, x, T::mul));
}

pub(crate) fn transform<T: Real>(data: &mut [T], scale: T) {
    data.par_iter_mut()
        .for_each(|v| *v = transformed(*v, scale));
}

pub(crate) fn transformed<T: Real>(value: T, scale: T) -> T {
    (0..100).fold(value, |v, _| v.sin() * scale + v.cos())
}
