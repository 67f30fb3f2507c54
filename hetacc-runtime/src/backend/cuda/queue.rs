//! One call's work, on a stream that no other call uses meanwhile.

use super::driver::{Entered, Error, Event, Stream};
use super::staging::{Direction, Staging, Transfer};
use super::{Gpu, record};
use crate::backend::{Failure, Job, Queue};
use crate::marked::Kernel;
use hetacc_kernels::frame::{BLOCK_THREADS, WARP_LANES};
use hetacc_kernels::record::PanicRecord;
use std::alloc::Layout;
use std::sync::PoisonError;
use std::time::Duration;

/// What the driver aligns device memory to.
const ALIGNMENT: usize = 256;

/// What a queue needs of the driver. It is kept for the next call.
#[derive(Clone, Copy)]
pub(super) struct Channel {
    stream: Stream,
    timers: [Event; 2],
    /// On the device, and all zeros between calls.
    record: *mut u8,
}

// SAFETY: one queue at a time owns the channel, and the host never dereferences `record`.
unsafe impl Send for Channel {}

impl Channel {
    fn new(entered: &Entered) -> Result<Channel, Error> {
        let record = entered.allocate(size_of::<PanicRecord>())?;
        let (stream, timers) = (entered.stream()?, [entered.event()?, entered.event()?]);
        // SAFETY: the record is never freed.
        unsafe { stream.clear(record, size_of::<PanicRecord>()) }?;
        Ok(Channel {
            stream,
            timers,
            record,
        })
    }
}

pub(super) struct OnStream {
    gpu: &'static Gpu,
    channel: Channel,
    memory: Vec<*mut u8>,
    /// The launch since the last wait, and whether it is timed.
    running: Option<(&'static Kernel, bool)>,
    entered: Entered,
}

impl OnStream {
    pub(super) fn new(gpu: &'static Gpu) -> Result<OnStream, Error> {
        let entered = gpu.context.enter()?;
        let idle = gpu
            .idle_channels
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop();
        Ok(OnStream {
            gpu,
            channel: idle.map_or_else(|| Channel::new(&entered), Ok)?,
            memory: Vec::new(),
            running: None,
            entered,
        })
    }

    /// # Safety
    ///
    /// As for [`Queue::upload`] and [`Queue::download`].
    unsafe fn copy(&mut self, transfer: Transfer) -> Result<(), Failure> {
        let (
            stream,
            Transfer {
                host,
                device,
                bytes,
                ..
            },
        ) = (self.channel.stream, &transfer);
        // SAFETY: by the contract. Staging uses other streams, so this one's work ends first.
        unsafe {
            if Staging::pays_for(*bytes) {
                stream.wait()?;
                if self.gpu.staging.copy(self.gpu.context, &transfer)? {
                    return Ok(());
                }
            }
            Ok(match transfer.direction {
                Direction::Up => stream.upload(*device, *host, *bytes),
                Direction::Down => stream.download(*host, *device, *bytes),
            }?)
        }
    }

    /// Reads and clears the record, if the kernel that has just ended wrote it.
    fn take_record(&self) -> Result<Option<Box<PanicRecord>>, Error> {
        let Channel { stream, record, .. } = self.channel;
        let mut rank = 0u64;
        // SAFETY: the record starts with its rank, any bytes are a valid record, and each copy
        // has ended before its target is read.
        unsafe {
            stream.download((&raw mut rank).cast(), record, size_of::<u64>())?;
            stream.wait()?;
            if rank == 0 {
                return Ok(None);
            }
            let mut copy = Box::new(std::mem::zeroed::<PanicRecord>());
            stream.download((&raw mut *copy).cast(), record, size_of::<PanicRecord>())?;
            stream.clear(record, size_of::<PanicRecord>())?;
            stream.wait()?;
            Ok(Some(copy))
        }
    }
}

impl<'a> Queue<'a> for OnStream {
    fn place(&mut self, _: *mut u8, layout: Layout) -> Result<*mut u8, Failure> {
        // An atomic update of a small number works on the whole word around it.
        let bytes = layout.size().next_multiple_of(4) + layout.align().saturating_sub(ALIGNMENT);
        let stream = self.channel.stream;
        let memory = match self.gpu.pool {
            Some(pool) => pool.allocate(bytes, stream).or_else(|_| {
                pool.trim()?;
                pool.allocate(bytes, stream)
            }),
            None => self.entered.allocate(bytes),
        }?;
        self.memory.push(memory);
        Ok(memory.map_addr(|address| address.next_multiple_of(layout.align())))
    }

    unsafe fn upload(&mut self, to: *mut u8, from: *const u8, bytes: usize) -> Result<(), Failure> {
        let (direction, host) = (Direction::Up, from.cast_mut());
        // SAFETY: the contract is the same.
        unsafe {
            self.copy(Transfer {
                direction,
                host,
                device: to,
                bytes,
            })
        }
    }

    unsafe fn download(
        &mut self,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        let (direction, device) = (Direction::Down, from.cast_mut());
        // SAFETY: the contract is the same.
        unsafe {
            self.copy(Transfer {
                direction,
                host: to,
                device,
                bytes,
            })
        }
    }

    unsafe fn launch(&mut self, mut job: Job<'a>) -> Result<(), Failure> {
        assert!(
            self.running.is_none(),
            "a channel has one record, so launches are waited for"
        );
        let Channel {
            stream,
            timers,
            record,
        } = self.channel;
        let kernel = job.kernel.expect("a device is always given its kernel");
        let function = self.gpu.function(&self.entered, kernel)?;
        let blocks = job.launch.grid.parts().div_ceil(BLOCK_THREADS / WARP_LANES);
        let time = |timer| {
            if job.is_timed {
                stream.record(timer)
            } else {
                Ok(())
            }
        };
        job.launch.record = record.cast();
        let mut launched = Ok(());
        job.body.with_parameter(&job, &mut |frame| {
            let origins = job
                .arrays
                .iter()
                .map(|array| (&raw const array.origin).cast_mut().cast());
            let mut parameters: Vec<_> = std::iter::once(frame).chain(origins).collect();
            // SAFETY: by the contract, and the kernel was compiled for these parameters.
            let launch =
                |()| unsafe { stream.launch(function, (blocks, BLOCK_THREADS), &mut parameters) };
            launched = time(timers[0]).and_then(launch);
        });
        launched?;
        self.running = Some((kernel, job.is_timed));
        Ok(time(timers[1])?)
    }

    fn wait(&mut self) -> Result<Duration, Failure> {
        let running = self.running.take();
        self.channel.stream.wait()?;
        let Some((kernel, is_timed)) = running else {
            return Ok(Duration::ZERO);
        };
        if kernel.can_panic
            && let Some(record) = self.take_record()?
        {
            return Err(Failure::Panic(record::panic_of(&record, kernel)));
        }
        let [start, end] = self.channel.timers;
        Ok(if is_timed {
            end.since(start)?
        } else {
            Duration::ZERO
        })
    }
}

impl Drop for OnStream {
    fn drop(&mut self) {
        // After a failure these fail too, and the call has already reported it.
        let is_sound = !matches!(self.wait(), Err(Failure::Broken(_)));
        for &memory in &self.memory {
            // SAFETY: `place` allocated it in the same way, and the stream's work has ended.
            let _ = unsafe {
                match self.gpu.pool {
                    Some(_) => self.channel.stream.free(memory),
                    None => self.entered.free(memory),
                }
            };
        }
        if is_sound {
            let idle = self.gpu.idle_channels.lock();
            idle.unwrap_or_else(PoisonError::into_inner)
                .push(self.channel);
        }
    }
}
