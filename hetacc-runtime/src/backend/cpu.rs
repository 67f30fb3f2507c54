//! All cores, on the host's own arrays.

use super::{Backend, Failure, Job, Queue};
use crate::marked::{Kernel, Loop};
use crate::panic::{self, Panic};
use crate::plan::Workers;
use rayon::prelude::*;
use std::alloc::Layout;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(crate) struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "cpu"
    }

    fn is_device(&self) -> bool {
        false
    }

    fn workers(&self, marked: &Loop, _: Option<&Kernel>) -> Workers {
        Workers::Threads {
            count: rayon::current_num_threads(),
            is_light: marked.description.is_light,
        }
    }

    fn queue<'a>(&'static self) -> Result<Box<dyn Queue<'a> + 'a>, Failure> {
        Ok(Box::new(AtOnce::default()))
    }
}

/// Does each piece of work as it is given.
#[derive(Default)]
struct AtOnce {
    kernel_time: Duration,
}

impl<'a> Queue<'a> for AtOnce {
    fn place(&mut self, host: *mut u8, _: Layout) -> Result<*mut u8, Failure> {
        Ok(host)
    }

    unsafe fn upload(&mut self, _: *mut u8, _: *const u8, _: usize) -> Result<(), Failure> {
        Ok(())
    }

    unsafe fn download(&mut self, _: *mut u8, _: *const u8, _: usize) -> Result<(), Failure> {
        Ok(())
    }

    unsafe fn launch(&mut self, job: Job<'a>) -> Result<(), Failure> {
        let start = job.is_timed.then(Instant::now);
        // SAFETY: the caller's contract is the same, and this memory is the host's.
        unsafe { run_on_threads(&job) }.map_err(Failure::Panic)?;
        self.kernel_time += start.map_or(Duration::ZERO, |start| start.elapsed());
        Ok(())
    }

    fn wait(&mut self) -> Result<Duration, Failure> {
        Ok(std::mem::take(&mut self.kernel_time))
    }
}

/// Runs the job's parts, and returns the panic of the lowest that has one.
///
/// # Safety
///
/// As for [`Queue::launch`], with the job's memory on the host.
pub(super) unsafe fn run_on_threads(job: &Job<'_>) -> Result<(), Panic> {
    panic::prepare_to_catch();
    // SAFETY: by the contract, and each part is run once below.
    let run = |part| panic::catch(|| unsafe { job.body.run_part(job, part) });
    let parts = job.launch.grid.parts();
    if parts == 1 {
        return run(0);
    }
    let lowest = AtomicU32::new(u32::MAX);
    let panics = (0..parts).into_par_iter().filter_map(|part| {
        let panic = (part < lowest.load(Relaxed)).then(|| run(part))?.err()?;
        lowest.fetch_min(part, Relaxed);
        Some((part, panic))
    });
    panics
        .min_by_key(|(part, _)| *part)
        .map_or(Ok(()), |(_, panic)| Err(panic))
}
