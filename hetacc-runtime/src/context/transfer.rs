//! Copies between the host and a device, at the link's speed.
//!
//! The driver stages pageable memory through one thread, at a quarter of that. Here several threads do,
//! each with double buffering.
//!
//! Invariant: the host's side of a copy is finished on return, unless it is pinned.

use super::staging::{self, BUFFER_BYTES, Buffer};
use super::{Context, Stream, pinned};
use crate::backend::{Direction, Failure};
use crate::support::sync::Lock;
use crate::support::thread_pool;
use crate::trace::Cause;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A thread is woken for no less.
const THREAD_BYTES: usize = 2 * BUFFER_BYTES;
/// A thread empties one buffer while the next is on its way.
const BUFFERS_IN_FLIGHT: usize = 2;
/// What a fill uploads before it doubles that on the device.
const SEED_BYTES: usize = 16 << 10;

/// An array on the host.
#[derive(Clone, Copy)]
pub(crate) struct Host {
    pub(crate) first: *mut u8,
    pub(crate) element_bytes: usize,
    /// Whether its copies are direct, and so still in flight when they have been queued.
    pub(crate) is_pinned: bool,
}

impl Host {
    /// # Safety
    ///
    /// `first` points to an allocated element.
    pub(crate) unsafe fn new(device: &'static Context, first: *mut u8, size: usize) -> Host {
        Host {
            first,
            element_bytes: size,
            // SAFETY: an element with a size is allocated at `first`.
            is_pinned: size != 0 && unsafe { pinned::has_pinned(device, first) },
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
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) host: *mut u8,
    pub(crate) device: *mut u8,
    pub(crate) bytes: usize,
    pub(crate) is_pinned: bool,
}

// SAFETY: threads take disjoint pieces of it.
unsafe impl Sync for Transfer {}

impl Transfer {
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
/// As for [`RawStream::copy`](crate::backend::RawStream::copy), for as long as each side is in use.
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
        // SAFETY: by the contract, and `next` hands each piece out once.
        unsafe { copy_alone(&streams[0], direction, claimed) }
    })
}

/// Calls `work` on up to `threads` threads, each with `streams_each` streams of its own. Their work
/// comes after this stream's so far, and before its next.
pub(crate) fn fan_out(
    stream: &'static Stream,
    threads: usize,
    streams_each: usize,
    work: &(dyn Fn(&[super::PooledStream]) -> Result<(), Failure> + Sync),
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
    // SAFETY: by the contract. A piece fits its buffer, which the host touches only while no
    // copy does.
    unsafe {
        let direct = |host: *mut u8, Transfer { device, bytes, .. }| match direction {
            Direction::Up => stream.raw.copy(direction, device, host, bytes),
            _ => stream.raw.copy(direction, host, device, bytes),
        };
        let unload = |(buffer, piece): (Buffer, Transfer)| {
            let copy = |()| (piece.host).copy_from_nonoverlapping(buffer.first, piece.bytes);
            buffer.busy_until.wait().map(copy)
        };
        for piece in transfers.flat_map(Transfer::pieces) {
            if piece.is_pinned {
                direct(piece.host, piece)?;
                continue;
            }
            let Some(mut buffer) = staging::buffer(stream, piece.bytes)? else {
                direct(piece.host, piece).and_then(|()| stream.wait())?;
                continue;
            };
            if direction == Direction::Up {
                (buffer.first).copy_from_nonoverlapping(piece.host, piece.bytes);
            }
            direct(buffer.first, piece)?;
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
    };
    // SAFETY: by the contract. The seed has room for whole elements, and its upload is staged.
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
