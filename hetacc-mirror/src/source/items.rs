//! Finds where each item starts and ends, and what it is called.

use nvptx_builder::Error;

use super::loader::{Loader, Scope};
use super::{File, Kind, Mark, Node, NodeId, Tokens};

impl Loader<'_> {
    /// Reads the contents of a module, a trait or an `impl`.
    pub(super) fn items(&mut self, scope: &Scope<'_>, tokens: Tokens) -> Result<(), Error> {
        let mut at = self.settings.cfgs.inner(scope.file, tokens.start).end;
        while at < tokens.end {
            at = match self.item(scope, at, true)? {
                Some(end) => end,
                None if scope.file.at(at) == ";" => at + 1,
                None => {
                    let ((line, column), file) = (scope.file.position(at), &scope.file.shown);
                    return Err(Error::Invalid(format!(
                        "{file}:{line}:{column}: expected an item"
                    )));
                }
            };
        }
        Ok(())
    }

    /// Reads the item at `start`, if there is one, and returns the index after it.
    pub(super) fn item(
        &mut self,
        scope: &Scope<'_>,
        start: usize,
        calls_are_items: bool,
    ) -> Result<Option<usize>, Error> {
        let attributes = self.settings.cfgs.outer(scope.file, start);
        let Some(mut node) = outline(scope.file, attributes.end, calls_are_items) else {
            return Ok(None);
        };
        let end = node.tokens.end;
        if !attributes.disabled {
            (node.tokens.start, node.attributes) = (start, attributes.active);
            if scope.file.at(node.keyword) == "use" {
                self.imports(scope, &node, Vec::new(), node.keyword + 1..end - 1);
            } else {
                let id = self.add(scope, node);
                self.contents(&scope.under(id), id)?;
            }
        }
        Ok(Some(end))
    }

    fn contents(&mut self, scope: &Scope<'_>, id: NodeId) -> Result<(), Error> {
        let (file, node) = (scope.file, self.nodes[id].clone());
        match (&node.kind, node.body) {
            (Kind::Module { .. }, _) => self.module(scope, id)?,
            (Kind::Impl { .. } | Kind::Trait, Some(open)) => {
                self.items(scope, file.inside(open))?
            }
            (Kind::Function, _)
                if node
                    .attributes
                    .iter()
                    .any(|attribute| self.is_mark(file, attribute)) =>
            {
                self.nodes[id].mark = Mark::Own;
            }
            (Kind::Function, Some(open)) if self.holds_mark(file, file.inside(open)) => {
                self.nodes[id].mark = Mark::Inside;
                self.block(scope, open)?;
            }
            (Kind::Type, _) => self.type_parts(scope, &node),
            (Kind::Opaque, _) if node.name == "include" => {
                self.include(scope, id, file.path_end(node.keyword).1 + 1)?
            }
            (Kind::Macro | Kind::Opaque, _) => {
                let words = || file.words(node.tokens.clone());
                if words().any(|word| {
                    self.markers
                        .iter()
                        .chain(&self.marking_macros)
                        .any(|name| name == word)
                }) {
                    self.nodes[id].mark = Mark::Inside;
                    self.marking_macros
                        .extend((node.kind == Kind::Macro).then(|| node.name.clone()));
                }
                self.quoted_items(scope, &node);
            }
            _ => {}
        }
        Ok(())
    }
}

/// The item that starts at `start`, after its attributes.
pub(super) fn outline(file: &File, start: usize, calls_are_items: bool) -> Option<Node> {
    let visibility = visibility(file, start);
    let mut keyword = visibility.end;
    loop {
        let is_qualified = [
            "fn", "unsafe", "async", "extern", "const", "impl", "trait", "auto", "type", "mod",
        ];
        keyword += match (file.at(keyword), file.at(keyword + 1)) {
            ("const" | "async" | "unsafe" | "default" | "auto", next)
                if is_qualified.contains(&next) =>
            {
                1
            }
            ("extern", "fn") => 1,
            ("extern", _) if file.at(keyword + 2) == "fn" => 2,
            _ => break,
        };
    }
    let semicolon = || file.level(keyword).find(|&index| file.at(index) == ";");
    let brace_or_semicolon = || file.find_in_type(keyword, &["{", ";"]);
    let name = keyword + 1 + usize::from(file.at(keyword + 1) == "mut");
    let (kind, name, last) = match file.at(keyword) {
        "fn" => (Kind::Function, file.word(name)?, brace_or_semicolon()?),
        "mod" => (
            Kind::Module {
                file: None,
                inner: vec![],
            },
            file.word(name)?,
            brace_or_semicolon()?,
        ),
        "trait" => (Kind::Trait, file.word(name)?, brace_or_semicolon()?),
        "struct" | "enum" => (Kind::Type, file.word(name)?, brace_or_semicolon()?),
        "union"
            if file.word(name).is_some() && ["{", "<", "where"].contains(&file.at(name + 1)) =>
        {
            (Kind::Type, file.word(name)?, brace_or_semicolon()?)
        }
        "type" => (Kind::Alias, file.word(name)?, semicolon()?),
        "const" | "static" if file.at(name + 1) == ":" => {
            (Kind::Value, file.word(name)?, semicolon()?)
        }
        "use" => (Kind::Import { path: vec![] }, "", semicolon()?),
        "extern" if file.at(name) == "crate" => (
            Kind::ExternCrate,
            file.word(semicolon()? - 1)?,
            semicolon()?,
        ),
        "extern" => (Kind::Opaque, "", brace_or_semicolon()?),
        "impl" => {
            let last = brace_or_semicolon()?;
            let (of_trait, self_type) = impl_header(file, keyword, last);
            let name = type_name(file, &self_type);
            (
                Kind::Impl {
                    of_trait,
                    self_type,
                },
                name,
                last,
            )
        }
        "macro_rules" if file.at(name) == "!" => {
            (Kind::Macro, file.word(name + 1)?, call_end(file, name + 2)?)
        }
        "macro" => (Kind::Macro, file.word(name)?, brace_or_semicolon()?),
        _ => match file.path_end(keyword) {
            (name, bang) if calls_are_items && file.at(bang) == "!" => {
                (Kind::Opaque, name, call_end(file, bang + 1)?)
            }
            _ => return None,
        },
    };
    let has_body = file.at(last) == "{" && !matches!(kind, Kind::Macro | Kind::Opaque);
    let tokens = start..file.after(last);
    Some(Node {
        kind,
        name: name.to_owned(),
        tokens,
        visibility,
        keyword,
        body: has_body.then_some(last),
        ..Node::default()
    })
}

pub(super) fn visibility(file: &File, start: usize) -> Tokens {
    let is_restricted = file.at(start + 1) == "("
        && (file.at(start + 2) == "in"
            || (["crate", "self", "super"].contains(&file.at(start + 2))
                && file.at(start + 3) == ")"));
    match file.at(start) {
        "pub" if is_restricted => start..file.after(start + 1),
        "pub" => start..start + 1,
        _ => start..start,
    }
}

/// The last token or group of a macro call whose arguments open at `open`.
fn call_end(file: &File, open: usize) -> Option<usize> {
    match file.at(open) {
        "(" | "[" if file.at(file.after(open)) == ";" => Some(file.after(open)),
        "(" | "[" | "{" => Some(open),
        _ => None,
    }
}

/// The name of the trait, if any, and the self type.
fn impl_header(file: &File, keyword: usize, body: usize) -> (Option<String>, Tokens) {
    let start = file.generics(keyword + 1).end;
    let end = file
        .find_in_type(start, &["where", "{"])
        .unwrap_or(body)
        .min(body);
    let is_separator =
        |&index: &usize| file.at(index) == "for" && index > start && file.at(index - 1) != "dyn";
    match file
        .type_level(start)
        .take_while(|&index| index < end)
        .find(is_separator)
    {
        Some(separator) => (
            Some(type_name(file, &(start..separator)).to_owned()),
            separator + 1..end,
        ),
        None => (None, start..end),
    }
}

/// The last segment of a type's path. Empty for a tuple, a slice or an array.
fn type_name<'a>(file: &'a File, tokens: &Tokens) -> &'a str {
    let outer = file
        .type_level(tokens.start)
        .take_while(|&index| index < tokens.end && file.at(index) != "+");
    outer
        .filter_map(|index| file.word(index))
        .filter(|&word| word != "mut")
        .last()
        .unwrap_or("")
}
