//! What orders the accesses of a launch's threads: barriers, and fences around atomic accesses.
//!
//! One thing is taken as ordered that PTX leaves open. A read before a block's barrier has its value by
//! the time that the block signals with an atomic write, so a thread that sees the signal may overwrite
//! what was read, without a fence. A scan in one pass does that to an array that it updates in place.

use std::collections::HashMap;

use crate::arithmetic::{WARP, lanes_of};
use crate::memory::Horizon;

/// The time of a launch.
#[derive(Default)]
pub(super) struct Clock {
    ticks: u32,
    /// By address, what the atomic writes to it have passed on.
    released: HashMap<u64, Horizon>,
}

impl Clock {
    pub(super) fn now(&self) -> u32 {
        self.ticks + 1
    }

    /// Ends the present, and returns it.
    pub(super) fn tick(&mut self) -> u32 {
        self.ticks += 1;
        self.ticks
    }
}

/// For each lane of a warp, the times up to which others' accesses are before its own.
#[derive(Default)]
pub(super) struct Horizons {
    /// For each other lane.
    pub(super) lanes: [[u32; WARP]; WARP],
    /// For any thread.
    pub(super) acquired: [Horizon; WARP],
    /// What its next fence will acquire.
    observed: [u32; WARP],
    /// Its last fence, or zero.
    pub(super) fenced: [u32; WARP],
}

impl Horizons {
    /// For new threads. The other lanes' times can stay, since they are before all that those do.
    pub(super) fn forget_fences(&mut self) {
        self.acquired = Default::default();
        [self.observed, self.fenced] = Default::default();
    }

    pub(super) fn synchronise(&mut self, members: u32, clock: &mut Clock) {
        let time = clock.tick();
        let acquired = lanes_of(members).map(|lane| self.acquired[lane]);
        let acquired = acquired.fold(Horizon::default(), Horizon::join);
        for lane in lanes_of(members) {
            match members {
                u32::MAX => self.lanes[lane].fill(time),
                _ => lanes_of(members).for_each(|other| self.lanes[lane][other] = time),
            }
            self.acquired[lane] = acquired;
        }
    }

    pub(super) fn fence(&mut self, lanes: u32, clock: &mut Clock) {
        let time = clock.tick();
        for lane in lanes_of(lanes) {
            let [accesses, reads] = [self.observed[lane]; 2];
            self.acquired[lane] = self.acquired[lane].join(Horizon { accesses, reads });
            self.fenced[lane] = time;
        }
    }

    pub(super) fn atomic_read(&mut self, lane: usize, address: u64, clock: &Clock) {
        if let Some(released) = clock.released.get(&address) {
            self.observed[lane] = self.observed[lane].max(released.accesses);
            self.acquired[lane].reads = self.acquired[lane].reads.max(released.reads);
        }
    }

    /// `barrier` is the time of the block's last.
    pub(super) fn atomic_write(&self, lane: usize, address: u64, barrier: u32, clock: &mut Clock) {
        let passed_on = Horizon {
            accesses: self.fenced[lane],
            reads: barrier.max(self.acquired[lane].reads),
        };
        if passed_on != Horizon::default() {
            let released = clock.released.entry(address).or_default();
            *released = released.join(passed_on);
        }
    }
}
