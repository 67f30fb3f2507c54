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
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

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

    /// Puts each value that is on the device in the place of its address.
    fn fetch_values(&mut self) {
        for &input in self
            .compiled
            .indirect
            .iter()
            .filter(|&it| self.launch.indirect >> it & 1 != 0)
        {
            let slot = &mut self.values[input];
            // SAFETY: the launch says that the slot has the address of a register, which is a whole word.
            *slot = Slot::of_word(unsafe {
                std::ptr::with_exposed_provenance::<u64>(slot.word() as usize).read()
            });
        }
    }

    pub(super) fn run(mut self) -> Result<(), Failure> {
        self.fetch_values();
        let job = Job {
            marked: self.marked,
            compiled: self.compiled,
            values: &self.values,
            kernel: None,
            version: self.version,
            launch: self.launch,
            arrays: &self.arrays,
        };
        let unexpected = Record::default();
        let record: &Record = (self.panic_record.as_deref())
            .map_or(&unexpected, |panic_record| downcast(panic_record));
        let lowest = &record.lowest;
        if job.launch.turn != 0 && lowest.has_panic() {
            return Ok(());
        }
        record.turn.store(job.launch.turn, Relaxed);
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
        unexpected.lowest.panic().map_or(Ok(()), |panic| {
            let cause = format!("{} panicked where its kernel cannot: {panic}", self.marked);
            Err(Failure::broken(cause))
        })
    }
}

#[derive(Default)]
pub(super) struct Record {
    lowest: Lowest,
    /// That of the last launch that has run.
    turn: AtomicU8,
}

impl PanicRecord for Record {
    fn has_panicked(&self) -> Result<bool, Failure> {
        Ok(self.lowest.has_panic())
    }

    fn turn(&self) -> Result<u8, Failure> {
        Ok(self.turn.load(Relaxed))
    }

    fn take(&self) -> Result<Option<Panic>, Failure> {
        Ok(self.lowest.panic())
    }
}
