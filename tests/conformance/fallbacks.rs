//! A loop that cannot run as asked is still right, says so once, and is an error when strict.

use crate::harness::*;
use hetacc::{Device, observe, offload};

const STRICT: (&str, &str) = ("HETACC_STRICT", "1");

#[track_caller]
fn assert_one_line_with(stderr: &str, words: &[&str]) {
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    for word in ["hetacc: "].iter().chain(words) {
        assert!(stderr.contains(word), "no `{word}` in: {stderr}");
    }
}

#[offload]
fn number_rows(w: usize, nx: usize, o: &mut [usize]) {
    for k in 0..40 {
        for i in 0..nx {
            o[k * w + i] = 2 * o[k * w + i] + k;
        }
    }
}

fn rows(w: usize) -> Vec<usize> {
    filled(1, 40 * 10, |o| number_rows(w, 10, o))
}

#[test]
fn rows_that_do_not_overlap_are_parallel() {
    same_at_depth(2, || rows(10));
}

#[test]
fn rows_that_overlap_run_serially_and_the_next_call_is_parallel_again() {
    let child = Child::of(|| {
        for w in [9, 7, 9] {
            let (o, report) = observe(|| rows(w));
            assert_eq!(o, serial(|| rows(w)));
            assert_ran_on(&Device::SERIAL, &report);
            run_on(&Device::current(), || rows(10));
        }
    });
    for device in devices() {
        let device = ("HETACC_DEVICE", &*device.to_string());
        let words = ["`number_rows`", file!(), "`o`", "serially"];
        assert_one_line_with(&child.succeeds(&[device]).stderr, &words);
        let stderr = child.panics(&[device, STRICT]).stderr;
        assert!(
            stderr.contains("HETACC_STRICT") && stderr.contains("`o`"),
            "{stderr}"
        );
    }
}

#[offload]
fn shift_down(by: usize, x: &mut [i32]) {
    for i in 0..x.len() - by {
        x[i] = x[i + by] + 1;
    }
}

#[offload]
fn write_through_a_byte(n: usize, x: &mut [i32]) {
    for i in 0..n {
        x[i as u8 as usize] += i as i32;
    }
}

#[test]
fn a_distance_or_a_narrowing_cast_decides_at_run_time() {
    let x = integers(300, 1);
    let child = Child::of(|| {
        let case = || {
            (
                written(&x, |x| shift_down(149, x)),
                written(&x, |x| write_through_a_byte(257, x)),
            )
        };
        let (result, report) = observe(case);
        assert_eq!(result, serial(case));
        assert_ran_on(&Device::SERIAL, &report);
    });
    for device in devices() {
        let stderr = child
            .succeeds(&[("HETACC_DEVICE", &device.to_string())])
            .stderr;
        assert_eq!(stderr.lines().count(), 2, "{stderr}");
    }
    same(|| written(&x, |x| shift_down(0, x)));
    same(|| written(&x, |x| shift_down(150, x)));
    same(|| written(&x, |x| write_through_a_byte(256, x)));
}

#[test]
fn without_a_gpu_all_loops_run_on_the_cpus_threads() {
    let child = Child::of(|| {
        let case = || (rows(10), filled(1, 9, |x| shift_down(0, x)));
        let (result, report) = observe(case);
        assert_eq!(result, serial(case));
        assert_ran_on(&Device::CPU, &report);
    });
    // An empty list hides the GPU too, but not from a child of compute-sanitizer.
    let no_gpu = ("CUDA_VISIBLE_DEVICES", "-1");
    assert_one_line_with(&child.succeeds(&[no_gpu]).stderr, &["CPU's threads"]);
    assert!(
        child
            .panics(&[no_gpu, STRICT])
            .stderr
            .contains("HETACC_STRICT")
    );
    assert_eq!(
        child
            .succeeds(&[no_gpu, STRICT, ("HETACC_DEVICE", "cpu")])
            .stderr,
        ""
    );
}

/// It cannot stream: any iteration may need any element of the table.
#[offload]
fn look_up(table: &[u32], keys: &mut [u32]) {
    for key in keys.iter_mut() {
        *key = table[*key as usize];
    }
}

#[test]
fn a_full_device_leaves_the_loop_to_the_cpu_and_gets_its_memory_back() {
    let child = Child::of(|| {
        for len in [999, 999, 1000, 999, 5000] {
            let (x, report) = observe(|| filled(1, 1, |x| look_up(&vec![2; len], x)));
            assert_eq!(x, [2]);
            say(report.loops[0].devices.join(" "));
        }
    });
    let (device, memory) = (
        ("HETACC_DEVICE", "emulated"),
        ("HETACC_EMULATED_MEMORY", "4000"),
    );
    let output = child.succeeds(&[device, memory]);
    assert_eq!(
        output.said,
        ["emulated0", "emulated0", "cpu", "emulated0", "cpu"]
    );
    assert_one_line_with(&output.stderr, &["no memory", "CPU's threads"]);
    assert!(
        child
            .panics(&[device, memory, STRICT])
            .stderr
            .contains("no memory")
    );

    let stderr = child
        .panics(&[device, ("HETACC_EMULATED_MEMORY", "lots")])
        .stderr;
    assert!(
        stderr.contains("HETACC_EMULATED_MEMORY") && stderr.contains("`lots`"),
        "{stderr}"
    );
}

#[test]
fn a_mistyped_switch_is_an_error_even_where_it_would_not_have_mattered() {
    let child = Child::of(|| _ = Device::CPU.run(|| rows(10)));
    for variable in ["HETACC_STRICT", "HETACC_PEER_ACCESS"] {
        let stderr = child.panics(&[(variable, "flase")]).stderr;
        assert!(stderr.contains(&format!("{variable}: `flase`")), "{stderr}");
        child.succeeds(&[(variable, "False")]);
    }
}
