//! Joins the lanes of an inner reduction, in the one order that all back ends keep.

use super::Fold;
use crate::frame::WARP_LANES;

pub(super) const LANES: usize = WARP_LANES as usize;

/// Joins `N` lanes, a power of two up to 32.
#[inline(always)]
pub fn join_halves<Ops: Fold, const N: usize>(ops: Ops, mut totals: [Ops::Total; N]) -> Ops::Total {
    macro_rules! halves {
        ($($half:literal $most:tt,)*) => {$(
            unrolled!($most: if $half < N { $half } else { 0 }, |lane| {
                totals[lane % N] = ops.join(totals[lane % N], totals[(lane + $half) % N]);
            });
        )*};
    }
    halves!(16 16, 8 8, 4 4, 2 2, 1 2,);
    totals[0]
}
