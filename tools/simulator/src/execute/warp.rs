//! Runs the steps of one warp.

use super::access::Port;
use super::exchange;
use super::frames::{Frames, Place};
use super::ordering::Horizons;
use super::paths::{Path, Paths, State};
use super::registers::lanes_where;
use super::state::{BlockState, GridState, Shape};
use crate::Fault;
use crate::arithmetic::{Lanes, WARP};
use crate::fault::fail;
use crate::memory::{Strength, window};
use crate::program::{Callee, Special, Step};

/// Why a warp has stopped running.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Ready,
    AtBarrier,
    Ended,
}

pub(super) struct Warp<'a> {
    /// The number of its first thread in its block.
    first_thread: u32,
    /// The lanes that have not ended.
    live: u32,
    frames: Frames<'a>,
    paths: Paths,
    pub(super) horizons: Box<Horizons>,
    pub(super) status: Status,
}

/// One of three coordinates, of which the first changes fastest.
fn coordinate(number: u32, sizes: [u32; 3], dimension: usize) -> u32 {
    number / sizes[..dimension].iter().product::<u32>() % sizes[dimension]
}

fn special_values(special: Special, shape: &Shape, block: u32, first_thread: u32) -> Lanes {
    let same = |value: u32| [value.into(); WARP];
    match special {
        // Kernels read this one often, and it needs no division.
        Special::Thread(0) if shape.threads[1..] == [1, 1] => {
            std::array::from_fn(|lane| u64::from(first_thread) + lane as u64)
        }
        Special::Thread(dimension) => std::array::from_fn(|lane| {
            coordinate(first_thread + lane as u32, shape.threads, dimension).into()
        }),
        Special::Threads(dimension) => same(shape.threads[dimension]),
        Special::Block(dimension) => same(coordinate(block, shape.blocks, dimension)),
        Special::Blocks(dimension) => same(shape.blocks[dimension]),
        Special::Lane => std::array::from_fn(|lane| lane as u64),
    }
}

/// Splits `lanes` by the low bits of their values.
fn groups(values: Lanes, mut lanes: u32, bits: u64) -> impl Iterator<Item = (u64, u32)> {
    std::iter::from_fn(move || {
        let value = values.get(lanes.trailing_zeros() as usize)? & bits;
        let group = lanes & lanes_where(&values, |other| other & bits == value);
        lanes &= !group;
        Some((value, group))
    })
}

impl<'a> Warp<'a> {
    pub(super) fn new(first_thread: u32, stack_bytes: usize) -> Self {
        Warp {
            first_thread,
            live: 0,
            frames: Frames::new(stack_bytes),
            paths: Paths::default(),
            horizons: Box::default(),
            status: Status::Ended,
        }
    }

    /// Starts the kernel, in a new block.
    pub(super) fn start(&mut self, grid: &mut GridState<'a>) -> Result<(), Fault> {
        let count = (grid.launch.shape.thread_count() - self.first_thread).min(WARP as u32);
        self.live = u32::MAX >> (WARP as u32 - count);
        self.horizons.forget_fences();
        self.status = Status::Ready;
        let entry = &grid.program.functions[grid.launch.entry];
        let place = self.frames.call(entry, None, self.live, grid)?;
        self.paths.add(Path {
            place,
            lanes: self.live,
            state: State::Ready,
            has_polled: false,
        });
        Ok(())
    }

    pub(super) fn pass_barrier(&mut self) {
        if self.status == Status::AtBarrier {
            self.paths.resume(State::AtBarrier, self.live, 1);
            self.status = Status::Ready;
        }
    }

    /// Runs at most so many basic blocks.
    pub(super) fn run(
        &mut self,
        turns: usize,
        grid: &mut GridState<'a>,
        block: &mut BlockState,
    ) -> Result<(), Fault> {
        for _ in 0..turns {
            let Some(mut path) = self.paths.next(&self.frames) else {
                return self
                    .pause(grid)
                    .map_err(|fault| self.blame(fault, self.paths.0[0], block));
            };
            let function = self.frames.frames[path.place.frame].function;
            let ran = self.run_path(&function.steps, &mut path, grid, block);
            ran.map_err(|fault| self.blame(fault, path, block))?;
        }
        Ok(())
    }

    fn blame(&self, fault: Fault, path: Path, block: &BlockState) -> Fault {
        let warp = self.first_thread as usize / WARP;
        let block = block.number;
        let frame = self.frames.frames.get(path.place.frame);
        let step = frame.map_or("an exit".into(), |it| it.function.describe(path.place.step));
        fault.within(format_args!("{step}, in warp {warp} of block {block}"))
    }

    /// For when no path is ready.
    fn pause(&mut self, grid: &mut GridState<'a>) -> Result<(), Fault> {
        let exchanging = self.paths.lanes_in(State::AtExchange);
        if self.paths.lanes_in(State::GaveWay) != 0 {
            self.paths.resume(State::GaveWay, self.live, 0);
            grid.stalls += 1;
        } else if exchanging != 0 {
            fail!(
                Synchronisation,
                "the lanes {exchanging:#x} wait for others that never come"
            );
        } else {
            self.status = if self.live == 0 {
                Status::Ended
            } else {
                Status::AtBarrier
            };
        }
        Ok(())
    }

    /// Runs up to the first step that may divide the path or make it wait, and then that one.
    fn run_path(
        &mut self,
        steps: &'a [Step],
        path: &mut Path,
        grid: &mut GridState<'a>,
        block: &mut BlockState,
    ) -> Result<(), Fault> {
        let frame = &mut self.frames.frames[path.place.frame];
        let lanes = path.lanes;
        let registers = &mut frame.registers;
        let mut port = Port {
            first_thread: block.number << grid.block_bits | self.first_thread,
            grid,
            block,
            horizons: &mut self.horizons,
            stacks: &mut self.frames.stacks,
            stack_top: frame.locals.end,
            lanes,
        };
        loop {
            match &steps[path.place.step] {
                Step::Compute {
                    operation,
                    sources,
                    to,
                } => registers.compute(operation, *sources, *to, lanes),
                &Step::Special(special, to) => {
                    let shape = &port.grid.launch.shape;
                    let values =
                        special_values(special, shape, port.block.number, self.first_thread);
                    registers.set(to, lanes, &values);
                }
                Step::Load(access, to) => {
                    port.load(access, to, registers)?;
                    path.has_polled |= access.strength == Strength::Device;
                }
                Step::Store(access, from) => port.store(access, from, registers)?,
                Step::Update {
                    access,
                    update,
                    operands,
                    to,
                } => {
                    port.update(access, update, *operands, *to, registers)?;
                    path.has_polled |= access.observes;
                }
                Step::Fence => port.horizons.fence(lanes, &mut port.grid.clock),
                control => return self.transfer(control, *path, grid),
            }
            path.place.step += 1;
        }
    }

    fn jump(&mut self, path: Path, lanes: u32, step: usize) {
        let ranks = &self.frames.frames[path.place.frame].function.ranks;
        let gives_way = path.has_polled && ranks[step] <= ranks[path.place.step];
        self.paths.add(Path {
            place: Place { step, ..path.place },
            lanes,
            state: if gives_way {
                State::GaveWay
            } else {
                State::Ready
            },
            ..path
        });
    }

    fn transfer(
        &mut self,
        step: &'a Step,
        path: Path,
        grid: &mut GridState<'a>,
    ) -> Result<(), Fault> {
        let Path { place, lanes, .. } = path;
        let registers = &self.frames.frames[place.frame].registers;
        match step {
            &Step::Jump(target) => self.jump(path, lanes, target),
            &Step::Branch(predicate, [if_false, if_true]) => {
                let predicates = registers.decisive(predicate, lanes, 1, "a branch")?;
                let taken = lanes_where(predicates, |predicate| predicate & 1 != 0);
                self.jump(path, lanes & taken, if_true);
                self.jump(path, lanes & !taken, if_false);
            }
            Step::Switch(index, targets) => {
                let indices = *registers.decisive(*index, lanes, 32, "a branch")?;
                for (index, lanes) in groups(indices, lanes, u32::MAX.into()) {
                    let Some(&target) = targets.get(index as usize) else {
                        fail!(Trap, "a branch to target {index} of {}", targets.len());
                    };
                    self.jump(path, lanes, target);
                }
            }
            Step::Call { callee, .. } => {
                let addresses = match *callee {
                    Callee::Direct(index) => [window::CODE + index as u64; WARP],
                    Callee::Indirect(source) => *registers.decisive(source, lanes, 64, "a call")?,
                };
                for (address, lanes) in groups(addresses, lanes, u64::MAX) {
                    let index = address.wrapping_sub(window::CODE) as usize;
                    let Some(function) = grid.program.functions.get(index) else {
                        fail!(Trap, "a call of {address:#x}, which is no function");
                    };
                    let place = self.frames.call(function, Some(place), lanes, grid)?;
                    self.paths.add(Path {
                        place,
                        lanes,
                        ..path
                    });
                }
            }
            Step::Return => match self.frames.return_from(place.frame, lanes, grid) {
                Some(place) => self.paths.add(Path { place, ..path }),
                None => self.end(lanes, grid)?,
            },
            Step::Exit => {
                grid.has_given_up = true;
                let mut inside = Some(place);
                while let Some(Place { frame, .. }) = inside {
                    inside = self.frames.leave(frame, lanes, grid);
                }
                self.end(lanes, grid)?;
            }
            Step::Barrier => self.paths.add(Path {
                state: State::AtBarrier,
                ..path
            }),
            Step::Exchange { .. } => {
                self.paths.add(Path {
                    state: State::AtExchange,
                    ..path
                });
                self.complete_exchanges(grid)?;
            }
            _ => fail!(Trap, "a thread ran `trap`"),
        }
        Ok(())
    }

    fn end(&mut self, lanes: u32, grid: &mut GridState<'a>) -> Result<(), Fault> {
        self.live &= !lanes;
        grid.stalls = 0;
        self.complete_exchanges(grid)
    }

    fn complete_exchanges(&mut self, grid: &mut GridState<'a>) -> Result<(), Fault> {
        let paths = &mut self.paths;
        let frames = &mut self.frames;
        exchange::complete(
            paths,
            frames,
            self.live,
            &mut self.horizons,
            &mut grid.clock,
        )
    }
}
