//! Chooses the arrays that get a shadow: those that `private` names, the slices of floats that `reduction` does, and the output.
//!
//! `hetacc_kernels::shadow` says how each kind works.

use super::body::Body;
use super::effects::{Kind, Object, Touch};
use super::evolution::Evolution;
use super::nest::Level;
use super::objects;
use crate::captures::SpareShadow;
use crate::directive::{Directive, names};
use crate::ir::Value;
use crate::refusal::{Cause, Located};
use crate::symbols::PRINT;
use hetacc_kernels::shadow;
use num_integer::gcd;

/// An array that a call keeps about its subject.
#[derive(Clone)]
pub(crate) struct Shadow {
    pub(crate) array: usize,
    /// The inputs that are its length, and what else its code is told.
    pub(crate) length: usize,
    pub(crate) setting: usize,
    pub(crate) subject: usize,
    pub(crate) kind: shadow::Kind,
}

impl Shadow {
    pub(super) fn new(spare: &SpareShadow, kind: shadow::Kind) -> Shadow {
        let &SpareShadow {
            subject,
            array,
            length,
            setting,
        } = spare;
        Shadow {
            array,
            length,
            setting,
            subject,
            kind,
        }
    }

    pub(crate) fn is_ranks(&self) -> bool {
        matches!(self.kind, shadow::Kind::Ranks { .. })
    }

    /// Whether each thread has a copy of its subject.
    pub(crate) fn is_private(&self) -> bool {
        matches!(self.kind, shadow::Kind::Private(_))
    }
}

/// `claimed` are the loops that a `private` clause speaks of.
pub(super) fn find(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    all: &[Touch<'_>],
    claimed: &[Level],
    directive: &Directive,
) -> Result<Vec<Shadow>, Located> {
    let mut shadows = Vec::new();
    for spare in &body.captures.shadows {
        let subject = spare.subject;
        let captured = &body.captures.arrays[subject];
        let touches = Vec::from_iter(all.iter().filter(|it| it.object == Object::Array(subject)));
        let kind = if subject == spare.array {
            let prints = body.instructions().filter(|(_, it)| it.calls(PRINT));
            let values = prints.filter_map(|(_, it)| Some(it.call()?.1.len() - 1));
            match values.map(|it| it + shadow::output::HEADER_WORDS).sum() {
                0 => continue,
                words => shadow::Kind::Output(words),
            }
        } else if names(&directive.private, &captured.name) {
            // The clause may be meant for another of the function's loops.
            let stays = |touch: &&&Touch<'_>| {
                let place = objects::place(body, evolution, all, touch);
                place.is_none_or(|place| {
                    let counters = evolution.terms.dependence(&place).counters;
                    claimed.iter().all(|level| !counters.contains(&level.id))
                })
            };
            if touches.iter().filter(|it| it.writes).find(stays).is_none() {
                continue;
            } else if let Some(touch) = touches
                .iter()
                .find(|it| it.choice.is_some() || it.kind == Kind::Atomic)
            {
                return Err(Cause::Escape(captured.name.clone()).at(&body.function[touch.site]));
            }
            let sizes = touches
                .iter()
                .filter(|it| it.writes)
                .map(|it| match it.bytes {
                    Value::Int(bytes) => bytes as u64,
                    _ => 0,
                });
            shadow::Kind::Private(sizes.fold(gcd(captured.element_bytes, 8), gcd) as usize)
        } else {
            let sums = body.updates().filter(|(site, update, _)| {
                names(&directive.reduced, &captured.name)
                    && update.fold.rounds()
                    && touches.iter().any(|it| it.site == *site)
            });
            let sizes = Vec::from_iter(sums.map(|(_, update, _)| update.fold.bytes()));
            match sizes[..] {
                [] => continue,
                [first, ..] if sizes.iter().all(|&it| it == first) => {
                    shadow::Kind::Sum(first as usize)
                }
                _ => return Err(Cause::MixedUpdates(captured.name.clone()).into()),
            }
        };
        shadows.push(Shadow::new(spare, kind));
    }
    Ok(shadows)
}
