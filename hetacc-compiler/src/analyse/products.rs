//! Finds the inner loops that are dot products: each step adds two loaded `f64`s' product, times what the loop does not change.
//!
//! Such a step is linear in that product. So but for rounding, all steps come to one that loads the sum of the products, and 1.

use super::body::{Body, Carried};

use crate::cfg::LoopId;
use crate::ir::{Op, Site, Type, Value};

/// The two loads of a loop that carries these variables. It has the `fixed_loads` too.
pub(super) fn factors(
    body: &Body<'_>,
    id: LoopId,
    carried: &[Carried<'_>],
    fixed_loads: &[Site],
) -> Option<[Site; 2]> {
    let [sum] = carried else {
        return None;
    };
    let is_double =
        matches!(&body.function[sum.site].ty, Some(ty @ Type::Float(_)) if ty.bytes() == 8);
    let is_sum = |value: &Value| {
        body.definition(value)
            .is_some_and(|(site, _)| site == sum.site)
    };
    let mut pending = match body.definition(sum.next).filter(|_| is_double)?.1 {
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
    let mut loads = Vec::new();
    while let Some(value) = pending.pop() {
        match body
            .definition(value)
            .filter(|_| !body.is_defined_outside(id, value))
        {
            None => {}
            Some((site, Op::Load { .. })) => {
                loads.extend(Some(site).filter(|it| !fixed_loads.contains(it)))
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
    loads.try_into().ok()
}
