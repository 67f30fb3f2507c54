//! Reading rustc's command line, and running rustc again.

use std::path::Path;

use hetacc_mirror::{HostBuild, Purpose};

use crate::project::{Project, own_profile};

fn host(line: &str) -> Option<HostBuild> {
    HostBuild::from_args(line.split(' '), Path::new("."))
}

#[test]
fn the_purpose_follows_the_program_and_its_outputs() {
    let purpose = |line| host(line).map(|host| host.purpose());
    assert_eq!(purpose("rustc a.rs"), Some(Purpose::Build));
    assert_eq!(
        purpose("bin/rustc a.rs --emit=dep-info,metadata,link"),
        Some(Purpose::Build)
    );
    assert_eq!(
        purpose("rustc a.rs --emit dep-info,metadata"),
        Some(Purpose::Check)
    );
    assert_eq!(purpose("rustc a.rs --emit dep-info"), Some(Purpose::Build));
    assert_eq!(purpose("clippy-driver a.rs"), Some(Purpose::Check));
    assert_eq!(purpose("rustc a.rs --print=cfg"), Some(Purpose::Other));
    assert_eq!(purpose("rustdoc a.rs"), None);
    assert!(HostBuild::current().is_none());
}

#[test]
fn options_are_read_in_every_spelling() {
    let clippy = format!(
        "clippy-driver bin/rustc{} -A unused --edition 2021 src/my-app.rs",
        std::env::consts::EXE_SUFFIX
    );
    let build = host(&format!(
        "{clippy} --extern priv:acc=deps/libhetacc-12ab.rmeta"
    ))
    .unwrap();
    assert_eq!(
        (build.root(), build.crate_name(), build.edition()),
        (Some(Path::new("src/my-app.rs")), "my_app", "2021")
    );
    assert_eq!(
        (build.extern_name("hetacc"), build.extern_name("acc")),
        (Some("acc"), None)
    );
    assert_eq!(host("rustc --edition 2024 -").unwrap().root(), None);
    for (flags, checks) in [
        ("-g", true),
        ("-O", false),
        ("-C opt-level=3 -Cdebug-assertions=on", true),
        ("-Copt-level=3 --codegen overflow-checks", true),
        ("-C overflow_checks=off", false),
    ] {
        assert_eq!(
            host(&format!("rustc a.rs {flags}"))
                .unwrap()
                .checks()
                .overflow,
            checks,
            "{flags}"
        );
    }
}

#[test]
fn the_check_command_compiles_the_same_crate_against_a_host_library() {
    let main = "#[cfg(all(test, flag))] const _: () = assert!(probe::SIX == 6); #[cfg(not(flag))] compile_error!(\"no flag\");";
    let project = Project::new(main)
        .file(
            "more",
            "--cfg\nflag\n--test\n-C\nincremental=unwanted\n--out-dir\nelsewhere",
        )
        .argument("@more")
        .dependency("renamed", "tempfile", &own_profile());
    let library = project
        .host()
        .host_library(
            "probe",
            "#![feature(never_type)] pub use tempfile::TempDir; pub const SIX: u8 = 6;",
            "tempfile",
        )
        .unwrap();
    let out = tempfile::tempdir().unwrap();
    let checked = project
        .host()
        .check_command(out.path())
        .arg(format!("--extern=probe={}", library.display()))
        .output()
        .unwrap();
    assert!(
        checked.status.success(),
        "{}",
        String::from_utf8_lossy(&checked.stderr)
    );
    assert!(out.path().join("libuser.rmeta").exists());
    assert_eq!(project.folder.path().read_dir().unwrap().count(), 3);
}
