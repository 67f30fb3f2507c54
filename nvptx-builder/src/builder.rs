//! Compiles crates for the device.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use crate::sysroot::{DEVICE_FLAGS, Sysroot};
use crate::{Compiler, DepInfo, Digest, Entry, Error, TARGET, dangling, strength_reduction};

/// Those of a crate whose bitcode is compiled for the host.
const HOST_FLAGS: [&str; 3] = ["-Copt-level=3", "-Cembed-bitcode=yes", "--cap-lints=allow"];

/// A crate to compile.
#[derive(Clone, Debug, Default)]
pub struct Crate {
    /// Its name.
    pub name: String,
    /// Its root file. A relative path starts in the folder that it is compiled in.
    pub root: PathBuf,
    /// Its edition.
    pub edition: String,
    /// Its dependencies, under the names that it uses.
    pub externs: Vec<(String, Library)>,
    /// Further arguments for rustc.
    pub flags: Vec<String>,
    /// Environment variables for `env!` and for procedural macros.
    pub env: Vec<(String, OsString)>,
}

/// A compiled dependency: an `rlib`.
#[derive(Clone, Debug)]
pub struct Library {
    /// The file.
    pub path: PathBuf,
    /// Changes when crates compiled against it have to be compiled again.
    pub checksum: Digest,
    /// Where it and its own dependencies are.
    folders: BTreeSet<PathBuf>,
}

impl Library {
    /// What a compilation left in a folder that is now in the cache.
    pub fn in_entry(entry: &Entry, source: &Crate) -> Library {
        let mut folders = source.folders();
        folders.insert(entry.folder.clone());
        let path = entry.folder.join(format!("lib{}.rlib", source.name));
        Library {
            path,
            checksum: entry.checksum,
            folders,
        }
    }
}

impl Crate {
    /// A crate of edition 2024 with no dependencies.
    pub fn new(name: &str, root: &Path) -> Crate {
        Crate {
            name: name.into(),
            root: root.into(),
            edition: "2024".into(),
            ..Crate::default()
        }
    }

    fn folders(&self) -> BTreeSet<PathBuf> {
        self.externs
            .iter()
            .flat_map(|(_, library)| library.folders.iter().cloned())
            .collect()
    }
}

/// A compiler with a target: the device, or the host.
#[derive(Clone, Debug)]
pub struct Builder {
    compiler: Compiler,
    /// `None` for the host.
    sysroot: Option<Sysroot>,
}

impl Builder {
    /// Uses the installed target, or else builds a sysroot from `rust_src` (the `library` folder),
    /// the toolchain's component or [`cached_rust_src`](crate::cached_rust_src). That takes about
    /// 20 seconds, once for each compiler.
    pub fn new(compiler: Compiler, rust_src: Option<&Path>) -> Result<Builder, Error> {
        Ok(Builder {
            sysroot: Some(Sysroot::find(&compiler, rust_src)?),
            compiler,
        })
    }

    /// One for the machine that the compiler runs on.
    pub fn for_host(compiler: Compiler) -> Builder {
        Builder {
            compiler,
            sysroot: None,
        }
    }

    /// The compiler.
    pub fn compiler(&self) -> &Compiler {
        &self.compiler
    }

    /// A digest of all that goes into compiling `source`, except its files.
    pub fn settings(&self, source: &Crate) -> Digest {
        let target = self
            .sysroot
            .as_ref()
            .map_or(Digest::of("host"), |sysroot| sysroot.checksum);
        let mut key = self.compiler.identity().and_digest(target);
        key = key
            .and(&source.name)
            .and(&source.edition)
            .and_all(&source.flags);
        for (name, library) in &source.externs {
            key = key.and(name).and_digest(library.checksum);
        }
        source.env.iter().fold(key, |key, (name, value)| {
            key.and(name).and(value.as_encoded_bytes())
        })
    }

    /// Compiles a library, unless the cache has it and none of the files that it read has changed.
    pub fn library(&self, source: &Crate) -> Result<Library, Error> {
        let cache = self.compiler.cache();
        let root = std::path::absolute(&source.root).map_err(Error::at(&source.root))?;
        let folder = root.parent().unwrap_or(&root);
        let settings = self.settings(source);
        let key_of = |files: &str| {
            let add = |key: Digest, file| {
                key.and(file)
                    .and(fs::read(folder.join(file)).unwrap_or_default())
            };
            files.lines().fold(settings, add)
        };
        // The list of files can only change through an edit to a file on it.
        let list_key = settings.and("files").and_path(&root);
        let cached = || cache.get(key_of(&String::from_utf8(cache.read(list_key)?).ok()?));
        if let Some(entry) = cached() {
            return Ok(Library::in_entry(&entry, source));
        }
        let _lock = cache.lock(list_key)?;
        if let Some(entry) = cached() {
            return Ok(Library::in_entry(&entry, source));
        }
        let work = cache.scratch()?;
        let output = cache.scratch()?;
        let mut placed = Crate {
            root: root.clone(),
            ..source.clone()
        };
        placed.flags.push(format!(
            "--remap-path-prefix={}={}",
            folder.display(),
            source.name
        ));
        placed.flags.push("--emit=dep-info=files.d,link".into());
        self.compile_library(&placed, work.path(), output.path())?;
        let read = DepInfo::read(&work.path().join("files.d"))?.files;
        let relative =
            |file: &PathBuf| format!("{}\n", file.strip_prefix(folder).unwrap_or(file).display());
        let files: String = read.iter().map(relative).collect();
        let entry = cache.commit(output, key_of(&files))?;
        cache.write(list_key, files.as_bytes())?;
        Ok(Library::in_entry(&entry, source))
    }

    /// Compiles a library in the folder `work`, and leaves it in `output`.
    fn compile_library(&self, source: &Crate, work: &Path, output: &Path) -> Result<(), Error> {
        let output = format!("--out-dir={}", output.display());
        self.run(source, work, &["--crate-type=rlib", &output])
    }

    /// The unoptimised bitcode of a crate whose root has this text, from the cache if it is there.
    pub fn bitcode(&self, source: &Crate, text: &str) -> Result<Vec<u8>, Error> {
        let cache = self.compiler.cache();
        let key = self.settings(source).and("bitcode").and(text);
        if let Some(bitcode) = cache.read(key) {
            return Ok(bitcode);
        }
        let work = cache.scratch()?;
        fs::write(work.path().join(&source.root), text).map_err(Error::at(work.path()))?;
        let flags = [
            "--crate-type=rlib",
            "-Ccodegen-units=1",
            "-Cno-prepopulate-passes",
            "--emit=llvm-bc=module.bc",
        ];
        self.run(source, work.path(), &flags)?;
        let path = work.path().join("module.bc");
        let bitcode = fs::read(&path).map_err(Error::at(&path))?;
        cache.write(key, &bitcode)?;
        Ok(bitcode)
    }

    /// Optimised IR that this toolchain's LLVM could miscompile, rewritten so that it cannot.
    pub fn made_safe(&self, ir: &str) -> Option<String> {
        let is_endangered =
            strength_reduction::is_faulty(&self.compiler) && strength_reduction::is_endangered(ir);
        let hidden = is_endangered.then(|| strength_reduction::hide_extensions(ir));
        dangling::hide(hidden.as_deref().unwrap_or(ir)).or(hidden)
    }

    /// The folder that has `core` for its target.
    pub fn library_folder(&self) -> PathBuf {
        let target = self
            .sysroot
            .as_ref()
            .map_or(self.compiler.version_field("host"), |_| TARGET);
        self.sysroot().join("lib/rustlib").join(target).join("lib")
    }

    fn sysroot(&self) -> &Path {
        self.sysroot
            .as_ref()
            .map_or(self.compiler.sysroot(), |sysroot| &sysroot.folder)
    }

    /// Runs rustc on a crate for its target, in the folder `work`, with these further flags.
    pub fn run(&self, source: &Crate, work: &Path, flags: &[&str]) -> Result<(), Error> {
        let common = self
            .sysroot
            .as_ref()
            .map_or(&HOST_FLAGS[..], |_| &DEVICE_FLAGS);
        let mut arguments = Vec::from_iter(common.iter().chain(flags).map(|&flag| flag.to_owned()));
        arguments.extend([
            "-Zunstable-options".into(),
            "-Ztranslate-remapped-path-to-local-path=no".into(),
            format!("--sysroot={}", self.sysroot().display()),
            format!("--crate-name={}", source.name),
            format!("--edition={}", source.edition),
            source.root.display().to_string(),
        ]);
        let externs = source.externs.iter();
        arguments.extend(
            externs.map(|(name, library)| format!("--extern={name}={}", library.path.display())),
        );
        arguments.extend(
            source
                .folders()
                .iter()
                .map(|folder| format!("-Ldependency={}", folder.display())),
        );
        arguments.extend(source.flags.iter().cloned());
        // A file, because a command line is short on Windows.
        fs::write(work.join("arguments"), arguments.join("\n")).map_err(Error::at(work))?;
        let mut command = self.compiler.command();
        command
            .arg("@arguments")
            .current_dir(work)
            .envs(source.env.iter().cloned());
        self.compiler.run(&source.name, &mut command)
    }
}
