//! One interpreter, for `Array`s and for the plain `Vec`s that say what is right.

use super::{Action, Step};
use crate::support::*;
use hetacc::{Array, Device, Pinned, Queue};
use std::mem;
use std::ops::Range;

/// What an `Array` has and a `Vec` lacks.
trait Plain {
    fn view(&self, range: Range<usize>) -> &[f64];
    fn view_mut(&mut self, range: Range<usize>) -> &mut [f64];
    fn upload(&self) {}
    fn download(&self) {}
}

impl Plain for [f64] {
    fn view(&self, range: Range<usize>) -> &[f64] {
        &self[range]
    }

    fn view_mut(&mut self, range: Range<usize>) -> &mut [f64] {
        &mut self[range]
    }
}

macro_rules! interpret {
    ($steps:ident, $arrays:expr) => {{
        let [mut a, mut b, mut c] = $arrays;
        let queues = [Queue::current(), Queue::new(), Queue::new()];
        let mut seen = Vec::new();
        for step in $steps {
            let here = step.here.clone();
            let there = step.there.clone();
            let value = step.value;
            let device = if step.on_cpu {
                Device::CPU
            } else {
                Device::current()
            };
            let act = || match step.action {
                Action::Number => number(a.view_mut(here)),
                Action::Increment => increment(a.view_mut(here)),
                Action::Axpy => axpy(value, b.view(there), a.view_mut(here)),
                Action::Smooth => smooth(b.view(there), a.view_mut(here)),
                Action::Dot => seen.push(dot(a.view(here), b.view(there))),
                Action::Async => queue_number_until(usize::MAX, a.view_mut(here)),
                Action::Read => seen.push(a[here.start]),
                Action::ReadRange => seen.extend(&a[here]),
                Action::ReadAll => seen.extend(a.iter()),
                Action::Write => a[here.start] += value,
                Action::WriteRange => a[here].reverse(),
                Action::WriteAll => a.rotate_left(here.start),
                Action::Swap => mem::swap(&mut a, &mut b),
                Action::Rotate => mem::swap(&mut b, &mut c),
                Action::Fill => a.view_mut(here).fill(value),
                Action::Clone if value < 0.0 => c = a.clone(),
                Action::Clone => c.clone_from(&a),
                Action::Copy => a.view_mut(here).copy_from_slice(&b.view(there)),
                Action::Regrow => {
                    a.truncate(here.start);
                    a.resize(b.len(), value);
                }
                Action::Upload => a.view(here).upload(),
                Action::Download => a.view(here).download(),
            };
            device.run(|| queues[step.queue].run(act));
        }
        [&seen[..], &a, &b, &c].concat()
    }};
}

pub(super) fn on_vecs(steps: &[Step], arrays: [Vec<f64>; 3]) -> Vec<f64> {
    interpret!(steps, arrays)
}

pub(super) fn on_arrays(steps: &[Step], [a, b, c]: [Vec<f64>; 3]) -> Vec<f64> {
    interpret!(steps, [Array::from(a), Pinned::from(b).into(), c.into()])
}
