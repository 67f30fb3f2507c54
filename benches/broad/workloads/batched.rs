//! Many products of small matrices. `m` counts the matrices.

use super::prelude::*;

const N: usize = 16;

fn by_hand(a: &[f32], b: &[f32], c: &mut [f32]) {
    let inputs = a.par_chunks_exact(N * N).zip(b.par_chunks_exact(N * N));
    c.par_chunks_exact_mut(N * N)
        .zip(inputs)
        .for_each(|(c, (a, b))| {
            for (c_row, a_row) in c.chunks_exact_mut(N).zip(a.chunks_exact(N)) {
                let mut sums = [0.0; N];
                for (&x, b_row) in a_row.iter().zip(b.chunks_exact(N)) {
                    sums.iter_mut()
                        .zip(b_row)
                        .for_each(|(sum, &y)| *sum += x * y);
                }
                c_row.copy_from_slice(&sums);
            }
        });
}

#[offload]
fn mijk(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, count: usize) {
    for m in 0..count {
        for i in 0..N {
            for j in 0..N {
                let mut sum = 0.0;
                for k in 0..N {
                    sum += a[(m * N + i) * N + k] * b[(m * N + k) * N + j];
                }
                c[(m * N + i) * N + j] = sum;
            }
        }
    }
}

#[offload]
fn mjik(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, count: usize) {
    for m in 0..count {
        for j in 0..N {
            for i in 0..N {
                let mut sum = 0.0;
                for k in 0..N {
                    sum += a[(m * N + i) * N + k] * b[(m * N + k) * N + j];
                }
                c[(m * N + i) * N + j] = sum;
            }
        }
    }
}

#[offload]
fn ijmk(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, count: usize) {
    for i in 0..N {
        for j in 0..N {
            for m in 0..count {
                let mut sum = 0.0;
                for k in 0..N {
                    sum += a[(m * N + i) * N + k] * b[(m * N + k) * N + j];
                }
                c[(m * N + i) * N + j] = sum;
            }
        }
    }
}

#[offload]
fn mikj(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, count: usize) {
    c.fill(0.0);
    for m in 0..count {
        for i in 0..N {
            for k in 0..N {
                for j in 0..N {
                    c[(m * N + i) * N + j] += a[(m * N + i) * N + k] * b[(m * N + k) * N + j];
                }
            }
        }
    }
}

#[offload]
fn mkij(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, count: usize) {
    c.fill(0.0);
    for m in 0..count {
        for k in 0..N {
            for i in 0..N {
                for j in 0..N {
                    c[(m * N + i) * N + j] += a[(m * N + i) * N + k] * b[(m * N + k) * N + j];
                }
            }
        }
    }
}

#[offload]
fn iter(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>) {
    for ((c, a), b) in c
        .chunks_mut(N * N)
        .zip(a.chunks(N * N))
        .zip(b.chunks(N * N))
    {
        for (c_row, a_row) in c.chunks_mut(N).zip(a.chunks(N)) {
            for (j, c) in c_row.iter_mut().enumerate() {
                *c = a_row
                    .iter()
                    .zip(b.chunks(N))
                    .map(|(x, b_row)| x * b_row[j])
                    .sum();
            }
        }
    }
}

#[offload]
fn grid(a: &Stack<f32>, b: &Stack<f32>, c: &mut Stack<f32>) {
    for m in 0..a.layers {
        for i in 0..a.rows {
            for j in 0..b.columns {
                let mut sum = 0.0;
                for k in 0..a.columns {
                    sum += a[(m, i, k)] * b[(m, k, j)];
                }
                c[(m, i, j)] = sum;
            }
        }
    }
}

pub(super) fn run(rig: &Rig) -> Outcome {
    let count = rig.size(131_072, 32_768, 19);
    let stack = |cells| Stack {
        layers: count,
        rows: N,
        columns: N,
        cells,
    };
    let a = stack(random(count * N * N, 1));
    let b = stack(random(count * N * N, 2));
    let mut contest = Contest::new(rig, stack(Array::from_elem(count * N * N, f32::NAN)), 0.0);
    contest.cuda(&[&a.cells, &b.cells], &[count]);
    contest.rayon(|c| by_hand(&a.cells, &b.cells, c));
    contest.spelling("index", |c| mijk(&a.cells, &b.cells, &mut c.cells, count));
    contest.spelling("iter", |c| iter(&a.cells, &b.cells, &mut c.cells));
    contest.spelling("grid", |c| grid(&a, &b, c));
    contest.spelling("mjik", |c| mjik(&a.cells, &b.cells, &mut c.cells, count));
    contest.spelling("mikj", |c| mikj(&a.cells, &b.cells, &mut c.cells, count));
    contest.spelling("mkij", |c| mkij(&a.cells, &b.cells, &mut c.cells, count));
    contest.spelling("ijmk", |c| ijmk(&a.cells, &b.cells, &mut c.cells, count));
    contest.run()
}
