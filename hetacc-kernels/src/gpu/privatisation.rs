//! Privatisation: a block's own copies, in shared memory, of a small array that the loop adds to.

use super::access::in_shared;
use super::{block, warp};
use crate::atomic::{self, Kind, Number, Update};
use crate::frame::{BLOCK_THREADS, Launch, PRIVATE_BYTES, WARP_BITS};
use core::arch::asm;

/// Each element has `1 << copy_bits` copies side by side, so that few lanes meet in one bank.
#[derive(Clone, Copy)]
pub struct Private<T> {
    array: *mut T,
    len: u32,
    copies: *mut T,
    copy_bits: u32,
    /// Where in shared memory this lane's copy of the first element is.
    first_own: u32,
}

impl<T: Number> Private<T> {
    /// Adding it changes no bit.
    const ZERO: u64 = match T::KIND {
        Kind::Float => 1 << (8 * size_of::<T>() - 1),
        _ => 0,
    };

    /// # Safety
    ///
    /// The array is not empty, has elements of 4 or 8 bytes and fits `PRIVATE_BYTES`. All threads
    /// of the block call this first, and [`close`](Private::close) last, or just before they panic.
    #[inline(always)]
    pub unsafe fn open(launch: &Launch, array: *mut T) -> Self {
        let room = const { (PRIVATE_BYTES / size_of::<T>()) as u32 };
        let len = launch.thread_map.private_bytes / size_of::<T>() as u32;
        let len_bits = u32::BITS.wrapping_sub(len.wrapping_sub(1).leading_zeros());
        let copies = block::shared::<[u8; PRIVATE_BYTES]>().cast::<T>();
        let copy_bits = room.ilog2().wrapping_sub(len_bits).min(WARP_BITS);
        let mut private = Private {
            array,
            len,
            copies,
            copy_bits,
            first_own: 0,
        };
        private.first_own = in_shared::<u32, _>(private.copy(0, warp::lane())).addr() as u32;
        let mut slot = block::thread();
        while slot < len.wrapping_shl(private.copy_bits) {
            // SAFETY: the copies fit the room, and each thread takes its own slots.
            unsafe {
                private
                    .copies
                    .add(slot as usize)
                    .write(T::from_word(Self::ZERO))
            };
            slot = slot.wrapping_add(BLOCK_THREADS);
        }
        block::barrier();
        private
    }

    #[inline(always)]
    fn copy(self, index: u32, number: u32) -> *mut T {
        let number = number & 1u32.wrapping_shl(self.copy_bits).wrapping_sub(1);
        self.copies
            .wrapping_add((index.wrapping_shl(self.copy_bits) | number) as usize)
    }

    /// Adds to the element at `place`, or subtracts from it.
    ///
    /// # Safety
    ///
    /// `place` is one of the array's elements.
    #[inline(always)]
    pub unsafe fn update(self, operand: T, place: *mut T, update: Update) {
        let index = place.addr().wrapping_sub(self.array.addr()) / size_of::<T>();
        let stride = (size_of::<T>() as u32).wrapping_shl(self.copy_bits);
        let copy = (index as u32)
            .wrapping_mul(stride)
            .wrapping_add(self.first_own);
        let word = atomic::device::addend(update, operand);
        macro_rules! add {
            ($type:literal, $class:ident, $word:expr) => {
                // SAFETY: by the contract, it is one of the copies, which only such updates use now.
                unsafe {
                    asm!(concat!("red.shared.add.", $type, " [{}], {};"),
                        in(reg32) copy, in($class) $word, options(nomem, nostack))
                }
            };
        }
        match (T::KIND, size_of::<T>()) {
            (Kind::Float, 4) => add!("f32", reg32, word as u32),
            (Kind::Float, _) => add!("f64", reg64, word),
            (_, 4) => add!("u32", reg32, word as u32),
            _ => add!("u64", reg64, word),
        }
    }

    /// Adds the copies to the array. An element that no iteration updated is not touched.
    ///
    /// # Safety
    ///
    /// As for [`open`](Private::open).
    #[inline(always)]
    pub unsafe fn close(self) {
        block::barrier();
        let mut index = block::thread();
        while index < self.len {
            let mut sum = T::from_word(Self::ZERO);
            // SAFETY: no thread updates a copy after the barrier, and the element is in the footprint
            // if its sum is not zero.
            unsafe {
                for number in 0..1u32.wrapping_shl(self.copy_bits) {
                    sum = sum
                        .updated(Update::Add, self.copy(index, number ^ index).read())
                        .0;
                }
                if sum.to_word() != Self::ZERO {
                    atomic::update::<T>(
                        sum,
                        self.array.wrapping_add(index as usize),
                        Update::Add,
                        false,
                    );
                }
            }
            index = index.wrapping_add(BLOCK_THREADS);
        }
    }
}
