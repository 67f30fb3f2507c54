//! The accesses that the fast kernel makes with vector instructions.

use super::shape::primitive;
use super::terms::{Kind, Polynomial, TermId};
use super::{Access, Reader, Target};
use hetacc_footprint::{Effect, Operator};

/// A body is repeated for each element of a vector, so a long one is not worth it.
const LONGEST_BODY: usize = 400;

/// An access that moves one element with each iteration of the innermost parallel loop.
pub(crate) struct Stream {
    pub(crate) array: usize,
    pub(crate) index: TermId,
    pub(crate) effect: Effect,
}

impl Reader<'_> {
    /// Each array gets one at most, since its neighbouring accesses cannot all be aligned.
    pub(super) fn choose_streams(&mut self) {
        let model = &self.model;

        if !model.is_light || model.has_rigid_fold() || self.cx.body.tree.size() > LONGEST_BODY {
            return;
        }
        let streams = model
            .captures
            .arrays
            .iter()
            .enumerate()
            .filter_map(|(number, array)| {
                let element = &model.captures.witnesses[array.element].1;
                let may_be_primitive = primitive(element).is_some()
                    || self.cx.generics.contains(&crate::syntax::text(element));
                let accesses: Vec<_> = model
                    .accesses
                    .iter()
                    .filter(|access| access.target == Target::Array(number))
                    .collect();
                let chosen = accesses
                    .iter()
                    .find(|access| may_be_primitive && self.moves_by_one(access))?;
                // A register copy must be the only way to an element that changes.
                let is_alone = accesses
                    .iter()
                    .all(|other| other.index == chosen.index && other.effect != Effect::Shared);
                let effect = match &accesses[..] {
                    _ if !array.is_written => {
                        Some(Effect::Read).filter(|_| chosen.is_unconditional)
                    }
                    _ if !is_alone || self.vouched() > 0 => None,
                    [only] if only.effect == Effect::Overwrite => Some(Effect::Overwrite),
                    _ => Some(Effect::Update),
                };
                Some(Stream {
                    array: number,
                    index: chosen.index,
                    effect: effect?,
                })
            });
        self.model.streams = streams.collect();
    }

    /// A stream's address is also computed for padding, where a division could panic.
    fn moves_by_one(&self, access: &Access<'_>) -> bool {
        let (terms, innermost) = (&self.model.terms, self.depth - 1);
        let divides = |part| {
            matches!(
                terms[part].kind,
                Kind::Binary {
                    op: Operator::Div | Operator::Rem | Operator::RemEuclid,
                    ..
                }
            )
        };
        access.is_hoisted
            && access.scope == innermost
            && !terms
                .reachable([access.index], Kind::operands)
                .into_iter()
                .any(|part| divides(part) && terms[part].varies)
            && terms.stride(access.index, innermost) == Some(Polynomial::from([(Vec::new(), 1)]))
    }
}
