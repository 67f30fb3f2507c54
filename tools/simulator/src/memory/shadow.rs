//! Finds races between the threads of one launch, from shadow memory and happens-before.
//!
//! Each cell of the shadow has the last write to its bytes, and two of the reads. An access races with
//! one of those if either writes, they are not both atomic, and nothing orders them. So a race is found
//! in whatever order the threads really ran.
//!
//! Time is one counter for the launch, which each barrier and fence advances. That is cheaper than vector
//! clocks, and errs only towards order: a thread that acquires what another released at some time is
//! ordered after all that any thread did before that time.

use std::ops::Range;

use crate::arithmetic::WARP;

const PAGE_BITS: u32 = 10;

/// How an access takes part in synchronisation.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Strength {
    Weak,
    /// Weak, in a thread that has passed a fence, and so may hold a lock against other launches.
    Fenced,
    /// Atomic or relaxed, among the threads of a block.
    Block,
    /// Atomic, relaxed or volatile, among all threads.
    Device,
}

/// Who made an access, and when. Time zero is no access.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    time: u32,
    /// The thread's number in the launch, above two bits for the strength.
    bits: u32,
}

impl Stamp {
    /// One more than the highest number of a thread.
    pub(crate) const THREADS: u64 = 1 << 30;

    pub(crate) fn thread(self) -> u32 {
        self.bits >> 2
    }

    fn strength(self) -> u32 {
        self.bits & 3
    }
}

/// The times up to which what any thread did has ended.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Horizon {
    pub(crate) accesses: u32,
    pub(crate) reads: u32,
}

impl Horizon {
    pub(crate) fn join(self, other: Horizon) -> Horizon {
        Horizon {
            accesses: self.accesses.max(other.accesses),
            reads: self.reads.max(other.reads),
        }
    }
}

/// A thread that makes an access, with the times before which others' accesses are ordered.
pub(crate) struct Observer<'a> {
    pub(crate) thread: u32,
    /// Threads of one block differ only in so many low bits.
    pub(crate) block_bits: u32,
    pub(crate) now: u32,
    pub(crate) strength: Strength,
    /// For any thread.
    pub(crate) acquired: Horizon,
    /// For the threads of its block.
    pub(crate) barrier: u32,
    /// For each lane of its warp.
    pub(crate) lanes: &'a [u32; WARP],
}

impl Observer<'_> {
    fn stamp(&self) -> Stamp {
        Stamp {
            time: self.now,
            bits: self.thread << 2 | self.strength as u32,
        }
    }

    #[inline]
    fn is_after(&self, earlier: Stamp) -> bool {
        let distance = self.thread ^ earlier.thread();
        earlier.time <= self.acquired.accesses
            || distance == 0
            || distance >> self.block_bits == 0 && earlier.time <= self.barrier
            || distance < WARP as u32
                && earlier.time <= self.lanes[earlier.thread() as usize % WARP]
    }

    #[inline]
    fn races_with(&self, earlier: Stamp) -> bool {
        let needed = match (self.thread ^ earlier.thread()) >> self.block_bits {
            0 => Strength::Block,
            _ => Strength::Device,
        };
        !self.is_after(earlier) && (self.strength < needed || earlier.strength() < needed as u32)
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    write: Stamp,
    reads: [Stamp; 2],
}

/// What an access does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Read,
    /// Through the cache that writes do not update, so the launch must not write there at all.
    NonCoherentRead,
    Write,
}

/// An earlier access that a new one must not meet.
pub(crate) struct Conflict {
    pub(crate) earlier: Stamp,
    pub(crate) was_write: bool,
}

impl Cell {
    #[inline]
    fn access(&mut self, mode: Mode, observer: &Observer<'_>) -> Result<(), Conflict> {
        let conflict = |earlier, was_write| Err(Conflict { earlier, was_write });
        if observer.races_with(self.write) || mode == Mode::NonCoherentRead && self.write.time != 0
        {
            return conflict(self.write, true);
        }
        let [first, second] = self.reads;
        if mode == Mode::Write {
            let races =
                |read: &Stamp| read.time > observer.acquired.reads && observer.races_with(*read);
            if let Some(read) = [first, second].into_iter().find(races) {
                return conflict(read, false);
            }
            self.write = observer.stamp();
        } else if observer.is_after(first) {
            self.reads[0] = observer.stamp();
        } else if observer.is_after(second)
            // The further apart the two readers are, the fewer writers can be ordered after both.
            || observer.thread ^ first.thread() > second.thread() ^ first.thread()
        {
            self.reads[1] = observer.stamp();
        }
        Ok(())
    }
}

/// Its cells are as wide as the narrowest access to it so far.
#[derive(Default)]
struct Page {
    cell_bits: u32,
    cells: Vec<Cell>,
}

impl Page {
    #[cold]
    fn refine(&mut self, cell_bits: u32) {
        let count = 1 << (PAGE_BITS - cell_bits);
        self.cells = match self.cells.is_empty() {
            true => vec![Cell::default(); count],
            false => (0..count)
                .map(|cell| self.cells[cell >> (self.cell_bits - cell_bits)])
                .collect(),
        };
        self.cell_bits = cell_bits;
    }
}

/// What some work did to a run of bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Usage {
    pub(crate) writes: bool,
    /// By atomic instructions, or between fences.
    pub(crate) is_synchronised: bool,
}

/// Runs of addresses, in order.
pub(crate) type Footprint = Vec<(Range<u64>, Usage)>;

/// That of one allocation.
pub(crate) struct Shadow {
    first_page: u64,
    pages: Vec<Page>,
}

impl Shadow {
    pub(crate) fn new(base: u64) -> Shadow {
        Shadow {
            first_page: base >> PAGE_BITS,
            pages: Vec::new(),
        }
    }

    /// `address` is a multiple of `bytes`, which is a power of two.
    #[inline]
    pub(crate) fn access(
        &mut self,
        address: u64,
        bytes: usize,
        mode: Mode,
        observer: &Observer<'_>,
    ) -> Result<(), Conflict> {
        let number = ((address >> PAGE_BITS) - self.first_page) as usize;
        if number >= self.pages.len() {
            self.pages.resize_with(number + 1, Page::default);
        }
        let page = &mut self.pages[number];
        if page.cells.is_empty() || bytes >> page.cell_bits == 0 {
            page.refine(bytes.ilog2());
        }
        let first = (address as usize % (1 << PAGE_BITS)) >> page.cell_bits;
        let cells = &mut page.cells[first..first + (bytes >> page.cell_bits)];
        cells
            .iter_mut()
            .try_for_each(|cell| cell.access(mode, observer))
    }

    /// What the launch did. The shadow is then empty.
    pub(crate) fn take_footprint(&mut self) -> Footprint {
        let mut runs = Footprint::new();
        for (number, page) in (self.first_page..).zip(std::mem::take(&mut self.pages)) {
            for (index, cell) in (0u64..).zip(page.cells) {
                let writes = cell.write.time != 0;
                let stamp = if writes { cell.write } else { cell.reads[0] };
                let usage = Usage {
                    writes,
                    is_synchronised: [Strength::Fenced as u32, Strength::Device as u32]
                        .contains(&stamp.strength()),
                };
                let start = number << PAGE_BITS | index << page.cell_bits;
                let end = start + (1 << page.cell_bits);
                match runs.last_mut() {
                    _ if stamp.time == 0 => {}
                    Some((run, same)) if run.end == start && *same == usage => run.end = end,
                    _ => runs.push((start..end, usage)),
                }
            }
        }
        runs
    }
}
