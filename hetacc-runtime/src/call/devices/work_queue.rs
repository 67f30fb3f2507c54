//! Dynamic scheduling: whichever device is idle takes the next chunk.

use crate::plan::{Chunk, Chunking};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Chunks that several devices draw from. They are drawn in order, so all before one that panics run.
pub(super) struct WorkQueue<'a> {
    pub(super) chunking: &'a Chunking,
    next: AtomicUsize,
}

impl<'a> WorkQueue<'a> {
    pub(super) fn new(chunking: &'a Chunking) -> WorkQueue<'a> {
        let next = AtomicUsize::new(0);
        WorkQueue { chunking, next }
    }

    pub(super) fn next_chunk(&self) -> Option<&'a Chunk> {
        self.chunking.chunks.get(self.next.fetch_add(1, Relaxed))
    }

    pub(super) fn cancel(&self) {
        self.next.store(self.chunking.chunks.len(), Relaxed);
    }

    /// Before each pass.
    pub(super) fn reset(&self) {
        self.next.store(0, Relaxed);
    }
}
