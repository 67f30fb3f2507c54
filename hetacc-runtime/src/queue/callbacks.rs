//! A queue's callbacks. The driver's own may not use the GPU, so these have a thread.

use crate::context::Fence;
use crate::pending_panics::PendingPanic;
use crate::support::sync::{Lock, unpoisoned};
use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar};
use std::thread::{self, ThreadId};

type Callback = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(super) struct Callbacks {
    state: Lock<State>,
    has_called: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<(Vec<Fence>, Callback)>,
    pushed: u64,
    called: u64,
    /// It ends when none is waiting.
    thread: Option<ThreadId>,
}

impl Callbacks {
    pub(super) fn push(self: &Arc<Self>, queue: u64, after: Vec<Fence>, callback: Callback) {
        let mut state = self.state.lock();
        state.thread.get_or_insert_with(|| {
            let callbacks = Arc::clone(self);
            let thread = thread::spawn(move || callbacks.call_all(queue));
            thread.thread().id()
        });
        state.waiting.push_back((after, callback));
        state.pushed += 1;
    }

    /// A callback that waits for its own queue does not wait for itself.
    pub(super) fn wait(&self) {
        let state = self.state.lock();
        let pushed = state.pushed;
        if state.called < pushed && state.thread != Some(thread::current().id()) {
            drop(unpoisoned(
                (self.has_called).wait_while(state, |state| state.called < pushed),
            ));
        }
    }

    fn call_all(&self, queue: u64) {
        let mut state = self.state.lock();
        while let Some((after, callback)) = state.waiting.pop_front() {
            drop(state);
            let call = || {
                (after.iter()).for_each(|fence| fence.stream.device.expect(fence.wait()));
                callback();
            };
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(call)) {
                PendingPanic::record_callback(queue, payload);
            }
            state = self.state.lock();
            state.called += 1;
            self.has_called.notify_all();
        }
        state.thread = None;
    }
}
