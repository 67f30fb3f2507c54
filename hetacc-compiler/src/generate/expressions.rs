//! Writes the code that computes an expression, in 128 bits.

use super::code::Code;
use crate::analyse::Expression;
use crate::instance::Loop;
use crate::ir::{Edits, Instruction, Site};
use hetacc_footprint::{Integer, Operator};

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
            let [left, right] = operands
                .each_ref()
                .map(|operand| evaluate(found, operand, code, edits));
            let opcode = match operator {
                Operator::Min | Operator::Max => {
                    let name = if *operator == Operator::Min {
                        "smin"
                    } else {
                        "smax"
                    };
                    return code.value(format!(
                        "call i128 @llvm.{name}.i128(i128 {left}, i128 {right})"
                    ));
                }
                // Its modulus is a power of two.
                Operator::RemEuclid => {
                    let mask = code.value(format!("sub i128 {right}, 1"));
                    return code.value(format!("and i128 {left}, {mask}"));
                }
                Operator::Add => "add",
                Operator::Sub => "sub",
                Operator::Mul => "mul",
                Operator::Div => "sdiv",
                Operator::Rem => "srem",
                Operator::Shl => "shl",
                Operator::Shr => "ashr",
                Operator::And => "and",
            };
            code.value(format!("{opcode} i128 {left}, {right}"))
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
    let function = &found.body.function;
    let natural = found.analysis.cfg.loops[id];
    let name = format!("%passes.{id}");
    let first = Site {
        block: natural.header,
        position: 0,
    };
    if !edits
        .insertions
        .get(&first)
        .is_some_and(|added| added.iter().any(|it| it.result.as_ref() == Some(&name)))
    {
        let [preheader, latch] =
            [natural.preheader, natural.latch].map(|block| &function.blocks[block].label);
        edits.insert(
            first,
            vec![Instruction::written(
                Some(&name),
                format!("phi i64 [ 0, {preheader} ], [ {name}.next, {latch} ]"),
            )],
        );
        let next =
            Instruction::written(Some(&format!("{name}.next")), format!("add i64 {name}, 1"));
        edits.insert(function.terminator(natural.latch), vec![next]);
    }
    name
}
