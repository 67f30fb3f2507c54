//! Splits rustc's command line into options and their values.

use std::fs;
use std::path::Path;

/// Options that stand alone. Every other one has a value.
const SWITCHES: [&str; 9] = [
    "--test",
    "-O",
    "-g",
    "-v",
    "--verbose",
    "-V",
    "--version",
    "-h",
    "--help",
];

/// The name under which the source file is listed.
pub(super) const INPUT: &str = "input";

/// `(option, value)` pairs, with `@file`s expanded and each option in one spelling.
pub(super) fn parse(
    arguments: impl Iterator<Item = String>,
    folder: &Path,
) -> Vec<(String, String)> {
    let mut arguments = arguments.flat_map(|argument| {
        match argument
            .strip_prefix('@')
            .and_then(|file| fs::read_to_string(folder.join(file)).ok())
        {
            Some(text) => text.lines().map(str::to_owned).collect(),
            None => vec![argument],
        }
    });
    let mut options = Vec::new();
    while let Some(argument) = arguments.next() {
        let (option, attached) = if SWITCHES.contains(&argument.as_str()) {
            (argument.as_str(), Some(""))
        } else if argument == "-" || !argument.starts_with('-') {
            (INPUT, Some(argument.as_str()))
        } else if argument.starts_with("--") {
            argument
                .split_once('=')
                .map_or((argument.as_str(), None), |(option, value)| {
                    (option, Some(value))
                })
        } else {
            let (option, value) = argument.split_at_checked(2).unwrap_or((&argument, ""));
            (option, Some(value).filter(|value| !value.is_empty()))
        };
        let value = attached
            .map(str::to_owned)
            .or_else(|| arguments.next())
            .unwrap_or_default();
        let (option, value) = match option {
            "--codegen" => ("-C", value),
            "-O" => ("-C", "opt-level=3".to_owned()),
            _ => (option, value),
        };
        options.push((option.to_owned(), value));
    }
    options
}
