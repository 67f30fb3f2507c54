//! Gives each symbol of a module one item, and finds what each item refers to.

use std::collections::HashMap;

use hetacc_ptx::{Space, Statement, for_each_statement};

use super::{Item, Kind, Module};
use crate::Error;

impl Module {
    /// Reads a module as LLVM prints it, with any declarations that `global_asm!` added.
    pub fn parse(text: &str) -> Result<Module, Error> {
        let parsed: hetacc_ptx::Module =
            (text.parse()).map_err(|error| Error::Invalid(format!("{error}")))?;
        let mut module = Module {
            header: parsed.header,
            ..Module::default()
        };
        for syntax in parsed.items {
            module.add(syntax);
        }
        for (index, item) in module.items.iter_mut().enumerate() {
            item.link(index, &module.by_name);
        }
        Ok(module)
    }

    /// The names of its entries.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.items
            .iter()
            .filter(|item| item.kind == Kind::Entry)
            .map(Item::name)
    }

    fn add(&mut self, syntax: hetacc_ptx::Item) {
        let kind = match &syntax {
            hetacc_ptx::Item::Function(function) => match (&function.body, function.is_entry) {
                (None, _) => Kind::Undefined,
                (Some(_), true) => Kind::Entry,
                (Some(_), false) => Kind::Function,
            },
            hetacc_ptx::Item::Variable(variable) => match variable.linkage.as_deref() {
                // The launch sizes such shared memory.
                Some("extern") if variable.space != Space::Shared => Kind::Undefined,
                _ => Kind::Variable,
            },
        };
        let item = Item {
            syntax,
            kind,
            calls: Vec::new(),
            addresses: Vec::new(),
            local_bytes: 0,
            calls_indirectly: false,
        };
        match self.by_name.get(item.name()) {
            Some(_) if kind == Kind::Undefined => {}
            Some(&declared) => self.items[declared] = item,
            None => {
                self.by_name.insert(item.name().into(), self.items.len());
                self.items.push(item);
            }
        }
    }
}

impl Item {
    fn link(&mut self, index: usize, by_name: &HashMap<String, usize>) {
        let note = |list: &mut Vec<usize>, name: &str| {
            if let Some(target) = by_name.get(name).filter(|&target| !list.contains(target)) {
                list.push(*target);
            }
        };
        let body = match &self.syntax {
            hetacc_ptx::Item::Function(function) => function.body.as_deref().unwrap_or_default(),
            hetacc_ptx::Item::Variable(variable) => {
                if let Some(value) = &variable.initialiser {
                    value.for_each_name(&mut |name| note(&mut self.addresses, name));
                }
                return self.addresses.retain(|&target| target != index);
            }
        };
        for_each_statement(body, &mut |statement| match statement {
            Statement::Instruction(instruction) => match instruction.callee() {
                Some(callee) => note(&mut self.calls, callee),
                None => instruction.for_each_name(&mut |name| {
                    // Most names are registers, which need no lookup.
                    if name.as_bytes()[0] != b'%' {
                        note(&mut self.addresses, name);
                    }
                }),
            },
            Statement::Variable(variable) if variable.space == Space::Local => {
                self.local_bytes += variable.bytes();
            }
            Statement::Prototype(..) => self.calls_indirectly = true,
            _ => {}
        });
    }
}
