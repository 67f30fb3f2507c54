//! What an instance of a loop remembers from call to call: its plans, and how long it has taken.
//!
//! Invariant: nothing here changes a result. It is all a cache.

use super::backoff::Backoff;
use crate::auto::{History, SerialCutoffs};
use crate::description::Compiled;
use crate::plan::Plan;
use crate::support::sync::Lock;
use hetacc_footprint::Undefined;
use std::borrow::Cow;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// How many sets of inputs a loop remembers the footprint for. Multigrid has one for each level.
const REMEMBERED: usize = 16;

/// How many of its first it keeps for good, so that finding one takes no lock.
const KEPT: usize = 4;

/// The part of an instance that changes as it is called.
pub(crate) struct LoopState {
    first_plans: [OnceLock<Arc<Plan>>; KEPT],
    /// The others, the most recent first.
    plans: Lock<Vec<Arc<Plan>>>,
    pub(super) history: Lock<History>,
    pub(super) serial_cutoffs: SerialCutoffs,
    pub(super) idling: Idling,
    /// What it has passed its checks with, and how often. The latest come first.
    pub(super) verdicts: Lock<Vec<(Grounds, u8)>>,
    /// Whether its iterations have met lately.
    pub(crate) meetings: Backoff,
    stages: OnceLock<Box<[LoopState]>>,
}

/// Numbers that stand for all that a call's checks depend on.
pub(super) type Grounds = smallvec::SmallVec<[u64; 16]>;

/// What it remembers of its launches that leave most of a GPU idle.
pub(super) struct Idling {
    pub(super) calls: AtomicU64,
    pub(super) times: Lock<IdleTimes>,
}

pub(super) struct IdleTimes {
    /// Once this is too long, that has been said.
    pub(super) all: Duration,
    /// That of the last call that was timed.
    pub(super) last: Duration,
}

impl LoopState {
    /// That of a loop that has not been called yet.
    pub(crate) const fn new() -> LoopState {
        LoopState {
            first_plans: [const { OnceLock::new() }; KEPT],
            plans: Lock::new(Vec::new()),
            history: Lock::new(History::new()),
            serial_cutoffs: SerialCutoffs::new(),
            idling: Idling {
                calls: AtomicU64::new(0),
                times: Lock::new(IdleTimes {
                    all: Duration::ZERO,
                    last: Duration::ZERO,
                }),
            },
            verdicts: Lock::new(Vec::new()),
            meetings: Backoff::new(),
            stages: OnceLock::new(),
        }
    }

    /// Those of its stages, of which there are so many.
    pub(crate) fn of_stages(&self, count: usize) -> &[LoopState] {
        self.stages
            .get_or_init(|| (0..count).map(|_| LoopState::new()).collect())
    }

    #[inline]
    pub(crate) fn plan(
        &self,
        compiled: &Compiled,
        inputs: &[i128],
    ) -> Result<Cow<'_, Arc<Plan>>, Undefined> {
        let mut first = self.first_plans.iter().map_while(OnceLock::get);
        match first.find(|known| known.inputs.iter().eq(inputs)) {
            Some(known) => Ok(Cow::Borrowed(known)),
            None => self.later_plan(compiled, inputs).map(Cow::Owned),
        }
    }

    fn later_plan(&self, compiled: &Compiled, inputs: &[i128]) -> Result<Arc<Plan>, Undefined> {
        let mut plans = self.plans.lock();
        if let Some(found) = plans.iter().position(|known| known.inputs == inputs) {
            plans[..=found].rotate_right(1);
            return Ok(Arc::clone(&plans[0]));
        }
        drop(plans);
        let plan = Arc::new(Plan::new(compiled, inputs)?);
        let keep = |slot: &OnceLock<_>| slot.set(Arc::clone(&plan)).is_ok();
        if self.first_plans.iter().any(keep) {
            return Ok(plan);
        }
        let mut plans = self.plans.lock();
        plans.truncate(REMEMBERED - 1);
        plans.insert(0, Arc::clone(&plan));
        Ok(plan)
    }
}
