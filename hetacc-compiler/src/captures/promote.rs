//! Rewrites a function so that its cells are parameters and variables.

use super::cells::{self, Cell, Cells, Pointer};
use super::escapes::copy_for_panics;
use super::layout::{Kind, Layout, Length, Slice};
use super::{Array, Captures, Input, RESULT, Source, array_name, input_name};
use crate::cfg::Cfg;
use crate::ir::{Instruction, Module, Op, Parameter, Type};
use crate::refusal::{Cause, Located};
use hetacc_footprint::Integer;

/// Gives the function a parameter for each input and array. Its one parameter points to a `closure`.
pub(crate) fn promote(module: &mut Module, closure: Layout<'_>) -> Result<Captures, Located> {
    let function = &mut module.function;
    let cfg = Cfg::of(function).ok_or(Cause::NoLoop)?;
    let cells = cells::find(function, &cfg, closure);
    let mut promotion = Promotion {
        cells: &cells,
        captures: Captures::default(),
        variables: Vec::new(),
    };
    let mut edits = copy_for_panics(function, &cfg);
    // The parameters say as much, and these keep LLVM from joining the tests of two iterators.
    let assumptions = function
        .instructions()
        .filter(|(_, it)| it.assumes_of_a_pointer());
    edits
        .replacements
        .extend(assumptions.map(|(site, _)| (site, Vec::new())));
    // Any write to an indexed value could be to any of its fields.
    let stays =
        |cell: &Cell<'_>| cell.pointer.is_exclusive && cells.indexed.contains(&cell.pointer.path);
    for cell in cells.all.iter().filter(|cell| !stays(cell)) {
        let old = function[cell.site].clone();
        let text = promotion
            .replacement(cell)
            .map_err(|cause| cause.at(&old))?;
        edits
            .replacements
            .insert(cell.site, vec![Instruction { text, ..old }]);
    }
    let Promotion {
        captures,
        variables,
        ..
    } = promotion;
    let mut epilogue = Vec::new();
    for input in variables {
        let (ty, variable) = (&captures.inputs[input].ty, variable_name(input));
        let (first, last) = (input_name(input), format!("%last.{input}"));
        edits.prologue.extend([
            Instruction::written(Some(&variable), format!("alloca {ty}")),
            Instruction::written(None, format!("store {ty} {first}, ptr {variable}")),
        ]);
        epilogue.extend([
            Instruction::written(Some(&last), format!("load {ty}, ptr {variable}")),
            Instruction::written(None, format!("call void @{RESULT}{input}({ty} {last})")),
        ]);
        module.rest += &format!("declare void @{RESULT}{input}({ty})\n");
    }
    let returns = function
        .instructions()
        .filter(|(_, it)| it.op == Op::Return);
    let [(site, last)] = Vec::from_iter(returns)[..] else {
        return Err(Cause::NoLoop.into());
    };
    epilogue.push(last.clone());
    edits.replacements.insert(site, epilogue);
    function.apply(edits);
    function.parameters.extend(parameters(&captures));
    Ok(captures)
}

fn variable_name(input: usize) -> String {
    format!("%variable.{input}")
}

/// Knowing that an array is not null lets LLVM see through the `Option` of an iterator's `next`.
fn parameters(captures: &Captures) -> impl Iterator<Item = Parameter> {
    let inputs = captures
        .inputs
        .iter()
        .enumerate()
        .map(|(number, input)| Parameter {
            name: input_name(number),
            declaration: input.ty.to_string(),
        });
    inputs.chain((0..captures.arrays.len()).map(|array| Parameter {
        name: array_name(array),
        declaration: "ptr nonnull noundef".to_owned(),
    }))
}

/// The position of `item`, which is added unless it is there.
fn position<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items
        .iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            items.push(item);
            items.len() - 1
        })
}

struct Promotion<'p, 'a> {
    cells: &'p Cells<'a>,
    captures: Captures,
    /// The inputs that are written.
    variables: Vec<usize>,
}

impl Promotion<'_, '_> {
    /// The instruction that takes the place of a cell's load or store.
    fn replacement(&mut self, cell: &Cell<'_>) -> Result<String, Cause> {
        let ty = &cell.ty;
        let is_write = |other: &&Cell<'_>| other.stored.is_some() && other.overlaps(cell);
        let writes = Vec::from_iter(self.cells.all.iter().filter(is_write));
        if writes.is_empty() {
            return self.read(cell).ok_or(Cause::UnknownPointer);
        } else if !cell.pointer.is_exclusive {
            return Err(Cause::SharedWrite(cell.name()));
        } else if !matches!(cell.kind(), Kind::Integer(_) | Kind::Plain)
            || writes
                .iter()
                .any(|write| write.offset != cell.offset || write.ty != *ty)
        {
            return Err(Cause::Carried(Some(cell.name())));
        }
        let input = self.input(&cell.pointer, cell.offset, ty);
        position(&mut self.variables, input);
        Ok(match &cell.stored {
            Some(value) => format!("store {ty} {value}, ptr {}", variable_name(input)),
            None => format!("load {ty}, ptr {}", variable_name(input)),
        })
    }

    /// The value of a cell that nothing writes, unless a device could take it for one of its own pointers.
    fn read(&mut self, cell: &Cell<'_>) -> Option<String> {
        let ty = &cell.ty;
        let parameter = match (cell.kind(), ty, cell.target()) {
            (.., Some(target)) if self.cells.indexed.contains(&target.path) => {
                let array = Array {
                    name: cell.name(),
                    element_bytes: target.layout.bytes(),
                    is_exclusive: target.is_exclusive,
                    first: target.path,
                    length: None,
                };
                array_name(position(&mut self.captures.arrays, array))
            }
            (Kind::Slice(slice), Type::Pointer, _) => {
                let (array, length) = self.slice(cell, slice);
                if cell.offset != slice.first {
                    let (bytes, first, length) =
                        (slice.element_bytes, array_name(array), input_name(length));
                    return Some(format!(
                        "getelementptr inbounds nuw [{bytes} x i8], ptr {first}, i64 {length}"
                    ));
                }
                array_name(array)
            }
            (Kind::Integer(_) | Kind::Plain, ..) | (.., Some(_)) => {
                input_name(self.input(&cell.pointer, cell.offset, ty))
            }
            _ => return None,
        };
        Some(format!("bitcast {ty} {parameter} to {ty}"))
    }

    /// The array, and the input that is its length.
    fn slice(&mut self, cell: &Cell<'_>, slice: Slice) -> (usize, usize) {
        let (pointer, name) = (&cell.pointer, cell.name());
        let first = pointer.place(slice.first);
        let source = match slice.length {
            Length::Count(offset) => Source::Bytes(pointer.place(offset), 8),
            Length::End(offset) => Source::Distance {
                first: first.clone(),
                end: pointer.place(offset),
                element_bytes: slice.element_bytes,
            },
        };
        let length = Input {
            name: format!("the extent of {name}"),
            source,
            integer: Some(Integer {
                bits: 64,
                signed: false,
            }),
            ty: Type::Int(64),
        };
        let length = self.add(length);
        let array = Array {
            name,
            first,
            length: Some(length),
            element_bytes: slice.element_bytes,
            is_exclusive: slice.is_exclusive && pointer.is_exclusive,
        };
        (position(&mut self.captures.arrays, array), length)
    }

    fn input(&mut self, pointer: &Pointer<'_>, offset: u64, ty: &Type) -> usize {
        let input = Input {
            name: pointer.name(offset, ty.bytes()),
            source: Source::Bytes(pointer.place(offset), ty.bytes()),
            integer: match pointer.layout.field(offset, ty.bytes()).kind {
                Kind::Integer(integer) if *ty == Type::Int(integer.bits) => Some(integer),
                _ => None,
            },
            ty: ty.clone(),
        };
        self.add(input)
    }

    /// A slice's length is both its extent and a cell, and must be one input for the two to cancel.
    fn add(&mut self, input: Input) -> usize {
        let inputs = &mut self.captures.inputs;
        let is_same = |known: &Input| {
            (&known.source, &known.ty, known.integer) == (&input.source, &input.ty, input.integer)
        };
        inputs
            .iter()
            .position(is_same)
            .unwrap_or_else(|| position(inputs, input))
    }
}
