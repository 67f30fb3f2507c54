//! Finds the loads and stores at fixed places in the closure, and in the values that it refers to.
//!
//! A value whose address is used in any other way, as by an index, is *indexed*. It must stay in memory,
//! so it becomes an array of one element.

use super::Place;
use super::layout::{Kind, Layout};
use crate::cfg::Cfg;
use crate::ir::{Function, Offset, Op, Site, Type, Value};
use hetacc_kernels::frame::SLOT_BYTES;
use std::collections::{HashMap, HashSet};

/// A pointer to a fixed offset in a value that the closure holds or refers to.
#[derive(Clone)]
pub(super) struct Pointer<'a> {
    /// The pointers that lead to the value.
    pub(super) path: Place,
    pub(super) offset: i128,
    pub(super) layout: Layout<'a>,
    fields: Vec<&'a str>,
    pub(super) is_exclusive: bool,
}

/// The bytes that one load or store touches through such a pointer.
pub(super) struct Cell<'a> {
    pub(super) site: Site,
    pub(super) pointer: Pointer<'a>,
    pub(super) offset: u64,
    pub(super) ty: Type,
    /// What is stored, or `None` for a load.
    pub(super) stored: Option<Value>,
}

pub(super) struct Cells<'a> {
    pub(super) all: Vec<Cell<'a>>,
    /// The paths of the indexed values.
    pub(super) indexed: HashSet<Place>,
    /// The paths of the values with pointers that must be in memory too, since the loop indexes them or reads an enum.
    pub(super) linked: HashSet<Place>,
    /// By the names of the locals that hold them.
    pub(super) pointers: HashMap<String, Pointer<'a>>,
}

impl Pointer<'_> {
    pub(super) fn place(&self, offset: u64) -> Place {
        [&self.path[..], &[offset]].concat()
    }

    /// What the source calls a field. rustc calls the capture of `self.u` by reference `_ref__self__u`.
    pub(super) fn name(&self, offset: u64, bytes: u64) -> String {
        let path = self.layout.field(offset, bytes).path;
        let mut names = self.fields.iter().chain(&path);
        let capture = names.next().map(|name| {
            name.trim_start_matches("_ref__")
                .trim_start_matches("__")
                .replace("__", ".")
        });
        // A tuple's field is `__0`.
        let plain = |name: &&str| {
            let number = name
                .strip_prefix("__")
                .filter(|rest| rest.parse::<usize>().is_ok());
            number
                .or(name
                    .strip_prefix("_ref__")
                    .map(|name| name.trim_start_matches("__")))
                .unwrap_or(name)
                .to_owned()
        };
        Vec::from_iter(capture.into_iter().chain(names.map(plain))).join(".")
    }
}

impl<'a> Cell<'a> {
    pub(super) fn kind(&self) -> Kind<'a> {
        self.pointer.layout.field(self.offset, self.ty.bytes()).kind
    }

    pub(super) fn name(&self) -> String {
        self.pointer.name(self.offset, self.ty.bytes())
    }

    pub(super) fn place(&self) -> Place {
        self.pointer.place(self.offset)
    }

    /// Whether it is a number or other plain bytes, which a variable can hold.
    pub(super) fn is_plain(&self) -> bool {
        matches!(self.kind(), Kind::Integer(_) | Kind::Plain) && self.ty != Type::Pointer
    }

    pub(super) fn overlaps(&self, other: &Cell<'_>) -> bool {
        self.pointer.path == other.pointer.path
            && self.offset < other.offset + other.ty.bytes()
            && other.offset < self.offset + self.ty.bytes()
    }

    /// Where it points, if it is a reference or a box.
    pub(super) fn target(&self) -> Option<Pointer<'a>> {
        let field = self.pointer.layout.field(self.offset, self.ty.bytes());
        let (
            Kind::Reference {
                target,
                is_exclusive,
            },
            Type::Pointer,
        ) = (field.kind, &self.ty)
        else {
            return None;
        };
        Some(Pointer {
            path: self.pointer.place(self.offset),
            offset: 0,
            layout: target,
            fields: [&self.pointer.fields[..], &field.path].concat(),
            is_exclusive: is_exclusive && self.pointer.is_exclusive,
        })
    }
}

/// The function's one parameter points to a `closure`.
pub(super) fn find<'a>(function: &Function, cfg: &Cfg, closure: Layout<'a>) -> Cells<'a> {
    let whole = Pointer {
        path: Vec::new(),
        offset: 0,
        layout: closure,
        fields: Vec::new(),
        is_exclusive: true,
    };
    let mut pointers = HashMap::from([(function.parameters[0].name.as_str(), whole)]);
    let mut all = Vec::new();
    let mut others = Vec::new();
    for (site, instruction) in (cfg.order.iter()).flat_map(|&block| function.instructions_in(block))
    {
        let known = |value: &Value| pointers.get(value.local()?).cloned();
        let cell = |address, ty: &Type, stored: Option<&Value>| {
            let pointer = known(address)?;
            let offset = u64::try_from(pointer.offset).ok()?;
            let is_scalar = !matches!(ty, Type::Array(..) | Type::Struct { .. })
                && ty.bytes() <= SLOT_BYTES as u64;
            (is_scalar && offset + ty.bytes() <= pointer.layout.bytes()).then(|| Cell {
                site,
                pointer,
                offset,
                ty: ty.clone(),
                stored: stored.cloned(),
            })
        };
        let moved = |mut pointer: Pointer<'a>, offset: &Offset| {
            let Value::Int(index) = offset.index else {
                return None;
            };
            pointer.offset += index * offset.scale;
            Some(pointer)
        };
        let (cell, moved) = match &instruction.op {
            Op::Address { base, offsets } => (
                None,
                known(base).and_then(|it| offsets.iter().try_fold(it, moved)),
            ),
            Op::Load { ty, address, .. } => (cell(address, ty, None), None),
            Op::Store {
                ty, value, address, ..
            } => (cell(address, ty, Some(value)), None),
            Op::Call { callee, .. } if callee == "llvm.assume" => continue,
            Op::Compare {
                right: Value::Null, ..
            } => continue,
            _ => (None, None),
        };
        if cell.is_none() && moved.is_none() {
            others.extend(&instruction.mentions);
        }
        let result = moved.or_else(|| cell.as_ref()?.target());
        pointers.extend(instruction.result.as_deref().zip(result));
        all.extend(cell);
    }
    let indexed = Vec::from_iter(
        others
            .into_iter()
            .filter_map(|name| pointers.get(name.as_str())),
    );
    // The analysis refuses what is left of the others.
    let is_value = |it: &&Pointer<'_>| !it.path.is_empty() && it.layout.bytes() != 0;
    let opaque = all
        .iter()
        .filter(|cell| matches!(cell.kind(), Kind::Opaque));
    let is_linked = |it: &&Pointer<'_>| {
        !it.layout.is_plain()
            && (it.is_exclusive || it.layout.is_frozen())
            && !all
                .iter()
                .any(|cell| cell.stored.is_some() && cell.pointer.path == it.path)
    };
    let linked = indexed
        .iter()
        .copied()
        .chain(opaque.map(|cell| &cell.pointer));
    Cells {
        linked: linked
            .filter(is_value)
            .filter(is_linked)
            .map(|pointer| pointer.path.clone())
            .collect(),
        indexed: indexed
            .into_iter()
            .filter(is_value)
            .filter(|it| it.layout.is_plain())
            .map(|pointer| pointer.path.clone())
            .collect(),
        all,
        pointers: pointers
            .iter()
            .map(|(&name, pointer)| (name.to_owned(), pointer.clone()))
            .collect(),
    }
}
