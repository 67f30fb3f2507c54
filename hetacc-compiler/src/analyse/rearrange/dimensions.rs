//! Chooses the loops that are to run in parallel, from anywhere in a marked loop.
//!
//! A *dimension* is a set of loops that take one parallel loop's place together, of which each innermost loop lies in one.
//! In this product, the dimensions are `{i}` and both loops over `j`:
//!
//! ```text
//! for i { for j { c[i][j] *= beta }  for k { for j { c[i][j] += a[i][k] * b[k][j] } } }
//! ```
//!
//! Invariant: whether a dimension's iterations are independent is not decided here.

use crate::analyse::effects::Kind;
use crate::analyse::stack;
use crate::analyse::study::{ROOT, Study, study};
use crate::analyse::terms::{Stride, Term};
use crate::analyse::usual::{Linear, usual};
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::ir::Module;
use hetacc_kernels::grid::MAX_NEST;

/// Those of a function.
pub(crate) struct Dimensions {
    /// From the outermost, each with its loops.
    pub(crate) all: Vec<Vec<LoopId>>,
    /// Whether a loop that might run in parallel is in none.
    pub(crate) leaves_some: bool,
    /// The serial loops that usually have the same count in all iterations, although their code does not say so.
    pub(crate) evened: Vec<LoopId>,
}

impl Dimensions {
    /// They have none of the `serial` loops.
    pub(crate) fn of(
        module: &Module,
        captures: &Captures,
        serial: &[LoopId],
    ) -> Option<Dimensions> {
        study(module, captures, |study| {
            let loops = 0..study.body.cfg.loops.len();
            let mut free = Vec::from_iter(
                loops
                    .clone()
                    .filter(|id| !serial.contains(id) && may_be_parallel(study, *id)),
            );
            let mut all = Vec::new();
            while all.len() < MAX_NEST
                && let Some(dimension) = cover(study, ROOT, &free)
            {
                free.retain(|id| !dimension.contains(id));
                all.push(dimension);
            }
            // Chunks are cut along the outermost, which had best be the slowest in memory.
            all.sort_by_cached_key(|dimension| runs_through_memory(study, dimension[0]));
            let evened = loops.filter(|id| {
                !all.iter().flatten().any(|it| it == id) && is_usually_even(study, *id)
            });
            let evened = evened.collect();
            (!all.is_empty()).then_some(Dimensions {
                all,
                leaves_some: !free.is_empty(),
                evened,
            })
        })
    }
}

/// The outermost of the `free` loops in this one, if those have all its innermost loops. Any other would be repeated by each thread.
fn cover(study: &Study<'_, '_>, id: LoopId, free: &[LoopId]) -> Option<Vec<LoopId>> {
    if free.contains(&id) {
        return Some(vec![id]);
    }
    let children = study.body.cfg.children(Some(id));
    let covers = children
        .map(|child| cover(study, child, free))
        .collect::<Option<Vec<_>>>()?;
    Some(covers.concat()).filter(|loops| !loops.is_empty())
}

/// Its count for ordinary sizes, and a bound of that which moves evenly with the loops around it.
pub(super) fn usual_count(study: &mut Study<'_, '_>, id: LoopId) -> Option<(Term, Linear)> {
    let count = study.evolution.counts[id].clone()?;
    let count = usual(&mut study.evolution.terms, &count)?;
    let linear = Linear::above(&mut study.evolution.terms, &count)?;
    Some((count, linear))
}

fn is_usually_even(study: &mut Study<'_, '_>, id: LoopId) -> bool {
    let varies = |count: &Term| !study.evolution.terms.is_invariant(count);
    study.evolution.counts[id].as_ref().is_some_and(varies)
        && !study.evolution.is_rotated[id]
        && usual_count(study, id)
            .is_some_and(|(count, _)| study.evolution.terms.is_invariant(&count))
}

/// Whether one of its iterations can run alone, and writes elements of its own.
fn may_be_parallel(study: &mut Study<'_, '_>, id: LoopId) -> bool {
    let body = study.body;
    let cfg = &body.cfg;
    let mut writes = study
        .writes()
        .filter(|it| it.kind != Kind::Atomic && cfg.contains(id, it.site.block));
    study.only_counts(id)
        && body.only_exit(id).is_some()
        && stack::check(body, study.effects, id).is_ok()
        && usual_count(study, id).is_some()
        && writes.all(|write| {
            let offset = study.offset(write);
            study
                .evolution
                .terms
                .dependence(&offset)
                .counters
                .contains(&id)
        })
}

/// Whether it moves its first write by less than any other loop around that does.
fn runs_through_memory(study: &mut Study<'_, '_>, id: LoopId) -> bool {
    let cfg = &study.body.cfg;
    let Some(write) = study.writes().find(|it| cfg.contains(id, it.site.block)) else {
        return false;
    };
    let offset = study.offset(write);
    study.evolution.terms.affine(&offset).is_some_and(|index| {
        let distance = |id| match index.stride(id) {
            Stride::Constant(by) if by != 0 => by.unsigned_abs(),
            _ => u128::MAX,
        };
        let mut others = cfg
            .loops_around(write.site.block)
            .filter(|&other| other != id);
        others.all(|other| distance(id) < distance(other))
    })
}
