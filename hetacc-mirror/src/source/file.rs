//! One source file, and ways to move through its tokens.

use std::fs;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use nvptx_builder::Error;

use super::lexer::{Class, Token, lex};

/// Indices of tokens.
pub(crate) type Tokens = Range<usize>;

#[derive(Debug)]
pub(crate) struct File {
    /// Absolute, and otherwise spelled as rustc would join it.
    pub(crate) path: PathBuf,
    /// As `file!()` shows it.
    pub(crate) shown: String,
    pub(crate) text: String,
    pub(crate) tokens: Vec<Token>,
    /// What macros such as `include_str!` and `env!` read, by the index of the macro's name.
    pub(crate) inputs: Vec<(usize, Input)>,
    /// The types of its `static`s, wherever they are, and whether each is `mut`.
    pub(crate) statics: Vec<(Tokens, bool)>,
    line_starts: Vec<usize>,
}

#[derive(Debug)]
pub(crate) enum Input {
    File(PathBuf),
    Variable(Option<String>),
    /// The number of the line that it is on.
    Line,
}

impl File {
    pub(crate) fn read(path: PathBuf, shown: String) -> Result<File, Error> {
        let text = fs::read_to_string(&path).map_err(Error::at(&path))?;
        let text = text
            .strip_prefix('\u{feff}')
            .map(str::to_owned)
            .unwrap_or(text);
        let line_starts = std::iter::once(0)
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        let mut file = File {
            path,
            shown,
            text,
            tokens: vec![],
            inputs: vec![],
            statics: vec![],
            line_starts,
        };
        file.tokens = lex(&file.text).map_err(|offset| {
            let (line, column) = file.position_of(offset);
            Error::Invalid(format!(
                "{}:{line}:{column}: unbalanced bracket, quote or comment",
                file.shown
            ))
        })?;
        Ok(file)
    }

    /// The text of a token. Past the end it is empty.
    pub(crate) fn at(&self, index: usize) -> &str {
        self.tokens
            .get(index)
            .map_or("", |token| &self.text[token.start..token.end])
    }

    /// The identifier that a token is, without any `r#`.
    pub(crate) fn word(&self, index: usize) -> Option<&str> {
        (self.tokens.get(index)?.class == Class::Word)
            .then(|| self.at(index).trim_start_matches("r#"))
    }

    pub(crate) fn words(&self, tokens: Tokens) -> impl Iterator<Item = &str> {
        tokens.filter_map(|index| self.word(index))
    }

    /// The source of some tokens, with what is between them.
    pub(crate) fn source(&self, tokens: Tokens) -> &str {
        match self.tokens.get(tokens) {
            Some([first, .., last] | [first @ last]) => &self.text[first.start..last.end],
            _ => "",
        }
    }

    /// The index after a token, or after the whole group that it opens.
    pub(crate) fn after(&self, index: usize) -> usize {
        match self.tokens.get(index) {
            Some(Token {
                class: Class::Open(close),
                ..
            }) => close + 1,
            _ => index + 1,
        }
    }

    /// The contents of the group that a token opens. Empty if it opens none.
    pub(crate) fn inside(&self, index: usize) -> Tokens {
        index + 1..(self.after(index) - 1).max(index + 1)
    }

    /// The tokens from `start` to the end of its group, without the contents of inner groups.
    pub(crate) fn level(&self, start: usize) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(start), |&index| Some(self.after(index)));
        all.take_while(|&index| {
            self.tokens
                .get(index)
                .is_some_and(|token| token.class != Class::Close)
        })
    }

    /// As [`File::level`] for types and signatures, where angle brackets are groups too.
    pub(crate) fn type_level(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut depth = 0usize;
        self.level(start).filter(move |&index| {
            let outside = depth == 0;
            match self.at(index) {
                "<" => depth += 1,
                ">" => depth = depth.saturating_sub(1),
                _ => {}
            }
            outside
        })
    }

    /// The first of `texts` in a type or signature.
    pub(crate) fn find_in_type(&self, start: usize, texts: &[&str]) -> Option<usize> {
        self.type_level(start)
            .find(|&index| texts.contains(&self.at(index)))
    }

    /// The generic parameters at `start`, with their angle brackets. Empty if there are none.
    pub(crate) fn generics(&self, start: usize) -> Tokens {
        let end = if self.at(start) == "<" {
            self.type_level(start).nth(1)
        } else {
            None
        };
        start..end.unwrap_or(start)
    }

    /// The parts of `tokens` between commas.
    pub(crate) fn split(&self, tokens: Tokens, level: impl Iterator<Item = usize>) -> Vec<Tokens> {
        let commas = level
            .take_while(|&index| index < tokens.end)
            .filter(|&index| self.at(index) == ",");
        let mut start = tokens.start;
        let parts = commas
            .chain([tokens.end])
            .map(|end| std::mem::replace(&mut start, end + 1)..end);
        parts.filter(|part| !part.is_empty()).collect()
    }

    /// The parts of the group that a token opens.
    pub(crate) fn arguments(&self, open: usize) -> Vec<Tokens> {
        self.split(self.inside(open), self.level(open + 1))
    }

    /// The value of a string literal, for the escapes that paths and features have.
    pub(crate) fn string(&self, index: usize) -> Option<String> {
        let text = self.at(index);
        let contents = text
            .trim_start_matches('r')
            .trim_matches('#')
            .strip_prefix('"')?
            .strip_suffix('"')?;
        Some(if text.starts_with('r') {
            contents.to_owned()
        } else {
            contents.replace("\\\"", "\"").replace("\\\\", "\\")
        })
    }

    /// The line and column of a token, both from 1, in characters.
    pub(crate) fn position(&self, index: usize) -> (usize, usize) {
        self.position_of(
            self.tokens
                .get(index)
                .map_or(self.text.len(), |token| token.start),
        )
    }

    pub(crate) fn position_of(&self, offset: usize) -> (usize, usize) {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        (
            line,
            self.text[self.line_starts[line - 1]..offset]
                .chars()
                .count()
                + 1,
        )
    }

    pub(crate) fn lines(&self, tokens: &Tokens) -> RangeInclusive<usize> {
        self.position(tokens.start).0..=self.position(tokens.end.saturating_sub(1)).0
    }

    /// The tokens that start on some lines.
    pub(crate) fn tokens_on(&self, lines: &RangeInclusive<usize>) -> Tokens {
        let first_from = |line: usize| {
            let offset = self
                .line_starts
                .get(line)
                .copied()
                .unwrap_or(self.text.len());
            self.tokens.partition_point(|token| token.start < offset)
        };
        first_from(lines.start().saturating_sub(1))..first_from(*lines.end())
    }

    pub(crate) fn inputs_in(&self, tokens: Tokens) -> impl Iterator<Item = &Input> {
        self.inputs
            .iter()
            .filter(move |(index, _)| tokens.contains(index))
            .map(|(_, input)| input)
    }
}

/// The runs of identifier characters in any text.
pub(crate) fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}
