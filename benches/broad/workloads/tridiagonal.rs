//! Many small tridiagonal systems, each solved by the Thomas algorithm. `s` counts the systems, and
//! `k` their unknowns.

use super::prelude::*;
use itertools::izip;

fn by_hand([lower, diagonal, upper, right]: [&[f32]; 4], x: &mut [f32], n: usize) {
    let systems = x.par_chunks_mut(n).enumerate();
    systems.for_each_init(
        || vec![0.0; n],
        |ratios, (s, x)| {
            let [lower, diagonal, upper, right] =
                [lower, diagonal, upper, right].map(|all| &all[s * n..][..n]);
            let mut ratio = 0.0;
            let mut value = 0.0;
            for k in 0..n {
                let pivot = diagonal[k] - lower[k] * ratio;
                ratio = upper[k] / pivot;
                value = (right[k] - lower[k] * value) / pivot;
                ratios[k] = ratio;
                x[k] = value;
            }
            for k in (0..n - 1).rev() {
                x[k] -= ratios[k] * x[k + 1];
            }
        },
    );
}

#[offload]
fn index(
    lower: &Array<f32>,
    diagonal: &Array<f32>,
    upper: &Array<f32>,
    right: &Array<f32>,
    x: &mut Array<f32>,
    n: usize,
) {
    let mut ratios = vec![0.0; n];
    for s in 0..x.len() / n {
        let mut ratio = 0.0;
        let mut value = 0.0;
        for k in 0..n {
            let pivot = diagonal[s * n + k] - lower[s * n + k] * ratio;
            ratio = upper[s * n + k] / pivot;
            value = (right[s * n + k] - lower[s * n + k] * value) / pivot;
            ratios[k] = ratio;
            x[s * n + k] = value;
        }
        for k in (0..n - 1).rev() {
            x[s * n + k] -= ratios[k] * x[s * n + k + 1];
        }
    }
}

#[offload]
fn iter(
    lower: &Array<f32>,
    diagonal: &Array<f32>,
    upper: &Array<f32>,
    right: &Array<f32>,
    x: &mut Array<f32>,
    n: usize,
) {
    let mut ratios = vec![0.0; n];
    for (lower, diagonal, upper, right, x) in izip!(
        lower.chunks(n),
        diagonal.chunks(n),
        upper.chunks(n),
        right.chunks(n),
        x.chunks_mut(n)
    ) {
        let mut ratio = 0.0;
        let mut value = 0.0;
        for (a, b, c, d, kept, x) in izip!(lower, diagonal, upper, right, &mut ratios, &mut *x) {
            let pivot = b - a * ratio;
            ratio = c / pivot;
            value = (d - a * value) / pivot;
            *kept = ratio;
            *x = value;
        }
        for (x, ratio) in x.iter_mut().zip(&ratios).rev().skip(1) {
            *x -= ratio * value;
            value = *x;
        }
    }
}

#[offload]
fn grid(
    lower: &Grid<f32>,
    diagonal: &Grid<f32>,
    upper: &Grid<f32>,
    right: &Grid<f32>,
    x: &mut Grid<f32>,
) {
    let mut ratios = vec![0.0; x.columns];
    for s in 0..x.rows {
        let mut ratio = 0.0;
        let mut value = 0.0;
        for k in 0..x.columns {
            let pivot = diagonal[(s, k)] - lower[(s, k)] * ratio;
            ratio = upper[(s, k)] / pivot;
            value = (right[(s, k)] - lower[(s, k)] * value) / pivot;
            ratios[k] = ratio;
            x[(s, k)] = value;
        }
        for k in (0..x.columns - 1).rev() {
            x[(s, k)] -= ratios[k] * x[(s, k + 1)];
        }
    }
}

#[offload]
fn ks(
    lower: &Array<f32>,
    diagonal: &Array<f32>,
    upper: &Array<f32>,
    right: &Array<f32>,
    x: &mut Array<f32>,
    n: usize,
) {
    let systems = x.len() / n;
    let mut ratios = vec![0.0; systems * n];
    for s in 0..systems {
        ratios[s * n] = upper[s * n] / diagonal[s * n];
        x[s * n] = right[s * n] / diagonal[s * n];
    }
    for k in 1..n {
        for s in 0..systems {
            let at = s * n + k;
            let pivot = diagonal[at] - lower[at] * ratios[at - 1];
            ratios[at] = upper[at] / pivot;
            x[at] = (right[at] - lower[at] * x[at - 1]) / pivot;
        }
    }
    for k in (0..n - 1).rev() {
        for s in 0..systems {
            x[s * n + k] -= ratios[s * n + k] * x[s * n + k + 1];
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [systems, n] = rig.size([262_144, 64], [65_536, 64], [37, 20]);
    let [lower, upper, right] = [1, 2, 3].map(|seed| Grid::random(systems, n, seed));
    let diagonal = Grid::new(systems, n, |at| 4.0 + uniform::<f32>(4, at));
    let [a, b, c, d] = [&lower, &diagonal, &upper, &right].map(|grid| &grid.cells);
    let mut contest = Contest::new(rig, Grid::filled(systems, n, f32::NAN), 0.0);
    contest.cuda(&[a, b, c, d], &[systems]);
    contest.rayon(|x| by_hand([a, b, c, d], x, n));
    contest.spelling("index", |x| index(a, b, c, d, &mut x.cells, n));
    contest.spelling("iter", |x| iter(a, b, c, d, &mut x.cells, n));
    contest.spelling("grid", |x| grid(&lower, &diagonal, &upper, &right, x));
    contest.spelling("ks", |x| ks(a, b, c, d, &mut x.cells, n));
    contest.run()
}
