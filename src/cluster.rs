//! A grid that is spread over the ranks of an MPI program. Needs the feature `mpi`.
//!
//! ```no_run
//! use hetacc::{Array, cluster};
//!
//! // hetacc starts threads, none of which calls MPI.
//! let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
//! let world = universe.world();
//! let band = cluster::Band::new(&world, 1000, 800, 1);
//! let mut grid = Array::from(vec![0.0; band.held().len() * 800]);
//! cluster::device(&world).run(|| {
//!     for _ in 0..100 {
//!         // A marked function advances `grid` here.
//!         band.exchange(&mut grid);
//!     }
//! });
//! let whole: Option<Vec<f64>> = band.gather(&grid);
//! ```

use crate::{Device, View, ViewMut};
use mpi::request::{WaitGuard, scope};
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, Destination, Equivalence, Source};
use std::ops::Range;

/// MPI counts the elements of a message in an `int`.
const LONGEST_MESSAGE: usize = i32::MAX as usize;

/// The device for this rank. All ranks must call it.
///
/// The ranks on one machine take its GPUs in turn, also under `auto`. If the
/// [current](Device::current) device is a list, they take its members in turn. Any other is kept.
pub fn device(world: &impl Communicator) -> Device {
    let local_rank = world.split_shared(world.rank()).rank();
    in_turn(
        Device::current(),
        Device::ALL.members(),
        local_rank as usize,
    )
}

fn in_turn(current: Device, gpus: Vec<Device>, turn: usize) -> Device {
    let pick = |all: Vec<Device>| Some(all[turn.checked_rem(all.len())?].clone());
    let picked = match current.to_string().as_str() {
        "gpu" | "all" => pick(gpus),
        "auto" => pick(gpus).and_then(|gpu| format!("auto:{gpu}").parse().ok()),
        list if list.contains(',') => pick(current.members()),
        _ => None,
    };
    picked.unwrap_or(current)
}

/// This rank's rows of a grid that is stored row by row. Drop it before MPI is finalised.
pub struct Band {
    /// A duplicate, so that its messages never meet the program's.
    ranks: SimpleCommunicator,
    rows: usize,
    row_len: usize,
    halo: usize,
}

impl Band {
    /// Deals out `rows` rows of `row_len` elements in the order of the ranks. Each also holds `halo`
    /// rows of each neighbour's. All ranks must call it, with the same numbers.
    ///
    /// # Panics
    ///
    /// If a rank would have fewer rows than its neighbours need of it.
    #[track_caller]
    pub fn new(world: &impl Communicator, rows: usize, row_len: usize, halo: usize) -> Band {
        let count = world.size() as usize;
        assert!(
            count == 1 || rows / count >= halo,
            "hetacc: {rows} rows are too few for {count} ranks with halos of {halo}"
        );
        Band {
            ranks: world.duplicate(),
            rows,
            row_len,
            halo,
        }
    }

    /// The rows of the whole grid that this rank computes.
    pub fn own(&self) -> Range<usize> {
        self.rows_of(self.ranks.rank())
    }

    /// Those with its halos: the rows that its arrays have.
    pub fn held(&self) -> Range<usize> {
        let rows = self.own();
        rows.start.saturating_sub(self.halo)..self.rows.min(rows.end.saturating_add(self.halo))
    }

    /// Refreshes the halos from the neighbours, which must call it too. Only those rows leave the
    /// device, or go to it.
    ///
    /// # Panics
    ///
    /// Unless the grid has the [`held`](Band::held) rows.
    #[track_caller]
    pub fn exchange<'a, T>(&self, grid: impl Into<ViewMut<'a, T>>)
    where
        T: Copy + Equivalence + 'a,
    {
        let mut grid = grid.into();
        let elements = self.own_elements(grid.len());
        let len = self.halo * self.row_len;
        let before = (self.neighbour(-1)).map(|rank| (rank, elements.start, 0));
        let after = (self.neighbour(1)).map(|rank| (rank, elements.end - len, elements.end));
        let mut sides = Vec::new();
        for (rank, edge, halo) in before.into_iter().chain(after) {
            sides.push((rank, grid.view(edge..edge + len).to_vec(), halo));
        }
        scope(|scope| {
            let mut sends = Vec::new();
            for (rank, edge, _) in &sides {
                for piece in edge.chunks(LONGEST_MESSAGE) {
                    sends.push(WaitGuard::from(rank.immediate_send(scope, piece)));
                }
            }
            for (rank, edge, halo) in &sides {
                let mut rows = edge.clone();
                receive(rank, &mut rows);
                grid.view_mut(*halo..halo + len).copy_from_slice(&rows);
            }
        });
    }

    /// The whole grid on rank 0, and `None` on the others. All ranks must call it.
    ///
    /// # Panics
    ///
    /// Unless the grid has the [`held`](Band::held) rows.
    #[track_caller]
    pub fn gather<'a, T>(&self, grid: impl Into<View<'a, T>>) -> Option<Vec<T>>
    where
        T: Copy + Equivalence + 'a,
    {
        let grid = grid.into();
        let inside = grid.view(self.own_elements(grid.len()));
        if self.ranks.rank() != 0 {
            let root = self.ranks.process_at_rank(0);
            (inside.chunks(LONGEST_MESSAGE)).for_each(|piece| root.send(piece));
            return None;
        }
        let mut whole = inside.to_vec();
        for rank in 1..self.ranks.size() {
            // No rank has more rows than the first.
            let start = whole.len();
            whole.extend_from_within(..self.rows_of(rank).len() * self.row_len);
            receive(&self.ranks.process_at_rank(rank), &mut whole[start..]);
        }
        Some(whole)
    }

    fn rows_of(&self, rank: i32) -> Range<usize> {
        share(self.rows, self.ranks.size() as usize, rank as usize)
    }

    fn neighbour(&self, step: i32) -> Option<Process<'_>> {
        let rank = self.ranks.rank() + step;
        ((0..self.ranks.size()).contains(&rank)).then(|| self.ranks.process_at_rank(rank))
    }

    /// Where its own rows are in an array of `len` elements.
    #[track_caller]
    fn own_elements(&self, len: usize) -> Range<usize> {
        let rows = self.own();
        let held = self.held();
        let row_len = self.row_len;
        assert!(
            Some(len) == held.len().checked_mul(row_len),
            "hetacc: this rank holds {} rows of {row_len} elements, and the grid has {len} elements",
            held.len()
        );
        (rows.start - held.start) * row_len..(rows.end - held.start) * row_len
    }
}

fn receive<T: Equivalence>(rank: &Process<'_>, elements: &mut [T]) {
    for piece in elements.chunks_mut(LONGEST_MESSAGE) {
        rank.receive_into(piece);
    }
}

/// The first ranks take the remainder.
fn share(rows: usize, ranks: usize, rank: usize) -> Range<usize> {
    let start = |rank: usize| rows / ranks * rank + rank.min(rows % ranks);
    start(rank)..start(rank + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_dealt_out_with_the_remainder_spread() {
        assert_eq!(
            [0, 1, 2].map(|rank| share(11, 3, rank)),
            [0..4, 4..8, 8..11]
        );
        assert_eq!([0, 1, 2].map(|rank| share(1, 3, rank)), [0..1, 1..1, 1..1]);
    }

    #[test]
    fn local_ranks_take_the_devices_in_turn() {
        let parse = |text: &str| text.parse::<Device>().unwrap();
        for (current, expected) in [
            ("gpu", ["0", "1", "0"]),
            ("all", ["0", "1", "0"]),
            ("auto", ["auto", "auto:1", "auto"]),
            ("3,cpu", ["3", "cpu", "3"]),
            ("1", ["1"; 3]),
            ("auto:emulated", ["auto:emulated"; 3]),
        ] {
            let found = [0, 1, 2].map(|turn| in_turn(parse(current), parse("0,1").members(), turn));
            assert_eq!(found, expected.map(parse), "{current}");
        }
        assert_eq!(in_turn(Device::GPU, Vec::new(), 1), Device::GPU);
    }
}
