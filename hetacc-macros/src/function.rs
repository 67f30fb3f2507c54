//! What the attribute is on, and the loops that it marks there.

use crate::clauses::{Clauses, is_mark};
use crate::errors::Errors;
use crate::syntax::{self, Declared, Rewrite, Tree};
use hetacc_mirror::{Enclosing, Index};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Block, Expr, ExprForLoop, ImplItemFn, Stmt};

/// A marked function, or a marked loop as a function's only statement.
pub(crate) struct Function {
    /// Everything before the body. `None` for a loop.
    pub(crate) head: Option<ImplItemFn>,
    pub(crate) block: Block,
    pub(crate) clauses: Clauses,
    /// Tells it from the crate's other marked functions, in every pass.
    pub(crate) key: String,
    /// Changes with its text, but not with its place.
    pub(crate) text_hash: u64,
}

/// A loop to offload.
pub(crate) struct Marked<'f> {
    pub(crate) expr: &'f Expr,
    pub(crate) source: &'f ExprForLoop,
    pub(crate) clauses: Clauses,
    /// What is in scope there, outermost first.
    pub(crate) scope: Vec<Declared<'f>>,
}

impl Function {
    pub(crate) fn parse(
        clause_tokens: TokenStream,
        item: TokenStream,
        errors: &mut Errors,
    ) -> Option<Function> {
        let (head, mut block) = if let Ok(mut head) = syn::parse2::<ImplItemFn>(item.clone()) {
            let stmts = std::mem::take(&mut head.block.stmts);
            let brace_token = head.block.brace_token;
            (Some(head), Block { brace_token, stmts })
        } else if let Ok(statement @ Stmt::Expr(Expr::ForLoop(_), _)) = syn::parse2(item.clone()) {
            (
                None,
                Block {
                    brace_token: Default::default(),
                    stmts: vec![statement],
                },
            )
        } else {
            let first = item
                .into_iter()
                .find(|token| matches!(token, proc_macro2::TokenTree::Ident(_)));
            errors.add(
                first,
                "`#[offload]` goes on a function with a body, or on a `for` loop",
                "move it there",
            );
            return None;
        };
        syntax::Ungroup.visit_block_mut(&mut block);
        let mut function = Function {
            head,
            block,
            clauses: Clauses::default(),
            key: String::new(),
            text_hash: 0,
        };
        let mut text = format!(
            "{} {clause_tokens} {}",
            function.name(),
            function.block.to_token_stream()
        );
        function.clauses.add(clause_tokens, errors);
        if let Some(head) = &mut function.head {
            for mark in head.attrs.extract_if(.., |attribute| is_mark(attribute)) {
                text += &mark.to_token_stream().to_string();
                if let syn::Meta::List(list) = mark.meta {
                    function.clauses.add(list.tokens, errors);
                }
            }
            text += &head.sig.to_token_stream().to_string();
        }
        let site = Span::call_site();
        // The mirror spells some `cfg` options in capitals.
        function.key = format!(
            "{:016x}",
            hash((text.to_ascii_lowercase(), site.file(), site.start()))
        );
        function.text_hash = hash((&text, function.layout()));
        Some(function)
    }

    /// Where its tokens lie from its first line, which the places of its panics depend on.
    fn layout(&self) -> Vec<(usize, usize)> {
        let mut places = Vec::new();
        let first_line = Span::call_site().start().line;
        syntax::each_token(self.block.to_token_stream(), &mut |token| {
            let start = token.span().start();
            places.push((start.line.wrapping_sub(first_line), start.column));
        });
        places
    }

    pub(crate) fn name(&self) -> String {
        self.head
            .as_ref()
            .map_or_else(|| String::from("loop"), |head| head.sig.ident.to_string())
    }

    /// The `impl` and the function around the attribute.
    pub(crate) fn around(&self, index: &Index) -> Enclosing {
        let site = Span::call_site();
        let around = site
            .local_file()
            .and_then(|file| index.enclosing(&file, site.start().line, site.start().column + 1));
        // Inside a macro's definition, the source around the attribute is not what it expands in.
        let is_its_own = |around: &Enclosing| {
            self.head.is_none() || around.fn_name == self.name().trim_start_matches("r#")
        };
        around.filter(is_its_own).unwrap_or_default()
    }

    pub(crate) fn last_line(&self) -> usize {
        let brace = match &self.block.stmts[..] {
            [Stmt::Expr(Expr::ForLoop(source), _)] if self.head.is_none() => {
                source.body.brace_token
            }
            _ => self.block.brace_token,
        };
        brace
            .span
            .close()
            .end()
            .line
            .max(Span::call_site().start().line)
    }

    /// The marked loops, or every top-level loop where none is.
    pub(crate) fn loops(&self, errors: &mut Errors) -> Vec<Marked<'_>> {
        let (mut marked, mut top_level) = (Vec::new(), Vec::new());
        let is_top_level = |expr: &Expr| {
            let mut statements = self.block.stmts.iter();
            statements
                .any(|statement| matches!(statement, Stmt::Expr(top, _) if std::ptr::eq(top, expr)))
        };
        let signature = self.head.as_ref().map(|head| &head.sig);
        syntax::walk_scopes(signature, &self.block, &mut |expr, scope| {
            let Expr::ForLoop(source) = expr else {
                return true;
            };
            let own =
                Clauses::of(&source.attrs, errors).or(self.head.is_none().then(Clauses::default));
            let is_marked = own.is_some();
            if is_marked || is_top_level(expr) {
                let clauses = own.unwrap_or_default().inherit(&self.clauses);
                let found = Marked {
                    expr,
                    source,
                    clauses,
                    scope: scope.to_vec(),
                };
                if is_marked {
                    &mut marked
                } else {
                    &mut top_level
                }
                .push(found);
            }
            !is_marked
        });
        self.check_marks_are_on_loops(errors);
        let loops = if marked.is_empty() { top_level } else { marked };
        if let Some(head) = self
            .head
            .as_ref()
            .filter(|_| loops.is_empty() && errors.is_empty())
        {
            let help =
                "put a `for` loop directly in its body, or `#[offload]` on the loops to offload";
            errors.add(
                &head.sig.ident,
                "this function has no loop to offload",
                help,
            );
        }
        loops
    }

    fn check_marks_are_on_loops(&self, errors: &mut Errors) {
        struct Check<'e>(&'e mut Errors);

        impl<'a> syn::visit::Visit<'a> for Check<'_> {
            fn visit_item(&mut self, _: &'a syn::Item) {}

            fn visit_expr_for_loop(&mut self, source: &'a ExprForLoop) {
                self.visit_expr(&source.expr);
                self.visit_block(&source.body);
            }

            fn visit_attribute(&mut self, attribute: &'a Attribute) {
                let mut own = Errors::default();
                if Clauses::of(std::slice::from_ref(attribute), &mut own).is_some()
                    && own.is_empty()
                {
                    let help = "only `for` loops run in parallel: mark the `for` loops inside this";
                    own.add(attribute, "this mark is not on a `for` loop", help);
                }
                self.0.extend(own);
            }
        }

        syn::visit::Visit::visit_block(&mut Check(errors), &self.block);
    }

    /// The function with some of its loops replaced and no marks left, after `first`.
    pub(crate) fn with(
        &self,
        first: TokenStream,
        loops: HashMap<*const Expr, TokenStream>,
    ) -> TokenStream {
        let tree = Tree::new(&self.block);
        let statements = Replace { tree: &tree, loops }.statements(&self.block);
        let Some(head) = &self.head else {
            return quote!({ #first #statements });
        };
        let (inner, outer): (Vec<_>, Vec<_>) = head
            .attrs
            .iter()
            .partition(|attribute| matches!(attribute.style, syn::AttrStyle::Inner(_)));
        let ImplItemFn {
            vis,
            defaultness,
            sig,
            ..
        } = head;
        // Indexing by the loop's variable is the plainest way to write a kernel.
        let mut tokens = quote!(#(#outer)* #[allow(clippy::needless_range_loop,
            clippy::manual_memcpy)] #vis #defaultness #sig);
        self.block.brace_token.surround(&mut tokens, |body| {
            body.extend(quote!(#(#inner)* #first #statements))
        });
        tokens
    }
}

struct Replace<'t, 'a> {
    tree: &'t Tree<'a>,
    loops: HashMap<*const Expr, TokenStream>,
}

impl<'a> Rewrite<'a> for Replace<'_, 'a> {
    fn tree(&self) -> &Tree<'a> {
        self.tree
    }

    fn replace_expr(&self, expr: &'a Expr) -> Option<TokenStream> {
        self.loops.get(&std::ptr::from_ref(expr)).cloned()
    }
}

impl Marked<'_> {
    /// The loop as it is written, without marks, and with these parts of its header replaced.
    pub(crate) fn serial(&self, function: &Function, header: Option<TokenStream>) -> TokenStream {
        let tree = Tree::new(&function.block);
        let loops = header.map(|header| (std::ptr::from_ref(&*self.source.expr), header));
        Replace {
            tree: &tree,
            loops: loops.into_iter().collect(),
        }
        .inside(self.expr)
    }
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
