//! Works out the flags that cargo's profiles give a dependency.
//!
//! `[profile.dev.package.NAME]` can give one package other checks than the rest, and cargo records
//! only a hash of the outcome. So this follows the rules of the Cargo book's "Profiles".
//!
//! Some things cannot be seen from inside rustc, such as whether a crate is built for a build script.
//! Each possibility is a [`Candidate`]. Those that contradict the current crate's real flags are
//! dropped, and the rest must agree. Otherwise the flags count as unknown.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use nvptx_builder::{Error, children};
use serde::Deserialize;
use toml::{Table, Value};

use super::invocation::{Configuration, Invocation, cargo_home, merge};
use super::layout::file_name;
use super::manifest::{MANIFEST, Manifest, fetched_folder, read_toml, value_at};

/// The keys of a profile that the environment can set, and that matter here.
const KEYS: [&str; 4] = [
    "inherits",
    "opt-level",
    "debug-assertions",
    "overflow-checks",
];

/// One way in which the running build may be configured.
pub(super) struct Candidate {
    workspace: Rc<Workspace>,
    /// With what it inherits, and with its overrides.
    profile: Table,
    is_for_build_script: bool,
    /// Whether `cargo rustc` may have given the current crate flags of its own.
    pub(super) has_extra_flags: bool,
}

#[derive(Default)]
struct Workspace {
    /// The root's `Cargo.toml`.
    manifest: Table,
    members: Vec<PathBuf>,
}

impl Candidate {
    /// All for a build in the profile folder of this name. `package` is the current crate's folder.
    pub(super) fn all(
        invocation: &Invocation,
        folder_name: &str,
        package: &Path,
    ) -> Result<Vec<Candidate>, Error> {
        let configuration = invocation.configuration()?;
        let mut candidates = Vec::new();
        for start in workspace_folders(invocation, package) {
            let workspace = Rc::new(Workspace::around(&start)?);
            for name in profile_names(invocation, folder_name) {
                let profile = inherited(&name, &workspace.manifest, &configuration);
                candidates.extend([false, true].map(|is_for_build_script| Candidate {
                    workspace: workspace.clone(),
                    profile: profile.clone(),
                    is_for_build_script,
                    has_extra_flags: invocation.subcommand() == Some("rustc"),
                }));
            }
        }
        Ok(candidates)
    }

    /// What cargo passes for a package, as far as it bears on checks and `cfg`s.
    pub(super) fn flags(&self, package: &Manifest) -> Result<Vec<String>, Error> {
        let mut profile = self.profile.clone();
        let mut apply = |path: &[&str]| merge(&mut profile, table_at(&self.profile, path));
        if self.is_for_build_script {
            apply(&["build-defaults"]);
            apply(&["build-override"]);
        }
        let folder = package
            .folder
            .canonicalize()
            .map_err(Error::at(&package.folder))?;
        if !self.workspace.members.contains(&folder) {
            apply(&["package", "*"]);
        }
        let version = package.version()?;
        for spec in table_at(&self.profile, &["package"]).keys() {
            if is_spec_of(spec, package.name(), &version) {
                apply(&["package", spec]);
            }
        }
        let is_on = |key: &str| profile.get(key).and_then(Value::as_bool) == Some(true);
        let level = match &profile["opt-level"] {
            Value::Integer(level) => level.to_string(),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        // Cargo leaves out what is the default, so a later `-O` in `RUSTFLAGS` changes that too.
        let mut flags = vec![format!("-Copt-level={level}")];
        if is_on("debug-assertions") != (level == "0") {
            flags.push(format!("-Cdebug-assertions={}", is_on("debug-assertions")));
        }
        if is_on("overflow-checks") != is_on("debug-assertions") {
            flags.push(format!("-Coverflow-checks={}", is_on("overflow-checks")));
        }
        let more = profile.get("rustflags").and_then(Value::as_array);
        flags.extend(
            more.into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(str::to_owned),
        );
        Ok(flags)
    }
}

impl Workspace {
    /// Which packages are members has many rules, so cargo is asked. That takes no lock and no network.
    fn around(folder: &Path) -> Result<Workspace, Error> {
        #[derive(Deserialize)]
        struct Metadata {
            workspace_root: PathBuf,
            packages: Vec<Member>,
        }
        #[derive(Deserialize)]
        struct Member {
            manifest_path: PathBuf,
        }

        let cargo = PathBuf::from(env::var_os("CARGO").unwrap_or("cargo".into()));
        let output = Command::new(&cargo)
            .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
            .current_dir(folder)
            .output()
            .map_err(Error::at(&cargo))?;
        let metadata: Metadata = serde_json::from_slice(&output.stdout).map_err(|_| {
            let said = String::from_utf8_lossy(&output.stderr);
            Error::Invalid(format!("`cargo metadata` failed: {}", said.trim()))
        })?;
        let members = metadata.packages.iter();
        Ok(Workspace {
            manifest: read_toml(&metadata.workspace_root.join(MANIFEST))?,
            members: members
                .flat_map(|member| member.manifest_path.with_file_name("").canonicalize())
                .collect(),
        })
    }
}

/// A folder in each workspace that may be the one that is being built.
fn workspace_folders(invocation: &Invocation, package: &Path) -> Vec<PathBuf> {
    let is_install = invocation.subcommand() == Some("install");
    let is_asked_for = env::var_os("CARGO_PRIMARY_PACKAGE").is_some();
    let named = |option| Some(invocation.folder.join(invocation.values(option).last()?));
    if is_asked_for && (is_install || fetched_folder(package).is_none()) {
        vec![package.to_owned()]
    } else if let Some(manifest) = named("--manifest-path") {
        vec![manifest.with_file_name("")]
    } else if !is_install {
        vec![invocation.folder.clone()]
    } else {
        named("--path").map_or_else(|| installed_folders(invocation), |path| vec![path])
    }
}

/// What cargo has fetched under a name that `cargo install` was given, in any version.
fn installed_folders(invocation: &Invocation) -> Vec<PathBuf> {
    let below = |path: &str| {
        let folders = cargo_home()
            .into_iter()
            .flat_map(|home| children(&home.join(path)));
        folders.collect::<Vec<_>>()
    };
    let is_named = |folder: &PathBuf, name: &str| {
        let rest = file_name(folder).strip_prefix(name);
        rest.is_some_and(|rest| rest.starts_with('-'))
    };
    let mut found: Vec<_> = match invocation.values("--git").next() {
        Some(url) => {
            let name = file_name(Path::new(url)).trim_end_matches(".git");
            let repositories = below("git/checkouts").into_iter();
            let named = repositories.filter(|folder| is_named(folder, name));
            named.flat_map(|repository| children(&repository)).collect()
        }
        None => {
            let names = || invocation.words().filter_map(|word| word.split('@').next());
            let packages = below("registry/src")
                .into_iter()
                .flat_map(|registry| children(&registry));
            packages
                .filter(|folder| names().any(|name| is_named(folder, name)))
                .collect()
        }
    };
    found.retain(|folder| folder.join(MANIFEST).is_file());
    found
}

/// `dev` and `test` share a folder, and so do `release` and `bench`.
fn profile_names(invocation: &Invocation, folder_name: &str) -> Vec<String> {
    let (plain, derived) = match folder_name {
        "debug" => ("dev", "test"),
        "release" => ("release", "bench"),
        custom => return vec![custom.to_owned()],
    };
    let names = match (
        invocation.values("--profile").last(),
        invocation.subcommand(),
    ) {
        (Some(name), _) | (None, Some(name)) if name == derived => vec![derived],
        (None, Some("t")) if derived == "test" => vec![derived],
        (None, None) => vec![plain, derived],
        _ => vec![plain],
    };
    names.into_iter().map(str::to_owned).collect()
}

/// The profile of this name on top of those that it inherits. Cargo has refused any cycle.
fn inherited(name: &str, manifest: &Table, configuration: &Configuration) -> Table {
    let mut configured = table_at(&configuration.files, &["profile", name]);
    read_environment(&mut configured, &format!("CARGO_PROFILE_{name}"));
    let mut stated = table_at(manifest, &["profile", name]);
    merge(&mut stated, configured);
    merge(
        &mut stated,
        table_at(&configuration.options, &["profile", name]),
    );
    let parent = match name {
        "test" => Some("dev"),
        "bench" => Some("release"),
        _ => None,
    };
    let mut profile = match stated.get("inherits").and_then(Value::as_str).or(parent) {
        Some(parent) => inherited(parent, manifest, configuration),
        None => defaults(name == "dev"),
    };
    merge(&mut profile, stated);
    profile
}

fn defaults(is_dev: bool) -> Table {
    let level = if is_dev { 0 } else { 3 };
    let text = format!(
        "opt-level = {level}\ndebug-assertions = {is_dev}\noverflow-checks = {is_dev}\n\
         build-defaults.opt-level = 0"
    );
    text.parse().expect("that is TOML")
}

/// Cargo reads a variable for a package only if a file of configuration has a table for it.
fn read_environment(profile: &mut Table, prefix: &str) {
    read_keys(profile, prefix);
    let build_override = profile
        .entry("build-override")
        .or_insert(Table::new().into());
    if let Value::Table(table) = build_override {
        read_keys(table, &format!("{prefix}_build-override"));
    }
    let packages = profile.get_mut("package").and_then(Value::as_table_mut);
    for (spec, settings) in packages.into_iter().flatten() {
        if let Value::Table(table) = settings {
            read_keys(table, &format!("{prefix}_package_{spec}"));
        }
    }
}

fn read_keys(table: &mut Table, prefix: &str) {
    for key in KEYS {
        let variable = format!("{prefix}_{key}").to_uppercase().replace('-', "_");
        if let Ok(text) = env::var(variable) {
            let value = text.parse().map_or(Value::String(text), Value::Boolean);
            table.insert(key.to_owned(), value);
        }
    }
}

fn table_at(table: &Table, path: &[&str]) -> Table {
    let found = value_at(table, path).and_then(Value::as_table);
    found.cloned().unwrap_or_default()
}

/// Whether a package ID specification, such as `glam`, `glam@0.30` or `URL#glam@0.30.1`, means this one.
fn is_spec_of(spec: &str, name: &str, version: &str) -> bool {
    let is_version = |text: &str| text.starts_with(|first: char| first.is_ascii_digit());
    let spec = match spec.rsplit_once('#') {
        Some((url, version)) if is_version(version) => format!("{url}@{version}"),
        Some((_, package)) => package.to_owned(),
        None => spec.to_owned(),
    };
    let last = spec.rsplit('/').next().unwrap_or(&spec);
    match last.split_once(['@', ':']) {
        Some((named, start)) => {
            let rest = version.strip_prefix(start);
            named == name
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+']))
        }
        None => last == name,
    }
}

#[cfg(test)]
mod tests;
