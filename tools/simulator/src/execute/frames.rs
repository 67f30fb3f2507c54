//! The calls that a warp's lanes are in. Lanes that have diverged can be in different ones, so they
//! form a tree.

use std::ops::Range;

use slab::Slab;

use super::access::Stacks;
use super::registers::Registers;
use super::state::GridState;
use crate::Fault;
use crate::arithmetic::{WARP, lanes_of};
use crate::fault::fail;
use crate::memory::Region;
use crate::program::{FRAME, Function, Step};

/// A step of a call.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    pub(super) frame: usize,
    pub(super) step: usize,
}

pub(super) struct Frame<'a> {
    pub(super) function: &'a Function,
    pub(super) registers: Registers<'a>,
    /// Its part of each lane's stack.
    pub(super) locals: Range<usize>,
    pub(super) depth: usize,
    caller: Option<Place>,
    /// Those that have neither returned nor ended.
    lanes: u32,
}

pub(super) struct Frames<'a> {
    pub(super) frames: Slab<Frame<'a>>,
    pub(super) stacks: Stacks,
}

impl<'a> Frames<'a> {
    pub(super) fn new(stack_bytes: usize) -> Self {
        let stacks = Stacks {
            region: Region::defined(vec![0; WARP * stack_bytes]),
            bytes_each: stack_bytes,
        };
        let frames = Slab::new();
        Frames { frames, stacks }
    }

    /// The arguments and the results of the call at `place`.
    fn operands(&self, place: Place) -> [&'a [Range<usize>]; 2] {
        match &self.frames[place.frame].function.steps[place.step] {
            Step::Call {
                arguments, results, ..
            } => [arguments, results],
            _ => unreachable!("only a call makes a frame"),
        }
    }

    /// Copies variables from one frame to another.
    fn pass(&mut self, lanes: u32, from: (usize, &[Range<usize>]), to: (usize, &[Range<usize>])) {
        let [source, target] = [from.0, to.0].map(|frame| self.frames[frame].locals.start);
        for stack in lanes_of(lanes).map(|lane| lane * self.stacks.bytes_each) {
            for (from, to) in from.1.iter().zip(to.1) {
                let start = stack + source + from.start;
                (self.stacks.region)
                    .copy_within(start..start + from.len(), stack + target + to.start);
            }
        }
    }

    /// Starts `function` in `lanes`, and gives its first step.
    pub(super) fn call(
        &mut self,
        function: &'a Function,
        caller: Option<Place>,
        lanes: u32,
        grid: &mut GridState<'a>,
    ) -> Result<Place, Fault> {
        let below = caller.map(|place| &self.frames[place.frame]);
        let start =
            (below.map_or(0, |it| it.locals.end)).next_multiple_of(function.frame_alignment);
        let locals = start..start + function.frame_bytes;
        let limit = self.stacks.bytes_each;
        if locals.end > limit {
            fail!(
                Trap,
                "a call of `{}` overflows a stack of {limit} bytes",
                function.name
            );
        }
        for stack in lanes_of(lanes).map(|lane| lane * limit) {
            (self.stacks.region).forget(stack + locals.start..stack + locals.end);
        }
        let mut registers = Registers::new(function, grid.spare_rooms.pop().unwrap_or_default());
        registers.set(FRAME, lanes, &[start as u64; WARP]);
        let frame = self.frames.insert(Frame {
            function,
            registers,
            locals,
            depth: below.map_or(0, |it| it.depth + 1),
            caller,
            lanes,
        });
        if let Some(caller) = caller {
            let [arguments, results] = self.operands(caller);
            let fit = |ours: &[Range<usize>], theirs: &[Range<usize>]| {
                (ours.iter().map(Range::len)).eq(theirs.iter().map(Range::len))
            };
            if function.is_entry
                || !fit(arguments, &function.parameters)
                || !fit(results, &function.results)
            {
                fail!(
                    Trap,
                    "`{}` is called with another signature than its own",
                    function.name
                );
            }
            self.pass(
                lanes,
                (caller.frame, arguments),
                (frame, &function.parameters),
            );
        }
        Ok(Place { frame, step: 0 })
    }

    /// Gives the step after the call, unless `frame` is the entry's.
    pub(super) fn return_from(
        &mut self,
        frame: usize,
        lanes: u32,
        grid: &mut GridState<'a>,
    ) -> Option<Place> {
        if let Some(caller) = self.frames[frame].caller {
            let from = (frame, &self.frames[frame].function.results[..]);
            self.pass(lanes, from, (caller.frame, self.operands(caller)[1]));
        }
        let Place { frame, step } = self.leave(frame, lanes, grid)?;
        let step = step + 1;
        Some(Place { frame, step })
    }

    /// Takes `lanes` out of one frame, and gives the call that made it.
    pub(super) fn leave(
        &mut self,
        key: usize,
        lanes: u32,
        grid: &mut GridState<'a>,
    ) -> Option<Place> {
        let frame = &mut self.frames[key];
        let caller = frame.caller;
        frame.lanes &= !lanes;
        if frame.lanes == 0 {
            grid.spare_rooms
                .push(self.frames.remove(key).registers.room);
        }
        caller
    }
}
