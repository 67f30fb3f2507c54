//! Walks over the syntax tree.

use crate::syntax::{Function, Instruction, Operand, Statement, Variable};

/// Calls `visit` with each statement in order, and after a block with those inside it.
pub fn for_each_statement<'a>(body: &'a [Statement], visit: &mut dyn FnMut(&'a Statement)) {
    for statement in body {
        visit(statement);
        if let Statement::Block(inner) | Statement::Assembly(inner) = statement {
            for_each_statement(inner, visit);
        }
    }
}

/// Calls `visit` with each instruction in order, at any depth.
pub fn for_each_instruction<'a>(body: &'a [Statement], visit: &mut dyn FnMut(&'a Instruction)) {
    for_each_statement(body, &mut |statement| {
        if let Statement::Instruction(instruction) = statement {
            visit(instruction);
        }
    });
}

impl Operand {
    /// Calls `visit` with each name in it.
    pub fn for_each_name<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        let parts = match self {
            Operand::Name(name) => return visit(name),
            Operand::Integer(_) | Operand::Single(_) | Operand::Double(_) => return,
            Operand::Offset(part, _) | Operand::Not(part) | Operand::Address(part) => {
                return part.for_each_name(visit);
            }
            Operand::Applied(parts) => &parts[1..],
            Operand::Pair(parts) => &parts[..],
            Operand::Vector(parts) | Operand::List(parts) => parts,
        };
        parts.iter().for_each(|part| part.for_each_name(visit));
    }

    fn rename(&mut self, rename: &mut dyn FnMut(&mut String)) {
        let parts = match self {
            Operand::Name(name) => return rename(name),
            Operand::Integer(_) | Operand::Single(_) | Operand::Double(_) => return,
            Operand::Offset(part, _) | Operand::Not(part) | Operand::Address(part) => {
                return part.rename(rename);
            }
            Operand::Applied(parts) => &mut parts[1..],
            Operand::Pair(parts) => &mut parts[..],
            Operand::Vector(parts) | Operand::List(parts) => parts,
        };
        parts.iter_mut().for_each(|part| part.rename(rename));
    }
}

impl Instruction {
    /// Calls `visit` with each name in its guard and its operands.
    pub fn for_each_name<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        if let Some(guard) = &self.guard {
            guard.for_each_name(visit);
        }
        for operand in &self.operands {
            operand.for_each_name(visit);
        }
    }
}

impl Statement {
    /// Calls `visit` with each name that an instruction in it uses.
    pub fn for_each_name<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        for_each_instruction(std::slice::from_ref(self), &mut |instruction| {
            instruction.for_each_name(visit);
        });
    }

    fn rename(&mut self, rename: &mut dyn FnMut(&mut String)) {
        match self {
            Statement::Instruction(instruction) => {
                if let Some(guard) = &mut instruction.guard {
                    guard.rename(rename);
                }
                for operand in &mut instruction.operands {
                    operand.rename(rename);
                }
            }
            Statement::Label(label) | Statement::Prototype(label, _) => rename(label),
            Statement::Variable(variable) => variable.rename(rename),
            Statement::Block(inner) | Statement::Assembly(inner) => {
                inner.iter_mut().for_each(|inner| inner.rename(rename));
            }
            Statement::BranchTargets(label, targets) => {
                rename(label);
                targets.iter_mut().for_each(rename);
            }
            Statement::Comment(_) | Statement::Pragma(_) | Statement::Location(_) => {}
        }
    }
}

impl Variable {
    /// Lets `rename` change its name, and each name in its initialiser.
    pub fn rename(&mut self, rename: &mut dyn FnMut(&mut String)) {
        rename(&mut self.name);
        if let Some(value) = &mut self.initialiser {
            value.rename(rename);
        }
    }
}

impl Function {
    /// Lets `rename` change each name that it declares or uses, its own included.
    pub fn rename(&mut self, rename: &mut dyn FnMut(&mut String)) {
        rename(&mut self.name);
        let signature = &mut self.signature;
        for variable in (signature.results.iter_mut()).chain(&mut signature.parameters) {
            variable.rename(rename);
        }
        for statement in self.body.iter_mut().flatten() {
            statement.rename(rename);
        }
    }
}
