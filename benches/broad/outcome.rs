//! What the process that measures says about one workload.

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Outcome {
    pub(crate) peers: Vec<Timing>,
    /// The first is the one with indices.
    pub(crate) spellings: Vec<Timing>,
    /// What went wrong, with whole sides or with the workload.
    pub(crate) faults: Vec<String>,
    /// The device may be broken for the rest of that process.
    pub(crate) has_panicked: bool,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Timing {
    pub(crate) label: String,
    /// Of one call. `None` for a side that failed.
    pub(crate) seconds: Option<f64>,
    /// Whether a call copies arrays to or from the host, as one does that leaves work there.
    pub(crate) copies: bool,
}

impl Outcome {
    pub(crate) fn failed(reason: String) -> Outcome {
        Outcome {
            faults: vec![reason],
            has_panicked: true,
            ..Outcome::default()
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        !self.faults.is_empty()
    }

    /// The label and the time of the fastest peer.
    pub(crate) fn best_peer(&self) -> Option<(&str, f64)> {
        let right = self
            .peers
            .iter()
            .filter_map(|peer| Some((&*peer.label, peer.seconds?)));
        right.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The time of the CUDA port that has a thread for each iteration.
    pub(crate) fn direct_port(&self) -> Option<f64> {
        self.peers
            .iter()
            .find(|peer| peer.label == "direct")?
            .seconds
    }

    fn times(&self) -> impl Iterator<Item = f64> {
        self.spellings
            .iter()
            .filter_map(|spelling| spelling.seconds)
    }

    /// The speed of the spelling with indices, as a multiple of the best peer's.
    pub(crate) fn index_speed(&self) -> Option<f64> {
        Some(self.best_peer()?.1 / self.spellings.first()?.seconds?)
    }

    /// The same, as a multiple of the direct port's.
    pub(crate) fn direct_speed(&self) -> Option<f64> {
        Some(self.direct_port()? / self.spellings.first()?.seconds?)
    }

    /// The speed of the slowest spelling, as a multiple of the best peer's.
    pub(crate) fn slowest_speed(&self) -> Option<f64> {
        Some(self.best_peer()?.1 / self.times().reduce(f64::max)?)
    }

    /// The same, as a multiple of the fastest spelling's.
    pub(crate) fn evenness(&self) -> Option<f64> {
        let ratio = self.times().reduce(f64::min)? / self.times().reduce(f64::max)?;
        (self.spellings.len() > 1).then_some(ratio)
    }
}
