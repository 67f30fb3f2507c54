//! Load hoisting, or software pipelining.
//!
//! An inner loop's loads for several iterations, made before the first of them runs. A body with a
//! branch in it, be that a bounds check or a square root, would otherwise wait for each in turn.
//!
//! All indices of a batch are checked at once. If one is out of bounds, the rest of the loop runs as
//! it is written, which panics in the right place or does not make that access.

use super::access::{Way, opaque};
use super::block;
use super::hoisted_loads::{Hoist, Places};
use crate::frame::Pair;

/// So many iterations load together.
const BATCH: usize = 4;

/// What a body is given: the loads whose indices follow from its item, and those whose indices
/// follow from the first.
pub type Loads<Direct, Gathers> = Pair<<Direct as Places>::Loads, <Gathers as Places>::Loads>;

/// Every `STRIDE`-th of a loop's steps, with what each asks for.
pub(super) struct ThreadSteps<const STRIDE: usize, Direct, Gathers> {
    pub(super) count: usize,
    pub(super) direct: Direct,
    pub(super) gathers: Gathers,
}

impl<const STRIDE: usize, HoistDirect, HoistGathers, Direct: Places, Gathers: Places>
    ThreadSteps<STRIDE, HoistDirect, HoistGathers>
where
    HoistDirect: Fn(u64) -> Hoist<Direct>,
    HoistGathers: Fn(&Direct::Loads) -> Hoist<Gathers>,
{
    /// Runs the items from the `done`-th on. `body` gets each one's number, and in turn the first
    /// `lanes` of the states, which end up rotated.
    #[inline(always)]
    pub(super) fn run<State: Copy, const STATES: usize>(
        &self,
        mut done: usize,
        states: &mut [State; STATES],
        lanes: usize,
        may_be_long: bool,
        mut run: impl FnMut(usize, Option<&Loads<Direct, Gathers>>, &mut State),
    ) {
        let count = self.count;
        // SAFETY: only steps below the count are run, and the ends pass before anything is loaded.
        unsafe {
            let mut is_hoisted = self.ends_pass();
            // A gather has to wait for its index, so there is no loading it further ahead.
            if const { Direct::ANY && !Gathers::ANY } && lanes == 1 && is_hoisted && may_be_long {
                done = match const { size_of::<Direct::Loads>() <= 16 } {
                    true => self.overlap::<{ 2 * BATCH }, _>(done, &mut states[0], &mut run),
                    false => self.overlap::<BATCH, _>(done, &mut states[0], &mut run),
                };
            }
            is_hoisted &= count.saturating_sub(done) <= i32::MAX as usize;
            // The compiler would turn each test of it back into one of 64 bits.
            let mut left = opaque(if is_hoisted {
                count.wrapping_sub(done) as u32
            } else {
                0
            }) as i32;
            let mut first = done;
            while left > 0
                && let Some(direct) = self.fetch::<BATCH, false>(first, left as u32)
                && self.batch(first, left as u32, &direct, states, lanes, &mut run)
            {
                first = Self::after(first, BATCH);
                left = left.wrapping_sub(const { (BATCH * STRIDE) as i32 });
            }
            if is_hoisted {
                done = count.wrapping_sub(left.max(0) as usize);
            }
        }
        if done < count {
            // To spare registers, this copy lies in memory and the loop is not unrolled.
            let mut copies = *states;
            let mut turn = 0usize;
            while done < count {
                run(done, None, &mut copies[turn % lanes]);
                (done, turn) = (Self::after(done, opaque(1) as usize), turn.wrapping_add(1));
            }
            *states = copies;
        }
    }

    /// Whether there are steps, and the first and the last pass the checks that all then do.
    #[inline(always)]
    pub(super) fn ends_pass(&self) -> bool {
        let last = self.count.wrapping_sub(1);
        self.count != 0 && self.hoist(0).passes_as_end & self.hoist(last).passes_as_end
    }

    /// Asks the cache for what a step loads that is so many turns after `first`.
    #[inline(always)]
    pub(super) fn prefetch(&self, first: usize, turns: usize) {
        self.hoist(Self::after(first, turns)).places.prefetch();
    }

    /// Whether the `k`-th turn has one of so many items, of which there is at least one.
    #[inline(always)]
    fn is_item(k: usize, left: u32) -> bool {
        k == 0 || (k.wrapping_mul(STRIDE) as u32) < left
    }

    /// The direct loads for the next batch of the `left` items from `first` on, unless an index is out of bounds. If it `IS_HELD`,
    /// they do not sink to their uses.
    ///
    /// # Safety
    ///
    /// There are so many, and the ends pass.
    #[inline(always)]
    pub(super) unsafe fn fetch<const N: usize, const IS_HELD: bool>(
        &self,
        first: usize,
        left: u32,
    ) -> Option<[Direct::Loads; N]> {
        // These must not sink past the checks of the gathers, as one with no condition would.
        let is_held = const { IS_HELD || STRIDE > 1 && Gathers::ANY };
        let way = if is_held { Way::Fenced } else { Way::Free };
        let is_loaded = #[inline(always)]
        |k| {
            if k == 0 && is_held {
                opaque(left) != 0
            } else {
                Self::is_item(k, left)
            }
        };
        if !self.pass::<N>(
            first,
            #[inline(always)]
            |k| Self::is_item(k, left),
        ) {
            return None;
        }
        // SAFETY: by the contract, and these turns have passed.
        Some(unsafe { self.load::<N>(first, is_loaded, way) })
    }

    /// Runs that batch, unless a gather's index is out of bounds.
    ///
    /// # Safety
    ///
    /// The loads are those that [`fetch`](Self::fetch) has made for it.
    #[inline(always)]
    pub(super) unsafe fn batch<const N: usize, State: Copy, const STATES: usize>(
        &self,
        first: usize,
        left: u32,
        direct: &[Direct::Loads; N],
        states: &mut [State; STATES],
        lanes: usize,
        run: &mut impl FnMut(usize, Option<&Loads<Direct, Gathers>>, &mut State),
    ) -> bool {
        let mut gathered = [Gathers::zeros(); N];
        let mut are_inside = true;
        unrolled!(8: N, |k| { are_inside &= (self.gathers)(&direct[k]).passes });
        if !are_inside {
            return false;
        }
        unrolled!(8: N, |k| {
            if Self::is_item(k, left) {
                // SAFETY: the step has passed its checks.
                gathered[k] = unsafe { (self.gathers)(&direct[k]).places.load(Way::Free) };
            }
        });
        unrolled!(8: N, |k| {
            if Self::is_item(k, left) {
                let loads = Pair(direct[k], gathered[k]);
                run(Self::after(first, k), Some(&loads), &mut states[k % lanes]);
            }
        });
        rotate(states, lanes, N);
        true
    }

    #[inline(always)]
    fn after(number: usize, turns: usize) -> usize {
        number.wrapping_add(turns.wrapping_mul(STRIDE))
    }

    /// Runs pairs of whole batches, each while the next one loads. Returns the first item left.
    ///
    /// # Safety
    ///
    /// The ends are in bounds, and there are no gathers.
    #[inline(always)]
    unsafe fn overlap<const N: usize, State>(
        &self,
        mut done: usize,
        state: &mut State,
        run: &mut impl FnMut(usize, Option<&Loads<Direct, Gathers>>, &mut State),
    ) -> usize {
        // `ptxas` keeps the loads ahead only if it is told that it may spend registers.
        block::leave_room_for::<2>();
        let way = if STRIDE == 1 { Way::Fixed } else { Way::Fenced };
        let mut run = #[inline(always)]
        |first, direct: &[_; N]| {
            unrolled!(8: N, |k| {
                let loads = Pair(direct[k], Gathers::zeros());
                run(Self::after(first, k), Some(&loads), state)
            });
        };
        // SAFETY: by the contract, and each batch is one of a pair that is whole and in bounds.
        unsafe {
            let is_pair = #[inline(always)]
            |first| {
                Self::after(first, const { 2 * N - 1 }) < self.count
                    && self.pass::<N>(first, |_| true)
                        & self.pass::<N>(Self::after(first, N), |_| true)
            };
            if !is_pair(done) {
                return done;
            }
            let mut earlier = self.load::<N>(done, |_| true, way);
            loop {
                let middle = Self::after(done, N);
                let end = Self::after(done, const { 2 * N });
                let later = self.load::<N>(middle, |_| true, way);
                let goes_on = is_pair(end);
                run(done, &earlier);
                // At the end it loads a batch again, which costs less than a branch.
                earlier = self.load::<N>(if goes_on { end } else { middle }, |_| true, way);
                run(middle, &later);
                done = end;
                if !goes_on {
                    return done;
                }
            }
        }
    }

    #[inline(always)]
    fn hoist(&self, number: usize) -> Hoist<Direct> {
        (self.direct)(number as u64)
    }

    /// Whether those of `N` turns that have an item pass their own checks.
    #[inline(always)]
    fn pass<const N: usize>(&self, first: usize, is_item: impl Fn(usize) -> bool) -> bool {
        let mut are_inside = true;
        unrolled!(8: N, |k| { are_inside &= !is_item(k) | self.hoist(Self::after(first, k)).passes });
        are_inside
    }

    /// # Safety
    ///
    /// Those turns pass, and so do the ends.
    #[inline(always)]
    unsafe fn load<const N: usize>(
        &self,
        first: usize,
        is_item: impl Fn(usize) -> bool,
        way: Way,
    ) -> [Direct::Loads; N] {
        let mut loads = [Direct::zeros(); N];
        unrolled!(8: N, |k| {
            if is_item(k) {
                // SAFETY: this step has passed its checks, so the device holds the elements that it names.
                loads[k] = unsafe { self.hoist(Self::after(first, k)).places.load(way) };
            }
        });
        loads
    }
}

/// Rotates the first `len` to the left.
#[inline(always)]
pub(super) fn rotate<T: Copy, const N: usize>(values: &mut [T; N], len: usize, by: usize) {
    let before = *values;
    unrolled!(8: N, |k| {
        if k < len {
            values[k] = before[k.wrapping_add(by) % len];
        }
    });
}

/// Runs the steps of a serial loop. Only one that `may_be_long` loads a batch while it runs another, which takes many registers.
///
/// # Safety
///
/// The device holds the elements that a step asks for, if that passes its checks.
#[inline(always)]
pub unsafe fn in_batches<Direct: Places, Gathers: Places>(
    count: u64,
    may_be_long: bool,
    direct: impl Fn(u64) -> Hoist<Direct>,
    gathers: impl Fn(&Direct::Loads) -> Hoist<Gathers>,
    step: impl Fn(u64, Option<&Loads<Direct, Gathers>>),
) {
    let share = ThreadSteps::<1, _, _> {
        count: count as usize,
        direct,
        gathers,
    };
    share.run(
        0,
        &mut [()],
        1,
        may_be_long,
        #[inline(always)]
        |number, loads, ()| step(number as u64, loads),
    );
}
