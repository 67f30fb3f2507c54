//! Outer-loop vectorisation.
//!
//! Neighbouring iterations take turns in their inner loop, one step each. That vectorises where
//! the inner loop cannot, such as a float sum that must keep its order.

use super::traversal::Traversal;
use crate::fold::Fold;
use crate::frame::Launch;
use core::mem::MaybeUninit;

/// How many iterations take turns: a vector of `f32`s.
const GROUP: usize = 8;
/// The most bytes that an inner loop may carry from step to step.
pub const MOST_CARRIED_BYTES: usize = 64;

/// What a group's inner loops have carried to their ends. LLVM vectorises from the stores to it, so it
/// must belong to a caller that is not inlined.
#[repr(C, align(32))]
pub struct Carried(MaybeUninit<[[u8; MOST_CARRIED_BYTES]; GROUP]>);

impl Carried {
    /// The states lie word by word, with the iterations side by side, so that each word makes a vector.
    #[inline(always)]
    fn each_word<State>(
        &mut self,
        member: usize,
        state: *mut State,
        copy: impl Fn(*mut u8, *mut u8, usize),
    ) {
        const { assert!(size_of::<State>() <= MOST_CARRIED_BYTES) };
        let first = self.0.as_mut_ptr().cast::<u8>();
        let size = align_of::<State>();
        for word in 0..size_of::<State>() / size {
            copy(
                first.wrapping_add((word * GROUP + member) * size),
                state.cast::<u8>().wrapping_add(word * size),
                size,
            );
        }
    }
}

/// Runs a part and stores its total. `before` runs an iteration up to its inner loop, makes what that reads
/// and what it carries, and counts its steps. `after` runs the rest. `whole` is all three.
///
/// # Safety
///
/// As for a fast [`run`](super::run), with a fold that is not ordered. Neighbouring iterations have equally
/// many steps, none panics, and nothing before `after` writes to an array or a total.
#[inline(always)]
#[allow(clippy::type_complexity, reason = "closures have no names")]
pub unsafe fn run_in_turns<const D: usize, Ops: Fold, Frame, State>(
    launch: &Launch,
    part: u32,
    traversal: &mut Traversal,
    carried: &mut Carried,
    ops: Ops,
    before: impl Fn([u64; D], *mut Frame, *mut State) -> u64,
    step: impl Fn(*mut Frame, u64, *mut State),
    after: impl Fn([u64; D], &mut Ops::Total, *mut State),
    whole: impl Fn([u64; D], &mut Ops::Total),
) {
    let mut total = ops.empty();
    while let Some(block) = traversal.next::<D>(&launch.grid, part) {
        for row in 0..block.rows {
            let mut done = 0;
            while block.columns - done >= GROUP as u32 {
                let at = |member: usize| block.at(row, u64::from(done) + member as u64);

                let mut frames = [const { MaybeUninit::uninit() }; GROUP];
                let mut states = [const { MaybeUninit::uninit() }; GROUP];
                let mut count = 0;
                // LLVM would unroll a loop too late to see which loads the turns share.
                unrolled!(8: GROUP, |member| {
                    count = before(at(member), frames[member].as_mut_ptr(), states[member].as_mut_ptr());
                });
                for number in 0..count {
                    unrolled!(8: GROUP, |member| {
                        step(frames[member].as_mut_ptr(), number, states[member].as_mut_ptr());
                    });
                }
                unrolled!(8: GROUP, |member| {
                    // SAFETY: both words are in bounds.
                    carried.each_word(member, states[member].as_mut_ptr(), |kept, word, size| unsafe {
                        kept.copy_from_nonoverlapping(word, size)
                    });
                });

                // Were the stores forwarded, vectors would be made of one iteration's values instead.
                let carried = core::hint::black_box(&mut *carried);
                for member in 0..GROUP {
                    let mut state = MaybeUninit::uninit();
                    // SAFETY: both words are in bounds.
                    carried.each_word(member, state.as_mut_ptr(), |kept, word, size| unsafe {
                        kept.copy_to_nonoverlapping(word, size)
                    });
                    after(at(member), &mut total, state.as_mut_ptr());
                }
                done += GROUP as u32;
            }
            for column in u64::from(done)..u64::from(block.columns) {
                whole(block.at(row, column), &mut total);
            }
        }
    }
    // SAFETY: the launch has room for each part's total.
    unsafe {
        launch
            .totals
            .cast::<Ops::Total>()
            .add(part as usize)
            .write(total)
    }
}
