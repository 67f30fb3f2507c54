//! What all generated functions have: their parameters, and the loop's captures.

use crate::captures::{array_name, input_name};
use crate::instance::Loop;
use crate::ir::{Block, Code, Function, Parameter};
use hetacc_kernels::frame::SLOT_BYTES;

/// The label of the block in which a generated function returns.
pub(super) const END: &str = "%hetacc.end";

impl Code {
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
