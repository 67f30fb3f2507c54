//! Which fields of a captured struct its helpers use, read from their source.

use super::facts::Fact;
use crate::model::shape::{Core, Shape};
use crate::syntax::{self, bindings, peel};
use hetacc_mirror::Index;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, FnArg, ImplItemFn, Pat, Token};

/// What a place is handed to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Callee {
    Method(String),
    Function {
        name: String,
        owner: Option<String>,
        position: usize,
    },
}

impl Callee {
    /// The places that the expression hands to a helper, each with that helper.
    pub(crate) fn in_expr(expr: &Expr) -> Vec<(&Expr, Callee)> {
        let places = |name: String, owner: Option<String>, first, arguments| {
            let argument = move |(position, argument)| {
                (
                    unborrowed(argument),
                    Callee::Function {
                        name: name.clone(),
                        owner: owner.clone(),
                        position,
                    },
                )
            };
            (first..)
                .zip::<syn::punctuated::Iter<'_, Expr>>(arguments)
                .map(argument)
                .collect::<Vec<_>>()
        };
        match expr {
            Expr::Index(index) => vec![(&*index.expr, Callee::Method(String::from("index")))],
            Expr::MethodCall(call) => {
                let mut all = vec![(&*call.receiver, Callee::Method(call.method.to_string()))];
                all.extend(places(call.method.to_string(), None, 1, call.args.iter()));
                all
            }
            Expr::Call(call) => match function_name(&call.func) {
                Some((name, owner)) => places(name, owner, 0, call.args.iter()),
                None => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    /// The definitions that it may mean, for an argument of the type `receiver`.
    pub(crate) fn definitions(&self, receiver: Option<&str>, index: &Index) -> Vec<ImplItemFn> {
        let (name, owner) = match self {
            Callee::Method(name) => (name, receiver),
            Callee::Function { name, owner, .. } => {
                (name, owner.as_deref().filter(|owner| *owner != "Self"))
            }
        };
        let mut found: Vec<_> = index
            .functions(name)
            .filter(|found| found.owner.as_deref() == owner)
            .collect();
        if found.is_empty() {
            // A trait's own method, or one whose owner the call does not name.
            found = index
                .functions(name)
                .filter(|found| found.of_trait || owner.is_none())
                .collect();
            found.retain(|only| index.functions(name).count() == 1 && only.owner.is_some());
        }
        found
            .iter()
            .filter_map(|found| syn::parse_str(&found.text()).ok())
            .collect()
    }
}

/// The name in a call's path, and the type before it.
pub(crate) fn function_name(callee: &Expr) -> Option<(String, Option<String>)> {
    let Expr::Path(path) = peel(callee) else {
        return None;
    };
    let mut names = path
        .path
        .segments
        .iter()
        .rev()
        .map(|segment| segment.ident.to_string());
    Some((
        names.next()?,
        names
            .next()
            .filter(|owner| owner.starts_with(char::is_uppercase)),
    ))
}

pub(crate) fn unborrowed(expr: &Expr) -> &Expr {
    match peel(expr) {
        Expr::Reference(borrow) => &borrow.expr,
        _ => expr,
    }
}

/// What helpers need of a place. Each path of fields starts at that place.
#[derive(Default)]
pub(crate) struct Reach {
    /// The arrays and values that they use.
    pub(crate) leaves: BTreeSet<Vec<String>>,
    /// The containers that they ask the length of. One that is no leaf too needs no elements.
    pub(crate) lengths: BTreeSet<Vec<String>>,
    /// The fields that the probe has yet to ask about.
    pub(crate) unknown: BTreeSet<Vec<String>>,
    /// Why some struct among them cannot be taken apart.
    pub(crate) obstacle: Option<String>,
    visited: BTreeSet<(Vec<String>, Callee)>,
}

type Lookup<'l, 'f> = &'l dyn Fn(&[String]) -> Option<&'f Fact>;

impl Reach {
    pub(crate) fn of(callee: Option<&Callee>, facts: Lookup<'_, '_>, index: &Index) -> Reach {
        let mut reach = Reach::default();
        reach.follow(Vec::new(), callee, false, facts, index);
        reach
    }

    /// Inside a value that crosses whole, fields matter only to a helper that computes an index.
    fn follow(
        &mut self,
        path: Vec<String>,
        callee: Option<&Callee>,
        mut is_covered: bool,
        facts: Lookup<'_, '_>,
        index: &Index,
    ) {
        let mut here = None;
        for len in 0..=path.len() {
            let Some(fact) = facts(&path[..len]) else {
                self.unknown
                    .extend((len..=path.len()).map(|len| path[..len].to_vec()));
                self.obstruct(is_covered, || {
                    format!("its field `{}` is not visible here", path.join("."))
                });
                return;
            };
            let shape = Shape::of(&fact.ty);
            let is_struct = matches!(
                shape,
                Some(Shape {
                    core: Core::Other(_),
                    ..
                })
            );
            let asks_length =
                matches!(callee, Some(Callee::Method(name)) if name == "len" || name == "is_empty");
            if !is_covered
                && asks_length
                && len > 0
                && matches!(
                    shape,
                    Some(Shape {
                        core: Core::Elements(_, storage),
                        ..
                    }) if storage.is_container()
                )
            {
                self.lengths.insert(path.clone());
            } else if !is_covered
                && (!is_struct || fact.crosses || fact.copies && !fact.ty.contains("'_"))
            {
                self.leaves.insert(path[..len].to_vec());
                is_covered = true;
            }
            here = shape.filter(|_| is_struct);
        }
        let Some(shape) = here else { return };
        let Some(callee) = callee else {
            return self.obstruct(is_covered, || String::from("it is used as a whole"));
        };
        if !self.visited.insert((path.clone(), callee.clone())) {
            return;
        }
        let definitions = callee.definitions(shape.core.name().as_deref(), index);
        let (Callee::Method(name) | Callee::Function { name, .. }) = callee;
        if definitions.is_empty() {
            self.obstruct(is_covered, || {
                format!("the source of `{name}` is not in this package")
            });
        }
        let position = if let Callee::Function { position, .. } = callee {
            *position
        } else {
            0
        };
        for definition in definitions
            .iter()
            .filter(|definition| !is_covered || returns_integer(definition))
        {
            for (fields, next) in uses(definition, position) {
                self.follow(
                    [&path[..], &fields].concat(),
                    next.as_ref(),
                    is_covered,
                    facts,
                    index,
                );
            }
        }
    }

    fn obstruct(&mut self, is_covered: bool, why: impl FnOnce() -> String) {
        if !is_covered {
            self.obstacle.get_or_insert_with(why);
        }
    }
}

fn returns_integer(function: &ImplItemFn) -> bool {
    matches!(&function.sig.output, syn::ReturnType::Type(_, ty)
        if crate::model::terms::Int::of_type(ty).is_some())
}

/// Each use of a parameter: the fields after it, and the helper that it then goes to.
fn uses(function: &ImplItemFn, position: usize) -> Vec<(Vec<String>, Option<Callee>)> {
    let whole = vec![(Vec::new(), None)];
    let name = match function.sig.inputs.iter().nth(position) {
        Some(FnArg::Receiver(_)) => String::from("self"),
        Some(FnArg::Typed(syn::PatType { pat, .. })) => match &**pat {
            Pat::Ident(binding) => binding.ident.to_string(),
            _ => return whole,
        },
        None => return whole,
    };
    let mut finder = Uses {
        name,
        found: Vec::new(),
        handed: Vec::new(),
    };
    finder.visit_block(&function.block);
    finder.found
}

struct Uses {
    name: String,
    found: Vec<(Vec<String>, Option<Callee>)>,
    handed: Vec<(*const Expr, Callee)>,
}

impl Visit<'_> for Uses {
    fn visit_item(&mut self, item: &syn::Item) {
        if let syn::Item::Macro(definition) = item {
            self.visit_macro(&definition.mac);
        }
    }

    /// With the name declared again, a use might be either variable's.
    fn visit_pat(&mut self, pattern: &Pat) {
        if bindings(pattern)
            .iter()
            .any(|binding| binding.ident == self.name)
        {
            self.found.push((Vec::new(), None));
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        let printed = call.tokens.to_string();
        match call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated) {
            Ok(arguments) if !printed.contains(&format!("{{{}", self.name)) => {
                let outer = self.handed.len();
                arguments
                    .iter()
                    .for_each(|argument| self.visit_expr(argument));
                self.handed.truncate(outer);
            }
            _ if syntax::words(&printed).any(|word| word == self.name) => {
                self.found.push((Vec::new(), None))
            }
            _ => {}
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match syntax::place(expr).filter(|(_, key)| key.root() == self.name) {
            Some((_, key)) => {
                let callee = self
                    .handed
                    .iter()
                    .find(|(handed, _)| std::ptr::eq(*handed, expr));
                self.found.push((
                    key.fields().to_vec(),
                    callee.map(|(_, callee)| callee.clone()),
                ));
            }
            None => {
                let handed = Callee::in_expr(expr).into_iter();
                self.handed
                    .extend(handed.map(|(place, callee)| (std::ptr::from_ref(place), callee)));
                visit::visit_expr(self, expr);
            }
        }
    }
}
