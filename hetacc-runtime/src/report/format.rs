//! A report as a table, and as JSON.

use super::Report;
use serde_json::json;
use std::fmt;

/// Raised when a key of the JSON changes its meaning or goes. New keys leave it alone.
const JSON_VERSION: u32 = 1;

impl Report {
    pub(super) fn json(&self) -> String {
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
                format!("{:.3}", row.kernel_time.as_secs_f64() * 1e3),
            ]
        });
        let heading = ["loop", "at", "calls", "parallel", "ran on", "kernel ms"];
        table(formatter, heading, loops)?;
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
        )
    }
}

fn table<const COLUMNS: usize>(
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
