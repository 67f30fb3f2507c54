//! Independent thread scheduling: which of a warp's lanes run next.
//!
//! Lanes at one step of one call form a path, and run together. The path that is furthest behind runs
//! first, so that those which diverged meet again. A path that polls memory in a loop gives way, since
//! it may be waiting for a lane of its own warp.

use std::cmp::Reverse;

use super::frames::{Frames, Place};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Ready,
    /// It has polled, and gone round a loop.
    GaveWay,
    AtBarrier,
    AtExchange,
}

#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) place: Place,
    pub(super) lanes: u32,
    pub(super) state: State,
    /// Whether it has read what another thread may be about to write, since it last gave way.
    pub(super) has_polled: bool,
}

#[derive(Default)]
pub(super) struct Paths(pub(super) Vec<Path>);

impl Paths {
    pub(super) fn add(&mut self, path: Path) {
        let is_waiting = |path: &Path| matches!(path.state, State::AtBarrier | State::AtExchange);
        let mut others = self.0.iter_mut();
        match others.find(|it| it.place == path.place && is_waiting(it) == is_waiting(&path)) {
            _ if path.lanes == 0 => {}
            Some(other) => {
                other.lanes |= path.lanes;
                other.has_polled |= path.has_polled;
                if path.state == State::GaveWay {
                    other.state = path.state;
                }
            }
            None => self.0.push(path),
        }
    }

    /// Takes the one to run.
    pub(super) fn next(&mut self, frames: &Frames<'_>) -> Option<Path> {
        let is_ready = |path: &Path| path.state == State::Ready;
        let ready = self.0.iter().enumerate().filter(|(_, path)| is_ready(path));
        let (index, _) = ready.min_by_key(|(_, path)| {
            let frame = &frames.frames[path.place.frame];
            (Reverse(frame.depth), frame.function.ranks[path.place.step])
        })?;
        Some(self.0.swap_remove(index))
    }

    pub(super) fn lanes_in(&self, state: State) -> u32 {
        let paths = self.0.iter().filter(|path| path.state == state);
        paths.fold(0, |lanes, path| lanes | path.lanes)
    }

    /// Makes those of `lanes` that are in `state` ready, so many `steps` further on.
    pub(super) fn resume(&mut self, state: State, lanes: u32, steps: usize) {
        while let Some(index) =
            (self.0.iter()).position(|it| it.state == state && it.lanes & lanes != 0)
        {
            let mut path = self.0.swap_remove(index);
            self.add(Path {
                lanes: path.lanes & !lanes,
                ..path
            });
            path.lanes &= lanes;
            path.place.step += steps;
            path.state = State::Ready;
            path.has_polled &= state != State::GaveWay;
            self.add(path);
        }
    }
}
