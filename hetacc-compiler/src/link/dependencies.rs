//! Compiles a dependency again, for the functions that are neither generic nor inline.
//!
//! Cargo leaves no bitcode in a dependency, and does not record the seed of its symbols' hashes. So the library
//! that has a symbol is found by that symbol, and the function in its new bitcode by its path.
//!
//! Invariant: it has the `cfg`s, checks, variables and dependencies that the host's has, or is not used.

use crate::Error;
use crate::symbols::MARKED;
use hetacc_cargo::HostBuild;
use hetacc_cargo::target::{Package, Target, is_procedural_macro};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;
use nvptx_builder::{Compiler, Digest};
use object::read::archive::ArchiveFile;
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

/// Is set while a dependency is compiled again, in which a mark must do nothing.
pub const IN_DEPENDENCY: &str = "HETACC_INTERNAL_DEPENDENCY";
/// The crates in the sysroot.
const STANDARD: [&str; 5] = ["core", "alloc", "std", "__rustc", "hashbrown"];

pub(crate) struct Dependencies<'h> {
    host: &'h HostBuild,
    target: Target<'h>,
    /// The libraries that have been looked into, each with its symbols, and those that are next.
    seen: Vec<(PathBuf, HashSet<String>)>,
    pending: VecDeque<PathBuf>,
    /// The bitcode of each that has been compiled again, with the names that the host's has for its symbols.
    compiled: Vec<(Vec<u8>, HashMap<String, String>)>,
    /// The symbols that have been looked for, each with why it cannot be had, if that is so.
    sought: HashMap<String, Option<String>>,
}

impl<'h> Dependencies<'h> {
    pub(crate) fn new(host: &'h HostBuild) -> Dependencies<'h> {
        let pending = host.externs();
        Dependencies {
            host,
            target: Target::new(host),
            seen: Vec::new(),
            pending: pending.map(|(_, file)| host.folder.join(file)).collect(),
            compiled: Vec::new(),
            sought: HashMap::new(),
        }
    }

    pub(crate) fn has(&self, symbol: &str) -> bool {
        self.compiled
            .iter()
            .any(|(_, names)| names.values().any(|name| name == symbol))
    }

    /// Why a dependency's symbol cannot be had.
    pub(crate) fn failure(&self, symbol: &str) -> Option<&str> {
        self.sought.get(symbol)?.as_deref()
    }

    /// Looks for a symbol, and says whether that has brought anything new.
    pub(crate) fn add(&mut self, context: &Context, compiler: &Compiler, symbol: &str) -> bool {
        if !may_be_in_one(symbol) || self.sought.contains_key(symbol) {
            return false;
        }
        let found = self.library_with(symbol).and_then(|library| {
            library
                .map(|library| self.compile(context, compiler, library, symbol))
                .transpose()
        });
        let is_new = matches!(found, Ok(Some(())));
        self.sought
            .entry(symbol.to_owned())
            .or_insert(found.err().map(|error| error.to_string()));
        is_new
    }

    /// Whether a dependency has this function, with a mark on it.
    pub(crate) fn is_marked(&mut self, symbol: &str) -> bool {
        let library = may_be_in_one(symbol).then(|| self.library_with(symbol));
        let Some(Ok(Some(library))) = library else {
            return false;
        };
        let symbols = &self.seen[library].1;
        let path = demangle(symbol);
        let mark = format!("{path}::{MARKED}");
        let mut marks = symbols.iter().filter(|it| it.contains(MARKED));
        // Two functions in different blocks can have one path.
        marks.any(|it| demangle(it) == mark)
            && symbols.iter().filter(|it| demangle(it) == path).count() == 1
    }

    /// Searches breadth first. The error is the first that hid a part of the graph.
    fn library_with(&mut self, symbol: &str) -> Result<Option<usize>, Error> {
        let mut failure = None;
        loop {
            if let Some(found) = self
                .seen
                .iter()
                .position(|(_, symbols)| symbols.contains(symbol))
            {
                return Ok(Some(found));
            }
            let Some(artifact) = self.pending.pop_front() else {
                return failure.map_or(Ok(None), Err);
            };
            // The hooks must stay declarations.
            if ["hetacc", "hetacc_runtime"].contains(&hetacc_cargo::target::crate_name(&artifact))
                || is_procedural_macro(&artifact)
                || self
                    .seen
                    .iter()
                    .any(|(known, _)| known.file_stem() == artifact.file_stem())
            {
                continue;
            }
            // This also waits for cargo to finish it.
            match self.target.package(&artifact) {
                Ok(package) => self
                    .pending
                    .extend(package.externs.into_iter().map(|(_, file)| file)),
                Err(error) => failure = failure.or(Some(error.into())),
            }
            let symbols = symbols(&artifact.with_extension("rlib")).unwrap_or_default();
            self.seen.push((artifact, symbols));
        }
    }

    fn compile(
        &mut self,
        context: &Context,
        compiler: &Compiler,
        library: usize,
        wanted: &str,
    ) -> Result<(), Error> {
        let (artifact, symbols) = &self.seen[library];
        let package = self.target.package(artifact)?;
        let bitcode = bitcode(
            self.host,
            compiler,
            artifact,
            &package,
            wanted.starts_with("_R"),
        )?;
        let [old, new] = [
            symbols.iter().cloned().collect(),
            context.parse(&bitcode)?.exports(),
        ]
        .map(by_path);
        let pairs = new
            .into_iter()
            .filter_map(|(path, symbol)| Some((symbol?, old.get(&path)?.clone()?)));
        let names = HashMap::from_iter(pairs);
        let lacking = || {
            Some(format!(
                "`{}` has no function or several of that name when it is compiled again",
                package.name
            ))
        };
        self.sought
            .extend(symbols.iter().map(|symbol| (symbol.clone(), lacking())));
        self.sought
            .extend(names.values().map(|symbol| (symbol.clone(), None)));
        self.compiled.push((bitcode, names));
        Ok(())
    }

    pub(super) fn link_into(&self, module: &mut Module<'_>) -> Result<(), Error> {
        let mut lacking = Vec::new();
        while !self.compiled.is_empty() && lacking != module.declarations() {
            lacking = module.declarations();
            for (bitcode, names) in &self.compiled {
                module.link_needed(bitcode, |symbol| names.get(symbol).cloned())?;
            }
        }
        Ok(())
    }
}

/// Whether it is a Rust symbol that is neither the standard library's nor the runtime's.
fn may_be_in_one(symbol: &str) -> bool {
    let path = demangle(symbol);
    let is_standard =
        STANDARD.contains(&path.split("::").next().unwrap_or_default()) && !path.contains('<');
    path != symbol && !is_standard && !path.trim_start_matches('<').starts_with("hetacc_runtime::")
}

/// `None` for a path that several symbols have.
fn by_path(symbols: Vec<String>) -> HashMap<String, Option<String>> {
    let mut paths = HashMap::new();
    for symbol in symbols {
        paths
            .entry(demangle(&symbol))
            .and_modify(|known| *known = None)
            .or_insert(Some(symbol));
    }
    paths
}

/// Those that a library defines.
fn symbols(rlib: &Path) -> Option<HashSet<String>> {
    let archive = fs::read(rlib).ok()?;
    let symbols = ArchiveFile::parse(&*archive).ok()?.symbols().ok()??;
    symbols
        .map(|symbol| Some(String::from_utf8_lossy(symbol.ok()?.name()).into_owned()))
        .collect()
}

fn bitcode(
    host: &HostBuild,
    compiler: &Compiler,
    artifact: &Path,
    package: &Package,
    has_new_symbols: bool,
) -> Result<Vec<u8>, Error> {
    let cache = compiler.cache();
    let key = compiler
        .identity()
        .and("dependency bitcode")
        .and_digest(Digest::default().and_path(artifact).and_stamp(artifact));
    if let Some(bitcode) = cache.read(key) {
        return Ok(bitcode);
    }
    let folder = cache.scratch()?;
    let file = folder.path().join("dependency.bc");
    let mut rustc = host.same_dependency(package);
    rustc
        .args([
            "-Cno-prepopulate-passes",
            "-Ccodegen-units=1",
            "-Copt-level=2",
            "-Zcross-crate-inline-threshold=never",
        ])
        // A method has another path in each scheme.
        .args([
            "-Zunstable-options",
            if has_new_symbols {
                "-Csymbol-mangling-version=v0"
            } else {
                "-Csymbol-mangling-version=legacy"
            },
        ])
        .arg(format!("--emit=llvm-bc={}", file.display()))
        .arg("--out-dir")
        .arg(folder.path())
        .env(IN_DEPENDENCY, "1");
    compiler.run(&package.name, &mut rustc)?;
    let bitcode = fs::read(&file).map_err(nvptx_builder::Error::at(&file))?;
    cache.write(key, &bitcode)?;
    Ok(bitcode)
}
