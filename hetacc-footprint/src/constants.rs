//! The values of the nodes that depend on inputs alone.

use crate::interval::Interval;
use crate::{Node, Operator};

/// Each node's value, or `None` where it varies or has none.
pub(crate) fn evaluate(nodes: &[Node], inputs: &[i128]) -> Vec<Option<i128>> {
    let mut values: Vec<Option<i128>> = Vec::with_capacity(nodes.len());
    for &node in nodes {
        values.push(match node {
            Node::Constant(value) => Some(value),
            Node::Input(input) => Some(inputs[input]),
            Node::Counter(_) | Node::Unknown(..) => None,
            Node::Binary(operator, a, b) => values[a]
                .zip(values[b])
                .and_then(|(a, b)| apply(operator, a, b)),
            Node::Select(test, then, otherwise) => {
                values[test].and_then(|test| values[if test > 0 { then } else { otherwise }])
            }
            Node::Typed(integer, operand) => values[operand].and_then(|value| {
                let spare = 128 - integer.bits;
                match integer.signed {
                    true => Some(value << spare >> spare),
                    false => i128::try_from(value.cast_unsigned() << spare >> spare).ok(),
                }
            }),
            Node::Checked(integer, operand) => {
                values[operand].filter(|&value| Interval::inside(integer).contains(value))
            }
        });
    }
    values
}

/// The exact result, where there is one that an `i128` holds.
pub(crate) fn apply(operator: Operator, a: i128, b: i128) -> Option<i128> {
    let shift = (0..128).contains(&b).then_some(b);
    match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mul => a.checked_mul(b),
        Operator::Div => a.checked_div(b),
        Operator::Rem => a.checked_rem(b),
        Operator::RemEuclid => a.checked_rem_euclid(b),
        Operator::Shl => Some(a << shift?).filter(|shifted| shifted >> b == a),
        Operator::Shr => Some(a >> shift?),
        Operator::And => Some(a & b),
        Operator::Min => Some(a.min(b)),
        Operator::Max => Some(a.max(b)),
    }
}
