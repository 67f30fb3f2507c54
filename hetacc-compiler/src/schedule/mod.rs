//! Chooses how threads take a loop's iterations, from the nest and its strides.
//!
//! Invariant: no choice changes a bit of the result.

mod atomics;
mod inner;
mod strides;

pub(crate) use atomics::privatised;
pub(crate) use inner::{Jam, Steps, turns};
pub(crate) use strides::{across, is_strided, transpose};

use crate::analyse::Analysis;
use crate::fold::{Fold, Operator};
use crate::ir::{BlockId, Site, Value};
use hetacc_kernels::frame::{WARP_LANES, blocks_join};

/// No total of a number takes more, with what checks its overflow.
const LARGEST_TOTAL: usize = 32;
/// The threads that share a short inner reduction.
const NARROW_GROUP: usize = 4;

/// The calls that a kernel is for, under the name of its field in the runtime's `Kernels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Those whose whole nest is parallel, and passes the hoisted checks.
    Fast,
    /// Any.
    Checked,
    /// A scan's first pass.
    Measure,
    /// Both passes of a scan at once.
    OnePass,
    /// Fast ones whose inner loops are short.
    Narrow,
    /// Fast ones that add to a small `atomic` array, of which each block has copies.
    Private(usize),
}

/// How threads take iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// Neighbouring threads take neighbouring iterations, in serial order.
    Line {
        /// How many each takes at once, with one vector instruction for each unit-stride access.
        width: usize,
        /// How many such vectors it has in flight.
        vectors: usize,
    },
    /// Each takes a run of a scan. Above a `width` of 1, it has the run's elements in registers.
    Scan { width: usize },
    /// So many take each iteration together, to share its inner reductions.
    Groups { size: usize },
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
        work: Work,
    },
    /// Each block takes a tile of one of a sort's steps.
    Sort,
}

/// What the iterations of a tile do together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// They have their loads in flight at once.
    Rows,
    /// They exchange the elements of an access that runs down, in shared memory.
    Transposed,
    /// They go through an inner loop in step: unroll and jam.
    Jammed,
}

/// What a kernel is generated from.
#[derive(Debug)]
pub(crate) struct Schedule {
    pub(crate) role: Role,
    pub(crate) shape: Shape,
    /// A line's are loaded and stored as vectors. Tiles have at most one, which crosses the block, or
    /// whose cache lines warps start with.
    pub(crate) unit_strides: Vec<UnitStride>,
    /// For each of the analysis's inner loops.
    pub(crate) steps: Vec<Steps>,
    /// In a group, the block from which only one thread goes on.
    pub(crate) alone_from: Option<BlockId>,
    pub(crate) jam: Option<Jam>,
}

/// The accesses to one element of an array, which moves by one from thread to thread.
#[derive(Clone, Debug)]
pub(crate) struct UnitStride {
    pub(crate) array: usize,
    /// The instructions that compute its address, and their result.
    pub(crate) address: (Vec<Site>, Value),
    pub(crate) sites: Vec<Site>,
    pub(crate) loads: bool,
    pub(crate) stores: bool,
}

impl Role {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Role::Fast => "fast",
            Role::Checked => "checked",
            Role::Measure => "measure",
            Role::OnePass => "one_pass",
            Role::Narrow => "narrow",
            Role::Private(_) => "private",
        }
    }

    /// Whether it keeps the checks that the footprint can rule out.
    pub(crate) fn is_checked(self) -> bool {
        matches!(self, Role::Checked | Role::Measure)
    }
}

impl Schedule {
    fn new(
        analysis: &Analysis,
        role: Role,
        shape: Shape,
        unit_strides: Vec<UnitStride>,
    ) -> Schedule {
        let steps = analysis
            .inner
            .iter()
            .map(|inner| Steps::alone(inner, !role.is_checked()))
            .collect();
        Schedule {
            role,
            shape,
            unit_strides,
            steps,
            alone_from: None,
            jam: None,
        }
    }

    fn line(analysis: &Analysis, role: Role, packed: Vec<UnitStride>) -> Schedule {
        let folds = !analysis.reductions.is_empty() || matches!(role, Role::Private(_));
        Schedule::new(
            analysis,
            role,
            strides::line(analysis, &packed, folds),
            packed,
        )
    }
}

/// Those of a loop's kernels. The first is the fast one, or else stands for that.
pub(crate) fn schedules(analysis: &Analysis) -> Vec<Schedule> {
    if analysis.sorted.is_some() {
        return vec![Schedule::new(analysis, Role::Fast, Shape::Sort, Vec::new())];
    } else if analysis.measure.is_some() {
        return of_a_scan(analysis);
    }
    let mut all = Vec::new();
    if let Some((steps, alone_from)) = inner::spread(analysis) {
        let are_short = analysis
            .inner
            .iter()
            .zip(&steps)
            .all(|(inner, steps)| inner.is_short || *steps != Steps::Spread);
        let roles = [
            (Role::Fast, WARP_LANES as usize),
            (Role::Narrow, NARROW_GROUP),
        ];
        all.extend(
            roles
                .into_iter()
                .take(1 + usize::from(are_short))
                .map(|(role, size)| Schedule {
                    steps: steps.clone(),
                    alone_from: Some(alone_from),
                    ..Schedule::new(analysis, role, Shape::Groups { size }, Vec::new())
                }),
        );
    } else {
        all.push(fast(analysis));
        let private = atomics::private(analysis);
        all.extend(private.map(|array| {
            // In a nest, a warp votes on its vectors, and would wait for a thread that is about to panic.
            let may_pack = analysis.levels.len() == 1 || !analysis.can_panic;
            let packed = if may_pack {
                strides::vectors(analysis)
            } else {
                Vec::new()
            };
            Schedule::line(analysis, Role::Private(array), packed)
        }));
    }
    if analysis.levels.len() > 1 || analysis.model.accesses.iter().any(|access| access.hoisted) {
        all.push(Schedule::line(analysis, Role::Checked, Vec::new()));
    }
    all
}

fn fast(analysis: &Analysis) -> Schedule {
    let reductions = &analysis.reductions;
    let allows_any_order = !analysis.is_ordered()
        && reductions.iter().all(|it| it.count.is_none())
        && blocks_join(LARGEST_TOTAL * reductions.len(), false);
    // A launch with scratch arrays is cut at any block.
    if analysis.levels.len() == 1 || !allows_any_order || !analysis.scratch.is_empty() {
        return Schedule::line(analysis, Role::Fast, strides::vectors(analysis));
    } else if let Some((shape, jam)) = inner::jam(analysis) {
        let steps = vec![Steps::AsWritten];
        return Schedule {
            steps,
            jam: Some(jam),
            ..Schedule::new(analysis, Role::Fast, shape, Vec::new())
        };
    }
    let (shape, unit_strides) = strides::tiles(analysis);
    Schedule::new(analysis, Role::Fast, shape, unit_strides)
}

fn of_a_scan(analysis: &Analysis) -> Vec<Schedule> {
    let packed = strides::vectors(analysis);
    let shape = Shape::Scan {
        width: strides::width(analysis, &packed),
    };
    let is_measured = |site: &Site| {
        analysis
            .measure
            .iter()
            .any(|measure| measure.kept.contains(site))
    };
    let read = packed
        .iter()
        .filter(|access| access.sites.iter().any(is_measured));
    let read = read
        .map(|access| UnitStride {
            stores: false,
            ..access.clone()
        })
        .collect();
    let mut all = vec![
        Schedule::new(analysis, Role::Checked, shape, packed.clone()),
        Schedule::line(analysis, Role::Measure, read),
    ];
    let only_scans = analysis.reductions.iter().all(|it| it.scanned.is_some());
    if analysis.levels.len() == 1
        && strides::has_at_most(analysis, strides::TINY_BODY)
        && only_scans
        && !analysis.can_panic
    {
        all.push(Schedule::new(analysis, Role::OnePass, shape, packed));
    }
    all
}

/// Whether its one variable is a plain integer of 4 or 8 bytes, to which an iteration adds 0 or 1.
pub(crate) fn only_counts(analysis: &Analysis) -> bool {
    let [only] = &analysis.reductions[..] else {
        return false;
    };
    let is_plain_sum = matches!(&only.fold, Fold::BuiltIn(operation, ty)
        if operation.operator == Operator::Sum && !operation.is_checked && matches!(ty.integer_bits(), Some(32 | 64)));
    is_plain_sum && only.count.is_none() && analysis.most_added == [Some(1)]
}

/// Whether memory sets its speed, so that it is worth fusing.
pub(crate) fn is_short(analysis: &Analysis) -> bool {
    strides::has_at_most(analysis, strides::SHORT_BODY)
}
