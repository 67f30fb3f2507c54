//! Many short steps of diffusion on a small grid, without and with a test of convergence.

use super::prelude::*;
use std::mem::swap;

const RATE: f32 = 0.2;
/// At the timed sizes every step changes more, so all are taken. A rehearsal stops early.
const SETTLED: f32 = 1e-6;

fn diffuse(centre: f32, neighbours: f32) -> f32 {
    centre + RATE * (neighbours - 4.0 * centre)
}

/// With `TEST`, it stops after a step that changes no cell by `SETTLED`.
fn by_hand<const TEST: bool>(start: &[f32], out: &mut [f32], n: usize, steps: usize) {
    let mut u = start.to_vec();
    let mut next = start.to_vec();
    for _ in 0..steps {
        let rows = next[n..n * (n - 1)].par_chunks_mut(n).enumerate();
        let changes = rows.with_min_len(16).map(|(i, next)| {
            let [above, row, below] = [0, 1, 2].map(|down| &u[(i + down) * n..][..n]);
            let mut change = 0.0_f32;
            for j in 1..n - 1 {
                next[j] = diffuse(row[j], above[j] + below[j] + row[j - 1] + row[j + 1]);
                if TEST {
                    change = change.max((next[j] - row[j]).abs());
                }
            }
            change
        });
        let change = changes.reduce(|| 0.0, f32::max);
        swap(&mut u, &mut next);
        if TEST && change < SETTLED {
            break;
        }
    }
    out.copy_from_slice(&u);
}

#[offload]
fn index(u: &mut Array<f32>, n: usize, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                next[at] = diffuse(u[at], u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
            }
        }
        swap(u, &mut next);
    }
}

#[offload]
fn ji(u: &mut Array<f32>, n: usize, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let at = i * n + j;
                next[at] = diffuse(u[at], u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
            }
        }
        swap(u, &mut next);
    }
}

#[offload]
fn iter(u: &mut Array<f32>, n: usize, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        for (next, rows) in next.chunks_mut(n).skip(1).zip(u.windows(3 * n).step_by(n)) {
            let (above, rows) = rows.split_at(n);
            let (row, below) = rows.split_at(n);
            let around = row.windows(3).zip(&above[1..]).zip(&below[1..]);
            for (next, ((row, above), below)) in next[1..].iter_mut().zip(around) {
                *next = diffuse(row[1], above + below + row[0] + row[2]);
            }
        }
        swap(u, &mut next);
    }
}

#[offload]
fn grid(u: &mut Grid<f32>, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        for i in 1..u.rows - 1 {
            for j in 1..u.columns - 1 {
                let neighbours = u[(i - 1, j)] + u[(i + 1, j)] + u[(i, j - 1)] + u[(i, j + 1)];
                next[(i, j)] = diffuse(u[(i, j)], neighbours);
            }
        }
        swap(u, &mut next);
    }
}

#[offload]
fn index_converging(u: &mut Array<f32>, n: usize, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        let mut change = 0.0_f32;
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                next[at] = diffuse(u[at], u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
                change = change.max((next[at] - u[at]).abs());
            }
        }
        swap(u, &mut next);
        if change < SETTLED {
            break;
        }
    }
}

#[offload]
fn ji_converging(u: &mut Array<f32>, n: usize, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        let mut change = 0.0_f32;
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let at = i * n + j;
                next[at] = diffuse(u[at], u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
                change = change.max((next[at] - u[at]).abs());
            }
        }
        swap(u, &mut next);
        if change < SETTLED {
            break;
        }
    }
}

#[offload]
fn iter_converging(u: &mut Array<f32>, n: usize, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        let mut change = 0.0_f32;
        for (next, rows) in next.chunks_mut(n).skip(1).zip(u.windows(3 * n).step_by(n)) {
            let (above, rows) = rows.split_at(n);
            let (row, below) = rows.split_at(n);
            let around = row.windows(3).zip(&above[1..]).zip(&below[1..]);
            for (next, ((row, above), below)) in next[1..].iter_mut().zip(around) {
                *next = diffuse(row[1], above + below + row[0] + row[2]);
                change = change.max((*next - row[1]).abs());
            }
        }
        swap(u, &mut next);
        if change < SETTLED {
            break;
        }
    }
}

#[offload]
fn grid_converging(u: &mut Grid<f32>, steps: usize) {
    let mut next = u.clone();
    for _ in 0..steps {
        let mut change = 0.0_f32;
        for i in 1..u.rows - 1 {
            for j in 1..u.columns - 1 {
                let neighbours = u[(i - 1, j)] + u[(i + 1, j)] + u[(i, j - 1)] + u[(i, j + 1)];
                next[(i, j)] = diffuse(u[(i, j)], neighbours);
                change = change.max((next[(i, j)] - u[(i, j)]).abs());
            }
        }
        swap(u, &mut next);
        if change < SETTLED {
            break;
        }
    }
}

type Flat = fn(&mut Array<f32>, usize, usize);

fn run<const TEST: bool>(
    rig: &Rig,
    [index, iter, ji]: [Flat; 3],
    grid: fn(&mut Grid<f32>, usize),
) -> Outcome {
    let [n, steps] = rig.size([256, 2000], [256, 500], [8, 200]);
    let start = &random::<f32>(n * n, 1);
    let mut contest = Contest::new(rig, Grid::filled(n, n, f32::NAN), 0.0);
    contest.cuda(&[start], &[n, steps]);
    contest.rayon(|u| by_hand::<TEST>(start, u, n, steps));
    let flat = |spelling: Flat| {
        move |u: &mut Grid<f32>| {
            u.cells.copy_from_slice(start);
            spelling(&mut u.cells, n, steps);
        }
    };
    contest.spelling("index", flat(index));
    contest.spelling("iter", flat(iter));
    contest.spelling("grid", |u| {
        u.cells.copy_from_slice(start);
        grid(u, steps);
    });
    contest.spelling("ji", flat(ji));
    contest.run()
}

pub(super) fn steps(rig: &Rig) -> Outcome {
    run::<false>(rig, [index, iter, ji], grid)
}

pub(super) fn converging(rig: &Rig) -> Outcome {
    run::<true>(
        rig,
        [index_converging, iter_converging, ji_converging],
        grid_converging,
    )
}
