//! Makes a loop's call, and before that the inspection of a loop that has pivots.

use super::captures;
use crate::backend::Slot;
use crate::backend::cpu::Variables;
use crate::call::{self, CheckedCall, Request, Serial};
use crate::coherence::HostArray;
use smallvec::SmallVec;

/// `request` lacks only the values.
///
/// # Safety
///
/// These are the values, the arrays and the addresses of the variables that its description names, and are borrowed.
/// Where its `later` keeps the variables, that is finished before any use of one, and is dropped before they are.
#[inline]
pub(super) unsafe fn run(
    request: Request<'_>,
    arrays: &mut [HostArray<'_>],
    values: &mut [Slot],
    mut addresses: SmallVec<[*mut u8; 4]>,
) -> Result<(), Serial> {
    let compiled = request.compiled;
    let mut is_inspection = compiled.phase.is_some();
    loop {
        let mut inputs = SmallVec::new();
        captures::add_model_inputs(compiled, values, &mut inputs);
        let request = Request {
            is_inspection,
            inputs: &inputs,
            values,
            ..request
        };
        // SAFETY: by the contract. The second phase comes only after the first has passed, and such a loop has no variables.
        let (checked, variables) = unsafe {
            (
                CheckedCall::new(&request, arrays),
                Variables::new(compiled, std::mem::take(&mut addresses)),
            )
        };
        call::run(checked, variables)?;
        match compiled
            .phase
            .filter(|_| std::mem::take(&mut is_inspection))
        {
            Some(phase) => captures::set(&mut values[phase], 1),
            None => return Ok(()),
        }
    }
}
