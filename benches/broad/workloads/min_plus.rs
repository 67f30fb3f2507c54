//! The min-plus product of two matrices: the shortest paths of two legs.

use super::prelude::*;

fn by_hand(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    c.par_chunks_mut(n)
        .zip(a.par_chunks(n))
        .for_each(|(c_row, a_row)| {
            c_row.fill(f32::INFINITY);
            for (&x, b_row) in a_row.iter().zip(b.chunks(n)) {
                c_row
                    .iter_mut()
                    .zip(b_row)
                    .for_each(|(c, &y)| *c = c.min(x + y));
            }
        });
}

#[offload]
fn ijk(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
    for i in 0..n {
        for j in 0..n {
            let mut best = f32::INFINITY;
            for k in 0..n {
                best = best.min(a[i * n + k] + b[k * n + j]);
            }
            c[i * n + j] = best;
        }
    }
}

#[offload]
fn jik(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
    for j in 0..n {
        for i in 0..n {
            let mut best = f32::INFINITY;
            for k in 0..n {
                best = best.min(a[i * n + k] + b[k * n + j]);
            }
            c[i * n + j] = best;
        }
    }
}

#[offload]
fn ikj(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
    c.fill(f32::INFINITY);
    for i in 0..n {
        for k in 0..n {
            for j in 0..n {
                c[i * n + j] = c[i * n + j].min(a[i * n + k] + b[k * n + j]);
            }
        }
    }
}

#[offload]
fn jki(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
    c.fill(f32::INFINITY);
    for j in 0..n {
        for k in 0..n {
            for i in 0..n {
                c[i * n + j] = c[i * n + j].min(a[i * n + k] + b[k * n + j]);
            }
        }
    }
}

#[offload]
fn kij(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
    c.fill(f32::INFINITY);
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                c[i * n + j] = c[i * n + j].min(a[i * n + k] + b[k * n + j]);
            }
        }
    }
}

#[offload]
fn kji(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
    c.fill(f32::INFINITY);
    for k in 0..n {
        for j in 0..n {
            for i in 0..n {
                c[i * n + j] = c[i * n + j].min(a[i * n + k] + b[k * n + j]);
            }
        }
    }
}

#[offload]
fn iter(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
    for (c_row, a_row) in c.chunks_mut(n).zip(a.chunks(n)) {
        for (j, c) in c_row.iter_mut().enumerate() {
            let paths = a_row.iter().zip(b.chunks(n)).map(|(x, b_row)| x + b_row[j]);
            *c = paths.fold(f32::INFINITY, f32::min);
        }
    }
}

#[offload]
fn grid(a: &Grid<f32>, b: &Grid<f32>, c: &mut Grid<f32>) {
    for i in 0..a.rows {
        for j in 0..b.columns {
            let mut best = f32::INFINITY;
            for k in 0..a.columns {
                best = best.min(a[(i, k)] + b[(k, j)]);
            }
            c[(i, j)] = best;
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let n = rig.size(1536, 768, 37);
    let a = Grid::random(n, n, 1);
    let b = Grid::random(n, n, 2);
    let c = Grid::filled(n, n, f32::NAN);
    let mut contest = Contest::new(rig, c, 0.0);
    contest.cuda(&[&a.cells, &b.cells], &[n]);
    contest.rayon(|c| by_hand(&a.cells, &b.cells, c, n));
    contest.spelling("index", |c| ijk(&a.cells, &b.cells, &mut c.cells, n));
    contest.spelling("iter", |c| iter(&a.cells, &b.cells, &mut c.cells, n));
    contest.spelling("grid", |c| grid(&a, &b, c));
    contest.spelling("ikj", |c| ikj(&a.cells, &b.cells, &mut c.cells, n));
    contest.spelling("jik", |c| jik(&a.cells, &b.cells, &mut c.cells, n));
    contest.spelling("jki", |c| jki(&a.cells, &b.cells, &mut c.cells, n));
    contest.spelling("kij", |c| kij(&a.cells, &b.cells, &mut c.cells, n));
    contest.spelling("kji", |c| kji(&a.cells, &b.cells, &mut c.cells, n));
    contest.run()
}
