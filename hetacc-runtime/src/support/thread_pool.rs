//! Thread pools whose threads join a caller in its work.
//!
//! A thread that waits inside `rayon` runs other tasks meanwhile, and one of those could need a lock that
//! it holds, hetacc's or the program's.
//!
//! Invariant: a caller that waits here runs nothing else, and never waits for a thread that has not joined.

use crate::support::sync::{Lock, unpoisoned};
use rayon_core::ThreadPoolBuilder;
use std::sync::{Arc, Condvar, OnceLock};

/// More threads than this copy no faster.
const MOST: usize = 16;
/// An upload, a kernel and a download overlap however few the cores are.
const FEWEST: usize = 4;

pub(crate) fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// How many threads can copy together, the caller among them.
pub(crate) fn size() -> usize {
    cores().clamp(FEWEST, MOST)
}

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct SharedWork {
    /// The work while more may join, and how many are at it.
    state: Lock<(Option<Work<'static>>, usize)>,
    has_left: Condvar,
}

/// A pool apart from the program's, for a call that holds its arrays' locks.
pub(crate) struct ThreadPool {
    pool: OnceLock<Option<rayon_core::ThreadPool>>,
    size: fn() -> usize,
}

/// The threads that stage copies.
pub(crate) static COPYING: ThreadPool = ThreadPool::new(size);
/// Those that run iterations: of an emulated device, and of the CPU beside other devices.
pub(crate) static COMPUTING: ThreadPool = ThreadPool::new(cores);

impl ThreadPool {
    const fn new(size: fn() -> usize) -> ThreadPool {
        let pool = OnceLock::new();
        ThreadPool { pool, size }
    }

    /// Calls `work` on this thread, and on those of `threads - 1` others that are free before it
    /// returns.
    pub(crate) fn together(&self, threads: usize, work: Work<'_>) {
        let size = (self.size)();
        let name = |number| format!("hetacc-{number}");
        let start = || {
            ThreadPoolBuilder::new()
                .thread_name(name)
                .num_threads(size - 1)
                .build()
                .ok()
        };
        let Some(Some(pool)) = (threads.min(size) > 1).then(|| self.pool.get_or_init(start)) else {
            return work();
        };
        SharedWork::during(work, |shared| {
            for _ in 1..threads.min(size) {
                let shared = Arc::clone(shared);
                pool.spawn(move || shared.join());
            }
            work();
        });
    }
}

/// Calls `step` until it returns false, on this thread and on the free ones of `rayon`'s current pool.
pub(crate) fn with_rayon(threads: usize, step: &(dyn Fn() -> bool + Sync)) {
    let work = || while step() {};
    SharedWork::during(&work, |shared| {
        // While nobody has taken this thread's earlier tasks, more would only pile up.
        while rayon_core::current_thread_has_pending_tasks() == Some(true) {
            if !step() {
                return;
            }
        }
        shared.recruit(threads - 1);
        work();
    });
}

impl SharedWork {
    /// Others may join in `work` until `lead` returns.
    fn during(work: Work<'_>, lead: impl FnOnce(&Arc<SharedWork>)) {
        let shared = End(Arc::default());
        // SAFETY: the shift's end takes the work back, and waits for those that have it.
        shared.0.state.lock().0 =
            Some(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) });
        lead(&shared.0);
    }

    /// Asks so many of `rayon`'s threads to join. Waking one takes a while, so they ask each other.
    fn recruit(self: &Arc<Self>, count: usize) {
        for half in [count.div_ceil(2), count / 2] {
            let Some(others) = half.checked_sub(1) else {
                continue;
            };
            let shared = Arc::clone(self);
            rayon_core::spawn(move || {
                if shared.state.lock().0.is_some() {
                    shared.recruit(others);
                    shared.join();
                }
            });
        }
    }

    /// A panic here would be hetacc's own fault, and `rayon` then ends the process.
    fn join(&self) {
        let mut state = self.state.lock();
        let Some(work) = state.0 else { return };
        state.1 += 1;
        drop(state);
        work();
        self.state.lock().1 -= 1;
        self.has_left.notify_one();
    }
}

struct End(Arc<SharedWork>);

impl Drop for End {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.0 = None;
        drop(unpoisoned(
            self.0.has_left.wait_while(state, |state| state.1 > 0),
        ));
    }
}
