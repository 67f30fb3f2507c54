//! A stack that needs no allocator, since generated code has none.

use core::mem::MaybeUninit;

/// The positions in a part have at most 32 bits, and those of a grid's parts one more for each loop.
const CAPACITY: usize = u32::BITS as usize + crate::grid::MAX_NEST + 1;

pub(super) struct Stack<T> {
    len: usize,
    values: [MaybeUninit<T>; CAPACITY],
}

impl<T: Copy> Stack<T> {
    #[inline]
    pub(super) fn new() -> Self {
        Stack {
            len: 0,
            values: [const { MaybeUninit::uninit() }; CAPACITY],
        }
    }

    #[inline]
    pub(super) fn push(&mut self, value: T) {
        self.values[self.len].write(value);
        self.len += 1;
    }

    #[inline]
    pub(super) fn pop_if(&mut self, is_due: impl FnOnce(&T) -> bool) -> Option<T> {
        // SAFETY: `push` has written each value below `len`.
        let last = unsafe { self.values.get(self.len.wrapping_sub(1))?.assume_init_ref() };
        let last = *Some(last).filter(|last| is_due(last))?;
        self.len -= 1;
        Some(last)
    }
}
