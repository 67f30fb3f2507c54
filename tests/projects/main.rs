//! Real cargo projects, built as a user builds them. They share one target folder.

mod advice;
mod builds;
mod cache;
mod callers;
mod dependencies;
mod drivers;
mod errors;
mod files;
mod generated;
mod packages;
mod project;
mod search;
mod simulator;
mod surprises;
mod tool;
mod tutorial;

use project::{NIGHTLY_CRATE, Project, assert_mentions};
use std::path::Path;
use std::process::Command;

const BLEND: &str = r#"use hetacc::offload;

#[offload(copyin(a, b), copyout(c))]
fn blend(a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..c.len() {
        c[i] = a[i] * b[i] + (a[i] * a[i] + b[i] * b[i]).sqrt();
    }
}

fn main() {
    let mut c = [0.0; 2];
    let (_, report) = hetacc::observe(|| blend(&[3.0, 0.0], &[4.0, 2.0], &mut c));
    println!("{c:?} on {}", report.loops[0].devices[0]);
}
"#;

const BLENDED: &str = "[17.0, 2.0] on emulated0\n";

const LENIENT: (&str, &str) = ("HETACC_STRICT", "0");

fn blend(name: &str) -> Project {
    let project = Project::new(name, "2024");
    project.write("src/main.rs", BLEND);
    project
}

#[test]
fn a_new_crate_needs_only_the_dependency_and_is_built_once() {
    let project = blend("new_crate");
    let first = project.cargo("run", &[]);
    assert_eq!(first.stdout, BLENDED);
    assert!(!first.stderr.contains("warning"), "{}", first.stderr);

    let second = project.cargo("run", &[("HETACC_DEVICE", "cpu")]);
    assert_eq!(second.stdout, "[17.0, 2.0] on cpu\n");
    assert!(
        !second.stderr.contains("Compiling new_crate"),
        "{}",
        second.stderr
    );
}

#[test]
fn a_simple_kernel_keeps_everything_in_registers() {
    let kernels = blend("in_registers").kernels("build");
    assert!(!kernels.is_empty() && kernels.iter().all(|kernel| !kernel.contains("ld.local")));
}

#[test]
fn an_expression_may_be_as_deep_as_without_the_attribute() {
    let project = Project::new("deep", "2024");
    let sum = ["b[i]"; 3000].join(" + ");
    let nested = format!("{}a[i]{}", "(".repeat(600), " + 1.0)".repeat(600));
    let body = format!("c[i] = {sum};\nc[i] += {nested} +");
    project.write("src/main.rs", &BLEND.replace("c[i] = a[i] * b[i] +", &body));
    assert_eq!(
        project.cargo("run", &[]).stdout,
        "[12608.0, 6602.0] on emulated0\n"
    );
}

#[test]
fn info_tells_what_is_parallel_and_what_is_copied() {
    let project = blend("info");
    assert!(!project.cargo("build", &[]).stderr.contains("parallel"));
    let stderr = project.cargo("build", &[("HETACC_INFO", "1")]).stderr;
    assert_mentions(
        &stderr,
        &["blend", "src/main.rs:5", "parallel", "`a`", "`b`", "`c`"],
    );
}

#[test]
fn a_bin_a_test_and_an_example_use_the_librarys_helpers_under_a_feature() {
    let project = Project::new("with_library", "2024");
    project.write("src/lib.rs", include_str!("sources/library.rs"));
    let user = include_str!("sources/library_user.rs");
    for file in ["src/main.rs", "examples/example.rs", "tests/test.rs"] {
        project.write(file, user);
    }
    assert_eq!(project.cargo("run", &[]).stdout, "[2, 3, 6]\n");
    project.write(
        "examples/unmarked.rs",
        include_str!("sources/unmarked_user.rs"),
    );
    assert_eq!(
        project.cargo("run --example unmarked", &[]).stdout,
        "[102, 104, 106] [1.5] 342\n"
    );
    let example = project.cargo("run --example example --features extra", &[]);
    assert_eq!(example.stdout, "[2, 1003, 4006]\n");
    let test = project.cargo("test --test test --features extra -- --nocapture", &[]);
    assert_mentions(&test.stdout, &["[2, 1003, 4006]", "1 passed"]);
}

#[test]
fn an_edit_to_a_helper_rebuilds_its_kernel() {
    let project = Project::new("edited_helper", "2024");
    let main = BLEND.replace(
        "a[i] * b[i] +",
        "helpers::near(a[i]) + edited_helper::far(b[i]) +",
    );
    project.write("src/main.rs", &format!("mod helpers;\n{main}"));
    let kernels_with = |file: &str, name: &str, factor: f32| {
        project.write(
            file,
            &format!("pub fn {name}(x: f32) -> f32 {{ x * {factor:?} }}\n"),
        );
        let kernels = project.kernels("build");
        let literal = format!("0f{:08X}", factor.to_bits());
        assert!(!kernels.is_empty());
        assert!(
            kernels.iter().all(|kernel| kernel.contains(&literal)),
            "{name}: no {factor}"
        );
    };
    project.write("src/lib.rs", "pub fn far(x: f32) -> f32 { x }\n");
    kernels_with("src/helpers.rs", "near", 1.25);
    kernels_with("src/helpers.rs", "near", 7.75);
    kernels_with("src/lib.rs", "far", 3.5);
}

#[test]
fn a_product_of_halves_has_a_kernel_for_tensor_cores() {
    let project = Project::new("halves", "2024");
    // An optimised build of that crate has other functions left to find.
    project.write_manifest(
        "[package]\nname = \"halves\"\nedition = \"2024\"\n[workspace]\n\
         [dependencies]\nhetacc = \"*\"\nhalf = \"2\"\n[profile.dev.package.half]\nopt-level = 3\n",
    );
    project.write("src/main.rs", include_str!("sources/halves.rs"));
    let kernels = project.kernels("build");
    for product in ["f32.f16.f16.f32", "f32.bf16.bf16.f32"] {
        assert!(kernels.iter().any(|it| it.contains(product)), "{product}");
    }
}

#[test]
fn fast_math_changes_only_the_kernel_that_has_it() {
    let project = Project::new("fast_math", "2024");
    let kernels_of = |source: &str| {
        project.write("src/main.rs", source);
        project.kernels("build")
    };
    let source = include_str!("sources/fast_math.rs");
    let (fast, exact): (Vec<_>, Vec<_>) =
        (kernels_of(source).into_iter()).partition(|kernel| kernel.contains(".approx"));
    let (sines, helpers): (Vec<_>, Vec<_>) = fast
        .iter()
        .partition(|kernel| kernel.contains("sin.approx"));
    assert!(!sines.is_empty() && !helpers.is_empty() && !exact.is_empty());
    for kernel in helpers {
        assert_mentions(kernel, &["rsqrt.approx", "fma.rn.f32"]);
        assert!(
            ["div.rn", "sqrt.rn", "add.rn.f32"]
                .iter()
                .all(|exact| !kernel.contains(exact))
        );
    }
    for kernel in &exact {
        assert_mentions(kernel, &["div.rn.f32", "sqrt.rn.f32"]);
    }
    // The cache must tell the two apart.
    let without = kernels_of(&source.replace("(fast_math)", ""));
    assert!(without.iter().all(|kernel| !kernel.contains(".approx")));
}

fn has_the_device_target() -> bool {
    let arguments = [
        "--print",
        "target-libdir",
        "--target",
        "nvptx64-nvidia-cuda",
    ];
    let output = Command::new("rustc").args(arguments).output().unwrap();
    Path::new(String::from_utf8(output.stdout).unwrap().trim()).exists()
}

#[test]
fn a_missing_toolchain_is_a_fallback_that_does_not_outlive_its_fix() {
    let project = blend("no_toolchain");
    let (library, cache) = (project.folder.join("library"), project.folder.join("cache"));
    let no_source = ("HETACC_RUST_SRC", library.to_str().unwrap());
    let no_cache = ("HETACC_CACHE_DIR", cache.to_str().unwrap());
    if has_the_device_target() {
        // Then the sources are not needed, and nothing can be missing.
        assert_mentions(
            &project.cargo("run", &[no_source]).stdout,
            &["on emulated0"],
        );
        return;
    }
    let fix = "unset HETACC_RUST_SRC";
    let strict = project.cargo_fails("build", &[no_source, no_cache]);
    assert_mentions(&strict.stderr, &["error", fix]);

    let build = project.cargo("build", &[no_source, no_cache, LENIENT]);
    assert_mentions(&build.stderr, &["warning", fix]);
    let run = project.cargo("run", &[no_source, no_cache, LENIENT]);
    assert_eq!(run.stdout, "[17.0, 2.0] on cpu\n");
    assert_mentions(&run.stderr, &["running on the CPU's threads"]);

    // One fix is to change the variables.
    assert_mentions(&project.cargo("run", &[LENIENT]).stdout, &["on emulated0"]);

    // The other is that the sources appear. The last build cached what they compile to, so one
    // file stands for them all.
    assert_mentions(
        &project.cargo("run", &[no_source, LENIENT]).stdout,
        &["on cpu"],
    );
    project.write("library/core/src/lib.rs", "");
    let fixed = project.cargo("run", &[no_source, LENIENT]);
    assert_mentions(&fixed.stdout, &["on emulated0"]);
    assert!(!fixed.stderr.contains(fix), "{}", fixed.stderr);
}

#[test]
fn with_nightlys_gates_the_attribute_goes_on_a_bare_loop() {
    let project = Project::new(NIGHTLY_CRATE, "2024");
    project.write("src/main.rs", include_str!("sources/bare_loop.rs"));
    assert_eq!(
        project.cargo("run", &[]).stdout,
        "[0.5, 1.0, 1.5] 3 after 2 launches\n"
    );
}

#[test]
fn marked_functions_add_no_warning_in_any_later_edition() {
    for edition in ["2018", "2021", "2024"] {
        let project = Project::new(&format!("lints_{edition}"), edition);
        project.write("src/main.rs", include_str!("sources/lints.rs"));
        let run = project.cargo("run", &[]);
        assert_eq!(run.stdout, "4 loops on emulated0\n");
        assert!(!run.stderr.contains("warning"), "{}", run.stderr);
        project.cargo("clippy -- -D warnings", &[]);
    }
}

#[test]
fn the_users_own_warning_is_shown_once() {
    let project = Project::new("own_warning", "2024");
    project.write(
        "src/main.rs",
        &BLEND.replace("c[i] =", "let unused = 1;\nc[i] ="),
    );
    let stderr = project.cargo("build", &[]).stderr;
    assert_eq!(
        stderr.matches("unused variable: `unused`").count(),
        1,
        "{stderr}"
    );
    assert_mentions(&stderr, &["generated 1 warning"]);
}

#[test]
fn a_crate_of_edition_2015_works() {
    let project = Project::new("first_edition", "2015");
    let source = include_str!("sources/simulation.rs");
    project.write("src/main.rs", &format!("extern crate hetacc;\n{source}"));
    let run = project.cargo("run", &[]);
    assert_eq!(run.stdout, "50050.0\n");
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}
