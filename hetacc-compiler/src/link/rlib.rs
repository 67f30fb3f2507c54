//! The bitcode of libraries.

use super::is_bounds_panic;
use crate::Error;
use crate::symbols::BOUNDS_PANIC;
use hetacc_llvm::Module;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use std::fs;
use std::path::Path;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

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
            let archive = fs::read(path)?;
            let mut modules = Vec::new();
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
                module.link_needed(bitcode, |name| {
                    is_bounds_panic(name).then(|| format!("{BOUNDS_PANIC}.unused"))
                })?;
            }
        }
        Ok(())
    }
}
