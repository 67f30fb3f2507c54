//! The loops of structured-grid solvers, whose independence follows from their indices.

use crate::harness::*;
use hetacc::offload;

#[offload]
fn padded_interior(a: &[f64], nx: usize, nz: usize, h: usize, o: &mut [f64]) {
    for k in 0..nz {
        for i in 0..nx {
            o[(k + h) * (nx + 2 * h) + i + h] = a[k * nx + i];
        }
    }
}

#[test]
fn the_interior_of_a_padded_grid_is_parallel_and_its_halo_is_kept() {
    let a = floats(37 * 21, 1);
    same_at_depth(2, || {
        filled(9.0, 41 * 25, |o| padded_interior(&a, 37, 21, 2, o))
    });
}

#[offload]
fn signed_index(low: i32, high: i32, w: i32, o: &mut [i32]) {
    for k in low..=high {
        for i in low..=high {
            let p = ((k + 2) * w + i + 2) as usize;
            o[p] += k * 100 + i;
        }
    }
}

#[test]
fn an_index_may_be_in_a_let_and_cast_from_a_signed_type() {
    same_at_depth(2, || filled(9, 30 * 30, |o| signed_index(-1, 26, 30, o)));
}

const SIDE: usize = 12;

fn at(i: usize, j: usize, k: usize) -> usize {
    (k * SIDE + j) * SIDE + i
}

#[offload]
fn index_from_a_helper(a: &[f64], o: &mut [f64]) {
    for k in 1..SIDE - 1 {
        for j in 1..SIDE - 1 {
            for i in 1..SIDE - 1 {
                o[at(i, j, k)] = a[at(i - 1, j, k)] + a[at(i, j + 1, k)] - a[at(i, j, k - 1)];
            }
        }
    }
}

#[test]
fn an_index_may_come_from_a_helper() {
    let a = floats(SIDE.pow(3), 1);
    same_at_depth(3, || filled(9.0, a.len(), |o| index_from_a_helper(&a, o)));
}

#[offload]
fn planes(nx: usize, nz: usize, f: &mut [f64]) {
    let plane = nx * nz;
    for k in 0..nz {
        for i in 0..nx {
            let p = k * nx + i;
            f[p] += f[2 * plane + p];
            f[plane + p] = f[p] * 0.5;
            f[2 * plane + p] -= 1.0;
        }
    }
}

#[test]
fn several_planes_of_one_array_are_parallel() {
    let f = floats(3 * 19 * 23, 1);
    same_at_depth(2, || written(&f, |f| planes(19, 23, f)));
}

#[offload]
fn periodic_halo(nx: usize, nz: usize, a: &mut [f64]) {
    let w = nx + 2;
    for k in 0..nz {
        a[k * w] = a[k * w + nx];
        a[k * w + nx + 1] = a[k * w + 1];
    }
}

#[offload]
fn mirrored_halo(w: usize, nz: usize, a: &mut [f64]) {
    for k in 0..nz {
        for d in 0..2 {
            a[k * w + 1 - d] = a[k * w + 2 + d];
        }
    }
}

#[test]
fn periodic_and_mirrored_halos_are_parallel() {
    let a = floats(20 * 50, 1);
    same(|| written(&a, |a| periodic_halo(18, 50, a)));
    same(|| written(&a, |a| mirrored_halo(20, 50, a)));
}

#[offload]
fn prolong(coarse: &[f64], u: &mut [f64]) {
    for i in 0..coarse.len() - 1 {
        u[2 * i] += coarse[i];
        u[2 * i + 1] += 0.5 * (coarse[i] + coarse[i + 1]);
    }
}

#[test]
fn prolongation_is_parallel() {
    let (coarse, u) = (floats(501, 1), floats(1001, 2));
    same(|| written(&u, |u| prolong(&coarse, u)));
}

#[offload]
fn sweep_lines(lines: usize, n: usize, m: f64, x: &mut [f64]) {
    for k in 0..lines {
        for s in 1..n {
            x[k * n + s] -= m * x[k * n + s - 1];
        }
    }
    for k in 0..lines {
        for s in (0..n - 1).rev() {
            x[k * n + s] -= m * x[k * n + s + 1];
        }
    }
}

#[test]
fn line_sweeps_are_parallel_across_lines_only() {
    let x = floats(70 * 33, 1);
    same_at_depth(1, || written(&x, |x| sweep_lines(70, 33, 0.4, x)));
}

#[offload]
fn blocks(n: usize, b: usize, x: &mut [i32]) {
    for k in (0..n).step_by(b) {
        for s in k..k + b {
            x[s] += x[k] + (s - k) as i32;
        }
    }
}

#[test]
fn blocks_are_parallel() {
    let x = integers(960, 1);
    for b in [1, 8, 60] {
        same(|| written(&x, |x| blocks(960, b, x)));
    }
}

#[offload]
fn symmetrise(a: &[f64], n: usize, c: &mut [f64]) {
    for i in 0..n {
        for j in i..n {
            c[i * n + j] = a[i] * a[j] + j as f64;
            c[j * n + i] = c[i * n + j];
        }
    }
}

#[test]
fn a_triangle_and_its_mirror_are_parallel_in_both_loops() {
    for n in [2, 45, 200] {
        let a = floats(n, 1);
        same_at_depth(2, || filled(9.0, n * n, |c| symmetrise(&a, n, c)));
    }
}

#[offload]
fn red_black(n: usize, colour: usize, u: &mut [f64]) {
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            if (i + j) % 2 == colour {
                let p = i * n + j;
                u[p] = 0.25 * (u[p - n] + u[p + n] + u[p - 1] + u[p + 1]);
            }
        }
    }
}

#[test]
fn red_black_relaxation_is_parallel_in_place() {
    for n in [32, 33] {
        let u = floats(n * n, 1);
        same_at_depth(2, || {
            written(&u, |u| (0..4).for_each(|sweep| red_black(n, sweep % 2, u)))
        });
    }
}

#[offload]
fn rotate(a: &[i32], shift: usize, o: &mut [i32]) {
    let n = a.len();
    for i in 0..n {
        o[(i + shift) % n] = a[i];
    }
}

#[test]
fn a_rotation_is_parallel() {
    let a = integers(1000, 1);
    for shift in [0, 1, 999, 12_345] {
        same(|| filled(9, a.len(), |o| rotate(&a, shift, o)));
    }
}

#[offload]
fn odd_from_even(x: &[i32], a: &mut [i32]) {
    for i in (1..a.len()).step_by(2) {
        a[i] = a[i - 1] + x[i];
    }
}

#[test]
fn a_recurrence_at_step_two_is_parallel() {
    let (x, a) = (integers(1001, 1), integers(1001, 2));
    same(|| written(&a, |a| odd_from_even(&x, a)));
}

const WEIGHTS: [f64; 3] = [0.25, 0.5, 0.25];

#[offload]
fn spread_by_tables(density: &[f64], f: &mut [f64]) {
    for cell in 0..density.len() {
        for (q, weight) in WEIGHTS.iter().enumerate() {
            f[cell * 3 + q] = weight * density[cell];
        }
    }
    for cell in 0..density.len() {
        for q in 0..WEIGHTS.len() {
            f[cell * WEIGHTS.len() + q] += WEIGHTS[q];
        }
    }
    for cell in 0..density.len() {
        let factors = [1.0, 2.0, density[cell]];
        for (q, factor) in factors.into_iter().enumerate() {
            f[cell * factors.len() + q] *= factor;
        }
    }
}

#[test]
fn a_constant_or_local_table_bounds_an_inner_loop() {
    let f = same(|| filled(0.0, 3000, |f| spread_by_tables(&[3.0; 1000], f)));
    assert_eq!(f[2997..], [1.0, 4.0, 3.0]);
}

#[offload]
fn number_the_halved_grid(out: &mut [usize], rows: usize, columns: usize) {
    for r in 0..rows {
        for c in 0..columns.div_ceil(2) {
            out[r * columns.div_ceil(2) + c] = r + c;
        }
    }
}

#[test]
fn a_pitch_may_be_rounded_up() {
    for (columns, expected) in [(0, &[][..]), (3, &[0, 1, 1, 2]), (4, &[0, 1, 1, 2])] {
        let fill = |out: &mut [usize]| number_the_halved_grid(out, 2, columns);
        assert_eq!(same(|| filled(9, expected.len(), fill)), expected);
    }
}
