//! The built-in operators, their update forms, and the one tree that floats combine in.

use crate::harness::*;
use hetacc::{Device, offload};

/// Around a warp, a block and the sizes at which a loop is cut into parts.
const LENGTHS: [usize; 10] = [0, 1, 2, 31, 33, 256, 1025, 4097, 16_385, 100_003];

#[offload(
    reduction(+: sum), reduction(*: product), reduction(min: low), reduction(max: high),
    reduction(&: and), reduction(|: or), reduction(^: xor), reduction(&&: all), reduction(||: any)
)]
fn every_operator(x: &[i32]) -> impl std::fmt::Debug + use<> {
    let (mut sum, mut product, mut low, mut high) = (5_i64, 3_i64, 900_i32, -900_i32);
    let (mut and, mut or, mut xor, mut all, mut any) =
        (0xfff7_u16, 0x40_u8, 1_u128 << 100, true, false);
    for i in 0..x.len() {
        sum += i64::from(x[i]);
        product *= if i < 30 {
            2
        } else {
            i64::from(x[i] | 1).signum()
        };
        low = low.min(x[i]);
        high = high.max(x[i]);
        and &= x[i] as u16 | 0xf0f0;
        or |= x[i] as u8 & 0x0f;
        xor ^= x[i] as u128;
        all = all && x[i] > -1000;
        any = any || x[i] == 1000;
    }
    ([sum, product], [low, high], (and, or, xor), [all, any])
}

#[test]
fn every_operator_gives_the_serial_result_in_one_loop() {
    for len in LENGTHS {
        let x = integers(len, 1);
        same(|| every_operator(&x));
    }
}

#[offload(reduction(min: low), reduction(max: high, magnitude))]
fn float_extremes(x: &[f32], start: f32) -> [f32; 3] {
    let (mut low, mut high, mut magnitude) = (start, start, start);
    for &value in x {
        if value < low {
            low = value;
        }
        if value > high {
            high = value;
        }
        magnitude = magnitude.max(value.abs());
    }
    [low, high, magnitude]
}

#[test]
fn comparisons_and_max_each_treat_nan_as_they_do_serially() {
    let mut x = singles(5000, 1);
    (x[0], x[77], x[4999]) = (f32::NAN, f32::NAN, f32::NAN);
    for start in [0.001, f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        same(|| float_extremes(&x, start));
        same(|| float_extremes(&[f32::NAN; 40], start));
    }
}

#[offload(reduction(+: total, negatives))]
fn several_updates(x: &[i32], out: &mut [i32]) -> (i64, usize) {
    let (mut total, mut negatives) = (0, 0);
    for i in 0..x.len() {
        total += 1;
        if x[i] < 0 {
            negatives += 1;
            continue;
        }
        for s in 0..x[i] % 5 {
            total += i64::from(s * x[i]);
        }
        out[i] = x[i];
    }
    (total, negatives)
}

#[test]
fn an_iteration_may_update_any_number_of_times_and_write_arrays_too() {
    let x = integers(20_000, 1);
    same(|| {
        let mut out = vec![9; x.len()];
        (several_updates(&x, &mut out), out)
    });
}

#[offload(reduction(+: dot, narrow), reduction(*: product))]
fn float_folds(a: &[f64], b: &[f32]) -> (f64, f32, f64) {
    let (mut dot, mut narrow, mut product) = (0.5, -0.0, 2.0);
    for (x, y) in a.iter().zip(b) {
        dot += x * f64::from(*y);
        narrow += y;
        product *= 1.0 + x / 8.0;
    }
    (dot, narrow, product)
}

#[test]
fn float_folds_have_the_same_bits_on_every_back_end() {
    for len in LENGTHS {
        let (a, b) = (floats(len, 1), singles(len, 2));
        let (dot, narrow, product) = agreed(|| float_folds(&a, &b));
        let expected = serial(|| float_folds(&a, &b));
        assert_close(dot, expected.0, 1e-12);
        assert_close(narrow.into(), expected.1.into(), 1e-3);
        assert_close(product / expected.2, 1.0, 1e-11);
    }
}

#[test]
fn a_sum_of_negative_zeros_keeps_its_sign() {
    assert!(
        same(|| float_folds(&[0.0; 100], &[-0.0; 100]))
            .1
            .is_sign_negative()
    );
}

#[test]
fn the_bits_do_not_depend_on_alignment() {
    let (a, b) = (floats(10_000, 1), singles(10_000, 2));
    let expected = agreed(|| float_folds(&a, &b));
    for offset in 1..4 {
        let (a, b) = ([&a[..offset], &a].concat(), [&b[..offset], &b].concat());
        assert_eq!(agreed(|| float_folds(&a[offset..], &b[offset..])), expected);
    }
}

#[offload(reduction(+: sum))]
fn sum_grid(x: &[f64], rows: usize, columns: usize) -> f64 {
    let mut sum = 0.0;
    for r in 0..rows {
        for c in 0..columns {
            sum += x[r * columns + c];
        }
    }
    sum
}

#[test]
fn a_nest_folds_to_the_same_bits_on_every_back_end() {
    let x = floats(60_000, 1);
    for (rows, columns) in [(300, 200), (3, 20_000), (20_000, 3), (7, 0)] {
        let case = || sum_grid(&x, rows, columns);
        assert_close(agreed(case), serial(case), 1e-12);
    }
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() {
    let (a, b) = (floats(300_007, 1), singles(300_007, 2));
    let case = || (float_folds(&a, &b), sum_grid(&a, 601, 499));
    let expected = agreed(case);
    for threads in [1, 2, 3, 7, 32] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        assert_eq!(
            pool.install(|| run_on(&Device::CPU, case).0),
            expected,
            "{threads} threads"
        );
    }
}

#[offload(reduction(+: sum))]
fn sum_bytes(x: &[i8], mut sum: i8) -> i8 {
    for i in 0..x.len() {
        sum += x[i];
    }
    sum
}

#[test]
fn a_running_total_overflows_where_the_serial_one_does() {
    let x = [[100; 3000], [-100; 3000]].concat();
    if cfg!(debug_assertions) {
        assert_eq!(
            same_panic(|| sum_bytes(&x, 7)).message,
            "attempt to add with overflow"
        );
    } else {
        assert_eq!(same(|| sum_bytes(&x, 7)), 7);
    }
    assert_eq!(same(|| sum_bytes(&[100, -100].repeat(3000), 7)), 7);
}

#[test]
fn a_total_that_overflows_follows_the_crates_overflow_checks() {
    let case = || sum_bytes(&[1; 100], 28);
    if cfg!(debug_assertions) {
        for device in devices() {
            assert_eq!(
                panic_on(&device, case).message,
                "attempt to add with overflow"
            );
        }
    } else {
        assert_eq!(same(case), i8::MIN);
    }
}

#[offload]
fn extremes_by_comparison(x: &[f64]) -> [f64; 2] {
    let (mut first_highest, mut last_lowest) = (-1.0, 1.0);
    for &value in x {
        if value > first_highest {
            first_highest = value;
        }
        if value <= last_lowest {
            last_lowest = value;
        }
    }
    [first_highest, last_lowest]
}

#[test]
fn a_comparison_keeps_the_zero_that_the_serial_loop_does() {
    let mut x = vec![0.0; 3000];
    (x[0], x[1], x[2999]) = (f64::NAN, -0.0, f64::NAN);
    let found = same(|| extremes_by_comparison(&x));
    assert_eq!(found.map(f64::is_sign_negative), [true, false]);
}

#[offload]
fn all_positive(x: &[i32], count: usize) -> bool {
    let mut holds = true;
    for i in 0..count {
        holds = holds && x[i] > 0;
    }
    holds
}

#[test]
fn a_flag_skips_an_operand_that_would_panic() {
    assert!(same(|| all_positive(&[1; 500], 500)));
    assert!(!same(|| all_positive(&[1, 0, 1], 3)));
}

#[cfg(debug_assertions)]
#[test]
fn an_overflow_names_the_update_that_had_it() {
    #[offload]
    fn depth(steps: &[bool]) -> u32 {
        let mut depth = 0_u32;
        for &is_down in steps {
            if is_down {
                depth += 1;
            } else {
                depth -= 1;
            }
        }
        depth
    }
    let unbalanced = || depth(&[true, false, false, true]);
    let (expected, _) = hetacc::Device::SERIAL.run(|| catch(unbalanced));
    assert_eq!(expected.message, "attempt to subtract with overflow");
    for device in devices() {
        assert_eq!(device.run(|| catch(unbalanced)).0, expected, "on {device}");
    }
}
