//! Dependency tracking: the queued reads and writes of some memory, which later work must wait for.
//!
//! Invariant: a use is forgotten only once it has ended well, or a later one implies it.

use crate::context::{Context, Fence};
use hetacc_footprint::Ranges;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Past this many, each stream's uses count as one, which can only order more than is needed.
const MOST: usize = 64;

struct Use {
    elements: Range<usize>,
    writes: bool,
    fence: Fence,
}

#[derive(Default)]
pub(super) struct Uses {
    list: Vec<Use>,
    /// It changes with each write. No other memory that has been written has the same.
    pub(super) edition: u64,
}

impl Uses {
    /// What must be done before these elements are read, or written.
    pub(super) fn before(
        &self,
        elements: Range<usize>,
        writes: bool,
    ) -> impl Iterator<Item = Fence> {
        let conflicts = move |other: &&Use| {
            (writes || other.writes)
                && other.elements.start < elements.end
                && elements.start < other.elements.end
        };
        self.list.iter().filter(conflicts).map(|other| other.fence)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = Fence> {
        self.before(0..usize::MAX, true)
    }

    /// Adds a use that comes after all that [`before`](Uses::before) gave for it.
    pub(super) fn add(&mut self, elements: Range<usize>, writes: bool, fence: Fence) {
        static WRITES: AtomicU64 = AtomicU64::new(1);

        if writes {
            self.edition = WRITES.fetch_add(1, Relaxed);
        }
        self.list.retain(|old| {
            let is_inside =
                elements.start <= old.elements.start && old.elements.end <= elements.end;
            let is_implied = writes || !old.writes && old.fence.stream.is(fence.stream);
            !(is_inside && is_implied || old.fence.is_confirmed())
        });
        self.list.push(Use {
            elements,
            writes,
            fence,
        });
        if self.list.len() > MOST {
            self.merge();
        }
    }

    fn merge(&mut self) {
        self.list
            .sort_by_key(|used| std::ptr::from_ref(used.fence.stream));
        self.list.dedup_by(|next, kept| {
            let joins = next.fence.stream.is(kept.fence.stream);
            if joins {
                kept.elements.start = kept.elements.start.min(next.elements.start);
                kept.elements.end = kept.elements.end.max(next.elements.end);
                kept.writes |= next.writes;
                kept.fence = kept.fence.max(next.fence);
            }
            joins
        });
    }

    /// Waits for this device's uses and forgets them. Returns what those that failed were writing.
    pub(super) fn end_all_on(&mut self, device: &Context) -> Ranges {
        let ended = self
            .list
            .extract_if(.., |used| used.fence.stream.device.is(device));
        let failed = ended.filter(|used| used.fence.wait().is_err() && used.writes);
        failed.map(|used| used.elements).collect()
    }

    pub(super) fn forget_done(&mut self) {
        self.list.retain(|used| !used.fence.is_confirmed());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn any_writes(&self) -> bool {
        self.list.iter().any(|used| used.writes)
    }
}
