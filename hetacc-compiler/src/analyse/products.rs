//! Finds the inner loops that are dot products: each step adds two loaded numbers' product, times what the loop does not change.
//!
//! Such a step is linear in that product. So but for rounding, all steps come to one whose factors are the sum of the products, and 1.

use super::body::{Body, Carried};

use crate::cfg::LoopId;
use crate::ir::{Op, Site, Type, Value};
use crate::math::CONVERSION;

/// A type that tensor cores multiply. The sum of the short ones is an `f32`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    F64,
    F16,
    Bf16,
}

/// One of a step's two.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    pub(crate) load: Site,
    /// Where it has the type of the sum.
    pub(crate) widened: Site,
    pub(crate) format: Format,
}

/// Those of a loop that carries these variables. It has the `fixed_loads` too.
pub(super) fn factors(
    body: &Body<'_>,
    id: LoopId,
    carried: &[Carried<'_>],
    fixed_loads: &[Site],
) -> Option<[Factor; 2]> {
    let [sum] = carried else {
        return None;
    };
    let is_double = body.function[sum.site].ty == Some(Type::Float(64));
    let is_sum = |value: &Value| {
        body.definition(value)
            .is_some_and(|(site, _)| site == sum.site)
    };
    let mut pending = match body.definition(sum.next)?.1 {
        Op::Binary {
            opcode,
            left,
            right,
            ..
        } if ["fadd", "fsub"].contains(&opcode.as_str()) && is_sum(left) => vec![right],
        Op::Binary {
            opcode,
            left,
            right,
            ..
        } if opcode == "fadd" && is_sum(right) => vec![left],
        Op::Call { callee, arguments }
            if callee.starts_with("llvm.fma.") && is_sum(&arguments[2].1) =>
        {
            vec![&arguments[0].1, &arguments[1].1]
        }
        _ => return None,
    };
    let mut factors = Vec::new();
    while let Some(value) = pending.pop() {
        match body
            .definition(value)
            .filter(|_| !body.is_defined_outside(id, value))
        {
            None => {}
            Some((site, Op::Load { .. })) if fixed_loads.contains(&site) => {}
            Some((load, Op::Load { .. })) if is_double => factors.push(Factor {
                load,
                widened: load,
                format: Format::F64,
            }),
            Some((widened, Op::Call { callee, arguments })) => {
                let format = match callee.strip_prefix(CONVERSION)? {
                    "f16_to_f32" => Format::F16,
                    "bf16_to_f32" => Format::Bf16,
                    _ => return None,
                };
                let (load, Op::Load { .. }) = body.definition(&arguments[0].1)? else {
                    return None;
                };
                if !fixed_loads.contains(&load) && !body.is_defined_outside(id, &arguments[0].1) {
                    factors.push(Factor {
                        load,
                        widened,
                        format,
                    });
                }
            }
            Some((
                _,
                Op::Binary {
                    opcode,
                    left,
                    right,
                    ..
                },
            )) if opcode == "fmul" => pending.extend([left, right]),
            Some(_) => return None,
        }
    }
    factors
        .try_into()
        .ok()
        .filter(|[one, other]: &[Factor; 2]| one.format == other.format)
}
