//! The product of two square matrices, in all six orders.

use super::prelude::*;
use num_traits::Float;

fn by_hand<T: Float + Send + Sync>(a: &[T], b: &[T], c: &mut [T], n: usize) {
    c.par_chunks_mut(n)
        .zip(a.par_chunks(n))
        .for_each(|(c_row, a_row)| {
            c_row.fill(T::zero());
            for (&x, b_row) in a_row.iter().zip(b.chunks(n)) {
                c_row
                    .iter_mut()
                    .zip(b_row)
                    .for_each(|(c, &y)| *c = *c + x * y);
            }
        });
}

/// Every order, with indices.
macro_rules! orders {
    ($real:ty $(, $clause:ident)?) => {
        #[offload($($clause)?)]
        fn ijk(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            for i in 0..n {
                for j in 0..n {
                    let mut sum = 0.0;
                    for k in 0..n {
                        sum += a[i * n + k] * b[k * n + j];
                    }
                    c[i * n + j] = sum;
                }
            }
        }

        #[offload($($clause)?)]
        fn jik(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            for j in 0..n {
                for i in 0..n {
                    let mut sum = 0.0;
                    for k in 0..n {
                        sum += a[i * n + k] * b[k * n + j];
                    }
                    c[i * n + j] = sum;
                }
            }
        }

        #[offload($($clause)?)]
        fn ikj(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            c.fill(0.0);
            for i in 0..n {
                for k in 0..n {
                    for j in 0..n {
                        c[i * n + j] += a[i * n + k] * b[k * n + j];
                    }
                }
            }
        }

        #[offload($($clause)?)]
        fn jki(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            c.fill(0.0);
            for j in 0..n {
                for k in 0..n {
                    for i in 0..n {
                        c[i * n + j] += a[i * n + k] * b[k * n + j];
                    }
                }
            }
        }

        #[offload($($clause)?)]
        fn kij(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            c.fill(0.0);
            for k in 0..n {
                for i in 0..n {
                    for j in 0..n {
                        c[i * n + j] += a[i * n + k] * b[k * n + j];
                    }
                }
            }
        }

        #[offload($($clause)?)]
        fn kji(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            c.fill(0.0);
            for k in 0..n {
                for j in 0..n {
                    for i in 0..n {
                        c[i * n + j] += a[i * n + k] * b[k * n + j];
                    }
                }
            }
        }
    };
}

/// The workload whose three spellings add up multiples of the rows of `b`.
macro_rules! by_rows {
    ($real:ty $(, $clause:ident)?) => {
        orders!($real $(, $clause)?);

        #[offload($($clause)?)]
        fn iter_ikj(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            for (c_row, a_row) in c.chunks_mut(n).zip(a.chunks(n)) {
                c_row.fill(0.0);
                for (&x, b_row) in a_row.iter().zip(b.chunks(n)) {
                    for (c, &y) in c_row.iter_mut().zip(b_row) {
                        *c += x * y;
                    }
                }
            }
        }

        #[offload($($clause)?)]
        fn grid_ikj(a: &Grid<$real>, b: &Grid<$real>, c: &mut Grid<$real>) {
            c.cells.fill(0.0);
            for i in 0..a.rows {
                for k in 0..a.columns {
                    for j in 0..b.columns {
                        c[(i, j)] += a[(i, k)] * b[(k, j)];
                    }
                }
            }
        }

        pub(crate) fn by_rows(rig: &Rig) -> Outcome {
            let n = rig.size(2048, 768, 37);
            let a = Grid::random(n, n, 1);
            let b = Grid::random(n, n, 2);
            let c = Grid::filled(n, n, <$real>::NAN);
            let mut contest = Contest::new(rig, c, rig.exact_or(1e-4));
            contest.cuda(&[&a.cells, &b.cells], &[n]);
            contest.rayon(|c| by_hand(&a.cells, &b.cells, c, n));
            contest.spelling("index", |c| ikj(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("iter", |c| iter_ikj(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("grid", |c| grid_ikj(&a, &b, c));
            contest.spelling("ijk", |c| ijk(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("jik", |c| jik(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("jki", |c| jki(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("kij", |c| kij(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("kji", |c| kji(&a.cells, &b.cells, &mut c.cells, n));
            contest.run()
        }
    };
}

/// The workload whose three spellings have a sum for each cell.
macro_rules! by_cells {
    ($real:ty $(, $clause:ident)?) => {
        orders!($real $(, $clause)?);

        #[offload($($clause)?)]
        fn iter_ijk(a: &Array<$real>, b: &Array<$real>, c: &mut Array<$real>, n: usize) {
            for (c_row, a_row) in c.chunks_mut(n).zip(a.chunks(n)) {
                for (j, c) in c_row.iter_mut().enumerate() {
                    let column = b.iter().skip(j).step_by(n);
                    *c = a_row.iter().zip(column).map(|(x, y)| x * y).sum();
                }
            }
        }

        #[offload($($clause)?)]
        fn grid_ijk(a: &Grid<$real>, b: &Grid<$real>, c: &mut Grid<$real>) {
            for i in 0..a.rows {
                for j in 0..b.columns {
                    let mut sum = 0.0;
                    for k in 0..a.columns {
                        sum += a[(i, k)] * b[(k, j)];
                    }
                    c[(i, j)] = sum;
                }
            }
        }

        pub(crate) fn by_cells(rig: &Rig) -> Outcome {
            let n = rig.size(4096, 768, 37);
            let a = Grid::random(n, n, 1);
            let b = Grid::random(n, n, 2);
            let c = Grid::filled(n, n, <$real>::NAN);
            let mut contest = Contest::new(rig, c, rig.exact_or(1e-12));
            contest.cuda(&[&a.cells, &b.cells], &[n]);
            contest.rayon(|c| by_hand(&a.cells, &b.cells, c, n));
            contest.spelling("index", |c| ijk(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("iter", |c| iter_ijk(&a.cells, &b.cells, &mut c.cells, n));
            contest.spelling("grid", |c| grid_ijk(&a, &b, c));
            contest.spelling("jik", |c| jik(&a.cells, &b.cells, &mut c.cells, n));
            if rig.every_order {
                contest.spelling("ikj", |c| ikj(&a.cells, &b.cells, &mut c.cells, n));
                contest.spelling("jki", |c| jki(&a.cells, &b.cells, &mut c.cells, n));
                contest.spelling("kij", |c| kij(&a.cells, &b.cells, &mut c.cells, n));
                contest.spelling("kji", |c| kji(&a.cells, &b.cells, &mut c.cells, n));
            }
            contest.run()
        }
    };
}

pub(super) mod single {
    use super::*;
    by_rows!(f32);
}

pub(super) mod single_fast {
    use super::*;
    by_rows!(f32, fast_math);
}

pub(super) mod double {
    use super::*;
    by_cells!(f64);
}

pub(super) mod double_fast {
    use super::*;
    by_cells!(f64, fast_math);
}
