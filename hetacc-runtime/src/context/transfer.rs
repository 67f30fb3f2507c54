//! Copies between the host and a device, or two devices, at the link's speed.
//!
//! The driver stages pageable memory through one thread, at a quarter of that. Here several threads do,
//! each with double buffering.
//!
//! A copy outlasts the call that queues it, so no borrow can cover it, and queueing one is `unsafe`. Only
//! the copies of a [`Trial`] are waited for, and so are safe.
//!
//! Invariant: the host's side of a copy is finished on return, unless it is pinned.

use super::staging::{self, BUFFER_BYTES, Buffer};
use super::strided::Strided;
use super::{Allocation, Context, PooledStream, Stream};
use crate::backend::{Direction, Failure, pinned};
use crate::support::sync::Lock;
use crate::support::thread_pool;
use crate::trace::Cause;
use std::alloc::Layout;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A thread is woken for no less.
const THREAD_BYTES: usize = 2 * BUFFER_BYTES;
/// A thread empties one buffer while the next is on its way.
const BUFFERS_IN_FLIGHT: usize = 2;
/// What a fill uploads before it doubles that on the device.
const SEED_BYTES: usize = 16 << 10;

/// Where an array is on the host. Like a [`Transfer`], it is only addresses, and promises nothing.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    pub(crate) first: *mut u8,
    pub(crate) element_bytes: usize,
    /// Whether its copies are direct, and so still in flight when they have been queued.
    pub(crate) is_pinned: bool,
    /// Where the elements really are, if `first` is only room for them.
    pub(crate) strided: Option<*const Strided>,
}

impl Host {
    pub(crate) fn new(device: &'static Context, first: *mut u8, size: usize) -> Host {
        Host {
            first,
            element_bytes: size,
            is_pinned: size != 0 && pinned::has_pinned(device.backend, first),
            strided: None,
        }
    }

    /// The copy of these elements, whose element 0 is or would be at `origin` on the device.
    pub(crate) fn transfer(self, origin: *mut u8, elements: Range<usize>) -> Transfer {
        let offset = elements.start * self.element_bytes;
        Transfer {
            host: self.first.wrapping_add(offset),
            device: origin.wrapping_add(offset),
            bytes: elements.len() * self.element_bytes,
            is_pinned: self.is_pinned,
            strided: self.strided,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) host: *mut u8,
    pub(crate) device: *mut u8,
    pub(crate) bytes: usize,
    pub(crate) is_pinned: bool,
    strided: Option<*const Strided>,
}

// SAFETY: it has only addresses, and no safe method reads or writes through them.
unsafe impl Sync for Transfer {}

impl Transfer {
    /// Copies the host's side `Up` to a buffer, or else back.
    ///
    /// # Safety
    ///
    /// Both are valid for its bytes, and undisturbed. The buffer may be `host` itself.
    unsafe fn stage(self, direction: Direction, buffer: *mut u8) {
        // SAFETY: by the contract. Such a `host` lies in the room of its `strided`.
        unsafe {
            match (self.strided, direction) {
                (Some(strided), _) => {
                    let start = self.host.addr() - (*strided).first().addr();
                    (*strided).exchange(direction, start..start + self.bytes, buffer);
                }
                _ if buffer == self.host => {}
                (None, Direction::Up) => buffer.copy_from_nonoverlapping(self.host, self.bytes),
                (None, _) => self.host.copy_from_nonoverlapping(buffer, self.bytes),
            }
        }
    }

    /// Pieces that fit a buffer, unless they need none.
    fn pieces(self) -> impl Iterator<Item = Transfer> {
        let most = if self.is_pinned {
            usize::MAX
        } else {
            BUFFER_BYTES
        };
        (0..self.bytes).step_by(most).map(move |start| Transfer {
            host: self.host.wrapping_add(start),
            device: self.device.wrapping_add(start),
            bytes: most.min(self.bytes - start),
            ..self
        })
    }
}

/// Queues copies up or down. The host's side of each is finished on return, unless it is pinned.
///
/// # Safety
///
/// Both sides of each transfer are valid, nothing else changes them, and nothing else reads the target.
/// For the device's side and a pinned host's, that holds until the stream has made the copy.
pub(crate) unsafe fn copy(
    stream: &'static Stream,
    direction: Direction,
    transfers: impl Iterator<Item = Transfer> + Clone,
) -> Result<(), Failure> {
    let staged = transfers.clone().filter(|transfer| !transfer.is_pinned);
    let staged: usize = staged.map(|transfer| transfer.bytes).sum();
    let threads = (staged / THREAD_BYTES).min(thread_pool::size());
    if threads < 2 {
        // SAFETY: each side of each transfer is valid and undisturbed for as long as it is in use.
        return unsafe { copy_alone(stream, direction, transfers) };
    }
    let pieces: Vec<_> = transfers.flat_map(Transfer::pieces).collect();
    let next = AtomicUsize::new(0);
    fan_out(stream, threads, 1, &|streams| {
        let claimed = std::iter::from_fn(|| pieces.get(next.fetch_add(1, Relaxed)).copied());
        // SAFETY: each piece is part of a transfer that is valid and undisturbed. `next` hands it out once, and
        // this thread's stream runs between the caller's earlier work and its later.
        unsafe { copy_alone(&streams[0], direction, claimed) }
    })
}

/// Calls `work` on up to `threads` threads, each with `streams_each` streams of its own. Their work
/// comes after this stream's so far, and before its next.
pub(crate) fn fan_out(
    stream: &'static Stream,
    threads: usize,
    streams_each: usize,
    work: &(dyn Fn(&[PooledStream]) -> Result<(), Failure> + Sync),
) -> Result<(), Failure> {
    let start = stream.checkpoint()?;
    let outcome = Lock::new(Ok(()));
    let shift = || {
        let streams = (0..streams_each).map(|_| stream.device.pooled_stream());
        let streams: Vec<_> = streams.collect::<Result<_, _>>()?;
        streams.iter().try_for_each(|stream| stream.follow(start))?;
        let worked = work(&streams);
        // Also after a failure, so that nothing is freed while it is in use.
        let joins = streams.iter().map(|worker| stream.follow(worker.fence()));
        joins.fold(worked, Result::and)
    };
    let cause = Cause::current();
    thread_pool::COPYING.together(threads, &|| {
        if let failed @ Err(_) = cause.of(shift) {
            *outcome.lock() = failed;
        }
    });
    outcome.into_inner()
}

/// The same as [`copy`], on this thread alone.
///
/// # Safety
///
/// As for `copy`.
pub(crate) unsafe fn copy_alone(
    stream: &'static Stream,
    direction: Direction,
    transfers: impl Iterator<Item = Transfer>,
) -> Result<(), Failure> {
    let mut arriving = VecDeque::new();
    // SAFETY: both sides of each piece are valid and undisturbed. A piece fits its buffer, which the host
    // touches only while no copy does, and a direct copy of pageable memory is waited for.
    unsafe {
        let direct = |host: *mut u8, Transfer { device, bytes, .. }| match direction {
            Direction::Up => stream.raw.copy(direction, device, host, bytes),
            _ => stream.raw.copy(direction, host, device, bytes),
        };
        let unload = |(buffer, piece): (Buffer, Transfer)| {
            let copy = |()| piece.stage(Direction::Down, buffer.first);
            buffer.busy_until.wait().map(copy)
        };
        for piece in transfers.flat_map(Transfer::pieces) {
            if piece.is_pinned {
                direct(piece.host, piece)?;
                continue;
            }
            let buffer = staging::buffer(stream, piece.bytes)?;
            let between = buffer.as_ref().map_or(piece.host, |buffer| buffer.first);
            if direction == Direction::Up {
                piece.stage(direction, between);
            }
            direct(between, piece)?;
            let Some(mut buffer) = buffer else {
                stream.wait()?;
                if direction == Direction::Down {
                    piece.stage(direction, between);
                }
                continue;
            };
            buffer.busy_until = stream.checkpoint().unwrap_or_else(|_| stream.fence());
            if direction == Direction::Down {
                arriving.push_back((buffer, piece));
            }
            if arriving.len() == BUFFERS_IN_FLIGHT {
                arriving.pop_front().map(unload).transpose()?;
            }
        }
        arriving.into_iter().try_for_each(unload)
    }
}

/// Queues `count` copies of the `size` bytes at `value`, from `first` on.
///
/// # Safety
///
/// `value` can be read, and the elements are as for [`copy`]. Neither number is 0.
pub(crate) unsafe fn fill(
    stream: &'static Stream,
    first: *mut u8,
    count: usize,
    value: *const u8,
    size: usize,
) -> Result<(), Failure> {
    let mut filled = (SEED_BYTES / size).clamp(1, count) * size;
    let bytes = count * size;
    let mut seed = Vec::<u8>::with_capacity(filled);
    let seed = Transfer {
        host: seed.as_mut_ptr(),
        device: first,
        bytes: filled,
        is_pinned: false,
        strided: None,
    };
    // SAFETY: `value` has `size` bytes, and the seed has room for whole elements. Its upload is staged, so it may
    // be dropped. Each later copy goes from filled elements to others below `count`, in the same stream.
    unsafe {
        for offset in (0..filled).step_by(size) {
            seed.host.add(offset).copy_from_nonoverlapping(value, size);
        }
        copy_alone(stream, Direction::Up, std::iter::once(seed))?;
        while filled < bytes {
            let more = filled.min(bytes - filled);
            (stream.raw).copy(Direction::Within, first.wrapping_add(filled), first, more)?;
            filled += more;
        }
    }
    Ok(())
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
        // SAFETY: the piece lies within both sides, which are valid and undisturbed. The memory between has room
        // for it, is written before it is read, and is kept until the wait or the checkpoint.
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

/// Device memory for trying a link out. It has a stream to itself, and no work is left on it when a method returns.
pub(super) struct Trial {
    /// It is freed before the stream goes back to the pool.
    allocation: Allocation,
    bytes: usize,
    stream: PooledStream,
}

impl Trial {
    pub(super) fn new(device: &'static Context, bytes: usize) -> Result<Trial, Failure> {
        let stream = device.pooled_stream()?;
        let allocation = Allocation::new(*stream, Layout::new::<u8>(), bytes)?;
        stream.wait()?;
        Ok(Trial {
            allocation,
            bytes,
            stream,
        })
    }

    /// Its address, if it has so many bytes.
    fn first(&self, bytes: usize) -> *mut u8 {
        assert!(bytes <= self.bytes, "a copy lies within its memory");
        self.allocation.first()
    }

    fn wait(&self, queued: Result<(), Failure>) -> Result<(), Failure> {
        self.stream.wait().and(queued)
    }

    pub(super) fn clear(&mut self) -> Result<(), Failure> {
        // SAFETY: these are the allocation's bytes, which are borrowed mutably until the wait has ended.
        self.wait(unsafe { self.stream.raw.clear(self.allocation.first(), self.bytes) })
    }

    /// Uploads with no staging.
    pub(super) fn write(&mut self, from: &[u8]) -> Result<(), Failure> {
        let to = self.first(from.len());
        // SAFETY: both sides have that many bytes, and are borrowed until the wait has ended.
        self.wait(unsafe { (self.stream.raw).copy(Direction::Up, to, from.as_ptr(), from.len()) })
    }

    /// Downloads with no staging.
    pub(super) fn read(&self, to: &mut [u8]) -> Result<(), Failure> {
        let bytes = to.len();
        let from = self.first(bytes);
        // SAFETY: both sides have that many bytes, and are borrowed until the wait has ended. A back end's
        // memory is initialised from the start.
        self.wait(unsafe { (self.stream.raw).copy(Direction::Down, to.as_mut_ptr(), from, bytes) })
    }

    /// Copies up or down, as the elements of a `Vec` are.
    pub(super) fn stage(&mut self, direction: Direction, host: &mut [u8]) -> Result<(), Failure> {
        assert!(direction != Direction::Within, "one side is the host's");
        let transfer = Transfer {
            device: self.first(host.len()),
            bytes: host.len(),
            host: host.as_mut_ptr(),
            is_pinned: false,
            strided: None,
        };
        // SAFETY: both sides have that many bytes, and are borrowed mutably until the wait has ended.
        self.wait(unsafe { copy(&self.stream, direction, std::iter::once(transfer)) })
    }

    /// Copies over the link, or through the host if there is none.
    pub(super) fn copy_from(&mut self, source: &Trial, link: Option<Link>) -> Result<(), Failure> {
        let bytes = source.bytes;
        let to = self.first(bytes);
        let from = source.first(bytes);
        let joins =
            |link: Link| link.to.is(self.stream.device) && link.from.is(source.stream.device);
        assert!(link.is_none_or(joins), "a link serves its own two devices");
        // SAFETY: both sides have that many bytes, have no other work, and are borrowed until the wait has
        // ended. A `Link` exists only once the back end has opened it.
        self.wait(unsafe {
            match link {
                Some(link) => self.stream.raw.pull(to, link.from.backend, from, bytes),
                None => copy_through_host(&self.stream, to, &source.stream, from, bytes),
            }
        })
    }
}

/// Shows that one device may copy straight from another's memory.
#[derive(Clone, Copy)]
pub(super) struct Link {
    to: &'static Context,
    from: &'static Context,
    /// Lower is better.
    pub(super) rank: u32,
}

impl Link {
    pub(super) fn open(to: &'static Context, from: &'static Context) -> Option<Link> {
        let rank = to.backend.link_from(from.backend)?;
        Some(Link { to, from, rank })
    }
}
