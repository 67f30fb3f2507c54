//! Takes a loop's checks out, so that nothing in it can panic and its order is free. Its tests for empty slices go too, since
//! they hide how often its loops run.

use crate::analyse::conditions;
use crate::analyse::model::Model;
use crate::analyse::study::{Study, study};
use crate::analyse::terms::Term;
use crate::captures::{Captures, input_name};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Edits, Function, Instruction, Module, Op, Value};

/// The function without its checks, and the premise that they pass and that nothing is empty.
pub(crate) fn unchecked(module: &Module, captures: &Captures) -> Option<(Function, Model)> {
    study(module, captures, |study| {
        let body = study.body;
        let function = body.function;
        let mut edits = Edits::default();
        for block in body.checks() {
            let (_, holds) = body.condition(block, |to| !body.cfg.is_doomed[to])?;
            edits.force(function, (function.terminator(block), holds));
        }
        let mut margins = Vec::new();
        for id in 0..body.cfg.loops.len() {
            if let Some((block, holds, own)) = test_for_emptiness(study, id) {
                edits.force(function, (function.terminator(block), holds));
                margins.extend(own.into_iter().map(|margin| (block, margin)));
            }
        }
        for (site, instruction) in body.instructions() {
            if let Op::Compare {
                predicate,
                left,
                right: Value::Int(0),
                ..
            } = &instruction.op
                && ["eq", "ne"].contains(&predicate.as_str())
                && (0..captures.inputs.len())
                    .any(|it| captures.is_length(it) && left.local() == Some(&input_name(it)))
            {
                let answer = format!("bitcast i1 {} to i1", predicate == "ne");
                edits.replace(
                    site,
                    vec![Instruction::written(instruction.result.as_deref(), answer)],
                );
                margins.push((
                    site.block,
                    study.evolution.term(left, 64, site.block) - Term::from(1),
                ));
            }
        }
        Some((function.edited(edits), study.premise(&margins, &[])?))
    })
}

/// A loop with its test at its end has another before it. This gives its block, the value that starts the loop, and its margins.
fn test_for_emptiness(study: &mut Study<'_, '_>, id: LoopId) -> Option<(BlockId, bool, Vec<Term>)> {
    let body = study.body;
    let preheader = body.cfg.loops[id].preheader;
    let count = study.evolution.counts[id].as_ref()?;
    let is_even = study.evolution.is_rotated[id] && study.evolution.terms.is_invariant(count);
    let ([block], true) = (&body.cfg.predecessors[preheader][..], is_even) else {
        return None;
    };
    let (condition, holds) = body.condition(*block, |to| to == preheader)?;
    let margins = conditions::margins(body, &mut study.evolution, *block, condition, holds)?;
    let are_invariant = margins
        .iter()
        .all(|it| study.evolution.terms.is_invariant(it));
    are_invariant.then_some((*block, holds, margins))
}
