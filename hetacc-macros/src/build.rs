//! The work that the first expansion in a crate does for all of them.

use crate::fallback::Fallback;
use crate::function::hash;
use crate::probe::{self, Knowledge, Manifest};
use crate::syntax::words;
use hetacc_mirror::{Error, HostBuild, Outcome, Purpose, Request, Sources, Support};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::OnceLock;

/// In the device pass, the folder with what the probe found.
pub(crate) const DEVICE_VARIABLE: &str = "HETACC_INTERNAL_DEVICE";

pub(crate) struct Build {
    pub(crate) knowledge: Knowledge,
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) device: Device,
}

/// What came of the device pass.
pub(crate) enum Device {
    /// By the functions' keys.
    Compiled(BTreeMap<String, Outcome>),
    /// The build links nothing, as in `cargo check`.
    NotNeeded,
    Missing(Fallback),
}

pub(crate) fn entry_prefix(key: &str) -> String {
    format!("hetacc_{key}_")
}

impl Build {
    /// A compiler's process builds one crate. An editor's builds many, and has no `HostBuild`.
    pub(crate) fn of(host: &HostBuild) -> &'static Result<Build, Fallback> {
        static BUILD: OnceLock<Result<Build, Fallback>> = OnceLock::new();
        BUILD.get_or_init(|| Build::new(host))
    }

    fn new(host: &HostBuild) -> Result<Build, Fallback> {
        let sources = Sources::read(host)
            .map_err(|error| Fallback::Unreadable(format!("cannot read the crate: {error}")))?;
        let scratch = (host.cache().scratch())
            .map_err(|error| Fallback::Toolchain(format!("no cache can be written: {error}")))?;
        let probe::Probed {
            knowledge,
            manifests,
            errors,
        } = probe::run(host, sources.index(), scratch.path()).map_err(surprise)?;
        let mut build = Build {
            knowledge,
            manifests,
            device: Device::NotNeeded,
        };
        if let Some(first) = errors.into_iter().next() {
            build.device = Device::Missing(Fallback::Unreadable(format!(
                "cannot find the types in the crate's marked loops: {first}\nhelp: if a loop calls a \
                 closure, define that by a `let` of its own, with its parameters' types"
            )));
        } else if host.purpose() == Purpose::Build {
            build.knowledge.write(scratch.path()).map_err(surprise)?;
            build.device = build.compile(host, &sources, scratch.path());
        }
        Ok(build)
    }

    fn compile(&self, host: &HostBuild, sources: &Sources, folder: &Path) -> Device {
        let manifests: BTreeMap<_, _> = self
            .manifests
            .iter()
            .map(|manifest| (&manifest.key, manifest))
            .collect();
        let requests = manifests.values().map(|manifest| {
            let facts = self.knowledge.facts.get(&manifest.key);
            let types = facts
                .into_iter()
                .flat_map(|facts| facts.values())
                .flat_map(|fact| words(&fact.ty));
            // The type of a closure has its line in it, and a kernel does not.
            let facts: Vec<_> = facts
                .into_iter()
                .flatten()
                .filter(|(_, fact)| !fact.ty.contains("{closure@"))
                .collect();
            Request {
                entry_prefix: entry_prefix(&manifest.key),
                key: format!(
                    "{:016x}",
                    hash((
                        manifest.text_hash,
                        facts,
                        format!("{:?}", self.knowledge.around.get(&manifest.key))
                    ))
                ),
                file: manifest.file.clone(),
                lines: manifest.lines.clone(),
                names: manifest
                    .names
                    .iter()
                    .cloned()
                    .chain(
                        types
                            .filter(|word| word.parse::<u64>().is_err())
                            .map(String::from),
                    )
                    .collect(),
            }
        });
        let package = Path::new(hetacc_kernels::FOLDER);
        let support = Support {
            kernels: package.join("src/lib.rs"),
            kernels_cfgs: hetacc_kernels::CFGS,
            std: package.join("device/std.rs"),
            facade: package.join("device/hetacc.rs"),
        };
        match hetacc_mirror::compile(
            host,
            sources,
            &support,
            &requests.collect::<Vec<_>>(),
            &[(DEVICE_VARIABLE, folder.as_os_str())],
        ) {
            Ok(outcomes) => {
                Device::Compiled(manifests.into_keys().cloned().zip(outcomes).collect())
            }
            Err(missing @ Error::Missing { .. }) => {
                Device::Missing(Fallback::Toolchain(missing.to_string()))
            }
            Err(other) => Device::Missing(surprise(other)),
        }
    }
}

pub(crate) fn surprise(what: impl Display) -> Fallback {
    Fallback::Toolchain(format!(
        "this toolchain does not work as hetacc expects: {what}"
    ))
}
