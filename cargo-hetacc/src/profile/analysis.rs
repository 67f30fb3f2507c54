//! The page's figures. Times are in seconds.

use super::report::{self, Report};
use super::trace::{CPU, HOST, Kind, Subject, Trace};
use hetacc_runtime::model::speed_up;
use std::collections::BTreeMap;

pub(super) struct Analysis {
    pub(super) time: f64,
    /// Starting devices and loading kernels.
    pub(super) set_up: f64,
    /// When no loop ran in parallel, and no device worked.
    pub(super) serial: f64,
    /// When some device ran a kernel, and the CPU no loop, stage or task.
    pub(super) in_kernels: f64,
    pub(super) processors: Vec<Usage>,
    /// The longest first.
    pub(super) loops: Vec<Loop>,
    pub(super) gaps: Vec<Gaps>,
    pub(super) arrays: Vec<report::Array>,
}

pub(super) struct Usage {
    pub(super) name: String,
    pub(super) model: Option<String>,
    pub(super) kernels: f64,
    pub(super) copies: f64,
    pub(super) busy: f64,
}

pub(super) struct Loop {
    pub(super) about: report::Loop,
    /// When its iterations ran anywhere, and when copies for it did.
    pub(super) time: f64,
    pub(super) copy_time: f64,
    /// The part of that time in which it ran as it is written.
    pub(super) serial_time: f64,
    /// What it read and wrote, and what was copied for it.
    pub(super) bytes: u64,
    pub(super) copied: u64,
    /// The bytes a second of its devices' memory, if it ran only on those that tell.
    pub(super) bandwidth: Option<f64>,
}

/// The times when one device was idle, and then went on with one thing.
pub(super) struct Gaps {
    pub(super) device: String,
    pub(super) before: String,
    pub(super) count: u64,
    pub(super) time: f64,
    pub(super) longest: f64,
}

impl Analysis {
    pub(super) fn of(trace: &Trace, report: Report, time: f64) -> Analysis {
        let is_set_up = |subject: &Subject| matches!(subject.kind, Kind::Start | Kind::Load);
        let is_parallel =
            |subject: &Subject| subject.kind == Kind::Kernel || trace.is_on_device(subject);
        let is_hetaccs = |subject: &Subject| {
            is_parallel(subject)
                || is_set_up(subject)
                || matches!(subject.kind, Kind::Loop | Kind::Send | Kind::Fetch)
        };
        let is_on_cpu = |subject: &Subject| trace.processors[subject.processor].name == CPU;
        let is_kernel = |subject: &Subject| subject.kind == Kind::Kernel;
        let mut loops =
            Vec::from_iter(report.loops.into_iter().map(|about| Loop::of(trace, about)));
        loops.sort_by(|a, b| b.time.total_cmp(&a.time));
        let processors =
            (0..trace.processors.len()).filter(|&index| trace.processors[index].name != HOST);
        let devices = processors
            .clone()
            .filter(|&index| trace.processors[index].is_device());
        let mut gaps = Vec::from_iter(devices.flat_map(|device| gaps(trace, device)));
        gaps.sort_by(|a, b| b.time.total_cmp(&a.time));
        Analysis {
            time,
            set_up: trace.periods(is_set_up).length(),
            serial: (time - trace.periods(is_hetaccs).length()).max(0.0),
            in_kernels: trace
                .periods(|subject| is_on_cpu(subject) || is_kernel(subject))
                .length()
                - trace.periods(is_on_cpu).length(),
            processors: processors.map(|index| Usage::of(trace, index)).collect(),
            arrays: report.arrays,
            loops,
            gaps,
        }
    }

    /// By Amdahl's law, what kernels that took no time would give.
    pub(super) fn most_from_a_faster_gpu(&self) -> f64 {
        speed_up((1.0 - self.in_kernels / self.time).max(0.0), f64::INFINITY)
    }
}

impl Usage {
    fn of(trace: &Trace, processor: usize) -> Usage {
        let time = |is_wanted: fn(Kind) -> bool| {
            trace
                .periods(|subject| subject.processor == processor && is_wanted(subject.kind))
                .length()
        };
        let about = &trace.processors[processor];
        Usage {
            name: about.name.clone(),
            model: about.model.clone(),
            kernels: time(|kind| !kind.is_copy()),
            copies: time(Kind::is_copy),
            busy: time(|_| true),
        }
    }
}

impl Loop {
    fn of(trace: &Trace, about: report::Loop) -> Loop {
        let at = Some(about.place.to_string());
        let is_its = |subject: &Subject, is_wanted: fn(Kind) -> bool| {
            subject.at == at && is_wanted(subject.kind)
        };
        let time = |is_wanted| trace.periods(|subject| is_its(subject, is_wanted)).length();
        let bytes = |is_wanted| {
            trace
                .select(|subject| is_its(subject, is_wanted))
                .map(|activity| activity.bytes)
                .sum()
        };
        // Logical devices share the memory of their GPU.
        let card = |name: &String| {
            let found = trace
                .processors
                .iter()
                .find(|processor| processor.name == *name)?;
            Some((name.split('.').next()?.to_owned(), found.bandwidth?))
        };
        let cards: Option<BTreeMap<_, _>> = about.devices.iter().map(card).collect();
        Loop {
            time: time(|kind| matches!(kind, Kind::Kernel | Kind::Serial)),
            copy_time: time(Kind::is_copy),
            serial_time: time(|kind| kind == Kind::Serial),
            bytes: bytes(|kind| kind == Kind::Loop),
            copied: bytes(Kind::is_copy),
            bandwidth: cards.map(|cards| cards.values().sum()),
            about,
        }
    }

    /// Unless it has no time of its own, as one that was fused with the loop before it.
    pub(super) fn speed(&self) -> Option<f64> {
        (self.time > 0.0 && self.bytes != 0).then(|| self.bytes as f64 / self.time)
    }
}

fn gaps(trace: &Trace, device: usize) -> Vec<Gaps> {
    let activities = trace.select(|subject| subject.processor == device);
    let mut spans = Vec::from_iter(activities.flat_map(|activity| {
        activity
            .spans
            .iter()
            .map(|span| (span, &activity.subject.title))
    }));
    spans.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
    let mut all = BTreeMap::new();
    let mut busy_until = None::<f64>;
    for (&[start, end], title) in spans {
        if let Some(length) = busy_until
            .map(|until| start - until)
            .filter(|&length| length > 0.0)
        {
            let gaps = all.entry(title).or_insert_with(|| Gaps {
                device: trace.processors[device].name.clone(),
                before: title.clone(),
                count: 0,
                time: 0.0,
                longest: 0.0,
            });
            (gaps.count, gaps.time, gaps.longest) =
                (gaps.count + 1, gaps.time + length, gaps.longest.max(length));
        }
        busy_until = Some(busy_until.map_or(end, |until| until.max(end)));
    }
    all.into_values().collect()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::profile::trace::{Activity, Processor};
    use serde_json::json;
    use std::time::{Duration, UNIX_EPOCH};

    /// A run of 10 s. The trace starts after 1 s, the GPU takes another, and a loop then runs twice for
    /// 2 s. After each call its array takes 0.5 s to come back.
    pub(in crate::profile) fn sample(name: &str) -> (Trace, Analysis) {
        let group =
            |pid, args| json!({"ph": "M", "name": "process_name", "pid": pid, "args": args});
        let span = |pid, kind: &str, line, [start, length]: [f64; 2]| {
            let args = json!({"at": format!("{name}.rs:{line}"), "bytes": 1_000_000_000});
            json!({"name": format!("{kind} {name}"), "cat": kind, "pid": pid, "tid": 9, "ts": start * 1e6, "dur": length * 1e6, "args": args})
        };
        let mut events = vec![
            group(1, json!({"name": HOST})),
            json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": 9, "args": {"name": name}}),
            group(
                3,
                json!({"name": "gpu0", "model": name, "bytes_per_second": 2e9}),
            ),
            span(1, "start", 0, [0.0, 1.0]),
        ];
        for start in [1.0, 5.0] {
            events.extend([
                span(1, "loop", 5, [start, 0.1]),
                span(3, "kernel", 5, [start, 2.0]),
                span(3, "download", 41, [start + 2.0, 0.5]),
            ]);
        }
        let lines = String::from_iter(events.iter().map(|event| format!("{event},\n")));
        let text = format!(
            "{{\"otherData\":{{\"version\":1,\"zero_unix_microseconds\":8000000}},\"traceEvents\":[\n{lines}{{\"cut"
        );
        let trace = Trace::read(text.as_bytes(), UNIX_EPOCH + Duration::from_secs(7)).unwrap();
        let file = format!("{name}.rs");
        let report = json!({
            "version": 1,
            "loops": [{"name": name, "file": file, "line": 5, "calls": 2, "parallel": true, "devices": ["gpu0"], "unsplit": name}],
            "arrays": [{"name": name, "file": file, "line": 3, "bytes_to_device": 0, "bytes_to_host": 2_000_000_000,
                        "downloads": [{"file": file, "line": 41, "count": 1000, "bytes": 2_000_000_000}]}],
        });
        let analysis = Analysis::of(
            &trace,
            Report::read(report.to_string().as_bytes()).unwrap(),
            10.0,
        );
        (trace, analysis)
    }

    #[test]
    fn a_faster_gpu_gains_nothing_while_the_cpu_works() {
        let mut trace = sample("step").0;
        let subject = Subject {
            processor: 2,
            kind: Kind::Stage,
            ..trace.activities[0].subject.clone()
        };
        trace.processors.push(Processor {
            name: CPU.into(),
            model: None,
            bandwidth: None,
        });
        trace.activities.push(Activity {
            subject,
            spans: vec![[1.0, 7.0]],
            bytes: 0,
        });
        let found = Analysis::of(&trace, Report::default(), 10.0);
        assert_eq!((found.in_kernels, found.processors[1].busy), (1.0, 6.0));
    }

    #[test]
    fn the_figures_are_those_of_the_spans() {
        let (trace, found) = sample("step");
        assert_eq!(trace.activities[0].spans, [[1.0, 2.0]]);
        assert_eq!(
            (found.set_up, found.serial, found.in_kernels),
            (1.0, 4.0, 4.0)
        );
        assert_eq!(found.most_from_a_faster_gpu(), 1.0 / 0.6);
        let gpu = &found.processors[0];
        let step = &found.loops[0];
        let gaps = &found.gaps[0];
        assert_eq!((gpu.kernels, gpu.copies, gpu.busy), (4.0, 1.0, 5.0));
        assert_eq!(
            (step.speed(), step.bandwidth, step.copied),
            (Some(0.5e9), Some(2e9), 0)
        );
        assert_eq!(
            (&*gaps.before, gaps.count, gaps.time),
            ("kernel step", 1, 1.5)
        );
    }
}
