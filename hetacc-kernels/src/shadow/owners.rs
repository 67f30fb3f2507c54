//! Finds the iterations that meet in an array which they index by data.
//!
//! Each unit of the subject has a word that says which iteration *owns* it. An iteration claims a unit before it touches that, so
//! even a launch in which two meet has no data race.
//!
//! Where iterations only write, a rehearsal can give each unit to the last of them instead, which alone then stores: a priority write.

use crate::atomic::{self, Update};

/// The setting of a call whose indices are known not to meet. Its shadow has no words.
pub const TRUSTED: u64 = 0;
/// That of one which finds out.
pub const CHECKED: u64 = 1;
/// That of one which has been rehearsed.
pub const REHEARSED: u64 = 2;

/// Set in the word of a unit that its owner has written.
const WRITTEN: u64 = 1;
/// The word of a unit that several iterations have read.
const READERS: u64 = !WRITTEN;

/// The word of the iteration that has so many before it.
#[inline(always)]
fn owner(earlier: u64) -> u64 {
    (earlier + 1) << 1
}

/// Claims these units, and says whether that meets no other iteration.
///
/// # Safety
///
/// The shadow has their words, and is used only atomically.
#[inline(always)]
pub unsafe fn claim(
    shadow: *mut u64,
    mut units: core::ops::Range<usize>,
    earlier: u64,
    writes: bool,
) -> bool {
    let owner = owner(earlier);
    units.all(|unit| {
        let mut seen = 0;
        loop {
            let wanted = match seen {
                _ if seen == 0 || seen & !WRITTEN == owner => seen | owner | u64::from(writes),
                _ if !writes && seen & WRITTEN == 0 => READERS,
                _ => return false,
            };
            // SAFETY: the unit has its word.
            match unsafe { atomic::exchange_if(shadow.add(unit), seen, wanted) } {
                before if before == seen || before == wanted => return true,
                before => seen = before,
            }
        }
    })
}

/// In a rehearsal, takes the unit from any earlier iteration.
///
/// # Safety
///
/// As for [`claim`].
#[inline(always)]
pub unsafe fn offer(shadow: *mut u64, unit: usize, earlier: u64) {
    // SAFETY: the unit has its word.
    unsafe { atomic::update(owner(earlier), shadow.add(unit), Update::Max, false) };
}

/// After a rehearsal, whether no later iteration writes the unit.
///
/// # Safety
///
/// The shadow has its word, which nothing changes any more.
#[inline(always)]
pub unsafe fn is_last(shadow: *const u64, unit: usize, earlier: u64) -> bool {
    // SAFETY: by the contract.
    unsafe { *shadow.add(unit) == owner(earlier) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether each of these claims of one unit passes, in their order.
    fn outcomes<const N: usize>(claims: [(u64, bool); N]) -> [bool; N] {
        let mut word = 0;
        // SAFETY: there is a word for the unit.
        claims.map(|(earlier, writes)| unsafe { claim(&mut word, 0..1, earlier, writes) })
    }

    #[test]
    fn only_a_write_beside_another_iterations_use_is_a_meeting() {
        assert_eq!(
            outcomes([(0, false), (0, true), (0, false), (1, false)]),
            [true, true, true, false]
        );
        assert_eq!(
            outcomes([(2, false), (1, false), (0, false), (2, true)]),
            [true, true, true, false]
        );
        assert_eq!(outcomes([(1, false), (0, true)]), [true, false]);
        assert_eq!(outcomes([(1, true), (0, true)]), [true, false]);
    }
}
