//! Takes what a loop reaches from the crate and the standard library, and makes it one function.
//!
//! The passes here only clean up. None peels, rotates, unrolls or vectorises a loop, so each loop of
//! the source is still one loop, with its test in its header.
//!
//! Invariant: the module of a loop that is accepted has no static that can change, and lacks nothing
//! but float functions and the two ways to report a panic. So a call that never returns has no other effect.

use crate::refusal::Cause;
use crate::{Error, math, x86};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use std::fs;
use std::path::Path;

/// The name that both `core::panicking::panic_bounds_check` and the device's stand-in for it get.
pub(crate) const BOUNDS_PANIC: &str = "hetacc_out_of_bounds";
const HOST_BOUNDS_PANIC: &str = "core::panicking::panic_bounds_check";
const PANIC_HANDLER: &str = "__rustc::rust_begin_unwind";
const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

const INLINE: &str = "function(lower-expect,simplifycfg,sroa),always-inline,globaldce";
/// Twice, since threading the jumps of one `Option` bares the next.
const ROUND: &str = "sroa,early-cse,instcombine<no-verify-fixpoint>,jump-threading,\
    correlated-propagation,simplifycfg";
/// It takes the arithmetic of a step out of its loop.
const HOIST: &str = "loop-mssa(licm)";
const FINISH: &str = "instcombine<no-verify-fixpoint>,adce,loop-simplify,instnamer";

/// The bitcode of a Rust library.
pub(crate) struct Rlib {
    pub(crate) modules: Vec<Vec<u8>>,
}

impl Rlib {
    /// The crate `name` in a sysroot's folder.
    pub(crate) fn find(folder: &Path, name: &str) -> Result<Rlib, Error> {
        let is_it = |file: &str| {
            let stem = file
                .strip_prefix("lib")
                .and_then(|file| file.strip_suffix(".rlib"));
            stem.and_then(|stem| stem.split('-').next()) == Some(name)
        };
        let mut files = folder.read_dir().into_iter().flatten().flatten();
        let file = files.find(|file| file.file_name().to_str().is_some_and(is_it));
        let missing = || Error::Toolchain(format!("{} has no `{name}`", folder.display()));
        Rlib::read(&file.ok_or_else(missing)?.path())
    }

    /// A GPU's object files are bitcode. A host's have it in a section.
    pub(crate) fn read(path: &Path) -> Result<Rlib, Error> {
        let read = || -> Result<_, Box<dyn std::error::Error>> {
            let (archive, mut modules) = (fs::read(path)?, Vec::new());
            for member in ArchiveFile::parse(&*archive)?.members() {
                let member = member?;
                let bytes = member.data(&*archive)?;
                if bytes.starts_with(BITCODE_MAGIC) {
                    modules.push(bytes.to_vec());
                } else if member.name().ends_with(b".o") {
                    let object = object::File::parse(bytes)?;
                    let mut sections = [".llvmbc", "__bitcode"].into_iter();
                    let section = sections.find_map(|name| object.section_by_name(name));
                    modules.push(section.ok_or("it has no bitcode")?.data()?.to_vec());
                }
            }
            Ok(Rlib { modules })
        };
        read().map_err(|error| Error::Toolchain(format!("cannot read {}: {error}", path.display())))
    }

    /// Gives `module` what it lacks and this has.
    pub(crate) fn link_into(&self, module: &mut Module<'_>) -> Result<(), Error> {
        let mut lacking = Vec::new();
        while lacking != module.declarations() {
            lacking = module.declarations();
            for bitcode in &self.modules {
                module.link_needed(bitcode, |name| !is_bounds_panic(name))?;
            }
        }
        Ok(())
    }
}

/// Demangling every symbol of `core` would take longer than linking it.
fn is_bounds_panic(symbol: &str) -> bool {
    symbol.contains("panic_bounds_check") && demangle(symbol) == HOST_BOUNDS_PANIC
}

/// Leaves only the `entries`, with all that they call inlined.
pub(crate) fn flatten<'c>(
    context: &'c Context,
    module: &mut Module<'c>,
    entries: &[String],
    libraries: &[Rlib],
) -> Result<(), Error> {
    let is_entry = |name: &str| entries.iter().any(|entry| entry == name);
    module.keep_only(is_entry)?;
    libraries
        .iter()
        .try_for_each(|library| library.link_into(module))?;
    module.rename(|name| is_bounds_panic(name).then(|| BOUNDS_PANIC.to_owned()));
    module.rename(x86::stand_in);
    module.link(context.parse(x86::definitions().as_bytes())?)?;
    module.keep_only(is_entry)?;
    // A GPU cannot unwind, and those paths would hide the others.
    module.remove_unwinding()?;
    module.force_inlining();
    Ok(module.run_passes(INLINE)?)
}

/// A module for each entry. Halving keeps the copies of a crate with many loops from taking quadratic time.
pub(crate) fn split<'c>(module: Module<'c>, entries: &[String]) -> Result<Vec<Module<'c>>, Error> {
    if entries.len() <= 1 {
        return Ok(Vec::from_iter(entries.first().map(|_| module)));
    }
    let mut modules = Vec::new();
    for half in entries.chunks(entries.len().div_ceil(2)) {
        let mut copy = module.clone();
        copy.keep_only(|name| half.iter().any(|entry| entry == name))?;
        modules.extend(split(copy, half)?);
    }
    Ok(modules)
}

/// Brings a function into the form that the analysis reads.
pub(crate) fn simplify(module: &mut Module<'_>) -> Result<(), Error> {
    Ok(module.run_passes(&format!(
        "function({ROUND},{HOIST},{ROUND},{FINISH}),globaldce"
    ))?)
}

/// What a module has or lacks that could be an effect.
pub(crate) fn foreign_effect(module: &Module<'_>, is_ours: impl Fn(&str) -> bool) -> Option<Cause> {
    let statics = module
        .mutable_variables()
        .into_iter()
        .map(|name| Cause::Static(demangle(&name)));
    let lacking = module
        .declarations()
        .into_iter()
        .filter(|name| name != BOUNDS_PANIC && math::stand_in(name).is_none() && !is_ours(name));
    let calls = lacking
        .map(|name| demangle(&name))
        .filter(|name| name != PANIC_HANDLER);
    statics.chain(calls.map(Cause::UnknownCall)).next()
}
