//! Makes float `%` exact.
//!
//! LLVM lowers `x % y` to `x - trunc(x / y) * y`, which is wrong once the quotient has been
//! rounded. Device code truncates only in inline assembly, so any other truncation is such a
//! quotient. The instruction that consumes it holds both operands, whatever was folded into the
//! division, and becomes a call. Its signs need no care: the dividend is what is added, and the
//! sign of the divisor has no effect on a remainder. `ptxas` removes what is then dead.

use std::collections::BTreeSet;

use hetacc_ptx::{Operand, Statement, for_each_instruction};

use super::Roles;
use super::code::block;

pub(super) struct Exact<'a> {
    pub(super) body: Vec<Statement>,
    pub(super) callees: BTreeSet<&'a str>,
}

/// A quotient is used in a way that LLVM's lowering is not known to produce.
#[derive(Debug)]
pub(super) struct UnknownShape;

struct Instruction<'a> {
    /// Where it is in the body, if it can be replaced: it has no guard, and is in no block or assembly.
    index: Option<usize>,
    opcode: &'a str,
    /// The destination first. The parts of a vector count singly.
    operands: Vec<&'a Operand>,
}

struct Width<'a> {
    float: &'static str,
    bits: &'static str,
    one: Operand,
    infinity: Operand,
    function: &'a str,
}

/// Rewrites the body of a function, if it has a remainder.
pub(super) fn rewrite<'a>(
    body: &[Statement],
    roles: &Roles<'a>,
) -> Result<Option<Exact<'a>>, UnknownShape> {
    let mut truncations = Vec::new();
    for statement in body {
        if !matches!(statement, Statement::Assembly(_)) {
            for_each_instruction(std::slice::from_ref(statement), &mut |instruction| {
                if instruction.opcode.starts_with("cvt.rzi.f") {
                    truncations.push(instruction);
                }
            });
        }
    }
    if truncations.is_empty() {
        return Ok(None);
    }
    let code = instructions(body);
    let mut exact = Exact {
        body: body.to_vec(),
        callees: BTreeSet::new(),
    };
    for truncation in truncations {
        let width = match truncation.opcode.as_str() {
            "cvt.rzi.f32.f32" => Width {
                float: "f32",
                bits: "b32",
                one: Operand::Single(1f32.to_bits()),
                infinity: Operand::Single(f32::INFINITY.to_bits()),
                function: roles.remainder_f32,
            },
            "cvt.rzi.f64.f64" => Width {
                float: "f64",
                bits: "b64",
                one: Operand::Double(1f64.to_bits()),
                infinity: Operand::Double(f64::INFINITY.to_bits()),
                function: roles.remainder_f64,
            },
            _ => return Err(UnknownShape),
        };
        let quotient = truncation.operands.first().ok_or(UnknownShape)?;
        replace_consumers(&code, quotient, &width, &mut exact.body)?;
        exact.callees.insert(width.function);
    }
    Ok(Some(exact))
}

fn instructions(body: &[Statement]) -> Vec<Instruction<'_>> {
    let mut code = Vec::new();
    for (index, statement) in body.iter().enumerate() {
        for_each_instruction(std::slice::from_ref(statement), &mut |instruction| {
            let parts = instruction
                .operands
                .iter()
                .flat_map(|operand| match operand {
                    Operand::Vector(parts) => parts,
                    other => std::slice::from_ref(other),
                });
            code.push(Instruction {
                index: statement.unguarded().map(|_| index),
                opcode: &instruction.opcode,
                operands: parts.collect(),
            });
        });
    }
    code.retain(|instruction| !instruction.operands.is_empty());
    code
}

fn readers<'a>(
    code: &'a [Instruction<'a>],
    register: &'a Operand,
) -> impl Iterator<Item = &'a Instruction<'a>> {
    code.iter()
        .filter(move |instruction| instruction.operands[1..].contains(&register))
}

fn replace_consumers(
    code: &[Instruction<'_>],
    quotient: &Operand,
    width: &Width<'_>,
    body: &mut [Statement],
) -> Result<(), UnknownShape> {
    let writers = code
        .iter()
        .filter(|instruction| instruction.operands[0] == quotient);
    if writers.count() != 1 || readers(code, quotient).next().is_none() {
        return Err(UnknownShape);
    }
    for consumer in readers(code, quotient) {
        let index = consumer.index.ok_or(UnknownShape)?;
        let operation = consumer.opcode.strip_suffix(width.float);
        let (result, dividend, divisor, negated) = match (operation, &consumer.operands[..]) {
            (Some("neg."), &[result, _]) => {
                replace_consumers(code, result, width, body)?;
                continue;
            }
            (Some("fma.rn."), &[result, q, y, x] | &[result, y, q, x])
                if q == quotient && x != q && y != q =>
            {
                (result, x, y, false)
            }
            (Some("add.rn." | "add."), &[result, x, q] | &[result, q, x])
                if q == quotient && x != q =>
            {
                (result, x, &width.one, false)
            }
            (Some("sub.rn." | "sub."), &[result, x, q]) if x != q => (
                result,
                if q == quotient { x } else { q },
                &width.one,
                q != quotient,
            ),
            _ => return Err(UnknownShape),
        };
        let Width {
            float,
            bits,
            function,
            ..
        } = width;
        let mut call = format!(
            ".param .{bits} dividend; .param .{bits} divisor; .param .{bits} remainder;
             st.param.{float} [dividend], {dividend}; st.param.{float} [divisor], {divisor};
             call.uni (remainder), {function}, (dividend, divisor);
             ld.param.{float} {result}, [remainder];"
        );
        if negated {
            call += &format!("neg.{float} {result}, {result};");
        }
        body[index] = block(&call);
        // LLVM's guard gives `x` for an infinite `y`, even where `x` is infinite too.
        for select in readers(code, result) {
            if let &[chosen, x, otherwise, condition] = &select.operands[..]
                && let Some(index) = select.index
                && select.opcode.starts_with("selp.")
                && (x, otherwise) == (dividend, result)
                && tests_for_infinity(code, condition, divisor, width)
            {
                body[index] = block(&format!("mov.{bits} {chosen}, {result};"));
            }
        }
    }
    Ok(())
}

/// Whether `condition` can only be true for an infinite `divisor`.
fn tests_for_infinity(
    code: &[Instruction<'_>],
    condition: &Operand,
    divisor: &Operand,
    width: &Width<'_>,
) -> bool {
    let writer = |register: &Operand| {
        let mut writers = code
            .iter()
            .filter(|instruction| instruction.operands[0] == register);
        writers.next().filter(|_| writers.next().is_none())
    };
    let magnitude = |register| match writer(register) {
        Some(it) if it.opcode.starts_with("abs.") || it.opcode.starts_with("neg.") => {
            it.operands[it.operands.len() - 1]
        }
        _ => register,
    };
    let Some(test) = writer(condition) else {
        return false;
    };
    let tested = match test.operands[..] {
        [_, value] if test.opcode.starts_with("testp.infinite.") => value,
        [_, value, limit] if test.opcode.starts_with("setp.eq.") && *limit == width.infinity => {
            value
        }
        _ => return false,
    };
    magnitude(tested) == magnitude(divisor)
}
