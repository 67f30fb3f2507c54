//! What the macro calls in host code may do to its variables.

use crate::syntax::{self, Key, formatting, leading_arguments};
use proc_macro2::{Delimiter, Ident, Literal, TokenStream, TokenTree};
use std::collections::{BTreeSet, HashMap};
use std::ptr::from_ref;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Macro, Stmt};

/// The macros of the common crates for logs and errors, which format their arguments.
const REPORTING: [&str; 7] = ["error", "warn", "info", "debug", "trace", "bail", "anyhow"];
/// Others that are known to name only the variables that they are given.
const HYGIENIC: [&str; 17] = [
    "s",
    "array",
    "vec",
    "dbg",
    "matches",
    "cfg",
    "env",
    "line",
    "file",
    "column",
    "concat",
    "stringify",
    "module_path",
    "include_str",
    "include_bytes",
    "ensure",
    "json",
];

fn name_of(call: &Macro) -> String {
    let last = call.path.segments.last();
    last.map_or_else(String::new, |last| last.ident.to_string())
}

/// A function's macro calls that only format or repeat expressions, and the macros that it defines.
pub(crate) struct Formats {
    /// Each as a block with one call, which prints as the macro again.
    parsed: HashMap<*const Macro, Box<Block>>,
    /// The names and the rules.
    defined: Vec<(String, TokenStream)>,
    known: Vec<String>,
}

impl Formats {
    /// `of_crate` has the names of the crate's own macros.
    pub(crate) fn of(block: &Block, of_crate: &BTreeSet<String>) -> Formats {
        struct Finder<'i>(Formats, &'i BTreeSet<String>);

        impl Visit<'_> for Finder<'_> {
            fn visit_item(&mut self, item: &syn::Item) {
                if let syn::Item::Macro(syn::ItemMacro {
                    ident: Some(name),
                    mac,
                    ..
                }) = item
                {
                    self.0.defined.push((name.to_string(), mac.tokens.clone()));
                }
            }

            fn visit_macro(&mut self, call: &Macro) {
                let name = name_of(call);
                let is_own = self.0.defined.iter().any(|(known, _)| *known == name);
                if is_own || self.1.contains(&name) {
                    return self.0.known.push(name);
                }
                if let Some(parsed) = parse(call, &name) {
                    visit::visit_block(self, &parsed);
                    self.0.parsed.insert(call, parsed);
                }
            }
        }

        let (parsed, defined, known) = Default::default();
        let mut finder = Finder(
            Formats {
                parsed,
                defined,
                known,
            },
            of_crate,
        );
        finder.visit_block(block);
        finder.0
    }

    pub(super) fn parsed(&self, call: &Macro) -> Option<&Block> {
        self.parsed.get(&from_ref(call)).map(|block| &**block)
    }

    /// The expressions of one that is parsed.
    pub(super) fn arguments(&self, call: &Macro) -> Vec<&Expr> {
        match self.parsed(call).and_then(|parsed| parsed.stmts.last()) {
            Some(Stmt::Expr(Expr::Repeat(repeat), _)) => vec![&repeat.expr, &repeat.len],
            Some(Stmt::Expr(Expr::Call(call), _)) => {
                Vec::from_iter(call.args.iter().map(|argument| match argument {
                    Expr::Assign(named) if matches!(*named.left, Expr::Verbatim(_)) => &named.right,
                    other => other,
                }))
            }
            _ => Vec::new(),
        }
    }

    /// Whether it is no procedural macro, which could name any variable.
    pub(super) fn is_hygienic(&self, call: &Macro) -> bool {
        let name = name_of(call);
        self.known.contains(&name)
            || leading_arguments(&name).is_some()
            || HYGIENIC
                .iter()
                .chain(&REPORTING)
                .any(|known| *known == name)
    }

    pub(super) fn is_users(&self, call: &Macro) -> bool {
        self.known.contains(&name_of(call))
    }

    /// Whether it may declare variables for the statements after it.
    pub(super) fn may_declare(&self, call: &Macro) -> bool {
        self.is_users(call) || !self.is_hygienic(call)
    }

    /// The places that a marked loop's tokens may name, and whether it can name no others.
    pub(super) fn places_in_loop(
        &self,
        source: &syn::ExprForLoop,
    ) -> (Vec<(Ident, Key, bool)>, bool) {
        struct Finder<'f>(&'f Formats, Vec<(Ident, Key, bool)>, bool);
        impl Visit<'_> for Finder<'_> {
            fn visit_macro(&mut self, call: &Macro) {
                self.1.extend(self.0.places(call));
                self.2 &= self.0.is_hygienic(call);
            }
        }
        let header = &source.expr;
        let body = &source.body;
        let mut finder = Finder(self, places_in(&quote::quote!(#header #body)), true);
        finder.visit_expr_for_loop(source);
        (finder.1, finder.2)
    }

    /// The places that the call may name, each with whether it only asks for its length.
    pub(super) fn places(&self, call: &Macro) -> Vec<(Ident, Key, bool)> {
        let mut places = Vec::new();
        let is_foreign = !self.is_users(call);
        // A macro of the user's may do anything with its tokens, and call those defined here.
        find_places(call.tokens.clone(), is_foreign, &mut places);
        for (_, rules) in self.defined.iter().filter(|_| !is_foreign) {
            find_places(rules.clone(), false, &mut places);
        }
        places
    }
}

/// The same for code that is printed as it is written.
pub(super) fn places_in(code: &impl quote::ToTokens) -> Vec<(Ident, Key, bool)> {
    let mut places = Vec::new();
    find_places(code.to_token_stream(), true, &mut places);
    places
}

/// Those of these raw identifiers that a message may name, which it does without the `r#`.
pub(super) fn raw_places(call: &Macro, names: &BTreeSet<String>) -> Vec<(Ident, Key, bool)> {
    let mut places = Vec::new();
    syntax::each_token(call.tokens.clone(), &mut |token| {
        let TokenTree::Literal(message) = token else {
            return;
        };
        for word in placeholders(message) {
            if names.contains(&format!("r#{word}")) {
                let name = Ident::new_raw(&word, message.span());
                places.push((name.clone(), Key::of(&name), false));
            }
        }
    });
    places
}

/// The words that a string has in braces. No others can name a variable.
fn placeholders(literal: &Literal) -> Vec<String> {
    let syn::Lit::Str(message) = syn::Lit::new(literal.clone()) else {
        return Vec::new();
    };
    let message = message.value();
    let fields = (message.split('{').skip(1)).filter_map(|rest| Some(rest.split_once('}')?.0));
    // A format such as `.2e` has a word that no lexer accepts.
    fields
        .flat_map(syntax::words)
        .filter(|word| !word.starts_with(|first: char| first.is_ascii_digit()))
        .map(String::from)
        .collect()
}

fn parse(call: &Macro, name: &str) -> Option<Box<Block>> {
    if name == "vec" {
        let Macro {
            path,
            bang_token,
            tokens,
            ..
        } = call;
        let repeat = Expr::Repeat(syn::parse2(quote::quote!([#tokens])).ok()?);
        let stmts = [Expr::Verbatim(quote::quote!(#path #bang_token)), repeat]
            .map(|it| Stmt::Expr(it, None));
        return Some(Box::new(Block {
            brace_token: Default::default(),
            stmts: stmts.into(),
        }));
    }
    let first = call.tokens.clone().into_iter().next();
    let reports = REPORTING.contains(&name) && matches!(first, Some(TokenTree::Literal(_)));
    let leading = leading_arguments(name).or(reports.then_some(0))?;
    Some(Box::new(Block {
        brace_token: Default::default(),
        stmts: vec![Stmt::Expr(formatting(call, leading)?, None)],
    }))
}

fn find_places(tokens: TokenStream, has_fields: bool, places: &mut Vec<(Ident, Key, bool)>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let is_dot = |token: Option<&TokenTree>| matches!(token, Some(TokenTree::Punct(dot)) if dot.as_char() == '.');
    let is_call = |token: Option<&TokenTree>| {
        matches!(token, Some(TokenTree::Group(list)) if list.delimiter() == Delimiter::Parenthesis)
            || matches!(token, Some(TokenTree::Punct(colon)) if colon.as_char() == ':')
    };
    for (at, token) in tokens.iter().enumerate() {
        let before = |distance| tokens.get(at.checked_sub(distance)?);
        match token {
            TokenTree::Group(group) => find_places(group.stream(), has_fields, places),
            TokenTree::Ident(_) if has_fields && is_dot(before(1)) && !is_dot(before(2)) => {}
            TokenTree::Ident(name) => {
                let mut key = Key::of(name);
                let mut next = at + 1;
                let mut is_length = false;
                while let Some(TokenTree::Ident(member)) = tokens.get(next + 1)
                    && has_fields
                    && is_dot(tokens.get(next))
                {
                    if is_call(tokens.get(next + 2)) {
                        is_length = member == "len" || member == "is_empty";
                        break;
                    }
                    (key, next) = (key.field(&member.to_string()), next + 2);
                }
                places.push((name.clone(), key, is_length));
            }
            TokenTree::Literal(literal) => {
                for word in placeholders(literal) {
                    if word == "self" || syn::parse_str::<Ident>(&word).is_ok() {
                        let name = Ident::new(&word, literal.span());
                        places.push((name.clone(), Key::of(&name), false));
                    }
                }
            }
            TokenTree::Punct(_) => {}
        }
    }
}
