//! The timeline as a picture. Its size does not grow with the run: what is narrower than a pixel is
//! drawn as faint as it is sparse.

use super::html::{Html, percent, seconds};
use super::periods::Periods;
use super::trace::{Activity, CPU, HOST, Kind, Trace};
use std::collections::BTreeMap;

const LABEL: f64 = 150.0;
const PLOT: f64 = 950.0;
const ROW: f64 = 22.0;
const MOST_THREADS: usize = 8;
/// A closer look shows the kernels of about so many calls.
const CLOSE_UP: usize = 24;

pub(super) const LEGEND: [(&str, &str); 8] = [
    ("kernel", "iterations"),
    ("up", "copy to a device"),
    ("down", "copy to the host"),
    ("across", "copy on or between devices"),
    ("idle", "device idle"),
    ("call", "call of a loop"),
    ("stage", "stage or task"),
    ("set-up", "start, load or serial loop"),
];

fn class(kind: Kind) -> &'static str {
    match kind {
        Kind::Kernel => "kernel",
        Kind::Upload | Kind::Send => "up",
        Kind::Download | Kind::Fetch => "down",
        Kind::Copy | Kind::Exchange => "across",
        Kind::Loop | Kind::Other => "call",
        Kind::Stage | Kind::Task => "stage",
        Kind::Start | Kind::Load | Kind::Serial => "set-up",
    }
}

struct Row<'a> {
    label: String,
    /// What is drawn first comes first.
    activities: Vec<&'a Activity>,
    idle: Periods,
}

fn rows(trace: &Trace) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for (number, processor) in trace.processors.iter().enumerate() {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for activity in trace.select(|subject| subject.processor == number) {
            let label = match &*processor.name {
                HOST => activity.subject.thread.clone(),
                CPU => String::from("cpu"),
                name if activity.subject.kind.is_copy() => format!("{name} copies"),
                name => format!("{name} kernels"),
            };
            groups.entry(label).or_default().push(activity);
        }
        let mut groups = Vec::from_iter(groups);
        let start = |all: &[&Activity]| {
            all.iter()
                .map(|activity| activity.spans[0][0])
                .fold(f64::MAX, f64::min)
        };
        groups.sort_by(|a, b| start(&a.1).total_cmp(&start(&b.1)));
        if groups.len() > MOST_THREADS {
            let others = groups
                .split_off(MOST_THREADS - 1)
                .into_iter()
                .flat_map(|group| group.1);
            groups.push((String::from("other threads"), others.collect()));
        }
        for (label, mut activities) in groups {
            activities.sort_by_key(|activity| activity.subject.kind);
            let shows_gaps = processor.is_device() && !activities[0].subject.kind.is_copy();
            let idle = trace
                .periods(|subject| shows_gaps && subject.processor == number)
                .gaps();
            rows.push(Row {
                label,
                activities,
                idle,
            });
        }
    }
    rows
}

/// A stretch in the middle of the kernels, if there are too many to tell apart in the whole.
pub(super) fn close_up(trace: &Trace) -> Option<[f64; 2]> {
    let kernels = trace.select(|subject| subject.kind == Kind::Kernel);
    let mut spans = Vec::from_iter(kernels.flat_map(|activity| &activity.spans));
    spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
    let calls: usize = trace
        .select(|subject| subject.kind == Kind::Loop)
        .map(|activity| activity.spans.len())
        .sum();
    let count = CLOSE_UP * spans.len() / calls.max(1);
    let shown = &spans[spans.len().saturating_sub(count) / 2..];
    let shown = &shown[..shown.len().min(count)];
    let start = shown.first()?[0];
    let end = shown.iter().map(|span| span[1]).fold(0.0, f64::max);
    (end > start).then(|| [start - (end - start) / 50.0, end + (end - start) / 50.0])
}

pub(super) fn timeline(trace: &Trace, window: [f64; 2]) -> Html {
    let rows = rows(trace);
    let bottom = rows.len() as f64 * ROW;
    let mut shapes = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let top = number as f64 * ROW;
        let short = String::from_iter(row.label.chars().take(20));
        let label = [
            Html::text(short),
            Html::text(&row.label).within("title", &[]),
        ];
        shapes.push(Html::from_iter(label).within("text", &[("x", &0), ("y", &(top + 14.0))]));
        shapes.push(rectangle(Html::default(), "lane", [0.0, PLOT], top, 1.0));
        shapes.extend(bars(&row.idle, "idle", "idle", window, top));
        for Activity { subject, spans, .. } in &row.activities {
            let periods = spans.iter().copied().collect();
            shapes.extend(bars(
                &periods,
                class(subject.kind),
                &subject.title,
                window,
                top,
            ));
        }
    }
    for tick in 0..=5 {
        let part = f64::from(tick) / 5.0;
        let anchor = ["start", "middle", "end"][usize::from(tick > 0) + usize::from(tick == 5)];
        let x = LABEL + part * PLOT;
        let y = bottom + 14.0;
        let time = Html::text(seconds(part * (window[1] - window[0])));
        shapes.push(time.within("text", &[("x", &x), ("y", &y), ("text-anchor", &anchor)]));
    }
    let size = format!("0 0 {} {}", LABEL + PLOT, bottom + ROW);
    Html::from_iter(shapes).within(
        "svg",
        &[
            ("viewBox", &size),
            ("role", &"img"),
            ("aria-label", &"timeline"),
        ],
    )
}

fn bars(periods: &Periods, class: &str, title: &str, [from, to]: [f64; 2], top: f64) -> Vec<Html> {
    let pixel = (to - from) / PLOT;
    let visible = periods
        .0
        .iter()
        .filter(|period| period[1] > from && period[0] < to);
    let mut merged = Vec::from_iter(visible.map(|period| [period[0].max(from), period[1].min(to)]));
    merged.dedup_by(|later, earlier| {
        let is_blurred = later[0] - earlier[1] < pixel && later[1] - later[0] < 2.0 * pixel;
        if is_blurred {
            earlier[1] = later[1];
        }
        is_blurred
    });
    let bar = |span: [f64; 2]| {
        let busy = periods.within(span);
        let length = span[1] - span[0];
        let title = match busy < 0.999 * length {
            true => format!("{title}: {} of {}", percent(busy / length), seconds(length)),
            false => format!("{title}: {}", seconds(length)),
        };
        let place = [(span[0] - from) / pixel, (length / pixel).max(1.0)];
        let density = (busy / length.max(pixel)).max(0.25);
        rectangle(
            Html::text(title).within("title", &[]),
            class,
            place,
            top,
            density,
        )
    };
    merged.into_iter().map(bar).collect()
}

fn rectangle(title: Html, class: &str, [x, width]: [f64; 2], top: f64, opacity: f64) -> Html {
    let [x, width, opacity] = [LABEL + x, width, opacity].map(|number| format!("{number:.2}"));
    let y = top + 1.0;
    let height = ROW - 3.0;
    title.within(
        "rect",
        &[
            ("class", &class),
            ("x", &x),
            ("y", &y),
            ("width", &width),
            ("height", &height),
            ("opacity", &opacity),
        ],
    )
}
