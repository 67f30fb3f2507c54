//! The last rewrites of one kernel's functions, which depend on what the whole kernel asks for.

use std::collections::BTreeMap;

use hetacc_ptx::{Attribute, Function, Operand, Statement, for_each_instruction};

use super::{context, fast_math, narrowing, saturation};

/// Starts the name of a constant that becomes an attribute of the entry.
const ATTRIBUTE: &str = "entry_";

/// What a kernel's functions say about it.
pub(super) struct Findings<'a> {
    context: &'a str,
    is_fast: bool,
    pub(super) can_panic: bool,
    pub(super) constants: BTreeMap<String, i64>,
}

impl<'a> Findings<'a> {
    pub(super) fn of(functions: &[Function], context: &'a str) -> Self {
        let mut findings = Findings {
            context,
            is_fast: false,
            can_panic: false,
            constants: BTreeMap::new(),
        };
        for function in functions {
            let body = function.body.as_deref().unwrap_or_default();
            findings.is_fast |= function.is_entry && fast_math::is_asked_for(body);
            findings.can_panic |= context::is_loaded(body, context);
            for statement in body {
                if let Statement::Assembly(assembly) = statement {
                    findings.note_constants(assembly);
                }
            }
        }
        findings
    }

    fn note_constants(&mut self, assembly: &[Statement]) {
        for_each_instruction(assembly, &mut |instruction| {
            if let [Operand::Name(name), Operand::Integer(value)] = &instruction.operands[..]
                && instruction.mnemonic() == "mov"
                && !name.starts_with('%')
            {
                let largest = self.constants.entry(name.clone()).or_insert(*value);
                *largest = (*largest).max(*value);
            }
        });
    }

    pub(super) fn finish(&self, function: &mut Function) {
        let attributes = &mut function.signature.attributes;
        // With it, `ptxas` keeps the arguments of all calls that panic in registers at once. Each is
        // followed by an `exit` anyway.
        attributes.retain(|attribute| attribute.name != "noreturn");
        for (name, &value) in self.constants.iter().filter(|_| function.is_entry) {
            attributes.extend(name.strip_prefix(ATTRIBUTE).map(|name| Attribute {
                name: name.into(),
                values: vec![value as usize],
            }));
        }
        let body = function.body.get_or_insert_default();
        remove_locations(body);
        saturation::rewrite(body);
        if self.is_fast {
            fast_math::rewrite(body);
        } else {
            fast_math::remove_marks(body);
        }
        narrowing::rewrite(body);
        if !self.can_panic {
            context::remove(body, self.context);
        } else if function.is_entry {
            context::delay_stores(body, self.context);
        }
    }
}

/// An installed target's libraries bring debug information, whose tables are not kept.
fn remove_locations(body: &mut Vec<Statement>) {
    body.retain_mut(|statement| {
        if let Statement::Block(inner) | Statement::Assembly(inner) = statement {
            remove_locations(inner);
        }
        !matches!(statement, Statement::Location(_))
    });
}
