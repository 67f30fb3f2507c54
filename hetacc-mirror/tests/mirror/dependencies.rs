//! Other crates: published ones, which cargo built for these tests, and the user's own.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use hetacc_mirror::Sources;

use crate::project::{Project, assert_refused, assert_stores};

fn own_deps() -> PathBuf {
    env::current_exe().unwrap().parent().unwrap().to_owned()
}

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
    let deps = own_deps();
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
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--lib", "--offline", "--target-dir=target"])
        .current_dir(project.folder.path());
    let built = cargo.output().unwrap();
    assert!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    let deps = project.folder.path().join("target/debug/deps");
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
