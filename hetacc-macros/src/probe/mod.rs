//! Learns what a function's host code does with its variables, by running rustc on the crate with markers in it.
//!
//! Only the `residency` of arrays depends on this. A function about which nothing is known keeps none on a device.

mod self_test;

use crate::compile::{Compilation, Findings, from_outer_pass};
use crate::edits::Edits;
use crate::facts::{self, Facts, Subject, Uses};

use crate::function::{Function, Marks};
use crate::residency::{self, Formats, Survey};
use crate::syntax::Rewrite;
use hetacc_cargo::HostBuild;
use hetacc_compiler::HostCode;
use nvptx_builder::Diagnostic;
use proc_macro2::TokenStream;
use quote::quote;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

/// In the probe pass, the folder that it shares with the pass that started it.
pub(crate) const FOLDER_VARIABLE: &str = "HETACC_INTERNAL_PROBE";
const QUESTIONS: &str = "questions.json";

/// How much of a function has markers. Each that rustc refuses has it tried with fewer.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
enum Extent {
    All,
    /// Not the places that only helpers name, whose fields may be private, nor those in closures.
    Spelt,
    /// Not its host code, in which each mention then counts as a change.
    Loops,
}

/// What the probe pass is told.
#[derive(Serialize, Deserialize)]
struct Questions {
    /// By their keys, the functions that get markers, with the uses of each of their loops.
    functions: BTreeMap<String, (Extent, Vec<Option<Uses>>)>,
    macros: BTreeSet<String>,
    /// They say which loops are taken.
    findings: Findings,
    answers: HostCode,
}

impl Questions {
    /// In the probe pass.
    fn read(folder: &Path) -> &'static Questions {
        static READ: OnceLock<Questions> = OnceLock::new();
        READ.get_or_init(|| from_outer_pass(&folder.join(QUESTIONS)))
    }
}

/// Which of each function's loops are taken, in the probe pass.
pub(crate) fn findings(folder: &Path) -> &'static Findings {
    &Questions::read(folder).findings
}

/// The facts of each function that may keep an array on a device, by its key.
pub(crate) fn run(
    host: &HostBuild,
    compilation: &Compilation,
) -> Result<BTreeMap<String, Facts>, Box<dyn std::error::Error>> {
    // The facts of two functions with one key could not be told apart.
    let candidates = Vec::from_iter(
        compilation
            .candidates
            .iter()
            .filter(|it| compilation.needs_facts(host, it) && compilation.copies(&it.key) == 1),
    );
    let mut all = BTreeMap::new();
    if candidates.is_empty() {
        return Ok(all);
    }
    let scratch = host.cache().scratch()?;
    let support = host.host_library(
        "hetacc_probe",
        &format!("#![no_std]\n{}", include_str!("support.rs")),
        "hetacc",
    )?;
    self_test::run(host, &support, &scratch.path().join("self-test"))?;
    let functions = candidates.iter().map(|it| {
        (
            it.key.clone(),
            (
                Extent::All,
                it.sites
                    .iter()
                    .map(|&site| Uses::of(compilation.outputs(site)))
                    .collect(),
            ),
        )
    });
    let mut questions = Questions {
        functions: functions.collect(),
        macros: compilation.macros.clone(),
        findings: compilation.findings.clone(),
        answers: compilation.answers.clone(),
    };
    for next in [Some(Extent::Spelt), Some(Extent::Loops), None] {
        let folder = host.cache().scratch()?;
        fs::write(
            folder.path().join(QUESTIONS),
            serde_json::to_vec(&questions)?,
        )?;
        let mut command = host.check_command(folder.path());
        command.env(FOLDER_VARIABLE, folder.path());
        // The function around a marked statement may be any.
        let names = candidates
            .iter()
            .map(|it| it.name.as_deref().unwrap_or("built"));
        let (errors, mut facts) = dump(command, &support, names, folder.path())?;
        if let Some(error) = errors.iter().find(|error| error.spans.is_empty()) {
            return Err(error.message.clone().into());
        }
        for candidate in &candidates {
            // Markers break the rules of borrowing, which rustc checks after it has built the MIR.
            let found = facts
                .remove(&candidate.key)
                .filter(|facts| facts.contains_key(&Subject::Function.name(0)));
            match (found, questions.functions.get_mut(&candidate.key), next) {
                (Some(found), Some(_), _) => {
                    questions.functions.remove(&candidate.key);
                    all.insert(candidate.key.clone(), found);
                }
                (None, Some((extent, _)), Some(next))
                    if errors
                        .iter()
                        .any(|error| candidate.has(error, &compilation.candidates)) =>
                {
                    *extent = next
                }
                _ => {}
            }
        }
        if questions.functions.is_empty() {
            break;
        }
    }
    Ok(all)
}

/// Runs a check, and reads the facts from the MIR of all closures, and of the functions of these names.
fn dump<'a>(
    mut check: Command,
    support: &Path,
    names: impl Iterator<Item = &'a str>,
    folder: &Path,
) -> std::io::Result<(Vec<Diagnostic>, BTreeMap<String, Facts>)> {
    let dumps = folder.join("mir");
    fs::create_dir_all(&dumps)?;
    let flag = |flag: &str, path: &Path| OsString::from_iter([flag.as_ref(), path.as_os_str()]);
    let filters = Vec::from_iter(
        names
            .chain(["{closure"])
            .map(|name| format!("{name}&built")),
    );
    let output = check
        .args([
            flag("--extern=hetacc_probe=", support),
            flag("-Zdump-mir-dir=", &dumps),
        ])
        .args([
            &format!("-Zdump-mir={}", filters.join("|")),
            "-Ztrim-diagnostic-paths=no",
        ])
        .output()?;
    let mut facts = BTreeMap::new();
    for dump in fs::read_dir(dumps)? {
        facts::read_mir(&fs::read_to_string(dump?.path())?, &mut facts);
    }
    let errors = (!output.status.success())
        .then(|| Diagnostic::errors(&String::from_utf8_lossy(&output.stderr)));
    Ok((errors.unwrap_or_default(), facts))
}

/// The function as the probe pass compiles it, unless nothing is asked about it.
pub(crate) fn expand(function: &Function, marks: &Marks<'_>, folder: &Path) -> Option<TokenStream> {
    let questions = Questions::read(folder);
    let (extent, uses) = questions.functions.get(&function.key)?;
    let formats = Formats::of(&function.block, &questions.macros);
    let survey = Survey::of(function, marks, &formats);
    let loops = residency::loops(marks, &formats, |number| uses[number].clone());
    let mut edits = Edits::default();
    if *extent < Extent::Loops {
        residency::add_sites(
            function,
            &survey,
            marks,
            &questions.answers,
            *extent == Extent::All,
            &mut edits,
        );
    }
    residency::ask_about_variables(&survey, &loops, &function.key, &mut edits);
    let printer = edits.printer(&function.block);
    let replaced = Vec::from_iter(loops.iter().map(|outlined| {
        let conditions = outlined.marked.conditions();
        let original = printer.inside(outlined.marked.expr);
        let asked = residency::ask_about_places(outlined, &function.key, *extent == Extent::All);
        // The original comes first and is checked too, so that inference goes as it does on the host.
        quote!(#conditions { if ::hetacc_probe::anything() { #original } else { #asked } })
    }));
    drop(printer);
    marks
        .loops
        .iter()
        .zip(replaced)
        .for_each(|(marked, tokens)| edits.replace(marked.expr, tokens));
    Some(function.with(&edits))
}
