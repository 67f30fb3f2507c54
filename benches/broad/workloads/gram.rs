//! The lower triangle of `C = A Aᵀ`.

use super::prelude::*;

fn by_hand(a: &[f32], c: &mut [f32], n: usize) {
    c.par_chunks_mut(n).enumerate().for_each(|(i, c_row)| {
        let left = &a[i * n..][..n];
        for (c, right) in c_row[..=i].iter_mut().zip(a.chunks(n)) {
            *c = left.iter().zip(right).map(|(x, y)| x * y).sum();
        }
    });
}

macro_rules! spellings {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            #[offload($($clause)?)]
            fn ijk(a: &Array<f32>, c: &mut Array<f32>, n: usize) {
                for i in 0..n {
                    for j in 0..=i {
                        let mut sum = 0.0;
                        for k in 0..n {
                            sum += a[i * n + k] * a[j * n + k];
                        }
                        c[i * n + j] = sum;
                    }
                }
            }

            #[offload($($clause)?)]
            fn jik(a: &Array<f32>, c: &mut Array<f32>, n: usize) {
                for j in 0..n {
                    for i in j..n {
                        let mut sum = 0.0;
                        for k in 0..n {
                            sum += a[i * n + k] * a[j * n + k];
                        }
                        c[i * n + j] = sum;
                    }
                }
            }

            #[offload($($clause)?)]
            fn ikj(a: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for i in 0..n {
                    for k in 0..n {
                        for j in 0..=i {
                            c[i * n + j] += a[i * n + k] * a[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn jki(a: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for j in 0..n {
                    for k in 0..n {
                        for i in j..n {
                            c[i * n + j] += a[i * n + k] * a[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn kij(a: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for k in 0..n {
                    for i in 0..n {
                        for j in 0..=i {
                            c[i * n + j] += a[i * n + k] * a[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn kji(a: &Array<f32>, c: &mut Array<f32>, n: usize) {
                c.fill(0.0);
                for k in 0..n {
                    for j in 0..n {
                        for i in j..n {
                            c[i * n + j] += a[i * n + k] * a[j * n + k];
                        }
                    }
                }
            }

            #[offload($($clause)?)]
            fn iter(a: &Array<f32>, c: &mut Array<f32>, n: usize) {
                for (i, (c_row, left)) in c.chunks_mut(n).zip(a.chunks(n)).enumerate() {
                    for (c, right) in c_row[..=i].iter_mut().zip(a.chunks(n)) {
                        *c = left.iter().zip(right).map(|(x, y)| x * y).sum();
                    }
                }
            }

            #[offload($($clause)?)]
            fn grid(a: &Grid<f32>, c: &mut Grid<f32>) {
                for i in 0..a.rows {
                    for j in 0..=i {
                        let mut sum = 0.0;
                        for k in 0..a.columns {
                            sum += a[(i, k)] * a[(j, k)];
                        }
                        c[(i, j)] = sum;
                    }
                }
            }

            pub(crate) fn run(rig: &Rig) -> Outcome {
                let n = rig.size(2048, 768, 37);
                let a = Grid::random(n, n, 1);
                let mut contest = Contest::new(rig, Grid::filled(n, n, 0.0), rig.exact_or(2e-4));
                contest.cuda(&[&a.cells], &[n]);
                contest.rayon(|c| by_hand(&a.cells, c, n));
                contest.spelling("index", |c| ijk(&a.cells, &mut c.cells, n));
                contest.spelling("iter", |c| iter(&a.cells, &mut c.cells, n));
                contest.spelling("grid", |c| grid(&a, c));
                contest.spelling("ikj", |c| ikj(&a.cells, &mut c.cells, n));
                contest.spelling("jik", |c| jik(&a.cells, &mut c.cells, n));
                contest.spelling("jki", |c| jki(&a.cells, &mut c.cells, n));
                contest.spelling("kij", |c| kij(&a.cells, &mut c.cells, n));
                contest.spelling("kji", |c| kji(&a.cells, &mut c.cells, n));
                contest.run()
            }
        }
    };
}

spellings!(exact);
spellings!(fast, fast_math);
