//! A command line of rustc's, and what it says about the meaning of the crate.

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
#[derive(Clone, Debug)]
pub(super) struct Arguments(pub(super) Vec<(String, String)>);

/// The checks that a crate is compiled with. They decide whether its code panics or goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    /// Whether `debug_assert!` is on.
    pub debug_assertions: bool,
    /// Whether integer overflow panics.
    pub overflow: bool,
}

impl Arguments {
    pub(super) fn parse(arguments: impl IntoIterator<Item = String>, folder: &Path) -> Arguments {
        Arguments(split(arguments.into_iter(), folder))
    }

    pub(super) fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(move |(name, _)| name == option);
        named.map(|(_, value)| value.as_str())
    }

    /// These options with their values, to be passed on.
    pub(super) fn named(&self, names: &[&str]) -> Vec<String> {
        let named = self
            .0
            .iter()
            .filter(|(option, _)| names.contains(&option.as_str()));
        named
            .flat_map(|(option, value)| [option.clone(), value.clone()])
            .collect()
    }

    pub(super) fn checks(&self) -> Checks {
        let debug_assertions = (self.switch("-C", "debug-assertions")).unwrap_or(!self.optimises());
        Checks {
            debug_assertions,
            overflow: self
                .switch("-C", "overflow-checks")
                .unwrap_or(debug_assertions),
        }
    }

    pub(super) fn optimises(&self) -> bool {
        self.setting("-C", "opt-level")
            .is_some_and(|level| level != "0")
    }

    /// A setting under `-C` or `-Z` that is on or off.
    pub(super) fn switch(&self, option: &str, name: &str) -> Option<bool> {
        let value = self.setting(option, name)?;
        Some(["y", "yes", "on", "true"].contains(&value))
    }

    fn setting<'a>(&'a self, option: &'a str, name: &str) -> Option<&'a str> {
        let settings = self
            .values(option)
            .map(|value| value.split_once('=').unwrap_or((value, "yes")));
        let named = settings.filter(|(setting, _)| setting.replace('_', "-") == name);
        named.map(|(_, value)| value).last()
    }
}

fn split(arguments: impl Iterator<Item = String>, folder: &Path) -> Vec<(String, String)> {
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
