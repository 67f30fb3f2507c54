//! The table and the JSON.

use crate::cases::{Case, Target};
use crate::measure::{Comparison, Samples};
use serde_json::{Value, json};
use std::time::Duration;

/// Raised when a key of the JSON changes its meaning or goes. New keys leave it alone.
const JSON_VERSION: u32 = 1;

pub(crate) struct Machine {
    pub(crate) card: Option<String>,
    pub(crate) nvcc: Option<String>,
    pub(crate) threads: usize,
}

pub(crate) enum Outcome {
    Measured(Comparison),
    Skipped(String),
    Failed(String),
}

pub(crate) struct Row {
    pub(crate) case: &'static Case,
    pub(crate) outcome: Outcome,
}

pub(crate) fn table(machine: &Machine, rows: &[Row]) -> String {
    let heading = [
        "case", "size", "against", "hetacc", "baseline", "speed", "target", "result",
    ];
    let cells: Vec<_> = std::iter::once(heading.map(String::from))
        .chain(rows.iter().map(cells))
        .collect();
    let width = |column: usize| cells.iter().map(|row| row[column].chars().count()).max();
    let pad = |(column, cell)| format!("{cell:0$}", width(column).unwrap_or(0));

    let card = machine.card.as_deref().unwrap_or("No GPU in use");
    let mut lines = vec![format!(
        "{card}, {} CPU threads. Times are medians; speed is the baseline's time over hetacc's.\n",
        machine.threads
    )];
    for row in &cells {
        let padded: Vec<_> = row.iter().enumerate().map(pad).collect();
        lines.push(padded.join("  ").trim_end().to_owned());
    }
    lines.join("\n")
}

fn cells(Row { case, outcome }: &Row) -> [String; 8] {
    let target = match case.target {
        Some(Target::Speed(least)) => format!("speed >= {least:.2}"),
        Some(Target::Extra(most)) => format!("extra < {most:?}"),
        None => String::new(),
    };
    let (figures, result) = match outcome {
        Outcome::Measured(times) => {
            let time = |side: &Samples| format!("{:.3?}", side.median());
            let speed = format!("{:.3}", times.speed());
            (
                [time(&times.hetacc), time(&times.baseline), speed],
                verdict(case.target, times),
            )
        }
        Outcome::Skipped(why) => (Default::default(), format!("skipped: {why}")),
        Outcome::Failed(why) => (
            Default::default(),
            format!("FAILED: {}", why.lines().next().unwrap_or("")),
        ),
    };
    let [hetacc, baseline, speed] = figures;
    let [name, size, against] = [case.name, case.size, case.against].map(String::from);
    [name, size, against, hetacc, baseline, speed, target, result]
}

fn verdict(target: Option<Target>, times: &Comparison) -> String {
    let Some(target) = target else {
        return String::new();
    };
    let word = if target.is_met(times) {
        "met"
    } else {
        "MISSED"
    };
    match target {
        Target::Speed(_) => word.to_owned(),
        Target::Extra(_) => format!("{word}: {:.3}µs", times.extra_seconds() * 1e6),
    }
}

pub(crate) fn json(machine: &Machine, rows: &[Row]) -> Value {
    json!({
        "version": JSON_VERSION,
        "hetacc": env!("CARGO_PKG_VERSION"),
        "card": machine.card,
        "nvcc": machine.nvcc,
        "cpu_threads": machine.threads,
        "cases": rows.iter().map(row_json).collect::<Value>(),
    })
}

fn row_json(Row { case, outcome }: &Row) -> Value {
    let side = |samples: &Samples| {
        json!({
            "median_seconds": samples.median().as_secs_f64(),
            "samples_seconds": samples.0.iter().map(Duration::as_secs_f64).collect::<Value>(),
        })
    };
    let mut row = match outcome {
        Outcome::Measured(times) => json!({
            "status": "measured",
            "hetacc": side(&times.hetacc),
            "baseline": side(&times.baseline),
            "speed": times.speed(),
            "extra_seconds": times.extra_seconds(),
            "target_met": case.target.map(|target| target.is_met(times)),
        }),
        Outcome::Skipped(why) => json!({ "status": "skipped", "reason": why }),
        Outcome::Failed(why) => json!({ "status": "failed", "reason": why }),
    };
    row["name"] = case.name.into();
    row["size"] = case.size.into();
    row["against"] = case.against.into();
    row["target"] = match case.target {
        Some(Target::Speed(least)) => json!({ "least_speed": least }),
        Some(Target::Extra(most)) => json!({ "most_extra_seconds": most.as_secs_f64() }),
        None => Value::Null,
    };
    row
}
