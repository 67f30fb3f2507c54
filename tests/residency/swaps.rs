//! Swapping two resident arrays moves nothing, and a function that only looks like it is called.

use crate::support::*;
use hetacc::{Array, offload};
use std::mem;

#[offload]
fn ping_pong<'a>(mut from: &'a mut [f64], mut to: &'a mut [f64], steps: usize) {
    for _ in 0..steps {
        #[offload]
        for i in 0..from.len() {
            to[i] = from[i] + 1.0;
        }
        mem::swap(&mut from, &mut to);
    }
}

#[test]
fn swapped_slices_each_come_home_to_their_owner() {
    for (steps, expected) in [(4, [4.0, 3.0]), (5, [4.0, 5.0])] {
        let found = moves(ALL, 2 * ALL, || {
            let (mut a, mut b) = (vec![0.0; N], vec![OLD; N]);
            ping_pong(&mut a, &mut b, steps);
            [a[N - 1], b[0]]
        });
        assert_eq!(found, expected);
    }
}

#[offload]
fn fixed<const LEN: usize>(a: &mut [f64; LEN]) -> [f64; LEN] {
    let mut b = [OLD; LEN];
    for _ in 0..3 {
        #[offload(instances(LEN = 2, LEN = 100))]
        for i in 0..LEN {
            b[i] = a[i] + 1.0;
        }
        mem::swap(a, &mut b);
    }
    b
}

#[test]
fn fixed_arrays_swap_their_elements_and_not_their_addresses() {
    fn check<const LEN: usize>() {
        let found = same(|| {
            let mut a = [0.0; LEN];
            (fixed(&mut a), a)
        });
        assert_eq!(found, ([2.0; LEN], [3.0; LEN]));
    }
    check::<2>();
    check::<100>();
}

#[derive(Debug)]
struct Buffers {
    old: Vec<f64>,
    new: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Exchange {
    Swap,
    Renamed,
    Impostor,
    Outsider,
    Contents,
    Whole,
}

mod impostor {
    pub(super) fn swap(a: &mut Vec<f64>, b: &mut Vec<f64>) {
        b[0] *= 10.0;
        std::mem::swap(a, b);
    }
}

impl Buffers {
    #[offload]
    fn run(&mut self, exchange: Exchange, other: &mut Buffers) {
        for _ in 0..3 {
            #[offload]
            for i in 0..self.old.len() {
                self.new[i] = self.old[i] + 1.0;
            }
            match exchange {
                Exchange::Swap => std::mem::swap(&mut self.old, &mut self.new),
                Exchange::Renamed => {
                    use core::mem::swap;
                    swap(&mut self.new, &mut self.old);
                }
                Exchange::Impostor => {
                    use impostor as mem;
                    mem::swap(&mut self.old, &mut self.new);
                }
                Exchange::Outsider => mem::swap(&mut self.new, &mut other.new),
                Exchange::Contents => self.old.swap_with_slice(&mut self.new),
                Exchange::Whole => mem::swap(self, other),
            }
        }
    }
}

/// The first elements of both buffers, and of another pair.
fn exchanged(exchange: Exchange) -> [f64; 4] {
    let buffers = |start| Buffers {
        old: vec![start; N],
        new: vec![OLD; N],
    };
    let (mut ours, mut other) = (buffers(0.0), buffers(50.0));
    ours.run(exchange, &mut other);
    [ours.old[0], ours.new[0], other.old[0], other.new[0]]
}

#[test]
fn swapping_fields_moves_nothing_however_swap_is_spelt() {
    for exchange in [Exchange::Swap, Exchange::Renamed] {
        assert_eq!(
            moves(ALL, 2 * ALL, || exchanged(exchange)),
            [3.0, 2.0, 50.0, OLD]
        );
    }
}

#[test]
fn a_users_own_swap_gets_fresh_data_and_may_change_it() {
    assert_eq!(
        same(|| exchanged(Exchange::Impostor)),
        [1110.0, 110.0, 50.0, OLD]
    );
}

#[test]
fn an_array_may_be_swapped_with_one_that_no_loop_names() {
    assert_eq!(
        same(|| exchanged(Exchange::Outsider)),
        [0.0, 1.0, 50.0, 1.0]
    );
}

#[test]
fn contents_and_whole_structs_may_be_swapped() {
    assert_eq!(
        same(|| exchanged(Exchange::Contents)),
        [3.0, 2.0, 50.0, OLD]
    );
    assert_eq!(same(|| exchanged(Exchange::Whole)), [50.0, 51.0, 0.0, 1.0]);
}

#[offload]
fn swapped_into_a_local(kept: &mut Vec<f64>) {
    let mut local = vec![OLD; 2 * N];
    #[offload]
    for i in 0..kept.len() {
        kept[i] = -(i as f64);
    }
    #[offload]
    for i in 0..local.len() {
        local[i] = i as f64;
    }
    mem::swap(kept, &mut local);
}

#[test]
fn only_the_vec_that_ends_up_outside_is_downloaded() {
    let kept = moves(0, 2 * ALL, || {
        let mut kept = vec![OLD; N];
        swapped_into_a_local(&mut kept);
        kept
    });
    assert_eq!(kept, ramp(0, 2 * N));
}

#[offload]
fn arrays_in_a_region(a: &mut Array<f64>, b: &mut Array<f64>) {
    #[offload(data, copy(a, b))]
    for _ in 0..3 {
        #[offload(present(a))]
        for i in 0..N {
            b[i] = a[i] + 1.0;
        }
        mem::swap(a, b);
    }
}

#[test]
fn arrays_that_a_region_declares_may_be_swapped() {
    let found = moves(ALL, ONE, || {
        let (mut a, mut b) = (Array::from(vec![0.0; N]), Array::from(vec![OLD; N]));
        arrays_in_a_region(&mut a, &mut b);
        a[0]
    });
    assert_eq!(found, 3.0);
}

#[offload]
fn by_assignment(mut a: Vec<f64>, mut b: Vec<f64>) -> Vec<f64> {
    for _ in 0..3 {
        #[offload]
        for i in 0..N {
            b[i] = a[i] + 1.0;
        }
        (a, b) = (b, a);
    }
    a
}

#[offload]
fn borrows_by_assignment(x: &mut [f64], y: &mut [f64]) -> f64 {
    let (mut from, mut to) = (&mut x[..], &mut y[..]);
    for _ in 0..3 {
        #[offload]
        for i in 0..N {
            to[i] = from[i] + 1.0;
        }
        (from, to) = (to, from);
    }
    x[0] + y[0]
}

#[test]
fn an_assignment_of_a_pair_is_a_swap_too() {
    let run = || by_assignment(vec![0.0; N], vec![OLD; N]);
    assert_eq!(moves(ALL, ALL, run), [3.0; N]);
    let run = || borrows_by_assignment(&mut [0.0; N], &mut [OLD; N]);
    assert_eq!(moves(ALL, 2 * ALL, run), 5.0);
}

#[offload]
fn within_an_expression(mut a: Vec<f64>, mut b: Vec<f64>) -> ((), f64) {
    for _ in 0..2 {
        #[offload]
        for i in 0..N {
            b[i] = a[i] + 1.0;
        }
    }
    (mem::swap(&mut a, &mut b), a.iter().sum())
}

#[test]
fn an_operand_after_a_swap_sees_the_other_array() {
    let run = || within_an_expression(vec![0.0; N], vec![OLD; N]).1;
    assert_eq!(same(run), N as f64);
}
