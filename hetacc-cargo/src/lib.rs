//! The compilation that a procedural macro finds itself in: rustc's arguments, and through
//! [`target`] what cargo has recorded of the dependencies.

mod arguments;
mod running_library;
pub mod target;

use std::collections::BTreeSet;
use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use nvptx_builder::{Cache, Compiler, Error, named_rust_src};

use arguments::Arguments;
pub use arguments::Checks;

/// The host's rustc and its arguments.
#[derive(Clone, Debug)]
pub struct HostBuild {
    rustc: PathBuf,
    is_clippy: bool,
    /// The folder that relative paths start in.
    pub folder: PathBuf,
    arguments: Arguments,
    crate_name: String,
    cache: OnceLock<Cache>,
    /// The `library` folder of Rust's source, if the user has named one.
    pub rust_src: Option<PathBuf>,
}

/// What a compilation is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// It produces code.
    Build,
    /// It only checks, as `cargo check` and clippy do.
    Check,
    /// Anything else.
    Other,
}

impl HostBuild {
    /// The running process, if that is rustc or clippy.
    pub fn current() -> Option<HostBuild> {
        let program = env::current_exe().ok()?.into_os_string();
        let arguments = std::iter::once(program).chain(env::args_os().skip(1));
        HostBuild::from_args(
            arguments.map(|it| it.to_string_lossy().into_owned()),
            &env::current_dir().ok()?,
        )
    }

    /// A command line that starts with the program, run in `folder`. `None` if the program is
    /// neither rustc nor clippy.
    pub fn from_args<T: Into<String>>(
        arguments: impl IntoIterator<Item = T>,
        folder: &Path,
    ) -> Option<HostBuild> {
        let mut arguments = arguments.into_iter().map(T::into).peekable();
        let program = PathBuf::from(arguments.next()?);
        let is_clippy = program.file_stem()? == "clippy-driver";
        if is_clippy {
            // As a wrapper, it is told which rustc it stands for.
            arguments.next_if(|first: &String| {
                Path::new(first).file_name() == Some(format!("rustc{EXE_SUFFIX}").as_ref())
            });
        } else if program.file_stem()? != "rustc" {
            return None;
        }
        let mut host = HostBuild {
            rustc: program.with_file_name(format!("rustc{EXE_SUFFIX}")),
            is_clippy,
            folder: folder.to_owned(),
            arguments: Arguments::parse(arguments, folder),
            crate_name: String::new(),
            cache: OnceLock::new(),
            rust_src: named_rust_src().map(|path| folder.join(path)),
        };
        let stem = host
            .root()
            .and_then(Path::file_stem)
            .and_then(|stem| stem.to_str());
        host.crate_name = host
            .values("--crate-name")
            .last()
            .or(stem)
            .unwrap_or("rust_out")
            .replace('-', "_");
        Some(host)
    }

    /// What the compilation is for.
    pub fn purpose(&self) -> Purpose {
        let outputs = self.values("--emit").flat_map(|list| list.split(','));
        let outputs = outputs.filter(|output| !output.starts_with("dep-info"));
        // sccache asks for the dependency list alone, and keys its cache by that. So that list must
        // be a build's, which says whether the loops fell back.
        let mut outputs = outputs.peekable();
        let is_code = |output: &str| !output.starts_with("metadata");
        if self
            .values("--print")
            .chain(self.values("--explain"))
            .next()
            .is_some()
        {
            Purpose::Other
        } else if !self.is_clippy && (outputs.peek().is_none() || outputs.any(is_code)) {
            Purpose::Build
        } else {
            Purpose::Check
        }
    }

    /// The crate's root file, unless the source comes from standard input, as a doc test's does.
    pub fn root(&self) -> Option<&Path> {
        self.values(arguments::INPUT)
            .next()
            .filter(|&input| input != "-")
            .map(Path::new)
    }

    /// The crate's name.
    pub fn crate_name(&self) -> &str {
        &self.crate_name
    }

    /// The crate's edition, such as `2024`.
    pub fn edition(&self) -> &str {
        self.values("--edition").last().unwrap_or("2015")
    }

    /// The checks that the crate is compiled with.
    pub fn checks(&self) -> Checks {
        self.arguments.checks()
    }

    /// Whether the crate is compiled with `-Zrandomize-layout`, under which no other compilation
    /// orders a struct's fields alike.
    pub fn randomizes_layout(&self) -> bool {
        self.arguments.switch("-Z", "randomize-layout") == Some(true)
    }

    /// The user's cache. If that cannot be written, new results go beside the macro's library,
    /// which is in the build's own folder.
    pub fn cache(&self) -> &Cache {
        self.cache.get_or_init(|| match self.macro_library() {
            Ok(library) => Cache::shared().or_else_in(&library.with_file_name("hetacc-cache")),
            Err(_) => Cache::shared(),
        })
    }

    /// What this crate calls `library`, if it depends on it directly.
    pub fn extern_name(&self, library: &str) -> Option<&str> {
        self.externs()
            .find(|(_, path)| target::crate_name(path) == library)
            .map(|(name, _)| name)
    }

    /// A command that checks the same crate again with plain rustc, and writes only to `out_dir`.
    /// It allows nightly features and lints, and prints JSON diagnostics.
    pub fn check_command(&self, out_dir: &Path) -> Command {
        let mut command = self.check_command_without_crate(out_dir);
        command.args(
            self.arguments
                .named(&["--crate-name", "--crate-type", "--edition"]),
        );
        command.args(self.values("--test").map(|_| "--test"));
        command.args(self.root());
        command
    }

    /// The same with this crate's settings and dependencies, for a crate that the caller names.
    pub fn check_command_without_crate(&self, out_dir: &Path) -> Command {
        const KEPT: [&str; 10] = [
            "--cfg",
            "--extern",
            "--target",
            "--sysroot",
            "--remap-path-prefix",
            "--remap-path-scope",
            "--env-set",
            "-L",
            "-C",
            "-Z",
        ];
        let mut command = Compiler::command_for(&self.rustc);
        for (option, value) in &self.arguments.0 {
            if KEPT.contains(&option.as_str()) && !value.starts_with("incremental") {
                command.args([option, value]);
            }
        }
        // A `host_library` depends on one of these, and cargo lists only the folders of indirect ones.
        let folders: BTreeSet<_> = self
            .externs()
            .filter_map(|(_, file)| file.parent())
            .collect();
        for folder in folders {
            command.arg(OsString::from_iter([
                "-Ldependency=".as_ref(),
                folder.as_os_str(),
            ]));
        }
        command.args([
            "--emit=metadata",
            "--cap-lints=allow",
            "--error-format=json",
            "--out-dir",
        ]);
        command.arg(out_dir).current_dir(&self.folder);
        command
    }

    /// A command that compiles the same program again, with whatever output the caller asks for.
    ///
    /// It leaves out only what says where results go and how far they are optimised. Nightly features
    /// are as allowed as they are now, since a procedural macro can tell.
    pub fn same_program(&self) -> Command {
        const OUTPUT: [&str; 7] = [
            "--emit",
            "--out-dir",
            "-o",
            "--json",
            "--error-format",
            "--color",
            "--cap-lints",
        ];
        const CODEGEN: [&str; 9] = [
            "incremental",
            "lto",
            "linker-plugin-lto",
            "embed-bitcode",
            "extra-filename",
            "split-debuginfo",
            "strip",
            "instrument-coverage",
            "profile-generate",
        ];
        let mut command = Compiler::command_for(&self.rustc);
        match env::var_os("RUSTC_BOOTSTRAP") {
            Some(value) => command.env("RUSTC_BOOTSTRAP", value),
            None => command.env_remove("RUSTC_BOOTSTRAP"),
        };
        for (option, value) in &self.arguments.0 {
            let setting = value
                .split('=')
                .next()
                .unwrap_or_default()
                .replace('_', "-");
            match option.as_str() {
                "-C" if CODEGEN.contains(&setting.as_str()) => &mut command,
                option if OUTPUT.contains(&option) => &mut command,
                arguments::INPUT => command.arg(value),
                _ if value.is_empty() => command.arg(option),
                _ => command.args([option, value]),
            };
        }
        // Their defaults follow the `opt-level`.
        let checks = self.checks();
        command
            .arg(format!("-Cdebug-assertions={}", checks.debug_assertions))
            .arg(format!("-Coverflow-checks={}", checks.overflow))
            .arg("--cap-lints=allow")
            .current_dir(&self.folder);
        command
    }

    /// The same for a dependency, with nightly features allowed.
    pub fn same_dependency(&self, package: &target::Package) -> Command {
        const SHARED: [&str; 5] = [
            "--target",
            "--sysroot",
            "--remap-path-prefix",
            "--remap-path-scope",
            "-L",
        ];
        const CODEGEN: [&str; 3] = ["target-cpu", "target-feature", "panic"];
        let mut command = Compiler::command_for(&self.rustc);
        let codegen = self
            .values("-C")
            .filter(|value| CODEGEN.iter().any(|name| value.starts_with(name)));
        command
            .args(self.arguments.named(&SHARED))
            .args(codegen.map(|value| format!("-C{value}")))
            .args(package.cfgs.iter().map(|cfg| format!("--cfg={cfg}")))
            .args(package.externs.iter().map(|(name, file)| {
                // A newer cargo keeps the metadata out of an `.rlib`.
                let metadata = Some(file.with_extension("rmeta")).filter(|it| it.exists());
                format!(
                    "--extern={name}={}",
                    metadata.as_ref().unwrap_or(file).display()
                )
            }))
            .args(
                package.externs.iter().filter_map(|(_, file)| {
                    Some(format!("-Ldependency={}", file.parent()?.display()))
                }),
            )
            .args([
                "--crate-name",
                &package.name,
                "--edition",
                &package.edition,
                "--crate-type=lib",
                "--cap-lints=allow",
            ])
            .arg(format!(
                "-Cdebug-assertions={}",
                package.checks.debug_assertions
            ))
            .arg(format!("-Coverflow-checks={}", package.checks.overflow))
            .arg("-Cmetadata=hetacc")
            .arg(&package.root)
            .envs(package.env.iter().cloned())
            .current_dir(&self.folder);
        command
    }

    /// Whether other crates can call its functions.
    pub fn is_library(&self) -> bool {
        let mut types = self.values("--crate-type").flat_map(|list| list.split(','));
        types.any(|kind| ["lib", "rlib", "dylib"].contains(&kind))
    }

    /// Checks `source`, of edition 2024, for the host's target, unless it is cached, and gives its
    /// metadata. It can use `dependency`, which is one of this crate's.
    pub fn host_library(
        &self,
        name: &str,
        source: &str,
        dependency: &str,
    ) -> Result<PathBuf, Error> {
        let compiler = self.compiler()?;
        let target = self.arguments.named(&["--target", "--sysroot", "-L"]);
        let found = self
            .externs()
            .find(|(_, path)| target::crate_name(path) == dependency);
        let missing = || Error::Invalid(format!("the crate does not depend on `{dependency}`"));
        let file = self.folder.join(found.ok_or_else(missing)?.1);
        let built = fs::metadata(&file).and_then(|metadata| metadata.modified());
        let mut dependency = OsString::from(format!("--extern={dependency}="));
        dependency.push(&file);
        let key = compiler
            .identity()
            .and("host library")
            .and(name)
            .and(source)
            .and(format!(
                "{dependency:?} {:?}",
                built.map_err(Error::at(&file))?
            ))
            .and_all(&target);
        let entry = compiler.cache().get_or_build(key, |folder| {
            let root = folder.join(format!("{name}.rs"));
            fs::write(&root, source).map_err(Error::at(&root))?;
            let mut command = compiler.command();
            command
                .args(["--crate-type=rlib", "--edition=2024", "--cap-lints=allow"])
                .args(["--emit=metadata".as_ref(), dependency.as_os_str()])
                .args(&target);
            compiler.run(
                name,
                command
                    .arg(root)
                    .arg("--out-dir")
                    .arg(folder)
                    .current_dir(&self.folder),
            )
        })?;
        Ok(entry.folder.join(format!("lib{name}.rmeta")))
    }

    /// The rustc that is running.
    pub fn compiler(&self) -> Result<Compiler, Error> {
        Compiler::new(&self.rustc, self.cache().clone())
    }

    /// The file of the running macro.
    pub fn macro_library(&self) -> Result<PathBuf, Error> {
        let path = running_library::path();
        let path =
            path.ok_or_else(|| Error::Invalid("cannot find the file of the running macro".into()))?;
        Ok(self.folder.join(path))
    }

    /// The dependencies that have a file, under the crate's names for them.
    ///
    /// Where cargo keeps metadata out of an `.rlib`, it names the `.rmeta` too, and that is the one.
    pub fn externs(&self) -> impl Iterator<Item = (&str, &Path)> {
        let has_metadata = |name: &str| {
            (self.extern_files()).any(|(other, file)| other == name && is_metadata(file))
        };
        (self.extern_files()).filter(move |(name, file)| is_metadata(file) || !has_metadata(name))
    }

    /// Whether cargo has started this compilation before all its dependencies' had ended.
    pub(crate) fn is_pipelined(&self) -> bool {
        let has_code = |name: &str| {
            (self.extern_files()).any(|(other, file)| other == name && !is_metadata(file))
        };
        self.purpose() == Purpose::Build && self.extern_files().any(|(name, _)| !has_code(name))
    }

    fn extern_files(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.values("--extern").filter_map(|value| {
            let (name, path) = value.split_once('=')?;
            Some((name.rsplit(':').next()?, Path::new(path)))
        })
    }

    /// Each value that rustc was given for an option, such as `--cfg`.
    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.arguments.values(option)
    }
}

fn is_metadata(file: &Path) -> bool {
    file.extension()
        .is_some_and(|extension| extension == "rmeta")
}
