//! The work of all streams, which is put off until the host waits for it.
//!
//! So a host that reads a result too early gets an old one, and one that frees or unpins memory too
//! early causes a fault. Where several streams could go next, the seed chooses.

use std::collections::{BTreeMap, VecDeque};

use super::clock::{Actor, Clock};
use super::work::{Machine, Work};
use crate::Fault;

/// A stream with more than this waiting does some, as a real queue makes its host wait.
const MOST_PENDING: usize = 256;

#[derive(Default)]
pub(super) struct Queues {
    /// For each stream, what its next work will come after.
    tails: Vec<Clock>,
    /// Of the streams that have any, each piece with its clock, which counts the piece itself.
    pending: BTreeMap<usize, VecDeque<(Clock, Work)>>,
    /// What the host knows to have ended.
    host: Clock,
}

impl Queues {
    pub(super) fn add_stream(&mut self) -> usize {
        self.tails.push(Clock::default());
        self.tails.len() - 1
    }

    pub(super) fn tail(&self, stream: usize) -> Clock {
        self.tails[stream].clone()
    }

    pub(super) fn order_after(&mut self, stream: usize, clock: &Clock) {
        self.tails[stream].join(clock);
    }

    pub(super) fn push(
        &mut self,
        stream: usize,
        work: Work,
        machine: &mut Machine,
    ) -> Result<(), Fault> {
        let tail = &mut self.tails[stream];
        tail.join(&self.host);
        tail.advance(stream);
        let queue = self.pending.entry(stream).or_default();
        queue.push_back((tail.clone(), work));
        if queue.len() > MOST_PENDING {
            let oldest = queue[0].0.clone();
            self.run_up_to(&oldest, machine)?;
        }
        Ok(())
    }

    /// The streams whose next work is before `clock`.
    fn behind<'a>(&'a self, clock: &'a Clock) -> impl Iterator<Item = (usize, &'a Clock)> {
        let heads = self
            .pending
            .iter()
            .map(|(&stream, queue)| (stream, &queue[0].0));
        heads.filter(|&(stream, head)| head.get(stream) <= clock.get(stream))
    }

    pub(super) fn has_reached(&self, clock: &Clock) -> bool {
        self.behind(clock).next().is_none()
    }

    fn run_up_to(&mut self, goal: &Clock, machine: &mut Machine) -> Result<(), Fault> {
        loop {
            let is_free = |&(stream, head): &(usize, &Clock)| {
                self.behind(head).all(|(other, _)| other == stream)
            };
            let free = Vec::from_iter(self.behind(goal).filter(is_free).map(|(stream, _)| stream));
            let Some(stream) = machine.rng.choice(free) else {
                return Ok(());
            };
            let mut queue = self.pending.remove(&stream).unwrap_or_default();
            let (clock, work) = queue.pop_front().expect("a pending stream has work");
            if !queue.is_empty() {
                self.pending.insert(stream, queue);
            }
            let name = work.name();
            let clock = &clock;
            let done = machine.carry_out(
                work,
                Actor {
                    name,
                    stream,
                    clock,
                },
            );
            done.map_err(|fault| fault.within(format_args!("{name} in stream {stream}")))?;
        }
    }

    /// The host waits.
    pub(super) fn wait(&mut self, clock: &Clock, machine: &mut Machine) -> Result<(), Fault> {
        self.run_up_to(clock, machine)?;
        self.host.join(clock);
        Ok(())
    }
}
