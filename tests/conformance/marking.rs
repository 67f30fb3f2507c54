//! Which loops a mark offloads, and the clauses that choose where.

use crate::harness::*;
use hetacc::{Device, observe, offload};
use std::cell::Cell;

#[offload(copyin(a, b), copyout(c))]
fn blend(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt();
    }
}

#[test]
fn a_marked_function_computes_what_the_plain_one_does() {
    let (a, b) = (singles(100_003, 1), singles(100_003, 2));
    let c = same(|| filled(0.0, a.len(), |c| blend(&a, &b, c)));
    let plain = a
        .iter()
        .zip(&b)
        .map(|(a, b)| a * b + (a * a + b * b).sqrt());
    assert!(c.into_iter().eq(plain));
}

#[offload(reduction(max: peak))]
fn normalise(x: &mut [f64]) -> f64 {
    let mut peak = 0.0_f64;
    for i in 0..x.len() {
        peak = peak.max(x[i].abs());
    }
    if peak == 0.0 {
        return peak;
    }
    for i in 0..x.len() {
        x[i] /= peak;
    }
    peak
}

#[test]
fn every_top_level_loop_is_offloaded_with_the_clauses_that_it_uses() {
    let x = floats(5000, 1);
    same(|| written(&x, |x| assert!(normalise(x) > 0.0)));
    let (_, report) = run_on(&Device::EMULATED, || normalise(&mut x.clone()));
    assert_eq!((report.loops.len(), report.launches), (2, 2));
}

#[offload]
fn march(x: &mut [i32], steps: i32) -> Vec<String> {
    let mut log = Vec::new();
    for step in 0..steps {
        if step % 2 == 0 {
            #[offload]
            for i in 0..x.len() {
                x[i] += step + x[i] % 3;
            }
        }
        x[0] = x[1];
        log.push(format!("{step}: {}", x[2]));
    }
    log
}

#[test]
fn with_marks_inside_only_the_marked_loops_are_offloaded() {
    let case = || {
        let mut x = integers(1000, 1);
        (march(&mut x, 5), x)
    };
    same(case);
    let (_, report) = run_on(&Device::EMULATED, case);
    assert_eq!((report.loops.len(), report.loops[0].calls), (1, 3));
}

#[test]
fn a_function_inside_a_function_may_be_marked() {
    const BIAS: usize = 11;
    fn biased(i: usize) -> usize {
        i + BIAS
    }
    #[hetacc::offload]
    fn count(out: &mut [usize]) {
        for i in 0..out.len() {
            out[i] = biased(i);
        }
    }
    assert_eq!(same(|| filled(0, 3, count)), [11, 12, 13]);
}

#[offload(if(x.len() >= 100))]
fn negate_if_long(x: &mut [i32]) {
    for i in 0..x.len() {
        x[i] = -x[i];
    }
}

#[test]
fn a_false_condition_runs_on_the_cpu_and_is_no_fallback() {
    assert_eq!(same(|| filled(1, 100, negate_if_long)), [-1; 100]);
    for device in devices() {
        let (x, report) = device.run(|| observe(|| filled(1, 99, negate_if_long)));
        assert_eq!(x, [-1; 99]);
        assert_ran_on(&Device::CPU, &report);
        assert_eq!((report.launches, report.bytes_to_device), (0, 0));
    }
}

#[offload]
fn increment_on(x: &mut [i32], choose: impl Fn() -> Device) {
    #[offload(device(choose()))]
    for i in 0..x.len() {
        x[i] += 1;
    }
}

#[test]
fn the_device_clause_overrides_the_current_device_and_is_evaluated_once() {
    for device in devices().into_iter().chain([Device::SERIAL]) {
        let asked = Cell::new(0);
        let choose = || {
            asked.set(asked.get() + 1);
            device.clone()
        };
        for current in [Device::SERIAL, Device::EMULATED] {
            let (x, report) =
                current.run(|| observe(|| filled(1, 50, |x| increment_on(x, choose))));
            assert_eq!(x, [2; 50]);
            assert_ran_on(&device, &report);
        }
        assert_eq!(asked.get(), 2);
    }
}

#[test]
fn the_environment_chooses_the_device() {
    let child = Child::of(|| {
        let (x, report) = observe(|| filled(1, 100, negate_if_long));
        assert_eq!(x, [-1; 100]);
        say(report.loops[0].devices.join(" "));
    });
    let lists = [emulated(2), list("emulated,cpu")];
    for device in [single_devices(), vec![Device::SERIAL], lists.into()].concat() {
        let variables = [
            ("HETACC_DEVICE", &*device.to_string()),
            ("HETACC_STRICT", "1"),
        ];
        let output = child.succeeds(&variables);
        let names = Vec::from_iter(device.members().iter().map(name_of));
        assert_eq!(output.said, [names.join(" ")]);
        assert_eq!(output.stderr, "");
    }
    let by_default = name_of(&if has_gpu() { Device::GPU } else { Device::CPU });
    assert_eq!(child.succeeds(&[]).said, [by_default]);

    let stderr = child.panics(&[("HETACC_DEVICE", "tpu")]).stderr;
    for word in [
        "HETACC_DEVICE",
        "`tpu`",
        "`gpu`",
        "`cpu`",
        "`serial`",
        "`emulated`",
        "`auto`",
        "`all`",
        "`0,1`",
    ] {
        assert!(stderr.contains(word), "{stderr}");
    }
}

#[cfg_attr(test, hetacc::offload)]
fn halve_ten_times(x: &mut [f64]) -> f64 {
    for _ in 0..10 {
        #[cfg_attr(test, allow(unused), offload)]
        #[cfg_attr(not(test), offload(no such clause))]
        for i in 0..x.len() {
            x[i] *= 0.5;
        }
    }
    let mut peak = 0.0_f64;
    #[cfg_attr(
        any(unix, windows),
        cfg_attr(not(target_os = "cuda"), hetacc::offload(reduction(max: peak))),
    )]
    for value in x.iter() {
        peak = peak.max(*value);
    }
    #[cfg_attr(false, offload)]
    for i in 1..x.len() {
        x[i] += x[i - 1];
    }
    peak
}

#[test]
fn a_mark_inside_cfg_attr_counts_where_its_predicate_holds() {
    let case = || {
        let mut x = [1024.0, 2048.0];
        (halve_ten_times(&mut x), x)
    };
    assert_eq!(same(case), (2.0, [1.0, 3.0]));
    assert_eq!(run_on(&Device::EMULATED, case).1.launches, 11);
}
