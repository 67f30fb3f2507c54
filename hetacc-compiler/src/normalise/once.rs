//! Straightens a loop that runs once at most, as a `zip` with the one channel of a grey pixel does. LLVM has made a flag of
//! its counter, so its count would not be known.

use crate::cfg::Cfg;
use crate::ir::{Edits, Function, Op, Value};

/// `None` if there is no such loop whose variables end with it.
pub(super) fn straighten(function: &Function, cfg: &Cfg) -> Option<Function> {
    cfg.loops.iter().enumerate().find_map(|(id, natural)| {
        // The marked loop stays a loop.
        natural.parent?;
        let (flag, holds) = function.condition(natural.header, |to| cfg.contains(id, to))?;
        let exit = function.blocks[natural.header].successors[usize::from(holds)];
        let header = || function.instructions_in(natural.header).map(|(_, it)| it);
        let is_cleared = |(value, from): &(Value, _)| {
            *from == natural.latch && matches!(*value, Value::Int(next) if (next != 0) != holds)
        };
        let ends_the_loop = header().any(|it| {
            it.result.as_deref() == flag.local()
                && matches!(&it.op, Op::Phi { incoming, .. } if incoming.iter().any(is_cleared))
        });
        let names = Vec::from_iter(header().filter_map(|it| it.result.as_ref()));
        let mut outside = function
            .instructions()
            .filter(|(site, _)| !cfg.contains(id, site.block));
        (ends_the_loop
            && header().all(|it| matches!(it.op, Op::Phi { .. } | Op::Branch { .. }))
            && function.blocks[natural.latch].successors == [natural.header]
            && function
                .instructions_in(exit)
                .all(|(_, it)| !matches!(it.op, Op::Phi { .. }))
            && outside.all(|(_, it)| !it.mentions.iter().any(|name| names.contains(&name))))
        .then_some(())?;
        let mut edits = Edits::default();
        edits.replace(
            function.terminator(natural.latch),
            vec![function.jump(exit)],
        );
        Some(function.edited(edits))
    })
}
