//! A module's debug information: numbered nodes with named fields. Only those asked for are read.

use super::tokens::node_number;
use std::collections::HashMap;
use std::iter::successors;

pub(crate) struct Metadata<'a> {
    lines: HashMap<u32, &'a str>,
}

/// Such as `!DILocation(line: 3, scope: !7)`, or a list such as `!{!1, null}`.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    metadata: &'a Metadata<'a>,
    line: &'a str,
}

impl<'a> Metadata<'a> {
    pub(crate) fn of(module: &'a str) -> Metadata<'a> {
        let nodes = module.lines().filter(|line| line.starts_with('!'));
        let lines = nodes.filter_map(|line| {
            let (number, node) = line.split_once(" = ")?;
            Some((node_number(number)?, node))
        });
        Metadata {
            lines: lines.collect(),
        }
    }

    /// The `DISubprogram` of each function that a module defines, by its symbol.
    pub(crate) fn subprograms(module: &str) -> HashMap<&str, u32> {
        let heads = module.lines().filter(|line| line.starts_with("define "));
        let subprogram =
            |head: &'_ str| node_number(head.rsplit_once(" !dbg ")?.1.split(' ').next()?);
        heads
            .filter_map(|head| {
                let symbol = head.split_once(" @")?.1.split('(').next()?;
                Some((symbol.trim_matches('"'), subprogram(head)?))
            })
            .collect()
    }

    /// The local variables of this name.
    pub(crate) fn variables(&self, name: &str) -> Vec<Node<'_>> {
        let start = format!("!DILocalVariable(name: \"{name}\",");
        let lines = self.lines.values().filter(|line| line.starts_with(&start));
        lines
            .map(|line| Node {
                metadata: self,
                line,
            })
            .collect()
    }

    pub(crate) fn node(&self, number: u32) -> Option<Node<'_>> {
        Some(Node {
            metadata: self,
            line: self.lines.get(&number)?,
        })
    }

    /// The line and the column in the entry's closure from which a location was inlined.
    pub(crate) fn place(&self, location: u32) -> Option<(u32, u32)> {
        let is_in = |location: &Node<'_>, start: &str| {
            let mut scopes = successors(location.node("scope"), |scope| scope.node("scope"));
            let function = scopes.find_map(|scope| scope.text("name"));
            function.is_some_and(|name| name.starts_with(start))
        };
        let chain = successors(self.node(location), |node| node.node("inlinedAt"));
        // A loop that is resumed lies in one more closure, which the runtime's function of this name calls.
        let inside = chain.take_while(|it| !is_in(it, "with_any_exit<"));
        let found = inside.filter(|it| is_in(it, "{closure#")).last()?;
        let number = |field| u32::try_from(found.number(field)?).ok();
        Some((
            number("line").filter(|&line| line != 0)?,
            number("column").unwrap_or(0),
        ))
    }
}

impl<'a> Node<'a> {
    /// Without quotes. No field that is asked for has a quote in its value.
    pub(crate) fn text(self, field: &str) -> Option<&'a str> {
        let mut is_quoted = false;
        let mut parts = self.inside().split(|c| {
            is_quoted ^= c == '"';
            c == ',' && !is_quoted
        });
        let value =
            parts.find_map(|part| part.trim_start().strip_prefix(field)?.strip_prefix(": "))?;
        Some(value.trim_matches('"'))
    }

    /// What is in its brackets.
    fn inside(self) -> &'a str {
        let start = self.line.find(['(', '{']).map_or(0, |open| open + 1);
        self.line
            .get(start..self.line.len() - 1)
            .unwrap_or_default()
    }

    pub(crate) fn is(self, other: Node<'_>) -> bool {
        std::ptr::eq(self.line, other.line)
    }

    /// Tells it from all others.
    pub(crate) fn identity(self) -> *const u8 {
        self.line.as_ptr()
    }

    pub(crate) fn number(self, field: &str) -> Option<u64> {
        self.text(field)?.parse().ok()
    }

    pub(crate) fn node(self, field: &str) -> Option<Node<'a>> {
        self.metadata.node(node_number(self.text(field)?)?)
    }

    /// The nodes in the list that a field refers to.
    pub(crate) fn list(self, field: &str) -> Vec<Node<'a>> {
        let items = self.node(field).map_or("", Node::inside).split(", ");
        (items.filter_map(|item| self.metadata.node(node_number(item)?))).collect()
    }
}
