//! Where cargo keeps what it knows of each unit that it has built.
//!
//! This is no interface of cargo's, and it has changed before. Below a profile's folder, such as
//! `target/debug`:
//!
//! | | Up to Rust 1.99 | From 1.100 |
//! | --- | --- | --- |
//! | Compiled files | `deps/` | `build/PACKAGE/HASH/out/` |
//! | Fingerprint | `.fingerprint/PACKAGE-HASH/` | `build/PACKAGE/HASH/fingerprint/` |
//! | A build script's output | `build/PACKAGE-HASH/output` | `build/PACKAGE/HASH/run/stdout` |

use std::env::consts::{DLL_EXTENSION, DLL_PREFIX};
use std::fs;
use std::path::{Path, PathBuf};

use nvptx_builder::children;

const LIBRARY: &str = "lib-";
const BUILD_SCRIPT_RUN: &str = "run-build-script-";

/// A profile's folder, such as `target/debug`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ProfileFolder {
    /// It has a folder for each kind of file.
    ByKind(PathBuf),
    /// It has a folder for each unit.
    ByUnit(PathBuf),
}

/// A library, or a run of a build script.
#[derive(Clone, Debug)]
pub(super) struct Unit {
    /// The file that holds its fingerprint's hash. Cargo empties it while it builds the unit.
    record: PathBuf,
    hash: String,
    compiled: PathBuf,
    script_output: PathBuf,
}

impl ProfileFolder {
    /// The one that this folder of compiled files is in.
    pub(super) fn around(compiled: &Path) -> Option<ProfileFolder> {
        let above = |levels| compiled.ancestors().nth(levels).map(Path::to_owned);
        match file_name(compiled) {
            "deps" => above(1).map(ProfileFolder::ByKind),
            "out" if file_name(&above(3)?) == "build" => above(4).map(ProfileFolder::ByUnit),
            _ => None,
        }
    }

    pub(super) fn path(&self) -> &Path {
        let (ProfileFolder::ByKind(path) | ProfileFolder::ByUnit(path)) = self;
        path
    }

    /// Those that cargo has finished at least once.
    pub(super) fn units(&self) -> Vec<Unit> {
        match self {
            ProfileFolder::ByKind(profile) => children(&profile.join(".fingerprint"))
                .flat_map(|folder| self.units_in(&folder))
                .collect(),
            ProfileFolder::ByUnit(profile) => children(&profile.join("build"))
                .flat_map(|package| children(&package))
                .flat_map(|unit| self.units_in(&unit.join("fingerprint")))
                .collect(),
        }
    }

    /// The unit that has built this library, or is building it.
    pub(super) fn unit_of(&self, artifact: &Path) -> Option<Unit> {
        let record = format!("{LIBRARY}{}", crate_name(artifact));
        let ProfileFolder::ByKind(profile) = self else {
            let folder = artifact.parent()?.with_file_name("fingerprint");
            return folder.is_dir().then(|| self.unit(folder.join(record)));
        };
        let mut folders = children(&profile.join(".fingerprint"));
        let folder = match stem(artifact).split_once('-') {
            Some((_, hash)) => folders.find(|folder| file_name(folder).ends_with(hash)),
            // A library that is also a `cdylib` has no hash in its name, so each build replaces the last.
            None => folders
                .filter_map(|folder| {
                    let built = fs::metadata(folder.join(&record)).ok()?.modified().ok()?;
                    Some((built, folder))
                })
                .max()
                .map(|(_, folder)| folder),
        };
        Some(self.unit(folder?.join(record)))
    }

    fn units_in(&self, fingerprint: &Path) -> Vec<Unit> {
        let is_record = |file: &PathBuf| {
            let name = file_name(file);
            file.extension().is_none()
                && (name.starts_with(LIBRARY) || name.starts_with(BUILD_SCRIPT_RUN))
        };
        let records = children(fingerprint).filter(is_record);
        records.map(|record| self.unit(record)).collect()
    }

    fn unit(&self, record: PathBuf) -> Unit {
        let fingerprint = record.with_file_name("");
        match self {
            ProfileFolder::ByKind(profile) => {
                let name = file_name(&fingerprint);
                Unit {
                    hash: name.rsplit('-').next().unwrap_or(name).to_owned(),
                    compiled: profile.join("deps"),
                    script_output: profile.join("build").join(name).join("output"),
                    record,
                }
            }
            ProfileFolder::ByUnit(_) => {
                let unit = fingerprint.parent().unwrap_or(&fingerprint);
                Unit {
                    hash: file_name(unit).to_owned(),
                    compiled: unit.join("out"),
                    script_output: unit.join("run/stdout"),
                    record,
                }
            }
        }
    }
}

impl Unit {
    /// The number by which the fingerprints of its dependents name it.
    pub(super) fn fingerprint_hash(&self) -> Option<u64> {
        let hex = fs::read_to_string(&self.record).ok()?;
        u64::from_str_radix(&hex, 16).ok().map(u64::swap_bytes)
    }

    /// Its fingerprint as JSON, once cargo has finished with it.
    pub(super) fn fingerprint(&self) -> Option<Vec<u8>> {
        fs::read(&self.record)
            .ok()
            .filter(|hash| !hash.is_empty())?;
        let json = fs::read(self.record.with_extension("json")).ok();
        json.filter(|json| json.ends_with(b"}"))
    }

    /// The file with what it printed, if it is a build script's run.
    pub(super) fn script_output(&self) -> Option<&Path> {
        (file_name(&self.record).starts_with(BUILD_SCRIPT_RUN)).then_some(&self.script_output)
    }

    /// A file of the library that it has built.
    pub(super) fn artifact(&self) -> Option<PathBuf> {
        let name = file_name(&self.record)
            .strip_prefix(LIBRARY)?
            .replace('-', "_");
        let hash = &self.hash;
        let files = [
            format!("lib{name}-{hash}.rlib"),
            format!("{DLL_PREFIX}{name}-{hash}.{DLL_EXTENSION}"),
            format!("lib{name}-{hash}.rmeta"),
            format!("lib{name}.rlib"),
        ];
        let mut paths = files.into_iter().map(|file| self.compiled.join(file));
        paths.find(|path| path.exists())
    }
}

/// The name of the crate in a file such as `libnum_traits-0123abcd.rmeta`.
pub fn crate_name(artifact: &Path) -> &str {
    stem(artifact).split('-').next().unwrap_or("")
}

/// Whether the compiled file is one.
pub fn is_procedural_macro(artifact: &Path) -> bool {
    artifact
        .extension()
        .is_some_and(|extension| extension == DLL_EXTENSION)
}

/// The file in which rustc has listed what it read for a library.
pub(super) fn dep_info_of(artifact: &Path) -> PathBuf {
    artifact.with_file_name(format!("{}.d", stem(artifact)))
}

fn stem(artifact: &Path) -> &str {
    let stem = artifact
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or("");
    if cfg!(windows) && is_procedural_macro(artifact) {
        stem
    } else {
        stem.strip_prefix("lib").unwrap_or(stem)
    }
}

pub(super) fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("")
}
