//! Gives each array that a loop writes a copy of the loop, which keeps only the writes to that: loop distribution.
//!
//! The copies are *stages*, which run one after another. So in `for i { for j { s[j] += ..; q[i] += .. } }`, one can run
//! `j` in parallel and the other `i`.

use crate::analyse::effects::{Kind, Touch};
use crate::analyse::model::Model;
use crate::analyse::study::{ROOT, study};
use crate::captures::Captures;
use crate::ir::{Edits, Function, Module, Op, Value};
use std::collections::HashSet;

/// Each is a launch, and reads its inputs again.
const MOST_STAGES: usize = 4;

/// The stages of a function with no checks, and the premise that each finds in the others' arrays what it did before.
pub(crate) fn distributed(module: &Module, captures: &Captures) -> Option<(Vec<Function>, Model)> {
    study(module, captures, |study| {
        let body = study.body;
        let function = body.function;
        // A value can then get from a read to a write only as an operand, or through a branch.
        let is_plain = |it: &Touch<'_>| {
            it.kind == Kind::Plain
                && it.choice.is_none()
                && matches!(function[it.site].op, Op::Load { .. } | Op::Store { .. })
        };
        let has_only_arrays = study.accesses().count() == study.effects.touches.len();
        (has_only_arrays && study.effects.touches.iter().all(is_plain)).then_some(())?;
        let mut written = Vec::new();
        for touch in study.writes() {
            written.extend(Some(touch.object).filter(|it| !written.contains(it)));
        }
        (2..=MOST_STAGES).contains(&written.len()).then_some(())?;
        let mut shared = Vec::new();
        let mut stages = Vec::new();
        for (stage, &object) in written.iter().enumerate() {
            let own = study
                .writes()
                .filter(|it| it.object == object)
                .map(|it| it.site);
            let branches = body
                .cfg
                .order
                .iter()
                .map(|&block| function.terminator(block));
            let operands = own
                .chain(branches)
                .flat_map(|site| &function[site].mentions);
            let needed = HashSet::<_>::from_iter(
                operands.flat_map(|name| body.ancestors(&Value::Local(name.clone()), |_| false)),
            );
            for (array, read) in study
                .accesses()
                .filter(|(_, it)| it.object != object && needed.contains(&it.site))
            {
                let Some(writer) = written.iter().position(|it| *it == read.object) else {
                    continue;
                };
                let mut writes = study.writes().filter(|it| it.object == read.object);
                let keeps_order = writes.all(|write| match writer < stage {
                    true => !body.may_precede(read.site, write.site, ROOT),
                    false => !body.may_precede(write.site, read.site, ROOT),
                });
                shared.push(keeps_order.then_some(array)?);
            }
            let mut edits = Edits::default();
            for other in study.writes().filter(|it| it.object != object) {
                edits.replace(other.site, Vec::new());
            }
            stages.push(function.edited(edits));
        }
        Some((stages, study.premise(&[], &shared)?))
    })
}
