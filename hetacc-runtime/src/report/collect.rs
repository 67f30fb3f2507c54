//! Gathers what happens, for [`observe`] and for `HETACC_REPORT`.

use super::{ArrayReport, DecisionReport, DownloadReport, LoopReport, Report, ShareReport, Tally};
use crate::description::Loop;
use crate::settings;
use crate::support::exit::{self, Step};
use crate::support::scoped::Scoped;
use crate::support::source::{Label, SourceLine};
use crate::support::sync::Lock;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// A call's timings hold events of the driver's, so the host waits for the oldest past this many.
const MOST_TIMINGS: usize = 256;

#[derive(Default)]
struct Collector {
    report: Report,
    /// Of calls that may not be done, each with its loop's row.
    timings: VecDeque<(usize, Vec<Tally>)>,
}

thread_local! {
    static OBSERVERS: Scoped<Observers> = const { Scoped::new() };
}

/// Calls `work`, and reports on the loops that it called and the data that it moved on this thread,
/// and in the pipelines and task graphs that it ran.
///
/// It waits for the kernels that are still queued, to learn their times.
///
/// ```
/// #[hetacc::offload]
/// fn double(x: &mut [f64]) {
///     for value in x.iter_mut() {
///         *value *= 2.0;
///     }
/// }
///
/// let mut x = [1.0; 100];
/// let (_, report) = hetacc::Device::EMULATED.run(|| hetacc::observe(|| double(&mut x)));
/// assert_eq!(report.loops[0].devices, ["emulated0"]);
/// assert_eq!((report.bytes_to_device, report.bytes_to_host), (800, 800));
/// ```
pub fn observe<T>(work: impl FnOnce() -> T) -> (T, Report) {
    let mut observers = Observers::current();
    let collector = Arc::<Lock<Collector>>::default();
    observers.0.push(Arc::clone(&collector));
    let result = observers.watch(work);
    let collector = std::mem::take(&mut *collector.lock());
    (result, collector.finish())
}

/// The calls of [`observe`] that a thread is in.
#[derive(Clone, Default)]
pub(crate) struct Observers(Vec<Arc<Lock<Collector>>>);

impl Observers {
    pub(crate) fn current() -> Observers {
        Scoped::visit(&OBSERVERS, |observers| observers.clone()).unwrap_or_default()
    }

    /// Lets them see what `work` does on this thread, which may be another.
    pub(crate) fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        Scoped::during(&OBSERVERS, Some(self.clone()), work)
    }
}

/// Whether anyone reads what a call did. Timing a kernel is not free.
pub(crate) fn is_wanted() -> bool {
    let is_observed = Scoped::visit(&OBSERVERS, |observers| !observers.0.is_empty());
    at_exit().is_some() || is_observed == Some(true)
}

fn collect(add: impl Fn(&mut Collector)) {
    Scoped::visit(&OBSERVERS, |Observers(collectors)| {
        collectors
            .iter()
            .for_each(|collector| add(&mut collector.lock()));
    });
    if let Some(AtExit { collector, .. }) = at_exit() {
        add(&mut collector.lock());
    }
}

/// With a tally for each device that had a part in the call.
pub(crate) fn called(marked: &Loop, tallies: &[Tally]) {
    collect(|collector| {
        let about = marked;
        collector.add_call(marked, about.line, tallies.to_vec());
        // The first of several fused loops has their launches and their time.
        for &line in about.fused_with {
            let bare = |&Tally {
                            device,
                            depth,
                            iterations,
                            ..
                        }| Tally {
                device,
                depth,
                iterations,
                ..Tally::default()
            };
            collector.add_call(marked, line, tallies.iter().map(bare).collect());
        }
    });
}

/// After [`called`], why one device ran it all.
pub(crate) fn kept_whole(marked: &Loop, cause: &str) {
    amend(marked, |row| row.unsplit = Some(cause.to_owned()));
}

/// After [`called`], what `auto` chose.
pub(crate) fn decided(marked: &Loop, decision: impl Fn() -> DecisionReport) {
    amend(marked, |row| {
        let new = decision();
        let kind =
            |decision: &DecisionReport| (decision.iterations.checked_ilog2(), decision.is_trial);
        let mut known = row.decisions.iter_mut();
        match known.find(|row| kind(row) == kind(&new) && row.device == new.device) {
            Some(known) => {
                *known = DecisionReport {
                    calls: known.calls + 1,
                    ..new
                }
            }
            None => row.decisions.push(new),
        }
    });
}

fn amend(marked: &Loop, change: impl Fn(&mut LoopReport)) {
    collect(|Collector { report, .. }| {
        let rows = report.loops.iter_mut();
        rows.filter(|row| row.is_of(marked, marked.line))
            .for_each(&change);
    });
}

pub(crate) fn exchanged(label: Label, bytes: usize, is_direct: bool) {
    collect(|Collector { report, .. }| {
        report.exchanges += 1;
        report.bytes_between_devices += bytes as u64;
        report.bytes_through_host += if is_direct { 0 } else { bytes as u64 };
        report.array(label).bytes_between_devices += bytes as u64;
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

pub(crate) fn downloaded(label: Label, bytes: usize, SourceLine { file, line }: SourceLine) {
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
        let name = name.unwrap_or(Label::UNNAMED);
        let (file, line) = site.map_or(("", 0), |site| (site.file, site.line));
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
            bytes_between_devices: 0,
            downloads: Vec::new(),
        });
        // An array that moved before its first loop has had no name so far.
        name.clone_into(&mut self.arrays[row].name);
        &mut self.arrays[row]
    }
}

impl LoopReport {
    fn is_of(&self, marked: &Loop, line: u32) -> bool {
        let about = marked;
        self.line == line && self.name == about.name && self.file == about.file
    }

    fn share(&mut self, device: &str) -> &mut ShareReport {
        let at = row(
            &mut self.devices,
            |known| known == device,
            || device.to_owned(),
        );
        if at == self.shares.len() {
            self.shares.push(ShareReport {
                device: device.to_owned(),
                iterations: 0,
                kernel_time: Duration::ZERO,
                time: Duration::ZERO,
            });
        }
        &mut self.shares[at]
    }

    fn add_times(&mut self, tallies: &[Tally]) {
        let mut slowest = Duration::ZERO;
        for tally in tallies {
            let share = self.share(tally.device);
            let kernel_time = tally.kernels.read();
            share.kernel_time += kernel_time;
            share.time += tally.all.read();
            slowest = slowest.max(kernel_time);
        }
        self.kernel_time += slowest;
    }
}

impl Collector {
    fn add_call(&mut self, marked: &Loop, line: u32, tallies: Vec<Tally>) {
        let about = marked;
        let depth = tallies[0].depth;
        let position = row(
            &mut self.report.loops,
            |known| known.is_of(marked, line),
            || LoopReport {
                name: about.name.to_owned(),
                file: about.file.to_owned(),
                line,
                calls: 0,
                parallel: true,
                depth,
                devices: Vec::new(),
                kernel_time: Duration::ZERO,
                shares: Vec::new(),
                unsplit: None,
                decisions: Vec::new(),
            },
        );
        let row = &mut self.report.loops[position];
        row.calls += u64::from(!tallies[0].is_continued);
        row.parallel &= depth > 0;
        row.depth = row.depth.min(depth);
        for tally in &tallies {
            let share = row.share(tally.device);
            share.iterations = share.iterations.saturating_add(tally.iterations);
            self.report.launches += tally.launches;
        }
        match tallies.iter().all(|tally| tally.all.timings.is_empty()) {
            true => row.add_times(&tallies),
            false => self.timings.push_back((position, tallies)),
        }
        self.read_timings(MOST_TIMINGS);
    }

    fn read_timings(&mut self, kept: usize) {
        let read = self.timings.len().saturating_sub(kept);
        for (row, tallies) in self.timings.drain(..read) {
            self.report.loops[row].add_times(&tallies);
        }
    }

    fn finish(mut self) -> Report {
        self.read_timings(0);
        self.report
    }
}

/// The report that `HETACC_REPORT` asks for.
struct AtExit {
    destination: OsString,
    collector: Lock<Collector>,
}

static AT_EXIT: OnceLock<Option<AtExit>> = OnceLock::new();

fn at_exit() -> Option<&'static AtExit> {
    let start = || {
        let setting = settings::path("HETACC_REPORT", "1")?.into_os_string();
        exit::register(Step::Report, |exit| {
            exit.report = deliver().unwrap_or_default()
        });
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
fn deliver() -> Option<String> {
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
