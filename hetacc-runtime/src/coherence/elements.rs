//! The host's loads and stores of single floats, which a device makes in its place while the array is there.
//!
//! A download would make the host wait, and an upload would hold the next loop up.
//!
//! Invariant: where one is declined, nothing has changed.

use super::{Locked, Subarray, allocation};
use crate::backend::scalar::{Instruction, Operand};
use crate::context::Stream;
use crate::context::registers::{Register, Value};
use crate::queue::Queue;
use std::iter::once;

/// After so many with no loop between them, it is the host that works on the array.
const MOST_USES: u32 = 64;

/// The stream in which one of the array's elements may be used.
fn stream_for(locked: &mut Locked<'_>) -> Option<&'static Stream> {
    let [replica] = &locked.replicas[..] else {
        return None;
    };
    let device = replica.device();
    let queue = Queue::current();
    let is_at_ease = locked.element_uses < MOST_USES
        && allocation::is_whole_on(locked, device)
        && locked.lost.is_none()
        && locked.pending_panics.is_empty()
        && queue.pending_panics().is_empty()
        && device.budget.limit() == usize::MAX;
    is_at_ease.then_some(())?;
    locked.element_uses += 1;
    queue.stream(device).ok()
}

/// Where an element is on the stream's device, which then follows its other uses.
fn address(
    locked: &mut Locked<'_>,
    stream: &'static Stream,
    element: usize,
    writes: bool,
) -> Option<usize> {
    locked.order(stream, element..element + 1, writes).ok()?;
    let offset = element * locked.coherence.element_bytes();
    Some(
        locked
            .origin(stream)
            .wrapping_add(offset)
            .expose_provenance(),
    )
}

/// The one element of a subarray, unless the host has it.
///
/// # Safety
///
/// It is a float, and is borrowed.
pub(crate) unsafe fn load(subarray: &Subarray<'_>) -> Option<Register> {
    let Subarray {
        coherence,
        elements,
    } = subarray;
    let locked = &mut coherence.lock();
    locked.stale.meets(elements.clone()).then_some(())?;
    let stream = stream_for(locked)?;
    let source = Operand::At(address(locked, stream, elements.start, false)?);
    let is_wide = coherence.element_bytes() == size_of::<f64>();
    // SAFETY: the only replica has a stale element. The stream follows its writer, and this use is entered under the lock.
    let register =
        unsafe { Register::new(stream, |result| Instruction::copy(is_wide, result, source)) }
            .ok()?;
    locked.used(elements.clone(), false, stream.fence());
    Some(register)
}

/// Sets the one element of a subarray on its device. Bits that the host knows go to its own element too, which is at `on_host`.
///
/// # Safety
///
/// It is a float as wide as the value, and is borrowed mutably.
pub(crate) unsafe fn store(
    subarray: &Subarray<'_>,
    on_host: *mut u8,
    value: Value<'_>,
) -> Option<()> {
    let Subarray {
        coherence,
        elements,
    } = subarray;
    let size = coherence.element_bytes();
    let locked = &mut coherence.lock();
    let stream = stream_for(locked)?;
    match value {
        Value::Bits(_) => locked
            .lacking(stream.device, once(elements.clone()))
            .is_empty(),
        Value::In(register) => register.stream.is(stream),
    }
    .then_some(())?;
    locked.wait_for_copies(elements.clone(), true).ok()?;
    let result = address(locked, stream, elements.start, true)?;
    // SAFETY: the replica has room for the element. The stream follows its other uses, and this one is entered under the lock.
    unsafe {
        stream.raw.compute(Instruction::copy(
            size == size_of::<f64>(),
            result,
            value.operand(stream),
        ))
    }
    .ok()?;
    locked.used(elements.clone(), true, stream.fence());
    if let Value::Bits(bits) = value {
        // SAFETY: no copy uses the element any more, and a float's bits are the low ones.
        unsafe { on_host.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), size) };
        locked.downloaded(once(elements.clone()));
    }
    Some(())
}
