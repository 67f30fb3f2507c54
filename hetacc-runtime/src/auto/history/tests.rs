//! Programs on machines whose times are given, so that no clock is read.

use super::*;

const US: f64 = 1e-6;

/// The true seconds of one loop at one size.
#[derive(Clone, Copy)]
struct Job {
    steps: f64,
    cpu: f64,
    kernel: f64,
    /// Each way.
    copy: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Data {
    Slices,
    /// The host rewrites the array after so many calls.
    Array(usize),
}

const LAUNCH: f64 = 10.0 * US;

/// Each call's seconds, and whether it ran on the device.
fn run(history: &mut History, job: Job, data: Data, calls: usize) -> Vec<(f64, bool)> {
    let mut tenure = Tenure::default();
    let mut is_there = false;
    let call = |number: usize| {
        let mut seconds = 0.0;
        if matches!(data, Data::Array(period) if number.is_multiple_of(period)) && is_there {
            tenure.end();
            (seconds, is_there) = (job.copy, false);
        }
        let each = if data == Data::Slices { job.copy } else { 0.0 };
        let [away, to_host] = if is_there {
            [0.0, job.copy]
        } else {
            [job.copy, 0.0]
        };
        let moves = (data != Data::Slices).then_some(Move {
            tenure,
            upload: away,
            download: away,
            to_host,
        });
        let case = Case {
            device: DeviceId::FIRST_GPU,
            steps: job.steps,
            least_on_cpu: job.steps * 1e-11,
            threads: 16.0,
            launch: LAUNCH,
            upload: each,
            download: each,
            moves: moves.into_iter().collect(),
            start: 0.0,
        };
        let choice = history.choose(&case);
        let taken = if choice.on_device {
            LAUNCH + job.kernel + 2.0 * each
        } else {
            job.cpu
        };
        seconds += taken + if choice.moves { job.copy } else { 0.0 };
        let kernel = choice.is_timed.then(|| Stopwatch {
            host: duration(job.kernel),
            timings: Vec::new(),
        });
        let seen = if choice.on_device {
            Seen::Device(kernel, Some(taken))
        } else {
            Seen::Cpu(taken)
        };
        history.record(&case, &choice, seen, 1);
        if is_there && !choice.on_device {
            tenure.end();
        }
        match choice.on_device {
            true => tenure.ran_on_device(1, choice.gain, [away; 2]),
            false => tenure.ran_on_host(1, choice.gain),
        }
        is_there = choice.on_device && data != Data::Slices;
        (seconds, choice.on_device)
    };
    (0..calls).map(call).collect()
}

fn mean(calls: &[(f64, bool)]) -> f64 {
    calls.iter().map(|call| call.0).sum::<f64>() / calls.len() as f64
}

#[test]
fn a_sweep_ends_within_a_few_percent_of_the_better_side() {
    // From a kernel that is far slower than the CPU to one that is far faster.
    for (work, speed_up) in [
        (0.1, 30.0),
        (1.0, 0.2),
        (1.0, 1.3),
        (5.0, 200.0),
        (100.0, 3.0),
    ] {
        let mut history = History::new();
        for steps in (8..28).map(|power| f64::from(1 << power)) {
            let cpu = 0.2 * US + steps * work * 1e-9;
            let job = Job {
                steps,
                cpu,
                kernel: cpu / speed_up,
                copy: steps * 1e-10,
            };
            let calls = run(&mut history, job, Data::Slices, 8000);
            let best = cpu.min(LAUNCH + job.kernel + 2.0 * job.copy);
            let ratio = mean(&calls[6000..]) / best;
            assert!(
                ratio < 1.05,
                "{ratio} for {steps} steps of {work} ns, {speed_up} times as fast"
            );
        }
    }
}

#[test]
fn a_loop_that_is_shorter_than_a_launch_never_tries_the_device() {
    let job = Job {
        steps: 1000.0,
        cpu: 2.0 * US,
        kernel: 0.0,
        copy: 0.0,
    };
    for data in [Data::Slices, Data::Array(usize::MAX)] {
        assert!(
            run(&mut History::new(), job, data, 50_000)
                .iter()
                .all(|call| !call.1)
        );
    }
}

/// Its copies take far longer than the CPU does, and its kernel far less.
const TRIAD: Job = Job {
    steps: 1e7,
    cpu: 1000.0 * US,
    kernel: 50.0 * US,
    copy: 20_000.0 * US,
};

#[test]
fn resident_data_moves_once_the_calls_have_earned_it() {
    assert!(
        run(&mut History::new(), TRIAD, Data::Slices, 500)
            .iter()
            .all(|call| !call.1)
    );
    let calls = run(&mut History::new(), TRIAD, Data::Array(usize::MAX), 500);
    let first = calls.iter().position(|call| call.1).unwrap();
    assert!((20..100).contains(&first), "{first}");
    assert!(calls[first..].iter().all(|call| call.1));
}

#[test]
fn data_that_the_host_keeps_taking_back_stays_with_it() {
    let calls = run(&mut History::new(), TRIAD, Data::Array(1), 20_000);
    assert!(mean(&calls) < 1.02 * TRIAD.cpu, "{}", mean(&calls));
}

#[test]
fn data_that_the_host_seldom_takes_goes_back_at_once() {
    let calls = run(&mut History::new(), TRIAD, Data::Array(500), 5000);
    assert!(calls[1000..].iter().all(|call| call.1));
}

#[test]
fn a_huge_first_call_goes_to_the_device() {
    let job = Job {
        steps: 1e12,
        cpu: 100.0,
        kernel: 1.0,
        copy: 0.01,
    };
    assert!(
        run(&mut History::new(), job, Data::Slices, 10)
            .iter()
            .all(|call| call.1)
    );
}

#[test]
fn a_region_that_is_entered_again_moves_its_arrays_at_once_if_that_pays() {
    for (steps, pays) in [(60, true), (20, false)] {
        let mut history = History::new();
        let mut enter = |_| run(&mut history, TRIAD, Data::Array(usize::MAX), steps);
        let last = (0..5).map(&mut enter).collect::<Vec<_>>().remove(4);
        assert!(last.iter().all(|call| call.1 == pays), "{steps} steps");
    }
}

#[test]
fn a_cpu_that_was_slow_for_a_while_is_tried_again() {
    let job = |cpu| Job {
        steps: 1e6,
        cpu,
        kernel: 500.0 * US,
        copy: 100.0 * US,
    };
    for data in [Data::Slices, Data::Array(usize::MAX)] {
        let mut history = History::new();
        assert!(run(&mut history, job(2000.0 * US), data, 100)[99].1);
        assert!(!run(&mut history, job(100.0 * US), data, 5000)[4999].1);
    }
}

#[test]
fn a_loop_with_fewer_steps_than_its_source_promises_returns_to_the_cpu() {
    let job = Job {
        steps: 1e11,
        cpu: 100.0 * US,
        kernel: 10.0 * US,
        copy: 4000.0 * US,
    };
    let calls = run(&mut History::new(), job, Data::Slices, 50);
    assert!(calls[10..].iter().all(|call| !call.1));
}

#[test]
fn a_brief_loop_is_not_judged_by_the_calls_that_wake_threads() {
    let job = |cpu| Job {
        steps: 256.0,
        cpu,
        kernel: US,
        copy: US,
    };
    let mut history = History {
        forgone: LOAD,
        ..History::new()
    };
    let waking = run(&mut history, job(45.0 * US), Data::Slices, 4);
    let alone = run(&mut history, job(2.0 * US), Data::Slices, 100);
    assert!(waking.iter().chain(&alone).all(|call| !call.1));
}
