//! The covariances and correlations of `m` variables, from `n` observations.

use super::prelude::*;

/// With `normalise`, the correlations.
fn by_hand(data: &[f64], out: &mut [f64], n: usize, m: usize, normalise: bool) {
    let mean = combine_rows(data, &vec![1.0 / n as f64; n], m);
    let mut variables = vec![0.0; m * n];
    variables
        .par_chunks_mut(n)
        .enumerate()
        .for_each(|(j, variable)| {
            for (x, row) in variable.iter_mut().zip(data.chunks(m)) {
                *x = row[j] - mean[j];
            }
            let square = if normalise {
                dot(variable, variable)
            } else {
                (n - 1) as f64
            };
            scale(1.0 / square.sqrt(), variable);
        });
    out.par_chunks_mut(m).enumerate().for_each(|(i, row)| {
        for (out, other) in row.iter_mut().zip(variables.chunks(n)).skip(i) {
            *out = dot(&variables[i * n..], other);
        }
    });
    for i in 0..m {
        for j in 0..i {
            out[i * m + j] = out[j * m + i];
        }
    }
}

macro_rules! kernels {
    ($module:ident $(, $clause:ident)?) => {
        pub(super) mod $module {
            use super::*;

            /// Each pair is computed once.
            #[offload($($clause)?)]
            fn covariance(data: &Array<f64>, out: &mut Array<f64>, n: usize, m: usize) {
                let mut mean = vec![0.0; m];
                let mut centred = vec![0.0; n * m];
                for j in 0..m {
                    for i in 0..n {
                        mean[j] += data[i * m + j];
                    }
                    mean[j] /= n as f64;
                }
                for i in 0..n {
                    for j in 0..m {
                        centred[i * m + j] = data[i * m + j] - mean[j];
                    }
                }
                for i in 0..m {
                    for j in i..m {
                        let mut sum = 0.0;
                        for k in 0..n {
                            sum += centred[k * m + i] * centred[k * m + j];
                        }
                        out[i * m + j] = sum / (n - 1) as f64;
                        out[j * m + i] = out[i * m + j];
                    }
                }
            }

            pub(crate) fn run_covariance(rig: &Rig) -> Outcome {
                let [n, m] = rig.size([3000, 2600], [800, 700], [30, 26]);
                let data = random(n * m, 1);
                let mut contest = Contest::new(rig, unset(m * m), TOLERANCE);
                contest.cuda(&[&data], &[n, m]);
                contest.rayon(|out| by_hand(&data, out, n, m, false));
                contest.spelling("index", |out| covariance(&data, out, n, m));
                contest.run()
            }

            /// No variable is constant.
            #[offload($($clause)?)]
            fn correlation(data: &Array<f64>, out: &mut Array<f64>, n: usize, m: usize) {
                let mut norm = vec![0.0_f64; m];
                let mut mean = vec![0.0; m];
                let mut centred = vec![0.0; n * m];
                for j in 0..m {
                    for i in 0..n {
                        mean[j] += data[i * m + j];
                    }
                    mean[j] /= n as f64;
                }
                for j in 0..m {
                    for i in 0..n {
                        norm[j] += (data[i * m + j] - mean[j]) * (data[i * m + j] - mean[j]);
                    }
                    norm[j] = norm[j].sqrt();
                }
                for i in 0..n {
                    for j in 0..m {
                        centred[i * m + j] = (data[i * m + j] - mean[j]) / norm[j];
                    }
                }
                for i in 0..m {
                    out[i * m + i] = 1.0;
                    for j in i + 1..m {
                        let mut sum = 0.0;
                        for k in 0..n {
                            sum += centred[k * m + i] * centred[k * m + j];
                        }
                        out[i * m + j] = sum;
                        out[j * m + i] = sum;
                    }
                }
            }

            pub(crate) fn run_correlation(rig: &Rig) -> Outcome {
                let [n, m] = rig.size([3000, 2600], [800, 700], [30, 26]);
                let data = random(n * m, 1);
                let mut contest = Contest::new(rig, unset(m * m), TOLERANCE);
                contest.cuda(&[&data], &[n, m]);
                contest.rayon(|out| by_hand(&data, out, n, m, true));
                contest.spelling("index", |out| correlation(&data, out, n, m));
                contest.run()
            }
        }
    };
}

kernels!(exact);
kernels!(fast, fast_math);
