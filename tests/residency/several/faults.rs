//! A device that fails in the midst of a shared loop.

use crate::support::*;
use hetacc::{Array, Device, Pinned, Queue};

#[test]
fn what_only_a_failed_device_had_cannot_be_read_until_it_is_overwritten() {
    let child = Child::of(|| {
        let mut x = Array::from(ramp(0, N));
        emulated(2).run(|| increment(x.view_mut(10..)));
        let work = || look_up(&ramp(0, N + 1), x.view_mut(10..));
        let failure = emulated(2).run(|| attempt(work));
        assert!(failure.unwrap_err().contains("emulated1 failed in"));
        for at in [10, N - 1] {
            assert!(attempt(|| x[at]).unwrap_err().contains("emulated1 failed"));
        }
        assert_eq!(x[..10], ramp(0, 10));
        x.fill(2.0);
        assert_eq!(x[..], [2.0; N]);
    });
    child.succeeds(&[("HETACC_STRICT", "1"), ("HETACC_EMULATED_FAULT", "1:1")]);
}

#[test]
fn an_event_after_work_on_a_failed_devices_results_is_an_error() {
    let child = Child::of(|| {
        let devices = emulated(2).members();
        let second_queue = Queue::new();
        assert!(devices[1].has_peer_access_to(&devices[0]));
        let mut x = devices[0].run(|| resident(N));
        (0..9).for_each(|_| devices[0].run(|| increment(&mut x)));
        devices[1].run(|| second_queue.run(|| increment(&mut x)));
        let failure = attempt(|| second_queue.event().wait());
        assert!(failure.unwrap_err().contains("emulated0 failed"));
    });
    child.succeeds(&[("HETACC_STRICT", "1"), ("HETACC_EMULATED_FAULT", "0:8")]);
}

#[test]
fn the_host_goes_on_with_an_array_that_a_failed_device_only_read() {
    let child = Child::of(|| {
        let mut arrays = [Array::from(ramp(0, N)), Pinned::from(ramp(0, N)).into()];
        let failure = attempt(|| dot(&arrays[0], &arrays[1]));
        assert!(failure.unwrap_err().contains("emulated0 failed"));
        for x in &mut arrays {
            assert_eq!(x.clone(), ramp(0, N));
            Device::CPU.run(|| increment(&mut *x));
            x.push(N as f64 + 1.0);
            assert_eq!(*x, ramp(1, N + 1));
        }
    });
    for fault in ["0:1", "0:2", "0:3"] {
        let variables = [("HETACC_EMULATED_FAULT", fault); 1];
        child.succeeds(&[&strictly_on(&Device::EMULATED)[..], &variables].concat());
    }
}

#[test]
fn each_way_to_overwrite_an_array_restores_it() {
    let ways: [fn(&mut Array<f64>); 3] = [
        |x| x.fill(2.0),
        |x| x.copy_from_slice(&[2.0; N]),
        |x| x.clone_from(&Array::from([2.0; N])),
    ];
    let child = Child::of(|| {
        let kinds = || [Array::from(ramp(0, N)), Pinned::from(ramp(0, N)).into()];
        let mut arrays = ways.map(|_| kinds());
        arrays.iter_mut().flatten().for_each(increment);
        Queue::current().wait();
        // Its download is the first operation to fail, and those of the others never end well.
        arrays.iter().for_each(|[_, pinned]| pinned.download());
        for (overwrite, kinds) in ways.iter().zip(&mut arrays) {
            for x in kinds.iter_mut().rev() {
                assert!(attempt(|| x[3]).unwrap_err().contains("emulated0 failed"));
                assert!(attempt(|| x[3]).unwrap_err().contains("emulated0 failed"));
                overwrite(x);
                assert_eq!(*x, [2.0; N]);
            }
        }
    });
    let variables = [("HETACC_EMULATED_FAULT", "0:13")];
    child.succeeds(&[&strictly_on(&Device::EMULATED)[..], &variables].concat());
}
