//! Where loops ran, and what they moved.

use crate::marked::Loop;
use std::cell::RefCell;
use std::ffi::{OsString, c_int};
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{env, fmt, fs};

/// Raised when a key of the JSON changes its meaning or goes. New keys leave it alone.
const JSON_VERSION: u32 = 1;

/// What marked loops did. It displays as a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each loop, in the order of their first calls.
    pub loops: Vec<LoopReport>,
    /// The bytes of array elements that went to a device.
    pub bytes_to_device: u64,
    /// The bytes of array elements that came back.
    pub bytes_to_host: u64,
    /// The bytes of array elements that went from one device to another.
    pub bytes_between_devices: u64,
    /// The kernels that were launched on a GPU or an emulated device.
    pub launches: u64,
}

/// What one loop did, over all its calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LoopReport {
    /// The function around the loop.
    pub name: String,
    /// Its source file.
    pub file: String,
    /// The line of its `for`.
    pub line: u32,
    /// How often it was called.
    pub calls: u64,
    /// Whether every call ran in parallel.
    pub parallel: bool,
    /// The fewest loops of its nest that ran in parallel in any call.
    pub depth: usize,
    /// Where it ran: `gpu0`, `emulated0`, `cpu` or `serial`.
    pub devices: Vec<String>,
    /// The time that its iterations took, without copies. A GPU measures its own.
    pub kernel_time: Duration,
}

/// What one call did.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) device: &'static str,
    pub(crate) depth: usize,
    pub(crate) bytes_to_device: u64,
    pub(crate) bytes_to_host: u64,
    pub(crate) launches: u64,
    pub(crate) kernel_time: Duration,
}

thread_local! {
    static OBSERVERS: RefCell<Vec<Report>> = const { RefCell::new(Vec::new()) };
}

/// Calls `work`, and reports on the marked loops that it called on this thread.
pub fn observe<T>(work: impl FnOnce() -> T) -> (T, Report) {
    struct Observer;

    impl Drop for Observer {
        fn drop(&mut self) {
            OBSERVERS.with_borrow_mut(Vec::pop);
        }
    }

    OBSERVERS.with_borrow_mut(|reports| reports.push(Report::default()));
    let _observer = Observer;
    let result = work();
    let report = OBSERVERS.with_borrow_mut(|reports| reports.last_mut().map(std::mem::take));
    (result, report.unwrap_or_default())
}

/// Whether anyone reads what a call did. Timing a kernel is not free.
pub(crate) fn is_wanted() -> bool {
    let is_observed = OBSERVERS.try_with(|reports| !reports.borrow().is_empty());
    at_exit().is_some() || is_observed == Ok(true)
}

pub(crate) fn record(marked: &Loop, tally: Tally) {
    // A loop in another thread-local's destructor has no observer left.
    let _ = OBSERVERS.try_with(|reports| {
        let mut reports = reports.borrow_mut();
        reports
            .iter_mut()
            .for_each(|report| report.add(marked, tally));
    });
    if let Some(AtExit { report, .. }) = at_exit() {
        let mut report = report.lock().unwrap_or_else(PoisonError::into_inner);
        report.add(marked, tally);
    }
}

impl Report {
    fn add(&mut self, marked: &Loop, tally: Tally) {
        let about = &marked.description;
        let is_it = |known: &LoopReport| {
            known.line == about.line && known.name == about.name && known.file == about.file
        };
        let position = self.loops.iter().position(is_it).unwrap_or_else(|| {
            self.loops.push(LoopReport {
                name: about.name.to_owned(),
                file: about.file.to_owned(),
                line: about.line,
                calls: 0,
                parallel: true,
                depth: tally.depth,
                devices: Vec::new(),
                kernel_time: Duration::ZERO,
            });
            self.loops.len() - 1
        });
        let row = &mut self.loops[position];
        row.calls += 1;
        row.parallel &= tally.depth > 0;
        row.depth = row.depth.min(tally.depth);
        row.kernel_time += tally.kernel_time;
        if !row.devices.iter().any(|device| device == tally.device) {
            row.devices.push(tally.device.to_owned());
        }
        self.bytes_to_device += tally.bytes_to_device;
        self.bytes_to_host += tally.bytes_to_host;
        self.launches += tally.launches;
    }

    fn json(&self) -> String {
        let loops = self.loops.iter().map(|row| {
            serde_json::json!({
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
        let report = serde_json::json!({
            "version": JSON_VERSION,
            "loops": loops.collect::<Vec<_>>(),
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
        let heading = ["loop", "at", "calls", "parallel", "ran on", "kernel ms"].map(String::from);
        let rows = self.loops.iter().map(|row| {
            [
                row.name.clone(),
                format!("{}:{}", row.file, row.line),
                row.calls.to_string(),
                String::from(if row.parallel { "yes" } else { "no" }),
                row.devices.join(", "),
                format!("{:.3}", row.kernel_time.as_secs_f64() * 1e3),
            ]
        });
        let table: Vec<_> = std::iter::once(heading).chain(rows).collect();
        let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max();
        for row in &table {
            let pad = |(column, cell)| format!("{cell:0$}", width(column).unwrap_or(0));
            let cells: Vec<_> = row.iter().enumerate().map(pad).collect();
            writeln!(formatter, "{}", cells.join("  ").trim_end())?;
        }
        write!(
            formatter,
            "launches: {}, bytes to device: {}, bytes to host: {}",
            self.launches, self.bytes_to_device, self.bytes_to_host
        )
    }
}

/// The report that `HETACC_REPORT` asks for.
struct AtExit {
    destination: OsString,
    report: Mutex<Report>,
}

fn at_exit() -> Option<&'static AtExit> {
    static AT_EXIT: OnceLock<Option<AtExit>> = OnceLock::new();
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> c_int;
    }
    let start = || {
        let setting = env::var_os("HETACC_REPORT").filter(|on| !on.is_empty() && on != "0")?;
        atexit(deliver);
        // The program may change its folder before it ends.
        let destination = match std::path::absolute(&setting) {
            Ok(path) if setting != "1" => path.into(),
            _ => setting,
        };
        let report = Mutex::default();
        Some(AtExit {
            destination,
            report,
        })
    };
    AT_EXIT.get_or_init(start).as_ref()
}

extern "C" fn deliver() {
    let Some(AtExit {
        destination,
        report,
    }) = at_exit()
    else {
        return;
    };
    let report = report.lock().unwrap_or_else(PoisonError::into_inner);
    let text = if destination == "1" {
        format!("hetacc report\n{report}\n")
    } else if let Err(error) = fs::write(destination, report.json()) {
        let path = Path::new(destination).display();
        format!("hetacc: cannot write the report to {path}: {error}\n{report}\n")
    } else {
        return;
    };
    // There is nowhere left to report a failure to.
    let _ = std::io::stderr().write_all(text.as_bytes());
}
