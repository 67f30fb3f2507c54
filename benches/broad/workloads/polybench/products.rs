//! Products of general matrices.

use super::prelude::*;

/// `C = α A B + β C`, where `C` has `n` columns.
fn product_by_hand(alpha: f64, a: &[f64], b: &[f64], beta: f64, c: &mut [f64], n: usize) {
    c.par_chunks_mut(n)
        .zip(a.par_chunks(b.len() / n))
        .for_each(|(c_row, a_row)| {
            if beta == 0.0 {
                c_row.fill(0.0)
            } else {
                scale(beta, c_row)
            }
            for (x, b_row) in a_row.iter().zip(b.chunks(n)) {
                axpy(alpha * x, b_row, c_row);
            }
        });
}

fn two_products_by_hand(
    a: &[f64],
    b: &[f64],
    c: &[f64],
    d: &mut [f64],
    m: usize,
    n: usize,
    q: usize,
) {
    let mut t = vec![0.0; m * n];
    product_by_hand(ALPHA, a, b, 0.0, &mut t, n);
    product_by_hand(1.0, &t, c, BETA, d, q);
}

fn three_products_by_hand([a, b, c, d]: [&[f64]; 4], g: &mut [f64], [m, n, _, q, _]: [usize; 5]) {
    let mut e = vec![0.0; m * n];
    let mut f = vec![0.0; n * q];
    product_by_hand(1.0, a, b, 0.0, &mut e, n);
    product_by_hand(1.0, c, d, 0.0, &mut f, q);
    product_by_hand(1.0, &e, &f, 0.0, g, q);
}

fn doitgen_by_hand(a: &mut [f64], c: &[f64], np: usize) {
    a.par_chunks_mut(np).for_each_init(
        || vec![0.0; np],
        |sums, row| {
            sums.fill(0.0);
            for (&x, c_row) in row.iter().zip(c.chunks(np)) {
                axpy(x, c_row, sums);
            }
            row.copy_from_slice(sums);
        },
    );
}

macro_rules! kernels {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            /// `C = α A B + β C`.
            #[offload($($clause)?)]
            fn gemm(
                a: &Array<f64>,
                b: &Array<f64>,
                c: &mut Array<f64>,
                m: usize,
                n: usize,
                p: usize,
            ) {
                for i in 0..m {
                    for j in 0..n {
                        c[i * n + j] *= BETA;
                    }
                    for k in 0..p {
                        for j in 0..n {
                            c[i * n + j] += ALPHA * a[i * p + k] * b[k * n + j];
                        }
                    }
                }
            }

            pub(crate) fn run_gemm(rig: &Rig) -> Outcome {
                let [m, n, p] = rig.size([2000, 2300, 2600], [600, 700, 800], [20, 23, 26]);
                let a = random(m * p, 1);
                let b = random(p * n, 2);
                let mut contest = Contest::new(rig, random(m * n, 9), TOLERANCE);
                contest.cuda(&[&a, &b], &[m, n, p]);
                contest.rayon(|c| product_by_hand(ALPHA, &a, &b, BETA, c, n));
                contest.spelling("index", |c| gemm(&a, &b, c, m, n, p));
                contest.run()
            }

            /// `D = α A B C + β D`.
            #[offload($($clause)?)]
            fn two_products(
                a: &Array<f64>,
                b: &Array<f64>,
                c: &Array<f64>,
                d: &mut Array<f64>,
                sizes: [usize; 4],
            ) {
                let [m, n, p, q] = sizes;
                let mut t = vec![0.0; m * n];
                for i in 0..m {
                    for j in 0..n {
                        t[i * n + j] = 0.0;
                        for k in 0..p {
                            t[i * n + j] += ALPHA * a[i * p + k] * b[k * n + j];
                        }
                    }
                }
                for i in 0..m {
                    for j in 0..q {
                        d[i * q + j] *= BETA;
                        for k in 0..n {
                            d[i * q + j] += t[i * n + k] * c[k * q + j];
                        }
                    }
                }
            }

            pub(crate) fn run_2mm(rig: &Rig) -> Outcome {
                let [m, n, p, q] = rig.size(
                    [1600, 1800, 2200, 2400],
                    [500, 600, 700, 800],
                    [17, 18, 22, 24],
                );
                let a = random(m * p, 1);
                let b = random(p * n, 2);
                let c = random(n * q, 3);
                let mut contest = Contest::new(rig, random(m * q, 9), TOLERANCE);
                contest.cuda(&[&a, &b, &c], &[m, n, p, q]);
                contest.rayon(|d| two_products_by_hand(&a, &b, &c, d, m, n, q));
                contest.spelling("index", |d| two_products(&a, &b, &c, d, [m, n, p, q]));
                contest.run()
            }

            /// `G = (A B) (C D)`.
            #[offload($($clause)?)]
            fn three_products(
                a: &Array<f64>,
                b: &Array<f64>,
                c: &Array<f64>,
                d: &Array<f64>,
                g: &mut Array<f64>,
                sizes: [usize; 5],
            ) {
                let [m, n, p, q, r] = sizes;
                let mut e = vec![0.0; m * n];
                let mut f = vec![0.0; n * q];
                for i in 0..m {
                    for j in 0..n {
                        e[i * n + j] = 0.0;
                        for k in 0..p {
                            e[i * n + j] += a[i * p + k] * b[k * n + j];
                        }
                    }
                }
                for i in 0..n {
                    for j in 0..q {
                        f[i * q + j] = 0.0;
                        for k in 0..r {
                            f[i * q + j] += c[i * r + k] * d[k * q + j];
                        }
                    }
                }
                for i in 0..m {
                    for j in 0..q {
                        g[i * q + j] = 0.0;
                        for k in 0..n {
                            g[i * q + j] += e[i * n + k] * f[k * q + j];
                        }
                    }
                }
            }

            pub(crate) fn run_3mm(rig: &Rig) -> Outcome {
                let [m, n, p, q, r] = rig.size(
                    [1600, 1800, 2000, 2200, 2400],
                    [400, 500, 600, 700, 800],
                    [17, 18, 20, 22, 24],
                );
                let a = random(m * p, 1);
                let b = random(p * n, 2);
                let c = random(n * r, 3);
                let d = random(r * q, 4);
                let mut contest = Contest::new(rig, unset(m * q), TOLERANCE);
                contest.cuda(&[&a, &b, &c, &d], &[m, n, p, q, r]);
                contest.rayon(|g| three_products_by_hand([&a, &b, &c, &d], g, [m, n, p, q, r]));
                contest.spelling("index", |g| {
                    three_products(&a, &b, &c, &d, g, [m, n, p, q, r])
                });
                contest.run()
            }

            /// Multiplies each row of a 3-D array by `C`, in place.
            #[offload($($clause)?)]
            fn doitgen(a: &mut Array<f64>, c: &Array<f64>, nr: usize, nq: usize, np: usize) {
                let mut sums = vec![0.0; np];
                for r in 0..nr {
                    for q in 0..nq {
                        for p in 0..np {
                            sums[p] = 0.0;
                            for s in 0..np {
                                sums[p] += a[(r * nq + q) * np + s] * c[s * np + p];
                            }
                        }
                        for p in 0..np {
                            a[(r * nq + q) * np + p] = sums[p];
                        }
                    }
                }
            }

            pub(crate) fn run_doitgen(rig: &Rig) -> Outcome {
                let [nr, nq, np] = rig.size([250, 220, 270], [150, 140, 160], [5, 7, 19]);
                let c = random(np * np, 1);
                let mut contest = Contest::new(rig, random(nr * nq * np, 9), TOLERANCE);
                contest.cuda(&[&c], &[nr, nq, np]);
                contest.rayon(|a| doitgen_by_hand(a, &c, np));
                contest.spelling("index", |a| doitgen(a, &c, nr, nq, np));
                contest.run()
            }
        }
    };
}

kernels!(exact);
kernels!(fast, fast_math);
