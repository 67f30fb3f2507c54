//! `present` panics where an upload is needed, and names the line that caused it.

use crate::support::*;
use hetacc::{Array, Device, offload};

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
            a[5..6].fill(0.0);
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
