//! Finds the parts of an item that can fail without the rest of it.

use super::items::{outline, visibility};
use super::loader::{Loader, Scope};
use super::{Kind, Node, Tokens};

impl Loader<'_> {
    /// Adds a node for each name that a `use` tree binds.
    pub(super) fn imports(
        &mut self,
        scope: &Scope<'_>,
        item: &Node,
        mut path: Vec<String>,
        tree: Tokens,
    ) {
        let file = scope.file;
        let mut name = None;
        for index in file.level(tree.start).take_while(|&index| index < tree.end) {
            match file.at(index) {
                "{" => {
                    return file
                        .arguments(index)
                        .into_iter()
                        .for_each(|part| self.imports(scope, item, path.clone(), part));
                }
                "::" if path.is_empty() => path.push(String::new()),
                "::" => {}
                "as" => {
                    name = file.word(index + 1);
                    break;
                }
                segment => path.push(segment.to_owned()),
            }
        }
        let last = path
            .iter()
            .rev()
            .find(|&segment| segment != "self")
            .map_or("", |last| last.trim_start_matches("r#"));
        let name = name.unwrap_or(last).to_owned();
        self.add(
            scope,
            Node {
                kind: Kind::Import { path },
                name,
                ..item.clone()
            },
        );
    }

    /// Adds a type's derives, the attributes of macros, and the types of its fields.
    pub(super) fn type_parts(&mut self, scope: &Scope<'_>, item: &Node) {
        let file = scope.file;
        for attribute in &item.attributes {
            if file.at(attribute.start) == "derive" {
                for path in file.arguments(attribute.start + 1) {
                    self.part(scope, Kind::Derive, file.path_end(path.start).0, path);
                }
            } else if file.builtin_attribute(attribute).is_none() {
                self.part(scope, Kind::Attribute, "", attribute.clone());
            }
        }
        let after_generics = file.generics(item.keyword + 2).end;
        let Some(open) = item
            .body
            .or((file.at(after_generics) == "(").then_some(after_generics))
        else {
            return;
        };
        if file.at(item.keyword) != "enum" {
            return self.fields(scope, open);
        }
        for variant in file.arguments(open) {
            let name = self.inner_attributes(scope, variant.start);
            if ["(", "{"].contains(&file.at(name + 1)) {
                self.fields(scope, name + 1);
            }
        }
    }

    fn fields(&mut self, scope: &Scope<'_>, open: usize) {
        let file = scope.file;
        for field in file.split(file.inside(open), file.type_level(open + 1)) {
            let start = visibility(file, self.inner_attributes(scope, field.start)).end;
            let (name, start) = if file.at(open) == "{" {
                (file.word(start), start + 2)
            } else {
                (None, start)
            };
            if start < field.end {
                self.part(scope, Kind::Field, name.unwrap_or(""), start..field.end);
            }
        }
    }

    /// Adds the attributes of a field or a variant, and returns the index after them.
    fn inner_attributes(&mut self, scope: &Scope<'_>, mut at: usize) -> usize {
        while scope.file.at(at) == "#" && scope.file.at(at + 1) == "[" {
            let end = scope.file.after(at + 1);
            if scope.file.at(at + 2) != "cfg" {
                self.part(scope, Kind::Attribute, "", at..end);
            }
            at = end;
        }
        at
    }

    /// Adds what looks like the body of a function, or like `mod name;`, in the text of a macro.
    pub(super) fn quoted_items(&mut self, scope: &Scope<'_>, item: &Node) {
        let file = scope.file;
        let mut at = item.keyword;
        while at < item.tokens.end {
            let name = at + 1 + usize::from(file.at(at + 1) == "$");
            if file.at(at) == "fn"
                && let Some(word) = file.word(name)
                && let Some(open) = file
                    .find_in_type(name, &["{", ";", "=>"])
                    .filter(|&open| file.at(open) == "{")
            {
                at = file.after(open);
                self.part(scope, Kind::QuotedBody, word, open..at);
                continue;
            }
            if item.kind == Kind::Opaque && ["#", "mod"].contains(&file.at(at)) {
                let attributes = self.settings.cfgs.outer(file, at);
                let module = outline(file, attributes.end, false)
                    .filter(|it| file.at(it.keyword) == "mod" && it.body.is_none());
                if let Some(module) = module {
                    at = module.tokens.end;
                    let id = self.add(
                        scope,
                        Node {
                            attributes: attributes.active,
                            ..module
                        },
                    );
                    // The macro may never emit it, so its file need not exist.
                    if self.module(scope, id).is_err() {
                        self.nodes[id].kind = Kind::Module {
                            file: None,
                            inner: vec![],
                        };
                    }
                    continue;
                }
            }
            at += 1;
        }
    }

    pub(super) fn part(&mut self, scope: &Scope<'_>, kind: Kind, name: &str, tokens: Tokens) {
        let start = tokens.start;
        self.add(
            scope,
            Node {
                kind,
                name: name.to_owned(),
                tokens,
                visibility: start..start,
                keyword: start,
                ..Node::default()
            },
        );
    }
}
