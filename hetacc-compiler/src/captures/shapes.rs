//! Splits each copy of an `ndarray`'s lengths or strides into loads, so that they become parameters as any other numbers do.

use super::cells::Cells;
use super::escapes::in_pieces;
use super::layout::{Kind, POINTER_BYTES};
use crate::ir::{Edits, Function, Value};

pub(super) fn split_copies(function: &Function, cells: &Cells<'_>, edits: &mut Edits) {
    for (site, copy) in function
        .instructions()
        .filter(|(_, it)| it.calls("llvm.memcpy."))
    {
        if let Some((
            _,
            [
                (_, Value::Local(to)),
                (_, Value::Local(from)),
                (_, Value::Int(bytes)),
                _,
            ],
        )) = copy.call()
            && let Some(source) = cells.pointers.get(from).filter(|it| !it.layout.is_plain())
            && let (Ok(start), Ok(bytes @ ..=48)) =
                (u64::try_from(source.offset), u64::try_from(*bytes))
            && bytes.is_multiple_of(POINTER_BYTES)
            && (start..start + bytes)
                .step_by(POINTER_BYTES as usize)
                .all(|at| {
                    matches!(
                        source.layout.field(at, POINTER_BYTES).kind,
                        Kind::Integer(_) | Kind::Stride(..)
                    )
                })
        {
            edits.replace(
                site,
                in_pieces(
                    from,
                    to,
                    &format!("%shape.{}.{}", site.block, site.position),
                    bytes,
                ),
            );
        }
    }
}
