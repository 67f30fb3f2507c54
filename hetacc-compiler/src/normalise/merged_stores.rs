//! Takes a store out of a loop's header again. In `c[i] = 0; for k { c[i] += .. }`, LLVM merges the two stores there, so that
//! the header no longer only tests, and the loop's count would not be known.

use crate::cfg::Cfg;
use crate::ir::{Edits, Function, Instruction, Op, Value};
use crate::symbols::SEPARATOR;

/// `None` if no header has such a store as all that it does to memory.
pub(super) fn split(function: &Function, cfg: &Cfg) -> Option<Function> {
    let definitions = function.definitions();
    cfg.loops.iter().enumerate().find_map(|(id, natural)| {
        function.condition(natural.header, |to| cfg.contains(id, to))?;
        let site = function.after_phis(natural.header);
        let store = &function[site];
        let Op::Store {
            ty,
            value,
            address,
            align,
        } = &store.op
        else {
            return None;
        };
        let inside = |value: &Value| {
            definitions
                .get(value.local()?)
                .filter(|it| cfg.contains(id, it.block))
        };
        let is_merged = inside(address).is_none()
            && natural.latch != natural.header
            && function.blocks[natural.latch].successors == [natural.header];
        is_merged.then_some(())?;
        let mut edits = Edits::default();
        edits.replace(site, Vec::new());
        for block in [natural.preheader, natural.latch] {
            let value = match inside(value).map(|&site| &function[site].op) {
                Some(Op::Phi { incoming, .. }) => {
                    &incoming.iter().find(|(_, from)| *from == block)?.0
                }
                _ => value,
            };
            let text = format!("store {ty} {value}, ptr {address}, align {align}");
            edits.insert(
                function.terminator(block),
                vec![Instruction {
                    text,
                    ..store.clone()
                }],
            );
        }
        let separator = Instruction::written(None, format!("call void @{SEPARATOR}()"));
        edits.insert(function.terminator(natural.preheader), vec![separator]);
        Some(function.edited(edits))
    })
}
