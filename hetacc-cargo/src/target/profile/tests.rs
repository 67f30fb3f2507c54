//! Compares the flags that are worked out with those that cargo really passes.

use std::fs;

use super::*;
use crate::arguments::Arguments;

const PACKAGES: [&str; 4] = ["app", "member", "outside", "other"];

const PROFILES: &str = r#"
[profile.dev.package."*"]
overflow-checks = false
opt-level = 1
[profile.dev.package."other@1.2"]
debug-assertions = false
[profile.test.package.member]
overflow-checks = false
[profile.release.package.outside]
overflow-checks = true
[profile.careful]
inherits = "release"
debug-assertions = true
"#;

const CONFIGURATION: &str = r#"
include = ["more.toml", { path = "absent.toml", optional = true }]
alias.careful = "check --profile careful"
profile.careful.package.member.debug-assertions = false
"#;

fn workspace() -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    let write = |file: &str, text: &str| {
        let file = root.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    };
    let manifest = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.2.3'\n");
    for name in PACKAGES {
        write(&format!("{name}/Cargo.toml"), &manifest(name));
        write(&format!("{name}/src/lib.rs"), "");
    }
    let dependencies = PACKAGES[1..]
        .iter()
        .map(|name| format!("{name}.path = '../{name}'\n"));
    let app = manifest("app") + "[dependencies]\n" + &String::from_iter(dependencies);
    write("app/Cargo.toml", &app);
    let members = "[workspace]\nmembers = ['app']\nexclude = ['outside', 'other']";
    write("Cargo.toml", &format!("{members}{PROFILES}"));
    write(".cargo/config.toml", CONFIGURATION);
    write(
        ".cargo/more.toml",
        "profile.release.package.other.debug-assertions = true",
    );
    write(
        "given.toml",
        "profile.dev.package.'other@1.2'.debug-assertions = true",
    );
    write(
        "app/.cargo/config.toml",
        "profile.dev.package.member.debug-assertions = false",
    );
    root
}

#[test]
fn each_package_gets_the_checks_that_cargo_gives_it() {
    let root = workspace();
    for (folder, line) in [
        ("", "check"),
        ("app", "check"),
        ("", "check --release"),
        ("", "check --profile=test"),
        ("", "test --lib --no-run"),
        ("", "careful"),
        ("", "check --config given.toml"),
        (
            "",
            "--config profile.dev.package.outside.overflow-checks=true check",
        ),
        (
            "app/src",
            "check --manifest-path ../../Cargo.toml --config=profile.dev.opt-level=2",
        ),
    ] {
        let folder = root.path().join(folder);
        let target = tempfile::tempdir().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(line.split(' '))
            .args(["--offline", "--verbose", "--color=never"]);
        let output = cargo
            .env("CARGO_TARGET_DIR", target.path())
            .current_dir(&folder)
            .output();
        let said = String::from_utf8(output.unwrap().stderr).unwrap();
        let built = children(target.path()).find(|folder| folder.join(".cargo-lock").exists());
        let built = built.unwrap_or_else(|| panic!("{line}: {said}"));

        let invocation = Invocation::new(&folder, line.split(' ').map(String::from));
        let invocation = invocation.without_alias().unwrap();
        let candidates = Candidate::all(&invocation, file_name(&built), &root.path().join("app"));
        let [candidate, _for_build_script] = &candidates.unwrap()[..] else {
            panic!("{line} leaves the profile open");
        };
        for name in PACKAGES {
            let run = said
                .lines()
                .find(|line| line.contains(&format!("--crate-name {name} ")));
            let real = run.unwrap().split([' ', '`']).map(String::from);
            let flags = candidate.flags(&Manifest::read(&root.path().join(name)).unwrap());
            assert_eq!(
                Arguments::parse(flags.unwrap(), &folder).checks(),
                Arguments::parse(real, &folder).checks(),
                "{name} under `cargo {line}`"
            );
        }
    }
}

#[test]
fn a_specification_names_a_package_and_perhaps_the_start_of_its_version() {
    for (spec, matches) in [
        ("glam", true),
        ("glam@0.30", true),
        ("glam:0.30.1", true),
        ("glam@0.3", false),
        ("glam-det", false),
        ("path+file:///crates/math#glam@0.30.1", true),
        ("file:///crates/glam#0.30.1", true),
        ("file:///crates/glam#math", false),
    ] {
        assert_eq!(is_spec_of(spec, "glam", "0.30.1"), matches, "{spec}");
    }
}
