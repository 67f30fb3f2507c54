//! What must not compile, with the exact words. `HETACC_RECORD=1` records them anew.

use crate::project::{CHECKOUT, Project, files_under};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each file is a program. The `.stderr` beside it has its messages, and one without must compile.
const CASES: &str = "tests/compile_errors";

#[test]
fn errors_point_at_the_users_token_with_cause_and_fix() {
    let project = Project::new("compile_errors", "2024");
    let manifest = fs::read_to_string(project.path("Cargo.toml")).unwrap();
    project.write(
        "Cargo.toml",
        &(manifest + "[lints.rust]\ndead_code = \"allow\"\n"),
    );
    let files = files_under(&Path::new(CHECKOUT).join(CASES));
    let cases = files
        .iter()
        .filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
    let cases = BTreeMap::from_iter(cases.map(|file| {
        let path = file.strip_prefix(Path::new(CHECKOUT).join(CASES)).unwrap();
        (
            path.with_extension("")
                .display()
                .to_string()
                .replace(['/', '\\'], "_"),
            file,
        )
    }));
    for (name, file) in &cases {
        project.write(
            &format!("src/bin/{name}.rs"),
            &fs::read_to_string(file).unwrap(),
        );
    }
    // `cargo check` would not look into the loops.
    let build = project.cargo_fails("build --bins --keep-going --message-format=json", &[]);
    let mut said = BTreeMap::<_, Vec<_>>::new();
    let mut built = BTreeSet::new();
    for line in build.stdout.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let name = line["target"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        if line["executable"].is_string() {
            built.insert(name);
        } else if let Some(text) = line["message"]["rendered"].as_str()
            && line["message"]["level"] != "failure-note"
        {
            let text = text.replace(&project.path(""), "");
            said.entry(name)
                .or_default()
                .push(text.trim_end().to_owned() + "\n");
        }
    }

    let mut wrong = String::new();
    for (name, file) in cases {
        let found = said.remove(&name).unwrap_or_default().join("\n");
        let record = file.with_extension("stderr");
        if std::env::var_os("HETACC_RECORD").is_some() && record.exists() {
            fs::write(&record, &found).unwrap();
        }
        let expected = fs::read_to_string(&record).unwrap_or_default();
        if found != expected || built.contains(&name) == record.exists() {
            wrong += &format!("{name} should give\n{expected}\nand gives\n{found}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}
