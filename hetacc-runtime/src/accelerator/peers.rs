//! Copies from one device to another, and the failures that they pass on.

use super::staging::BUFFER_BYTES;
use super::{Accelerator, Block, Lane, Mark};
use crate::backend::{Failure, Route};
use crate::settings;
use crate::support::sync::Lock;
use std::alloc::Layout;
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};

/// For each lane, the last of its work that other hardware has followed, until that is known to have
/// ended well. A device whose source has failed does not fail itself: it computes on.
static UNCONFIRMED: Lock<Vec<Mark>> = Lock::new(Vec::new());

#[derive(Default)]
pub(super) struct Peers {
    /// The devices that it has asked for a link, each with that link's rank.
    links: Lock<Vec<(&'static Accelerator, Option<u32>)>>,
    exchange: Lock<Option<&'static Lane>>,
    has_followed: AtomicBool,
}

impl Accelerator {
    /// The rank of the link over which it copies straight from `source`. Lower is better.
    pub(crate) fn link_from(&'static self, source: &'static Accelerator) -> Option<u32> {
        let mut links = self.peers.links.lock();
        let known = links.iter().find(|(other, _)| other.is(source));
        known.map(|link| link.1).unwrap_or_else(|| {
            let is_allowed = settings::switch("HETACC_PEER_ACCESS") != Some(false);
            let rank = is_allowed.then(|| self.open_link(source)).flatten();
            links.push((source, rank));
            rank
        })
    }

    /// A driver may offer a link that drops what is sent over it, as behind some IOMMUs.
    fn open_link(&'static self, source: &'static Accelerator) -> Option<u32> {
        // Opening the way back changes this side's memory, so that comes before the trial.
        source.hardware.link_from(self.hardware);
        let rank = self.hardware.link_from(source.hardware)?;
        self.receives_intact(source).ok()?.then_some(rank)
    }

    fn receives_intact(&'static self, source: &'static Accelerator) -> Result<bool, Failure> {
        let sent: [u8; 256] = std::array::from_fn(|at| at as u8);
        let mut received = [0; 256];
        let layout = Layout::for_value(&sent);
        let [there, here] = [source.lend_lane()?, self.lend_lane()?];
        let from = Block::new(*there, layout, 1)?;
        let to = Block::new(*here, layout, 1)?;
        let up = sent.as_ptr();
        let down = received.as_mut_ptr();
        let bytes = sent.len();
        // SAFETY: all four have that many bytes, and each lane is waited for whatever it has queued.
        unsafe {
            let queued = there.stream.copy(Route::Up, from.first, up, bytes);
            there.wait().and(queued)?;
            let queued = (here.stream.clear(to.first, bytes))
                .and_then(|()| {
                    here.stream
                        .pull(to.first, source.hardware, from.first, bytes)
                })
                .and_then(|()| here.stream.copy(Route::Down, down, to.first, bytes));
            here.wait().and(queued)?;
        }
        Ok(received == sent)
    }

    /// The lane of its copies from and to other devices, which so pass its kernels.
    pub(crate) fn exchange_lane(&'static self) -> Result<&'static Lane, Failure> {
        let mut exchange = self.peers.exchange.lock();
        match *exchange {
            Some(lane) => Ok(lane),
            None => Ok(exchange.insert(self.new_lane()?)),
        }
    }

    /// Its later work depends on that of the mark.
    pub(super) fn depend_on(&self, mark: Mark) {
        let source = mark.lane.device;
        if std::ptr::addr_eq(self.hardware, source.hardware) {
            // A twin passes on what it has from others.
            if source.peers.has_followed.load(Acquire) {
                self.peers.has_followed.store(true, Release);
            }
            return;
        }
        self.peers.has_followed.store(true, Release);
        let mut unconfirmed = UNCONFIRMED.lock();
        match unconfirmed.iter_mut().find(|own| own.lane.is(mark.lane)) {
            Some(own) => *own = own.max(mark),
            None => unconfirmed.push(mark),
        }
    }

    /// After a wait, fails if the results may come from a device that has failed.
    pub(crate) fn check_sources(&self) -> Result<(), Failure> {
        if !self.peers.has_followed.load(Acquire) {
            return Ok(());
        }
        let mut outcome = Ok(());
        UNCONFIRMED.lock().retain(|mark| {
            let is_done = mark.is_done();
            let source = mark.lane.device;
            let Err(failure) = source.hardware.health() else {
                return !is_done;
            };
            outcome = Err(failure.on(source.name));
            true
        });
        outcome
    }
}

impl Lane {
    /// Queues a copy from the device of `source` through pinned buffers of the host's, which the
    /// host does not touch.
    ///
    /// # Safety
    ///
    /// As for [`Stream::copy`](crate::backend::Stream::copy). Each lane follows the other uses of its side.
    pub(crate) unsafe fn relay(
        &'static self,
        to: *mut u8,
        source: &'static Lane,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        for start in (0..bytes).step_by(BUFFER_BYTES) {
            let piece = BUFFER_BYTES.min(bytes - start);
            let mut buffer = source.buffer(piece)?;
            let mut unpinned = Vec::with_capacity(if buffer.is_none() { piece } else { 0 });
            let between = buffer
                .as_ref()
                .map_or(unpinned.as_mut_ptr(), |own| own.first);
            // SAFETY: by the contract. The memory between is in use until the wait, or the checkpoint.
            let queued = unsafe {
                (source
                    .stream
                    .copy(Route::Down, between, from.wrapping_add(start), piece))
                .and_then(|()| self.follow(source.checkpoint()?))
                .and_then(|()| {
                    self.stream
                        .copy(Route::Up, to.wrapping_add(start), between, piece)
                })
                .and_then(|()| self.checkpoint())
            };
            match (&mut buffer, queued) {
                (Some(buffer), Ok(end)) => buffer.busy_until = end,
                (_, queued) => [source.wait(), self.wait()]
                    .into_iter()
                    .fold(queued.map(drop), Result::and)?,
            }
        }
        Ok(())
    }
}
