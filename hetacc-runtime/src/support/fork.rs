//! Tells a process from the children that it forks.
//!
//! A child has its parent's statics, but none of its threads, and it shares its open files. So
//! whatever owns such things remembers the process that made it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Process {
    forks: u32,
}

impl Process {
    pub(crate) fn current() -> Process {
        #[cfg(unix)]
        count_forks();
        Process {
            forks: FORKS.load(Relaxed),
        }
    }

    /// Each call of the driver asks, so this makes no system call, as `getpid` would.
    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.forks == FORKS.load(Relaxed)
    }
}

#[cfg(unix)]
fn count_forks() {
    type Handler = Option<extern "C" fn()>;
    unsafe extern "C" {
        safe fn pthread_atfork(
            prepare: Handler,
            parent: Handler,
            child: Handler,
        ) -> std::ffi::c_int;
    }
    extern "C" fn count() {
        FORKS.fetch_add(1, Relaxed);
    }
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    REGISTERED.call_once(|| _ = pthread_atfork(None, None, Some(count)));
}
