//! Writes, as IR, the functions that a kernel's driver calls: one iteration, and an access's address.
//!
//! An iteration is the loop's own function, with each level's induction variables computed from its
//! counter and its test forced to pass, and a return in place of the innermost back edge. LLVM removes
//! what that leaves dead. Only numbers and pointers cross, since the two ABIs pass structs differently.

use crate::analyse::{Affine, Analysis, Level};
use crate::captures::{Captures, RESULT, SLOT_BYTES, array_name, input_name};
use crate::ir::{Block, Edits, Function, Instruction, Op, Parameter, Site, Type, Value};
use crate::schedule::{Schedule, UnitStride};
use std::collections::HashMap;

/// With a width, the device library's float `%`.
pub(super) const REMAINDER: &str = "hetacc_fmod_f";
const END: &str = "%hetacc.end";

/// Instructions whose results need no names of their own.
#[derive(Default)]
struct Code {
    instructions: Vec<Instruction>,
    prefix: String,
}

impl Code {
    fn new(prefix: String) -> Code {
        Code {
            instructions: Vec::new(),
            prefix,
        }
    }

    fn define(&mut self, name: &str, text: String) {
        self.instructions
            .push(Instruction::written(Some(name), text));
    }

    fn value(&mut self, text: String) -> String {
        let name = format!("%{}.{}", self.prefix, self.instructions.len());
        self.define(&name, text);
        name
    }

    fn effect(&mut self, text: String) {
        self.instructions.push(Instruction::written(None, text));
    }

    /// `extension` is `sext` or `zext`.
    fn resized(&mut self, value: String, from: u32, to: u32, extension: &str) -> String {
        match from.cmp(&to) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.value(format!("{extension} i{from} {value} to i{to}")),
            std::cmp::Ordering::Greater => self.value(format!("trunc i{from} {value} to i{to}")),
        }
    }

    fn into_last_block(mut self) -> Block {
        self.effect("ret void".to_owned());
        Block {
            label: END.to_owned(),
            instructions: self.instructions,
            successors: Vec::new(),
        }
    }

    fn load_inputs(&mut self, captures: &Captures) {
        for (number, input) in captures.inputs.iter().enumerate() {
            let slot = self.value(format!(
                "getelementptr inbounds i8, ptr %values, i64 {}",
                number * SLOT_BYTES
            ));
            self.define(
                &input_name(number),
                format!("load {}, ptr {slot}, align {SLOT_BYTES}", input.ty),
            );
        }
    }
}

fn parameters(captures: &Captures, analysis: &Analysis, pointers: Vec<String>) -> Vec<Parameter> {
    let typed = |ty: &'static str| {
        move |name| Parameter {
            name,
            declaration: ty.to_owned(),
        }
    };
    let arrays = (0..captures.arrays.len()).map(array_name);
    let counters = (0..analysis.levels.len()).map(|level| format!("%counter.{level}"));
    (["%values".to_owned()]
        .into_iter()
        .chain(arrays)
        .map(typed("ptr")))
    .chain(counters.map(typed("i64")))
    .chain(pointers.into_iter().map(typed("ptr")))
    .collect()
}

/// One iteration, which updates each reduction's total through a pointer. It finds the element of each
/// `packed` access through one too.
pub(super) fn iteration(
    name: &str,
    function: &Function,
    captures: &Captures,
    analysis: &Analysis,
    schedule: &Schedule,
    packed: &[UnitStride],
) -> Function {
    let mut edits = HashMap::new();
    let mut replace = |site: Site, text: String| {
        edits.insert(
            site,
            vec![Instruction::written(function[site].result.as_deref(), text)],
        );
    };
    let checks = analysis
        .hoisted_checks
        .iter()
        .filter(|_| !schedule.is_checked);
    for &(site, holds) in analysis
        .levels
        .iter()
        .map(|level| &level.test)
        .chain(checks)
    {
        let [then, otherwise] =
            [0, 1].map(|it| &function.blocks[function.blocks[site.block].successors[it]].label);
        replace(
            site,
            format!("br i1 {holds}, label {then}, label {otherwise}"),
        );
    }
    for (site, instruction) in function.instructions() {
        let pack = packed
            .iter()
            .position(|access| access.sites.contains(&site));
        // A device aligns an array only to its unit, whatever the host's types promise.
        let accesses = analysis
            .accesses
            .iter()
            .filter(|access| access.site == site);
        let most = accesses
            .map(|access| 1 << analysis.model.units[access.array].trailing_zeros())
            .min();
        let place = |address: &Value, align: u64| match pack {
            Some(pack) => format!("ptr %pack.{pack}, align {}", most.unwrap_or(align)),
            None => format!("ptr {address}, align {}", most.unwrap_or(align).min(align)),
        };
        match (&instruction.op, most) {
            (Op::Load { ty, address, align }, Some(_)) => {
                replace(site, format!("load {ty}, {}", place(address, *align)))
            }
            (
                Op::Store {
                    ty,
                    value,
                    address,
                    align,
                },
                Some(_),
            ) => {
                replace(
                    site,
                    format!("store {ty} {value}, {}", place(address, *align)),
                );
            }
            (Op::Call { callee, arguments }, Some(_)) => {
                let arguments =
                    Vec::from_iter(arguments.iter().map(|(ty, value)| format!("{ty} {value}")));
                replace(
                    site,
                    format!("call void @{callee}({})", arguments.join(", ")),
                );
            }
            (Op::Call { callee, .. }, _)
                if callee.starts_with(RESULT) || instruction.assumes_of_a_pointer() =>
            {
                replace(site, "call void @llvm.donothing()".to_owned());
            }
            // LLVM's own lowering is inexact, and gives the dividend where the divisor is infinite.
            (
                Op::Binary {
                    opcode,
                    ty: ty @ Type::Float(bits),
                    left,
                    right,
                    ..
                },
                _,
            ) if opcode == "frem" => {
                replace(
                    site,
                    format!("call {ty} @{REMAINDER}{bits}({ty} {left}, {ty} {right})"),
                );
            }
            // What LLVM knew about the whole total, as that it does not wrap, need not hold for a part.
            (
                Op::Binary {
                    opcode,
                    ty,
                    left,
                    right,
                    ..
                },
                _,
            ) if analysis.updates.contains(&site) => {
                replace(site, format!("{opcode} {ty} {left}, {right}"));
            }
            _ => {}
        }
    }
    for (number, level) in analysis.levels.iter().enumerate() {
        edits.extend(enter(function, level, number));
    }
    let innermost = &analysis.levels[analysis.levels.len() - 1];
    // The latch may be a check too, or the test itself.
    let latch = &mut edits
        .entry(innermost.latch)
        .or_insert_with(|| vec![function[innermost.latch].clone()])[0];
    latch.rename(&function.blocks[innermost.test.0.block].label, END);
    let mut setup = Code::new("setup".to_owned());
    setup.load_inputs(captures);
    let totals = (0..analysis.reductions.len()).map(|number| format!("%total.{number}"));
    let packs = (0..packed.len()).map(|number| format!("%pack.{number}"));
    let mut iteration = Function {
        name: format!("@{name}"),
        parameters: parameters(captures, analysis, totals.chain(packs).collect()),
        blocks: function.blocks.clone(),
        subprogram: None,
    };
    iteration.apply(Edits {
        prologue: setup.instructions,
        replacements: edits,
    });
    iteration.blocks.push(end(function, innermost));
    iteration
}

/// What takes the place of a level's `phi`s.
fn enter(function: &Function, level: &Level, number: usize) -> Vec<(Site, Vec<Instruction>)> {
    let inductions = level.inductions.iter().map(|(site, induction)| {
        let mut code = Code::new(format!("level.{number}.{}", site.position));
        let bits = induction
            .ty
            .integer_bits()
            .expect("an induction variable is a number");
        let counter = code.resized(format!("%counter.{number}"), 64, bits, "zext");
        let mut step = "0".to_owned();
        for offset in &induction.steps {
            let from = offset.ty.integer_bits().expect("an offset is a number");
            let index = code.resized(offset.index.to_string(), from, bits, "sext");
            let scaled = code.value(format!("mul i{bits} {index}, {}", offset.scale));
            step = code.value(format!("add i{bits} {step}, {scaled}"));
        }
        let (moved, first) = (
            code.value(format!("mul i{bits} {counter}, {step}")),
            &induction.first,
        );
        let value = match induction.ty {
            Type::Pointer => format!("getelementptr i8, ptr {first}, i64 {moved}"),
            _ => format!("add i{bits} {first}, {moved}"),
        };
        code.define(&induction.name, value);
        (*site, code.instructions)
    });
    let totals = level
        .accumulators
        .iter()
        .enumerate()
        .map(|(number, &site)| {
            let (ty, _) = accumulator(function, level, site);
            let load = format!("load {ty}, ptr %total.{number}");
            (
                site,
                vec![Instruction::written(function[site].result.as_deref(), load)],
            )
        });
    inductions.chain(totals).collect()
}

fn end(function: &Function, level: &Level) -> Block {
    let mut code = Code::default();
    for (number, &site) in level.accumulators.iter().enumerate() {
        let (ty, next) = accumulator(function, level, site);
        code.effect(format!("store {ty} {next}, ptr %total.{number}"));
    }
    code.into_last_block()
}

/// Its type, and its value at the end of an iteration.
fn accumulator<'f>(function: &'f Function, level: &Level, site: Site) -> (&'f Type, &'f Value) {
    let Op::Phi { ty, incoming } = &function[site].op else {
        unreachable!("an accumulator is a `phi`");
    };
    let next = incoming.iter().find(|(_, from)| *from == level.latch.block);
    (ty, &next.expect("the latch leads to the header").0)
}

/// Gives the address of an array's element through a pointer. A driver also asks about counters that are
/// no iteration's, so this makes no promise that it is in bounds.
pub(super) fn address(
    name: &str,
    captures: &Captures,
    analysis: &Analysis,
    array: usize,
    index: &Affine,
) -> Function {
    let mut code = Code::new("address".to_owned());
    code.load_inputs(captures);
    let mut sum = "0".to_owned();
    for product in &index.0 {
        let mut value = product.coefficient.to_string();
        for &input in &product.inputs {
            let integer = captures.inputs[input]
                .integer
                .expect("only integers are in terms");
            let extension = if integer.signed { "sext" } else { "zext" };
            let factor = code.resized(input_name(input), integer.bits, 64, extension);
            value = code.value(format!("mul i64 {value}, {factor}"));
        }
        if let Some(level) = product.level {
            value = code.value(format!("mul i64 {value}, %counter.{level}"));
        }
        sum = code.value(format!("add i64 {sum}, {value}"));
    }
    let (unit, first) = (analysis.model.units[array], array_name(array));
    let address = code.value(format!(
        "getelementptr [{unit} x i8], ptr {first}, i64 {sum}"
    ));
    code.effect(format!("store ptr {address}, ptr %result"));
    Function {
        name: format!("@{name}"),
        parameters: parameters(captures, analysis, vec!["%result".to_owned()]),
        blocks: vec![code.into_last_block()],
        subprogram: None,
    }
}
