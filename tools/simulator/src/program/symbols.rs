//! What names stand for, and the variables of a module.

use std::collections::HashMap;
use std::ops::Range;

use hetacc_ptx::{Item, Module, Operand, Space, Type, Variable};

use super::step::Register;
use crate::Fault;
use crate::fault::fail;
use crate::memory::{Allocation, Memory, Origin, Region, SHARED_BITS, window};

#[derive(Clone)]
pub(super) enum Symbol {
    Register(Register),
    /// Those bytes of the function's frame.
    Local(Range<usize>),
    /// A variable at that address of that space.
    Fixed(Space, u64),
    Function(usize),
    Label(usize),
    /// The labels of a `.branchtargets`.
    Targets(Vec<String>),
}

/// The names of a module.
#[derive(Default)]
pub(super) struct Globals {
    pub(super) symbols: HashMap<String, Symbol>,
    pub(super) shared: Vec<(usize, u64)>,
}

/// The bits of a literal that is used as a `kind`.
pub(super) fn literal(operand: &Operand, kind: Type) -> Option<u64> {
    Some(match (operand, kind.bits) {
        (&Operand::Integer(value), _) => value.cast_unsigned(),
        (&Operand::Single(bits), 64) => f64::from(f32::from_bits(bits)).to_bits(),
        (&Operand::Single(bits), _) => bits.into(),
        (&Operand::Double(bits), 32) => (f64::from_bits(bits) as f32).to_bits().into(),
        (&Operand::Double(bits), _) => bits,
        _ => return None,
    })
}

impl Globals {
    pub(super) fn new(module: &Module, memory: &mut Memory, device: usize) -> Result<Self, Fault> {
        let mut globals = Globals::default();
        let mut functions = 0..;
        let mut placed = Vec::new();
        for item in &module.items {
            let symbol = match item {
                Item::Function(function) if function.body.is_none() => continue,
                Item::Function(_) => Symbol::Function(functions.next().unwrap_or_default()),
                Item::Variable(variable) if variable.space == Space::Shared => {
                    globals.place_shared(variable)?
                }
                Item::Variable(variable) if variable.linkage.as_deref() == Some("extern") => {
                    continue;
                }
                Item::Variable(variable) => {
                    let address = memory.reserve(variable.bytes(), variable.alignment());
                    placed.push((variable, address));
                    Symbol::Fixed(Space::Global, address)
                }
            };
            globals.symbols.insert(item.name().into(), symbol);
        }
        for (variable, address) in placed {
            let region = Region::defined(globals.initial_bytes(variable)?);
            memory.insert(Allocation::new(address, Origin::Variable(device), region));
        }
        Ok(globals)
    }

    pub(super) fn place_shared(&mut self, variable: &Variable) -> Result<Symbol, Fault> {
        if variable.linkage.as_deref() == Some("extern") {
            fail!(Unknown, "dynamic shared memory, in `{variable}`");
        }
        // In the middle of its addresses, and aligned no better than it must be.
        let middle = (2 * self.shared.len() + 1) << (SHARED_BITS - 1);
        let address = (middle + variable.alignment()) as u64;
        self.shared.push((variable.bytes(), address));
        Ok(Symbol::Fixed(Space::Shared, address))
    }

    fn initial_bytes(&self, variable: &Variable) -> Result<Vec<u8>, Fault> {
        let values = match &variable.initialiser {
            Some(Operand::Vector(values)) => values,
            other => other.as_slice(),
        };
        let mut bytes = Vec::with_capacity(variable.bytes());
        for value in values {
            let Some(bits) = self.evaluate(value, variable.element) else {
                fail!(Unknown, "the value `{value}` of `{}`", variable.name);
            };
            bytes.extend(bits.to_le_bytes().iter().take(variable.element.bytes()));
        }
        bytes.resize(variable.bytes(), 0);
        Ok(bytes)
    }

    fn evaluate(&self, value: &Operand, kind: Type) -> Option<u64> {
        match value {
            Operand::Name(name) => match self.symbols.get(name)? {
                Symbol::Fixed(Space::Global, address) => Some(*address),
                Symbol::Function(index) => Some(window::CODE + *index as u64),
                _ => None,
            },
            Operand::Offset(base, offset) => {
                Some(self.evaluate(base, kind)?.wrapping_add_signed(*offset))
            }
            Operand::Applied(parts) => match &**parts {
                [Operand::Name(name), address] if name == "generic" => self.evaluate(address, kind),
                [Operand::Integer(mask), address] => self
                    .evaluate(address, kind)?
                    .checked_shr(mask.trailing_zeros()),
                _ => None,
            },
            _ => literal(value, kind),
        }
    }
}
