//! Has a loop record what it prints, so that the host can print that afterwards in the serial order.
//!
//! A `println!` becomes a marker that takes its arguments' values as words, and a *replay*: a function that puts those back
//! together and prints them. Only the CPU's code has the replays, so a kernel formats nothing.
//!
//! Invariant: a record has no address. A value that holds any pointer but a shared reference is not recorded.

use crate::captures::Layout;
use crate::ir::{Code, Edits, Function, Instruction, Module, Offset, Op, Site, Type, Value};
use crate::symbols::{PRINT, PRINTED, REPLAY};
use nvptx_builder::ptx::demangle;
use std::collections::HashMap;

/// The functions that `print!` and `eprint!` call, in the order of [`PRINTED`].
const PRINTS: [&str; 2] = ["std::io::stdio::_print", "std::io::stdio::_eprint"];
/// Each is an argument of the marker.
const MOST_WORDS: usize = 64;
const POINTER_BYTES: i128 = 8;

/// Gives the type that the function with this symbol formats.
pub(crate) type Formatted<'f, 'a> = &'f dyn Fn(&str) -> Option<Layout<'a>>;

/// The loop with each print that can be recorded replaced. `None` if there is none.
pub(crate) fn recorded(body: &Module, formatted: Formatted<'_, '_>) -> Option<Module> {
    let function = &body.function;
    let definitions = &function.definitions();
    let mut edits = Edits::default();
    let mut rest = body.rest.clone();
    for (site, instruction) in function.instructions() {
        let number = edits.replacements.len();
        let mut print = Print {
            body,
            definitions,
            formatted,
            site,
            reads: Code::new(format!("print.{number}")),
            words: Vec::new(),
            replay: Code::new("replay".to_owned()),
            dropped: Vec::new(),
        };
        if print.describe(instruction).is_some() {
            rest += &print.replace(number, &mut edits);
        }
    }
    for hook in PRINTED {
        rest += &format!("declare void @{hook}(ptr, ptr)\n");
    }
    (!edits.replacements.is_empty()).then(|| Module {
        function: function.edited(edits),
        rest,
        ..body.clone()
    })
}

/// One call, while both its sides are written.
struct Print<'p, 'a> {
    body: &'p Module,
    definitions: &'p HashMap<&'p str, Site>,
    formatted: Formatted<'p, 'a>,
    site: Site,
    /// What loads its values in the loop, and the words that come of that.
    reads: Code,
    words: Vec<String>,
    /// What has those at `%record`.
    replay: Code,
    /// The stores that only made its arguments.
    dropped: Vec<Site>,
}

impl<'p, 'a> Print<'p, 'a> {
    fn function(&self) -> &'p Function {
        &self.body.function
    }

    fn definition(&self, value: &Value) -> Option<&'p Op> {
        Some(&self.function()[*self.definitions.get(value.local()?)?].op)
    }

    /// The pointer from which an address is a constant offset, and that.
    fn place(&self, mut address: &'p Value) -> (&'p Value, i128) {
        let mut start = 0;
        while let Some(Op::Address { base, offsets }) = self.definition(address)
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
        (address, start)
    }

    /// Those into a variable, each with its offset. `None` unless all come before the call in its block.
    fn stores(&self, variable: &Value) -> Option<Vec<(Site, i128, &'p Type, &'p Value)>> {
        let stores = self
            .function()
            .instructions()
            .filter_map(|(site, it)| match &it.op {
                Op::Store {
                    ty, value, address, ..
                } => {
                    let (base, offset) = self.place(address);
                    (base == variable).then_some((site, offset, ty, value))
                }
                _ => None,
            });
        let is_near =
            |site: Site| site.block == self.site.block && site.position < self.site.position;
        stores.map(|it| is_near(it.0).then_some(it)).collect()
    }

    fn describe(&mut self, call: &'p Instruction) -> Option<()> {
        let (callee, [(_, template @ Value::Constant(_)), (_, arguments)]) = call.call()? else {
            return None;
        };
        let stream = callee
            .contains("print")
            .then(|| PRINTS.iter().position(|it| *it == demangle(callee)))??;
        let arguments = match arguments {
            Value::Constant(none) => none.clone(),
            list => self.arguments(list)?,
        };
        self.replay.effect(format!(
            "call void @{}(ptr {template}, ptr {arguments})",
            PRINTED[stream]
        ));
        Some(()).filter(|()| self.words.len() <= MOST_WORDS)
    }

    /// Each is a value's address and its formatter, or a width. Gives the replay's own list.
    fn arguments(&mut self, list: &Value) -> Option<String> {
        let Op::Alloca(ty) = self.definition(list)? else {
            return None;
        };
        let copy = self
            .replay
            .value(format!("alloca {ty}, align {POINTER_BYTES}"));
        let stores = self.stores(list)?;
        for &(site, offset, ty, value) in &stores {
            let formatter = stores.iter().find(|it| it.1 == offset + POINTER_BYTES);
            let rebuilt = match (ty, value, formatter) {
                (_, Value::Int(_) | Value::Null | Value::Constant(_), _) => value.to_string(),
                (&Type::Int(bits), ..) => self.word(value.to_string(), bits),
                (Type::Pointer, _, Some((.., Value::Constant(formatter)))) => {
                    self.value(value.clone(), (self.formatted)(formatter)?)?
                }
                _ => return None,
            };
            let place = self.replay.offset(&copy, offset);
            self.replay
                .effect(format!("store {ty} {rebuilt}, ptr {place}"));
            self.dropped.push(site);
        }
        Some(copy)
    }

    /// Records an integer, and gives that in the replay.
    fn word(&mut self, integer: String, bits: u32) -> String {
        let place = self.replay.offset("%record", 8 * self.words.len());
        let word = self.replay.value(format!("load i64, ptr {place}"));
        // It may be padding.
        let some = self.reads.value(format!("freeze i{bits} {integer}"));
        self.words.push(self.reads.resized(some, bits, 64, "zext"));
        self.replay.resized(word, 64, bits, "zext")
    }

    /// Records the value at an address, and gives the address of its copy in the replay.
    fn value(&mut self, address: Value, layout: Layout<'a>) -> Option<String> {
        let bytes = layout.bytes();
        let copy = self.replay.value(format!(
            "alloca [{bytes} x i8], align {}",
            layout.align().max(1)
        ));
        if layout.is_plain() && layout.is_frozen() {
            let size = layout.align().clamp(1, 8);
            (bytes / size <= MOST_WORDS as u64).then_some(())?;
            let bits = 8 * size as u32;
            for offset in (0..bytes).step_by(size as usize) {
                let from = self.reads.offset(&address.to_string(), offset);
                let piece = self
                    .reads
                    .value(format!("load i{bits}, ptr {from}, align {size}"));
                let piece = self.word(piece, bits);
                let to = self.replay.offset(&copy, offset);
                self.replay
                    .effect(format!("store i{bits} {piece}, ptr {to}"));
            }
            return Some(copy);
        }
        let target = match layout.name() {
            "&dyn core::fmt::Debug" => self.behind_vtable(&address, &copy)?,
            name => layout
                .target()
                .filter(|_| name.starts_with('&') && bytes == POINTER_BYTES as u64)?,
        };
        let pointer = Value::Local(self.reads.value(format!("load ptr, ptr {address}")));
        let pointee = self.value(pointer, target)?;
        self.replay
            .effect(format!("store ptr {pointee}, ptr {copy}"));
        Some(copy)
    }

    /// The type of a trait object that has just been made, as `dbg!` makes one. Its `copy` gets the vtable.
    fn behind_vtable(&mut self, object: &Value, copy: &str) -> Option<Layout<'a>> {
        let [_, (_, POINTER_BYTES, _, Value::Constant(vtable))] = self.stores(object)?[..] else {
            return None;
        };
        let definition = self
            .body
            .rest
            .lines()
            .find(|it| it.starts_with(&format!("{vtable} = ")))?;
        // The trait has one method, which comes last.
        let formatter = definition.rsplit_once(" ptr ")?.1.split(' ').next()?;
        let place = self.replay.offset(copy, POINTER_BYTES);
        self.replay
            .effect(format!("store ptr {vtable}, ptr {place}"));
        (self.formatted)(formatter)
    }

    /// Returns what the module needs for that.
    fn replace(mut self, number: usize, edits: &mut Edits) -> String {
        let words = String::from_iter(self.words.iter().map(|it| format!(", i64 {it}")));
        let marker = Instruction {
            text: format!("call void @{PRINT}{number}(ptr @{REPLAY}{number}{words})"),
            ..self.function()[self.site].clone()
        };
        self.reads.instructions.push(marker);
        edits.replace(self.site, self.reads.instructions);
        edits
            .replacements
            .extend(self.dropped.into_iter().map(|site| (site, Vec::new())));
        let lines = self.replay.instructions.iter().map(|it| match &it.result {
            Some(name) => format!("  {name} = {}\n", it.text),
            None => format!("  {}\n", it.text),
        });
        format!(
            "declare void @{PRINT}{number}(ptr{}) nounwind willreturn memory(inaccessiblemem: readwrite)
            define internal void @{REPLAY}{number}(ptr %record) {{\n{}  ret void\n}}\n",
            ", i64".repeat(self.words.len()),
            String::from_iter(lines)
        )
    }
}
