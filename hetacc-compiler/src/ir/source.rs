//! The text of a module with many functions, of which few are read.

use super::Function;
use super::tokens::tokens;
use super::types::Named;
use std::collections::HashMap;

pub(crate) struct Source<'a> {
    /// Each function's first line, and its other lines.
    definitions: HashMap<&'a str, (&'a str, Vec<&'a str>)>,
    named: Named<'a>,
}

impl<'a> Source<'a> {
    pub(crate) fn of(module: &'a str) -> Source<'a> {
        let (mut definitions, mut named) = (HashMap::new(), Named::new());
        let mut lines = module.lines().take_while(|line| !line.starts_with('!'));
        while let Some(line) = lines.next() {
            if line.starts_with("define ") {
                let symbol = line
                    .split_once(" @")
                    .and_then(|(_, rest)| rest.split('(').next());
                let body = Vec::from_iter(lines.by_ref().take_while(|line| *line != "}"));
                definitions.extend(symbol.map(|symbol| (symbol.trim_matches('"'), (line, body))));
            } else if line.starts_with('%')
                && let [name, "=", "type", definition @ ..] = &tokens(line)[..]
            {
                named.insert(name, definition.to_vec());
            }
        }
        Source { definitions, named }
    }

    /// Those of the functions that it defines.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.definitions.keys().copied()
    }

    pub(crate) fn function(&self, name: &str) -> Option<Function> {
        let (head, body) = self.definitions.get(name)?;
        super::parse::function(head, body, &self.named)
    }
}
