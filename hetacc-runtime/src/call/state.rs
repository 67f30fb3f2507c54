//! What an instance of a loop remembers from call to call: its plans, and how long it has taken.
//!
//! Invariant: nothing here changes a result. It is all a cache.

use crate::auto::{Brevities, History};
use crate::description::Compiled;
use crate::plan::Verdict;
use crate::support::sync::Lock;
use hetacc_footprint::Undefined;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

/// How many sets of inputs a loop remembers the footprint for. Multigrid has one for each level.
const REMEMBERED: usize = 16;

/// How many of its first it keeps for good, so that finding one takes no lock.
const KEPT: usize = 4;

/// The part of an instance that changes as it is called.
pub(crate) struct LoopState {
    first_verdicts: [OnceLock<Arc<Verdict>>; KEPT],
    /// The others, the most recent first.
    verdicts: Lock<Vec<Arc<Verdict>>>,
    pub(super) history: Lock<History>,
    pub(super) brevities: Brevities,
}

impl LoopState {
    /// That of a loop that has not been called yet.
    pub(crate) const fn new() -> LoopState {
        LoopState {
            first_verdicts: [const { OnceLock::new() }; KEPT],
            verdicts: Lock::new(Vec::new()),
            history: Lock::new(History::new()),
            brevities: Brevities::new(),
        }
    }

    #[inline]
    pub(crate) fn verdict(
        &self,
        compiled: &Compiled,
        inputs: &[i128],
    ) -> Result<Cow<'_, Arc<Verdict>>, Undefined> {
        let mut first = self.first_verdicts.iter().map_while(OnceLock::get);
        match first.find(|known| known.inputs.iter().eq(inputs)) {
            Some(known) => Ok(Cow::Borrowed(known)),
            None => self.later_verdict(compiled, inputs).map(Cow::Owned),
        }
    }

    fn later_verdict(
        &self,
        compiled: &Compiled,
        inputs: &[i128],
    ) -> Result<Arc<Verdict>, Undefined> {
        let mut verdicts = self.verdicts.lock();
        if let Some(found) = verdicts.iter().position(|known| known.inputs == inputs) {
            verdicts[..=found].rotate_right(1);
            return Ok(Arc::clone(&verdicts[0]));
        }
        drop(verdicts);
        let verdict = Arc::new(Verdict::new(compiled, inputs)?);
        let keep = |slot: &OnceLock<_>| slot.set(Arc::clone(&verdict)).is_ok();
        if self.first_verdicts.iter().any(keep) {
            return Ok(verdict);
        }
        let mut verdicts = self.verdicts.lock();
        verdicts.truncate(REMEMBERED - 1);
        verdicts.insert(0, Arc::clone(&verdict));
        Ok(verdict)
    }
}
