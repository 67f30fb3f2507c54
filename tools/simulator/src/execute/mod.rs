//! Runs one launch, with its blocks and warps in an order that a seed chooses.
//!
//! A few blocks are resident at a time, and they start in any order. A GPU starts them in the order of
//! their numbers, and a kernel may rely on that to wait for an earlier block. So while all resident
//! warps only poll, the earliest block that has not started joins them.

mod access;
mod exchange;
mod frames;
mod ordering;
mod paths;
mod registers;
mod state;
mod warp;

use fastrand::Rng;

use crate::Fault;
use crate::arithmetic::WARP;
use crate::fault::fail;
use crate::memory::{Allocation, Footprint, Horizon, Memory, Origin, Region};
use crate::program::Program;
pub(crate) use state::Launch;
pub use state::Shape;
use state::{BlockState, GridState};
use warp::{Status, Warp};

/// How many blocks run at once, unless they wait.
const USUAL_BLOCKS: std::ops::RangeInclusive<usize> = 2..=4;
/// A kernel whose blocks wait for more than this would hang on a small GPU.
const MOST_BLOCKS: usize = 64;
/// So many polls for each resident block, with no change to memory, bring in another block.
const PATIENCE: usize = 8;
/// So many mean that the kernel hangs.
const MOST_STALLS: usize = 1 << 18;
/// The most basic blocks that a warp runs before another is chosen.
const MOST_TURNS: usize = 64;

struct Block<'a> {
    state: BlockState,
    warps: Vec<Warp<'a>>,
}

impl<'a> Block<'a> {
    /// `warps` are those of a block that has ended, if there is one.
    fn start(
        number: u32,
        warps: Option<Vec<Warp<'a>>>,
        grid: &mut GridState<'a>,
    ) -> Result<Self, Fault> {
        let launch = &grid.launch;
        let mut warps = warps.unwrap_or_else(|| {
            let firsts = (0..launch.shape.thread_count()).step_by(WARP);
            firsts
                .map(|first| Warp::new(first, launch.stack_bytes))
                .collect()
        });
        warps.iter_mut().try_for_each(|warp| warp.start(grid))?;
        let variable =
            |&(bytes, address)| Allocation::new(address, Origin::Shared, Region::fresh(bytes));
        let state = BlockState {
            number,
            shared: grid.program.shared.iter().map(variable).collect(),
            barrier: 0,
        };
        Ok(Block { state, warps })
    }

    /// Runs one of its warps for a while, and says whether the block has ended.
    fn advance(&mut self, grid: &mut GridState<'a>, rng: &mut Rng) -> Result<bool, Fault> {
        let count = |status| {
            self.warps
                .iter()
                .filter(|warp| warp.status == status)
                .count()
        };
        let ready = count(Status::Ready);
        if ready != 0 {
            let mut warps = self
                .warps
                .iter_mut()
                .filter(|warp| warp.status == Status::Ready);
            let warp = warps.nth(rng.usize(..ready)).expect("they were counted");
            warp.run(rng.usize(1..=MOST_TURNS), grid, &mut self.state)?;
        } else if count(Status::AtBarrier) != 0 {
            self.state.barrier = grid.clock.tick();
            let acquired = self.warps.iter().flat_map(|warp| warp.horizons.acquired);
            let acquired = acquired.fold(Horizon::default(), Horizon::join);
            for warp in &mut self.warps {
                warp.horizons.acquired.fill(acquired);
                warp.pass_barrier();
            }
        } else {
            return Ok(true);
        }
        Ok(false)
    }
}

/// The blocks that have not started.
struct Waiting {
    shuffled: Vec<u32>,
    has_started: Vec<bool>,
    earliest: u32,
}

impl Waiting {
    fn new(count: u32, rng: &mut Rng) -> Waiting {
        let mut shuffled = Vec::from_iter(0..count);
        rng.shuffle(&mut shuffled);
        Waiting {
            shuffled,
            has_started: vec![false; count as usize],
            earliest: 0,
        }
    }

    fn take_any(&mut self) -> Option<u32> {
        loop {
            let block = self.shuffled.pop()?;
            if !std::mem::replace(&mut self.has_started[block as usize], true) {
                return Some(block);
            }
        }
    }

    fn take_earliest(&mut self) -> Option<u32> {
        while std::mem::replace(self.has_started.get_mut(self.earliest as usize)?, true) {
            self.earliest += 1;
        }
        Some(self.earliest)
    }
}

fn run_blocks(grid: &mut GridState<'_>, rng: &mut Rng) -> Result<(), Fault> {
    let mut waiting = Waiting::new(grid.launch.shape.block_count() as u32, rng);
    let usual = rng.usize(USUAL_BLOCKS);
    let mut resident = Vec::new();
    let mut spare_warps = Vec::new();
    loop {
        let next = if resident.len() < usual {
            waiting.take_any()
        } else if grid.stalls > PATIENCE * resident.len() && resident.len() < MOST_BLOCKS {
            waiting.take_earliest()
        } else {
            None
        };
        if let Some(number) = next {
            resident.push(Block::start(number, spare_warps.pop(), grid)?);
            grid.stalls = 0;
        } else if resident.is_empty() {
            return Ok(());
        } else if grid.stalls > MOST_STALLS {
            fail!(
                Synchronisation,
                "all threads that can run wait for memory that none of them changes"
            );
        }
        let chosen = rng.usize(..resident.len());
        if resident[chosen].advance(grid, rng)? {
            spare_warps.push(resident.swap_remove(chosen).warps);
        }
    }
}

/// Gives what the launch did to each allocation, by its first address.
pub(crate) fn run(
    program: &Program,
    launch: Launch,
    memory: &mut Memory,
    rng: &mut Rng,
) -> Result<Vec<(u64, Footprint)>, Fault> {
    let mut grid = GridState {
        program,
        block_bits: launch.shape.block_bits(),
        launch,
        memory,
        clock: Default::default(),
        used: Vec::new(),
        stalls: 0,
        has_given_up: false,
        spare_rooms: Vec::new(),
    };
    let ran = run_blocks(&mut grid, rng);
    if grid.has_given_up {
        for (_, allocation) in &mut grid.memory.allocations {
            allocation.may_be_unfinished |= allocation.origin.device() == Some(grid.launch.device);
        }
    }
    let footprint = |&key: &usize| {
        let allocation = &mut grid.memory.allocations[key];
        (
            allocation.addresses.start,
            allocation.shadow.take_footprint(),
        )
    };
    let footprints = grid.used.iter().map(footprint).collect();
    ran.map(|()| footprints)
}
