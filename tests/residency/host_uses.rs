//! The loops of a function share their copies, and host code between them moves what it uses.

use crate::support::*;
use hetacc::offload;

#[derive(Clone, Copy, Debug)]
enum Use {
    Length,
    Index,
    NestedIndex,
    Range,
    Assign,
    Update,
    RangeMethod,
    ElementBorrow,
    Iterate,
    HostLoop,
    Helper,
    Format,
    Assert,
    Closure,
    Condition,
    Guard,
    Method,
    MutableLoop,
    MutableClosure,
    MarkedCall,
    Push,
    Replace,
    MacroRead,
    MacroWrite,
}

fn total(values: &[f64]) -> f64 {
    values.iter().sum()
}

#[offload]
fn between(host: Use, a: &mut Vec<f64>) -> f64 {
    macro_rules! fifth {
        () => {
            a[5]
        };
    }
    #[offload]
    for i in 0..a.len() {
        a[i] = i as f64;
    }
    let mut seen = 0.0;
    match host {
        Use::Length => seen = (a.len() + usize::from(a.is_empty())) as f64,
        Use::Index => seen = a[7],
        Use::NestedIndex => seen = a[a[3] as usize + a.len() / 2],
        Use::Range => seen = total(&a[10..20]),
        Use::Assign => a[7] = a[8],
        Use::Update => a[7] *= 2.0,
        Use::RangeMethod => a[10..20].reverse(),
        Use::ElementBorrow => std::mem::swap(&mut a[7], &mut seen),
        Use::Iterate => seen = a.iter().sum(),
        Use::HostLoop => {
            for value in &*a {
                seen += value;
            }
        }
        Use::Helper => seen = total(a),
        Use::Format => seen = format!("{a:?}").matches("99.0").count() as f64,
        Use::Assert => assert_eq!(a.last(), Some(&999.0)),
        Use::Closure => seen = (3..6).map(|i| a[i]).sum(),
        Use::Condition => seen = if a[7] > 0.0 && a[8] > 0.0 { 1.0 } else { a[9] },
        Use::Guard if a[7] == 7.0 => seen = 1.0,
        Use::Guard => seen = 2.0,
        Use::Method => a.reverse(),
        Use::MutableLoop => {
            for value in a.iter_mut() {
                *value *= 2.0;
            }
        }
        Use::MutableClosure => (3..6).for_each(|i| a[i] *= 2.0),
        Use::MarkedCall => increment(&mut *a),
        Use::Push => a.extend_from_within(..),
        Use::Replace => *a = vec![0.5; N],
        Use::MacroRead => seen = fifth!(),
        Use::MacroWrite => fifth!() *= 2.0,
    }
    #[offload]
    for i in 0..a.len() {
        a[i] += 1.0;
    }
    seen
}

/// On top of the download at the end, the use moves so many bytes. Returns what it saw.
#[track_caller]
fn costs(up: usize, down: usize, host: Use) -> f64 {
    let case = || {
        let mut a = vec![OLD; N];
        (between(host, &mut a), a)
    };
    moves(up, down + ALL, case).0
}

#[test]
fn a_length_moves_nothing() {
    assert_eq!(costs(0, 0, Use::Length), 1000.0);
}

#[test]
fn an_index_fetches_its_elements() {
    assert_eq!(costs(0, ONE, Use::Index), 7.0);
    assert_eq!(costs(0, 2 * ONE, Use::NestedIndex), 503.0);
    assert_eq!(costs(0, 10 * ONE, Use::Range), 145.0);
    assert_eq!(costs(0, 2 * ONE, Use::Condition), 1.0);
    assert_eq!(costs(0, ONE, Use::Guard), 1.0);
}

#[test]
fn what_the_host_can_write_through_an_index_goes_up_again() {
    costs(ONE, 2 * ONE, Use::Assign);
    costs(ONE, ONE, Use::Update);
    costs(10 * ONE, 10 * ONE, Use::RangeMethod);
    assert_eq!(costs(ONE, ONE, Use::ElementBorrow), 7.0);
}

#[test]
fn any_other_shared_use_fetches_and_keeps_the_devices_copy() {
    assert_eq!(costs(0, ALL, Use::Iterate), 499_500.0);
    assert_eq!(costs(0, ALL, Use::HostLoop), 499_500.0);
    assert_eq!(costs(0, ALL, Use::Format), 10.0);
    costs(0, ALL, Use::Assert);
}

#[test]
fn a_helper_that_takes_a_shared_slice_is_a_shared_use() {
    assert_eq!(costs(0, ALL, Use::Helper), 499_500.0);
}

#[test]
fn any_other_mutable_use_makes_the_next_loop_upload_again() {
    costs(ALL, ALL, Use::Method);
    costs(ALL, ALL, Use::MutableLoop);
    costs(2 * ALL, 2 * ALL, Use::MarkedCall);
    costs(2 * ALL, 2 * ALL, Use::Push);
}

#[test]
fn closures_macros_and_assignments_see_and_leave_the_right_values() {
    let run = |host| {
        let (seen, a) = same(|| {
            let mut a = vec![OLD; 9];
            (between(host, &mut a), a)
        });
        (seen, a[5])
    };
    assert_eq!(run(Use::Closure), (12.0, 6.0));
    assert_eq!(run(Use::MutableClosure), (0.0, 11.0));
    assert_eq!(run(Use::MacroRead), (5.0, 6.0));
    assert_eq!(run(Use::MacroWrite), (0.0, 11.0));
    assert_eq!(run(Use::Replace), (0.0, 1.5));
}

#[offload]
fn conditions(a: &mut [f64], b: &mut [f64]) -> usize {
    let mut rounds = 0;
    while a[0] < 3.0 {
        rounds += 1;
        assert!(rounds < 10);
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
    }
    while let Some(0.0..4.0) = b.last() {
        rounds += 1;
        assert!(rounds < 10);
        #[offload]
        for i in 0..b.len() {
            b[i] += a[i];
        }
    }
    rounds
}

#[test]
fn a_while_condition_is_fresh_in_every_round() {
    // The first element of `a` comes down three times, and all of `b` twice.
    let rounds = moves(2 * ALL, 3 * ALL + 2 * ONE, || {
        conditions(&mut [0.0; N], &mut [0.0; N])
    });
    assert_eq!(rounds, 5);
}

#[offload]
fn self_bounded(a: &mut [f64], b: &mut [f64]) {
    for i in 0..a.len() {
        a[i] = 3.0;
    }
    for i in 0..a[1] as usize {
        b[i] = a[0];
    }
}

#[test]
fn a_header_reads_what_the_loop_before_it_wrote() {
    let b = same(|| filled(OLD, 4, |b| self_bounded(&mut [0.0; 2], b)));
    assert_eq!(b, [3.0, 3.0, 3.0, OLD]);
}

#[offload]
fn with_a_local(x: &[f64], y: &mut [f64]) {
    let mut squares = vec![0.0; x.len()];
    for i in 0..x.len() {
        squares[i] = x[i] * x[i];
    }
    // Fused, the loops would have nothing to hand over.
    assert_eq!(squares.len(), y.len());
    for i in 0..x.len() {
        y[i] = squares[i] + x[i];
    }
}

#[test]
fn a_local_vec_ends_without_a_download_and_an_input_goes_up_once() {
    moves(ALL, ALL, || {
        filled(OLD, N, |y| with_a_local(&ramp(0, N), y))
    });
}
