//! What each use of an `Array` moves.

use crate::support::*;
use hetacc::{Array, Device, observe};
use std::fmt::Debug;
use std::mem;

/// Between two loops, `host` and the second loop move so many bytes. Returns what it saw.
#[track_caller]
fn costs<T: Debug>(up: usize, down: usize, host: impl Fn(&mut Array<f64>) -> T) -> T {
    let case = || {
        let mut a = resident(N);
        let seen = host(&mut a);
        increment(&mut a);
        (seen, a)
    };
    moves(up, down, case).0
}

#[test]
fn many_calls_upload_once_and_download_only_what_is_read() {
    let seventh = moves(2 * ALL, ONE, || {
        let x = Array::from(vec![1.0; N]);
        let mut y = x.clone();
        (0..100).for_each(|_| axpy(0.5, &x, &mut y));
        y[7]
    });
    assert_eq!(seventh, 51.0);
}

#[test]
fn lengths_views_swaps_and_drops_move_nothing() {
    assert_eq!(costs(0, 0, |a| (a.len(), a.is_empty())), (N, false));
    assert_eq!(
        costs(0, 0, |a| a.view(5..).len() + a.view_mut(..5).len()),
        N
    );
    costs(0, 0, |a| {
        let mut other = resident(7);
        mem::swap(a, &mut other);
    });
}

#[test]
fn an_index_fetches_just_its_elements_and_only_once() {
    assert_eq!(costs(0, ONE, |a| a[7] + a[7]), 14.0);
    assert_eq!(costs(0, 10 * ONE, |a| a[10..20].to_vec()), ramp(10, 10));
    costs(0, 15 * ONE, |a| (a[10..20].to_vec(), a[15..=24].to_vec()));
    costs(0, 7 * ONE, |a| [&a[..3], &a[..=3], &a[N - 3..]].concat());
    costs(0, 0, |a| a[N..].len() + a[5..5].len());
    costs(0, ALL, |a| a[..].to_vec());
}

#[test]
fn what_the_host_can_write_through_an_index_goes_up_again() {
    costs(ONE, ONE, |a| a[7] += 0.5);
    costs(2 * ONE, 2 * ONE, |a| (a[0], a[N - 1]) = (5.0, 6.0));
    costs(10 * ONE, 10 * ONE, |a| a[10..20].reverse());
}

#[test]
fn fills_clones_and_copies_run_where_the_data_is() {
    costs(0, 0, |a| a.fill(0.1));
    assert_eq!(costs(0, 0, |a| a.clone()), ramp(0, N));
    let mut halves = ramp(0, N);
    halves.iter_mut().for_each(|value| *value *= 0.5);
    let other = |a: &Array<f64>| {
        let mut other = resident(N);
        axpy(-0.5, a, &mut other);
        other
    };
    for copy in [Array::clone_from, |a: &mut Array<f64>, b: &Array<f64>| {
        a.copy_from_slice(b)
    }] {
        let copied = costs(0, 0, |a| {
            copy(a, &other(a));
            a.clone()
        });
        assert_eq!(copied, halves);
    }
    costs(0, 0, |a| a.clone_from(&resident(2 * N)));
}

#[test]
fn an_array_that_no_loop_has_used_is_filled_and_cloned_on_the_host() {
    moves(ALL, 0, || {
        let mut a = Array::from(ramp(0, N));
        a.fill(2.0);
        let mut b = a.clone();
        assert_eq!(b, [2.0; N]);
        increment(&mut b);
        b
    });
}

#[test]
fn a_clone_takes_each_element_from_the_side_that_has_it() {
    let (a, b) = same(|| {
        let mut a = Array::from(vec![OLD; 6]);
        number(a.view_mut(1..5));
        a[2] = 9.0;
        let mut b = a.clone();
        increment(&mut b);
        (a, b)
    });
    assert_eq!(a, [OLD, 0.0, 9.0, 2.0, 3.0, OLD]);
    assert_eq!(b, [0.0, 1.0, 10.0, 3.0, 4.0, 0.0]);
}

#[test]
fn a_shared_slice_fetches_what_is_stale_and_keeps_the_devices_copy() {
    assert_eq!(costs(0, ALL, |a| a.iter().sum::<f64>()), 499_500.0);
    assert!(costs(0, ALL, |a| a[5] == 5.0
        && *a == ramp(0, N)
        && a.contains(&9.0)));
    moves(0, 10 * ONE, || {
        let mut a = Array::from(vec![OLD; N]);
        number(a.view_mut(20..30));
        a.to_vec()
    });
}

#[test]
fn a_mutable_slice_or_a_new_length_makes_the_next_loop_upload_again() {
    costs(ALL, ALL, |a| a.reverse());
    costs(ALL + ONE, ALL, |a| a.push(0.5));
    costs(ALL - ONE, ALL, Array::pop);
    costs(2 * ALL, ALL, |a| a.resize(2 * N, 0.5));
    costs(10 * ONE, ALL, |a| a.truncate(10));
    costs(ALL + 2 * ONE, ALL, |a| a.extend([0.5, 0.25]));
    costs(ALL, ALL, |a| *a = mem::take(a).into_vec().into());
}

#[test]
fn reading_element_by_element_soon_fetches_the_rest_at_once() {
    with_memory(|| {
        // The larger array takes as long as 128 small transfers.
        for (len, singles) in [(N, 64), ((16 << 20) / ONE, 128)] {
            let a = resident(len);
            let read =
                |from: usize, to| (from..to).for_each(|i| assert_eq!(a[3 * i], (3 * i) as f64));
            let early = (singles - 1) * ONE;
            assert_eq!(traffic(|| read(1, singles)), (0, early));
            assert_eq!(
                traffic(|| read(singles, singles + 3)),
                (0, len * ONE - early)
            );
        }
    });
}

#[test]
fn one_read_after_each_of_many_loops_never_fetches_the_whole_array() {
    moves(0, 300 * ONE, || {
        let mut a = resident(100 * N);
        let step = |_| {
            increment(a.view_mut(..N));
            a[7]
        };
        (0..300).map(step).collect::<Vec<_>>()
    });
}

#[test]
fn a_loop_uploads_only_what_the_device_lacks() {
    moves(ALL - 100 * ONE, 0, || {
        let mut a = Array::from(ramp(0, N));
        number(a.view_mut(100..200));
        increment(a.view_mut(150..400));
        increment(&mut a);
        a
    });
}

#[test]
fn an_array_follows_its_loops_from_device_to_device() {
    let places = [devices(), vec![Device::SERIAL]].concat();
    for (first, second) in places
        .iter()
        .flat_map(|a| places.iter().map(move |b| (a, b)))
    {
        let mut a = first.run(|| resident(N));
        second.run(|| increment(a.view_mut(..600)));
        first.run(|| increment(a.view_mut(600..)));
        assert_eq!(second.run(|| a.clone()), ramp(1, N), "{first}, {second}");
    }
}

#[test]
fn a_loop_on_the_cpu_fetches_its_footprint_and_outdates_only_what_it_writes() {
    for device in devices_with_memory() {
        let (mut a, b) = device.run(|| (resident(N), resident(N)));
        let on_cpu = || Device::CPU.run(|| axpy(1.0, b.view(..10), a.view_mut(..10)));
        assert_eq!(traffic(on_cpu), (0, 20 * ONE));
        let (_, report) = device.run(|| observe(|| dot(&a, &b)));
        assert_eq!(bytes(&report), (10 * ONE, 0));
    }
}

#[test]
fn forgetting_an_array_in_flight_harms_nothing() {
    everywhere(|| {
        let x = resident(N);
        let mut y = Array::from(vec![1.0; N]);
        axpy(1.0, &x, &mut y);
        mem::forget(x);
        assert_eq!(y, ramp(1, N));
    });
}

#[test]
fn an_input_may_be_dropped_or_changed_while_its_loop_is_queued() {
    everywhere(|| {
        let mut plain = vec![1.0; N];
        let mut kept = Array::from(vec![2.0; N]);
        let mut y = resident(N);
        axpy(1.0, &plain, &mut y);
        axpy(1.0, &kept, &mut y);
        axpy(1.0, &Array::from(vec![4.0; N]), &mut y);
        plain.fill(OLD);
        kept[3] = OLD;
        increment(&mut kept);
        let _takes_the_freed_memory = resident(N);
        assert_eq!(y, ramp(7, N));
    });
}

#[test]
fn only_a_gpu_lends_a_device_pointer() {
    everywhere(|| {
        let mut a = Array::from(ramp(0, N));
        let first = Device::current().members().remove(0);
        first.run(|| increment(a.view_mut(..10)));
        if !uses_gpu(&Device::current()) {
            let error = a.device_ptr().unwrap_err();
            assert!(error.to_string().contains("GPU"), "{error}");
            return assert!(a.device_ptr_mut().is_err());
        }
        let address = || a.device_ptr().unwrap().address();
        assert_eq!(traffic(address), (ALL - 10 * ONE, 0));
        let tail = a.view(10..);
        let loan = tail.device_ptr().unwrap();
        assert_eq!((loan.address(), loan.len()), (address() + 80, N - 10));
        drop(loan);
        drop(a.view_mut(..20).device_ptr_mut().unwrap());
        assert_eq!(traffic(|| a.to_vec()), (0, 20 * ONE));
    });
}
