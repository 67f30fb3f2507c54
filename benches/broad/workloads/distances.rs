//! The Euclidean distance from each point of one set to each point of another.

use super::prelude::*;

fn by_hand(a: &[f32], b: &[f32], out: &mut [f32], n: usize, dims: usize) {
    out.par_chunks_mut(n)
        .zip(a.par_chunks(dims))
        .for_each(|(row, p)| {
            for (out, q) in row.iter_mut().zip(b.chunks(dims)) {
                *out = p
                    .iter()
                    .zip(q)
                    .map(|(x, y)| (x - y) * (x - y))
                    .sum::<f32>()
                    .sqrt();
            }
        });
}

macro_rules! spellings {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            #[offload($($clause)?)]
            fn ijk(a: &Array<f32>, b: &Array<f32>, out: &mut Array<f32>, n: usize, dims: usize) {
                for i in 0..n {
                    for j in 0..n {
                        let mut sum = 0.0_f32;
                        for k in 0..dims {
                            let difference = a[i * dims + k] - b[j * dims + k];
                            sum += difference * difference;
                        }
                        out[i * n + j] = sum.sqrt();
                    }
                }
            }

            #[offload($($clause)?)]
            fn jik(a: &Array<f32>, b: &Array<f32>, out: &mut Array<f32>, n: usize, dims: usize) {
                for j in 0..n {
                    for i in 0..n {
                        let mut sum = 0.0_f32;
                        for k in 0..dims {
                            let difference = a[i * dims + k] - b[j * dims + k];
                            sum += difference * difference;
                        }
                        out[i * n + j] = sum.sqrt();
                    }
                }
            }

            #[offload($($clause)?)]
            fn ikj(a: &Array<f32>, b: &Array<f32>, out: &mut Array<f32>, n: usize, dims: usize) {
                for i in 0..n {
                    for j in 0..n {
                        out[i * n + j] = 0.0;
                    }
                    for k in 0..dims {
                        for j in 0..n {
                            let difference = a[i * dims + k] - b[j * dims + k];
                            out[i * n + j] += difference * difference;
                        }
                    }
                    for j in 0..n {
                        out[i * n + j] = out[i * n + j].sqrt();
                    }
                }
            }

            #[offload($($clause)?)]
            fn iter(a: &Array<f32>, b: &Array<f32>, out: &mut Array<f32>, n: usize, dims: usize) {
                for (row, p) in out.chunks_mut(n).zip(a.chunks(dims)) {
                    for (out, q) in row.iter_mut().zip(b.chunks(dims)) {
                        *out = p
                            .iter()
                            .zip(q)
                            .map(|(x, y)| (x - y).powi(2))
                            .sum::<f32>()
                            .sqrt();
                    }
                }
            }

            #[offload($($clause)?)]
            fn grid(a: &Grid<f32>, b: &Grid<f32>, out: &mut Grid<f32>) {
                for i in 0..a.rows {
                    for j in 0..b.rows {
                        let mut sum = 0.0_f32;
                        for k in 0..a.columns {
                            let difference = a[(i, k)] - b[(j, k)];
                            sum += difference * difference;
                        }
                        out[(i, j)] = sum.sqrt();
                    }
                }
            }

            pub(crate) fn run(rig: &Rig) -> Outcome {
                let [n, dims] = rig.size([8192, 64], [2048, 64], [37, 19]);
                let a = Grid::random(n, dims, 1);
                let b = Grid::random(n, dims, 2);
                let mut contest =
                    Contest::new(rig, Grid::filled(n, n, f32::NAN), rig.exact_or(1e-5));
                contest.cuda(&[&a.cells, &b.cells], &[n, dims]);
                contest.rayon(|c| by_hand(&a.cells, &b.cells, c, n, dims));
                contest.spelling("index", |c| ijk(&a.cells, &b.cells, &mut c.cells, n, dims));
                contest.spelling("iter", |c| iter(&a.cells, &b.cells, &mut c.cells, n, dims));
                contest.spelling("grid", |c| grid(&a, &b, c));
                contest.spelling("jik", |c| jik(&a.cells, &b.cells, &mut c.cells, n, dims));
                contest.spelling("ikj", |c| ikj(&a.cells, &b.cells, &mut c.cells, n, dims));
                contest.run()
            }
        }
    };
}

spellings!(exact);
spellings!(fast, fast_math);
