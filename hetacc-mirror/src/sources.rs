//! Reads crates under the configuration that they are compiled with.

use std::path::Path;
use std::rc::Rc;

use nvptx_builder::{Compiler, Error, TARGET};

use crate::host::cargo::{self, Package, Target};
use crate::source::{Cfgs, Settings, Tree};
use crate::{HostBuild, Index};

/// The host's side of hetacc, which is never compiled for the device.
pub(crate) const OWN_CRATES: [&str; 7] = [
    "hetacc",
    "hetacc_footprint",
    "hetacc_kernels",
    "hetacc_macros",
    "hetacc_mirror",
    "hetacc_runtime",
    "hetacc_settings",
];

/// The module tree of the crate that is being compiled, and of its package's library.
#[derive(Debug)]
pub struct Sources {
    pub(crate) current: Rc<Parsed>,
    pub(crate) library: Option<Rc<Parsed>>,
}

/// A crate and its items.
#[derive(Debug)]
pub(crate) struct Parsed {
    pub(crate) package: Package,
    pub(crate) tree: Tree,
    /// The `cfg`s that the device's rustc must be given.
    pub(crate) cfgs: Vec<String>,
}

impl Sources {
    /// Reads the files, and follows the host's `cfg`s.
    pub fn read(host: &HostBuild) -> Result<Sources, Error> {
        let (compiler, target) = (host.compiler()?, Target::new(host));
        let current = target.current()?;
        let folder = target.package_folder(&current.root);
        let is_library = |artifact: &&Path| {
            !cargo::is_procedural_macro(artifact)
                && !OWN_CRATES.contains(&cargo::crate_name(artifact))
                && folder.is_some()
                && target
                    .root_of(artifact)
                    .is_some_and(|root| target.package_folder(&root) == folder)
        };
        let library = current
            .externs
            .iter()
            .map(|(_, artifact)| artifact.as_path())
            .find(is_library);
        // If cargo has no record of it, a kernel that needs it is refused with that reason.
        let library = library.and_then(|artifact| target.package(artifact).ok());
        let library = library.map(|package| Parsed::read(package, host, &compiler));
        Ok(Sources {
            library: library.transpose()?.map(Rc::new),
            current: Rc::new(Parsed::read(current, host, &compiler)?),
        })
    }

    /// What a macro may want to look up, as plain data.
    pub fn index(&self) -> Index {
        Index::new(
            &self.current.tree,
            self.library
                .as_ref()
                .map(|library| (library.package.name.as_str(), &library.tree)),
        )
    }
}

impl Parsed {
    /// The user's own crates see the host's platform, so that they mean the same on both sides.
    /// Published ones see the device's, so that they choose their portable code.
    pub(crate) fn read(
        package: Package,
        host: &HostBuild,
        compiler: &Compiler,
    ) -> Result<Parsed, Error> {
        let mut cfgs = package.cfgs.clone();
        let mut implied = String::new();
        if package.published.is_some() {
            implied = compiler.query(&["--print=cfg", "-O", "--target", TARGET])?;
        } else {
            cfgs.extend(host.platform_cfgs(compiler)?);
        }
        let assertions = package
            .checks
            .debug_assertions
            .then_some("debug_assertions");
        let variable = |name: &str| {
            let recorded = package.env.iter().find(|(known, _)| known == name);
            recorded
                .map(|(_, value)| value.clone())
                .or_else(|| std::env::var(name).ok())
        };
        let shown = |path: &Path| match package
            .published
            .as_ref()
            .and_then(|folder| folder.parent())
        {
            Some(registry) => {
                let inside = host
                    .folder
                    .join(path)
                    .strip_prefix(registry)
                    .map(Path::to_owned);
                inside
                    .unwrap_or_else(|_| path.file_name().unwrap_or_default().into())
                    .display()
                    .to_string()
            }
            None => host.shown(path),
        };
        let all = cfgs
            .iter()
            .map(String::as_str)
            .chain(implied.lines())
            .chain(assertions);
        let settings = Settings {
            folder: &host.folder,
            cfgs: Cfgs::new(all),
            variable: &variable,
            shown: &shown,
        };
        Ok(Parsed {
            tree: Tree::read(&package.root, &settings)?,
            package,
            cfgs,
        })
    }
}
