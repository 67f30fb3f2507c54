//! Task graphs, by the order in which things happen.

use crate::support::*;
use hetacc::flow::{Graph, Side};
use hetacc::{Array, Device, observe};
use std::sync::{Barrier, Mutex};
use std::time::Duration;

#[test]
fn tasks_read_and_take_the_outputs_of_others_and_may_borrow() {
    for device in devices() {
        let ones = vec![1.0; N];
        let mut kept = 0.0;
        let mut graph = Graph::new();
        let made = graph.task("make", Side::Device, (), |()| resident(N));
        let sums = [Side::Cpu, Side::Device, Side::Either]
            .map(|side| graph.task("sum", side, &made, |x| dot(x, &ones)));
        let changed = graph.task("change", Side::Device, made, |mut x: Array<f64>| {
            increment(&mut x);
            x
        });
        graph.task(
            "join",
            Side::Cpu,
            (Vec::from(sums), &changed),
            |(sums, x)| {
                kept = sums.iter().sum::<f64>() + x[0];
            },
        );
        let report = device.run(|| graph.run()).unwrap();
        assert_eq!(changed.into_output().unwrap(), ramp(1, N));
        assert_eq!(kept, 3.0 * 499_500.0 + 1.0);
        assert_eq!(
            [&report.tasks[0].device, &report.tasks[1].device],
            [&device, &Device::CPU]
        );
        let path = &report.critical_path;
        assert_eq!(
            (path.len(), path[0], &path[2..]),
            (4, 0, &[4, 5][..]),
            "{report}"
        );
        assert!(path.iter().all(|&task| report.tasks[task].slack.is_zero()));
    }
}

#[test]
fn data_stays_on_the_device_between_its_tasks() {
    with_memory(|| {
        let mut graph = Graph::new();
        let made = graph.task("make", Side::Device, (), |()| resident(N));
        let sum = graph.task("sum", Side::Device, &made, |x| dot(x, x));
        assert_eq!(traffic(|| graph.run().unwrap()), (0, 0));
        assert_eq!(sum.into_output(), Some(332_833_500.0));
    });
}

#[test]
fn independent_tasks_run_together() {
    let all = Barrier::new(4);
    let mut graph = Graph::new();
    for side in [Side::Cpu, Side::Cpu, Side::Device, Side::Device] {
        graph.task("meet", side, (), |()| all.wait());
    }
    assert_eq!(Device::EMULATED.run(|| graph.run()).unwrap().tasks.len(), 4);
}

#[test]
fn the_critical_path_starts_first() {
    let order = |short: u64| {
        let order = Mutex::new(String::new());
        let mut graph = Graph::new();
        let note = |name| order.lock().unwrap().push(name);
        let alone = graph.task("a", Side::Cpu, (), |()| note('a'));
        let first = graph.task("b", Side::Cpu, (), |()| note('b'));
        let second = graph.task("c", Side::Cpu, first, |()| note('c'));
        graph.estimate(&alone, Duration::from_millis(short));
        graph.estimate(&second, Duration::from_millis(10));
        graph.set_cpu_tasks(1);
        graph.run().unwrap();
        order.into_inner().unwrap()
    };
    assert_eq!([order(5), order(50)], ["bca", "abc"]);
}

/// The first task's kernel takes two seconds.
#[test]
fn a_device_task_starts_while_its_input_is_still_queued() {
    let child = Child::of(|| {
        let mut graph = Graph::new();
        let first = graph.task("first", Side::Device, (), |()| {
            (resident(N), hetacc::Queue::current().event())
        });
        let sides = [Side::Device, Side::Cpu];
        let has_ended =
            sides.map(|side| graph.task("next", side, &first, |(_, end)| end.is_done()));
        graph.task("waits", Side::Device, &first, |(x, _)| {
            dot(x.view(..1), x.view(..1))
        });
        let (ran, report) = observe(|| graph.run().unwrap());
        assert!(ran.tasks[3].time < ran.tasks[0].time / 2, "{ran}");
        assert_ran_on(&Device::EMULATED, &report);
        assert_eq!(
            has_ended.map(|task| task.into_output()),
            [Some(false), Some(true)]
        );
    });
    child.succeeds(&[
        ("HETACC_DEVICE", "emulated"),
        ("HETACC_EMULATED_SPEED", "0.0005"),
    ]);
}

#[test]
fn an_error_or_a_panic_keeps_later_tasks_from_starting() {
    for device in devices_with_memory() {
        let run = |bad: usize| {
            let mut graph = Graph::new();
            let first = graph.task("number", Side::Device, (), move |()| {
                let mut x = resident(N);
                queue_number_until(bad, &mut x);
                x
            });
            let second = graph.try_task("parse", Side::Cpu, &first, |_| "x".parse::<u8>());
            let third = graph.task("never", Side::Cpu, second, |_| -> u8 { unreachable!() });
            let error = device.run(|| graph.run()).unwrap_err();
            assert_eq!(
                (third.into_output(), first.into_output().unwrap()[5]),
                (None, 5.0)
            );
            error
        };
        assert_eq!(
            run(N).to_string(),
            "task `parse` failed: invalid digit found in string"
        );
        assert!(
            attempt(|| run(7))
                .unwrap_err()
                .starts_with("task `number` panicked: iteration 7 is bad")
        );
    }
}

#[test]
fn a_task_of_another_graph_is_refused_by_name() {
    let mut graph = Graph::new();
    let mut other = Graph::new();
    let foreign = other.task("foreign", Side::Cpu, (), |()| ());
    let refusal = attempt(|| graph.task("own", Side::Cpu, &foreign, |()| ())).unwrap_err();
    assert_eq!(
        refusal,
        "hetacc: task `own` depends on a task of another graph"
    );
    assert!(graph.run().unwrap().critical_path.is_empty());
}
