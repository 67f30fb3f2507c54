//! A warp's product of matrices, as the shuffles and multiply-adds that it comes to.

use half::{bf16, f16};
use hetacc_ptx::{Operand, Type};

use super::builder::Builder;
use super::step::{Exchange, Source, Special, Step};
use crate::arithmetic::Operation;

/// `mma`. Lane `4 g + t` has rows `g` and `g + 8` of the first factor, in columns `t` and `t + 4`, and those rows of the
/// second's column `g`. It gets columns `2 t` and `2 t + 1` of the result. With 16 bits, such a column or row is two.
pub(super) fn multiply_add(
    builder: &mut Builder<'_>,
    opcode: &str,
    operands: &[Operand],
) -> Option<()> {
    let of_pairs = |widen: fn(u16) -> f32| {
        Operation::new(move |[row, column, sum]| {
            let add = |sum, shift: u32| {
                widen((row >> shift) as u16).mul_add(widen((column >> shift) as u16), sum)
            };
            add(add(f32::from_bits(sum as u32), 0), 16).to_bits().into()
        })
    };
    let format = opcode.strip_prefix("mma.sync.aligned.m16n8k")?;
    let kind = Type::named(format.rsplit('.').next()?)?;
    let fused = || match format {
        "8.row.col.f64.f64.f64.f64" => Operation::find("fma", &["rn"], &[kind]),
        "16.row.col.f32.f16.f16.f32" => Some(of_pairs(|bits| f16::from_bits(bits).to_f32())),
        "16.row.col.f32.bf16.bf16.f32" => Some(of_pairs(|bits| bf16::from_bits(bits).to_f32())),
        _ => None,
    };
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
            *sum = builder.computed(fused()?, &[rows[number / 2]?, columns[number % 2]?, *sum])?;
        }
    }
    to.iter().zip(sums).try_for_each(|(to, sum)| {
        let to = builder.destination(to)?;
        builder.compute(to, Operation::new(|[bits]| bits), &[sum])
    })
}
