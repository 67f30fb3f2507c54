//! What each instruction computes, for all lanes of a warp at once.
//!
//! A register is 64 bits in every lane. Those above its declared width mean nothing, so each
//! operation ignores them in its sources, and need not clear them in its result. Operations are
//! total: they also run in lanes that are inactive.

mod convert;
mod float;
mod integer;

use hetacc_ptx::{Class, Type};

pub(crate) use integer::{carry, extension};

pub(crate) const WARP: usize = 32;

/// One register of a warp.
pub(crate) type Lanes = [u64; WARP];

/// The numbers of the lanes in a mask.
pub(crate) fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

type Function = dyn Fn([&Lanes; 4]) -> Lanes + Send + Sync;

/// A function of up to four registers.
pub(crate) struct Operation {
    pub(crate) arity: usize,
    function: Box<Function>,
}

impl Operation {
    pub(crate) fn new<const N: usize>(
        each: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
    ) -> Operation {
        let function = move |sources: [&Lanes; 4]| {
            let each = each;
            let mut result = [0; WARP];
            for (lane, result) in result.iter_mut().enumerate() {
                *result = each(std::array::from_fn(|source| sources[source][lane]));
            }
            result
        };
        Operation {
            arity: N,
            function: Box::new(function),
        }
    }

    pub(crate) fn apply(&self, sources: [&Lanes; 4]) -> Lanes {
        (self.function)(sources)
    }

    /// That of an instruction with one destination and no other effect.
    pub(crate) fn find(mnemonic: &str, modifiers: &[&str], types: &[Type]) -> Option<Operation> {
        match (mnemonic, modifiers, types) {
            ("mov", [], [_]) => Some(Operation::new(|[a]| a)),
            ("selp", [], [_]) => Some(Operation::new(|[a, b, p]| if p & 1 != 0 { a } else { b })),
            ("cvt", _, &[to, from]) => convert::find(modifiers, to, from),
            (_, _, &[kind]) if kind.class == Class::Float => {
                float::find(mnemonic, modifiers, kind.bits)
            }
            (_, _, &[kind]) if kind.bits <= 64 => integer::find(mnemonic, modifiers, kind),
            _ => None,
        }
    }
}

/// The new value of a word in memory, from its old one and an atomic instruction's two operands.
/// The flag says that the word is in global memory.
pub(crate) type Update = Box<dyn Fn([u64; 3], bool) -> u64 + Send + Sync>;

pub(crate) fn find_update(name: &str, kind: Type) -> Option<Update> {
    match (name, kind.class, kind.bits) {
        ("add", Class::Float, 32 | 64) => Some(float::atomic_sum(kind.bits)),
        (_, Class::Float, _) => None,
        (_, _, 32 | 64) => integer::find_update(name, kind),
        _ => None,
    }
}
