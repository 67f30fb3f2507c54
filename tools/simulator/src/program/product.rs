//! A warp's product of matrices, as the shuffles and multiply-adds that it comes to.

use hetacc_ptx::{Operand, Type};

use super::builder::Builder;
use super::step::{Exchange, Source, Special, Step};
use crate::arithmetic::Operation;

/// `mma.m16n8k8`. Lane `4 g + t` has rows `g` and `g + 8` of the first factor, in columns `t` and `t + 4`, and those rows of the
/// second's column `g`. It gets columns `2 t` and `2 t + 1` of the result.
pub(super) fn multiply_add(
    builder: &mut Builder<'_>,
    kind: Type,
    operands: &[Operand],
) -> Option<()> {
    let [
        Operand::Vector(to),
        Operand::Vector(left),
        Operand::Vector(right),
        Operand::Vector(sums),
    ] = operands
    else {
        return None;
    };
    ([to, left, right, sums].map(Vec::len) == [4, 4, 2, 4]).then_some(())?;
    let lane = builder.new_register();
    builder.push(Step::Special(Special::Lane, lane));
    let mut sums = sums
        .iter()
        .map(|it| builder.source(it, kind))
        .collect::<Option<Vec<_>>>()?;
    for k in 0..8 {
        let mut fetch = |operand: &Operand, owner: Operation| {
            let owner = builder.computed(owner, &[Source::Register(lane)])?;
            let sources = [builder.source(operand, kind)?, owner, builder.constant(31)];
            let members = builder.constant(u32::MAX.into());
            let to = builder.new_register();
            builder.push(Step::Exchange {
                kind: Exchange::Index,
                members,
                sources,
                to,
            });
            Some(Source::Register(to))
        };
        let t = k as u64 % 4;
        let rows = [0, 1].map(|row| {
            fetch(
                &left[k / 4 * 2 + row],
                Operation::new(move |[lane]| lane / 4 * 4 + t),
            )
        });
        let columns = [0, 1].map(|column| {
            fetch(
                &right[k / 4],
                Operation::new(move |[lane]| (lane % 4 * 2 + column) * 4 + t),
            )
        });
        for (number, sum) in sums.iter_mut().enumerate() {
            let fused = Operation::find("fma", &["rn"], &[kind])?;
            *sum = builder.computed(fused, &[rows[number / 2]?, columns[number % 2]?, *sum])?;
        }
    }
    to.iter().zip(sums).try_for_each(|(to, sum)| {
        let to = builder.destination(to)?;
        builder.compute(to, Operation::new(|[bits]| bits), &[sum])
    })
}
