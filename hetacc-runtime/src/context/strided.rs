//! Gives a loop the elements of an `ndarray` in row-major order, where they lie otherwise.
//!
//! A device gets them through the staging buffers that any `Vec` passes, so the host makes no copy. Only code that runs
//! on the host needs one.
//!
//! Invariant: the elements' current values are in the copy once that is made, and until then in the originals.

use super::staging::BUFFER_BYTES;
use crate::backend::Direction;
use crate::support::thread_pool;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The length and the stride of each axis.
pub(crate) type Axes = SmallVec<[(usize, isize); 4]>;

/// It writes a copy back when it is dropped, also after a panic.
pub(crate) struct Strided {
    /// Room for the copy, which takes no memory until it is used.
    room: *mut [MaybeUninit<u128>],
    is_copied: Once,
    original: *mut u8,
    axes: Axes,
    element_bytes: usize,
    is_written: bool,
}

// SAFETY: threads copy different bytes, and only one makes the whole copy.
unsafe impl Sync for Strided {}
// SAFETY: it owns its room, and only copies the bytes of the originals.
unsafe impl Send for Strided {}

pub(crate) fn is_row_major(axes: &Axes) -> bool {
    let step = |inner: usize, &(len, stride): &(usize, isize)| {
        (len == 1 || stride == inner.cast_signed()).then_some(inner * len)
    };
    axes.iter().any(|&(len, _)| len == 0) || axes.iter().rev().try_fold(1, step).is_some()
}

/// The addresses from the lowest element to the highest, where the first is at `first`. No axis is empty.
pub(crate) fn span(first: usize, axes: &Axes, element_bytes: usize) -> Range<usize> {
    let reaches = axes
        .iter()
        .map(|&(len, stride)| (len - 1).cast_signed() * stride * element_bytes.cast_signed());
    let below: isize = reaches.clone().filter(|&reach| reach < 0).sum();
    let above: isize = reaches.filter(|&reach| reach > 0).sum();
    first.wrapping_add_signed(below)..first.wrapping_add_signed(above) + element_bytes
}

impl Strided {
    /// # Safety
    ///
    /// The element at `original` has these axes, of which none is empty. They are borrowed while this lasts, mutably if written.
    pub(crate) unsafe fn new(
        original: *mut u8,
        mut axes: Axes,
        element_bytes: usize,
        is_written: bool,
    ) -> Strided {
        // An axis of one element would make runs of one.
        axes.retain(|&mut (len, _)| len != 1);
        let bytes = element_bytes * axes.iter().map(|(len, _)| len).product::<usize>();
        Strided {
            room: Box::into_raw(Box::new_uninit_slice(bytes.div_ceil(size_of::<u128>()))),
            is_copied: Once::new(),
            original,
            axes,
            element_bytes,
            is_written,
        }
    }

    /// Where the copy is or would be.
    pub(crate) fn first(&self) -> *mut u8 {
        self.room.cast()
    }

    pub(crate) fn is_copied(&self) -> bool {
        self.is_copied.is_completed()
    }

    /// Makes the copy, unless there is one. No transfer of the elements is under way.
    pub(crate) fn make_copy(&self) {
        self.is_copied
            .call_once(|| self.exchange_all(Direction::Up));
    }

    fn exchange_all(&self, direction: Direction) {
        let bytes = self.element_bytes * self.axes.iter().map(|(len, _)| len).product::<usize>();
        let next = AtomicUsize::new(0);
        let work = || {
            while let start = next.fetch_add(BUFFER_BYTES, Relaxed)
                && start < bytes
            {
                // SAFETY: the copy has room for all bytes, and each piece goes to one thread.
                unsafe {
                    self.exchange(
                        direction,
                        start..bytes.min(start + BUFFER_BYTES),
                        self.first().add(start),
                    )
                };
            }
        };
        match (bytes / BUFFER_BYTES).min(thread_pool::size()) {
            threads @ 2.. => thread_pool::COPYING.together(threads, &work),
            _ => work(),
        }
    }

    /// Copies these bytes of the row-major order `Up` from the originals to a buffer, or else back.
    ///
    /// # Safety
    ///
    /// They are the elements' bytes, the buffer has as many, and no other thread writes either side.
    pub(super) unsafe fn exchange(
        &self,
        direction: Direction,
        bytes: Range<usize>,
        buffer: *mut u8,
    ) {
        let size = self.element_bytes;
        let (columns, stride) = self.axes.last().copied().unwrap_or((1, 1));
        let step = stride * size.cast_signed();
        let mut at = bytes.start;
        while at < bytes.end {
            let (element, within, left) = (at / size, at % size, bytes.end - at);
            // A piece may start or end inside an element.
            let (count, each) = match within == 0 && left >= size {
                true => ((left / size).min(columns - element % columns), size),
                false => (1, left.min(size - within)),
            };
            // SAFETY: the run lies in one row of the originals, and within the buffer.
            unsafe {
                let spread = (self.address(element).add(within), step);
                let packed = (buffer.add(at - bytes.start), size.cast_signed());
                let [from, to] = if direction == Direction::Up {
                    [spread, packed]
                } else {
                    [packed, spread]
                };
                // A constant size makes a plain load and store.
                match each {
                    _ if stride == 1 => copy_run(from, to, 1, count * each),
                    4 => copy_run(from, to, count, 4),
                    8 => copy_run(from, to, count, 8),
                    _ => copy_run(from, to, count, each),
                }
            }
            at += count * each;
        }
    }

    /// That of the original with this number in row-major order.
    fn address(&self, mut element: usize) -> *mut u8 {
        let mut offset = 0;
        for &(len, stride) in self.axes.iter().rev() {
            offset += (element % len).cast_signed() * stride;
            element /= len;
        }
        self.original
            .wrapping_offset(offset * self.element_bytes.cast_signed())
    }
}

/// Each side is a first address, and the step to the next.
///
/// # Safety
///
/// Both have so many elements of that size, and share none.
#[inline(always)]
unsafe fn copy_run(from: (*mut u8, isize), to: (*mut u8, isize), count: usize, size: usize) {
    for number in 0..count.cast_signed() {
        // SAFETY: by the contract.
        unsafe {
            to.0.offset(number * to.1)
                .copy_from_nonoverlapping(from.0.offset(number * from.1), size)
        };
    }
}

impl Drop for Strided {
    fn drop(&mut self) {
        if self.is_written && self.is_copied() {
            self.exchange_all(Direction::Down);
        }
        // SAFETY: it came from a box, and nothing uses it any more.
        drop(unsafe { Box::from_raw(self.room) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_of_a_view_go_up_and_come_back() {
        // Elements have 3 bytes. The view is of a 4 by 5 array: transposed, reversed, or with gaps.
        let views = [
            (0, [(5, 1), (4, 5)]),
            (19, [(4, -5), (5, -1)]),
            (6, [(2, 10), (3, 1)]),
        ];
        for (first, axes @ [(rows, down), (columns, across)]) in views {
            let place = |byte: usize| {
                let [row, column] =
                    [byte / 3 / columns, byte / 3 % columns].map(usize::cast_signed);
                (first + row * down + column * across).cast_unsigned() * 3 + byte % 3
            };
            for bytes in [0..rows * columns * 3, 1..2, 2..16, 3..17] {
                let mut memory = Vec::from_iter(0..60_u8);
                let mut buffer = vec![0; bytes.len()];
                // SAFETY: the axes lead into the memory, which outlasts the view, and the buffer has those bytes.
                unsafe {
                    let view = Strided::new(
                        memory.as_mut_ptr().offset(first * 3),
                        axes.into_iter().collect(),
                        3,
                        true,
                    );
                    view.exchange(Direction::Up, bytes.clone(), buffer.as_mut_ptr());
                    assert!(
                        buffer
                            .iter()
                            .map(|&it| usize::from(it))
                            .eq(bytes.clone().map(place))
                    );
                    buffer.iter_mut().for_each(|it| *it += 100);
                    view.exchange(Direction::Down, bytes.clone(), buffer.as_mut_ptr());
                }
                let expected = (0..60).map(|at| {
                    at as u8 + 100 * u8::from(bytes.clone().any(|byte| place(byte) == at))
                });
                assert_eq!(memory, Vec::from_iter(expected));
            }
        }
    }
}
