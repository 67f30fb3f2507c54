//! What a transformation needs to know of a function: its graph, its effects, and its integers as terms.

use super::accesses::{self, Exemptions, Found};
use super::body::Body;
use super::effects::{self, Effects, Object, Touch};
use super::evolution::Evolution;
use super::model::Model;
use super::nest;
use super::terms::Term;
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::ir::{BlockId, Code, Module, Op, Value};

/// The marked loop, which comes before those inside it.
pub(super) const ROOT: LoopId = 0;

pub(super) struct Study<'b, 'a> {
    pub(super) body: &'b Body<'a>,
    pub(super) effects: &'b Effects<'a>,
    pub(super) evolution: Evolution<'b, 'a>,
}

/// What `then` makes of a function that is one counted loop, which passes no variable on.
pub(super) fn study<T>(
    module: &Module,
    captures: &Captures,
    then: impl FnOnce(&mut Study<'_, '_>) -> Option<T>,
) -> Option<T> {
    let body = &Body::of(&module.function, captures).ok()?;
    let mut problems = Vec::new();
    let effects = &effects::effects(body, module, &mut problems).ok()?;
    let evolution = Evolution::of(body);
    nest::levels(body, &evolution, effects, &[], 1, false).ok()?;
    problems.is_empty().then_some(())?;
    then(&mut Study {
        body,
        effects,
        evolution,
    })
}

impl<'b, 'a> Study<'b, 'a> {
    /// The touches of arrays, each with its array.
    pub(super) fn accesses(
        &self,
    ) -> impl Iterator<Item = (usize, &'b Touch<'a>)> + Clone + use<'b, 'a> {
        let touches = self.effects.touches.iter();
        touches.filter_map(|touch| match touch.object {
            Object::Array(array) => Some((array, touch)),
            _ => None,
        })
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = &'b Touch<'a>> + Clone + use<'b, 'a> {
        self.accesses().map(|(_, it)| it).filter(|it| it.writes)
    }

    /// Whether a loop passes nothing on but its induction variables, and leaves no value behind.
    pub(super) fn only_counts(&self, id: LoopId) -> bool {
        let body = self.body;
        let cfg = &body.cfg;
        let inductions = &self.evolution.inductions[id];
        let inside = body
            .instructions()
            .filter(|(site, _)| cfg.contains(id, site.block));
        let mut users = inside
            .filter_map(|(_, it)| it.result.as_deref())
            .flat_map(|name| body.users(name));
        body.carried(id)
            .all(|phi| inductions.iter().any(|it| it.name == phi.name))
            && users.all(|user| cfg.contains(id, user.block) || cfg.is_doomed[user.block])
    }

    /// In bytes from its array's start.
    pub(super) fn offset(&mut self, touch: &Touch<'_>) -> Term {
        self.evolution.term(touch.address, 64, touch.site.block)
    }

    /// Writes what computes a value of a loop's first step before that loop, if it takes only harmless arithmetic.
    pub(super) fn in_first_step(
        &self,
        id: LoopId,
        value: &Value,
        code: &mut Code,
    ) -> Option<String> {
        let body = self.body;
        let Some((site, op)) = body
            .definition(value)
            .filter(|_| !body.is_defined_outside(id, value))
        else {
            return Some(value.to_string());
        };
        if let Some(phi) = body.carried_as(id, value) {
            return Some(phi.first.to_string());
        }
        let mut copy = body.function[site].without_promises();
        let is_harmless = match op {
            Op::Binary { opcode, .. } => !opcode.ends_with("div") && !opcode.ends_with("rem"),
            Op::Cast { .. } | Op::Address { .. } | Op::Extract { .. } => true,
            _ => body.overflowing(value).is_some(),
        };
        for name in is_harmless
            .then_some(&body.function[site].mentions)?
            .iter()
            .filter(|it| it.starts_with('%'))
        {
            let operand = self.in_first_step(id, &Value::Local(name.clone()), code)?;
            copy.rename(name, &operand);
        }
        Some(code.value(copy.text))
    }

    /// That all checks pass, that no margin is negative where its block runs, and that the marked loop's iterations do not
    /// meet in these arrays.
    pub(super) fn premise(
        &mut self,
        margins: &[(BlockId, Term)],
        arrays: &[usize],
    ) -> Option<Model> {
        let found = self.found(margins, arrays)?;
        (!found.can_panic).then_some(found.model)
    }

    /// That no margin is negative, for a rewrite that keeps the checks and the order.
    pub(super) fn premise_with_checks(&mut self, margins: &[(BlockId, Term)]) -> Option<Model> {
        Some(self.found(margins, &[])?.model)
    }

    fn found(&mut self, margins: &[(BlockId, Term)], arrays: &[usize]) -> Option<Found> {
        let levels = nest::levels(self.body, &self.evolution, self.effects, &[], 1, false).ok()?;
        let touches = self.accesses().filter(|(array, _)| arrays.contains(array));
        let touches = Vec::from_iter(touches.map(|(_, touch)| touch.clone()));
        let exemptions = Exemptions::default();
        accesses::find(
            self.body,
            &mut self.evolution,
            &touches,
            &levels,
            exemptions,
            margins,
        )
        .ok()
    }
}
