//! Cuts a loop that may stop into *stretches* of its outermost items, which devices and the host take in turns.
//!
//! A device's stretches grow, so that an early stop wastes little. After each stop, the host takes about as long as that has wasted,
//! and ever more while it would have been faster alone.
//!
//! Invariant: where the cuts could change a bit of the result, they depend only on the sizes and on which items stop.

use std::time::Duration;

/// No launch has more items.
pub(crate) const MOST_ITEMS: usize = 1 << 32;
/// So many light iterations take a GPU a few times as long as their launch does.
const FIRST_ITERATIONS: u64 = 1 << 20;
const GROWTH: usize = 4;
/// After a stop, a device's stretch is at least this part of its first.
const LEAST_PART: usize = 16;
/// A larger snapshot would be fresh pages each time, which take longer to fault in than to fill.
const MOST_BYTES_ON_HOST: usize = 16 << 20;

/// Who takes the next items, and how many.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stretch {
    /// In parallel, unless one stops.
    Ahead(usize),
    /// In parallel. They are those before a stop, whose writes have been undone.
    Again(usize),
    /// As they are written.
    OnHost(usize),
    /// The same for all that are left.
    Rest,
    /// There are none.
    Over,
}

/// How far one call is.
pub(crate) struct Schedule {
    pub(crate) next: Stretch,
    /// How many items have run.
    pub(crate) done: usize,
    /// How many of those the host has run, and in what time.
    pub(crate) on_host: (usize, Duration),
    /// Whether the cuts could change a bit.
    is_ordered: bool,
    first: usize,
    /// No later stretch of a device's has more.
    most: usize,
    /// Where the host's last stretch ended.
    resumed: usize,
    /// Its items and its time.
    last_on_host: Option<(usize, Duration)>,
    /// What the last launch that stopped has taken.
    wasted: Duration,
}

impl Schedule {
    /// One that starts with all items.
    #[inline]
    pub(crate) const fn new() -> Schedule {
        Schedule {
            next: Stretch::Ahead(MOST_ITEMS),
            done: 0,
            on_host: (0, Duration::ZERO),
            is_ordered: true,
            first: MOST_ITEMS,
            most: MOST_ITEMS,
            resumed: 0,
            last_on_host: None,
            wasted: Duration::ZERO,
        }
    }

    /// Starts with fewer, where a nest with these `counts` has many. Says whether it does.
    pub(crate) fn start_small(&mut self, counts: &[u64], is_ordered: bool) -> bool {
        let each = counts[1..]
            .iter()
            .fold(1_u64, |all, &count| all.saturating_mul(count));
        self.is_ordered = is_ordered;
        self.first = (FIRST_ITERATIONS / each.max(1)).max(1) as usize;
        let has_more = counts[0] > self.first as u64;
        if has_more {
            self.next = Stretch::Ahead(self.first);
        }
        has_more
    }

    /// The host has copied so much for the snapshot of so many items.
    pub(crate) fn note_snapshot(&mut self, items: usize, bytes_on_host: usize) {
        if !self.is_ordered && !matches!(self.next, Stretch::Again(_)) {
            let fit = items
                .saturating_mul(MOST_BYTES_ON_HOST)
                .checked_div(bytes_on_host);
            self.most = fit.unwrap_or(MOST_ITEMS).clamp(self.first, MOST_ITEMS);
        }
    }

    /// The parallel stretch has had so many items, and none has stopped.
    pub(crate) fn accept(&mut self, items: usize) {
        self.done += items;
        self.next = match self.next {
            Stretch::Again(_) => self.after_stop(),
            Stretch::Ahead(count) if items < count => Stretch::Over,
            _ => Stretch::Ahead(items.saturating_mul(GROWTH).min(self.most)),
        };
    }

    /// It has been undone after this time, since the one after so many items has stopped.
    pub(crate) fn reject(&mut self, earlier: usize, has_effects: bool, wasted: Duration) {
        self.wasted = wasted;
        self.next = match has_effects && earlier != 0 {
            true => Stretch::Again(earlier),
            false => {
                self.done += earlier;
                self.after_stop()
            }
        };
    }

    fn after_stop(&self) -> Stretch {
        Stretch::OnHost(match self.last_on_host {
            None => 1,
            Some((items, _)) if self.is_ordered => items.saturating_mul(2),
            Some((items, taken)) => {
                let most = items.saturating_mul(LEAST_PART);
                let as_long =
                    ((items as f64 * self.wasted.div_duration_f64(taken)) as usize).min(most);
                // The launch that was undone, and the one that took its place, have gained nothing.
                let is_faster_alone = self.done - self.resumed < as_long.saturating_mul(2);
                as_long.max(if is_faster_alone {
                    items.saturating_mul(2)
                } else {
                    1
                })
            }
        })
    }

    /// The host's stretch has come to its end, in this time. Items may be left.
    pub(crate) fn resume(&mut self, items: usize, taken: Duration) {
        let gap = self.done - self.resumed;
        self.done = self.done.saturating_add(items);
        self.resumed = self.done;
        self.last_on_host = Some((items, taken));
        self.on_host = (self.on_host.0.saturating_add(items), self.on_host.1 + taken);
        let least = self.first.div_ceil(LEAST_PART);
        self.next = Stretch::Ahead(gap.saturating_mul(2).clamp(least, self.most));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The launches and the host's items of a loop whose every so many-th item stops. A launch takes as long as 1,000 of the host's items.
    fn cost(items: usize, period: usize, is_ordered: bool) -> (usize, usize) {
        let mut schedule = Schedule::new();
        schedule.start_small(&[items as u64], is_ordered);
        let (mut launches, mut on_host) = (0, 0);
        loop {
            let left = items.saturating_sub(schedule.done);
            let earlier = period - 1 - schedule.done % period;
            launches += usize::from(!matches!(schedule.next, Stretch::OnHost(_) | Stretch::Over));
            match schedule.next {
                Stretch::Ahead(count) if earlier < count.min(left) => {
                    schedule.reject(earlier, true, Duration::from_micros(1000))
                }
                Stretch::Ahead(count) | Stretch::Again(count) => schedule.accept(count.min(left)),
                Stretch::OnHost(count) => {
                    on_host += count.min(left);
                    schedule.resume(count, Duration::from_micros(count as u64));
                }
                Stretch::Rest | Stretch::Over => return (launches, on_host),
            }
        }
    }

    #[test]
    fn rare_stops_leave_the_host_little_and_common_ones_take_few_launches() {
        const ITEMS: usize = 100_000_000;
        assert_eq!(cost(ITEMS, 2 * ITEMS, false), (5, 0));
        let (launches, on_host) = cost(ITEMS, 1_000_000, false);
        assert!(
            launches <= 2 * 100 + 5 && on_host <= 100 * 1000,
            "{launches} {on_host}"
        );
        assert!(
            [false, true]
                .iter()
                .all(|&is_ordered| cost(ITEMS, 1, is_ordered).0 <= 28)
        );
    }
}
