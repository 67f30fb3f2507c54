//! The compilation that a procedural macro finds itself in.

mod arguments;
pub(crate) mod cargo;
mod running_library;

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use nvptx_builder::{Cache, Compiler, Error};

/// The host's rustc and its arguments.
#[derive(Clone, Debug)]
pub struct HostBuild {
    rustc: PathBuf,
    is_clippy: bool,
    /// The folder that relative paths start in.
    pub(crate) folder: PathBuf,
    options: Vec<(String, String)>,
    crate_name: String,
    macro_library: Option<PathBuf>,
    pub(crate) rust_src: Option<PathBuf>,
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
            options: arguments::parse(arguments, folder),
            crate_name: String::new(),
            macro_library: None,
            rust_src: env::var_os("HETACC_RUST_SRC")
                .filter(|path| !path.is_empty())
                .map(|path| folder.join(path)),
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

    /// Names the library that the device knows as `hetacc_macros`. Without this, it is the one
    /// that this code is linked into.
    #[must_use]
    pub fn with_macro_library(self, path: &Path) -> HostBuild {
        HostBuild {
            macro_library: Some(path.to_owned()),
            ..self
        }
    }

    /// What the compilation is for.
    pub fn purpose(&self) -> Purpose {
        let mut outputs = self
            .values("--emit")
            .flat_map(|list| list.split(','))
            .peekable();
        let is_code =
            |output: &str| !output.starts_with("metadata") && !output.starts_with("dep-info");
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

    /// Whether integer overflow panics.
    pub fn overflow_checks(&self) -> bool {
        self.switch("overflow-checks")
            .unwrap_or_else(|| self.debug_assertions())
    }

    /// Whether `debug_assert!` is on.
    pub fn debug_assertions(&self) -> bool {
        self.switch("debug-assertions")
            .unwrap_or(self.codegen("opt-level").is_none_or(|level| level == "0"))
    }

    /// What this crate calls `library`, if it depends on it directly.
    pub fn extern_name(&self, library: &str) -> Option<&str> {
        self.externs()
            .find(|(_, path)| cargo::crate_name(path) == library)
            .map(|(name, _)| name)
    }

    /// A command that checks the same crate again with plain rustc, and writes only to `out_dir`.
    /// It allows nightly features and lints, and prints JSON diagnostics.
    pub fn check_command(&self, out_dir: &Path) -> Command {
        const KEPT: [&str; 13] = [
            "--crate-name",
            "--crate-type",
            "--edition",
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
        for (option, value) in &self.options {
            match option.as_str() {
                "-C" if value.starts_with("incremental") => &mut command,
                "--test" => command.arg(option),
                arguments::INPUT => command.arg(value),
                kept if KEPT.contains(&kept) => command.args([option, value]),
                _ => &mut command,
            };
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

    /// Checks `source`, of edition 2024, for the host's target, unless it is cached, and gives its
    /// metadata. It can use `dependency`, which is one of this crate's.
    pub fn host_library(
        &self,
        name: &str,
        source: &str,
        dependency: &str,
    ) -> Result<PathBuf, Error> {
        let (compiler, target) = (
            self.compiler()?,
            self.arguments_named(&["--target", "--sysroot", "-L"]),
        );
        let found = self
            .externs()
            .find(|(_, path)| cargo::crate_name(path) == dependency);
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

    pub(crate) fn compiler(&self) -> Result<Compiler, Error> {
        Compiler::new(&self.rustc, Cache::shared())
    }

    pub(crate) fn macro_library(&self) -> Result<PathBuf, Error> {
        let path = self.macro_library.clone().or_else(running_library::path);
        let path =
            path.ok_or_else(|| Error::Invalid("cannot find the file of the running macro".into()))?;
        Ok(self.folder.join(path))
    }

    /// The dependencies that have a file, under the crate's names for them.
    pub(crate) fn externs(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.values("--extern").filter_map(|value| {
            let (name, path) = value.split_once('=')?;
            Some((name.rsplit(':').next()?, Path::new(path)))
        })
    }

    /// The crate's own `cfg`s, such as its features.
    pub(crate) fn crate_cfgs(&self) -> Vec<String> {
        let test = self.values("--test").map(|_| "test");
        self.values("--cfg")
            .chain(test)
            .map(str::to_owned)
            .collect()
    }

    /// The `cfg`s that describe the host's platform.
    pub(crate) fn platform_cfgs(&self, compiler: &Compiler) -> Result<Vec<String>, Error> {
        let mut arguments = self.arguments_named(&["--target"]);
        for name in ["target-cpu", "target-feature", "panic"] {
            arguments.extend(
                self.values("-C")
                    .filter(|value| value.starts_with(name))
                    .map(|value| format!("-C{value}")),
            );
        }
        arguments.push("--print=cfg".into());
        let describes_platform = |cfg: &&str| {
            let name = cfg.split('=').next().unwrap_or(cfg);
            let targets = [
                "abi",
                "arch",
                "endian",
                "env",
                "family",
                "feature",
                "has_atomic",
                "os",
                "pointer_width",
                "vendor",
            ];
            name.strip_prefix("target_")
                .map_or(["unix", "windows", "panic"].contains(&name), |rest| {
                    targets.contains(&rest)
                })
        };
        Ok(compiler
            .query(&arguments)?
            .lines()
            .filter(describes_platform)
            .map(str::to_owned)
            .collect())
    }

    /// `path` as `file!()` shows it.
    pub(crate) fn shown(&self, path: &Path) -> String {
        let mappings = self
            .values("--remap-path-prefix")
            .filter_map(|value| value.rsplit_once('='));
        let remapped = mappings
            .filter_map(|(from, to)| Some((Path::new(to), path.strip_prefix(from).ok()?)))
            .last();
        match remapped {
            Some((to, rest)) if rest.as_os_str().is_empty() => to.display().to_string(),
            Some((to, rest)) => to.join(rest).display().to_string(),
            None => path.display().to_string(),
        }
    }

    pub(crate) fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.options
            .iter()
            .filter(move |(name, _)| name == option)
            .map(|(_, value)| value.as_str())
    }

    fn arguments_named(&self, names: &[&str]) -> Vec<String> {
        let options = self
            .options
            .iter()
            .filter(|(option, _)| names.contains(&option.as_str()));
        options
            .flat_map(|(option, value)| [option.clone(), value.clone()])
            .collect()
    }

    fn codegen(&self, name: &str) -> Option<&str> {
        let settings = self
            .values("-C")
            .map(|value| value.split_once('=').unwrap_or((value, "yes")));
        settings
            .filter(|(setting, _)| setting.replace('_', "-") == name)
            .map(|(_, value)| value)
            .last()
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.codegen(name)
            .map(|value| ["y", "yes", "on", "true"].contains(&value))
    }
}
