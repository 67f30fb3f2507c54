//! The loops that people write, each at sizes from tiny to more than any memory holds.

use hetacc_footprint::{Conflict, Effect, Footprint, Operator, Relation};

use crate::builder::{Builder, I64, U8, USIZE, footprint};

/// Sides of a square whose area fits a `usize`.
pub(crate) const SIDES: [i128; 8] = [4, 5, 8, 11, 1024, 1_000_003, 1 << 30, (1 << 30) + 7];
pub(crate) const LENGTHS: [i128; 7] = [4, 7, 100, 1024, 1 << 32, (1 << 40) + 1, 1 << 62];

#[track_caller]
fn expect(sizes: &[i128], depth: usize, write: impl Fn(&Builder, i128)) -> Vec<Footprint> {
    let footprints: Vec<_> = sizes.iter().map(|&n| footprint(|b| write(b, n))).collect();
    for (n, footprint) in sizes.iter().zip(&footprints) {
        assert_eq!(footprint.depth, depth, "at size {n}");
        assert_eq!(footprint.conflict.is_some(), depth < footprint.counts.len());
    }
    footprints
}

/// Expects the depth, and that no access needs its bounds check.
#[track_caller]
pub(crate) fn expect_unchecked(sizes: &[i128], depth: usize, write: impl Fn(&Builder, i128)) {
    for (n, footprint) in sizes.iter().zip(expect(sizes, depth, write)) {
        assert!(footprint.in_bounds, "at size {n}");
    }
}

#[test]
fn map() {
    expect_unchecked(&LENGTHS, 1, |b, n| {
        let i = b.parallel(0, b.input(n));
        b.read(b.array(n), i);
        b.write(b.array(n), i);
    });
}

#[test]
fn padded_interior() {
    expect_unchecked(&SIDES, 2, |b, n| {
        let nx = b.input(n);
        let h = b.input(2);
        let k = b.parallel(0, nx);
        let i = b.parallel(0, nx);
        b.write(b.array((n + 4) * (n + 4)), (k + h) * (nx + h * 2) + i + h);
    });
}

#[test]
fn four_padded_levels() {
    expect_unchecked(&[2, 3, 255, 1024, 50_000], 4, |b, n| {
        let [l, k, j, i] = [(); 4].map(|()| b.parallel(1, b.input(n + 1)));
        let row = n + 2;
        let plane = row * (n + 2) + 3;
        let volume = plane * (n + 2) + 1;
        b.update(
            b.array(volume * (n + 2)),
            j * row + l * volume + i + k * plane,
        );
    });
}

#[test]
fn index_cast_from_a_signed_type() {
    expect_unchecked(&SIDES, 2, |b, n| {
        let [k, i] = [(); 2].map(|()| b.parallel(-1, b.input(n - 1)).cast(I64));
        b.write(b.array(n * n), (k * n + i + n + 1).cast(USIZE));
    });
}

#[test]
fn index_from_a_helper() {
    expect_unchecked(&[3, 5, 1024, 1 << 21], 3, |b, n| {
        let [i, j, k] = [(); 3].map(|()| b.parallel(0, b.input(n)));
        b.write(b.array(n * n * n), (k * n + j) * n + i);
    });
}

#[test]
fn several_planes() {
    let planes = |gap: i128| {
        move |b: &Builder, n: i128| {
            let f = b.array(3 * n);
            let p = b.parallel(0, b.input(n));
            (0..3).for_each(|plane| b.update(f, p + plane * (n + gap)));
        }
    };
    expect_unchecked(&LENGTHS, 1, planes(0));
    expect(&LENGTHS, 0, planes(-1));
}

#[test]
fn periodic_halo() {
    expect_unchecked(&SIDES, 1, |b, nx| {
        let w = nx + 2;
        let k = b.parallel(0, b.input(nx));
        let a = b.array(nx * w);
        for (to, from) in [(0, nx), (nx + 1, 1)] {
            b.read(a, k * w + from);
            b.write(a, k * w + to);
        }
    });
}

#[test]
fn mirrored_halo() {
    expect_unchecked(&SIDES, 1, |b, w| {
        let a = b.array(w * w);
        let k = b.parallel(0, b.input(w));
        let d = b.serial(0, 2);
        b.read(a, k * w + 2 + d);
        b.write(a, k * w + 1 - d);
    });
}

#[test]
fn prolongation() {
    expect_unchecked(&LENGTHS, 1, |b, n| {
        let u = b.array(2 * n);
        let i = b.parallel(0, b.input(n));
        b.write(u, i * 2);
        b.write(u, i * 2 + 1);
    });
}

#[test]
fn line_sweep() {
    expect_unchecked(&SIDES, 1, |b, n| {
        let x = b.array(n * n);
        let k = b.parallel(0, n);
        let s = b.parallel(1, b.input(n));
        b.read(x, k * n + s - 1);
        b.update(x, k * n + s);
    });
    expect_unchecked(&SIDES, 1, |b, n| {
        let x = b.array(n * n);
        let k = b.parallel(0, n);
        for backwards in [false, true] {
            b.block(|| {
                let s = b.serial(1, n);
                let s = if backwards { b.input(n - 1) - s } else { s };
                b.read(
                    x,
                    k * n + s + i128::from(backwards) - i128::from(!backwards),
                );
                b.update(x, k * n + s);
            });
        }
    });
}

#[test]
fn blocks() {
    for size in [1, 3, 64, 1000] {
        expect_unchecked(&LENGTHS, 1, |b, n| {
            let k = b.parallel_by(0, b.input(n), size);
            b.write(b.array(n), b.serial(k, (k + size).apply(Operator::Min, n)));
        });
        let whole = |reach: i128| {
            move |b: &Builder, n: i128| {
                let k = b.parallel_by(0, b.input(n + size), size);
                b.write(b.array(n + 2 * size), b.serial(k, k + reach));
            }
        };
        expect_unchecked(&LENGTHS, 1, whole(size));
        expect(&LENGTHS, 0, whole(size + 1));
    }
}

#[test]
fn private_scratch_is_no_access() {
    expect_unchecked(&LENGTHS, 1, |b, n| {
        let o = b.array(n);
        let i = b.parallel(0, b.input(n));
        b.block(|| b.read(b.array(5), b.serial(0, 5)));
        b.write(o, i);
    });
}

#[test]
fn conditional_write() {
    for footprint in expect(&LENGTHS, 1, |b, n| {
        let i = b.parallel(0, b.input(n));
        b.guard(b.data(U8), Relation::NotEqual, 0);
        b.write(b.array(n), i);
    }) {
        assert!(footprint.in_bounds && footprint.arrays[0].replaced.is_empty());
    }
}

#[test]
fn gather() {
    for footprint in expect(&LENGTHS, 1, |b, n| {
        let i = b.parallel(0, b.input(n));
        b.read(b.array(n), b.data(USIZE));
        b.read(b.array(n), (i + 1) % n);
        b.write(b.array(n), i);
    }) {
        let whole = 0..footprint.counts[0] as usize;
        assert!(!footprint.in_bounds);
        assert!(
            footprint.arrays[..2]
                .iter()
                .all(|array| array.read == whole.clone().into())
        );
    }
}

#[test]
fn sparse_rows() {
    for footprint in expect(&LENGTHS, 1, |b, n| {
        let start = b.array(n + 1);
        let i = b.parallel(0, b.input(n));
        b.read(start, i);
        b.read(start, i + 1);
        b.write(b.array(n), i);
        let s = b.serial(b.data(USIZE), b.data(USIZE));
        b.access(b.array(77), s, Effect::Read, false);
    }) {
        assert!(footprint.in_bounds && footprint.arrays[1].needed().is_empty());
        assert_eq!(footprint.arrays[2].read, (0..77).into());
    }
}

#[test]
fn owned_column() {
    let column = |checked: bool| {
        move |b: &Builder, n: i128| {
            let i = b.parallel(0, b.input(n));
            let index = b
                .data(USIZE)
                .exact(Operator::Mul, n)
                .exact(Operator::Add, i);
            b.update(
                b.array(3 * n),
                if checked {
                    index.checked(USIZE)
                } else {
                    index.cast(USIZE)
                },
            );
        }
    };
    expect(&LENGTHS, 1, column(true));
    expect(&LENGTHS, 0, column(false));
}

#[test]
fn escape_loop() {
    expect_unchecked(&SIDES, 2, |b, n| {
        let o = b.array(n * n);
        let y = b.parallel(0, n);
        let x = b.parallel(0, b.input(n));
        b.serial(0, b.data(U8));
        b.update(o, y * n + x);
    });
}

#[test]
fn histogram_and_small_array_of_sums() {
    for footprint in expect(&LENGTHS, 1, |b, n| {
        b.parallel(0, b.input(n));
        b.access(b.array(300), b.data(U8), Effect::Shared, true);
    }) {
        let extent = &footprint.arrays[0];
        assert_eq!(
            (&extent.read, &extent.written),
            (&(0..256).into(), &(0..256).into())
        );
        assert!(footprint.in_bounds && extent.replaced.is_empty());
    }
}

#[test]
fn permutation() {
    for vouched in [0, 1] {
        expect(&LENGTHS, vouched, |b, n| {
            b.vouched.set(vouched);
            b.parallel(0, b.input(n));
            b.write(b.array(n), b.data(USIZE));
        });
    }
}

#[test]
fn triangle_and_mirror() {
    let mirror = |before: i128| {
        move |b: &Builder, n: i128| {
            let c = b.array(n * n);
            let i = b.parallel(before, b.input(n));
            let j = b.serial(i - before, n);
            b.write(c, i * n + j);
            b.write(c, j * n + i);
        }
    };
    expect_unchecked(&SIDES, 1, mirror(0));
    expect_unchecked(&[(1 << 32) - 1, 1 << 32], 1, mirror(0));
    expect(&SIDES, 0, mirror(1));
}

#[test]
fn rotation() {
    for shift in [0, 1, 3, 1 << 40] {
        let rotate = |extra: i128| {
            move |b: &Builder, n: i128| {
                let i = b.parallel(0, b.input(n + extra));
                b.write(b.array(n), (i + shift) % n);
            }
        };
        expect_unchecked(&LENGTHS, 1, rotate(0));
        expect(&LENGTHS, 0, rotate(1));
    }
}

#[test]
fn recurrence() {
    let recur = |step: i128| {
        move |b: &Builder, n: i128| {
            let a = b.array(n);
            let i = b.parallel_by(1, b.input(n), step);
            b.read(a, i - 1);
            b.write(a, i);
        }
    };
    for footprint in expect(&LENGTHS, 0, recur(1)) {
        assert_eq!(footprint.conflict, Some(Conflict { write: 1, other: 0 }));
    }
    expect_unchecked(&LENGTHS, 1, recur(2));
}

#[test]
fn rows_that_overlap_for_some_sizes() {
    for (padding, depth) in [(-1, 0), (0, 2), (1, 2)] {
        expect_unchecked(&SIDES, depth, |b, nx| {
            let k = b.parallel(0, nx);
            let i = b.parallel(0, b.input(nx));
            b.write(b.array(nx * (nx + 1)), k * (nx + padding) + i);
        });
    }
}
