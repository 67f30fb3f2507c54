//! Large copies from and to ordinary memory. The driver stages those through one thread, at a
//! quarter of the link's speed. Here several threads stage them through pinned buffers.

use super::driver::{Context, Entered, Error, Stream};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

const CHUNK_BYTES: usize = 1 << 20;
const MOST_WORKERS: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Direction {
    Up,
    Down,
}

/// One copy. Its pointers stay valid while it runs, and threads take disjoint chunks of it.
pub(super) struct Transfer {
    pub(super) direction: Direction,
    pub(super) host: *mut u8,
    pub(super) device: *mut u8,
    pub(super) bytes: usize,
}

// SAFETY: threads take disjoint chunks.
unsafe impl Sync for Transfer {}

/// A worker fills one buffer while the other is on its way.
struct Worker([(Stream, *mut u8); 2]);

// SAFETY: a worker owns its buffers.
unsafe impl Send for Worker {}

#[derive(Default)]
pub(super) struct Staging {
    idle: Mutex<Vec<Worker>>,
    made: AtomicUsize,
}

impl Staging {
    /// Whether staging is faster than the driver's own copy.
    pub(super) fn pays_for(bytes: usize) -> bool {
        bytes >= 4 * CHUNK_BYTES && rayon::current_num_threads() > 1
    }

    /// Makes the whole copy before it returns. False if no pinned memory is to be had.
    ///
    /// # Safety
    ///
    /// Both sides of the transfer are valid, and no other work uses them.
    pub(super) unsafe fn copy(&self, context: Context, transfer: &Transfer) -> Result<bool, Error> {
        let wanted = rayon::current_num_threads().min(transfer.bytes / (2 * CHUNK_BYTES));
        let entered = context.enter()?;
        let mut workers: Vec<_> = (0..wanted).map_while(|_| self.hire(&entered)).collect();
        drop(entered);
        let next = AtomicUsize::new(0);
        let results: Vec<_> = (workers.par_iter_mut().with_max_len(1))
            .map(|worker| {
                let _entered = context.enter()?;
                // SAFETY: by the contract, and `next` hands each chunk out once.
                let worked = unsafe { worker.work(transfer, &next) };
                worked.and(worker.0.iter().try_for_each(|(stream, _)| stream.wait()))
            })
            .collect();
        let any = !workers.is_empty();
        self.idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .append(&mut workers);
        results.into_iter().collect::<Result<(), _>>().map(|()| any)
    }

    fn hire(&self, entered: &Entered) -> Option<Worker> {
        let idle = self
            .idle
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        idle.or_else(|| {
            let one_more = |made| (made < MOST_WORKERS).then_some(made + 1);
            self.made.fetch_update(Relaxed, Relaxed, one_more).ok()?;
            let buffers = entered.pinned(2 * CHUNK_BYTES).ok()?;
            let slot = |half| {
                Some((
                    entered.stream().ok()?,
                    buffers.wrapping_add(half * CHUNK_BYTES),
                ))
            };
            Some(Worker([slot(0)?, slot(1)?]))
        })
    }
}

impl Worker {
    /// # Safety
    ///
    /// As for [`Staging::copy`].
    unsafe fn work(&mut self, transfer: &Transfer, next: &AtomicUsize) -> Result<(), Error> {
        let mut in_flight: [Option<(usize, usize)>; 2] = [None; 2];
        for turn in [0, 1].into_iter().cycle() {
            let (stream, buffer) = self.0[turn];
            let start = next.fetch_add(CHUNK_BYTES, Relaxed);
            let len = CHUNK_BYTES.min(transfer.bytes.saturating_sub(start));
            // SAFETY: each chunk lies in the transfer and fits the buffer, which is touched only
            // after its stream has finished with it.
            unsafe {
                if let Some((start, len)) = in_flight[turn].take() {
                    stream.wait()?;
                    if let Direction::Down = transfer.direction {
                        transfer
                            .host
                            .add(start)
                            .copy_from_nonoverlapping(buffer, len);
                    }
                }
                let device = transfer.device.wrapping_add(start);
                match transfer.direction {
                    _ if len == 0 && in_flight == [None; 2] => break,
                    _ if len == 0 => continue,
                    Direction::Up => {
                        buffer.copy_from_nonoverlapping(transfer.host.add(start), len);
                        stream.upload(device, buffer, len)?;
                    }
                    Direction::Down => stream.download(buffer, device, len)?,
                }
            }
            in_flight[turn] = Some((start, len));
        }
        Ok(())
    }
}
