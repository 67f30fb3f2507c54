//! Makes a call that prints. Its iterations record their values, which the host then prints in the serial order.
//!
//! Invariant: nothing is printed for a launch that is undone.

use super::captures;
use super::zeros::Zeros;
use crate::backend::Slot;
use crate::call::{Request, Serial};
use crate::coherence::HostArray;
use crate::description::Shadow;
use crate::panic::{self, Stop};
use hetacc_kernels::shadow::output;

/// A gibibyte.
const MOST_WORDS: u64 = 1 << 27;
/// The room grows by this factor if inner loops print more.
const GROWTH: u64 = 16;

/// Has `run` make the call, and again with more room if that was too little. The loop's prints take so many words, if each comes once.
pub(super) fn run<'h>(
    request: Request<'_>,
    shadow: &Shadow,
    words: usize,
    arrays: &mut [HostArray<'h>],
    values: &mut [Slot],
    run: impl Fn(Request<'_>, &mut [HostArray<'h>], &mut [Slot]) -> Result<(), Serial>,
) -> Result<(), Serial> {
    let marked = request.marked;
    let too_much = || {
        Serial::new(
            marked,
            Some(format!("{marked} prints more than there is room for")),
        )
    };
    let iterations = captures::plan(&request, values)?.iterations();
    let mut room = iterations.saturating_mul(words as u64).clamp(1, MOST_WORDS);
    let mut recorded = loop {
        let zeros = Zeros::lend(1 + room as usize, shadow, arrays, values).ok_or_else(too_much)?;
        match run(
            Request {
                is_undoable: true,
                ..request
            },
            arrays,
            values,
        ) {
            Err(Serial {
                stop: Some(Stop::OutOfOutput),
                ..
            }) if room == MOST_WORDS => return Err(too_much()),
            Err(Serial {
                stop: Some(Stop::OutOfOutput),
                ..
            }) => room = MOST_WORDS.min(room * GROWTH),
            ran => break ran.map(|()| zeros)?,
        }
    };
    let taken = recorded.first(1, marked.site())[0] as usize;
    let mut records = Vec::from_iter(output::records(
        &recorded.first(1 + taken, marked.site())[1..],
    ));
    records.sort_by_key(|record| record.iteration);
    let replay = request.compiled.code().replay;
    panic::prepare_to_catch();
    // SAFETY: each record is one that this loop's code has made for that print.
    let print =
        |record: &output::Record<'_>| unsafe { replay(record.print, record.values.as_ptr()) };
    let printed = panic::catch(|| records.iter().for_each(print));
    printed.unwrap_or_else(|panic| marked.raise(panic));
    Ok(())
}
