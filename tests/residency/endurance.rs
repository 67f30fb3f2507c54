//! A long run holds no more memory than a short one.

use crate::support::*;
use hetacc::flow::{Pipeline, Pool, Side};
use hetacc::{Array, Device, Queue};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Counting(AtomicUsize);

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static HEAP: Counting = Counting(AtomicUsize::new(0));

/// Less than what a leak of eight bytes a round comes to.
const SLACK: usize = 128 << 10;

/// The bytes in use on the host and on the device.
fn held() -> (usize, usize) {
    let memory = Device::current().memory();
    // The emulated device's staging buffers are on the heap.
    let staging = if Device::current() == Device::EMULATED {
        memory.pinned
    } else {
        0
    };
    (HEAP.0.load(Relaxed).saturating_sub(staging), memory.used)
}

#[track_caller]
fn assert_no_growth(before: (usize, usize), after: (usize, usize)) {
    assert!(
        after.0 <= before.0 + SLACK && after.1 <= before.1,
        "{before:?} became {after:?}"
    );
}

#[test]
fn a_hundred_thousand_calls_from_eight_threads_are_right_and_hold_nothing() {
    alone(&[], || {
        let shared = Array::from([1.0; 4]);
        let pause = Barrier::new(8);
        let measured = on_threads(8, |_| {
            let mut kept = resident(4);
            let mut plain = [0.0; 4];
            let held = [100, 3025].map(|rounds| {
                for _ in 0..rounds {
                    axpy(1.0, &shared, &mut kept);
                    increment(&mut plain);
                    assert_eq!(dot(&resident(4), &shared), 6.0);
                }
                Queue::current().wait();
                pause.wait();
                (held(), pause.wait()).0
            });
            assert_eq!((kept.into_vec(), plain), (ramp(3125, 4), [3125.0; 4]));
            held
        });
        assert_no_growth(measured[0][0], measured[0][1]);
    });
}

#[test]
fn a_thread_that_never_waits_does_not_pile_up_work() {
    alone(&[], || {
        let x = Array::from([1.0; 4]);
        let mut y = resident(4);
        let mut most_held = || {
            let call = |_| (axpy(1.0, &x, &mut y), held()).1;
            (0..8000).map(call).max().unwrap()
        };
        assert_no_growth(most_held(), most_held());
        assert_eq!(y, ramp(16_000, 4));
    });
}

#[test]
fn queues_events_callbacks_and_threads_leave_nothing_behind() {
    alone(&[], || {
        let x = Array::from([1.0; 4]);
        let churn = |threads| {
            for _ in 0..threads {
                on_threads(1, |_| {
                    let queue = Queue::new();
                    queue.run(|| axpy(1.0, &x, &mut resident(4)));
                    queue.then(|| ());
                    Queue::current().wait_for(&queue.event());
                    axpy(1.0, &x, &mut resident(4));
                    queue.wait();
                });
            }
            Device::current().wait();
            held()
        };
        assert_no_growth(churn(20), churn(1000));
    });
}

#[test]
fn a_pipeline_of_a_hundred_thousand_batches_holds_no_more_at_its_end() {
    alone(&[], || {
        let pool = Pool::new(|| resident(4));
        let mut most = [(0, 0); 2];
        // More than can be under way, so that none is made later.
        drop([(); 12].map(|()| pool.take()));
        Pipeline::new(0..100_000_usize)
            .stage("count", Side::Device, |number| {
                let mut x = pool.take();
                increment(&mut *x);
                (number, x)
            })
            .for_each(|(number, _)| {
                if number % 100 == 0 {
                    let half = &mut most[usize::from(number > 5000)];
                    *half = held().max(*half);
                }
            })
            .unwrap();
        assert_no_growth(most[0], most[1]);
        assert_eq!(
            [(); 12]
                .map(|()| pool.take())
                .iter()
                .map(|x| x[0])
                .sum::<f64>(),
            1e5
        );
    });
}
