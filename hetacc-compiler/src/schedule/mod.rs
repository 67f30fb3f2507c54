//! Chooses how threads take a loop's iterations, from the nest and its strides.
//!
//! Invariant: no choice changes a bit of the result.

mod atomics;
mod groups;
mod inner;
mod strides;

pub(crate) use atomics::privatised;
pub(crate) use groups::Grouping;
pub(crate) use inner::{Jam, Steps, folds_in_step, turns, updates_in_step, width_on_cpu};
pub(crate) use strides::{VECTOR_BYTES, across, is_strided, suits_any_order, transpose};

use crate::analyse::{Analysis, Record};
use crate::fold::{Fold, Operator};
use crate::ir::{Site, Value};
use hetacc_kernels::frame::blocks_join;

/// No total of a number takes more, with what checks its overflow.
const LARGEST_TOTAL: usize = 32;
/// The records of a block's threads fit its shared memory up to so many words for each.
const MOST_RECORD_WORDS: u32 = 36;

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
    /// Fast ones in which a warp shares each iteration's inner loops.
    Wide,
    /// The same for a smaller group.
    Narrow,
    /// Fast ones with so few iterations that each needs many groups.
    Split,
    /// Fast ones whose window fits shared memory.
    Windowed,
    /// Fast ones with too few iterations for large squares.
    Medium,
    /// The same for any squares.
    Small,
    /// Fast ones on a GPU with tensor cores.
    Tensor,
    /// Fast ones that update small `atomic` arrays, of which each block has copies.
    Private,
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
    /// So many take each iteration together, to share its inner loops. They are neighbours, or have one lane of each warp.
    Groups { size: usize, spans_warps: bool },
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
    /// They go through all of the body in step: thread coarsening.
    Coarsened,
    /// The same, with a window in shared memory, whose sides are at most so long.
    Windowed(u64),
}

/// What a kernel is generated from.
#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    pub(crate) role: Role,
    pub(crate) shape: Shape,
    /// A line's are loaded and stored as vectors. Tiles have at most one, which crosses the block, or
    /// whose cache lines warps start with.
    pub(crate) unit_strides: Vec<UnitStride>,
    /// For each of the analysis's inner loops.
    pub(crate) steps: Vec<Steps>,
    pub(crate) grouping: Option<Grouping>,
    /// Those that a warp stores together.
    pub(crate) records: Vec<Record>,
    /// The `atomic` arrays of which each block may have copies.
    pub(crate) private: Vec<usize>,
    pub(crate) jam: Option<Jam>,
    /// The arrays that it takes to start at a multiple of [`VECTOR_BYTES`], so that it can load neighbouring elements at once.
    pub(crate) aligned: Vec<usize>,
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
            Role::Wide => "wide",
            Role::Narrow => "narrow",
            Role::Split => "split",
            Role::Windowed => "windowed",
            Role::Medium => "medium",
            Role::Small => "small",
            Role::Tensor => "tensor",
            Role::Private => "private",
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
            grouping: None,
            records: Vec::new(),
            private: Vec::new(),
            jam: None,
            aligned: Vec::new(),
        }
    }

    /// Whether one warp runs all of a block's recurrences.
    pub(crate) fn is_served(&self, analysis: &Analysis) -> bool {
        matches!((self.shape, &self.grouping), (Shape::Groups { size, spans_warps }, Some(grouping))
            if grouping.is_served(size, spans_warps, analysis.levels.len()))
    }

    fn line(analysis: &Analysis, role: Role, packed: Vec<UnitStride>) -> Schedule {
        let folds = !analysis.reductions.is_empty() || role == Role::Private;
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
    let grouping = groups::grouping(analysis);
    let is_required = grouping.as_ref().is_some_and(|it| it.is_required);
    let mut all = if is_required {
        Vec::new()
    } else {
        alone(analysis)
    };
    if let Some(grouping) = grouping.filter(|_| all.iter().all(|it| it.jam.is_none())) {
        // Threads that have an iteration each still join for a long one.
        if let Some(fast) = all
            .first_mut()
            .filter(|it| grouping.is_balanced && it.records.is_empty())
        {
            fast.shape = Shape::Groups {
                size: 1,
                spans_warps: false,
            };
            fast.unit_strides.clear();
            fast.grouping = Some(grouping.clone());
        }
        let wide = (
            if is_required { Role::Fast } else { Role::Wide },
            groups::WIDE,
        );
        let sizes = [wide]
            .into_iter()
            .chain(grouping.narrow.map(|size| (Role::Narrow, size)));
        let spanning = grouping.narrow.filter(|_| grouping.spans_warps);
        let split = (Role::Split, spanning.unwrap_or(groups::WIDE));
        let sizes = sizes.chain(grouping.split_bytes.map(|_| split));
        all.extend(sizes.map(|(role, size)| Schedule {
            steps: grouping.steps.clone(),
            grouping: Some(grouping.clone()),
            ..Schedule::new(
                analysis,
                role,
                Shape::Groups {
                    size,
                    spans_warps: grouping.spans_warps && size != groups::WIDE,
                },
                Vec::new(),
            )
        }));
    }
    if analysis.levels.len() > 1 || analysis.model.accesses.iter().any(|access| access.hoisted) {
        all.push(Schedule::line(analysis, Role::Checked, Vec::new()));
    }
    all
}

/// The fast kernels in which a thread has an iteration to itself.
fn alone(analysis: &Analysis) -> Vec<Schedule> {
    let mut all = jammed(analysis).unwrap_or_else(|| vec![fast(analysis)]);
    let windowed = inner::windowed(analysis).filter(|_| has_tiles(analysis));
    all.extend(windowed.map(|shape| Schedule::new(analysis, Role::Windowed, shape, Vec::new())));
    let private = atomics::private(analysis);
    if !private.is_empty() {
        // In a nest, a warp votes on its vectors, and would wait for a thread that is about to panic.
        let may_pack = analysis.levels.len() == 1 || !analysis.can_panic;
        let packed = if may_pack {
            strides::vectors(analysis)
        } else {
            Vec::new()
        };
        all.push(Schedule {
            private,
            ..Schedule::line(analysis, Role::Private, packed)
        });
    }
    let aligned = strides::in_whole_vectors(analysis);
    for schedule in all
        .iter_mut()
        .filter(|it| matches!(it.shape, Shape::Line { .. }))
    {
        schedule.aligned = aligned.clone();
    }
    all
}

/// Whether blocks may take boxes of its nest.
fn has_tiles(analysis: &Analysis) -> bool {
    let reductions = &analysis.reductions;
    // A launch with scratch arrays is cut at any block.
    analysis.levels.len() > 1
        && !analysis.is_ordered()
        && reductions.iter().all(|it| it.count.is_none())
        && blocks_join(LARGEST_TOTAL * reductions.len(), false)
        && analysis.scratch.is_empty()
}

/// One for each size of square, from the largest to a single iteration.
fn jammed(analysis: &Analysis) -> Option<Vec<Schedule>> {
    let (shape, jam) = has_tiles(analysis).then(|| inner::jam(analysis))??;
    let Shape::Tiles {
        across,
        down,
        rows: largest,
        work,
        ..
    } = shape
    else {
        return None;
    };
    let square = |(side, role)| {
        let shape = Shape::Tiles {
            across,
            down,
            rows: side,
            columns: side,
            work,
        };
        Schedule {
            steps: vec![Steps::AsWritten],
            jam: Some(jam.clone()),
            ..Schedule::new(analysis, role, shape, Vec::new())
        }
    };
    let sides = inner::SIDES.into_iter().filter(|&side| side <= largest);
    let tensor = inner::is_product(analysis, &jam).then_some((inner::SIDES[0], Role::Tensor));
    let squares = sides
        .zip([Role::Fast, Role::Medium])
        .chain(tensor)
        .map(square);
    let small = Schedule::new(
        analysis,
        Role::Small,
        inner::coarsened(analysis),
        Vec::new(),
    );
    Some(squares.chain([small]).collect())
}

fn fast(analysis: &Analysis) -> Schedule {
    let may_gather =
        analysis.scratch.is_empty() && analysis.reductions.iter().all(|it| it.count.is_none());
    let mut words = 0;
    let records = analysis
        .records
        .iter()
        .filter(|_| may_gather)
        .take_while(|record| {
            words += record.words | 1;
            words <= MOST_RECORD_WORDS
        });
    let records = Vec::from_iter(records.cloned());
    if !records.is_empty() {
        Schedule {
            records,
            ..Schedule::line(analysis, Role::Fast, Vec::new())
        }
    } else if has_tiles(analysis)
        && let shape @ Shape::Tiles {
            work: Work::Coarsened,
            ..
        } = inner::coarsened(analysis)
    {
        Schedule::new(analysis, Role::Fast, shape, Vec::new())
    } else if has_tiles(analysis) {
        let (shape, unit_strides) = strides::tiles(analysis);
        Schedule::new(analysis, Role::Fast, shape, unit_strides)
    } else {
        Schedule::line(analysis, Role::Fast, strides::vectors(analysis))
    }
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
        && !(analysis.can_panic && analysis.has_function())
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

/// Whether threads take squares of its iterations through an inner loop.
pub(crate) fn is_jammed(analysis: &Analysis) -> bool {
    jammed(analysis).is_some()
}

/// Whether memory sets its speed, so that it is worth fusing.
pub(crate) fn is_short(analysis: &Analysis) -> bool {
    strides::has_at_most(analysis, strides::SHORT_BODY)
}
