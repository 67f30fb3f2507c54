//! The variables of a loop's reductions and scans, which the host updates from the totals.

use super::totals::{Parts, Totals};
use crate::description::data_type::Tolerance;
use crate::description::{Compiled, Loop, Variable};
use crate::panic::{self, Panic, PanicLocation};
use hetacc_kernels::cpu::{Code, Finish, Join};
use hetacc_kernels::grid::Grid;
use smallvec::SmallVec;
use std::cell::Cell;
use std::mem::MaybeUninit;

/// Two groupings of three floats differ by far less, also after a function's own rounding.
const ROUNDING: Tolerance = Tolerance {
    relative: 1e-3,
    absolute: 0.0,
};

/// Those of one call.
pub(crate) struct Variables {
    compiled: &'static Compiled,
    addresses: SmallVec<[*mut u8; 4]>,
    /// The total of the scans, once they are accumulated.
    scanned: SmallVec<[MaybeUninit<u128>; 2]>,
}

impl Variables {
    /// # Safety
    ///
    /// Each of the description's variables is at its address, and nothing else uses it while this lasts.
    #[inline]
    pub(crate) unsafe fn new(
        compiled: &'static Compiled,
        addresses: SmallVec<[*mut u8; 4]>,
    ) -> Variables {
        Variables {
            compiled,
            addresses,
            scanned: SmallVec::new(),
        }
    }

    /// Whether a total that overflows does not say which update did.
    #[inline]
    pub(crate) fn has_vague_overflow(&self) -> bool {
        self.compiled
            .variables
            .iter()
            .any(|it| it.overflow.is_some() && it.updates > 1)
    }

    /// Turns the totals of a scan's first pass into the prefixes of its second.
    ///
    /// # Safety
    ///
    /// That code's first pass has written each part's total, and nothing else uses those.
    pub(crate) unsafe fn accumulate(&mut self, code: &Code, parts: &Parts) {
        assert!(
            std::ptr::eq(code, self.compiled.code()),
            "they are another loop's"
        );
        self.scanned.resize(
            code.prefix_bytes.div_ceil(size_of::<u128>()),
            MaybeUninit::uninit(),
        );
        // SAFETY: there is one of this code's totals for each part, and `scanned` now has room for one more.
        unsafe {
            (code.accumulate)(
                parts.first(),
                parts.count(),
                self.scanned.as_mut_ptr().cast(),
            )
        }
    }

    /// What the scans add to the length of a `Vec`, which is the variable with this number.
    pub(crate) fn pushed(&self, variable: usize) -> usize {
        assert!(!self.scanned.is_empty(), "a scan is accumulated first");
        // SAFETY: that is the total of this code's scans.
        unsafe { (self.compiled.code().pushed)(self.scanned.as_ptr().cast(), variable) }
    }

    /// Waits for the totals, and updates the variables. Changes none if the loop has panicked, a total
    /// overflows, or a function panics.
    pub(crate) fn finish(&self, marked: &Loop, totals: Totals) -> Result<(), Panic> {
        let Some((code, grid, parts)) = totals.into_parts() else {
            return Ok(());
        };
        // SAFETY: `Totals` gives up its parts only once they have this code's totals for this grid.
        unsafe { self.finish_from(marked, code, &grid, parts.first()) }
    }

    /// The same for totals that the caller has room for.
    ///
    /// # Safety
    ///
    /// `totals` has that code's total of each of the grid's parts, and nothing else uses those.
    #[inline]
    pub(crate) unsafe fn finish_from(
        &self,
        marked: &Loop,
        code: &Code,
        grid: &Grid,
        totals: *mut u8,
    ) -> Result<(), Panic> {
        let all = self.compiled.variables;
        if all.is_empty() {
            return Ok(());
        }
        assert!(
            std::ptr::eq(code, self.compiled.code()),
            "they are another loop's"
        );
        assert!(
            code.prefix_bytes == 0 || !self.scanned.is_empty(),
            "a scan is accumulated first"
        );
        let current = &Cell::new(0);
        let claims = Claims {
            all,
            refuted: Cell::new(None),
        };
        let finish = Finish {
            grid,
            totals,
            scanned: self.scanned.as_ptr().cast(),
            variables: self.addresses.as_ptr(),
            current,
            test: test_claim,
            context: (&raw const claims).cast(),
        };
        // SAFETY: the variables, the totals and any scan's total are all this code's, and nothing else uses them.
        // The context is the `Claims` that `test_claim` takes.
        let finished = panic::catch(|| unsafe { (code.finish)(&finish) });
        let at = |line, column| {
            Some(PanicLocation {
                file: marked.file.to_owned(),
                line,
                column,
            })
        };
        if let Some(message) = claims.refuted.take() {
            marked.raise(Panic {
                payload: Box::new(message),
                place: at(marked.line, 1),
            });
        }
        finished.map_err(|panic| match all[current.get()].overflow {
            Some((message, line, column)) => Panic {
                payload: Box::new(message),
                place: at(line, column),
            },
            None => panic,
        })
    }
}

/// That the functions of a loop's reductions are associative.
struct Claims {
    all: &'static [Variable],
    refuted: Cell<Option<String>>,
}

/// Joins three operands in both groupings.
///
/// # Safety
///
/// `context` points to the loop's [`Claims`], and `operands` to three values that this variable's function takes.
unsafe fn test_claim(context: *const u8, variable: usize, operands: *const u8, join: Join) {
    // SAFETY: the context is a `Claims`, and each operand and each result of `join` is a valid value of the variable's
    // type. Each copy has the bytes of one, and `join` needs no alignment.
    unsafe {
        let claims = &*context.cast::<Claims>();
        let Variable {
            name,
            bytes,
            data_type,
            ..
        } = &claims.all[variable];
        let operands = [0, 1, 2].map(|position| operands.add(position * bytes));
        let copy = |value: *const u8| {
            std::slice::from_raw_parts(value.cast::<MaybeUninit<u8>>(), *bytes).to_vec()
        };
        let joined = |earlier: *const u8, later: *const u8| {
            let mut result = copy(earlier);
            join(result.as_mut_ptr().cast(), later.cast_mut());
            result
        };
        let [a, b, c] = operands;
        let groupings = [
            joined(joined(a, b).as_ptr().cast(), c),
            joined(a, joined(b, c).as_ptr().cast()),
        ];
        let [left, right] = groupings
            .each_ref()
            .map(|result| result.as_ptr().cast::<u8>());
        let floats = Vec::from_iter(
            operands
                .iter()
                .flat_map(|&operand| data_type.floats(operand)),
        );
        let scale = floats
            .iter()
            .fold(0.0, |largest, float| float.abs().max(largest));
        if floats.iter().all(|float| float.is_finite())
            && !data_type.agree([left, right], scale, ROUNDING)
        {
            let [a, b, c, left, right] = [a, b, c, left, right].map(|value| data_type.print(value));
            claims.refuted.set(Some(format!(
                "hetacc: the function that reduces `{name}` is not associative: for a = {a}, b = {b} and c = {c}, \
                 f(f(a, b), c) is {left}, and f(a, f(b, c)) is {right}"
            )));
        }
    }
}
