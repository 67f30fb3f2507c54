//! The page. It has no script, and loads nothing.

use super::advice::advise;
use super::analysis::Analysis;
use super::chart;
use super::html::{Html, bytes, count, percent, seconds};
use super::trace::Trace;

const MOST_GAPS: usize = 5;

const HEAD: &str = r#"<!doctype html><html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
:root { color-scheme: light dark; --faint: #8882; --dim: #777 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 22px; overflow-wrap: anywhere } h2 { font-size: 17px; margin: 24px 0 8px }
code { background: var(--faint); padding: 0 3px; border-radius: 3px }
.figures { display: flex; flex-wrap: wrap; gap: 10px }
.figures div { flex: 1 0 150px; background: var(--faint); border-radius: 6px; padding: 8px 12px }
.figures b { display: block; font-size: 22px }
li { margin: 4px 0; overflow-wrap: anywhere } li small { display: block }
small, .note { color: var(--dim); font-size: 13px }
.table { overflow-x: auto } table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: right; padding: 3px 8px; border-bottom: 1px solid var(--faint); white-space: nowrap }
th:nth-child(-n+2), td:nth-child(-n+2) { text-align: left }
svg { width: 100% } text { font-size: 12px; fill: currentColor } rect { fill: var(--colour) }
.key { font-size: 13px; margin-right: 14px; white-space: nowrap }
.key::before { content: ""; display: inline-block; width: 10px; height: 10px; margin-right: 4px; background: var(--colour) }
.lane { --colour: var(--faint) } .kernel { --colour: #2a9d5c } .up { --colour: #2f7ed8 } .down { --colour: #e8871e }
.across { --colour: #17b5c4 } .idle { --colour: #f3b3b3 } .call { --colour: #8a94a3 } .stage { --colour: #c9b8e8 }
.set-up { --colour: #8c5a3c }
</style>"#;

/// What the trace does not know.
pub(super) struct Run {
    pub(super) command: String,
    pub(super) failure: Option<String>,
    /// Each GPU's number in CUDA, and its joules.
    pub(super) energy: Vec<(usize, f64)>,
}

pub(super) fn render(run: &Run, analysis: &Analysis, trace: &Trace) -> String {
    let title = || Html::text(format_args!("Profile of {}", run.command));
    let failure = (run.failure.iter())
        .map(|how| Html::text(format_args!("The program failed: {how}.")).within("p", &[]));
    let parts = [
        Html::literal(HEAD),
        title().within("title", &[]),
        title().within("h1", &[]),
        failure.collect(),
        figures(run, analysis),
        section("Advice", advice(analysis)),
        section("Timeline", timelines(analysis, trace)),
        section("Loops", loops(analysis)),
        section("Processors", processors(analysis)),
        section("Idle gaps", gaps(analysis)),
        section("Arrays", arrays(analysis)),
    ];
    format!("{}</html>\n", Html::from_iter(parts))
}

fn section(title: &str, body: Html) -> Html {
    Html::from_iter([Html::text(title).within("h2", &[]), body])
}

fn note(text: &str) -> Html {
    Html::prose(text).within("p", &[("class", &"note")])
}

fn table<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Html {
    let row = |cells: [String; N], tag| {
        Html::from_iter(cells.map(|cell| Html::text(cell).within(tag, &[]))).within("tr", &[])
    };
    let mut rows = rows.map(|cells| row(cells, "td")).peekable();
    if rows.peek().is_none() {
        return note("None.");
    }
    let all = Html::from_iter(
        [row(heading.map(String::from), "th")]
            .into_iter()
            .chain(rows),
    );
    all.within("table", &[])
        .within("div", &[("class", &"table")])
}

fn figures(run: &Run, analysis: &Analysis) -> Html {
    let share = |time: f64| percent(time / analysis.time);
    let mut figures = vec![
        (seconds(analysis.time), String::from("from start to exit")),
        (
            share(analysis.serial),
            String::from("serial: outside parallel loops and copies"),
        ),
        (
            share(analysis.set_up),
            String::from("starting devices and loading kernels"),
        ),
        (
            format!("{:.2}×", analysis.most_from_a_faster_gpu()),
            String::from("at most from a faster GPU, by Amdahl's law"),
        ),
    ];
    let energy = |(gpu, joules): &(usize, f64)| {
        (
            format!("{joules:.0} J"),
            format!(
                "used by all of GPU {gpu}, {:.0} W on average",
                joules / analysis.time
            ),
        )
    };
    figures.extend(run.energy.iter().map(energy));
    let figure = |(value, meaning)| {
        Html::from_iter([
            Html::text(value).within("b", &[]),
            Html::text(meaning).within("small", &[]),
        ])
        .within("div", &[])
    };
    Html::from_iter(figures.into_iter().map(figure)).within("div", &[("class", &"figures")])
}

fn advice(analysis: &Analysis) -> Html {
    let all = advise(analysis);
    if all.is_empty() {
        return note("Nothing stands out.");
    }
    let items = all.iter().map(|advice| {
        [
            Html::prose(&advice.finding),
            Html::prose(advice.remedy).within("small", &[]),
        ]
    });
    Html::from_iter(items.map(|item| Html::from_iter(item).within("li", &[]))).within("ul", &[])
}

fn timelines(analysis: &Analysis, trace: &Trace) -> Html {
    let key = |(class, meaning)| {
        [
            Html::text(meaning).within("span", &[("class", &format_args!("key {class}"))]),
            Html::text(" "),
        ]
    };
    let mut parts = vec![
        chart::LEGEND
            .into_iter()
            .flat_map(key)
            .collect::<Html>()
            .within("p", &[]),
        chart::timeline(trace, [0.0, analysis.time]),
    ];
    if let Some(window) =
        chart::close_up(trace).filter(|window| window[1] - window[0] < analysis.time / 2.0)
    {
        parts.push(note(&format!(
            "A closer look, from {} on. Point at a bar for its line and its time.",
            seconds(window[0].max(0.0))
        )));
        parts.push(chart::timeline(trace, window));
    }
    parts.into_iter().collect()
}

fn loops(analysis: &Analysis) -> Html {
    let rows = analysis.loops.iter().map(|row| {
        let or_none = |text: Option<String>| text.unwrap_or(String::from("-"));
        [
            format!("{} ({})", row.about.name, row.about.place),
            row.about.devices.join(", "),
            count(row.about.calls),
            seconds(row.time),
            percent(row.time / analysis.time),
            bytes(row.bytes),
            or_none(
                row.speed()
                    .map(|speed| format!("{}/s", bytes(speed as u64))),
            ),
            or_none(
                row.speed()
                    .zip(row.bandwidth)
                    .map(|(speed, most)| percent(speed / most)),
            ),
            bytes(row.copied),
        ]
    });
    let heading = [
        "loop",
        "ran on",
        "calls",
        "time",
        "of the run",
        "bytes",
        "speed",
        "of the card's",
        "copied",
    ];
    let caveat = "Bytes are those that a call may read or write, each once. The cache can make a loop faster than the \
                  card's memory. Of fused loops, the first has the time and the bytes of all.";
    Html::from_iter([table(heading, rows), note(caveat)])
}

fn processors(analysis: &Analysis) -> Html {
    let rows = analysis.processors.iter().map(|usage| {
        let [kernels, copies, busy] = [usage.kernels, usage.copies, usage.busy].map(seconds);
        [
            usage.name.clone(),
            usage.model.clone().unwrap_or_default(),
            kernels,
            copies,
            busy,
            percent(usage.busy / analysis.time),
        ]
    });
    table(
        [
            "processor",
            "model",
            "computing",
            "in copies",
            "busy",
            "of the run",
        ],
        rows,
    )
}

fn gaps(analysis: &Analysis) -> Html {
    let rows = analysis.gaps.iter().take(MOST_GAPS).map(|gap| {
        [
            gap.device.clone(),
            gap.before.clone(),
            count(gap.count),
            seconds(gap.time),
            seconds(gap.longest),
        ]
    });
    table(["device", "waited for", "times", "in all", "longest"], rows)
}

fn arrays(analysis: &Analysis) -> Html {
    let rows = analysis.arrays.iter().map(|array| {
        let lines = Vec::from_iter(
            array
                .downloads
                .iter()
                .map(|download| download.place.to_string()),
        );
        [
            format!("{} ({})", array.name, array.place),
            lines.join(", "),
            bytes(array.bytes_to_device),
            bytes(array.bytes_to_host),
        ]
    });
    table(
        ["array", "came back for", "to devices", "to the host"],
        rows,
    )
}

#[cfg(test)]
mod tests {
    use super::super::analysis::tests::sample;
    use super::*;
    use std::process::Command;

    const HOSTILE: &str = "</title></svg>\"'><img src=x onerror=alert(1)><script>&amp;";

    /// The page as a browser has understood it. `HETACC_BROWSER` names a Chromium.
    fn in_browser(page: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("page.html");
        std::fs::write(&path, page).unwrap();
        let mut browser = Command::new(std::env::var_os("HETACC_BROWSER")?);
        browser.args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--dump-dom",
        ]);
        browser.args([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
        ]);
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&path.metadata().unwrap()) == 0 {
            // Chromium has no sandbox for root.
            browser.arg("--no-sandbox");
        }
        browser.arg(format!(
            "--user-data-dir={}",
            folder.path().join("user").display()
        ));
        Some(String::from_utf8(browser.arg(path).output().unwrap().stdout).unwrap())
    }

    #[test]
    fn names_and_paths_stay_text() {
        let page = |name: &str| {
            let (trace, analysis) = sample(name);
            let run = Run {
                command: name.into(),
                failure: Some(name.into()),
                energy: vec![(0, 2500.0)],
            };
            render(&run, &analysis, &trace)
        };
        let tags = |page: &str| {
            Vec::from_iter(
                page.split('<')
                    .map(|tag| tag.split([' ', '>']).next().map(String::from)),
            )
        };
        let plain = page("plain");
        let hostile = page(HOSTILE);
        assert_eq!(tags(&hostile), tags(&plain));
        let Some((plain, hostile)) = in_browser(&plain).zip(in_browser(&hostile)) else {
            return eprintln!("HETACC_BROWSER is not set: the browser is SKIPPED");
        };
        assert_eq!(tags(&hostile), tags(&plain));
        assert!(hostile.contains("<td>&lt;/title&gt;&lt;/svg&gt;\"'&gt;&lt;img src=x onerror=alert(1)&gt;&lt;script&gt;&amp;amp;</td>"));
        for expected in [
            "<b>1.67×</b>",
            "<b>2500 J</b>",
            "<td>25%</td>",
            "<rect class=\"idle\"",
            "came back 1,000 times",
        ] {
            assert!(plain.contains(expected), "no {expected} in {plain}");
        }
    }
}
