//! The toolchains that hetacc supports: the oldest Rust, the newest stable and the newest nightly.

use crate::Result;
use crate::process::{self, Run};
use crate::workspace::Workspace;
use std::path::PathBuf;
use std::process::Command;

const NAMES: [&str; 3] = [
    concat!(env!("CARGO_PKG_RUST_VERSION"), ".0"),
    "stable",
    "nightly",
];

/// What a cargo tells the programs that it runs, and another toolchain must not inherit.
const INHERITED: [&str; 5] = [
    "CARGO",
    "RUSTC",
    "RUSTDOC",
    "RUSTUP_TOOLCHAIN",
    "HETACC_RUST_SRC",
];

pub(crate) enum Toolchain {
    /// The one that runs this program.
    Current,
    /// One among the builds, so that the user's own stay as they are.
    Fetched {
        name: &'static str,
        rustup_home: PathBuf,
        target: PathBuf,
    },
}

impl Toolchain {
    /// Each supported one but the current, or what kept `rustup` from giving it.
    pub(crate) fn others(workspace: &Workspace) -> Result<Vec<Result<Toolchain>>> {
        let current = Toolchain::Current.version()?;
        let fetched = (NAMES.into_iter())
            .filter(|name| !current.starts_with(&format!("rustc {name} ")))
            .map(|name| Toolchain::fetch(workspace, name));
        let is_current =
            |toolchain: &Toolchain| toolchain.version().is_ok_and(|version| version == current);
        Ok(fetched
            .filter(|toolchain| !toolchain.as_ref().is_ok_and(is_current))
            .collect())
    }

    fn fetch(workspace: &Workspace, name: &'static str) -> Result<Toolchain> {
        let rustup_home = workspace.target.join("tools/rustup");
        Command::new("rustup")
            .args(["toolchain", "install", name, "--no-self-update"])
            .args(["--profile", "minimal", "--component", "rust-src"])
            .env("RUSTUP_HOME", &rustup_home)
            .run()
            .map_err(|error| {
                format!("NOT TESTED: Rust {name}, which rustup could not get: {error}")
            })?;
        Ok(Toolchain::Fetched {
            name,
            rustup_home,
            target: workspace.target.join("toolchains").join(name),
        })
    }

    pub(crate) fn add(&self, component: &str) -> Result {
        self.command("rustup")
            .args(["component", "add", component])
            .run()
    }

    pub(crate) fn name(&self) -> &str {
        match self {
            Toolchain::Current => "current",
            Toolchain::Fetched { name, .. } => name,
        }
    }

    /// Such as `rustc 1.95.0 (59807616e 2026-04-14)`.
    pub(crate) fn version(&self) -> Result<String> {
        Ok(self
            .command("rustc")
            .arg("--version")
            .read()?
            .trim()
            .to_owned())
    }

    /// Its cargo, with `arguments` split at spaces.
    pub(crate) fn cargo(&self, arguments: &str) -> Command {
        if let Toolchain::Current = self {
            return process::cargo(arguments);
        }
        let mut command = self.command("cargo");
        command.args(arguments.split_whitespace());
        command
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        if let Toolchain::Fetched {
            name,
            rustup_home,
            target,
        } = self
        {
            for variable in INHERITED {
                command.env_remove(variable);
            }
            command
                .env("RUSTUP_HOME", rustup_home)
                .env("RUSTUP_TOOLCHAIN", name)
                .env("CARGO_TARGET_DIR", target);
        }
        command
    }
}
