//! A report as a table, and as JSON.

use super::{DecisionReport, LoopReport, Report, ShareReport};
use crate::model::Trip;
use serde_json::json;
use std::fmt;
use std::time::Duration;

/// Raised when a key of the JSON changes its meaning or goes. New keys leave it alone.
const JSON_VERSION: u32 = 1;

impl Report {
    pub(super) fn json(&self) -> String {
        let share = |share: &ShareReport| {
            json!({
                "device": share.device,
                "iterations": share.iterations,
                "kernel_seconds": share.kernel_time.as_secs_f64(),
                "seconds": share.time.as_secs_f64(),
            })
        };
        let decision = |decision: &DecisionReport| {
            json!({
                "device": decision.device,
                "calls": decision.calls,
                "trial": decision.is_trial,
                "iterations": decision.iterations,
                "cpu_seconds": decision.cpu_time.as_secs_f64(),
                "upload_seconds": decision.trip.upload.as_secs_f64(),
                "launch_seconds": decision.trip.launch.as_secs_f64(),
                "kernel_seconds": decision.trip.kernel.as_secs_f64(),
                "download_seconds": decision.trip.download.as_secs_f64(),
                "break_even": decision.break_even,
            })
        };
        let loops = self.loops.iter().map(|row| {
            json!({
                "name": row.name,
                "file": row.file,
                "line": row.line,
                "calls": row.calls,
                "parallel": row.parallel,
                "depth": row.depth,
                "devices": row.devices,
                "kernel_seconds": row.kernel_time.as_secs_f64(),
                "shares": Vec::from_iter(row.shares.iter().map(share)),
                "unsplit": row.unsplit,
                "decisions": Vec::from_iter(row.decisions.iter().map(decision)),
            })
        });
        let arrays = self.arrays.iter().map(|row| {
            let downloads = (row.downloads.iter())
                .map(|at| json!({"file": at.file, "line": at.line, "count": at.count, "bytes": at.bytes}));
            json!({
                "name": row.name,
                "file": row.file,
                "line": row.line,
                "bytes_to_device": row.bytes_to_device,
                "bytes_to_host": row.bytes_to_host,
                "bytes_between_devices": row.bytes_between_devices,
                "downloads": downloads.collect::<Vec<_>>(),
            })
        });
        let report = json!({
            "version": JSON_VERSION,
            "loops": loops.collect::<Vec<_>>(),
            "arrays": arrays.collect::<Vec<_>>(),
            "bytes_to_device": self.bytes_to_device,
            "bytes_to_host": self.bytes_to_host,
            "bytes_between_devices": self.bytes_between_devices,
            "bytes_through_host": self.bytes_through_host,
            "exchanges": self.exchanges,
            "launches": self.launches,
        });
        format!("{report:#}\n")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let loops = self.loops.iter().map(|row| {
            [
                row.name.clone(),
                format!("{}:{}", row.file, row.line),
                row.calls.to_string(),
                String::from(if row.parallel { "yes" } else { "no" }),
                row.devices.join(", "),
                milliseconds(row.kernel_time),
            ]
        });
        let heading = ["loop", "at", "calls", "parallel", "ran on", "kernel ms"];
        table(formatter, heading, loops)?;
        self.write_shares(formatter)?;
        self.write_decisions(formatter)?;
        let arrays = self.arrays.iter().map(|row| {
            let causes = (row.downloads.iter()).map(|at| match at.count {
                1 => format!("{}:{}", at.file, at.line),
                count => format!("{}:{} ({count} times)", at.file, at.line),
            });
            [
                row.name.clone(),
                format!("{}:{}", row.file, row.line),
                row.bytes_to_device.to_string(),
                row.bytes_to_host.to_string(),
                causes.collect::<Vec<_>>().join(", "),
            ]
        });
        if !self.arrays.is_empty() {
            let heading = ["array", "at", "bytes up", "bytes down", "came down for"];
            table(formatter, heading, arrays)?;
        }
        write!(
            formatter,
            "launches: {}, bytes to device: {}, bytes to host: {}",
            self.launches, self.bytes_to_device, self.bytes_to_host
        )?;
        if self.exchanges != 0 {
            write!(
                formatter,
                ", bytes between devices: {} in {} exchanges, of which through the host: {}",
                self.bytes_between_devices, self.exchanges, self.bytes_through_host
            )?;
        }
        Ok(())
    }
}

impl Report {
    fn write_shares(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shared = self.loops.iter().filter(|row| row.shares.len() > 1);
        let rows = shared.flat_map(|row| {
            row.shares.iter().map(|share| {
                let [kernel_time, time] = [share.kernel_time, share.time].map(milliseconds);
                [
                    row.place(),
                    share.device.clone(),
                    share.iterations.to_string(),
                    kernel_time,
                    time,
                ]
            })
        });
        if rows.clone().next().is_some() {
            table(
                formatter,
                [
                    "shared loop",
                    "device",
                    "iterations",
                    "kernel ms",
                    "with copies ms",
                ],
                rows,
            )?;
        }
        self.loops.iter().try_for_each(|row| match &row.unsplit {
            Some(cause) => writeln!(formatter, "{} ran on one device: {cause}", row.place()),
            None => Ok(()),
        })
    }

    fn write_decisions(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.loops.iter().flat_map(|row| {
            row.decisions.iter().map(|decision| {
                let Trip {
                    upload,
                    launch,
                    kernel,
                    download,
                } = decision.trip;
                [
                    row.place(),
                    decision.iterations.to_string(),
                    format!(
                        "{}{}",
                        decision.device,
                        if decision.is_trial { " (trial)" } else { "" }
                    ),
                    decision.calls.to_string(),
                    milliseconds(decision.cpu_time),
                    [upload, launch, kernel, download]
                        .map(milliseconds)
                        .join(" + "),
                    decision
                        .break_even
                        .map_or(String::from("never"), |size| size.to_string()),
                ]
            })
        });
        let heading = [
            "auto",
            "iterations",
            "chose",
            "calls",
            "cpu ms",
            "up + launch + kernel + down ms",
            "device wins from",
        ];
        match rows.clone().next() {
            Some(_) => table(formatter, heading, rows),
            None => Ok(()),
        }
    }
}

impl LoopReport {
    fn place(&self) -> String {
        format!("{}:{}", self.name, self.line)
    }
}

pub(crate) fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}

pub(crate) fn table<const COLUMNS: usize>(
    formatter: &mut fmt::Formatter<'_>,
    heading: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
) -> fmt::Result {
    let rows: Vec<_> = std::iter::once(heading.map(String::from))
        .chain(rows)
        .collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [_; COLUMNS] = std::array::from_fn(|column| width(column).unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let pad = |(cell, width)| format!("{cell:width$}");
        let cells: Vec<_> = row.iter().zip(widths).map(pad).collect();
        writeln!(formatter, "{}", cells.join("  ").trim_end())
    })
}
