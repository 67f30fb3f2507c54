//! One expansion of the attribute, in whichever pass this is.

mod calls;
mod refusals;

use crate::build::Build;
use crate::compile::{self, Candidate, Compilation, Findings, worker};
use crate::conditional::{self, Resolved};
use crate::edits::Edits;
use crate::errors::Errors;
use crate::facts::Facts;
use crate::fallback::{self, Fallback, is_first, surprise};
use crate::function::{self, Choice, Choices, Function, ITSELF, Marks, Unparsed};
use crate::outline::{self, Generics, Outliner, Resumable, Statics, Twins, clause_checks};
use crate::residency::{self, Entry, Formats, Host, Questions, Survey};
use crate::{chains, probe, ptx_files, settings, syntax};
use hetacc_cargo::{HostBuild, Purpose};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeSet;
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub(crate) fn offload(clauses: TokenStream, item: TokenStream) -> TokenStream {
    let is_in_dependency = env::var_os(hetacc_compiler::IN_DEPENDENCY).is_some();
    if let Some(folder) = env::var_os(worker::FOLDER_VARIABLE).filter(|_| !is_in_dependency) {
        worker::serve(folder.as_ref());
        return item;
    }
    let host = HostBuild::current();
    let library = host.as_ref().and_then(|host| host.extern_name("hetacc"));
    let library = format_ident!("{}", library.unwrap_or("hetacc"));
    let library = quote!(::#library);
    let (clauses, item) = match conditional::resolve(clauses, item, &library) {
        Resolved::Done { clauses, item } => (clauses, item),
        Resolved::Asked(question) => return question,
    };
    let mut errors = Errors::default();
    let probe_folder = env::var_os(probe::FOLDER_VARIABLE);
    let ir_folder = env::var_os(compile::FOLDER_VARIABLE);
    let is_nested = ir_folder.is_some() || probe_folder.is_some() || is_in_dependency;
    let mut function = match Function::parse(clauses, item.clone(), &mut errors) {
        Ok(function) => function,
        Err(_) if is_nested => return conditional::without_marks(item),
        Err(unparsed) => return unparsed_item(item, unparsed, host.as_ref()),
    };
    let findings = match (&host, &ir_folder, &probe_folder) {
        _ if is_in_dependency => None,
        (Some(_), Some(folder), _) => Some(Findings::read(folder.as_ref())),
        (_, _, Some(folder)) => Some(probe::findings(folder.as_ref())),
        (Some(host), ..) => settled_findings(host),
        _ => None,
    };
    let choices = match findings {
        Some(findings) => findings
            .choices
            .get(&function.key)
            .cloned()
            .unwrap_or_default(),
        // Only a build can tell, and it may then have no error.
        None => Choices::from_iter(
            function
                .may_call_marked()
                .then_some((ITSELF, Choice::Calls)),
        ),
    };
    let callees = findings.and_then(|it| it.callees.get(&function.key));
    let ndarray = host
        .as_ref()
        .and_then(|host| host.extern_name("ndarray"))
        .map(|name| chains::Ndarray {
            name: format_ident!("{name}"),
            has_array_ref: findings.is_some_and(|it| it.has_array_ref),
        });
    function.settle(callees, &choices, &library, ndarray.as_ref(), &mut errors);
    if findings.is_some_and(|it| it.asks_for_callees) {
        let mut edits = Edits::default();
        chains::ask(
            &function.block,
            &function.key,
            ndarray.is_some(),
            &library,
            &mut edits,
        );
        return function.with(&edits);
    }
    let marks = Marks::of(&function, &choices, &mut errors);
    function::check(&function, &marks, &mut errors);
    let makes_twins = ir_folder.is_some() && host.as_ref().is_some_and(HostBuild::is_library);
    let generics = Generics::of(&function, &marks, makes_twins);
    generics.check(&mut errors);
    let is_debug = host
        .as_ref()
        .is_some_and(|host| host.checks().debug_assertions);
    let outliner = Outliner {
        function: &function,
        loops: &marks.loops,
        library: &library,
        is_debug,
        generics: &generics,
        twins: Twins::None,
        statics: &Statics::new(),
        resumable: &Resumable::new(),
        derived: &outline::derived(&function, &marks.loops),
    };
    let entry = Entry::of(
        &function,
        &library,
        host.as_ref().is_none_or(HostBuild::is_library),
    );
    let start = match &entry {
        _ if probe_folder.is_some()
            || host
                .as_ref()
                .is_some_and(|host| host.purpose() == Purpose::Check)
                && !is_nested =>
        {
            None
        }
        Some(entry) if is_nested => Some(entry.hook()),
        entry => entry.as_ref().map(Entry::bare),
    };
    let expansion = |errors| Expansion {
        outliner,
        marks: &marks,
        entry: entry.as_ref(),
        start: start.clone(),
        errors,
    };
    match (host, ir_folder, probe_folder) {
        _ if is_in_dependency => expansion(Errors::default()).plainly(TokenStream::new()),
        (Some(host), Some(folder), _) => expansion(errors).in_ir_pass(&host, folder.as_ref()),
        (_, _, Some(folder)) => probe::expand(&function, &marks, folder.as_ref())
            .unwrap_or_else(|| expansion(Errors::default()).plainly(TokenStream::new())),
        (Some(host), ..) if host.root().is_none() => {
            let cause = "a crate that rustc reads from standard input, such as a doc test of edition 2021, gets no kernels";
            expansion(errors).serially(cause, TokenStream::new())
        }
        (Some(host), ..) if host.purpose() != Purpose::Other => {
            // What rustc printed may break an assumption that the probe's own test does not cover.
            catch_unwind(AssertUnwindSafe(|| expansion(errors).in_host_pass(&host))).unwrap_or_else(
                |panic| {
                    let message = panic
                        .downcast_ref::<String>()
                        .map(String::as_str)
                        .or(panic.downcast_ref::<&str>().copied());
                    let fallback =
                        Fallback::Toolchain(surprise(message.unwrap_or("the macro panicked")));
                    expansion(Errors::default()).fall_back(&host, &fallback, settings::tracked())
                },
            )
        }
        _ => expansion(errors).serially(
            "the crate was not built by rustc itself, so its loops have no kernels",
            TokenStream::new(),
        ),
    }
}

/// Which loops the host pass takes, which needs the whole build.
fn settled_findings(host: &HostBuild) -> Option<&'static Findings> {
    let builds =
        host.purpose() == Purpose::Build && host.root().is_some() && settings::check().is_ok();
    // The host pass meets a panic again, and reports it.
    let build = builds.then(|| catch_unwind(AssertUnwindSafe(|| Build::of(host))))?;
    Some(&build.ok()?.as_ref().ok()?.compilation.findings)
}

fn unparsed_item(item: TokenStream, unparsed: Unparsed, host: Option<&HostBuild>) -> TokenStream {
    let error = match unparsed {
        Unparsed::NewSyntax(error) if !settings::is_on(settings::STRICT) => {
            let file = error.span().file();
            let line = error.span().start().line;
            host.inspect(|host| fallback::warn(host, &format!("{file}:{line}: {error}")));
            None
        }
        Unparsed::NewSyntax(error) | Unparsed::Misplaced(error) => Some(error),
    };
    let error = error.map(syn::Error::into_compile_error);
    let item = conditional::without_marks(item);
    quote!(#error #item)
}

/// Puts an instance's items where their names meet no others.
fn module(items: &str, library: &TokenStream) -> TokenStream {
    let items: TokenStream = items.parse().expect("the compiler writes Rust");
    quote!(const _: () = { mod instance { use #library::__generated::description::*; #items } };)
}

struct Expansion<'f> {
    outliner: Outliner<'f>,
    marks: &'f Marks<'f>,
    entry: Option<&'f Entry<'f>>,
    /// The entry's statements in this pass, unless guards take what a caller hands over.
    start: Option<TokenStream>,
    errors: Errors,
}

impl Expansion<'_> {
    fn in_ir_pass(self, host: &HostBuild, folder: &Path) -> TokenStream {
        let function = self.outliner.function;
        let marks = self.marks;
        let site = Span::call_site();
        let findings = Findings::read(folder);
        let is_outlined = !findings.excluded.contains_key(&function.key);
        let may_have_extras = is_outlined && !findings.without_extras.contains(&function.key);
        let may_fuse = may_have_extras && !settings::is_on(settings::VERIFY);
        let runs = if may_fuse {
            outline::runs(function, &marks.loops)
        } else {
            Vec::new()
        };
        let instances = (may_have_extras && host.is_library())
            .then(|| self.outliner.generics.instances())
            .flatten();
        let formats = Formats::of(&function.block, &BTreeSet::new());
        let survey = Survey::of(function, marks, &formats);
        let questions = Questions::of(function);
        let (file, lines) = function.extent();
        let candidate = Candidate {
            key: function.key.clone(),
            name: function
                .head
                .as_ref()
                .map(|_| function.name().replace("r#", "")),
            file,
            lines,
            attribute: (site.file(), site.start().line),
            sites: (0..marks.loops.len())
                .map(|number| outline::site(function, number..number + 1))
                .collect(),
            loops: marks
                .loops
                .iter()
                .map(|marked| outline::identity(function, marked))
                .collect(),
            resumable: marks
                .loops
                .iter()
                .map(|marked| {
                    let source = marked.source;
                    let can_be = marked.chain.is_none()
                        && syntax::stays_inside(source)
                        && function::Resumption::of(source).is_some();
                    can_be.then(|| {
                        source.for_token.span.start().line
                            ..=source.body.brace_token.span.close().end().line
                    })
                })
                .collect(),
            search: function.search.clone(),
            has_unresolved_chains: function.chains.are_unresolved,
            open_parameters: self
                .outliner
                .generics
                .open_parameters()
                .filter(|_| host.is_library()),
            has_extras: may_have_extras,
            calls: questions.about_calls(&survey),
            runs: runs
                .iter()
                .map(|run| (run.clone(), outline::site(function, run.clone())))
                .collect(),
            may_need_guards: is_outlined && residency::may_need_guards(&survey, marks),
        };
        candidate.announce(folder);
        if !is_outlined {
            return Expansion {
                errors: Errors::default(),
                ..self
            }
            .plainly(TokenStream::new());
        }
        let mut edits = Edits::default();
        edits.is_entered = self.start.is_some();
        edits.first.extend(self.start);
        edits.first.extend(instances);
        if may_have_extras {
            questions.ask(function, &survey, self.outliner.library, &mut edits);
        }
        let twins = if findings.asks_for_types {
            Twins::Asked
        } else {
            Twins::Typed(&findings.types)
        };
        calls::for_the_compiler(
            Outliner {
                twins,
                statics: &findings.statics,
                resumable: &findings.resumable,
                ..self.outliner
            },
            &runs,
            &mut edits,
        );
        function.with(&edits)
    }

    fn in_host_pass(mut self, host: &HostBuild) -> TokenStream {
        let Outliner {
            function, library, ..
        } = self.outliner;
        let mut first = settings::tracked();
        if let Err(mistake) = settings::check() {
            self.errors.add_at(function.name_span(), mistake);
            return self.plainly(first);
        } else if host.purpose() == Purpose::Check {
            return self.plainly(first);
        }
        let Build { compilation, facts } = match Build::of(host) {
            Ok(build) => build,
            Err(fallback) => return self.fall_back(host, fallback, first),
        };
        self.outliner.statics = &compilation.findings.statics;
        self.outliner.resumable = &compilation.findings.resumable;
        if is_first("the instances of other crates' loops") {
            first.extend(
                compilation
                    .results
                    .foreign
                    .iter()
                    .map(|items| module(items, library)),
            );
        }
        let Some(candidate) = compilation
            .candidates
            .iter()
            .find(|candidate| candidate.key == function.key)
        else {
            let cause = format!(
                "`{}` has other tokens when the crate is compiled a second time",
                function.name()
            );
            return self.fall_back(host, &Fallback::Toolchain(cause), first);
        };
        if let Some(error) = compilation.findings.excluded.get(&function.key) {
            let cause = format!(
                "a loop of `{}` cannot be a closure: {error}",
                function.name()
            );
            return self.fall_back(host, &Fallback::Toolchain(cause), first);
        }
        let without_gpu = compilation
            .results
            .without_gpu
            .clone()
            .map(Fallback::OnlyThreads);
        for fallback in without_gpu.iter().chain(
            facts
                .as_ref()
                .err()
                .filter(|_| compilation.needs_facts(host, candidate)),
        ) {
            first.extend(fallback.report(function, host, &mut self.errors));
        }
        for (marked, &site) in self.marks.loops.iter().zip(&candidate.sites) {
            first.extend(refusals::report(
                function,
                marked,
                compilation.outputs(site),
                host,
                &mut self.errors,
            ));
        }
        refusals::report_host_loops(function, candidate, &compilation.findings);
        let is_called = compilation.is_entered(host, &function.key);
        let is_caller = compilation
            .findings
            .choices
            .get(&function.key)
            .is_some_and(function::is_caller);
        if self.marks.loops.is_empty()
            && self.marks.regions.is_empty()
            && !is_caller
            && !is_called
            && candidate
                .calls
                .iter()
                .all(|call| compilation.answers.calls.contains_key(call))
            && self.errors.is_empty()
            && function.chains.declined.is_empty()
        {
            refusals::report_idle(function);
        }
        let no_facts = Facts::new();
        let facts = facts
            .as_ref()
            .ok()
            .and_then(|all| all.get(&function.key))
            .unwrap_or(&no_facts);
        let formats = Formats::of(&function.block, &compilation.macros);
        let survey = Survey::of(function, self.marks, &formats);
        let loops = residency::loops(self.marks, &formats, |number| {
            crate::facts::Uses::of(compilation.outputs(candidate.sites[number]))
        });
        let mut edits = Edits::default();
        let entry = self.entry.filter(|_| is_called);
        edits.is_entered = entry.is_some() && host.is_library();
        let answers = &compilation.answers;
        let kept = Host {
            function,
            survey: &survey,
            marks: self.marks,
            loops: &loops,
            facts,
            answers,
            entry,
            library,
            checks_overflow: host.checks().overflow,
        }
        .plan(&mut edits, &mut self.errors);
        let fused =
            calls::for_the_program(self.outliner, compilation, candidate, &kept, &mut edits);
        if is_first(&function.key) {
            first.extend(self.instances(host, compilation, candidate, &fused));
        }
        edits.first = first
            .clone()
            .into_iter()
            .chain(std::mem::take(&mut edits.first))
            .collect();
        if self.errors.is_empty() {
            function.with(&edits)
        } else {
            self.plainly(settings::tracked())
        }
    }

    /// The items of each instance of the function's loops, and of the runs that are `fused`.
    fn instances(
        &mut self,
        host: &HostBuild,
        compilation: &Compilation,
        candidate: &Candidate,
        fused: &[u64],
    ) -> TokenStream {
        let Outliner {
            function,
            loops,
            library,
            ..
        } = self.outliner;
        let apart = candidate
            .sites
            .iter()
            .enumerate()
            .map(|(number, &site)| (number..number + 1, site));
        let mut items = TokenStream::new();
        let mut kernels = Vec::new();
        for (number, (run, site)) in apart.chain(candidate.runs.iter().cloned()).enumerate() {
            let is_used = run.len() == 1 || fused.contains(&site);
            let is_longest = candidate
                .runs
                .iter()
                .all(|(other, _)| other.len() <= run.len() || !other.contains(&run.start));
            for (instance, output) in compilation
                .outputs(site)
                .iter()
                .enumerate()
                .filter(|_| is_used || is_longest)
            {
                if is_used {
                    items.extend(module(&output.items, library));
                    kernels.extend(
                        output
                            .kernels
                            .iter()
                            .map(|(name, ptx)| (format!("{number}_{instance}_{name}"), &**ptx)),
                    );
                }
                if settings::is_on(settings::INFO) {
                    let places = Vec::from_iter(
                        loops[run.clone()]
                            .iter()
                            .map(|marked| marked.source.for_token.span),
                    );
                    let lines = Vec::from_iter(places.iter().map(|at| at.start().line.to_string()))
                        .join(", ");
                    let explanation = if is_used || output.refusal.is_some() {
                        &output.explanation
                    } else {
                        "  not fused: the host may need an array between them\n"
                    };
                    eprint!(
                        "hetacc: the {} in `{}` at {}:{lines}\n{explanation}",
                        match &loops[run.clone()] {
                            [only] if only.chain.is_some() => "chain",
                            [_] => "loop",
                            _ => "loops",
                        },
                        function.name(),
                        places[0].file()
                    );
                }
            }
        }
        ptx_files::keep_ptx(kernels, host.crate_name(), function, &mut self.errors);
        items
    }

    fn fall_back(
        mut self,
        host: &HostBuild,
        fallback: &Fallback,
        mut first: TokenStream,
    ) -> TokenStream {
        // A mistake in its marks is the likely cause.
        if !self.errors.is_empty() {
            return self.plainly(first);
        }
        first.extend(fallback.report(self.outliner.function, host, &mut self.errors));
        // A run's notice is one line.
        let cause = fallback.cause().lines().next().unwrap_or_default();
        self.serially(&format!("the build made no kernels: {cause}"), first)
    }

    /// The function as it is written, so that its own errors look as they would without the mark.
    fn plainly(self, first: TokenStream) -> TokenStream {
        let Outliner {
            function, loops, ..
        } = self.outliner;
        self.each_loop(first, |number| loops[number].serial(function))
    }

    fn serially(self, cause: &str, first: TokenStream) -> TokenStream {
        let outliner = self.outliner;
        self.each_loop(first, |number| outliner.uncompiled(number, cause))
    }

    fn each_loop(self, first: TokenStream, code: impl Fn(usize) -> TokenStream) -> TokenStream {
        let mut edits = Edits::default();
        let errors = self.errors.into_tokens();
        let start = &self.start;
        edits.is_entered = start.is_some();
        edits.first = quote!(#errors #first #start);
        for (number, marked) in self.marks.loops.iter().enumerate() {
            edits.replace(marked.expr, code(number));
            edits.precede(marked.expr, clause_checks(&marked.clauses, false));
        }
        for region in self
            .marks
            .regions
            .iter()
            .filter(|region| region.clauses.chooses_device())
        {
            let checks = clause_checks(&region.clauses, false);
            match region.expr {
                Some(expr) => edits.precede(expr, checks),
                None => edits.first.extend(checks),
            }
        }
        self.outliner.function.with(&edits)
    }
}
