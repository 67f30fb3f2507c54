//! Other crates: published ones, which cargo built for these tests, and the user's own.

use hetacc_mirror::{Outcome, Sources};

use crate::project::{Project, assert_refused, assert_stores, main_of, own_profile};

#[test]
fn published_crates_are_compiled_with_the_hosts_features() {
    let main = "
use complex::Complex;
use glam::*;
fn norm(z: Complex<f64>) -> f64 { (z * z).norm_sqr() }
#[hetacc::offload] fn renamed() { norm(num_complex::Complex::new(3.0, 4.0)) as u32 }
#[hetacc::offload] fn indirect() { <u32 as num_traits::Bounded>::max_value() >> 20 }
#[hetacc::offload] fn scripted() { libm::ldexp(3.0, 8) as u32 }
#[hetacc::offload] fn globbed() { UVec2::new(20, 1).dot(UVec2::splat(3)) }
";
    let deps = own_profile();
    let project = Project::new(main)
        .dependency("complex", "num_complex", &deps)
        .dependency("libm", "libm", &deps)
        .dependency("glam", "glam", &deps);
    let outcomes = project.outcomes(["renamed", "indirect", "scripted", "globbed"]);
    for (outcome, value) in outcomes.iter().zip([625, 4095, 768, 63]) {
        assert_stores(outcome, value);
    }
}

#[test]
fn a_crate_that_no_loop_reaches_is_never_read() {
    let main = "
use unread::prelude::*;
struct Grid(u32);
impl Grid { fn new() -> u32 { unread::current_num_threads() } fn side() -> u32 { 64 } }
#[hetacc::offload] fn spared() { let (new, unread) = (1, 2); Grid::side() + new + unread }";
    let project = Project::new(main).argument("--extern=unread=nowhere/librayon-0.rlib");
    assert_stores(&project.outcomes(["spared"])[0], 67);
    let needy = project.file(
        "src/main.rs",
        "#[hetacc::offload] fn needy() { unread::current_num_threads() }",
    );
    assert_refused(
        &needy.outcomes(["needy"])[0],
        1,
        "`rayon` has no version for the device",
    );
}

#[test]
fn the_packages_library_and_path_dependencies_are_mirrored() {
    let main = "
use user::*;
use units::*;
#[hetacc::offload] fn through() { scaled(2) + 5u32.doubled() }
#[hetacc::offload] fn pattern() { match 3 { FOUR => 11, _ => 22 } }
#[hetacc::offload] fn loud() { noisy() }
";
    let library = "pub fn scaled(x: u32) -> u32 { x * units::FACTOR }\npub fn noisy() -> u32 {\n    println!();\n    0\n}";
    let units = r#"
include!(concat!(env!("OUT_DIR"), "/factor.rs"));
pub const FOUR: u32 = 4;
pub trait Double { fn doubled(self) -> u32; }
#[cfg(all(scripted, feature = "on"))]
impl Double for u32 { fn doubled(self) -> u32 { self * 2 } }"#;
    let script = r#"fn main() {
    println!("cargo::rustc-cfg=scripted");
    std::fs::write(std::env::var("OUT_DIR").unwrap() + "/factor.rs", "pub const FACTOR: u32 = 300;").unwrap();
}"#;
    let manifest = "[workspace.package]\nedition = '2021'\n[package]\nname = 'user'\nedition = '2024'\n[dependencies]\nunits = { path = 'units', features = ['on'] }";
    let project = Project::new(main)
        .file("Cargo.toml", manifest)
        .file("src/lib.rs", library)
        .file(
            "units/Cargo.toml",
            "[package]\nname = 'units'\nedition.workspace = true\n[features]\non = []",
        )
        .file("units/build.rs", script)
        .file("units/src/lib.rs", units);
    let deps = project.build_library(&[]);
    let project = project
        .dependency("user", "user", &deps)
        .dependency("units", "units", &deps);
    assert_eq!(
        Sources::read(&project.host())
            .unwrap()
            .index()
            .functions("scaled")
            .count(),
        1
    );

    let [through, pattern, loud] = project.outcomes(["through", "pattern", "loud"]);
    assert_stores(&through, 610);
    assert_stores(&pattern, 22);
    assert_eq!(assert_refused(&loud, 3, "`println!`").file, "src/lib.rs");
    let edited = project.file("src/lib.rs", &library.replace("x * ", "x + "));
    assert_stores(&edited.outcomes(["through"])[0], 312);
}

const USER: &str = "#[hetacc::offload] fn through() { helper::value() }";

/// A package that depends on `helper` as `dependency` says. Its library only makes cargo build that.
fn user_of(dependency: &str, more: &str) -> Project {
    let manifest =
        format!("[package]\nname = 'user'\n[dependencies]\nhelper = {dependency}\n{more}");
    Project::new(USER)
        .file("Cargo.toml", &manifest)
        .file("src/lib.rs", "")
}

fn with_helper(project: Project, version: &str, source: &str) -> Project {
    let manifest = format!("[package]\nname = 'helper'\nedition = '2021'\nversion = '{version}'");
    (project.file("vendor/helper/Cargo.toml", &manifest)).file("vendor/helper/src/lib.rs", source)
}

/// Builds the dependencies, and compiles `through` against them.
fn through(project: Project, variables: &[(&str, &str)]) -> (Project, Outcome) {
    let profile = project.build_library(variables);
    let arguments = project.arguments.clone();
    let mut project = project.dependency("helper", "helper", &profile);
    let [outcome] = project.outcomes(["through"]);
    project.arguments = arguments;
    (project, outcome)
}

#[test]
fn a_vendored_crate_that_is_replaced_in_its_folder_is_compiled_again() {
    let sources =
        "source.crates-io.replace-with = 'vendored'\nsource.vendored.directory = 'vendor'";
    let mut project = (user_of("'1'", "").file(".cargo/config.toml", sources))
        .file("vendor/helper/.cargo-checksum.json", r#"{"files": {}}"#);
    for (version, value) in [("1.0.0", 701), ("1.0.1", 702)] {
        let source = format!("pub fn value() -> u32 {{ {value} }}");
        let outcome;
        (project, outcome) = through(
            with_helper(project, version, &source).file("Cargo.lock", ""),
            &[],
        );
        assert_stores(&outcome, value);
    }
}

#[test]
fn a_vendored_crate_that_cargo_leaves_stale_gives_no_kernel() {
    let sources =
        "source.crates-io.replace-with = 'vendored'\nsource.vendored.directory = 'vendor'";
    let project = (user_of("'1'", "").file(".cargo/config.toml", sources))
        .file("vendor/helper/.cargo-checksum.json", r#"{"files": {}}"#)
        .file("vendor/helper/src/empty.rs", "");
    let source = "mod empty; pub fn value() -> u32 { 711 }";
    let project = with_helper(project, "1.0.0", source);
    project.build_library(&[]);

    let project = with_helper(project, "1.0.0", &source.replace("711", "712"));
    let (project, outcome) = through(project, &[]);
    let refusal = assert_refused(&outcome, 1, "cargo clean --package helper");
    assert_eq!(refusal.help, None);

    // Files that are only newer are no reason to fall back.
    let project = with_helper(project, "1.0.0", source).file("vendor/helper/src/empty.rs", "");
    assert_stores(&through(project, &[]).1, 711);
}

#[test]
fn an_edit_to_a_copy_of_a_published_crate_counts_and_so_does_one_to_its_data() {
    let source = "pub fn value() -> u32 { 700 + include_bytes!(\"table\").len() as u32 }";
    let mut project = with_helper(user_of("{ path = 'vendor/helper' }", ""), "1.0.0", source)
        .file("vendor/helper/.cargo-ok", "")
        .file("vendor/helper/Cargo.toml.orig", "");
    let edited = source.replace("700", "800");
    for (file, text, value) in [
        ("table", "a", 701),
        ("table", "ab", 702),
        ("lib.rs", &edited, 802),
    ] {
        let outcome;
        (project, outcome) = through(
            project.file(&format!("vendor/helper/src/{file}"), text),
            &[],
        );
        assert_stores(&outcome, value);
    }
}

#[test]
fn a_dependency_has_the_cfgs_of_rustflags_and_the_checks_of_its_own_profile() {
    let source = "pub fn value() -> u32 {
        700 + u32::from(cfg!(loud)) + 2 * u32::from(cfg!(debug_assertions)) + 4 * u32::from(cfg!(unix) == UNIX)
    }";
    let source = &source.replace("UNIX", &cfg!(unix).to_string());
    let quiet = "[profile.dev.package.helper]\ndebug-assertions = false";
    for (profile, rustflags, value) in [("", "", 706), ("", "--cfg loud", 707), (quiet, "", 704)] {
        let project = with_helper(
            user_of("{ path = 'vendor/helper' }", profile),
            "1.0.0",
            source,
        );
        // That file alone does not make it another's crate.
        let project = project.file("vendor/helper/.cargo-ok", "");
        assert_stores(&through(project, &[("RUSTFLAGS", rustflags)]).1, value);
    }
}

#[test]
fn an_overflow_panics_by_the_profile_of_the_crate_that_has_it() {
    let source = "pub fn value(x: u32) -> u32 { x + 7 }";
    for (unchecked, can_panic) in [("helper", false), ("user", true)] {
        let profile = format!("[profile.dev.package.{unchecked}]\noverflow-checks = false");
        let project = with_helper(
            user_of("{ path = 'vendor/helper' }", &profile),
            "1.0.0",
            source,
        )
        .file("src/main.rs", &USER.replace("value()", "value(x)"))
        .argument(&format!("-Coverflow-checks={}", unchecked != "user"));
        let (_, outcome) = through(project, &[]);
        assert_eq!(
            main_of(&outcome).ptx.contains("exit;"),
            can_panic,
            "{unchecked} is unchecked"
        );
    }
}

#[test]
fn flags_that_no_profile_explains_leave_a_dependency_unknown() {
    let project = with_helper(
        user_of("{ path = 'vendor/helper' }", ""),
        "1.0.0",
        "pub fn value() -> u32 { 1 }",
    );
    let (_, outcome) = through(project.argument("-Coverflow-checks=off"), &[]);
    assert_eq!(
        assert_refused(&outcome, 1, "cannot tell which profile").help,
        None
    );
}
