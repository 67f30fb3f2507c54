//! How a nest's iterations are numbered and cut into parts.
//!
//! Each loop's count is padded to a power of two, and an iteration's *position* is its counters'
//! bits side by side. Positions rise in serial order, and turn into counters by shifts alone.
//! A *part* is an aligned run of positions, which one warp or one CPU task takes. The tree of a
//! reduction joins neighbouring positions, so it is the same for parts of any size.

use core::ops::Range;

/// The deepest nest that runs in parallel. Loops inside it run serially.
pub const MAX_NEST: usize = 6;

/// A nest's iterations, cut into parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Grid {
    /// The parallel loops' counts, outermost first, and 1 for the others.
    counts: [u64; MAX_NEST],
    /// The outermost counters below this are left out.
    first: u64,
    /// The serial loops' counts, and 1 for the others.
    serial_counts: [u64; MAX_NEST],
    parts_along: [Divisor; MAX_NEST],
    /// A part spans `1 << side_bits` iterations of each loop.
    side_bits: [u32; MAX_NEST],
    part_bits: u32,
    parts: u32,
}

impl Grid {
    /// Cuts the first `depth` loops into parts of `1 << part_bits` positions. `None` when there
    /// would be more than 2^32 parts. No count may be zero.
    pub fn new(counts: &[u64], depth: usize, part_bits: u32) -> Option<Grid> {
        let mut side_bits = [0; MAX_NEST];
        let mut spare_bits = part_bits;
        for level in (1..depth).rev() {
            side_bits[level] = spare_bits.min(padded_bits(counts[level]));
            spare_bits -= side_bits[level];
        }
        side_bits[0] = spare_bits;
        let mut grid = Grid::with_sides(&counts[..depth], side_bits)?;
        grid.serial_counts[depth..counts.len()].copy_from_slice(&counts[depth..]);
        Some(grid)
    }

    /// Cuts the loops into boxes that span `1 << side_bits[level]` iterations of each. Unless those
    /// are the sides that [`new`](Grid::new) gives, parts are neither in serial order nor subtrees.
    pub fn with_sides(counts: &[u64], side_bits: [u32; MAX_NEST]) -> Option<Grid> {
        let mut grid = Grid {
            counts: [1; MAX_NEST],
            first: 0,
            serial_counts: [1; MAX_NEST],
            parts_along: [Divisor::ONE; MAX_NEST],
            side_bits,
            part_bits: side_bits.iter().sum(),
            parts: 1,
        };
        for (level, &count) in counts.iter().enumerate() {
            let along = u32::try_from(count.div_ceil(1 << side_bits[level])).ok()?;
            (grid.counts[level], grid.parts_along[level]) = (count, Divisor::new(along));
            grid.parts = grid.parts.checked_mul(along)?;
        }
        Some(grid)
    }

    /// The same parts, with outermost counters that are higher by `first`. They are no longer
    /// aligned, so they are neither subtrees nor squares that a block can take at once.
    pub fn starting_at(mut self, first: u64) -> Grid {
        (self.first, self.counts[0]) = (self.first + first, self.counts[0] + first);
        self
    }

    /// How many parts there are.
    #[inline(always)]
    pub fn parts(&self) -> u32 {
        self.parts
    }

    /// How many *slabs* there are: runs of the parts that have the same outermost counters.
    #[inline(always)]
    pub fn slabs(&self) -> u32 {
        self.parts_along[0].value
    }

    /// The parts of these slabs, and their outermost counters.
    pub fn of_slabs(&self, slabs: Range<u32>) -> (Range<u32>, Range<u64>) {
        let each = self.parts / self.slabs();
        let counter =
            |slab| (self.first + (u64::from(slab) << self.side_bits[0])).min(self.counts[0]);
        (
            slabs.start * each..slabs.end * each,
            counter(slabs.start)..counter(slabs.end),
        )
    }

    /// The slabs that have these outermost counters.
    pub fn slabs_at(&self, outer: Range<u64>) -> Range<u32> {
        let slab = |counter: u64| (counter - self.first).div_ceil(1 << self.side_bits[0]) as u32;
        slab(outer.start + 1) - 1..slab(outer.end)
    }

    /// The parts of those slabs.
    pub fn parts_at(&self, outer: Range<u64>) -> Range<u32> {
        self.of_slabs(self.slabs_at(outer)).0
    }

    /// The outermost counters of the parts of some whole slabs.
    pub fn outer_of(&self, parts: Range<u32>) -> Range<u64> {
        let each = self.parts / self.slabs();
        self.of_slabs(parts.start / each..parts.end / each).1
    }

    /// How many parallel iterations those have.
    pub fn iterations(&self, parts: Range<u32>) -> u64 {
        let outer = self.outer_of(parts);
        (outer.end - outer.start) * self.counts[1..].iter().product::<u64>()
    }

    /// A part has `1 << part_bits()` positions.
    #[inline(always)]
    pub fn part_bits(&self) -> u32 {
        self.part_bits
    }

    /// A part spans `1 << side_bits(level)` iterations of that loop.
    #[inline(always)]
    pub fn side_bits(&self, level: usize) -> u32 {
        self.side_bits[level]
    }

    /// The iterations of a parallel loop, or 1 for a serial one.
    #[inline(always)]
    pub fn count(&self, level: usize) -> u64 {
        self.counts[level]
    }

    /// The counters of a part's first iteration.
    #[inline(always)]
    #[allow(unused_assignments, reason = "the last of the unrolled steps")]
    pub fn origin<const D: usize>(&self, part: u32) -> [u64; D] {
        let mut origin = [0; D];
        let mut rest = part;
        unrolled!(6: D, |depth| {
            let level = D - 1 - depth;
            let (outer, along) = match level {
                0 => (0, rest),
                _ => self.parts_along[level].divide(rest),
            };
            origin[level] = u64::from(along).wrapping_shl(self.side_bits[level]);
            rest = outer;
        });
        origin[0] = origin[0].wrapping_add(self.first);
        origin
    }

    /// Which of some whole slabs' `parts` has this turn, counted from their first, if neighbours
    /// along `level` are to come one after another.
    #[inline(always)]
    pub fn along_first<const D: usize>(&self, level: usize, parts: Range<u32>, turn: u32) -> u32 {
        let mut stride = 1u32;
        unrolled!(6: D, |inner| {
            if inner > level {
                stride = stride.wrapping_mul(self.parts_along[inner].value);
            }
        });
        let (plane, count) = match level {
            0 => (0, parts.end.wrapping_sub(parts.start) / stride.max(1)),
            _ => {
                let count = self.parts_along[level].value;
                (
                    turn.wrapping_sub(turn % count.wrapping_mul(stride).max(1)),
                    count,
                )
            }
        };
        let within = turn.wrapping_sub(plane);
        let count = count.max(1);
        let moved = (within % count)
            .wrapping_mul(stride)
            .wrapping_add(within / count);
        plane.wrapping_add(moved)
    }

    /// The counters `offset` positions into the part at `origin`. They may lie in the padding.
    #[inline(always)]
    #[allow(unused_assignments, reason = "the last of the unrolled steps")]
    pub fn counters<const D: usize>(&self, origin: [u64; D], offset: u32) -> [u64; D] {
        let mut counters = origin;
        let mut rest = offset;
        unrolled!(6: D, |depth| {
            let level = D - 1 - depth;
            let bits = self.side_bits[level];
            let along = match level {
                0 => rest,
                _ => rest & 1u32.wrapping_shl(bits).wrapping_sub(1),
            };
            counters[level] = origin[level].wrapping_add(u64::from(along));
            rest = rest.wrapping_shr(bits);
        });
        counters
    }

    /// Whether these are an iteration's counters, and not padding.
    #[inline(always)]
    pub fn contains<const D: usize>(&self, counters: [u64; D]) -> bool {
        let mut inside = true;
        unrolled!(6: D, |level| {
            inside &= counters[level] < self.counts[level];
        });
        inside
    }

    /// Visits in order the iterations of the serial loops under one parallel iteration.
    #[inline(always)]
    pub fn each_serial<const D: usize>(&self, first: [u64; D], mut visit: impl FnMut([u64; D])) {
        let mut counters = first;
        loop {
            visit(counters);
            let mut carry = true;
            unrolled!(6: D, |depth| {
                let level = D - 1 - depth;
                if carry && level > 0 {
                    let next = counters[level].wrapping_add(1);
                    carry = next.wrapping_sub(first[level]) == self.serial_counts[level];
                    counters[level] = if carry { first[level] } else { next };
                }
            });
            if carry {
                return;
            }
        }
    }

    /// Whether its parts are one aligned run, as they are where only the outermost loop has padding.
    pub fn is_one_run(&self) -> bool {
        self.position(self.parts() - 1) + 1 == u64::from(self.parts())
    }

    /// Where a part lies among all padded parts, which is its place in a reduction's tree.
    pub fn position(&self, part: u32) -> u64 {
        let mut position = 0;
        let mut shift = 0;
        let mut rest = part;
        for divisor in self.parts_along.iter().rev() {
            let (outer, along) = divisor.divide(rest);
            position |= u64::from(along) << shift;
            shift += padded_bits(u64::from(divisor.value));
            rest = outer;
        }
        position
    }
}

/// The bits that a counter below `count` needs.
pub fn padded_bits(count: u64) -> u32 {
    u64::BITS - count.saturating_sub(1).leading_zeros()
}

/// Division by multiplication: a GPU has no divide instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
struct Divisor {
    /// `2^64 / value`, rounded up. It does not fit for 1.
    reciprocal: u64,
    value: u32,
}

impl Divisor {
    const ONE: Divisor = Divisor::new(1);

    const fn new(value: u32) -> Divisor {
        let reciprocal = (u64::MAX / value as u64).wrapping_add(1);
        Divisor { reciprocal, value }
    }

    /// The quotient and the remainder.
    #[inline(always)]
    fn divide(self, dividend: u32) -> (u32, u32) {
        let scaled = u128::from(self.reciprocal).wrapping_mul(u128::from(dividend));
        let quotient = match self.value {
            1 => dividend,
            _ => (scaled >> 64) as u32,
        };
        let remainder = dividend.wrapping_sub(quotient.wrapping_mul(self.value));
        (quotient, remainder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec::Vec;

    #[test]
    fn parts_of_any_size_visit_every_iteration_in_serial_order() {
        let counts = [3, 5, 9];
        let serial: Vec<_> = (0..3 * 5 * 9).map(|n| [n / 45, n / 9 % 5, n % 9]).collect();
        for (depth, part_bits) in (1..=3).flat_map(|depth| (0..11).map(move |bits| (depth, bits))) {
            let grid = Grid::new(&counts, depth, part_bits).unwrap();
            let mut visited = Vec::new();
            for part in 0..grid.parts() {
                for offset in 0..1 << part_bits {
                    let counters = grid.counters(grid.origin::<3>(part), offset);
                    if grid.contains(counters) {
                        grid.each_serial(counters, |at| visited.push(at));
                    }
                }
            }
            assert_eq!(visited, serial, "depth {depth}, {part_bits} bits");
        }
    }

    #[test]
    fn a_grid_may_start_anywhere() {
        let grid = Grid::new(&[5, 3], 2, 3).unwrap().starting_at(7);
        let offsets = (0..grid.parts()).flat_map(|part| (0..8).map(move |offset| (part, offset)));
        let visited = offsets.map(|(part, offset)| grid.counters(grid.origin::<2>(part), offset));
        let visited: Vec<_> = visited.filter(|&at| grid.contains(at)).collect();
        assert_eq!(visited, Vec::from_iter((21..36).map(|n| [n / 3, n % 3])));
        assert_eq!((grid.parts_at(9..12), grid.iterations(1..3)), (1..3, 9));
    }

    #[test]
    fn any_loop_can_come_first_in_the_order_of_parts() {
        let grid = Grid::with_sides(&[5, 3, 4], [0; MAX_NEST]).unwrap();
        let (parts, _) = grid.of_slabs(1..4);
        for level in 0..3 {
            let part = |turn| parts.start + grid.along_first::<3>(level, parts.clone(), turn);
            let mut second = grid.origin::<3>(part(0));
            second[level] += 1;
            assert_eq!(grid.origin::<3>(part(1)), second);
            let mut all: Vec<_> = (0..parts.len() as u32).map(part).collect();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(parts.clone()));
        }
    }

    #[test]
    fn division_is_exact_at_the_edges() {
        let edges = [
            1,
            2,
            3,
            7,
            641,
            1 << 16,
            (1 << 31) + 1,
            u32::MAX - 1,
            u32::MAX,
        ];
        for (value, dividend) in edges.iter().flat_map(|&v| edges.map(|d| (v, d))) {
            let expected = (dividend / value, dividend % value);
            assert_eq!(Divisor::new(value).divide(dividend), expected);
        }
    }

    #[test]
    fn too_many_parts_are_refused() {
        assert!(Grid::new(&[1 << 20, 1 << 20], 2, 8).is_none());
        assert_eq!(
            Grid::new(&[1 << 20, 1 << 20], 2, 9).unwrap().parts(),
            1 << 31
        );
    }
}
