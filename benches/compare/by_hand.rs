//! The same loops for rayon, as someone who cares for speed writes them: in large tasks, whose
//! inner loops have no bounds checks and vectorise.

use crate::loops::{Real, attracted};
use rayon::prelude::*;
use std::array::from_fn;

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
        let first = r * columns + 1;
        let inner = &mut line[1..columns - 1];
        let [up, down, left, right] = [first - columns, first + columns, first - 1, first + 1]
            .map(|start| &from[start..][..inner.len()]);
        for c in 0..inner.len() {
            inner[c] = T::of(0.25) * (up[c] + down[c] + left[c] + right[c]);
        }
    });
}

pub(crate) fn stencil3d<T: Real>(from: &[T], to: &mut [T], [nz, ny, nx]: [usize; 3]) {
    let is_inner =
        |number| (1..nz - 1).contains(&(number / ny)) && (1..ny - 1).contains(&(number % ny));
    let lines = to.par_chunks_mut(nx).enumerate();
    lines
        .filter(|&(number, _)| is_inner(number))
        .for_each(|(number, line)| {
            let at = number * nx + 1;
            let inner = &mut line[1..nx - 1];
            let starts = [
                at - ny * nx,
                at + ny * nx,
                at - nx,
                at + nx,
                at - 1,
                at + 1,
                at,
            ];
            let [a, b, c, d, e, f, g] = starts.map(|start| &from[start..][..inner.len()]);
            for x in 0..inner.len() {
                inner[x] = T::of(1.0 / 7.0) * (a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + g[x]);
            }
        });
}

/// Goes through small tiles, so that each cache line is fetched once.
pub(crate) fn transpose<T: Real>(from: &[T], to: &mut [T], [rows, columns]: [usize; 2]) {
    const TILE: usize = 32;
    to.par_chunks_mut(TILE * rows)
        .enumerate()
        .for_each(|(number, band)| {
            let width = band.len() / rows;
            let mut tile = [[T::zero(); TILE]; TILE];
            for top in (0..rows).step_by(TILE) {
                for (r, line) in (top..rows).zip(&mut tile) {
                    line[..width].copy_from_slice(&from[r * columns + number * TILE..][..width]);
                }
                for (c, line) in band.chunks_mut(rows).enumerate() {
                    line[top..]
                        .iter_mut()
                        .zip(&tile)
                        .for_each(|(to, from)| *to = from[c]);
                }
            }
        });
}

/// Keeps many sums, since the compiler may not reorder one.
fn sum_by_lanes<T: Real>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> T {
    let (a, a_rest) = a.as_chunks::<32>();
    let (b, b_rest) = b.as_chunks::<32>();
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

/// One pass finds where each task starts, and a second writes.
pub(crate) fn scan<T: Real>(a: &[T], sums: &mut [T]) {
    let total = |a| sum_by_lanes(a, a, |a, _| a);
    let mut starts: Vec<T> = a.par_chunks(CHUNK).map(total).collect();
    starts
        .iter_mut()
        .fold(T::zero(), |sum, start| sum + std::mem::replace(start, sum));
    let chunks = (a.par_chunks(CHUNK), sums.par_chunks_mut(CHUNK), starts);
    chunks.into_par_iter().for_each(|(a, sums, mut total)| {
        for (&a, sum) in a.iter().zip(sums) {
            total += a;
            *sum = total;
        }
    });
}

pub(crate) fn histogram<T: Real>(a: &[T], bins: &mut [u32]) {
    let count = |chunk: &[T]| {
        let mut counts = [0; 256];
        for &value in chunk {
            counts[((value + T::one()) * T::of(128.0)).as_()] += 1;
        }
        counts
    };
    let join = |a: [u32; 256], b: [u32; 256]| from_fn(|bin| a[bin] + b[bin]);
    let counts = a.par_chunks(4 * CHUNK).map(count).reduce(|| [0; 256], join);
    bins.iter_mut().zip(counts).for_each(|(bin, n)| *bin += n);
}

pub(crate) fn matvec<T: Real>(matrix: &[T], x: &[T], y: &mut [T]) {
    let rows = matrix.par_chunks(x.len()).zip(y);
    rows.for_each(|(row, y)| *y = sum_by_lanes(row, x, T::mul));
}

pub(crate) fn spmv<T: Real>(starts: &[u32], columns: &[u32], values: &[T], x: &[T], y: &mut [T]) {
    let rows = starts.par_windows(2).zip(y).with_min_len(256);
    rows.for_each(|(ends, y)| {
        let row = ends[0] as usize..ends[1] as usize;
        let terms = values[row.clone()].iter().zip(&columns[row]);
        *y = terms.fold(T::zero(), |sum, (&v, &column)| sum + v * x[column as usize]);
    });
}

pub(crate) fn transform<T: Real>(data: &mut [T], scale: T) {
    data.par_iter_mut()
        .for_each(|v| *v = transformed(*v, scale));
}

pub(crate) fn transformed<T: Real>(value: T, scale: T) -> T {
    (0..100).fold(value, |v, _| v.sin() * scale + v.cos())
}

/// Takes several bodies at once, one in each lane of a vector, so that every sum keeps its order.
pub(crate) fn nbody<T: Real>(bodies: &[[T; 4]], pulls: &mut [[T; 3]], softening: T) {
    const LANES: usize = 64;
    let groups = bodies.par_chunks(LANES).zip(pulls.par_chunks_mut(LANES));
    groups.for_each(|(group, pulls)| {
        let axis = |axis: usize| from_fn(|lane| group[lane.min(group.len() - 1)][axis]);
        let [x, y, z]: [[T; LANES]; 3] = from_fn(axis);
        let [mut along_x, mut along_y, mut along_z] = [[T::zero(); LANES]; 3];
        for &other in bodies {
            for k in 0..LANES {
                let sum = [along_x[k], along_y[k], along_z[k]];
                [along_x[k], along_y[k], along_z[k]] =
                    attracted(sum, [x[k], y[k], z[k], T::zero()], other, softening);
            }
        }
        for (k, pull) in pulls.iter_mut().enumerate() {
            *pull = [along_x[k], along_y[k], along_z[k]];
        }
    });
}
