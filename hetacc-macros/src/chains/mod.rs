//! Writes a chain as the `for` loop that it is: `std`'s, `rayon`'s or `ndarray`'s, or a method of a whole slice. All later
//! steps see only that loop.
//!
//! The adapters that go by position become its header, the later ones its body, and the last call a variable.
//!
//! Invariant: a call counts only if rustc has resolved it to a method of one of those crates. Run serially, the loop is
//! the serial chain, or one way in which its crate may run that. One that does not compile leaves the chain as it is.

mod arrays;
mod callees;
mod calls;
mod comparisons;
mod consumers;
mod iterators;
mod parallel;
mod parts;
mod picks;
mod producers;
mod products;
mod slices;
mod source;
mod stages;
mod writer;

pub(crate) use callees::{Callee, Callees, LIBRARIES, in_mir, may_be_namesake};
pub(crate) use calls::{Resolution, ask, has_foreign_headers, is_azip, last_call};
pub(crate) use parallel::GENERATED;
pub(crate) use producers::{Ndarray, Producer, Producers, is_producer};
pub(crate) use products::products;

use crate::edits::Edits;
use crate::syntax::{Code, Rewrite, peel};
use callees::Family;
use calls::{Link, Obstacle};
use hetacc_compiler::Sort;
use parts::Parts;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use stages::Stage;
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::spanned::Spanned;
use syn::{Attribute, Block, Expr, ExprForLoop, parse_quote};
use writer::{Writer, code};

/// That of a chain's loop, before its number.
const LABEL: &str = "__chain";

/// What a chain's loop has that no other has.
#[derive(Clone)]
pub(crate) struct Chain {
    /// Those that its variable needs.
    pub(crate) clauses: TokenStream,
    /// Whether its types keep its iterations apart, as `rayon`'s do.
    pub(crate) is_independent: bool,
    /// Whether it is serial, but its crate may take its items in another order than its loop does.
    pub(crate) has_no_order: bool,
    /// Whether the serial loop takes no more items once it has its result.
    pub(crate) stops_early: bool,
    /// Whether its total has other bits than the serial chain's.
    pub(crate) reorders: bool,
    /// Whether the operands of its total may come in any order.
    pub(crate) commutes: bool,
    pub(crate) sort: Option<Sort>,
    /// The code for its place, but for the chain's own type.
    pub(crate) code: TokenStream,
}

/// What has come of a function's chains.
#[derive(Default)]
pub(crate) struct Chains {
    /// By their numbers, those that have become loops. A found one's is its position in the search.
    pub(crate) lowered: HashMap<usize, Chain>,
    /// Those that cannot be written as loops.
    pub(crate) declined: Vec<(Span, Obstacle)>,
    /// What is `ndarray`'s in all headers.
    pub(crate) producers: Producers,
    /// Whether rustc is yet to be asked about any call or header.
    pub(crate) are_unresolved: bool,
    /// Whether it is yet to be asked about a chain that may be taken.
    pub(crate) may_have_work: bool,
    /// Whether one has a mark.
    pub(crate) has_marks: bool,
}

/// Which of its function's chains is being written, and for whom.
pub(crate) struct Setting<'s> {
    pub(crate) number: usize,
    /// The path of the crate `hetacc`.
    pub(crate) library: &'s TokenStream,
    /// Those on the statement of each chain that has any.
    pub(crate) marks: &'s HashMap<*const Expr, Vec<Attribute>>,
    /// The function's.
    pub(crate) block: &'s Block,
}

/// The number of the chain that a loop stands for.
pub(crate) fn number_of(source: &ExprForLoop) -> Option<usize> {
    let label = source.label.as_ref()?.name.ident.to_string();
    label.strip_prefix(LABEL)?.parse().ok()
}

/// `None` for what is no chain.
pub(crate) fn lower(
    resolution: &Resolution<'_>,
    expr: &Expr,
    setting: &Setting<'_>,
) -> Option<Result<Chain, Obstacle>> {
    last_call(expr)?;
    resolution.callee(expr)?.family()?;
    let marks = setting
        .marks
        .get(&from_ref(expr))
        .map_or(&[][..], Vec::as_slice);
    match nested(resolution, expr, setting) {
        Ok(nested) => lower_with(resolution, expr, setting, &nested, 0, marks),
        Err(obstacle) => Some(Err(obstacle)),
    }
}

/// Rewrites the chains in a chain's closures. One that may sum floats in any order becomes an inner loop with a `reduction`, and any
/// other of `rayon`'s a serial one, which is one way in which `rayon` may run that.
fn nested<'f>(
    resolution: &Resolution<'_>,
    outer: &'f Expr,
    setting: &Setting<'_>,
) -> Result<Edits<'f>, Obstacle> {
    let mut all = Vec::<&Expr>::new();
    outer.each_expr(&mut |expr| {
        if matches!(expr, Expr::Closure(_)) && !all.iter().any(|&known| std::ptr::eq(known, expr)) {
            expr.each_expr(&mut |inner| all.push(inner));
        }
    });
    let mut edits = Edits::default();
    let implied = [parse_quote!(#[offload])];
    // Each comes before its parts.
    for (number, expr) in all
        .into_iter()
        .enumerate()
        .rev()
        .filter(|(_, it)| matches!(it, Expr::MethodCall(_)))
    {
        let parallel = resolution
            .link(expr)
            .filter(|link| link.family == Family::Rayon);
        let sums_floats = parallel
            .is_some_and(|link| link.name() == "sum" && link.callee.result.starts_with('f'));
        let marks = setting
            .marks
            .get(&from_ref(expr))
            .map(Vec::as_slice)
            .or(sums_floats.then_some(&implied[..]))
            .or(resolution
                .link(expr)
                .filter(|&link| is_inner_loop(link))
                .map(|_| &[][..]));
        if let Some(Ok(Chain { code, .. })) =
            marks.and_then(|marks| lower_with(resolution, expr, setting, &edits, 1 + number, marks))
        {
            edits.replace(expr, quote!(({ #code })));
        } else if let Some(link) = parallel {
            let printer = edits.printer(setting.block);
            let receiver =
                parallel::as_receiver(&link.call.receiver, printer.expr(&link.call.receiver));
            let arguments = Vec::from_iter(link.call.args.iter().map(|it| printer.expr(it)));
            drop(printer);
            edits.replace(expr, parallel::serial_call(link, receiver, &arguments)?);
        }
    }
    Ok(edits)
}

/// Whether a chain is to be a `for`. `std`'s own loops test at their ends, and so can neither join a nest nor run in step.
fn is_inner_loop(link: Link<'_>) -> bool {
    let borrows =
        |it: &Expr| matches!(peel(it), Expr::Closure(closure) if closure.capture.is_none());
    let is_loop = matches!(
        (link.name().as_str(), link.family),
        ("for_each", Family::Rayon)
            | ("for_each" | "fold" | "sum", Family::Standard)
            | ("for_each" | "map_inplace" | "mapv_inplace", Family::Ndarray)
    );
    is_loop && link.call.args.last().is_none_or(borrows)
}

/// Only a chain that lies in no other has the `number` 0.
fn lower_with(
    resolution: &Resolution<'_>,
    expr: &Expr,
    setting: &Setting<'_>,
    nested: &Edits<'_>,
    number: usize,
    marks: &[Attribute],
) -> Option<Result<Chain, Obstacle>> {
    let name = last_call(expr)?.to_string();
    let callee = resolution.callee(expr)?;
    let family = callee.family()?;
    let written = expr.to_token_stream().into_iter().next().span();
    let library = setting.library;
    let writer = Writer {
        span: Span::mixed_site().located_at(written),
        support: &quote!(#library::__generated::chains),
        resolution,
        block: setting.block,
        nested,
        number,
        is_marked: !marks.is_empty(),
        // Nothing checks that the order of an inner loop does not matter.
        forbids_state: number != 0 && family == Family::Ndarray && marks.is_empty(),
    };
    let mut untested = None;
    expr.each_expr(&mut |part| {
        untested = untested.or(resolution.callee(part).and_then(|it| it.untested.as_ref()))
    });
    let parts = match (expr, family) {
        _ if let Some(version) = untested => {
            Err(format!("uses {version}, which hetacc is not tested with"))
        }
        (Expr::Macro(call), Family::Ndarray) => {
            arrays::of_macro(writer, &call.mac, callee.method.starts_with("par_"))
        }
        // `rayon`'s `fold` gives more items, and so ends nothing.
        (_, Family::Rayon) if name == "fold" => return None,
        (_, Family::Ndarray) => arrays::parts(writer, resolution.link(expr)?),
        _ if callee.implementer.starts_with('[') => slices::parts(writer, resolution.link(expr)?),
        _ => iterators::parts(writer, resolution.link(expr)?),
    };
    Some(parts.map(|parts| assemble(writer, parts, setting, marks, written)))
}

/// The loop of a chain that starts at `written`.
fn assemble(
    writer: Writer<'_>,
    parts: Parts,
    setting: &Setting<'_>,
    marks: &[Attribute],
    written: Span,
) -> Chain {
    let Parts {
        header,
        stages,
        consumer,
        bound,
        ..
    } = parts;

    let support = writer.support;
    let [item, position, total, items] =
        ["item", "position", "total", "items"].map(|kind| writer.name(kind));
    // The report and panics have the line of a loop's first tokens, which for a macro's own is the attribute's.
    let label = match writer.number {
        0 => format!("'{LABEL}{}", setting.number),
        nested => format!("'__nested{nested}"),
    };
    let label = syn::Lifetime::new(&label, written);
    let keyword = syn::Token![for](written);
    let clauses = consumer
        .operator
        .as_ref()
        .map(|operator| quote!(reduction(#operator: #total)));
    let own_mark = marks
        .first()
        .and(clauses.as_ref())
        .map(|clauses| quote!(#[offload(#clauses)]));
    let stop = consumer
        .is_done
        .as_ref()
        .map(|is_done| code!(writer => #support::stop_if!(#is_done, #label);));
    let consumers::Consumer {
        first,
        update,
        result,
        ..
    } = &consumer;
    let body = stages::body(writer, stages.iter(), quote!(#update #stop));
    // A range may end with a block. The user's own parentheses would now get a warning.
    let header: Expr = parse_quote!(#header);
    let header = peel(&header);
    let header = code!(writer => (#header));
    let (header, bound) = match consumer.starts_late {
        true => (items.to_token_stream(), Some((items, header))),
        false => (header, bound),
    };
    let each = match consumer.needs_position
        || stages.iter().any(|stage| matches!(stage, Stage::Enumerate))
    {
        true => code!(writer => (#position, #item) in #header.enumerate()),
        false => code!(writer => #item in #header),
    };
    let mut code =
        code!(writer => #first #(#marks)* #own_mark #label: #keyword #each { #body } #result);
    if let Some((name, value)) = bound {
        code = code!(writer => match #value { #name => { #code } });
    }

    Chain {
        clauses: clauses.unwrap_or_default(),
        is_independent: parts.is_independent,
        has_no_order: parts.has_arrays && !parts.is_independent,
        stops_early: stop.is_some(),
        reorders: consumer.reorders,
        commutes: consumer.commutes,
        sort: consumer.sort,
        code: code!(writer => #[allow(unused_imports)] use #support::methods::*; #code),
    }
}

/// Whether it has taken a chain's place.
pub(crate) fn is_lowered(both: &syn::ExprIf) -> bool {
    matches!(
        both.then_branch.stmts[..],
        [syn::Stmt::Expr(Expr::Verbatim(_), None)]
    )
}

/// The loop that has taken this chain's place, if that has no variable and no result.
pub(crate) fn bare_loop(chain: &Expr) -> Option<&Expr> {
    let Expr::If(both) = peel(chain) else {
        return None;
    };
    match both
        .else_branch
        .as_ref()
        .filter(|_| is_lowered(both))?
        .1
        .as_ref()
    {
        Expr::Block(code) => match &code.block.stmts[..] {
            [
                syn::Stmt::Item(_),
                syn::Stmt::Expr(only @ Expr::ForLoop(_), _),
            ] => Some(only),
            _ => None,
        },
        _ => None,
    }
}

fn let_closures_borrow(expr: &mut Expr) {
    match expr {
        Expr::MethodCall(call) => call
            .args
            .iter_mut()
            .chain([&mut *call.receiver])
            .for_each(let_closures_borrow),
        Expr::Paren(inner) => let_closures_borrow(&mut inner.expr),
        Expr::Closure(closure) => closure.capture = None,
        _ => {}
    }
}

impl Chain {
    /// What takes the chain's place. The chain itself never runs, and so is not looked into, but gives its type and uses its
    /// imports. Its closures borrow there, so it compiles only if nothing changes what a `move` closure copies for each item.
    pub(crate) fn beside(&self, written: TokenStream) -> Expr {
        let mut written: Expr = parse_quote!(#written);
        let_closures_borrow(&mut written);
        let code = &self.code;
        let mut both: syn::ExprIf = parse_quote!(if false {} else { #code });
        both.then_branch.stmts.push(syn::Stmt::Expr(
            Expr::Verbatim(written.into_token_stream()),
            None,
        ));
        Expr::Paren(syn::ExprParen {
            attrs: Vec::new(),
            paren_token: Default::default(),
            expr: Box::new(Expr::If(both)),
        })
    }
}
