//! Compiles the requests that the cache does not have, and finds out why some cannot be.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;

use nvptx_builder::ptx::{Defect, Module, Place, Roles};
use nvptx_builder::{Builder, Diagnostic, Digest, Error};

use crate::mirror::attempt::{Attempt, Settled, Verdicts};
use crate::mirror::explain::{Cause, Causes, Reason};
use crate::mirror::libraries::{Libraries, Results, cfg_flags};
use crate::source::{Kind, ROOT};
use crate::{Kernel, Outcome, Refusal, Request};

const ALLOCATOR: &str = "hetacc_allocate";
const FEATURES: [&str; 4] = ["abi_ptx", "asm_experimental_arch", "stmt_expr_attributes", "proc_macro_hygiene"];
const ROLES: Roles<'_> =
    Roles { remainder_f32: "hetacc_fmod_f32", remainder_f64: "hetacc_fmod_f64", formatter: Some("hetacc_format_message") };

#[derive(Default)]
pub(crate) struct Batch {
    /// By entry prefix.
    pub(crate) outcomes: HashMap<String, Outcome>,
    /// Dependencies that were left out, and with which a refusal may go away.
    pub(crate) needed: BTreeSet<String>,
    /// Dependencies that turned out to be host-only, and why.
    pub(crate) failed: BTreeMap<String, String>,
}

/// Why one request has no kernels.
enum Problem {
    /// It does not compile.
    Error(Box<Cause>),
    /// The entry of this name compiles, but cannot be run.
    Defect(String, Defect),
}

type Found = HashMap<String, Result<Vec<Kernel>, Vec<Problem>>>;

impl Batch {
    pub(crate) fn run(mut libraries: Libraries<'_>, wanted: &[&Request], env: &[(&str, &OsStr)], settings: Digest) -> Result<Batch, Error> {
        let (builder, crates) = (&libraries.toolkit.builder, libraries.crates);
        let mut attempt = prepare(&mut libraries, wanted, env)?;
        // Verdicts are reused only for the very same items, so they are never stale.
        let contents = (0..crates.local.len()).map(|index| libraries.digests.of_crate(libraries.reach, libraries.live, index, false));
        let memory = contents.fold(settings.and("verdicts").and_all(&crates.enabled), Digest::and_digest);
        let cache = builder.compiler().cache();
        attempt.verdicts = cache.read(memory).and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let mut found = Found::new();
        solve(&mut attempt, builder, wanted, &mut found)?;
        let _ = serde_json::to_vec(&attempt.verdicts).map(|bytes| cache.write(memory, &bytes));

        let Results { causes: inherited, failed, .. } = std::mem::take(&mut libraries.results);
        let mut causes = Causes(attempt.causes().into_iter().chain(inherited).collect());
        let mut batch = Batch { failed, ..Batch::default() };
        let own = found.values_mut().filter_map(|result| result.as_mut().err()).flatten().filter_map(|problem| match problem {
            Problem::Error(cause) => Some(&mut **cause),
            Problem::Defect(..) => None,
        });
        for cause in causes.0.iter_mut().chain(own) {
            let why = crates.named_by(cause).find_map(|name| Some((name.to_owned(), batch.failed.get(name).or(crates.failed.get(name))?)));
            if let Some((name, why)) = why {
                cause.reason = Reason::new(format!("the crate `{name}` has no version for the device"), why);
            }
        }
        let problems = || found.values().filter_map(|result| result.as_ref().err()).flatten();
        batch.needed = problems().flat_map(|problem| problem.causes(&causes)).flat_map(|cause| crates.needed_for(cause, &causes)).collect();

        let has_defect = |request: &&Request| found[&request.entry_prefix].as_ref().is_err_and(|it| matches!(it[..], [Problem::Defect(..), ..]));
        let defective: Vec<&Request> = wanted.iter().copied().filter(has_defect).collect();
        let mut traced = Module::default();
        if batch.needed.is_empty() && !defective.is_empty() {
            libraries.flags = &Module::TRACE_FLAGS;
            // Without line tables the refusals stand, and point at the marked function.
            traced = trace(&mut libraries, attempt.verdicts, &defective, env).unwrap_or_default();
        }
        let files: Vec<&str> = crates.local.iter().flat_map(|parsed| &parsed.tree.files).map(|file| file.shown.as_str()).collect();
        for request in wanted {
            let explainer = Explainer { request, causes: &causes, traced: &traced, files: &files };
            let outcome = found[&request.entry_prefix].as_ref().cloned().map_err(|problems| explainer.refusals(problems));
            batch.outcomes.insert(request.entry_prefix.clone(), outcome);
        }
        Ok(batch)
    }
}

fn prepare<'a>(libraries: &mut Libraries<'a>, wanted: &[&Request], env: &[(&str, &OsStr)]) -> Result<Attempt<'a>, Error> {
    let (crates, parsed) = (libraries.crates, &*libraries.crates.local[0]);
    let mut source = libraries.source_of(&parsed.package, true)?;
    // Kernels spell types with the real names of their crates.
    for name in crates.enabled.iter().filter(|name| wanted.iter().any(|request| request.names.contains(*name))) {
        if !source.externs.iter().any(|(alias, _)| alias == name)
            && let Some(artifact) = crates.find(name)
        {
            source.externs.extend(libraries.library(&artifact, true)?.map(|library| (name.clone(), library)));
        }
    }
    let is_declared = |feature: &str| match &parsed.tree.nodes[ROOT].kind {
        Kind::Module { inner, .. } => inner.iter().any(|attribute| parsed.tree.files[0].words(attribute.clone()).any(|word| word == feature)),
        _ => false,
    };
    let features = FEATURES.iter().filter(|feature| !is_declared(feature));
    source.flags.extend(features.map(|feature| format!("-Zcrate-attr=feature({feature})")).chain(cfg_flags(&parsed.cfgs)));
    source.env.extend(env.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
    let work = libraries.toolkit.builder.compiler().cache().scratch()?;
    Ok(Attempt { parsed, live: libraries.reach.of(libraries.live, 0), verdicts: Verdicts::new(), source, work })
}

fn settle(attempt: &mut Attempt<'_>, builder: &Builder, wanted: &[&Request]) -> Result<Settled<Module>, Error> {
    let prefixes: Vec<&str> = wanted.iter().map(|request| request.entry_prefix.as_str()).collect();
    attempt.settle(Some(wanted), |source, work| {
        let mut source = source.clone();
        source.env.push(("HETACC_WANTED".into(), prefixes.join(",").into()));
        builder.compile_module(&source, work)
    })
}

/// Compiles `wanted` together, and sets aside the requests that keep the others from compiling.
fn solve(attempt: &mut Attempt<'_>, builder: &Builder, wanted: &[&Request], found: &mut Found) -> Result<(), Error> {
    if wanted.is_empty() {
        return Ok(());
    }
    match settle(attempt, builder, wanted)? {
        Settled::Compiled(module) => {
            found.extend(wanted.iter().map(|request| (request.entry_prefix.clone(), extract(&module, request, wanted))));
        }
        Settled::Refused(errors) => {
            for (prefix, cause) in errors {
                if let Err(problems) = found.entry(prefix).or_insert(Err(Vec::new())) {
                    problems.push(Problem::Error(Box::new(cause)));
                }
            }
            let rest: Vec<_> = wanted.iter().copied().filter(|request| !found.contains_key(&request.entry_prefix)).collect();
            solve(attempt, builder, &rest, found)?;
        }
        // LLVM does not say where it failed, so halve the batch until one request is left.
        Settled::Stuck(errors) if errors[0].message.contains("LLVM") => match wanted {
            [request] => {
                let problem = Problem::Error(Box::new(llvm_failure(request, &errors[0])));
                found.insert(request.entry_prefix.clone(), Err(vec![problem]));
            }
            _ => wanted.chunks(wanted.len().div_ceil(2)).try_for_each(|half| solve(attempt, builder, half, found))?,
        },
        Settled::Stuck(errors) => return Err(Error::Rejected { name: attempt.source.name.clone(), errors }),
    }
    Ok(())
}

fn llvm_failure(request: &Request, error: &Diagnostic) -> Cause {
    let reason = if error.message.contains("unsupported library call") {
        let help = "the usual cause is a cast from a float to `u128` or `i128`: cast to a 64-bit integer first";
        Reason::new("this loop uses an operation that LLVM cannot compile for the device", help)
    } else {
        Reason::new("LLVM cannot compile this loop for the device", error.message.lines().next().unwrap_or(""))
    };
    Cause { file: request.file.clone(), line: *request.lines.start(), column: 1, reason, ..Cause::default() }
}

fn extract(module: &Module, request: &Request, wanted: &[&Request]) -> Result<Vec<Kernel>, Vec<Problem>> {
    let prefix = &request.entry_prefix;
    let is_anothers = |entry: &str| wanted.iter().any(|other| other.entry_prefix.len() > prefix.len() && entry.starts_with(&other.entry_prefix));
    let entries: BTreeSet<&str> = module.entries().filter(|entry| entry.starts_with(prefix) && !is_anothers(entry)).collect();
    let (mut kernels, mut problems) = (Vec::new(), Vec::new());
    for entry in &entries {
        match module.extract(entry, &ROLES) {
            Ok(nvptx_builder::ptx::Kernel { ptx, symbols, parameter_bytes, stack_bytes }) => {
                let suffix = entry[prefix.len()..].to_owned();
                kernels.push(Kernel { suffix, ptx, symbols, parameter_bytes, stack_bytes, line_shifts: Vec::new() });
            }
            Err(defect) => problems.push(Problem::Defect((*entry).to_owned(), defect)),
        }
    }
    if entries.is_empty() {
        let help = "move the marked function to a module's own items, out of any macro that also produces host-only items";
        let reason = Reason::new("the device build did not reach this mark", help);
        let cause = Cause { file: request.file.clone(), line: *request.lines.start(), column: 1, reason, ..Cause::default() };
        problems.push(Problem::Error(Box::new(cause)));
    }
    if problems.is_empty() { Ok(kernels) } else { Err(problems) }
}

/// Compiles again with line tables and no inlining, to see which lines lead to each defect.
fn trace(libraries: &mut Libraries<'_>, verdicts: Verdicts, defective: &[&Request], env: &[(&str, &OsStr)]) -> Option<Module> {
    let mut attempt = Attempt { verdicts, ..prepare(libraries, defective, env).ok()? };
    match settle(&mut attempt, &libraries.toolkit.builder, defective).ok()? {
        Settled::Compiled(module) => Some(module),
        Settled::Refused(_) | Settled::Stuck(_) => None,
    }
}

impl Problem {
    fn causes<'a>(&'a self, causes: &'a Causes) -> Vec<&'a Cause> {
        match self {
            Problem::Error(cause) => vec![cause],
            Problem::Defect(_, Defect::Undefined(symbols)) => symbols.iter().filter_map(|symbol| causes.of_symbol(symbol)).collect(),
            Problem::Defect(..) => Vec::new(),
        }
    }
}

struct Explainer<'a> {
    request: &'a Request,
    causes: &'a Causes,
    traced: &'a Module,
    /// The user's files.
    files: &'a [&'a str],
}

impl Explainer<'_> {
    fn refusals(&self, problems: &[Problem]) -> Vec<Refusal> {
        let mut refusals: Vec<Refusal> = Vec::new();
        for problem in problems {
            let found = match problem {
                Problem::Error(cause) => vec![self.causes.refusal(cause)],
                Problem::Defect(entry, Defect::Undefined(symbols)) => symbols.iter().map(|symbol| self.undefined(entry, symbol)).collect(),
                Problem::Defect(entry, defect @ Defect::Recursion(symbol)) => {
                    let name = nvptx_builder::ptx::demangle(symbol);
                    let way = self.way(entry, |other| nvptx_builder::ptx::demangle(other) == name);
                    vec![self.at_end_of(&way, Reason::new(defect.to_string(), "write it as a loop, with a fixed array for a stack"))]
                }
                Problem::Defect(_, defect) => vec![self.at_end_of(&[], Reason { message: defect.to_string(), ..Reason::default() })],
            };
            // A function has several entries, which mostly fail alike.
            for refusal in found {
                if !refusals.iter().any(|known| (&known.message, known.line) == (&refusal.message, refusal.line)) {
                    refusals.push(refusal);
                }
            }
        }
        refusals
    }

    fn undefined(&self, entry: &str, symbol: &str) -> Refusal {
        let way = self.way(entry, |other| other == symbol);
        match self.causes.of_symbol(symbol) {
            Some(cause) => {
                let refusal = self.causes.refusal(cause);
                // The last step of the way is inside the stub.
                let calls = if cause.is_published { &way[..] } else { &way[..way.len().saturating_sub(1)] };
                let reason = Reason { message: refusal.message.clone(), help: refusal.help.clone(), ..Reason::default() };
                let at_call = self.at_end_of(calls, reason);
                if cause.is_published || cause.is_marked { at_call } else { Refusal { called_from: at_call.called_from, ..refusal } }
            }
            None if symbol == ALLOCATOR => self.at_end_of(&way, Reason::allocation()),
            None => {
                let message = Defect::Undefined(vec![symbol.to_owned()]).to_string();
                self.at_end_of(&way, Reason::new(message, "the device can run only Rust code whose source is part of the build"))
            }
        }
    }

    /// The calls in the user's files that lead from an entry to a symbol.
    fn way(&self, entry: &str, is_goal: impl Fn(&str) -> bool) -> Vec<Place> {
        let mut way = self.traced.trace(entry, is_goal);
        way.retain(|place| self.files.contains(&place.file.as_str()));
        way
    }

    fn at_end_of(&self, way: &[Place], reason: Reason) -> Refusal {
        let request = self.request;
        let start = Place { file: request.file.clone(), line: *request.lines.start(), column: 1 };
        let Place { file, line, column } = way.last().cloned().unwrap_or(start);
        let own = way.iter().rfind(|place| request.overlaps(&place.file, &(place.line..=place.line)));
        Refusal { file, line, column, message: reason.message, help: reason.help, called_from: own.map(|place| (place.line, place.column)) }
    }
}
