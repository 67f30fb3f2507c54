//! Streams and events, and the rules on which contexts they may meet in.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::clock::Clock;
use super::handles::{Code, Error, Event, Stream};
use super::queues::Queues;
use super::work::{Machine, Work};
use crate::Fault;
use crate::fault::fail;

struct EventState {
    device: usize,
    is_timed: bool,
    /// Its latest record, and the time of that once it has happened.
    recorded: Option<(Clock, Arc<OnceLock<Duration>>)>,
}

/// All streams and events, and what they work on.
pub struct Streams {
    pub(super) machine: Machine,
    queues: Queues,
    /// The device of each stream.
    devices: Vec<usize>,
    events: Vec<EventState>,
}

impl Streams {
    pub(super) fn new(seed: u64) -> Streams {
        Streams {
            machine: Machine::new(seed),
            queues: Queues::default(),
            devices: Vec::new(),
            events: Vec::new(),
        }
    }

    /// `cuStreamCreate`, for a stream that does not wait for the default one.
    pub fn create(&mut self, device: usize) -> Stream {
        self.devices.push(device);
        Stream::new(self.queues.add_stream())
    }

    /// `cuEventCreate`
    pub fn create_event(&mut self, device: usize, is_timed: bool) -> Event {
        self.events.push(EventState {
            device,
            is_timed,
            recorded: None,
        });
        Event::new(self.events.len() - 1)
    }

    fn index(&self, stream: Stream) -> Result<usize, Fault> {
        stream.index(self.devices.len())
    }

    pub(super) fn device(&self, stream: Stream) -> Result<usize, Fault> {
        Ok(self.devices[self.index(stream)?])
    }

    fn event(&self, event: Event) -> Result<&EventState, Fault> {
        Ok(&self.events[event.index(self.events.len())?])
    }

    /// NVIDIA's driver takes an event that was never recorded as one that has happened. No program
    /// means that.
    fn clock_at(&self, event: Event) -> Result<Clock, Fault> {
        match &self.event(event)?.recorded {
            Some((clock, _)) => Ok(clock.clone()),
            None => fail!(Misuse, "an event is used before it is recorded"),
        }
    }

    pub(super) fn push(&mut self, stream: Stream, work: Work) -> Result<(), Fault> {
        (self.queues).push(self.index(stream)?, work, &mut self.machine)
    }

    /// `cuEventRecord`
    pub fn record(&mut self, event: Event, stream: Stream) -> Result<(), Fault> {
        let owner = self.event(event)?.device;
        let device = self.device(stream)?;
        if owner != device {
            fail!(
                Misuse,
                "an event of device {owner} is recorded in a stream of device {device}"
            );
        }
        let time = Arc::default();
        self.push(stream, Work::Record(Arc::clone(&time)))?;
        let index = event.index(self.events.len())?;
        self.events[index].recorded = Some((self.queues.tail(self.index(stream)?), time));
        Ok(())
    }

    /// `cuStreamWaitEvent`
    pub fn wait_in(&mut self, stream: Stream, event: Event) -> Result<(), Fault> {
        (self.queues).order_after(self.index(stream)?, &self.clock_at(event)?);
        Ok(())
    }

    /// `cuStreamSynchronize`
    pub fn wait(&mut self, stream: Stream) -> Result<(), Fault> {
        (self.queues).wait(&self.queues.tail(self.index(stream)?), &mut self.machine)
    }

    /// `cuEventSynchronize`
    pub fn wait_for_event(&mut self, event: Event) -> Result<(), Fault> {
        self.queues.wait(&self.clock_at(event)?, &mut self.machine)
    }

    /// `cuCtxSynchronize`
    pub fn wait_for_device(&mut self, device: usize) -> Result<(), Fault> {
        let mut all = Clock::default();
        for stream in (0..self.devices.len()).filter(|&stream| self.devices[stream] == device) {
            all.join(&self.queues.tail(stream));
        }
        self.queues.wait(&all, &mut self.machine)
    }

    /// Work that the host only asks about ends sooner or later.
    fn poll(&mut self, clock: &Clock) -> Result<(), Error> {
        match self.queues.has_reached(clock) || self.machine.rng.bool() {
            true => Ok(self.queues.wait(clock, &mut self.machine)?),
            false => Err(Code::NotReady.into()),
        }
    }

    /// `cuStreamQuery`
    pub fn query(&mut self, stream: Stream) -> Result<(), Error> {
        self.poll(&self.queues.tail(self.index(stream)?))
    }

    /// `cuEventQuery`
    pub fn query_event(&mut self, event: Event) -> Result<(), Error> {
        self.poll(&self.clock_at(event)?)
    }

    /// `cuEventElapsedTime`. It is how long the simulation took, and says nothing of a GPU.
    pub fn elapsed(&self, start: Event, end: Event) -> Result<Duration, Error> {
        let events = [self.event(start)?, self.event(end)?];
        if events[0].device != events[1].device {
            fail!(
                Misuse,
                "the time between events of two devices is asked for"
            );
        }
        let [start, end] = events.map(|event| match &event.recorded {
            Some((_, time)) if event.is_timed => Ok(time.get().copied().ok_or(Code::NotReady)?),
            _ => fail!(Misuse, "the time of an event that has none is asked for"),
        });
        let time: Result<Duration, Error> = end;
        Ok(time?.saturating_sub(start?))
    }
}
