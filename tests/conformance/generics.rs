//! Generic functions get a kernel for each instance that they list.

use crate::harness::*;
use hetacc::offload;
use num_traits::Float;
use std::cell::Cell;
use std::ops::{Add, AddAssign, Mul};

#[offload(instances(T = f32, T = f64, T = i32))]
fn axpy<T: Copy + Add<Output = T> + Mul<Output = T>>(a: T, x: &[T], y: &mut [T]) {
    for i in 0..y.len() {
        y[i] = a * x[i] + y[i];
    }
}

#[test]
fn each_instance_has_its_own_kernel_even_at_the_same_size() {
    let (singles, doubles, integers) = (singles(999, 1), floats(999, 2), integers(999, 3));
    same(|| written(&singles, |y| axpy(0.3, &singles, y)));
    same(|| written(&doubles, |y| axpy(0.3, &doubles, y)));
    same(|| written(&integers, |y| axpy(3, &integers, y)));
}

#[offload(instances(T = f32, T = f64), reduction(+: sum))]
fn norm<T>(x: &[T]) -> T
where
    T: Float + AddAssign,
{
    let mut sum = T::zero();
    for &value in x {
        sum += value * value;
    }
    sum.sqrt()
}

#[test]
fn a_generic_reduction_has_the_same_bits_on_every_back_end() {
    let (singles, doubles) = (singles(9999, 1), floats(9999, 2));
    assert_close(
        agreed(|| norm(&singles)).into(),
        serial(|| norm(&singles)).into(),
        1e-4,
    );
    assert_close(agreed(|| norm(&doubles)), serial(|| norm(&doubles)), 1e-13);
}

#[offload(instances(N = 2, N = 5))]
fn row_sums<const N: usize>(x: &[i32], out: &mut [[i32; N]]) {
    for r in 0..out.len() {
        let mut row = [0; N];
        for c in 0..N {
            row[c] = x[r * N..=r * N + c].iter().sum();
        }
        out[r] = row;
    }
}

#[test]
fn const_generics_have_instances_too() {
    let x = integers(500, 1);
    same(|| filled([9; 2], 250, |out| row_sums(&x, out)));
    same(|| filled([9; 5], 100, |out| row_sums(&x, out)));
}

trait Rule {
    fn apply(x: i32) -> i32;
}

struct Double;
struct Negate;

impl Rule for Double {
    fn apply(x: i32) -> i32 {
        2 * x
    }
}

impl Rule for Negate {
    fn apply(x: i32) -> i32 {
        -x
    }
}

#[offload(instances(R = Double, R = Negate))]
fn apply<R: Rule>(x: &mut [i32]) {
    for i in 0..x.len() {
        x[i] = R::apply(x[i]);
    }
}

#[test]
fn a_parameter_that_no_capture_mentions_still_picks_the_kernel() {
    assert_eq!(same(|| filled(3, 2, apply::<Double>)), [6, 6]);
    assert_eq!(same(|| filled(3, 2, apply::<Negate>)), [-3, -3]);
}

struct Signal<'a, T> {
    samples: &'a mut [T],
    gain: T,
}

impl<T: Copy + Mul<Output = T>> Signal<'_, T> {
    #[offload(instances(T = f32, T = u64))]
    fn amplify(&mut self) {
        for i in 0..self.samples.len() {
            self.samples[i] = self.samples[i] * self.gain;
        }
    }
}

#[test]
fn instances_name_the_parameters_of_an_impl() {
    assert_eq!(
        same(
            || filled(1.5_f32, 2, |samples| Signal { samples, gain: 2.0 }
                .amplify())
        ),
        [3.0; 2]
    );
    assert_eq!(
        same(|| filled(7_u64, 2, |samples| Signal { samples, gain: 3 }.amplify())),
        [21; 2]
    );
}

thread_local!(static OFFSET: Cell<i32> = const { Cell::new(0) });

struct Shift;

impl Rule for Shift {
    fn apply(x: i32) -> i32 {
        x + OFFSET.get()
    }
}

#[test]
fn an_instance_that_is_not_listed_is_compiled_all_the_same() {
    assert_eq!(same(|| filled(1_u32, 2, |y| axpy(3, &[1, 2], y))), [4, 7]);
}

#[test]
fn an_instance_with_an_effect_runs_serially() {
    let child = Child::of(|| {
        OFFSET.set(5);
        let (result, report) = hetacc::observe(|| filled(1, 1 << 20, apply::<Shift>));
        assert!(result == vec![6; 1 << 20]);
        assert_ran_on(&hetacc::Device::SERIAL, &report);
    });
    for device in single_devices() {
        let device = ("HETACC_DEVICE", &*device.to_string());
        let runs = [
            child.succeeds(&[device]),
            child.panics(&[device, ("HETACC_STRICT", "1")]),
        ];
        for stderr in runs.map(|run| run.stderr) {
            assert!(
                stderr.contains("`apply`") && stderr.contains("OFFSET"),
                "{stderr}"
            );
        }
    }
}
