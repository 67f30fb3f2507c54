//! Turns what a loop loads through its closure into parameters: scalar replacement of the captures.
//!
//! A loop reloads `self.u`'s pointer and length in each iteration, since LLVM cannot tell that a store
//! leaves them alone. Rust can: what is written is reached only through exclusive references. So each
//! *cell*, a field at a fixed [`Place`], becomes a parameter. A cell that is written becomes a local
//! variable, whose last value is passed to a function named [`RESULT`].
//!
//! Invariant: a load or store that is left goes to an array, to the stack, or through a pointer that
//! the analysis refuses.

use crate::cfg::Cfg;
use crate::escapes::copy_for_panics;
use crate::ir::{Function, Instruction, Module, Op, Parameter, Site, Type, Value};
use crate::layout::{Kind, Layout, Length, Slice};
use crate::refusal::{Cause, Located};
use hetacc_footprint::Integer;
use std::collections::HashMap;

/// With an input's number, the function that is given the last value of its cell.
pub(crate) const RESULT: &str = "hetacc.result.";

/// A way from the closure to a field. Each offset but the last is that of a pointer to follow.
pub type Place = Vec<u64>;

/// What a loop takes from its closure.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Captures {
    /// The values that the host reads before the loop.
    pub inputs: Vec<Input>,
    /// The slices whose elements the loop may use.
    pub arrays: Vec<Array>,
}

/// A value that the host reads before the loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// What the source calls it.
    pub name: String,
    /// Where the host finds it.
    pub source: Source,
    /// Its type, if it is an integer that is certain to be initialised.
    pub integer: Option<Integer>,
    pub(crate) ty: Type,
}

/// Where the host finds an [`Input`].
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// So many bytes at a place.
    Bytes(Place, u64),
    /// The number of elements between an iterator's two pointers.
    Distance {
        /// The number of the iterator's array.
        array: usize,
        /// The pointer past its last element.
        end: Place,
    },
}

/// A slice that the host finds before the loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// What the source calls it.
    pub name: String,
    /// The pointer to its first element.
    pub first: Place,
    /// The input that is its number of elements.
    pub length: usize,
    /// The size of one.
    pub element_bytes: u64,
    /// Whether nothing else can reach it, so that the loop may write it.
    pub is_exclusive: bool,
}

/// The parameter for an input.
pub(crate) fn input_name(input: usize) -> String {
    format!("%input.{input}")
}

/// The parameter for the pointer to an array's first element.
pub(crate) fn array_name(array: usize) -> String {
    format!("%array.{array}")
}

/// A pointer to a fixed offset in a value that the closure holds or refers to.
#[derive(Clone)]
struct Pointer<'a> {
    /// The pointers that lead to the value.
    path: Place,
    offset: i128,
    layout: Layout<'a>,
    fields: Vec<&'a str>,
    is_exclusive: bool,
}

/// The bytes that one load or store touches through such a pointer.
struct Cell<'a> {
    site: Site,
    pointer: Pointer<'a>,
    offset: u64,
    ty: Type,
    /// What is stored, or `None` for a load.
    stored: Option<Value>,
}

impl<'a> Pointer<'a> {
    fn place(&self, offset: u64) -> Place {
        [&self.path[..], &[offset]].concat()
    }

    fn fields_to(&self, path: &[&'a str]) -> Vec<&'a str> {
        [&self.fields, path].concat()
    }
}

/// rustc calls the capture of `self.u` by reference `_ref__self__u`.
fn source_name(fields: &[&str]) -> String {
    let names = fields
        .iter()
        .map(|field| field.trim_start_matches("_ref__"));
    Vec::from_iter(names.map(|name| name.trim_start_matches("__").replace("__", "."))).join(".")
}

impl<'a> Cell<'a> {
    fn kind(&self) -> Kind<'a> {
        self.pointer.layout.field(self.offset, self.ty.bytes()).kind
    }

    fn overlaps(&self, other: &Cell<'_>) -> bool {
        self.pointer.path == other.pointer.path
            && self.offset < other.offset + other.ty.bytes()
            && other.offset < self.offset + self.ty.bytes()
    }

    fn name(&self) -> String {
        let field = self.pointer.layout.field(self.offset, self.ty.bytes());
        source_name(&self.pointer.fields_to(&field.path))
    }
}

/// Gives the function a parameter for each input and array. Its one parameter points to a `closure`.
pub(crate) fn promote(module: &mut Module, closure: Layout<'_>) -> Result<Captures, Located> {
    let function = &mut module.function;
    let cfg = Cfg::of(function).ok_or(Cause::NoLoop)?;
    let cells = cells(function, &cfg, closure);
    let written = Vec::from_iter(cells.iter().filter(|cell| cell.stored.is_some()));
    let (mut captures, mut variables) = (Captures::default(), Vec::new());
    let mut edits = copy_for_panics(function, &cfg);
    for cell in &cells {
        let (instruction, ty) = (&function[cell.site], &cell.ty);
        let mut writes = written
            .iter()
            .filter(|write| write.overlaps(cell))
            .peekable();
        let text = if writes.peek().is_none() {
            (captures.read(cell)).ok_or_else(|| Cause::UnknownPointer.at(instruction))?
        } else if !cell.pointer.is_exclusive {
            return Err(Cause::SharedWrite(cell.name()).at(instruction));
        } else if !matches!(cell.kind(), Kind::Integer(_) | Kind::Plain)
            || writes.any(|it| it.offset != cell.offset || it.ty != *ty)
        {
            return Err(Cause::Carried(Some(cell.name())).at(instruction));
        } else {
            let input = captures.input_at(&cell.pointer, cell.offset, ty);
            variables.extend((!variables.contains(&input)).then_some(input));
            match &cell.stored {
                Some(value) => format!("store {ty} {value}, ptr %variable.{input}"),
                None => format!("load {ty}, ptr %variable.{input}"),
            }
        };
        let instruction = instruction.clone();
        edits.replacements.insert(
            cell.site,
            vec![Instruction {
                text,
                ..instruction
            }],
        );
    }
    let mut epilogue = Vec::new();
    for input in variables {
        let (ty, variable) = (&captures.inputs[input].ty, format!("%variable.{input}"));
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
    function.parameters.extend(captures.parameters());
    Ok(captures)
}

fn cells<'a>(function: &Function, cfg: &Cfg, closure: Layout<'a>) -> Vec<Cell<'a>> {
    let whole = Pointer {
        path: Vec::new(),
        offset: 0,
        layout: closure,
        fields: Vec::new(),
        is_exclusive: true,
    };
    let mut pointers = HashMap::from([(function.parameters[0].name.as_str(), whole)]);
    let mut cells = Vec::new();
    for (site, instruction) in (cfg.order.iter()).flat_map(|&block| function.instructions_in(block))
    {
        let known = |value: &Value| pointers.get(value.local()?).cloned();
        let cell = |address, ty: &Type, stored: Option<&Value>| {
            let pointer = known(address)?;
            let offset = u64::try_from(pointer.offset).ok()?;
            let is_scalar = !matches!(ty, Type::Array(..) | Type::Struct { .. });
            (is_scalar && offset + ty.bytes() <= pointer.layout.bytes()).then(|| Cell {
                site,
                pointer,
                offset,
                ty: ty.clone(),
                stored: stored.cloned(),
            })
        };
        let result = match &instruction.op {
            Op::Address { base, offsets } => known(base).and_then(|mut pointer| {
                for offset in offsets {
                    let Value::Int(index) = offset.index else {
                        return None;
                    };
                    pointer.offset += index * offset.scale;
                }
                Some(pointer)
            }),
            Op::Load { ty, address, .. } => cell(address, ty, None).and_then(|cell| {
                let target = target(&cell);
                cells.push(cell);
                target
            }),
            Op::Store {
                ty, value, address, ..
            } => {
                cells.extend(cell(address, ty, Some(value)));
                None
            }
            _ => None,
        };
        pointers.extend(instruction.result.as_deref().zip(result));
    }
    cells
}

/// Where a cell points, if it is a reference or a box.
fn target<'a>(cell: &Cell<'a>) -> Option<Pointer<'a>> {
    let field = cell.pointer.layout.field(cell.offset, cell.ty.bytes());
    match (field.kind, &cell.ty) {
        (
            Kind::Reference {
                target,
                is_exclusive,
            },
            Type::Pointer,
        ) => Some(Pointer {
            path: cell.pointer.place(cell.offset),
            offset: 0,
            layout: target,
            fields: cell.pointer.fields_to(&field.path),
            is_exclusive: is_exclusive && cell.pointer.is_exclusive,
        }),
        _ => None,
    }
}

impl Captures {
    /// The instruction that gives the value of a cell that nothing writes, unless a device could take
    /// it for one of its own pointers.
    fn read(&mut self, cell: &Cell<'_>) -> Option<String> {
        let (pointer, ty) = (&cell.pointer, &cell.ty);
        let slice = match (cell.kind(), ty) {
            (Kind::Slice(slice), Type::Pointer) => slice,
            (Kind::Integer(_) | Kind::Plain, _) | (Kind::Reference { .. }, Type::Pointer) => {
                let input = input_name(self.input_at(pointer, cell.offset, ty));
                return Some(format!("bitcast {ty} {input} to {ty}"));
            }
            _ => return None,
        };
        let array = self.array(pointer, slice, cell.name());
        let first = array_name(array);
        if cell.offset == slice.first {
            return Some(format!("bitcast ptr {first} to ptr"));
        }
        let (bytes, length) = (slice.element_bytes, input_name(self.arrays[array].length));
        Some(format!(
            "getelementptr inbounds nuw [{bytes} x i8], ptr {first}, i64 {length}"
        ))
    }

    fn array(&mut self, pointer: &Pointer<'_>, slice: Slice, name: String) -> usize {
        let first = pointer.place(slice.first);
        if let Some(known) = self.arrays.iter().position(|array| array.first == first) {
            return known;
        }
        let array = self.arrays.len();
        let length = match slice.length {
            Length::Count(offset) => self.input_at(pointer, offset, &Type::Int(64)),
            Length::End(offset) => self.input(Input {
                name: format!("{name}.len()"),
                source: Source::Distance {
                    array,
                    end: pointer.place(offset),
                },
                integer: Some(Integer {
                    bits: 64,
                    signed: false,
                }),
                ty: Type::Int(64),
            }),
        };
        self.arrays.push(Array {
            name,
            first,
            length,
            element_bytes: slice.element_bytes,
            is_exclusive: slice.is_exclusive && pointer.is_exclusive,
        });
        array
    }

    fn input_at(&mut self, pointer: &Pointer<'_>, offset: u64, ty: &Type) -> usize {
        let field = pointer.layout.field(offset, ty.bytes());
        self.input(Input {
            name: source_name(&pointer.fields_to(&field.path)),
            source: Source::Bytes(pointer.place(offset), ty.bytes()),
            integer: match field.kind {
                Kind::Integer(integer) if *ty == Type::Int(integer.bits) => Some(integer),
                _ => None,
            },
            ty: ty.clone(),
        })
    }

    fn input(&mut self, input: Input) -> usize {
        (self.inputs.iter().position(|known| *known == input)).unwrap_or_else(|| {
            self.inputs.push(input);
            self.inputs.len() - 1
        })
    }

    /// Knowing that an array is not null lets LLVM see through the `Option` of an iterator's `next`.
    fn parameters(&self) -> impl Iterator<Item = Parameter> {
        let inputs = self
            .inputs
            .iter()
            .enumerate()
            .map(|(number, input)| Parameter {
                name: input_name(number),
                declaration: input.ty.to_string(),
            });
        inputs.chain((0..self.arrays.len()).map(|array| Parameter {
            name: array_name(array),
            declaration: "ptr nonnull noundef".to_owned(),
        }))
    }
}
