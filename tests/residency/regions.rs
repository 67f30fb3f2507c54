//! `data` regions, their clauses, and loops in different places within one function.

use crate::support::*;
use hetacc::{Device, observe, offload};

#[offload(data, copyin(x), copyout(y))]
fn whole_function(x: &mut [f64], y: &mut [f64]) {
    for round in 0..3 {
        #[offload]
        for i in 0..10 {
            y[i] += x[i];
        }
        x[round..=round].fill(0.0);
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
fn inherits(x: &[f64]) -> f64 {
    let mut sum = 0.0;
    #[offload(data, async, reduction(+: sum))]
    for _ in 0..3 {
        #[offload]
        for value in x {
            sum += value;
        }
    }
    sum
}

#[test]
fn a_regions_clauses_apply_to_the_loops_inside() {
    assert_eq!(moves(ALL, 0, || inherits(&[1.0; N])), 3000.0);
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
