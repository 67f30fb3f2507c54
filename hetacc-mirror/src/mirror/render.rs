//! Writes the living items of a crate, under their verdicts, as a tree of files.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use nvptx_builder::Error;

use super::poison;
use super::verdict::{self, Action, Verdicts};
use super::writer::{Part, Writer};
use crate::Request;
use crate::source::{Kind, Mark, Node, NodeId, ROOT, Tokens, Tree};

/// The files of a mirror, by their paths.
pub(super) type Rendered<'a> = HashMap<PathBuf, Writer<'a>>;

pub(super) struct Renderer<'a, 'r> {
    pub(super) tree: &'a Tree,
    pub(super) live: &'r [bool],
    pub(super) verdicts: &'r Verdicts,
    /// For the final crate, the requests to compile. `None` for a library.
    pub(super) wanted: Option<&'r [&'r Request]>,
    /// How the symbols of its stubs start.
    pub(super) stub_prefix: &'r str,
    pub(super) folder: &'r Path,
    pub(super) files: Rendered<'a>,
}

/// Where a file goes. The whole path is repeated, so that relative paths between files still hold.
pub(super) fn mirrored(folder: &Path, path: &Path) -> PathBuf {
    let mut mirrored = folder.join("tree");
    for component in path.components() {
        match component {
            Component::RootDir => {}
            Component::Prefix(drive) => mirrored.push(drive.as_os_str().to_string_lossy().replace([':', '\\', '?'], "")),
            other => mirrored.push(other),
        }
    }
    mirrored
}

impl<'a> Renderer<'a, '_> {
    pub(super) fn write(mut self) -> Result<Rendered<'a>, Error> {
        self.module_file(ROOT);
        let create = |path: &Path, bytes: &[u8]| {
            fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, bytes)).map_err(Error::at(path))
        };
        for included in self.files.values().flat_map(|out| &out.included) {
            if let Ok(bytes) = fs::read(included) {
                create(&mirrored(self.folder, included), &bytes)?;
            }
        }
        self.files.iter().try_for_each(|(path, out)| create(path, out.text.as_bytes()))?;
        Ok(self.files)
    }

    fn module_file(&mut self, id: NodeId) {
        let Kind::Module { file: Some(file), .. } = self.tree.nodes[id].kind else { return };
        let mut out = Writer::new(&self.tree.files[file]);
        self.module_items(&mut out, id);
        if id == ROOT && self.wanted.is_some() {
            // Even a `no_std` crate needs the panic handler.
            out.insert("\nextern crate std as _;\n");
        }
        self.files.insert(mirrored(self.folder, &out.file.path), out);
    }

    fn module_items(&mut self, out: &mut Writer<'a>, id: NodeId) {
        if let Kind::Module { inner, .. } = &self.tree.nodes[id].kind {
            for attribute in inner.iter().filter(|attribute| out.file.builtin_attribute(attribute) == Some(true)) {
                attribute_in(out, "#![", attribute, "]");
            }
        }
        self.items(out, id);
    }

    fn items(&mut self, out: &mut Writer<'a>, parent: NodeId) {
        for &id in &self.tree.nodes[parent].children {
            let node = &self.tree.nodes[id];
            // With no room for a brace before it, its copy is a plain item that needs the name.
            let gives_way = node.mark == Mark::Own && out.file.position(node.tokens.start) == (1, 1) && self.is_wanted(id);
            if !gives_way {
                self.item(out, id);
            }
            let members = if matches!(node.kind, Kind::Impl { .. } | Kind::Trait) { &node.children[..] } else { &[id] };
            for &member in members {
                if self.tree.nodes[member].kind == Kind::Function && self.is_wanted(member) {
                    self.marked_copy(out, member, gives_way);
                }
            }
        }
    }

    fn is_wanted(&self, id: NodeId) -> bool {
        let (node, Some(wanted)) = (&self.tree.nodes[id], self.wanted) else { return false };
        if node.kind == Kind::Function && node.mark == Mark::None {
            return false;
        }
        let (file, lines) = (&self.tree.file_of(id).shown, self.tree.lines(id));
        // A request that a macro produced has the lines of the macro, not of its call.
        (node.kind == Kind::Statement && !node.name.is_empty())
            || wanted.iter().any(|request| request.overlaps(file, &lines))
            || node.children.iter().any(|&child| self.is_wanted(child))
    }

    /// Compiles the marks of a function outside it, where its signature and statements do no harm.
    fn marked_copy(&mut self, out: &mut Writer<'a>, id: NodeId, as_item: bool) {
        let (node, mut copy) = (&self.tree.nodes[id], Writer::new(out.file));
        if node.mark == Mark::Own {
            copy.insert(if as_item { "" } else { "{" });
            let mut next = node.tokens.start;
            copy.docs(next);
            // Outside a test build, `#[test]` would remove the function before the mark sees it.
            let before_mark = node.attributes.iter().take_while(|attribute| out.file.builtin_attribute(attribute).is_some());
            for test in before_mark.filter(|it| ["[test]", "[bench]"].contains(&out.file.source(it.start - 1..it.end + 1))) {
                copy.verbatim(next..test.start - 2);
                if next < test.start - 2 {
                    copy.docs(test.start - 2);
                }
                next = test.end + 1;
                copy.docs(next);
            }
            copy.verbatim(next..node.tokens.end);
            copy.site(0, id, Part::Marked);
            copy.insert(if as_item { "" } else { "}" });
        } else {
            self.items(&mut copy, id);
        }
        let call = self.include(id, copy);
        out.insert(&if as_item { format!(" {call};") } else { format!(" const _: () = {call};") });
    }

    fn include(&mut self, id: NodeId, contents: Writer<'a>) -> String {
        let path = mirrored(self.folder, &contents.file.path).with_extension(format!("{id}.rs"));
        let call = format!("include!({:?})", path.display().to_string());
        self.files.insert(path, contents);
        call
    }

    fn item(&mut self, out: &mut Writer<'a>, id: NodeId) {
        let (tree, node, start) = (self.tree, &self.tree.nodes[id], out.text.len());
        let action = verdict::action(tree, self.verdicts, id);
        if !self.live[id] || action == Some(Action::Remove) || verdict::is_withdrawn(tree, self.verdicts, id) {
            return;
        }
        match &node.kind {
            _ if action == Some(Action::Poison) => {
                out.seek(node.visibility.start);
                out.insert(&poison::items(tree, id, &self.symbol(id)));
            }
            Kind::Block | Kind::Statement if !self.is_wanted(id) => {}
            Kind::Block => {
                out.verbatim(node.tokens.start..node.tokens.start + 1);
                self.items(out, id);
                out.insert("}");
            }
            Kind::Statement => {
                out.docs(node.tokens.start);
                out.verbatim(node.tokens.clone());
                // The mark may expand to nothing, so it must not be on the block's last expression.
                out.insert(if node.name.is_empty() { " {}" } else { ";" });
                out.site(start, id, Part::Marked);
            }
            Kind::Include { file } => {
                let mut contents = Writer::new(&tree.files[*file]);
                self.items(&mut contents, id);
                out.seek(node.keyword);
                out.insert(&format!("{};", self.include(id, contents)));
            }
            _ => {
                self.attributes(out, id, action.is_some());
                self.visibility(out, id);
                self.definition(out, id, action.is_some());
            }
        }
        out.site(start, id, Part::Whole);
    }

    fn attributes(&mut self, out: &mut Writer<'a>, id: NodeId, is_stub: bool) {
        let node = &self.tree.nodes[id];
        for attribute in &node.attributes {
            let start = out.text.len();
            match out.file.builtin_attribute(attribute) {
                Some(true) if out.file.at(attribute.start) == "path" => self.path_attribute(out, attribute),
                Some(true) if !is_stub => attribute_in(out, "#[", attribute, "]"),
                None if !is_stub && node.kind != Kind::Type => attribute_in(out, "#[", attribute, "]"),
                _ => {}
            }
            out.site(start, id, Part::Body);
            for &child in &node.children {
                let (part, start) = (&self.tree.nodes[child], out.text.len());
                if attribute.contains(&part.tokens.start) && !self.verdicts.contains_key(&child) {
                    let (before, after) = if part.kind == Kind::Derive { ("#[derive(", ")]") } else { ("#[", "]") };
                    attribute_in(out, before, &part.tokens, after);
                    out.site(start, child, Part::Whole);
                }
            }
        }
    }

    fn path_attribute(&self, out: &mut Writer<'a>, attribute: &Tokens) {
        match out.file.string(attribute.start + 2).map(PathBuf::from).filter(|path| path.is_absolute()) {
            Some(path) => out.insert(&format!("#[path = {:?}]", mirrored(self.folder, &path).display().to_string())),
            None => attribute_in(out, "#[", attribute, "]"),
        }
    }

    /// Kernels name types by their full paths, so modules and types are opened to the whole crate.
    fn visibility(&self, out: &mut Writer<'a>, id: NodeId) {
        let node = &self.tree.nodes[id];
        let is_closed = matches!(node.kind, Kind::Module { .. } | Kind::Type | Kind::Trait) && node.visibility.len() != 1;
        if self.wanted.is_some() && is_closed && !could_change_a_glob(self.tree, id) {
            out.insert(" pub(crate) ");
        } else {
            out.verbatim(node.visibility.clone());
        }
    }

    fn definition(&mut self, out: &mut Writer<'a>, id: NodeId, is_stub: bool) {
        let node = &self.tree.nodes[id];
        match (&node.kind, node.body) {
            (Kind::Import { path }, _) => {
                out.seek(node.keyword);
                out.insert(&import(node, path));
            }
            (Kind::Module { .. }, None) => {
                out.copy(node.header());
                self.module_file(id);
            }
            (Kind::Module { .. } | Kind::Impl { .. } | Kind::Trait, Some(open)) => {
                out.copy(node.visibility.end..open + 1);
                if matches!(node.kind, Kind::Module { .. }) {
                    self.module_items(out, id);
                } else {
                    node.children.iter().for_each(|&member| self.item(out, member));
                }
                out.insert("}");
            }
            (Kind::Function, Some(open)) => {
                // A stub cannot be evaluated at compile time.
                let skipped = usize::from(is_stub && out.file.at(node.visibility.end) == "const");
                out.copy(node.visibility.end + skipped..open);
                let start = out.text.len();
                if is_stub {
                    out.insert(&poison::stub(&self.symbol(id)));
                } else {
                    out.copy(open..node.tokens.end);
                }
                out.site(start, id, Part::Body);
            }
            _ => self.with_parts(out, id),
        }
    }

    /// Copies an item whose parts may each have a verdict.
    fn with_parts(&mut self, out: &mut Writer<'a>, id: NodeId) {
        let node = &self.tree.nodes[id];
        // A mark knows its function by the tokens.
        let copy = if node.mark == Mark::None { Writer::copy } else { Writer::verbatim };
        let mut next = node.visibility.end;
        for &child in node.children.iter().filter(|&&child| self.tree.nodes[child].tokens.start > node.keyword) {
            let part = &self.tree.nodes[child];
            if matches!(part.kind, Kind::Module { .. }) {
                self.module_file(child);
                continue;
            }
            copy(out, next..part.tokens.start);
            out.seek(part.tokens.start);
            let start = out.text.len();
            match (&part.kind, self.verdicts.contains_key(&child)) {
                (_, false) => copy(out, part.tokens.clone()),
                (Kind::Field, true) => out.insert(&poison::field(self.tree, child)),
                (Kind::QuotedBody, true) => out.insert(&poison::stub(&self.symbol(child))),
                (_, true) => {}
            }
            out.site(start, child, Part::Body);
            next = part.tokens.end;
        }
        copy(out, next..node.tokens.end);
    }

    fn symbol(&self, id: NodeId) -> String {
        format!("{}{id}", self.stub_prefix)
    }
}

fn attribute_in(out: &mut Writer<'_>, before: &str, contents: &Tokens, after: &str) {
    out.insert(before);
    out.verbatim(contents.clone());
    out.insert(after);
}

fn import(node: &Node, path: &[String]) -> String {
    let rename = if node.name == "*" { String::new() } else if node.name == "_" { " as _".into() } else { format!(" as r#{}", node.name) };
    match path.split_last() {
        Some((last, outer)) if last == "self" && !outer.is_empty() => format!("use {}::{{self{rename}}};", outer.join("::")),
        _ => format!("use {}{rename};", path.join("::")),
    }
}

/// Whether a glob of the item's module could come to import it in the place of a namesake.
fn could_change_a_glob(tree: &Tree, id: NodeId) -> bool {
    let (node, module) = (&tree.nodes[id], &tree.parent(id).name);
    let globs = || tree.nodes.iter().filter_map(|other| match &other.kind {
        Kind::Import { path } if other.name == "*" => Some(path),
        _ => None,
    });
    let is_namesake = |other: &Node| other.name == node.name && matches!(other.kind, Kind::Module { .. } | Kind::Type | Kind::Trait | Kind::Alias);
    const PRELUDE: [&str; 8] = ["Box", "Option", "Result", "String", "Vec", "core", "alloc", "std"];
    // A trait that a glob brings into scope changes what methods resolve to.
    globs().any(|path| path.iter().rev().nth(1) == Some(module))
        && (node.kind == Kind::Trait || PRELUDE.contains(&node.name.as_str()) || tree.nodes.iter().filter(|other| is_namesake(other)).count() > 1)
}
