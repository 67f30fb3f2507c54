//! Writes straight-line IR.

use super::{Instruction, Type};
use hetacc_footprint::Operator;

/// Instructions whose results need no names of their own.
#[derive(Default)]
pub(crate) struct Code {
    pub(crate) instructions: Vec<Instruction>,
    prefix: String,
}

impl Code {
    pub(crate) fn new(prefix: String) -> Code {
        Code {
            instructions: Vec::new(),
            prefix,
        }
    }

    pub(crate) fn define(&mut self, name: &str, text: String) {
        self.instructions
            .push(Instruction::written(Some(name), text));
    }

    pub(crate) fn value(&mut self, text: String) -> String {
        let name = format!("%{}.{}", self.prefix, self.instructions.len());
        self.define(&name, text);
        name
    }

    pub(crate) fn effect(&mut self, text: String) {
        self.instructions.push(Instruction::written(None, text));
    }

    /// `extension` is `sext` or `zext`.
    pub(crate) fn resized(&mut self, value: String, from: u32, to: u32, extension: &str) -> String {
        match from.cmp(&to) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.value(format!("{extension} i{from} {value} to i{to}")),
            std::cmp::Ordering::Greater => self.value(format!("trunc i{from} {value} to i{to}")),
        }
    }

    /// Applies an operator to two signed numbers.
    pub(crate) fn operate(
        &mut self,
        operator: Operator,
        bits: u32,
        [left, right]: [String; 2],
    ) -> String {
        let opcode = match operator {
            Operator::Min | Operator::Max => {
                let name = if operator == Operator::Min {
                    "smin"
                } else {
                    "smax"
                };
                return self.value(format!(
                    "call i{bits} @llvm.{name}.i{bits}(i{bits} {left}, i{bits} {right})"
                ));
            }
            // Its modulus is a power of two.
            Operator::RemEuclid => {
                let mask = self.value(format!("sub i{bits} {right}, 1"));
                return self.value(format!("and i{bits} {left}, {mask}"));
            }
            Operator::Add => "add",
            Operator::Sub => "sub",
            Operator::Mul => "mul",
            Operator::Div => "sdiv",
            Operator::Rem => "srem",
            Operator::Shl => "shl",
            Operator::Shr => "ashr",
            Operator::And => "and",
        };
        self.value(format!("{opcode} i{bits} {left}, {right}"))
    }

    /// Runs instructions, whose results nothing else uses, under a condition.
    pub(crate) fn only_if(&mut self, condition: &str, instructions: Vec<Instruction>) {
        let start = self.instructions.len();
        self.instructions.extend(instructions);
        self.guard_from(start, condition);
    }

    /// Has the instructions from this one on, whose results nothing later uses, run under a condition.
    pub(crate) fn guard_from(&mut self, start: usize, condition: &str) {
        let [then, end] = ["then", "end"].map(|part| format!("%{}.{start}.{part}", self.prefix));
        let branch = Instruction::written(
            None,
            format!("br i1 {condition}, label {then}, label {end}"),
        );
        self.instructions
            .splice(start..start, [branch, Instruction::label(&then)]);
        self.effect(format!("br label {end}"));
        self.label(&end);
    }

    /// The bytes from one pointer to another.
    pub(crate) fn distance(&mut self, origin: &str, address: impl std::fmt::Display) -> String {
        let [address, origin] = [&address.to_string(), origin]
            .map(|pointer| self.value(format!("ptrtoint ptr {pointer} to i64")));
        self.value(format!("sub i64 {address}, {origin}"))
    }

    pub(crate) fn label(&mut self, label: &str) {
        self.instructions.push(Instruction::label(label));
    }

    pub(crate) fn offset(&mut self, pointer: &str, bytes: impl std::fmt::Display) -> String {
        self.value(format!("getelementptr i8, ptr {pointer}, i64 {bytes}"))
    }

    /// What is not an array's is aligned only as a shim's types are, and has a byte for a bit.
    pub(crate) fn load(&mut self, name: &str, ty: &Type, pointer: &str) {
        let text = match ty {
            Type::Int(1) => format!(
                "trunc i8 {} to i1",
                self.value(format!("load i8, ptr {pointer}"))
            ),
            _ => format!("load {ty}, ptr {pointer}, align {}", alignment(ty.bytes())),
        };
        self.define(name, text);
    }

    pub(crate) fn store(&mut self, value: impl std::fmt::Display, ty: &Type, pointer: &str) {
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
}

/// What a device aligns anything of this size to. No instruction of any processor's needs more than 16.
pub(crate) fn alignment(bytes: u64) -> u64 {
    1 << (bytes | 16).trailing_zeros()
}
