//! The packages as they are published, which every project here depends on.

use crate::project::{CHECKOUT, Project, shared_folder, succeed};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{fs, io};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIBRARIES: [&str; 11] = [
    "hetacc",
    "hetacc-cargo",
    "hetacc-compiler",
    "hetacc-footprint",
    "hetacc-kernels",
    "hetacc-llvm",
    "hetacc-macros",
    "hetacc-ptx",
    "hetacc-runtime",
    "hetacc-settings",
    "nvptx-builder",
];
const TOOL: &str = "cargo-hetacc";

fn unpacked(package: &str) -> PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(pack_and_unpack).join(package)
}

/// The end of a manifest, by which the packages stand in for the registry's.
fn patches_to(folder_of: impl Fn(&str) -> PathBuf) -> String {
    let patch = |name| format!("{name} = {{ path = {:?} }}\n", folder_of(name));
    let patches = String::from_iter(LIBRARIES.map(patch));
    format!("\n[patch.crates-io]\n{patches}")
}

pub(crate) fn patches() -> String {
    patches_to(unpacked)
}

pub(crate) fn tool() -> Project {
    Project {
        folder: unpacked(TOOL),
    }
}

/// The projects' builds are what verifies them.
fn pack_and_unpack() -> PathBuf {
    let scratch = tempfile::tempdir().unwrap();
    let folder = shared_folder().join("packages");
    let names = || LIBRARIES.into_iter().chain([TOOL]);
    succeed(
        Command::new(env!("CARGO"))
            .args(["package", "--no-verify", "--allow-dirty", "--target-dir"])
            .arg(scratch.path())
            .args(names().flat_map(|name| ["--package", name]))
            .current_dir(CHECKOUT),
    );
    for name in names() {
        let archive = format!("package/{name}-{VERSION}.crate");
        succeed(
            Command::new("tar")
                .args(["-xzf", &archive])
                .current_dir(&scratch),
        );
        let package = scratch.path().join(format!("{name}-{VERSION}"));
        if name == TOOL {
            let manifest = fs::read_to_string(package.join("Cargo.toml")).unwrap();
            let patches = patches_to(|library| folder.join(library));
            fs::write(
                package.join("Cargo.toml"),
                manifest + "[workspace]\n" + &patches,
            )
            .unwrap();
        }
        update(&folder.join(name), &package).unwrap();
    }
    folder
}

/// Writes only what differs, so that cargo rebuilds only that.
fn update(copy: &Path, original: &Path) -> io::Result<()> {
    if original.is_file() {
        let bytes = fs::read(original)?;
        let is_current = fs::read(copy).is_ok_and(|old| old == bytes);
        return if is_current {
            Ok(())
        } else {
            fs::write(copy, bytes)
        };
    }
    fs::create_dir_all(copy)?;
    for old in fs::read_dir(copy)? {
        let old = old?;
        if !original.join(old.file_name()).exists() {
            fs::remove_file(old.path()).or_else(|_| fs::remove_dir_all(old.path()))?;
        }
    }
    fs::read_dir(original)?.try_for_each(|entry| {
        let entry = entry?;
        update(&copy.join(entry.file_name()), &entry.path())
    })
}

#[test]
fn each_has_its_licences_and_what_a_registry_shows() {
    for name in LIBRARIES.into_iter().chain([TOOL]) {
        let read = |file| fs::read_to_string(unpacked(name).join(file)).expect(name);
        for file in ["LICENSE-MIT", "LICENSE-APACHE", "README.md"] {
            let original = fs::read_to_string(Path::new(CHECKOUT).join(file)).unwrap();
            assert!(read(file) == original, "{name} has another {file}");
        }
        for key in ["description", "license", "rust-version", "keywords"] {
            let has_key = read("Cargo.toml").contains(&format!("\n{key} = "));
            assert!(has_key, "{name} has no {key}");
        }
    }
}

/// Runs `blend` in a folder outside the checkout.
fn runs_blend_elsewhere(name: &str, dependency: &str, more: &str) {
    let scratch = tempfile::tempdir().unwrap();
    let project = Project::at(scratch.path().join(name));
    let manifest = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\nhetacc = {dependency}\n{more}"
    );
    project.write("Cargo.toml", &manifest);
    project.write("src/main.rs", crate::BLEND);
    // Cargo does not clone while it is offline, even from a folder.
    project.cargo("update --workspace", &[("CARGO_NET_OFFLINE", "false")]);
    assert!(!project.kernels("build").is_empty());
    assert_eq!(project.cargo("run", &[]).stdout, crate::BLENDED);
}

#[test]
fn a_project_elsewhere_runs_from_the_packages() {
    runs_blend_elsewhere("from_packages", &format!("{VERSION:?}"), &patches());
}

#[test]
fn a_project_elsewhere_runs_from_a_git_url() {
    // A repository of its own has the changes that are not yet committed too.
    let repository = shared_folder().join("repository");
    fs::create_dir_all(&repository).unwrap();
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=hetacc",
            "-c",
            "user.email=",
            "-c",
            "commit.gpgsign=false",
        ]);
        git.env("GIT_DIR", repository.join(".git"));
        succeed(
            git.env("GIT_WORK_TREE", CHECKOUT)
                .args(arguments.split(' ')),
        )
    };
    git("init --quiet");
    git("add --all");
    if !git("status --porcelain").is_empty() {
        git("commit --quiet --message=Snapshot");
    }
    let url = format!("file://{}", repository.display());
    runs_blend_elsewhere("from_git", &format!("{{ git = {url:?} }}"), "");
}
