//! What was measured. These types are the JSON.

use crate::case::Case;
use crate::case::Target;
use cudarc::driver::result::device;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Raised when a key of the JSON changes its meaning or goes. New keys leave it alone.
const JSON_VERSION: u32 = 2;

#[derive(Serialize)]
pub(crate) struct Results {
    version: u32,
    hetacc: &'static str,
    pub(crate) card: Option<String>,
    nvcc: Option<String>,
    pub(crate) cpu_threads: usize,
    pub(crate) groups: Vec<Mean>,
    pub(crate) cases: Vec<Row>,
}

impl Results {
    /// Takes the version of `nvcc` if the GPU is used, and hetacc has then started the driver.
    pub(crate) fn new(nvcc: Option<String>) -> Results {
        let card = || device::get(0).and_then(device::get_name).ok();
        Results {
            version: JSON_VERSION,
            hetacc: env!("CARGO_PKG_VERSION"),
            card: nvcc.is_some().then(card).flatten(),
            nvcc,
            cpu_threads: rayon::current_num_threads(),
            groups: Vec::new(),
            cases: Vec::new(),
        }
    }

    pub(crate) fn add(&mut self, case: &Case, outcome: Outcome) -> &Row {
        let measured = outcome.measured();
        let speed = measured.and_then(Comparison::speed);
        let met = |(target, times): (Target, _)| target.is_met(times);
        self.cases.push(Row {
            name: case.name.clone(),
            group: case.group.name,
            speed,
            target: case.target,
            target_met: case.target.zip(measured).and_then(met),
            outcome,
        });
        if speed.is_some() && case.group.has_mean {
            self.groups.retain(|mean| mean.group != case.group.name);
            self.groups.push(Mean::of(case, &self.cases));
        }
        &self.cases[self.cases.len() - 1]
    }
}

/// The speeds of a group's measured cases.
#[derive(Serialize)]
pub(crate) struct Mean {
    pub(crate) group: &'static str,
    pub(crate) cases: usize,
    pub(crate) geometric_mean: f64,
    pub(crate) lowest: f64,
    pub(crate) target: Option<f64>,
}

impl Mean {
    fn of(member: &Case, rows: &[Row]) -> Mean {
        let rows = rows.iter().filter(|row| row.group == member.group.name);
        let speeds: Vec<f64> = rows.filter_map(|row| row.speed).collect();
        let product: f64 = speeds.iter().product();
        Mean {
            group: member.group.name,
            cases: speeds.len(),
            geometric_mean: product.powf(1.0 / speeds.len() as f64),
            lowest: speeds.into_iter().fold(f64::INFINITY, f64::min),
            target: member.group.least_mean,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    group: &'static str,
    /// The fastest baseline's time over hetacc's.
    pub(crate) speed: Option<f64>,
    pub(crate) target: Option<Target>,
    pub(crate) target_met: Option<bool>,
    #[serde(flatten)]
    pub(crate) outcome: Outcome,
}

impl Target {
    fn is_met(self, times: &Comparison) -> Option<bool> {
        Some(match self {
            Target::LeastSpeed(least) => times.speed()? >= least,
            Target::MostExtraSeconds(most) => {
                times.hetacc.median_seconds - times.fastest()?.median_seconds <= most
            }
            Target::MostGrowthBytes(most) => times.growth_bytes? <= most,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub(crate) enum Outcome {
    Measured(Box<Comparison>),
    Skipped { reason: String },
    Failed { reason: String },
}

impl Outcome {
    pub(crate) fn measured(&self) -> Option<&Comparison> {
        match self {
            Outcome::Measured(times) => Some(times),
            _ => None,
        }
    }

    pub(crate) fn has_failed(&self) -> bool {
        let has_faults = self
            .measured()
            .is_some_and(|times| !times.faults.is_empty());
        has_faults || matches!(self, Outcome::Failed { .. })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Comparison {
    pub(crate) size: String,
    /// The least that a call reads and writes, where memory sets the speed.
    pub(crate) bytes: Option<usize>,
    /// What one of hetacc's timed calls copies to and from the device.
    pub(crate) bytes_crossed: u64,
    pub(crate) hetacc: Times,
    /// The fastest right one of each kind.
    pub(crate) baselines: Vec<Times>,
    /// Baselines that were wrong, or did not build.
    pub(crate) faults: Vec<String>,
    /// The most that the host's or the device's memory grew.
    pub(crate) growth_bytes: Option<u64>,
    pub(crate) note: Option<String>,
}

impl Comparison {
    pub(crate) fn fastest(&self) -> Option<&Times> {
        let by_time = |a: &&Times, b: &&Times| a.median_seconds.total_cmp(&b.median_seconds);
        self.baselines.iter().min_by(by_time)
    }

    /// None after a fault, since the baseline that is missing may be the fastest.
    fn speed(&self) -> Option<f64> {
        let fastest = self.fastest().filter(|_| self.faults.is_empty())?;
        Some(fastest.median_seconds / self.hetacc.median_seconds)
    }
}

/// The time of one call of one side.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Times {
    pub(crate) kind: Kind,
    pub(crate) label: String,
    pub(crate) median_seconds: f64,
    /// In the order they were taken.
    samples_seconds: Vec<f64>,
}

impl Times {
    pub(crate) fn new(kind: Kind, label: &str, samples_seconds: Vec<f64>) -> Times {
        let mut sorted = samples_seconds.clone();
        sorted.sort_by(f64::total_cmp);
        let median_seconds = sorted[sorted.len() / 2];
        assert!(median_seconds > 0.0, "{label} measured no time");
        Times {
            kind,
            label: label.to_owned(),
            median_seconds,
            samples_seconds,
        }
    }

    pub(crate) fn median(&self) -> Duration {
        Duration::from_secs_f64(self.median_seconds)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    #[default]
    Hetacc,
    /// CUDA as it is first written.
    Plain,
    Tuned,
    /// CUB, cuBLAS, cuSPARSE or the CUDA runtime.
    Library,
    /// Does a part of the work, and so has no result to check.
    Ceiling,
    /// Rust without hetacc.
    Host,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        ["hetacc", "plain", "tuned", "library", "ceiling", "host"][self as usize]
    }
}
