//! The table, with a line for each workload, and the means of each set.

use crate::outcome::{Outcome, Timing};
use hetacc::Device;
use std::fmt::Write;

/// A fault's message is cut to this many characters.
const FAULT_LENGTH: usize = 300;

type Ratio = fn(&Outcome) -> Option<f64>;

const RATIOS: [(&str, Ratio); 4] = [
    ("index", Outcome::index_speed),
    ("slowest", Outcome::slowest_speed),
    ("even", Outcome::evenness),
    ("direct", Outcome::direct_speed),
];

pub(crate) fn heading(device: &Device) -> String {
    let ratios = RATIOS.map(|(name, _)| format!("{name:>8}")).concat();
    format!(
        "On {device}. Times are in ms. `*`: it copies arrays to or from the host.\n\
         index, slowest: that spelling's speed over the best peer's.\n\
         even: the slowest's over the fastest's. direct: the index one's over a direct port's.\n\
         {:24}{ratios}  best peer | spellings",
        "workload"
    )
}

/// With three significant digits, and at most five decimals.
fn number(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 5.0) as usize;
    format!("{value:.decimals$}")
}

fn time(label: &str, seconds: f64) -> String {
    format!("{label} {}", number(seconds * 1e3))
}

fn spelling(timing: &Timing) -> String {
    match timing.seconds {
        Some(seconds) => time(&timing.label, seconds) + if timing.copies { "*" } else { "" },
        None => format!("{} FAILED", timing.label),
    }
}

pub(crate) fn row(name: &str, outcome: &Outcome) -> String {
    let ratios =
        RATIOS.map(|(_, ratio)| format!("{:>8}", ratio(outcome).map_or("-".into(), number)));
    let best = outcome.best_peer().filter(|&(label, _)| label != "direct");
    let direct = outcome.direct_port().map(|seconds| ("direct", seconds));
    let peers = best.into_iter().chain(direct);
    let peers: Vec<_> = peers.map(|(label, seconds)| time(label, seconds)).collect();
    let spellings: Vec<_> = outcome.spellings.iter().map(spelling).collect();
    let mut row = format!(
        "{name:24}{}  {} | {}",
        ratios.concat(),
        peers.join(", "),
        spellings.join(", ")
    );
    for fault in &outcome.faults {
        let fault = fault.split_whitespace().collect::<Vec<_>>().join(" ");
        _ = write!(row, "\n  FAILED {fault:.FAULT_LENGTH$}");
    }
    row
}

/// Each ratio's geometric mean and minimum, for each set. Spellings that failed do not count.
pub(crate) fn summary(rows: &[(&str, Outcome)]) -> String {
    let mut text = String::from("\nGeometric mean (minimum):\n");
    for set in rows.chunk_by(|a, b| a.0 == b.0) {
        let failed = set
            .iter()
            .filter(|(_, outcome)| outcome.has_failed())
            .count();
        _ = write!(
            text,
            "{}: {} workloads, {failed} failed",
            set[0].0,
            set.len()
        );
        for (name, ratio) in RATIOS {
            let values: Vec<f64> = set
                .iter()
                .filter_map(|(_, outcome)| ratio(outcome))
                .collect();
            if let Some(least) = values.iter().copied().reduce(f64::min) {
                let mean = (values.iter().map(|value| value.ln()).sum::<f64>()
                    / values.len() as f64)
                    .exp();
                _ = write!(text, ", {name} {} ({})", number(mean), number(least));
            }
        }
        text.push('\n');
    }
    text
}
