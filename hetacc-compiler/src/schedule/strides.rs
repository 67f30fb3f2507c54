//! What follows from the strides of a loop's accesses: vector loads, and the loop that neighbouring threads take.

use super::{Shape, UnitStride, Work};
use crate::analyse::{Access, Analysis, Stride};

/// Those of a CPU's cache line.
const LINE_BYTES: i128 = 64;
/// The bytes of the widest load.
pub(crate) const VECTOR_BYTES: usize = 16;
/// A thread takes no more of an array at once.
const MOST_ELEMENTS: usize = 16;
/// A thread's rows in a nest.
const ROWS: usize = 8;
/// Its rows and its columns, where elements are small.
const SMALL_SIDE: usize = hetacc_kernels::frame::IN_STEP;
/// Its rows where an access crosses the block.
const TRANSPOSED_ROWS: usize = 16;
const SMALL_ELEMENT: u64 = 4;
/// The most instructions of a body that is repeated for a vector or for rows.
pub(super) const SHORT_BODY: usize = 250;
/// The most of one that is repeated for several vectors, or for columns too.
pub(super) const TINY_BODY: usize = 80;

pub(super) fn has_at_most(analysis: &Analysis, instructions: usize) -> bool {
    analysis.is_straight && analysis.size <= instructions
}

fn moves_by_one(analysis: &Analysis, access: &Access, level: usize) -> bool {
    access.regular.is_some() && stride(analysis, access, level) == Some(Stride::Constant(1))
}

fn stride(analysis: &Analysis, access: &Access, level: usize) -> Option<Stride> {
    Some(access.index.as_ref()?.stride(analysis.levels[level].id))
}

/// Whether an access jumps with the innermost loop, and creeps with the one around it. A CPU then goes
/// through tiles.
pub(crate) fn is_strided(analysis: &Analysis) -> bool {
    let Some(outer) = analysis.levels.len().checked_sub(2) else {
        return false;
    };
    analysis.is_straight
        && analysis.measure.is_none()
        && analysis.accesses.iter().any(|access| {
            let unit = i128::from(analysis.model.units[access.array]);
            let is_near =
                |stride| matches!(stride, Stride::Constant(by) if (by * unit).abs() < LINE_BYTES);
            let [Some(creeps), Some(jumps)] =
                [outer, outer + 1].map(|level| stride(analysis, access, level))
            else {
                return false;
            };
            creeps != Stride::Constant(0) && is_near(creeps) && !is_near(jumps)
        })
}

/// Whether its units fit a register.
fn is_number(analysis: &Analysis, array: usize) -> bool {
    matches!(analysis.model.units[array], 1 | 2 | 4 | 8)
}

/// Each array gets one at most, since its neighbouring accesses cannot all be aligned.
fn unit_stride(analysis: &Analysis, array: usize, level: usize) -> Option<UnitStride> {
    let accesses = Vec::from_iter(analysis.accesses.iter().filter(|it| it.array == array));
    let chosen = accesses
        .iter()
        .find(|it| moves_by_one(analysis, it, level))?;
    let is_same = |it: &&&Access| it.is_single && it.index == chosen.index;
    let same = Vec::from_iter(accesses.iter().filter(is_same));
    let stores = accesses.iter().any(|it| it.writes);
    // A copy in registers must be the only way to an element that changes.
    (!stores || same.len() == accesses.len()).then_some(())?;
    Some(UnitStride {
        array,
        address: (chosen.regular.clone()?, chosen.address.clone()?),
        sites: same.iter().map(|it| it.site).collect(),
        loads: same.iter().any(|it| !it.writes),
        stores,
    })
}

/// The accesses that a thread makes for several neighbouring iterations at once.
pub(super) fn vectors(analysis: &Analysis) -> Vec<UnitStride> {
    let may_pack = has_at_most(analysis, SHORT_BODY)
        && analysis.reductions.iter().all(|it| it.count.is_none());
    let arrays =
        (0..analysis.model.units.len()).filter(|&array| may_pack && is_number(analysis, array));
    let packed = arrays.filter_map(|array| unit_stride(analysis, array, analysis.levels.len() - 1));
    // A panic would lose what earlier iterations of the same vector have written.
    packed
        .filter(|access| !access.stores || !analysis.can_panic)
        .collect()
}

/// The arrays of which iterations or steps read short rows, each of whole vectors, as the coordinates of points may be.
pub(super) fn in_whole_vectors(analysis: &Analysis) -> Vec<usize> {
    let has_rows = |&array: &usize| {
        let unit = i128::from(analysis.model.units[array]);
        let reads = Vec::from_iter(analysis.accesses.iter().filter(|it| it.array == array));
        let is_unrolled = |id| {
            analysis
                .inner
                .iter()
                .any(|it| it.id == id && it.is_unrolled)
        };
        let moves_by_vectors = |access: &&Access| {
            (0..analysis.cfg.loops.len()).filter(|&id| !is_unrolled(id)).all(|id| {
                matches!(access.index.as_ref().map(|it| it.stride(id)), Some(Stride::Constant(by)) if (by * unit) % VECTOR_BYTES as i128 == 0)
            })
        };
        let is_long = reads.len() as i128 * unit >= VECTOR_BYTES as i128
            || reads.iter().any(|it| it.within.is_some_and(is_unrolled));
        matches!(unit, 4 | 8)
            && is_long
            && !analysis.is_written(array)
            && reads.iter().all(moves_by_vectors)
    };
    (0..analysis.model.units.len()).filter(has_rows).collect()
}

/// How many elements of each fill a vector of the widest.
pub(super) fn width(analysis: &Analysis, packed: &[UnitStride]) -> usize {
    let widest = packed
        .iter()
        .map(|access| analysis.model.units[access.array] as usize)
        .max();
    widest.map_or(1, |widest| VECTOR_BYTES / widest)
}

/// With one vector, a loop that only `folds` its loads is bound by the instructions that a tile costs.
pub(super) fn line(analysis: &Analysis, packed: &[UnitStride], folds: bool) -> Shape {
    let width = width(analysis, packed);
    let only_folds = folds && !packed.iter().any(|access| access.stores);
    let is_slight = analysis.levels.len() == 1 && has_at_most(analysis, TINY_BODY);
    let has_small_totals = !analysis
        .reductions
        .iter()
        .any(|it| it.fold.is_wide() && it.fold.is_ordered());
    let vectors = match packed.len() {
        count @ (1 | 2) if only_folds && is_slight && has_small_totals => {
            (4 / count).min(MOST_ELEMENTS / width)
        }
        _ => 1,
    };
    Shape::Line { width, vectors }
}

fn is_unit(analysis: &Analysis, access: &Access, level: usize) -> bool {
    matches!(
        stride(analysis, access, level),
        Some(Stride::Constant(1 | -1))
    )
}

/// Whether tiles are as fast whichever loop of the nest runs through memory. All other shapes want that to be the innermost.
pub(crate) fn suits_any_order(analysis: &Analysis) -> bool {
    let across = across(analysis);
    let writes_across = |it: &Access| it.writes && is_unit(analysis, it, across);
    analysis.is_straight
        && (analysis.accesses.iter().any(writes_across) || transpose(analysis).is_some())
}

/// The level that moves the most accesses by one element.
pub(crate) fn across(analysis: &Analysis) -> usize {
    let votes = |&level: &usize| {
        analysis
            .accesses
            .iter()
            .filter(|it| is_unit(analysis, it, level))
            .count()
    };
    (0..analysis.levels.len()).max_by_key(votes).unwrap_or(0)
}

/// The innermost of the other levels.
pub(super) fn down(analysis: &Analysis, across: usize) -> usize {
    (0..analysis.levels.len())
        .rfind(|&level| level != across)
        .unwrap_or(0)
}

fn along(analysis: &Analysis, level: usize) -> impl Iterator<Item = &Access> {
    analysis
        .accesses
        .iter()
        .filter(move |access| moves_by_one(analysis, access, level))
}

/// An access that jumps from thread to thread, and the level that moves it by one element.
pub(crate) fn transpose(analysis: &Analysis) -> Option<(usize, UnitStride)> {
    let across = across(analysis);
    let may_transpose = has_at_most(analysis, SHORT_BODY) && !analysis.can_panic;
    (0..analysis.levels.len())
        .filter(|&level| may_transpose && level != across)
        .find_map(|down| {
            let jumps = |access: &&Access| {
                !is_unit(analysis, access, across)
                    && stride(analysis, access, across) != Some(Stride::Constant(0))
            };
            let mut arrays = along(analysis, down)
                .filter(jumps)
                .map(|access| access.array);
            Some((
                down,
                arrays.find_map(|array| {
                    unit_stride(analysis, array, down).filter(|_| is_number(analysis, array))
                })?,
            ))
        })
}

pub(super) fn tiles(analysis: &Analysis) -> (Shape, Vec<UnitStride>) {
    let across = across(analysis);
    if let Some((down, packed)) = transpose(analysis) {
        return (
            Shape::Tiles {
                across,
                down,
                rows: TRANSPOSED_ROWS,
                columns: 1,
                work: Work::Transposed,
            },
            vec![packed],
        );
    }
    let down = down(analysis, across);
    let anchor = along(analysis, across)
        .max_by_key(|access| access.writes)
        .and_then(|access| {
            Some(UnitStride {
                array: access.array,
                address: (access.regular.clone()?, access.address.clone()?),
                sites: Vec::new(),
                loads: false,
                stores: false,
            })
        });
    // With small elements, a column's addresses cost more than its loads.
    let is_small = analysis
        .model
        .units
        .iter()
        .all(|&unit| unit <= SMALL_ELEMENT);
    // A thread that panics ends, so its iterations must rise.
    let (rows, columns) = if analysis.can_panic && has_at_most(analysis, SHORT_BODY) {
        (SMALL_SIDE, 1)
    } else if anchor.is_some() && is_small && has_at_most(analysis, TINY_BODY) {
        (SMALL_SIDE, SMALL_SIDE)
    } else if has_at_most(analysis, SHORT_BODY) {
        (ROWS, 1)
    } else {
        (1, 1)
    };
    (
        Shape::Tiles {
            across,
            down,
            rows,
            columns,
            work: Work::Rows,
        },
        Vec::from_iter(anchor),
    )
}
