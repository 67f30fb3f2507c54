//! LLVM's types and their sizes, on a host with 64-bit pointers and natural alignment.

use super::tokens::{bracketed, items};
use std::collections::HashMap;
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Int(u32),
    Float(u32),
    Pointer,
    Vector(u64, Box<Type>),
    Array(u64, Box<Type>),
    Struct { fields: Vec<Type>, is_packed: bool },
}

/// The definitions of a module's named types.
pub(super) type Named<'a> = HashMap<&'a str, Vec<&'a str>>;

impl Type {
    /// The type that `tokens` start with, and what follows it.
    pub(super) fn parse<'t, 'a>(
        tokens: &'t [&'a str],
        named: &Named<'_>,
    ) -> Option<(Type, &'t [&'a str])> {
        let whole = |tokens: &[&str]| Some(Type::parse(tokens, named)?.0);
        let fields = |tokens: &[&str], is_packed| {
            let fields = items(tokens)
                .into_iter()
                .map(whole)
                .collect::<Option<_>>()?;
            Some(Type::Struct { fields, is_packed })
        };
        let (&first, rest) = tokens.split_first()?;
        if ["[", "<", "{"].contains(&first) {
            let (inside, rest) = bracketed(tokens)?;
            let ty = match (first, inside) {
                ("{", _) => fields(inside, false)?,
                ("<", ["{", inside @ .., "}"]) => fields(inside, true)?,
                ("<", [count, "x", element @ ..]) => {
                    Type::Vector(count.parse().ok()?, Box::new(whole(element)?))
                }
                ("[", [count, "x", element @ ..]) => {
                    Type::Array(count.parse().ok()?, Box::new(whole(element)?))
                }
                _ => return None,
            };
            return Some((ty, rest));
        }
        let ty = match first {
            "ptr" if rest.first() != Some(&"addrspace") => Type::Pointer,
            "half" => Type::Float(16),
            "float" => Type::Float(32),
            "double" => Type::Float(64),
            _ if first.starts_with('%') => whole(named.get(first)?)?,
            _ => Type::Int(first.strip_prefix('i')?.parse().ok()?),
        };
        Some((ty, rest))
    }

    /// The bytes that a load or a store touches.
    pub(crate) fn bytes(&self) -> u64 {
        match self {
            Type::Int(bits) | Type::Float(bits) => u64::from(bits.div_ceil(8)),
            Type::Pointer => 8,
            Type::Vector(count, element) => match **element {
                Type::Int(bits) => (count * u64::from(bits)).div_ceil(8),
                _ => count * element.bytes(),
            },
            Type::Array(count, element) => count * element.stride(),
            Type::Struct { fields, .. } => {
                self.offset_of(fields.len()).next_multiple_of(self.align())
            }
        }
    }

    /// The distance between two in an array.
    pub(crate) fn stride(&self) -> u64 {
        self.bytes().next_multiple_of(self.align())
    }

    fn align(&self) -> u64 {
        match self {
            Type::Array(_, element) => element.align(),
            Type::Struct {
                is_packed: true, ..
            } => 1,
            Type::Struct { fields, .. } => fields.iter().map(Type::align).max().unwrap_or(1),
            Type::Vector(..) => self.bytes().next_power_of_two(),
            _ => self.bytes().next_power_of_two().min(16),
        }
    }

    /// Where a struct's field starts, or where the last one ends.
    pub(super) fn offset_of(&self, field: usize) -> u64 {
        let Type::Struct { fields, is_packed } = self else {
            return 0;
        };
        let aligned = |offset: u64, ty: &Type| match is_packed {
            true => offset,
            false => offset.next_multiple_of(ty.align()),
        };
        let end = (fields.iter().take(field)).fold(0, |end, ty| aligned(end, ty) + ty.stride());
        fields.get(field).map_or(end, |ty| aligned(end, ty))
    }

    /// The width of an integer or a pointer.
    pub(crate) fn integer_bits(&self) -> Option<u32> {
        match self {
            Type::Int(bits) => Some(*bits),
            Type::Pointer => Some(64),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Int(bits) => write!(formatter, "i{bits}"),
            Type::Float(16) => formatter.write_str("half"),
            Type::Float(32) => formatter.write_str("float"),
            Type::Float(_) => formatter.write_str("double"),
            Type::Pointer => formatter.write_str("ptr"),
            Type::Vector(count, element) => write!(formatter, "<{count} x {element}>"),
            Type::Array(count, element) => write!(formatter, "[{count} x {element}]"),
            Type::Struct { fields, is_packed } => {
                let fields = Vec::from_iter(fields.iter().map(Type::to_string)).join(", ");
                match is_packed {
                    true => write!(formatter, "<{{ {fields} }}>"),
                    false => write!(formatter, "{{ {fields} }}"),
                }
            }
        }
    }
}
