//! A loop in chunks along its outermost counter, so that their copies and kernels can overlap.

use super::iterations::{IterationRange, union_and_overlap};
use hetacc_footprint::{Extent, Ranges};
use hetacc_kernels::grid::Grid;
use std::ops::Range;

/// A loop that moves less gains nothing from chunks.
const LEAST_BYTES: usize = 8 << 20;
const LEAST_CHUNK_BYTES: usize = 512 << 10;
const MOST_CHUNKS: usize = 1024;
/// Spare chunks shorten the start and the end, when not everything overlaps.
const CHUNKS_FOR_EACH_SLOT: usize = 4;

pub(crate) struct Chunking {
    pub(crate) grid: Grid,
    pub(super) range: IterationRange,
    pub(crate) chunks: Vec<Chunk>,
    /// For each array, the elements that exactly one chunk touches.
    pub(crate) owned: Vec<Ranges>,
}

pub(crate) struct Chunk {
    pub(crate) parts: Range<u32>,
    pub(crate) outer: Range<u64>,
    pub(crate) extents: Vec<Extent>,
}

impl Chunking {
    /// `extents` gives what a range of the outermost counter touches.
    pub(super) fn new(
        grid: Grid,
        range: &IterationRange,
        count: usize,
        extents: impl Fn(Range<u64>) -> Vec<Extent>,
    ) -> Chunking {
        let slabs = grid.slabs_at(range.outer.clone());
        let slab =
            |chunk: usize| slabs.start + (chunk as u64 * slabs.len() as u64 / count as u64) as u32;
        let chunk = |number| {
            let (parts, outer) = grid.of_slabs(slab(number)..slab(number + 1));
            let extents = range.narrow(extents(outer.clone()));
            Chunk {
                parts,
                outer,
                extents,
            }
        };
        let chunks: Vec<_> = (0..count).map(chunk).collect();
        let owned = |array: usize| {
            let touched = chunks.iter().map(|chunk| chunk.extents[array].touched());
            let (all, shared) = union_and_overlap(touched);
            all.difference(&shared)
        };
        Chunking {
            grid,
            range: range.clone(),
            owned: (0..range.extents.len()).map(owned).collect(),
            chunks,
        }
    }

    /// Those of `elements` that this chunk alone touches. The others move before or after all.
    pub(crate) fn share(&self, chunk: &Chunk, array: usize, elements: &Ranges) -> Ranges {
        let private = self.owned[array].intersection(&chunk.extents[array].touched());
        elements.intersection(&private)
    }

    /// Whether no element that a chunk may write is touched by another.
    pub(crate) fn keeps_writes_apart(&self, array: usize) -> bool {
        let mut written =
            (self.chunks.iter()).flat_map(|chunk| chunk.extents[array].written.iter());
        written.all(|elements| self.owned[array].covers(elements))
    }

    /// The most elements between the lowest and the highest that one chunk touches.
    pub(crate) fn window(&self, array: usize) -> usize {
        let spans = self.chunks.iter();
        let spans = spans.map(|chunk| chunk.extents[array].touched().hull().len());
        spans.max().unwrap_or(0)
    }
}

/// How many chunks are under way at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pipelining {
    pub(crate) threads: usize,
    pub(crate) streams_each: usize,
    /// What a chunk should move at most.
    chunk_bytes: usize,
}

impl Pipelining {
    /// Where the host stages the copies, or has to see a kernel's end before it downloads.
    pub(crate) fn threads(threads: usize) -> Pipelining {
        Pipelining {
            threads,
            streams_each: 1,
            chunk_bytes: 3 << 20,
        }
    }

    /// Where the host only queues work.
    pub(crate) const DIRECT: Pipelining = Pipelining {
        threads: 1,
        streams_each: 4,
        chunk_bytes: 12 << 20,
    };

    pub(crate) fn slots(self) -> usize {
        self.threads * self.streams_each
    }

    /// The same, with at most this many slots.
    pub(crate) fn with_slots(self, most: usize) -> Pipelining {
        Pipelining {
            threads: self.threads.min(most),
            streams_each: self.streams_each.min(most),
            ..self
        }
    }

    /// How many chunks suit a loop that moves this much.
    pub(crate) fn chunks(self, bytes: usize) -> usize {
        let each = bytes / (CHUNKS_FOR_EACH_SLOT * self.slots());
        let count = bytes.div_ceil(each.clamp(LEAST_CHUNK_BYTES, self.chunk_bytes));
        if bytes < LEAST_BYTES {
            1
        } else {
            count.min(MOST_CHUNKS)
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// `b[i + 1] = a[i] + a[i + 2] + table[any]`
    pub(in crate::plan) fn extents(outer: Range<u64>) -> Vec<Extent> {
        let start = outer.start as usize;
        let end = outer.end as usize;
        let read = |elements: Range<usize>| Extent {
            read: elements.into(),
            ..Extent::default()
        };
        let replaced = Extent {
            read: Ranges::new(),
            written: (start + 1..end + 1).into(),
            replaced: (start + 1..end + 1).into(),
        };
        vec![read(start..end + 2), replaced, read(0..10)]
    }

    /// That loop in parts of 32.
    pub(in crate::plan) fn stencil(len: usize, count: usize) -> Chunking {
        let grid = Grid::new(&[len as u64], 1, 5).unwrap();
        let count = count.min(grid.slabs() as usize);
        let whole = IterationRange::new(0..len as u64, extents(0..len as u64));
        Chunking::new(grid, &whole, count, extents)
    }

    #[test]
    fn halos_and_tables_belong_to_no_chunk() {
        let chunking = stencil(100, 2);
        let parts: Vec<_> = chunking
            .chunks
            .iter()
            .map(|chunk| chunk.parts.clone())
            .collect();
        assert_eq!(parts, [0..2, 2..4]);
        let halves = Ranges::from_iter([0..64, 66..102]);
        assert_eq!(chunking.owned, [halves, (1..101).into(), Ranges::new()]);
        assert_eq!(
            chunking.share(&chunking.chunks[1], 0, &(0..70).into()),
            (66..70).into()
        );
        assert_eq!([0, 1, 2].map(|array| chunking.window(array)), [66, 64, 10]);
    }

    #[test]
    fn only_large_loops_are_cut() {
        assert_eq!(Pipelining::DIRECT.chunks(LEAST_BYTES - 1), 1);
        assert_eq!(Pipelining::DIRECT.chunks(LEAST_BYTES), 16);
        assert_eq!(Pipelining::threads(16).chunks(1 << 40), MOST_CHUNKS);
    }
}
