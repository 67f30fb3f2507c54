//! Decides which dependencies take part in a device build.
//!
//! A dependency is left out until a kernel is refused for lack of it, so one that no loop reaches
//! costs nothing. Which ones were needed is remembered, to spare the next build that round.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use nvptx_builder::{Compiler, Digest};

use super::explain::{Cause, Causes};
use crate::host::cargo::{self, Package, Target};
use crate::source::{File, Kind, Tree};
use crate::sources::{OWN_CRATES, Parsed};
use crate::{HostBuild, Sources};

pub(crate) struct Crates<'a> {
    pub(crate) host: &'a HostBuild,
    pub(crate) target: Target<'a>,
    compiler: &'a Compiler,
    /// The user's crates that take part, the current one first. Only these are pruned by name.
    pub(crate) local: Vec<Rc<Parsed>>,
    /// The dependencies that take part, by their real names.
    pub(crate) enabled: BTreeSet<String>,
    /// Why some that were needed cannot.
    pub(crate) failed: BTreeMap<String, String>,
}

/// Whether a compiled file is a library that the device could have a version of.
pub(crate) fn is_mirrorable(artifact: &Path) -> bool {
    !cargo::is_procedural_macro(artifact) && !OWN_CRATES.contains(&cargo::crate_name(artifact))
}

impl<'a> Crates<'a> {
    pub(crate) fn new(host: &'a HostBuild, compiler: &'a Compiler, sources: &Sources) -> Self {
        let local = std::iter::once(&sources.current)
            .chain(&sources.library)
            .cloned()
            .collect();
        let mut crates = Crates {
            host,
            target: Target::new(host),
            compiler,
            local,
            enabled: BTreeSet::new(),
            failed: BTreeMap::new(),
        };
        let remembered = compiler
            .cache()
            .read(crates.memory_key())
            .and_then(|bytes| String::from_utf8(bytes).ok());
        let library = sources
            .library
            .iter()
            .map(|library| library.package.name.clone());
        crates.enable(
            remembered
                .unwrap_or_default()
                .lines()
                .map(str::to_owned)
                .chain(library)
                .collect(),
        );
        crates
    }

    fn memory_key(&self) -> Digest {
        Digest::of("dependencies").and_path(&self.local[0].tree.files[0].path)
    }

    pub(crate) fn remember(&self) {
        let usable: Vec<_> = self
            .enabled
            .iter()
            .filter(|name| !self.failed.contains_key(*name))
            .cloned()
            .collect();
        // Forgetting costs only time.
        let _ = self
            .compiler
            .cache()
            .write(self.memory_key(), usable.join("\n").as_bytes());
    }

    /// Lets more crates take part, and reads those of them that are the user's.
    pub(crate) fn enable(&mut self, names: BTreeSet<String>) {
        self.enabled.extend(names);
        let mut next = 0;
        while let Some(user) = self.local.get(next).cloned() {
            next += 1;
            for (alias, artifact) in user
                .package
                .externs
                .iter()
                .filter(|(_, artifact)| is_mirrorable(artifact))
            {
                let name = cargo::crate_name(artifact);
                if glob_may_define_patterns(&user.tree, alias) {
                    self.enabled.insert(name.to_owned());
                }
                if !self.enabled.contains(name)
                    || self.failed.contains_key(name)
                    || self.local_index(artifact).is_some()
                {
                    continue;
                }
                let parsed = self.target.package(artifact).and_then(|package| {
                    package
                        .published
                        .is_none()
                        .then(|| Parsed::read(package, self.host, self.compiler))
                        .transpose()
                });
                match parsed {
                    Ok(parsed) => self.local.extend(parsed.map(Rc::new)),
                    Err(error) => drop(self.failed.insert(name.to_owned(), error.to_string())),
                }
            }
        }
    }

    pub(crate) fn local_index(&self, artifact: &Path) -> Option<usize> {
        let root = self.target.root_of(artifact)?;
        (1..self.local.len()).find(|&index| self.local[index].package.root == root)
    }

    /// A library that the current crate depends on, however indirectly.
    pub(crate) fn find(&self, name: &str) -> Option<PathBuf> {
        let libraries = |package: &Package| -> Vec<PathBuf> {
            package
                .externs
                .iter()
                .map(|(_, artifact)| artifact.clone())
                .filter(|artifact| is_mirrorable(artifact))
                .collect()
        };
        let (mut level, mut seen) = (libraries(&self.local[0].package), HashSet::new());
        while !level.is_empty() {
            if let Some(found) = level
                .iter()
                .find(|artifact| cargo::crate_name(artifact) == name)
            {
                return Some(found.clone());
            }
            let packages = level
                .iter()
                .filter(|&artifact| seen.insert(artifact.clone()))
                .flat_map(|artifact| self.target.package(artifact));
            level = packages.flat_map(|package| libraries(&package)).collect();
        }
        None
    }

    /// The real names of the dependencies that a cause names.
    pub(crate) fn named_by<'c>(&'c self, cause: &'c Cause) -> impl Iterator<Item = &'c str> {
        let externs = self
            .local
            .iter()
            .flat_map(|user| &user.package.externs)
            .filter(|(_, artifact)| is_mirrorable(artifact));
        let names = externs.map(|(alias, artifact)| (alias, cargo::crate_name(artifact)));
        names
            .filter(|(alias, name)| {
                cause.reason.culprits.contains(*alias) || cause.reason.culprits.contains(*name)
            })
            .map(|(_, name)| name)
    }

    /// The dependencies that are left out, and that might make `cause` go away.
    pub(crate) fn needed_for(&self, cause: &Cause, causes: &Causes) -> BTreeSet<String> {
        let absent_in = |suspects: Vec<&Cause>| -> BTreeSet<String> {
            let names = suspects
                .into_iter()
                .flat_map(|suspect| self.named_by(suspect));
            names
                .filter(|name| !self.enabled.contains(*name))
                .map(str::to_owned)
                .collect()
        };
        let chain = causes.behind(cause);
        let mut needed = absent_in(chain.clone());
        let Some(root) = chain
            .last()
            .filter(|root| needed.is_empty() && root.reason.is_unresolved && !root.is_import)
        else {
            return needed;
        };
        // A kernel spells a type with its crate's real name, even for an indirect dependency.
        let quoted = root
            .reason
            .message
            .split('`')
            .nth(1)
            .filter(|name| root.symbol.is_empty() && !self.enabled.contains(*name));
        needed.extend(
            quoted
                .filter(|name| root.reason.message.contains("crate") && self.find(name).is_some())
                .map(str::to_owned),
        );
        // A glob, or the import of a trait, brings in names that it does not spell.
        let is_unspelled = |it: &&Cause| {
            it.is_import
                && it
                    .names
                    .iter()
                    .any(|name| !name.starts_with(char::is_lowercase))
        };
        for same_file in [true, false] {
            if needed.is_empty() {
                let imports = causes
                    .0
                    .iter()
                    .filter(is_unspelled)
                    .filter(|import| (import.file == root.file) == same_file);
                needed = absent_in(imports.flat_map(|import| causes.behind(import)).collect());
            }
        }
        needed
    }
}

/// Whether leaving out a crate could turn a constant in a pattern into a binding, with no error.
fn glob_may_define_patterns(tree: &Tree, alias: &str) -> bool {
    let is_glob = |kind: &Kind| match kind {
        Kind::Import { path } => {
            path.ends_with(&["*".into()]) && path.iter().take(2).any(|it| it == alias)
        }
        _ => false,
    };
    let has_bare_pattern = |file: &File| {
        let is_bare = |index: usize| {
            file.word(index)
                .is_some_and(|word| word.starts_with(char::is_uppercase) && word != "None")
        };
        let ends_pattern = |index: usize| match file.at(index + 1) {
            "=>" | "if" => true,
            "|" => file.at(index - 1) != ":",
            "=" => file.at(index - 1) == "let",
            ")" => {
                file.at(index - 1) == ","
                    && (index.saturating_sub(12)..index).any(|before| file.at(before) == "matches")
            }
            _ => false,
        };
        let is_declared = |index: usize| tree.nodes.iter().any(|node| node.name == file.at(index));
        (1..file.tokens.len()).any(|index| {
            is_bare(index)
                && file.at(index - 1) != "::"
                && ends_pattern(index)
                && !is_declared(index)
        })
    };
    tree.nodes
        .iter()
        .any(|node| is_glob(&node.kind) && has_bare_pattern(&tree.files[node.file]))
}
