//! Many totals in a form that a CPU's vector instructions can work on.

use super::{Carrier, Fold};
use core::cell::Cell;
use core::mem::MaybeUninit;

/// Room for `N` totals. What each fold [carries](Fold::carry) lies side by side, without the tags
/// and the other folds that would stand between in an array.
pub struct Columns<Ops: Fold, const N: usize> {
    ops: Ops,
    room: MaybeUninit<[Ops::Total; N]>,
}

impl<Ops: Fold, const N: usize> Columns<Ops, N> {
    /// With no total set.
    #[inline(always)]
    pub fn new(ops: Ops) -> Self {
        let room = MaybeUninit::uninit();
        Columns { ops, room }
    }

    /// With all totals set.
    #[inline(always)]
    pub fn from_fn(ops: Ops, mut total: impl FnMut(usize) -> Ops::Total) -> Self {
        let mut columns = Self::new(ops);
        for row in 0..N {
            columns.set(row, total(row));
        }
        columns
    }

    /// Sets a total.
    #[inline(always)]
    pub fn set(&mut self, row: usize, total: Ops::Total) {
        assert!(row < N);
        let column = &Cell::new(self.room.as_mut_ptr().cast());
        self.ops.carry(total, Cursor::<N, true> { column, row });
    }

    /// # Safety
    ///
    /// This total is set.
    #[inline(always)]
    pub unsafe fn get(&self, row: usize) -> Ops::Total {
        let column = &Cell::new(self.room.as_ptr().cast_mut().cast());
        (self.ops).carry(self.ops.empty(), Cursor::<N, false> { column, row })
    }
}

/// Goes along a row, from one column to the next.
#[derive(Clone, Copy)]
struct Cursor<'a, const N: usize, const WRITES: bool> {
    column: &'a Cell<*mut u8>,
    row: usize,
}

impl<const N: usize, const WRITES: bool> Carrier for Cursor<'_, N, WRITES> {
    #[inline(always)]
    fn carry<T: Copy>(self, value: T) -> T {
        let column = self.column.get().cast::<T>();
        // SAFETY: a fold carries the same types each time, which are parts of its total. So the
        // columns fit the room, and a row that is read holds these types.
        unsafe {
            self.column.set(column.add(N).cast());
            if WRITES {
                column.add(self.row).write_unaligned(value);
            }
            column.add(self.row).read_unaligned()
        }
    }
}
