//! The arrays that stand in for the user's during one call: strided views in row-major order, deep copies and shadows.

use super::captures::{Closure, Slots};
use super::deep_copy::{self, DeepCopy};
use super::residency::{self, Guarded};
use super::shadows::Shadowed;
use crate::coherence::HostArray;
use crate::context::strided::{self, Strided, is_row_major};
use crate::description::{Compiled, Loop, Owner};
use crate::device::{Device, Target};
use std::sync::Arc;

/// Each writes back when it is dropped. A shadow's subject may be a copy, so shadows come first.
pub(super) struct StandIns {
    marked: &'static Loop,
    compiled: &'static Compiled,
    shadows: Vec<Shadowed>,
    deep_copy: Option<DeepCopy>,
    strided: Vec<Arc<Strided>>,
}

impl StandIns {
    #[inline]
    pub(super) fn new(marked: &'static Loop, compiled: &'static Compiled) -> StandIns {
        StandIns {
            marked,
            compiled,
            shadows: Vec::new(),
            deep_copy: None,
            strided: Vec::new(),
        }
    }

    /// Whether the loop works on the user's own memory, which outlasts the call.
    #[inline]
    pub(super) fn is_in_place(&self) -> bool {
        self.strided.is_empty()
            && !self.compiled.is_apart()
            && self.compiled.shadows.is_empty()
            && self.compiled.appended.is_empty()
            && self.compiled.atomics.is_empty()
    }

    /// Has each array whose elements lie scattered be a stand-in, or says why the loop must run serially.
    ///
    /// # Safety
    ///
    /// The arrays and the values are the closure's, which borrows all that they reach while this lasts.
    #[inline]
    pub(super) unsafe fn gather(
        &mut self,
        closure: &Closure,
        guarded: &[Guarded<'_>],
        device: impl FnOnce() -> Device,
        arrays: &mut [HostArray<'_>],
        values: &mut Slots,
    ) -> Result<(), String> {
        let compiled = self.compiled;
        for (number, array) in compiled.arrays.iter().enumerate() {
            if let Owner::Axes(axes) = &array.owner
                && let found = closure.axes(axes)
                && !is_row_major(&found)
            {
                if axes.shows_strides {
                    let name = compiled.array_names[number];
                    return Err(format!(
                        "{} uses the strides of `{name}`, which is not in row-major order",
                        self.marked
                    ));
                }
                let array = &mut arrays[number];
                let span = strided::span(array.first.addr(), &found, array.element.size());
                residency::open_between(guarded, &span, array.is_mutable, self.marked.site());
                // SAFETY: the closure borrows the array. This and the call's array have the only references, and both are
                // dropped before the call returns.
                let strided = Arc::new(unsafe {
                    Strided::new(array.first, found, array.element.size(), array.is_mutable)
                });
                *array = HostArray {
                    strided: Some(strided.clone()),
                    ..array.detached(strided.first())
                };
                if compiled.is_apart() || !compiled.shadows.is_empty() {
                    array.gather();
                }
                self.strided.push(strided);
            }
        }
        if compiled.is_apart() {
            residency::release_all(guarded, self.marked.site());
        }
        if !compiled.pools.is_empty() {
            let is_pool = |array| compiled.pools.iter().any(|pool| pool.array == array);
            // The check for races, snapshots, private copies and shadows count from an array's start.
            let needs_copy = !matches!(device().target(), Ok(Target::Host) | Err(_))
                || compiled.has_claim
                || compiled.stops.is_some()
                    && compiled
                        .pools
                        .iter()
                        .any(|it| compiled.arrays[it.array].is_written)
                || compiled.privatised.iter().any(|it| is_pool(it.array))
                || compiled.shadows.iter().any(|it| is_pool(it.subject));
            // SAFETY: the closure borrows the arrays with all that they reach, and no guard keeps any of that on a device.
            self.deep_copy = needs_copy.then(|| unsafe { DeepCopy::replace(compiled, arrays) });
            deep_copy::set_inputs(compiled, arrays, values, needs_copy);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `gather`, which has been called. No guard is attached to the arrays afterwards.
    #[inline]
    pub(super) unsafe fn shadow(&mut self, arrays: &mut [HostArray<'_>], values: &mut Slots) {
        for shadow in self
            .compiled
            .shadows
            .iter()
            .filter(|it| !it.kind.is_temporary())
        {
            // SAFETY: a subject counts as written, so the closure borrows it mutably, or it is a copy that outlasts this.
            self.shadows
                .push(unsafe { Shadowed::new(self.marked, self.compiled, shadow, arrays, values) });
        }
    }
}
