//! Marked reductions down columns. Neighbouring iterations take each step together, so that a lane of all is a few vectors.

use super::traversal::Traversal;
use crate::fold::{Fold, in_lanes, in_segments};
use crate::frame::Launch;
use core::mem::MaybeUninit;

/// The same fold for each of `N` iterations.
#[derive(Clone, Copy)]
struct Each<Ops, const N: usize>(Ops);

impl<Ops: Fold, const N: usize> Fold for Each<Ops, N> {
    type Total = [Ops::Total; N];
    const ORDERED: bool = Ops::ORDERED;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        [self.0.empty(); N]
    }

    #[inline(always)]
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        core::array::from_fn(|member| self.0.join(earlier[member], later[member]))
    }
}

/// Runs a part of a loop that has no total, `N` iterations at a time. `before` runs one up to its inner loop, makes what that
/// reads and what it carries, and counts its steps. `after` runs the rest, given the loop's total. `whole` is all three.
///
/// # Safety
///
/// As for [`run_in_turns`](super::run_in_turns).
#[inline(always)]
pub unsafe fn run_in_lanes<const D: usize, const N: usize, Ops: Fold, Frame, State>(
    launch: &Launch,
    part: u32,
    traversal: &mut Traversal,
    ops: Ops,
    before: impl Fn([u64; D], *mut Frame, *mut State) -> u64,
    (step, after): (
        impl Fn(*mut Frame, u64, &mut Ops::Total),
        impl Fn([u64; D], *mut State, Ops::Total),
    ),
    whole: impl Fn([u64; D]),
) {
    let each = Each::<Ops, N>(ops);
    while let Some(block) = traversal.next::<D>(&launch.grid, part) {
        for row in 0..block.rows {
            let mut done = 0;
            while block.columns - done >= N as u32 {
                let at = |member: usize| block.at(row, u64::from(done) + member as u64);
                let start = core::convert::identity(
                    #[inline(always)]
                    |member| {
                        let mut frame = MaybeUninit::uninit();
                        let mut state = MaybeUninit::uninit();
                        let count = before(at(member), frame.as_mut_ptr(), state.as_mut_ptr());
                        (frame, state, count)
                    },
                );
                let totals = in_segments(
                    each,
                    start(0).2,
                    #[inline(always)]
                    |first, count| {
                        in_lanes::<false, _>(
                            each,
                            count,
                            #[inline(always)]
                            |number, totals| {
                                for (member, total) in totals.iter_mut().enumerate() {
                                    step(start(member).0.as_mut_ptr(), first + number, total);
                                }
                            },
                        )
                    },
                );
                for (member, total) in totals.into_iter().enumerate() {
                    after(at(member), start(member).1.as_mut_ptr(), total);
                }
                done += N as u32;
            }
            (done..block.columns).for_each(|column| whole(block.at(row, column.into())));
        }
    }
}
