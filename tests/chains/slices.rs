//! The methods of whole slices.

use crate::harness::*;
use crate::{LEN, agree};
use hetacc::{Array, Device, offload};
use rayon::prelude::*;
use std::cmp::Ordering;

/// A few tiles of each sort, and a part of one.
const SORTED: usize = 17_000;

twice! {
    pub(super) fn rearrange(x: &[i32], mut y: Vec<i32>) -> Vec<i32> {
        y.fill(x[1]);
        y[5..x.len() + 5].copy_from_slice(x);
        y[2..].reverse();
        y
    }

    pub(super) fn integers_in_order(mut x: Vec<i32>) -> Vec<i32> {
        x.sort_unstable();
        x
    }

    pub(super) fn by_byte(mut x: Vec<(u8, u32)>) -> Vec<(u8, u32)> {
        x.par_sort_by_key(|&(key, _)| key);
        x
    }

    pub(super) fn order_of(values: &[f64], mut places: Vec<u32>) -> Vec<u32> {
        places.sort_by(|&a, &b| values[a as usize].partial_cmp(&values[b as usize]).unwrap());
        places
    }

    pub(super) fn with_nans(mut x: Vec<f64>) -> Vec<f64> {
        x.iter_mut().step_by(50).for_each(|x| *x = f64::NAN);
        x.par_sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
        x
    }

    pub(super) fn by_tens(mut x: Vec<[i32; 3]>) -> Vec<[i32; 3]> {
        x.sort_unstable_by_key(|x| x[0] / 10);
        x
    }
}

fn places(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

#[test]
fn a_slice_is_filled_copied_to_and_reversed() {
    agree!(3, rearrange(&integers(LEN, 1), vec![0; LEN + 10]));
}

#[test]
fn a_radix_sort_is_stable_and_knows_signs() {
    let x = Vec::from_iter(
        integers(SORTED, 2)
            .into_iter()
            .map(|x| x.wrapping_mul(0x0123_4567)),
    );
    agree!(1, integers_in_order(x.clone()));
    agree!(1, by_byte(x.iter().map(|&x| x as u8).zip(0..).collect()));
    for device in devices() {
        assert_eq!(device.run(|| marked::integers_in_order(Vec::new())), []);
    }
}

#[test]
fn a_merge_sort_is_stable_and_its_comparison_may_read_other_data() {
    let values = Vec::from_iter(integers(SORTED, 3).into_iter().map(f64::from));
    agree!(1, order_of(&values, places(SORTED)));
    agree!(1, order_of(&values, places(300)));
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(4)
        .build()
        .unwrap();
    let on_threads = pool.install(|| Device::CPU.run(|| marked::order_of(&values, places(SORTED))));
    assert_eq!(on_threads, plain::order_of(&values, places(SORTED)));
}

#[test]
fn a_comparison_panics_as_in_the_serial_sort() {
    let mut values = floats(5000, 4);
    values[4000] = f64::NAN;
    for device in devices() {
        let panic = device
            .run(|| catch(|| marked::order_of(&values, places(5000))))
            .0;
        assert!(
            panic.message.contains("`None` value"),
            "on {device}: {panic:?}"
        );
    }
}

#[test]
fn an_unstable_sort_gives_the_serial_order_of_equal_keys() {
    let identical = Vec::from_iter(integers(LEN, 5).into_iter().map(|x| [x * 10, x, 0]));
    agree!(1, by_tens(identical.clone()));
    let different = Vec::from_iter(
        integers(LEN, 5)
            .into_iter()
            .zip(0..)
            .map(|(x, i)| [x, i, 0]),
    );
    for device in devices() {
        assert_eq!(
            device.run(|| marked::by_tens(different.clone())),
            plain::by_tens(different.clone()),
            "on {device}"
        );
    }
}

#[test]
fn a_comparison_that_may_be_no_total_order_stays_on_the_host() {
    agree!(1, with_nans(floats(SORTED, 6)));
}

#[offload]
fn roughly(x: &mut [i32]) {
    #[offload]
    x.sort_by(|a, b| {
        if (a ^ b) % 3 == 0 {
            Ordering::Less
        } else {
            a.cmp(b)
        }
    });
}

#[test]
fn an_order_that_is_not_total_loses_no_element() {
    for device in devices() {
        let mut x = Vec::from_iter((0..5000).map(|i| i * 77 % 5000));
        // `std`'s own sort may notice, and panic.
        _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            device.run(|| roughly(&mut x))
        }));
        x.sort_unstable();
        assert!(x.into_iter().eq(0..5000), "on {device}");
    }
}

#[offload]
fn sort_middle(x: &mut Array<u64>) {
    x[1..LEN - 1].par_sort();
}

#[test]
fn part_of_an_array_is_sorted_where_it_is() {
    let mut expected = Vec::from_iter(integers(LEN, 6).into_iter().map(|x| x as u64));
    let mut x = Array::from(expected.clone());
    expected[1..LEN - 1].sort_unstable();
    same(|| {
        let mut x = x.clone();
        sort_middle(&mut x);
        assert_eq!(x, expected);
    });
    Device::EMULATED.run(|| x.upload());
    let ((), report) = run_on(&Device::EMULATED, || sort_middle(&mut x));
    assert_eq!((report.bytes_to_device, report.bytes_to_host), (0, 0));
}
