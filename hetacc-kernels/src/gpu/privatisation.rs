//! Privatisation: a block's own copies, in shared memory, of a small array that the loop updates.

use super::access::in_shared;
use super::{block, warp};
use crate::atomic::{self, Kind, Number, Update};
use crate::frame::{BLOCK_THREADS, WARP_BITS};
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
    /// How the copies join, and the bits with which that changes nothing.
    join: Update,
    identity: u64,
}

impl<T: Number> Private<T> {
    /// It has no copies if `bytes` is 0.
    ///
    /// # Safety
    ///
    /// The array has elements of 4 or 8 bytes, and so many `bytes`, which fit the `ROOM`. Only integers `join` by anything but
    /// addition. All threads of the block call this first, and [`close`](Private::close) last, or just before they panic.
    #[inline(always)]
    pub unsafe fn open<const ROOM: usize>(
        bytes: u16,
        array: *mut T,
        join: Update,
        identity: T,
    ) -> Self {
        let room = const { (ROOM / size_of::<T>()) as u32 };
        let len = u32::from(bytes) / size_of::<T>() as u32;
        let len_bits = u32::BITS.wrapping_sub(len.wrapping_sub(1).leading_zeros());
        let copies = block::shared::<[u8; ROOM]>().cast::<T>();
        let copy_bits = room.ilog2().wrapping_sub(len_bits).min(WARP_BITS);
        let mut private = Private {
            array,
            len,
            copies,
            copy_bits,
            first_own: 0,
            join,
            identity: identity.to_word(),
        };
        private.first_own = in_shared::<u32, _>(private.copy(0, warp::lane())).addr() as u32;
        let slots = if len == 0 {
            0
        } else {
            1u32.wrapping_shl(len_bits.wrapping_add(copy_bits))
        };
        let mut slot = block::thread();
        while slot < slots {
            // SAFETY: the copies fit the room, and each thread takes its own slots.
            unsafe { private.copies.add(slot as usize).write(identity) };
            slot = slot.wrapping_add(BLOCK_THREADS);
        }
        block::barrier();
        private
    }

    /// Where an element lies among the others. Those that are a power of two apart, as one field of several rows is, get
    /// different banks.
    #[inline(always)]
    fn swizzled(self, index: u32) -> u32 {
        let bank_bits = WARP_BITS.wrapping_sub(self.copy_bits);
        index
            ^ index.wrapping_shr(bank_bits.wrapping_add(1))
                & 1u32.wrapping_shl(bank_bits).wrapping_sub(1)
    }

    #[inline(always)]
    fn copy(self, index: u32, number: u32) -> *mut T {
        let number = number & 1u32.wrapping_shl(self.copy_bits).wrapping_sub(1);
        self.copies
            .wrapping_add((self.swizzled(index).wrapping_shl(self.copy_bits) | number) as usize)
    }

    /// Whether the array is small enough to have copies.
    #[inline(always)]
    pub fn has_copies(self) -> bool {
        self.len != 0
    }

    /// Updates the element at `place`.
    ///
    /// # Safety
    ///
    /// `place` is one of the array's elements, which have copies.
    #[inline(always)]
    pub unsafe fn update(self, operand: T, place: *mut T, update: Update) {
        let index = place.addr().wrapping_sub(self.array.addr()) / size_of::<T>();
        let stride = (size_of::<T>() as u32).wrapping_shl(self.copy_bits);
        let copy = self
            .swizzled(index as u32)
            .wrapping_mul(stride)
            .wrapping_add(self.first_own);
        let word = atomic::device::addend(update, operand);
        macro_rules! reduce {
            ($instruction:literal) => {
                // SAFETY: by the contract, it is one of the copies, which only such updates use now.
                unsafe {
                    match size_of::<T>() {
                        4 => asm!(concat!("red.shared.", $instruction, "32 [{}], {};"),
                            in(reg32) copy, in(reg32) word as u32, options(nomem, nostack)),
                        _ => asm!(concat!("red.shared.", $instruction, "64 [{}], {};"),
                            in(reg32) copy, in(reg64) word, options(nomem, nostack)),
                    }
                }
            };
        }
        match (update, T::KIND) {
            (_, Kind::Float) => reduce!("add.f"),
            (Update::Add | Update::Sub, _) => reduce!("add.u"),
            (Update::And, _) => reduce!("and.b"),
            (Update::Or, _) => reduce!("or.b"),
            (Update::Xor, _) => reduce!("xor.b"),
            (Update::Min, Kind::Signed) => reduce!("min.s"),
            (Update::Max, Kind::Signed) => reduce!("max.s"),
            (Update::Min, _) => reduce!("min.u"),
            (Update::Max, _) => reduce!("max.u"),
        }
    }

    /// Joins the copies with the array. An element that no iteration updated is not touched.
    ///
    /// # Safety
    ///
    /// As for [`open`](Private::open).
    #[inline(always)]
    pub unsafe fn close(self) {
        block::barrier();
        let mut index = block::thread();
        while index < self.len {
            let mut total = T::from_word(self.identity);
            // SAFETY: no thread updates a copy after the barrier, and the element is in the footprint
            // if its total is not the identity.
            unsafe {
                for number in 0..1u32.wrapping_shl(self.copy_bits) {
                    total = total
                        .updated(self.join, self.copy(index, number ^ index).read())
                        .0;
                }
                if total.to_word() != self.identity {
                    atomic::update::<T>(
                        total,
                        self.array.wrapping_add(index as usize),
                        self.join,
                        false,
                    );
                }
            }
            index = index.wrapping_add(BLOCK_THREADS);
        }
    }
}
