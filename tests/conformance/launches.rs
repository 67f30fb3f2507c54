//! Many brief launches in a row, which a GPU gets as graphs.

use crate::harness::*;
use hetacc::offload;

/// Each step's second loop has another argument, and every `period`-th step the host reads an element.
#[offload]
fn relax(u: &mut Vec<f64>, steps: usize, period: usize) -> f64 {
    let mut next = u.clone();
    let mut seen = 0.0;
    for step in 1..=steps {
        #[offload]
        for i in 1..u.len() - 1 {
            next[i] = 0.5 * u[i - 1] + 0.25 * u[i + 1];
        }
        #[offload]
        for x in &mut next[..step % 40 + 1] {
            *x += step as f64;
        }
        std::mem::swap(u, &mut next);
        if step % period == 0 {
            seen += u[20];
        }
    }
    seen
}

#[test]
fn every_step_runs_once_with_its_own_arguments_before_the_host_looks() {
    let start = floats(70, 1);
    for [steps, period] in [[131, usize::MAX], [250, 101]] {
        let case = || {
            let mut u = start.clone();
            (relax(&mut u, steps, period), u)
        };
        let expected = same(case);
        // A report times each launch, which keeps it out of any graph.
        for device in devices_with_memory() {
            assert_same_bits(&device, &device.run(case), &expected);
        }
    }
}

#[offload]
fn long_walks(ends: &mut [u64], steps: u64) {
    for end in ends {
        for step in 0..steps {
            *end = (*end ^ step)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(9);
        }
    }
}

#[test]
fn a_loop_that_leaves_a_gpu_idle_for_long_says_so_once() {
    let child = Child::of(|| (0..3).for_each(|_| long_walks(&mut [1; 100], 1 << 24)));
    for device in single_devices().into_iter().filter(is_fast) {
        let stderr = child
            .succeeds(&[("HETACC_DEVICE", &device.to_string())])
            .stderr;
        let notices = stderr.lines().filter(|line| {
            line.contains("`long_walks`")
                && line.contains("idle")
                && line.contains("only 100 iterations")
        });
        assert_eq!(
            notices.count(),
            usize::from(uses_gpu(&device)),
            "on {device}: {stderr}"
        );
    }
}

/// The host looks at an element in the step with the number `look`, and stops once no cell changes by `settled`.
#[offload]
fn settle(u: &mut Vec<f64>, settled: f64, look: usize) -> Vec<f64> {
    let mut next = u.clone();
    let mut seen = Vec::new();
    loop {
        let mut change = 0.0_f64;
        #[offload]
        for i in 1..u.len() - 1 {
            next[i] = 0.5 * u[i] + 0.24 * (u[i - 1] + u[i + 1]);
            change = change.max((next[i] - u[i]).abs());
        }
        #[offload]
        for x in &mut next[..3] {
            *x *= 0.99;
        }
        std::mem::swap(u, &mut next);
        seen.push(change);
        if seen.len() == look {
            seen.push(u[20] + next[20]);
        } else if change < settled {
            return [seen, next].concat();
        }
    }
}

#[test]
fn steps_that_were_run_ahead_leave_no_trace() {
    let start = floats(70, 1);
    let changes = serial(|| settle(&mut start.clone(), 1e-5, 0));
    // A batch has 24 steps, and the first starts after 13. These end at its start, in it, at its end, and in a later one.
    for (last, look) in [(12, 0), (13, 0), (36, 0), (37, 0), (100, 0), (120, 70)] {
        let case = || {
            let mut u = start.clone();
            (settle(&mut u, changes[last].next_up(), look), u)
        };
        let expected = serial(case);
        assert!(expected.0.len() > start.len() + last);
        // A report times each launch, so none is run ahead under one. Each thread has a stream that has not been tried yet.
        for device in devices_with_memory() {
            let found =
                std::thread::scope(|scope| scope.spawn(|| device.run(case)).join().unwrap());
            assert_same_bits(&device, &found, &expected);
        }
    }
}
