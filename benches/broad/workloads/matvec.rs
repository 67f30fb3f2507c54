//! A matrix times a vector: a sum along each row.

use super::prelude::*;

fn by_hand(a: &[f32], x: &[f32], y: &mut [f32]) {
    y.par_iter_mut()
        .zip(a.par_chunks(x.len()))
        .for_each(|(y, row)| *y = row.iter().zip(x).map(|(a, x)| a * x).sum());
}

#[offload]
fn index(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = x.len();
    for i in 0..y.len() {
        let mut sum = 0.0;
        for j in 0..n {
            sum += a[i * n + j] * x[j];
        }
        y[i] = sum;
    }
}

#[offload]
fn iter(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = x.len();
    for (y, row) in y.iter_mut().zip(a.chunks(n)) {
        let sum: f32 = row.iter().zip(x).map(|(a, x)| a * x).sum();
        *y = sum;
    }
}

#[offload]
fn grid(a: &Grid<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    for i in 0..a.rows {
        let mut sum = 0.0;
        for j in 0..a.columns {
            sum += a[(i, j)] * x[j];
        }
        y[i] = sum;
    }
}

#[offload]
fn index_marked(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = x.len();
    #[offload]
    for i in 0..y.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..n {
            sum += a[i * n + j] * x[j];
        }
        y[i] = sum;
    }
}

#[offload]
fn iter_marked(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = x.len();
    #[offload]
    for (y, row) in y.iter_mut().zip(a.chunks(n)) {
        #[offload]
        let sum: f32 = row.iter().zip(x).map(|(a, x)| a * x).sum();
        *y = sum;
    }
}

#[offload]
fn grid_marked(a: &Grid<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    #[offload]
    for i in 0..a.rows {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..a.columns {
            sum += a[(i, j)] * x[j];
        }
        y[i] = sum;
    }
}

#[offload]
fn ji(a: &Array<f32>, x: &Array<f32>, y: &mut Array<f32>) {
    let n = x.len();
    y.fill(0.0);
    for j in 0..n {
        for i in 0..y.len() {
            y[i] += a[i * n + j] * x[j];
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
            x: random(columns, 2),
        }
    }

    /// With the peers entered.
    fn contest<'a>(&'a self, rig: &'a Rig, tolerance: f64) -> Contest<'a, Array<f32>> {
        let Problem { a, x } = self;
        let mut contest = Contest::new(rig, Array::from_elem(a.rows, f32::NAN), tolerance);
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
    contest.spelling("ji", |y| ji(&a.cells, x, y));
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
