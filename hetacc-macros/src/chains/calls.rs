//! Finds the calls that may belong to chains, and the headers that may be `ndarray`'s or `itertools`'.
//!
//! Invariant: a name only says which values rustc is asked about.

use super::callees::{Callee, Callees, Family};
use crate::edits::Edits;
use crate::syntax::{Code, identifiers, peel};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use std::collections::{HashMap, HashSet};
use std::ptr::from_ref;
use syn::{Block, Expr, ExprForLoop, ExprMethodCall};

/// The methods that end a chain, by the number of their arguments.
const CONSUMERS: [&str; 4] = [
    "sum product count min max collect unzip reverse sort sort_unstable par_sort par_sort_unstable",
    "for_each reduce reduce_with min_by max_by min_by_key max_by_key all any find find_first find_any position position_first \
     position_any partition extend par_extend collect_into_vec fill copy_from_slice sort_by sort_by_key sort_by_cached_key \
     sort_unstable_by sort_unstable_by_key par_sort_by par_sort_by_key par_sort_by_cached_key par_sort_unstable_by \
     par_sort_unstable_by_key par_for_each map_collect par_map_collect mapv mapv_inplace map_inplace par_mapv_inplace \
     par_map_inplace",
    "fold reduce map_assign_into par_map_assign_into",
    "par_fold",
];
/// These take another iterator or producer.
const JOINS: [&str; 6] = [
    "zip",
    "chain",
    "and",
    "extend",
    "par_extend",
    "map_assign_into",
];

/// Why a chain stays on the host. It follows the word "it".
pub(crate) type Obstacle = String;

fn macro_name(call: &syn::Macro) -> &Ident {
    &call
        .path
        .segments
        .last()
        .expect("a path has a segment")
        .ident
}

/// Whether it is spelt as a macro that is a whole chain.
pub(crate) fn is_azip(call: &syn::Macro) -> bool {
    ["azip", "par_azip"]
        .iter()
        .any(|name| macro_name(call) == name)
}

pub(super) fn is_iproduct(expr: &Expr) -> bool {
    matches!(expr, Expr::Macro(call) if macro_name(&call.mac) == "iproduct")
}

/// The name of the call that this is, if it is spelt as the end of a chain is.
pub(crate) fn last_call(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::MethodCall(call) => {
            let mut names = CONSUMERS.get(call.args.len())?.split_whitespace();
            names
                .any(|name| call.method == name)
                .then_some(&call.method)
        }
        Expr::Macro(call) => is_azip(&call.mac).then(|| macro_name(&call.mac)),
        _ => None,
    }
}

fn expressions(block: &Block) -> Vec<&Expr> {
    let mut all = Vec::new();
    block.each_expr(&mut |expr| all.push(expr));
    all
}

/// The headers of its loops and the ends of its chains, and each iterator or producer that those are made of.
pub(super) fn iterators(block: &Block) -> Vec<&Expr> {
    let mut pending = Vec::new();
    block.each_expr(&mut |expr| match expr {
        Expr::ForLoop(source) => pending.push(&*source.expr),
        _ => pending.extend(last_call(expr).map(|_| expr)),
    });
    parts(pending)
}

/// These, and their receivers and operands at any depth.
fn parts(mut pending: Vec<&Expr>) -> Vec<&Expr> {
    let mut all = Vec::new();
    while let Some(expr) = pending.pop().map(peel) {
        match expr {
            Expr::MethodCall(call) => {
                pending.extend(Some(peel(&call.receiver)).filter(|it| {
                    matches!(it, Expr::MethodCall(_) | Expr::Call(_) | Expr::Macro(_))
                }));
                let joins = JOINS.iter().any(|name| call.method == name);
                pending.extend(call.args.first().filter(|_| joins));
            }
            // As `Zip::from` does.
            Expr::Call(call) => pending.extend(
                call.args
                    .first()
                    .filter(|it| matches!(it, Expr::MethodCall(_))),
            ),
            _ => {}
        }
        all.push(expr);
    }
    all
}

/// The parts of a loop's header that may be `itertools`', or `ndarray`'s in a crate that has that.
fn foreign_parts(source: &ExprForLoop, has_ndarray: bool) -> impl Iterator<Item = &Expr> {
    let may_be =
        move |part: &&Expr| has_ndarray && !matches!(part, Expr::Range(_)) || is_iproduct(part);
    parts(vec![&source.expr]).into_iter().filter(may_be)
}

pub(crate) fn has_foreign_headers(block: &Block, has_ndarray: bool) -> bool {
    block.any_expr(|expr| matches!(expr, Expr::ForLoop(source) if foreign_parts(source, has_ndarray).next().is_some()))
}

/// What rustc is to be asked about.
fn questions(block: &Block, has_ndarray: bool) -> HashSet<*const Expr> {
    let mut asked = Vec::new();
    block.each_expr(&mut |expr| match expr {
        Expr::ForLoop(source) => asked.extend(foreign_parts(source, has_ndarray)),
        _ if let Some(name) = last_call(expr) => {
            asked.extend(parts(vec![expr]));
            // Its closures may have comparisons, or parallel iterators of their own.
            if name.to_string().ends_with("_by")
                || identifiers(expr).iter().any(|name| name.contains("par_"))
            {
                expr.each_expr(&mut |inner| {
                    asked.extend(matches!(inner, Expr::MethodCall(_)).then_some(inner))
                });
            }
        }
        _ => {}
    });
    asked.into_iter().map(from_ref).collect()
}

/// Puts a marker around each of its questions, in the function with this key.
pub(crate) fn ask<'f>(
    block: &'f Block,
    key: &str,
    has_ndarray: bool,
    library: &TokenStream,
    edits: &mut Edits<'f>,
) {
    let key = u64::from_str_radix(key, 16).expect("a key is a hash");
    let asked = questions(block, has_ndarray);
    let numbered = expressions(block).into_iter().enumerate();
    for (position, expr) in numbered.filter(|(_, it)| asked.contains(&from_ref(*it))) {
        let library = library.clone();
        edits.wrap(expr, move |value| quote!(#library::__generated::chains::resolved::<#key, #position, _>(#value)));
    }
}

/// The callees of one block's expressions.
pub(crate) struct Resolution<'c>(HashMap<*const Expr, &'c Callee>);

/// A call of one of a family's methods.
#[derive(Clone, Copy)]
pub(super) struct Link<'f> {
    pub(super) call: &'f ExprMethodCall,
    pub(super) callee: &'f Callee,
    pub(super) family: Family,
}

impl<'c> Resolution<'c> {
    pub(crate) fn of(block: &Block, callees: &'c Callees) -> Resolution<'c> {
        let numbered = expressions(block).into_iter().enumerate();
        Resolution(
            numbered
                .filter_map(|(position, expr)| Some((from_ref(expr), callees.get(&position)?)))
                .collect(),
        )
    }

    pub(super) fn callee(&self, expr: &Expr) -> Option<&'c Callee> {
        self.0.get(&from_ref(peel(expr))).copied()
    }

    pub(super) fn link<'f>(&self, expr: &'f Expr) -> Option<Link<'f>>
    where
        'c: 'f,
    {
        let Expr::MethodCall(call) = peel(expr) else {
            return None;
        };
        let callee = self.callee(expr)?;
        Some(Link {
            call,
            callee,
            family: callee.family()?,
        })
    }

    /// Whether it may be evaluated twice, or out of turn: it calls only the families' methods, and takes no closure.
    pub(super) fn is_inert(&self, expr: &Expr) -> bool {
        !expr.any_expr(|part| match part {
            Expr::MethodCall(call) => self.link(part).is_none() && call.method != "len",
            Expr::Call(call) => !identifiers(&call.func)
                .iter()
                .all(|name| ["ndarray", "Axis"].contains(&name.as_str())),
            Expr::Macro(call) => macro_name(&call.mac) != "s",
            Expr::Binary(binary) => crate::syntax::assigns(&binary.op),
            Expr::Path(_)
            | Expr::Lit(_)
            | Expr::Field(_)
            | Expr::Index(_)
            | Expr::Range(_)
            | Expr::Reference(_)
            | Expr::Unary(_)
            | Expr::Paren(_)
            | Expr::Cast(_)
            | Expr::Tuple(_) => false,
            _ => true,
        })
    }
}

impl Link<'_> {
    pub(super) fn name(&self) -> String {
        self.call.method.to_string()
    }
}
