//! A vector times a matrix: a weighted sum down each column.

use super::prelude::*;

fn by_hand(a: &[f32], x: &[f32], y: &mut [f32]) {
    let n = y.len();
    let width = n.div_ceil(rayon::current_num_threads());
    y.par_chunks_mut(width).enumerate().for_each(|(part, y)| {
        y.fill(0.0);
        for (row, x) in a.chunks(n).zip(x) {
            y.iter_mut()
                .zip(&row[part * width..])
                .for_each(|(y, a)| *y += a * x);
        }
    });
}

#[offload]
fn index(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = y.len();
    for j in 0..n {
        let mut sum = 0.0;
        for i in 0..x.len() {
            sum += a[i * n + j] * x[i];
        }
        y[j] = sum;
    }
}

#[offload]
fn iter(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = y.len();
    for (j, y) in y.iter_mut().enumerate() {
        let sum: f32 = a.chunks(n).zip(x).map(|(row, x)| row[j] * x).sum();
        *y = sum;
    }
}

#[offload]
fn grid(a: &Grid<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    for j in 0..a.columns {
        let mut sum = 0.0;
        for i in 0..a.rows {
            sum += a[(i, j)] * x[i];
        }
        y[j] = sum;
    }
}

#[offload]
fn index_marked(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = y.len();
    #[offload]
    for j in 0..n {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for i in 0..x.len() {
            sum += a[i * n + j] * x[i];
        }
        y[j] = sum;
    }
}

#[offload]
fn iter_marked(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = y.len();
    #[offload]
    for (j, y) in y.iter_mut().enumerate() {
        #[offload]
        let sum: f32 = a.chunks(n).zip(x).map(|(row, x)| row[j] * x).sum();
        *y = sum;
    }
}

#[offload]
fn grid_marked(a: &Grid<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    #[offload]
    for j in 0..a.columns {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for i in 0..a.rows {
            sum += a[(i, j)] * x[i];
        }
        y[j] = sum;
    }
}

#[offload]
fn ij(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = y.len();
    y.fill(0.0);
    for i in 0..x.len() {
        for j in 0..n {
            y[j] += a[i * n + j] * x[i];
        }
    }
}

struct Problem {
    a: Grid<f32>,
    x: Array<f32>,
}

impl Problem {
    fn new(rig: &Rig) -> Problem {
        let [rows, columns] = rig.size([16_384, 8192], [4096, 4096], [37, 50]);
        Problem {
            a: Grid::random(rows, columns, 1),
            x: random(rows, 2),
        }
    }

    /// With the peers entered.
    fn contest<'a>(&'a self, rig: &'a Rig, tolerance: f64) -> Contest<'a, Array<f32>> {
        let Problem { a, x } = self;
        let mut contest = Contest::new(rig, Array::from_elem(a.columns, f32::NAN), tolerance);
        contest.cuda(&[&a.cells, x], &[a.rows, a.columns]);
        contest.rayon(|y| by_hand(&a.cells, x, y));
        contest
    }
}

pub(super) fn ordered(rig: &Rig) -> Outcome {
    let problem = Problem::new(rig);
    let mut contest = problem.contest(rig, 0.0);
    let Problem { a, x } = &problem;
    contest.spelling("index", |y| index(&a.cells, x, y));
    contest.spelling("iter", |y| iter(&a.cells, x, y));
    contest.spelling("grid", |y| grid(a, x, y));
    contest.spelling("ij", |y| ij(&a.cells, x, y));
    contest.run()
}

pub(super) fn marked(rig: &Rig) -> Outcome {
    let problem = Problem::new(rig);
    let mut contest = problem.contest(rig, 1e-4);
    let Problem { a, x } = &problem;
    contest.spelling("index", |y| index_marked(&a.cells, x, y));
    contest.spelling("iter", |y| iter_marked(&a.cells, x, y));
    contest.spelling("grid", |y| grid_marked(a, x, y));
    contest.run()
}
