//! The running sums along each row.

use super::prelude::*;

fn by_hand(x: &[f32], y: &mut [f32], n: usize) {
    y.par_chunks_mut(n).zip(x.par_chunks(n)).for_each(|(y, x)| {
        let mut sum = 0.0;
        for (y, x) in y.iter_mut().zip(x) {
            sum += x;
            *y = sum;
        }
    });
}

#[offload]
fn index(x: &Array<f32>, y: &mut Array<f32>, n: usize) {
    for i in 0..x.len() / n {
        let mut sum = 0.0;
        for j in 0..n {
            sum += x[i * n + j];
            y[i * n + j] = sum;
        }
    }
}

#[offload]
fn iter(x: &Array<f32>, y: &mut Array<f32>, n: usize) {
    for (y, x) in y.chunks_mut(n).zip(x.chunks(n)) {
        let sums = x.iter().scan(0.0, |sum, x| {
            *sum += x;
            Some(*sum)
        });
        y.iter_mut().zip(sums).for_each(|(y, sum)| *y = sum);
    }
}

#[offload]
fn grid(x: &Grid<f32>, y: &mut Grid<f32>) {
    for i in 0..x.rows {
        y[(i, 0)] = x[(i, 0)];
        for j in 1..x.columns {
            y[(i, j)] = y[(i, j - 1)] + x[(i, j)];
        }
    }
}

#[offload]
fn ji(x: &Array<f32>, y: &mut Array<f32>, n: usize) {
    let rows = x.len() / n;
    for i in 0..rows {
        y[i * n] = x[i * n];
    }
    for j in 1..n {
        for i in 0..rows {
            y[i * n + j] = y[i * n + j - 1] + x[i * n + j];
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let [rows, n] = rig.size([65_536, 1024], [8192, 1024], [37, 50]);
    let x = Grid::random(rows, n, 1);
    let mut contest = Contest::new(rig, Grid::filled(rows, n, f32::NAN), 0.0);
    contest.cuda(&[&x.cells], &[rows]);
    contest.rayon(|y| by_hand(&x.cells, y, n));
    contest.spelling("index", |y| index(&x.cells, &mut y.cells, n));
    contest.spelling("iter", |y| iter(&x.cells, &mut y.cells, n));
    contest.spelling("grid", |y| grid(&x, y));
    contest.spelling("ji", |y| ji(&x.cells, &mut y.cells, n));
    contest.run()
}
