//! Updates of any element, by any iteration.

use crate::harness::*;
use hetacc::offload;

const N: usize = 40_000;

#[offload(atomic(h))]
fn histogram(key: &[usize], h: &mut [u32]) {
    for i in 0..key.len() {
        h[key[i]] += 1;
    }
}

#[test]
fn a_histogram_adds_to_what_its_bins_held() {
    for bins in [1, 7, 5000] {
        let key = indices(N, bins, 1);
        same(|| filled(3, bins + 1, |h| histogram(&key, h)));
    }
}

#[test]
fn a_key_out_of_bounds_panics() {
    let panic = same_panic(|| histogram(&[0, 4, 1, 9], &mut [0; 4]));
    assert_eq!(
        panic.message,
        "index out of bounds: the len is 4 but the index is 4"
    );
}

#[test]
fn a_bin_follows_the_crates_overflow_checks() {
    let case = || filled(u32::MAX - 2, 1, |h| histogram(&[0; 5], h));
    if cfg!(debug_assertions) {
        assert_eq!(same_panic(case).message, "attempt to add with overflow");
    } else {
        assert_eq!(same(case), [2]);
    }
}

/// One array for each operator.
#[derive(Debug)]
struct Bins<T> {
    sum: Vec<T>,
    and: Vec<T>,
    or: Vec<T>,
    xor: Vec<T>,
    low: Vec<T>,
    high: Vec<T>,
}

fn bins<T: Copy>(len: usize, start: T) -> Bins<T> {
    let [sum, and, or, xor, low, high] = std::array::from_fn(|_| vec![start; len]);
    Bins {
        sum,
        and,
        or,
        xor,
        low,
        high,
    }
}

#[offload(atomic(h.sum, h.and, h.or, h.xor, h.low, h.high))]
fn every_update_i64(key: &[usize], x: &[i32], mut h: Bins<i64>) -> Bins<i64> {
    for (&k, &x) in key.iter().zip(x) {
        let x = i64::from(x) << 30;
        h.sum[k] = h.sum[k].wrapping_add(x);
        h.sum[k / 2] = h.sum[k / 2].wrapping_sub(1);
        h.and[k] &= x | 0xff;
        h.or[k] |= x;
        h.xor[k] ^= x;
        h.low[k] = h.low[k].min(x);
        h.high[k] = h.high[k].max(x);
    }
    h
}

#[test]
fn every_operator_works_on_wide_signed_integers() {
    let (key, x) = (indices(N, 9001, 1), integers(N, 2));
    same(|| every_update_i64(&key, &x, bins(9001, -77)));
}

#[offload(atomic(h.sum, h.and, h.or, h.xor, h.low, h.high))]
fn every_update_i8(key: &[usize], x: &[i32], mut h: Bins<i8>) -> Bins<i8> {
    for i in 0..key.len() {
        let (k, x) = (key[i], x[i] as i8);
        h.sum[k] = h.sum[k].wrapping_sub(x.signum());
        h.and[k] &= x | 0x0f;
        h.or[k] |= x & 0x33;
        h.xor[k] ^= x;
        h.low[k] = h.low[k].min(x);
        h.high[k] = h.high[k].max(x);
    }
    h
}

#[test]
fn every_operator_works_on_bytes_that_share_a_word() {
    let (key, x) = (indices(N, 4001, 1), integers(N, 2));
    same(|| every_update_i8(&key, &x, bins(4001, -3)));
}

#[offload(atomic(counts, high, seen))]
fn narrow_and_unsigned(key: &[usize], counts: &mut [u16], high: &mut [u32], seen: &mut [bool]) {
    for i in 0..key.len() {
        counts[key[i]] += 1;
        high[key[i]] = high[key[i]].max((i as u32).reverse_bits());
        seen[key[i]] |= i == 5;
    }
}

#[test]
fn small_integers_at_odd_offsets_leave_their_neighbours_alone() {
    let key = indices(N, 5, 1);
    same(|| {
        let (mut counts, mut high, mut seen) = ([9; 7], [9; 7], [false; 7]);
        narrow_and_unsigned(&key, &mut counts[1..6], &mut high[1..6], &mut seen[1..6]);
        (counts, high, seen)
    });
}

#[offload(atomic(narrow, wide, low, high))]
fn float_bins(key: &[usize], x: &[f32], bins: usize) -> (Vec<f32>, Vec<f64>, Vec<f32>, Vec<f64>) {
    let (mut narrow, mut wide) = (vec![0.0; bins], vec![0.0; bins]);
    let (mut low, mut high) = (vec![f32::NAN; bins], vec![f64::MIN; bins]);
    for i in 0..key.len() {
        let k = key[i];
        narrow[k] += x[i];
        wide[k] -= f64::from(x[i]) * 2f64.powi(-925);
        low[k] = low[k].min(x[i]);
        high[k] = high[k].max(f64::from(x[i]));
    }
    (narrow, wide, low, high)
}

/// Sums of small multiples of one unit are exact, so their order does not show.
fn multiples_of(unit: f32) -> Vec<f32> {
    integers(N, 2)
        .into_iter()
        .map(|x| (x | 1) as f32 * unit)
        .collect()
}

#[test]
fn floats_are_added_and_compared() {
    let (key, x) = (indices(N, 50, 1), multiples_of(0.25));
    same(|| float_bins(&key, &x, 51));
}

#[test]
fn subnormals_are_not_flushed_to_zero() {
    let (key, x) = (indices(N, 50, 1), multiples_of(f32::from_bits(1)));
    let (narrow, wide, ..) = same(|| float_bins(&key, &x, 50));
    assert!(narrow[0].is_subnormal() && wide[0].is_subnormal());
}

#[offload(atomic(force))]
fn scatter_forces(pairs: &[(usize, usize)], force: &mut [[f64; 3]]) {
    for (i, &(a, b)) in pairs.iter().enumerate() {
        for d in 0..3 {
            let f = 1.0 / (1 + i + d) as f64;
            force[a][d] += f;
            force[b][d] -= f;
        }
    }
}

#[test]
fn components_of_an_element_are_updated_in_some_order() {
    let pairs: Vec<_> = indices(N, 30, 1)
        .into_iter()
        .zip(indices(N, 30, 2))
        .collect();
    let case = || filled([1.0; 3], 30, |force| scatter_forces(&pairs, force)).concat();
    let expected = serial(case);
    for device in devices() {
        for (force, expected) in run_on(&device, case).0.into_iter().zip(&expected) {
            assert_close(force, *expected, 1e-12);
        }
    }
}

#[offload(atomic(level))]
fn up_and_down(steps: &[bool], level: &mut [u8]) {
    for &is_up in steps {
        if is_up {
            level[0] += 1;
        } else {
            level[0] -= 1;
        }
    }
}

/// In any other order than the serial one, it would leave its range.
#[test]
fn a_counter_that_goes_up_and_down_never_overflows() {
    let steps = Vec::from_iter((0..100_001).map(|step| step % 2 == 0));
    let child = Child::of(|| {
        for device in single_devices() {
            let (level, report) =
                device.run(|| hetacc::observe(|| filled(0, 1, |level| up_and_down(&steps, level))));
            assert_eq!(
                (level, report.loops[0].parallel),
                (vec![1], !cfg!(debug_assertions)),
                "on {device}"
            );
        }
    });
    child.succeeds(&[]);
}

/// Some of these are structs of numbers to LLVM, and some are vectors.
#[offload(atomic(a, b, c, d, e, f))]
fn pull(
    pairs: &[(usize, usize)],
    a: &mut [glam::DVec3],
    b: &mut [glam::Vec3],
    c: &mut [glam::Vec3A],
    d: &mut [glam::Vec4],
    e: &mut [num_complex::Complex<f32>],
    f: &mut [glam::IVec2],
) {
    for &(i, j) in pairs {
        let x = i as f32;
        a[i] += glam::DVec3::new(x as f64, 1.0, 2.0);
        a[j] -= glam::DVec3::new(x as f64, 1.0, 2.0);
        b[i] += glam::Vec3::new(x, 1.0, 2.0);
        c[j] += glam::Vec3A::new(x, 1.0, 2.0);
        d[j] -= glam::Vec4::splat(x);
        e[i] += num_complex::Complex::new(x, 1.0);
        f[i] += glam::IVec2::new(3, 1);
    }
}
#[test]
fn each_field_of_a_vector_is_updated_on_its_own() {
    let pairs = Vec::from_iter((0..1000).map(|i| (i % 7, i % 5)));
    same(|| {
        let mut x = (
            [glam::DVec3::ZERO; 7],
            [glam::Vec3::ZERO; 7],
            [glam::Vec3A::ZERO; 7],
            [glam::Vec4::ZERO; 7],
            [num_complex::Complex::new(0.0, 0.0); 7],
            [glam::IVec2::ZERO; 7],
        );
        pull(
            &pairs, &mut x.0, &mut x.1, &mut x.2, &mut x.3, &mut x.4, &mut x.5,
        );
        x
    });
}
