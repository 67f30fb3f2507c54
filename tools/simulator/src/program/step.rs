//! Instructions, with their opcodes understood and their names resolved.

use std::ops::Range;

use hetacc_ptx::{Space, Type};

use crate::arithmetic::{Operation, Update};
use crate::memory::Strength;

/// A register of the running function.
pub(crate) type Register = u32;

/// Holds the local address of the function's frame.
pub(crate) const FRAME: Register = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Register(Register),
    /// An index into the function's constants.
    Constant(u32),
}

/// An operand in brackets.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    /// `None` for a generic one.
    pub(crate) space: Option<Space>,
    pub(crate) base: Source,
    pub(crate) offset: i64,
}

/// What loads, stores and atomic updates have in common.
pub(crate) struct Access {
    pub(crate) address: Address,
    pub(crate) element: Type,
    pub(crate) strength: Strength,
    pub(crate) is_coherent: bool,
    /// Whether the thread learns what was there.
    pub(crate) observes: bool,
}

/// A special register, with the dimension that it is for.
#[derive(Clone, Copy)]
pub(crate) enum Special {
    Thread(usize),
    Threads(usize),
    Block(usize),
    Blocks(usize),
    Lane,
}

/// An instruction at which lanes of a warp wait for each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exchange {
    Synchronise,
    Ballot,
    All,
    Any,
    Index,
    Butterfly,
    Up,
    Down,
}

pub(crate) enum Callee {
    Direct(usize),
    Indirect(Source),
}

/// A branch's target is a label's number while a function is decoded, and then a step's.
pub(crate) enum Step {
    Compute {
        operation: Operation,
        sources: [Source; 4],
        to: Register,
    },
    Special(Special, Register),
    Load(Access, Vec<Register>),
    Store(Access, Vec<Source>),
    Update {
        access: Access,
        update: Update,
        operands: [Source; 2],
        to: Option<Register>,
    },
    Fence,
    Barrier,
    Exchange {
        kind: Exchange,
        members: Source,
        /// The value, the lane, and the bounds of a segment of the warp.
        sources: [Source; 3],
        to: Register,
    },
    /// Its arguments and results are parts of the caller's frame.
    Call {
        callee: Callee,
        arguments: Vec<Range<usize>>,
        results: Vec<Range<usize>>,
    },
    Jump(usize),
    /// The target where the predicate is false, and where it is true.
    Branch(Source, [usize; 2]),
    Switch(Source, Vec<usize>),
    Return,
    Exit,
    Trap,
}

impl Step {
    /// Where it may go next, if it ends a basic block.
    pub(super) fn targets(&mut self) -> Option<&mut [usize]> {
        match self {
            Step::Jump(target) => Some(std::slice::from_mut(target)),
            Step::Branch(_, targets) => Some(targets),
            Step::Switch(_, targets) => Some(targets),
            Step::Return | Step::Exit | Step::Trap => Some(&mut []),
            _ => None,
        }
    }

    /// The registers that it reads, and those that it then writes.
    pub(super) fn registers(&mut self) -> (Vec<&mut Register>, Vec<&mut Register>) {
        let (sources, written): (Vec<&mut Source>, Vec<&mut Register>) = match self {
            Step::Compute { sources, to, .. } => (sources.iter_mut().collect(), vec![to]),
            Step::Special(_, to) => (vec![], vec![to]),
            Step::Load(access, to) => (vec![&mut access.address.base], to.iter_mut().collect()),
            Step::Store(access, values) => {
                let base = [&mut access.address.base];
                (values.iter_mut().chain(base).collect(), vec![])
            }
            Step::Update {
                access,
                operands: [first, second],
                to,
                ..
            } => (
                vec![&mut access.address.base, first, second],
                to.iter_mut().collect(),
            ),
            Step::Exchange {
                members,
                sources,
                to,
                ..
            } => (sources.iter_mut().chain([members]).collect(), vec![to]),
            Step::Call {
                callee: Callee::Indirect(source),
                ..
            }
            | Step::Branch(source, _)
            | Step::Switch(source, _) => (vec![source], vec![]),
            _ => (vec![], vec![]),
        };
        let read = sources.into_iter().filter_map(|source| match source {
            Source::Register(register) => Some(register),
            Source::Constant(_) => None,
        });
        (read.collect(), written)
    }
}
