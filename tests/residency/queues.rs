//! Queues, events and callbacks.

use crate::support::*;
use hetacc::{Array, Device, Pinned, Queue};
use std::sync::mpsc;
use std::thread;

#[test]
fn loops_that_share_elements_are_ordered_across_queues() {
    everywhere(|| {
        let [first, second, third] = [(); 3].map(|()| Queue::new());
        let mut x = first.run(|| resident(N));
        let mut y = Array::from(vec![1.0; N]);
        second.run(|| axpy(1.0, &x, &mut y));
        third.run(|| x.fill(OLD));
        first.run(|| increment(&mut x));
        // The last writer runs first if nothing holds it back.
        first.wait();
        assert_eq!((x, y), (vec![0.0; N].into(), ramp(1, N).into()));
    });
}

#[test]
fn a_dropped_queue_still_finishes_its_work() {
    everywhere(|| {
        let (sender, called) = mpsc::channel();
        let queue = Queue::default();
        let a = queue.run(|| resident(N));
        queue.then(move || sender.send(()).unwrap());
        drop(queue);
        called.recv().unwrap();
        assert_eq!(a, ramp(0, N));
    });
}

#[test]
fn copies_ahead_of_their_use_leave_nothing_to_move_then() {
    with_memory(|| {
        for mut a in [
            Array::from(ramp(0, N)),
            Array::from(Pinned::from(ramp(0, N))),
        ] {
            let copies = Queue::new();
            assert_eq!(
                traffic(|| copies.run(|| a.view(..10).upload())),
                (10 * ONE, 0)
            );
            assert_eq!(traffic(|| a.upload()), (ALL - 10 * ONE, 0));
            assert_eq!(traffic(|| increment(&mut a)), (0, 0));
            assert_eq!(traffic(|| copies.run(|| a.download())), (0, ALL));
            assert_eq!(traffic(|| assert_eq!(a, ramp(1, N))), (0, 0));
        }
    });
}

#[test]
fn on_the_cpu_work_is_done_when_its_call_returns() {
    Device::CPU.run(|| {
        let queue = Queue::new();
        let a = queue.run(|| resident(N));
        assert!(queue.event().is_done());
        assert_eq!(traffic(|| (a.upload(), a.download())), (0, 0));
    });
}

#[test]
fn an_event_can_be_waited_for_polled_and_awaited() {
    let ways: [fn(hetacc::Event); 4] = [
        |event| event.wait(),
        |event| thread::spawn(move || event.wait()).join().unwrap(),
        |event| {
            while !event.is_done() {
                thread::yield_now();
            }
        },
        block_on,
    ];
    everywhere(|| {
        for wait in ways {
            let _a = resident(100 * N);
            let event = Queue::current().event();
            wait(event.clone());
            assert!(event.is_done());
            wait(event);
        }
    });
}

/// Only there is work sure not to be done yet: that device works when someone waits.
#[test]
fn a_loop_that_cannot_panic_returns_without_waiting() {
    run_on(&Device::EMULATED, || {
        let queue = Queue::new();
        let mut a = resident(N);
        queue.run(|| increment(&mut a));
        let before = queue.event();
        queue.run(|| increment(&mut a));
        assert!(!before.is_done());
        queue.run(|| look_up(&vec![0.0; 2 * N], &mut a));
        assert!(before.is_done());
    });
}

#[test]
fn several_tasks_may_await_one_event() {
    everywhere(|| {
        let _a = resident(100 * N);
        let event = Queue::current().event();
        on_threads(4, |_| block_on(event.clone()));
        assert!(event.is_done());
    });
}

#[test]
fn an_idle_queue_has_nothing_to_wait_for() {
    let queue = Queue::new();
    queue.wait_for(&queue.event());
    queue.wait();
    assert!(queue.event().is_done());
}

#[test]
fn times_between_events_add_up() {
    everywhere(|| {
        let queue = Queue::current();
        let mut a = resident(100 * N);
        let [start, middle, end] = [(); 3].map(|()| {
            increment(&mut a);
            queue.event()
        });
        let whole = end.duration_since(&start);
        assert!(start.is_done() && end.is_done());
        let parts = [middle.duration_since(&start), end.duration_since(&middle)];
        assert!(
            parts.iter().all(|part| !part.is_zero() && *part < whole),
            "{parts:?}"
        );
        assert!(start.duration_since(&end).is_zero());
    });
}

#[test]
fn work_after_wait_for_ends_after_the_event() {
    everywhere(|| {
        let first = Queue::new();
        let second = Queue::new();
        let _a = first.run(|| resident(100 * N));
        let earlier = first.event();
        second.wait_for(&earlier);
        let _b = second.run(|| resident(1));
        let later = second.event();
        later.wait();
        assert!(earlier.is_done());
        assert!(earlier.duration_since(&later).is_zero());
    });
}

#[test]
fn callbacks_run_in_order_on_another_thread_after_the_work_before_them() {
    everywhere(|| {
        let queue = Queue::new();
        let (sender, heard) = mpsc::channel();
        let mut a = resident(N);
        let caller = thread::current().id();
        for round in 0..20 {
            queue.run(|| increment(&mut a));
            let sender = sender.clone();
            let event = queue.event();
            queue.then(move || {
                let is_elsewhere = thread::current().id() != caller;
                sender
                    .send((round, event.is_done() && is_elsewhere))
                    .unwrap();
            });
        }
        queue.wait();
        let expected: Vec<_> = (0..20).map(|round| (round, true)).collect();
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), expected);
    });
}

#[test]
fn later_work_does_not_wait_for_a_callback() {
    everywhere(|| {
        let queue = Queue::new();
        let (release, released) = mpsc::channel();
        let mut a = queue.run(|| resident(N));
        queue.then(move || released.recv().unwrap());
        queue.run(|| increment(&mut a));
        queue.event().wait();
        assert_eq!(a, ramp(1, N));
        release.send(()).unwrap();
        queue.wait();
    });
}

#[test]
fn a_callback_may_use_arrays_and_queue_more_work() {
    everywhere(|| {
        let queue = Queue::new();
        let (sender, result) = mpsc::channel();
        let mut a = queue.run(|| resident(N));
        let same_queue = queue.clone();
        let device = Device::current();
        queue.then(move || {
            a[0] += 0.5;
            device.run(|| same_queue.run(|| increment(&mut a)));
            same_queue.then(move || sender.send(a[0]).unwrap());
        });
        assert_eq!(result.recv(), Ok(1.5));
    });
}

#[test]
fn waiting_for_a_device_covers_every_threads_queue() {
    alone(&[], || {
        let queued = on_threads(3, |_| (resident(100 * N), Queue::current().event()));
        Device::current().wait();
        assert!(queued.iter().all(|(_, event)| event.is_done()));
    });
}

#[test]
fn an_array_may_pass_through_thousands_of_emulated_queues() {
    let child = Child::of(|| {
        let queues = Vec::from_iter((0..5000).map(|_| Queue::new()));
        let mut x = Array::from([0.0]);
        (queues.iter()).for_each(|queue| queue.run(|| increment(&mut x)));
        assert_eq!(x[0], 5000.0);
    });
    child.succeeds(&strictly_on(&Device::EMULATED));
}
