//! Learns the types in a crate's marked loops, by running rustc on the crate with markers in them.

pub(crate) mod callee;
mod facts;
mod markers;
pub(crate) mod namesakes;
pub(crate) mod reach;
mod self_test;

pub(crate) use facts::{Fact, Facts, Subject, marker};

use crate::edits::Edits;
use crate::function::{Function, Marked, Marks};
use crate::residency::{self, Formats, Survey};
use crate::syntax::{Body, Rewrite};
use callee::Callee;
use hetacc_mirror::{Enclosing, HostBuild, Index};
use markers::Markers;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use reach::Reach;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

/// In the probe pass, the folder that it shares with the pass that started it.
pub(crate) const FOLDER_VARIABLE: &str = "HETACC_INTERNAL_PROBE";
const MANIFESTS: &str = "manifests.jsonl";
/// Each round goes one struct deeper into what helpers use.
const MOST_ROUNDS: usize = 8;

/// What the probe pass says of one marked function.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) key: String,
    pub(crate) text_hash: u64,
    pub(crate) file: String,
    pub(crate) lines: std::ops::RangeInclusive<usize>,
    /// The identifiers that its kernels may mention.
    pub(crate) names: BTreeSet<String>,
    around: Enclosing,
    helper_uses: Vec<HelperUse>,
    /// Whether its host code has markers.
    has_sites: bool,
    /// The name of the function whose body has them.
    body_name: String,
}

#[derive(Serialize, Deserialize)]
struct HelperUse {
    in_loop: usize,
    place: usize,
    callee: Callee,
}

/// A field that only a helper names, to be asked about in the next round.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extra {
    in_loop: usize,
    place: usize,
    fields: Vec<String>,
}

/// All that the passes know of the crate. Functions go by their keys.
#[derive(Serialize, Deserialize)]
pub(crate) struct Knowledge {
    pub(crate) index: Index,
    pub(crate) overflow_checks: bool,
    pub(crate) facts: BTreeMap<String, Facts>,
    /// The `impl` around each function. The device pass cannot look it up, being in the mirror.
    pub(crate) around: BTreeMap<String, Enclosing>,
    extras: BTreeMap<String, Vec<Extra>>,
    /// The functions whose host code does not compile with markers. Each mention there counts as a change.
    without_sites: BTreeSet<String>,
    /// The names of the functions with markers that the index does not list, such as a macro's.
    unlisted: BTreeSet<String>,
}

impl Knowledge {
    const FILE: &str = "knowledge.json";

    pub(crate) fn write(&self, folder: &Path) -> Result<(), String> {
        let json = serde_json::to_vec(self).map_err(|error| error.to_string())?;
        fs::write(folder.join(Self::FILE), json)
            .map_err(|error| format!("{}: {error}", folder.display()))
    }

    pub(crate) fn read(folder: &Path) -> Knowledge {
        let json = fs::read(folder.join(Self::FILE)).expect("the outer pass wrote this file");
        serde_json::from_slice(&json).expect("the outer pass is this same macro")
    }
}

pub(crate) struct Probed {
    pub(crate) knowledge: Knowledge,
    pub(crate) manifests: Vec<Manifest>,
    /// What rustc refused. It is almost always the user's own mistake, which the host pass shows.
    pub(crate) errors: Vec<String>,
}

/// Probes the whole crate, in `folder`.
pub(crate) fn run(host: &HostBuild, index: Index, folder: &Path) -> Result<Probed, String> {
    let plain = Path::new(hetacc_kernels::FOLDER).join("src/gpu/plain.rs");
    let plain =
        fs::read_to_string(&plain).map_err(|error| format!("{}: {error}", plain.display()))?;
    let features = "#![no_std] #![feature(auto_traits, negative_impls, try_trait_v2)]";
    let support = format!("{features}\n{}\n{plain}", include_str!("support.rs"));
    let support = host
        .host_library("hetacc_probe", &support, "hetacc")
        .map_err(|error| error.to_string())?;
    self_test::run(host, &support, &folder.join("self-test"))?;
    let (facts, around, extras, without_sites, unlisted) = Default::default();
    let knowledge = Knowledge {
        index,
        overflow_checks: host.checks().overflow,
        facts,
        around,
        extras,
        without_sites,
        unlisted,
    };
    let mut probed = Probed {
        knowledge,
        manifests: Vec::new(),
        errors: Vec::new(),
    };
    let mut hidden = BTreeSet::new();
    for round in 0..MOST_ROUNDS {
        probed
            .round(host, &support, &folder.join(round.to_string()))
            .map_err(|error| format!("{}: {error}", folder.display()))?;
        // An error elsewhere in the crate must not leave a loop half known, and so wrongly refused.
        let has_changed = probed.drop_private_extras(&mut hidden)
            || probed.drop_sites()
            || probed.add_extras(&hidden) | probed.add_unlisted();
        if !has_changed {
            break;
        }
    }
    Ok(probed)
}

/// Fields by name, each with the key of a function that cannot see it.
type Hidden = BTreeSet<(String, String)>;

fn is_hidden(hidden: &Hidden, manifest: &Manifest, fields: &[String]) -> bool {
    fields
        .iter()
        .any(|field| hidden.contains(&(manifest.key.clone(), field.clone())))
}

impl Probed {
    fn round(&mut self, host: &HostBuild, support: &Path, folder: &Path) -> std::io::Result<()> {
        fs::create_dir_all(folder)?;
        self.knowledge.facts.clear();
        self.knowledge
            .write(folder)
            .map_err(std::io::Error::other)?;
        let names = self.knowledge.index.marked_names();
        let names = names.chain(self.knowledge.unlisted.iter().map(String::as_str));
        let mut command = host.check_command(folder);
        command.env(FOLDER_VARIABLE, folder);
        let (output, facts) = dump(command, support, names, folder)?;
        self.knowledge.facts = facts;
        let messages = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<_> = messages.lines().filter_map(error_in).collect();
        let has_no_cause = errors.is_empty() && !output.status.success();
        // A marker cannot be moved out of. The host pass shows any such mistake of the user's.
        let is_a_move = |error: &String| error.contains(": cannot move out of ");
        self.errors = errors
            .into_iter()
            .filter(|error| !is_a_move(error))
            .collect();
        if has_no_cause {
            self.errors
                .push(format!("rustc ended with {}: {messages}", output.status));
        }
        let manifests = fs::read_to_string(folder.join(MANIFESTS)).unwrap_or_default();
        self.manifests = manifests
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<_, _>>()?;
        let around = self
            .manifests
            .iter()
            .map(|manifest| (manifest.key.clone(), manifest.around.clone()));
        self.knowledge.around = around.collect();
        Ok(())
    }

    /// An error taints its whole function, so a private field must not be asked about there.
    fn drop_private_extras(&mut self, hidden: &mut Hidden) -> bool {
        let known = hidden.len();
        for manifest in &self.manifests {
            let Some(extras) = self.knowledge.extras.get_mut(&manifest.key) else {
                continue;
            };
            let place = format!("{}:{}: ", manifest.file, manifest.lines.start());
            for field in extras.iter().flat_map(|extra| &extra.fields) {
                let refuses = |error: &String| {
                    error.starts_with(&place) && error.contains(&format!("field `{field}`"))
                };
                hidden.extend(
                    self.errors
                        .iter()
                        .any(refuses)
                        .then(|| (manifest.key.clone(), field.clone())),
                );
            }
            extras.retain(|extra| !is_hidden(hidden, manifest, &extra.fields));
        }
        hidden.len() > known
    }

    /// A marker where rustc needs the place itself, or takes a write for a read, is an error.
    fn drop_sites(&mut self) -> bool {
        let is_faulty = |manifest: &&Manifest| {
            let lines = self.errors.iter().filter_map(|error| {
                let rest = error.strip_prefix(&manifest.file)?.strip_prefix(':')?;
                rest.split_once(':')?.0.parse().ok()
            });
            manifest.has_sites && lines.into_iter().any(|line| manifest.lines.contains(&line))
        };
        let faulty: Vec<_> = self.manifests.iter().filter(is_faulty).collect();
        (self.knowledge.without_sites).extend(faulty.iter().map(|manifest| manifest.key.clone()));
        !faulty.is_empty()
    }

    /// Only the bodies that are asked for by name are dumped.
    fn add_unlisted(&mut self) -> bool {
        let Knowledge {
            facts, unlisted, ..
        } = &mut self.knowledge;
        let (known, seen) = (unlisted.len(), Subject::HostCode.name(0));
        let is_missed = |manifest: &&Manifest| {
            let was_seen = facts
                .get(&manifest.key)
                .is_some_and(|own| own.contains_key(&seen));
            manifest.has_sites && !was_seen && !manifest.body_name.is_empty()
        };
        let missed = self.manifests.iter().filter(is_missed);
        unlisted.extend(missed.map(|manifest| manifest.body_name.clone()));
        unlisted.len() > known
    }

    fn add_extras(&mut self, hidden: &Hidden) -> bool {
        let Knowledge {
            index,
            facts,
            extras,
            ..
        } = &mut self.knowledge;
        let mut has_added = false;
        for manifest in &self.manifests {
            for &HelperUse {
                in_loop,
                place,
                ref callee,
            } in &manifest.helper_uses
            {
                let lookup = |fields: &[String]| {
                    facts
                        .get(&manifest.key)?
                        .get(&Subject::Place(place, fields).name(in_loop))
                };
                let extras = extras.entry(manifest.key.clone()).or_default();
                for fields in Reach::of(Some(callee), &lookup, index).unknown {
                    let is_askable = !fields.is_empty() && !is_hidden(hidden, manifest, &fields);
                    let extra = Extra {
                        in_loop,
                        place,
                        fields,
                    };
                    if is_askable && !extras.contains(&extra) {
                        extras.push(extra);
                        has_added = true;
                    }
                }
            }
        }
        has_added
    }
}

/// Runs a check, and reads the facts from the MIR of all closures, and of the functions of these names.
fn dump<'a>(
    mut check: Command,
    support: &Path,
    names: impl Iterator<Item = &'a str>,
    folder: &Path,
) -> std::io::Result<(Output, BTreeMap<String, Facts>)> {
    let dumps = folder.join("mir");
    fs::create_dir_all(&dumps)?;
    let flag = |flag: &str, path: &Path| OsString::from_iter([flag.as_ref(), path.as_os_str()]);
    let filters: Vec<_> = names
        .chain(["{closure"])
        .map(|name| format!("{name}&built"))
        .collect();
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
    Ok((output, facts))
}

/// The message and the place, if this line of rustc's JSON is an error.
fn error_in(line: &str) -> Option<String> {
    let diagnostic: serde_json::Value = serde_json::from_str(line).ok()?;
    let (message, span) = (diagnostic["message"].as_str()?, diagnostic["spans"].get(0)?);
    let file = span["file_name"].as_str()?;
    (diagnostic["level"] == "error").then(|| format!("{file}:{}: {message}", span["line_start"]))
}

/// The function as the probe pass compiles it.
pub(crate) fn expand(
    function: &Function,
    marks: &Marks<'_>,
    loops: &[(&Marked<'_>, &Body<'_>)],
    knowledge: &Knowledge,
    folder: &Path,
) -> TokenStream {
    let (site, formats) = (
        Span::call_site(),
        Formats::of(&function.block, &knowledge.index),
    );
    let survey = Survey::of(function, marks, &formats);
    let may_hold = residency::may_hold(&survey, marks);
    let around = function.around(&knowledge.index);
    let mut manifest = Manifest {
        key: function.key.clone(),
        text_hash: function.text_hash,
        file: site.file(),
        lines: site.start().line..=function.last_line(),
        names: BTreeSet::new(),
        body_name: match function.head {
            Some(_) => function.name().replace("r#", ""),
            None => around.fn_name.clone(),
        },
        around,
        helper_uses: Vec::new(),
        has_sites: may_hold && !knowledge.without_sites.contains(&function.key),
    };
    let extras = knowledge
        .extras
        .get(&function.key)
        .map_or(&[][..], Vec::as_slice);
    let generics = crate::emit::Generics::in_scope(function, &manifest.around, &knowledge.index);
    let (mut edits, mut replaced) = (Edits::default(), Vec::new());
    if manifest.has_sites {
        let bodies: Vec<_> = loops.iter().map(|(_, body)| *body).collect();
        residency::add_sites(&survey, (marks, &bodies), &function.key, &mut edits);
    }
    let printer = edits.printer(&function.block);
    for (number, (marked, body)) in loops.iter().enumerate() {
        let mut markers = Markers::new(body, (&function.key, number), &knowledge.index);
        let (original, closure) = (
            printer.inside(marked.expr),
            markers.closure(extras, may_hold),
        );
        let aliases = body.aliases;
        // The original comes first and is checked too, so that inference goes as it does on the host.
        replaced
            .push(quote!(if ::hetacc_probe::anything() { #original } else { #aliases #closure }));
        manifest.helper_uses.append(&mut markers.helper_uses);
        manifest.names.extend(crate::emit::context_names(
            &generics,
            marked,
            body,
            &knowledge.index,
        ));
    }
    let line = serde_json::to_string(&manifest).expect("a manifest is plain data") + "\n";
    let file = fs::File::options()
        .create(true)
        .append(true)
        .open(folder.join(MANIFESTS));
    file.and_then(|mut file| file.write_all(line.as_bytes()))
        .expect("the outer pass made this folder");
    drop(printer);
    for ((marked, _), tokens) in loops.iter().zip(replaced) {
        edits.replace(marked.expr, tokens);
    }
    function.with(&edits)
}
