//! Symmetric updates of the lower triangle of an `n` by `n` matrix, by matrices of `m` columns.

use super::prelude::*;

fn syrk_by_hand(a: &[f64], c: &mut [f64], n: usize, m: usize) {
    c.par_chunks_mut(n).enumerate().for_each(|(i, c_row)| {
        for (c, right) in c_row[..=i].iter_mut().zip(a.chunks(m)) {
            *c = BETA * *c + ALPHA * dot(&a[i * m..], right);
        }
    });
}

fn syr2k_by_hand(a: &[f64], b: &[f64], c: &mut [f64], n: usize, m: usize) {
    c.par_chunks_mut(n).enumerate().for_each(|(i, c_row)| {
        for (c, (a_row, b_row)) in c_row[..=i].iter_mut().zip(a.chunks(m).zip(b.chunks(m))) {
            *c = BETA * *c + ALPHA * (dot(&a[i * m..], b_row) + dot(&b[i * m..], a_row));
        }
    });
}

macro_rules! kernels {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            /// `C = α A Aᵀ + β C`.
            #[offload($($clause)?)]
            fn syrk(a: &Array<f64>, c: &mut Array<f64>, n: usize, m: usize) {
                for i in 0..n {
                    for j in 0..=i {
                        c[i * n + j] *= BETA;
                    }
                    for k in 0..m {
                        for j in 0..=i {
                            c[i * n + j] += ALPHA * a[i * m + k] * a[j * m + k];
                        }
                    }
                }
            }

            pub(crate) fn run_syrk(rig: &Rig) -> Outcome {
                let [n, m] = rig.size([2600, 2000], [800, 600], [26, 20]);
                let a = random(n * m, 1);
                let mut contest = Contest::new(rig, random(n * n, 9), TOLERANCE);
                contest.cuda(&[&a], &[n, m]);
                contest.rayon(|c| syrk_by_hand(&a, c, n, m));
                contest.spelling("index", |c| syrk(&a, c, n, m));
                contest.run()
            }

            /// `C = α (A Bᵀ + B Aᵀ) + β C`.
            #[offload($($clause)?)]
            fn syr2k(a: &Array<f64>, b: &Array<f64>, c: &mut Array<f64>, n: usize, m: usize) {
                for i in 0..n {
                    for j in 0..=i {
                        let mut sum = 0.0;
                        for k in 0..m {
                            sum += a[i * m + k] * b[j * m + k] + b[i * m + k] * a[j * m + k];
                        }
                        c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
                    }
                }
            }

            pub(crate) fn run_syr2k(rig: &Rig) -> Outcome {
                let [n, m] = rig.size([2600, 2000], [800, 600], [26, 20]);
                let a = random(n * m, 1);
                let b = random(n * m, 2);
                let mut contest = Contest::new(rig, random(n * n, 9), TOLERANCE);
                contest.cuda(&[&a, &b], &[n, m]);
                contest.rayon(|c| syr2k_by_hand(&a, &b, c, n, m));
                contest.spelling("index", |c| syr2k(&a, &b, c, n, m));
                contest.run()
            }
        }
    };
}

kernels!(exact);
kernels!(fast, fast_math);
