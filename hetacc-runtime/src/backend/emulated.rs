//! A device without hardware. Its memory is its own and starts poisoned, and its queues work as
//! late as they may, so a missing copy or wait gives a wrong answer in a test.

use super::{Backend, Failure, Job, Queue, cpu};
use crate::marked::{Kernel, Loop};
use crate::panic::{self, Panic};
use crate::plan::Workers;
use crate::watch::watch;
use std::alloc::{self, Layout};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// As a float this is huge, and as an index far out of bounds.
const POISON: u8 = 0x7b;

struct Emulated {
    free_bytes: AtomicUsize,
}

/// The emulated device, with the capacity that `HETACC_EMULATED_MEMORY` gives it.
pub(crate) fn shared() -> &'static dyn Backend {
    static DEVICE: OnceLock<Emulated> = OnceLock::new();
    DEVICE.get_or_init(|| {
        let capacity = match std::env::var("HETACC_EMULATED_MEMORY") {
            Ok(bytes) => bytes.parse().unwrap_or_else(|_| {
                panic!("hetacc: HETACC_EMULATED_MEMORY: `{bytes}` is not a number of bytes")
            }),
            Err(_) => usize::MAX,
        };
        let free_bytes = AtomicUsize::new(capacity);
        Emulated { free_bytes }
    })
}

impl Backend for Emulated {
    fn name(&self) -> &'static str {
        "emulated0"
    }

    fn is_device(&self) -> bool {
        true
    }

    fn workers(&self, _: &Loop, kernel: Option<&Kernel>) -> Workers {
        super::warps(kernel)
    }

    fn queue<'a>(&'static self) -> Result<Box<dyn Queue<'a> + 'a>, Failure> {
        Ok(Box::new(Lazy {
            device: self,
            memory: Vec::new(),
            work: Vec::new(),
        }))
    }
}

enum Work<'a> {
    Copy {
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    },
    Launch(Box<Job<'a>>),
}

struct Lazy<'a> {
    device: &'static Emulated,
    memory: Vec<(*mut u8, Layout)>,
    work: Vec<Work<'a>>,
}

impl<'a> Queue<'a> for Lazy<'a> {
    fn place(&mut self, _: *mut u8, layout: Layout) -> Result<*mut u8, Failure> {
        let full = || Failure::Unable(String::from("emulated0 has no memory left"));
        let take = |free: usize| free.checked_sub(layout.size());
        let free_bytes = &self.device.free_bytes;
        free_bytes
            .fetch_update(Relaxed, Relaxed, take)
            .map_err(|_| full())?;
        // SAFETY: the size is never zero.
        let room = unsafe { alloc::alloc(layout) };
        if room.is_null() {
            free_bytes.fetch_add(layout.size(), Relaxed);
            return Err(full());
        }
        // SAFETY: these are the bytes just allocated.
        unsafe { room.write_bytes(POISON, layout.size()) };
        self.memory.push((room, layout));
        Ok(room)
    }

    unsafe fn upload(&mut self, to: *mut u8, from: *const u8, bytes: usize) -> Result<(), Failure> {
        self.work.push(Work::Copy { to, from, bytes });
        Ok(())
    }

    unsafe fn download(
        &mut self,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Failure> {
        self.work.push(Work::Copy { to, from, bytes });
        Ok(())
    }

    unsafe fn launch(&mut self, job: Job<'a>) -> Result<(), Failure> {
        self.work.push(Work::Launch(Box::new(job)));
        Ok(())
    }

    fn wait(&mut self) -> Result<Duration, Failure> {
        let mut kernel_time = Duration::ZERO;
        for work in self.work.drain(..) {
            match work {
                // SAFETY: the contracts of `upload` and `download` last until this wait.
                Work::Copy { to, from, bytes } => unsafe {
                    to.copy_from_nonoverlapping(from, bytes)
                },
                Work::Launch(job) => {
                    let start = Instant::now();
                    // SAFETY: so does that of `launch`, and this device's memory is on the host.
                    unsafe { run(&job) }.map_err(Failure::Panic)?;
                    kernel_time += start.elapsed();
                }
            }
        }
        Ok(kernel_time)
    }
}

/// # Safety
///
/// As for [`cpu::run_on_threads`].
unsafe fn run(job: &Job<'_>) -> Result<(), Panic> {
    if job.marked.description.model.vouched == 0 {
        // SAFETY: the contract is the same.
        return unsafe { cpu::run_on_threads(job) };
    }
    // The author's claim is in doubt, so no two iterations may run at once.
    panic::prepare_to_catch();
    let mut parts = 0..job.launch.grid.parts();
    // SAFETY: by the contract, and each part is run once.
    watch(|| parts.try_for_each(|part| panic::catch(|| unsafe { job.body.run_part(job, part) })))
}

impl Drop for Lazy<'_> {
    fn drop(&mut self) {
        for &(room, layout) in &self.memory {
            // SAFETY: `place` allocated it so, and the work that could use it is dropped undone.
            unsafe { alloc::dealloc(room, layout) };
            self.device.free_bytes.fetch_add(layout.size(), Relaxed);
        }
    }
}
