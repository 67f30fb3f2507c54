//! Finds the method calls that may belong to chains.
//!
//! Invariant: a name only says which calls rustc is asked about.

use super::callees::{Callee, Callees, Family};
use crate::edits::Edits;
use crate::syntax::{Code, peel};
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::{HashMap, HashSet};
use std::ptr::from_ref;
use syn::{Block, Expr, ExprMethodCall};

/// The methods that end a chain, each with the number of its arguments.
const CONSUMERS: [(&str, usize); 22] = [
    ("for_each", 1),
    ("sum", 0),
    ("product", 0),
    ("count", 0),
    ("fold", 2),
    ("reduce", 2),
    ("reduce_with", 1),
    ("min", 0),
    ("max", 0),
    ("min_by", 1),
    ("max_by", 1),
    ("min_by_key", 1),
    ("max_by_key", 1),
    ("all", 1),
    ("any", 1),
    ("find", 1),
    ("find_first", 1),
    ("find_any", 1),
    ("position", 1),
    ("position_first", 1),
    ("position_any", 1),
    ("collect", 0),
];

/// The call that this is, if it is spelt as the end of a chain is.
pub(crate) fn last_call(expr: &Expr) -> Option<&ExprMethodCall> {
    match expr {
        Expr::MethodCall(call)
            if CONSUMERS
                .iter()
                .any(|&(name, arguments)| call.method == name && call.args.len() == arguments) =>
        {
            Some(call)
        }
        _ => None,
    }
}

fn method_calls(block: &Block) -> Vec<&Expr> {
    let mut calls = Vec::new();
    block.each_expr(&mut |expr| calls.extend(matches!(expr, Expr::MethodCall(_)).then_some(expr)));
    calls
}

/// Puts a marker around each call of what may be a chain, in the function with this key.
pub(crate) fn ask<'f>(block: &'f Block, key: &str, library: &TokenStream, edits: &mut Edits<'f>) {
    let key = u64::from_str_radix(key, 16).expect("a key is a hash");
    let calls = method_calls(block);
    let mut pending = Vec::from_iter(calls.iter().copied().filter(|it| last_call(it).is_some()));
    let mut asked = HashSet::new();
    while let Some(expr) = pending.pop() {
        if let expr @ Expr::MethodCall(call) = peel(expr)
            && asked.insert(from_ref(expr))
        {
            pending.push(&call.receiver);
            pending.extend(call.args.iter().filter(|_| call.method == "zip"));
        }
    }
    for (position, expr) in calls
        .into_iter()
        .enumerate()
        .filter(|(_, it)| asked.contains(&from_ref(*it)))
    {
        let library = library.clone();
        edits.wrap(expr, move |call| quote!(#library::__generated::chains::resolved::<#key, #position, _>(#call)));
    }
}

/// The callees of one block's calls.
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
        let calls = method_calls(block).into_iter().enumerate();
        Resolution(
            calls
                .filter_map(|(position, expr)| Some((from_ref(expr), callees.get(&position)?)))
                .collect(),
        )
    }

    pub(super) fn link<'f>(&self, expr: &'f Expr) -> Option<Link<'f>>
    where
        'c: 'f,
    {
        let expr @ Expr::MethodCall(call) = peel(expr) else {
            return None;
        };
        let callee = *self.0.get(&from_ref(expr))?;
        Some(Link {
            call,
            callee,
            family: callee.family()?,
        })
    }
}

impl Link<'_> {
    pub(super) fn name(&self) -> String {
        self.call.method.to_string()
    }
}
