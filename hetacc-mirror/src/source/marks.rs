//! Finds the marks in a function's body, and the items that are in scope around them.

use nvptx_builder::Error;

use super::loader::{Loader, Scope};
use super::{File, Kind, Node, Tokens};

impl Loader<'_> {
    pub(super) fn is_mark(&self, file: &File, attribute: &Tokens) -> bool {
        self.markers
            .iter()
            .any(|marker| marker == file.path_end(attribute.start).0)
    }

    pub(super) fn holds_mark(&self, file: &File, mut tokens: Tokens) -> bool {
        tokens.any(|index| match file.at(index) {
            "#" => self
                .settings
                .cfgs
                .outer(file, index)
                .active
                .iter()
                .any(|attribute| self.is_mark(file, attribute)),
            "!" => {
                index > 0
                    && self
                        .marking_macros
                        .iter()
                        .any(|name| name == file.at(index - 1))
            }
            _ => false,
        })
    }

    /// Adds the block that opens at `open`.
    pub(super) fn block(&mut self, scope: &Scope<'_>, open: usize) -> Result<(), Error> {
        let block = self.add(
            scope,
            Node {
                kind: Kind::Block,
                tokens: open..scope.file.after(open),
                ..Node::default()
            },
        );
        self.statements(&scope.under(block), open)
    }

    fn statements(&mut self, scope: &Scope<'_>, open: usize) -> Result<(), Error> {
        let (file, tokens) = (scope.file, scope.file.inside(open));
        let mut at = self.settings.cfgs.inner(file, tokens.start).end;
        let first = at;
        while at < tokens.end {
            let starts_statement =
                file.at(open) == "{" && (at == first || [";", "}"].contains(&file.at(at - 1)));
            if starts_statement && let Some(end) = self.item(scope, at, false)? {
                at = end;
                continue;
            }
            let attributes = self.settings.cfgs.outer(file, at);
            let is_marked = attributes
                .active
                .iter()
                .any(|attribute| self.is_mark(file, attribute));
            let (name, bang) = file.path_end(attributes.end);
            let end = if is_marked {
                loop_end(file, attributes.end)
            } else if file.at(bang) == "!"
                && self.marking_macros.iter().any(|marking| marking == name)
            {
                Some(file.after(bang + 1))
            } else {
                None
            };
            if let Some(end) = end {
                if !attributes.disabled {
                    self.part(
                        scope,
                        Kind::Statement,
                        if is_marked { "" } else { name },
                        at..end,
                    );
                }
                at = end;
            } else if attributes.end > at {
                at = attributes.end;
            } else {
                match file.at(at) {
                    _ if !self.holds_mark(file, file.inside(at)) => {}
                    "{" => self.block(scope, at)?,
                    _ => self.statements(scope, at)?,
                }
                at = file.after(at);
            }
        }
        Ok(())
    }
}

/// The index after a loop or a block. Its header may have blocks of its own.
fn loop_end(file: &File, start: usize) -> Option<usize> {
    let (mut in_pattern, mut pending_blocks) = (false, 0);
    for index in file.level(start) {
        match file.at(index) {
            "for" | "let" => in_pattern = true,
            "in" | "=" => in_pattern = false,
            "if" | "match" | "unsafe" | "const" if index > start => pending_blocks += 1,
            "else" if file.at(index + 1) != "if" => pending_blocks += 1,
            "{" if in_pattern
                || (index > start && ["in", ".", "=", "!"].contains(&file.at(index - 1))) => {}
            "{" if pending_blocks > 0 => pending_blocks -= 1,
            "{" | ";" => return Some(file.after(index)),
            _ => {}
        }
    }
    None
}
