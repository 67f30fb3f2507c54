//! Finds how cargo compiled a dependency, from what it left in the target folder.
//!
//! `cargo metadata` would need the network or a lock that the running cargo may hold, and it does
//! not know what build scripts printed. rustc's `.d` file names the sources, and cargo's
//! fingerprint names the features, the dependencies and the build script's run.

use std::cell::RefCell;
use std::collections::HashMap;
use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use nvptx_builder::{DepInfo, Error, children};
use serde::Deserialize;

use super::{HostBuild, Purpose};

/// With pipelining, a crate starts before its dependencies have finished and been recorded.
const PIPELINE_WAIT: Duration = Duration::from_secs(120);
const BUILD_SCRIPT_RUN: &str = "run-build-script-";

/// A crate as the host compiled it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Package {
    pub(crate) name: String,
    /// As rustc was given it.
    pub(crate) root: PathBuf,
    pub(crate) edition: String,
    pub(crate) cfgs: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
    /// Its names for its dependencies, and their compiled files.
    pub(crate) externs: Vec<(String, PathBuf)>,
    /// The package's folder, if it came from a registry or from git, and so never changes.
    pub(crate) published: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Fingerprint {
    /// A JSON list, in a string.
    features: String,
    /// Package, name, whether public, fingerprint.
    deps: Vec<(u64, String, bool, u64)>,
}

/// The host's target folder.
pub(crate) struct Target<'a> {
    host: &'a HostBuild,
    /// The files that hold each fingerprint, read when first needed.
    records: RefCell<HashMap<u64, PathBuf>>,
}

/// The name of the crate in a file such as `libnum_traits-0123abcd.rmeta`.
pub(crate) fn crate_name(artifact: &Path) -> &str {
    stem(artifact).split('-').next().unwrap_or("")
}

pub(crate) fn is_procedural_macro(artifact: &Path) -> bool {
    artifact
        .extension()
        .is_some_and(|extension| extension == DLL_EXTENSION)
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

fn file_name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or("")
}

impl<'a> Target<'a> {
    pub(crate) fn new(host: &'a HostBuild) -> Self {
        Target {
            host,
            records: RefCell::default(),
        }
    }

    /// The crate that is being compiled.
    pub(crate) fn current(&self) -> Result<Package, Error> {
        let host = self.host;
        let root = host
            .root()
            .ok_or_else(|| Error::Invalid("the crate's source is not in a file".into()))?;
        Ok(Package {
            name: host.crate_name().into(),
            root: root.into(),
            edition: host.edition().into(),
            cfgs: host.crate_cfgs(),
            externs: host
                .externs()
                .map(|(name, path)| (name.into(), host.folder.join(path)))
                .collect(),
            ..Package::default()
        })
    }

    /// The folder of the package that a source file belongs to.
    pub(crate) fn package_folder(&self, source: &Path) -> Option<PathBuf> {
        let source = self.host.folder.join(source);
        source
            .ancestors()
            .find(|folder| folder.join("Cargo.toml").is_file())
            .map(Path::to_owned)
    }

    /// The root file of a dependency, and the environment that it read.
    pub(crate) fn inputs(
        &self,
        artifact: &Path,
    ) -> Result<(PathBuf, Vec<(String, String)>), Error> {
        let info = DepInfo::read(&artifact.with_file_name(format!("{}.d", stem(artifact))))?;
        let root = info
            .files
            .into_iter()
            .next()
            .ok_or_else(|| unknown(artifact))?;
        Ok((root, info.env))
    }

    /// The folder of a dependency that never changes.
    pub(crate) fn published_folder(&self, root: &Path) -> Option<PathBuf> {
        let folder = self.package_folder(root)?;
        let is_unpacked = folder.join(".cargo-checksum.json").exists()
            || folder
                .ancestors()
                .take(3)
                .any(|it| it.join(".cargo-ok").exists());
        is_unpacked.then_some(folder)
    }

    pub(crate) fn package(&self, artifact: &Path) -> Result<Package, Error> {
        let (root, env) = self.inputs(artifact)?;
        let record = record_of(artifact).ok_or_else(|| unknown(artifact))?;
        let fingerprint = self.wait_for(|| {
            fs::read(&record).ok().filter(|hash| !hash.is_empty())?;
            fs::read(record.with_extension("json"))
                .ok()
                .filter(|json| json.ends_with(b"}"))
        });
        let fingerprint =
            fingerprint.and_then(|json| serde_json::from_slice::<Fingerprint>(&json).ok());
        let fingerprint = fingerprint.ok_or_else(|| unknown(artifact))?;
        let features: Vec<String> =
            serde_json::from_str(&fingerprint.features).map_err(|_| unknown(artifact))?;
        let mut package = Package {
            name: crate_name(artifact).into(),
            edition: self
                .package_folder(&root)
                .map_or("2015".into(), |folder| edition(&folder)),
            cfgs: features
                .iter()
                .map(|feature| format!("feature=\"{feature}\""))
                .collect(),
            published: self.published_folder(&root),
            externs: Vec::new(),
            root,
            env,
        };
        for (_, name, _, hash) in fingerprint.deps {
            let record = self
                .wait_for(|| self.record_with(hash))
                .ok_or_else(|| unknown(artifact))?;
            if file_name(&record).starts_with(BUILD_SCRIPT_RUN) {
                package.cfgs.extend(build_script_cfgs(&record));
            } else {
                package
                    .externs
                    .extend(artifact_of(&record).map(|artifact| (name, artifact)));
            }
        }
        Ok(package)
    }

    fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let is_metadata =
            |(_, path): (&str, &Path)| path.extension().is_some_and(|it| it == "rmeta");
        let is_pipelined =
            self.host.purpose() == Purpose::Build && self.host.externs().any(is_metadata);
        let start = Instant::now();
        loop {
            match attempt() {
                None if is_pipelined && start.elapsed() < PIPELINE_WAIT => {
                    thread::sleep(Duration::from_millis(50))
                }
                found => return found,
            }
        }
    }

    fn record_with(&self, hash: u64) -> Option<PathBuf> {
        let mut records = self.records.borrow_mut();
        if !records.contains_key(&hash) {
            let searched = self
                .host
                .values("-L")
                .filter_map(|value| value.strip_prefix("dependency="));
            let units = searched.flat_map(|deps| {
                children(&self.host.folder.join(deps).with_file_name(".fingerprint"))
            });
            for record in units
                .flat_map(|unit| children(&unit))
                .filter(|record| record.extension().is_none())
            {
                if file_name(&record).starts_with("lib-")
                    || file_name(&record).starts_with(BUILD_SCRIPT_RUN)
                {
                    let hash = fs::read_to_string(&record)
                        .ok()
                        .and_then(|hex| u64::from_str_radix(&hex, 16).ok());
                    records.extend(hash.map(|hash| (hash.swap_bytes(), record)));
                }
            }
        }
        records.get(&hash).cloned()
    }
}

fn unknown(artifact: &Path) -> Error {
    Error::Invalid(format!(
        "cargo left no record of how it built {}",
        artifact.display()
    ))
}

/// From `deps/libname-HASH.rlib` to `.fingerprint/package-HASH/lib-name`.
fn record_of(artifact: &Path) -> Option<PathBuf> {
    let units = children(&artifact.parent()?.with_file_name(".fingerprint"));
    let mut records = units.map(|unit| unit.join(format!("lib-{}", crate_name(artifact))));
    match stem(artifact).split_once('-') {
        Some((_, hash)) => records.find(|record| {
            record
                .parent()
                .is_some_and(|unit| file_name(unit).ends_with(hash))
        }),
        // A library that is also a `cdylib` has no hash in its name.
        None => records
            .filter_map(|record| Some((fs::metadata(&record).ok()?.modified().ok()?, record)))
            .max()
            .map(|it| it.1),
    }
}

fn artifact_of(record: &Path) -> Option<PathBuf> {
    let (name, unit) = (
        file_name(record).strip_prefix("lib-")?.replace('-', "_"),
        record.parent()?,
    );
    let (deps, hash) = (
        unit.parent()?.with_file_name("deps"),
        file_name(unit).rsplit('-').next()?,
    );
    let macro_file = format!(
        "{}{name}-{hash}.{DLL_EXTENSION}",
        std::env::consts::DLL_PREFIX
    );
    let files = [
        format!("lib{name}-{hash}.rlib"),
        macro_file,
        format!("lib{name}-{hash}.rmeta"),
        format!("lib{name}.rlib"),
    ];
    files
        .into_iter()
        .map(|file| deps.join(file))
        .find(|path| path.exists())
}

fn build_script_cfgs(record: &Path) -> Vec<String> {
    let output = record.parent().and_then(|unit| {
        fs::read_to_string(
            unit.parent()?
                .with_file_name("build")
                .join(file_name(unit))
                .join("output"),
        )
        .ok()
    });
    let cfg = |line: &str| {
        Some(
            line.strip_prefix("cargo:")?
                .trim_start_matches(':')
                .strip_prefix("rustc-cfg=")?
                .to_owned(),
        )
    };
    output.unwrap_or_default().lines().filter_map(cfg).collect()
}

/// The edition in a package's manifest, or in its workspace's if it says so.
fn edition(folder: &Path) -> String {
    let stated_in = |folder: &Path| {
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).ok()?;
        let values = manifest.lines().filter_map(|line| {
            line.trim()
                .trim_start_matches("package.")
                .strip_prefix("edition")
        });
        let years: Vec<_> = values
            .map(|value| value.split(['"', '\'']).nth(1).map(str::to_owned))
            .collect();
        (!years.is_empty()).then(|| years.into_iter().flatten().next())
    };
    let stated =
        stated_in(folder).and_then(|_| folder.ancestors().find_map(|folder| stated_in(folder)?));
    stated.unwrap_or_else(|| "2015".into())
}
