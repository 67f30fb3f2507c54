//! Host code cannot tell an `Array` whose elements are on a device from a `Vec`.

use crate::support::*;
use hetacc::{Array, offload};
use std::borrow::{Borrow, BorrowMut};
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::ops::Bound;

/// Each expression gives the same for both, and so does a loop after it.
macro_rules! acts_alike {
    ($a:ident: $($expression:expr),+ $(,)?) => {$({
        let mut $a = ramp(0, 9);
        let seen = format!("{:?}", $expression);
        let after: Vec<_> = $a.iter().map(|value| value + 1.0).collect();
        everywhere(|| {
            let mut $a = resident(9);
            assert_eq!(format!("{:?}", $expression), seen);
            increment(&mut $a);
            assert_eq!($a, after);
        });
        $a.clear();
    })+};
}

/// Each expression panics in the same words and on the same line, and the array survives.
macro_rules! panics_alike {
    ($a:ident: $($expression:expr),+ $(,)?) => {$({
        let mut $a = ramp(0, 9);
        let (expected, _) = catch(|| $expression);
        everywhere(|| {
            let mut $a = resident(9);
            assert_eq!(catch(|| $expression).0, expected);
            increment(&mut $a);
            assert_eq!($a, ramp(1, 9));
        });
        $a.clear();
    })+};
}

#[test]
fn it_reads_like_a_vec() {
    acts_alike!(a:
        a,
        format!("{a:#5.1?}"),
        (a.first(), a.get(8), a.get(9)),
        &a[(Bound::Excluded(2), Bound::Included(4))],
        IntoIterator::into_iter(&a).rev().collect::<Vec<_>>(),
        a.clone().into_iter().skip(2).collect::<Vec<_>>(),
        AsRef::<[f64]>::as_ref(&a),
        Borrow::<[f64]>::borrow(&a),
        a.partial_cmp(&vec![0.0, 1.0, 1.5].into_iter().collect()),
    );
}

#[test]
fn it_changes_like_a_vec() {
    acts_alike!(a:
        a.clear(),
        a.truncate(20),
        a.resize(4, 0.5),
        a.extend(&[0.5, 0.25]),
        a.extend_from_slice(&[0.5; 100]),
        (a.pop(), a.push(0.5), a.pop(), a.pop()),
        a.swap(0, 8),
        a.sort_by(|x, y| y.total_cmp(x)),
        a.copy_from_slice(&[0.5; 9]),
        a.split_at_mut(4).1.fill(0.5),
        IntoIterator::into_iter(&mut a).for_each(|value| *value *= 2.0),
        AsMut::<[f64]>::as_mut(&mut a).reverse(),
        BorrowMut::<[f64]>::borrow_mut(&mut a).rotate_left(2),
    );
}

#[test]
fn it_panics_like_a_vec() {
    let (low, high) = (2, 5);
    panics_alike!(a:
        a[9],
        a[usize::MAX] = 0.0,
        a[5..10].len(),
        a[10..].len(),
        a[high..low].len(),
        a[..=usize::MAX].len(),
        a[..=9].reverse(),
    );
}

#[test]
fn a_copy_of_another_length_panics_and_changes_nothing() {
    everywhere(|| {
        let (mut a, b) = (resident(9), resident(8));
        let (panic, _) = catch(|| a.copy_from_slice(&b));
        assert!(
            panic.message.contains("(8)") && panic.message.contains("(9)"),
            "{panic:?}"
        );
        assert_eq!(panic.file, file!());
        assert_eq!(a, ramp(0, 9));
    });
}

#[test]
fn it_converts_from_and_to_the_usual_types() {
    let values = [1.0, 2.0];
    let sources = || -> [Array<f64>; 5] {
        let boxed: Box<[f64]> = values.into();
        let collected = values.into_iter().collect();
        [
            values.into(),
            values[..].into(),
            values.to_vec().into(),
            boxed.into(),
            collected,
        ]
    };
    let incremented = |mut a: Array<f64>| {
        increment(&mut a);
        Vec::from(a)
    };
    assert_eq!(same(|| sources().map(incremented)), [[2.0, 3.0]; 5]);
}

#[test]
fn it_compares_with_the_usual_types_on_either_side() {
    everywhere(|| {
        for (other, is_equal) in [([0.0, 1.0], true), ([OLD; 2], false)] {
            let a = || resident(2);
            let answers = [
                a() == other,
                a() == other[..],
                a() == other.as_slice(),
                a() == other.to_vec(),
                other == a(),
                other[..] == a(),
                other.to_vec() == a(),
            ];
            assert_eq!(answers, [is_equal; 7]);
        }
    });
}

#[offload]
fn squares(len: usize) -> Array<usize> {
    let mut squares = Array::from(vec![0; len]);
    for i in 0..len {
        squares[i] = i * i;
    }
    squares
}

#[test]
fn it_hashes_and_sorts_like_its_slice() {
    everywhere(|| {
        let hasher = RandomState::new();
        assert_eq!(
            hasher.hash_one(squares(3)),
            hasher.hash_one(vec![0usize, 1, 4])
        );
        assert!(HashSet::from([squares(3)]).contains(&[0, 1, 4][..]));
        assert!(squares(3).cmp(&[0, 1, 3].into()).is_gt());
    });
}

#[test]
fn an_empty_array_is_an_array_too() {
    let grown = moves(ONE, 0, || {
        let mut a = Array::default();
        increment(&mut a);
        a.fill(1.0);
        a.upload();
        assert_eq!(dot(&a.clone(), &Array::new()), 0.0);
        a.push(1.0);
        increment(&mut a);
        a
    });
    assert_eq!(grown, [2.0]);
}
