//! Packed triangles, whose rows start at a square of a counter.

use hetacc_footprint::{Integer, Operator, Relation, extents};

use crate::builder::{Builder, Value, footprint};
use crate::patterns::{SIDES, expect_unchecked};

/// The elements of a triangle with its diagonal.
fn area(side: i128) -> i128 {
    side * (side + 1) / 2
}

fn row_start(row: Value<'_>) -> Value<'_> {
    row * (row + 1) / 2
}

/// Expects that `write` is parallel and in bounds with no excess, and not parallel with rows one element longer.
#[track_caller]
fn expect_exact_fit(write: impl Fn(&Builder, i128, i128)) {
    expect_unchecked(&SIDES, 1, |b, n| write(b, n, 0));
    for n in SIDES {
        assert_eq!(footprint(|b| write(b, n, 1)).depth, 0, "at size {n}");
    }
}

#[test]
fn rows_that_grow() {
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(0, b.input(n));
        b.write(b.array(area(n)), row_start(i) + b.serial(0, i + 1 + excess));
    });
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(0, b.input(n));
        let j = b.serial(0, i + excess);
        b.write(b.array(area(n - 1)), ((i * i - i) >> 1) + j);
    });
}

#[test]
fn rows_that_shrink() {
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(0, b.input(n));
        let j = b.serial(i + 1, n + excess);
        b.write(b.array(area(n - 1)), i * n - row_start(i) + j - i - 1);
    });
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(0, b.input(n));
        let j = b.serial(i, n + excess);
        b.write(b.array(area(n)), i * (b.input(2 * n) - i - 1) / 2 + j);
    });
}

#[test]
fn rows_of_a_triangle_that_is_stored_by_columns() {
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(excess, b.input(n));
        let j = b.serial(i - 2 * excess, n);
        b.write(b.array(area(n)), row_start(j) + i);
    });
}

#[test]
fn elements_with_several_fields() {
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(0, b.input(n));
        let element = row_start(i) + b.serial(0, i + 1);
        b.write(b.array(3 * area(n)), element * 3 + b.serial(0, 3 + excess));
    });
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(0, b.input(n));
        let j = b.serial(0, i + 1);
        let doubled = (i * i + i + j * 2) & i128::from(u64::MAX - 1);
        b.write(b.array(2 * area(n)), doubled + b.serial(0, 2 + excess));
    });
}

#[test]
fn a_symmetric_index_is_taken_case_by_case() {
    expect_exact_fit(|b, n, excess| {
        let i = b.parallel(0, b.input(n));
        let j = b.serial(0, i + 1 + excess);
        let below = i.exact(Operator::Sub, j);
        let index = below.select(row_start(i) + j, row_start(j) + i);
        b.write(b.array(area(n)), index);
    });
}

#[test]
fn the_diagonal_may_be_read_while_the_rest_is_written() {
    expect_exact_fit(|b, n, excess| {
        let packed = b.array(area(n));
        let i = b.parallel(0, b.input(n));
        let j = b.serial(0, i + excess);
        b.read(packed, row_start(j) + j);
        b.update(packed, row_start(i) + j);
    });
}

#[test]
fn a_batch_of_guarded_squares_is_parallel_in_every_loop() {
    expect_unchecked(&SIDES, 3, |b, n| {
        let matrix = b.parallel(0, 2);
        let [i, j] = [(); 2].map(|()| b.parallel(0, b.input(n)));
        b.guard(j, Relation::LessOrEqual, i);
        b.write(b.array(2 * area(n)), matrix * area(n) + row_start(i) + j);
    });
}

#[test]
fn a_narrow_product_races_once_it_wraps() {
    let narrow = Integer {
        bits: 32,
        signed: false,
    };
    for (n, depth) in [(1 << 16, 1), ((1 << 16) + 1, 0)] {
        let footprint = footprint(|b| {
            let i = b.parallel(0, b.input(n)).cast(narrow);
            b.write(b.array(area(n)), row_start(i) + b.serial(0, i + 1));
        });
        assert_eq!(footprint.depth, depth);
    }
}

#[test]
fn a_chunk_touches_only_its_own_rows() {
    let n = 1000;
    let b = &Builder::default();
    let i = b.parallel(0, b.input(n));
    b.block(|| b.write(b.array(area(n)), row_start(i) + b.serial(0, i + 1)));
    let j = b.serial(i, n);
    b.write(b.array(area(n)), i * n - row_start(i) + j);
    let chunk = b.with_model(|model, inputs| extents(model, inputs, 100..300).unwrap());
    let between = |start: i128, end: i128| (start as usize..end as usize).into();
    assert_eq!(chunk[0].written, between(area(100), area(300)));
    assert_eq!(
        chunk[1].written,
        between(area(n) - area(900), area(n) - area(700))
    );
}
