//! A closure uses what it captures, which can be more than it names.

use crate::support::*;
use hetacc::offload;

struct Named {
    values: Vec<f64>,
    name: String,
}

/// Returns a `Vec` that has probably taken the place of one that a closure freed.
#[offload]
fn freed_by_a_closure(values: Vec<f64>, way: usize) -> Vec<f64> {
    let name = String::new();
    let mut owner = Box::new(Named { values, name });
    for _ in 0..2 {
        #[offload]
        for i in 0..N {
            owner.values[i] += 1.0;
        }
    }
    match way {
        0 => drop(move || owner.values.len()),
        1 => drop(move || owner.name.len()),
        2 => drop(async move { owner.name.len() }),
        _ => drop(|| owner.name),
    }
    std::iter::repeat_n(OLD, N).collect()
}

#[test]
fn a_closure_may_take_and_free_an_array_that_it_does_not_read() {
    for way in 0..4 {
        let successor = moves(ALL, ALL, || freed_by_a_closure(vec![0.0; N], way));
        assert_eq!(successor, [OLD; N], "way {way}");
    }
}

#[offload]
fn lender_freed_by_a_closure(mut values: Vec<f64>) -> Vec<f64> {
    let part = &mut values[..];
    for _ in 0..2 {
        #[offload]
        for i in 0..N {
            part[i] += 1.0;
        }
    }
    drop(move || values.len());
    std::iter::repeat_n(OLD, N).collect()
}

#[test]
fn a_closure_may_take_and_free_the_parent_of_a_borrow() {
    assert_eq!(same(|| lender_freed_by_a_closure(vec![0.0; N])), [OLD; N]);
}

impl Named {
    #[offload]
    fn beside_closures(&mut self) -> usize {
        let mut total = 0;
        for _ in 0..3 {
            #[offload]
            for i in 0..N {
                self.values[i] += 1.0;
            }
            total += (0..2).map(|k| k * self.name.len()).sum::<usize>();
            total += (0..2).map(|k| k * self.values.len()).sum::<usize>();
        }
        total
    }
}

#[test]
fn a_closure_that_borrows_a_length_or_another_field_moves_nothing() {
    let named = || Named {
        values: vec![0.0; N],
        name: String::from("a"),
    };
    assert_eq!(moves(ALL, ALL, || named().beside_closures()), 3 + 3 * N);
}

#[offload]
fn read_through_a_closure(table: &mut [f64], out: &mut [f64]) {
    for _ in 0..3 {
        let at = |i: usize| table[i];
        #[offload]
        for i in 0..out.len() {
            out[i] += at(i);
        }
        table[0] += 1.0;
        block_on(async { table[1] += 2.0 });
    }
}

#[test]
fn a_loop_that_reads_only_through_a_closure_sees_the_hosts_writes() {
    let run = || filled(0.0, 2, |out| read_through_a_closure(&mut [0.0; 2], out));
    assert_eq!(same(run), [3.0, 6.0]);
}

#[offload]
fn changed_in_a_future(a: &mut [f64]) {
    for _ in 0..2 {
        #[offload]
        for i in 0..a.len() {
            a[i] += 1.0;
        }
        block_on(async { a[0] *= 10.0 });
    }
}

#[test]
fn an_async_block_is_a_closure_too() {
    assert_eq!(same(|| filled(0.0, 2, changed_in_a_future)), [110.0, 2.0]);
}
