//! The file of `HETACC_TRACE`, in the JSON format of Chrome's traces. It has an event on each line,
//! and is written as the program runs, so memory stays flat.

use super::Subject;
use crate::settings;
use crate::support::fork::Process;
use crate::support::sync::Lock;
use crate::support::{exit, say};
use exit::Step;
use json_writer::{JSONObjectWriter, to_json_string};
use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

/// Raised when a key changes its meaning or goes.
const VERSION: u32 = 1;
const MOST_UNWRITTEN: usize = 64;
const HOST: u32 = 1;
const CPU: u32 = 2;

/// A row of the timeline: a thread or a stream, in the group of its processor.
#[derive(Clone, Copy)]
pub(crate) struct Track {
    group: u32,
    row: u32,
}

impl Track {
    /// That of this thread.
    pub(crate) fn host() -> Track {
        thread_local! {
            static OWN: Cell<Option<Track>> = const { Cell::new(None) };
        }
        let add = |timeline: &Timeline| {
            let thread = std::thread::current();
            timeline.add_row(HOST, thread.name().unwrap_or("thread"))
        };
        OWN.set(OWN.get().or_else(|| Timeline::get().map(add)));
        OWN.get().unwrap_or(Track {
            group: HOST,
            row: 0,
        })
    }

    /// That of the iterations which this thread has the CPU run.
    pub(crate) fn cpu() -> Track {
        Track {
            group: CPU,
            ..Track::host()
        }
    }
}

pub(crate) struct Entry<'a> {
    pub(crate) track: Track,
    pub(crate) subject: Subject<'a>,
    pub(crate) start: Instant,
    pub(crate) length: Duration,
}

impl<'a> Entry<'a> {
    pub(crate) fn until_now(track: Track, subject: Subject<'a>, start: Instant) -> Self {
        Entry {
            track,
            subject,
            start,
            length: start.elapsed(),
        }
    }
}

pub(crate) struct Timeline {
    path: PathBuf,
    /// A forked child writes nothing, since its lines would land among the parent's.
    owner: Process,
    zero: Instant,
    /// `None` once it is closed, or cannot be written.
    file: Lock<Option<BufWriter<File>>>,
    numbers: AtomicU32,
    unwritten: Lock<Vec<Entry<'static>>>,
}

static TIMELINE: OnceLock<Option<Timeline>> = OnceLock::new();

impl Timeline {
    #[inline]
    pub(crate) fn get() -> Option<&'static Timeline> {
        (TIMELINE.get_or_init(Timeline::open).as_ref())
            .filter(|timeline| timeline.owner.is_current())
    }

    pub(crate) fn if_started() -> Option<&'static Timeline> {
        TIMELINE.get().and_then(|_| Timeline::get())
    }

    fn open() -> Option<Timeline> {
        let path = settings::path("HETACC_TRACE", "hetacc-trace.json")?;
        let file = File::create(&path)
            .inspect_err(|error| complain(&path, error))
            .ok()?;
        let timeline = Timeline {
            path,
            owner: Process::current(),
            zero: Instant::now(),
            file: Lock::new(Some(BufWriter::with_capacity(1 << 16, file))),
            numbers: AtomicU32::new(CPU + 1),
            unwritten: Lock::default(),
        };
        let zero = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let about = object(|about| {
            about.value("version", VERSION);
            about.value("zero_unix_microseconds", zero.as_micros());
        });
        let first = group(HOST, |facts| facts.value("name", "host threads"));
        timeline.write(|file| write!(file, "{{\"otherData\":{about},\"traceEvents\":[\n{first}"));
        timeline.add_line(group(CPU, |facts| facts.value("name", "cpu")));
        exit::register(Step::Trace, |_| super::deliver());
        Some(timeline)
    }

    /// Returns the number of a new group, which these facts describe.
    pub(crate) fn add_group(&self, facts: impl FnOnce(&mut JSONObjectWriter<'_>)) -> u32 {
        let number = self.numbers.fetch_add(1, Relaxed);
        self.add_line(group(number, facts));
        number
    }

    pub(crate) fn add_row(&self, group: u32, name: &str) -> Track {
        let row = self.numbers.fetch_add(1, Relaxed);
        self.add_line(object(|event| {
            event.value("ph", "M");
            event.value("name", "thread_name");
            event.value("pid", group);
            event.value("tid", row);
            event.object("args").value("name", name);
        }));
        Track { group, row }
    }

    pub(crate) fn add(
        &self,
        Entry {
            track,
            subject,
            start,
            length,
        }: Entry<'_>,
    ) {
        let Track { group, row } = track;
        let [start, length] =
            [start.saturating_duration_since(self.zero), length].map(Microseconds);
        self.write(|file| {
            let category = subject.category;
            write!(
                file,
                ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"pid\":{group},\"tid\":{row},"
            )?;
            let [name, of] = [&subject.to_string(), subject.name].map(to_json_string);
            write!(
                file,
                "\"ts\":{start},\"dur\":{length},\"name\":{name},\"args\":{{\"of\":{of}"
            )?;
            if let Some(site) = subject.site {
                write!(file, ",\"at\":{}", to_json_string(&site.to_string()))?;
            }
            if let Some((key, number)) = subject.figure {
                write!(file, ",\"{key}\":{number}")?;
            }
            file.write_all(b"}}")
        });
    }

    /// The device may be idle now, and waiting for this thread.
    pub(crate) fn add_later(&self, entry: Entry<'static>) {
        let mut unwritten = self.unwritten.lock();
        unwritten.push(entry);
        if unwritten.len() >= MOST_UNWRITTEN {
            drop(unwritten);
            self.catch_up();
        }
    }

    pub(crate) fn catch_up(&self) {
        (self.unwritten.lock().drain(..)).for_each(|entry| self.add(entry));
    }

    pub(crate) fn close(&self) {
        self.catch_up();
        self.write(|file| file.write_all(b"\n]}\n").and_then(|()| file.flush()));
        *self.file.lock() = None;
    }

    fn add_line(&self, event: String) {
        self.write(|file| write!(file, ",\n{event}"));
    }

    fn write(&self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let mut file = self.file.lock();
        if let Some(Err(error)) = file.as_mut().map(write) {
            complain(&self.path, &error);
            *file = None;
        }
    }
}

fn object(write: impl FnOnce(&mut JSONObjectWriter<'_>)) -> String {
    let mut text = String::new();
    write(&mut JSONObjectWriter::new(&mut text));
    text
}

fn group(number: u32, facts: impl FnOnce(&mut JSONObjectWriter<'_>)) -> String {
    object(|event| {
        event.value("ph", "M");
        event.value("name", "process_name");
        event.value("pid", number);
        facts(&mut event.object("args"));
    })
}

fn complain(path: &std::path::Path, error: &io::Error) {
    say(format_args!(
        "cannot write the trace to {}: {error}",
        path.display()
    ));
}

struct Microseconds(Duration);

impl std::fmt::Display for Microseconds {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "{}.{:03}",
            self.0.as_micros() as u64,
            self.0.subsec_nanos() % 1000
        )
    }
}
