//! `no_std` dependencies run on the device as they are.

use crate::harness::*;
use glam::{Mat3, Quat, Vec3};
use hetacc::offload;
use num_complex::{Complex, Complex64};

#[offload]
fn escape_times(n: usize, out: &mut [u32]) {
    for row in 0..n {
        for column in 0..n {
            let c =
                Complex::new(column as f64, row as f64) * (3.0 / n as f64) - Complex::new(2.0, 1.5);
            let (mut z, mut count) = (Complex64::ZERO, 0);
            while count < 50 && z.norm_sqr() <= 4.0 {
                z = z * z + c;
                count += 1;
            }
            out[row * n + column] = count;
        }
    }
}

#[test]
fn complex_arithmetic_has_the_same_bits() {
    let times = same_at_depth(2, || filled(0, 60 * 60, |out| escape_times(60, out)));
    assert_eq!((times[0], times[30 * 60 + 40]), (1, 50));
}

#[offload(reduction(+: sum))]
fn fourier_term(x: &[Complex64], frequency: f64) -> Complex64 {
    let mut sum = Complex64::ZERO;
    for (i, x) in x.iter().enumerate() {
        sum += x * Complex::from_polar(1.0, -frequency * i as f64);
    }
    sum
}

#[test]
fn a_dependencys_type_is_an_element_and_a_total_and_reaches_float_methods() {
    let x: Vec<_> = (0..1000)
        .map(|i| Complex::cis(0.3 * f64::from(i)))
        .collect();
    for device in devices() {
        let (sum, _) = run_on(&device, || fourier_term(&x, 0.3));
        assert_close(sum.re, 1000.0, 1e-10);
        assert_close(sum.im, 0.0, 1e-10);
    }
}

#[offload]
fn transform(points: &mut [Vec3], turn: Quat, shear: Mat3) {
    for point in points.iter_mut() {
        let moved = shear * (turn * *point) + Vec3::X;
        *point = moved.cross(Vec3::Z).normalize_or_zero() * moved.dot(*point);
    }
}

#[test]
fn glam_vectors_and_matrices_have_the_same_bits() {
    let points: Vec<_> = singles(900, 1).chunks(3).map(Vec3::from_slice).collect();
    let (turn, shear) = (
        Quat::from_rotation_y(0.7),
        Mat3::from_cols_slice(&singles(9, 2)),
    );
    same(|| written(&points, |points| transform(points, turn, shear)));
}
