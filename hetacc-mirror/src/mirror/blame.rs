//! Finds the item that an error of rustc's is about.

use std::path::Path;

use nvptx_builder::{Diagnostic, Span};

use super::explain::Reason;
use super::render::Rendered;
use super::verdict::{self, Action, Verdict, Verdicts};
use super::writer::{Part, Writer};
use crate::Request;
use crate::source::{Kind, Mark, NodeId, Tree};

/// A span of an error, in the mirror.
struct Hit<'a> {
    span: &'a Span,
    out: &'a Writer<'a>,
    node: NodeId,
    part: Part,
}

/// What an error leads to.
pub(super) enum Blame {
    Item(NodeId, Verdict),
    /// The error is in these marked functions, at this file, line and column.
    Requests(Vec<String>, (String, usize, usize), Reason),
    Nothing,
}

pub(super) struct Judge<'a> {
    pub(super) tree: &'a Tree,
    pub(super) files: &'a Rendered<'a>,
    pub(super) verdicts: &'a Verdicts,
    pub(super) wanted: &'a [&'a Request],
}

impl<'a> Judge<'a> {
    pub(super) fn blame(&self, error: &'a Diagnostic) -> Blame {
        // An error in a generic function of another crate has the user's line in a note.
        let (primary, others): (Vec<_>, Vec<_>) =
            error.spans.iter().partition(|span| span.is_primary);
        let mut spans = primary
            .into_iter()
            .chain(others)
            .chain(error.children.iter().flat_map(|note| &note.spans));
        let hits = spans
            .find_map(|span| Some(self.hits(span)).filter(|hits| !hits.is_empty()))
            .unwrap_or_default();
        let (Some(innermost), Some(outermost)) = (hits.first(), hits.last()) else {
            return Blame::Nothing;
        };
        let source = innermost
            .out
            .text
            .get(innermost.span.byte_start..innermost.span.byte_end)
            .unwrap_or("");
        let line = innermost
            .out
            .text
            .lines()
            .nth(innermost.span.line_start - 1)
            .unwrap_or("");
        let mut reason = Reason::from_error(error, source, line);
        if let Some(blame) = self.in_request(&hits, &reason) {
            return blame;
        }
        let Some((hit, (node, action))) = self.target(&hits, outermost, &reason) else {
            return Blame::Nothing;
        };
        let mut line_offset = hit
            .span
            .line_start
            .saturating_sub(*self.tree.lines(node).start());
        let mut column = hit.span.column_start;
        // When a stub or a poison fails in turn, the first error is still the one to report.
        if let Some(first) = self.verdicts.get(&node) {
            (reason, line_offset, column) = (first.reason.clone(), first.line_offset, first.column);
        } else if self.tree.nodes[node].kind == Kind::Function
            && self.tree.nodes[node].mark != Mark::None
        {
            reason = Reason::marked_function();
        }
        Blame::Item(
            node,
            Verdict {
                action,
                reason,
                line_offset,
                column,
            },
        )
    }

    /// The places of a span and of the macro calls around it, from the inside out.
    fn hits(&self, span: &'a Span) -> Vec<Hit<'a>> {
        let locate = |span: &'a Span| {
            let out = self.files.get(Path::new(&span.file_name))?;
            let &(_, node, part) = out
                .sites
                .iter()
                .find(|(range, ..)| range.contains(&span.byte_start))?;
            Some(Hit {
                span,
                out,
                node,
                part,
            })
        };
        span.backtrace().filter_map(locate).collect()
    }

    fn in_request(&self, hits: &[Hit<'_>], reason: &Reason) -> Option<Blame> {
        let outermost = hits.last()?;
        let is_copy = outermost.part == Part::Marked;
        if !is_copy
            && self
                .item_of(outermost.node)
                .is_none_or(|call| self.tree.nodes[call].mark == Mark::None)
        {
            return None;
        }
        let requests_on = |file: &str, lines| -> Vec<String> {
            let overlapping = self
                .wanted
                .iter()
                .filter(|request| request.overlaps(file, &lines));
            overlapping
                .map(|request| request.entry_prefix.clone())
                .collect()
        };
        let on_own_line = hits.iter().map(|hit| {
            (
                hit,
                requests_on(
                    &hit.out.file.shown,
                    hit.span.line_start..=hit.span.line_start,
                ),
            )
        });
        let around = is_copy.then(|| {
            (
                outermost,
                requests_on(&outermost.out.file.shown, self.tree.lines(outermost.node)),
            )
        });
        let (hit, requests) = on_own_line
            .chain(around)
            .find(|(_, requests)| !requests.is_empty())?;
        let place = (
            hit.out.file.shown.clone(),
            hit.span.line_start,
            hit.span.column_start,
        );
        Some(Blame::Requests(requests, place, reason.clone()))
    }

    /// The macro call among items that a node is, or is written in.
    fn item_of(&self, id: NodeId) -> Option<NodeId> {
        let id = if self.tree.nodes[id].kind == Kind::QuotedBody {
            self.tree.nodes[id].parent
        } else {
            id
        };
        (self.tree.nodes[id].kind == Kind::Opaque).then_some(id)
    }

    fn target<'h>(
        &self,
        hits: &'h [Hit<'a>],
        outermost: &'h Hit<'a>,
        reason: &Reason,
    ) -> Option<(&'h Hit<'a>, (NodeId, Action))> {
        let escalate = |node, part| verdict::escalate(self.tree, self.verdicts, node, part);
        if let Some(call) = self.item_of(outermost.node) {
            // Stubbing one function keeps the other items that the macro produces.
            let quoted = hits
                .iter()
                .filter(|hit| self.tree.nodes[hit.node].kind == Kind::QuotedBody);
            let mut stubs = quoted.filter_map(|hit| Some((hit, escalate(hit.node, Part::Body)?)));
            return stubs
                .next()
                .or_else(|| Some((outermost, escalate(call, Part::Whole)?)));
        }
        // Some errors about a derive point at the type's name.
        let is_culprit = |&&child: &&NodeId| {
            let part = &self.tree.nodes[child];
            part.kind == Kind::Derive
                && !self.verdicts.contains_key(&child)
                && reason.culprits.contains(&part.name)
        };
        let node = self.tree.nodes[outermost.node]
            .children
            .iter()
            .find(is_culprit)
            .unwrap_or(&outermost.node);
        Some((outermost, escalate(*node, outermost.part)?))
    }
}
