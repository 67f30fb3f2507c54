//! Makes a marked loop a closure, for the runtime to run and the compiler to find.
//!
//! The closure holds the whole loop, and is also what runs it serially. It returns a type that no code of
//! the user's names, so a `return` or a `?` that a macro hides does not compile. A loop that may stop is `resumed` instead.
//!
//! Invariant: this resolves no name and expands no macro. It makes the same closures in every pass,
//! since a closure's type is only its place among those of its function.

mod fusion;
mod generics;
mod header;
mod markers;
mod positions;
mod privates;
mod resumed;
mod scalars;
mod statics;
mod twin;

pub(crate) use fusion::{Run, runs};
pub(crate) use generics::Generics;
pub(crate) use header::hoisted;
pub(crate) use resumed::Resumable;
pub(crate) use scalars::derived;
pub(crate) use statics::{Statics, identity};
pub(crate) use twin::{OpenParameters, Twins};

use crate::clauses::{Clauses, Direction, Variable};
use crate::edits::Edits;
use crate::function::{Function, Marked, hash};
use crate::syntax::{self, Rewrite, generated};
use hetacc_compiler::Directive;
use hetacc_kernels::grid::MAX_NEST;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use resumed::Resumed;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use syn::{Expr, ExprForLoop, Stmt};

/// What all of a function's calls are made with.
#[derive(Clone, Copy)]
pub(crate) struct Outliner<'f> {
    pub(crate) function: &'f Function,
    pub(crate) loops: &'f [Marked<'f>],
    /// The path of the crate `hetacc`.
    pub(crate) library: &'f TokenStream,
    /// Whether the crate has debug assertions.
    pub(crate) is_debug: bool,
    pub(crate) generics: &'f Generics,
    pub(crate) twins: Twins<'f>,
    pub(crate) statics: &'f Statics,
    pub(crate) resumable: &'f Resumable,
    /// The variables that may be on the device when a loop starts.
    pub(crate) derived: &'f BTreeSet<String>,
}

/// What a loop's call has to do with the arrays and the totals that its function keeps on a device.
#[derive(Default)]
pub(crate) struct Kept {
    /// The guards whose buffers it may meet, each with whether the loop as it is written could point its variable elsewhere.
    pub(crate) watched: BTreeMap<Ident, bool>,
    /// The places that may keep its arrays, by what the compiler calls each.
    pub(crate) held: BTreeMap<String, Held>,
    /// What tells the guards of its header.
    pub(crate) before: TokenStream,
    /// What takes the totals of its reductions, if they may come later.
    pub(crate) later: Option<Ident>,
    /// What has the loops that the host has not waited for, if this may be one or follow one.
    pub(crate) unawaited: Option<Ident>,
    /// Whether it need not wait for those.
    pub(crate) is_followed: bool,
    /// The variables that it may use while they are on the device, each with what stands beside it.
    pub(crate) shared: BTreeMap<Ident, Ident>,
}

#[derive(Clone)]
pub(crate) struct Held {
    pub(crate) guard: Ident,
    pub(crate) path: Vec<String>,
    /// Whether the name is that of a view of the place, whose fields are not the place's.
    pub(crate) is_view: bool,
    /// Whether the function itself gains by keeping them.
    pub(crate) pays: bool,
    /// The names of those that the host wants next.
    pub(crate) wanted: Vec<String>,
}

/// Tells the loop that does the work of those with these numbers from all others in the source.
pub(crate) fn site(function: &Function, numbers: Range<usize>) -> u64 {
    hash((&function.key, numbers))
}

fn names<'v>(variables: impl IntoIterator<Item = &'v Variable>) -> Vec<String> {
    variables
        .into_iter()
        .map(|variable| variable.key.to_string())
        .collect()
}

/// How many loops are each the last statement of the one before. A macro there may be any number.
fn depth(source: &ExprForLoop) -> usize {
    match source.body.stmts.last() {
        Some(Stmt::Expr(Expr::ForLoop(inner), _)) => MAX_NEST.min(1 + depth(inner)),
        Some(Stmt::Macro(_) | Stmt::Expr(Expr::Macro(_), _)) => MAX_NEST,
        _ => 1,
    }
}

impl Outliner<'_> {
    fn directive(self, number: usize) -> Directive {
        let Marked {
            clauses,
            source,
            chain,
            ..
        } = &self.loops[number];
        let is_resumed = Resumed::of(self.function, &self.loops[number], self.resumable).is_some();
        let named = |wanted| {
            names(
                clauses
                    .data
                    .iter()
                    .filter(|(direction, _)| *direction == wanted)
                    .map(|(_, variable)| variable),
            )
        };
        Directive {
            site: site(self.function, number..number + 1),
            depth: clauses.collapse.as_ref().map_or_else(
                || {
                    if chain.is_some() {
                        MAX_NEST
                    } else {
                        depth(source)
                    }
                },
                |(depth, _)| *depth,
            ),
            is_collapsed: clauses.collapse.is_some(),
            claims_independence: clauses.independent.is_some(),
            is_independent_by_type: chain.is_some_and(|it| it.is_independent),
            has_no_order: chain.is_some_and(|it| it.has_no_order),
            stops_early: chain.is_some_and(|it| it.stops_early),
            may_stop: chain.is_none(),
            is_resumed,
            commutes: chain.is_some_and(|it| it.commutes),
            sort: chain.and_then(|it| it.sort),
            has_fast_math: clauses.fast_math.is_some(),
            reduced: names(clauses.reductions.iter().map(|(_, variable)| variable)),
            scanned: names(&clauses.scans),
            atomic: names(&clauses.atomics),
            tests_claims: self.is_debug && chain.is_none(),
            parts: Vec::new(),
            read_only: named(Direction::In),
            present: named(Direction::Present),
            // The host may read any value that an earlier stretch has left.
            discarded: match is_resumed {
                true => Vec::new(),
                false => privates::discarded(self.function, &self.loops[number]),
            },
            private: names(&clauses.privates),
            indirect: (self.derived.intersection(&syntax::identifiers(source)))
                .cloned()
                .collect(),
            inferred: Default::default(),
        }
    }

    /// What takes the place of the loop with this number. `host` has the edits of its header.
    pub(crate) fn call(self, number: usize, kept: &Kept, host: &Edits<'_>) -> TokenStream {
        let marked = &self.loops[number];
        let block = &self.function.block;
        let producers = &self.function.chains.producers;
        let hoisted = header::hoisted(&marked.source.expr, producers);
        let mut edits = Edits::default();
        for (number, hoisted) in hoisted.iter().enumerate() {
            edits.replace(hoisted.expr, hoisted.stand_in(number));
        }
        let types = privates::declare(self.function, marked, &mut edits);
        markers::keep_loops(marked, &mut edits);
        markers::mark_reductions(self.function, marked, &mut edits);
        let resumed = Resumed::of(self.function, marked, self.resumable);
        let code = match &resumed {
            Some(resumed) => resumed.ahead(edits),
            None => {
                let code = edits.printer(block).inside(marked.expr);
                match positions::reach_by_position(marked.source, true, self.function, &mut edits) {
                    true => {
                        let is_compiled = markers::is_compiled();
                        let by_position = edits.printer(block).inside(marked.expr);
                        quote!(if !#is_compiled { #code } else { #by_position })
                    }
                    false => code,
                }
            }
        };
        let plain = host.printer(block);
        // A `match` keeps temporaries alive as a `for` does.
        let with_header = |call| {
            let run = match &resumed {
                Some(resumed) => resumed.in_turns(call, &hoisted),
                None => call,
            };
            hoisted
                .iter()
                .enumerate()
                .rfold(quote!({ #types #run }), |inner, (number, hoisted)| {
                    let name = generated("header", number);
                    let value = hoisted.value(&plain);
                    quote!(match (#value,) { (mut #name,) => #inner })
                })
        };
        let stand_ins = Vec::from_iter(
            (0..hoisted.len())
                .map(|number| generated("header", number))
                .chain(resumed.iter().flat_map(Resumed::variables)),
        );
        let call = self.invocation(
            number..number + 1,
            &self.directive(number),
            kept,
            code,
            &stand_ins,
            with_header,
        );
        let conditions = marked.conditions();
        let claim = clause_checks(&marked.clauses, true);
        let before = &kept.before;
        quote!(#conditions { #claim #before #call })
    }

    /// A block that hands the runtime a closure with this code, which does the work of these loops.
    fn invocation(
        self,
        numbers: Range<usize>,
        directive: &Directive,
        kept: &Kept,
        code: TokenStream,
        hoisted: &[Ident],
        around: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let clauses = &self.loops[numbers.start].clauses;
        let library = self.library;
        let [wanted, device] = ["wanted", "device"].map(|name| generated(name, 0));
        let held = kept.held.iter().map(|(name, Held { guard, path, is_view, pays, wanted })| {
            let path = path.iter().map(|field| field.trim_start_matches("r#"));
            // SAFETY of the generated code: the guard is told of each mention in its scope.
            quote!(unsafe { __hetacc::Guarded::new(&#guard, &[#(#path),*], #name, #is_view, #pays, &[#(#wanted),*]) })
        });
        let is_apart = |guard: &Ident| kept.held.values().all(|held| held.guard != *guard);
        let watched = kept
            .watched
            .iter()
            .filter(|(guard, can_be_retargeted)| **can_be_retargeted || is_apart(guard));
        let guarded = held.chain(watched.map(|(guard, can_be_retargeted)| quote!(__hetacc::Guarded::watching(&#guard, #can_be_retargeted))));
        let later = kept
            .later
            .as_ref()
            .map_or(quote!(None), |later| quote!(Some(&#later)));
        let unawaited = (kept.unawaited.as_ref()).map_or(quote!(None), |name| quote!(Some(&#name)));
        let is_followed = kept.is_followed;
        // SAFETY of the generated code: the compiler has found the loop to use each in such a way.
        let shared = (kept.shared.iter()).map(|(variable, beside)| quote!(unsafe { __hetacc::Shared::new(&#beside, &raw const #variable) }));
        let is_async = clauses.asynchronous.is_some();
        let is_chain = self.loops[numbers.start].chain.is_some();
        let is_compiled = markers::is_compiled();
        // Its type must be the same whichever other loops a pass has.
        let mark = format_ident!("__HetaccMark{}To{}", numbers.start, numbers.end);
        let marked = &self.loops[numbers.start];
        let read = (numbers.len() == 1 && !self.statics.is_empty())
            .then(|| self.statics.get(&identity(self.function, marked)));
        let statics::Captured {
            variables,
            before,
            inside,
            unset,
        } = statics::capture(marked, read.flatten().map_or(&[], Vec::as_slice));
        let closure = quote!(|| { let #is_compiled = __hetacc::hooks::is_compiled(); #inside #code; __hetacc::Finished });
        let function = if numbers.len() == 1 {
            let (items, key) = self.generics.key(&mark);
            let original = twin::Original {
                marked,
                site: directive.site,
                mark: &mark,
                closure: &closure,
                hoisted: &[hoisted, &variables].concat(),
            };
            let twin = self.generics.twin(&original, self.twins);
            match directive.is_resumed {
                true => quote!(#items #twin __hetacc::resumed::offload_stretch::<_, #key, _>),
                false => quote!(#items #twin __hetacc::offload::<_, #key, _>),
            }
        } else {
            quote!(__hetacc::offload_fused)
        };
        let progress = directive.is_resumed.then(Resumed::progress).into_iter();
        let run = around(quote! {
            #before
            #function(
                #(&mut #progress,)*
                &__HETACC_SITE,
                __hetacc::Clauses { device: #device, is_wanted: #wanted, is_async: #is_async, is_chain: #is_chain, unset: ::core::option::Option::None #unset, guarded: &[#(#guarded),*], later: ::core::option::Option::#later,
                    unawaited: ::core::option::Option::#unawaited, is_followed: #is_followed, shared: &[#(#shared),*] },
                #mark,
                #closure,
            )
        });
        let directive = serde_json::to_string(directive).expect("it is plain data");
        let site = self.description(numbers);
        let (is_wanted, chosen) = clauses.device_values(library);
        quote! {{
            use #library::__generated as __hetacc;
            #site
            struct #mark;
            impl __hetacc::Mark for #mark { const DIRECTIVE: &'static ::core::primitive::str = #directive; }
            let #wanted = #is_wanted;
            match #chosen { #device => #run }
        }}
    }

    /// What takes the place of a loop that has no kernels, for this cause.
    pub(crate) fn uncompiled(self, number: usize, cause: &str) -> TokenStream {
        let marked = &self.loops[number];
        let library = self.library;
        let run = generated("serial", 0);
        let conditions = marked.conditions();
        let site = self.description(number..number + 1);
        let serial = marked.serial(self.function);
        quote!(#conditions { use #library::__generated as __hetacc; #site let #run = __HETACC_SITE.uncompiled(#cause); #serial #run.finish(); })
    }

    /// The `static` that has the place of these loops, and a way to panic from each of their lines.
    fn description(self, numbers: Range<usize>) -> TokenStream {
        let key = site(self.function, numbers.clone());
        let name = self.function.name();
        let loops = &self.loops[numbers];
        let mut spans = BTreeMap::new();
        syntax::each_token(
            loops
                .iter()
                .map(|marked| marked.expr.to_token_stream())
                .collect(),
            &mut |token| {
                spans
                    .entry(token.span().start().line as u32)
                    .or_insert(token.span());
            },
        );
        let raised = generated("raised", 0);
        let at = loops[0].source.for_token.span;
        let raise = |span| quote_spanned!(span=> __hetacc::raise(#raised));
        let lines = spans.keys();
        let raises = spans.values().copied().map(raise);
        let otherwise = raise(at);
        // With the span of a token of edition 2015, `::core` would be a module of the user's.
        let place = quote_spanned!(at=> __hetacc::file!(), __hetacc::line!());
        let fused_with = loops[1..]
            .iter()
            .map(|marked| quote_spanned!(marked.source.for_token.span=> __hetacc::line!()));
        quote! {
            static __HETACC_SITE: __hetacc::Site = __hetacc::Site::new(#key, #name, #place, &[#(#fused_with),*], |#raised| {
                match #raised.line { #(#lines => #raises,)* _ => #otherwise }
            });
        }
    }
}

/// Keeps the clauses' own code checked and used where no call is made, and lets `forbid(unsafe_code)` see a
/// claim of independence.
pub(crate) fn clause_checks(clauses: &Clauses, is_called: bool) -> TokenStream {
    let claim = clauses.independent.iter().map(|keyword| {
        let block = quote_spanned!(keyword.span()=> #keyword {});
        quote!(#[allow(unused_unsafe, clippy::undocumented_unsafe_blocks)] let () = #block;)
    });
    let conditions = &clauses.conditions;
    let device = clauses.device.iter();
    let values = (!is_called && clauses.chooses_device())
        .then(|| quote!(if false { #(let _: bool = #conditions;)* #(let _ = &#device;)* }));
    quote!(#(#claim)* #values)
}
