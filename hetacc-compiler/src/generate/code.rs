//! Writes straight-line IR.

use crate::analyse::Induction;
use crate::captures::{array_name, input_name};
use crate::instance::Loop;
use crate::ir::{Block, Function, Instruction, Parameter, Type};
use hetacc_kernels::frame::SLOT_BYTES;

/// The label of the block in which a generated function returns.
pub(super) const END: &str = "%hetacc.end";

/// Instructions whose results need no names of their own.
#[derive(Default)]
pub(super) struct Code {
    pub(super) instructions: Vec<Instruction>,
    prefix: String,
}

impl Code {
    pub(super) fn new(prefix: String) -> Code {
        Code {
            instructions: Vec::new(),
            prefix,
        }
    }

    pub(super) fn define(&mut self, name: &str, text: String) {
        self.instructions
            .push(Instruction::written(Some(name), text));
    }

    pub(super) fn value(&mut self, text: String) -> String {
        let name = format!("%{}.{}", self.prefix, self.instructions.len());
        self.define(&name, text);
        name
    }

    pub(super) fn effect(&mut self, text: String) {
        self.instructions.push(Instruction::written(None, text));
    }

    /// `extension` is `sext` or `zext`.
    pub(super) fn resized(&mut self, value: String, from: u32, to: u32, extension: &str) -> String {
        match from.cmp(&to) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.value(format!("{extension} i{from} {value} to i{to}")),
            std::cmp::Ordering::Greater => self.value(format!("trunc i{from} {value} to i{to}")),
        }
    }

    pub(super) fn label(&mut self, label: &str) {
        self.instructions.push(Instruction::label(label));
    }

    pub(super) fn offset(&mut self, pointer: &str, bytes: impl std::fmt::Display) -> String {
        self.value(format!("getelementptr i8, ptr {pointer}, i64 {bytes}"))
    }

    /// What is not an array's is aligned only as a shim's types are, and has a byte for a bit.
    pub(super) fn load(&mut self, name: &str, ty: &Type, pointer: &str) {
        let text = match ty {
            Type::Int(1) => format!(
                "trunc i8 {} to i1",
                self.value(format!("load i8, ptr {pointer}"))
            ),
            _ => format!("load {ty}, ptr {pointer}, align {}", alignment(ty.bytes())),
        };
        self.define(name, text);
    }

    pub(super) fn store(&mut self, value: impl std::fmt::Display, ty: &Type, pointer: &str) {
        let text = match ty {
            Type::Int(1) => format!(
                "store i8 {}, ptr {pointer}",
                self.value(format!("zext i1 {value} to i8"))
            ),
            _ => format!(
                "store {ty} {value}, ptr {pointer}, align {}",
                alignment(ty.bytes())
            ),
        };
        self.effect(text);
    }

    /// Computes an induction variable from the `counter` of its loop.
    pub(super) fn induction(&mut self, induction: &Induction, counter: &str) {
        let bits = induction
            .ty
            .integer_bits()
            .expect("an induction variable is a number");
        let counter = self.resized(counter.to_owned(), 64, bits, "zext");
        let mut step = "0".to_owned();
        for offset in &induction.steps {
            let from = offset.ty.integer_bits().expect("an offset is a number");
            let index = self.resized(offset.index.to_string(), from, bits, "sext");
            let scaled = self.value(format!("mul i{bits} {index}, {}", offset.scale));
            step = self.value(format!("add i{bits} {step}, {scaled}"));
        }
        let moved = self.value(format!("mul i{bits} {counter}, {step}"));
        let value = match induction.ty {
            Type::Pointer => format!("getelementptr i8, ptr {}, i64 {moved}", induction.first),
            _ => format!("add i{bits} {}, {moved}", induction.first),
        };
        self.define(&induction.name, value);
    }

    pub(super) fn into_function(self, name: &str, parameters: Vec<Parameter>) -> Function {
        Function {
            name: format!("@{name}"),
            parameters,
            blocks: vec![self.into_last_block()],
            subprogram: None,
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

    /// Defines each input and each array, from the pointer to the values and the origins at `%context`.
    pub(super) fn load_captures(&mut self, found: &Loop) {
        self.load_origins(found);
        self.load_inputs(found, "%context");
    }

    pub(super) fn load_origins(&mut self, found: &Loop) {
        for array in 0..found.captures.arrays.len() {
            let origin = self.value(format!(
                "getelementptr inbounds ptr, ptr %context, i64 {}",
                1 + array
            ));
            self.define(&array_name(array), format!("load ptr, ptr {origin}"));
        }
    }

    pub(super) fn load_inputs(
        &mut self,
        Loop {
            captures, slots, ..
        }: &Loop,
        context: &str,
    ) {
        self.define("%values", format!("load ptr, ptr {context}"));
        for (position, &number) in slots.iter().enumerate() {
            let input = &captures.inputs[number];
            let slot = self.value(format!(
                "getelementptr inbounds i8, ptr %values, i64 {}",
                position * SLOT_BYTES
            ));
            self.define(
                &input_name(number),
                format!("load {}, ptr {slot}, align {SLOT_BYTES}", input.ty),
            );
        }
    }
}

/// What a device aligns anything of this size to. No instruction of any processor's needs more than 16.
pub(super) fn alignment(bytes: u64) -> u64 {
    1 << (bytes | 16).trailing_zeros()
}

/// Those whose names start with `%counter` or `%number` are numbers, and all others are pointers.
pub(super) fn parameters(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<Parameter> {
    let typed = |name: String| {
        let is_number = name.starts_with("%counter.") || name == "%number";
        Parameter {
            name,
            declaration: if is_number { "i64" } else { "ptr" }.to_owned(),
        }
    };
    names.into_iter().map(|name| typed(name.into())).collect()
}

/// `%name.0` and so on.
pub(super) fn numbered(name: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |number| format!("%{name}.{number}"))
}
