//! Makes the context of a panic cost next to nothing, in a thread that does not panic.
//!
//! Device code keeps that context in shared memory, by pieces of inline assembly that mention a name
//! with [`Roles::context`](super::Roles::context) at its start. A kernel in which none of them loads
//! cannot panic, and loses them all. In any other, the entry keeps the context in registers, and stores
//! it only where something may read it.

use std::collections::BTreeMap;

use hetacc_ptx::{Instruction, Operand, Statement, for_each_statement};

use super::code::code;

/// What a piece of assembly does to the context.
enum Use<'a> {
    /// Sets the field at this offset to this value.
    Store(i64, &'a Operand),
    Load,
    Other,
}

fn stored(instruction: &Instruction) -> Option<(i64, &Operand)> {
    match (instruction.opcode.as_str(), &instruction.operands[..]) {
        ("st.shared.u64", [Operand::Address(field), value]) => {
            Some((field.base_and_offset().1, value))
        }
        _ => None,
    }
}

fn use_of<'a>(statement: &'a Statement, context: &str) -> Option<Use<'a>> {
    let Statement::Assembly(assembly) = statement else {
        return None;
    };
    let mut is_mentioned = false;
    let mut found = Use::Other;
    for_each_statement(assembly, &mut |statement| match statement {
        Statement::Variable(variable) => is_mentioned |= variable.name.starts_with(context),
        Statement::Instruction(instruction) => {
            instruction.for_each_name(&mut |name| is_mentioned |= name == context);
            if let Some((field, value)) = stored(instruction) {
                found = Use::Store(field, value);
            } else if instruction.opcode.starts_with("ld.shared") {
                found = Use::Load;
            }
        }
        _ => {}
    });
    is_mentioned.then_some(found)
}

pub(super) fn is_loaded(body: &[Statement], context: &str) -> bool {
    (body.iter()).any(|statement| matches!(use_of(statement, context), Some(Use::Load)))
}

pub(super) fn remove(body: &mut Vec<Statement>, context: &str) {
    body.retain(|statement| use_of(statement, context).is_none());
}

pub(super) fn delay_stores(entry: &mut Vec<Statement>, context: &str) {
    // By field, the assembly that stores its register.
    let mut late = BTreeMap::new();
    for statement in entry.iter_mut() {
        if let Some(Use::Store(field, value)) = use_of(statement, context) {
            let register = format!("{context}_{field}");
            let keep = code(&format!("mov.b64 {register}, {value};")).remove(0);
            let mut store = std::mem::replace(statement, keep);
            set_stored(&mut store, &register);
            late.insert(register, store);
        }
    }
    insert_before_readers(entry, &Vec::from_iter(late.values()), context);
    let declare = |register| code(&format!(".reg .b64 {register};"));
    entry.splice(..0, late.keys().flat_map(declare));
}

fn set_stored(statement: &mut Statement, register: &str) {
    match statement {
        Statement::Instruction(instruction) if stored(instruction).is_some() => {
            instruction.operands[1] = Operand::Name(register.into());
        }
        Statement::Block(inner) | Statement::Assembly(inner) => {
            (inner.iter_mut()).for_each(|inner| set_stored(inner, register));
        }
        _ => {}
    }
}

fn insert_before_readers(body: &mut Vec<Statement>, stores: &[&Statement], context: &str) {
    for mut statement in std::mem::take(body) {
        let loads = matches!(use_of(&statement, context), Some(Use::Load));
        let may_read = match &mut statement {
            Statement::Instruction(instruction) => instruction.callee().is_some(),
            Statement::Block(inner) | Statement::Assembly(inner) if !loads => {
                insert_before_readers(inner, stores, context);
                false
            }
            _ => loads,
        };
        if may_read {
            body.extend(stores.iter().copied().cloned());
        }
        body.push(statement);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assembly(text: &str) -> String {
        format!("// begin inline asm\n{{ mov.u32 slot, context; {text} }}\n// end inline asm\n")
    }

    #[test]
    fn only_assembly_that_names_the_context_is_removed() {
        let other = assembly("ld.shared.u64 %rd1, [slot];").replace("context", "tile");
        let mut body = code(&(assembly("st.shared.u64 [slot+8], %rd1;") + &other));
        assert!(!is_loaded(&body, "context") && is_loaded(&body, "tile"));
        remove(&mut body, "context");
        assert_eq!(body, code(&other));
    }

    #[test]
    fn the_context_is_stored_just_before_a_call_or_a_load() {
        let early = assembly("st.shared.u64 [slot+8], %rd1;");
        let load = assembly("ld.shared.u64 %rd2, [slot+8];");
        let mut body = code(&format!("{early} @%p1 ret; {{ call.uni handler; }} {load}"));
        delay_stores(&mut body, "context");
        let late = early.replace("%rd1", "context_8");
        let expected = format!(
            ".reg .b64 context_8; mov.b64 context_8, %rd1; @%p1 ret;
             {{ {late} call.uni handler; }} {late} {load}"
        );
        assert_eq!(body, code(&expected));
    }
}
