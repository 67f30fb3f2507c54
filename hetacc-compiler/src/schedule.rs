//! Chooses how a GPU's threads take a loop's iterations, from the nest and its strides.
//!
//! Invariant: no choice changes a bit of the result.

use crate::analyse::{Access, Affine, Analysis};
use crate::ir::Site;
use hetacc_kernels::frame::blocks_join;

/// The bytes of the widest load.
const VECTOR_BYTES: usize = 16;
/// A thread takes no more of an array at once.
const MOST_ELEMENTS: usize = 16;
/// No total of a number takes more.
const LARGEST_TOTAL: usize = 16;
/// A thread's rows in a nest.
const ROWS: usize = 8;
/// Its rows and its columns, where elements are small.
const SMALL_SIDE: usize = 4;
const SMALL_ELEMENT: u64 = 4;
/// The most instructions of a body that is repeated for a vector or for rows.
const SHORT_BODY: usize = 250;
/// The most of one that is repeated for several vectors, or for columns too.
const TINY_BODY: usize = 80;

/// How threads take iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Neighbouring threads take neighbouring iterations, in serial order.
    Line {
        /// How many each takes at once, with one vector instruction for each unit-stride access.
        width: usize,
        /// How many such vectors it has in flight.
        vectors: usize,
    },
    /// Blocks take boxes of a nest.
    Tiles {
        /// The level along which neighbouring threads lie.
        across: usize,
        /// The level of a thread's rows.
        down: usize,
        /// How many rows it takes.
        rows: usize,
        /// How many columns, a warp's width apart.
        columns: usize,
    },
}

/// What a kernel is generated from.
#[derive(Debug)]
pub(crate) struct Schedule {
    pub(crate) shape: Shape,
    /// Whether it keeps the checks that the footprint can rule out, and can run inner levels serially.
    pub(crate) is_checked: bool,
    /// A line's are loaded and stored as vectors. Tiles have at most one, whose cache lines warps start with.
    pub(crate) unit_strides: Vec<UnitStride>,
}

/// The accesses to one element of an array, which moves by one from thread to thread.
#[derive(Debug)]
pub(crate) struct UnitStride {
    pub(crate) array: usize,
    pub(crate) index: Affine,
    pub(crate) sites: Vec<Site>,
    pub(crate) loads: bool,
    pub(crate) stores: bool,
}

impl Schedule {
    /// For any call.
    pub(crate) fn checked() -> Schedule {
        Schedule {
            shape: Shape::Line {
                width: 1,
                vectors: 1,
            },
            is_checked: true,
            unit_strides: Vec::new(),
        }
    }

    /// For a call whose whole nest is parallel, and passes the hoisted checks.
    pub(crate) fn fast(analysis: &Analysis) -> Schedule {
        let Analysis {
            levels, reductions, ..
        } = analysis;
        let allows_any_order = !reductions.iter().any(|reduction| reduction.is_ordered())
            && blocks_join(LARGEST_TOTAL * reductions.len(), false);
        let (shape, unit_strides) = match levels.len() > 1 && allows_any_order {
            true => tiles(analysis),
            false => line(analysis),
        };
        Schedule {
            shape,
            is_checked: false,
            unit_strides,
        }
    }
}

fn has_at_most(analysis: &Analysis, instructions: usize) -> bool {
    analysis
        .straight_line_size
        .is_some_and(|size| size <= instructions)
}

fn moves_by_one(access: &Access, level: usize) -> bool {
    access
        .regular
        .as_ref()
        .is_some_and(|index| index.stride(level) == Some(1))
}

/// Each array gets one at most, since its neighbouring accesses cannot all be aligned.
fn unit_stride(analysis: &Analysis, array: usize, level: usize) -> Option<UnitStride> {
    let accesses = Vec::from_iter(analysis.accesses.iter().filter(|it| it.array == array));
    let index = &accesses.iter().find(|it| moves_by_one(it, level))?.regular;
    let same = Vec::from_iter(accesses.iter().filter(|it| it.regular == *index));
    let stores = accesses.iter().any(|it| it.writes);
    // A copy in registers must be the only way to an element that changes.
    (!stores || same.len() == accesses.len()).then_some(())?;
    Some(UnitStride {
        array,
        index: index.clone()?,
        sites: same.iter().map(|it| it.site).collect(),
        loads: same.iter().any(|it| !it.writes),
        stores,
    })
}

fn line(analysis: &Analysis) -> (Shape, Vec<UnitStride>) {
    let units = &analysis.model.units;
    // A panic would lose what earlier iterations of the same vector have written.
    let may_pack = has_at_most(analysis, SHORT_BODY) && !analysis.can_panic;
    let arrays =
        (0..units.len()).filter(|&array| may_pack && matches!(units[array], 1 | 2 | 4 | 8));
    let packed = Vec::from_iter(
        arrays.filter_map(|array| unit_stride(analysis, array, analysis.levels.len() - 1)),
    );
    let widest = packed
        .iter()
        .map(|access| units[access.array] as usize)
        .max();
    let width = widest.map_or(1, |widest| VECTOR_BYTES / widest);
    // With one vector, a loop that only folds its loads is bound by the instructions that a tile costs.
    let only_folds = !analysis.reductions.is_empty() && !packed.iter().any(|access| access.stores);
    let is_slight = analysis.levels.len() == 1 && has_at_most(analysis, TINY_BODY);
    let vectors = match packed.len() {
        count @ (1 | 2) if only_folds && is_slight => (4 / count).min(MOST_ELEMENTS / width),
        _ => 1,
    };
    (Shape::Line { width, vectors }, packed)
}

fn tiles(analysis: &Analysis) -> (Shape, Vec<UnitStride>) {
    let levels = 0..analysis.levels.len();
    let along =
        |level| (analysis.accesses.iter()).filter(move |access| moves_by_one(access, level));
    let across = levels
        .clone()
        .max_by_key(|&level| along(level).count())
        .unwrap_or(0);
    let down = levels.filter(|&level| level != across).max().unwrap_or(0);
    let anchor = along(across)
        .max_by_key(|access| access.writes)
        .and_then(|access| {
            Some(UnitStride {
                array: access.array,
                index: access.regular.clone()?,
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
    let (rows, columns) = if anchor.is_some() && is_small && has_at_most(analysis, TINY_BODY) {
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
        },
        Vec::from_iter(anchor),
    )
}
