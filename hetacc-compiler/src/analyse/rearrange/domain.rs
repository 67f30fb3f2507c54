//! Leaves out the iterations of a bounding box that the loop does not have.

use crate::analyse::study::study;
use crate::captures::Captures;
use crate::ir::{Code, Edits, Function, Instruction, Module, Op, Site};
use crate::symbols::DOMAIN;

/// The function, in whose nest of this `depth` an iteration ends unless it gives [`DOMAIN`] a true condition.
///
/// If it `speculates`, each first runs its one inner loop, so that neighbours can do that in step. `None` if that could be seen.
pub(crate) fn restricted(
    module: &Module,
    captures: &Captures,
    depth: usize,
    speculates: bool,
) -> Option<Function> {
    study(module, captures, |study| {
        let body = study.body;
        let cfg = &body.cfg;
        let function = body.function;
        let level = depth - 1;
        let natural = *cfg.loops.get(level)?;
        let markers = Vec::from_iter(body.instructions().filter(|(_, it)| it.calls(DOMAIN)));
        let [(marker, call)] = markers[..] else {
            return None;
        };
        let mut start = Site {
            position: marker.position + 1,
            ..marker
        };
        if speculates {
            let (_, exit) = body
                .only_exit(depth)
                .filter(|_| cfg.loops.len() == depth + 1)?;
            start = function.after_phis(exit);
            let may_trap = |(site, it): (Site, &Instruction)| {
                matches!(&it.op, Op::Binary { opcode, .. } if ["udiv", "sdiv", "urem", "srem"].contains(&opcode.as_str()))
                    && cfg.contains(level, site.block)
                    && !cfg.dominates(exit, site.block)
            };
            // The footprint knows nothing of an index into a constant or a variable.
            let is_unseen = |(site, it): (Site, &Instruction)| {
                matches!(it.op, Op::Load { .. } | Op::Store { .. })
                    && study.accesses().all(|(_, touch)| touch.site != site)
            };
            let calls_helper = |(_, it): (Site, &Instruction)| {
                it.call()
                    .is_some_and(|(callee, _)| module.helpers.contains(callee))
            };
            (!body
                .instructions()
                .any(|it| may_trap(it) || is_unseen(it) || calls_helper(it)))
            .then_some(())?;
        }
        let follows = |site: Site| {
            cfg.dominates(start.block, site.block)
                && (site.block != start.block || site.position >= start.position)
        };
        let is_guarded = cfg.loop_of[start.block] == Some(level)
            && cfg.dominates(start.block, natural.latch)
            && study.writes().all(|it| follows(it.site));
        is_guarded.then_some(())?;
        let mut edits = Edits::default();
        let [preheader, header] =
            [natural.preheader, natural.header].map(|block| &function.blocks[block].label);
        // The code that moves the loop's variables on may be skipped, so it gets a counter and a latch of its own.
        let counter = format!("phi i64 [ 0, {preheader} ], [ %domain.next, %domain.latch ]");
        edits.insert(
            Site {
                block: natural.header,
                position: 0,
            },
            vec![Instruction::written(Some("%domain.counter"), counter)],
        );
        for phi in body.carried(level) {
            let mut code = Code::new(format!("domain.{}", phi.site.position));
            let inductions = &study.evolution.inductions[level];
            inductions
                .iter()
                .find(|it| it.name == phi.name)?
                .write(&mut code, "%domain.counter");
            edits.replace(phi.site, code.instructions);
        }
        let mut code = Code::default();
        let (_, arguments) = call.call()?;
        code.effect(format!(
            "br i1 {}, label %domain.inside, label %domain.latch",
            arguments[0].1
        ));
        code.label("%domain.inside");
        edits.insert(start, code.instructions);
        if !speculates {
            edits.replace(marker, Vec::new());
        }
        edits.redirect(function, natural.latch, header, "%domain.latch");
        let mut latch = Code::default();
        latch.label("%domain.latch");
        latch.define(
            "%domain.next",
            "add nuw nsw i64 %domain.counter, 1".to_owned(),
        );
        latch.effect(format!("br label {header}"));
        edits.epilogue = latch.instructions;
        Some(function.edited(edits))
    })
}
