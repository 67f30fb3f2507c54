//! Fills a rule's template in. Every name from the template gets the expansion's suffix.

use proc_macro2::{Delimiter, Span, TokenStream};
use syn::Expr;

use super::fragment::Kind;
use super::matcher::{Binding, Bindings};
use super::names::{self, Suffix};
use super::pattern::{Pattern, Repetition};
use super::token::{self, MAX_TOKENS, Token};

/// `span` gives the span for each of the template's own tokens.
pub(super) fn transcribe(
    template: &[Pattern],
    bindings: &Bindings<'_>,
    suffix: &Suffix,
    span: &dyn Fn(Span) -> Span,
) -> Option<TokenStream> {
    let mut transcriber = Transcriber {
        bindings,
        suffix,
        span,
        rounds: Vec::new(),
        room: MAX_TOKENS,
    };
    Some(token::stream(&transcriber.delimited(template, false)?))
}

struct Transcriber<'a> {
    bindings: &'a Bindings<'a>,
    suffix: &'a Suffix,
    span: &'a dyn Fn(Span) -> Span,
    rounds: Vec<usize>,
    room: usize,
}

/// The contents of one pair of delimiters.
struct Output {
    /// An invisible group comes with its kind, if that is known.
    pieces: Vec<(Token, Option<Kind>)>,
    /// Whether this lies in the arguments of another macro.
    in_call: bool,
}

impl Transcriber<'_> {
    fn delimited(&mut self, patterns: &[Pattern], in_call: bool) -> Option<Vec<Token>> {
        let mut output = Output {
            pieces: Vec::new(),
            in_call,
        };
        self.sequence(patterns, &mut output)?;
        output.finish()
    }

    fn sequence(&mut self, patterns: &[Pattern], output: &mut Output) -> Option<()> {
        for (at, pattern) in patterns.iter().enumerate() {
            self.room = self.room.checked_sub(1)?;
            match pattern {
                Pattern::Token(token) => {
                    let raw_borrow = match patterns.get(at + 1) {
                        Some(Pattern::Token(next)) => token.is("raw") && next.is_any("const mut"),
                        _ => false,
                    };
                    output.pieces.push((self.own(token, raw_borrow), None));
                }
                Pattern::Group(delimiter, span, inner) => {
                    let inner =
                        self.delimited(inner, output.in_call || output.ends_in_macro_name())?;
                    output
                        .pieces
                        .push((token::group(*delimiter, (self.span)(*span), inner), None));
                }
                Pattern::Variable(name, _) => self.fragment(name, output)?,
                Pattern::Repetition(repetition) => self.repeat(repetition, output)?,
            }
        }
        Some(())
    }

    fn own(&self, token: &Token, is_keyword_here: bool) -> Token {
        let name = |ident: &syn::Ident| {
            let stays = is_keyword_here || names::is_keyword(ident);
            let mut ident = if stays {
                ident.clone()
            } else {
                self.suffix.add(ident)
            };
            ident.set_span((self.span)(ident.span()));
            ident
        };
        match token {
            Token::Ident(ident) => Token::Ident(name(ident)),
            Token::Lifetime(lifetime) => Token::Lifetime(syn::Lifetime {
                apostrophe: (self.span)(lifetime.apostrophe),
                ident: name(&lifetime.ident),
            }),
            Token::Literal(literal) => {
                let mut literal = names::map_placeholders(literal, |name| self.suffix.add(name));
                literal.set_span((self.span)(literal.span()));
                Token::Literal(literal)
            }
            Token::Operator(text, spans) => {
                Token::Operator(text.clone(), spans.iter().copied().map(self.span).collect())
            }
            Token::Group(..) => token.clone(),
        }
    }

    /// A variable from fewer repetitions than are open is the same in each round of the others.
    fn binding(&self, name: &str) -> Option<Binding<'_>> {
        let mut prefixes = (0..=self.rounds.len())
            .rev()
            .map(|depth| self.rounds[..depth].to_vec());
        prefixes.find_map(|rounds| self.bindings.get(&(name, rounds)).copied())
    }

    fn fragment(&mut self, name: &str, output: &mut Output) -> Option<()> {
        let Binding::Fragment(kind, tokens) = self.binding(name)? else {
            return None;
        };
        let size = token::count(tokens);
        output.pieces.push(match tokens {
            [only] if !kind.is_opaque() => (only.clone(), None),
            [only] if only.inside(Delimiter::None).is_some() => (only.clone(), Some(kind)),
            _ => (
                token::group(Delimiter::None, Span::mixed_site(), tokens.to_vec()),
                Some(kind),
            ),
        });
        self.room = self.room.checked_sub(size)?;
        Some(())
    }

    fn repeat(&mut self, repetition: &Repetition, output: &mut Output) -> Option<()> {
        let mut counts =
            repetition
                .variables
                .iter()
                .filter_map(|name| match self.binding(name)? {
                    Binding::Repeated(count) => Some(count),
                    Binding::Fragment(..) => None,
                });
        let count = counts
            .next()
            .filter(|&count| counts.all(|other| other == count))?;
        for round in 0..count {
            if let Some(separator) = repetition.separator.as_ref().filter(|_| round > 0) {
                output.pieces.push((self.own(separator, false), None));
            }
            self.rounds.push(round);
            self.sequence(&repetition.body, output)?;
            self.rounds.pop();
        }
        Some(())
    }
}

impl Output {
    fn ends_in_macro_name(&self) -> bool {
        let [.., (name, kind), (bang, _)] = &self.pieces[..] else {
            return false;
        };
        bang.is("!") && (name.is_name() || *kind == Some(Kind::Path))
    }

    /// Makes each invisible group mean the same without its delimiters, which printing loses.
    fn finish(self) -> Option<Vec<Token>> {
        let mut tokens: Vec<Token> = Vec::new();
        for (at, (piece, kind)) in self.pieces.iter().enumerate() {
            let next = self.pieces.get(at + 1).map(|next| &next.0);
            let Some(inner) = piece.inside(Delimiter::None) else {
                tokens.push(piece.clone());
                continue;
            };
            let is_let = inner.first().is_some_and(|first| first.is("let"));
            match kind {
                Some(Kind::Vis) if !self.in_call => tokens.extend_from_slice(inner),
                Some(Kind::Stmt) if !self.in_call => {
                    tokens.extend_from_slice(inner);
                    if next.map_or(is_let, |next| !next.is(";")) {
                        tokens.push(Token::Operator(";".into(), vec![Span::mixed_site()]));
                    }
                }
                // syn would take a statement that came as a `tt` for a condition.
                _ if is_let && !self.in_call => return None,
                None | Some(Kind::Expr | Kind::Expr2021 | Kind::Literal | Kind::Pat)
                    if needs_parentheses(tokens.last(), inner, next) =>
                {
                    // A span from a macro keeps the lint about needless parentheses quiet.
                    let span =
                        Span::mixed_site().located_at(syn::spanned::Spanned::span(&inner[0]));
                    let parenthesised = token::group(Delimiter::Parenthesis, span, inner.to_vec());
                    tokens.push(token::group(Delimiter::None, span, vec![parenthesised]));
                }
                _ => tokens.push(piece.clone()),
            }
        }
        Some(tokens)
    }
}

fn needs_parentheses(before: Option<&Token>, inner: &[Token], after: Option<&Token>) -> bool {
    if before.is_none_or(|token| token.is_any(", ; = =>"))
        && after.is_none_or(|token| token.is_any(", ; =>"))
    {
        return false;
    }
    match syn::parse2(token::stream(inner)) {
        // Otherwise calling a field would call the method of that name.
        Ok(Expr::Field(_)) => {
            after.is_some_and(|token| token.inside(Delimiter::Parenthesis).is_some())
        }
        Ok(Expr::Lit(_)) => inner[0].is("-"),
        Ok(
            Expr::Array(_)
            | Expr::Block(_)
            | Expr::Call(_)
            | Expr::Index(_)
            | Expr::Let(_)
            | Expr::Macro(_)
            | Expr::MethodCall(_)
            | Expr::Paren(_)
            | Expr::Path(_)
            | Expr::Repeat(_)
            | Expr::Tuple(_),
        )
        | Err(_) => false,
        Ok(_) => true,
    }
}
