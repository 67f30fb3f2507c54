//! Reductions: what each operator keeps, and how two neighbouring totals join.
//!
//! The tree is the same on every back end. Its leaves are the parallel iterations, by
//! [position](crate::grid), and each level joins aligned neighbours, the earlier one on the left.

mod checked;
#[cfg(not(target_arch = "nvptx64"))]
mod columns;
mod custom;
mod halves;
mod lanes;
mod picked;
mod primitive;
#[cfg(not(target_arch = "nvptx64"))]
mod rounds;
mod segments;

pub use checked::{CheckedProduct, CheckedSum, Running};
#[cfg(not(target_arch = "nvptx64"))]
pub use columns::Columns;
pub use custom::{Comparing, Custom, Operation, Sampled};
pub use halves::join_halves;
pub use lanes::in_lanes;
pub use picked::Picked;
pub use primitive::{And, Max, Min, Or, Pick, Product, Sum, Xor};
pub use segments::{LONGEST_WHOLE_LOOP, MOST_SEGMENTS, in_segments, segment_bits, segments};

use crate::frame::{Pair, WARP_BITS};

/// A leaf is a run of `1 << RUN_BITS` positions where totals are large, since a join costs far
/// more than an update then.
const RUN_BITS: u32 = 6;

/// A scan's running value goes through a run of `1 << SCAN_RUN_BITS` positions in serial order, and
/// to the start of each of a tile's 32 runs by a tree.
pub const SCAN_RUN_BITS: u32 = 2;
/// It goes from left to right through the 32 tiles of a section, and so through a part's sections, and
/// through the parts. The total of each of these is that of a reduction.
pub const SCAN_SECTION_BITS: u32 = SCAN_RUN_BITS + 2 * WARP_BITS;

/// The room in which a scan in one pass publishes a total of this size: a tag goes with each word.
pub const fn look_back_slot_bytes(total_bytes: usize) -> usize {
    2 * total_bytes.next_multiple_of(4)
}

/// An associative operation, or a list of them.
pub trait Fold: Copy {
    /// What a stretch of iterations comes to.
    type Total: Copy;
    /// Whether the shape of the tree or the order of operands can change the result.
    const ORDERED: bool;
    /// Whether a total holds an array.
    const LARGE: bool = false;
    /// A leaf of the tree is `1 << LEAF_BITS` positions, folded in serial order.
    const LEAF_BITS: u32 = if Self::ORDERED && Self::LARGE {
        RUN_BITS
    } else {
        0
    };

    /// The total of no iterations. Joining it changes no bit.
    fn empty(self) -> Self::Total;
    /// The total of two stretches, one after the other.
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total;

    /// Whether the operands of `join` may change places.
    #[inline(always)]
    fn commutes(self) -> bool {
        true
    }

    /// Passes what a total holds through the carrier, and no more.
    #[inline(always)]
    fn carry(self, total: Self::Total, carrier: impl Carrier) -> Self::Total {
        if size_of::<Self::Total>() == 0 {
            total
        } else {
            carrier.carry(total)
        }
    }
}

/// Exchanges values between threads, at a cost for each word.
pub trait Carrier: Copy {
    /// Gives this thread's value, and gets another's.
    fn carry<T: Copy>(self, value: T) -> T;

    /// The same for a value that is seldom there.
    #[inline(always)]
    fn carry_rare<T: Copy>(self, value: Option<T>) -> Option<T> {
        self.carry(value)
    }
}

/// The operation of one reduction's variable.
pub trait Reduce: Fold {
    /// The variable's type.
    type Value: Copy;

    /// The total of one update.
    fn lift(self, operand: Self::Value) -> Self::Total;
    /// The variable after updates that come to `total`.
    fn finish(self, start: Self::Value, total: Self::Total) -> Self::Value;

    /// Makes one update.
    #[inline(always)]
    fn update(self, operand: Self::Value, total: &mut Self::Total) {
        *total = self.join(*total, self.lift(operand));
    }
}

impl Fold for () {
    type Total = ();
    const ORDERED: bool = false;

    #[inline(always)]
    fn empty(self) {}
    #[inline(always)]
    fn join(self, (): (), (): ()) {}
}

impl<First: Fold, Rest: Fold> Fold for Pair<First, Rest> {
    type Total = Pair<First::Total, Rest::Total>;
    const ORDERED: bool = First::ORDERED || Rest::ORDERED;
    const LARGE: bool = First::LARGE || Rest::LARGE;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        Pair(self.0.empty(), self.1.empty())
    }

    #[inline(always)]
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        Pair(
            self.0.join(earlier.0, later.0),
            self.1.join(earlier.1, later.1),
        )
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        self.0.commutes() && self.1.commutes()
    }

    #[inline(always)]
    fn carry(self, total: Self::Total, carrier: impl Carrier) -> Self::Total {
        Pair(
            self.0.carry(total.0, carrier),
            self.1.carry(total.1, carrier),
        )
    }
}

/// The reductions of a loop that also scans. Each iteration is a leaf, as it is of the scan.
#[derive(Clone, Copy, Default)]
pub struct BesideScan<Ops>(pub Ops);

impl<Ops: Fold> Fold for BesideScan<Ops> {
    type Total = Ops::Total;
    const ORDERED: bool = Ops::ORDERED;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        self.0.empty()
    }

    #[inline(always)]
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        self.0.join(earlier, later)
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        self.0.commutes()
    }

    #[inline(always)]
    fn carry(self, total: Self::Total, carrier: impl Carrier) -> Self::Total {
        self.0.carry(total, carrier)
    }
}

/// One operation on each element of a fixed array.
#[derive(Clone, Copy, Default)]
pub struct Each<Op, const N: usize>(pub Op);

impl<Op: Fold, const N: usize> Fold for Each<Op, N> {
    type Total = [Op::Total; N];
    const ORDERED: bool = Op::ORDERED;
    const LARGE: bool = true;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        [self.0.empty(); N]
    }

    #[inline(always)]
    fn join(self, mut earlier: Self::Total, later: Self::Total) -> Self::Total {
        for (total, later) in earlier.iter_mut().zip(&later) {
            *total = self.0.join(*total, *later);
        }
        earlier
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        self.0.commutes()
    }
}

impl<Op: Reduce, const N: usize> Reduce for Each<Op, N> {
    type Value = [Op::Value; N];

    #[inline(always)]
    fn lift(self, operand: Self::Value) -> Self::Total {
        operand.map(|element| self.0.lift(element))
    }

    fn finish(self, mut start: Self::Value, total: Self::Total) -> Self::Value {
        for (value, total) in start.iter_mut().zip(total) {
            *value = self.0.finish(*value, total);
        }
        start
    }
}

/// Joins `N` neighbouring totals, a power of two, as the tree does.
#[inline(always)]
pub fn join_block<Ops: Fold, const N: usize>(ops: Ops, mut totals: [Ops::Total; N]) -> Ops::Total {
    macro_rules! levels {
        ($($level:literal $most:tt,)*) => {$(
            unrolled!($most: N >> $level, |pair| {
                totals[pair] = ops.join(totals[2 * pair], totals[2 * pair + 1]);
            });
        )*};
    }
    const { assert!(N.is_power_of_two()) };
    levels!(1 8, 2 4, 3 2, 4 2,);
    totals[0]
}
