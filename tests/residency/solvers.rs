//! Whole programs, in which each array goes up at most once and down at most once.

use crate::support::*;
use hetacc::{Array, offload};
use std::collections::BTreeMap;

#[offload]
fn jacobi(grid: &mut Vec<f64>, n: usize, steps: usize) -> Vec<f64> {
    let mut next = grid.clone();
    let mut changes = Vec::new();
    #[offload(data, copy(grid, next))]
    while changes.len() < steps {
        let mut change = 0.0f64;
        #[offload(present(grid), reduction(max: change))]
        for r in 1..n - 1 {
            for c in 1..n - 1 {
                let at = r * n + c;
                next[at] = 0.25 * (grid[at - n] + grid[at + n] + grid[at - 1] + grid[at + 1]);
                change = change.max((next[at] - grid[at]).abs());
            }
        }
        std::mem::swap(grid, &mut next);
        changes.push(change);
    }
    changes
}

#[test]
fn a_thousand_jacobi_steps_move_each_grid_once() {
    let n = 64;
    let solve = || {
        let mut grid = filled(0.0, n * n, |grid| grid[..n].fill(1.0));
        (jacobi(&mut grid, n, 1000), grid)
    };
    let expected = serial(solve);
    assert_close(expected.0[100], 0.002397, 5e-7);
    for device in devices_with_memory() {
        let (result, report) = run_on(&device, solve);
        assert_same_bits(&device, &result, &expected);
        let (up, down) = bytes(&report);
        assert!(up <= 2 * n * n * ONE && down <= n * n * ONE, "{report}");
    }
}

#[offload]
fn babelstream(a: &mut [f64], b: &mut [f64], c: &mut [f64]) {
    for _ in 0..100 {
        #[offload]
        for i in 0..a.len() {
            c[i] = a[i];
        }
        #[offload]
        for i in 0..a.len() {
            b[i] = 0.4 * c[i];
        }
        #[offload]
        for i in 0..a.len() {
            c[i] = a[i] + b[i];
        }
        #[offload]
        for i in 0..a.len() {
            a[i] = b[i] + 0.4 * c[i];
        }
    }
}

#[test]
fn babelstream_uploads_only_the_array_that_it_reads_first() {
    let found = moves(10 * ONE, 30 * ONE, || {
        let [mut a, mut b, mut c] = [0.1, 0.2, 0.0].map(|start| vec![start; 10]);
        babelstream(&mut a, &mut b, &mut c);
        [a[9], b[9], c[9]]
    });
    assert_eq!(
        found,
        [
            1.6870319358849757e-3,
            7.029299732854065e-4,
            2.4602549064989226e-3
        ]
    );
}

const ORDER: usize = 1400;
const SHIFT: f64 = 10.0;

struct Sparse {
    starts: Array<usize>,
    entries: Array<(usize, f64)>,
}

impl Sparse {
    /// The matrix of NAS CG, class S.
    fn class_s() -> Sparse {
        let mut state = 314_159_265u64;
        let mut draw = || {
            state = state.wrapping_mul(1_220_703_125) % (1 << 46);
            state as f64 / (1u64 << 46) as f64
        };
        draw();
        let mut rows = vec![BTreeMap::new(); ORDER];
        for i in 0..ORDER {
            let mut v = BTreeMap::new();
            while v.len() < 7 {
                let (value, at) = (draw(), (draw() * ORDER.next_power_of_two() as f64) as usize);
                if at < ORDER {
                    v.entry(at).or_insert(value);
                }
            }
            v.insert(i, 0.5);
            let weight = 0.1f64.powf(i as f64 / ORDER as f64);
            for (&row, left) in &v {
                for (&column, right) in &v {
                    *rows[row].entry(column).or_insert(0.0) += weight * left * right;
                }
            }
            *rows[i].entry(i).or_insert(0.0) += 0.1 - SHIFT;
        }
        let mut starts = Array::from([0]);
        rows.iter()
            .for_each(|row| starts.push(starts[starts.len() - 1] + row.len()));
        Sparse {
            starts,
            entries: rows.into_iter().flatten().collect(),
        }
    }

    #[offload]
    fn times(&self, x: &Array<f64>, y: &mut Array<f64>) {
        for row in 0..y.len() {
            let mut sum = 0.0;
            for &(column, value) in &self.entries[self.starts[row]..self.starts[row + 1]] {
                sum += value * x[column];
            }
            y[row] = sum;
        }
    }

    /// 25 conjugate gradient steps.
    fn solve(&self, x: &Array<f64>) -> Array<f64> {
        let [mut z, mut r, mut p, mut q] = [(); 4].map(|()| x.clone());
        z.fill(0.0);
        let mut rho = dot(&r, &r);
        for _ in 0..25 {
            self.times(&p, &mut q);
            let alpha = rho / dot(&p, &q);
            axpy(alpha, &p, &mut z);
            axpy(-alpha, &q, &mut r);
            let before = std::mem::replace(&mut rho, dot(&r, &r));
            q.copy_from_slice(&r);
            axpy(rho / before, &p, &mut q);
            std::mem::swap(&mut p, &mut q);
        }
        z
    }
}

#[test]
fn all_of_conjugate_gradient_uploads_the_matrix_and_one_vector() {
    with_memory(|| {
        let (matrix, mut x, mut zeta) = (Sparse::class_s(), Array::from(vec![1.0; ORDER]), 0.0);
        assert_eq!(matrix.entries.len(), 78_148);
        let moved = traffic(|| {
            x.upload();
            for _ in 0..15 {
                let z = matrix.solve(&x);
                zeta = SHIFT + 1.0 / dot(&x, &z);
                x.fill(0.0);
                axpy(1.0 / dot(&z, &z).sqrt(), &z, &mut x);
            }
        });
        assert_close(zeta, 8.5971775078648, 8.6e-10);
        assert_eq!(moved, (78_148 * 16 + (2 * ORDER + 1) * ONE, 0));
    });
}
