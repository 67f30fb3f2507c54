//! What the host may not know yet when it calls a loop: whether earlier ones have panicked, and the values of some variables.
//!
//! A launch in place needs neither. Before a call runs in any other way, the host catches up.

use super::checked::Call;
use super::scalars::Scalars;
use super::unawaited::Unawaited;
use crate::backend::Slot;
use smallvec::SmallVec;

pub(super) type Values = SmallVec<[Slot; 16]>;

#[derive(Clone, Copy)]
pub(crate) struct Outstanding<'a> {
    pub(crate) unawaited: &'a Unawaited,
    pub(crate) scalars: &'a Scalars<'a>,
}

impl Outstanding<'_> {
    /// Whether there is anything to wait for, or a total to keep.
    pub(super) fn has_any(self) -> bool {
        !(self.unawaited.is_empty()
            && self.scalars.inputs.is_empty()
            && self.scalars.totals.is_empty())
    }

    /// Waits for all of it, and gives the same call with its true values, which go to `room`.
    pub(super) fn catch_up<'a>(self, call: Call<'a>, room: &'a mut Values) -> Call<'a> {
        self.unawaited.wait();
        room.extend_from_slice(call.values);
        for (input, register) in &self.scalars.inputs {
            room[*input] = Slot::of_word(register.fetch());
        }
        // SAFETY: only those inputs have changed, and none is an address.
        unsafe { call.with_values(room) }
    }
}
