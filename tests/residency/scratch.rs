//! `create`: scratch crosses neither on entry nor on exit, and is coherent in between.

use crate::support::*;
use hetacc::{Array, Device, offload};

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
            scratch[3..4].fill(0.5);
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
        // Chunks that are dealt out bring home all that they write.
        let in_shares = Device::current().with_chunks(1);
        assert!(in_shares.run(|| traffic(|| reads_scratch(&mut [false; N], &mut [9; N])).1) <= N);
        reads_scratch(&mut flags, &mut out);
        assert!(out.iter().all(|&byte| byte <= 1));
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
