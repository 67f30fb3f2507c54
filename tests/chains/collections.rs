//! Loops that push, and the chains that make or extend a `Vec`.

use crate::harness::*;
use crate::{LEN, agree};
use hetacc::{Array, Device, offload};
use rayon::prelude::*;
use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
#[allow(dead_code, reason = "it is compared by its `Debug`")]
struct Padded(u8, usize);

#[derive(Debug, Default)]
struct Lists {
    all: Vec<Padded>,
    odd: Vec<i32>,
}

impl Lists {
    fn note(&mut self, x: i32) {
        self.all.push(Padded(x as u8, self.odd.len()));
        if x % 2 != 0 {
            self.odd.push(x);
        }
    }
}

twice! {
    pub(super) fn gather(x: &[i32]) -> (Vec<(usize, f32)>, Vec<i32>) {
        let all = (0..x.len()).into_par_iter().map(|i| (i, x[i] as f32 / 3.0)).collect();
        (all, x.iter().filter(|&&x| x > 0).map(|x| x / 2).collect())
    }

    pub(super) fn split(x: &[i32], mut more: Vec<i32>) -> [Vec<i32>; 5] {
        let (low, high) = x.iter().partition(|&&x| x < 100);
        let (quotients, rests) = x.par_iter().map(|x| (x / 10, x % 10)).unzip();
        more.extend(x.iter().filter(|&&x| x % 3 == 0));
        [low, high, quotients, rests, more]
    }

    pub(super) fn table(rows: usize, columns: usize, mut out: Vec<usize>) -> Vec<usize> {
        for i in 0..rows {
            for j in 0..columns {
                out.push(i * j);
                out.push(out.len());
            }
        }
        out
    }

    pub(super) fn repeat(x: &[i32], most: u32) -> Vec<u32> {
        x.iter().flat_map(|x| 0..x.unsigned_abs() % most).collect()
    }

    pub(super) fn note_all(x: &[i32], mut lists: Lists) -> Lists {
        for &x in x {
            lists.note(x);
        }
        lists
    }

    pub(super) fn between_loops(mut x: Vec<i32>, from: &[i32]) -> Vec<i32> {
        for x in x.iter_mut() {
            *x += 1;
        }
        for &new in from {
            x.push(1000 / new);
        }
        for x in x.iter_mut() {
            *x *= 2;
        }
        x
    }

    pub(super) fn with_other_uses(x: &mut [i32]) -> Vec<i32> {
        x.iter_mut().for_each(|x| *x %= 50);
        let mut out = vec![0];
        x.iter().for_each(|&x| out.push(out[0] + x));
        x.iter().for_each(|&x| out.insert(1, x));
        x.iter().for_each(|&x| { out.pop(); out.push(x); });
        out
    }
}

#[test]
fn collected_items_keep_their_order() {
    agree!(2, gather(&integers(LEN, 5)));
    for device in devices() {
        assert_eq!(device.run(|| marked::gather(&[])), (Vec::new(), Vec::new()));
    }
}

#[test]
fn a_chain_may_fill_two_vecs_or_extend_one() {
    agree!(3, split(&integers(LEN, 1), vec![7; 5]));
}

#[test]
fn a_nest_pushes_after_what_is_there() {
    agree!(1, table(37, 23, vec![1, 2, 3]));
    agree!(1, table(37, 23, Vec::with_capacity(5000)));
}

#[test]
fn an_item_may_give_any_number_of_elements() {
    agree!(1, repeat(&integers(LEN, 2), 3));
    // These are more than the first guess has room for.
    agree!(1, repeat(&integers(LEN, 2), 40));
}

#[test]
fn a_method_may_push_onto_fields() {
    agree!(1, note_all(&integers(LEN, 3), Lists::default()));
}

#[test]
fn a_vec_may_grow_between_two_loops_that_use_it() {
    agree!(3, between_loops(integers(LEN, 4), &[3; LEN]));
}

#[test]
fn a_vec_with_any_other_use_in_the_loop_stays_on_the_host() {
    agree!(1, with_other_uses(&mut integers(LEN, 5)));
}

#[offload]
fn divide(x: &[i32], out: &mut Vec<i32>) {
    for &x in x {
        if x != 1 {
            out.push(1000 / x);
        }
    }
}

#[test]
fn the_pushes_before_a_panic_are_there() {
    let mut x = vec![2; LEN];
    (x[5], x[2000]) = (1, 0);
    for device in devices() {
        let mut out = vec![9];
        assert!(catch_unwind(AssertUnwindSafe(|| device.run(|| divide(&x, &mut out)))).is_err());
        assert_eq!((out.len(), out[1999]), (2000, 500), "on {device}");
    }
}

#[offload]
fn positive(x: &Array<i32>) -> Vec<i32> {
    x.iter().copied().filter(|&x| x > 900).collect()
}

#[test]
fn a_filter_moves_and_keeps_only_its_result() {
    let x = Array::from(integers(LEN, 6));
    Device::EMULATED.run(|| x.upload());
    let (kept, report) = run_on(&Device::EMULATED, || positive(&x));
    assert!((1..LEN / 2).contains(&kept.len()) && kept.capacity() == kept.len());
    assert_eq!(
        (report.bytes_to_device, report.bytes_to_host),
        (0, 4 * kept.len() as u64)
    );
}
