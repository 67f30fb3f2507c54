//! Finds the updates of what a clause lets iterations share in memory: `atomic` arrays, reduced arrays, and
//! the variables of reductions by a function. `std`'s atomics need no clause.
//!
//! Each load, operation and store becomes one call of [`UPDATE`]. This comes before the passes that would
//! merge two updates, or keep an element in a register.
//!
//! Invariant: a load whose value has any other use stays, and has the loop refused later.

use super::arithmetic::Arithmetic;
use super::cells::{self, Cells, Pointer};
use super::escapes::copy_for_panics;
use super::layout::{Kind, Layout};
use super::{Place, data_types, shapes};
use crate::cfg::Cfg;
use crate::directive::{Directive, names};
use crate::fold::{Custom, Fold, Operation};
use crate::ir::{Edits, Instruction, Module, Offset, Op, Site, Type, Value};
use crate::refusal::{Cause, Located};
use std::collections::{BTreeSet, HashMap};

/// With an update's number, the function that stands for it. It takes the place, or the offset in a
/// [`Variable`], then the operand, and for a checked one the function that panics and the panic's place.
pub(crate) const UPDATE: &str = "hetacc.update.";
/// What the runtime's `combine` is called here. It takes a place, an operand's address, the size and the
/// alignment of both, and the function that joins them.
pub(crate) const COMBINE: &str = "hetacc_combine";

/// A loop's updates in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Updates {
    pub(crate) all: Vec<Update>,
    pub(crate) variables: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Update {
    pub(crate) fold: Fold,
    /// `None` for an atomic one.
    pub(crate) variable: Option<usize>,
    /// Whether it is a method of one of `std`'s atomics.
    pub(crate) is_std: bool,
}

/// A reduction's variable, of which the loop sees nothing but its updates.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) bytes: u64,
    /// The runtime's `DataType` of it.
    pub(crate) data_type: String,
}

/// What a store or a call of [`COMBINE`] goes to.
enum Target<'a> {
    /// An element of a captured slice of this name.
    Slice(String),
    /// These offsets from a pointer into a captured value.
    Value(&'a Pointer<'a>, Vec<&'a Offset>),
}

struct Finder<'a> {
    arithmetic: Arithmetic<'a>,
    cells: &'a Cells<'a>,
    directive: &'a Directive,
    updates: Updates,
    edits: Edits,
    declarations: BTreeSet<String>,
}

impl Updates {
    /// Adds one, and gives the function that stands for it, with the declaration of that. `place` and `operand` are types.
    pub(super) fn add(&mut self, update: Update, place: &str, operand: &str) -> (String, String) {
        let callee = format!("@{UPDATE}{}", self.all.len());
        self.all.push(update);
        let declaration = format!(
            "declare void {callee}({place}, {operand}, ptr, ptr) nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)\n"
        );
        (callee, declaration)
    }
}

/// Rewrites the function's updates. Its one parameter points to a `closure`.
pub(crate) fn find_updates(
    module: &mut Module,
    closure: Layout<'_>,
    directive: &Directive,
) -> Result<Updates, Located> {
    let function = &module.function;
    let cfg = &Cfg::of(function).ok_or(Cause::NoLoop)?;
    let cells = &cells::find(function, cfg, closure);
    let mut finder = Finder {
        arithmetic: Arithmetic::of(function, cfg),
        cells,
        directive,
        updates: Updates::default(),
        edits: Edits::default(),
        declarations: BTreeSet::new(),
    };
    copy_for_panics(function, cfg, cells, &mut finder.edits);
    shapes::split_copies(function, cells, &mut finder.edits);
    // The values that are known to be in their places. Any store may change what was loaded before it.
    let mut current = HashMap::<&str, (&Value, Site)>::new();
    let mut ever = Vec::<(&Value, &str)>::new();
    for (site, instruction) in cfg
        .order
        .iter()
        .flat_map(|&block| function.instructions_in(block))
    {
        match (&instruction.op, &instruction.result) {
            (Op::Load { address, .. }, Some(name)) => {
                current.insert(name, (address, site));
                ever.push((address, name));
            }
            (
                Op::Store {
                    ty,
                    value,
                    address,
                    align,
                },
                _,
            ) => {
                let is_current = |old: &Value| {
                    let found = old.local().and_then(|name| current.get(name));
                    found.is_some_and(|(place, at)| {
                        *place == address && cfg.loop_of[at.block] == cfg.loop_of[site.block]
                    })
                };
                if *align >= ty.bytes() && finder.convert(site, &is_current).is_some() {
                    current
                        .retain(|_, (other, at)| finder.are_apart([(address, site), (other, *at)]));
                    current.extend(value.local().map(|name| (name, (address, site))));
                } else {
                    finder.protect(value, &|old| {
                        old.local()
                            .is_some_and(|name| ever.contains(&(address, name)))
                    });
                }
                ever.extend(value.local().map(|name| (address, name)));
            }
            (Op::Unknown, _) if directive.parts.is_empty() => _ = finder.convert_std(site),
            _ if instruction.calls(COMBINE) => finder
                .convert_custom(site)
                .ok_or_else(|| Cause::Carried(None).at(instruction))?,
            _ => {}
        }
    }
    let Finder {
        updates,
        edits,
        declarations,
        ..
    } = finder;
    module.function = module.function.edited(edits);
    module.rest.extend(declarations);
    Ok(updates)
}

impl<'a> Finder<'a> {
    fn protect(&mut self, stored: &'a Value, is_old: &dyn Fn(&Value) -> bool) {
        for step in self
            .arithmetic
            .steps(stored, is_old)
            .into_iter()
            .flat_map(|(_, steps)| steps)
        {
            self.declarations
                .extend(self.arithmetic.protect(&step, &mut self.edits));
        }
    }

    /// Whether these two accesses, each with its address, are to different fields of one element.
    fn are_apart(&self, accesses: [(&'a Value, Site); 2]) -> bool {
        let field = |(mut address, site): (&'a Value, Site)| {
            let (Op::Load { ty, .. } | Op::Store { ty, .. }) = &self.arithmetic.function[site].op
            else {
                return None;
            };
            let mut start = 0;
            while let Some((_, Op::Address { base, offsets })) = self.arithmetic.definition(address)
                && let [
                    Offset {
                        index: Value::Int(index),
                        scale,
                        ..
                    },
                ] = offsets[..]
            {
                (address, start) = (base, start + index * scale);
            }
            Some((address, start..start + i128::from(ty.bytes())))
        };
        matches!(accesses.map(field), [Some((base, one)), Some((other_base, other))]
        if base == other_base && (one.end <= other.start || other.end <= one.start))
    }

    fn target(&self, mut address: &'a Value) -> Option<Target<'a>> {
        let mut offsets = Vec::new();
        loop {
            if let Some(pointer) = self.cells.pointers.get(address.local()?) {
                return Some(Target::Value(pointer, offsets));
            }
            match self.arithmetic.definition(address)? {
                (
                    _,
                    Op::Address {
                        base,
                        offsets: more,
                    },
                ) => {
                    offsets.extend(more);
                    address = base;
                }
                // A copy of a struct may move its pointer as a number.
                (
                    _,
                    Op::Cast {
                        to: Type::Pointer,
                        value,
                        ..
                    },
                ) => address = value,
                (
                    site,
                    Op::Load {
                        address: holder, ..
                    },
                ) => match self.cells.all.iter().find(|cell| cell.site == site) {
                    Some(cell) => {
                        return matches!(cell.kind(), Kind::Slice(_))
                            .then(|| Target::Slice(cell.name()));
                    }
                    // A link leads to a row.
                    None => {
                        return self
                            .target(holder)
                            .filter(|target| matches!(target, Target::Slice(_)));
                    }
                },
                _ => return None,
            }
        }
    }

    /// Replaces the store if it is an update that a clause allows.
    fn convert(&mut self, site: Site, is_old: &dyn Fn(&Value) -> bool) -> Option<()> {
        let function = self.arithmetic.function;
        let Op::Store {
            ty, value, address, ..
        } = &function[site].op
        else {
            return None;
        };
        let target = self.target(address)?;
        let name = match &target {
            Target::Slice(name) => name.clone(),
            Target::Value(pointer, _) => pointer.name(pointer.offset.try_into().ok()?, ty.bytes()),
        };
        let is_reduced = names(&self.directive.reduced, &name);
        // A slice has no fixed size for a total.
        let is_shadowed = is_reduced && matches!(target, Target::Slice(_));
        let is_named = is_shadowed || names(&self.directive.atomic, &name);
        let is_atomic = is_named || !is_reduced && names(&self.directive.inferred.atomic, &name);
        (is_atomic || is_reduced).then_some(())?;
        let (at, steps) = match self.arithmetic.steps(value, is_old) {
            Some((_, steps)) => (
                site,
                Vec::from_iter(steps.iter().map(|it| (it.operation, it.operand, it.check))),
            ),
            None => {
                let (branch, _, operation) = self.arithmetic.conditional(site, value, is_old)?;
                (branch, vec![(operation, value, None)])
            }
        };
        let folds = steps
            .iter()
            .map(|&(operation, ..)| Fold::of(ty, [operation]));
        let folds = folds.collect::<Option<Vec<_>>>()?;
        let mut code = Vec::new();
        let (place, variable) = match target {
            _ if is_atomic => {
                let has_instruction =
                    |it: &Operation| !it.compares && it.operator != crate::fold::Operator::Product;
                (ty.bytes() <= 8
                    && (is_named || !folds.iter().any(Fold::rounds))
                    && steps.iter().all(|(it, ..)| has_instruction(it)))
                .then_some(())?;
                (format!("ptr {address}"), None)
            }
            Target::Value(pointer, offsets) => {
                let (_, holder) = pointer
                    .layout
                    .field(pointer.offset as u64, ty.bytes())
                    .holder;
                (holder.is_array() && holder.innermost().bytes() == ty.bytes()).then_some(())?;
                let (variable, offset) = self.variable(pointer, &offsets, ty.bytes(), &mut code)?;
                (format!("i64 {offset}"), Some(variable))
            }
            Target::Slice(_) => return None,
        };
        for (fold, (_, operand, check)) in folds.into_iter().zip(steps) {
            let number = self.updates.all.len();
            let from = self
                .arithmetic
                .definition(operand)
                .and_then(|(site, _)| function[site].ty.as_ref());
            let operand = match (from, operand) {
                (Some(Type::Int(1)), _) => {
                    let wide = format!("%update.{number}.operand");
                    code.push(Instruction::written(
                        Some(&wide),
                        format!("zext i1 {operand} to {ty}"),
                    ));
                    wide
                }
                (_, Value::Int(-1)) if self.is_bool(value) => "1".to_owned(),
                _ => operand.to_string(),
            };
            let panic = check.map_or("ptr null, ptr null".to_owned(), |check| check.arguments());
            self.edits.replacements.extend(
                check.map(|it| (function.terminator(it.block), vec![function.jump(it.next)])),
            );
            code.push(self.call(
                site,
                Update {
                    fold,
                    variable,
                    is_std: false,
                },
                &place,
                &ty.to_string(),
                &operand,
                &panic,
            ));
        }
        self.edits.replace(site, Vec::new());
        self.edits.insert(at, code);
        Some(())
    }

    /// Replaces a `fetch_add` or its like with a load and an update.
    fn convert_std(&mut self, site: Site) -> Option<()> {
        let instruction = &self.arithmetic.function[site];
        let words = Vec::from_iter(
            instruction
                .text
                .split([' ', ','])
                .filter(|it| !it.is_empty()),
        );
        let [
            "atomicrmw",
            name,
            "ptr",
            address,
            ty,
            operand,
            _,
            "align",
            align,
        ] = words[..]
        else {
            return None;
        };
        let name = match name {
            "min" => "smin",
            "max" => "smax",
            name => name,
        };
        let integer = Type::Int(
            ty.strip_prefix('i')?
                .parse()
                .ok()
                .filter(|&bits| bits <= 64)?,
        );
        let fold = Fold::of(&integer, [Operation::named(name, false)?])?;
        let update = Update {
            fold,
            variable: None,
            is_std: true,
        };
        let load = Instruction {
            text: format!("load {ty}, ptr {address}, align {align}"),
            ..instruction.clone()
        };
        let call = self.call(
            site,
            update,
            &format!("ptr {address}"),
            ty,
            operand,
            "ptr null, ptr null",
        );
        self.edits.replace(
            site,
            vec![
                load,
                Instruction {
                    result: None,
                    ..call
                },
            ],
        );
        Some(())
    }

    fn is_bool(&self, stored: &Value) -> bool {
        matches!(
            self.arithmetic.definition(stored),
            Some((
                _,
                Op::Cast {
                    from: Type::Int(1),
                    ..
                }
            ))
        )
    }

    fn convert_custom(&mut self, site: Site) -> Option<()> {
        let [
            (_, place),
            (_, operand),
            (_, Value::Int(bytes)),
            (_, Value::Int(align)),
            (_, join),
        ] = self.arithmetic.function[site].call()?.1
        else {
            return None;
        };
        let Target::Value(pointer, offsets) = self.target(place)? else {
            return None;
        };
        let join = join.to_string();
        let mut code = Vec::new();
        let join = join.rsplit(' ').next()?;
        let custom = Custom {
            join: join[1..].trim_matches('"').to_owned(),
            bytes: *bytes as u64,
            align: *align as u64,
            compares: false,
            is_tested: self.directive.tests_claims,
            commutes: self.directive.commutes,
        };
        let (variable, offset) = self.variable(pointer, &offsets, custom.bytes, &mut code)?;
        let update = Update {
            fold: Fold::Custom(custom),
            variable: Some(variable),
            is_std: false,
        };
        code.push(self.call(
            site,
            update,
            &format!("i64 {offset}"),
            "ptr",
            &operand.to_string(),
            &format!("ptr {join}, ptr null"),
        ));
        self.edits.replace(site, code);
        Some(())
    }

    fn call(
        &mut self,
        site: Site,
        update: Update,
        place: &str,
        ty: &str,
        operand: &str,
        rest: &str,
    ) -> Instruction {
        let first = place.split(' ').next().unwrap_or_default();
        let (callee, declaration) = self.updates.add(update, first, ty);
        self.declarations.insert(declaration);
        let text = format!("call void {callee}({place}, {ty} {operand}, {rest})");
        Instruction {
            text,
            ..self.arithmetic.function[site].clone()
        }
    }

    /// The variable that has so many `bytes` there, and their offset in it, which `code` computes.
    fn variable(
        &mut self,
        pointer: &Pointer<'_>,
        offsets: &[&Offset],
        bytes: u64,
        code: &mut Vec<Instruction>,
    ) -> Option<(usize, String)> {
        let offset = u64::try_from(pointer.offset)
            .ok()
            .filter(|_| pointer.is_exclusive && bytes != 0)?;
        let (start, holder) = pointer.layout.field(offset, bytes).holder;
        (holder.is_plain()
            && holder.bytes().is_multiple_of(bytes)
            && (holder.is_array() || offsets.is_empty()))
        .then_some(())?;
        let variable = Variable {
            name: pointer.name(offset, bytes),
            place: pointer.place(start),
            bytes: holder.bytes(),
            data_type: data_types::data_type(holder),
        };
        let mut sum = (offset - start).to_string();
        for (step, Offset { ty, index, scale }) in offsets.iter().enumerate() {
            let [scaled, next] = ["scaled", "offset"]
                .map(|role| format!("%update.{}.{role}.{step}", self.updates.all.len()));
            (*ty == Type::Int(64) || matches!(index, Value::Int(_))).then_some(())?;
            code.push(Instruction::written(
                Some(&scaled),
                format!("mul i64 {index}, {scale}"),
            ));
            code.push(Instruction::written(
                Some(&next),
                format!("add i64 {sum}, {scaled}"),
            ));
            sum = next;
        }
        Some((super::position(&mut self.updates.variables, variable), sum))
    }
}
