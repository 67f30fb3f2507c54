//! Products with an `m` by `m` matrix of which only the lower triangle counts.

use super::prelude::*;

fn symm_by_hand(a: &[f64], b: &[f64], c: &mut [f64], m: usize, n: usize) {
    c.par_chunks_mut(n).enumerate().for_each(|(i, c_row)| {
        scale(BETA, c_row);
        for (k, b_row) in b.chunks(n).enumerate() {
            axpy(ALPHA * a[i.max(k) * m + i.min(k)], b_row, c_row);
        }
    });
}

fn trmm_by_hand(a: &[f64], b: &mut [f64], m: usize, n: usize) {
    let old = b.to_vec();
    b.par_chunks_mut(n).enumerate().for_each(|(i, row)| {
        for (k, below) in old.chunks(n).enumerate().skip(i + 1) {
            axpy(a[k * m + i], below, row);
        }
        scale(ALPHA, row);
    });
}

macro_rules! kernels {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            /// `C = α A B + β C`, where `A` is symmetric.
            #[offload($($clause)?)]
            fn symm(a: &Array<f64>, b: &Array<f64>, c: &mut Array<f64>, m: usize, n: usize) {
                for i in 0..m {
                    for j in 0..n {
                        let mut sum = 0.0;
                        for k in 0..=i {
                            sum += a[i * m + k] * b[k * n + j];
                        }
                        for k in i + 1..m {
                            sum += a[k * m + i] * b[k * n + j];
                        }
                        c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
                    }
                }
            }

            pub(crate) fn run_symm(rig: &Rig) -> Outcome {
                let [m, n] = rig.size([2000, 2600], [600, 800], [20, 26]);
                let a = random(m * m, 1);
                let b = random(m * n, 2);
                let mut contest = Contest::new(rig, random(m * n, 9), TOLERANCE);
                contest.cuda(&[&a, &b], &[m, n]);
                contest.rayon(|c| symm_by_hand(&a, &b, c, m, n));
                contest.spelling("index", |c| symm(&a, &b, c, m, n));
                contest.run()
            }

            /// `B = α Aᵀ B` in place, where `A` is triangular with ones on its diagonal.
            #[offload($($clause)?)]
            fn trmm(a: &Array<f64>, b: &mut Array<f64>, m: usize, n: usize) {
                for i in 0..m {
                    for j in 0..n {
                        for k in i + 1..m {
                            b[i * n + j] += a[k * m + i] * b[k * n + j];
                        }
                        b[i * n + j] *= ALPHA;
                    }
                }
            }

            pub(crate) fn run_trmm(rig: &Rig) -> Outcome {
                let [m, n] = rig.size([2000, 2600], [600, 800], [20, 26]);
                let a = random(m * m, 1);
                let mut contest = Contest::new(rig, random(m * n, 9), TOLERANCE);
                contest.cuda(&[&a], &[m, n]);
                contest.rayon(|b| trmm_by_hand(&a, b, m, n));
                contest.spelling("index", |b| trmm(&a, b, m, n));
                contest.run()
            }
        }
    };
}

kernels!(exact);
kernels!(fast, fast_math);
