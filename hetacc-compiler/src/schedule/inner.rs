//! How the serial loops inside an iteration run.

use super::strides::{self, SHORT_BODY, TINY_BODY};
use super::{Shape, Work};
use crate::analyse::{Analysis, Element, Inner, Stride, Window};

use hetacc_kernels::cpu::MOST_CARRIED_BYTES;
use hetacc_kernels::frame::{IN_STEP, JAM_LANE_BITS, JAM_SHARED_BYTES, WINDOW_SIDE, window_pitch};

/// A jammed thread's rows and columns, in a large nest and in another.
pub(super) const SIDES: [usize; 2] = [8, 4];
/// The most bytes that an iteration may carry for a thread to have a large square's in registers.
const MOST_BYTES_IN_A_LARGE_SQUARE: u64 = 8;
/// With more bytes of those, a multiprocessor has registers for only one block.
const MOST_BYTES_FOR_TWO_BLOCKS: u64 = 256;

/// The rows that a thread takes in step, with a tiny body and with a short one.
const COARSE_ROWS: [usize; 2] = [8, 4];
/// Its columns, where rows take different branches.
const COARSE_COLUMNS: usize = 4;

/// What a CPU's thread takes of a row in each step: four vectors.
const COARSE_BYTES: u64 = 128;

/// What runs the steps of an inner loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Steps {
    AsWritten,
    /// One thread, which loads for several steps at once.
    Batches,
    /// One thread, which plays all lanes of its reductions.
    Lanes,
    /// The threads of a group, which share them.
    Spread,
}

/// What a block loads for the one inner loop of its iterations.
#[derive(Clone, Debug)]
pub(crate) struct Jam {
    /// What a row reads alike in all its columns, and what a column does in all its rows. Each is a position
    /// among the loop's direct loads.
    pub(crate) lines: [Vec<usize>; 2],
    /// For each of the two, whether neighbouring steps read neighbouring elements.
    pub(crate) run: [bool; 2],
    /// What an iteration carries through the loop.
    bytes: u64,
}

impl Jam {
    /// How many blocks are to fit one multiprocessor, where a thread's square has this side.
    pub(crate) fn blocks(&self, side: usize) -> u32 {
        1 + u32::from(self.bytes * (side * side) as u64 <= MOST_BYTES_FOR_TWO_BLOCKS)
    }
}

impl Steps {
    /// For a thread that has the iteration to itself.
    pub(crate) fn alone(inner: &Inner, may_hoist: bool) -> Steps {
        match inner.folds {
            Some(_) => Steps::Lanes,
            None if may_hoist
                && !inner.is_unrolled
                && !inner.hoisting.direct.elements.is_empty() =>
            {
                Steps::Batches
            }
            None => Steps::AsWritten,
        }
    }
}

/// The first inner loop, if an iteration can stop before it and start again after it.
fn divisible(analysis: &Analysis) -> Option<&Inner> {
    let inner = analysis
        .inner
        .first()
        .filter(|inner| inner.id == analysis.levels.len())?;
    let mut updates = analysis.reductions.iter().flat_map(|it| &it.updates);
    let suits = inner.is_certain
        && inner.is_before_writes
        && inner.is_short
        && !inner.states.is_empty()
        && !analysis.can_panic
        && !analysis.uses_stack
        && updates.all(|update| analysis.cfg.dominates(inner.exit.1, update.site.block));
    suits.then_some(inner)
}

/// Whether neighbouring iterations on a CPU take turns in their first inner loop.
pub(crate) fn turns(analysis: &Analysis) -> bool {
    let innermost = analysis.levels[analysis.levels.len() - 1].id;
    divisible(analysis)
        .filter(|it| it.folds.is_none())
        .is_some_and(|inner| {
            let bytes: u64 = inner
                .states
                .iter()
                .map(|state| state.ty.bytes().next_power_of_two().max(8))
                .sum();
            let has_equal_steps = inner
                .varies_with
                .as_ref()
                .is_some_and(|loops| !loops.contains(&innermost));
            has_equal_steps && bytes <= MOST_CARRIED_BYTES as u64 && !analysis.is_ordered()
        })
}

/// Whether a thread may take several of this level's iterations through their inner loops in step.
fn may_coarsen(analysis: &Analysis, level: usize) -> bool {
    analysis.cfg.loops.len() > analysis.levels.len() && may_run_in_step(analysis, level)
}

fn may_run_in_step(analysis: &Analysis, level: usize) -> bool {
    analysis.is_uniform[level]
        && analysis.size <= SHORT_BODY
        && !analysis.can_panic
        // Each iteration would need its own copy of a variable in memory.
        && !analysis.uses_stack
        && analysis.reductions.is_empty()
        && analysis.scratch.is_empty()
        && analysis.shadows.is_empty()
        && analysis.unbounded.is_empty()
        && analysis.index_checks.is_empty()
        && analysis.inner.iter().all(|it| it.folds.is_none())
}

/// Whether a thread of such tiles is to run several iterations in step. NVIDIA's compiler moves no load past a store that may be to the
/// same array, so one that updates in place would otherwise wait for each element in turn.
pub(crate) fn updates_in_step(analysis: &Analysis, shape: Shape) -> bool {
    let Shape::Tiles {
        across,
        down,
        rows: IN_STEP..,
        columns,
        work: Work::Rows,
    } = shape
    else {
        return false;
    };
    analysis.cfg.loops.len() == analysis.levels.len()
        && may_run_in_step(analysis, if columns == 1 { down } else { across })
        && (analysis.accesses.iter()).any(|it| !it.writes && analysis.is_written(it.array))
}

/// Whether its one inner loop has marked reductions, which neighbouring iterations could make together.
pub(crate) fn folds_in_step(analysis: &Analysis) -> bool {
    let depth = analysis.levels.len();
    divisible(analysis).is_some_and(|inner| inner.folds.is_some())
        && analysis.cfg.loops.len() == depth + 1
        && analysis.is_uniform[depth - 1]
        && analysis.reductions.is_empty()
        && analysis.scratch.is_empty()
        && analysis.shadows.is_empty()
}

/// How many neighbouring iterations a CPU's thread runs in step, if their inner loops read neighbouring elements.
pub(crate) fn width_on_cpu(analysis: &Analysis) -> Option<usize> {
    let level = analysis.levels.len() - 1;
    let inside = analysis
        .accesses
        .iter()
        .filter(|it| it.within > Some(level));
    let bytes = inside.map(
        |it| match it.index.as_ref()?.stride(analysis.levels[level].id) {
            Stride::Constant(0) => Some(0),
            Stride::Constant(1) if it.is_single => Some(analysis.model.units[it.array]),
            _ => None,
        },
    );
    let widest = bytes.collect::<Option<Vec<_>>>()?.into_iter().max()?;
    let suits = matches!(widest, 1 | 2 | 4 | 8)
        && analysis.size <= TINY_BODY
        && analysis.atomics.is_empty();
    (suits && (may_coarsen(analysis, level) || folds_in_step(analysis)))
        .then(|| (COARSE_BYTES / widest.max(4)) as usize)
}

/// For a nest with inner loops, through which a thread takes several rows or columns in step if their branches allow.
pub(super) fn coarsened(analysis: &Analysis) -> Shape {
    let across = strides::across(analysis);
    let down = strides::down(analysis, across);
    let (rows, columns, work) = match [down, across].map(|level| may_coarsen(analysis, level)) {
        [true, _] => (
            COARSE_ROWS[usize::from(analysis.size > TINY_BODY)],
            1,
            Work::Coarsened,
        ),
        [_, true] => (1, COARSE_COLUMNS, Work::Coarsened),
        _ => (1, 1, Work::Rows),
    };
    Shape::Tiles {
        across,
        down,
        rows,
        columns,
        work,
    }
}

/// For a nest whose blocks can keep its window in shared memory.
pub(super) fn windowed(analysis: &Analysis) -> Option<Shape> {
    let &Window {
        array,
        across,
        down,
        ..
    } = analysis.window.as_ref()?;
    let longest =
        window_pitch(analysis.model.units[array] as usize) as u64 - u64::from(WINDOW_SIDE);
    let side = (WINDOW_SIDE >> JAM_LANE_BITS) as usize;
    let suits = [across, down]
        .iter()
        .all(|&level| may_coarsen(analysis, level))
        && analysis.size <= TINY_BODY
        && analysis.atomics.is_empty();
    suits.then_some(Shape::Tiles {
        across,
        down,
        rows: side,
        columns: side,
        work: Work::Windowed(longest),
    })
}

/// Whether its inner loop is the dot product of what a row reads and what a column does.
pub(super) fn is_product(analysis: &Analysis, jam: &Jam) -> bool {
    let inner = &analysis.inner[0];
    let is_factor = |line: &Vec<usize>| match line[..] {
        [only] => {
            let Element { loads, .. } = &inner.hoisting.direct.elements[only];
            matches!((&loads[..], inner.factors), ([(load, 0)], Some(both)) if both.iter().any(|it| it.load == *load))
        }
        _ => false,
    };
    jam.lines.iter().all(is_factor) && analysis.reductions.is_empty()
}

pub(super) fn jam(analysis: &Analysis) -> Option<(Shape, Jam)> {
    let inner = divisible(analysis)
        .filter(|it| it.folds.is_none() && analysis.cfg.loops.len() == analysis.levels.len() + 1)?;
    let across = strides::across(analysis);
    let down = strides::down(analysis, across);
    // At an edge a jammed block moves back across, which must not take it out of its chunk.
    let [across, down] = if across == 0 {
        [down, across]
    } else {
        [across, down]
    };
    let stride = |element: &Element, id| Some(element.index.as_ref()?.stride(id));
    let elements = &inner.hoisting.direct.elements;
    let bytes: u64 = inner.states.iter().map(|state| state.ty.bytes()).sum();
    let mut jam = Jam {
        bytes,
        lines: Default::default(),
        run: [false; 2],
    };
    for (position, element) in elements.iter().enumerate() {
        let stays =
            |level: usize| stride(element, analysis.levels[level].id) == Some(Stride::Constant(0));
        if let Some(list) = [across, down].into_iter().position(stays) {
            jam.lines[list].push(position);
            jam.run[list] |= matches!(stride(element, inner.id), Some(Stride::Constant(by)) if by.unsigned_abs() == element.units.into());
        }
    }
    // Smaller squares follow the edge of a triangle more closely.
    let read: u64 = jam
        .lines
        .iter()
        .flatten()
        .map(|&it| elements[it].bytes)
        .sum();
    let is_large =
        bytes <= MOST_BYTES_IN_A_LARGE_SQUARE && read as usize * SIDES[0] <= JAM_SHARED_BYTES;
    let side = SIDES[usize::from(!is_large || analysis.domain.is_some())];
    let suits = inner.varies_with.as_ref().is_some_and(Vec::is_empty)
        && inner.states.len() <= 2
        && bytes <= 16
        && analysis.size <= SHORT_BODY / 2
        && jam.lines.iter().any(|list| !list.is_empty());
    suits.then_some((
        Shape::Tiles {
            across,
            down,
            rows: side,
            columns: side,
            work: Work::Jammed,
        },
        jam,
    ))
}
