//! A CUDA stream, and its events.

use super::driver::{self, Entered, Event};
use super::{Gpu, panic_record};
use crate::backend::{
    Backend, Direction, Failure, Job, PanicRecord, RawEvent, RawStream, Slot, downcast,
    try_downcast,
};
use crate::description::{Kernel, Shape, kernels};
use hetacc_kernels::frame::BLOCK_THREADS;
use hetacc_kernels::frame::{Launch, SLOT_BYTES, private_room, slots_in_parameter};
use smallvec::SmallVec;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::time::Duration;

pub(super) struct OnGpu {
    pub(super) gpu: &'static Gpu,
    pub(super) raw: driver::Stream,
}

impl OnGpu {
    fn queue<T>(
        &self,
        work: impl FnOnce(&Entered) -> Result<T, driver::Error>,
    ) -> Result<T, Failure> {
        let entered = self.gpu.enter()?;
        Ok(work(&entered).or_else(|refusal| entered.wait().and(Err(refusal)))?)
    }
}

impl RawStream for OnGpu {
    fn allocate(&self, bytes: usize) -> Result<*mut u8, Failure> {
        let entered = self.gpu.enter()?;
        // An atomic update of a small number works on the whole word around it.
        let bytes = bytes.next_multiple_of(4);
        Ok(match self.gpu.started.pool {
            Some(pool) => pool.allocate(bytes, self.raw).or_else(|_| {
                // What other streams have freed comes back once they get there.
                entered.wait()?;
                pool.trim()?;
                pool.allocate(bytes, self.raw)
            }),
            None => entered.allocate(bytes),
        }?)
    }

    unsafe fn free(&self, memory: *mut u8, _: usize) {
        // SAFETY: `allocate` got it in the same way, and the stream's work ends before it goes.
        let free = |entered: Entered| unsafe {
            match self.gpu.started.pool {
                Some(_) => self.raw.free(memory),
                None => self.raw.wait().and_then(|()| entered.free(memory)),
            }
        };
        // It fails only on a broken device, which the next wait reports.
        let _ = self.gpu.enter().and_then(free);
    }

    unsafe fn copy(
        &self,
        direction: Direction,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        // SAFETY: both sides are valid and undisturbed until the stream has made the copy.
        self.queue(|_| unsafe { self.raw.copy(direction, to, from, bytes) })
    }

    unsafe fn pull(
        &self,
        to: *mut u8,
        source: &dyn Backend,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        let [target, source] = [self.gpu, downcast(source)].map(|gpu| gpu.started.context);
        // SAFETY: each side is valid on its own GPU and undisturbed until the stream has made the copy.
        self.queue(|_| unsafe { self.raw.copy_between(target, to, source, from, bytes) })
    }

    unsafe fn clear(&self, memory: *mut u8, bytes: usize) -> Result<(), Failure> {
        // SAFETY: the memory is valid and unused until the stream has cleared it.
        self.queue(|_| unsafe { self.raw.clear(memory, bytes) })
    }

    unsafe fn launch(
        &self,
        mut job: Job<'_>,
        panic_record: Option<&Arc<dyn PanicRecord>>,
    ) -> Result<(), Failure> {
        let kernel = job.kernel.expect("a device is always given its kernel");
        let function = self.gpu.function(kernel)?;
        let blocks = kernels::blocks(&job.launch, kernel.shape);
        if let Some(panic_record) = panic_record {
            job.launch.record = downcast::<panic_record::OnGpu>(&**panic_record).address();
        }
        let mut frame = first_parameter(&job, kernel);
        let origins = job
            .arrays
            .iter()
            .map(|array| (&raw const array.origin).cast_mut().cast());
        let mut parameters: SmallVec<[_; 16]> = std::iter::once(frame.as_mut_ptr().cast())
            .chain(origins)
            .collect();
        // SAFETY: the kernel was compiled for these parameters, and the caller keeps the job's memory valid.
        self.queue(|_| unsafe {
            self.raw
                .launch(function, blocks, BLOCK_THREADS, &mut parameters)
        })
    }

    fn event(&self, is_timed: bool) -> Result<Arc<dyn RawEvent>, Failure> {
        let idle = self.gpu.idle_events[usize::from(is_timed)].lock().pop();
        let recorded = self.queue(|entered| {
            let recorded = Recorded {
                gpu: self.gpu,
                event: idle.map_or_else(|| entered.event(is_timed), Ok)?,
                is_timed,
            };
            self.raw.record(recorded.event).map(|()| recorded)
        })?;
        Ok(Arc::new(recorded))
    }

    fn wait_for(&self, event: &dyn RawEvent) -> Result<(), Failure> {
        match try_downcast(event) {
            Some(Recorded { event, .. }) => self.queue(|_| self.raw.wait_for(*event)),
            None => event.wait(),
        }
    }

    fn wait(&self) -> Result<(), Failure> {
        let _entered = self.gpu.enter()?;
        Ok(self.raw.wait()?)
    }

    fn is_idle(&self) -> bool {
        self.gpu.enter().is_ok_and(|_entered| self.raw.is_idle())
    }

    fn handle(&self) -> Option<*mut c_void> {
        Some(self.raw.handle())
    }
}

/// The launch, and then the values.
fn first_parameter(job: &Job<'_>, kernel: &Kernel) -> SmallVec<[Slot; 48]> {
    let mut parameter: SmallVec<[Slot; 48]> = SmallVec::from_elem(
        Slot([MaybeUninit::new(0); SLOT_BYTES]),
        slots_in_parameter(0),
    );
    parameter.extend_from_slice(job.values);
    let mut launch = job.launch;
    if let Shape::Private { arrays, .. } = kernel.shape {
        for (size, &array) in launch.thread_map.private_bytes.iter_mut().zip(arrays) {
            let bytes = job.arrays[array].len * job.compiled.arrays[array].element_bytes;
            *size = if bytes <= private_room(arrays.len()) {
                bytes as u16
            } else {
                0
            };
        }
    }
    // SAFETY: the first slots have room for it, and are aligned to more than it is.
    unsafe { parameter.as_mut_ptr().cast::<Launch>().write(launch) };
    parameter
}

struct Recorded {
    gpu: &'static Gpu,
    event: Event,
    is_timed: bool,
}

impl RawEvent for Recorded {
    fn is_done(&self) -> bool {
        !self
            .gpu
            .enter()
            .is_ok_and(|_entered| self.event.is_pending())
    }

    fn wait(&self) -> Result<(), Failure> {
        let _entered = self.gpu.enter()?;
        Ok(self.event.wait()?)
    }

    fn since(&self, earlier: &dyn RawEvent) -> Result<Duration, Failure> {
        let _entered = self.gpu.enter()?;
        Ok(self.event.since(downcast::<Recorded>(earlier).event)?)
    }
}

impl Drop for Recorded {
    /// A stream that waits for the event is not affected when it is recorded again.
    fn drop(&mut self) {
        let idle = &self.gpu.idle_events[usize::from(self.is_timed)];
        idle.lock().push(self.event);
    }
}
