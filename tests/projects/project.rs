//! A cargo project that depends on the packages of this checkout.

use crate::packages;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub(crate) const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// The one crate that may use nightly's gates. All builds name it, because a change of
/// `RUSTC_BOOTSTRAP` rebuilds the shared dependencies.
pub(crate) const NIGHTLY_CRATE: &str = "bare_loop";

pub(crate) struct Project {
    pub(crate) folder: PathBuf,
}

pub(crate) struct Output {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn shared_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects")
}

impl Project {
    pub(crate) fn new(name: &str, edition: &str) -> Project {
        let project = Project::at(shared_folder().join(name));
        project.write_manifest(&format!(
            "[package]\nname = {name:?}\nedition = {edition:?}\n\n\
             [dependencies]\nhetacc = \"*\"\n\n\
             [features]\nextra = []\n\n\
             [workspace]\n"
        ));
        project
    }

    /// Empties the folder, and writes no manifest.
    pub(crate) fn at(folder: PathBuf) -> Project {
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        let project = Project { folder };
        // These versions are the ones that cargo has at hand offline.
        project.write("Cargo.lock", include_str!("../../Cargo.lock"));
        project
    }

    pub(crate) fn write_manifest(&self, text: &str) {
        self.write("Cargo.toml", &(text.to_owned() + &packages::patches()));
    }

    /// Compiles a shared library that needs only `std`, and returns its path.
    pub(crate) fn write_library(&self, file: &str, source: &str) -> String {
        self.write("library.rs", source);
        succeed(
            Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
                .args([
                    "--edition=2024",
                    "--crate-type=cdylib",
                    "library.rs",
                    "-o",
                    file,
                ])
                .current_dir(&self.folder),
        );
        self.path(file)
    }

    pub(crate) fn path(&self, file: &str) -> String {
        self.folder.join(file).display().to_string()
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Runs cargo, which must succeed. Unless `variables` say otherwise, it is strict and loops
    /// run on the emulated device, which needs their kernels.
    #[track_caller]
    pub(crate) fn cargo(&self, arguments: &str, variables: &[(&str, &str)]) -> Output {
        self.run(arguments, variables, Some(true))
    }

    #[track_caller]
    pub(crate) fn cargo_fails(&self, arguments: &str, variables: &[(&str, &str)]) -> Output {
        self.run(arguments, variables, Some(false))
    }

    pub(crate) fn cargo_may_fail(&self, arguments: &str, variables: &[(&str, &str)]) -> Output {
        self.run(arguments, variables, None)
    }

    /// The PTX of the kernels that this command of cargo's builds.
    #[track_caller]
    pub(crate) fn kernels(&self, arguments: &str) -> BTreeSet<String> {
        self.kernels_with(arguments, &[])
    }

    #[track_caller]
    pub(crate) fn kernels_with(
        &self,
        arguments: &str,
        variables: &[(&str, &str)],
    ) -> BTreeSet<String> {
        let folder = tempfile::tempdir().unwrap();
        let keep = ("HETACC_PTX_DIR", folder.path().to_str().unwrap());
        self.cargo(arguments, &[variables, &[keep]].concat());
        let files = files_under(folder.path()).into_iter();
        let ptx = files.filter(|file| file.extension().is_some_and(|ending| ending == "ptx"));
        ptx.map(|file| fs::read_to_string(file).unwrap()).collect()
    }

    /// The program that `cargo build` has made.
    pub(crate) fn program(&self) -> Command {
        let name = self.folder.file_name().unwrap();
        Command::new(shared_folder().join("target/debug").join(name))
    }

    pub(crate) fn command(&self, arguments: &str, variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .env("CARGO_TARGET_DIR", shared_folder().join("target"))
            .envs([("CARGO_NET_OFFLINE", "true"), ("CARGO_TERM_COLOR", "never")])
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("RUSTC_BOOTSTRAP", NIGHTLY_CRATE)
            .envs([("HETACC_STRICT", "1"), ("HETACC_DEVICE", "emulated")])
            .env_remove("HETACC_INFO")
            .env_remove("HETACC_REPORT")
            .envs(variables.iter().copied());
        command
    }

    #[track_caller]
    fn run(&self, arguments: &str, variables: &[(&str, &str)], succeeds: Option<bool>) -> Output {
        let output = self.command(arguments, variables).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        let is_expected = succeeds.is_none_or(|expected| expected == output.status.success());
        assert!(
            is_expected,
            "cargo {arguments}: {}\n{stdout}{stderr}",
            output.status
        );
        Output { stdout, stderr }
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in:\n{text}");
    }
}

/// Returns what the command prints.
#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn files_under(path: &Path) -> BTreeSet<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => (entries
            .flatten()
            .flat_map(|entry| files_under(&entry.path())))
        .collect(),
        Err(_) => BTreeSet::from([path.to_owned()]),
    }
}
