//! What rebuilds a kernel, and what does not.

use hetacc_mirror::{Kernel, LineShift, Request};

use crate::project::{Project, assert_stores, main_of};

/// The stand-in macro names an entry for the line that it ran on, so a stale name shows a hit.
fn seen(kernels: &[Kernel]) -> &str {
    &kernels[1].suffix
}

#[test]
fn moved_lines_and_unrelated_edits_keep_a_kernel() {
    let source = |gap: &str, other: u32| {
        format!(
            "fn stays(x: u32) -> u32 {{ 9 / x }}{gap}
fn moves(x: u32) -> u32 {{
    8 / x
}}
fn unrelated() -> u32 {{ {other} }}
#[hetacc::offload] fn kept() {{ stays(x) + moves(x) }}
#[hetacc::offload] fn edited() {{ unrelated() + {other} }}"
        )
    };
    let project = Project::new(&source("", 100));
    let [before, _] = project.outcomes(["kept", "edited"]);
    let [after, edited] = project
        .file("src/main.rs", &source("\n\n", 200))
        .outcomes(["kept", "edited"]);
    assert_stores(&edited, 400);
    assert_eq!(
        seen(after.as_ref().unwrap()),
        seen(before.as_ref().unwrap())
    );
    let shift = |first, last| LineShift {
        file: "src/main.rs".into(),
        first,
        last,
        by: 2,
    };
    assert_eq!(main_of(&after).line_shifts, [shift(6, 6), shift(2, 4)]);
}

#[test]
fn edits_to_what_a_kernel_reaches_rebuild_it() {
    let main = "mod helper;\n#[hetacc::offload] fn reader() { helper::value() }";
    let mut project = Project::new(main).file("src/byte", "a");
    for (file, text, value) in [
        ("src/helper.rs", "pub fn value() -> u32 { 41 }", 41),
        ("src/helper.rs", "pub fn value() -> u32 { 42 }", 42),
        (
            "src/helper.rs",
            "pub fn value() -> u32 { 500 + line!() }",
            501,
        ),
        (
            "src/helper.rs",
            "\npub fn value() -> u32 { 500 + line!() }",
            502,
        ),
        (
            "src/helper.rs",
            "pub fn value() -> u32 { include_bytes!(\"byte\")[0].into() }",
            97,
        ),
        ("src/byte", "b", 98),
    ] {
        project = project.file(file, text);
        assert_stores(&project.outcomes(["reader"])[0], value);
    }
}

#[test]
fn equal_functions_in_different_modules_have_their_own_kernels() {
    let module = |name, value| {
        format!(
            "mod {name} {{\nconst K: u32 = {value};\n#[hetacc::offload] fn twin() {{ K }}\n}}\n"
        )
    };
    let project = Project::new(&(module("a", 111) + &module("b", 222)));
    let first = project.request("src/main.rs", "twin");
    let second = Request {
        lines: 7..=7,
        ..first.clone()
    };
    assert_stores(&project.compile(&[first])[0], 111);
    assert_stores(&project.compile(&[second])[0], 222);
}
