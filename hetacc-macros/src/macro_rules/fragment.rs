//! How many tokens a fragment such as `$e:expr` takes.

use proc_macro2::{Delimiter, TokenStream};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};

use super::token::{self, Token};

/// Expansion stops. rustc too tries no other rule once a fragment has begun and does not parse.
pub(super) struct Stuck;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Block,
    Expr,
    Expr2021,
    Ident,
    Item,
    Lifetime,
    Literal,
    Meta,
    Pat,
    PatParam,
    Path,
    Stmt,
    Tt,
    Ty,
    Vis,
}

const EXPR_STARTS: &str = "! - * | || & && .. ... ..= < << :: # async box break continue crate do \
    false for if loop match move return self Self static super true try unsafe while yield $crate";
const TYPE_STARTS: &str =
    "! * & && ? < << :: _ crate dyn extern fn for impl self Self super typeof unsafe $crate";
const PATTERN_STARTS: &str = "& && - .. ... ..= :: < <<";

impl Kind {
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name {
            "block" => Self::Block,
            "expr" => Self::Expr,
            "expr_2021" => Self::Expr2021,
            "ident" => Self::Ident,
            "item" => Self::Item,
            "lifetime" => Self::Lifetime,
            "literal" => Self::Literal,
            "meta" => Self::Meta,
            "pat" => Self::Pat,
            "pat_param" => Self::PatParam,
            "path" => Self::Path,
            "stmt" => Self::Stmt,
            "tt" => Self::Tt,
            "ty" => Self::Ty,
            "vis" => Self::Vis,
            _ => return None,
        })
    }

    /// Whether another macro sees the fragment as one piece, and not as its tokens.
    pub(super) fn is_opaque(self) -> bool {
        !matches!(self, Self::Ident | Self::Lifetime | Self::Tt)
    }

    /// Whether rustc might not start this fragment at `first`, for a reason that tokens do not
    /// show: the kind of a fragment that was passed on, or the edition.
    pub(super) fn is_doubtful_at(self, first: &Token) -> bool {
        self.is_opaque() && first.inside(Delimiter::None).is_some()
            || self == Self::Expr && first.is_any("_ const")
    }

    /// The length of the fragment that `tokens` start with, or `None` if none starts there.
    pub(super) fn length(self, tokens: &[Token]) -> Result<Option<usize>, Stuck> {
        let Some(first) = tokens.first() else {
            return Ok(None);
        };
        let starts = match first.inside(Delimiter::None) {
            // The parentheses may be the user's, or those that keep a negative literal together.
            Some([only])
                if self == Self::Literal && only.inside(Delimiter::Parenthesis).is_some() =>
            {
                return Err(Stuck);
            }
            Some(inner) if self.is_opaque() => {
                self == Self::Vis || self.parsed_length(inner) == Some(inner.len())
            }
            _ => self.starts_at(first),
        };
        match (starts, self.is_opaque()) {
            (false, _) => Ok(None),
            (true, false) => Ok(Some(1)),
            (true, true) => self.parsed_length(tokens).map(Some).ok_or(Stuck),
        }
    }

    fn starts_at(self, first: &Token) -> bool {
        let word = matches!(first, Token::Ident(_));
        let literal = matches!(first, Token::Literal(_));
        let lifetime = matches!(first, Token::Lifetime(_));
        let braces = first.inside(Delimiter::Brace).is_some();
        let brackets = matches!(first, Token::Group(..)) && !braces;
        match self {
            Self::Item | Self::Stmt | Self::Tt => true,
            Self::Block => braces,
            Self::Ident => word && !first.is("_"),
            Self::Lifetime => lifetime,
            Self::Literal => literal || first.is_any("- true false"),
            Self::Meta | Self::Path => word || first.is("::"),
            Self::Expr => first.is_any("_ const") || Self::Expr2021.starts_at(first),
            Self::Expr2021 => {
                first.is_name()
                    || literal
                    || lifetime
                    || braces
                    || brackets
                    || first.is_any(EXPR_STARTS)
            }
            Self::Pat => first.is("|") || Self::PatParam.starts_at(first),
            Self::PatParam => word || literal || brackets || first.is_any(PATTERN_STARTS),
            Self::Ty => first.is_name() || lifetime || brackets || first.is_any(TYPE_STARTS),
            Self::Vis => word || first.is(",") || Self::Ty.starts_at(first),
        }
    }

    fn parsed_length(self, tokens: &[Token]) -> Option<usize> {
        let rest =
            |input: ParseStream<'_>| self.skip(input).and_then(|()| input.parse::<TokenStream>());
        let rest = rest.parse2(token::stream(tokens)).ok()?;
        let (mut length, mut left) = (tokens.len(), rest.clone().into_iter().count());
        while left > 0 {
            length = length.checked_sub(1)?;
            left = left.checked_sub(tokens[length].to_token_stream().into_iter().count())?;
        }
        // syn can stop inside an invisible group, where rustc cannot.
        (token::stream(&tokens[length..]).to_string() == rest.to_string()).then_some(length)
    }

    fn skip(self, input: ParseStream<'_>) -> syn::Result<()> {
        match self {
            Self::Block => input.parse::<syn::Block>().map(drop),
            Self::Expr | Self::Expr2021 => input.parse::<syn::Expr>().map(drop),
            Self::Item => input.parse::<syn::Item>().map(drop),
            Self::Literal => input.parse::<syn::Lit>().map(drop),
            Self::Meta => input.parse::<syn::Meta>().map(drop),
            Self::Pat => syn::Pat::parse_multi_with_leading_vert(input).map(drop),
            Self::PatParam => syn::Pat::parse_single(input).map(drop),
            Self::Path => input.parse::<syn::Path>().map(drop),
            Self::Stmt => skip_statement(input),
            Self::Ty => input.parse::<syn::Type>().map(drop),
            Self::Vis => input.parse::<syn::Visibility>().map(drop),
            Self::Ident | Self::Lifetime | Self::Tt => {
                Err(input.error("one token needs no parser"))
            }
        }
    }
}

/// Unlike [`syn::Stmt`], the fragment stops before the semicolon.
fn skip_statement(input: ParseStream<'_>) -> syn::Result<()> {
    if input
        .fork()
        .parse()
        .is_ok_and(|item| !matches!(item, syn::Item::Macro(_)))
    {
        return input.parse::<syn::Item>().map(drop);
    }
    input.call(syn::Attribute::parse_outer)?;
    if input.parse::<Option<syn::Token![let]>>()?.is_none() {
        return syn::Expr::parse_with_earlier_boundary_rule(input).map(drop);
    }
    syn::Pat::parse_single(input)?;
    if input.parse::<Option<syn::Token![:]>>()?.is_some() {
        input.parse::<syn::Type>()?;
    }
    if input.parse::<Option<syn::Token![=]>>()?.is_some() {
        input.parse::<syn::Expr>()?;
    }
    if input.parse::<Option<syn::Token![else]>>()?.is_some() {
        input.parse::<syn::Block>()?;
    }
    Ok(())
}
