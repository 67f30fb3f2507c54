//! Dynamic scheduling: whichever device is idle takes the next chunk.

use crate::plan::{Chunk, Cut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Chunks that several devices draw from. They are drawn in order, so all before one that panics run.
pub(super) struct Deck<'a> {
    pub(super) cut: &'a Cut,
    next: AtomicUsize,
}

impl<'a> Deck<'a> {
    pub(super) fn new(cut: &'a Cut) -> Deck<'a> {
        let next = AtomicUsize::new(0);
        Deck { cut, next }
    }

    pub(super) fn draw(&self) -> Option<&'a Chunk> {
        self.cut.chunks.get(self.next.fetch_add(1, Relaxed))
    }

    pub(super) fn call_off(&self) {
        self.next.store(self.cut.chunks.len(), Relaxed);
    }

    /// Before each pass.
    pub(super) fn reset(&self) {
        self.next.store(0, Relaxed);
    }
}
