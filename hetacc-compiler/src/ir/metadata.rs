//! A module's debug information: numbered nodes with named fields. Only those asked for are read.

use super::tokens::{bracketed, items, node_number, text, tokens};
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

    pub(crate) fn node(&self, number: u32) -> Option<Node<'_>> {
        Some(Node {
            metadata: self,
            line: self.lines.get(&number)?,
        })
    }

    /// The line in the entry's closure from which a location was inlined.
    pub(crate) fn line(&self, location: u32) -> Option<u32> {
        let is_in_closure = |location: &Node<'_>| {
            let mut scopes = successors(location.node("scope"), |scope| scope.node("scope"));
            let function = scopes.find_map(|scope| scope.text("name"));
            function.is_some_and(|name| name.starts_with("{closure#"))
        };
        let chain = successors(self.node(location), |node| node.node("inlinedAt"));
        let line = chain.filter(is_in_closure).last()?.number("line")?;
        line.try_into().ok().filter(|&line| line != 0)
    }
}

impl<'a> Node<'a> {
    /// The text of each field or item.
    fn parts(self) -> Vec<&'a str> {
        let words = tokens(self.line);
        let open = words.iter().position(|word| ["(", "{"].contains(word));
        let inside = open.and_then(|open| bracketed(&words[open..]));
        let parts = inside.map_or(Vec::new(), |(inside, _)| items(inside));
        parts
            .into_iter()
            .map(|part| text(self.line, part))
            .collect()
    }

    /// Without quotes.
    pub(crate) fn text(self, field: &str) -> Option<&'a str> {
        let value = |part: &'a str| part.strip_prefix(field)?.strip_prefix(": ");
        Some(self.parts().into_iter().find_map(value)?.trim_matches('"'))
    }

    pub(crate) fn number(self, field: &str) -> Option<u64> {
        self.text(field)?.parse().ok()
    }

    pub(crate) fn node(self, field: &str) -> Option<Node<'a>> {
        self.metadata.node(node_number(self.text(field)?)?)
    }

    /// The nodes in the list that a field refers to.
    pub(crate) fn list(self, field: &str) -> Vec<Node<'a>> {
        let items = self.node(field).map_or(Vec::new(), Node::parts).into_iter();
        (items.filter_map(|item| self.metadata.node(node_number(item)?))).collect()
    }
}
