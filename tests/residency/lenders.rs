//! A borrow comes home to whichever variable it came from, and not for any other.

use crate::support::*;
use hetacc::offload;
use std::mem;

#[offload]
#[allow(clippy::needless_late_init)]
fn initialised_late() -> f64 {
    let part: &mut [f64];
    let mut owner = [0.0; N];
    part = &mut owner[..];
    for _ in 0..2 {
        #[offload]
        for i in 0..part.len() {
            part[i] += 1.0;
        }
    }
    owner[0]
}

#[offload]
fn redirected_through_a_reference() -> f64 {
    let mut target: &mut [f64] = &mut [];
    let handle = &mut target;
    let mut owner = [0.0; N];
    *handle = &mut owner[..];
    for _ in 0..2 {
        #[offload]
        for i in 0..handle.len() {
            handle[i] += 1.0;
        }
    }
    owner[0]
}

#[offload]
fn redirected_before_its_partner_exists(x: &mut [f64], y: &mut [f64]) -> f64 {
    let mut from = &mut x[..];
    let mut owner = vec![from[0]; N];
    from = &mut owner[..];
    let mut to = &mut y[..];
    for _ in 0..2 {
        #[offload]
        for i in 0..N {
            to[i] = from[i] + 1.0;
        }
        mem::swap(&mut from, &mut to);
    }
    owner[0]
}

#[test]
fn a_borrow_may_be_initialised_from_a_later_variable() {
    assert_eq!(same(initialised_late), 2.0);
}

#[test]
fn a_borrow_may_be_pointed_elsewhere_through_a_reference_to_it() {
    assert_eq!(same(redirected_through_a_reference), 2.0);
}

#[test]
fn a_swapped_borrow_may_have_been_pointed_elsewhere() {
    let run = || redirected_before_its_partner_exists(&mut [0.0], &mut [OLD; N]);
    assert_eq!(same(run), 2.0);
}

#[offload]
async fn lent_into_a_region(v: &mut [f64]) -> f64 {
    std::future::ready(()).await;
    let tail = &mut v[1..];
    #[offload(data)]
    {
        for _ in 0..2 {
            #[offload]
            for i in 0..tail.len() {
                tail[i] += 1.0;
            }
        }
        v[1]
    }
}

#[test]
fn a_region_between_awaits_may_use_a_borrow_and_then_its_parent() {
    let run = || block_on(lent_into_a_region(&mut [0.0; N + 1]));
    assert_eq!(moves(ALL, ALL, run), 2.0);
}

#[offload]
fn row_by_row(rows: &mut [f64], n: usize, dt: f64) -> f64 {
    let (mut time, mut steps) = (0.0, 0);
    for row in rows.chunks_mut(n) {
        for _ in 0..5 {
            #[offload]
            for i in 0..n {
                row[i] += dt;
            }
            time += dt;
            steps += 1;
        }
    }
    time + f64::from(steps)
}

#[test]
fn numbers_are_no_lenders_of_an_array() {
    let run = || row_by_row(&mut [0.0; 2 * N], N, 1.0);
    assert_eq!(moves(2 * ALL, 2 * ALL, run), 20.0);
}

#[offload]
fn one_number(mut number: f64) -> f64 {
    let mut parts = vec![std::slice::from_mut(&mut number)];
    let part = parts.pop().unwrap();
    for _ in 0..2 {
        #[offload]
        for i in 0..part.len() {
            part[i] += 1.0;
        }
    }
    number
}

#[test]
fn a_number_may_lend_itself() {
    assert_eq!(same(|| one_number(0.0)), 2.0);
}

#[offload]
fn with_a_history(rows: &mut [Vec<f64>], extra: Option<&mut [f64]>, history: &mut Vec<usize>) {
    for row in rows.iter_mut() {
        for round in 0..5 {
            #[offload]
            for i in 0..N {
                row[i] += 1.0;
            }
            history.push(round);
        }
    }
    if let Some(row) = extra {
        for round in 0..5 {
            #[offload]
            for i in 0..N {
                row[i] += 1.0;
            }
            history.push(round);
        }
    }
}

#[test]
fn a_pattern_borrows_only_from_what_it_matches() {
    let found = moves(2 * ALL, 2 * ALL, || {
        let (mut rows, mut extra) = ([vec![0.0; N]], [1.0; N]);
        with_a_history(&mut rows, Some(&mut extra), &mut Vec::new());
        (rows[0][0], extra[0])
    });
    assert_eq!(found, (5.0, 6.0));
}
