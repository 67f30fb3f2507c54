//! A local borrow and what it is borrowed from are one array.

use crate::support::*;
use hetacc::{Array, offload};

#[offload]
fn reborrowed(v: &mut [f64]) -> f64 {
    #[offload]
    for i in 0..v.len() {
        v[i] = i as f64;
    }
    let tail = &mut v[1..];
    #[offload]
    for i in 0..tail.len() {
        tail[i] *= 10.0;
    }
    let seen = v[2];
    #[offload]
    for i in 0..v.len() {
        v[i] += 1.0;
    }
    seen
}

#[test]
fn a_reborrow_sees_its_parents_loops_and_the_parent_sees_the_reborrows() {
    let found = same(|| {
        let mut v = [OLD; 3];
        (reborrowed(&mut v), v)
    });
    assert_eq!(found, (20.0, [1.0, 11.0, 21.0]));
}

#[offload]
fn halves(mut v: Vec<f64>) -> Vec<f64> {
    let (front, back) = v.split_at_mut(N / 2);
    for _ in 0..5 {
        #[offload]
        for i in 0..N / 2 {
            front[i] += 1.0;
            back[i] += front[i];
        }
    }
    v
}

#[test]
fn the_parts_of_a_split_stay_until_their_parent_is_used() {
    let v = moves(ALL, ALL, || halves(vec![0.0; N]));
    assert_eq!((v[0], v[N - 1]), (5.0, 15.0));
}

struct Wave {
    height: Vec<f64>,
    speed: Vec<f64>,
}

impl Wave {
    #[offload]
    fn run(&mut self) -> f64 {
        let Wave { height, speed } = self;
        for _ in 0..3 {
            #[offload]
            for i in 0..height.len() {
                height[i] += speed[i];
            }
        }
        self.height[0]
    }
}

#[test]
fn fields_of_a_destructured_self_stay_until_self_is_used() {
    let wave = || Wave {
        height: vec![0.0; N],
        speed: vec![2.0; N],
    };
    assert_eq!(moves(2 * ALL, ALL, || wave().run()), 6.0);
}

#[offload]
fn redirected(outer: &mut [f64]) -> f64 {
    let mut target = &mut *outer;
    #[offload]
    for i in 0..target.len() {
        target[i] += 1.0;
    }
    {
        let mut inner = vec![10.0; N];
        target = &mut inner[..];
        #[offload]
        for i in 0..target.len() {
            target[i] += 2.0;
        }
    }
    // It takes the place of `inner`, where a late download would land.
    let successor = vec![0.0; N];
    #[offload]
    for i in 0..outer.len() {
        outer[i] += successor[i];
    }
    successor.iter().sum()
}

#[test]
fn a_borrow_that_was_pointed_at_a_shorter_lived_vec_writes_nothing_after_its_end() {
    let found = same(|| {
        let mut outer = vec![0.0; N];
        (redirected(&mut outer), outer)
    });
    assert_eq!(found, (0.0, vec![1.0; N]));
}

#[offload]
fn shared_borrow(v: &mut [f64], out: &mut [f64]) {
    for round in 0..2 {
        #[offload]
        for i in 0..v.len() {
            v[i] += 1.0;
        }
        let window = &v[round..];
        #[offload]
        for i in 0..out.len() {
            out[i] += window[i];
        }
    }
}

#[test]
fn a_shared_borrow_is_fresh_each_time_that_it_is_made() {
    assert_eq!(
        same(|| filled(0.0, 2, |out| shared_borrow(&mut [0.0, 10.0, 20.0], out))),
        [13.0, 33.0]
    );
}

#[offload]
fn each_row(rows: &mut [Vec<f64>], flat: &mut [f64]) -> f64 {
    for row in rows
        .iter_mut()
        .map(Vec::as_mut_slice)
        .chain(flat.chunks_mut(2))
    {
        #[offload]
        for i in 0..row.len() {
            row[i] += 1.0;
        }
    }
    rows[1][0] + flat[2]
}

#[test]
fn borrows_from_an_iterator_all_come_home() {
    let found = same(|| {
        let (mut rows, mut flat) = ([vec![0.0], vec![10.0]], [20.0, 30.0, 40.0]);
        (each_row(&mut rows, &mut flat), rows.concat(), flat)
    });
    assert_eq!(found, (52.0, vec![1.0, 11.0], [21.0, 31.0, 41.0]));
}

/// Sums its slice when it is dropped.
struct Audit<'a>(&'a mut [f64], &'a mut f64);

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        *self.1 = self.0.iter().sum();
    }
}

#[offload]
fn audited(v: &mut [f64], sum: &mut f64) {
    let audit = Audit(v, sum);
    let borrowed = &mut *audit.0;
    for _ in 0..2 {
        #[offload]
        for i in 0..borrowed.len() {
            borrowed[i] += 1.0;
        }
    }
}

#[test]
fn the_destructor_of_a_parent_sees_what_its_borrow_was_given() {
    assert_eq!(
        same(|| filled(OLD, 1, |sum| audited(&mut [0.0; 3], &mut sum[0]))),
        [6.0]
    );
}

#[offload]
fn slice_of_an_array(array: &mut Array<f64>) -> f64 {
    let slice = &mut array[..];
    for _ in 0..2 {
        #[offload]
        for i in 0..slice.len() {
            slice[i] += 1.0;
        }
    }
    #[offload]
    for i in 0..array.len() {
        array[i] *= 2.0;
    }
    array[1]
}

#[test]
fn a_slice_of_an_array_comes_home_before_a_loop_uses_the_array() {
    assert_eq!(same(|| slice_of_an_array(&mut resident(3))), 6.0);
}

#[offload]
fn lends_its_result(v: &mut [f64]) -> &[f64] {
    let part = v.split_at_mut(1).1;
    for i in 0..part.len() {
        part[i] = 1.0;
    }
    for i in 0..part.len() {
        part[i] += 1.0;
    }
    part
}

#[test]
fn a_returned_borrow_is_fresh() {
    assert_eq!(
        moves(0, 2 * ONE, || lends_its_result(&mut [OLD; 3]).to_vec()),
        [2.0; 2]
    );
}
