//! Makes the shadows that stand in for a call's writes, and afterwards works their subjects' values out of them.

use super::captures;
use crate::backend::Slot;
use crate::coherence::HostArray;
use crate::description::{Compiled, Loop, Shadow};
use crate::support::say;
use hetacc_kernels::atomic::Number;
use hetacc_kernels::shadow::{Kind, private, sum};

/// It updates the subject when it is dropped, also after a panic.
pub(super) struct Shadowed {
    marked: &'static Loop,
    name: &'static str,
    kind: Kind,
    subject: *mut u8,
    words: Vec<u64>,
}

impl Shadowed {
    /// Brings the subject to the host, and has the shadow's array be zeros.
    ///
    /// # Safety
    ///
    /// The arrays and the values are the description's. The subject is borrowed mutably while this lasts.
    pub(super) unsafe fn new(
        marked: &'static Loop,
        compiled: &Compiled,
        shadow: &Shadow,
        arrays: &mut [HostArray<'_>],
        values: &mut [Slot],
    ) -> Shadowed {
        let subject = &mut arrays[shadow.subject];
        if let Some(subarray) = subject.subarray() {
            subarray.open(subarray.elements.clone(), true, marked.site());
        }
        *subject = HostArray {
            len: subject.capacity,
            ..subject.detached(subject.first)
        };
        let (bytes, words) = shadow.kind.ratio();
        let mut shadowed = Shadowed {
            marked,
            name: compiled.array_names[shadow.subject],
            kind: shadow.kind,
            subject: subject.first,
            words: vec![0; subject.bytes() / bytes * words],
        };
        let len = shadowed.words.len();
        let array = &mut arrays[shadow.array];
        *array = HostArray {
            len,
            capacity: len,
            ..array.detached(shadowed.words.as_mut_ptr().cast())
        };
        captures::set(&mut values[shadow.length], len);
        shadowed
    }
}

/// # Safety
///
/// `place` points to a `T` that is borrowed mutably.
unsafe fn add_total<T: Number>(place: *mut T, accumulator: &mut [u64]) {
    // SAFETY: by the contract. The loop has added to it, so it is initialised and aligned.
    unsafe { *place = sum::total(*place, accumulator) }
}

impl Drop for Shadowed {
    fn drop(&mut self) {
        let (bytes, words) = self.kind.ratio();
        let mut is_private = true;
        let each = self.words.chunks_exact_mut(words).enumerate();
        for (unit, words) in each.filter(|(_, words)| words.iter().any(|&word| word != 0)) {
            // SAFETY: the subject is borrowed mutably, and has a unit for each of these. One whose words are not zeros
            // is a float that the loop has added to, or gets the bytes that an iteration has left in its copy.
            unsafe {
                let place = self.subject.add(unit * bytes);
                match self.kind {
                    Kind::Sum(4) => add_total(place.cast::<f32>(), words),
                    Kind::Sum(_) => add_total(place.cast::<f64>(), words),
                    Kind::Owners(_) | Kind::Ranks { .. } | Kind::Output(_) => {
                        unreachable!("it is temporary")
                    }
                    Kind::Private(_) => match private::last_value(words) {
                        Ok(Some(value)) => place.copy_from_nonoverlapping(value.as_ptr(), bytes),
                        Ok(None) => {}
                        Err(private::NotPrivate) => is_private = false,
                    },
                }
            }
        }
        if !is_private {
            let message = format_args!(
                "`{}` is not `private` in {}: an iteration reads a value that it has not set, and that another iteration changes",
                self.name, self.marked
            );
            assert!(std::thread::panicking(), "hetacc: {message}");
            say(message);
        }
    }
}
