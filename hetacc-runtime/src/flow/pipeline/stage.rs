//! What the threads of a running pipeline do.

use super::ledger::Ledger;
use super::{SOURCE, StageReport};
use crate::device::Device;
use crate::flow::Side;
use crate::flow::error::{Cause, Fault};
use crate::flow::work::{Launched, Setting, in_queue};
use crate::queue::{Event, Queue};
use crate::support::sync::Lock;
use crate::trace::Span;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, SyncSender};

/// A stage's batches on its device: one's copies overlap the other's kernels.
const IN_FLIGHT: usize = 2;

pub(super) struct Batch<T> {
    number: u64,
    value: T,
    /// The last stage's work on it.
    turn: Option<Arc<Turn>>,
}

/// One stage's work on one batch.
struct Turn {
    stage: usize,
    batch: u64,
    is_on_device: bool,
    launched: Launched,
    /// The stage before, if this one did not wait for it.
    before: Option<Arc<Turn>>,
    has_ended_well: OnceLock<bool>,
}

pub(super) struct Run {
    pub(super) setting: Setting,
    pub(super) stages: Vec<(String, Side)>,
    devices: Vec<Option<Device>>,
    ledger: Lock<Ledger>,
    /// For each device, under its first stage, the latest end of a turn.
    busy_until: Vec<Lock<Option<Event>>>,
    /// That of the earliest batch.
    fault: Lock<Option<Fault>>,
}

impl Run {
    pub(super) fn new(setting: Setting, stages: Vec<(String, Side)>) -> Run {
        let devices = Vec::from_iter(stages.iter().map(|(_, side)| setting.device(side)));
        let first = |device: &Option<Device>| {
            device
                .as_ref()
                .and(devices.iter().position(|other| other == device))
        };
        let places = devices.iter().map(first);
        let are_free = stages.iter().map(|(_, side)| *side == Side::Either);
        Run {
            ledger: Lock::new(Ledger::new(places.zip(are_free))),
            busy_until: devices.iter().map(|_| Lock::default()).collect(),
            fault: Lock::default(),
            setting,
            stages,
            devices,
        }
    }

    pub(super) fn feed<T>(
        &self,
        mut batches: impl Iterator<Item = T>,
        output: &SyncSender<Batch<T>>,
    ) {
        for number in (0..).take_while(|_| self.fault.lock().is_none()) {
            let next = || {
                let _span = Span::stage(SOURCE, Some(number), true);
                (self.setting.cpu()).run(|| in_queue(&Queue::current(), || Ok(batches.next())))
            };
            let Some(Some(value)) = self.attempt(SOURCE, number, next) else {
                return;
            };
            if output
                .send(Batch {
                    number,
                    value,
                    turn: None,
                })
                .is_err()
            {
                return;
            }
        }
    }

    pub(super) fn serve<T, U>(
        &self,
        stage: usize,
        input: Receiver<Batch<T>>,
        output: SyncSender<Batch<U>>,
        mut work: impl FnMut(T) -> Result<U, Cause>,
    ) {
        let queues: [Queue; IN_FLIGHT] = Default::default();
        let mut turns = VecDeque::<Arc<Turn>>::new();
        let mut pass_on = |batch: Batch<T>| {
            if turns.len() == IN_FLIGHT {
                self.finish(&*turns.pop_front()?).then_some(())?;
            }
            let queue = &queues[batch.number as usize % IN_FLIGHT];
            let batch = self.take_turn(stage, queue, batch, &mut work)?;
            turns.extend(batch.turn.clone());
            output.send(batch).ok()
        };
        input.into_iter().try_for_each(&mut pass_on);
        drop(output);
        turns.iter().for_each(|turn| _ = self.finish(turn));
    }

    fn take_turn<T, U>(
        &self,
        stage: usize,
        queue: &Queue,
        batch: Batch<T>,
        work: impl FnOnce(T) -> Result<U, Cause>,
    ) -> Option<Batch<U>> {
        let (name, side) = &self.stages[stage];
        let number = batch.number;
        let (value, before) = match (side, &self.devices[stage]) {
            (Side::Either, _) | (_, None) => (self.collect(batch)?, None),
            _ => (batch.value, batch.turn),
        };
        let is_on_device = self.ledger.lock().place(stage);
        let device = self.devices[stage].as_ref().filter(|_| is_on_device);
        let target = self.setting.target(side, device);
        let (value, launched) = self.attempt(name, number, || {
            let after = before.as_ref().map(|turn| turn.launched.end.clone());
            Launched::call(name, Some(number), &target, queue, after.as_slice(), || {
                work(value)
            })
        })?;
        let has_ended_well = OnceLock::new();
        let turn = Turn {
            stage,
            batch: number,
            is_on_device,
            launched,
            before,
            has_ended_well,
        };
        let has_failed = !is_on_device && !self.finish(&turn);
        (!has_failed).then(|| Batch {
            number,
            value,
            turn: Some(Arc::new(turn)),
        })
    }

    /// The batch's value, once the work on it so far has ended well.
    pub(super) fn collect<T>(&self, batch: Batch<T>) -> Option<T> {
        let is_sound = batch.turn.is_none_or(|turn| self.finish(&turn));
        is_sound.then_some(batch.value)
    }

    /// Waits for the turn's end, and books its time. False if it has failed.
    fn finish(&self, turn: &Turn) -> bool {
        let book = || {
            let mut time = turn.launched.wait();
            let end = &turn.launched.end;
            let place = self.ledger.lock().device_of(turn.stage);
            // It may have waited behind another turn, whose time that is.
            if let Some(place) = place.filter(|_| turn.is_on_device) {
                let mut busy_until = self.busy_until[place].lock();
                let since = busy_until.as_ref().map(|last| end.duration_since(last));
                time = time.min(since.unwrap_or(time));
                if !time.is_zero() {
                    *busy_until = Some(end.clone());
                }
            }
            self.ledger.lock().book(turn.stage, turn.is_on_device, time);
            Ok(())
        };
        let name = &self.stages[turn.stage].0;
        *turn.has_ended_well.get_or_init(|| {
            turn.before
                .as_ref()
                .is_none_or(|before| self.finish(before))
                && self.attempt(name, turn.batch, book).is_some()
        })
    }

    pub(super) fn attempt<T>(
        &self,
        name: &str,
        batch: u64,
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Option<T> {
        let keep = |fault: Fault| {
            let mut earliest = self.fault.lock();
            if earliest
                .as_ref()
                .is_none_or(|known| fault.batch() < known.batch())
            {
                *earliest = Some(fault);
            }
        };
        Fault::catch(name, Some(batch), work).map_err(keep).ok()
    }

    pub(super) fn take_fault(&self) -> Option<Fault> {
        self.fault.lock().take()
    }

    pub(super) fn reports(&self) -> Vec<StageReport> {
        let ledger = self.ledger.lock();
        let names = self.stages.iter().map(|(name, _)| name).enumerate();
        names
            .map(|(stage, name)| ledger.report(stage, name))
            .collect()
    }
}
