//! Loops over grids, which take many accesses, parity or division to describe.

use hetacc_footprint::Relation;

use crate::patterns::{SIDES, expect_unchecked};

#[test]
fn red_black() {
    for (colour, guarded, diagonal) in (0..8).map(|bits| (bits & 1, bits & 2 > 0, bits & 4 > 0)) {
        let depth = if diagonal {
            0
        } else {
            1 + usize::from(guarded)
        };
        expect_unchecked(&SIDES, depth, |b, n| {
            let n = n + 1;
            let a = b.array(n * n);
            let i = b.parallel(1, b.input(n - 1));
            let j = if guarded {
                let j = b.parallel(1, n - 1);
                b.guard((i + j) % 2, Relation::Equal, b.input(colour));
                j
            } else {
                b.serial_by((i + colour) % 2 + 1, n - 1, 2)
            };
            let at = i * n + j;
            for neighbour in [at - n, at + n + i128::from(diagonal), at - 1, at + 1] {
                b.read(a, neighbour);
            }
            b.update(a, at);
        });
    }
}

#[test]
fn red_black_in_three_dimensions() {
    expect_unchecked(&[4, 5, 7, 1024, 1025, 1 << 21], 3, |b, n| {
        let [k, j, i] = [(); 3].map(|()| b.parallel(1, b.input(n - 1)));
        b.guard((i + j + k) & 1, Relation::NotEqual, 0);
        let a = b.array(n * n * n);
        let at = (k * n + j) * n + i;
        for stride in [1, n, n * n] {
            b.read(a, at - stride);
            b.read(a, at + stride);
        }
        b.update(a, at);
    });
}

#[test]
fn coordinates_from_a_flat_index() {
    expect_unchecked(&SIDES, 1, |b, w| {
        let i = b.parallel(0, b.input(w * w - 1));
        b.write(b.array(w * w - 1), i / w * w + i % w);
        b.write(b.array(w * w), i % w * w + i / w);
        b.write(
            b.array((w + 2) * (w + 2)),
            (i / w + 1) * (w + 2) + i % w + 1,
        );
    });
    expect_unchecked(&[2, 3, 5, 1000, 1 << 20], 1, |b, n| {
        let i = b.parallel(0, b.input(n * n * n));
        let z = i / (n * n);
        let y = i / n % n;
        let x = i % n;
        b.write(b.array(n * n * n), (z * n + y) * n + x);
        b.write(b.array(n * n * n), (x * n + y) * n + z);
    });
}

#[test]
fn butterfly() {
    for half in [1, 2, 16, 1 << 20] {
        expect_unchecked(&[1, 4, 1 << 30], 1, |b, groups| {
            let a = b.array(2 * half * groups);
            let i = b.parallel(0, b.input(half * groups));
            let low = i / half * (2 * half) + (i & (half - 1));
            b.update(a, low);
            b.update(a, low + half);
        });
    }
}

#[test]
fn stencil_of_27_points() {
    expect_unchecked(&[3, 6, 1024, 1 << 21], 3, |b, n| {
        let a = b.array(n * n * n);
        let o = b.array(n * n * n);
        let [k, j, i] = [(); 3].map(|()| b.parallel(1, b.input(n - 1)));
        for d in 0..27 {
            b.read(
                a,
                ((k + d / 9 - 1) * n + (j + d / 3 % 3 - 1)) * n + (i + d % 3 - 1),
            );
        }
        b.write(o, (k * n + j) * n + i);
    });
}

#[test]
fn lattice_boltzmann() {
    // Which of the four coordinates the direction is, from the slowest.
    for layout in 0..4 {
        expect_unchecked(&[3, 1024, 100_003], 3, |b, n| {
            let from = b.array(19 * n * n * n);
            let to = b.array(19 * n * n * n);
            let [z, y, x] = [(); 3].map(|()| b.parallel(0, b.input(n)));
            let at = |q: i128, cell: [_; 3]| {
                let mut coordinates = cell.map(|coordinate| (coordinate, n)).to_vec();
                coordinates.insert(layout, (b.input(q), 19));
                let rest = coordinates[1..].iter();
                rest.fold(coordinates[0].0, |at, &(coordinate, size)| {
                    at * size + coordinate
                })
            };
            let offsets = (0..27).map(|d| [d / 9 - 1, d / 3 % 3 - 1, d % 3 - 1]);
            for (q, [dz, dy, dx]) in (0..).zip(offsets.filter(|offset| offset.contains(&0))) {
                b.update(from, at(q, [z, y, x]));
                b.write(
                    to,
                    at(
                        q,
                        [(z, dz), (y, dy), (x, dx)].map(|(at, d)| (at + (n + d)) % n),
                    ),
                );
            }
        });
    }
}
