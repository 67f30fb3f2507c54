//! Layer normalisation: each row gets mean 0 and variance 1, and then a gain and a bias.

use super::prelude::*;

const EPSILON: f32 = 1e-5;

fn by_hand(x: &[f32], gain: &[f32], bias: &[f32], y: &mut [f32]) {
    let n = gain.len();
    y.par_chunks_mut(n).zip(x.par_chunks(n)).for_each(|(y, x)| {
        let mean = x.iter().sum::<f32>() / n as f32;
        let squares: f32 = x.iter().map(|x| (x - mean) * (x - mean)).sum();
        let scale = 1.0 / (squares / n as f32 + EPSILON).sqrt();
        for ((y, x), (gain, bias)) in y.iter_mut().zip(x).zip(gain.iter().zip(bias)) {
            *y = (x - mean) * scale * gain + bias;
        }
    });
}

#[offload]
fn index(x: &Array<f32>, gain: &Array<f32>, bias: &Array<f32>, y: &mut Array<f32>) {
    let n = gain.len();
    for i in 0..x.len() / n {
        let mut sum = 0.0;
        for j in 0..n {
            sum += x[i * n + j];
        }
        let mean = sum / n as f32;
        let mut squares = 0.0;
        for j in 0..n {
            squares += (x[i * n + j] - mean) * (x[i * n + j] - mean);
        }
        let scale = 1.0 / (squares / n as f32 + EPSILON).sqrt();
        for j in 0..n {
            y[i * n + j] = (x[i * n + j] - mean) * scale * gain[j] + bias[j];
        }
    }
}

#[offload]
fn grid(x: &Grid<f32>, gain: &Array<f32>, bias: &Array<f32>, y: &mut Grid<f32>) {
    let n = x.columns;
    for i in 0..x.rows {
        let mut sum = 0.0;
        for j in 0..n {
            sum += x[(i, j)];
        }
        let mean = sum / n as f32;
        let mut squares = 0.0;
        for j in 0..n {
            squares += (x[(i, j)] - mean) * (x[(i, j)] - mean);
        }
        let scale = 1.0 / (squares / n as f32 + EPSILON).sqrt();
        for j in 0..n {
            y[(i, j)] = (x[(i, j)] - mean) * scale * gain[j] + bias[j];
        }
    }
}

#[offload]
fn iter(x: &Array<f32>, gain: &Array<f32>, bias: &Array<f32>, y: &mut Array<f32>) {
    let n = gain.len();
    for (y, x) in y.chunks_mut(n).zip(x.chunks(n)) {
        let sum: f32 = x.iter().sum();
        let mean = sum / n as f32;
        let squares: f32 = x.iter().map(|x| (x - mean) * (x - mean)).sum();
        let scale = 1.0 / (squares / n as f32 + EPSILON).sqrt();
        for ((y, x), (gain, bias)) in y.iter_mut().zip(x).zip(gain.iter().zip(bias)) {
            *y = (x - mean) * scale * gain + bias;
        }
    }
}

#[offload]
fn index_marked(x: &Array<f32>, gain: &Array<f32>, bias: &Array<f32>, y: &mut Array<f32>) {
    let n = gain.len();
    #[offload]
    for i in 0..x.len() / n {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..n {
            sum += x[i * n + j];
        }
        let mean = sum / n as f32;
        let mut squares = 0.0;
        #[offload(reduction(+: squares))]
        for j in 0..n {
            squares += (x[i * n + j] - mean) * (x[i * n + j] - mean);
        }
        let scale = 1.0 / (squares / n as f32 + EPSILON).sqrt();
        for j in 0..n {
            y[i * n + j] = (x[i * n + j] - mean) * scale * gain[j] + bias[j];
        }
    }
}

#[offload]
fn grid_marked(x: &Grid<f32>, gain: &Array<f32>, bias: &Array<f32>, y: &mut Grid<f32>) {
    let n = x.columns;
    #[offload]
    for i in 0..x.rows {
        let mut sum = 0.0;
        #[offload(reduction(+: sum))]
        for j in 0..n {
            sum += x[(i, j)];
        }
        let mean = sum / n as f32;
        let mut squares = 0.0;
        #[offload(reduction(+: squares))]
        for j in 0..n {
            squares += (x[(i, j)] - mean) * (x[(i, j)] - mean);
        }
        let scale = 1.0 / (squares / n as f32 + EPSILON).sqrt();
        for j in 0..n {
            y[(i, j)] = (x[(i, j)] - mean) * scale * gain[j] + bias[j];
        }
    }
}

#[offload]
fn iter_marked(x: &Array<f32>, gain: &Array<f32>, bias: &Array<f32>, y: &mut Array<f32>) {
    let n = gain.len();
    #[offload]
    for (y, x) in y.chunks_mut(n).zip(x.chunks(n)) {
        #[offload]
        let sum: f32 = x.iter().sum();
        let mean = sum / n as f32;
        #[offload]
        let squares: f32 = x.iter().map(|x| (x - mean) * (x - mean)).sum();
        let scale = 1.0 / (squares / n as f32 + EPSILON).sqrt();
        for ((y, x), (gain, bias)) in y.iter_mut().zip(x).zip(gain.iter().zip(bias)) {
            *y = (x - mean) * scale * gain + bias;
        }
    }
}

struct Problem {
    x: Grid<f32>,
    gain: Array<f32>,
    bias: Array<f32>,
}

impl Problem {
    fn new(rig: &Rig) -> Problem {
        let [rows, columns] = rig.size([65_536, 1024], [8192, 1024], [37, 50]);
        Problem {
            x: Grid::random(rows, columns, 1),
            gain: random(columns, 2),
            bias: random(columns, 3),
        }
    }

    /// With the peers entered.
    fn contest<'a>(&'a self, rig: &'a Rig, tolerance: f64) -> Contest<'a, Grid<f32>> {
        let Problem { x, gain, bias } = self;
        let mut contest = Contest::new(rig, Grid::filled(x.rows, x.columns, f32::NAN), tolerance);
        contest.cuda(&[&x.cells, gain, bias], &[x.rows]);
        contest.rayon(|y| by_hand(&x.cells, gain, bias, y));
        contest
    }
}

pub(super) fn ordered(rig: &Rig) -> Outcome {
    let problem = Problem::new(rig);
    let mut contest = problem.contest(rig, 0.0);
    let Problem { x, gain, bias } = &problem;
    contest.spelling("index", |y| index(&x.cells, gain, bias, &mut y.cells));
    contest.spelling("iter", |y| iter(&x.cells, gain, bias, &mut y.cells));
    contest.spelling("grid", |y| grid(x, gain, bias, y));
    contest.run()
}

pub(super) fn marked(rig: &Rig) -> Outcome {
    let problem = Problem::new(rig);
    let mut contest = problem.contest(rig, 1e-5);
    let Problem { x, gain, bias } = &problem;
    contest.spelling("index", |y| {
        index_marked(&x.cells, gain, bias, &mut y.cells)
    });
    contest.spelling("iter", |y| iter_marked(&x.cells, gain, bias, &mut y.cells));
    contest.spelling("grid", |y| grid_marked(x, gain, bias, y));
    contest.run()
}
