//! What a stream can be given to do, and the memory that it is done to.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::clock::{Actor, History};
use crate::Fault;
use crate::execute::{self, Launch};
use crate::fault::fail;
use crate::memory::{Contents, Memory, Region, Usage};
use crate::program::Program;

pub(super) enum Work {
    Launch(Arc<Program>, Launch),
    /// Between addresses of devices or of pinned memory.
    Copy {
        to: u64,
        from: u64,
        bytes: usize,
    },
    /// What the host's pageable memory held at the call.
    Upload(u64, Vec<u8>),
    /// For the host's pageable memory.
    Download(u64, usize, Arc<OnceLock<Vec<u8>>>),
    Fill {
        to: u64,
        value: u8,
        bytes: usize,
    },
    Allocate(u64),
    Free(u64),
    /// Notes how long the simulator has worked so far.
    Record(Arc<OnceLock<Duration>>),
}

impl Work {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Work::Launch(..) => "a kernel",
            Work::Copy { .. } | Work::Upload(..) | Work::Download(..) => "a copy",
            Work::Fill { .. } => "a fill",
            Work::Allocate(_) => "an allocation",
            Work::Free(_) => "a free",
            Work::Record(_) => "an event",
        }
    }
}

pub(super) struct Machine {
    pub(super) memory: Memory,
    pub(super) rng: Rng,
    history: History,
    busy: Duration,
}

impl Machine {
    pub(super) fn new(seed: u64) -> Machine {
        Machine {
            memory: Memory::default(),
            rng: Rng::with_seed(seed),
            history: History::default(),
            busy: Duration::ZERO,
        }
    }

    pub(super) fn remove(&mut self, base: u64) {
        self.memory.remove(base);
        self.history.forget(base);
    }

    /// Checks and records a use of those bytes, and finds them.
    fn claim(
        &mut self,
        address: u64,
        bytes: usize,
        writes: bool,
        actor: Actor<'_>,
    ) -> Result<(&mut Region, Range<usize>), Fault> {
        let key = self.memory.nearest(address)?;
        let allocation = &mut self.memory.allocations[key];
        let offsets = allocation.offsets(address, bytes)?;
        let usage = Usage {
            writes,
            is_synchronised: false,
        };
        let footprint = vec![(address..address + bytes as u64, usage)];
        (self.history).record(allocation.addresses.start, footprint, actor)?;
        if !writes
            && !allocation.may_be_unfinished
            && let Some(offset) = allocation.region.first_unwritten(offsets.clone())
        {
            fail!(
                Uninitialised,
                "nothing wrote offset {offset} of {allocation}"
            );
        }
        Ok((&mut allocation.region, offsets))
    }

    fn read(&mut self, address: u64, bytes: usize, actor: Actor<'_>) -> Result<Contents, Fault> {
        let (region, offsets) = self.claim(address, bytes, false, actor)?;
        Ok(region.contents(offsets))
    }

    fn write(&mut self, address: u64, contents: Contents, actor: Actor<'_>) -> Result<(), Fault> {
        let (region, offsets) = self.claim(address, contents.values.len(), true, actor)?;
        region.set_contents(offsets.start, &contents);
        Ok(())
    }

    /// Every other use of an allocation must be ordered with its start and its end.
    fn claim_whole(&mut self, base: u64, actor: Actor<'_>) -> Result<(), Fault> {
        let bytes = self
            .memory
            .starting_at(base)
            .map_or(0, |it| it.region.len());
        self.claim(base, bytes, true, actor).map(drop)
    }

    pub(super) fn carry_out(&mut self, work: Work, actor: Actor<'_>) -> Result<(), Fault> {
        let start = Instant::now();
        match work {
            Work::Launch(program, launch) => {
                for (base, footprint) in
                    execute::run(&program, launch, &mut self.memory, &mut self.rng)?
                {
                    self.history.record(base, footprint, actor)?;
                }
            }
            Work::Copy { to, from, bytes } => {
                if to.abs_diff(from) < bytes as u64 {
                    fail!(Misuse, "a copy's source and target overlap");
                }
                let contents = self.read(from, bytes, actor)?;
                self.write(to, contents, actor)?;
            }
            Work::Upload(to, values) => self.write(to, values.into(), actor)?,
            Work::Download(from, bytes, result) => {
                let contents = self.read(from, bytes, actor)?;
                result.get_or_init(|| contents.values);
            }
            Work::Fill { to, value, bytes } => self.write(to, vec![value; bytes].into(), actor)?,
            Work::Allocate(base) => self.claim_whole(base, actor)?,
            Work::Free(base) => {
                self.claim_whole(base, actor)?;
                self.remove(base);
            }
            Work::Record(time) => drop(time.get_or_init(|| self.busy)),
        }
        self.busy += start.elapsed();
        Ok(())
    }
}
