//! The two sides of a rule, with their variables and repetitions picked out.

use proc_macro2::{Delimiter, Ident, Span};

use super::fragment::Kind;
use super::token::Token;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Matcher,
    Template,
}

pub(super) enum Pattern {
    Token(Token),
    Group(Delimiter, Span, Vec<Pattern>),
    /// Only a matcher gives the kind.
    Variable(String, Option<Kind>),
    Repetition(Repetition),
}

pub(super) struct Repetition {
    pub(super) body: Vec<Pattern>,
    pub(super) separator: Option<Token>,
    pub(super) least: usize,
    pub(super) most: usize,
    /// The variables in the body, at any depth.
    pub(super) variables: Vec<String>,
}

pub(super) fn parse(mut tokens: &[Token], side: Side) -> Option<Vec<Pattern>> {
    let mut patterns = Vec::new();
    while let Some(token) = tokens.split_off_first() {
        patterns.push(match token {
            Token::Group(group, inner) => {
                Pattern::Group(group.delimiter(), group.span(), parse(inner, side)?)
            }
            _ if token.is("$") => after_dollar(&mut tokens, side)?,
            _ => Pattern::Token(token.clone()),
        });
    }
    Some(patterns)
}

fn after_dollar(tokens: &mut &[Token], side: Side) -> Option<Pattern> {
    Some(match tokens.split_off_first()? {
        Token::Ident(name) if name == "crate" => {
            Pattern::Token(Token::Ident(Ident::new("crate", name.span())))
        }
        Token::Ident(name) if side == Side::Template => Pattern::Variable(name.to_string(), None),
        Token::Ident(name) => match tokens.split_off(..2)? {
            [colon, Token::Ident(kind)] if colon.is(":") => {
                Pattern::Variable(name.to_string(), Some(Kind::named(&kind.to_string())?))
            }
            _ => return None,
        },
        group => {
            let body = parse(group.inside(Delimiter::Parenthesis)?, side)?;
            let has_separator = !tokens.first()?.is_any("* + ?");
            let separator = if has_separator {
                tokens.split_off_first().cloned()
            } else {
                None
            };
            let operator = tokens
                .split_off_first()
                .filter(|token| token.is_any("* + ?"))?;
            Pattern::Repetition(Repetition {
                variables: variables(&body),
                body,
                separator,
                least: usize::from(operator.is("+")),
                most: if operator.is("?") { 1 } else { usize::MAX },
            })
        }
    })
}

fn variables(patterns: &[Pattern]) -> Vec<String> {
    let of = |pattern: &Pattern| match pattern {
        Pattern::Token(_) => Vec::new(),
        Pattern::Group(_, _, inner) => variables(inner),
        Pattern::Variable(name, _) => vec![name.clone()],
        Pattern::Repetition(repetition) => repetition.variables.clone(),
    };
    patterns.iter().flat_map(of).collect()
}
