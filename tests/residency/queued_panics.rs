//! A panic in queued work is raised once, by the next wait for it, and is never lost.

use crate::support::*;
use hetacc::{Array, Device, Queue, observe};
use std::{mem, thread};

const BAD: usize = 300;

/// An array whose loop is queued, and will panic.
fn doomed() -> Array<f64> {
    let mut a = Array::from(vec![OLD; N]);
    queue_number_until(BAD, &mut a);
    a
}

/// `wait` raises the panic, after which the queue and the array are quiet and usable.
#[track_caller]
fn is_raised_by<T>(wait: impl Fn(&mut Array<f64>) -> T) {
    with_memory(|| {
        let mut a = doomed();
        assert_fails_at(BAD, || wait(&mut a));
        Queue::current().wait();
        assert_old_or_numbered(&a, BAD, |_| OLD);
        number(&mut a);
        assert_eq!(a, ramp(0, a.len()));
    });
}

#[test]
fn on_the_cpu_the_call_itself_raises_it() {
    run_on(&Device::CPU, || assert_fails_at(BAD, doomed));
}

#[test]
fn the_queue_and_its_events_raise_it() {
    is_raised_by(|_| Queue::current().wait());
    is_raised_by(|_| Queue::current().event().wait());
    is_raised_by(|_| block_on(Queue::current().event()));
}

#[test]
fn any_host_use_of_the_array_raises_it() {
    is_raised_by(|a| a[0]);
    is_raised_by(|a| a[N - 1] = 0.0);
    is_raised_by(|a| a.iter().count());
    is_raised_by(|a| a.view(..5).to_vec());
    is_raised_by(|a| a.clone().into_vec());
    is_raised_by(|a| Device::CPU.run(|| dot(&*a, &*a)));
}

#[test]
fn dropping_the_array_raises_it() {
    is_raised_by(|a| drop(mem::take(a)));
    is_raised_by(Array::clear);
}

#[test]
fn a_later_loop_that_waits_raises_it() {
    is_raised_by(|_| dot(&[1.0], &[1.0]));
    is_raised_by(|a| Queue::new().run(|| dot(&*a, &*a)));
}

#[test]
fn a_queue_that_waits_for_the_event_raises_it() {
    is_raised_by(|_| {
        let other = Queue::new();
        other.wait_for(&Queue::current().event());
        other.wait();
    });
}

#[test]
fn an_array_that_was_computed_from_it_raises_it() {
    for queue in [Queue::current(), Queue::new()] {
        is_raised_by(|a| {
            let mut b = resident(N);
            let mut c = Array::from(vec![0.0; N]);
            queue.run(|| axpy(1.0, &*a, &mut b));
            queue.run(|| c.copy_from_slice(&b));
            c[0]
        });
    }
}

#[test]
fn overwriting_the_array_does_not_lose_it() {
    with_memory(|| {
        let mut a = doomed();
        number(&mut a);
        assert_fails_at(BAD, || a[0]);
    });
}

#[test]
fn what_does_not_wait_raises_nothing_and_later_loops_still_run() {
    with_memory(|| {
        let before = Queue::current().event();
        let mut later = resident(N);
        let (a, _) = observe(doomed);
        increment(&mut later);
        let after = Queue::current().event();
        Queue::new().wait_for(&after);
        while !after.is_done() {
            thread::yield_now();
        }
        before.wait();
        assert_eq!(a.view(1..).len(), N - 1);
        assert_eq!(Queue::new().run(|| dot(&[2.0], &[3.0])), 6.0);
        assert_fails_at(BAD, || after.wait());
        assert_eq!(later, ramp(1, N));
    });
}

#[test]
fn two_panics_are_raised_in_their_order() {
    with_memory(|| {
        let _first = doomed();
        let mut second = resident(N);
        queue_number_until(7, &mut second);
        assert_fails_at(BAD, || Queue::current().wait());
        assert_fails_at(7, || Queue::current().wait());
        Queue::current().wait();
    });
}

#[test]
fn each_queued_step_has_its_own_although_the_first_unwound_their_array() {
    with_memory(|| {
        assert_fails_at(BAD, || {
            let mut a = doomed();
            queue_number_until(BAD, &mut a);
            a[0]
        });
        assert_fails_at(BAD, || dot(&[2.0], &[3.0]));
        assert_eq!(dot(&[2.0], &[3.0]), 6.0);
    });
}

#[test]
fn it_follows_the_array_out_of_a_thread_that_ends() {
    for device in devices_with_memory() {
        let made = device.run(|| on_threads(1, |_| doomed()));
        assert_fails_at(BAD, || made[0][0]);
    }
}

#[test]
fn the_device_raises_it_although_its_array_and_its_thread_are_gone() {
    alone(&[], || {
        on_threads(1, |_| mem::forget(doomed()));
        assert_fails_at(BAD, || Device::current().wait());
        Device::current().wait();
    });
}

#[test]
fn an_eviction_does_not_lose_it_or_hand_it_to_a_stranger() {
    alone(&[("HETACC_MEMORY_LIMIT", "1M")], || {
        let mut a = Array::from(vec![OLD; 100 * N]);
        queue_number_until(BAD, &mut a);
        on_threads(1, |_| assert_eq!(resident(100 * N)[5], 5.0));
        assert_fails_at(BAD, || a[0]);
        assert_old_or_numbered(&a, BAD, |_| OLD);
    });
}

/// The process ends with status 101 and has printed the panic, once.
#[track_caller]
fn is_printed_at_exit(work: impl FnOnce()) {
    let child = Child::of(work);
    for device in devices_with_memory() {
        let stderr = child.panics(&strictly_on(&device)).stderr;
        assert_eq!(
            stderr.matches("iteration 300 is bad").count(),
            1,
            "{stderr}"
        );
        assert!(stderr.contains("loops.rs"), "{stderr}");
    }
}

#[test]
fn it_is_printed_at_exit_when_nothing_waits() {
    is_printed_at_exit(|| mem::forget(doomed()));
}

#[test]
fn it_is_printed_at_exit_when_its_queue_and_thread_are_gone() {
    is_printed_at_exit(|| _ = on_threads(1, |_| Queue::new().run(|| mem::forget(doomed()))));
}

#[test]
fn a_drop_during_another_panic_neither_aborts_nor_loses_it() {
    is_printed_at_exit(|| {
        let (panic, _) = catch(|| {
            let _a = doomed();
            panic!("the host gives up")
        });
        assert_eq!(panic.message, "the host gives up");
    });
}

#[test]
fn a_callbacks_panic_reaches_the_queues_wait_and_later_callbacks_run() {
    let child = Child::of(|| {
        let queue = Queue::new();
        queue.then(|| panic!("the callback gives up"));
        queue.then(|| say("called"));
        let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| queue.wait()));
        assert_eq!(
            payload.unwrap_err().downcast_ref(),
            Some(&"the callback gives up")
        );
        queue.wait();
    });
    assert_eq!(child.succeeds(&[]).said, ["called"]);
}
