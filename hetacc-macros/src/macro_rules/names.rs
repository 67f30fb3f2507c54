//! The suffix that tells one expansion's names from all others of the same spelling.

use proc_macro2::{Ident, Literal};

/// Followed by the serial number. A double underscore would set off the lint about snake case.
const STEM: &str = "_hetacc";

const KEYWORDS: &str = "_ abstract as async await become box break const continue crate do dyn \
    else enum extern false final fn for if impl in let loop macro match mod move mut override priv \
    pub ref return self Self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield $crate";

pub(super) struct Suffix(String);

impl Suffix {
    pub(super) fn new(serial: usize) -> Self {
        Self(format!("{STEM}{serial}"))
    }

    pub(super) fn add(&self, name: &Ident) -> Ident {
        respelled(name, &format!("{name}{}", self.0))
    }

    pub(super) fn is_on(&self, name: &Ident) -> bool {
        name.to_string().ends_with(&self.0) && plain(name) != *name
    }

    /// The name as the definition has it.
    pub(super) fn remove(&self, name: &Ident) -> Ident {
        if self.is_on(name) {
            plain(name)
        } else {
            name.clone()
        }
    }
}

/// The name without the suffix of any expansion.
pub(super) fn plain(name: &Ident) -> Ident {
    let text = name.to_string();
    let stem = text.trim_end_matches(|digit: char| digit.is_ascii_digit());
    match stem.strip_suffix(STEM) {
        Some(base) if stem.len() < text.len() && syn::parse_str::<Ident>(base).is_ok() => {
            respelled(name, base)
        }
        _ => name.clone(),
    }
}

fn respelled(name: &Ident, text: &str) -> Ident {
    match text.strip_prefix("r#") {
        Some(text) => Ident::new_raw(text, name.span()),
        None => Ident::new(text, name.span()),
    }
}

pub(super) fn is_keyword(word: &Ident) -> bool {
    KEYWORDS.split(' ').any(|keyword| word == keyword)
}

pub(super) fn is_lower_case(name: &Ident) -> bool {
    !name
        .to_string()
        .trim_start_matches("r#")
        .starts_with(char::is_uppercase)
}

/// Renames what a string would capture as a format string: `x`, `w` and `p` in `{x:w$.p$}`.
pub(super) fn map_placeholders(
    literal: &Literal,
    mut rename: impl FnMut(&Ident) -> Ident,
) -> Literal {
    let source = literal.to_string();
    if !source.starts_with(['"', 'r']) || !source.contains('{') {
        return literal.clone();
    }
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let (mut text, mut rest, mut open) = (String::new(), source.as_str(), false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' if source.starts_with('"') && rest.starts_with("\\u") => {
                rest.find('}').map_or(1, |end| end + 1)
            }
            '\\' if source.starts_with('"') && rest.starts_with("\\\\") => 2,
            '{' if rest.starts_with("{{") => 2,
            _ if is_word(first) && !first.is_ascii_digit() => {
                rest.find(|next| !is_word(next)).unwrap_or(rest.len())
            }
            _ => first.len_utf8(),
        };
        let (piece, after) = rest.split_at(length);
        let captures = open && (text.ends_with('{') || after.starts_with('$'));
        match captures.then(|| syn::parse_str::<Ident>(piece)) {
            Some(Ok(name)) => text.push_str(&rename(&name).to_string()),
            _ => text.push_str(piece),
        }
        open = piece == "{" || open && piece != "}";
        rest = after;
    }
    let mut renamed = text.parse().unwrap_or_else(|_| literal.clone());
    renamed.set_span(literal.span());
    renamed
}
