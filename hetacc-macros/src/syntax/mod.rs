//! What a function's tokens say, before any type is known.

pub(crate) mod arithmetic;
mod built_in;
mod jumps;
mod scopes;
mod tree;
mod update;

pub(crate) use built_in::{formatting, leading_arguments};
pub(crate) use jumps::{escaping_jumps, stays_inside};
pub(crate) use scopes::{
    Declared, bindings, declared_name, guard_of, parameters, walk_scopes, walk_scopes_and_macros,
};
pub(crate) use tree::{Rewrite, Tree};
pub(crate) use tree::{is_mark, is_mark_path};
pub(crate) use update::{Form, Operator, Update};

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use std::fmt;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, UnOp};

/// A variable and the fields after it, whatever is dereferenced on the way.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Key(Vec<String>);

impl Key {
    pub(crate) fn of(variable: &Ident) -> Key {
        Key(vec![canonical(&variable.to_string()).to_owned()])
    }

    pub(crate) fn root(&self) -> &str {
        &self.0[0]
    }

    /// Without its fields.
    pub(crate) fn variable(&self) -> Key {
        Key(self.0[..1].to_vec())
    }

    pub(crate) fn fields(&self) -> &[String] {
        &self.0[1..]
    }

    pub(crate) fn field(&self, name: &str) -> Key {
        Key(self
            .0
            .iter()
            .map(String::as_str)
            .chain([canonical(name)])
            .map(String::from)
            .collect())
    }

    /// Whether `part` is this place or lies in it.
    pub(crate) fn holds(&self, part: &Key) -> bool {
        part.0.starts_with(&self.0)
    }

    pub(crate) fn overlaps(&self, other: &Key) -> bool {
        self.holds(other) || other.holds(self)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.join("."))
    }
}

/// The variable at the root of a place such as `(*self).grid.u`, and the place's key.
pub(crate) fn place(expr: &Expr) -> Option<(&Expr, Key)> {
    match expr {
        Expr::Path(_) => Some((expr, Key::of(variable(expr)?))),
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary {
            op: UnOp::Deref(_),
            expr,
            ..
        }) => place(expr),
        Expr::Field(field) => {
            let (root, key) = place(&field.base)?;
            Some((root, key.field(&field.member.to_token_stream().to_string())))
        }
        _ => None,
    }
}

/// `r#k` is `k`. A keyword has only the one spelling.
fn canonical(name: &str) -> &str {
    let is_name = |bare: &&str| *bare != "gen" && syn::parse_str::<Ident>(bare).is_ok();
    name.strip_prefix("r#").filter(is_name).unwrap_or(name)
}

/// The tokens with one spelling for each name.
pub(crate) fn canonically(tokens: TokenStream) -> TokenStream {
    let is_raw = |tokens: &TokenStream| {
        identifiers(tokens)
            .iter()
            .any(|name| canonical(name) != name)
    };
    if !is_raw(&tokens) {
        return tokens;
    }
    let respelt = |token| match token {
        TokenTree::Ident(name) if name != canonical(&name.to_string()) => {
            Ident::new(canonical(&name.to_string()), name.span()).into()
        }
        TokenTree::Group(group) if is_raw(&group.stream()) => {
            let mut copy = proc_macro2::Group::new(group.delimiter(), canonically(group.stream()));
            copy.set_span(group.span());
            copy.into()
        }
        other => other,
    };
    tokens.into_iter().map(respelt).collect()
}

/// A variable of generated code, which the user's code cannot name or shadow.
pub(crate) fn generated(kind: &str, number: usize) -> Ident {
    Ident::new(
        &format!("__{kind}{number}"),
        proc_macro2::Span::mixed_site(),
    )
}

/// `place.field.field`
pub(crate) fn with_fields(place: TokenStream, fields: &[String]) -> TokenStream {
    let members = fields
        .iter()
        .map(|field| field.parse::<TokenStream>().expect("a field is a token"));
    quote!((#place) #(.#members)*)
}

/// A pointer to a place. A field may be packed, and anything else may be a constant.
pub(crate) fn address(place: TokenStream, is_field: bool) -> TokenStream {
    if is_field {
        quote!(&raw const #place)
    } else {
        quote!(&#place)
    }
}

/// The loop that a loop's body ends with.
pub(crate) fn inner_loop(source: &syn::ExprForLoop) -> Option<(&Expr, &syn::ExprForLoop)> {
    match source.body.stmts.last()? {
        syn::Stmt::Expr(expr @ Expr::ForLoop(inner), _) => Some((expr, inner)),
        _ => None,
    }
}

/// The name, if the expression is a single one.
pub(crate) fn variable(expr: &Expr) -> Option<&Ident> {
    match expr {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// Without the parentheses around it.
pub(crate) fn peel(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => peel(&inner.expr),
        other => other,
    }
}

/// Whether the operator assigns, as `+=` does.
pub(crate) fn assigns(op: &syn::BinOp) -> bool {
    use syn::BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitXorAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

/// What has expressions in it.
pub(crate) trait Code {
    /// Calls `visit` on each expression outside items, outermost first.
    fn each_expr<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr));

    fn any_expr<'a>(&'a self, mut holds: impl FnMut(&'a Expr) -> bool) -> bool {
        let mut found = false;
        self.each_expr(&mut |expr| found = found || holds(expr));
        found
    }
}

struct EachExpr<'v, 'a>(&'v mut dyn FnMut(&'a Expr));

impl<'a> Visit<'a> for EachExpr<'_, 'a> {
    fn visit_item(&mut self, _: &'a syn::Item) {}

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.0(expr);
        visit::visit_expr(self, expr);
    }
}

macro_rules! code {
    ($($node:ty: $visit:ident,)*) => {$(
        impl Code for $node {
            fn each_expr<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
                EachExpr(visit).$visit(self);
            }
        }
    )*};
}

code! {
    Expr: visit_expr,
    syn::Stmt: visit_stmt,
    syn::Block: visit_block,
}

pub(crate) fn has_macro(block: &syn::Block) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_macro(&mut self, _: &syn::Macro) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    finder.visit_block(block);
    finder.0
}

pub(crate) fn each_token(tokens: TokenStream, visit: &mut dyn FnMut(&TokenTree)) {
    for token in tokens {
        visit(&token);
        if let TokenTree::Group(group) = token {
            each_token(group.stream(), visit);
        }
    }
}

pub(crate) fn identifiers(tokens: impl ToTokens) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    each_token(tokens.into_token_stream(), &mut |token| {
        if let TokenTree::Ident(name) = token {
            names.insert(name.to_string());
        }
    });
    names
}

/// The words of a text, such as a type that rustc printed.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// A short piece of code, as a message quotes it.
pub(crate) fn text(tokens: impl ToTokens) -> String {
    let printed = tokens.into_token_stream().to_string();
    let spaces = [
        (" :: ", "::"),
        (" . ", "."),
        (" [", "["),
        ("(* ", "(*"),
        (" .. ", ".."),
    ];
    let tightened = spaces
        .into_iter()
        .fold(printed, |text, (spaced, tight)| text.replace(spaced, tight));
    match tightened.split_once(' ') {
        Some((sign @ ("&" | "*"), rest)) => format!("{sign}{rest}"),
        _ => tightened,
    }
}

/// Turns the invisible groups around a `macro_rules!` argument into what a reader would write.
pub(crate) struct Ungroup;

impl VisitMut for Ungroup {
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr {
            if let Expr::Block(syn::ExprBlock { block, .. }) = &mut *group.expr {
                // A `$body:block` needs its braces, so `unused_braces` must not see the user's own.
                let span = block.brace_token.span.join();
                block.brace_token =
                    syn::token::Brace(span.resolved_at(proc_macro2::Span::call_site()));
            }
            // Printing adds the parentheses that precedence needs.
            *expr = std::mem::replace(&mut *group.expr, Expr::PLACEHOLDER);
        }
    }
}
