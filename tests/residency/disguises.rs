//! The host gets fresh data also where its use does not look like one.

use crate::support::*;
use hetacc::offload;
use std::sync::Mutex;

#[offload]
fn within_one_expression(a: &mut [f64]) -> [f64; 3] {
    #[offload]
    for i in 0..a.len() {
        a[i] = 1.0;
    }
    let seen = [
        a.iter().sum(),
        {
            #[offload]
            for i in 0..a.len() {
                a[i] += 1.0;
            }
            a[0]
        },
        a.iter().sum(),
    ];
    a[1] += {
        #[offload]
        for i in 0..a.len() {
            a[i] *= 10.0;
        }
        0.5
    };
    seen
}

#[test]
fn operands_before_and_after_a_loop_see_their_own_moment() {
    let found = same(|| {
        let mut a = [OLD; 2];
        (within_one_expression(&mut a), a)
    });
    assert_eq!(found, ([2.0, 2.0, 4.0], [20.0, 20.5]));
}

#[offload]
fn through_parts(points: &mut [[f64; 2]], way: usize) -> f64 {
    let mut seen = 0.0;
    for _ in 0..2 {
        #[offload]
        for i in 0..points.len() {
            points[i][0] += 1.0;
        }
        match (way, points.len()) {
            (0, _) => points[1][1] = points[0][0],
            (1, _) => points[1].reverse(),
            (2, _) => [points[1][0], seen] = [seen, points[0][0]],
            (3, _) => {
                let [ref mut x, _] = points[1];
                *x *= 10.0;
            }
            (4, _) if let [_, [x, y]] = points => *y += *x,
            _ => seen = format!("{:1$}", "", points[0][0] as usize).len() as f64,
        }
    }
    seen
}

#[test]
fn patterns_and_parts_of_an_element_are_uses() {
    let expected = [
        (0.0, [2.0, 2.0]),
        (0.0, [1.0, 1.0]),
        (2.0, [1.0, 0.0]),
        (0.0, [110.0, 0.0]),
        (0.0, [2.0, 3.0]),
        (2.0, [2.0, 0.0]),
    ];
    for (way, expected) in expected.into_iter().enumerate() {
        let found = same(|| {
            let mut points = [[0.0; 2]; 2];
            (through_parts(&mut points, way), points[1])
        });
        assert_eq!(found, expected, "way {way}");
    }
}

mod own_macros {
    use hetacc::offload;

    /// It has the name of one that only reads.
    macro_rules! assert {
        ($place:expr) => {
            $place *= 10.0
        };
    }

    #[offload]
    pub(super) fn asserts(a: &mut [f64]) {
        for _ in 0..2 {
            #[offload]
            for i in 0..a.len() {
                a[i] += 1.0;
            }
            assert!(a[0]);
        }
    }
}

#[test]
fn a_users_macro_may_have_the_name_of_one_of_stds() {
    assert_eq!(same(|| filled(0.0, 2, own_macros::asserts)), [110.0, 2.0]);
}

#[offload]
fn lent_in_a_roundabout_way(v: &mut [f64]) -> f64 {
    let mut pile = Vec::new();
    let mut put = |part| pile.push(part);
    put(&mut v[..]);
    let part = pile.pop().unwrap();
    for _ in 0..2 {
        #[offload]
        for i in 0..part.len() {
            part[i] += 1.0;
        }
    }
    v[0]
}

#[test]
fn a_borrow_may_come_out_of_a_collection() {
    assert_eq!(same(|| lent_in_a_roundabout_way(&mut [0.0; 2])), 2.0);
}

#[offload]
fn unlocks_early(locked: &Mutex<Vec<f64>>, is_temporary: bool) -> f64 {
    if !is_temporary {
        let mut guard = locked.lock().unwrap();
        let cells = guard.as_mut_slice();
        for _ in 0..2 {
            #[offload]
            for i in 0..cells.len() {
                cells[i] += 1.0;
            }
        }
        drop(guard);
        return locked.lock().unwrap()[0];
    } else if let Some(cells) = locked.lock().unwrap().get_mut(..) {
        for _ in 0..2 {
            #[offload]
            for i in 0..cells.len() {
                cells[i] += 1.0;
            }
        }
    }
    locked.lock().unwrap()[0]
}

#[test]
fn a_borrow_comes_home_before_its_lock_is_released() {
    for is_temporary in [false, true] {
        let run = || unlocks_early(&Mutex::new(vec![0.0; N]), is_temporary);
        assert_eq!(moves(ALL, ALL, run), 2.0);
    }
}

#[offload]
fn replaced_owner(mut owner: Box<(Vec<f64>, u8)>) -> Vec<Vec<f64>> {
    let mut retired = Vec::new();
    for round in 0..3 {
        #[offload]
        for i in 0..owner.0.len() {
            owner.0[i] += 1.0;
        }
        if round == 0 {
            retired.push(std::mem::take(&mut owner).0);
            owner.0.push(10.0);
        } else if round == 1 {
            drop(std::mem::replace(&mut owner, Box::new((vec![20.0; 2], 0))));
        }
    }
    retired.push(owner.0);
    retired
}

#[test]
fn the_box_around_a_field_may_be_taken_or_replaced() {
    let retired = same(|| replaced_owner(Box::new((vec![0.0; 2], 0))));
    assert_eq!(retired, [[1.0; 2], [21.0; 2]]);
}
