//! Writes a file in which copied tokens keep their line and column.

use std::ops::Range;
use std::path::PathBuf;

use crate::source::{File, Input, NodeId, Tokens};

/// Which part of a node some text belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Whole,
    /// What a stub would replace.
    Body,
    /// A marked function or loop, in its copy.
    Marked,
}

pub(super) struct Writer<'a> {
    pub(super) file: &'a File,
    pub(super) text: String,
    /// Where each node went in the text. A range comes before the ranges around it.
    pub(super) sites: Vec<(Range<usize>, NodeId, Part)>,
    /// The files that the copied tokens include.
    pub(super) included: Vec<PathBuf>,
    position: (usize, usize),
}

impl<'a> Writer<'a> {
    pub(super) fn new(file: &'a File) -> Self {
        Writer {
            file,
            text: String::new(),
            sites: Vec::new(),
            included: Vec::new(),
            position: (1, 1),
        }
    }

    /// Adds text here. If it takes more room than was left out, the rest of this line moves right.
    pub(super) fn insert(&mut self, text: &str) {
        self.text.push_str(text);
        self.position = match text.rsplit_once('\n') {
            Some((before, last)) => (
                self.position.0 + before.matches('\n').count() + 1,
                last.chars().count() + 1,
            ),
            None => (self.position.0, self.position.1 + text.chars().count()),
        };
    }

    /// Moves on to the place of a token, or as near as the text so far allows.
    pub(super) fn seek(&mut self, token: usize) {
        self.advance(self.file.position(token));
        if self
            .text
            .ends_with(|last: char| last.is_alphanumeric() || last == '_')
            && self.file.word(token).is_some()
        {
            self.insert(" ");
        }
    }

    fn advance(&mut self, (line, column): (usize, usize)) {
        if line > self.position.0 {
            self.insert(&"\n".repeat(line - self.position.0));
        }
        if line == self.position.0 {
            self.insert(&" ".repeat(column.saturating_sub(self.position.1)));
        }
    }

    /// Copies the doc comments before a token, which a macro sees as attributes.
    pub(super) fn docs(&mut self, token: usize) {
        let token = self.file.tokens[token];
        self.advance(self.file.position_of(token.docs));
        self.insert(&self.file.text[token.docs..token.start]);
    }

    /// Copies tokens as they are.
    pub(super) fn verbatim(&mut self, tokens: Tokens) {
        if tokens.is_empty() {
            return;
        }
        self.seek(tokens.start);
        self.insert(self.file.source(tokens.clone()));
        for input in self.file.inputs_in(tokens) {
            if let Input::File(path) = input {
                self.included.push(path.clone());
            }
        }
    }

    /// Copies tokens, and makes each `static` among them an error if it can change.
    pub(super) fn copy(&mut self, tokens: Tokens) {
        let mut next = tokens.start;
        for (declared, is_mutable) in &self.file.statics {
            if next < declared.start && declared.end < tokens.end {
                self.verbatim(next..declared.start);
                self.insert(if *is_mutable {
                    " hetacc_guard::StaticMut< "
                } else {
                    " hetacc_guard::Static< "
                });
                self.verbatim(declared.clone());
                self.insert("> ");
                next = declared.end;
            }
        }
        self.verbatim(next..tokens.end);
    }

    /// Records that the text from `start` on belongs to a node.
    pub(super) fn site(&mut self, start: usize, node: NodeId, part: Part) {
        self.sites.push((start..self.text.len(), node, part));
    }
}
