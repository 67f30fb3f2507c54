//! A CUDA stream, and its events.

use super::driver::{self, Entered, Event, KernelLaunch};
use super::interpreter::{self, Program};
use super::replay::Replay;
use super::run_ahead::{RunAhead, Step, TOTALS_BYTES};
use super::{Gpu, panic_record};
use crate::backend::scalar::Instruction;
use crate::backend::{
    Backend, Direction, Effects, Failure, Job, PanicRecord, RawEvent, RawStream, Slot, downcast,
    launch_and_wait, try_downcast,
};
use crate::description::{Kernel, Shape, kernels};
use crate::support::sync::Lock;

use hetacc_kernels::frame::{Launch, private_room, slots_in_parameter};
use smallvec::SmallVec;
use std::ffi::c_void;

use std::sync::Arc;
use std::time::Duration;

pub(super) struct OnGpu {
    pub(super) gpu: &'static Gpu,
    pub(super) raw: driver::Stream,
    pub(super) steps: Lock<Steps>,
}

/// Where a stream has done less than it was asked to, or more.
#[derive(Default)]
pub(super) struct Steps {
    replay: Replay,
    run_ahead: RunAhead,
    /// It comes after all that those have.
    program: Program,
}

impl OnGpu {
    fn queue<T>(
        &self,
        work: impl FnOnce(&Entered) -> Result<T, driver::Error>,
    ) -> Result<T, Failure> {
        self.submit(|entered| {
            self.settle(entered, &mut self.steps.lock())?;
            work(entered)
        })
    }

    /// Brings the driver's stream to just what has been asked of this one.
    fn settle(&self, entered: &Entered, steps: &mut Steps) -> Result<(), driver::Error> {
        let undone = steps.run_ahead.settle(entered, self.raw);
        if let Some(snapshots) = undone.inspect_err(|error| steps.replay.lose(error))? {
            // SAFETY: `step` has allocated them from the pool, and their last use has just been queued.
            unsafe { self.raw.free(snapshots) }?;
        }
        if let Some(program) = steps.program.take() {
            // SAFETY: by the contract of `compute`.
            unsafe { steps.replay.hold(program) };
        }
        steps.replay.flush(entered, self.raw)
    }

    /// Makes or holds a brief launch that no step is run ahead of.
    ///
    /// # Safety
    ///
    /// As for [`Replay::hold`].
    unsafe fn launch_briefly(
        &self,
        steps: &mut Steps,
        launch: KernelLaunch,
    ) -> Result<(), Failure> {
        steps.run_ahead.forget();
        // SAFETY: the launch could be made now, and its memory stays valid.
        unsafe {
            match steps.replay.wants() {
                false => self.submit(|_| launch.launch(self.raw)),
                true if steps.replay.hold(launch) => {
                    self.submit(|entered| steps.replay.submit(entered, self.raw))
                }
                true => Ok(()),
            }
        }
    }

    fn launch_program(&self, steps: &mut Steps) -> Result<(), Failure> {
        if steps.run_ahead.is_running() && !steps.program.is_empty() {
            return self.submit(|entered| self.settle(entered, steps));
        }
        let Some(program) = steps.program.take() else {
            return Ok(());
        };
        // SAFETY: by the contract of `compute`. Its callers have gone on, so a refusal is a break.
        unsafe { self.launch_briefly(steps, program) }
            .map_err(|failure| Failure::broken(failure.to_string()))
    }

    fn prepare(
        &self,
        job: &Job<'_>,
        panic_record: Option<&Arc<dyn PanicRecord>>,
    ) -> Result<KernelLaunch, Failure> {
        let mut job = *job;
        if let Some(panic_record) = panic_record {
            job.launch.record = downcast::<panic_record::OnGpu>(&**panic_record).address();
        }
        let kernel = job.kernel.expect("a device is always given its kernel");
        Ok(KernelLaunch {
            function: self.gpu.function(kernel, kernel.module(job.arrays))?,
            blocks: kernels::blocks(&job.launch, kernel.shape),
            frame: first_parameter(&job, kernel),
            addresses: job.arrays.iter().map(|array| array.origin.addr()).collect(),
        })
    }

    /// The same, ahead of the launches that are held.
    fn submit<T>(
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
        let free = |entered: &Entered| unsafe {
            match self.gpu.started.pool {
                Some(_) => self.raw.free(memory),
                None => self.raw.wait().and_then(|()| entered.free(memory)),
            }
        };
        // It fails only on a broken device, which the next wait reports.
        let _ = self.queue(free);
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
        job: Job<'_>,
        panic_record: Option<&Arc<dyn PanicRecord>>,
    ) -> Result<(), Failure> {
        let launch = self.prepare(&job, panic_record)?;
        // SAFETY: the kernel was compiled for these parameters, and the caller keeps the job's memory valid until it is done.
        self.queue(|_| unsafe { launch.launch(self.raw) })
    }

    unsafe fn step(&self, mut job: Job<'_>, effects: Effects<'_>) -> Result<(), Failure> {
        let Effects {
            written,
            totals_bytes,
            panic_record,
            may_run_ahead,
            is_brief,
        } = effects;
        if !is_brief || totals_bytes > TOTALS_BYTES {
            // SAFETY: the contracts are the same.
            return unsafe { launch_and_wait(self, job, effects) };
        }
        let totals = match totals_bytes {
            0 => std::ptr::null_mut(),
            _ => std::mem::take(&mut job.launch.totals),
        };
        let step = Step {
            launch: self.prepare(&job, panic_record)?,
            written: written.into(),
            totals_bytes,
        };
        let steps = &mut *self.steps.lock();
        self.launch_program(steps)?;
        let pool = self.gpu.started.pool.filter(|_| may_run_ahead);
        // SAFETY: the kernel was compiled for these parameters, and has room for its totals. The caller keeps the job's memory
        // valid until the stream has been asked for something else, which first settles it.
        unsafe {
            let taken = steps
                .run_ahead
                .take(self.raw, || self.gpu.enter(), &step, totals);
            if taken.inspect_err(|error| steps.replay.lose(error))? {
                return Ok(());
            } else if steps.run_ahead.is_running() {
                self.submit(|entered| self.settle(entered, steps))?;
            }
            if totals_bytes != 0 {
                self.submit(|entered| {
                    steps.replay.flush(entered, self.raw)?;
                    step.launch.with_totals(totals).launch(self.raw)?;
                    self.raw.wait()
                })?;
            } else if !steps.replay.wants() {
                self.submit(|_| step.launch.launch(self.raw))?;
            } else {
                // Only a long cycle has so many steps with no total.
                steps.run_ahead.forget();
                return match steps.replay.hold(step.launch) {
                    true => self.submit(|entered| steps.replay.submit(entered, self.raw)),
                    false => Ok(()),
                };
            }
            match pool {
                None => steps.run_ahead.forget(),
                Some(pool) if steps.run_ahead.note(step) => self.submit(|entered| {
                    let allocate = |bytes| pool.allocate(bytes, self.raw);
                    let started = steps.run_ahead.start(entered, self.raw, allocate);
                    started.inspect_err(|error| steps.replay.lose(error))
                })?,
                Some(_) => {}
            }
        }
        Ok(())
    }

    unsafe fn compute(&self, instruction: Instruction) -> Result<(), Failure> {
        let kernel = &*interpreter::KERNEL;
        let function = self.gpu.function(kernel, kernel.ptx)?;
        let steps = &mut *self.steps.lock();
        match steps.program.push(function, instruction) {
            true => self.launch_program(steps),
            false => Ok(()),
        }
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
        self.queue(|_| self.raw.wait())
    }

    fn is_idle(&self) -> bool {
        self.queue(|_| Ok(self.raw.is_idle())).unwrap_or(false)
    }

    fn handle(&self) -> Option<*mut c_void> {
        // It fails only on a broken device, which the next wait reports.
        let _ = self.queue(|_| Ok(()));
        Some(self.raw.handle())
    }
}

/// The launch, and then the values.
fn first_parameter(job: &Job<'_>, kernel: &Kernel) -> SmallVec<[u128; 32]> {
    const {
        assert!(
            size_of::<Slot>() == size_of::<u128>() && align_of::<Launch>() <= align_of::<u128>()
        )
    };
    let mut parameter = SmallVec::from_elem(0, slots_in_parameter(job.values.len()));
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
    let first: *mut u128 = parameter.as_mut_ptr();
    // SAFETY: the first slots have room for the launch, and the others for the values. Both may have padding. The assembly
    // may have written any bytes, as far as the compiler knows, so all are initialised after it and can be compared.
    unsafe {
        first.cast::<Launch>().write(launch);
        let values = first.add(slots_in_parameter(0)).cast::<Slot>();
        values.copy_from_nonoverlapping(job.values.as_ptr(), job.values.len());
        std::arch::asm!("/* {} */", in(reg) first, options(nostack, preserves_flags));
    }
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
