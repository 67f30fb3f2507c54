//! The sum of each column of a tall matrix.

use super::prelude::*;

fn by_hand(a: &[f32], sums: &mut [f32]) {
    let n = sums.len();
    let width = n.div_ceil(rayon::current_num_threads());
    sums.par_chunks_mut(width)
        .enumerate()
        .for_each(|(part, sums)| {
            sums.fill(0.0);
            for row in a.chunks(n) {
                sums.iter_mut()
                    .zip(&row[part * width..])
                    .for_each(|(sum, x)| *sum += x);
            }
        });
}

#[offload]
fn index(a: &Array<f32>, sums: &mut Array<f32>) {
    let n = sums.len();
    let rows = a.len() / n;
    for j in 0..n {
        let mut sum = 0.0;
        for i in 0..rows {
            sum += a[i * n + j];
        }
        sums[j] = sum;
    }
}

#[offload]
fn iter(a: &Array<f32>, sums: &mut Array<f32>) {
    let n = sums.len();
    for (j, out) in sums.iter_mut().enumerate() {
        let sum: f32 = a.iter().skip(j).step_by(n).sum();
        *out = sum;
    }
}

#[offload]
fn grid(a: &Grid<f32>, sums: &mut Array<f32>) {
    for j in 0..a.columns {
        let mut sum = 0.0;
        for i in 0..a.rows {
            sum += a[(i, j)];
        }
        sums[j] = sum;
    }
}

#[offload]
fn index_marked(a: &Array<f32>, sums: &mut Array<f32>) {
    let n = sums.len();
    let rows = a.len() / n;
    #[offload]
    for j in 0..n {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for i in 0..rows {
            sum += a[i * n + j];
        }
        sums[j] = sum;
    }
}

#[offload]
fn iter_marked(a: &Array<f32>, sums: &mut Array<f32>) {
    let n = sums.len();
    #[offload]
    for (j, out) in sums.iter_mut().enumerate() {
        #[offload]
        let sum: f32 = a.iter().skip(j).step_by(n).sum();
        *out = sum;
    }
}

#[offload]
fn grid_marked(a: &Grid<f32>, sums: &mut Array<f32>) {
    #[offload]
    for j in 0..a.columns {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for i in 0..a.rows {
            sum += a[(i, j)];
        }
        sums[j] = sum;
    }
}

#[offload]
fn ij(a: &Array<f32>, sums: &mut Array<f32>) {
    let n = sums.len();
    sums.fill(0.0);
    for i in 0..a.len() / n {
        for j in 0..n {
            sums[j] += a[i * n + j];
        }
    }
}

#[offload]
fn iter_ij(a: &Array<f32>, sums: &mut Array<f32>) {
    let n = sums.len();
    sums.fill(0.0);
    for row in a.chunks(n) {
        for (sum, x) in sums.iter_mut().zip(row) {
            *sum += x;
        }
    }
}

fn input(rig: &Rig) -> Grid<f32> {
    let [rows, columns] = rig.size([32_768, 4096], [4096, 4096], [50, 37]);
    Grid::random(rows, columns, 1)
}

/// With the peers entered.
fn contest<'a>(rig: &'a Rig, a: &'a Grid<f32>, tolerance: f64) -> Contest<'a, Array<f32>> {
    let mut contest = Contest::new(rig, Array::from_elem(a.columns, f32::NAN), tolerance);
    contest.cuda(&[&a.cells], &[a.rows, a.columns]);
    contest.rayon(|sums| by_hand(&a.cells, sums));
    contest
}

pub(super) fn ordered(rig: &Rig) -> Outcome {
    let a = input(rig);
    let mut contest = contest(rig, &a, 0.0);
    contest.spelling("index", |sums| index(&a.cells, sums));
    contest.spelling("iter", |sums| iter(&a.cells, sums));
    contest.spelling("grid", |sums| grid(&a, sums));
    contest.spelling("ij", |sums| ij(&a.cells, sums));
    contest.spelling("iter_ij", |sums| iter_ij(&a.cells, sums));
    contest.run()
}

pub(super) fn marked(rig: &Rig) -> Outcome {
    let a = input(rig);
    let mut contest = contest(rig, &a, 1e-4);
    contest.spelling("index", |sums| index_marked(&a.cells, sums));
    contest.spelling("iter", |sums| iter_marked(&a.cells, sums));
    contest.spelling("grid", |sums| grid_marked(&a, sums));
    contest.run()
}
