//! A set of moments.

/// Starts and ends, in order, of which none overlap.
#[derive(Debug, Default)]
pub(super) struct Periods(pub(super) Vec<[f64; 2]>);

impl FromIterator<[f64; 2]> for Periods {
    fn from_iter<I: IntoIterator<Item = [f64; 2]>>(spans: I) -> Periods {
        let mut spans = Vec::from_iter(spans);
        spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
        spans.dedup_by(|later, earlier| {
            let overlaps = later[0] <= earlier[1];
            if overlaps {
                earlier[1] = earlier[1].max(later[1]);
            }
            overlaps
        });
        Periods(spans)
    }
}

impl Periods {
    pub(super) fn length(&self) -> f64 {
        self.0
            .iter()
            .fold(0.0, |sum, [start, end]| sum + end - start)
    }

    /// What lies between them.
    pub(super) fn gaps(&self) -> Periods {
        Periods(
            self.0
                .windows(2)
                .map(|pair| [pair[0][1], pair[1][0]])
                .collect(),
        )
    }

    /// How much of that time they cover.
    pub(super) fn within(&self, [start, end]: [f64; 2]) -> f64 {
        let first = self.0.partition_point(|period| period[1] <= start);
        let meeting = self.0[first..].iter().take_while(|period| period[0] < end);
        meeting.fold(0.0, |sum, period| {
            sum + period[1].min(end) - period[0].max(start)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_that_spans_share_counts_once() {
        let periods = Periods::from_iter([[5.0, 6.0], [0.0, 3.0], [1.0, 2.0], [2.5, 4.0]]);
        assert_eq!(
            (periods.length(), periods.gaps().0),
            (5.0, vec![[4.0, 5.0]])
        );
        assert_eq!(periods.within([3.0, 5.5]), 1.5);
    }
}
