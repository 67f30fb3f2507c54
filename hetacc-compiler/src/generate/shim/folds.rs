//! The types `Ops` and `Scans` of a shim, and the functions that update their totals.

use super::{Writer, bytes, list_type};
use crate::analyse::Reduction;
use crate::fold::{Custom, Fold, Operator};
use crate::generate::iteration;
use crate::generate::lower::{FOLD, SUBTRACT, is_in_memory};
use crate::ir;

/// With a reduction's number, the name of its function.
pub(super) const JOIN: &str = "hetacc_join_";

/// The type in `hetacc-kernels` that makes a fold's updates. A function's is that of the reduction with this number.
pub(super) fn fold_type(fold: &Fold, number: usize) -> String {
    match fold {
        Fold::BuiltIn(operation, ty) => {
            let ty = operation.number(ty).expect("it has a fold");
            let operator = operation.operator;
            match operator {
                _ if fold.is_running() => {
                    format!("fold::Running<{ty}, {}>", operator == Operator::Product)
                }
                _ if operation.is_checked => format!("fold::Checked{operator:?}<{ty}>"),
                _ if let Some(takes_ties) = operation.takes_ties => format!(
                    "fold::Pick<{ty}, {}, {takes_ties}>",
                    operator == Operator::Max
                ),
                Operator::Min | Operator::Max => {
                    format!("fold::{operator:?}<{ty}, {}>", operation.compares)
                }
                _ => format!("fold::{operator:?}<{ty}>"),
            }
        }
        Fold::Picked(order, ty) => format!(
            "fold::Picked<{}, {}, {}, {}>",
            order.number,
            bytes(ty.bytes()),
            order.is_max,
            order.takes_ties
        ),
        Fold::Custom(custom) if custom.compares && !custom.commutes => {
            format!("fold::Comparing<Join{number}>")
        }
        Fold::Custom(custom) => format!("fold::Custom<Join{number}, {}>", custom.commutes),
    }
}

/// Whether its first operands are kept, to test the claim that its function is associative.
pub(super) fn is_sampled(reduction: &Reduction) -> bool {
    matches!(&reduction.fold, Fold::Custom(custom) if custom.is_tested) && reduction.count.is_none()
}

/// Where a reduction is in `Ops`, or a scan in `Scans`.
pub(super) fn position(writer: &Writer<'_>, number: usize) -> usize {
    let reductions = &writer.found.analysis.reductions;
    reductions[..number]
        .iter()
        .filter(|it| it.scanned.is_some() == reductions[number].scanned.is_some())
        .count()
}

/// Also defines `Fold0` and so on, for each variable.
pub(super) fn define_folds(writer: &mut Writer<'_>) {
    let reductions = &writer.found.analysis.reductions;
    for (number, reduction) in reductions.iter().enumerate() {
        let one = fold_type(&reduction.fold, number);
        let one = if is_sampled(reduction) {
            format!("fold::Sampled<{one}>")
        } else {
            one
        };
        let whole = reduction
            .count
            .map_or(one.clone(), |count| format!("fold::Each<{one}, {count}>"));
        writer.items += &format!("type Fold{number} = {whole};\n");
        if let Fold::Custom(custom) = &reduction.fold {
            define_operation(writer, number, custom);
        }
        let parameters = format!(
            "totals: *mut <{one} as Fold>::Total, offset: u64, operand: *const <{one} as Reduce>::Value"
        );
        if let Fold::Picked(..) = reduction.fold {
            // One value has no offset, so that number is the key.
            let offer =
                format!("<{one}>::default().offer(offset, operand.read_unaligned(), &mut *totals)");
            writer.export(&format!("{FOLD}{number}"), &parameters, &offer);
            continue;
        }
        let updates = [
            (FOLD, "update", is_in_memory(writer.found, number)),
            (SUBTRACT, "subtract", reduction.fold.is_running()),
        ];
        for (name, method, _) in updates.into_iter().filter(|(.., is_needed)| *is_needed) {
            let total = format!(
                "&mut *totals.add(offset as usize / {})",
                reduction.fold.bytes()
            );
            writer.export(
                &format!("{name}{number}"),
                &parameters,
                &format!("<{one}>::default().{method}(operand.read_unaligned(), {total})"),
            );
        }
    }
    let [ops, scans] = [false, true].map(|scans| {
        list_type(
            (0..reductions.len())
                .filter(|&it| reductions[it].scanned.is_some() == scans)
                .map(|it| format!("Fold{it}")),
        )
    });
    let ops = if writer.found.analysis.measure.is_some() {
        format!("fold::BesideScan<{ops}>")
    } else {
        ops
    };
    writer.items += &format!("type Ops = {ops};\ntype Scans = {scans};\n");
}

fn define_operation(writer: &mut Writer<'_>, number: usize, custom: &Custom) {
    let operands = || {
        ["&raw mut earlier", "&raw const later"]
            .map(String::from)
            .into_iter()
    };
    let apply = writer.call(
        iteration::join(&format!("{JOIN}{number}"), &custom.join),
        operands(),
    );
    let join = ir::Module::parse(&writer.found.body.rest, &custom.join).filter(|_| custom.compares);
    let compare = join.map_or(String::new(), |join| {
        let function =
            iteration::noting_nans(&format!("hetacc_unordered_{number}"), &join.function);
        writer.call(
            function,
            operands().chain(["&raw mut is_unordered".to_owned()]),
        )
    });
    writer.items += &format!(
        "#[derive(Clone, Copy, Default)]
            pub struct Join{number};
            impl fold::Operation for Join{number} {{
                type Value = {};
                #[inline(always)]
                fn apply(mut earlier: Self::Value, later: Self::Value) -> Self::Value {{
                    unsafe {{ {apply} }};
                    earlier
                }}
                #[inline(always)]
                fn is_unordered(later: Self::Value) -> bool {{
                    let (mut earlier, mut is_unordered) = (later, false);
                    unsafe {{ {compare} }};
                    is_unordered
                }}
            }}\n",
        bytes(custom.bytes)
    );
}
