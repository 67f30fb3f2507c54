//! `data` and the clauses that go with it.

use crate::support::*;
use hetacc::{Array, Device, observe, offload};

#[offload(data, copyin(x), copyout(y))]
fn whole_function(x: &mut [f64], y: &mut [f64]) {
    for round in 0..3 {
        #[offload]
        for i in 0..10 {
            y[i] += x[i];
        }
        x[round] = 0.0;
    }
}

#[test]
fn clauses_move_only_what_loops_need_and_the_host_may_write_a_copyin() {
    let y = moves(22 * ONE, 10 * ONE, || {
        filled(OLD, N, |y| whole_function(&mut [1.0; N], y))
    });
    assert_eq!((&y[..4], y[10]), (&[0.0, 1.0, 2.0, 2.0][..], OLD));
}

#[offload]
fn nested(a: &mut [f64], b: &mut [f64]) {
    #[offload(data, copy(a))]
    for _ in 0..3 {
        let mut round = 0;
        #[offload(data, present(a), copy(b))]
        loop {
            #[offload]
            for i in 0..a.len() {
                a[i] += 1.0;
                b[i] += a[i];
            }
            round += 1;
            if round == 2 {
                break;
            }
        }
    }
}

#[test]
fn regions_nest_and_an_inner_one_keeps_the_outer_ones_copies() {
    let b = moves(2 * ALL, 2 * ALL, || {
        filled(0.0, N, |b| nested(&mut [0.0; N], b))
    });
    assert_eq!(b, [21.0; N]);
}

#[offload]
fn with_scratch(x: &mut [f64], scratch: &mut [f64], peeks: bool) -> f64 {
    let mut seen = 0.0;
    #[offload(data, create(scratch))]
    {
        #[offload]
        for i in 0..x.len() {
            if x[i] >= 0.0 {
                scratch[i] = 2.0 * x[i];
            }
        }
        if peeks {
            seen = scratch[3];
            scratch[3] = 0.5;
        }
        #[offload]
        for i in 0..x.len() {
            x[i] = scratch[i];
        }
    }
    seen
}

#[test]
fn scratch_never_crosses_unless_the_host_uses_it() {
    let run = |peeks| {
        let mut x = ramp(0, N);
        (with_scratch(&mut x, &mut [OLD; N], peeks), x[3], x[4])
    };
    assert_eq!(moves(ALL, ALL, || run(false)), (0.0, 6.0, 8.0));
    assert_eq!(moves(ALL + ONE, ALL + ONE, || run(true)), (6.0, 0.5, 8.0));
}

#[offload(data, create(scratch))]
fn lends_scratch(scratch: &mut Array<f64>) -> f64 {
    axpy(0.0, &resident(N), &mut *scratch);
    number(&mut *scratch);
    scratch[5]
}

#[test]
fn an_array_may_be_scratch_for_the_functions_that_a_region_calls() {
    assert_eq!(moves(0, ONE, || lends_scratch(&mut ramp(0, N).into())), 5.0);
}

#[offload(create(flags))]
fn reads_scratch(flags: &mut [bool], out: &mut [u8]) {
    for i in 0..out.len() {
        out[i] = u8::from(flags[i]);
        flags[i] = true;
    }
}

#[test]
fn scratch_starts_and_ends_with_valid_values() {
    everywhere(|| {
        let (mut flags, mut out) = ([false; N], [9; N]);
        let (_, down) = traffic(|| reads_scratch(&mut flags, &mut out));
        assert!(down <= N && out.iter().all(|&byte| byte <= 1));
        assert!(flags.iter().all(|&flag| u8::from(flag) <= 1));
    });
}

#[offload]
fn scratch_then_kept(t: &mut [f64]) {
    #[offload(create(t))]
    for i in 0..t.len() {
        t[i] = 1.0;
    }
    #[offload]
    for i in 0..t.len() {
        t[i] = 2.0;
    }
}

#[test]
fn an_array_is_ordinary_again_after_it_was_scratch() {
    assert_eq!(
        moves(0, ALL, || filled(OLD, N, scratch_then_kept)),
        [2.0; N]
    );
}

const CULPRIT_LINE: u32 = line!() + 10;
#[offload]
fn insists(a: &mut [f64], writes: bool) {
    #[offload(data, copy(a))]
    for _ in 0..2 {
        #[offload(present(a))]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        if writes {
            a[5] = 0.0;
        }
    }
}

#[offload(present(a))]
fn insists_on_an_array(a: &mut Array<f64>) {
    for i in 0..a.len() {
        a[i] += 1.0;
    }
}

#[track_caller]
fn assert_blames<T>(line: u32, work: impl FnOnce() -> T) {
    let message = catch(work).0.message;
    for word in ["present", "`a`", &format!("{}:{line}", file!())] {
        assert!(message.contains(word), "no `{word}` in: {message}");
    }
}

#[test]
fn present_names_the_host_line_that_forces_an_upload() {
    moves(ALL, ALL, || filled(0.0, N, |a| insists(a, false)));
    with_memory(|| {
        let a = filled(0.0, 7, |a| assert_blames(CULPRIT_LINE, || insists(a, true)));
        assert_eq!(a, [1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 1.0]);
    });
    run_on(&Device::CPU, || insists(&mut [0.0; N], true));
}

#[test]
fn present_on_an_array_names_the_line_that_made_or_changed_it() {
    with_memory(|| {
        let (mut a, made) = (Array::from(ramp(0, N)), line!());
        assert_blames(made, || insists_on_an_array(&mut a));
        a.upload();
        insists_on_an_array(&mut a);
        assert_eq!(a, ramp(1, N));
        insists_on_an_array(&mut a);
        let changed = (a.reverse(), line!()).1;
        assert_blames(changed, || insists_on_an_array(&mut a));
    });
}

#[test]
fn an_eviction_does_not_break_present() {
    alone(&[("HETACC_MEMORY_LIMIT", "1M")], || {
        let (mut a, _evicts_it) = (resident(100 * N), resident(100 * N));
        assert_eq!(
            traffic(|| insists_on_an_array(&mut a)),
            (100 * ALL, 100 * ALL)
        );
    });
}

#[offload]
fn placed(a: &mut [f64], device: impl Fn() -> Device, is_wanted: impl Fn() -> bool) {
    #[offload(data, device(device()), if(is_wanted()))]
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        increment(&mut [0.0]);
    }
}

#[test]
fn a_regions_device_and_if_are_evaluated_once_and_reach_the_functions_it_calls() {
    for device in devices_with_memory() {
        for (is_wanted, place) in [(true, &device), (false, &Device::CPU)] {
            let count = std::cell::Cell::new(0);
            let counted = || count.set(count.get() + 1);
            let run = |a: &mut _| {
                placed(
                    a,
                    || (counted(), device.clone()).1,
                    || (counted(), is_wanted).1,
                )
            };
            Device::SERIAL.run(|| {
                let (a, report) = observe(|| filled(0.0, N, run));
                assert_ran_on(place, &report);
                assert_eq!(
                    (a[0], count.get(), Device::current()),
                    (2.0, 2, Device::SERIAL)
                );
            });
        }
    }
}

#[offload]
fn wanders(a: &mut [f64], route: &[Device], by: usize) {
    for (step, device) in route.iter().enumerate() {
        #[offload(device(device.clone()), if(step != 2))]
        for i in 0..a.len() - by {
            a[i] = a[i + by] + 1.0;
        }
        #[offload]
        for i in 0..a.len() {
            a[i] *= 2.0;
        }
    }
}

#[test]
fn loops_on_other_devices_and_serial_fallbacks_see_and_leave_fresh_data() {
    let child = Child::of(|| {
        let route = [devices(), vec![Device::SERIAL], devices()].concat();
        for by in [0, 1] {
            let step = |a: Vec<f64>, _| {
                let shifted = |i: usize| a.get(i + by).map_or(a[i], |next| next + 1.0);
                (0..N).map(|i| 2.0 * shifted(i)).collect()
            };
            let expected = route.iter().fold(ramp(0, N), step);
            assert_eq!(written(&ramp(0, N), |a| wanders(a, &route, by)), expected);
        }
    });
    for device in devices_with_memory() {
        child.succeeds(&strictly_on(&device)[..1]);
    }
}
