//! Makes float `%` exact.
//!
//! LLVM lowers `x % y` to `x - trunc(x / y) * y`, which is wrong once the quotient has been
//! rounded. Device code truncates only in inline assembly, so any other truncation is such a
//! quotient. The instruction that consumes it holds both operands, whatever was folded into the
//! division, and becomes a call. Its signs need no care: the dividend is what is added, and the
//! sign of the divisor has no effect on a remainder. `ptxas` removes what is then dead.

use std::collections::BTreeSet;

use super::Roles;

pub(super) struct Exact<'a> {
    pub(super) body: String,
    pub(super) callees: BTreeSet<&'a str>,
}

/// A quotient is used in a way that LLVM's lowering is not known to produce.
#[derive(Debug)]
pub(super) struct UnknownShape;

struct Instruction<'a> {
    line: usize,
    opcode: &'a str,
    /// The destination first.
    operands: Vec<&'a str>,
    in_assembly: bool,
}

struct Width<'a> {
    float: &'static str,
    bits: &'static str,
    one: &'static str,
    infinity: &'static str,
    function: &'a str,
}

/// Rewrites the body of a function, if it has a remainder.
pub(super) fn rewrite<'a>(
    body: &str,
    roles: &Roles<'a>,
) -> Result<Option<Exact<'a>>, UnknownShape> {
    if !body.contains("cvt.rzi.f") {
        return Ok(None);
    }
    let code = instructions(body);
    let mut lines: Vec<String> = body.lines().map(str::to_owned).collect();
    let mut callees = BTreeSet::new();
    for truncation in code
        .iter()
        .filter(|it| !it.in_assembly && it.opcode.starts_with("cvt.rzi.f"))
    {
        let width = match truncation.opcode {
            "cvt.rzi.f32.f32" => Width {
                float: "f32",
                bits: "b32",
                one: "0f3F800000",
                infinity: "0f7F800000",
                function: roles.remainder_f32,
            },
            "cvt.rzi.f64.f64" => Width {
                float: "f64",
                bits: "b64",
                one: "0d3FF0000000000000",
                infinity: "0d7FF0000000000000",
                function: roles.remainder_f64,
            },
            _ => return Err(UnknownShape),
        };
        replace_consumers(&code, truncation.operands[0], &width, &mut lines)?;
        callees.insert(width.function);
    }
    Ok((!callees.is_empty()).then(|| Exact {
        body: lines.join("\n"),
        callees,
    }))
}

fn instructions(body: &str) -> Vec<Instruction<'_>> {
    let mut in_assembly = false;
    let mut code = Vec::new();
    for (line, text) in body.lines().map(str::trim).enumerate() {
        if text.ends_with(" inline asm") {
            in_assembly = text.contains("begin");
        } else if let Some((opcode, rest)) = text.split_once([' ', '\t']) {
            let operands = rest
                .split([',', ';', '{', '}'])
                .map(str::trim)
                .filter(|operand| !operand.is_empty());
            let operands: Vec<_> = operands.collect();
            if !operands.is_empty() {
                code.push(Instruction {
                    line,
                    opcode,
                    operands,
                    in_assembly,
                });
            }
        }
    }
    code
}

fn readers<'a>(
    code: &'a [Instruction<'a>],
    register: &'a str,
) -> impl Iterator<Item = &'a Instruction<'a>> {
    code.iter()
        .filter(move |instruction| instruction.operands[1..].contains(&register))
}

fn replace_consumers(
    code: &[Instruction<'_>],
    quotient: &str,
    width: &Width<'_>,
    lines: &mut [String],
) -> Result<(), UnknownShape> {
    let writers = code
        .iter()
        .filter(|instruction| instruction.operands[0] == quotient);
    if writers.count() != 1 || readers(code, quotient).next().is_none() {
        return Err(UnknownShape);
    }
    for consumer in readers(code, quotient) {
        let operation = consumer
            .opcode
            .strip_suffix(width.float)
            .filter(|_| !consumer.in_assembly);
        let (result, dividend, divisor, negated) = match (operation, &consumer.operands[..]) {
            (Some("neg."), &[result, _]) => {
                replace_consumers(code, result, width, lines)?;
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
                (result, x, width.one, false)
            }
            (Some("sub.rn." | "sub."), &[result, x, q]) if x != q => (
                result,
                if q == quotient { x } else { q },
                width.one,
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
            "\t{{\n\t.param .{bits} dividend;\n\t.param .{bits} divisor;\n\
             \t.param .{bits} remainder;\n\
             \tst.param.{float} [dividend], {dividend};\n\tst.param.{float} [divisor], {divisor};\n\
             \tcall.uni (remainder), {function}, (dividend, divisor);\n\
             \tld.param.{float} {result}, [remainder];\n\t}}"
        );
        if negated {
            call += &format!("\n\tneg.{float} {result}, {result};");
        }
        lines[consumer.line] = call;
        // LLVM's guard gives `x` for an infinite `y`, even where `x` is infinite too.
        for select in readers(code, result) {
            if let &[chosen, x, otherwise, condition] = &select.operands[..]
                && select.opcode.starts_with("selp.")
                && (x, otherwise) == (dividend, result)
                && tests_for_infinity(code, condition, divisor, width)
            {
                lines[select.line] = format!("\tmov.{bits} {chosen}, {result};");
            }
        }
    }
    Ok(())
}

/// Whether `condition` can only be true for an infinite `divisor`.
fn tests_for_infinity(
    code: &[Instruction<'_>],
    condition: &str,
    divisor: &str,
    width: &Width<'_>,
) -> bool {
    let writer = |register: &str| {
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
        [_, value, limit] if test.opcode.starts_with("setp.eq.") && limit == width.infinity => {
            value
        }
        _ => return false,
    };
    magnitude(tested) == magnitude(divisor)
}
