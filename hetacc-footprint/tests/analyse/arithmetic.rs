//! Wrapping, values that do not exist, and the ends of the integer types.

use hetacc_footprint::{
    Extent, Footprint, Integer, Operator, Ranges, Relation, Undefined, analyse,
};

use crate::builder::{Builder, I64, U8, USIZE, footprint};
use crate::patterns::{LENGTHS, SIDES};

const U128: Integer = Integer {
    bits: 128,
    signed: false,
};

fn outcome(write: impl FnOnce(&Builder)) -> Result<Footprint, Undefined> {
    let builder = Builder::default();
    write(&builder);
    builder.with_model(analyse)
}

#[test]
fn counts_round_up_and_outputs_are_evaluated() {
    let footprint = footprint(|b| {
        b.parallel_by(-3, 7, 3);
        b.parallel_by(0, 9, 3);
        b.output(b.input(-7).cast(I64) / 2);
    });
    assert_eq!(
        (footprint.counts, footprint.outputs),
        (vec![4, 3], vec![-3])
    );
}

#[test]
fn an_empty_nest_touches_nothing() {
    let footprint = footprint(|b| {
        for end in [1 << 60, 1 << 60, -5] {
            b.parallel(0, end);
        }
        b.update(b.array(1), 7);
    });
    assert_eq!((footprint.depth, footprint.in_bounds), (3, true));
    assert_eq!(footprint.arrays, [Extent::default()]);
}

#[test]
fn a_nest_without_a_value_is_undefined() {
    let nests: [fn(&Builder); 7] = [
        |b| _ = b.parallel_by(0, 10, 0),
        |b| _ = b.parallel_by(0, 10, -1),
        |b| _ = b.parallel(0, b.input(1) / 0),
        |b| _ = b.parallel(0, 1 << 64),
        |b| _ = [b.parallel(0, 1 << 32), b.parallel(0, 1 << 32)],
        |b| _ = (b.parallel(0, 1), b.array(-1)),
        |b| _ = (b.parallel(0, 1), b.output(b.input(-1).cast(U128))),
    ];
    for (at, nest) in nests.into_iter().enumerate() {
        assert_eq!(outcome(nest), Err(Undefined), "nest {at}");
    }
}

#[test]
fn a_bound_wraps_as_in_the_program() {
    let footprint = footprint(|b| _ = b.parallel(0, (b.input(0) - 1).cast(U8)));
    assert_eq!(footprint.counts, [255]);
}

#[test]
fn a_guard_makes_a_subtraction_exact() {
    for n in LENGTHS {
        for relation in [None, Some(Relation::Less), Some(Relation::NotEqual)] {
            let footprint = footprint(|b| {
                let i = b.parallel(0, b.input(n));
                let before = i - 1;
                b.guard(before, Relation::NotEqual, n);
                relation
                    .into_iter()
                    .for_each(|relation| b.guard(0, relation, i));
                b.write(b.array(n), before);
            });
            let exact = relation.is_some();
            assert_eq!(
                (footprint.depth, footprint.in_bounds),
                (usize::from(exact), exact)
            );
            assert_eq!(
                footprint.arrays[0].written.hull(),
                0..n as usize - usize::from(exact)
            );
        }
    }
}

#[test]
fn clamped_neighbours_are_in_bounds() {
    for n in SIDES {
        let footprint = footprint(|b| {
            let a = b.array(n);
            let i = b.parallel(0, b.input(n));
            b.read(a, i.apply(Operator::Max, 1) - 1);
            b.read(a, (i + 1).apply(Operator::Min, n - 1));
            b.read(
                a,
                (i.cast(I64) - 1).apply(Operator::RemEuclid, n).cast(USIZE),
            );
            b.read(a, i - i.apply(Operator::Min, 2));
        });
        assert!(footprint.in_bounds);
    }
}

#[test]
fn a_narrow_cast_races_once_it_wraps() {
    for (n, fits) in [(256, true), (257, false)] {
        let footprint = footprint(|b| b.write(b.array(1000), b.parallel(0, n).cast(U8)));
        assert_eq!(
            (footprint.depth, footprint.in_bounds),
            (usize::from(fits), fits)
        );
        assert_eq!(footprint.arrays[0].written, (0..256).into());
    }
}

#[test]
fn an_index_without_a_value_is_unknown() {
    for (operator, operand) in [
        (Operator::Div, 0),
        (Operator::Rem, 0),
        (Operator::Shl, 128),
        (Operator::Shr, -1),
    ] {
        let footprint =
            footprint(|b| b.write(b.array(50), b.parallel(0, 5).apply(operator, operand)));
        assert_eq!((footprint.depth, footprint.in_bounds), (0, false));
        assert_eq!(footprint.arrays[0].written, (0..50).into());
    }
}

#[test]
fn the_upper_half_of_u128_is_unknown() {
    let footprint = footprint(|b| {
        let i = b.parallel(0, 1000);
        b.guard(i, Relation::Less, b.input(-1).cast(U128));
        b.write(b.array(1000), i);
    });
    assert_eq!(
        footprint.arrays[0],
        Extent {
            read: Ranges::new(),
            written: (0..1000).into(),
            replaced: Ranges::new()
        }
    );
}

#[test]
fn lengths_may_exceed_the_address_space() {
    let footprint = footprint(|b| {
        let i = b.parallel(0, i128::from(u64::MAX)).cast(U128);
        b.write(b.array(i128::MAX), i * (1 << 60) + b.serial(0, 1 << 60));
    });
    assert_eq!((footprint.depth, footprint.in_bounds), (1, true));
    assert_eq!(footprint.arrays[0].written, (0..usize::MAX).into());
}

#[test]
fn a_very_deep_index_is_unknown() {
    let footprint = footprint(|b| {
        let index = (0..3000).fold(b.parallel(0, 1000), |index, _| index + 1);
        b.write(b.array(4000), index);
    });
    assert_eq!((footprint.depth, footprint.in_bounds), (0, false));
}
