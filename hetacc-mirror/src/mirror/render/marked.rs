//! Writes the copies in which marks are expanded.

use super::Renderer;
use crate::mirror::writer::{Part, Writer};
use crate::source::{Kind, Mark, NodeId};

impl<'a> Renderer<'a, '_> {
    pub(super) fn is_wanted(&self, id: NodeId) -> bool {
        let (node, Some(wanted)) = (&self.tree.nodes[id], self.wanted) else {
            return false;
        };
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
    pub(super) fn marked_copy(&mut self, out: &mut Writer<'a>, id: NodeId, as_item: bool) {
        let (node, mut copy) = (&self.tree.nodes[id], Writer::new(out.file));
        if node.mark == Mark::Own {
            copy.insert(if as_item { "" } else { "{" });
            let mut next = node.tokens.start;
            copy.docs(next);
            // Outside a test build, `#[test]` would remove the function before the mark sees it.
            let before_mark = node
                .attributes
                .iter()
                .take_while(|attribute| out.file.builtin_attribute(attribute).is_some());
            for test in before_mark.filter(|it| {
                ["[test]", "[bench]"].contains(&out.file.source(it.start - 1..it.end + 1))
            }) {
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
        out.insert(&if as_item {
            format!(" {call};")
        } else {
            format!(" const _: () = {call};")
        });
    }
}
