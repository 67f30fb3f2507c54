//! A toolchain that breaks one of hetacc's assumptions costs speed, and never the build or a result.
#![cfg(unix)]

use crate::LENIENT;
use crate::cache::OwnCache;
use crate::project::{NIGHTLY_CRATE, Project, assert_mentions, shared_folder, succeed};
use nvptx_builder::Compiler;
use std::fs;
use std::process::Command;

const MAIN: &str = r#"#![deny(warnings)]
#[hetacc::offload]
fn fill(x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] = surprise_helper::value();
    }
    for i in 1..x.len() {
        x[i] += 1;
    }
}

fn main() {
    let mut x = vec![0; 1 << 20];
    let (_, report) = hetacc::observe(|| fill(&mut x));
    println!("{} on {}", x.iter().min().unwrap(), report.loops[0].devices[0]);
}
"#;

const HELPER: &str = "#[inline(never)]\npub fn value() -> u32 { 7 }";

/// In an order in which no cached result hides the next. Each has the words of its cause, and where the loop runs.
const SURPRISES: [(&str, &str, &str); 9] = [
    ("no IR", "does not compile a second time", "serial"),
    ("a crash", "a crash", "serial"),
    ("no feature for the drivers", "hetacc_kernels", "serial"),
    ("no feature for the probe", "hetacc_probe", "emulated0"),
    ("no MIR dumps", "refused to dump", "emulated0"),
    ("another MIR", "dump of MIR has a form", "emulated0"),
    (
        "no probe of this crate",
        "no probe of this crate",
        "emulated0",
    ),
    ("another layout", "lacks a profile's folder", "serial"),
    ("another fingerprint", "lacks a fingerprint", "serial"),
];

/// A toolchain's folder whose `rustc` is the stand-in.
fn surprising_rustc(project: &Project) -> String {
    let real = Compiler::of_environment().unwrap().sysroot().to_owned();
    project.write(
        "toolchain/bin/rustc.rs",
        include_str!("sources/surprising_rustc.rs"),
    );
    let bin = project.folder.join("toolchain/bin");
    fs::copy(real.join("bin/rustc"), bin.join("rustc.real")).unwrap();
    std::os::unix::fs::symlink(real.join("lib"), bin.with_file_name("lib")).unwrap();
    succeed(
        Command::new(real.join("bin/rustc"))
            .args(["--edition=2024", "rustc.rs"])
            .current_dir(bin),
    );
    project.path("toolchain/bin/rustc")
}

#[test]
fn each_broken_assumption_is_a_warning_and_a_slower_loop() {
    let project = Project::at(shared_folder().join("surprised"));
    project.write_manifest(
        "[package]\nname = \"surprised\"\nedition = \"2024\"\n[workspace]\n\
         [dependencies]\nhetacc = \"*\"\nsurprise_helper.path = \"helper\"\n",
    );
    project.write(
        "helper/Cargo.toml",
        "[package]\nname = \"surprise_helper\"\nedition = \"2024\"",
    );
    let (rustc, cache) = (surprising_rustc(&project), OwnCache::new());
    let usual = [&cache.variables()[..], &[("RUSTC", &rustc)]].concat();
    project.write("helper/src/lib.rs", HELPER);
    for (step, (surprise, cause, device)) in (1..).zip(SURPRISES) {
        eprintln!("with {surprise}");
        // Unchanged loops would come from the cache, which asks nothing of the toolchain.
        project.write("src/main.rs", &MAIN.replace("+= 1", &format!("+= {step}")));
        let variables = [&usual[..], &[("SURPRISE", surprise)]].concat();
        assert_mentions(
            &project.cargo_fails("build", &variables).stderr,
            &["error", cause],
        );
        let run = project.cargo("run", &[&variables[..], &[LENIENT]].concat());
        assert_eq!(run.stdout, format!("7 on {device}\n"), "{surprise}");
        assert_mentions(&run.stderr, &["warning", cause]);
    }
    project.write("helper/src/lib.rs", HELPER);
    project.cargo(
        "build",
        &[&usual[..], &[("SURPRISE", "a crash"), LENIENT]].concat(),
    );
    // Nothing but the toolchain changes.
    let cured = project.cargo("run", &[&usual[..], &[LENIENT]].concat());
    assert_eq!(cured.stdout, "7 on emulated0\n");
}

#[test]
fn a_crate_with_an_error_of_its_own_gets_no_warning() {
    let project = Project::new("own_error", "2024");
    project.write("src/main.rs", &crate::BLEND.replace("[0.0; 2]", "[0; 2]"));
    let stderr = project.cargo_fails("build", &[LENIENT]).stderr;
    assert_mentions(&stderr, &["mismatched types"]);
    assert!(!stderr.contains("hetacc runs"), "{stderr}");
}

#[test]
fn syntax_that_is_newer_than_the_macro_runs_as_it_is_written() {
    let project = Project::at(shared_folder().join("new_syntax"));
    project.write_manifest(&format!(
        "[package]\nname = {NIGHTLY_CRATE:?}\nedition = \"2024\"\n[workspace]\n[dependencies]\nhetacc = \"*\"\n\
         [[example]]\nname = {NIGHTLY_CRATE:?}\npath = \"new.rs\"\n"
    ));
    project.write(
        "new.rs",
        "#![feature(postfix_match)]
        #[hetacc::offload]
        fn invert(x: &mut [u8]) { #[offload] for i in 0..x.len() { x[i] = x[i].match { 0 => 1, _ => 0 } } }
        fn main() { let mut x = [0, 5]; invert(&mut x); println!(\"{x:?}\") }",
    );
    let arguments = format!("run --example {NIGHTLY_CRATE}");
    let run = project.cargo(&arguments, &[LENIENT]);
    assert_eq!(run.stdout, "[1, 0]\n");
    assert_mentions(
        &run.stderr,
        &["warning", "new.rs:3: hetacc does not know this syntax"],
    );
}
