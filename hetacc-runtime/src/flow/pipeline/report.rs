//! What a pipeline did.

use crate::report::{milliseconds, table};
use std::fmt;
use std::time::Duration;

/// What a [`Pipeline`](super::Pipeline) did. It displays as a table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipelineReport {
    /// The batches that passed it.
    pub batches: u64,
    /// From its start to its end.
    pub time: Duration,
    /// Its stages, in order.
    pub stages: Vec<StageReport>,
}

/// What one stage did, on each side.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageReport {
    /// Its name.
    pub name: String,
    /// The batches that it ran on the CPU.
    pub cpu_batches: u64,
    /// Their time in all.
    pub cpu_time: Duration,
    /// The batches that it ran on a device.
    pub device_batches: u64,
    /// Their time in all. Where batches overlap on a device, that time counts for the first to end.
    pub device_time: Duration,
}

impl fmt::Display for PipelineReport {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = |time: Duration, batches: u64| match batches {
            0 => String::from("-"),
            _ => milliseconds(time.div_f64(batches as f64)),
        };
        let rows = self.stages.iter().map(|stage| {
            [
                stage.name.clone(),
                stage.cpu_batches.to_string(),
                each(stage.cpu_time, stage.cpu_batches),
                stage.device_batches.to_string(),
                each(stage.device_time, stage.device_batches),
            ]
        });
        table(
            formatter,
            ["stage", "on the CPU", "ms each", "on a device", "ms each"],
            rows,
        )?;
        write!(
            formatter,
            "{} batches in {} ms",
            self.batches,
            milliseconds(self.time)
        )
    }
}
