//! Has a crate's outlined loops compiled from its own IR.
//!
//! rustc runs on the crate once more, for its bitcode, in what is the *IR pass*. Each marked function
//! then lists itself as a [`Candidate`]. A `worker` in a process of its own compiles the loops.

mod callees;
mod mir;
mod types;
pub(crate) mod worker;

use crate::chains::Callees;
use crate::fallback::{Fallback, surprise};
use crate::function::{Choice, Choices, ITSELF, Search, Verdict, is_caller};
use crate::outline::{OpenParameters, Resumable, Statics};
use hetacc_cargo::HostBuild;
use hetacc_compiler::{Call, Cause, HostCode, OnceStatic, Output};
use nvptx_builder::{DepInfo, Diagnostic, Span};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::OnceLock;

/// In the IR pass, the folder that it shares with the pass that started it.
pub(crate) const FOLDER_VARIABLE: &str = "HETACC_INTERNAL_IR";
const CANDIDATES: &str = "candidates.jsonl";
const FINDINGS: &str = "findings.json";
const BITCODE: &str = "crate.bc";
const FILES: &str = "crate.d";

/// What the IR pass says of one marked function.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Candidate {
    pub(crate) key: String,
    /// `None` for a mark on a statement.
    pub(crate) name: Option<String>,
    pub(crate) file: String,
    pub(crate) lines: RangeInclusive<usize>,
    /// The file and the line of its attribute, which are those of generated code.
    pub(crate) attribute: (String, usize),
    /// Those of its loops, in order.
    pub(crate) sites: Vec<u64>,
    /// Their identities.
    pub(crate) loops: Vec<u64>,
    /// For each that could be resumed, and has no jump in sight, its lines.
    pub(crate) resumable: Vec<Option<RangeInclusive<usize>>>,
    /// What has selected those, unless they are marked.
    pub(crate) search: Option<Search>,
    /// Each run of loops that may be fused, with the site of the loop that stands for it. Shorter ones come first.
    pub(crate) runs: Vec<(std::ops::Range<usize>, u64)>,
    pub(crate) open_parameters: Option<OpenParameters>,
    /// Whether it has runs, names instances, or asks about its host code.
    pub(crate) has_extras: bool,
    /// Whether a slice could stay on a device between its loops.
    pub(crate) may_need_guards: bool,
    /// The numbers of the questions about its host code's calls.
    pub(crate) calls: Vec<u64>,
    /// Whether rustc is yet to be asked about its chains.
    pub(crate) has_unresolved_chains: bool,
}

/// What earlier rounds of the IR pass have shown. Functions go by their keys.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    /// Which of their loops are taken.
    pub(crate) choices: BTreeMap<String, Choices>,
    /// What the calls of their chains resolve to.
    pub(crate) callees: BTreeMap<String, Callees>,
    /// Whether its `ndarray` has the type `ArrayRef`.
    pub(crate) has_array_ref: bool,
    /// Whether this round is only for those.
    pub(crate) asks_for_callees: bool,
    /// By their positions, the loops that were tried and refused, or seemed serial.
    pub(crate) refused: BTreeMap<String, BTreeMap<usize, Cause>>,
    /// What each loop captures of statics. It has none if rustc has refused to name them.
    pub(crate) statics: Statics,
    pub(crate) resumable: Resumable,
    /// These are tried without their extras. A fused loop borrows for all its parts at once, which rustc may refuse.
    pub(crate) without_extras: BTreeSet<String>,
    /// These are left as they are written, for this error.
    pub(crate) excluded: BTreeMap<String, String>,
    /// Whether this round is only for the `types`.
    pub(crate) asks_for_types: bool,
    /// By the site of each loop that gets a twin, those of its variables.
    pub(crate) types: BTreeMap<u64, BTreeMap<usize, String>>,
}

/// What has come of a crate's loops.
pub(crate) struct Compilation {
    /// All marked functions.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) findings: Findings,
    pub(crate) results: worker::Results,
    pub(crate) answers: HostCode,
    /// The names of the crate's `macro_rules!`.
    pub(crate) macros: BTreeSet<String>,
}

impl Findings {
    /// Has these loops capture no statics from now on, and says whether any did.
    fn forget_statics(&mut self, loops: &[u64]) -> bool {
        let captured = self
            .statics
            .iter_mut()
            .filter(|(identity, _)| loops.contains(identity));
        captured
            .map(|(_, statics)| statics.drain(..).count())
            .sum::<usize>()
            != 0
    }

    /// Resumes each loop in which a macro has an error, since that may be a jump. Says whether there is any.
    fn resume_for_macros(&mut self, candidate: &Candidate, errors: &[Diagnostic]) -> bool {
        let is_in_macro = |error: &&Diagnostic| {
            let mut outermost = error
                .spans
                .iter()
                .filter(|it| it.expansion.is_some())
                .filter_map(|it| it.backtrace().last());
            outermost
                .any(|it| it.file_name == candidate.file && it.line_start != candidate.attribute.1)
        };
        let lines = Vec::from_iter(
            errors
                .iter()
                .filter(is_in_macro)
                .flat_map(|it| candidate.lines_of(it)),
        );
        let mut has_changed = false;
        for (identity, own) in candidate.loops.iter().zip(&candidate.resumable) {
            if own
                .iter()
                .any(|own| lines.iter().any(|line| own.contains(line)))
                && !self.resumable.contains_key(identity)
            {
                self.resumable.insert(*identity, true);
                has_changed = true;
            }
        }
        has_changed
    }

    /// Has these loops no longer be resumed, and says whether any was.
    fn give_up_resumption(&mut self, loops: &[u64]) -> bool {
        let own = self
            .resumable
            .iter_mut()
            .filter(|(identity, _)| loops.contains(identity));
        own.fold(false, |any, (_, is_resumed)| {
            any | std::mem::take(is_resumed)
        })
    }

    /// Leaves each chain with an error in its own lines as it is written, and says whether there is any.
    fn decline_chains(&mut self, candidates: &[Candidate], errors: &[Diagnostic]) -> bool {
        let mut has_changed = false;
        for candidate in candidates {
            let Some(search) = &candidate.search else {
                continue;
            };
            for error in errors {
                let lines = Vec::from_iter(candidate.lines_of(error));
                let choices = self.choices.entry(candidate.key.clone()).or_default();
                for position in search.chains_at(choices, &lines) {
                    choices.insert(position, Choice::Decline);
                    self.refused
                        .entry(candidate.key.clone())
                        .or_default()
                        .insert(position, Cause::NoClosure(error.message.clone()));
                    has_changed = true;
                }
            }
        }
        has_changed
    }

    /// Leaves the loops that have errors to the host, and says whether that changes which are taken.
    fn avoid(&mut self, candidate: &Candidate, errors: &[Diagnostic], first: &Diagnostic) -> bool {
        let Some(search) = &candidate.search else {
            return false;
        };
        let lines = Vec::from_iter(errors.iter().flat_map(|error| candidate.lines_of(error)));
        let blamed = search.avoid(
            self.choices.entry(candidate.key.clone()).or_default(),
            &lines,
        );
        let refused = self.refused.entry(candidate.key.clone()).or_default();
        refused.extend(
            blamed
                .iter()
                .map(|&position| (position, Cause::NoClosure(first.message.clone()))),
        );
        !blamed.is_empty()
    }

    /// For the next round.
    fn write(&self, folder: &Path) -> std::io::Result<()> {
        fs::write(folder.join(FINDINGS), serde_json::to_vec(self)?)
    }

    /// In the IR pass.
    pub(crate) fn read(folder: &Path) -> &'static Findings {
        static READ: OnceLock<Findings> = OnceLock::new();
        READ.get_or_init(|| from_outer_pass(&folder.join(FINDINGS)))
    }
}

/// What the pass that started this one has written for it.
pub(crate) fn from_outer_pass<T: DeserializeOwned>(file: &Path) -> T {
    let json = fs::read(file).expect("the outer pass wrote this file");
    serde_json::from_slice(&json).expect("the outer pass is this same macro")
}

impl Candidate {
    /// Lists it, in the IR pass.
    pub(crate) fn announce(&self, folder: &Path) {
        let line = serde_json::to_string(self).expect("it is plain data") + "\n";
        let file = fs::File::options()
            .create(true)
            .append(true)
            .open(folder.join(CANDIDATES));
        file.and_then(|mut file| file.write_all(line.as_bytes()))
            .expect("the outer pass made this folder");
    }

    /// Whether an error of rustc's points into it, or at its attribute and into none of `all`. A macro's functions may share one.
    pub(crate) fn has(&self, error: &Diagnostic, all: &[Candidate]) -> bool {
        let is_in = |candidate: &Candidate| candidate.lines_of(error).next().is_some();
        let mut spans = error.spans.iter().flat_map(Span::backtrace);
        is_in(self)
            || spans.any(|span| {
                (&span.file_name, span.line_start) == (&self.attribute.0, self.attribute.1)
            }) && !all.iter().any(is_in)
    }

    /// Its lines that an error points at.
    fn lines_of(&self, error: &Diagnostic) -> impl Iterator<Item = usize> {
        let spans = error
            .spans
            .iter()
            .flat_map(Span::backtrace)
            .filter(|span| span.file_name == self.file);
        spans
            .map(|span| span.line_start)
            .filter(|line| self.lines.contains(line))
    }
}

impl Compilation {
    pub(crate) fn new(host: &HostBuild) -> Result<Compilation, Fallback> {
        let compiler = host
            .compiler()
            .map_err(|error| Fallback::Toolchain(surprise(error)))?;
        let native = compiler.version_field("host");
        let target = host.values("--target").last().unwrap_or(native);
        if target != native || !native.starts_with("x86_64-unknown-linux") {
            return Err(Fallback::Toolchain(format!(
                "hetacc generates code only on x86-64 Linux and for that, and not for {target}"
            )));
        } else if host.randomizes_layout() {
            return Err(Fallback::Toolchain(
                "under `-Zrandomize-layout`, a second run of rustc may order fields differently"
                    .to_owned(),
            ));
        }
        let folder = host
            .cache()
            .scratch()
            .map_err(|error| Fallback::Toolchain(format!("no cache can be written: {error}")))?;
        let mut findings = Findings::default();
        loop {
            let candidates = emit(host, folder.path(), &mut findings)
                .map_err(|error| Fallback::Toolchain(surprise(error)))??;
            let (results, answers) = worker::run(host, folder.path(), &candidates)
                .map_err(|error| Fallback::Toolchain(surprise(error)))?;
            let compilation = Compilation {
                candidates,
                findings,
                results,
                answers,
                macros: macros(host, folder.path()),
            };
            match compilation.next_findings(host.crate_name()) {
                (next, true) => findings = next,
                (next, false) => return Ok(compilation.knowing_callers(&next)),
            }
        }
    }

    /// Adds to the last round's findings which functions call marked ones.
    fn knowing_callers(mut self, next: &Findings) -> Compilation {
        for candidate in &self.candidates {
            if self.any_is_marked(&candidate.calls)
                || next.choices.get(&candidate.key).is_some_and(is_caller)
            {
                self.findings.choices.insert(
                    candidate.key.clone(),
                    next.choices
                        .get(&candidate.key)
                        .cloned()
                        .unwrap_or_default(),
                );
                self.findings
                    .choices
                    .entry(candidate.key.clone())
                    .or_default()
                    .insert(ITSELF, Choice::Calls);
            }
        }
        self
    }

    fn any_is_marked(&self, calls: &[u64]) -> bool {
        calls
            .iter()
            .any(|call| self.answers.calls.get(call) == Some(&Call::Marked))
    }

    /// Whether a marked function may call this one.
    pub(crate) fn is_entered(&self, host: &HostBuild, key: &str) -> bool {
        host.is_library()
            || self
                .answers
                .entered
                .iter()
                .any(|entered| format!("{entered:016x}") == key)
    }

    /// Whether it needs the probe's facts.
    pub(crate) fn needs_facts(&self, host: &HostBuild, candidate: &Candidate) -> bool {
        candidate.may_need_guards
            || self.any_is_marked(&candidate.calls)
            || candidate.name.is_some() && self.is_entered(host, &candidate.key)
    }

    /// Also says whether any function's search goes on.
    fn next_findings(&self, crate_name: &str) -> (Findings, bool) {
        let mut next = self.findings.clone();
        next.types.clear();
        let mut has_changed = false;
        // The copies that a macro has made of one function share their choices.
        let mut seen = BTreeSet::new();
        for Candidate {
            key,
            search,
            sites,
            loops,
            calls,
            resumable,
            ..
        } in self
            .candidates
            .iter()
            .filter(|candidate| seen.insert(&candidate.key))
        {
            let known = next.statics.len();
            for (&identity, &site) in loops.iter().zip(sites) {
                let read = self.once_statics(site, crate_name);
                if !read.is_empty() {
                    next.statics.entry(identity).or_insert(read);
                }
            }
            let mut has_other_closures = next.statics.len() != known;
            for ((&identity, &site), lines) in loops.iter().zip(sites).zip(resumable) {
                let outputs = self.outputs(site);
                let is_taken = search.is_none() || self.verdict(site) != Verdict::Calls;
                let wanted = match next.resumable.get(&identity) {
                    None if lines.is_some() && is_taken && outputs.iter().any(|it| it.stops) => {
                        true
                    }
                    // Its header may be of types that only the ordinary closure can go through.
                    Some(true)
                        if !outputs.is_empty() && outputs.iter().all(|it| it.refusal.is_some()) =>
                    {
                        false
                    }
                    _ => continue,
                };
                next.resumable.insert(identity, wanted);
                has_other_closures = true;
            }
            has_changed |= has_other_closures;
            let Some(search) = search.as_ref().filter(|_| !has_other_closures) else {
                continue;
            };
            let choices = next.choices.entry(key.clone()).or_default();
            for (position, &site) in search.select(choices).into_iter().zip(sites) {
                let refusal = self
                    .outputs(site)
                    .first()
                    .and_then(|it| it.refusal.as_ref().or(it.doubt.as_ref()));
                let cause = refusal.map(|it| &it.cause);
                next.refused
                    .entry(key.clone())
                    .or_default()
                    .extend(cause.map(|cause| (position, cause.clone())));
            }
            if search.advance(
                choices,
                self.any_is_marked(calls),
                sites.iter().map(|&site| self.verdict(site)),
            ) {
                // What rustc has refused was about other loops.
                next.without_extras.remove(key);
                next.excluded.remove(key);
                has_changed = true;
            }
        }
        (next, has_changed)
    }

    /// Those that any instance of a loop reads, with the paths that this crate has for them.
    fn once_statics(&self, site: u64, crate_name: &str) -> Vec<OnceStatic> {
        let named = |found: &OnceStatic| {
            let (home, rest) = found.path.split_once("::")?;
            syn::parse_str::<syn::Ident>(rest.rsplit("::").next()?).ok()?;
            let home = if home == crate_name {
                "crate".to_owned()
            } else {
                format!("::{home}")
            };
            Some(OnceStatic {
                path: format!("{home}::{rest}"),
                ..*found
            })
        };
        self.outputs(site)
            .iter()
            .flat_map(|output| &output.once_statics)
            .filter_map(named)
            .collect()
    }

    fn verdict(&self, site: u64) -> Verdict {
        let outputs = self.outputs(site);
        let causes = Vec::from_iter(
            outputs
                .iter()
                .filter_map(|output| Some(&output.refusal.as_ref()?.cause)),
        );
        match () {
            () if outputs.is_empty() => Verdict::Unseen,
            () if outputs
                .iter()
                .all(|output| output.calls_marked && (output.doubt.is_some() || output.stops)) =>
            {
                Verdict::Calls
            }
            () if causes.is_empty()
                && outputs
                    .iter()
                    .all(|output| output.doubt.is_some() || output.yields_to_inner) =>
            {
                Verdict::Doubtful
            }
            () if causes.is_empty() && outputs.iter().any(|output| output.calls_marked) => {
                Verdict::Helped
            }
            () if causes.is_empty() => Verdict::Offloaded,
            () if causes.len() < outputs.len()
                || causes.iter().any(|cause| cause.is_transient()) =>
            {
                Verdict::Mixed
            }
            () if outputs.iter().any(|output| output.calls_marked) => Verdict::Calls,
            () if causes.iter().all(|cause| cause.rules_out_parallelism()) => Verdict::Serial,
            () => Verdict::Unclear,
        }
    }

    /// What has come of each instance of a loop in this crate.
    pub(crate) fn outputs(&self, site: u64) -> &[Output] {
        self.results.outputs.get(&site).map_or(&[], Vec::as_slice)
    }

    /// How often a macro has made the function with this key.
    pub(crate) fn copies(&self, key: &str) -> usize {
        self.candidates
            .iter()
            .filter(|candidate| candidate.key == key)
            .count()
    }
}

/// Writes the crate's bitcode. The inner error is one of the crate's own.
fn emit(
    host: &HostBuild,
    folder: &Path,
    findings: &mut Findings,
) -> std::io::Result<Result<Vec<Candidate>, Fallback>> {
    let mut has_asked = false;
    // Errors of types hide those of borrows, which hide those of instances.
    loop {
        findings.write(folder)?;
        fs::write(folder.join(CANDIDATES), "")?;
        let mut rustc = host.same_program();
        rustc
            .args(hetacc_compiler::FLAGS)
            .args(
                [("llvm-bc", BITCODE), ("dep-info", FILES)]
                    .map(|(kind, file)| format!("--emit={kind}={}", folder.join(file).display())),
            )
            .arg("--out-dir")
            .arg(folder)
            .arg("--error-format=json")
            .env(FOLDER_VARIABLE, folder);
        let output = rustc.output()?;
        let listed = fs::read_to_string(folder.join(CANDIDATES))?;
        let candidates = listed
            .lines()
            .map(serde_json::from_str)
            .collect::<Result<Vec<Candidate>, _>>()?;
        if output.status.success() {
            if callees::ask(host, folder, &candidates, findings)? {
                continue;
            }
            if !std::mem::replace(&mut has_asked, true) {
                findings.types = types::ask(host, folder, &candidates, findings)?;
                if !findings.types.is_empty() {
                    continue;
                }
            }
            return Ok(Ok(candidates));
        }
        let errors = Diagnostic::errors(&String::from_utf8_lossy(&output.stderr));
        if findings.decline_chains(&candidates, &errors) {
            continue;
        }
        let mut has_changed = false;
        for candidate in &candidates {
            match errors
                .iter()
                .find(|error| candidate.has(error, &candidates))
            {
                Some(_)
                    if candidate
                        .sites
                        .iter()
                        .any(|site| findings.types.contains_key(site)) =>
                {
                    findings
                        .types
                        .retain(|site, _| !candidate.sites.contains(site));
                    has_changed = true;
                }
                Some(_)
                    if findings.resume_for_macros(candidate, &errors)
                        || findings.forget_statics(&candidate.loops) =>
                {
                    has_changed = true
                }
                Some(_) if candidate.has_extras => {
                    has_changed |= findings.without_extras.insert(candidate.key.clone())
                }
                Some(_) if findings.give_up_resumption(&candidate.loops) => {
                    findings.without_extras.remove(&candidate.key);
                    has_changed = true;
                }
                Some(error) if findings.avoid(candidate, &errors, error) => {
                    findings.without_extras.remove(&candidate.key);
                    has_changed = true;
                }
                Some(error) => {
                    has_changed |= findings
                        .excluded
                        .insert(candidate.key.clone(), error.message.clone())
                        .is_none()
                }
                None => {}
            }
        }
        // An error may point at an item that only a twin uses.
        if !has_changed && std::mem::take(&mut findings.types).is_empty() {
            return Ok(Err(Fallback::Unreadable(format!(
                "the crate does not compile a second time: {}",
                errors[0].message
            ))));
        }
    }
}

/// A name that is only in a comment or a string makes a host's call of that macro seem to do more than it does.
fn macros(host: &HostBuild, folder: &Path) -> BTreeSet<String> {
    let names = |text: String| {
        Vec::from_iter(
            text.split("macro_rules")
                .skip(1)
                .filter_map(|rest| Some(crate::syntax::words(rest).next()?.to_owned())),
        )
    };
    sources(host, folder).into_iter().flat_map(names).collect()
}

/// The texts of the crate's files.
fn sources(host: &HostBuild, folder: &Path) -> Vec<String> {
    let files = DepInfo::read(&folder.join(FILES)).unwrap_or_default().files;
    files
        .iter()
        .filter_map(|file| fs::read_to_string(host.folder.join(file)).ok())
        .collect()
}
