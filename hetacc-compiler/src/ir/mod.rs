//! One function of LLVM IR, read from its text.
//!
//! Each instruction keeps its text, so any function can be printed again, and has an [`Op`] that says
//! as much about it as the analysis needs.
//!
//! Invariant: an instruction that is not understood is [`Op::Unknown`], and never a near miss.

mod metadata;
mod parse;
mod print;
mod tokens;
mod types;

pub(crate) use metadata::{Metadata, Node};
pub(crate) use types::Type;

use std::collections::{HashMap, HashSet};

/// A position in [`Function::blocks`].
pub(crate) type BlockId = usize;

/// A module's text, around the one function that is read.
#[derive(Clone, Debug)]
pub(crate) struct Module {
    pub(crate) function: Function,
    /// All other lines.
    pub(crate) rest: String,
    /// The variables that are defined here and cannot change, and all functions.
    pub(crate) constants: HashSet<String>,
}

/// A function that returns nothing. Names keep their sigils and quotes.
#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) parameters: Vec<Parameter>,
    /// The first is the entry.
    pub(crate) blocks: Vec<Block>,
    /// Its `DISubprogram`.
    pub(crate) subprogram: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    /// Its type and attributes.
    pub(crate) declaration: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) label: String,
    /// The last is the terminator.
    pub(crate) instructions: Vec<Instruction>,
    /// In the order that the terminator names them.
    pub(crate) successors: Vec<BlockId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub(crate) result: Option<String>,
    pub(crate) op: Op,
    /// Without the result, and without metadata.
    pub(crate) text: String,
    /// The locals and globals that it mentions.
    pub(crate) mentions: Vec<String>,
    /// Its `DILocation`.
    pub(crate) location: Option<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Local(String),
    /// Signed, as LLVM prints it. `true` is -1.
    Int(i128),
    Null,
    /// `undef` or `poison`.
    Undefined,
    /// Any other constant, as text.
    Constant(String),
}

/// A number of bytes that `getelementptr` adds: `index`, sign-extended, times `scale`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Offset {
    pub(crate) ty: Type,
    pub(crate) index: Value,
    pub(crate) scale: i128,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Op {
    /// An `or disjoint` is an `add`.
    Binary {
        opcode: String,
        ty: Type,
        left: Value,
        right: Value,
        is_exact: bool,
    },
    /// `icmp`
    Compare {
        predicate: String,
        ty: Type,
        left: Value,
        right: Value,
    },
    /// A conversion, or `freeze`.
    Cast {
        opcode: String,
        from: Type,
        value: Value,
        to: Type,
    },
    Select {
        ty: Type,
        condition: Value,
        then: Value,
        otherwise: Value,
    },
    Phi {
        ty: Type,
        incoming: Vec<(Value, BlockId)>,
    },
    /// `extractvalue`, with one index.
    Extract {
        aggregate: Value,
        index: i128,
    },
    /// `getelementptr`
    Address {
        base: Value,
        offsets: Vec<Offset>,
    },
    Alloca(Type),
    /// Neither atomic nor volatile.
    Load {
        ty: Type,
        address: Value,
        align: u64,
    },
    /// Neither atomic nor volatile.
    Store {
        ty: Type,
        value: Value,
        address: Value,
        align: u64,
    },
    /// Of a function that is named, here without its sigil and quotes.
    Call {
        callee: String,
        arguments: Vec<(Type, Value)>,
    },
    /// Any other computation that touches no memory.
    Pure,
    /// To the first successor if it holds, and else to the second.
    Branch {
        condition: Value,
    },
    /// Any other `br`, or a `switch`.
    Jump,
    Return,
    Unreachable,
    Unknown,
}

/// Where an instruction is in its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub(crate) block: BlockId,
    pub(crate) position: usize,
}

/// Changes to a function. They are gathered first, so that every site keeps its meaning meanwhile.
#[derive(Default)]
pub(crate) struct Edits {
    /// What goes before the entry's instructions.
    pub(crate) prologue: Vec<Instruction>,
    /// What takes the place of the instruction at each site.
    pub(crate) replacements: HashMap<Site, Vec<Instruction>>,
}

impl Value {
    pub(crate) fn local(&self) -> Option<&str> {
        match self {
            Value::Local(name) => Some(name),
            _ => None,
        }
    }
}

impl Instruction {
    /// One that is only to be printed.
    pub(crate) fn written(result: Option<&str>, text: String) -> Instruction {
        Instruction {
            result: result.map(str::to_owned),
            op: Op::Unknown,
            text,
            mentions: Vec::new(),
            location: None,
        }
    }

    /// Whether it is an `llvm.assume` with an operand bundle, such as of an alignment.
    pub(crate) fn assumes_of_a_pointer(&self) -> bool {
        matches!(&self.op, Op::Call { callee, .. } if callee == "llvm.assume")
            && self.text.ends_with(']')
    }

    /// Changes a name in its text.
    pub(crate) fn rename(&mut self, old: &str, new: &str) {
        let words = tokens::tokens(&self.text).into_iter();
        self.text =
            Vec::from_iter(words.map(|word| if word == old { new } else { word })).join(" ");
    }
}

impl Function {
    pub(crate) fn instructions(&self) -> impl Iterator<Item = (Site, &Instruction)> {
        (0..self.blocks.len()).flat_map(|block| self.instructions_in(block))
    }

    pub(crate) fn instructions_in(
        &self,
        block: BlockId,
    ) -> impl Iterator<Item = (Site, &Instruction)> {
        let instructions = self.blocks[block].instructions.iter().enumerate();
        instructions.map(move |(position, instruction)| (Site { block, position }, instruction))
    }

    pub(crate) fn terminator(&self, block: BlockId) -> Site {
        let position = self.blocks[block].instructions.len() - 1;
        Site { block, position }
    }

    /// Where each result is computed.
    pub(crate) fn definitions(&self) -> HashMap<&str, Site> {
        self.instructions()
            .filter_map(|(site, instruction)| Some((instruction.result.as_deref()?, site)))
            .collect()
    }

    /// The function is then only fit to be printed.
    pub(crate) fn apply(&mut self, mut edits: Edits) {
        for (block, Block { instructions, .. }) in self.blocks.iter_mut().enumerate() {
            let old = std::mem::take(instructions).into_iter().enumerate();
            instructions.extend(old.flat_map(|(position, old)| {
                match edits.replacements.remove(&Site { block, position }) {
                    Some(new) => new,
                    None => vec![old],
                }
            }));
        }
        self.blocks[0].instructions.splice(..0, edits.prologue);
    }
}

impl std::ops::Index<Site> for Function {
    type Output = Instruction;

    fn index(&self, site: Site) -> &Instruction {
        &self.blocks[site.block].instructions[site.position]
    }
}
