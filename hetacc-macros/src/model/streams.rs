//! The accesses that a kernel makes for several iterations at once.

use super::shape::primitive;
use super::terms::{Kind, Polynomial, TermId};
use super::{Access, Reader, Target};
use hetacc_footprint::{Effect, Operator};

/// A body is repeated for each element of a vector, so a long one is not worth it.
pub(super) const LONGEST_BODY: usize = 400;

/// An access that moves one element with each iteration that a thread takes.
pub(crate) struct Stream {
    pub(crate) array: usize,
    pub(crate) index: TermId,
    pub(crate) effect: Effect,
}

impl Reader<'_> {
    pub(super) fn choose_streams(&mut self) {
        self.model.is_short = self.is_short();
        if self.model.tiles.is_none() && self.is_short() && !self.model.has_array_fold() {
            self.model.streams = self.streams(|access| self.moves_by_one(access, self.depth - 1));
        }
    }

    /// Whether the body may be repeated.
    pub(super) fn is_short(&self) -> bool {
        self.model.is_light && self.cx.body.tree.size() <= LONGEST_BODY
    }

    /// Each array gets one at most, since its neighbouring accesses cannot all be aligned.
    pub(super) fn streams(&self, suits: impl Fn(&Access<'_>) -> bool) -> Vec<Stream> {
        let model = &self.model;
        let streams = model
            .captures
            .arrays
            .iter()
            .enumerate()
            .filter_map(|(number, array)| {
                let element = &model.captures.witnesses[array.element].1;
                let may_be_primitive = primitive(element).is_some()
                    || self.cx.generics.contains(&crate::syntax::text(element));
                let accesses = model.accesses.iter();
                let accesses: Vec<_> = accesses
                    .filter(|access| access.target == Target::Array(number))
                    .collect();
                let chosen = accesses
                    .iter()
                    .find(|access| may_be_primitive && suits(access))?;
                // A register copy must be the only way to an element that changes.
                let is_alone = (accesses.iter())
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
        streams.collect()
    }

    /// A stream's address is also computed for padding, where a division could panic.
    pub(super) fn moves_by_one(&self, access: &Access<'_>, level: usize) -> bool {
        let terms = &self.model.terms;
        let divides = |part| {
            matches!(
                terms[part].kind,
                Kind::Binary {
                    op: Operator::Div | Operator::Rem | Operator::RemEuclid,
                    ..
                }
            )
        };
        let mut parts = terms.reachable([access.index], Kind::operands).into_iter();
        access.is_hoisted
            && access.scope == self.depth - 1
            && !parts.any(|part| divides(part) && terms[part].varies)
            && terms.stride(access.index, level) == Some(Polynomial::from([(Vec::new(), 1)]))
    }

    /// An array that the loop only adds numbers to can have copies in each block.
    pub(super) fn choose_private(&mut self) {
        let model = &self.model;
        let suits = |&array: &usize| {
            let element =
                primitive(&model.captures.witnesses[model.captures.arrays[array].element].1);
            let mut updates = model
                .edits
                .values()
                .filter_map(|edit| match edit {
                    super::Edit::Atomic { site, update, .. } if site.array == array => Some(update),
                    _ => None,
                })
                .peekable();
            // A sum that is checked must be the array's own.
            let is_unchecked = |name: &str| name.starts_with('f') || !self.cx.overflow_checks;
            element.is_some_and(|(name, bytes)| matches!(bytes, 4 | 8) && is_unchecked(&name))
                && updates.peek().is_some()
                && updates.all(|update| update == "Add" || update == "Sub")
        };
        let is_plain = !model.has_scan() && model.last_spread.is_none();
        self.model.private = (0..model.captures.arrays.len())
            .find(suits)
            .filter(|_| is_plain);
    }
}
