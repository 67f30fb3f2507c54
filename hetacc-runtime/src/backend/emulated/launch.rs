//! A launch on the emulated device. It runs later than its call, so it keeps a copy of the job's arguments.

use crate::backend::cpu::race_check::watch;
use crate::backend::cpu::threads::{Lowest, Pool};
use crate::backend::{Failure, Job, PanicRecord, Slot, Version, downcast};
use crate::description::{Compiled, Loop};
use crate::panic::{self, Panic};
use crate::support::thread_pool;
use hetacc_kernels::cpu::Traversal;
use hetacc_kernels::frame::{Launch, RawArray};
use std::sync::Arc;

/// Fewer of a GPU's parts are not worth waking a thread.
const PARTS_FOR_A_THREAD: usize = 64;

pub(super) struct Queued {
    marked: &'static Loop,
    compiled: &'static Compiled,
    values: Vec<Slot>,
    version: Version,
    launch: Launch,
    arrays: Vec<RawArray>,
    panic_record: Option<Arc<dyn PanicRecord>>,
}

impl Queued {
    /// # Safety
    ///
    /// As for [`RawStream::launch`](crate::backend::RawStream::launch).
    pub(super) unsafe fn new(job: Job<'_>, panic_record: Option<&Arc<dyn PanicRecord>>) -> Queued {
        Queued {
            marked: job.marked,
            compiled: job.compiled,
            values: job.values.to_vec(),
            version: job.version,
            launch: job.launch,
            arrays: job.arrays.to_vec(),
            panic_record: panic_record.cloned(),
        }
    }

    /// Each part counts alike, since a launch may start or end within a slab.
    pub(super) fn iterations(&self) -> u64 {
        let Launch { grid, .. } = &self.launch;
        let share = self.launch.parts().len() as f64 / f64::from(grid.parts());
        (grid.iterations(0..grid.parts()) as f64 * share) as u64
    }

    pub(super) fn run(self) -> Result<(), Failure> {
        let job = Job {
            marked: self.marked,
            compiled: self.compiled,
            values: &self.values,
            kernel: None,
            version: self.version,
            launch: self.launch,
            arrays: &self.arrays,
        };
        let unexpected = Lowest::default();
        let lowest: &Lowest = self
            .panic_record
            .as_deref()
            .map_or(&unexpected, |panic_record| downcast(panic_record));
        let parts = job.launch.parts();
        let threads = parts
            .len()
            .div_ceil(PARTS_FOR_A_THREAD)
            .min(thread_pool::cores());
        // SAFETY: the footprint allows the job, whose memory is on the host and stays valid until this has run.
        // Each part is visited once.
        let run = |part| unsafe { lowest.run(&job, part, Traversal::default()) };
        panic::prepare_to_catch();
        match job.compiled.has_claim {
            false => Pool::Private(threads).each(parts, run),
            // The author's claim is in doubt, so no two iterations may run at once.
            true => watch(&job, || parts.for_each(run)),
        }
        unexpected.panic().map_or(Ok(()), |panic| {
            let cause = format!("{} panicked where its kernel cannot: {panic}", self.marked);
            Err(Failure::broken(cause))
        })
    }
}

impl PanicRecord for Lowest {
    fn has_panicked(&self) -> Result<bool, Failure> {
        Ok(self.has_panic())
    }

    fn take(&self) -> Result<Option<Panic>, Failure> {
        Ok(self.panic())
    }
}
