//! Keeps a variable out of memory when only a panic's message takes its address.
//!
//! `assert!(.., "{i}")` stores a pointer to `i`. That would leave `i` on the stack for the whole loop,
//! where no index that uses it can be understood. So the panic gets a copy, and LLVM's `sroa` the rest.
//!
//! Invariant: nothing can write the variable between the copy and the panic.

use crate::cfg::Cfg;
use crate::ir::{Edits, Function, Instruction, Op, Value};

/// Has each doomed block that stores a variable's address store that of a copy.
pub(crate) fn copy_for_panics(function: &Function, cfg: &Cfg) -> Edits {
    let mut edits = Edits::default();
    for (_, variable) in function.instructions_in(0) {
        let (Op::Alloca(ty), Some(name)) = (&variable.op, &variable.result) else {
            continue;
        };
        let users = function
            .instructions()
            .filter(|(_, it)| it.mentions.contains(name));
        let pointer = Value::Local(name.clone());
        let escapes = users.map(|(site, user)| match &user.op {
            Op::Store {
                value,
                address,
                align,
                ..
            } if *value == pointer => {
                cfg.is_doomed[site.block].then_some(Some((site, address, align)))
            }
            Op::Store { .. } if cfg.is_doomed[site.block] => None,
            Op::Store { .. } | Op::Load { .. } => Some(None),
            Op::Call { callee, .. } if callee.starts_with("llvm.lifetime.") => Some(None),
            _ => None,
        });
        for (site, address, align) in escapes
            .collect::<Option<Vec<_>>>()
            .into_iter()
            .flatten()
            .flatten()
        {
            let (copy, bytes) = (format!("%panic.copy.{}", edits.prologue.len()), ty.bytes());
            edits
                .prologue
                .push(Instruction::written(Some(&copy), variable.text.clone()));
            let texts = [
                format!(
                    "call void @llvm.memcpy.p0.p0.i64(ptr {copy}, ptr {name}, i64 {bytes}, i1 false)"
                ),
                format!("store ptr {copy}, ptr {address}, align {align}"),
            ];
            edits.replacements.insert(
                site,
                texts.map(|text| Instruction::written(None, text)).into(),
            );
        }
    }
    edits
}
