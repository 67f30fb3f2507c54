//! What a loop's `atomic` arrays allow.

use super::accesses::Access;
use super::body::Body;
use super::shadows::Shadow;
use crate::fold::{Fold, Operation, Operator};
use crate::ir::{Site, Type, Value};
use crate::refusal::{Cause, Located};

/// An update that other threads may make at the same time.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Atomic {
    pub(crate) site: Site,
    pub(crate) array: usize,
    pub(crate) operation: Operation,
    pub(crate) ty: Type,
    /// The array that takes the update instead, for an exact sum.
    pub(crate) shadow: Option<usize>,
    /// Whether its array is of `std`'s atomics.
    pub(crate) is_std: bool,
}

/// Refuses the updates of one element that do not commute: those with different operators, and checked ones that go both
/// ways, since only the serial order says whether those overflow.
pub(super) fn find(
    body: &Body<'_>,
    accesses: &[Access],
    shadows: &[Shadow],
) -> Result<Vec<Atomic>, Located> {
    let mut atomics = Vec::<Atomic>::new();
    let mut directions = Vec::new();
    for (site, update, operand) in body.updates() {
        let (Some(access), Fold::BuiltIn(operation, ty)) =
            (accesses.iter().find(|it| it.site == site), &update.fold)
        else {
            continue;
        };
        let is_negative = match (operand, body.definition(operand)) {
            _ if !operation.is_signed => Some(false),
            (Value::Int(value), _) => Some(*value < 0),
            (_, Some((at, _))) if body.function[at].text.starts_with("zext ") => Some(false),
            _ => None,
        };
        let rises = is_negative
            .map(|is_negative| is_negative == operation.subtracts)
            .filter(|_| operation.is_checked);
        let element_bytes = body.captures.arrays[access.array].element_bytes;
        let may_meet = |other: &Atomic| {
            let its = accesses.iter().find(|it| it.site == other.site);
            its.is_some_and(|its| its.may_share_a_field(access, element_bytes))
        };
        let mut earlier = atomics
            .iter()
            .zip(&directions)
            // The updates of `std`'s atomics are gathered in a copy, by one operator.
            .filter(|(it, _)| it.array == access.array && (update.is_std || may_meet(it)));
        let commutes = |other: &Atomic| {
            let orders_alike = other.operation.is_signed == operation.is_signed
                || !matches!(operation.operator, Operator::Min | Operator::Max);
            other.ty == *ty && other.operation.operator == operation.operator && orders_alike
        };
        if !earlier.clone().all(|(it, _)| commutes(it)) {
            return Err(
                Cause::MixedUpdates(body.captures.arrays[access.array].name.clone())
                    .at(&body.function[site]),
            );
        }
        let is_mixed = earlier
            .any(|(it, its)| (it.operation.is_checked || operation.is_checked) && *its != rises);
        if is_mixed || operation.is_checked && rises.is_none() {
            return Err(
                Cause::NotAssociative(body.captures.arrays[access.array].name.clone())
                    .at(&body.function[site]),
            );
        }
        directions.push(rises);
        atomics.push(Atomic {
            site,
            array: access.array,
            operation: *operation,
            ty: ty.clone(),
            is_std: update.is_std,
            shadow: shadows
                .iter()
                .find(|it| it.subject == access.array && update.fold.rounds())
                .map(|it| it.array),
        });
    }
    Ok(atomics)
}
