//! Writes an iterator chain, `std`'s or `rayon`'s, as the `for` loop that it is. All later steps see only that loop.
//!
//! The adapters that go by position become its header, the later ones its body, and the last call a variable.
//!
//! Invariant: a call counts only if rustc has resolved it to a method of one of those crates. Run serially, the loop is
//! the serial chain, or one way in which `rayon` may run its own. One that does not compile leaves the chain as it is.

mod callees;
mod calls;
mod consumers;
mod source;
mod stages;

pub(crate) use callees::{Callees, in_mir, may_be_namesakes};
pub(crate) use calls::{Resolution, ask, last_call};
pub(crate) use source::OF_SLICE;

use crate::syntax::{peel, place};
use callees::Family;
use calls::Link;
use consumers::Consumer;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use source::Obstacle;
use stages::{Stage, Writer};
use std::collections::HashMap;
use syn::spanned::Spanned;
use syn::{Expr, ExprForLoop, parse_quote};

/// That of a chain's loop, before its number.
const LABEL: &str = "__chain";

/// What a chain's loop has that no other has.
#[derive(Clone)]
pub(crate) struct Chain {
    /// Those that its variable needs.
    pub(crate) clauses: TokenStream,
    /// Whether its types keep its iterations apart, as `rayon`'s do.
    pub(crate) is_independent: bool,
    /// Whether the serial loop takes no more items once it has its result.
    pub(crate) stops_early: bool,
    /// Whether its total has other bits than the serial chain's.
    pub(crate) reorders: bool,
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
    /// Whether any call is spelt as the end of one, and rustc has not been asked about it.
    pub(crate) are_unresolved: bool,
    /// Whether one has a mark.
    pub(crate) has_marks: bool,
}

/// Which of its function's chains is being written, and for whom.
pub(crate) struct Setting<'s> {
    pub(crate) number: usize,
    /// The path of the crate `hetacc`.
    pub(crate) library: &'s TokenStream,
    /// Those on its statement.
    pub(crate) marks: &'s [syn::Attribute],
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
    let last = resolution.link(expr)?;
    // `rayon`'s `fold` gives more items, and so ends nothing.
    (last.family == Family::Standard || last.name() != "fold")
        .then(|| lower_from(resolution, last, setting))
}

/// The source, and the stages after it.
fn split<'f>(
    resolution: &Resolution<'f>,
    last: Link<'f>,
    writer: Writer<'_>,
    hints: &mut Vec<&'f Expr>,
) -> Result<(&'f Expr, Vec<Stage>), Obstacle> {
    let mut source = &*last.call.receiver;
    let mut stages = Vec::new();
    while let Some(link) = resolution
        .link(source)
        .filter(|link| link.family == last.family)
    {
        if source::HINTS.contains(&link.name().as_str()) {
            hints.extend(&link.call.args);
        } else if let Some(stage) = writer.stage(link, last)? {
            stages.insert(0, stage);
        } else {
            break;
        }
        source = &link.call.receiver;
    }
    Ok((source, stages))
}

fn lower_from<'f>(
    resolution: &Resolution<'f>,
    last: Link<'f>,
    setting: &Setting<'_>,
) -> Result<Chain, Obstacle> {
    let Setting {
        number,
        library,
        marks,
    } = setting;
    let first_token = last.call.receiver.to_token_stream().into_iter().next();
    let written = first_token.span();
    let span = Span::mixed_site().located_at(written);
    let support = &quote!(#library::__generated::chains);
    let writer = Writer { span, support };
    let mut hints = Vec::new();
    let (source, stages) = split(resolution, last, writer, &mut hints)?;
    let header = source::header(resolution, source, last.family, &mut hints)?;
    let header: Expr = parse_quote!(#header);
    // A range may end with a block. The user's own parentheses would now get a warning.
    let header = peel(&header);
    let header = quote_spanned!(span=> (#header));
    let collects = last.name() == "collect";
    let keeps_positions = stages.iter().all(Stage::keeps_positions);
    let consumer = match collects {
        true => collector(last, &stages, writer)?,
        false => Consumer::of(last, writer, !marks.is_empty())?,
    };
    let is_numbered = |stage: &Stage| matches!(stage, Stage::Enumerate);
    let mut after_a_filter = stages.iter().skip_while(|stage| stage.keeps_positions());
    if after_a_filter.any(is_numbered) || consumer.needs_position && !keeps_positions {
        return Err("numbers its items after it has filtered them".into());
    } else if consumer.is_done.is_some()
        && last.family == Family::Standard
        && place(source).is_some()
    {
        return Err("leaves the rest of its items in a variable".into());
    } else if consumer.is_done.is_some()
        && marks.is_empty()
        && !last.callee.implementer.contains("::slice::")
    {
        return Err("searches no slice, and so may have far more items than it needs".into());
    }

    let [item, position, total, items] =
        ["item", "position", "total", "items"].map(|kind| writer.name(kind));
    // The report and panics have the line of a loop's first tokens, which for a macro's own is the attribute's.
    let label = syn::Lifetime::new(&format!("'{LABEL}{number}"), written);
    let keyword = syn::Token![for](written);
    let Consumer {
        first,
        update,
        result,
        operator,
        is_done,
        ..
    } = &consumer;
    let clauses = TokenStream::from_iter(
        operator
            .iter()
            .map(|operator| quote!(reduction(#operator: #total))),
    );
    let own_mark = marks
        .first()
        .filter(|_| operator.is_some())
        .map(|_| quote!(#[offload(#clauses)]));
    let stop = is_done
        .iter()
        .map(|is_done| quote_spanned!(span=> #support::stop_if!(#is_done, #label);));
    let body = writer.body(&stages, quote!(#update #(#stop)*));
    let each = |items: &dyn ToTokens, marks: TokenStream, body: &TokenStream| match consumer
        .needs_position
        || stages.iter().any(is_numbered)
    {
        true => {
            quote_spanned!(span=> #marks #keyword (#position, #item) in #items.enumerate() { #body })
        }
        false => quote_spanned!(span=> #marks #keyword #item in #items { #body }),
    };
    let head = quote!(#(#marks)* #own_mark #label:);
    let first = first
        .iter()
        .map(|first| quote_spanned!(span=> let mut #total = #first;));
    let code = if collects {
        let [collected, slots] = ["collected", "slots"].map(|kind| writer.name(kind));
        let parallel = each(&items, head, &body);
        let serial = each(
            &items,
            TokenStream::new(),
            &writer.body(&stages, quote_spanned!(span=> #collected.push(#item);)),
        );
        // SAFETY of the generated code: the loop has written as many slots as `Exact` items have passed its filters.
        quote_spanned! {span=>
            match #header {
                #items => {
                    let mut #collected = #support::Vec::new();
                    if let ::core::option::Option::Some(#slots) = #support::slots::<#keeps_positions, _>(&#items, &mut #collected) {
                        #(#first)*
                        #parallel
                        let #total = #result;
                        unsafe { #support::fill(&mut #collected, #total) };
                    } else {
                        #serial
                    }
                    #collected
                }
            }
        }
    } else if consumer.starts_late {
        let parallel = each(&items, head, &body);
        quote_spanned!(span=> match #header { #items => { #(#first)* #parallel #result } })
    } else {
        let parallel = each(&header, head, &body);
        quote_spanned!(span=> #(#first)* #parallel #result)
    };
    Ok(Chain {
        clauses,
        is_independent: last.family == Family::Rayon,
        stops_early: is_done.is_some(),
        reorders: consumer.reorders,
        code: quote_spanned!(span=> #[allow(unused_imports)] use #support::Slice as _; #(let _ = #hints;)* #code),
    })
}

/// Writes the items to a `Vec`'s spare capacity. Its result is their number.
fn collector(last: Link<'_>, stages: &[Stage], writer: Writer<'_>) -> Result<Consumer, Obstacle> {
    let span = writer.span;
    let [item, position, total, slots] =
        ["item", "position", "total", "slots"].map(|kind| writer.name(kind));
    if !source::is_vec(&last.callee.result) {
        Err(format!(
            "collects a `{}`, and not a `Vec`",
            last.callee.result
        ))
    } else if stages
        .iter()
        .any(|stage| matches!(stage, Stage::FlatMap(_)))
    {
        Err("collects a number of items that has no known bound".into())
    } else if stages.iter().all(Stage::keeps_positions) {
        Ok(Consumer {
            update: quote_spanned!(span=> #slots[#position].write(#item);),
            result: quote_spanned!(span=> #slots.len()),
            needs_position: true,
            ..Consumer::default()
        })
    } else {
        Ok(Consumer {
            first: Some(quote_spanned!(span=> 0_usize)),
            update: quote_spanned!(span=> #slots[#total].write(#item); #total += 1;),
            result: total.to_token_stream(),
            ..Consumer::default()
        })
    }
}

/// Whether it has taken a chain's place.
pub(crate) fn is_lowered(both: &syn::ExprIf) -> bool {
    matches!(
        both.then_branch.stmts[..],
        [syn::Stmt::Expr(Expr::Verbatim(_), None)]
    )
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
