//! Thread coarsening: makes one function run several neighbouring iterations in step.
//!
//! Each instruction that depends on the counter is repeated for each iteration, and the rest run once. The branches are the
//! first iteration's, which `analyse::divergence` has shown to be those of all.

use crate::ir::{Function, Instruction};
use std::collections::HashSet;

/// The number of a node of metadata, which no module has so many of.
const LOOP: u32 = 1 << 30;
const UNROLLED: u32 = LOOP + 1;

/// What such functions refer to. Their vectors are to lie across the iterations, and not along a loop.
pub(super) fn support() -> String {
    format!(
        "!{LOOP} = distinct !{{!{LOOP}, !{{!\"llvm.loop.vectorize.enable\", i1 false}}}}
        !{UNROLLED} = distinct !{{!{UNROLLED}, !{{!\"llvm.loop.unroll.count\", i32 4}}}}\n"
    )
}

/// Has LLVM repeat the step of the loop that this branch closes, so that neighbouring steps can share their loads.
pub(super) fn unroll(branch: &mut Instruction) {
    branch.text += &format!(", !llvm.loop !{UNROLLED}");
}

/// From the function for one iteration, that for so many from its `counter` on, each a `stride` further.
pub(super) fn coarsened(
    mut function: Function,
    counter: &str,
    copies: usize,
    stride: usize,
) -> Function {
    let varying = varying(&function, counter);
    // A function may be coarsened along two counters.
    let tag = counter.trim_start_matches('%');
    let name = |local: &str, copy: usize| match local.strip_prefix("%\"") {
        _ if copy == 0 => local.to_owned(),
        Some(rest) => format!("%\"{tag}.{copy}.{rest}"),
        None => format!("%{tag}.{copy}.{}", &local[1..]),
    };
    for block in &mut function.blocks {
        let mut terminator = block.instructions.pop();
        for branch in terminator
            .iter_mut()
            .filter(|it| it.text.starts_with("br ") && !it.text.contains("llvm.loop"))
        {
            branch.text += &format!(", !llvm.loop !{LOOP}");
        }
        let repeated = block.instructions.iter().flat_map(|instruction| {
            let result = instruction.result.as_ref();
            let is_shared = result.is_some_and(|it| !varying.contains(it));
            let varying = &varying;
            (0..if is_shared { 1 } else { copies }).map(move |copy| {
                let mut repeated = instruction.clone();
                repeated.result = result.map(|it| name(it, copy));
                for local in instruction.locals() {
                    if varying.contains(local) {
                        repeated.rename(local, &name(local, copy));
                    }
                }
                repeated
            })
        });
        block.instructions = repeated.chain(terminator).collect();
    }
    let counters = (1..copies).map(|copy| {
        Instruction::written(
            Some(&name(counter, copy)),
            format!("add i64 {counter}, {}", copy * stride),
        )
    });
    function.blocks[0].instructions.splice(..0, counters);
    function.name += &format!("_{copies}_in_step");
    function
}

/// The values of which each iteration needs its own.
fn varying(function: &Function, counter: &str) -> HashSet<String> {
    let definitions = function.instructions().filter_map(|(_, instruction)| {
        let text = &instruction.text;
        let is_own =
            text.starts_with("alloca ") || text.contains("call ") && !text.contains("@llvm.");
        Some((instruction.result.as_ref()?, is_own, instruction.locals()))
    });
    let definitions = Vec::from_iter(definitions);
    let mut varying = HashSet::from([counter.to_owned()]);
    loop {
        let known = varying.len();
        for (result, is_own, operands) in &definitions {
            if *is_own || operands.iter().any(|it| varying.contains(*it)) {
                varying.insert((*result).clone());
            }
        }
        if varying.len() == known {
            return varying;
        }
    }
}
