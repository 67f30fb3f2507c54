//! A user's crate in a temporary folder, and what the macro would ask about it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use hetacc_mirror::{Digest, HostBuild, Kernel, Outcome, Refusal, Request, Sources, Support};
use nvptx_builder::children;
use tempfile::TempDir;

pub(crate) fn support_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/mirror/support")
        .join(name)
}

/// The profile folder that these tests were built in.
pub(crate) fn own_profile() -> PathBuf {
    let program = env::current_exe().unwrap();
    let mut folders = program.ancestors();
    folders
        .find(|folder| folder.join(".cargo-lock").exists())
        .unwrap()
        .to_owned()
}

/// Built anew for each run, so no kernel comes from an earlier run's cache.
static MACROS: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join(format!("{DLL_PREFIX}hetacc_macros{DLL_SUFFIX}"));
    let mut rustc = Command::new("rustc");
    rustc.args([
        "--edition=2024",
        "--crate-type=proc-macro",
        "--crate-name=hetacc_macros",
        "-o",
    ]);
    assert!(
        rustc
            .arg(&path)
            .arg(support_file("macros.rs"))
            .status()
            .unwrap()
            .success()
    );
    path
});

pub(crate) struct Project {
    pub(crate) folder: TempDir,
    pub(crate) arguments: Vec<String>,
}

impl Project {
    pub(crate) fn new(main: &str) -> Project {
        let folder = tempfile::Builder::new()
            .prefix("a café ")
            .tempdir()
            .unwrap();
        let arguments = [
            "rustc",
            "--crate-name",
            "user",
            "--edition=2024",
            "src/main.rs",
        ];
        Project {
            folder,
            arguments: arguments.map(String::from).into(),
        }
        .file("Cargo.toml", "[package]\nname = 'user'\n[workspace]")
        .file("src/main.rs", main)
    }

    pub(crate) fn file(self, path: &str, text: &str) -> Project {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub(crate) fn argument(mut self, argument: &str) -> Project {
        self.arguments.push(argument.into());
        self
    }

    /// Depends on the newest build of the crate `name` in one of cargo's profile folders.
    pub(crate) fn dependency(mut self, alias: &str, name: &str, profile: &Path) -> Project {
        let units = children(&profile.join("build")).flat_map(|package| children(&package));
        let folders = units
            .map(|unit| unit.join("out"))
            .chain([profile.join("deps")]);
        let folders: Vec<_> = folders.filter(|folder| folder.is_dir()).collect();
        let is_build = |path: &PathBuf| {
            let file = path.file_name().unwrap().to_str().unwrap();
            file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib")
        };
        let newest = (folders.iter().flat_map(|folder| children(folder)))
            .filter(is_build)
            .max_by_key(|path| path.metadata().unwrap().modified().unwrap())
            .unwrap();
        for file in [newest.clone(), newest.with_extension("rmeta")] {
            self.arguments
                .push(format!("--extern={alias}={}", file.display()));
        }
        let searched = folders
            .iter()
            .map(|folder| format!("-Ldependency={}", folder.display()));
        self.arguments.extend(searched);
        self
    }

    /// Has cargo build the package's library and its dependencies, and gives their profile folder.
    #[track_caller]
    pub(crate) fn build_library(&self, variables: &[(&str, &str)]) -> PathBuf {
        let built = Command::new(env!("CARGO"))
            .args(["build", "--lib", "--offline", "--target-dir=target"])
            .current_dir(self.folder.path())
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(
            built.status.success(),
            "{}",
            String::from_utf8_lossy(&built.stderr)
        );
        self.folder.path().join("target/debug")
    }

    pub(crate) fn host(&self) -> HostBuild {
        HostBuild::from_args(&self.arguments, self.folder.path()).unwrap()
    }

    /// The request for the function `name`, which ends at the first line that closes its braces.
    pub(crate) fn request(&self, file: &str, name: &str) -> Request {
        let text = fs::read_to_string(self.folder.path().join(file)).unwrap();
        let first = match name.strip_prefix("line") {
            Some(number) => number.parse::<usize>().unwrap() - 1,
            None => text
                .lines()
                .position(|line| line.contains(&format!("fn {name}(")))
                .unwrap(),
        };
        let mut own = String::new();
        for line in text.lines().skip(first) {
            own += &format!("{line}\n");
            if own.contains('{') && own.matches('{').count() <= own.matches('}').count() {
                break;
            }
        }
        let body = own.split_once('{').unwrap().1;
        Request {
            entry_prefix: format!("{name}_"),
            key: Digest::of(&own).to_string(),
            file: file.into(),
            lines: first + 1..=first + own.lines().count(),
            names: body
                .split(|it: char| !it.is_alphanumeric() && it != '_')
                .map(String::from)
                .collect(),
        }
    }

    pub(crate) fn compile(&self, requests: &[Request]) -> Vec<Outcome> {
        let host = self.host().with_macro_library(&MACROS);
        let [kernels, std, facade] = ["kernels.rs", "std.rs", "facade.rs"].map(support_file);
        let sources = Sources::read(&host).unwrap();
        let outcomes = hetacc_mirror::compile(
            &host,
            &sources,
            &Support {
                kernels,
                kernels_cfgs: &[],
                std,
                facade,
            },
            requests,
            &[],
        );
        outcomes.unwrap_or_else(|error| panic!("{error}"))
    }

    /// The outcomes for functions of `src/main.rs`.
    pub(crate) fn outcomes<const N: usize>(&self, names: [&str; N]) -> [Outcome; N] {
        self.compile(&names.map(|name| self.request("src/main.rs", name)))
            .try_into()
            .unwrap()
    }
}

#[track_caller]
pub(crate) fn main_of(outcome: &Outcome) -> &Kernel {
    let kernels = outcome
        .as_ref()
        .unwrap_or_else(|refusals| panic!("refused: {refusals:#?}"));
    kernels
        .iter()
        .find(|kernel| kernel.suffix == "main")
        .unwrap()
}

/// Asserts that the kernel was folded to one constant, which shows what its names resolved to.
#[track_caller]
pub(crate) fn assert_stores(outcome: &Outcome, value: u32) {
    let ptx = &main_of(outcome).ptx;
    assert!(
        ptx.contains(&format!(", {value};")),
        "{value} is not in\n{ptx}"
    );
}

#[track_caller]
pub(crate) fn assert_refused<'a>(outcome: &'a Outcome, line: usize, words: &str) -> &'a Refusal {
    let refusals = outcome
        .as_ref()
        .map(|kernels| &kernels[0].ptx)
        .expect_err("it was not refused");
    let found = refusals
        .iter()
        .find(|refusal| refusal.line == line && refusal.message.contains(words));
    found.unwrap_or_else(|| panic!("no `{words}` on line {line} in {refusals:#?}"))
}
