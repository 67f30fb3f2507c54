//! Pipelines, by the order in which things happen.

use crate::support::*;
use hetacc::flow::{Graph, Pipeline, Pool, Side};
use hetacc::{Array, Device, observe};
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

fn incremented(mut x: Array<f64>) -> Array<f64> {
    increment(&mut x);
    x
}

#[test]
fn results_come_in_order_and_stages_may_borrow() {
    for device in devices() {
        let weights = vec![2.0; N];
        let mut seen = Vec::new();
        let mut sums = Vec::new();
        let pipeline = Pipeline::new(0..20)
            .stage("make", Side::Cpu, |from| {
                seen.push(from);
                Array::from(ramp(from, N))
            })
            .stage("increment", Side::Device, incremented)
            .stage("again", Side::Either, incremented)
            .stage("sum", Side::Device, |x| dot(&x, &weights));
        let report = device
            .run(|| pipeline.for_each(|sum| sums.push(sum)))
            .unwrap();
        let expected = (0..20).map(|from| 2.0 * ramp(from + 2, N).iter().sum::<f64>());
        assert_eq!((sums, seen), (expected.collect(), (0..20).collect()));
        assert_eq!((report.batches, report.stages[0].cpu_batches), (20, 20));
        let on_device = if device == Device::CPU { 0 } else { 20 };
        assert_eq!(report.stages[1].device_batches, on_device, "{report}");
    }
}

#[test]
fn each_stage_runs_on_its_side_and_batches_stay_on_the_device() {
    for device in devices_with_memory() {
        let pipeline = Pipeline::new(0..5)
            .stage("make", Side::Cpu, |_| resident(N))
            .stage("first", Side::Device, incremented)
            .stage("second", Side::Device, incremented);
        let run = || pipeline.for_each(|x| assert_eq!(x[7], 9.0)).unwrap();
        let (_, report) = device.run(|| observe(run));
        let devices = Vec::from_iter(report.loops.iter().map(|row| row.devices.join(" ")));
        assert_eq!(devices, ["cpu", &name_of(&device)]);
        assert_eq!(bytes(&report), (5 * ALL, 5 * ONE));
    }
}

#[test]
fn stages_may_sit_on_different_devices() {
    let on_gpu = has_gpu().then(|| list("0,0"));
    for members in on_gpu.iter().chain([&emulated(2)]).map(Device::members) {
        let pipeline = Pipeline::new(0..6)
            .stage("make", Side::On(members[0].clone()), |_| resident(N))
            .stage("use", Side::On(members[1].clone()), incremented);
        let (_, report) = observe(|| pipeline.for_each(|x| assert_eq!(x, ramp(1, N))).unwrap());
        assert_eq!(report.loops[1].devices, [name_of(&members[1])]);
        assert_eq!(
            (bytes(&report), report.bytes_between_devices),
            ((0, 6 * ALL), 6 * ALL as u64)
        );
    }
}

#[test]
fn all_stages_work_at_once() {
    let all = Barrier::new(3);
    let meet = |at: usize| {
        let all = &all;
        move |batch| {
            if batch == at {
                all.wait();
            }
            batch
        }
    };
    let pipeline = Pipeline::new(0..3)
        .stage("first", Side::Cpu, meet(2))
        .stage("second", Side::Device, meet(1))
        .stage("third", Side::Cpu, meet(0));
    assert_eq!(
        Device::EMULATED
            .run(|| pipeline.for_each(drop))
            .unwrap()
            .batches,
        3
    );
}

#[test]
fn queues_are_bounded_and_buffers_are_used_again() {
    let [made, drawn] = [0; 2].map(AtomicUsize::new);
    let pool = Pool::new(|| (made.fetch_add(1, Relaxed), Array::from(vec![0.0; N])).1);
    let source = (0..200).inspect(|_| _ = drawn.fetch_add(1, Relaxed));
    let pipeline = Pipeline::with_capacity(source, 1)
        .stage("take", Side::Cpu, |number| (number, pool.take()))
        .stage("count", Side::Device, |(number, mut x)| {
            increment(&mut *x);
            (number, x)
        });
    // Each of the three threads has a batch in hand, and one in its queue.
    let consume = |(number, _buffer): (usize, _)| {
        while drawn.load(Relaxed) < (number + 7).min(200) {
            std::thread::yield_now();
        }
        assert!(drawn.load(Relaxed) <= number + 7);
    };
    Device::EMULATED.run(|| pipeline.for_each(consume)).unwrap();
    assert_eq!(made.load(Relaxed), 5);
    assert_eq!(
        [(); 5]
            .map(|()| pool.take())
            .iter()
            .map(|x| x[0])
            .sum::<f64>(),
        200.0
    );
}

/// The device times its kernels by its given speed: 20 ms for `N` iterations.
#[test]
fn a_free_stage_leaves_a_busy_device() {
    let child = Child::of(|| {
        let report = Pipeline::new(0..6)
            .stage("long", Side::Device, |_| resident(5 * N))
            .stage("next", Side::Device, |x| x)
            .stage("short", Side::Either, |x| dot(x.view(..10), x.view(..10)))
            .for_each(|sum| assert_eq!(sum, 285.0))
            .unwrap();
        assert_eq!(report.stages[2].cpu_batches, 6, "{report}");
        assert!(
            report.stages[0].device_time >= Duration::from_millis(599),
            "{report}"
        );
    });
    child.succeeds(&[
        ("HETACC_DEVICE", "emulated"),
        ("HETACC_EMULATED_SPEED", "0.05"),
        ("HETACC_STRICT", "1"),
    ]);
}

/// Counts itself while it lives.
struct Counted<'a>(&'a AtomicUsize);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[test]
fn an_error_stops_an_endless_pipeline_after_the_batches_before_it() {
    let alive = AtomicUsize::new(0);
    let mut consumed = Vec::new();
    let fail_from = |first| {
        move |batch: (i32, _)| {
            if batch.0 < first {
                Ok(batch)
            } else {
                "x".parse().map(|number| (number, batch.1))
            }
        }
    };
    let source = (0..).map(|number| (number, (alive.fetch_add(1, Relaxed), Counted(&alive)).1));
    let pipeline = Pipeline::new(source)
        .try_stage("early", Side::Cpu, fail_from(6))
        .try_stage("late", Side::Device, fail_from(4));
    let error = Device::EMULATED
        .run(|| pipeline.for_each(|batch| consumed.push(batch.0)))
        .unwrap_err();
    assert_eq!(
        (error.name(), error.batch(), consumed),
        ("late", Some(4), vec![0, 1, 2, 3])
    );
    assert_eq!(
        error.to_string(),
        "stage `late` failed in batch 4: invalid digit found in string"
    );
    assert!(error.into_cause().is::<std::num::ParseIntError>());
    assert_eq!(alive.load(Relaxed), 0);
}

#[test]
fn a_panic_reaches_the_caller_with_its_stage_and_batch_even_from_queued_work() {
    for device in devices() {
        let mut consumed = 0;
        let pipeline = Pipeline::new(0..)
            .stage("number", Side::Device, |batch| {
                let mut x = resident(N);
                queue_number_until(if batch == 3 { 7 } else { N }, &mut x);
                x
            })
            .stage("sum", Side::Device, |x| dot(&x, &x));
        let message = attempt(|| device.run(|| pipeline.for_each(|_| consumed += 1))).unwrap_err();
        assert!(
            message.starts_with("stage `number` panicked in batch 3: iteration 7 is bad"),
            "{message}"
        );
        assert_eq!(consumed, 3);
    }
}

#[test]
fn a_panic_in_the_source_or_the_consumer_stops_the_stages() {
    let through = |last: usize| {
        Pipeline::new((0..).map(move |at| checked(at, last)))
            .stage("pass", Side::Cpu, |batch| batch)
    };
    let message = attempt(|| through(2).for_each(drop)).unwrap_err();
    assert_eq!(
        message,
        "stage `source` panicked in batch 2: iteration 2 is bad"
    );
    let message = attempt(|| through(usize::MAX).for_each(|batch| _ = checked(batch as usize, 5)))
        .unwrap_err();
    assert_eq!(
        message,
        "stage `consumer` panicked in batch 5: iteration 5 is bad"
    );
    let error = through(usize::MAX)
        .try_for_each(|batch| u8::try_from(batch as i32).map(drop))
        .unwrap_err();
    assert_eq!((error.name(), error.batch()), ("consumer", Some(256)));
}

#[test]
fn a_device_that_fails_stops_the_pipeline() {
    let child = Child::of(|| {
        let pipeline = Pipeline::new(0..).stage("make", Side::Device, |_| resident(N));
        let message = attempt(|| pipeline.for_each(drop)).unwrap_err();
        assert!(
            message.starts_with("stage `make` panicked") && message.contains("emulated0 failed"),
            "{message}"
        );
    });
    child.succeeds(&[
        ("HETACC_DEVICE", "emulated"),
        ("HETACC_EMULATED_FAULT", "0:5"),
    ]);
}

#[test]
fn no_batches_and_no_stages_are_fine() {
    let empty = Pipeline::new([0; 0]).stage("never", Side::Cpu, |_| unreachable!());
    assert_eq!(empty.for_each(|()| ()).unwrap().batches, 0);
    assert_eq!(
        Pipeline::with_capacity(0..3, 0)
            .for_each(drop)
            .unwrap()
            .batches,
        3
    );
}

#[test]
fn a_pipeline_and_a_graph_may_be_run_by_rayons_only_thread() {
    let child = Child::of(|| {
        let work = || dot(&ramp(0, 100 * N), &vec![1.0; 100 * N]);
        rayon::scope(|_| {
            let pipeline = Pipeline::new(0..3).stage("sum", Side::Cpu, |_| work());
            pipeline
                .for_each(|sum| assert_eq!(sum, 4_999_950_000.0))
                .unwrap();
            let mut graph = Graph::new();
            graph.task("sum", Side::Cpu, (), |()| work());
            graph.run().unwrap();
        });
    });
    child.succeeds(&[("RAYON_NUM_THREADS", "1"), ("HETACC_DEVICE", "cpu")]);
}

#[test]
fn a_panic_in_a_stages_callback_is_that_of_its_batch() {
    let later = |batch| hetacc::Queue::current().then(move || _ = checked(batch, 1));
    let pipeline = Pipeline::new(0..).stage("later", Side::Device, later);
    let message = attempt(|| Device::EMULATED.run(|| pipeline.for_each(drop))).unwrap_err();
    assert_eq!(
        message,
        "stage `later` panicked in batch 1: iteration 1 is bad"
    );
}

#[test]
fn a_capacity_may_be_without_bound() {
    let report = Pipeline::with_capacity(0..3, usize::MAX).for_each(drop);
    assert_eq!(report.unwrap().batches, 3);
}

#[test]
fn a_panics_own_payload_reaches_the_caller() {
    let fail = |_| -> () { std::panic::panic_any(7_u8) };
    let run = || {
        Pipeline::new(0..3)
            .stage("fail", Side::Cpu, fail)
            .for_each(drop)
    };
    let payload = std::panic::catch_unwind(run).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7_u8));
}

#[test]
fn queued_panics_are_their_closures_and_none_is_left_for_the_exit() {
    let doomed = || {
        let mut x = Array::from(vec![OLD; N]);
        (0..2).for_each(|_| Device::EMULATED.run(|| queue_number_until(7, &mut x)));
        x
    };
    let child = Child::of(|| {
        let stage = Pipeline::new(0..1).stage("twice", Side::Device, |_| doomed());
        let source = Pipeline::new([doomed].into_iter().map(|make| make()));
        for pipeline in [stage, source.stage("innocent", Side::Cpu, |x| x)] {
            say(attempt(|| pipeline.for_each(drop)).unwrap_err());
        }
    });
    let said = child.succeeds(&strictly_on(&Device::EMULATED)).said;
    let blame = |name| format!("stage `{name}` panicked in batch 0: iteration 7 is bad");
    assert_eq!(said, ["twice", "source"].map(blame));
}

#[test]
fn a_task_that_a_waiting_worker_takes_has_its_own_device_and_queue() {
    let child = Child::of(|| {
        let (sender, seen) = std::sync::mpsc::channel();
        rayon::scope(|scope| {
            let before = (Device::current(), hetacc::Queue::current());
            scope.spawn(move |_| {
                let is_own = before == (Device::current(), hetacc::Queue::current());
                sender.send(is_own).unwrap();
            });
            let pipeline = Pipeline::new(seen);
            hetacc::Queue::new()
                .run(|| Device::EMULATED.run(|| pipeline.for_each(say)))
                .unwrap();
        });
    });
    let output = child.succeeds(&[("RAYON_NUM_THREADS", "1"), ("HETACC_DEVICE", "cpu")]);
    assert_eq!(output.said, ["true"]);
}
