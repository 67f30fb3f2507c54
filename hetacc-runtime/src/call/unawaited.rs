//! Loops that can panic, and that the host has not waited for since only further loops have followed.
//!
//! Their launches, and all between them, share one panic record and have a turn each. One that finds an earlier turn there does nothing.
//!
//! Invariant: each element that such a launch may write has its value on the device beforehand, so that it may as well not run.

use super::state::{Grounds, LoopState};
use super::verdicts;
use crate::backend::PanicRecord;
use crate::context::Stream;
use crate::description::Loop;
use std::cell::RefCell;
use std::sync::Arc;

/// Those of one function's loops.
#[derive(Default)]
pub struct Unawaited(RefCell<Option<Streak>>);

struct Streak {
    stream: &'static Stream,
    record: Arc<dyn PanicRecord>,
    turns: Vec<Turn>,
}

pub(super) struct Turn {
    pub(super) marked: &'static Loop,
    pub(super) state: &'static LoopState,
    /// What it has a verdict for, once it is known to have passed.
    pub(super) grounds: Option<Grounds>,
}

impl Unawaited {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.borrow().is_none()
    }

    /// The record and the turn of a next launch in this stream, unless the earlier ones are in another.
    pub(super) fn next(&self, stream: &'static Stream) -> Option<(Arc<dyn PanicRecord>, u8)> {
        match &*self.0.borrow() {
            Some(streak) => (streak.stream.is(stream))
                .then(|| (Arc::clone(&streak.record), streak.turns.len() as u8 + 1)),
            None => Some((stream.device.backend.panic_record().ok()?, 1)),
        }
    }

    /// After that launch. It waits where the turns have run out, or where that would earn a verdict.
    pub(super) fn add(&self, stream: &'static Stream, record: Arc<dyn PanicRecord>, turn: Turn) {
        let mut streak = self.0.borrow_mut();
        let turns = &mut streak
            .get_or_insert_with(|| Streak {
                stream,
                record,
                turns: Vec::new(),
            })
            .turns;
        let is_repeated = turn.grounds.is_some()
            && (turns.iter()).any(|earlier| {
                std::ptr::eq(earlier.state, turn.state) && earlier.grounds == turn.grounds
            });
        turns.push(turn);
        let is_due = is_repeated || turns.len() == usize::from(u8::MAX);
        drop(streak);
        if is_due {
            self.wait();
        }
    }

    /// Before any effect on the host. Raises the first panic.
    #[inline]
    pub fn wait(&self) {
        if let Some(streak) = self.0.take() {
            streak.end();
        }
    }
}

impl Streak {
    fn end(self) {
        let Streak {
            stream,
            record,
            turns,
        } = self;
        let panicked = stream.wait().and_then(|()| {
            let turn = record.has_panicked()?.then(|| record.turn()).transpose()?;
            Ok(turn.zip(record.take()?))
        });
        if let Some((turn, panic)) = stream.device.expect(panicked) {
            turns[usize::from(turn) - 1].marked.raise(panic);
        }
        for Turn { state, grounds, .. } in turns {
            grounds
                .into_iter()
                .for_each(|grounds| verdicts::note_pass(state, grounds));
        }
    }
}
