//! Refuses each use of a pointer that could tell a pool from the objects in it.
//!
//! In a pool, objects have other addresses and other neighbours, and their links have other values.
//!
//! Invariant: a link is read only as a pointer and is never written, and two addresses are compared only within
//! one object.

use super::links::{Content, Leaf};
use super::points_to::{Address, KindId, PointsTo};
use crate::captures::updates::UPDATE;
use crate::cfg::Cfg;
use crate::ir::{Function, Instruction, Op, Site, Type, Value};
use crate::refusal::Cause;

pub(super) struct Uses<'u, 'f, 'a> {
    pub(super) found: &'u PointsTo<'f, 'a>,
    pub(super) function: &'u Function,
    pub(super) cfg: &'u Cfg,
    /// What the source calls each kind of object.
    pub(super) names: &'u [String],
    /// The kinds that the loop also reads through inputs, which a write would leave behind.
    pub(super) read_only: &'u [KindId],
}

impl Uses<'_, '_, '_> {
    pub(super) fn check(&self, site: Site, instruction: &Instruction) -> Result<(), Cause> {
        let mentions = instruction.mentions.iter();
        let mut mentioned =
            mentions.filter_map(|name| self.found.address(&Value::Local(name.clone())));
        let Some(first) = mentioned.clone().next() else {
            return Ok(());
        };
        let name = || self.names[first.kind].clone();
        match &instruction.op {
            Op::Address { .. }
            | Op::Cast {
                from: Type::Pointer,
                ..
            } => Ok(()),
            Op::Phi { incoming, .. } => self.choice(first, incoming.iter().map(|(value, _)| value)),
            Op::Select {
                then, otherwise, ..
            } => self.choice(first, [then, otherwise]),
            Op::Compare {
                right: Value::Null, ..
            } => Ok(()),
            Op::Compare { left, right, .. } | Op::Binary { left, right, .. } => {
                let [left, right] = [left, right].map(|operand| self.found.address(operand));
                let is_one_object = left.zip(right).is_some_and(|(left, right)| {
                    left.origin.is_some() && left.origin == right.origin
                });
                (self.found.is_captured(first.kind) || is_one_object)
                    .then_some(())
                    .ok_or_else(|| Cause::Address(name()))
            }
            Op::Load {
                ty: Type::Pointer, ..
            } if self.found.links_at(first).is_some() => Ok(()),
            // An earlier round has taken it for a link.
            Op::Load { .. }
                if instruction
                    .result
                    .clone()
                    .and_then(|name| self.found.address(&Value::Local(name)))
                    .is_some() =>
            {
                Err(Cause::UnknownPointer)
            }
            Op::Load { ty, address, .. } => self.access(address, ty.bytes(), Some(ty), false),
            Op::Store {
                ty, value, address, ..
            } if self.found.address(value).is_none() => {
                self.access(address, ty.bytes(), Some(ty), true)
            }
            Op::Call { callee, arguments }
                if callee.starts_with(UPDATE) && self.found.address(&arguments[1].1).is_none() =>
            {
                let ty = &arguments[1].0;
                self.access(&arguments[0].1, ty.bytes(), Some(ty), true)
            }
            Op::Call { callee, .. } if callee == "llvm.assume" => Ok(()),
            Op::Call { callee, arguments } if callee.starts_with("llvm.mem") => {
                let bytes = match arguments[2].1 {
                    Value::Int(bytes) => bytes as u64,
                    _ => u64::MAX,
                };
                self.access(&arguments[0].1, bytes, None, true)?;
                self.access(&arguments[1].1, bytes, None, false)
            }
            // A panic's message may read an object, but cannot follow its links.
            _ if self.cfg.is_doomed[site.block]
                && mentioned.all(|address| self.is_plain(address)) =>
            {
                Ok(())
            }
            _ => Err(Cause::Escape(name())),
        }
    }

    fn is_plain(&self, address: Address) -> bool {
        self.found
            .kinds_at(address)
            .all(|kind| self.found.kinds[kind].element.is_plain())
    }

    /// What is loaded through a pointer that may also point elsewhere would have no one meaning.
    fn choice<'v>(
        &self,
        address: Address,
        arms: impl IntoIterator<Item = &'v Value>,
    ) -> Result<(), Cause> {
        let is_known = |arm: &Value| {
            matches!(arm, Value::Null | Value::Undefined) || self.found.address(arm).is_some()
        };
        (self.is_plain(address) || arms.into_iter().all(is_known))
            .then_some(())
            .ok_or(Cause::UnknownPointer)
    }

    /// Whether the loop may write a tag on the way to this leaf. What it then writes in a link's place would not come back.
    fn may_change_variant(&self, id: KindId, leaf: &Leaf<'_>) -> bool {
        let tags = leaf.tags.iter().map(|tag| Leaf {
            bytes: tag.offset..tag.offset + tag.bytes,
            ..leaf.clone()
        });
        let mut writes =
            self.function
                .instructions()
                .filter_map(|(_, instruction)| match &instruction.op {
                    Op::Store { ty, address, .. } => {
                        Some((self.found.address(address)?, ty.bytes()))
                    }
                    Op::Call { arguments, .. } => {
                        Some((self.found.address(&arguments.first()?.1)?, u64::MAX))
                    }
                    _ => None,
                });
        writes.any(|(address, bytes)| {
            self.found.kinds_at(address).any(|kind| kind == id)
                && tags
                    .clone()
                    .any(|tag| self.found.kinds[id].may_touch(address, bytes, &tag))
        })
    }

    /// A load or a store of this type, or else a copy.
    fn access(
        &self,
        address: &Value,
        bytes: u64,
        ty: Option<&Type>,
        writes: bool,
    ) -> Result<(), Cause> {
        let Some(address) = self.found.address(address) else {
            return Ok(());
        };
        for id in self.found.kinds_at(address) {
            let kind = &self.found.kinds[id];
            if writes && self.read_only.contains(&id) {
                return Err(Cause::UnknownPointer);
            }
            if kind.form.is_of_a_map() && writes {
                return Err(Cause::MapWrite(
                    self.names[kind.source.map_or(id, |(holder, _)| holder)].clone(),
                ));
            } else if kind.form.is_of_a_map() && ty.is_some_and(|ty| *ty != Type::Pointer) {
                // A control byte or an entry seems to lie anywhere, and a map's code reads its pointers as pointers.
                continue;
            }
            let has_it = |leaf: &Leaf<'_>| {
                matches!(leaf.content, Content::Plain) && kind.may_lie_in(address, bytes, leaf)
            };
            let is_data = ty.is_some() && kind.leaves.iter().any(has_it);
            // No such number moves a pointer.
            let is_narrow = matches!(ty, Some(Type::Float(_) | Type::Int(16 | 32)));
            for (number, leaf) in kind.leaves.iter().enumerate() {
                // A pointer that the loop does not follow keeps the host's value.
                let matters = match leaf.content {
                    Content::Plain | Content::Edge => false,
                    _ => writes || self.found.target(id, number).is_some(),
                };
                let is_of_another_variant = !leaf.tags.is_empty()
                    && kind.is_exact(address)
                    && (!writes || is_narrow && !self.may_change_variant(id, leaf));
                // An index into a fixed array seems to reach the whole element.
                let is_in_array =
                    !kind.leaves.iter().any(|other| other.is_plain_over(leaf)) && is_narrow;
                if matters
                    && kind.may_touch(address, bytes, leaf)
                    && !(is_data && (is_of_another_variant || is_in_array))
                {
                    return Err(if writes || ty.is_none() {
                        Cause::Relinked(self.names[id].clone())
                    } else {
                        Cause::UnknownPointer
                    });
                }
            }
        }
        Ok(())
    }
}
