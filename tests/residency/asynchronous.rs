//! After an `async` loop the host goes on, and waits by itself where it must.

use crate::support::*;
use hetacc::{Array, Pinned, offload};

#[offload]
fn overlapped(x: &mut [f64], y: &mut [f64], meanwhile: impl FnOnce()) -> f64 {
    #[offload(async)]
    for i in 0..y.len() {
        y[i] = checked(x[i] as usize, usize::MAX);
    }
    meanwhile();
    x.fill(OLD);
    y[7]
}

#[test]
fn the_host_waits_before_it_reads_the_output_or_changes_the_input() {
    // It can panic and is not waited for, so its output goes up too.
    let found = moves(2 * ALL, ALL, || {
        let mut y = vec![OLD; N];
        (overlapped(&mut ramp(0, N), &mut y, || ()), y)
    });
    assert_eq!(found, (7.0, ramp(0, N)));
}

#[test]
fn pinned_and_large_slices_in_flight_are_waited_for_too() {
    everywhere(|| {
        let (mut x, mut y) = (Pinned::from(ramp(0, LARGE)), Pinned::filled(OLD, LARGE));
        assert_eq!(overlapped(&mut x, &mut y, || ()), 7.0);
        assert_elements(&y, &ramp(0, LARGE));
    });
}

#[test]
fn a_loop_that_streams_may_be_async() {
    alone(&[("HETACC_MEMORY_LIMIT", "1M")], || {
        let y = filled(OLD, 200 * N, |y| {
            _ = overlapped(&mut ramp(0, 200 * N), y, || ())
        });
        assert_elements(&y, &ramp(0, 200 * N));
    });
}

#[offload]
fn sums(x: &[f64], rounds: usize) -> (f64, f64) {
    let (mut sum, mut halfway) = (0.5, 0.0);
    for round in 0..rounds {
        #[offload(async, reduction(+: sum))]
        for i in 0..x.len() {
            sum += x[i];
        }
        if round == 1 {
            halfway = sum;
            sum = 0.25;
        }
    }
    (halfway, sum)
}

#[test]
fn a_reduction_is_waited_for_when_it_is_read_set_or_continued() {
    assert_eq!(moves(4 * ONE, 0, || sums(&ramp(1, 4), 5)), (20.5, 30.25));
    let x = floats(10 * N, 1);
    assert_eq!(
        agreed(|| sums(&x, 1).1),
        agreed(|| crate::chunks::sum_of_rows(1, &x))
    );
}

struct Totals {
    most: f64,
}

#[offload]
fn normalise(x: &mut [f64], totals: &mut Totals) {
    let mut sum = 0.0;
    #[offload(async, reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i];
    }
    #[offload(async)]
    for i in 0..x.len() {
        x[i] /= sum;
    }
    #[offload(async, reduction(max: totals.most))]
    for i in 0..x.len() {
        totals.most = totals.most.max(x[i]);
    }
}

#[test]
fn a_total_reaches_the_loop_that_captures_it_and_the_caller_that_owns_it() {
    let found = same(|| {
        let (mut x, mut totals) = ([1.0, 3.0], Totals { most: 0.0 });
        normalise(&mut x, &mut totals);
        (x, totals.most)
    });
    assert_eq!(found, ([0.25, 0.75], 0.75));
}

#[offload]
fn short_lived(out: &mut Array<f64>) -> Vec<f64> {
    let mut kept = vec![OLD; N];
    for round in 0..3 {
        let input = Pinned::filled(f64::from(round), N);
        #[offload(async)]
        for i in 0..N {
            out[i] += input[i];
            kept[i] = out[i];
        }
    }
    kept
}

#[test]
fn the_host_waits_before_an_input_ends_or_an_output_is_moved() {
    assert_eq!(
        moves(3 * ALL, ALL, || short_lived(&mut resident(N))),
        ramp(3, N)
    );
}

#[test]
fn the_host_goes_on_while_the_loop_is_in_flight() {
    with_memory(|| {
        // A loop that had been waited for would have panicked by then.
        let (mut x, mut went_on) = ([f64::MAX; N], false);
        assert_fails_at(usize::MAX, || {
            overlapped(&mut x, &mut [OLD; N], || went_on = true)
        });
        assert!(went_on);
    });
}

#[offload]
fn input_moves_on(input: Pinned<f64>, out: &mut Array<f64>) {
    #[offload(async)]
    for i in 0..N {
        out[i] = input[i];
    }
    let mut moved = input;
    moved.fill(OLD);
}

#[test]
fn the_host_waits_before_an_input_gets_another_name() {
    let found = same(|| {
        let mut out = resident(N);
        input_moves_on(Pinned::filled(1.0, N), &mut out);
        out.into_vec()
    });
    assert_eq!(found, [1.0; N]);
}
