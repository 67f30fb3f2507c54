//! A kernel cache that one test has to itself.

use crate::project::files_under;
use nvptx_builder::{Builder, Compiler, Scratch, children, find_rust_src, named_rust_src};
use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

/// A cache with no kernels yet. It borrows the shared one's sysroot, which takes long to build.
pub(crate) struct OwnCache {
    folder: Scratch,
    rust_src: PathBuf,
    borrowed: BTreeSet<PathBuf>,
}

impl OwnCache {
    pub(crate) fn new() -> OwnCache {
        let compiler = Compiler::of_environment().unwrap();
        let named = named_rust_src();
        Builder::new(compiler.clone(), named.as_deref()).unwrap();
        let shared = compiler.cache();
        let folder = shared.scratch().unwrap();
        let entries = children(&shared.root().join("entries"));
        let sysroots = entries.filter(|entry| entry.join("lib/rustlib").exists());
        for file in sysroots.flat_map(|sysroot| files_under(&sysroot)) {
            let link = folder
                .path()
                .join(file.strip_prefix(shared.root()).unwrap());
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            fs::hard_link(file, link).unwrap();
        }
        OwnCache {
            rust_src: find_rust_src(&compiler, named.as_deref())
                .unwrap()
                .unwrap_or_default(),
            borrowed: files_under(folder.path()),
            folder,
        }
    }

    pub(crate) fn variables(&self) -> [(&str, &str); 2] {
        [
            ("HETACC_CACHE_DIR", self.folder.path()),
            ("HETACC_RUST_SRC", &self.rust_src),
        ]
        .map(|(name, path)| (name, path.to_str().unwrap()))
    }

    pub(crate) fn own_files(&self) -> BTreeSet<PathBuf> {
        &files_under(self.folder.path()) - &self.borrowed
    }
}
