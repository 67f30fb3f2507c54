//! Vector clocks over streams, and the races between streams that they show.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use crate::Fault;
use crate::fault::fail;
use crate::memory::{Footprint, Usage};

/// How many uses of an allocation are remembered, for each stream.
const REMEMBERED: usize = 32;

/// For each stream, how many of its pieces of work come before some point.
#[derive(Clone, Default)]
pub(super) struct Clock(Vec<u32>);

impl Clock {
    pub(super) fn get(&self, stream: usize) -> u32 {
        self.0.get(stream).copied().unwrap_or(0)
    }

    pub(super) fn advance(&mut self, stream: usize) {
        self.0.resize(self.0.len().max(stream + 1), 0);
        self.0[stream] += 1;
    }

    pub(super) fn join(&mut self, other: &Clock) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (ours, &theirs) in self.0.iter_mut().zip(&other.0) {
            *ours = theirs.max(*ours);
        }
    }
}

/// A piece of work, as it is known to later ones.
#[derive(Clone, Copy)]
pub(super) struct Actor<'a> {
    pub(super) name: &'static str,
    pub(super) stream: usize,
    pub(super) clock: &'a Clock,
}

struct Use {
    name: &'static str,
    /// Its stream's own count.
    time: u32,
    footprint: Footprint,
}

/// The latest uses of each allocation, by its first address and then by stream.
#[derive(Default)]
pub(super) struct History(HashMap<u64, HashMap<usize, VecDeque<Use>>>);

/// The first addresses at which the two conflict, and what each does there.
fn conflict(first: &Footprint, second: &Footprint) -> Option<(Range<u64>, [Usage; 2])> {
    let mut first = first.iter().peekable();
    let mut second = second.iter().peekable();
    loop {
        let (a, one) = first.peek()?;
        let (b, other) = second.peek()?;
        let is_safe = !one.writes && !other.writes || one.is_synchronised && other.is_synchronised;
        let common = a.start.max(b.start)..a.end.min(b.end);
        if !is_safe && !common.is_empty() {
            return Some((common, [*one, *other]));
        }
        match a.end <= b.end {
            true => first.next(),
            false => second.next(),
        };
    }
}

impl History {
    pub(super) fn record(
        &mut self,
        base: u64,
        footprint: Footprint,
        actor: Actor<'_>,
    ) -> Result<(), Fault> {
        let streams = self.0.entry(base).or_default();
        for (&stream, uses) in streams.iter() {
            for earlier in uses
                .iter()
                .rev()
                .take_while(|it| it.time > actor.clock.get(stream))
            {
                if let Some((common, usages)) = conflict(&earlier.footprint, &footprint) {
                    let [past, present] =
                        usages.map(|it| if it.writes { "writes" } else { "reads" });
                    let offsets = common.start - base..common.end - base;
                    fail!(
                        Race,
                        "{} {present} bytes {offsets:?} of an allocation, and does not wait for {} in \
                         stream {stream} that {past} them",
                        actor.name,
                        earlier.name,
                    );
                }
            }
        }
        let uses = streams.entry(actor.stream).or_default();
        if uses.len() == REMEMBERED {
            uses.pop_front();
        }
        uses.push_back(Use {
            name: actor.name,
            time: actor.clock.get(actor.stream),
            footprint,
        });
        Ok(())
    }

    pub(super) fn forget(&mut self, base: u64) {
        self.0.remove(&base);
    }
}
