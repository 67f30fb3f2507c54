//! The latest few measurements of one thing.

#[derive(Clone, Copy, Default)]
pub(crate) struct Series {
    latest: [f64; 5],
    pub(crate) count: u32,
}

impl Series {
    pub(crate) fn push(&mut self, value: f64) {
        self.latest.rotate_right(1);
        (self.latest[0], self.count) = (value, self.count.saturating_add(1));
    }

    /// The lower median, which passes over a cold first call.
    pub(crate) fn typical(&self) -> Option<f64> {
        let mut latest = self.latest;
        let values = &mut latest[..self.latest.len().min(self.count as usize)];
        values.sort_unstable_by(f64::total_cmp);
        values.get(values.len().checked_sub(1)? / 2).copied()
    }
}
