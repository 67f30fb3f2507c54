//! Kernels that reach other crates, which depends the most on the version of cargo.

use crate::packages;
use crate::project::{Project, assert_mentions, shared_folder, succeed};
use std::process::Command;

const MAIN: &str = include_str!("sources/with_dependencies.rs");
const LIBRARY: &str = "pub fn platform() -> u8 { if cfg!(any(unix, windows)) { 1 } else { 99 } }";
const HELPER: &str = "pub fn checks() -> u8 { if cfg!(debug_assertions) { 10 } else { 77 } }";

/// A program whose kernel reaches its own library, a path dependency and two published crates.
fn program(name: &str, ndarray: &str) -> Project {
    let project = Project::at(shared_folder().join(name));
    project.write_manifest(&format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n[lib]\nname = \"own\"\n[workspace]\n\
         [dependencies]\nhetacc = {{ version = \"*\", features = [\"ndarray\"] }}\n\
         helper.path = \"helper\"\nndarray = {ndarray:?}\nnum-complex = \"0.4\"\n"
    ));
    project.write("src/main.rs", MAIN);
    project.write("src/lib.rs", LIBRARY);
    project.write(
        "helper/Cargo.toml",
        "[package]\nname = \"helper\"\nedition = \"2021\"",
    );
    project.write("helper/src/lib.rs", HELPER);
    project.cargo("fetch", &[("CARGO_NET_OFFLINE", "false")]);
    project
}

/// The emulated device runs the host's code, so only the PTX shows what the helpers mean on a GPU.
#[track_caller]
fn assert_adds(project: &Project, arguments: &str, sum: u8) {
    let kernels = project.kernels(arguments);
    assert!(!kernels.is_empty());
    for kernel in kernels {
        assert_mentions(&kernel, &[&format!("0d{:016X}", f64::from(sum).to_bits())]);
    }
}

#[test]
fn a_kernel_reaches_the_library_a_path_dependency_and_either_ndarray() {
    for (name, ndarray) in [("older_ndarray", "0.16"), ("newer_ndarray", "0.17")] {
        let project = program(name, ndarray);
        assert_adds(&project, "build", 11);
        let run = project.cargo("run", &[]);
        assert_eq!(run.stdout, "[11.0, 13.0, 12.0, 16.0] on emulated0\n");
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_profile_on_cargos_command_line_reaches_a_helper() {
    let project = program("configured", "0.17");
    assert_adds(
        &project,
        "build --config profile.dev.package.helper.debug-assertions=false",
        78,
    );
    assert_adds(&project, "build", 11);
}

#[test]
fn a_package_that_is_installed_from_git_keeps_the_hosts_cfgs() {
    let project = program("installed", "0.17");
    for arguments in [
        "init --quiet",
        "add --all",
        "commit --quiet --message=First",
    ] {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=hetacc",
            "-c",
            "user.email=",
            "-c",
            "commit.gpgsign=false",
        ]);
        succeed(git.args(arguments.split(' ')).current_dir(&project.folder));
    }
    project.write("patches.toml", &packages::patches());
    let folder = project.folder.display();
    let install = format!(
        "install --git file://{folder} installed --debug --locked --root . --config patches.toml"
    );
    assert_adds(&project, &(install + " --config net.offline=false"), 11);
}

#[test]
fn hetacc_can_be_an_optional_feature() {
    let project = Project::at(shared_folder().join("optional"));
    project.write_manifest(
        "[package]\nname = \"optional\"\nedition = \"2024\"\n[workspace]\n[features]\ngpu = [\"dep:hetacc\"]\n\
         [dependencies]\nhetacc = { version = \"*\", optional = true }\n",
    );
    project.write("src/main.rs", include_str!("sources/optional.rs"));
    for (features, printed) in [("", "8\n"), (" --features gpu", "8 after 3 launches\n")] {
        let run = project.cargo(&format!("run{features}"), &[]);
        assert_eq!(run.stdout, printed);
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    }
}
