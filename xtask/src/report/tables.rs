//! A run as Markdown.

use super::{BASELINES, Run, Tool, fastest, seconds};
use crate::workspace::elements;
use serde_json::Value;
use std::time::Duration;

/// The end of each case's name, and its column.
const VARIANTS: [(&str, &str); 5] = [
    ("f32", "Speed"),
    ("f64", "In `f64`"),
    ("odd", "Odd size"),
    ("offset", "Unaligned"),
    ("cpu", "CPU, against `rayon`"),
];

pub(super) fn markdown(run: &Run) -> String {
    let copy = run.case("copy");
    let time = fastest(copy, BASELINES).and_then(seconds);
    let ceiling = copy["bytes"]
        .as_f64()
        .zip(time)
        .map(|(bytes, time)| bytes / time / 1e9);
    format!(
        "{}, {} CPU threads.{} Times are in ms. Speed is the fastest baseline's time over \
         hetacc's, and is bold where it misses its target.\n\n\
         ![Each tool's speed on each loop](performance.svg)\n\n{}\n{}\n{}",
        text(&run.json["card"]),
        run.json["cpu_threads"],
        ceiling.map_or(String::new(), |rate| format!(
            " A copy on the card moves {rate:.0} GB/s."
        )),
        loops(run),
        means(run),
        others(run),
    )
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn table(rows: Vec<Vec<String>>) -> String {
    let mut lines: Vec<_> = rows
        .iter()
        .map(|row| format!("| {} |\n", row.join(" | ")))
        .collect();
    lines.insert(1, "| --- ".repeat(rows[0].len()) + "|\n");
    lines.concat()
}

fn speed(case: &Value) -> String {
    match case["speed"].as_f64() {
        Some(speed) if case["target_met"] == false => format!("**{speed:.2}**"),
        Some(speed) => format!("{speed:.2}"),
        None => text(&case["status"]),
    }
}

fn loops(run: &Run) -> String {
    let names = run.tools.iter().map(|tool| tool.name);
    let heading = ["Loop", "Size"]
        .into_iter()
        .chain(names)
        .chain(VARIANTS.map(|(_, title)| title));
    let mut rows = vec![heading.map(String::from).collect()];
    for (number, name) in run.loops.iter().enumerate() {
        let cases = VARIANTS.map(|(variant, _)| run.case(&format!("{name}/{variant}")));
        let mut times: Vec<_> = (run.tools.iter())
            .map(|tool| {
                tool.seconds[number].map_or(String::new(), |time| format!("{:.3}", time * 1e3))
            })
            .collect();
        if let Some(side) =
            fastest(cases[0], &["tuned", "library"]).filter(|side| side["kind"] == "library")
        {
            times[2] += &format!(" ({})", text(&side["label"]));
        }
        rows.push(
            [
                vec![name.clone(), text(&cases[0]["size"])],
                times,
                cases.map(speed).into(),
            ]
            .concat(),
        );
    }
    let mut count = |title: &str, of_line: fn(&String) -> usize| {
        let mut row = vec![title.to_owned(), String::new()];
        let total = |tool: &Tool| tool.lines.iter().map(of_line).sum::<usize>().to_string();
        row.extend(
            run.tools
                .iter()
                .map(total)
                .chain(VARIANTS.map(|_| String::new())),
        );
        rows.push(row);
    };
    count("Lines of code", |_| 1);
    // The languages' formatters break lines at different lengths.
    count("Characters, without spaces", |line| {
        line.split_whitespace().map(str::len).sum()
    });
    table(rows)
}

fn means(run: &Run) -> String {
    let line = |group: &Value| {
        let [mean, lowest] =
            ["geometric_mean", "lowest"].map(|key| group[key].as_f64().unwrap_or(f64::NAN));
        let target = group["target"]
            .as_f64()
            .map(|least| format!(" (target {least:.2})"));
        format!(
            "- `{}`: geometric mean {mean:.3}{}, lowest {lowest:.2}.\n",
            text(&group["group"]),
            target.unwrap_or_default()
        )
    };
    elements(&run.json["groups"]).map(line).collect()
}

fn others(run: &Run) -> String {
    let is_above = |name: &str| {
        name.split_once('/').is_some_and(|(base, variant)| {
            run.loops.iter().any(|known| known == base)
                && VARIANTS.iter().any(|(known, _)| *known == variant)
        })
    };
    let time = |side: &Value| {
        seconds(side).map_or(String::new(), |time| {
            format!("{:.2?}", Duration::from_secs_f64(time))
        })
    };
    let heading = [
        "Case", "Size", "Against", "hetacc", "Baseline", "Speed", "Target", "Note",
    ];
    let mut rows = vec![heading.map(String::from).into()];
    for case in elements(&run.json["cases"]).filter(|case| !is_above(&text(&case["name"]))) {
        let baseline = fastest(case, BASELINES).unwrap_or(&Value::Null);
        rows.push(vec![
            text(&case["name"]),
            text(&case["size"]),
            text(&baseline["label"]),
            time(&case["hetacc"]),
            time(baseline),
            speed(case),
            target(&case["target"]).unwrap_or_default(),
            text(&case["note"]),
        ]);
    }
    table(rows)
}

fn target(target: &Value) -> Option<String> {
    let number = |key: &str| target[key].as_f64();
    (number("least_speed").map(|least| format!("{least:.2}")))
        .or(number("most_extra_seconds")
            .map(|most| format!("{:?} more", Duration::from_secs_f64(most))))
        .or(number("most_growth_bytes")
            .map(|most| format!("grows by {} KiB at most", most / 1024.0)))
}
