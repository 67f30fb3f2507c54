//! Writes IR as text for LLVM to read.

use super::{Function, Module, Value};
use std::fmt;

impl fmt::Display for Module {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.rest, self.function)
    }
}

/// Lines are printed only for a function that has a subprogram, which they refer to.
impl fmt::Display for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters =
            (self.parameters.iter()).map(|it| format!("{} {}", it.declaration, it.name));
        let parameters = Vec::from_iter(parameters).join(", ");
        write!(formatter, "define void {}({parameters})", self.name)?;
        if let Some(subprogram) = self.subprogram {
            write!(formatter, " !dbg !{subprogram}")?;
        }
        writeln!(formatter, " {{")?;
        for block in &self.blocks {
            writeln!(formatter, "{}:", &block.label[1..])?;
            for instruction in &block.instructions {
                match &instruction.result {
                    Some(result) => write!(formatter, "  {result} = {}", instruction.text)?,
                    None => write!(formatter, "  {}", instruction.text)?,
                }
                match self.subprogram.and(instruction.location) {
                    Some(location) => writeln!(formatter, ", !dbg !{location}")?,
                    None => writeln!(formatter)?,
                }
            }
        }
        writeln!(formatter, "}}")
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Local(text) | Value::Constant(text) => formatter.write_str(text),
            Value::Int(value) => write!(formatter, "{value}"),
            Value::Null => formatter.write_str("null"),
            Value::Undefined => formatter.write_str("undef"),
        }
    }
}
