//! Peer-to-peer copies between devices, staged through the host where they have no link.
//!
//! Invariant: a wait fails if its results may come from another device that has failed.

use super::staging::{self, BUFFER_BYTES};
use super::{Allocation, Context, Fence, Stream};
use crate::backend::{Direction, Failure};
use crate::settings;
use crate::support::sync::Lock;
use std::alloc::Layout;
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};

/// For each stream, the last of its work that other hardware has followed, until that is known to have
/// ended well. A device whose source has failed does not fail itself: it computes on.
static UNCONFIRMED: Lock<Vec<Fence>> = Lock::new(Vec::new());

#[derive(Default)]
pub(super) struct Peers {
    /// The devices that it has asked for a link, each with that link's rank.
    links: Lock<Vec<(&'static Context, Option<u32>)>>,
    exchange: Lock<Option<&'static Stream>>,
    has_followed: AtomicBool,
}

/// The rank of the link over which it copies straight from `source`. Lower is better.
pub(crate) fn link_from(device: &'static Context, source: &'static Context) -> Option<u32> {
    let mut links = device.peers.links.lock();
    let known = links.iter().find(|(other, _)| other.is(source));
    known.map(|link| link.1).unwrap_or_else(|| {
        let is_allowed = settings::switch("HETACC_PEER_ACCESS") != Some(false);
        let rank = is_allowed.then(|| open_link(device, source)).flatten();
        links.push((source, rank));
        rank
    })
}

/// A driver may offer a link that drops what is sent over it, as behind some IOMMUs.
fn open_link(device: &'static Context, source: &'static Context) -> Option<u32> {
    // Opening the way back changes this side's memory, so that comes before the trial.
    source.backend.link_from(device.backend);
    let rank = device.backend.link_from(source.backend)?;
    receives_intact(device, source).ok()?.then_some(rank)
}

fn receives_intact(device: &'static Context, source: &'static Context) -> Result<bool, Failure> {
    let sent: [u8; 256] = std::array::from_fn(|at| at as u8);
    let mut received = [0; 256];
    let layout = Layout::for_value(&sent);
    let [there, here] = [source.pooled_stream()?, device.pooled_stream()?];
    let from = Allocation::new(*there, layout, 1)?;
    let to = Allocation::new(*here, layout, 1)?;
    let up = sent.as_ptr();
    let down = received.as_mut_ptr();
    let bytes = sent.len();
    // SAFETY: all four have that many bytes, and each stream is waited for whatever it has queued.
    unsafe {
        let queued = there.raw.copy(Direction::Up, from.first, up, bytes);
        there.wait().and(queued)?;
        let queued = (here.raw.clear(to.first, bytes))
            .and_then(|()| here.raw.pull(to.first, source.backend, from.first, bytes))
            .and_then(|()| here.raw.copy(Direction::Down, down, to.first, bytes));
        here.wait().and(queued)?;
    }
    Ok(received == sent)
}

/// The stream of its copies from and to other devices, so that they overlap its kernels.
pub(crate) fn exchange_stream(device: &'static Context) -> Result<&'static Stream, Failure> {
    let mut exchange = device.peers.exchange.lock();
    match *exchange {
        Some(stream) => Ok(stream),
        None => Ok(exchange.insert(device.new_stream()?)),
    }
}

/// Its later work depends on that of the fence.
pub(super) fn depend_on(device: &Context, fence: Fence) {
    let source = fence.stream.device;
    if std::ptr::addr_eq(device.backend, source.backend) {
        // Another logical device on the same GPU passes on what it has from others.
        if source.peers.has_followed.load(Acquire) {
            device.peers.has_followed.store(true, Release);
        }
        return;
    }
    device.peers.has_followed.store(true, Release);
    let mut unconfirmed = UNCONFIRMED.lock();
    match unconfirmed
        .iter_mut()
        .find(|known| known.stream.is(fence.stream))
    {
        Some(known) => *known = known.max(fence),
        None => unconfirmed.push(fence),
    }
}

/// After a wait, fails if the results may come from a device that has failed.
pub(crate) fn check_sources(device: &Context) -> Result<(), Failure> {
    if !device.peers.has_followed.load(Acquire) {
        return Ok(());
    }
    let mut outcome = Ok(());
    UNCONFIRMED.lock().retain(|fence| {
        let is_done = fence.is_done();
        let source = fence.stream.device;
        let Err(failure) = source.backend.health() else {
            return !is_done;
        };
        outcome = Err(failure.on(source.name));
        true
    });
    outcome
}

/// Queues a copy from the device of `source` through pinned buffers of the host's, which the
/// host does not touch.
///
/// # Safety
///
/// As for [`RawStream::copy`](crate::backend::RawStream::copy). Each stream follows the other uses of its side.
pub(crate) unsafe fn copy_through_host(
    stream: &'static Stream,
    to: *mut u8,
    source: &'static Stream,
    from: *const u8,
    bytes: usize,
) -> Result<(), Failure> {
    for start in (0..bytes).step_by(BUFFER_BYTES) {
        let piece = BUFFER_BYTES.min(bytes - start);
        let mut buffer = staging::buffer(source, piece)?;
        let mut unpinned = Vec::with_capacity(if buffer.is_none() { piece } else { 0 });
        let between = buffer
            .as_ref()
            .map_or(unpinned.as_mut_ptr(), |buffer| buffer.first);
        // SAFETY: by the contract. The memory between is in use until the wait, or the checkpoint.
        let queued = unsafe {
            (source
                .raw
                .copy(Direction::Down, between, from.wrapping_add(start), piece))
            .and_then(|()| stream.follow(source.checkpoint()?))
            .and_then(|()| {
                stream
                    .raw
                    .copy(Direction::Up, to.wrapping_add(start), between, piece)
            })
            .and_then(|()| stream.checkpoint())
        };
        match (&mut buffer, queued) {
            (Some(buffer), Ok(end)) => buffer.busy_until = end,
            (_, queued) => [source.wait(), stream.wait()]
                .into_iter()
                .fold(queued.map(drop), Result::and)?,
        }
    }
    Ok(())
}
