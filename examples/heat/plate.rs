//! A square plate whose borders keep their temperatures.

use hetacc::{Array, offload};
use std::ops::Range;

/// Some of its rows, with room for their next step.
pub(crate) struct Plate {
    pub(crate) now: Array<f64>,
    next: Array<f64>,
    side: usize,
}

impl Plate {
    /// The top edge is hot, and so are some squares, so that every row changes from the first step.
    pub(crate) fn new(side: usize, rows: Range<usize>) -> Plate {
        let is_hot = |r: usize, c: usize| r == 0 || (r * 9 / side + c * 7 / side).is_multiple_of(3);
        let cells = rows.flat_map(|r| (0..side).map(move |c| f64::from(is_hot(r, c))));
        let now: Array<f64> = cells.collect();
        let next = now.clone();
        Plate { now, next, side }
    }

    /// Advances all rows but the first and the last.
    #[offload]
    pub(crate) fn step(&mut self) {
        let n = self.side;
        let now = &self.now;
        let next = &mut self.next;
        for r in 1..now.len() / n - 1 {
            for c in 1..n - 1 {
                let at = r * n + c;
                next[at] = 0.25 * (now[at - n] + now[at + n] + now[at - 1] + now[at + 1]);
            }
        }
        std::mem::swap(&mut self.now, &mut self.next);
    }
}

/// The plate's side from the first argument.
pub(crate) fn side() -> usize {
    let side = std::env::args().nth(1);
    let side = side.map_or(256, |side| side.parse().expect("the side is a number"));
    assert!(side >= 3, "a plate has a side of 3 or more");
    side
}
