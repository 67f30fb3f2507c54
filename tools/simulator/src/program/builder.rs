//! Collects one function's steps, and resolves the names in its nested scopes.

use std::collections::HashMap;
use std::ops::Range;

use hetacc_ptx::{Extent, Instruction, Operand, Space, Statement, Type, Variable};

use super::step::{Address, FRAME, Register, Source, Step};
use super::symbols::{Globals, Symbol, literal};
use super::{Function, flow};
use crate::Fault;
use crate::arithmetic::{Operation, WARP};
use crate::fault::fail;
use crate::memory::window;

/// What a call takes of the stack at least, so that endless recursion overflows it.
const LEAST_FRAME_BYTES: usize = 16;

#[derive(Default)]
struct Scope {
    symbols: HashMap<String, Symbol>,
    /// By the prefix of their names.
    numbered: HashMap<String, Range<Register>>,
    /// Where in the frame its variables end.
    frame_end: usize,
}

pub(super) struct Builder<'a> {
    function: Function,
    globals: &'a mut Globals,
    /// The innermost is last.
    scopes: Vec<Scope>,
    /// The step at each label.
    labels: Vec<usize>,
    constants: HashMap<u64, Source>,
    /// The flag that `add.cc` sets.
    pub(super) carry: Register,
}

/// Places a variable after `end`, which it moves.
fn place(variable: &Variable, end: &mut usize) -> Range<usize> {
    let start = end.next_multiple_of(variable.alignment());
    *end = start + variable.bytes();
    start..*end
}

impl<'a> Builder<'a> {
    pub(super) fn new(syntax: &hetacc_ptx::Function, globals: &'a mut Globals) -> Self {
        let signature = &syntax.signature;
        let mut builder = Builder {
            function: Function {
                name: syntax.name.clone(),
                is_entry: syntax.is_entry,
                most_threads: (signature.attribute("maxntid")).map(|sizes| sizes.iter().product()),
                frame_bytes: LEAST_FRAME_BYTES,
                frame_alignment: 1,
                registers: FRAME as usize + 2,
                ..Function::default()
            },
            globals,
            scopes: vec![Scope::default()],
            labels: Vec::new(),
            constants: HashMap::new(),
            carry: FRAME + 1,
        };
        let mut end = 0;
        for parameter in &signature.parameters {
            let bytes = if syntax.is_entry {
                let bytes = place(parameter, &mut end);
                let symbol = Symbol::Fixed(Space::Parameter, bytes.start as u64);
                builder.bind(&parameter.name, symbol);
                bytes
            } else {
                builder.place_in_frame(parameter)
            };
            builder.function.parameters.push(bytes);
        }
        let results = signature.results.iter();
        builder.function.results = results.map(|it| builder.place_in_frame(it)).collect();
        builder
    }

    pub(super) fn finish(mut self) -> Function {
        self.push(Step::Return);
        let mut function = self.function;
        for target in function
            .steps
            .iter_mut()
            .filter_map(Step::targets)
            .flatten()
        {
            *target = self.labels[*target];
        }
        function.frame_bytes = (function.frame_bytes).next_multiple_of(function.frame_alignment);
        function.ranks = flow::ranks(&mut function.steps);
        function.registers = flow::compact_registers(&mut function.steps, function.registers);
        function
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the outermost scope stays")
    }

    pub(super) fn bind(&mut self, name: &str, symbol: Symbol) {
        self.scope().symbols.insert(name.into(), symbol);
    }

    /// Opens the scope of a block, in all of which its labels hold.
    pub(super) fn enter(&mut self, block: &[Statement]) {
        let frame_end = self.scope().frame_end;
        self.scopes.push(Scope {
            frame_end,
            ..Scope::default()
        });
        self.bind_labels(block);
    }

    fn bind_labels(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Label(name) => {
                    let label = self.new_label();
                    self.bind(name, Symbol::Label(label));
                }
                Statement::BranchTargets(name, labels) => {
                    self.bind(name, Symbol::Targets(labels.clone()));
                }
                Statement::Assembly(inner) => self.bind_labels(inner),
                _ => {}
            }
        }
    }

    pub(super) fn leave(&mut self) {
        self.scopes.pop();
    }

    fn place_in_frame(&mut self, variable: &Variable) -> Range<usize> {
        let bytes = place(variable, &mut self.scope().frame_end);
        let function = &mut self.function;
        function.frame_bytes = function.frame_bytes.max(bytes.end);
        function.frame_alignment = function.frame_alignment.max(variable.alignment());
        self.bind(&variable.name, Symbol::Local(bytes.clone()));
        bytes
    }

    pub(super) fn declare(&mut self, variable: &Variable) -> Result<(), Fault> {
        match (variable.space, variable.extent) {
            (Space::Register, _) if variable.element.bits > 64 => fail!(Unknown, "`{variable}`"),
            (Space::Register, Extent::Scalar) => {
                let register = self.new_register();
                self.bind(&variable.name, Symbol::Register(register));
            }
            (Space::Register, Extent::Numbered(count)) => {
                let first = self.function.registers as Register;
                self.function.registers += count;
                let registers = first..first + count as Register;
                (self.scope().numbered).insert(variable.name.clone(), registers);
            }
            (Space::Local | Space::Parameter, _) => drop(self.place_in_frame(variable)),
            (Space::Shared, _) => {
                let symbol = self.globals.place_shared(variable)?;
                self.bind(&variable.name, symbol);
            }
            _ => fail!(Unknown, "`{variable}` in a function"),
        }
        Ok(())
    }

    pub(super) fn symbol(&self, name: &str) -> Option<Symbol> {
        let prefix = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let in_scope = |scope: &Scope| {
            scope.symbols.get(name).cloned().or_else(|| {
                let mut registers = scope.numbered.get(prefix)?.clone();
                (registers.nth(name[prefix.len()..].parse().ok()?)).map(Symbol::Register)
            })
        };
        let local = self.scopes.iter().rev().find_map(in_scope);
        local.or_else(|| self.globals.symbols.get(name).cloned())
    }

    pub(super) fn label(&self, name: &str) -> Option<usize> {
        match self.symbol(name)? {
            Symbol::Label(label) => Some(label),
            _ => None,
        }
    }

    pub(super) fn new_label(&mut self) -> usize {
        self.labels.push(0);
        self.labels.len() - 1
    }

    /// Starts a basic block. The one before it never falls through.
    pub(super) fn put_label(&mut self, label: usize) {
        if self
            .function
            .steps
            .last_mut()
            .is_some_and(|last| last.targets().is_none())
        {
            self.push(Step::Jump(label));
        }
        self.labels[label] = self.function.steps.len();
    }

    pub(super) fn new_register(&mut self) -> Register {
        self.function.registers += 1;
        self.function.registers as Register - 1
    }

    /// Says what the next steps are for.
    pub(super) fn start(&mut self, instruction: &Instruction) {
        let function = &mut self.function;
        (function.instructions).push((function.steps.len(), instruction.clone()));
    }

    pub(super) fn push(&mut self, step: Step) {
        self.function.steps.push(step);
    }

    /// `None` unless there are as many sources as the operation takes.
    pub(super) fn compute(
        &mut self,
        to: Register,
        operation: Operation,
        from: &[Source],
    ) -> Option<()> {
        let first = *from.first().filter(|_| from.len() == operation.arity)?;
        self.push(Step::Compute {
            operation,
            sources: std::array::from_fn(|index| *from.get(index).unwrap_or(&first)),
            to,
        });
        Some(())
    }

    /// The same, into a new register.
    pub(super) fn computed(&mut self, operation: Operation, from: &[Source]) -> Option<Source> {
        let to = self.new_register();
        self.compute(to, operation, from)?;
        Some(Source::Register(to))
    }

    pub(super) fn constant(&mut self, bits: u64) -> Source {
        let constants = &mut self.function.constants;
        *self.constants.entry(bits).or_insert_with(|| {
            constants.push([bits; WARP]);
            Source::Constant(constants.len() as u32 - 1)
        })
    }

    pub(super) fn destination(&mut self, operand: &Operand) -> Option<Register> {
        match operand.name()? {
            "_" => Some(self.new_register()),
            name => match self.symbol(name)? {
                Symbol::Register(register) => Some(register),
                _ => None,
            },
        }
    }

    /// The value of an operand that is used as a `kind`. That of a variable is its address.
    pub(super) fn source(&mut self, operand: &Operand, kind: Type) -> Option<Source> {
        if let Some(bits) = literal(operand, kind) {
            return Some(self.constant(bits));
        }
        if let Operand::Not(predicate) = operand {
            let predicate = self.source(predicate, kind)?;
            return self.computed(Operation::new(|[holds]| !holds), &[predicate]);
        }
        match self.address(operand)? {
            Address {
                base, offset: 0, ..
            } => Some(base),
            Address { base, offset, .. } => self.computed(
                Operation::new(move |[at]| at.wrapping_add_signed(offset)),
                &[base],
            ),
        }
    }

    /// What is between an address's brackets. It has a space if it names a variable.
    pub(super) fn address(&mut self, operand: &Operand) -> Option<Address> {
        let (base, mut offset) = operand.base_and_offset();
        let (space, base) = match base {
            Operand::Integer(address) => (None, self.constant(address.cast_unsigned())),
            _ => match self.symbol(base.name()?)? {
                Symbol::Register(register) => (None, Source::Register(register)),
                Symbol::Local(bytes) => {
                    offset += bytes.start as i64;
                    (Some(Space::Local), Source::Register(FRAME))
                }
                Symbol::Fixed(space, address) => (Some(space), self.constant(address)),
                Symbol::Function(index) => (None, self.constant(window::CODE + index as u64)),
                Symbol::Label(_) | Symbol::Targets(_) => return None,
            },
        };
        Some(Address {
            space,
            base,
            offset,
        })
    }

    /// What `ld.param` reads through a register: a function's parameters are in its frame.
    pub(super) fn parameter_space(&self) -> Space {
        match self.function.is_entry {
            true => Space::Parameter,
            false => Space::Local,
        }
    }
}
