//! What happens when: for the timeline of `HETACC_TRACE`, for Nsight, and for `tracing`.

#[allow(unsafe_code)]
mod nvtx;
pub(crate) mod timeline;

use crate::description::Loop;
use crate::support::source::{Label, SourceLine};
use std::cell::Cell;
use std::fmt;
use std::time::Instant;
use timeline::{Entry, Timeline, Track};

/// The loop or the array that a thread's copies are for.
#[derive(Clone, Copy)]
pub(crate) struct Cause(pub(crate) Option<(&'static str, SourceLine)>);

thread_local! {
    static CAUSE: Cell<Cause> = const { Cell::new(Cause(None)) };
}

impl Cause {
    pub(crate) fn current() -> Cause {
        CAUSE.get()
    }

    /// Passes it on to `work` on another thread.
    pub(crate) fn of<T>(self, work: impl FnOnce() -> T) -> T {
        let before = CAUSE.replace(self);
        let result = work();
        CAUSE.set(before);
        result
    }
}

/// What a stretch of time was spent on.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub(crate) category: &'static str,
    pub(crate) name: &'a str,
    pub(crate) site: Option<SourceLine>,
    pub(crate) figure: Option<(&'static str, u64)>,
}

impl Subject<'_> {
    pub(crate) fn of_loop(category: &'static str, marked: &Loop) -> Subject<'static> {
        let name = marked.name;
        let site = Some(marked.site());
        Subject {
            category,
            name,
            site,
            figure: None,
        }
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.category {
            "loop" | "kernel" | "stage" | "task" => formatter.write_str(self.name)?,
            verb => write!(formatter, "{verb} {}", self.name)?,
        }
        (self.site.iter()).try_for_each(|site| write!(formatter, " ({site})"))
    }
}

/// A stretch of this thread's time, until it is dropped.
pub(crate) struct Span<'a> {
    open: Option<Box<Open<'a>>>,
    #[cfg(feature = "tracing")]
    _entered: tracing::span::EnteredSpan,
}

struct Open<'a> {
    subject: Subject<'a>,
    /// The same, if it can be written later.
    lasting: Option<Subject<'static>>,
    start: Instant,
    cause_before: Cause,
    /// Whether it counts as the CPU's work, and not as a wait for a device.
    is_on_cpu: bool,
}

impl Span<'static> {
    /// A call of a loop that reads and writes so many bytes.
    #[inline]
    pub(crate) fn call(marked: &Loop, bytes: impl Fn() -> usize) -> Self {
        Span::of_data(|| Subject {
            figure: Some(("bytes", bytes() as u64)),
            ..Subject::of_loop("loop", marked)
        })
    }

    /// A copy of one array, which that line asked for or forced.
    pub(crate) fn copy(verb: &'static str, label: Label, site: SourceLine, bytes: usize) -> Self {
        Span::of_data(|| Subject {
            category: verb,
            name: label.name.unwrap_or(Label::UNNAMED),
            site: Some(site),
            figure: Some(("bytes", bytes as u64)),
        })
    }

    #[inline]
    fn of_data(subject: impl Fn() -> Subject<'static>) -> Self {
        let mut span = Span::enter(subject);
        if let Some(open) = &mut span.open {
            CAUSE.set(Cause(
                open.subject.site.map(|site| (open.subject.name, site)),
            ));
            open.lasting = Some(open.subject);
        }
        span
    }
}

impl<'a> Span<'a> {
    /// What is done once: `start` for a device, or `load` for the kernel of this thread's loop.
    pub(crate) fn set_up(verb: &'static str, device: Option<&'a str>) -> Self {
        let Cause(cause) = Cause::current();
        Span::enter(|| Subject {
            category: verb,
            name: device.or(cause.map(|(name, _)| name)).unwrap_or("a kernel"),
            site: cause.map(|(_, site)| site).filter(|_| device.is_none()),
            figure: None,
        })
    }

    /// Gives it another name in the timeline, for what is only known once it has begun.
    pub(crate) fn rename(&mut self, name: &'a str) {
        (self.open.iter_mut()).for_each(|open| open.subject.name = name);
    }

    /// A stage's closure with its batch, or a task's.
    pub(crate) fn stage(name: &'a str, batch: Option<u64>, is_on_cpu: bool) -> Self {
        let mut span = Span::enter(|| Subject {
            category: if batch.is_some() { "stage" } else { "task" },
            name,
            site: None,
            figure: batch.map(|batch| ("batch", batch)),
        });
        span.open
            .iter_mut()
            .for_each(|open| open.is_on_cpu = is_on_cpu);
        span
    }

    #[inline]
    fn enter(subject: impl Fn() -> Subject<'a>) -> Self {
        Span {
            #[cfg(feature = "tracing")]
            _entered: tracing::debug_span!(
                target: "hetacc",
                "hetacc",
                kind = subject().category,
                name = subject().name,
                file = subject().site.map(|site| site.file),
                line = subject().site.map(|site| site.line),
            )
            .entered(),
            open: (is_on() || nvtx::is_on()).then(|| Open::new(subject())),
        }
    }
}

impl<'a> Open<'a> {
    #[cold]
    fn new(subject: Subject<'a>) -> Box<Self> {
        nvtx::push(&subject);
        Box::new(Open {
            subject,
            lasting: None,
            start: Instant::now(),
            cause_before: Cause::current(),
            is_on_cpu: false,
        })
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if let Some(timeline) = Timeline::get() {
            let entry = |track| Entry::until_now(track, self.subject, self.start);
            match self.lasting {
                Some(subject) => {
                    timeline.add_later(Entry::until_now(Track::host(), subject, self.start))
                }
                None => timeline.add(entry(Track::host())),
            }
            if self.is_on_cpu {
                timeline.add(entry(Track::cpu()));
            }
        }
        CAUSE.set(self.cause_before);
        nvtx::pop();
    }
}

/// Whether a timeline is written.
#[inline]
pub(crate) fn is_on() -> bool {
    Timeline::get().is_some()
}

/// The CPU has run a loop's iterations from then until now. `serial` is the loop as it is written.
#[inline]
pub(crate) fn ran_on_cpu(marked: &Loop, start: Option<Instant>, is_serial: bool) {
    if let Some(start) = start
        && let Some(timeline) = Timeline::get()
    {
        let subject = Subject::of_loop(if is_serial { "serial" } else { "kernel" }, marked);
        timeline.add_later(Entry::until_now(Track::cpu(), subject, start));
    }
}

fn deliver() {
    if let Some(timeline) = Timeline::if_started() {
        timeline.close();
    }
}
