//! A scratch crate whose builds are timed.

use crate::process::{Run, cargo, in_place_of};
use crate::workspace::Workspace;
use crate::{Result, debian, rust_src};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// A crate with hetacc as its only dependency, no build so far, and an empty cache.
pub(super) struct Project<'a> {
    folder: TempDir,
    rust_src: Option<PathBuf>,
    flags: &'a [&'a str],
}

impl<'a> Project<'a> {
    pub(super) fn new(workspace: &Workspace, flags: &'a [&'a str]) -> Result<Self> {
        let project = Project {
            folder: tempfile::tempdir()?,
            rust_src: rust_src::ensure()?,
            flags,
        };
        let folder = project.folder.path();
        // A JSON string is a TOML string too.
        let hetacc = serde_json::to_string(&workspace.root)?;
        let manifest = format!(
            "[package]\nname = \"timed\"\nedition = \"2024\"\n\n\
             [dependencies]\nhetacc = {{ path = {hetacc} }}\n\n[workspace]\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::copy(workspace.root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        fs::create_dir(folder.join("src"))?;
        fs::write(folder.join("src/main.rs"), "")?;
        // Downloads would time the network.
        project.cargo("fetch").run()?;
        Ok(project)
    }

    fn cargo(&self, arguments: &str) -> Command {
        let mut command = cargo(arguments);
        let folder = self.folder.path();
        command
            .current_dir(folder)
            .env("CARGO_TARGET_DIR", folder.join("target"))
            .env("HETACC_CACHE_DIR", folder.join("cache"))
            // A build that fell back would be quick for the wrong reason.
            .env("HETACC_STRICT", "1")
            .envs(
                self.rust_src
                    .iter()
                    .map(|library| ("HETACC_RUST_SRC", library)),
            );
        command
    }

    /// Forgets the crate's own earlier builds, and keeps its dependencies and the GPU's sysroot.
    pub(super) fn clean(&self) -> Result {
        self.cargo("clean --quiet --package timed")
            .args(self.flags)
            .run()
    }

    /// Returns the seconds of the build, and the mebibytes of its largest process.
    pub(super) fn weigh(&self, source: &str) -> Result<(f64, f64)> {
        debian::ensure(&["time"], "time")?;
        let folder = self.folder.path();
        let build = self.cargo("build --quiet");
        fs::write(folder.join("src/main.rs"), source)?;
        in_place_of(&build, "time")
            .args(["--format=%e %M", "--output=weight"])
            .arg(build.get_program())
            .args(build.get_args())
            .args(self.flags)
            .run()?;
        let weight = fs::read_to_string(folder.join("weight"))?;
        let (seconds, kibibytes) = weight.trim().split_once(' ').ok_or("`time` is not GNU's")?;
        Ok((seconds.parse()?, kibibytes.parse::<f64>()? / 1024.0))
    }

    /// Returns the time of the build, and what the program prints.
    pub(super) fn build(&self, source: &str) -> Result<(Duration, String)> {
        fs::write(self.folder.path().join("src/main.rs"), source)?;
        let start = Instant::now();
        let built = self.cargo("build --quiet").args(self.flags).executables()?;
        let time = start.elapsed();
        let program = built.first().ok_or("cargo built no program")?;
        let mut program = Command::new(&program.path);
        program
            .env("HETACC_DEVICE", "cpu")
            .env("HETACC_STRICT", "1");
        Ok((time, program.read()?))
    }
}
