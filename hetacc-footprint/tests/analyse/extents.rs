//! Extents are tight, and an array counts as overwritten exactly when it is.

use std::ops::Range;

use hetacc_footprint::{Extent, Operator, Ranges, Relation, extents};

use crate::builder::{Builder, footprint};
use crate::patterns::{LENGTHS, SIDES};

#[track_caller]
fn expect_written(written: Range<i128>, overwritten: bool, write: impl FnOnce(&Builder)) {
    let written = written.start as usize..written.end as usize;
    assert_eq!(
        footprint(write).arrays[0],
        only_written(written, overwritten)
    );
}

fn only_written(written: Range<usize>, overwritten: bool) -> Extent {
    Extent {
        read: Ranges::new(),
        written: written.clone().into(),
        replaced: overwritten.then_some(written).into_iter().collect(),
    }
}

#[test]
fn maps_forwards_and_backwards() {
    for n in LENGTHS {
        expect_written(2..n, true, |b| {
            b.write(b.array(n + 5), b.parallel(2, b.input(n)))
        });
        expect_written(0..n, true, |b| {
            b.write(b.array(n), b.input(n - 1) - b.parallel(0, n))
        });
    }
}

#[test]
fn full_nests_in_any_order() {
    for n in [2i128, 3, 1000, 1 << 15] {
        for first in 0..4 {
            expect_written(0..n.pow(4), true, |b| {
                let mut levels = [
                    b.parallel(0, n),
                    b.parallel(0, n),
                    b.serial(0, n),
                    b.serial(0, n),
                ];
                levels.swap(0, first);
                let [l, k, j, i] = levels;
                b.write(
                    b.array(n.pow(4)),
                    ((l * n + k) * n + (b.input(n - 1) - j)) * n + i,
                );
            });
        }
    }
}

#[test]
fn gaps_are_not_overwritten() {
    for n in SIDES {
        expect_written(n + 1..n * n - n - 1, false, |b| {
            b.write(
                b.array(n * n),
                b.parallel(1, b.input(n - 1)) * n + b.parallel(1, n - 1),
            );
        });
        expect_written(0..2 * n - 1, false, |b| {
            b.write(b.array(2 * n), b.parallel(0, b.input(n)) * 2)
        });
    }
}

#[test]
fn writes_that_fill_each_others_gaps() {
    for n in SIDES {
        for (stride, gap, dense) in [(1, n, true), (3, 1, true), (4, 1, false)] {
            expect_written(0..(n - 1) * stride + 2 * gap + 1, dense, |b| {
                let f = b.array(4 * n);
                let p = b.parallel(0, b.input(n));
                [2, 0, 1]
                    .into_iter()
                    .for_each(|plane| b.write(f, p * stride + plane * gap));
            });
        }
        expect_written(0..4 * n * n, true, |b| {
            let u = b.array(4 * n * n);
            let j = b.parallel(0, b.input(n));
            let i = b.parallel(0, n);
            (0..4)
                .for_each(|corner| b.write(u, (j * 2 + corner / 2) * (2 * n) + i * 2 + corner % 2));
        });
    }
}

#[test]
fn chunks_whose_last_is_short() {
    for (n, size) in LENGTHS
        .into_iter()
        .flat_map(|n| [1, 3, 256].map(|size| (n, size)))
    {
        let chunks = |b: &Builder| {
            let start = b.parallel_by(0, b.input(n), size);
            let length = (b.input(n) - start).apply(Operator::Min, size);
            b.write(b.array(n + 7), start + b.serial(0, length));
        };
        expect_written(0..n, true, chunks);
        let footprint = footprint(chunks);
        assert_eq!((footprint.depth, footprint.in_bounds), (1, true));
    }
}

#[test]
fn quotient_and_remainder_rejoin() {
    for w in SIDES {
        expect_written(0..3 * w + 1, true, |b| {
            let i = b.parallel(0, b.input(3 * w + 1));
            b.write(b.array(4 * w), i / w * w + i % w);
        });
    }
}

#[test]
fn guards_narrow_the_extent() {
    for n in SIDES {
        expect_written(0..n * n - 2, true, |b| {
            let at = b.parallel(0, b.input(n)) * n + b.parallel(0, n);
            b.guard(at, Relation::Less, n * n - 2);
            b.write(b.array(n * n), at);
        });
        expect_written(1..n * n - n, false, |b| {
            let i = b.parallel(0, b.input(n));
            b.write(b.array(n * n), i * n + b.serial(i + 1, n));
        });
        expect_written(0..n, false, |b| {
            let i = b.parallel(0, b.input(n));
            b.guard(i, Relation::NotEqual, 2);
            b.write(b.array(n), i);
        });
        expect_written(0..0, false, |b| {
            let i = b.parallel(0, b.input(n));
            b.guard(i, Relation::Equal, n);
            b.write(b.array(n), i);
        });
    }
}

#[test]
fn indices_out_of_bounds_touch_nothing() {
    let footprint = footprint(|b| {
        let a = b.array(10);
        let i = b.parallel(0, 20);
        b.read(a, i + 10);
        b.write(a, i + 4);
        b.update(b.array(0), i / 2);
    });
    assert_eq!((footprint.depth, footprint.in_bounds), (1, false));
    assert_eq!(footprint.arrays[0], only_written(4..10, true));
    assert_eq!(footprint.arrays[1], Extent::default());
}

#[test]
fn accesses_that_lie_apart_have_ranges_of_their_own() {
    let footprint = footprint(|b| {
        let a = b.array(100);
        let i = b.parallel(0, 10);
        b.write(a, i);
        b.write(a, i * 2 + 11);
        b.read(a, i + 50);
        b.read(a, i + 90);
    });
    let extent = &footprint.arrays[0];
    assert_eq!(extent.written, Ranges::from_iter([0..10, 11..30]));
    assert_eq!(extent.replaced, Ranges::from(0..10));
    assert_eq!(
        extent.needed(),
        Ranges::from_iter([11..30, 50..60, 90..100])
    );
}

#[test]
fn a_part_of_a_stencil_needs_its_rows_and_their_neighbours() {
    let b = &Builder::default();
    let at = b.parallel(1, b.input(99)) * 10 + b.parallel(0, 10);
    b.write(b.array(1000), at);
    let input = b.array(1000);
    b.read(input, at - 10);
    b.read(input, at + 10);
    b.with_model(|model, inputs| {
        let part = |outer| extents(model, inputs, outer).unwrap();
        assert_eq!(part(4..7)[0], only_written(50..80, true));
        assert_eq!(part(4..7)[1].read, Ranges::from(40..90));
        assert_eq!(
            part(97..200)[1].read,
            Ranges::from_iter([970..980, 990..1000])
        );
        for nothing in [0..0, 5..5, 98..99] {
            assert_eq!(part(nothing), [Extent::default(), Extent::default()]);
        }
    });
}

#[test]
fn inner_steps_are_those_of_the_longest_inner_nest() {
    let found = footprint(|b| {
        let i = b.parallel(0, b.input(5));
        b.block(|| _ = (b.serial(0, b.input(7)), b.serial_by(0, b.input(9), 3)));
        b.block(|| _ = (b.serial(0, b.input(20)), b.serial(0, i)));
    });
    assert_eq!(found.inner_steps, 21);
}
