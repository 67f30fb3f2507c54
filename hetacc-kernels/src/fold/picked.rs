//! A variable that ends with the value of one chosen assignment: an arg-min, an arg-max, or OpenMP's `lastprivate`.

use super::{Fold, Reduce};
use crate::atomic::Number;
use core::marker::PhantomData;

/// Keeps the value that was offered with the least key, or the greatest. No key is a NaN.
///
/// With equal keys and `TAKES_TIES`, that is the last value.
#[derive(Clone, Copy)]
pub struct Picked<Key, T, const IS_MAX: bool, const TAKES_TIES: bool>(PhantomData<(Key, T)>);

impl<Key, T, const IS_MAX: bool, const TAKES_TIES: bool> Default
    for Picked<Key, T, IS_MAX, TAKES_TIES>
{
    #[inline(always)]
    fn default() -> Self {
        Picked(PhantomData)
    }
}

impl<Key: Number + PartialOrd, T: Copy, const IS_MAX: bool, const TAKES_TIES: bool>
    Picked<Key, T, IS_MAX, TAKES_TIES>
{
    /// Makes one assignment, whose key has these bits.
    #[inline(always)]
    pub fn offer(self, key: u64, value: T, total: &mut Option<(Key, T)>) {
        *total = self.join(*total, Some((Key::from_word(key), value)));
    }
}

impl<Key: Number + PartialOrd, T: Copy, const IS_MAX: bool, const TAKES_TIES: bool> Fold
    for Picked<Key, T, IS_MAX, TAKES_TIES>
{
    type Total = Option<(Key, T)>;
    const ORDERED: bool = true;

    #[inline(always)]
    fn empty(self) -> Self::Total {
        None
    }

    #[inline(always)]
    fn join(self, earlier: Self::Total, later: Self::Total) -> Self::Total {
        let (Some((old, _)), Some((new, _))) = (earlier, later) else {
            return earlier.or(later);
        };
        let is_better = if IS_MAX { new > old } else { new < old };
        if is_better || TAKES_TIES && new == old {
            later
        } else {
            earlier
        }
    }

    #[inline(always)]
    fn commutes(self) -> bool {
        false
    }
}

impl<Key: Number + PartialOrd, T: Copy, const IS_MAX: bool, const TAKES_TIES: bool> Reduce
    for Picked<Key, T, IS_MAX, TAKES_TIES>
{
    type Value = T;

    #[inline(always)]
    fn lift(self, value: T) -> Self::Total {
        Some((Key::from_word(0), value))
    }

    #[inline(always)]
    fn finish(self, start: T, total: Self::Total) -> T {
        total.map_or(start, |(_, value)| value)
    }
}
