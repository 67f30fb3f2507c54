//! The host's rustc, and how to run it from inside another rustc.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Cache, Diagnostic, Digest, Error};

/// One installation of rustc.
#[derive(Clone, Debug)]
pub struct Compiler {
    rustc: PathBuf,
    version: String,
    cache: Cache,
}

impl Compiler {
    /// The one that cargo would use here, with the shared cache.
    pub fn of_environment() -> Result<Compiler, Error> {
        let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
        Compiler::new(Path::new(&rustc), Cache::shared())
    }

    /// Identifies `rustc`, which may be a name on the `PATH` or one of rustup's proxies.
    pub fn new(rustc: &Path, cache: Cache) -> Result<Compiler, Error> {
        let mut compiler = Compiler {
            rustc: rustc.to_owned(),
            version: String::new(),
            cache,
        };
        if !rustc.is_absolute() || !compiler.sysroot().join("lib/rustlib").is_dir() {
            let sysroot = compiler.output(&["--print", "sysroot"])?;
            compiler.rustc = Path::new(sysroot.trim())
                .join("bin")
                .join(format!("rustc{EXE_SUFFIX}"));
        }
        compiler.version = compiler.query(&["-vV"])?;
        Ok(compiler)
    }

    /// The cache that its results go to.
    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// The folder that it is installed in.
    pub fn sysroot(&self) -> &Path {
        self.rustc.ancestors().nth(2).unwrap_or(Path::new(""))
    }

    /// One field of `rustc -vV`, such as `release` or `commit-hash`.
    pub fn version_field(&self, name: &str) -> &str {
        let value = self
            .version
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or("unknown")
    }

    /// Equal for compilers whose output can be mixed.
    pub fn identity(&self) -> Digest {
        Digest::of(&self.version)
    }

    /// What rustc prints for `arguments`, remembered until the compiler is replaced.
    pub fn query<T: AsRef<str>>(&self, arguments: &[T]) -> Result<String, Error> {
        let arguments: Vec<&str> = arguments.iter().map(T::as_ref).collect();
        let key = Digest::of("query")
            .and_path(&self.rustc)
            .and_stamp(&self.rustc)
            .and_all(&arguments);
        if let Some(answer) = self
            .cache
            .read(key)
            .and_then(|bytes| String::from_utf8(bytes).ok())
        {
            return Ok(answer);
        }
        let answer = self.output(&arguments)?;
        self.cache.write(key, answer.as_bytes())?;
        Ok(answer)
    }

    /// A command that runs `rustc` with nightly features allowed.
    pub fn command_for(rustc: &Path) -> Command {
        let mut command = Command::new(rustc);
        // A crash must not leave a report in the user's project.
        command.env("RUSTC_BOOTSTRAP", "1").env("RUSTC_ICE", "0");
        // These name the job server's descriptors, which a grandchild of cargo may not have.
        for name in ["CARGO_MAKEFLAGS", "MAKEFLAGS", "MFLAGS", "RUSTC_LOG"] {
            command.env_remove(name);
        }
        command
    }

    /// A command that runs this compiler with nightly features allowed.
    pub fn command(&self) -> Command {
        Compiler::command_for(&self.rustc)
    }

    /// Runs a `command` that compiles the crate `name`, and collects its errors.
    pub fn run(&self, name: &str, command: &mut Command) -> Result<(), Error> {
        let output = command
            .arg("--error-format=json")
            .output()
            .map_err(Error::at(&self.rustc))?;
        if output.status.success() {
            return Ok(());
        }
        let errors = Diagnostic::errors(&String::from_utf8_lossy(&output.stderr));
        Err(Error::Rejected {
            name: name.to_owned(),
            errors,
        })
    }

    fn output(&self, arguments: &[&str]) -> Result<String, Error> {
        let output = self
            .command()
            .args(arguments)
            .output()
            .map_err(Error::at(&self.rustc))?;
        if !output.status.success() {
            let arguments = arguments.join(" ");
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(Error::Invalid(format!(
                "`rustc {arguments}` failed: {said}"
            )));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// What a compilation read, from the `.d` file that rustc wrote.
#[derive(Debug, Default)]
pub struct DepInfo {
    /// The files, with the crate's root first.
    pub files: Vec<PathBuf>,
    /// The environment variables that were set, with their values.
    pub env: Vec<(String, String)>,
}

impl DepInfo {
    /// Reads a `.d` file.
    pub fn read(path: &Path) -> Result<DepInfo, Error> {
        let mut info = DepInfo::default();
        for line in fs::read_to_string(path).map_err(Error::at(path))?.lines() {
            if let Some(variable) = line.strip_prefix("# env-dep:") {
                let unescape = |part: &str| part.replace("\\n", "\n").replace("\\r", "\r");
                info.env
                    .extend(variable.split_once('=').map(|(name, value)| {
                        let parts: Vec<_> = value.split("\\\\").map(unescape).collect();
                        (name.to_owned(), parts.join("\\"))
                    }));
            } else if let Some(file) = line.strip_suffix(':') {
                info.files.push(file.replace("\\ ", " ").into());
            }
        }
        Ok(info)
    }
}
