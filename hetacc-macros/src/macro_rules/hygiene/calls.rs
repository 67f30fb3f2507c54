//! Names in the arguments of the macros that a definition calls.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprLit, Lit};

use super::Resolver;
use crate::macro_rules::names;
use crate::macro_rules::token::{self, Token};

type Arguments = Punctuated<Expr, syn::Token![,]>;

/// A name next to one of these is an operand, so no macro is likely to bind it.
const ARITHMETIC: &str = "+ - * / % ^ << >> == != < <= > >= && .. ..= . as";

impl Resolver<'_> {
    /// `None` if the call might change what a name refers to.
    pub(super) fn call(&mut self, call: &mut syn::Macro) -> Option<()> {
        let name = call.path.segments.last()?.ident.to_string();
        call.tokens = if ["cfg", "concat", "stringify"].contains(&name.as_str()) {
            plain(call.tokens.clone())
        } else if let Some(position) = format_position(&name)
            && let Ok(arguments) = call.parse_body_with(Arguments::parse_terminated)
        {
            self.formatting(arguments, position)
        } else {
            token::stream(&self.tokens(&token::read(call.tokens.clone())?)?)
        };
        Some(())
    }

    /// Expressions, then a format string at `position`, then its arguments.
    fn formatting(&mut self, mut arguments: Arguments, position: usize) -> TokenStream {
        let mut named: Vec<Ident> = Vec::new();
        for (at, argument) in arguments.iter_mut().enumerate().rev() {
            while let Expr::Group(group) = argument {
                *argument = (*group.expr).clone();
            }
            match argument {
                Expr::Assign(assign) if at > position => {
                    if let Expr::Path(name) = &mut *assign.left {
                        self.visit_path_mut(&mut name.path);
                        named.extend(name.path.get_ident().cloned());
                    }
                    self.visit_expr_mut(&mut assign.right);
                }
                Expr::Lit(ExprLit { lit, .. })
                    if at == position
                        && let Lit::Str(text) = lit.clone() =>
                {
                    *lit = Lit::new(names::map_placeholders(&text.token(), |name| {
                        let plain = names::plain(name);
                        if named.contains(&plain) {
                            plain
                        } else {
                            self.value(name)
                        }
                    }));
                }
                _ => self.visit_expr_mut(argument),
            }
        }
        arguments.into_token_stream()
    }

    /// Any name may be a variable unless its neighbours say otherwise. Where it turns out to be
    /// none, expanding the call takes the suffix off.
    fn tokens(&mut self, tokens: &[Token]) -> Option<Vec<Token>> {
        let mut resolved = tokens.to_vec();
        for (at, token) in resolved.iter_mut().enumerate() {
            let before = |list| at > 0 && tokens[at - 1].is_any(list);
            let after = |list| tokens.get(at + 1).is_some_and(|next| next.is_any(list));
            match token {
                Token::Ident(name) if before(". ::") || after(":: !") => *name = names::plain(name),
                Token::Ident(name) => {
                    let is_applied = tokens.get(at + 1).is_some_and(|next| {
                        next.inside(Delimiter::Parenthesis)
                            .or(next.inside(Delimiter::Bracket))
                            .is_some()
                    });
                    // If the callee binds this name, it would capture the caller's.
                    if self.is_unbound(name)
                        && names::is_lower_case(name)
                        && !(is_applied || before(ARITHMETIC) || after(ARITHMETIC))
                        && mentions(self.arguments, &self.suffix.remove(name))
                    {
                        return None;
                    }
                    *name = self.value(name);
                }
                Token::Lifetime(label) => self.jump(label),
                Token::Literal(text) => {
                    *text = names::map_placeholders(text, |name| self.value(name))
                }
                Token::Group(group, inner) => {
                    *token = token::group(group.delimiter(), group.span(), self.tokens(inner)?)
                }
                Token::Operator(..) => {}
            }
        }
        Some(resolved)
    }
}

fn format_position(name: &str) -> Option<usize> {
    match name.trim_start_matches("debug_") {
        "eprint" | "eprintln" | "format" | "format_args" | "panic" | "print" | "println"
        | "todo" | "unimplemented" | "unreachable" => Some(0),
        "assert" | "write" | "writeln" => Some(1),
        "assert_eq" | "assert_ne" => Some(2),
        _ => None,
    }
}

fn mentions(tokens: &[Token], name: &Ident) -> bool {
    tokens.iter().any(|token| match token {
        Token::Ident(ident) => ident == name,
        Token::Group(_, inner) => mentions(inner, name),
        _ => false,
    })
}

/// The tokens without any suffix.
pub(super) fn plain(tokens: TokenStream) -> TokenStream {
    let plain_tree = |tree| match tree {
        TokenTree::Ident(name) => names::plain(&name).into(),
        TokenTree::Literal(text) => names::map_placeholders(&text, names::plain).into(),
        TokenTree::Group(group) => {
            let mut inner = Group::new(group.delimiter(), plain(group.stream()));
            inner.set_span(group.span());
            inner.into()
        }
        TokenTree::Punct(_) => tree,
    };
    tokens.into_iter().map(plain_tree).collect()
}
