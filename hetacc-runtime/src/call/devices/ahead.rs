//! Launches a call in place while the host lacks some of its values, or does not know whether an earlier loop has panicked.
//!
//! Its own panic and its totals may then stay on the device too.
//!
//! Invariant: a call that is declined has changed nothing.

use super::in_place::{self, Extras};
use super::passes::Ending;
use super::{Call, LaunchConfig};
use crate::backend::{Failure, Slot};
use crate::call::outstanding::{Outstanding, Values};
use crate::call::unawaited::Turn;
use crate::call::verdicts;
use crate::context::Context;
use crate::context::registers::Terms;
use crate::queue::Queue;
use std::rc::Rc;

/// `None` if it declines. A loop whose totals come to the host has been waited for.
pub(super) fn run(
    call: Call<'_>,
    config: &LaunchConfig,
    device: &'static Context,
    Outstanding { unawaited, scalars }: Outstanding<'_>,
) -> Result<Option<Ending>, Failure> {
    let queue = Queue::current();
    let stream = queue.stream(device)?;
    let may_panic = config.main.may_panic;
    let needs_its_panic = may_panic && (call.is_repeatable || config.is_in_order);
    let is_elsewhere = scalars
        .inputs
        .iter()
        .any(|(_, register)| !register.stream.is(stream));
    if needs_its_panic
        || is_elsewhere
        || !call.rooms.is_empty()
        || !queue.pending_panics().is_empty()
    {
        return Ok(None);
    }
    let turn = match may_panic || !unawaited.is_empty() {
        true => match unawaited.next(stream) {
            None => return Ok(None),
            turn => turn,
        },
        false => None,
    };
    let variables = call.compiled.variables;
    let terms = (!scalars.totals.is_empty() && device.budget.limit() == usize::MAX)
        .then(|| Terms::new(stream, &config.grid, variables.len(), variables[0].bytes))
        .flatten();

    let mut values = Values::from_slice(call.values);
    let mut indirect = 0;
    for (input, register) in &scalars.inputs {
        values[*input] = Slot::of_word(register.address() as u64);
        indirect |= 1 << input;
    }
    let extras = Extras {
        turn: turn.as_ref().map(|(record, turn)| (record, *turn)),
        indirect,
        totals: terms.as_ref().map(Terms::first),
    };
    // SAFETY: the extras say which values are addresses, and those are of registers in the current stream. The terms have room
    // for a float of each variable's from each part, which is all that a total of such sums is.
    let ran = unsafe { in_place::run_with(call.with_values(&values), config, device, extras) };
    let Some(ending) = ran? else {
        return Ok(None);
    };
    for (terms, (sum, (start, variable))) in
        terms.iter().cycle().zip(scalars.totals.iter().enumerate())
    {
        // SAFETY: that launch has written them, or else has been cancelled, and then nothing takes notice of the total.
        let total = unsafe { terms.total(sum, *start) };
        variable.replace(Some(Rc::new(device.expect(total))));
    }
    if let Some((record, _)) = turn {
        let grounds = may_panic.then(|| verdicts::grounds(call, device)).flatten();
        unawaited.add(
            stream,
            record,
            Turn {
                marked: call.marked,
                state: call.state,
                grounds,
            },
        );
    }
    if terms.is_none() && !variables.is_empty() {
        unawaited.wait();
    }
    Ok(Some(ending))
}
