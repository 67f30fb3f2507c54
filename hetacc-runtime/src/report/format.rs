//! A report as a table, and as JSON.

use super::{ArrayReport, DecisionReport, LoopReport, Report, ShareReport};
use crate::model::Trip;
use json_writer::{JSONObjectWriter, PrettyJSONWriter};
use std::fmt;
use std::time::Duration;

/// Raised when a key of the JSON changes its meaning or goes. New keys leave it alone.
const JSON_VERSION: u32 = 1;

type Object<'o, 'w> = JSONObjectWriter<'o, PrettyJSONWriter<'w>>;

/// Writes an object for each item, as the list with this key.
fn list<T>(
    holder: &mut Object<'_, '_>,
    key: &str,
    items: &[T],
    write: fn(&T, &mut Object<'_, '_>),
) {
    let mut array = holder.array(key);
    items
        .iter()
        .for_each(|item| write(item, &mut array.object()));
}

impl Report {
    pub(super) fn json(&self) -> String {
        let mut text = String::new();
        let mut writer = PrettyJSONWriter::new(&mut text);
        let mut json = Object::new(&mut writer);
        json.value("version", JSON_VERSION);
        list(&mut json, "loops", &self.loops, LoopReport::write);
        list(&mut json, "arrays", &self.arrays, ArrayReport::write);
        json.value("bytes_to_device", self.bytes_to_device);
        json.value("bytes_to_host", self.bytes_to_host);
        json.value("bytes_between_devices", self.bytes_between_devices);
        json.value("bytes_through_host", self.bytes_through_host);
        json.value("exchanges", self.exchanges);
        json.value("launches", self.launches);
        json.end();
        text + "\n"
    }
}

impl LoopReport {
    fn write(&self, json: &mut Object<'_, '_>) {
        json.value("name", &self.name);
        json.value("file", &self.file);
        json.value("line", self.line);
        json.value("calls", self.calls);
        json.value("parallel", self.parallel);
        json.value("depth", self.depth as u64);
        json.value("devices", &self.devices);
        json.value("kernel_seconds", self.kernel_time.as_secs_f64());
        list(json, "shares", &self.shares, ShareReport::write);
        json.value("unsplit", self.unsplit.as_ref());
        list(json, "decisions", &self.decisions, DecisionReport::write);
    }
}

impl ShareReport {
    fn write(&self, json: &mut Object<'_, '_>) {
        json.value("device", &self.device);
        json.value("iterations", self.iterations);
        json.value("kernel_seconds", self.kernel_time.as_secs_f64());
        json.value("seconds", self.time.as_secs_f64());
    }
}

impl DecisionReport {
    fn write(&self, json: &mut Object<'_, '_>) {
        json.value("device", &self.device);
        json.value("calls", self.calls);
        json.value("trial", self.is_trial);
        json.value("iterations", self.iterations);
        json.value("cpu_seconds", self.cpu_time.as_secs_f64());
        json.value("upload_seconds", self.trip.upload.as_secs_f64());
        json.value("launch_seconds", self.trip.launch.as_secs_f64());
        json.value("kernel_seconds", self.trip.kernel.as_secs_f64());
        json.value("download_seconds", self.trip.download.as_secs_f64());
        json.value("break_even", self.break_even);
    }
}

impl ArrayReport {
    fn write(&self, json: &mut Object<'_, '_>) {
        json.value("name", &self.name);
        json.value("file", &self.file);
        json.value("line", self.line);
        json.value("bytes_to_device", self.bytes_to_device);
        json.value("bytes_to_host", self.bytes_to_host);
        json.value("bytes_between_devices", self.bytes_between_devices);
        list(json, "downloads", &self.downloads, |at, json| {
            json.value("file", &at.file);
            json.value("line", at.line);
            json.value("count", at.count);
            json.value("bytes", at.bytes);
        });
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
