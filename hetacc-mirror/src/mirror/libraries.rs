//! Compiles what the current crate's mirror depends on.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nvptx_builder::{Builder, Crate, Digest, Error, Library};

use super::attempt::{Attempt, Settled, Verdicts};
use super::crates::{Crates, is_mirrorable};
use super::explain::Cause;
use super::reach::{Live, Reach};
use crate::host::cargo::{self, Package};
use crate::kernel_cache::Digests;
use crate::sources::Parsed;
use crate::{HostBuild, Support};

/// The variable that lists the entry prefixes to expand.
pub(crate) const WANTED: &str = "HETACC_WANTED";
const CAUSES_FILE: &str = "causes.json";

/// The crates that every device crate can name.
pub(crate) struct Toolkit {
    pub(crate) builder: Builder,
    pub(crate) externs: Vec<(String, Library)>,
    macros: Library,
}

impl Toolkit {
    pub(crate) fn new(host: &HostBuild, support: &Support) -> Result<Toolkit, Error> {
        let builder = Builder::new(host.compiler()?, host.rust_src.as_deref())?;
        let macros = Library::procedural_macro(&host.macro_library()?);
        let mut externs = vec![(
            "hetacc_guard".to_owned(),
            builder.library_from_text("hetacc_guard", include_str!("../../device/guard.rs"))?,
        )];
        for (name, root) in [
            ("hetacc_kernels", &support.kernels),
            ("std", &support.std),
            ("hetacc", &support.facade),
        ] {
            let mut source = Crate {
                externs: externs.clone(),
                ..Crate::new(name, root)
            };
            if name == "hetacc_kernels" {
                let cfgs = support.kernels_cfgs.iter();
                source.flags.extend(cfgs.map(|cfg| format!("--cfg={cfg}")));
            }
            if name == "hetacc" {
                source
                    .externs
                    .push(("hetacc_macros".into(), macros.clone()));
            }
            externs.push((name.to_owned(), builder.library(&source)?));
        }
        Ok(Toolkit {
            builder,
            externs,
            macros,
        })
    }

    /// Stands for the compiler, hetacc's device crates and the running macro.
    pub(crate) fn identity(&self) -> Digest {
        let user = Crate {
            externs: self.externs.clone(),
            ..Crate::default()
        };
        self.builder
            .settings(&user)
            .and_digest(self.macros.checksum)
    }

    fn get(&self, name: &str) -> Option<Library> {
        self.externs
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, library)| library.clone())
    }
}

/// The dependencies of one device build, each compiled once.
pub(crate) struct Libraries<'a> {
    pub(crate) toolkit: &'a Toolkit,
    pub(crate) crates: &'a Crates<'a>,
    pub(crate) reach: &'a Reach<'a>,
    pub(crate) digests: &'a Digests,
    pub(crate) live: &'a Live,
    /// Further flags for the user's own crates.
    pub(crate) flags: &'a [&'a str],
    /// What tells the macro that it runs for the device.
    pub(crate) env: &'a [(String, OsString)],
    pub(crate) results: Results,
}

#[derive(Default)]
pub(crate) struct Results {
    built: HashMap<PathBuf, Option<Library>>,
    pub(crate) causes: Vec<Cause>,
    /// The crates that count as host-only, and why.
    pub(crate) failed: BTreeMap<String, String>,
}

impl Libraries<'_> {
    /// How to compile a package for the device, with its dependencies compiled.
    pub(crate) fn source_of(&mut self, package: &Package, is_pruned: bool) -> Result<Crate, Error> {
        let host = self.crates.host;
        let mut source = Crate {
            name: package.name.clone(),
            edition: package.edition.clone(),
            env: package
                .env
                .iter()
                .map(|(name, value)| (name.clone(), value.into()))
                .collect(),
            flags: check_flags(package, host),
            ..Crate::default()
        };
        source.flags.extend(
            self.flags
                .iter()
                .filter(|_| is_pruned)
                .map(|&flag| flag.to_owned()),
        );
        for (alias, artifact) in &package.externs {
            let name = cargo::crate_name(artifact);
            let library = if cargo::is_procedural_macro(artifact) {
                Some(Library::procedural_macro(artifact))
            } else if !is_mirrorable(artifact) {
                self.toolkit.get(name)
            } else if !is_pruned || self.crates.enabled.contains(name) {
                self.library(artifact, is_pruned)?
            } else {
                None
            };
            source
                .externs
                .extend(library.map(|library| (alias.clone(), library)));
        }
        // Only a crate that uses hetacc is compiled again when hetacc's macro changes.
        for (name, library) in self
            .toolkit
            .externs
            .iter()
            .filter(|(name, _)| is_pruned || name != "hetacc")
        {
            if !source.externs.iter().any(|(alias, _)| alias == name) {
                source.externs.push((name.clone(), library.clone()));
            }
        }
        Ok(source)
    }

    /// The device's version of a dependency, unless it has none.
    pub(crate) fn library(
        &mut self,
        artifact: &Path,
        may_be_pruned: bool,
    ) -> Result<Option<Library>, Error> {
        let name = cargo::crate_name(artifact);
        if self.crates.failed.contains_key(name) {
            return Ok(None);
        }
        if let Some(known) = self.results.built.get(artifact) {
            return Ok(known.clone());
        }
        let library = match self.build(artifact, may_be_pruned) {
            Ok(library) => Some(library),
            Err(error @ (Error::Rejected { .. } | Error::Invalid(_))) => {
                self.results
                    .failed
                    .insert(name.to_owned(), error.to_string());
                None
            }
            Err(error) => return Err(error),
        };
        self.results
            .built
            .insert(artifact.to_owned(), library.clone());
        Ok(library)
    }

    fn build(&mut self, artifact: &Path, may_be_pruned: bool) -> Result<Library, Error> {
        let (crates, builder) = (self.crates, &self.toolkit.builder);
        let local = crates.local_index(artifact).filter(|_| may_be_pruned);
        let package = local.map_or_else(
            || crates.target.package(artifact),
            |index| Ok(crates.local[index].package.clone()),
        )?;
        let mut source = self.source_of(&package, local.is_some())?;
        let (parsed, contents) = match local {
            Some(index) => (
                crates.local[index].clone(),
                self.digests.of_crate(self.reach, self.live, index, true),
            ),
            None => {
                let parsed = Parsed::read(package.clone(), crates.host, builder.compiler())?;
                let contents = contents_of(&parsed)?;
                (Rc::new(parsed), contents)
            }
        };
        let version = package
            .published
            .as_ref()
            .and_then(|folder| folder.file_name())
            .unwrap_or_default();
        source.flags.extend(
            cfg_flags(&parsed.cfgs).chain([format!("-Cmetadata=library-{}", version.display())]),
        );
        let key = builder
            .settings(&source)
            .and(env!("CARGO_PKG_VERSION"))
            .and_digest(contents);
        let entry = builder.compiler().cache().get_or_build(key, |output| {
            let everything = vec![true; parsed.tree.nodes.len()];
            let live = local.map_or(&everything[..], |index| self.reach.of(self.live, index));
            let work = builder.compiler().cache().scratch()?;
            let mut attempt = Attempt {
                parsed: &parsed,
                live,
                verdicts: Verdicts::new(),
                source: source.clone(),
                work,
            };
            // A macro call may still produce marks here, and none of them is wanted.
            attempt.source.env.extend_from_slice(self.env);
            attempt.source.env.push((WANTED.into(), OsString::new()));
            if let Settled::Stuck(errors) = attempt.settle(None, |source, work| {
                builder.compile_library(source, work, output)
            })? {
                return Err(Error::Rejected {
                    name: package.name.clone(),
                    errors,
                });
            }
            let causes = serde_json::to_vec(&attempt.causes()).unwrap_or_default();
            fs::write(output.join(CAUSES_FILE), causes).map_err(Error::at(output))
        })?;
        let causes = fs::read(entry.folder.join(CAUSES_FILE)).map_err(Error::at(&entry.folder))?;
        self.results
            .causes
            .extend(serde_json::from_slice::<Vec<Cause>>(&causes).unwrap_or_default());
        Ok(Library::in_entry(&entry, &source))
    }
}

/// A whole crate goes by its bytes. Its path and version say too little, since cargo replaces a
/// vendored crate in its folder.
fn contents_of(parsed: &Parsed) -> Result<Digest, Error> {
    let modules = &parsed.tree.files;
    let digest = (modules.iter()).fold(Digest::default(), |digest, file| {
        digest.and(&file.shown).and(&file.text)
    });
    let is_module = |path: &PathBuf| modules.iter().any(|file| file.path == *path);
    let mut others = parsed
        .package
        .files
        .iter()
        .filter(|path| !is_module(path) && path.is_file());
    others.try_fold(digest, |digest, path| {
        Ok(digest.and(fs::read(path).map_err(Error::at(path))?))
    })
}

/// Gives a package the checks that it has on the host.
pub(crate) fn check_flags(package: &Package, host: &HostBuild) -> Vec<String> {
    let mut flags = vec![
        format!("-Cdebug-assertions={}", package.checks.debug_assertions),
        format!("-Coverflow-checks={}", package.checks.overflow),
    ];
    // rustc keeps or drops an overflow check by the flags of the crate that generates the code. An
    // optimised build leaves that to the caller's for small functions, and the device's is always one.
    if !package.is_optimised && package.checks.overflow != host.checks().overflow {
        flags.push("-Zcross-crate-inline-threshold=never".into());
    }
    flags
}

pub(crate) fn cfg_flags(cfgs: &[String]) -> impl Iterator<Item = String> {
    cfgs.iter()
        .map(|cfg| format!("--cfg={cfg}"))
        .chain(["-Aexplicit_builtin_cfgs_in_flags".into()])
}
