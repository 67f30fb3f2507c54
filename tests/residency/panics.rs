//! After a device panic each element is old or written, wherever it was and however it got there.

use crate::support::*;
use hetacc::{Array, Pinned, offload};

#[test]
fn elements_whose_upload_was_skipped_keep_their_values() {
    everywhere(|| {
        let mut a = Array::from(vec![OLD; N]);
        assert_fails_at(300, || number_until(300, &mut a));
        assert_old_or_numbered(&a, 300, |_| OLD);
    });
}

#[test]
fn elements_that_only_the_device_had_keep_their_values() {
    everywhere(|| {
        // The host has the back, the device has the front, and both have the middle.
        let mut a = Array::from(vec![OLD; N]);
        increment(a.view_mut(..600));
        assert_eq!(a[400..600], [0.0; 200]);
        assert_fails_at(300, || number_until(300, &mut a));
        let old = |i| if i < 600 { 0.0 } else { OLD };
        assert_old_or_numbered(&a.clone(), 300, old);
    });
}

#[test]
fn host_and_device_agree_on_an_array_after_a_panic() {
    everywhere(|| {
        let mut a = Array::from(vec![OLD; N]);
        a.upload();
        a[500] = 0.5;
        assert_fails_at(300, || number_until(300, &mut a));
        let seen: Vec<_> = a.iter().map(|value| value + 1.0).collect();
        increment(&mut a);
        assert_eq!((a[500], a.into_vec()), (1.5, seen));
    });
}

/// Slices and `Array`s, pinned or not, panic early, late, and in every chunk from one on.
fn every_kind_survives(len: usize) {
    for bad in [5, len / 2, len - 1] {
        let (mut plain, mut pinned) = (vec![OLD; len], Pinned::filled(OLD, len));
        let mut array = Array::from(plain.clone());
        assert_fails_at(bad, || number_until(bad, &mut plain));
        assert_fails_at(bad, || number_until(bad, &mut pinned));
        assert_fails_at(bad, || number_until(bad, &mut array));
        for found in [&plain[..], &pinned, &array] {
            assert_old_or_numbered(found, bad, |_| OLD);
        }
    }
}

#[test]
fn the_lowest_iteration_of_all_chunks_is_raised_and_no_chunk_brings_poison() {
    with_memory(|| every_kind_survives(LARGE));
}

#[offload]
fn copy_until(bad: usize, x: &Array<f64>, y: &mut [f64]) {
    for i in 0..y.len() {
        y[i] = checked(i, bad) + x[i];
    }
}

#[test]
fn an_input_whose_later_chunks_were_called_off_is_still_whole() {
    with_memory(|| {
        let mut x = Array::from(ramp(0, LARGE));
        assert_fails_at(5, || copy_until(5, &x, &mut vec![OLD; LARGE]));
        increment(&mut x);
        assert_elements(&x, &ramp(1, LARGE));
    });
}

#[test]
fn a_loop_that_streams_brings_no_poison_and_frees_its_chunks() {
    alone(&[("HETACC_MEMORY_LIMIT", "1M")], || {
        every_kind_survives(300 * N);
        assert_eq!(hetacc::Device::current().memory().used, 0);
    });
}

#[offload]
fn second_loop_fails(a: &mut [f64], b: &mut [f64], is_async: bool) {
    #[offload]
    for i in 0..a.len() / 2 {
        a[i] = 0.5;
        b[i] = 0.5;
    }
    if is_async {
        #[offload(async)]
        for i in 0..a.len() {
            a[i] = checked(i, 300);
        }
        return;
    }
    #[offload]
    for i in 0..a.len() {
        a[i] = checked(i, 300);
    }
}

#[test]
fn what_earlier_loops_of_the_function_wrote_comes_home() {
    let old = |i| if i < N / 2 { 0.5 } else { OLD };
    for is_async in [false, true] {
        everywhere(|| {
            let (mut a, mut b) = ([OLD; N], [OLD; N]);
            assert_fails_at(300, || second_loop_fails(&mut a, &mut b, is_async));
            assert_old_or_numbered(&a, 300, old);
            assert_old_or_numbered(&b, 0, old);
        });
    }
}

#[offload]
fn last_loop_fails_in_place(a: &mut [f64]) {
    for i in 0..N {
        a[i] -= 1.0;
    }
    for i in 0..a.len() {
        a[i] = checked(i, 5).max(a[i]);
    }
}

#[test]
fn chunks_that_were_called_off_bring_no_poison_home_to_a_shared_slice() {
    with_memory(|| {
        let a = filled(OLD, LARGE, |a| {
            assert_fails_at(5, || last_loop_fails_in_place(a))
        });
        assert_old_or_numbered(&a, 5, |i| if i < N { OLD - 1.0 } else { OLD });
    });
}

#[test]
fn a_later_loop_never_reads_poison_that_a_queued_panic_left() {
    with_memory(|| {
        let (mut a, mut copy) = (Array::from(vec![OLD; N]), Array::from(vec![0.0; N]));
        queue_number_until(300, &mut a);
        axpy(1.0, &a, &mut copy);
        assert_fails_at(300, || hetacc::Queue::current().wait());
        assert_old_or_numbered(&copy, 300, |_| OLD);
        assert_eq!(a, copy);
    });
}
