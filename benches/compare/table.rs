//! The results as text.

use crate::case::Target;
use crate::results::{Comparison, Outcome, Results, Row};
use std::fmt::Write;
use std::time::Duration;

fn line([name, hetacc, rate, baseline, speed, target, against]: [&str; 7]) -> String {
    let line = format!("{name:19}{hetacc:>9}{rate:>6}{baseline:>9}{speed:>6} {target:15}{against}");
    line.trim_end().to_owned()
}

pub(crate) fn heading(results: &Results) -> String {
    format!(
        "{}, {} CPU threads. Times are medians; speed is the fastest baseline's over hetacc's.\n\n{}",
        results.card.as_deref().unwrap_or("No GPU in use"),
        results.cpu_threads,
        line([
            "case", "hetacc", "GB/s", "baseline", "speed", "target", "against"
        ]),
    )
}

pub(crate) fn row(row: &Row) -> String {
    let first_line = |text: &str| text.lines().next().unwrap_or("").to_owned();
    match &row.outcome {
        Outcome::Skipped { reason } => format!("{:19}skipped: {reason}", row.name),
        Outcome::Failed { reason } => format!("{:19}FAILED: {}", row.name, first_line(reason)),
        Outcome::Measured(times) => {
            let fault = |why: &String| format!("FAILED: {}", first_line(why));
            let crossed = times.bytes_crossed >> 20;
            let crossed = (crossed > 0).then(|| format!("{crossed} MiB cross in each call"));
            let remarks = times
                .faults
                .iter()
                .map(fault)
                .chain(times.note.clone().or(crossed));
            remarks.fold(figures(row, times), |text, more| text + "\n    " + &more)
        }
    }
}

fn figures(row: &Row, times: &Comparison) -> String {
    let rate = |bytes| format!("{:.0}", bytes as f64 / times.hetacc.median_seconds / 1e9);
    let target = match row.target {
        Some(Target::LeastSpeed(least)) => format!("{least:.2}"),
        Some(Target::MostExtraSeconds(most)) => format!("+{:?}", Duration::from_secs_f64(most)),
        Some(Target::MostGrowthBytes(most)) => format!("+{}MiB", most >> 20),
        None => String::new(),
    };
    let verdict = row.target_met.map(|met| if met { "met" } else { "MISSED" });
    let fastest = times.fastest();
    line([
        &row.name,
        &format!("{:.2?}", times.hetacc.median()),
        &times.bytes.map(rate).unwrap_or_default(),
        &fastest.map_or(String::new(), |side| format!("{:.2?}", side.median())),
        &row.speed
            .map_or(String::new(), |speed| format!("{speed:.2}")),
        &format!("{target} {}", verdict.unwrap_or("")),
        fastest.map_or("", |side| &side.label),
    ])
}

pub(crate) fn summary(results: &Results) -> String {
    let mut text = String::from("\n");
    for mean in &results.groups {
        let verdict = match mean.target {
            Some(least) if mean.geometric_mean >= least => format!("; target {least:.2}: met"),
            Some(least) => format!("; target {least:.2}: MISSED"),
            None => String::new(),
        };
        let _ = writeln!(
            text,
            "{}: geometric mean of {} cases {:.3}, lowest {:.3}{verdict}",
            mean.group, mean.cases, mean.geometric_mean, mean.lowest,
        );
    }
    let count = |is: fn(&&Row) -> bool| results.cases.iter().filter(is).count();
    let missed = count(|row| row.target_met == Some(false));
    let failed = count(|row| row.outcome.has_failed());
    text + &format!("Targets missed: {missed}. Cases failed: {failed}.\n")
}
