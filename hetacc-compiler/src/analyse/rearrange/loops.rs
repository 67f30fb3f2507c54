//! Writes new loops, and takes old ones apart.

use crate::analyse::body::{Body, Induction};
use crate::cfg::LoopId;
use crate::ir::{Code, Edits, Instruction};

/// Ends `code` inside a nest with these counters and counts, which then goes on at the label `after`. Gives the label of
/// its innermost latch.
pub(super) fn open_nest(
    prefix: &str,
    loops: impl IntoIterator<Item = (String, String)>,
    after: &str,
    code: &mut Code,
    edits: &mut Edits,
) -> String {
    let mut latches = Code::default();
    let mut from = format!("%{prefix}.start");
    let mut end = after.to_owned();
    code.effect(format!("br label {from}"));
    code.label(&from);
    for (level, (counter, count)) in loops.into_iter().enumerate() {
        let [header, inside, latch] =
            ["header", "body", "latch"].map(|part| format!("%{prefix}.{level}.{part}"));
        code.effect(format!("br label {header}"));
        code.label(&header);
        code.define(
            &counter,
            format!("phi i64 [ 0, {from} ], [ {counter}.next, {latch} ]"),
        );
        let goes_on = code.value(format!("icmp slt i64 {counter}, {count}"));
        code.effect(format!("br i1 {goes_on}, label {inside}, label {end}"));
        code.label(&inside);
        latches.label(&latch);
        latches.define(
            &format!("{counter}.next"),
            format!("add nuw nsw i64 {counter}, 1"),
        );
        latches.effect(format!("br label {header}"));
        (from, end) = (inside, latch);
    }
    edits.epilogue.extend(latches.instructions);
    end
}

/// Leaves of a loop the iteration with this counter, which goes on at the label `end`.
pub(super) fn keep_one_iteration(
    body: &Body<'_>,
    id: LoopId,
    inductions: &[Induction],
    counter: &str,
    end: &str,
    edits: &mut Edits,
) -> Option<()> {
    let function = body.function;
    let natural = body.cfg.loops[id];
    let (last, exit) = body.only_exit(id)?;
    for induction in inductions {
        let site = body.site_of(&induction.name)?;
        let mut code = Code::new(format!("{}.induction.{}", &counter[1..], site.position));
        induction.write(&mut code, counter);
        edits.replace(site, code.instructions);
    }
    if last != natural.latch {
        let (_, holds) = body
            .condition(last, |to| to != exit)
            .filter(|_| last == natural.header)?;
        edits.force(function, (function.terminator(last), holds));
    }
    let jump = Instruction::written(None, format!("br label {end}"));
    edits.replace(function.terminator(natural.latch), vec![jump]);
    Some(())
}
