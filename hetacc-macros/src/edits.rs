//! Changes to a function's own code, which is printed without its marks.

use crate::syntax::{Rewrite, Tree};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Block, Expr, Macro, Stmt};

type Wrap<'f> = Box<dyn Fn(TokenStream) -> TokenStream + 'f>;

/// Nodes go by their addresses. Whatever takes an expression's place must bind as tightly as a call.
#[derive(Default)]
pub(crate) struct Edits<'f> {
    /// What the function starts with.
    pub(crate) first: TokenStream,
    /// Whether the compiler must find the function's calls, so that rustc may not inline it.
    pub(crate) is_entered: bool,
    replaced: HashMap<*const Expr, TokenStream>,
    /// Innermost first.
    wraps: HashMap<*const Expr, Vec<Wrap<'f>>>,
    before: HashMap<*const Stmt, TokenStream>,
    /// What each turn of a `while` starts with.
    each_turn: HashMap<*const Expr, TokenStream>,
    /// The calls whose arguments are edited too, each as a block with one expression.
    opened: HashMap<*const Macro, &'f Block>,
}

impl<'f> Edits<'f> {
    pub(crate) fn replace(&mut self, expr: &Expr, tokens: TokenStream) {
        self.replaced.insert(expr, tokens);
    }

    pub(crate) fn wrap(&mut self, expr: &Expr, wrap: impl Fn(TokenStream) -> TokenStream + 'f) {
        self.wraps.entry(expr).or_default().push(Box::new(wrap));
    }

    /// The same for a wrap that puts the expression where it can have no attributes.
    pub(crate) fn wrap_keeping_attributes(
        &mut self,
        expr: &Expr,
        wrap: impl Fn(TokenStream) -> TokenStream + 'f,
    ) {
        self.wrap(expr, move |inner| {
            let mut tokens = Vec::from_iter(inner);
            let attributes = tokens
                .chunks(2)
                .take_while(|pair| matches!(&pair[0], TokenTree::Punct(it) if it.as_char() == '#'))
                .count();
            let wrapped = wrap(tokens.split_off(2 * attributes).into_iter().collect());
            quote!(#(#tokens)* #wrapped)
        });
    }

    /// That, inside the wraps that the expression has.
    pub(crate) fn enclose(&mut self, expr: &Expr, wrap: impl Fn(TokenStream) -> TokenStream + 'f) {
        self.wrap_keeping_attributes(expr, wrap);
        self.wraps.entry(expr).or_default().rotate_right(1);
    }

    /// Adds the edits of expressions and statements that `inner` has, with its wraps as the inner ones.
    pub(crate) fn add_inside(&mut self, inner: Edits<'f>) {
        self.replaced.extend(inner.replaced);
        for (expr, wraps) in inner.wraps {
            self.wraps.entry(expr).or_default().splice(..0, wraps);
        }
        for (statement, statements) in inner.before {
            self.before.entry(statement).or_default().extend(statements);
        }
    }

    pub(crate) fn is_replaced(&self, expr: &Expr) -> bool {
        self.replaced.contains_key(&from_ref(expr))
    }

    pub(crate) fn is_wrapped(&self, expr: &Expr) -> bool {
        self.wraps.contains_key(&from_ref(expr))
    }

    /// Puts the expression in a block that starts with these statements.
    pub(crate) fn precede(&mut self, expr: &Expr, statements: TokenStream) {
        let conditions = conditions(expr);
        self.wrap(
            expr,
            move |inner| quote!(#conditions { #statements #inner }),
        );
    }

    /// As [`before`](Edits::before), for statements that `cfg` is to remove along with this one.
    pub(crate) fn lead(&mut self, statement: &Stmt, statements: TokenStream) {
        match conditions(statement) {
            none if none.is_empty() => self.before(statement, statements),
            conditions => self.before(statement, quote!(#conditions { #statements })),
        }
    }

    pub(crate) fn before(&mut self, statement: &Stmt, statements: TokenStream) {
        self.before.entry(statement).or_default().extend(statements);
    }

    /// The same, ahead of what is there.
    pub(crate) fn before_all(&mut self, statement: &Stmt, statements: TokenStream) {
        let later = self.before.insert(statement, statements);
        self.before(statement, later.unwrap_or_default());
    }

    pub(crate) fn each_turn(&mut self, source: &Expr, statements: TokenStream) {
        self.each_turn.entry(source).or_default().extend(statements);
    }

    pub(crate) fn open(&mut self, call: &Macro, parsed: &'f Block) {
        self.opened.insert(call, parsed);
    }

    /// Prints parts of `block`.
    pub(crate) fn printer<'p>(&'p self, block: &'p Block) -> impl Rewrite<'p> {
        Printer {
            tree: Tree::new(block),
            edits: self,
        }
    }
}

/// Whether one of the attributes may remove what it is on.
pub(crate) fn may_remove(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .any(|attribute| crate::syntax::identifiers(attribute).contains("cfg"))
}

pub(crate) fn is_cfg(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg")
}

/// The `cfg` attributes that the code starts with.
fn conditions(code: &impl ToTokens) -> TokenStream {
    let parse = |input: ParseStream<'_>| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>().map(|_| attributes)
    };
    let attributes = parse.parse2(code.to_token_stream()).unwrap_or_default();
    let conditions = attributes.iter().filter(|attribute| is_cfg(attribute));
    quote!(#(#conditions)*)
}

struct Printer<'p, 'f> {
    tree: Tree<'p>,
    edits: &'p Edits<'f>,
}

impl<'p> Printer<'p, '_> {
    /// `None` where no edit lies in it, so that it stays as it is written.
    fn call(&self, call: &Macro) -> Option<Macro> {
        let parsed = self.edits.opened.get(&from_ref(call))?;
        let edited = self.edits.printer(parsed).statements(parsed);
        let plain = Edits::default().printer(parsed).statements(parsed);
        let edited = (edited.to_string() != plain.to_string()).then_some(edited)?;
        // It keeps its own delimiters, since braces end a statement.
        Some(Macro {
            tokens: syn::parse2::<Macro>(edited)
                .expect("it prints as a macro")
                .tokens,
            ..call.clone()
        })
    }

    fn changed(&self, expr: &'p Expr) -> Option<TokenStream> {
        match expr {
            _ if let Some(replacement) = self.edits.replaced.get(&from_ref(expr)) => {
                Some(replacement.clone())
            }
            Expr::Macro(syn::ExprMacro { attrs, mac }) => {
                self.call(mac).map(|call| quote!(#(#attrs)* #call))
            }
            Expr::While(source) => self.edits.each_turn.get(&from_ref(expr)).map(|first| {
                let attrs = source
                    .attrs
                    .iter()
                    .filter(|attribute| !crate::syntax::is_mark(attribute));
                let label = &source.label;
                let condition = self.expr(&source.cond);
                let body = self.statements(&source.body);
                quote!(#(#attrs)* #label loop { #first if #condition { #body } else { break } })
            }),
            _ => None,
        }
    }
}

impl<'p> Rewrite<'p> for Printer<'p, '_> {
    fn tree(&self) -> &Tree<'p> {
        &self.tree
    }

    fn replace_expr(&self, expr: &'p Expr) -> Option<TokenStream> {
        let Some(wraps) = self.edits.wraps.get(&from_ref(expr)) else {
            return self.changed(expr);
        };
        let inner = self.changed(expr).unwrap_or_else(|| self.inside(expr));
        Some(wraps.iter().fold(inner, |inner, wrap| wrap(inner)))
    }

    fn replace_statement(&self, statement: &'p Stmt) -> Option<TokenStream> {
        let call = match statement {
            Stmt::Macro(syn::StmtMacro {
                attrs,
                mac,
                semi_token,
            }) => (self.call(mac)).map(|call| quote!(#(#attrs)* #call #semi_token)),
            _ => None,
        };
        let before = self.edits.before.get(&from_ref(statement));
        (before.is_some() || call.is_some()).then(|| {
            let replacement = call.unwrap_or_else(|| self.inside_statement(statement));
            quote!(#before #replacement)
        })
    }
}
