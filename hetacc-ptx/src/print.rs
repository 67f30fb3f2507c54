//! Writes the syntax tree as text, with one statement in a line.

use std::fmt::{Display, Formatter, Result};

use crate::parse::ASSEMBLY_MARKS;
use crate::syntax::{
    Class, Extent, Function, Instruction, Item, Module, Operand, Signature, Space, Statement, Type,
    Variable,
};

/// Writes its values with commas between them.
struct Separated<'a, T>(&'a [T]);

impl<T: Display> Display for Separated<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let mut separator = "";
        for value in self.0 {
            f.write_str(separator)?;
            value.fmt(f)?;
            separator = ", ";
        }
        Ok(())
    }
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, ".version {}", self.header.version)?;
        if !self.header.target.is_empty() {
            writeln!(f, ".target {}", Separated(&self.header.target))?;
        }
        if let Some(bits) = self.header.address_size {
            writeln!(f, ".address_size {bits}")?;
        }
        for (number, path) in &self.files {
            writeln!(f, ".file {number} \"{}\"", path.replace('\\', "\\\\"))?;
        }
        self.items.iter().try_for_each(|item| match item {
            Item::Function(function) => write!(f, "\n{function}\n"),
            Item::Variable(variable) => writeln!(f, "{variable};"),
        })
    }
}

fn write_linkage(f: &mut Formatter<'_>, linkage: &Option<String>) -> Result {
    linkage.iter().try_for_each(|word| write!(f, ".{word} "))
}

fn write_signature(f: &mut Formatter<'_>, name: &str, signature: &Signature) -> Result {
    if !signature.results.is_empty() {
        write!(f, "({}) ", Separated(&signature.results))?;
    }
    write!(f, "{name}({})", Separated(&signature.parameters))?;
    for attribute in &signature.attributes {
        write!(f, "\n.{} {}", attribute.name, Separated(&attribute.values))?;
    }
    Ok(())
}

fn write_lines(f: &mut Formatter<'_>, statements: &[Statement]) -> Result {
    for statement in statements {
        let is_label = matches!(statement, Statement::Label(_));
        f.write_str(if is_label { "\n" } else { "\n\t" })?;
        statement.fmt(f)?;
    }
    Ok(())
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write_linkage(f, &self.linkage)?;
        f.write_str(if self.is_entry { ".entry " } else { ".func " })?;
        write_signature(f, &self.name, &self.signature)?;
        let Some(body) = &self.body else {
            return f.write_str(";");
        };
        f.write_str("\n{")?;
        write_lines(f, body)?;
        f.write_str("\n}")
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let write_alignment = |f: &mut Formatter<'_>, align: Option<usize>| {
            align.map_or(Ok(()), |bytes| write!(f, " .align {bytes}"))
        };
        write_linkage(f, &self.linkage)?;
        write!(f, ".{}", self.space)?;
        write_alignment(f, self.align)?;
        write!(f, " .{}", self.element)?;
        if let Some((space, align)) = self.pointee {
            f.write_str(" .ptr")?;
            space.map_or(Ok(()), |space| write!(f, " .{space}"))?;
            write_alignment(f, align)?;
        }
        write!(f, " {}", self.name)?;
        match self.extent {
            Extent::Scalar => {}
            Extent::Array(None) => f.write_str("[]")?,
            Extent::Array(Some(count)) => write!(f, "[{count}]")?,
            Extent::Numbered(count) => write!(f, "<{count}>")?,
        }
        (self.initialiser.iter()).try_for_each(|value| write!(f, " = {value}"))
    }
}

impl Display for Space {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let mut words = Space::WORDS.iter().filter(|(space, _)| space == self);
        words.try_for_each(|(_, word)| f.write_str(word))
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let letter = match self.class {
            Class::Predicate => return f.write_str("pred"),
            Class::Bits => 'b',
            Class::Unsigned => 'u',
            Class::Signed => 's',
            Class::Float => 'f',
        };
        write!(f, "{letter}{}", self.bits)
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Statement::Instruction(instruction) => instruction.fmt(f),
            Statement::Label(label) => write!(f, "{label}:"),
            Statement::Variable(variable) => write!(f, "{variable};"),
            Statement::Block(statements) => {
                f.write_str("{")?;
                write_lines(f, statements)?;
                f.write_str("\n\t}")
            }
            Statement::Assembly(statements) => {
                write!(f, "// {}", ASSEMBLY_MARKS[0])?;
                write_lines(f, statements)?;
                write!(f, "\n\t// {}", ASSEMBLY_MARKS[1])
            }
            Statement::Comment(text) => write!(f, "// {text}"),
            Statement::Prototype(label, signature) => {
                write!(f, "{label}: .callprototype ")?;
                write_signature(f, "_ ", signature)?;
                f.write_str(";")
            }
            Statement::BranchTargets(label, targets) => {
                write!(f, "{label}: .branchtargets {};", Separated(targets))
            }
            Statement::Pragma(text) => write!(f, ".pragma \"{text}\";"),
            Statement::Location([file, line, column]) => write!(f, ".loc {file} {line} {column}"),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(guard) = &self.guard {
            write!(f, "@{guard} ")?;
        }
        f.write_str(&self.opcode)?;
        if !self.operands.is_empty() {
            f.write_str(" ")?;
            Separated(&self.operands).fmt(f)?;
        }
        f.write_str(";")
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Operand::Name(name) => f.write_str(name),
            Operand::Integer(value) => value.fmt(f),
            Operand::Single(bits) => write!(f, "0f{bits:08X}"),
            Operand::Double(bits) => write!(f, "0d{bits:016X}"),
            Operand::Offset(base, offset) => write!(f, "{base}+{offset}"),
            Operand::Applied(parts) => match &**parts {
                [Operand::Integer(mask), argument] => write!(f, "{mask:#X}({argument})"),
                [function, argument] => write!(f, "{function}({argument})"),
            },
            Operand::Not(predicate) => write!(f, "!{predicate}"),
            Operand::Pair(parts) => write!(f, "{}|{}", parts[0], parts[1]),
            Operand::Address(address) => write!(f, "[{address}]"),
            Operand::Vector(parts) => write!(f, "{{{}}}", Separated(parts)),
            Operand::List(parts) => write!(f, "({})", Separated(parts)),
        }
    }
}
