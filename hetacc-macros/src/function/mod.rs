//! What the attribute is on.

pub(crate) mod adapters;
mod checks;
mod jumps;
mod lowering;
mod marks;
mod resumption;
mod search;

pub(crate) use checks::check;
pub(crate) use marks::{Marked, Marks};
pub(crate) use resumption::{Resumption, can_be_outlined};
pub(crate) use search::{Choice, Choices, ITSELF, Search, Verdict, is_caller};

use crate::chains::Chains;
use crate::clauses::Clauses;
use crate::edits::Edits;
use crate::errors::Errors;
use crate::syntax::{self, Rewrite, is_mark};
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ImplItemFn, Stmt};

/// A marked function, or a marked loop or region as a function's only statement.
pub(crate) struct Function {
    /// Everything before the body. `None` for a loop.
    pub(crate) head: Option<ImplItemFn>,
    pub(crate) block: Block,
    pub(crate) clauses: Clauses,
    /// Tells it from the crate's other marked functions, in every pass.
    pub(crate) key: String,
    /// Unless marks or clauses say which loops are meant.
    pub(crate) search: Option<Search>,
    pub(crate) chains: Chains,
}

/// Why the attribute's item is no [`Function`].
pub(crate) enum Unparsed {
    Misplaced(syn::Error),
    /// It is a function, which rustc has parsed and `syn` cannot.
    NewSyntax(syn::Error),
}

impl Unparsed {
    fn of(item: TokenStream) -> Unparsed {
        let tokens: Vec<_> = item.clone().into_iter().collect();
        let has_body = matches!(tokens.last(), Some(TokenTree::Group(last)) if last.delimiter() == Delimiter::Brace);
        let is_function = tokens
            .iter()
            .any(|token| matches!(token, TokenTree::Ident(word) if word == "fn"));
        match syn::parse2::<ImplItemFn>(item) {
            Err(error) if is_function && has_body => Unparsed::NewSyntax(syn::Error::new(
                error.span(),
                format!("hetacc does not know this syntax ({error})"),
            )),
            _ => Unparsed::Misplaced(syn::Error::new_spanned(
                tokens
                    .iter()
                    .find(|token| matches!(token, TokenTree::Ident(_))),
                "`#[offload]` goes on a function with a body, or on a `for` loop\nhelp: move it there",
            )),
        }
    }
}

impl Function {
    pub(crate) fn parse(
        clause_tokens: TokenStream,
        item: TokenStream,
        errors: &mut Errors,
    ) -> Result<Function, Unparsed> {
        let [clause_tokens, item] = [clause_tokens, item].map(syntax::canonically);
        let (head, mut block) = if let Ok(mut head) = syn::parse2::<ImplItemFn>(item.clone()) {
            let stmts = std::mem::take(&mut head.block.stmts);
            let brace_token = head.block.brace_token;
            (Some(head), Block { brace_token, stmts })
        } else if let Ok(
            statement @ Stmt::Expr(
                Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) | Expr::Block(_),
                _,
            ),
        ) = syn::parse2(item.clone())
        {
            (
                None,
                Block {
                    brace_token: Default::default(),
                    stmts: vec![statement],
                },
            )
        } else {
            return Err(Unparsed::of(item));
        };
        syntax::Ungroup.visit_block_mut(&mut block);
        marks::Enclose.visit_block_mut(&mut block);
        let mut function = Function {
            head,
            block,
            clauses: Clauses::default(),
            key: String::new(),
            search: None,
            chains: Chains::default(),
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
        function.key = format!("{:016x}", hash((text, site.file(), site.start())));
        Ok(function)
    }

    /// Its key as a number.
    pub(crate) fn number(&self) -> u64 {
        u64::from_str_radix(&self.key, 16).expect("it was printed so")
    }

    /// What a message about all of it points at.
    pub(crate) fn name_span(&self) -> Span {
        self.head
            .as_ref()
            .map_or_else(Span::call_site, |head| head.sig.ident.span())
    }

    pub(crate) fn name(&self) -> String {
        self.head
            .as_ref()
            .map_or_else(|| String::from("loop"), |head| head.sig.ident.to_string())
    }

    /// The file and the lines of its own tokens. A macro may have put its attribute on it from elsewhere.
    pub(crate) fn extent(&self) -> (String, RangeInclusive<usize>) {
        let [first, last] = match &self.head {
            Some(head) => [head.sig.fn_token.span, self.block.brace_token.span.close()],
            None => {
                let tokens = Vec::from_iter(self.block.stmts[0].to_token_stream());
                [0, tokens.len() - 1].map(|at| tokens[at].span())
            }
        };
        let start = if first.file() == last.file() {
            first
        } else {
            self.block.brace_token.span.open()
        };
        (
            last.file(),
            start.start().line.min(last.start().line)..=last.end().line,
        )
    }

    /// The function with these edits, and no marks left.
    pub(crate) fn with(&self, edits: &Edits<'_>) -> TokenStream {
        let [traits, first] = [&self.chains.producers.traits, &edits.first];
        let first = quote!(#traits #first);
        let statements = edits.printer(&self.block).statements(&self.block);
        let Some(head) = &self.head else {
            return quote!({ #first #statements });
        };
        let stays = |attribute: &&syn::Attribute| {
            !(edits.is_entered && attribute.path().is_ident("inline"))
        };
        let entered = edits.is_entered.then(|| quote!(#[inline(never)]));
        let (inner, outer): (Vec<_>, Vec<_>) = head
            .attrs
            .iter()
            .filter(stays)
            .partition(|attribute| matches!(attribute.style, syn::AttrStyle::Inner(_)));
        let ImplItemFn {
            vis,
            modifiers: syn::FnModifiers { defaultness, .. },
            sig,
            ..
        } = head;
        // Indexing by the loop's variable is the plainest way to write a kernel.
        let mut tokens = quote!(#(#outer)* #entered #[allow(clippy::needless_range_loop,
            clippy::manual_memcpy, clippy::manual_slice_fill)] #vis #defaultness #sig);
        self.block.brace_token.surround(&mut tokens, |body| {
            body.extend(quote!(#(#inner)* #first #statements))
        });
        tokens
    }
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = nvptx_builder::Digest::default();
    value.hash(&mut hasher);
    hasher.finish()
}
