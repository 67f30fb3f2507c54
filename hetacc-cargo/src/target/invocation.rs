//! The command that started the build: which cargo runs, where, and with what configuration.
//!
//! rustc is told none of this, yet `--config` and the current folder decide each dependency's profile.

use std::path::{Path, PathBuf};
use std::{env, fs};

use nvptx_builder::{Error, children};
use toml::{Table, Value};

use super::layout::file_name;
use super::manifest::{read_toml, value_at};

/// Options of cargo's that may come before its subcommand, and have a value.
const GLOBAL_OPTIONS: [&str; 4] = ["--config", "--color", "-C", "-Z"];

#[derive(Clone, Debug)]
pub(super) struct Invocation {
    pub(super) folder: PathBuf,
    /// Without the program, and without what follows `--`.
    arguments: Vec<String>,
}

/// Cargo's configuration. The environment overrides the files, and is overridden by `--config`.
#[derive(Default)]
pub(super) struct Configuration {
    pub(super) files: Table,
    pub(super) options: Table,
}

impl Invocation {
    pub(super) fn new(folder: &Path, arguments: impl IntoIterator<Item = String>) -> Invocation {
        Invocation {
            folder: folder.to_owned(),
            arguments: arguments
                .into_iter()
                .take_while(|word| word != "--")
                .collect(),
        }
    }

    /// The cargo that builds in this profile's folder. It holds the folder's locks, and need not be an
    /// ancestor of this process: sccache starts rustc from its server. On a file system without
    /// locks, this is each one that has them open.
    ///
    /// Only Linux shows this.
    pub(super) fn building_in(profile: &Path) -> Vec<Invocation> {
        let profile = profile
            .canonicalize()
            .unwrap_or_else(|_| profile.to_owned());
        let mut found: Vec<_> = (children(Path::new("/proc")))
            .filter_map(|process| Some((holds_locks(&process, &profile)?, process)))
            .collect();
        let is_any_held = found.iter().any(|(holds, _)| *holds);
        found.retain(|(holds, _)| *holds == is_any_held);
        let read = |(_, process): &(bool, PathBuf)| {
            let line = fs::read(process.join("cmdline")).ok()?;
            let line = String::from_utf8_lossy(&line);
            let arguments = line.split_terminator('\0').skip(1).map(str::to_owned);
            Some(Invocation::new(
                &fs::read_link(process.join("cwd")).ok()?,
                arguments,
            ))
        };
        found.iter().filter_map(read).collect()
    }

    /// The same with an alias of the user's spelled out.
    pub(super) fn without_alias(mut self) -> Result<Invocation, Error> {
        let mut aliases = self.configuration()?.files.remove("alias");
        while let Some(at) = self.subcommand_position()
            && let Some(aliases) = aliases.as_mut().and_then(Value::as_table_mut)
            && let Some(alias) = aliases.remove(&self.arguments[at])
        {
            let words: Vec<&str> = match &alias {
                Value::Array(words) => words.iter().filter_map(Value::as_str).collect(),
                line => line
                    .as_str()
                    .unwrap_or_default()
                    .split_whitespace()
                    .collect(),
            };
            (self.arguments).splice(at..=at, words.into_iter().map(str::to_owned));
        }
        Ok(Invocation::new(&self.folder, self.arguments))
    }

    pub(super) fn subcommand(&self) -> Option<&str> {
        Some(&self.arguments[self.subcommand_position()?])
    }

    fn subcommand_position(&self) -> Option<usize> {
        (0..self.arguments.len()).find(|&at| {
            let is_value = at > 0 && GLOBAL_OPTIONS.contains(&self.arguments[at - 1].as_str());
            !is_value && !self.arguments[at].starts_with(['-', '+'])
        })
    }

    /// The words that are no options, though some are an option's value.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        (self.arguments.iter().map(String::as_str)).filter(|word| !word.starts_with('-'))
    }

    pub(super) fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.arguments
            .iter()
            .enumerate()
            .filter_map(move |(at, word)| match word.strip_prefix(option)? {
                "" => self.arguments.get(at + 1).map(String::as_str),
                attached => attached.strip_prefix('='),
            })
    }

    pub(super) fn configuration(&self) -> Result<Configuration, Error> {
        // `cargo install` ignores the current folder's, and takes that of `--path`.
        let start = match self.subcommand() {
            Some("install") => self.values("--path").next(),
            _ => Some(""),
        };
        let start = start.and_then(|start| self.folder.join(start).canonicalize().ok());
        let nearest_first = start.iter().flat_map(|start| start.ancestors());
        let mut folders: Vec<_> = nearest_first.map(|folder| folder.join(".cargo")).collect();
        folders.extend(cargo_home().filter(|home| !folders.contains(home)));
        let mut configuration = Configuration::default();
        for folder in folders.iter().rev() {
            let mut files = ["config", "config.toml"]
                .into_iter()
                .map(|name| folder.join(name));
            if let Some(file) = files.find(|file| file.is_file()) {
                merge(
                    &mut configuration.files,
                    with_includes(read_toml(&file)?, folder)?,
                );
            }
        }
        for option in self.values("--config") {
            let file = self.folder.join(option);
            let table = if file.is_file() {
                with_includes(read_toml(&file)?, &file.with_file_name(""))?
            } else {
                let unreadable = |error| Error::Invalid(format!("`--config {option}`: {error}"));
                with_includes(option.parse().map_err(unreadable)?, &self.folder)?
            };
            merge(&mut configuration.options, table);
        }
        Ok(configuration)
    }
}

/// If the process is a cargo with a profile's locks open, whether it has got them all.
fn holds_locks(process: &Path, profile: &Path) -> Option<bool> {
    fs::read(process.join("comm"))
        .ok()
        .filter(|name| name == b"cargo\n")?;
    let is_lock = |descriptor: &PathBuf| {
        fs::read_link(descriptor)
            .is_ok_and(|file| file.parent() == Some(profile) && file_name(&file).ends_with("-lock"))
    };
    let is_held = |descriptor: PathBuf| {
        let state = fs::read_to_string(process.join("fdinfo").join(file_name(&descriptor)));
        state.is_ok_and(|state| state.contains("\nlock:"))
    };
    let locks = children(&process.join("fd")).filter(is_lock);
    locks.map(is_held).reduce(|all, held| all && held)
}

pub(super) fn cargo_home() -> Option<PathBuf> {
    let named = hetacc_settings::text("CARGO_HOME").map(PathBuf::from);
    named.or_else(|| Some(env::home_dir()?.join(".cargo")))
}

/// A table of configuration on top of the files that it includes. Cargo has refused any cycle.
fn with_includes(table: Table, folder: &Path) -> Result<Table, Error> {
    let mut merged = Table::new();
    let includes = value_at(&table, &["include"]).and_then(Value::as_array);
    for include in includes.into_iter().flatten() {
        let path = include.get("path").unwrap_or(include).as_str();
        // A missing file was optional, or cargo would have stopped.
        if let Some(file) = path
            .map(|path| folder.join(path))
            .filter(|file| file.is_file())
        {
            merge(
                &mut merged,
                with_includes(read_toml(&file)?, &file.with_file_name(""))?,
            );
        }
    }
    merge(&mut merged, table);
    Ok(merged)
}

/// Puts `above` on top of `below`, key by key.
pub(super) fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => merge(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}
