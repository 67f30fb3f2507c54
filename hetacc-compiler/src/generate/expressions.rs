//! Writes the code that computes an expression, in 128 bits.

use crate::analyse::Expression;
use crate::instance::Loop;
use crate::ir::{Code, Edits};
use hetacc_footprint::Integer;

pub(super) fn evaluate(
    found: &Loop,
    expression: &Expression,
    code: &mut Code,
    edits: &mut Edits,
) -> String {
    let widened = |code: &mut Code, value, Integer { bits, signed }| {
        code.resized(value, bits, 128, if signed { "sext" } else { "zext" })
    };
    match expression {
        Expression::Constant(value) => value.to_string(),
        Expression::Value(name, integer) => widened(code, name.clone(), *integer),
        Expression::Counter(id) => {
            let counter = counter(found, *id, edits);
            code.resized(counter, 64, 128, "zext")
        }
        Expression::Wrapped(integer, inside) => {
            let exact = evaluate(found, inside, code, edits);
            let narrow = code.resized(exact, 128, integer.bits, "zext");
            widened(code, narrow, *integer)
        }
        Expression::Binary(operator, operands) => {
            let operands = operands
                .each_ref()
                .map(|operand| evaluate(found, operand, code, edits));
            code.operate(*operator, 128, operands)
        }
        Expression::Select(parts) => {
            let [test, then, otherwise] =
                parts.each_ref().map(|it| evaluate(found, it, code, edits));
            let holds = code.value(format!("icmp sgt i128 {test}, 0"));
            code.value(format!("select i1 {holds}, i128 {then}, i128 {otherwise}"))
        }
    }
}

/// How many iterations of a loop have come before this one. A serial loop is given a `phi` for that.
fn counter(found: &Loop, id: usize, edits: &mut Edits) -> String {
    if let Some(level) = found
        .analysis
        .levels
        .iter()
        .position(|level| level.id == id)
    {
        return format!("%counter.{level}");
    }
    let name = format!("%passes.{id}");
    found.analysis.cfg.loops[id].add_counter(&found.body.function, &name, edits);
    name
}
