//! Pinned memory, staging, and copies without either.

use crate::support::*;
use hetacc::{Array, Device, Pinned, Queue};

/// Sends ordinary memory, a slice of a `Pinned` and a pinned `Array` up and down.
fn copy_every_kind() {
    let len = LARGE / 2 + 3;
    let mut plain = ramp(0, len);
    let mut pinned = Pinned::from(ramp(0, len));
    let mut array = Array::from(pinned.clone());
    let moved = traffic(|| {
        increment(&mut plain);
        increment(&mut pinned[1..]);
        increment(&mut array);
        assert_elements(&array, &ramp(1, len));
    });
    assert_eq!(moved, ((3 * len - 1) * ONE, (3 * len - 1) * ONE));
    assert_elements(&plain, &ramp(1, len));
    assert_elements(&pinned[1..], &ramp(2, len - 1));
    assert_eq!(pinned[0], 0.0);
}

fn staging() -> usize {
    Device::current().memory().pinned
}

#[test]
fn a_pinned_array_is_a_slice_to_the_host() {
    let mut pinned: Pinned<f64> = (0..3).map(f64::from).collect();
    let before = pinned.clone();
    (&mut pinned).into_iter().for_each(|value| *value *= 2.0);
    assert_eq!(
        format!("{before:?} {pinned:?}"),
        "[0.0, 1.0, 2.0] [0.0, 2.0, 4.0]"
    );
    assert_eq!((&Pinned::from(&pinned[1..])).into_iter().sum::<f64>(), 6.0);
    assert_eq!(
        (Pinned::filled(1.0, 0).len(), Pinned::filled((), 7).len()),
        (0, 7)
    );
}

#[test]
fn a_pinned_array_is_aligned_for_its_elements() {
    #[derive(Clone, Copy)]
    #[repr(align(16384))]
    struct Wide(u8);

    for len in 0..5 {
        let pinned = Pinned::filled(Wide(7), len);
        assert!(pinned.as_ptr().is_aligned() && pinned.iter().all(|wide| wide.0 == 7));
    }
}

#[test]
fn pinned_memory_needs_no_staging() {
    alone(&[], || {
        let mut pinned = Pinned::filled(0.0, LARGE);
        increment(&mut pinned[5..]);
        let mut array = Array::from(pinned);
        increment(array.view_mut(..5));
        increment(&mut array);
        assert_elements(&array, &vec![2.0; LARGE]);
        assert_eq!(staging(), 0);
    });
}

/// The emulated device, like NVIDIA's driver, refuses to pin pages twice.
#[test]
fn pages_are_pinned_once_for_all_the_devices_that_copy_them() {
    for device in lists() {
        let mut pinned = Pinned::from(ramp(0, LARGE));
        for member in device.members() {
            member.run(|| increment(&mut pinned));
        }
        assert_elements(&pinned, &ramp(device.members().len(), LARGE));
    }
}

#[test]
fn the_host_waits_for_a_pinned_arrays_copies_before_it_writes_grows_or_frees_it() {
    everywhere(|| {
        let pinned = || Array::from(Pinned::filled(1.0, N));
        let mut written = pinned();
        let mut grown = pinned();
        let mut sum = resident(N);
        for x in [&written, &grown, &pinned()] {
            axpy(1.0, x, &mut sum);
        }
        written[3] = OLD;
        grown.push(OLD);
        let mut plain = Pinned::filled(1.0, N);
        axpy(1.0, &plain, &mut sum);
        plain.fill(OLD);
        assert_eq!(sum, ramp(4, N));
        assert_eq!(grown.into_vec()[N - 1..], [1.0, OLD]);
    });
}

#[test]
fn a_queued_download_is_waited_for_and_never_undoes_a_later_write() {
    everywhere(|| {
        let mut a = Array::from(Pinned::filled(OLD, N));
        number(&mut a);
        a.download();
        assert_eq!(a[5], 5.0);
        increment(&mut a);
        Queue::new().run(|| a.download());
        increment(&mut a);
        assert_eq!(a[5], 7.0);
        a.download();
        a.view_mut(..5).copy_from_slice(&[OLD; 5]);
        Queue::current().wait();
        assert_eq!(a, [vec![OLD; 5], ramp(7, N - 5)].concat());
    });
}

#[test]
fn staging_stays_within_its_default_whatever_the_size() {
    alone(&[], || {
        let len = (40 << 20) / ONE;
        on_threads(7, |thread| {
            let mut a = Array::from(vec![thread as f64; len]);
            a.upload();
            a.view_mut(..len / 2).fill(0.5);
            assert_eq!(a[len / 2 - 1..=len / 2], [0.5, thread as f64]);
            a.download();
        });
        assert!((1..=64 << 20).contains(&staging()), "{}", staging());
    });
}

#[test]
fn threads_share_a_small_staging_pool() {
    alone(&[("HETACC_PINNED_LIMIT", "4M")], || {
        on_threads(3, |_| copy_every_kind());
        assert!((1..=4 << 20).contains(&staging()), "{}", staging());
    });
}

#[test]
fn copies_work_without_staging() {
    alone(&[("HETACC_PINNED_LIMIT", "0")], || {
        copy_every_kind();
        assert_eq!(staging(), 0);
    });
}

#[test]
fn copies_work_when_pinning_fails() {
    let child = Child::of(|| {
        copy_every_kind();
        assert_eq!(staging(), 0);
    });
    let [device, strict] = strictly_on(&Device::EMULATED);
    child.succeeds(&[device, strict, ("HETACC_EMULATED_PINNING", "0")]);
}
