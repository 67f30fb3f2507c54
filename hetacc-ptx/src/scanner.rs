//! Takes words and punctuation from the front of a text.
//!
//! A procedural macro runs this unoptimised over megabytes, so it loops over bytes by hand.

use std::fmt;

/// Text that is not PTX.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// The line's number, from 1.
    pub line: usize,
    /// The line's text.
    pub text: String,
    /// What should have come next.
    pub expected: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Error {
            line,
            text,
            expected,
        } = self;
        write!(
            f,
            "cannot read the PTX at `{text:.120}` in line {line}: expected {expected}"
        )
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let bytes = text.as_bytes();
        Scanner { text, bytes, at: 0 }
    }

    pub(crate) fn error(&self, expected: impl Into<String>) -> Error {
        let mut ahead = *self;
        ahead.peek();
        let before = &self.text[..ahead.at];
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        Error {
            line: before.matches('\n').count() + 1,
            text: (self.text[start..].lines().next().unwrap_or("").trim()).to_owned(),
            expected: expected.into(),
        }
    }

    /// The next byte that is not white space, or zero at the end.
    fn skip_space(&mut self) -> u8 {
        while self.at < self.bytes.len() {
            match self.bytes[self.at] {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                other => return other,
            }
        }
        0
    }

    /// Takes a comment, if one is next.
    pub(crate) fn comment(&mut self) -> Option<&'a str> {
        if self.skip_space() != b'/' {
            return None;
        }
        let rest = &self.text[self.at..];
        if let Some(rest) = rest.strip_prefix("/*") {
            let length = rest.find("*/")?;
            self.at += length + "/**/".len();
            return Some("");
        }
        rest.strip_prefix("//")?;
        Some(self.rest_of_line()[2..].trim())
    }

    pub(crate) fn rest_of_line(&mut self) -> &'a str {
        let start = self.at;
        while self.at < self.bytes.len() && self.bytes[self.at] != b'\n' {
            self.at += 1;
        }
        &self.text[start..self.at]
    }

    /// The first byte of the next token, or zero at the end.
    pub(crate) fn peek(&mut self) -> u8 {
        loop {
            let next = self.skip_space();
            if next != b'/' || self.comment().is_none() {
                return next;
            }
        }
    }

    /// Takes `mark`, if it is next. A comment before another token stays, for whoever reads on.
    pub(crate) fn eat(&mut self, mark: u8) -> bool {
        let before = self.at;
        let is_next = self.peek() == mark;
        self.at = if is_next { self.at + 1 } else { before };
        is_next
    }

    pub(crate) fn expect(&mut self, mark: u8) -> Result<(), Error> {
        match self.eat(mark) {
            true => Ok(()),
            false => Err(self.error(format!("`{}`", char::from(mark)))),
        }
    }

    /// A name, an opcode, a directive or a number without its sign.
    pub(crate) fn word(&mut self) -> Result<&'a str, Error> {
        self.peek();
        let start = self.at;
        while self.at < self.bytes.len() {
            match self.bytes[self.at] {
                b'a'..=b'z' | b'0'..=b'9' | b'A'..=b'Z' | b'_' | b'$' | b'%' | b'.' => self.at += 1,
                _ => break,
            }
        }
        if self.at == start {
            return Err(self.error("a word"));
        }
        Ok(&self.text[start..self.at])
    }

    /// Takes a directive, if one is next and `read` knows it. It is given without its dot.
    pub(crate) fn directive<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = (ahead.peek() == b'.').then(|| read(&ahead.word().ok()?[1..]))??;
        *self = ahead;
        Some(found)
    }

    pub(crate) fn eat_directive(&mut self, name: &str) -> bool {
        (self.directive(|next| (next == name).then_some(()))).is_some()
    }

    pub(crate) fn count(&mut self) -> Result<usize, Error> {
        self.word()?.parse().map_err(|_| self.error("a count"))
    }

    pub(crate) fn string(&mut self) -> Result<String, Error> {
        self.expect(b'"')?;
        let rest = &self.text[self.at..];
        let length = rest.find('"').ok_or_else(|| self.error("a closing `\"`"))?;
        self.at += length + 1;
        Ok(rest[..length].replace("\\\\", "\\"))
    }

    /// Skips to just after the next closing brace that is in no comment.
    pub(crate) fn skip_braces(&mut self) -> Result<(), Error> {
        while !matches!(self.peek(), b'}' | 0) {
            self.at += 1;
        }
        self.expect(b'}')
    }
}
