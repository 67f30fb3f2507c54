//! Follows each help that a refused loop gets.

use crate::project::{CHECKOUT, Project, files_under};
use serde_json::Value;
use std::fs;
use std::path::Path;

/// Each case starts with a comment that has the start of its help.
const SOURCE: &str = include_str!("sources/advice.rs");
const HELP: &str = "// help: ";

/// Each case's help, and its first line.
fn cases() -> Vec<(&'static str, u64)> {
    SOURCE
        .lines()
        .zip(1..)
        .filter_map(|(line, number)| Some((line.strip_prefix(HELP)?, number)))
        .collect()
}

#[test]
fn each_help_leads_to_a_parallel_loop_with_the_same_result() {
    let project = Project::new("advice", "2024");
    project.write("src/main.rs", &SOURCE.replace("// #[offload", "#[offload"));
    let build = project.cargo_fails("build --message-format=json", &[]);
    let messages = build
        .stdout
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["message"].take());
    let said = Vec::from_iter(messages.filter_map(|it| {
        Some((
            it["spans"][0]["line_start"].as_u64()?,
            it["message"].as_str()?.to_owned(),
        ))
    }));
    let cases = cases();
    let ends = cases
        .iter()
        .skip(1)
        .map(|(_, line)| *line)
        .chain([u64::MAX]);
    let wrong = cases.iter().zip(ends).filter_map(|(&(help, start), end)| {
        let its = Vec::from_iter(said.iter().filter(|(line, _)| (start..end).contains(line)));
        let is_right = matches!(its[..], [(_, only)] if only.contains(&format!("help: {help}")));
        (!is_right).then(|| format!("line {start} should get `{help}`, and gets {its:?}\n"))
    });
    let wrong = String::from_iter(wrong);
    assert!(wrong.is_empty(), "{wrong}");
    project.write("src/main.rs", SOURCE);
    let run = project.cargo("run", &[("HETACC_DEVICE", "emulated")]);
    assert_eq!(run.stdout.lines().count(), cases.len());
}

#[test]
fn no_recorded_help_for_a_loop_lacks_its_case() {
    let records = files_under(&Path::new(CHECKOUT).join("tests/compile_errors"));
    let records = records
        .iter()
        .filter(|file| file.extension().is_some_and(|it| it == "stderr"));
    for record in records.map(|file| fs::read_to_string(file).unwrap()) {
        for (error, help) in record.lines().zip(record.lines().skip(1)) {
            if error.starts_with("error: this loop ") && !error.contains("updates no")
                || error.contains("leaves a parallel loop")
            {
                let has_it = |(start, _): &(&str, u64)| help.contains(&format!("help: {start}"));
                assert!(cases().iter().any(has_it), "{help}");
            }
        }
    }
}
