//! Makes one more loop out of adjacent ones, whose body is theirs in turn.
//!
//! That loop is compiled like any other, and the runtime tries it before its parts. It is never run as it is
//! written, so it can evaluate all headers first and assert that they are equal: a check that fails has it declined.

use super::positions::probed;
use super::privates::privates;
use super::{Kept, Outliner, markers, site};
use crate::chains;
use crate::clauses::{Clauses, Direction};
use crate::edits::Edits;
use crate::function::{Function, Marked};
use crate::syntax::{
    self, Code, Rewrite, bindings, escaping_jumps, generated, identifiers, is_mark, peel,
};
use hetacc_compiler::Directive;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::HashSet;
use std::ops::Range;
use std::ptr::from_ref;
use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprForLoop, ExprMethodCall, ExprRange, Stmt};

/// Each part needs registers.
const MOST_PARTS: usize = 8;
/// Every run of up to so many is compiled. Of longer ones only the longest is, since each costs time.
const SHORT_RUN: usize = 4;

/// The numbers of some adjacent loops.
pub(crate) type Run = Range<usize>;

/// A range, and the calls of `rev` and `step_by` after it.
struct Header<'f> {
    range: &'f ExprRange,
    adapters: Vec<&'f ExprMethodCall>,
}

impl<'f> Header<'f> {
    fn of(expr: &'f Expr) -> Option<Header<'f>> {
        match peel(expr) {
            Expr::Range(range) if range.start.is_some() && range.end.is_some() => Some(Header {
                range,
                adapters: Vec::new(),
            }),
            Expr::MethodCall(call) if call.method == "rev" || call.method == "step_by" => {
                let mut header = Header::of(&call.receiver)?;
                header.adapters.push(call);
                Some(header)
            }
            _ => None,
        }
    }

    fn may_equal(&self, other: &Header<'_>) -> bool {
        let differ = |one: &Option<Box<Expr>>, other: &Option<Box<Expr>>| matches!((one.as_deref(), other.as_deref()), (Some(Expr::Lit(one)), Some(Expr::Lit(other))) if one != other);
        let calls = |header: &Header<'_>| {
            Vec::from_iter(
                header
                    .adapters
                    .iter()
                    .map(|call| (call.method.clone(), call.args.len())),
            )
        };
        self.range.limits == other.range.limits
            && !differ(&self.range.start, &other.range.start)
            && !differ(&self.range.end, &other.range.end)
            && calls(self) == calls(other)
    }
}

/// The loops over ranges that are each the last statement of the one before, after nothing but `let`s.
fn nest<'f>(marked: &Marked<'f>) -> Vec<(&'f ExprForLoop, Header<'f>)> {
    let mut levels = Vec::new();
    let mut declared = HashSet::new();
    let mut next = Some(marked.source);
    while let Some(source) = next.filter(|source| {
        !identifiers(&source.expr)
            .iter()
            .any(|name| declared.contains(name))
    }) && let Some(header) = Header::of(&source.expr)
    {
        levels.push((source, header));
        let patterns = source
            .body
            .stmts
            .iter()
            .rev()
            .skip(1)
            .map(|statement| match statement {
                Stmt::Local(local)
                    if escaping_jumps(std::slice::from_ref(statement)).is_empty() =>
                {
                    Some(&local.pat)
                }
                _ => None,
            });
        let Some(patterns) = patterns.collect::<Option<Vec<_>>>() else {
            break;
        };
        declared.extend(
            patterns
                .into_iter()
                .chain([&*source.pat])
                .flat_map(bindings)
                .map(|binding| binding.ident.to_string()),
        );
        next = syntax::inner_loop(source)
            .map(|(_, inner)| inner)
            .filter(|inner| inner.attrs.is_empty());
    }
    levels
}

fn is_simple(marked: &Marked<'_>) -> bool {
    let clauses = &marked.clauses;
    // The clauses' values are evaluated once for all parts, and again for each if those run apart.
    let has_effect = |expr: &Expr| match expr {
        Expr::MethodCall(call) => call.method != "len",
        Expr::Binary(binary) => syntax::assigns(&binary.op),
        other => matches!(other, Expr::Call(_) | Expr::Macro(_) | Expr::Assign(_)),
    };
    syntax::stays_inside(marked.source) && nest(marked).last().is_some_and(|(source, _)| syntax::stays_inside(source))
        && marked.source.attrs.iter().all(is_mark)
        && clauses.scans.is_empty()
        && clauses.atomics.is_empty()
        && clauses.privates.is_empty()
        && clauses.independent.is_none()
        // The totals of an `async` loop wait in a guard of that loop's own.
        && (clauses.asynchronous.is_none() || clauses.reductions.is_empty())
        && marked.own_clauses.data.iter().all(|(direction, _)| *direction != Direction::Create)
        && !clauses.conditions.iter().chain(&clauses.device).any(|value| value.any_expr(has_effect))
}

fn clauses_agree(one: &Clauses, other: &Clauses) -> bool {
    one.asynchronous.is_some() == other.asynchronous.is_some()
        && one.fast_math.is_some() == other.fast_math.is_some()
        && (&one.conditions, &one.device) == (&other.conditions, &other.device)
}

/// The runs that may be fused, as far as tokens can tell, by their first loops and then by their lengths.
pub(crate) fn runs(function: &Function, loops: &[Marked<'_>]) -> Vec<Run> {
    let mut neighbours = Neighbours(HashSet::new());
    neighbours.visit_block(&function.block);
    let is_sort = |marked: &Marked<'_>| {
        chains::number_of(marked.source)
            .is_some_and(|it| function.chains.lowered[&it].sort.is_some())
    };
    let fit = |one: &Marked<'_>, other: &Marked<'_>| {
        let ours = nest(one);
        let theirs = nest(other);
        neighbours
            .0
            .contains(&[one, other].map(|marked| from_ref(marked.expr)))
            && [one, other].iter().all(|marked| {
                is_simple(marked) && !is_sort(marked) && privates(function, marked).is_empty()
            })
            && clauses_agree(&one.clauses, &other.clauses)
            && ours.len() == theirs.len()
            && ours
                .iter()
                .zip(&theirs)
                .all(|((_, ours), (_, theirs))| ours.may_equal(theirs))
    };
    let mut runs = Vec::new();
    let mut first = 0;
    for chunk in loops
        .chunk_by(fit)
        .flat_map(|chunk| chunk.chunks(MOST_PARTS))
    {
        let whole = first..first + chunk.len();
        let all = whole
            .clone()
            .flat_map(|start| (start + 2..=whole.end).map(move |end| start..end));
        runs.extend(all.filter(|run| run.len() <= SHORT_RUN || *run == whole));
        first = whole.end;
    }
    runs
}

/// The pairs of expressions that are statements in a row.
struct Neighbours(HashSet<[*const Expr; 2]>);

impl Visit<'_> for Neighbours {
    fn visit_block(&mut self, block: &Block) {
        for pair in block.stmts.windows(2) {
            if let [Stmt::Expr(earlier, _), Stmt::Expr(later, _)] = pair {
                self.0.insert(
                    [earlier, later].map(|it| from_ref(chains::bare_loop(it).unwrap_or(it))),
                );
            }
        }
        visit::visit_block(self, block);
    }
}

impl Outliner<'_> {
    /// A block that says whether the fused loop has run. `kept` is for each of the function's loops.
    pub(crate) fn attempt(self, run: Run, kept: &[Kept]) -> TokenStream {
        let nests = Vec::from_iter(self.loops[run.clone()].iter().map(nest));
        let mut code = TokenStream::new();
        for (part, levels) in nests.iter().enumerate() {
            for (level, (_, Header { range, adapters })) in levels.iter().enumerate() {
                let steps = adapters.iter().flat_map(|call| &call.args).map(
                    |step| quote!(::core::convert::identity::<::core::primitive::usize>(#step)),
                );
                let [first, later] = [0, part].map(|part| bounds(part, level));
                code.extend(quote!(let #later = (#range, (#(#steps,)*)); __hetacc::hooks::same(&#first, &#later);));
            }
        }
        let bodies = run
            .clone()
            .zip(&nests)
            .enumerate()
            .map(|(part, (number, levels))| self.body(part, &self.loops[number], levels));
        code.extend(nests[0].iter().enumerate().rfold(
            TokenStream::from_iter(bodies),
            |inner, (level, (_, header))| {
                let item = generated("item", level);
                let bounds = bounds(0, level);
                let mut steps = (0..).map(syn::Index::from);
                let adapters =
                    header
                        .adapters
                        .iter()
                        .map(|ExprMethodCall { method, args, .. }| {
                            let steps = Vec::from_iter(steps.by_ref().take(args.len()));
                            quote!(.#method(#(#bounds.1.#steps),*))
                        });
                let mut range = quote!(::core::clone::Clone::clone(&#bounds.0));
                if header.adapters.iter().any(|call| call.method == "step_by") {
                    range = probed(quote!(source), range);
                }
                quote!(for #item in #range #(#adapters)* { __hetacc::hooks::iteration(); #inner })
            },
        ));
        let directives = Vec::from_iter(run.clone().map(|number| self.directive(number)));
        let directive = Directive {
            site: site(self.function, run.clone()),
            depth: nests[0].len(),
            is_collapsed: true,
            reduced: directives
                .iter()
                .flat_map(|part| part.reduced.clone())
                .collect(),
            present: directives
                .iter()
                .flat_map(|part| part.present.clone())
                .collect(),
            indirect: directives
                .iter()
                .flat_map(|part| part.indirect.clone())
                .collect(),
            parts: directives.iter().map(|part| part.site).collect(),
            read_only: Vec::new(),
            may_stop: false,
            is_resumed: false,
            ..directives[0].clone()
        };
        let unawaited = kept[run.clone()]
            .iter()
            .find_map(|part| part.unawaited.clone());
        let mut all = Kept {
            unawaited,
            is_followed: kept[run.end - 1].is_followed,
            ..Kept::default()
        };
        for part in &kept[run.clone()] {
            all.watched.extend(part.watched.clone());
            all.shared.extend(part.shared.clone());
            for (name, held) in &part.held {
                let known = all.held.entry(name.clone()).or_insert(held.clone());
                known.pays |= held.pays;
                known.wanted.extend(held.wanted.clone());
            }
        }
        self.invocation(run, &directive, &all, code, &[], |call| call)
    }

    /// One innermost iteration of a part.
    fn body(
        self,
        part: usize,
        marked: &Marked<'_>,
        levels: &[(&ExprForLoop, Header<'_>)],
    ) -> TokenStream {
        let mut edits = Edits::default();
        markers::mark_reductions(self.function, marked, &mut edits);
        let printer = edits.printer(&self.function.block);
        levels.iter().enumerate().rfold(
            TokenStream::new(),
            |inner,
             (
                level,
                (
                    ExprForLoop {
                        label, pat, body, ..
                    },
                    _,
                ),
            )| {
                let item = generated("item", level);
                let bounds = bounds(part, level);
                let is_innermost = level + 1 == levels.len();
                let item = quote!(__hetacc::hooks::like(#item, &#bounds.0));
                let statements = body.stmts[..body.stmts.len() - usize::from(!is_innermost)]
                    .iter()
                    .map(|statement| printer.statement(statement));
                // A macro may have a `continue` too.
                let may_continue =
                    !escaping_jumps(&body.stmts).is_empty() || syntax::has_macro(body);
                match is_innermost && may_continue {
                    true => {
                        quote!(#label for #pat in ::core::iter::once(#item) { #(#statements)* })
                    }
                    false => quote!({ let #pat = #item; #(#statements)* #inner }),
                }
            },
        )
    }
}

/// The variable that has a level's range and its steps.
fn bounds(part: usize, level: usize) -> proc_macro2::Ident {
    generated(&format!("bounds{part}_"), level)
}
