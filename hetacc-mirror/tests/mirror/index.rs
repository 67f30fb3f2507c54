//! Looking up definitions, and reading files that are not Rust.

use hetacc_mirror::{Enclosing, Sources};

use crate::project::Project;

const SOURCE: &str = r#"#![allow(unused)]
mod grid { pub fn at(i: usize) -> usize { i } }
#[derive(Clone, Debug)] pub(crate) struct Grid<T, const N: usize = { 2 }>(pub [T; N], Vec<fn(T) -> T>);
impl<T: Fn(u8) -> u8, const N: usize> Grid<T, N> where T: Copy {
    #[hetacc::offload]
    pub const unsafe fn at<U>(&self) -> Option<U> where U: Ord { None }
    fn run(&self) { static mut X: u8 = 0; #[offload] 'a: for i in 0..if true { 1 } else { 2 } {} }
}
trait Layout { fn at(&self) -> usize { 0 } fn required(&self); }
#[cfg(not(all()))] fn at() {}
macro_rules! square { ($x:expr) => { fn f() { $x * $x } }; }
use std::{self as s, fmt::{self, *}};
enum Kind { #[a] A { x: u8 }, B(u8) = 1 << 2 }
"#;

#[test]
fn definitions_are_found_by_name_and_by_place() {
    let project = Project::new(SOURCE);
    let index = Sources::read(&project.host()).unwrap().index();
    let found: Vec<_> = index
        .functions("at")
        .map(|it| (it.owner.as_deref(), it.of_trait, it.marked))
        .collect();
    assert_eq!(
        found,
        [
            (None, false, false),
            (Some("Grid"), false, true),
            (Some("Layout"), true, false)
        ]
    );
    assert_eq!(
        index.functions("at").next().unwrap().text(),
        "pub fn at(i: usize) -> usize { i }"
    );
    assert_eq!(index.functions("required").count(), 0);
    assert!(
        index
            .macros("square")
            .next()
            .unwrap()
            .text()
            .ends_with("}; }")
    );
    assert_eq!(index.root_names(), ["grid", "Grid", "Layout", "Kind"]);

    let file = project.folder.path().join("src/main.rs");
    let expected = Enclosing {
        generics: "<T: Fn(u8) -> u8, const N: usize>".into(),
        where_clause: "where T: Copy".into(),
        self_type: Some("Grid<T, N>".into()),
        fn_name: "at".into(),
        fn_generics: "<U>".into(),
        fn_where_clause: "where U: Ord".into(),
    };
    assert_eq!(index.enclosing(&file, 5, 5), Some(expected));
    assert_eq!(index.enclosing(&file, 7, 50).unwrap().fn_name, "run");
    assert_eq!(index.enclosing(&file, 3, 30), None);
}

#[test]
fn broken_files_are_errors_that_say_where() {
    for (text, words) in [
        ("fn f() {\n  (]\n}", "src/main.rs:2:4"),
        ("const S: &str = \"open", "src/main.rs:1:17"),
        ("\n1 + 2;", "src/main.rs:2:1: expected an item"),
        ("mod gone;", "gone"),
        ("#[path = \"main.rs\"] mod again;", "includes itself"),
        ("#[path = \"../src/main.rs\"] mod again;", "includes itself"),
    ] {
        let error = Sources::read(&Project::new(text).host())
            .unwrap_err()
            .to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn damaged_source_never_panics() {
    let pieces: Vec<&str> = SOURCE
        .split_inclusive(|it: char| !it.is_alphanumeric())
        .collect();
    let mut project = Project::new("");
    let sysroot = std::process::Command::new("rustc")
        .arg("--print=sysroot")
        .output()
        .unwrap()
        .stdout;
    // With its full path, rustc is not asked where it is for every case.
    project.arguments[0] = format!(
        "{}/bin/rustc{}",
        String::from_utf8(sysroot).unwrap().trim(),
        std::env::consts::EXE_SUFFIX
    );
    let mut readable = 0;
    for start in 0..pieces.len() {
        for length in [1, 2, 3, pieces.len()] {
            let rest = pieces.get(start + length..).unwrap_or_default();
            project = project.file("src/main.rs", &[&pieces[..start], rest].concat().concat());
            readable += usize::from(
                Sources::read(&project.host())
                    .map(|sources| sources.index())
                    .is_ok(),
            );
        }
    }
    assert!(readable > 100 && readable < 4 * pieces.len(), "{readable}");
}

#[test]
fn a_macro_whose_name_is_also_imported_from_another_crate_is_not_listed() {
    let source =
        "mod a { macro_rules! own { () => {} } pub(crate) use own; macro_rules! twin { () => {} } }
                  use a::own; use other::twin;";
    let index = Sources::read(&Project::new(source).host()).unwrap().index();
    assert_eq!(index.macros("own").count(), 1);
    assert_eq!(index.macros("twin").count(), 0);
}
