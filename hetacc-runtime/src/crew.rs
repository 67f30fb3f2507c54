//! The threads that help with copies.
//!
//! A thread that waits inside `rayon` runs other tasks meanwhile, and one of those could need a lock
//! that it holds. So this pool is apart from the program's, and a caller that waits does nothing.

use crate::sync::{Lock, unpoisoned};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{Arc, Condvar, OnceLock};

/// More threads than this copy no faster.
const MOST: usize = 16;
/// An upload, a kernel and a download overlap however few the cores are.
const FEWEST: usize = 4;

pub(crate) fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// How many threads can work together, the caller among them.
pub(crate) fn size() -> usize {
    cores().clamp(FEWEST, MOST)
}

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Shift {
    /// The work while more may join, and how many are at it.
    state: Lock<(Option<Work<'static>>, usize)>,
    has_left: Condvar,
}

/// Calls `work` on this thread, and on those of `threads - 1` others that are free before it returns.
pub(crate) fn together(threads: usize, work: Work<'_>) {
    static POOL: OnceLock<Option<ThreadPool>> = OnceLock::new();
    let start = || {
        let builder = ThreadPoolBuilder::new().thread_name(|number| format!("hetacc-{number}"));
        builder.num_threads(size() - 1).build().ok()
    };
    let Some(Some(pool)) = (threads > 1).then(|| POOL.get_or_init(start)) else {
        return work();
    };
    let shift = End(Arc::default());
    // SAFETY: the shift's end takes the work back, and waits for those that have it.
    shift.0.state.lock().0 = Some(unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) });
    for _ in 1..threads.min(size()) {
        let shift = Arc::clone(&shift.0);
        pool.spawn(move || shift.join());
    }
    work();
}

impl Shift {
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

struct End(Arc<Shift>);

impl Drop for End {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.0 = None;
        drop(unpoisoned(
            self.0.has_left.wait_while(state, |state| state.1 > 0),
        ));
    }
}
