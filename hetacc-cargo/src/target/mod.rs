//! Finds how cargo compiled a dependency, from what it left in the target folder.
//!
//! `cargo metadata` would need the network or a lock that the running cargo may hold, and it does
//! not know what build scripts printed. rustc's `.d` file names the sources, and cargo's
//! fingerprint names the features, the `RUSTFLAGS`, the dependencies and the build script's run.
//! The `profile` gives the rest. Whatever is missing or unreadable is an error, and never a default.

mod invocation;
mod layout;
mod manifest;
mod profile;
mod staleness;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use nvptx_builder::{DepInfo, Error};
use serde::Deserialize;

use super::{Arguments, Checks, HostBuild};
use invocation::Invocation;
use layout::{ProfileFolder, Unit};
pub use layout::{crate_name, is_procedural_macro};
use manifest::{Manifest, fetched_folder};
use profile::Candidate;

/// With pipelining, a crate starts before its dependencies have finished and been recorded.
const PIPELINE_WAIT: Duration = Duration::from_secs(120);

/// A crate as the host compiled it.
#[derive(Clone, Debug, Default)]
pub struct Package {
    /// Its name.
    pub name: String,
    /// As rustc was given it.
    pub root: PathBuf,
    /// All that rustc read for a dependency.
    pub files: Vec<PathBuf>,
    /// Such as `2024`.
    pub edition: String,
    /// Its features and its other `cfg`s.
    pub cfgs: Vec<String>,
    /// What it checks as it runs.
    pub checks: Checks,
    /// The variables that it read.
    pub env: Vec<(String, String)>,
    /// Its names for its dependencies, and their compiled files.
    pub externs: Vec<(String, PathBuf)>,
    /// The package's folder, if it is someone else's: cargo fetched it, and not together with the
    /// current crate.
    pub published: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Fingerprint {
    /// A JSON list, in a string.
    features: String,
    rustflags: Vec<String>,
    /// Package, name, whether public, fingerprint.
    deps: Vec<(u64, String, bool, u64)>,
}

/// The host's target folder.
pub struct Target<'a> {
    host: &'a HostBuild,
    /// By the hash of their fingerprints, read when first needed.
    units: RefCell<HashMap<u64, Unit>>,
    candidates: OnceCell<Result<Vec<Candidate>, String>>,
    deadline: OnceCell<Instant>,
}

impl<'a> Target<'a> {
    /// The one that this compilation writes to.
    pub fn new(host: &'a HostBuild) -> Self {
        Target {
            host,
            units: RefCell::default(),
            candidates: OnceCell::new(),
            deadline: OnceCell::new(),
        }
    }

    /// The folder of the package that a source file belongs to.
    pub fn package_folder(&self, source: &Path) -> Option<PathBuf> {
        manifest::package_folder(&self.host.folder.join(source)).map(Path::to_owned)
    }

    /// That of the package which was compiled to this file.
    pub fn version(&self, artifact: &Path) -> Option<String> {
        let files = DepInfo::read(&layout::dep_info_of(artifact)).ok()?.files;
        Manifest::read(&self.package_folder(files.first()?)?)
            .ok()?
            .version()
            .ok()
    }

    /// How a dependency was compiled to this file.
    pub fn package(&self, artifact: &Path) -> Result<Package, Error> {
        let unknown = |what: &str| {
            let artifact = artifact.display();
            Error::Invalid(format!(
                "cargo's record of {artifact} lacks {what}, or has a new form"
            ))
        };
        let DepInfo { files, env } = DepInfo::read(&layout::dep_info_of(artifact))?;
        let root = files.first().ok_or_else(|| unknown("its sources"))?.clone();
        let folder = self
            .package_folder(&root)
            .ok_or_else(|| unknown("its manifest"))?;
        let manifest = Manifest::read(&folder)?;
        let profile = (artifact.parent().and_then(ProfileFolder::around))
            .ok_or_else(|| unknown("a profile's folder"))?;
        let fingerprint = (profile.unit_of(artifact))
            .and_then(|unit| self.wait_for(|| unit.fingerprint()))
            .and_then(|json| serde_json::from_slice::<Fingerprint>(&json).ok())
            .ok_or_else(|| unknown("a fingerprint"))?;
        let features: Vec<String> =
            serde_json::from_str(&fingerprint.features).map_err(|_| unknown("its features"))?;
        let arguments = self.arguments_of(&manifest, &profile, &fingerprint.rustflags)?;
        let features = features
            .iter()
            .map(|feature| format!("feature=\"{feature}\""));
        let mut package = Package {
            name: crate_name(artifact).into(),
            root,
            files: files
                .iter()
                .map(|file| self.host.folder.join(file))
                .collect(),
            edition: manifest.edition()?,
            cfgs: features
                .chain(arguments.values("--cfg").map(str::to_owned))
                .collect(),
            checks: arguments.checks(),

            env,
            externs: Vec::new(),
            published: self.is_published(&folder).then_some(folder),
        };
        if let Some(folder) = &package.published
            && let Some(file) = staleness::changed_file(artifact, folder, &package.files)?
        {
            let file = file.display();
            let name = manifest.name();
            return Err(Error::Invalid(format!(
                "{file} has changed, and cargo has not noticed: run `cargo clean --package {name}`"
            )));
        }
        for (_, name, _, hash) in fingerprint.deps {
            let lacking = || unknown(&format!("its dependency `{name}`"));
            let unit = self.wait_for(|| self.unit_with(hash)).ok_or_else(lacking)?;
            match unit.script_output() {
                Some(output) => package.cfgs.extend(build_script_cfgs(output)?),
                None => {
                    let artifact = unit.artifact().ok_or_else(lacking)?;
                    package.externs.push((name, artifact));
                }
            }
        }
        Ok(package)
    }

    /// Under `cargo install --git`, the user's own packages are fetched too.
    fn is_published(&self, package: &Path) -> bool {
        let current = self.current_folder();
        fetched_folder(package).is_some_and(|fetched| Some(fetched) != fetched_folder(&current))
    }

    fn current_folder(&self) -> PathBuf {
        let folder = self.host.root().and_then(|root| self.package_folder(root));
        folder.unwrap_or_else(|| self.host.folder.clone())
    }

    /// The arguments that decided a package's checks and `cfg`s.
    fn arguments_of(
        &self,
        package: &Manifest,
        profile: &ProfileFolder,
        rustflags: &[String],
    ) -> Result<Arguments, Error> {
        let predicted = |candidate: &Candidate, package: &Manifest| {
            let flags = candidate
                .flags(package)?
                .into_iter()
                .chain(rustflags.iter().cloned());
            Ok::<_, Error>(Arguments::parse(flags, &self.host.folder))
        };
        let unknown = |why: &str| {
            let name = package.name();
            Error::Invalid(format!(
                "cannot tell which profile `{name}` was built with: {why}"
            ))
        };
        let candidates = (self.candidates)
            .get_or_init(|| self.candidates(profile).map_err(|error| error.to_string()));
        let current = Manifest::read(&self.current_folder())?;
        let mut possible = Vec::new();
        for candidate in candidates.as_ref().map_err(|why| unknown(why))? {
            if candidate.has_extra_flags
                || predicted(candidate, &current)?.checks() == self.host.checks()
            {
                possible.push(predicted(candidate, package)?);
            }
        }
        let meaning = |arguments: &Arguments| (arguments.checks(), arguments.named(&["--cfg"]));
        match &possible[..] {
            [] => Err(unknown(
                "no profile that hetacc can find explains this crate's own flags",
            )),
            [first, rest @ ..] if rest.iter().all(|other| meaning(other) == meaning(first)) => {
                Ok(first.clone())
            }
            _ => Err(unknown(
                "the profiles that may apply give it different checks",
            )),
        }
    }

    fn candidates(&self, profile: &ProfileFolder) -> Result<Vec<Candidate>, Error> {
        let package = self.current_folder();
        let mut invocations = Invocation::building_in(profile.path());
        // rustc runs in the workspace's root, unless the package is a fetched one.
        if invocations.is_empty() && fetched_folder(&package).is_none() {
            invocations.push(Invocation::new(&self.host.folder, []));
        }
        let mut candidates = Vec::new();
        for invocation in invocations {
            let name = layout::file_name(profile.path());
            candidates.extend(Candidate::all(
                &invocation.without_alias()?,
                name,
                &package,
            )?);
        }
        Ok(candidates)
    }

    fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let may_wait = || {
            self.host.is_pipelined()
                && Instant::now() < *self.deadline.get_or_init(|| Instant::now() + PIPELINE_WAIT)
        };
        loop {
            match attempt() {
                None if may_wait() => thread::sleep(Duration::from_millis(50)),
                found => return found,
            }
        }
    }

    fn unit_with(&self, hash: u64) -> Option<Unit> {
        let mut units = self.units.borrow_mut();
        if !units.contains_key(&hash) {
            // With `--target`, procedural macros are in a second profile folder.
            let searched = self
                .host
                .values("-L")
                .filter_map(|value| value.strip_prefix("dependency="));
            let named = self.host.externs().filter_map(|(_, file)| file.parent());
            let profiles: BTreeSet<_> = (searched.map(Path::new).chain(named))
                .filter_map(|compiled| ProfileFolder::around(&self.host.folder.join(compiled)))
                .collect();
            let all = profiles.iter().flat_map(ProfileFolder::units);
            units.extend(all.filter_map(|unit| Some((unit.fingerprint_hash()?, unit))));
        }
        units.get(&hash).cloned()
    }
}

fn build_script_cfgs(output: &Path) -> Result<Vec<String>, Error> {
    let printed = fs::read(output).map_err(Error::at(output))?;
    let cfg = |line: &str| {
        let directive = line.trim().strip_prefix("cargo:")?.trim_start_matches(':');
        directive.strip_prefix("rustc-cfg=").map(str::to_owned)
    };
    Ok(String::from_utf8_lossy(&printed)
        .lines()
        .filter_map(cfg)
        .collect())
}
