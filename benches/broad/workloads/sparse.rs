//! A sparse matrix times a vector, where the rows' lengths follow a power law, as a web graph's do.

use super::prelude::*;
use crate::data::vector;
use std::ops::{Index, Range};

/// Compressed sparse rows. It stands in for the grid type.
struct Sparse {
    starts: Array<u32>,
    columns: Array<u32>,
    values: Array<f32>,
}

impl Sparse {
    fn entries(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    fn column(&self, entry: usize) -> usize {
        self.columns[entry] as usize
    }
}

impl Index<usize> for Sparse {
    type Output = f32;

    fn index(&self, entry: usize) -> &f32 {
        &self.values[entry]
    }
}

fn by_hand(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
    y.par_iter_mut()
        .zip(starts.par_windows(2))
        .for_each(|(y, ends)| {
            let row = ends[0] as usize..ends[1] as usize;
            let entries = values[row.clone()].iter().zip(&columns[row]);
            *y = entries
                .map(|(value, &column)| value * x[column as usize])
                .sum();
        });
}

#[offload]
fn index(
    starts: &Array<u32>,
    columns: &Array<u32>,
    values: &Array<f32>,
    x: &Array<f32>,
    y: &mut Array<f32>,
) {
    for i in 0..y.len() {
        let mut sum = 0.0;
        for k in starts[i] as usize..starts[i + 1] as usize {
            sum += values[k] * x[columns[k] as usize];
        }
        y[i] = sum;
    }
}

#[offload]
fn iter(
    starts: &Array<u32>,
    columns: &Array<u32>,
    values: &Array<f32>,
    x: &Array<f32>,
    y: &mut Array<f32>,
) {
    for (y, ends) in y.iter_mut().zip(starts.windows(2)) {
        let row = ends[0] as usize..ends[1] as usize;
        let sum: f32 = values[row.clone()]
            .iter()
            .zip(&columns[row])
            .map(|(value, &column)| value * x[column as usize])
            .sum();
        *y = sum;
    }
}

#[offload]
fn grid(a: &Sparse, x: &Array<f32>, y: &mut Array<f32>) {
    for i in 0..y.len() {
        let mut sum = 0.0;
        for k in a.entries(i) {
            sum += a[k] * x[a.column(k)];
        }
        y[i] = sum;
    }
}

#[offload]
fn index_marked(
    starts: &Array<u32>,
    columns: &Array<u32>,
    values: &Array<f32>,
    x: &Array<f32>,
    y: &mut Array<f32>,
) {
    #[offload]
    for i in 0..y.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for k in starts[i] as usize..starts[i + 1] as usize {
            sum += values[k] * x[columns[k] as usize];
        }
        y[i] = sum;
    }
}

#[offload]
fn iter_marked(
    starts: &Array<u32>,
    columns: &Array<u32>,
    values: &Array<f32>,
    x: &Array<f32>,
    y: &mut Array<f32>,
) {
    #[offload]
    for (y, ends) in y.iter_mut().zip(starts.windows(2)) {
        let row = ends[0] as usize..ends[1] as usize;
        #[offload]
        let sum: f32 = values[row.clone()]
            .iter()
            .zip(&columns[row])
            .map(|(value, &column)| value * x[column as usize])
            .sum();
        *y = sum;
    }
}

#[offload]
fn grid_marked(a: &Sparse, x: &Array<f32>, y: &mut Array<f32>) {
    #[offload]
    for i in 0..y.len() {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for k in a.entries(i) {
            sum += a[k] * x[a.column(k)];
        }
        y[i] = sum;
    }
}

struct Problem {
    a: Sparse,
    x: Array<f32>,
}

impl Problem {
    fn new(rig: &Rig) -> Problem {
        let n = rig.size(1 << 21, 1 << 19, 300);
        // A Pareto distribution with a mean of 11.5, so 24 million entries on a GPU.
        let lengths = vector(n, |row| {
            let chance = (f64::from(bits(1, row)) + 1.0) / 2.0_f64.powi(32);
            (4.0 / chance.powf(1.0 / 1.5)).min(65_536.0) as u32
        });
        let mut starts = vec![0];
        for (row, length) in lengths.iter().enumerate() {
            starts.push(starts[row] + length);
        }
        let entries = starts[n] as usize;
        let a = Sparse {
            starts: array(n + 1, |row| starts[row]),
            columns: array(entries, |k| bits(2, k) % n as u32),
            // Terms of one sign keep the error of a long row small beside its sum.
            values: array(entries, |k| 2.0 + uniform::<f32>(3, k)),
        };
        Problem {
            a,
            x: array(n, |j| 2.0 + uniform::<f32>(4, j)),
        }
    }

    /// With the peers entered.
    fn contest<'a>(&'a self, rig: &'a Rig, tolerance: f64) -> Contest<'a, Array<f32>> {
        let Problem { a, x } = self;
        let mut contest = Contest::new(rig, Array::from_elem(x.len(), f32::NAN), tolerance);
        contest.cuda(&[&a.starts, &a.columns, &a.values, x], &[]);
        contest.rayon(|y| by_hand(&a.starts, &a.columns, &a.values, x, y));
        contest
    }
}

pub(super) fn ordered(rig: &Rig) -> Outcome {
    let problem = Problem::new(rig);
    let mut contest = problem.contest(rig, 0.0);
    let Problem { a, x } = &problem;
    contest.spelling("index", |y| index(&a.starts, &a.columns, &a.values, x, y));
    contest.spelling("iter", |y| iter(&a.starts, &a.columns, &a.values, x, y));
    contest.spelling("grid", |y| grid(a, x, y));
    contest.run()
}

pub(super) fn marked(rig: &Rig) -> Outcome {
    let problem = Problem::new(rig);
    let mut contest = problem.contest(rig, 1e-4);
    let Problem { a, x } = &problem;
    contest.spelling("index", |y| {
        index_marked(&a.starts, &a.columns, &a.values, x, y)
    });
    contest.spelling("iter", |y| {
        iter_marked(&a.starts, &a.columns, &a.values, x, y)
    });
    contest.spelling("grid", |y| grid_marked(a, x, y));
    contest.run()
}
