//! What is done about an item that does not compile for the device.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::explain::Reason;
use super::writer::Part;
use crate::source::{Kind, Mark, NodeId, ROOT, Tree};

/// From the mildest to the last resort.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum Action {
    /// The body becomes a call to an undefined symbol, so only a kernel that runs it fails.
    Stub,
    /// The name stays, so that nothing else takes its place, but any use of it is an error.
    Poison,
    Remove,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(super) action: Action,
    pub(super) reason: Reason,
    /// Counted from the item's first line, so that a remembered verdict moves with it.
    pub(super) line_offset: usize,
    pub(super) column: usize,
}

pub(crate) type Verdicts = BTreeMap<NodeId, Verdict>;

pub(super) fn action(tree: &Tree, verdicts: &Verdicts, id: NodeId) -> Option<Action> {
    let node = &tree.nodes[id];
    let is_marked_function = node.kind == Kind::Function && node.mark != Mark::None;
    verdicts
        .get(&id)
        .map(|verdict| verdict.action)
        .or(is_marked_function.then_some(Action::Stub))
}

/// Whether a member of a trait's `impl` has to go because the trait's own is poisoned.
pub(super) fn is_withdrawn(tree: &Tree, verdicts: &Verdicts, id: NodeId) -> bool {
    tree.implemented_trait(id).is_some_and(|owner| {
        verdicts.iter().any(|(&other, verdict)| {
            let parent = tree.parent(other);
            verdict.action > Action::Stub
                && parent.kind == Kind::Trait
                && parent.name == owner
                && tree.nodes[other].name == tree.nodes[id].name
        })
    })
}

/// The next thing to try for an error in a node, and the node to try it on.
pub(super) fn escalate(
    tree: &Tree,
    verdicts: &Verdicts,
    id: NodeId,
    part: Part,
) -> Option<(NodeId, Action)> {
    let (node, so_far) = (&tree.nodes[id], action(tree, verdicts, id));
    let to_parent = || escalate(tree, verdicts, node.parent, Part::Whole);
    let next = match (&node.kind, so_far) {
        _ if id == ROOT => return None,
        (_, Some(Action::Remove)) => return None,
        (Kind::Function | Kind::QuotedBody, None) if part == Part::Body => Action::Stub,
        (Kind::QuotedBody | Kind::Block, _) => return None,
        // Without this member, a default of the trait's would silently take its place.
        _ if tree.implemented_trait(id).is_some() => return to_parent(),
        (Kind::Alias, _) if matches!(tree.parent(id).kind, Kind::Trait | Kind::Impl { .. }) => {
            return to_parent();
        }
        (Kind::Field, Some(_)) => return to_parent(),
        (Kind::Import { .. } | Kind::Value | Kind::ExternCrate, _)
            if node.name == "*" || node.name == "_" =>
        {
            Action::Remove
        }
        (
            Kind::Impl { .. }
            | Kind::Include { .. }
            | Kind::Derive
            | Kind::Attribute
            | Kind::Statement
            | Kind::Macro,
            _,
        ) => Action::Remove,
        (_, Some(Action::Poison)) => Action::Remove,
        _ => Action::Poison,
    };
    Some((id, next))
}
