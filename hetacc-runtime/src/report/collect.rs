//! Gathers what happens, for [`observe`] and for `HETACC_REPORT`.

use super::{ArrayReport, DownloadReport, Label, LoopReport, Report, Site};
use crate::backend::{Failure, Signal};
use crate::marked::Loop;
use crate::sync::Lock;
use crate::{exit, settings};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A call's timings hold events of the driver's, so the host waits for the oldest past this many.
const MOST_TIMINGS: usize = 256;

/// The signals before and after a launch.
pub(crate) type Timing = [Arc<dyn Signal>; 2];

/// What one call did.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) device: &'static str,
    pub(crate) depth: usize,
    pub(crate) launches: u64,
    pub(crate) kernel_time: Duration,
    /// The first starts before all the others.
    pub(crate) timings: Vec<Timing>,
}

#[derive(Default)]
struct Collector {
    report: Report,
    /// Of calls that may not be done, each with its loop's row.
    timings: VecDeque<(usize, Vec<Timing>)>,
}

thread_local! {
    static OBSERVERS: RefCell<Vec<Collector>> = const { RefCell::new(Vec::new()) };
}

/// Calls `work`, and reports on the loops that it called and the data that it moved on this thread.
///
/// It waits for the kernels that are still queued, to learn their times.
pub fn observe<T>(work: impl FnOnce() -> T) -> (T, Report) {
    struct Observer;

    impl Drop for Observer {
        fn drop(&mut self) {
            OBSERVERS.with_borrow_mut(Vec::pop);
        }
    }

    OBSERVERS.with_borrow_mut(|collectors| collectors.push(Collector::default()));
    let _observer = Observer;
    let result = work();
    let collector = OBSERVERS.with_borrow_mut(|all| all.last_mut().map(std::mem::take));
    (result, collector.unwrap_or_default().finish())
}

/// Whether anyone reads what a call did. Timing a kernel is not free.
pub(crate) fn is_wanted() -> bool {
    let is_observed = OBSERVERS.try_with(|collectors| !collectors.borrow().is_empty());
    at_exit().is_some() || is_observed == Ok(true)
}

fn collect(add: impl Fn(&mut Collector)) {
    // A loop in another thread-local's destructor has no observer left.
    let _ = OBSERVERS.try_with(|collectors| collectors.borrow_mut().iter_mut().for_each(&add));
    if let Some(AtExit { collector, .. }) = at_exit() {
        add(&mut collector.lock());
    }
}

pub(crate) fn called(marked: &Loop, tally: &Tally) {
    collect(|collector| {
        let about = &marked.description;
        collector.add_call(marked, about.line, tally);
        // The first of several fused loops has their launches and their time.
        for &line in about.fused_with {
            let (device, depth) = (tally.device, tally.depth);
            collector.add_call(
                marked,
                line,
                &Tally {
                    device,
                    depth,
                    ..Tally::default()
                },
            );
        }
    });
}

pub(crate) fn uploaded(label: Label, bytes: usize) {
    if bytes != 0 {
        collect(|Collector { report, .. }| {
            report.bytes_to_device += bytes as u64;
            report.array(label).bytes_to_device += bytes as u64;
        });
    }
}

pub(crate) fn downloaded(label: Label, bytes: usize, Site { file, line }: Site) {
    if bytes != 0 {
        collect(|Collector { report, .. }| {
            report.bytes_to_host += bytes as u64;
            let array = report.array(label);
            array.bytes_to_host += bytes as u64;
            let is_it = |known: &DownloadReport| known.line == line && known.file == file;
            let row = row(&mut array.downloads, is_it, || DownloadReport {
                file: file.to_owned(),
                line,
                count: 0,
                bytes: 0,
            });
            array.downloads[row].count += 1;
            array.downloads[row].bytes += bytes as u64;
        });
    }
}

/// Where the row is, which is added if it is new.
fn row<T>(rows: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> usize {
    rows.iter().position(is_it).unwrap_or_else(|| {
        rows.push(new());
        rows.len() - 1
    })
}

impl Report {
    fn array(&mut self, Label { name, site }: Label) -> &mut ArrayReport {
        let (name, (file, line)) = (
            name.unwrap_or(Label::UNNAMED),
            site.map_or(("", 0), |site| (site.file, site.line)),
        );
        let is_it = |known: &ArrayReport| {
            let is_named_so = [name, Label::UNNAMED].contains(&known.name.as_str());
            known.line == line && is_named_so && known.file == file
        };
        let row = row(&mut self.arrays, is_it, || ArrayReport {
            name: name.to_owned(),
            file: file.to_owned(),
            line,
            bytes_to_device: 0,
            bytes_to_host: 0,
            downloads: Vec::new(),
        });
        // An array that moved before its first loop has had no name so far.
        name.clone_into(&mut self.arrays[row].name);
        &mut self.arrays[row]
    }
}

impl Collector {
    fn add_call(&mut self, marked: &Loop, line: u32, tally: &Tally) {
        let about = &marked.description;
        let is_it = |known: &LoopReport| {
            known.line == line && known.name == about.name && known.file == about.file
        };
        let position = row(&mut self.report.loops, is_it, || LoopReport {
            name: about.name.to_owned(),
            file: about.file.to_owned(),
            line,
            calls: 0,
            parallel: true,
            depth: tally.depth,
            devices: Vec::new(),
            kernel_time: Duration::ZERO,
        });
        let row = &mut self.report.loops[position];
        row.calls += 1;
        row.parallel &= tally.depth > 0;
        row.depth = row.depth.min(tally.depth);
        row.kernel_time += tally.kernel_time;
        if !row.devices.iter().any(|device| device == tally.device) {
            row.devices.push(tally.device.to_owned());
        }
        self.report.launches += tally.launches;
        if !tally.timings.is_empty() {
            self.timings.push_back((position, tally.timings.clone()));
        }
        self.read_timings(MOST_TIMINGS);
    }

    fn read_timings(&mut self, kept: usize) {
        let read = self.timings.len().saturating_sub(kept);
        for (row, timings) in self.timings.drain(..read) {
            // A broken device is reported by whoever needs its results.
            self.report.loops[row].kernel_time += busy_time(&timings).unwrap_or_default();
        }
    }

    fn finish(mut self) -> Report {
        self.read_timings(0);
        self.report
    }
}

/// How long any of the launches ran. Those of chunks overlap.
fn busy_time(timings: &[Timing]) -> Result<Duration, Failure> {
    let origin = &*timings[0][0];
    let span = |[start, end]: &Timing| {
        end.wait()?;
        Ok((start.since(origin)?, end.since(origin)?))
    };
    let mut spans = timings
        .iter()
        .map(span)
        .collect::<Result<Vec<_>, Failure>>()?;
    spans.sort_unstable();
    let (mut busy, mut counted) = (Duration::ZERO, Duration::ZERO);
    for (start, end) in spans {
        busy += end.saturating_sub(start.max(counted));
        counted = counted.max(end);
    }
    Ok(busy)
}

/// The report that `HETACC_REPORT` asks for.
struct AtExit {
    destination: OsString,
    collector: Lock<Collector>,
}

static AT_EXIT: OnceLock<Option<AtExit>> = OnceLock::new();

fn at_exit() -> Option<&'static AtExit> {
    let start = || {
        let setting = settings::text("HETACC_REPORT").filter(|setting| setting != "0")?;
        exit::arm();
        // The program may change its folder before it ends.
        let destination = match std::path::absolute(&setting) {
            Ok(path) if setting != "1" => path.into(),
            _ => setting,
        };
        Some(AtExit {
            destination,
            collector: Lock::default(),
        })
    };
    AT_EXIT.get_or_init(start).as_ref()
}

/// Writes that report's file, and returns what is to be printed.
pub(crate) fn deliver() -> Option<String> {
    let AtExit {
        destination,
        collector,
    } = AT_EXIT.get()?.as_ref()?;
    let report = std::mem::take(&mut *collector.lock()).finish();
    if destination == "1" {
        return Some(format!("hetacc report\n{report}\n"));
    }
    let error = std::fs::write(destination, report.json()).err()?;
    let path = Path::new(destination).display();
    Some(format!(
        "hetacc: cannot write the report to {path}: {error}\n{report}\n"
    ))
}
