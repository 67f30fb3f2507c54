//! Tokens as `macro_rules!` counts them, where `+=` and `'a` are one each.

use proc_macro2::{Delimiter, Group, Ident, Literal, Punct, Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, TokenStreamExt};

use super::names;

/// Larger input is not expanded, which also ends a macro that grows without limit.
pub(super) const MAX_TOKENS: usize = 50_000;
const MAX_NESTING: usize = 64;

const OPERATORS: [&str; 25] = [
    "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=",
    "<<=", ">>=", "..", "...", "..=", "::", "->", "<-", "=>",
];

#[derive(Clone)]
pub(super) enum Token {
    Ident(Ident),
    Literal(Literal),
    Lifetime(syn::Lifetime),
    /// Its text, and the span of each character.
    Operator(String, Vec<Span>),
    /// The group as it came, and its tokens.
    Group(Group, Vec<Token>),
}

/// `None` if the stream is too large.
pub(super) fn read(stream: TokenStream) -> Option<Vec<Token>> {
    read_nested(stream, 0, &mut { MAX_TOKENS })
}

fn read_nested(stream: TokenStream, depth: usize, room: &mut usize) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    let mut joint = false;
    for tree in stream {
        *room = room.checked_sub(1).filter(|_| depth <= MAX_NESTING)?;
        let follows = std::mem::replace(
            &mut joint,
            matches!(&tree, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint),
        );
        let token = match (tree, tokens.last_mut()) {
            (TokenTree::Punct(punct), Some(Token::Operator(text, spans)))
                if follows && OPERATORS.contains(&format!("{text}{punct}").as_str()) =>
            {
                text.push(punct.as_char());
                spans.push(punct.span());
                continue;
            }
            (TokenTree::Ident(ident), Some(Token::Operator(text, spans))) if text == "'" => {
                let apostrophe = spans[0];
                tokens.pop();
                Token::Lifetime(syn::Lifetime { apostrophe, ident })
            }
            (TokenTree::Punct(punct), _) => Token::Operator(punct.to_string(), vec![punct.span()]),
            (TokenTree::Ident(ident), _) => Token::Ident(ident),
            (TokenTree::Literal(literal), _) => Token::Literal(literal),
            (TokenTree::Group(group), _) => {
                let inner = read_nested(group.stream(), depth + 1, room)?;
                match (group.delimiter(), &inner[..]) {
                    // rustc hands a lifetime to a procedural macro in a group, but matches it bare.
                    (Delimiter::None, [lifetime @ Token::Lifetime(_)]) => lifetime.clone(),
                    _ => Token::Group(group, inner),
                }
            }
        };
        tokens.push(token);
    }
    Some(tokens)
}

pub(super) fn stream(tokens: &[Token]) -> TokenStream {
    quote::quote!(#(#tokens)*)
}

pub(super) fn group(delimiter: Delimiter, span: Span, tokens: Vec<Token>) -> Token {
    let mut group = Group::new(delimiter, stream(&tokens));
    group.set_span(span);
    Token::Group(group, tokens)
}

/// How many tokens there are, at any depth.
pub(super) fn count(tokens: &[Token]) -> usize {
    let inside = |token: &Token| {
        if let Token::Group(_, inner) = token {
            count(inner)
        } else {
            0
        }
    };
    tokens.len() + tokens.iter().map(inside).sum::<usize>()
}

impl Token {
    /// Whether it is this operator or word.
    pub(super) fn is(&self, text: &str) -> bool {
        match self {
            Self::Operator(operator, _) => operator == text,
            Self::Ident(ident) => ident == text,
            _ => false,
        }
    }

    /// Whether it is one of the operators or words that spaces separate in `list`.
    pub(super) fn is_any(&self, list: &str) -> bool {
        list.split(' ').any(|text| self.is(text))
    }

    /// Whether it is an identifier and no keyword.
    pub(super) fn is_name(&self) -> bool {
        matches!(self, Self::Ident(ident) if !names::is_keyword(ident))
    }

    pub(super) fn inside(&self, delimiter: Delimiter) -> Option<&[Token]> {
        match self {
            Self::Group(group, inner) if group.delimiter() == delimiter => Some(inner),
            _ => None,
        }
    }

    /// Matching ignores hygiene, and so the suffixes of earlier expansions.
    pub(super) fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ident(a), Self::Ident(b)) => names::plain(a) == names::plain(b),
            (Self::Lifetime(a), Self::Lifetime(b)) => {
                names::plain(&a.ident) == names::plain(&b.ident)
            }
            (Self::Literal(a), Self::Literal(b)) => a.to_string() == b.to_string(),
            (Self::Operator(a, _), Self::Operator(b, _)) => a == b,
            _ => false,
        }
    }
}

impl ToTokens for Token {
    fn to_tokens(&self, stream: &mut TokenStream) {
        match self {
            Self::Ident(ident) => ident.to_tokens(stream),
            Self::Literal(literal) => literal.to_tokens(stream),
            Self::Lifetime(lifetime) => lifetime.to_tokens(stream),
            Self::Group(group, _) => group.to_tokens(stream),
            Self::Operator(text, spans) => {
                for (at, (character, &span)) in text.chars().zip(spans).enumerate() {
                    let spacing = if at + 1 < text.len() {
                        Spacing::Joint
                    } else {
                        Spacing::Alone
                    };
                    let mut punct = Punct::new(character, spacing);
                    punct.set_span(span);
                    stream.append(punct);
                }
            }
        }
    }
}
