//! Rewrites a function so that its cells are parameters and variables.

use super::cells::{self, Cell, Cells, Pointer};
use super::data_types::data_type;
use super::layout::{self, Kind, Layout, Owner, Slice};
use super::{Append, Update, Variable, picks, position};
use super::{Array, Captures, Input, Length, RESULT, Source, Updates, array_name, input_name};
use crate::cfg::Cfg;
use crate::directive::{Directive, names};
use crate::fold::CHECKED;
use crate::fold::{Fold, Order};
use crate::ir::Value;
use crate::ir::{Edits, Function, Instruction, Module, Op, Site, Type};
use crate::refusal::{Cause, Located, Problems};
use hetacc_footprint::Integer;
use std::collections::{HashMap, HashSet};

/// Gives the function a parameter for each input and array. Its one parameter points to a `closure`.
pub(crate) fn promote(
    module: &mut Module,
    closure: Layout<'_>,
    updates: Updates,
    appends: Vec<Append>,
    directive: &Directive,
    problems: &mut Problems,
) -> Result<Captures, Located> {
    let function = &module.function;
    let cfg = Cfg::of(function).ok_or(Cause::NoLoop)?;
    let mut cells = cells::find(function, &cfg, closure);
    cells.linked.retain(|_| directive.inferred.copies_values);
    // Only memory can have its uses followed.
    let is_tracked = |cell: &&Cell<'_>| {
        directive.inferred.tracks_private
            && cell.stored.is_some()
            && !cell.pointer.path.is_empty()
            && cell.pointer.layout.is_plain()
            && !directive.inferred.private.contains(&cell.place())
            && names(&directive.private, &cell.name())
    };
    cells.indexed.extend(
        cells
            .all
            .iter()
            .filter(is_tracked)
            .map(|cell| cell.pointer.path.clone()),
    );
    check_unseen(function, &cells, &updates)?;
    let mut promotion = Promotion {
        function,
        cfg: &cfg,
        cells: &cells,
        directive,
        captures: Captures {
            updates,
            appends,
            ..Captures::default()
        },
        variables: Vec::new(),
        declarations: String::new(),
    };
    let mut edits = Edits::default();
    // The parameters say as much, and these keep LLVM from joining the tests of two iterators.
    let definitions = function.definitions();
    let assumptions = (function.instructions())
        .filter(|(_, it)| assumes_of_an_address(function, &definitions, it));
    edits
        .replacements
        .extend(assumptions.map(|(site, _)| (site, Vec::new())));
    // Any write to an indexed value could be to any of its fields. Atomics are written through shared references.
    let stays = |cell: &Cell<'_>| {
        let Pointer {
            is_exclusive,
            layout,
            path,
            ..
        } = &cell.pointer;
        cells.indexed.contains(path) && (*is_exclusive || layout.atomic_bytes().is_some())
    };
    let movable = Vec::from_iter(cells.all.iter().filter(|cell| !stays(cell)));
    let may_pick = |cell: &&Cell<'_>| {
        cell.pointer.is_exclusive && cell.is_plain() && directive.parts.is_empty()
    };
    let picks = picks::find(
        function,
        &cfg,
        &cells,
        &Vec::from_iter(movable.iter().copied().filter(may_pick)),
    );
    promotion.captures.speculated.clone_from(&picks.speculated);
    for cell in movable {
        let old = function[cell.site].clone();
        if let Some((order, key)) = picks.stores.get(&cell.site) {
            edits.replace(cell.site, promotion.assignment(cell, order.clone(), key));
            continue;
        } else if picks.loads.contains(&cell.site) {
            let text = promotion.read(cell).expect("it is a number");
            edits.replace(cell.site, vec![Instruction { text, ..old }]);
            continue;
        } else if cell.stored.is_some()
            && directive.inferred.private.contains(&cell.place())
            && !names(&directive.discarded, &cell.name())
        {
            edits.insert(
                cell.site,
                promotion.assignment(cell, Order::last(), &Value::Int(0)),
            );
        }
        edits.insert(cell.site, promotion.count_push(cell));
        let replacement = promotion
            .replacement(cell)
            .map_err(|cause| problems.push(cause.at(&old)));
        if let Ok(Some(mut texts)) = replacement {
            let last = Instruction {
                text: texts.pop().expect("something takes its place"),
                ..old
            };
            let first = texts
                .pop()
                .map(|text| Instruction::written(Some(&interim(cell)), text));
            edits.replace(cell.site, first.into_iter().chain([last]).collect());
        }
    }
    let Promotion {
        captures,
        variables,
        declarations,
        ..
    } = promotion;
    module.rest += &declarations;
    let mut epilogue = Vec::new();
    for input in variables {
        let stored = &captures.inputs[input].ty;
        let variable = variable_name(input);
        // LLVM would move a `trunc` past the loop's `phi`, and so carry a byte.
        let (ty, start) = match captures.inputs[input].is_bool() {
            true => (
                &Type::Int(1),
                format!("icmp ne i8 {}, 0", input_name(input)),
            ),
            false => (
                stored,
                format!("bitcast {stored} {} to {stored}", input_name(input)),
            ),
        };
        let first = format!("%first.{input}");
        let last = format!("%last.{input}");
        edits.prologue.extend([
            Instruction::written(Some(&variable), format!("alloca {ty}")),
            Instruction::written(Some(&first), start),
            Instruction::written(None, format!("store {ty} {first}, ptr {variable}")),
        ]);
        if matches!(&captures.inputs[input].source, Source::Bytes(place, _) if directive.inferred.private.contains(place))
        {
            continue;
        }
        // Its place follows from the counters, and its last value from a count of the pushes.
        let variable = match captures.is_pushed_length(input) && !directive.inferred.scans_pushes {
            true => {
                let count = count_name(input);
                edits.prologue.extend([
                    Instruction::written(Some(&count), format!("alloca {ty}")),
                    Instruction::written(None, format!("store {ty} {first}, ptr {count}")),
                ]);
                count
            }
            false => variable,
        };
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
    module.function = function.edited(edits);
    module.function.parameters.extend(captures.parameters());
    Ok(captures)
}

impl Input {
    pub(crate) fn is_bool(&self) -> bool {
        self.data_type == "DataType::Bool"
    }
}

/// The name of a value between the two instructions that may take a cell's place.
fn interim(cell: &Cell<'_>) -> String {
    format!("%cell.{}.{}", cell.site.block, cell.site.position)
}

/// Refuses any other use of a variable that has updates in memory.
fn check_unseen(function: &Function, cells: &Cells<'_>, updates: &Updates) -> Result<(), Located> {
    for variable in &updates.variables {
        let (start, path) = variable.place.split_last().expect("a place has an offset");
        let meets = |cell: &&Cell<'_>| {
            cell.pointer.path == path
                && cell.offset < start + variable.bytes
                && *start < cell.offset + cell.ty.bytes()
        };
        let cause = Cause::Misused(variable.name.clone());
        match cells.all.iter().find(meets) {
            Some(cell) => return Err(cause.at(&function[cell.site])),
            None if cells.indexed.contains(path) || cells.linked.contains(path) => {
                return Err(cause.into());
            }
            None => {}
        }
    }
    Ok(())
}

/// Whether a value goes into anything but addresses, the checks of their arithmetic, and panics.
fn is_observed(function: &Function, cfg: &Cfg, site: Site) -> bool {
    let mut pending = Vec::from_iter(&function[site].result);
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop() {
        for (_, user) in function.instructions().filter(|&(site, it)| {
            it.mentions.contains(name) && !cfg.is_doomed[site.block] && seen.insert(site)
        }) {
            match user.op {
                Op::Address { .. } | Op::Extract { index: 1, .. } => {}
                Op::Binary { .. } | Op::Phi { .. } | Op::Extract { .. } => {
                    pending.extend(&user.result)
                }
                _ if user.calls("llvm.s") || user.calls(CHECKED) => pending.extend(&user.result),
                _ => return true,
            }
        }
    }
    false
}

/// A debug build's checks of alignment leave such assumptions too.
fn assumes_of_an_address(
    function: &Function,
    definitions: &HashMap<&str, Site>,
    assumption: &Instruction,
) -> bool {
    const MOST_STEPS: usize = 4;
    if !matches!(&assumption.op, Op::Call { callee, .. } if callee == "llvm.assume") {
        return false;
    }
    let operands = |users: &Vec<&Instruction>| {
        let names = users.iter().flat_map(|user| &user.mentions);
        Some(Vec::from_iter(names.filter_map(|name| {
            Some(&function[*definitions.get(name.as_str())?])
        })))
    };
    let mut reached = std::iter::successors(Some(vec![assumption]), operands)
        .take(MOST_STEPS)
        .flatten();
    assumption.assumes_of_a_pointer()
        || reached.any(|it| {
            matches!(
                it.op,
                Op::Cast {
                    from: Type::Pointer,
                    ..
                } | Op::Load {
                    ty: Type::Pointer,
                    ..
                }
            )
        })
}

fn variable_name(input: usize) -> String {
    format!("%variable.{input}")
}

fn count_name(input: usize) -> String {
    format!("%pushed.{input}")
}

struct Promotion<'p, 'a> {
    function: &'p Function,
    cfg: &'p Cfg,
    cells: &'p Cells<'a>,
    directive: &'p Directive,
    captures: Captures,
    /// The inputs that are written.
    variables: Vec<usize>,
    /// Those of the functions that stand for its assignments.
    declarations: String,
}

impl Promotion<'_, '_> {
    /// The one or two instructions that take the place of a cell's load or store. One that is left is refused
    /// later, unless it turns out to be dead.
    fn replacement(&mut self, cell: &Cell<'_>) -> Result<Option<Vec<String>>, Cause> {
        let ty = &cell.ty;
        let is_write = |other: &&Cell<'_>| other.stored.is_some() && other.overlaps(cell);
        let writes = Vec::from_iter(self.cells.all.iter().filter(is_write));
        if let Some(append) = self
            .captures
            .appends
            .iter()
            .find(|it| it.first == cell.place())
        {
            return Ok(self.room(cell, append.len[append.len.len() - 1]));
        } else if writes.is_empty() {
            return Ok(self.read(cell).map(|text| vec![text]));
        } else if !cell.pointer.is_exclusive {
            return Err(Cause::SharedWrite(cell.name()));
        } else if !cell.is_plain()
            || writes
                .iter()
                .any(|write| write.offset != cell.offset || write.ty != *ty)
        {
            return Err(self.directive.cause_of_carrying(&cell.name()));
        }
        let input = self.input(&cell.pointer, cell.offset, ty);
        position(&mut self.variables, input);
        let variable = variable_name(input);
        let interim = interim(cell);
        Ok(Some(
            match (&cell.stored, self.captures.inputs[input].is_bool()) {
                (Some(value), false) => vec![format!("store {ty} {value}, ptr {variable}")],
                (None, false) => vec![format!("load {ty}, ptr {variable}")],
                // As one bit, its updates are plain logic.
                (Some(value), true) => vec![
                    format!("trunc i8 {value} to i1"),
                    format!("store i1 {interim}, ptr {variable}"),
                ],
                (None, true) => vec![
                    format!("load i1, ptr {variable}"),
                    format!("zext i1 {interim} to i8"),
                ],
            },
        ))
    }

    /// The pointer of a `Vec` that is pushed onto, whose length is at this offset. Its array starts after its elements.
    fn room(&mut self, cell: &Cell<'_>, len: u64) -> Option<Vec<String>> {
        let (Kind::Slice(slice), Type::Pointer) = (cell.kind(), &cell.ty) else {
            return None;
        };
        let (array, _) = self.slice(cell, slice);
        if self.captures.arrays[array].owner != Owner::Plain {
            let room = self
                .captures
                .add_runtime_input(format!("the room in {}", cell.name()), true);
            let array = &mut self.captures.arrays[array];
            array.length = Length::Input(room);
            array.owner = Owner::Plain;
        }
        let len = input_name(self.input(&cell.pointer, len, &Type::Int(64)));
        Some(vec![
            format!("mul i64 {len}, -{}", slice.element.bytes()),
            format!(
                "getelementptr i8, ptr {}, i64 {}",
                array_name(array),
                interim(cell)
            ),
        ])
    }

    /// What counts a push, if this is its store of the length and that is no scan.
    fn count_push(&mut self, cell: &Cell<'_>) -> Vec<Instruction> {
        let is_length = self
            .captures
            .appends
            .iter()
            .any(|it| it.len == cell.place());
        if cell.stored.is_none() || !is_length || self.directive.inferred.scans_pushes {
            return Vec::new();
        }
        let count = count_name(self.input(&cell.pointer, cell.offset, &cell.ty));
        let [old, new] = ["old", "new"].map(|role| format!("{}.{role}", interim(cell)));
        vec![
            Instruction::written(Some(&old), format!("load i64, ptr {count}")),
            Instruction::written(Some(&new), format!("add i64 {old}, 1")),
            Instruction::written(None, format!("store i64 {new}, ptr {count}")),
        ]
    }

    /// Offers what a store assigns, under this key, as the value that its variable ends with.
    fn assignment(&mut self, store: &Cell<'_>, order: Order, key: &Value) -> Vec<Instruction> {
        let ty = &store.ty;
        let input = self.input(&store.pointer, store.offset, ty);
        let variable = Variable {
            name: store.name(),
            place: store.place(),
            bytes: ty.bytes(),
            data_type: self.captures.inputs[input].data_type.clone(),
        };
        let updates = &mut self.captures.updates;
        let [bits, word] = ["bits", "key"].map(|role| format!("{}.{role}", interim(store)));
        let integer = Type::Int(8 * order.key.bytes() as u32);
        let widen = if order.key.bytes() == 8 {
            "bitcast"
        } else {
            "zext"
        };
        let mut code = vec![
            Instruction::written(
                Some(&bits),
                format!("bitcast {} {key} to {integer}", order.key),
            ),
            Instruction::written(Some(&word), format!("{widen} {integer} {bits} to i64")),
        ];
        let update = Update {
            fold: Fold::Picked(order, ty.clone()),
            variable: Some(position(&mut updates.variables, variable)),
            is_std: false,
        };
        let (callee, declaration) = updates.add(update, "i64", &ty.to_string());
        self.declarations += &declaration;
        let value = store.stored.as_ref().expect("it is a store");
        let text = format!("call void {callee}(i64 {word}, {ty} {value}, ptr null, ptr null)");
        code.push(Instruction {
            text,
            ..self.function[store.site].clone()
        });
        code
    }

    /// The value of a cell that nothing writes, unless a device could take it for one of its own pointers.
    fn read(&mut self, cell: &Cell<'_>) -> Option<String> {
        let ty = &cell.ty;
        let parameter = match (cell.kind(), ty, cell.target()) {
            (.., Some(target))
                if self.cells.indexed.contains(&target.path)
                    || self.cells.linked.contains(&target.path) =>
            {
                let element = target.layout.element();
                let element_bytes = element.bytes();
                let array = Array {
                    name: cell.name(),
                    element_bytes,
                    is_exclusive: target.is_exclusive,
                    is_frozen: !target.is_exclusive && target.layout.is_frozen(),
                    has_cells: !target.layout.is_frozen(),
                    atomic_bytes: target.layout.atomic_bytes(),
                    is_plain: element.is_plain(),
                    shows_strides: false,
                    data_type: data_type(element),
                    first: target.path,
                    length: Length::Fixed(target.layout.bytes() / element_bytes),
                    owner: Owner::Plain,
                    pool: None,
                };
                array_name(position(&mut self.captures.arrays, array))
            }
            (Kind::Slice(slice), Type::Pointer, _) => {
                let (array, length) = self.slice(cell, slice);
                if slice.length == layout::Length::End(cell.offset) {
                    let bytes = slice.element.bytes();
                    let first = array_name(array);
                    let length = input_name(length);
                    return Some(format!(
                        "getelementptr inbounds nuw [{bytes} x i8], ptr {first}, i64 {length}"
                    ));
                }
                array_name(array)
            }
            // A copy of a struct may move its pointer as a number.
            (Kind::Slice(slice), Type::Int(64), _) if cell.offset == slice.first => {
                return Some(format!(
                    "ptrtoint ptr {} to i64",
                    array_name(self.slice(cell, slice).0)
                ));
            }
            // The runtime sees to it that the elements are in row-major order.
            (
                Kind::Stride(
                    slice @ Slice {
                        owner: Owner::Axes(lengths, _, count),
                        ..
                    },
                    axis,
                ),
                Type::Int(64),
                _,
            ) => {
                let (array, _) = self.slice(cell, slice);
                self.captures.arrays[array].shows_strides |=
                    is_observed(self.function, self.cfg, cell.site);
                let source = Source::Product(
                    cell.pointer.place(lengths + 8 * (axis + 1)),
                    count - axis - 1,
                );
                // Where LLVM sees that a stride is a length, a position needs no division to become an address.
                let mut length =
                    |axis| input_name(self.input(&cell.pointer, lengths + 8 * axis, ty));
                match count - axis - 1 {
                    0 => "1".to_owned(),
                    1 => length(axis + 1),
                    2 => {
                        return Some(format!(
                            "mul i64 {}, {}",
                            length(axis + 1),
                            length(axis + 2)
                        ));
                    }
                    _ => input_name(self.count(format!("a stride of {}", cell.name()), source)),
                }
            }
            (Kind::Coherence, ..) => "zeroinitializer".to_owned(),
            (Kind::Integer(_) | Kind::Plain, Type::Pointer, _) => return None,
            (Kind::Integer(_) | Kind::Plain, ..) | (.., Some(_)) => {
                input_name(self.input(&cell.pointer, cell.offset, ty))
            }
            _ => return None,
        };
        Some(format!("bitcast {ty} {parameter} to {ty}"))
    }

    /// The array, and the input that is its length.
    fn slice(&mut self, cell: &Cell<'_>, slice: Slice<'_>) -> (usize, usize) {
        let pointer = &cell.pointer;
        let name = cell.name();
        let first = pointer.place(slice.first);
        let source = match slice.length {
            layout::Length::Count(offset) => Source::Bytes(pointer.place(offset), 8),
            layout::Length::End(offset) => Source::Distance {
                first: first.clone(),
                end: pointer.place(offset),
                element_bytes: slice.element.bytes(),
            },
            layout::Length::Product(offset, count) => Source::Product(pointer.place(offset), count),
        };
        let length = self.count(format!("the extent of {name}"), source);
        let is_exclusive = slice.is_exclusive && pointer.is_exclusive;
        let arrays = &mut self.captures.arrays;
        let array = arrays
            .iter()
            .position(|known| known.first == first)
            .unwrap_or_else(|| {
                arrays.push(Array {
                    name,
                    first,
                    length: Length::Input(length),
                    owner: slice.owner.map(|offset| pointer.place(offset)),
                    element_bytes: slice.element.bytes(),
                    is_exclusive,
                    is_frozen: !is_exclusive && slice.element.is_frozen(),
                    has_cells: !slice.element.is_frozen(),
                    atomic_bytes: slice.element.atomic_bytes(),
                    is_plain: slice.element.is_plain(),
                    shows_strides: false,
                    data_type: data_type(slice.element),
                    pool: None,
                });
                arrays.len() - 1
            });
        (array, length)
    }

    fn count(&mut self, name: String, source: Source) -> usize {
        let integer = Some(Integer {
            bits: 64,
            signed: false,
        });
        self.add(Input {
            name,
            source,
            integer,
            ty: Type::Int(64),
            data_type: String::new(),
        })
    }

    fn input(&mut self, pointer: &Pointer<'_>, offset: u64, ty: &Type) -> usize {
        let field = pointer.layout.field(offset, ty.bytes());
        let number =
            Some(field.holder.1.innermost()).filter(|it| it.bytes() == ty.bytes() && it.is_plain());
        let input = Input {
            name: pointer.name(offset, ty.bytes()),
            source: Source::Bytes(pointer.place(offset), ty.bytes()),
            integer: match field.kind {
                Kind::Integer(integer) if *ty == Type::Int(integer.bits) => Some(integer),
                _ => None,
            },
            ty: ty.clone(),
            data_type: number.map_or("DataType::Opaque".to_owned(), data_type),
        };
        if input.integer.is_some_and(|integer| integer.bits == 128) {
            // The footprint can count a loop only from these.
            for half in [0, 8] {
                self.count(
                    format!("half of {}", input.name),
                    Source::Bytes(pointer.place(offset + half), 8),
                );
            }
        }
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
