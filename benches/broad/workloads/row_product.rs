//! `C = A Bᵀ`, in which each cell is the dot product of two rows.

use super::prelude::*;

fn by_hand(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    c.par_chunks_mut(n)
        .zip(a.par_chunks(n))
        .for_each(|(c_row, a_row)| {
            for (c, b_row) in c_row.iter_mut().zip(b.chunks(n)) {
                *c = a_row.iter().zip(b_row).map(|(x, y)| x * y).sum();
            }
        });
}

macro_rules! spellings {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            #[offload($($clause)?)]
            fn ijk(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
                for i in 0..n {
                    for j in 0..n {
                        let mut sum = 0.0;
                        for k in 0..n {
                            sum += a[i * n + k] * b[j * n + k];
                        }
                        c[i * n + j] = sum;
                    }
                }
            }

            #[offload($($clause)?)]
            fn jik(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
                for j in 0..n {
                    for i in 0..n {
                        let mut sum = 0.0;
                        for k in 0..n {
                            sum += a[i * n + k] * b[j * n + k];
                        }
                        c[i * n + j] = sum;
                    }
                }
            }

            #[offload($($clause)?)]
            fn ikj(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for i in 0..n {
                    for k in 0..n {
                        for j in 0..n {
                            c[i * n + j] += a[i * n + k] * b[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn jki(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for j in 0..n {
                    for k in 0..n {
                        for i in 0..n {
                            c[i * n + j] += a[i * n + k] * b[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn kij(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for k in 0..n {
                    for i in 0..n {
                        for j in 0..n {
                            c[i * n + j] += a[i * n + k] * b[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn kji(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for k in 0..n {
                    for j in 0..n {
                        for i in 0..n {
                            c[i * n + j] += a[i * n + k] * b[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn iter(a: &Array<f32>, b: &Array<f32>, c: &mut Array<f32>, n: usize) {
                for (c_row, a_row) in c.chunks_mut(n).zip(a.chunks(n)) {
                    for (c, b_row) in c_row.iter_mut().zip(b.chunks(n)) {
                        *c = a_row.iter().zip(b_row).map(|(x, y)| x * y).sum();
                    }
                }
            }

            #[offload($($clause)?)]
            fn grid(a: &Grid<f32>, b: &Grid<f32>, c: &mut Grid<f32>) {
                for i in 0..a.rows {
                    for j in 0..b.rows {
                        let mut sum = 0.0;
                        for k in 0..a.columns {
                            sum += a[(i, k)] * b[(j, k)];
                        }
                        c[(i, j)] = sum;
                    }
                }
            }

            pub(crate) fn run(rig: &Rig) -> Outcome {
                let n = rig.size(4096, 768, 37);
                let a = Grid::random(n, n, 1);
                let b = Grid::random(n, n, 2);
                let c = Grid::filled(n, n, f32::NAN);
                let mut contest = Contest::new(rig, c, rig.exact_or(1e-4));
                contest.cuda(&[&a.cells, &b.cells], &[n]);
                contest.rayon(|c| by_hand(&a.cells, &b.cells, c, n));
                contest.spelling("index", |c| ijk(&a.cells, &b.cells, &mut c.cells, n));
                contest.spelling("iter", |c| iter(&a.cells, &b.cells, &mut c.cells, n));
                contest.spelling("grid", |c| grid(&a, &b, c));
                contest.spelling("jik", |c| jik(&a.cells, &b.cells, &mut c.cells, n));
                if rig.every_order {
                    contest.spelling("ikj", |c| ikj(&a.cells, &b.cells, &mut c.cells, n));
                    contest.spelling("jki", |c| jki(&a.cells, &b.cells, &mut c.cells, n));
                    contest.spelling("kij", |c| kij(&a.cells, &b.cells, &mut c.cells, n));
                    contest.spelling("kji", |c| kji(&a.cells, &b.cells, &mut c.cells, n));
                }
                contest.run()
            }
        }
    };
}

spellings!(exact);
spellings!(fast, fast_math);
