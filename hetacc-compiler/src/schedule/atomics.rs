//! The `atomic` arrays of which threads can have copies of their own: privatisation.

use crate::analyse::{Analysis, Atomic};
use crate::fold::{Operation, Operator};
use crate::ir::Type;
use hetacc_kernels::frame::MOST_PRIVATE_ARRAYS;

/// One of the array's updates, if all of them combine among themselves as that one does.
pub(crate) fn privatised(analysis: &Analysis, array: usize) -> Option<&Atomic> {
    let mut all = analysis.atomics.iter().filter(|it| it.array == array);
    let first = all.next()?;
    let kind = |it: &Atomic| {
        (
            Operation {
                subtracts: false,
                ..it.operation
            },
            it.ty.clone(),
        )
    };
    // Of several checked updates, none would be known to be the one that overflows.
    all.all(|other| kind(other) == kind(first) && !first.operation.is_checked)
        .then_some(first)
}

/// The arrays that a block can update in shared memory. A sum that is checked must be the array's own.
pub(super) fn private(analysis: &Analysis) -> Vec<usize> {
    let suits = |it: &Atomic| {
        (it.operation.operator == Operator::Sum || matches!(it.ty, Type::Int(_)))
            && !it.operation.is_checked
            && it.shadow.is_none()
            && matches!(it.ty.bytes(), 4 | 8)
    };
    // A thread that panics first waits for its block, to add its share of the copies up. So no other may wait
    // for it, never end, or panic where the loop's own code does not.
    let can_wait = analysis.reductions.is_empty()
        && !analysis.stops_for_shadows()
        && analysis.unbounded.is_empty()
        && analysis.index_checks.is_empty()
        && analysis.atomics.iter().all(|it| !it.operation.is_checked);
    (0..analysis.model.units.len())
        .filter(|_| can_wait || !analysis.can_panic)
        .filter(|&array| privatised(analysis, array).is_some_and(suits))
        .take(MOST_PRIVATE_ARRAYS)
        .collect()
}
