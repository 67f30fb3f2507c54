//! Gives each read of an array of counters its serial value, as a counting sort needs for its slots.
//!
//! A rehearsal records each update as an *event*. Iterations are cut into *runs* of about as many as there are counters. The events of one
//! counter in one run form a list, in any order, and a tree over the runs has the sums of their increments. A read then adds the
//! earlier runs' sums and its own run's earlier events to the counter's first value.
//!
//! All arithmetic wraps, so it serves counters of any width, and those that go down.

use crate::atomic::{self, Update};

/// No read goes through a longer list. The time would grow with the square of its length.
pub const MOST_EVENTS_IN_A_LIST: usize = 1 << 10;
/// A node of the tree has 2^this children.
const FAN_BITS: u32 = 4;
const FAN: usize = 1 << FAN_BITS;

/// The sizes of one call, which say where its shadow has what: first values, events, the lists' heads, and then the tree from its leaves up.
#[derive(Clone, Copy)]
pub struct Ranks {
    counters: usize,
    iterations: usize,
    /// No iteration has more events.
    each: usize,
}

/// A place in the serial order.
#[derive(Clone, Copy)]
pub struct Moment {
    /// The number of earlier iterations.
    pub iteration: usize,
    /// The number of its own iteration's earlier events.
    pub event: usize,
}

impl Ranks {
    /// `None` unless half a word can number its counters, and its events.
    pub fn new(counters: usize, iterations: u64, each: usize) -> Option<Ranks> {
        let events = iterations.checked_mul(each as u64)?;
        (events.max(counters as u64) < u32::MAX.into()).then_some(Ranks {
            counters,
            iterations: iterations as usize,
            each,
        })
    }

    /// What its loop's code is told.
    pub fn setting(self) -> u64 {
        (self.counters as u64) << 32 | self.iterations as u64
    }

    /// The one that has this setting.
    #[inline(always)]
    pub fn of(setting: u64, each: usize) -> Ranks {
        Ranks {
            counters: (setting >> 32) as usize,
            iterations: setting as u32 as usize,
            each,
        }
    }

    #[inline(always)]
    fn run_bits(self) -> u32 {
        u32::BITS - (self.counters as u32 | (FAN as u32 - 1)).leading_zeros()
    }

    #[inline(always)]
    fn runs(self) -> usize {
        (self.iterations >> self.run_bits()) + 1
    }

    /// The first of its two words. That has its counter, above the number of the next in its list plus 1. The second has its increment.
    #[inline(always)]
    fn event(self, number: usize) -> usize {
        self.counters + 2 * number
    }

    #[inline(always)]
    fn head(self, run: usize, counter: usize) -> usize {
        self.event(self.iterations * self.each) + run * self.counters + counter
    }

    /// Visits each level of the tree, with the word of a counter's first node there and the number of the node above this run.
    /// Returns the word after the tree.
    #[inline(always)]
    fn each_level(
        self,
        mut run: usize,
        counter: usize,
        mut visit: impl FnMut(usize, usize),
    ) -> usize {
        let mut nodes = self.runs();
        let mut start = self.head(nodes, 0);
        while nodes > 1 {
            visit(start + counter * nodes, run);
            start += self.counters * nodes;
            nodes = nodes.div_ceil(FAN);
            run >>= FAN_BITS;
        }
        start
    }

    /// The length of its shadow.
    pub fn words(self) -> usize {
        self.each_level(0, 0, |_, _| {})
    }

    /// In a rehearsal, takes the place of an update.
    ///
    /// # Safety
    ///
    /// The shadow has its words, and only this rehearsal has used it. The moment and the counter are within its sizes.
    #[inline(always)]
    pub unsafe fn record(self, shadow: *mut u64, at: Moment, counter: usize, increment: u64) {
        let number = at.iteration * self.each + at.event;
        let run = at.iteration >> self.run_bits();
        // SAFETY: all these words are within the sizes. Only its own iteration uses an event in a rehearsal.
        unsafe {
            let next = atomic::exchange(shadow.add(self.head(run, counter)), number as u64 + 1);
            let event = shadow.add(self.event(number));
            event.write((counter as u64) << 32 | next);
            event.add(1).write(increment);
            self.each_level(run, counter, |first, node| {
                atomic::update(increment, shadow.add(first + node), Update::Add, false);
            });
        }
    }

    /// In a rehearsal, notes a counter's first value. Returns what the read would give if its iteration came first.
    ///
    /// # Safety
    ///
    /// As for [`record`](Ranks::record).
    #[inline(always)]
    pub unsafe fn foresee(self, shadow: *mut u64, at: Moment, counter: usize, first: u64) -> u64 {
        // SAFETY: the counter has its word, and this iteration has recorded these events.
        unsafe {
            if atomic::load(shadow.add(counter)) != first {
                atomic::exchange(shadow.add(counter), first);
            }
            (0..at.event).fold(first, |value, own| {
                let event = shadow.add(self.event(at.iteration * self.each + own));
                let is_its = (*event >> 32) as usize == counter;
                value.wrapping_add(if is_its { *event.add(1) } else { 0 })
            })
        }
    }

    /// After a rehearsal, what a read gives in the serial loop. `None` if its list is too long.
    ///
    /// # Safety
    ///
    /// The rehearsal has ended well, and has had this read. Nothing changes the shadow any more.
    #[inline(always)]
    pub unsafe fn read(self, shadow: *const u64, at: Moment, counter: usize) -> Option<u64> {
        // SAFETY: each word below is within the sizes, or is that of an event in a list.
        let word = |number: usize| unsafe { *shadow.add(number) };
        let run = at.iteration >> self.run_bits();
        let mut value = word(counter);
        self.each_level(run, counter, |first, node| {
            for sibling in node & !(FAN - 1)..node {
                value = value.wrapping_add(word(first + sibling));
            }
        });
        let mut link = word(self.head(run, counter)) as usize;
        for _ in 0..=MOST_EVENTS_IN_A_LIST {
            let Some(number) = link.checked_sub(1) else {
                return Some(value);
            };
            if number < at.iteration * self.each + at.event {
                value = value.wrapping_add(word(self.event(number) + 1));
            }
            link = word(self.event(number)) as u32 as usize;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;
    use std::vec;

    #[test]
    fn reads_have_their_serial_values_whatever_order_the_rehearsal_had() {
        for (counters, iterations) in [(1, 5000), (3, 16), (40, 3000), (1000, 70)] {
            let ranks = Ranks::new(counters, iterations as u64, 2).unwrap();
            let mut words = vec![0; ranks.words()];
            let shadow = words.as_mut_ptr();
            let events = |iteration: usize| {
                (0..iteration % 3).map(move |event| {
                    let counter = (iteration * iteration + event) % counters;
                    (
                        Moment { iteration, event },
                        counter,
                        (iteration as u64 % 5).wrapping_sub(1),
                    )
                })
            };
            for (at, counter, increment) in (0..iterations)
                .map(|it| it * 101 % iterations)
                .flat_map(events)
            {
                // SAFETY: all are within the sizes.
                unsafe {
                    ranks.foresee(shadow, at, counter, 7);
                    ranks.record(shadow, at, counter, increment);
                }
            }
            let mut serial = vec![7_u64; counters];
            for (at, counter, increment) in (0..iterations).flat_map(events) {
                // SAFETY: the rehearsal has had this read.
                let read = unsafe { ranks.read(shadow, at, counter) };
                assert_eq!(read, Some(serial[counter]));
                serial[counter] = serial[counter].wrapping_add(increment);
            }
        }
    }
}
