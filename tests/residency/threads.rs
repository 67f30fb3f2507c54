//! Host threads share `Array`s as they would `Vec`s.

use crate::support::*;
use hetacc::flow::Pipeline;
use hetacc::{Array, Device, Event, Pinned, Queue, View, ViewMut, observe};
use rayon::prelude::*;
use std::sync::{Barrier, Mutex};
use std::{panic, thread};

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Array<f64>, View<'_, f64>, ViewMut<'_, f64>)>();
    crosses_threads::<(Pinned<f64>, Queue, Event)>();
    const fn crosses_a_catch<T: panic::UnwindSafe + panic::RefUnwindSafe>() {}
    crosses_a_catch::<(Array<f64>, Device, Queue, Event)>();
};

#[test]
fn readers_on_many_threads_fetch_each_element_once_between_them() {
    with_memory(|| {
        let a = resident(20 * N);
        let fetched = on_threads(8, |thread| {
            traffic(|| {
                assert_eq!(a[777 * thread], (777 * thread) as f64);
                assert_elements(&a[N * thread..][..2 * N], &ramp(N * thread, 2 * N));
                assert_elements(&a, &ramp(0, 20 * N));
            })
        });
        assert_eq!(
            fetched.iter().map(|(_, down)| down).sum::<usize>(),
            20 * ALL
        );
    });
}

#[test]
fn loops_on_many_threads_upload_a_shared_input_once_between_them() {
    for device in devices_with_memory() {
        let x = Array::from(ramp(0, N));
        let square = |_| traffic(|| assert_eq!(dot(&x, &x), 332_833_500.0));
        let sent = device.run(|| on_threads(8, square));
        assert_eq!(sent.iter().map(|(up, _)| up).sum::<usize>(), ALL);
    }
}

#[test]
fn rayon_may_read_an_array_while_loops_on_every_device_read_it_too() {
    let devices = devices();
    everywhere(|| {
        for _ in 0..10 {
            let a = resident(N);
            (0..N).into_par_iter().for_each(|i| {
                assert_eq!(a[i], i as f64);
                if i % 50 == 0 {
                    let device = &devices[i / 50 % devices.len()];
                    assert_eq!(device.run(|| dot(&a, &a)), 332_833_500.0);
                }
            });
        }
    });
}

#[test]
fn rayons_workers_may_all_wait_for_one_large_upload() {
    with_memory(|| {
        let a = Array::from(vec![1.0; LARGE]);
        let device = Device::current();
        let square = |_| device.run(|| dot(&a, &a));
        assert_eq!(
            (0..4).into_par_iter().map(square).sum::<f64>(),
            4.0 * square(4)
        );
    });
}

#[test]
fn two_halves_are_written_on_two_threads_and_any_two_devices() {
    for other in devices() {
        everywhere(|| {
            let mut a = resident(N);
            let start = Barrier::new(2);
            let (front, back) = a.view_mut(..).split_at_mut(333);
            thread::scope(|scope| {
                for (mut half, device) in [(front, Device::current()), (back, other.clone())] {
                    let start = &start;
                    scope.spawn(move || {
                        start.wait();
                        for round in 0..50 {
                            device.run(|| increment(&mut half));
                            half[round] -= 1.0;
                            device.run(|| increment(half.view_mut(round..=round)));
                        }
                    });
                }
            });
            assert_eq!(a, ramp(50, N));
        });
    }
}

#[test]
fn loops_on_one_array_keep_their_order_as_it_passes_between_threads() {
    everywhere(|| {
        let shared = Mutex::new(resident(N));
        on_threads(4, |_| {
            (0..25).for_each(|_| increment(&mut *shared.lock().unwrap()))
        });
        assert_eq!(shared.into_inner().unwrap(), ramp(100, N));
    });
}

#[test]
fn an_array_outlives_the_thread_that_queued_its_loops() {
    for device in devices() {
        let mut made = device.run(|| on_threads(1, |_| resident(N)));
        device.run(|| increment(&mut made[0]));
        assert_eq!(made[0], ramp(1, N));
    }
}

#[test]
fn a_thread_local_array_is_usable_while_its_thread_ends() {
    struct Checked(Array<f64>, Device);

    impl Drop for Checked {
        fn drop(&mut self) {
            self.1.run(|| increment(&mut self.0));
            assert_eq!(self.0, ramp(1, N));
            self.1.run(use_each_scope);
        }
    }

    fn use_each_scope() {
        let (_, report) = observe(|| Queue::new().run(|| increment(&mut resident(N))));
        assert!(report.launches > 0);
        Pipeline::new(0..2).for_each(drop).unwrap();
        let failure = attempt(|| number_until(7, &mut vec![OLD; N]));
        assert!(failure.unwrap_err().starts_with("iteration 7 is bad"));
    }

    thread_local!(static KEPT: Mutex<Option<Checked>> = const { Mutex::new(None) });
    alone(&[], || {
        panic::set_hook(Box::new(|_| {}));
        // It is older than hetacc's own thread-locals, so it is dropped after them.
        let keep = |kept: &Mutex<_>| {
            *kept.lock().unwrap() = Some(Checked(resident(N), Device::current()));
            use_each_scope();
        };
        thread::spawn(move || KEPT.with(keep)).join().unwrap();
    });
}
