//! Writes the living items of a crate, under their verdicts, as a tree of files.

mod definition;
mod marked;

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use nvptx_builder::Error;

use super::poison;
use super::verdict::{self, Action, Verdicts};
use super::writer::{Part, Writer};
use crate::Request;
use crate::source::{Kind, Mark, NodeId, ROOT, Tree};
use definition::attribute_in;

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
            Component::Prefix(drive) => mirrored.push(
                drive
                    .as_os_str()
                    .to_string_lossy()
                    .replace([':', '\\', '?'], ""),
            ),
            other => mirrored.push(other),
        }
    }
    mirrored
}

impl<'a> Renderer<'a, '_> {
    pub(super) fn write(mut self) -> Result<Rendered<'a>, Error> {
        self.module_file(ROOT);
        let create = |path: &Path, bytes: &[u8]| {
            fs::create_dir_all(path.parent().unwrap_or(path))
                .and_then(|()| fs::write(path, bytes))
                .map_err(Error::at(path))
        };
        for included in self.files.values().flat_map(|out| &out.included) {
            if let Ok(bytes) = fs::read(included) {
                create(&mirrored(self.folder, included), &bytes)?;
            }
        }
        self.files
            .iter()
            .try_for_each(|(path, out)| create(path, out.text.as_bytes()))?;
        Ok(self.files)
    }

    fn module_file(&mut self, id: NodeId) {
        let Kind::Module {
            file: Some(file), ..
        } = self.tree.nodes[id].kind
        else {
            return;
        };
        let mut out = Writer::new(&self.tree.files[file]);
        self.module_items(&mut out, id);
        if id == ROOT && self.wanted.is_some() {
            // Even a `no_std` crate needs the panic handler.
            out.insert("\nextern crate std as _;\n");
        }
        self.files
            .insert(mirrored(self.folder, &out.file.path), out);
    }

    fn module_items(&mut self, out: &mut Writer<'a>, id: NodeId) {
        if let Kind::Module { inner, .. } = &self.tree.nodes[id].kind {
            for attribute in inner
                .iter()
                .filter(|attribute| out.file.builtin_attribute(attribute) == Some(true))
            {
                attribute_in(out, "#![", attribute, "]");
            }
        }
        self.items(out, id);
    }

    fn items(&mut self, out: &mut Writer<'a>, parent: NodeId) {
        for &id in &self.tree.nodes[parent].children {
            let node = &self.tree.nodes[id];
            // With no room for a brace before it, its copy is a plain item that needs the name.
            let gives_way = node.mark == Mark::Own
                && out.file.position(node.tokens.start) == (1, 1)
                && self.is_wanted(id);
            if !gives_way {
                self.item(out, id);
            }
            let members = if matches!(node.kind, Kind::Impl { .. } | Kind::Trait) {
                &node.children[..]
            } else {
                &[id]
            };
            for &member in members {
                if self.tree.nodes[member].kind == Kind::Function && self.is_wanted(member) {
                    self.marked_copy(out, member, gives_way);
                }
            }
        }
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
        if !self.live[id]
            || action == Some(Action::Remove)
            || verdict::is_withdrawn(tree, self.verdicts, id)
        {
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

    fn symbol(&self, id: NodeId) -> String {
        format!("{}{id}", self.stub_prefix)
    }
}
