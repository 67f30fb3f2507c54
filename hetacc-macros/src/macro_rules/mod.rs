//! Expands the user's `macro_rules!` macros, so that the analysis sees the accesses in them.
//!
//! One call is expanded at a time. Calls in its result stay as they are, with their fragments in
//! invisible groups, as rustc would pass them on.

mod fragment;
mod hygiene;
mod matcher;
mod names;
mod pattern;
#[cfg(test)]
mod tests;
mod token;
mod transcribe;

use std::collections::BTreeSet;

use proc_macro2::Span;
use syn::parse::Parser;

use pattern::{Pattern, Side};
use token::Token;

/// The rules of one `macro_rules!` definition.
pub(crate) struct Rules {
    rules: Vec<Rule>,
}

struct Rule {
    matcher: Vec<Pattern>,
    template: Vec<Pattern>,
}

/// Where a definition comes from, which decides the hygiene of its own tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The marked function. Its tokens go on seeing the variables that they saw there.
    Local,
    /// A source file's text. Its tokens see none of the function's variables.
    Module,
}

/// What one call stands for.
pub(crate) struct Expansion {
    pub(crate) statements: Vec<syn::Stmt>,
    /// The definition's lower-case names that may be values, and are not variables that it binds.
    pub(crate) free: BTreeSet<String>,
}

impl Rules {
    /// `None` if the item is not a well-formed `macro_rules!`.
    pub(crate) fn parse(definition: &syn::ItemMacro) -> Option<Self> {
        if !definition.mac.path.is_ident("macro_rules") {
            return None;
        }
        let tokens = token::read(definition.mac.tokens.clone())?;
        let rule = |tokens: &[Token]| match tokens {
            [Token::Group(_, matcher), arrow, Token::Group(_, template)] if arrow.is("=>") => {
                Some(Rule {
                    matcher: pattern::parse(matcher, Side::Matcher)?,
                    template: pattern::parse(template, Side::Template)?,
                })
            }
            _ => None,
        };
        let rules = tokens
            .split(|token| token.is(";"))
            .filter(|tokens| !tokens.is_empty());
        Some(Self {
            rules: rules.map(rule).collect::<Option<_>>()?,
        })
    }

    /// `None` when no rule matches, or the result cannot be shown to mean what rustc's would.
    ///
    /// The variables and labels that the definition binds get a suffix made from `serial`, which
    /// must differ between the calls of one function.
    pub(crate) fn expand(
        &self,
        call: &syn::Macro,
        origin: Origin,
        serial: usize,
    ) -> Option<Expansion> {
        let arguments = token::read(call.tokens.clone())?;
        let (rule, bindings) = matcher::select(&self.rules, &arguments)?;
        let place = call.path.segments.last()?.ident.span();
        let span = |own: Span| match origin {
            Origin::Local => own.located_at(place),
            Origin::Module => Span::mixed_site().located_at(place),
        };
        let suffix = names::Suffix::new(serial);
        let tokens = transcribe::transcribe(&rule.template, &bindings, &suffix, &span)?;
        let statements = syn::Block::parse_within.parse2(tokens).ok()?;
        hygiene::resolve(statements, &suffix, &arguments)
    }
}
