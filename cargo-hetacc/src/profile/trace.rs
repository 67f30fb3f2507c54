//! The file of `HETACC_TRACE`, with times in seconds from the program's start.

use super::periods::Periods;
use crate::Result;
use serde::Deserialize;
use serde_json::Value;
use std::collections::HashMap;
use std::io::BufRead;
use std::time::SystemTime;

pub(super) const HOST: &str = "host threads";
pub(super) const CPU: &str = "cpu";

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Stage,
    Task,
    Loop,
    Start,
    Load,
    Send,
    Fetch,
    Kernel,
    Serial,
    Upload,
    Download,
    Copy,
    Exchange,
    #[serde(other)]
    Other,
}

impl Kind {
    pub(super) fn is_copy(self) -> bool {
        matches!(
            self,
            Kind::Upload | Kind::Download | Kind::Copy | Kind::Exchange
        )
    }
}

pub(super) struct Processor {
    pub(super) name: String,
    pub(super) model: Option<String>,
    pub(super) bandwidth: Option<f64>,
}

impl Processor {
    pub(super) fn is_device(&self) -> bool {
        ![HOST, CPU].contains(&&*self.name)
    }
}

/// What many spans have in common.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub(super) processor: usize,
    /// The name of a host's thread.
    pub(super) thread: String,
    pub(super) kind: Kind,
    pub(super) title: String,
    pub(super) at: Option<String>,
}

/// All spans of one subject.
pub(super) struct Activity {
    pub(super) subject: Subject,
    pub(super) spans: Vec<[f64; 2]>,
    pub(super) bytes: u64,
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) processors: Vec<Processor>,
    pub(super) activities: Vec<Activity>,
}

#[derive(Deserialize)]
struct Event {
    name: String,
    pid: u32,
    tid: Option<u32>,
    cat: Option<Kind>,
    ts: Option<f64>,
    dur: Option<f64>,
    args: Value,
}

pub(super) fn check_version(version: u32) -> Result {
    let advice = "the program has a newer hetacc than this tool: install `cargo-hetacc` again";
    (version == 1).then_some(()).ok_or(advice.into())
}

impl Trace {
    /// A line that is cut short, as by a crash, is left out.
    pub(super) fn read(file: impl BufRead, began: SystemTime) -> Result<Trace> {
        let mut lines = file.lines().map_while(std::io::Result::ok);
        let about = lines
            .next()
            .and_then(|first| serde_json::from_str::<Value>(&(first + "]}")).ok());
        let about = &about.ok_or("the program ended before it had written its trace")?["otherData"];
        check_version(about["version"].as_u64().unwrap_or(0) as u32)?;
        let began = began.duration_since(SystemTime::UNIX_EPOCH)?.as_micros() as f64;
        let zero = (about["zero_unix_microseconds"].as_f64().unwrap_or(began) - began).max(0.0);

        let mut trace = Trace::default();
        let mut processors = HashMap::new();
        let mut threads = HashMap::new();
        let mut activities = HashMap::new();
        for event in
            lines.filter_map(|line| serde_json::from_str::<Event>(line.trim_end_matches(',')).ok())
        {
            let text = |key: &str| event.args[key].as_str().map(String::from);
            match (
                event.cat.zip(event.ts.zip(event.dur)),
                processors.get(&event.pid),
            ) {
                (Some((kind, (start, length))), Some(&processor)) => {
                    let thread = threads
                        .get(&(event.pid, event.tid))
                        .cloned()
                        .unwrap_or_default();
                    let subject = Subject {
                        processor,
                        thread,
                        kind,
                        at: text("at"),
                        title: event.name,
                    };
                    let number = *activities.entry(subject).or_insert_with_key(|subject| {
                        trace.activities.push(Activity {
                            subject: subject.clone(),
                            spans: Vec::new(),
                            bytes: 0,
                        });
                        trace.activities.len() - 1
                    });
                    let activity = &mut trace.activities[number];
                    activity
                        .spans
                        .push([start, start + length].map(|time| (zero + time) / 1e6));
                    activity.bytes += event.args["bytes"].as_u64().unwrap_or(0);
                }
                (None, Some(_)) => {
                    _ = threads.insert((event.pid, event.tid), text("name").unwrap_or_default())
                }
                (None, None) => {
                    processors.insert(event.pid, trace.processors.len());
                    trace.processors.push(Processor {
                        name: text("name").unwrap_or_default(),
                        model: text("model"),
                        bandwidth: event.args["bytes_per_second"].as_f64(),
                    });
                }
                (Some(_), None) => {}
            }
        }
        Ok(trace)
    }

    pub(super) fn select(
        &self,
        is_wanted: impl Fn(&Subject) -> bool,
    ) -> impl Iterator<Item = &Activity> {
        self.activities
            .iter()
            .filter(move |activity| is_wanted(&activity.subject))
    }

    /// When any of those was under way.
    pub(super) fn periods(&self, is_wanted: impl Fn(&Subject) -> bool) -> Periods {
        self.select(is_wanted)
            .flat_map(|activity| activity.spans.iter().copied())
            .collect()
    }

    pub(super) fn is_on_device(&self, subject: &Subject) -> bool {
        self.processors[subject.processor].is_device()
    }
}
