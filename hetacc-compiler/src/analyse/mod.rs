//! Finds a loop's nest, its reductions and its accesses, once its captures are parameters.
//!
//! The steps are `effects` (what memory each instruction touches), `evolution` (each integer as a
//! polynomial in the loops' counters), `reductions`, `nest` and `accesses`. Whether iterations meet
//! in an array depends on a call's sizes, and is left to `hetacc-footprint`.
//!
//! Invariant: whatever is not understood is a refusal, or a value that could be anything. So a new
//! LLVM can cost speed, and never a result.

mod accesses;
mod body;
mod conditions;
mod effects;
mod evolution;
mod inductions;
mod model;
mod nest;
mod reductions;
mod terms;
mod trips;

pub(crate) use accesses::Access;
pub use model::Model;
pub(crate) use nest::Level;
pub use reductions::{Operator, Reduction};
pub(crate) use terms::Affine;

use crate::captures::Captures;
use crate::ir::{Module, Site};
use crate::refusal::Located;
use body::Body;
use evolution::Evolution;

/// All that is known about a loop.
pub(crate) struct Analysis {
    /// The loops that may run in parallel, from the outermost.
    pub(crate) levels: Vec<Level>,
    pub(crate) reductions: Vec<Reduction>,
    /// The instructions that update a reduction's total.
    pub(crate) updates: Vec<Site>,
    /// Those to arrays.
    pub(crate) accesses: Vec<Access>,
    /// The branches to a panic that the footprint rules out, each with the value of its condition then.
    pub(crate) hoisted_checks: Vec<(Site, bool)>,
    /// Whether any other branch leads to a panic.
    pub(crate) can_panic: bool,
    /// The instructions of an innermost iteration, unless that has a loop.
    pub(crate) straight_line_size: Option<usize>,
    pub(crate) model: Model,
}

/// `reordered` names the float variables whose sum or product may be made in any order.
pub(crate) fn analyse(
    module: &Module,
    captures: &Captures,
    reordered: &[&str],
) -> Result<Analysis, Located> {
    let body = Body::of(&module.function, captures)?;
    let touches = effects::touches(&body, &module.constants)?;
    let mut evolution = Evolution::of(&body);
    let chains = reductions::chains(&body, reordered)?;
    let levels = nest::levels(&body, &evolution, &touches, &chains)?;
    let innermost = levels[levels.len() - 1].id;
    let found = accesses::find(&body, &mut evolution, &touches, &levels)?;
    let blocks = (body.cfg.order.iter())
        .filter(|&&block| body.cfg.contains(innermost, block) && !body.cfg.is_doomed[block]);
    let size = blocks.map(|&block| body.function.blocks[block].instructions.len());
    let has_loops = body.cfg.children(Some(innermost)).next().is_some();
    Ok(Analysis {
        levels,
        updates: chains
            .iter()
            .flat_map(|chain| chain.updates.clone())
            .collect(),
        reductions: chains.into_iter().map(|chain| chain.reduction).collect(),
        accesses: found.accesses,
        hoisted_checks: found.hoisted_checks,
        can_panic: found.can_panic,
        straight_line_size: (!has_loops).then(|| size.sum()),
        model: found.model,
    })
}
