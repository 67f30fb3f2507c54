//! The softmax of each row.

use super::prelude::*;

fn by_hand(x: &[f32], y: &mut [f32], n: usize) {
    y.par_chunks_mut(n).zip(x.par_chunks(n)).for_each(|(y, x)| {
        let max = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - max).exp());
        let sum: f32 = y.iter().sum();
        y.iter_mut().for_each(|y| *y /= sum);
    });
}

#[offload]
fn index(x: &Array<f32>, y: &mut Array<f32>, n: usize) {
    for i in 0..x.len() / n {
        let mut max = f32::NEG_INFINITY;
        for j in 0..n {
            max = max.max(x[i * n + j]);
        }
        let mut sum = 0.0;
        for j in 0..n {
            y[i * n + j] = (x[i * n + j] - max).exp();
            sum += y[i * n + j];
        }
        for j in 0..n {
            y[i * n + j] /= sum;
        }
    }
}

#[offload]
fn iter(x: &Array<f32>, y: &mut Array<f32>, n: usize) {
    for (y, x) in y.chunks_mut(n).zip(x.chunks(n)) {
        let max = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - max).exp());
        let sum: f32 = y.iter().sum();
        y.iter_mut().for_each(|y| *y /= sum);
    }
}

#[offload]
fn grid(x: &Grid<f32>, y: &mut Grid<f32>) {
    for i in 0..x.rows {
        let mut max = f32::NEG_INFINITY;
        for j in 0..x.columns {
            max = max.max(x[(i, j)]);
        }
        let mut sum = 0.0;
        for j in 0..x.columns {
            sum += (x[(i, j)] - max).exp();
        }
        for j in 0..x.columns {
            y[(i, j)] = (x[(i, j)] - max).exp() / sum;
        }
    }
}

#[offload]
fn index_marked(x: &Array<f32>, y: &mut Array<f32>, n: usize) {
    #[offload]
    for i in 0..x.len() / n {
        let mut max = f32::NEG_INFINITY;
        for j in 0..n {
            max = max.max(x[i * n + j]);
        }
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..n {
            y[i * n + j] = (x[i * n + j] - max).exp();
            sum += y[i * n + j];
        }
        for j in 0..n {
            y[i * n + j] /= sum;
        }
    }
}

#[offload]
fn iter_marked(x: &Array<f32>, y: &mut Array<f32>, n: usize) {
    #[offload]
    for (y, x) in y.chunks_mut(n).zip(x.chunks(n)) {
        let max = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - max).exp());
        #[offload]
        let sum: f32 = y.iter().sum();
        y.iter_mut().for_each(|y| *y /= sum);
    }
}

#[offload]
fn grid_marked(x: &Grid<f32>, y: &mut Grid<f32>) {
    #[offload]
    for i in 0..x.rows {
        let mut max = f32::NEG_INFINITY;
        for j in 0..x.columns {
            max = max.max(x[(i, j)]);
        }
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..x.columns {
            sum += (x[(i, j)] - max).exp();
        }
        for j in 0..x.columns {
            y[(i, j)] = (x[(i, j)] - max).exp() / sum;
        }
    }
}

fn input(rig: &Rig) -> Grid<f32> {
    let [rows, columns] = rig.size([65_536, 1024], [8192, 1024], [37, 50]);
    Grid::new(rows, columns, |at| 4.0 * uniform::<f32>(1, at))
}

/// With the peers entered.
fn contest<'a>(rig: &'a Rig, x: &'a Grid<f32>) -> Contest<'a, Grid<f32>> {
    let mut contest = Contest::new(rig, Grid::filled(x.rows, x.columns, f32::NAN), 1e-5);
    contest.cuda(&[&x.cells], &[x.rows]);
    contest.rayon(|y| by_hand(&x.cells, y, x.columns));
    contest
}

pub(super) fn ordered(rig: &Rig) -> Outcome {
    let x = input(rig);
    let mut contest = contest(rig, &x);
    contest.spelling("index", |y| index(&x.cells, &mut y.cells, x.columns));
    contest.spelling("iter", |y| iter(&x.cells, &mut y.cells, x.columns));
    contest.spelling("grid", |y| grid(&x, y));
    contest.run()
}

pub(super) fn marked(rig: &Rig) -> Outcome {
    let x = input(rig);
    let mut contest = contest(rig, &x);
    contest.spelling("index", |y| index_marked(&x.cells, &mut y.cells, x.columns));
    contest.spelling("iter", |y| iter_marked(&x.cells, &mut y.cells, x.columns));
    contest.spelling("grid", |y| grid_marked(&x, y));
    contest.run()
}
