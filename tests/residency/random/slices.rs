//! The interpreter as one marked function, whose loops share their copies of plain `Vec`s.

use super::{Action, Step};
use crate::support::*;
use hetacc::offload;
use std::mem;

pub(super) fn in_a_region(steps: &[Step], [mut a, mut b, c]: [Vec<f64>; 3]) -> Vec<f64> {
    let (seen, c) = interpret(steps, &mut a, &mut b, c);
    [seen, a, b, c].concat()
}

#[offload]
fn interpret(
    steps: &[Step],
    a: &mut Vec<f64>,
    b: &mut Vec<f64>,
    mut c: Vec<f64>,
) -> (Vec<f64>, Vec<f64>) {
    let mut seen = Vec::new();
    #[offload(data, copy(a))]
    for step in steps {
        let (at, from, count) = (step.here.start, step.there.start, step.here.len());
        let value = step.value;
        match step.action {
            Action::Number =>
            {
                #[offload(if(!step.on_cpu))]
                for i in 0..count {
                    a[at + i] = i as f64;
                }
            }
            Action::Increment =>
            {
                #[offload(if(!step.on_cpu))]
                for i in at..at + count {
                    a[i] += 1.0;
                }
            }
            Action::Axpy =>
            {
                #[offload(async, if(!step.on_cpu))]
                for i in 0..count {
                    a[at + i] += value * b[from + i];
                }
            }
            Action::Smooth =>
            {
                #[offload]
                for i in 1..count - 1 {
                    a[at + i] = 0.25 * (b[from + i - 1] + b[from + i + 1]) + 0.5 * b[from + i];
                }
            }
            Action::Dot => {
                let mut sum = 0.0;
                #[offload(async, reduction(+: sum))]
                for i in 0..count {
                    sum += a[at + i] * b[from + i];
                }
                seen.push(sum);
            }
            Action::Async =>
            {
                #[offload(async)]
                for i in 0..count {
                    a[at + i] = checked(i, count);
                }
            }
            Action::Read => seen.push(a[at]),
            Action::ReadRange => seen.extend(&a[at..at + count]),
            Action::ReadAll => seen.extend(a.iter()),
            Action::Write => a[at] += value,
            Action::WriteRange => a[at..at + count].reverse(),
            Action::WriteAll => a.rotate_left(at),
            Action::Swap => mem::swap(a, b),
            Action::Rotate => mem::swap(b, &mut c),
            Action::Fill => a[at..at + count].fill(value),
            Action::Clone => c = a.clone(),
            Action::Copy => a[at..at + count].copy_from_slice(&b[from..from + count]),
            Action::Regrow => {
                a.truncate(at);
                a.shrink_to_fit();
                a.resize(b.len(), value);
            }
            Action::Upload | Action::Download => {}
        }
    }
    (seen, c)
}
