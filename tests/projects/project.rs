//! A cargo project that depends on this checkout of hetacc.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const HETACC: &str = env!("CARGO_MANIFEST_DIR");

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

fn shared_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects")
}

impl Project {
    pub(crate) fn new(name: &str, edition: &str) -> Project {
        let project = Project {
            folder: shared_folder().join(name),
        };
        if project.folder.exists() {
            fs::remove_dir_all(&project.folder).unwrap();
        }
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = {edition:?}\n\n\
             [dependencies]\nhetacc = {{ path = {HETACC:?} }}\n\n\
             [features]\nextra = []\n\n\
             [profile.dev]\ndebug = false\n\n\
             [workspace]\n"
        );
        project.write("Cargo.toml", &manifest);
        // These versions are the ones that cargo has at hand offline.
        fs::copy(
            Path::new(HETACC).join("Cargo.lock"),
            project.folder.join("Cargo.lock"),
        )
        .unwrap();
        project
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
        self.run(arguments, variables, true)
    }

    #[track_caller]
    pub(crate) fn cargo_fails(&self, arguments: &str, variables: &[(&str, &str)]) -> Output {
        self.run(arguments, variables, false)
    }

    #[track_caller]
    fn run(&self, arguments: &str, variables: &[(&str, &str)], succeeds: bool) -> Output {
        let output = Command::new(env!("CARGO"))
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .env("CARGO_TARGET_DIR", shared_folder().join("target"))
            .envs([("CARGO_NET_OFFLINE", "true"), ("CARGO_TERM_COLOR", "never")])
            .env("RUSTC_BOOTSTRAP", NIGHTLY_CRATE)
            .envs([("HETACC_STRICT", "1"), ("HETACC_DEVICE", "emulated")])
            .env_remove("HETACC_INFO")
            .env_remove("HETACC_REPORT")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(
            output.status.success(),
            succeeds,
            "cargo {arguments}:\n{stdout}{stderr}"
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
