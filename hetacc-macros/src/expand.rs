//! One expansion of the attribute, in whichever pass this is.

use crate::build::{self, Build, Device};
use crate::conditional::{self, Resolved};
use crate::edits::Edits;
use crate::emit::{self, Generics};
use crate::errors::Errors;
use crate::fallback::{self, Fallback};
use crate::function::{Function, Marked, Marks, Unparsed, check_names};
use crate::fusion::{self, Group};
use crate::model::{Context, Model};
use crate::outcome;
use crate::probe::{self, Facts, Knowledge};
use crate::residency::{Formats, Host, Survey};
use crate::settings;
use crate::syntax::{Body, Code, Source};
use hetacc_mirror::{HostBuild, Purpose};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::OnceLock;

pub(crate) fn offload(clauses: TokenStream, item: TokenStream) -> TokenStream {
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
    let device_folder = env::var_os(build::DEVICE_VARIABLE);
    let is_nested = probe_folder.is_some() || device_folder.is_some();
    let function = match Function::parse(clauses, item.clone(), &mut errors) {
        Ok(function) => function,
        Err(_) if is_nested => return conditional::without_marks(item),
        Err(unparsed) => return unparsed_item(item, unparsed, host.as_ref()),
    };
    let marks = Marks::of(&function, &mut errors);
    let expansion = |errors| Expansion {
        function: &function,
        marks: &marks,
        errors,
    };
    if let Some(folder) = probe_folder {
        return expansion(errors).in_probe_pass(folder.as_ref());
    } else if let Some(folder) = device_folder {
        return expansion(errors).in_device_pass(folder.as_ref());
    }
    match host {
        Some(host) if host.root().is_none() => {
            let cause = "a crate that rustc reads from standard input, such as a doc test of \
                         edition 2021, gets no kernels";
            expansion(errors).serially(&library, cause, TokenStream::new())
        }
        Some(host) if host.purpose() != Purpose::Other => {
            // What rustc printed may break an assumption that the probe's own test does not cover.
            let host_pass = AssertUnwindSafe(|| expansion(errors).in_host_pass(&host, &library));
            catch_unwind(host_pass).unwrap_or_else(|panic| {
                let message = (panic.downcast_ref::<String>().map(String::as_str))
                    .or(panic.downcast_ref::<&str>().copied());
                let fallback = build::surprise(message.unwrap_or("the macro panicked"));
                expansion(Errors::default()).fall_back(&host, &library, &fallback)
            })
        }
        _ => {
            let cause = "the crate was not built by rustc itself, so its loops have no kernels";
            expansion(errors).serially(&library, cause, TokenStream::new())
        }
    }
}

fn unparsed_item(item: TokenStream, unparsed: Unparsed, host: Option<&HostBuild>) -> TokenStream {
    let error = match unparsed {
        Unparsed::NewSyntax(error) if !settings::is_on(settings::STRICT) => {
            let (file, line) = (error.span().file(), error.span().start().line);
            host.inspect(|host| fallback::warn(host, &format!("{file}:{line}: {error}")));
            None
        }
        Unparsed::NewSyntax(error) | Unparsed::Misplaced(error) => Some(error),
    };
    let (error, item) = (
        error.map(syn::Error::into_compile_error),
        conditional::without_marks(item),
    );
    quote!(#error #item)
}

fn knowledge(folder: &Path) -> &'static Knowledge {
    static KNOWLEDGE: OnceLock<Knowledge> = OnceLock::new();
    KNOWLEDGE.get_or_init(|| Knowledge::read(folder))
}

struct Expansion<'f> {
    function: &'f Function,
    marks: &'f Marks<'f>,
    errors: Errors,
}

impl Expansion<'_> {
    fn with_bodies<T>(
        &mut self,
        knowledge: &Knowledge,
        then: impl FnOnce(&[(&Marked<'_>, &Body<'_>)], &mut Errors) -> T,
    ) -> T {
        check_names(
            self.function,
            self.marks,
            &knowledge.index,
            &mut self.errors,
        );
        let sources: Vec<_> = self
            .marks
            .loops
            .iter()
            .map(|marked| Source::new(marked, &knowledge.index, &mut self.errors))
            .collect();
        let bodies: Vec<_> = sources
            .iter()
            .zip(&self.marks.loops)
            .map(|(source, marked)| Body::new(source, marked, &knowledge.index))
            .collect();
        then(
            &self.marks.loops.iter().zip(&bodies).collect::<Vec<_>>(),
            &mut self.errors,
        )
    }

    /// Reads the loops, and gives them to `then` if nothing is wrong with them.
    fn with_models<T>(
        &mut self,
        knowledge: &Knowledge,
        then: impl FnOnce(&[emit::Loop<'_>], &[Group<'_>], &mut Errors) -> T,
    ) -> Option<T> {
        let (function, no_facts) = (self.function, Facts::new());
        let (facts, index) = (
            knowledge.facts.get(&function.key).unwrap_or(&no_facts),
            &knowledge.index,
        );
        let generics = Generics::in_scope(
            function,
            &knowledge
                .around
                .get(&function.key)
                .cloned()
                .unwrap_or_default(),
            index,
        );
        let (names, marks) = (generics.names(), self.marks);
        self.with_bodies(knowledge, |bodies, errors| {
            let mut loops = Vec::new();
            for (number, &(marked, body)) in bodies.iter().enumerate() {
                let cx = Context {
                    body,
                    clauses: &marked.clauses,
                    number,
                    facts,
                    index,
                    generics: &names,
                    overflow_checks: knowledge.overflow_checks,
                };
                if let Some(model) = Model::read(cx, errors) {
                    loops.push(emit::Loop {
                        function,
                        marked,
                        cx,
                        generics: generics.of_loop(marked, body, &model, errors),
                        model,
                        fused_with: Vec::new(),
                    });
                }
            }
            check_clauses_are_used(marks, bodies, errors);
            errors.is_empty().then(|| {
                fusion::with_groups(&loops, (&generics, marks.loops.len()), |groups| {
                    then(&loops, groups, errors)
                })
            })
        })
    }

    fn in_probe_pass(mut self, folder: &Path) -> TokenStream {
        let (function, marks, knowledge) = (self.function, self.marks, knowledge(folder));
        self.with_bodies(knowledge, |bodies, _| {
            probe::expand(function, marks, bodies, knowledge, folder)
        })
    }

    /// Nothing here is the host's, so the function keeps only its name.
    fn in_device_pass(mut self, folder: &Path) -> TokenStream {
        let prefix = build::entry_prefix(&self.function.key);
        let is_wanted = env::var("HETACC_WANTED")
            .is_ok_and(|wanted| wanted.split(',').any(|own| own == prefix));
        let kernels = |loops: &[emit::Loop<'_>], groups: &[Group<'_>], _: &mut Errors| {
            loops
                .iter()
                .chain(groups.iter().map(|group| &group.fused))
                .map(|of| emit::kernels(of, &prefix))
                .collect::<TokenStream>()
        };
        let kernels = is_wanted.then(|| {
            // A function may have no kernel, and the mirror must still see that it was reached.
            let (kernels, reached) = (
                self.with_models(knowledge(folder), kernels),
                format_ident!("{prefix}{}", outcome::REACHED),
            );
            quote!(#kernels #[unsafe(no_mangle)] extern "ptx-kernel" fn #reached() {})
        });
        match &self.function.head {
            Some(head) => {
                let name = &head.sig.ident;
                quote!(fn #name() { #kernels })
            }
            None => quote!({ #kernels }),
        }
    }

    fn in_host_pass(mut self, host: &HostBuild, library: &TokenStream) -> TokenStream {
        let function = self.function;
        if let Err(mistake) = settings::check() {
            self.errors
                .extend(outcome::error(function, &mistake.to_string()));
            return self.plainly(settings::tracked());
        }
        let build = match Build::of(host) {
            Ok(build) => build,
            Err(fallback) => return self.fall_back(host, library, fallback),
        };
        let (kernels, fallback) = match &build.device {
            Device::Compiled(outcomes) => {
                let outcome = outcomes.get(&function.key);
                match outcome::unexplained(outcome).filter(|_| !settings::is_on(settings::STRICT)) {
                    Some(cause) => (Err(Errors::default()), Some(Fallback::Toolchain(cause))),
                    None => (
                        outcome::kernels(outcome, function, self.marks.loops.len()),
                        None,
                    ),
                }
            }
            Device::Missing(fallback) => (Err(Errors::default()), Some(fallback.clone())),
            Device::NotNeeded => (Err(Errors::default()), None),
        };
        if build
            .manifests
            .iter()
            .filter(|manifest| manifest.key == function.key)
            .count()
            > 1
        {
            let help = "give each a name of its own";
            self.errors.add(
                format_ident!("{}", function.name()),
                "a macro produces this same function twice, and hetacc cannot tell them apart",
                help,
            );
        }
        let (marks, formats) = (
            self.marks,
            Formats::of(&function.block, &build.knowledge.index),
        );
        let (survey, no_facts) = (Survey::of(function, marks, &formats), Facts::new());
        let expanded = self.with_models(&build.knowledge, |loops, groups, errors| {
            let (facts, mut edits) = (
                build
                    .knowledge
                    .facts
                    .get(&function.key)
                    .unwrap_or(&no_facts),
                Edits::default(),
            );
            edits.first = settings::tracked();
            let kept = Host {
                survey: &survey,
                marks,
                loops,
                facts,
            }
            .plan(library, &mut edits, errors);
            if settings::is_on(settings::INFO) {
                loops.iter().for_each(|of| eprint!("{}", emit::info(of)));
            }
            let kernels = kernels.map_err(|refusals| errors.extend(refusals)).ok()?;
            outcome::keep_ptx(kernels, host.crate_name(), function, errors);
            let mut apart: Vec<_> = loops.iter().collect();
            for group in groups {
                let obstacle = group.obstacle(kernels, &edits);
                if settings::is_on(settings::INFO) {
                    eprint!("{}", group.info(obstacle));
                }
                if obstacle.is_none() {
                    group.replace(&mut edits, library, kernels, &kept);
                    apart.retain(|of| {
                        group
                            .parts
                            .iter()
                            .all(|part| part.cx.number != of.cx.number)
                    });
                }
            }
            for of in apart {
                edits.replace(
                    of.marked.expr,
                    emit::call(of, library, kernels, &kept[of.cx.number]),
                );
            }
            Some(function.with(&edits))
        });
        match (expanded.flatten(), fallback) {
            (Some(expanded), _) if self.errors.is_empty() => expanded,
            (_, Some(fallback)) if self.errors.is_empty() => {
                self.fall_back(host, library, &fallback)
            }
            _ => self.plainly(settings::tracked()),
        }
    }

    fn fall_back(
        mut self,
        host: &HostBuild,
        library: &TokenStream,
        fallback: &Fallback,
    ) -> TokenStream {
        let mut first = settings::tracked();
        first.extend(fallback.report(self.function, host, &mut self.errors));
        // A run's notice is one line.
        let cause = fallback.cause().lines().next().unwrap_or_default();
        self.serially(
            library,
            &format!("the build made no kernels: {cause}"),
            first,
        )
    }

    /// The function as it is written, so that its own errors look as they would without the mark.
    fn plainly(self, first: TokenStream) -> TokenStream {
        self.each_loop(first, |_, serial| serial)
    }

    fn serially(self, library: &TokenStream, cause: &str, first: TokenStream) -> TokenStream {
        let (function, run) = (self.function, crate::syntax::generated("serial", 0));
        self.each_loop(first, |marked, serial| {
            let description = emit::unanalysed(function, marked, cause);
            quote!(use #library::__generated as __hetacc;
                #description let #run = __hetacc::Serial::unanalysed(&__HETACC_LOOP);
                #serial #run.finish();)
        })
    }

    fn each_loop(
        self,
        first: TokenStream,
        wrap: impl Fn(&Marked<'_>, TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (mut edits, errors) = (Edits::default(), self.errors.into_tokens());
        edits.first = quote!(#errors #first);
        for marked in &self.marks.loops {
            edits.replace(
                marked.expr,
                wrap(marked, marked.serial(self.function, None)),
            );
            edits.precede(marked.expr, emit::clause_checks(&marked.clauses, false));
        }
        for region in self
            .marks
            .regions
            .iter()
            .filter(|own| own.clauses.chooses_device())
        {
            let checks = emit::clause_checks(&region.clauses, false);
            match region.expr {
                Some(expr) => edits.precede(expr, checks),
                None => edits.first.extend(checks),
            }
        }
        self.function.with(&edits)
    }
}

/// A clause that names nothing of the loops is a typo, or is meant for another loop.
fn check_clauses_are_used(
    marks: &Marks<'_>,
    bodies: &[(&Marked<'_>, &Body<'_>)],
    errors: &mut Errors,
) {
    for own in bodies {
        for variable in own.0.clauses.variables() {
            let uses_it = |(_, body): &(&Marked<'_>, &Body<'_>)| {
                body.block.any_expr(|expr| {
                    body.outer_place(expr)
                        .is_some_and(|key| key.root() == variable.key.root())
                }) || body.mentions.iter().any(|name| name == variable.key.root())
            };
            // A region's may be meant for the functions that it calls.
            let mut declared = marks.regions.iter().flat_map(|region| &region.clauses.data);
            let is_used = variable.is_inherited && declared.any(|(_, own)| own.key == variable.key)
                || uses_it(own)
                || variable.is_inherited && bodies.iter().any(uses_it);
            if !is_used {
                let cause = format!(
                    "this clause names `{}`, which the loop does not take from outside",
                    variable.key
                );
                errors.add(
                    &variable.tokens,
                    cause,
                    "check the name, or remove the clause",
                );
            }
        }
    }
}
