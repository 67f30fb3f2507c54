//! Keeps a variable out of memory when only a panic's message takes its address.
//!
//! `assert!(.., "{i}")` stores a pointer to `i`. That would leave `i` on the stack for the whole loop,
//! where no index that uses it can be understood, or make an array of a captured number. So the panic gets
//! a copy, and LLVM's `sroa` the rest.
//!
//! Invariant: nothing can write the variable between the copy and the panic.

use super::cells::{Cells, Pointer};
use crate::cfg::Cfg;
use crate::ir::{Edits, Function, Instruction, Offset, Op, Site, Type, Value};
use nvptx_builder::ptx::demangle;
use std::collections::BTreeSet;

/// A captured value that is larger stays in memory.
const MOST_BYTES: u64 = 64;

/// Has each doomed block that hands on a variable's address hand on that of a copy.
pub(super) fn copy_for_panics(
    function: &Function,
    cfg: &Cfg,
    cells: &Cells<'_>,
    edits: &mut Edits,
) {
    let mut variables = Vec::new();
    for (_, variable) in function.instructions_in(0) {
        if let (Op::Alloca(ty), Some(name)) = (&variable.op, &variable.result) {
            let parts = tame_parts(function, cfg, name, Some(ty.bytes())).unwrap_or_default();
            variables.extend(
                (!has_a_range(function, cfg, &parts))
                    .then_some(parts)
                    .into_iter()
                    .flatten(),
            );
        }
    }
    for (site, user) in function
        .instructions()
        .filter(|(site, _)| cfg.is_doomed[site.block])
    {
        let mut changed = user.clone();
        for name in BTreeSet::from_iter(user.mentions.iter().filter(|name| hands_on(user, name))) {
            let local = variables
                .iter()
                .find(|(variable, _)| *variable == name)
                .map(|&(_, bytes)| {
                    number_bytes(function, site)
                        .or_else(|| lengths_bytes(function, site))
                        .map_or(bytes, |number| number.min(bytes))
                });
            let captured = || {
                captured_bytes(function, site, cells.pointers.get(name)?)
                    .filter(|&bytes| (1..=MOST_BYTES).contains(&bytes))
            };
            let Some(bytes) = local.or_else(captured) else {
                continue;
            };
            let copy = format!("%panic.copy.{}", edits.prologue.len());
            edits.prologue.push(Instruction::written(
                Some(&copy),
                format!("alloca [{bytes} x i8], align 16"),
            ));
            let whole = format!(
                "call void @llvm.memcpy.p0.p0.i64(ptr {copy}, ptr {name}, i64 {bytes}, i1 false)"
            );
            edits.insert(
                site,
                if local.is_some() {
                    vec![Instruction::written(None, whole)]
                } else {
                    in_pieces(name, &copy, &copy, bytes)
                },
            );
            changed.rename(name, &copy);
            edits.replace(site, vec![changed.clone()]);
        }
    }
}

/// The pointers into a variable, each with the bytes from there to its end, if only a panic takes any of them. That must be
/// one at a fixed offset.
fn tame_parts<'f>(
    function: &'f Function,
    cfg: &Cfg,
    pointer: &'f String,
    bytes: Option<u64>,
) -> Option<Vec<(&'f String, u64)>> {
    let mut parts = Vec::from_iter(bytes.map(|bytes| (pointer, bytes)));
    for (site, user) in function
        .instructions()
        .filter(|(_, it)| it.mentions.contains(pointer))
    {
        let is_doomed = cfg.is_doomed[site.block];
        let is_tame = match (&user.op, &user.result) {
            _ if hands_on(user, pointer) => bytes.is_some() && is_doomed,
            (Op::Store { .. }, _) => !is_doomed,
            _ if user.calls("llvm.memcpy.") => !is_doomed,
            (Op::Address { offsets, .. }, Some(part)) => {
                let rest = |bytes: u64, offset: &Offset| match offset.index {
                    Value::Int(index) => {
                        bytes.checked_sub(u64::try_from(index * offset.scale).ok()?)
                    }
                    _ => None,
                };
                parts.extend(tame_parts(
                    function,
                    cfg,
                    part,
                    bytes.and_then(|bytes| offsets.iter().try_fold(bytes, rest)),
                )?);
                true
            }
            _ => matches!(user.op, Op::Load { .. }) || user.calls("llvm.lifetime."),
        };
        is_tame.then_some(())?;
    }
    Some(parts)
}

/// Whether a panic takes two side by side. Those may be the ends of one range, which separate copies would not be.
fn has_a_range(function: &Function, cfg: &Cfg, parts: &[(&String, u64)]) -> bool {
    let mut users = function
        .instructions()
        .filter(|(site, _)| parts.len() > 1 && cfg.is_doomed[site.block]);
    users.any(|(site, user)| {
        let is_part = |value: &Value| parts.iter().any(|(part, _)| value.local() == Some(part));
        let handed = parts
            .iter()
            .filter(|(part, _)| hands_on(user, part))
            .count();
        handed > 1 || handed == 1 && function.stored_after(site).is_some_and(is_part)
    })
}

/// The size of the number whose pointer the instruction at `site` stores, if the function that formats one follows that.
fn number_bytes(function: &Function, site: Site) -> Option<u64> {
    let Value::Constant(formatter) = function.stored_after(site)? else {
        return None;
    };
    let path = demangle(formatter[1..].trim_matches('"'));
    match path
        .strip_prefix('<')?
        .split_once(" as core::fmt::")?
        .0
        .strip_prefix(['u', 'i', 'f'])?
    {
        "size" => Some(8),
        bits => Some(bits.parse::<u64>().ok()? / 8),
    }
}

/// The size of the slice whose pointer the instruction at `site` stores, if the panic shows only `usize`s, as one about a shape does.
fn lengths_bytes(function: &Function, site: Site) -> Option<u64> {
    let Value::Int(len) = function.stored_after(site)? else {
        return None;
    };
    let formatters = function
        .instructions_in(site.block)
        .filter_map(|(_, it)| match &it.op {
            Op::Store {
                value: Value::Constant(symbol),
                ..
            } => Some(demangle(symbol[1..].trim_matches('"'))),
            _ => None,
        });
    let shown = Vec::from_iter(
        formatters.filter_map(|path| Some(path.split_once(" as core::fmt::")?.0.to_owned())),
    );
    let is_lengths = |ty: &String| {
        ty.trim_start_matches(['<', '&', '[', '('])
            .split([';', ']', ',', ')'])
            .all(|it| it.trim() == "usize" || it.trim().bytes().all(|byte| byte.is_ascii_digit()))
    };
    (shown.iter().any(|ty| ty.ends_with("&[usize]")) && shown.iter().all(is_lengths))
        .then(|| u64::try_from(*len).ok()?.checked_mul(8))?
}

/// How much a panic can read through a pointer into a captured value, which the instruction at `site` hands on.
///
/// A field may have the address of the struct around it. What is stored after the pointer tells the two apart: a
/// slice's length, or the function that formats it.
fn captured_bytes(function: &Function, site: Site, pointer: &Pointer<'_>) -> Option<u64> {
    let offset = u64::try_from(pointer.offset).ok()?;
    if offset == 0 && !pointer.path.is_empty() && pointer.layout.is_plain() {
        return Some(pointer.layout.bytes());
    }
    let (start, field) = pointer.layout.field(offset, 1).holder;
    let is_field = match function.stored_after(site)? {
        Value::Int(length) => {
            field.is_array() && *length as u64 * field.target()?.bytes() == field.bytes()
        }
        Value::Constant(formatter) => demangle(formatter[1..].trim_matches('"'))
            .starts_with(&format!("<{} as core::fmt::", field.name())),
        _ => false,
    };
    (is_field && start == offset && field.is_plain()).then(|| field.bytes())
}

/// Whether it stores the pointer, or passes it to a function that is not LLVM's own.
fn hands_on(user: &Instruction, pointer: &str) -> bool {
    let is_it = |value: &Value| value.local() == Some(pointer);
    match &user.op {
        Op::Store { value, address, .. } => is_it(value) && !is_it(address),
        Op::Call { callee, arguments } => {
            !callee.starts_with("llvm.") && arguments.iter().any(|(_, it)| is_it(it))
        }
        _ => false,
    }
}

/// A copy by loads, each of which can become a parameter. Its values start with `name`.
pub(super) fn in_pieces(from: &str, to: &str, name: &str, bytes: u64) -> Vec<Instruction> {
    let size = 1 << (bytes | 8).trailing_zeros();
    let ty = Type::Int(8 * size);
    let piece = |offset| {
        let [source, target, value] =
            ["from", "to", "value"].map(|role| format!("{name}.{role}.{offset}"));
        [
            Instruction::written(
                Some(&source),
                format!("getelementptr i8, ptr {from}, i64 {offset}"),
            ),
            Instruction::written(
                Some(&target),
                format!("getelementptr i8, ptr {to}, i64 {offset}"),
            ),
            Instruction::written(Some(&value), format!("load {ty}, ptr {source}, align 1")),
            Instruction::written(None, format!("store {ty} {value}, ptr {target}")),
        ]
    };
    (0..bytes).step_by(size as usize).flat_map(piece).collect()
}
