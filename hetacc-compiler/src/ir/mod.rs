//! One function of LLVM IR, read from its text.
//!
//! Each instruction keeps its text, so any function can be printed again, and has an [`Op`] that says
//! as much about it as the analysis needs.
//!
//! Invariant: an instruction that is not understood is [`Op::Unknown`], and never a near miss.

mod code;
mod edit;
mod metadata;
mod parse;
mod print;
mod source;
mod tokens;
mod types;

pub(crate) use code::{Code, alignment};
pub(crate) use edit::Edits;
pub(crate) use metadata::{Metadata, Node};
pub(crate) use parse::node_of;
pub(crate) use source::Source;
pub(crate) use types::Type;

use hetacc_footprint::Relation;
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
    /// The other functions that are defined here, without their sigils and quotes.
    pub(crate) helpers: HashSet<String>,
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
    /// That of its result, if it is known.
    pub(crate) ty: Option<Type>,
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
    /// `fcmp`
    FloatCompare {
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
            ty: None,
            text,
            mentions: Vec::new(),
            location: None,
        }
    }

    /// The function that it calls, if it has a name, and the arguments.
    pub(crate) fn call(&self) -> Option<(&str, &[(Type, Value)])> {
        match &self.op {
            Op::Call { callee, arguments } => Some((callee, arguments)),
            _ => None,
        }
    }

    /// Whether it calls a function whose name starts so.
    pub(crate) fn calls(&self, prefix: &str) -> bool {
        self.call()
            .is_some_and(|(callee, _)| callee.starts_with(prefix))
    }

    /// Whether it is an `llvm.assume` with an operand bundle, such as of an alignment.
    pub(crate) fn assumes_of_a_pointer(&self) -> bool {
        matches!(&self.op, Op::Call { callee, .. } if callee == "llvm.assume")
            && self.text.ends_with(']')
    }

    /// The same, without the flags by which its result may be poison.
    pub(crate) fn without_promises(&self) -> Instruction {
        let words = tokens::tokens(&self.text).into_iter();
        let text = Vec::from_iter(words.filter(|word| !parse::FLAGS.contains(word))).join(" ");
        Instruction {
            text,
            ..self.clone()
        }
    }

    /// Its text, with each constant address in this global replaced by what `name` makes of its offset.
    pub(crate) fn with_addresses_in(
        &self,
        global: &str,
        mut name: impl FnMut(i128) -> String,
    ) -> String {
        let words = tokens::tokens(&self.text);
        let mut text = Vec::new();
        let mut rest = &words[..];
        while let [first, after @ ..] = rest {
            let flags = after
                .iter()
                .take_while(|word| parse::FLAGS.contains(word))
                .count();
            rest = match (*first, tokens::bracketed(&after[flags..])) {
                ("getelementptr", Some((inside, after))) if rest[1 + flags] == "(" => {
                    match inside {
                        ["i8", ",", "ptr", base, ",", "i64", offset]
                            if *base == global
                                && let Ok(offset) = offset.parse() =>
                        {
                            text.push(name(offset))
                        }
                        _ => text.push(rest[..rest.len() - after.len()].join(" ")),
                    }
                    after
                }
                _ => {
                    text.push(if *first == global {
                        name(0)
                    } else {
                        (*first).to_owned()
                    });
                    after
                }
            };
        }
        text.join(" ")
    }

    /// The locals in its text, in order.
    pub(crate) fn locals(&self) -> Vec<&str> {
        tokens::tokens(&self.text)
            .into_iter()
            .filter(|word| word.starts_with('%'))
            .collect()
    }

    /// Its words, without its flags and with one name for all locals.
    pub(crate) fn shape(&self) -> Vec<&str> {
        let words = tokens::tokens(&self.text)
            .into_iter()
            .filter(|word| !parse::FLAGS.contains(word));
        words
            .map(|word| if word.starts_with('%') { "%" } else { word })
            .collect()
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

    /// The first instruction of a block that is no `phi`.
    pub(crate) fn after_phis(&self, block: BlockId) -> Site {
        let mut others = self
            .instructions_in(block)
            .filter(|(_, it)| !matches!(it.op, Op::Phi { .. }));
        others.next().expect("a block has a terminator").0
    }

    /// Where each result is computed.
    pub(crate) fn definitions(&self) -> HashMap<&str, Site> {
        self.instructions()
            .filter_map(|(site, instruction)| Some((instruction.result.as_deref()?, site)))
            .collect()
    }

    /// What its block stores one word after the place of the store at `site`, as the second half of a wide pointer.
    pub(crate) fn stored_after(&self, site: Site) -> Option<&Value> {
        let definitions = self.definitions();
        let place = |store: Site| {
            let Op::Store { address, value, .. } = &self[store].op else {
                return None;
            };
            let mut address = address;
            let mut offset = 0;
            while let Some(Op::Address { base, offsets }) = definitions
                .get(address.local()?)
                .map(|&site| &self[site].op)
            {
                let constant = |it: &Offset| {
                    if let Value::Int(index) = it.index {
                        index * it.scale
                    } else {
                        0
                    }
                };
                (address, offset) = (base, offset + offsets.iter().map(constant).sum::<i128>());
            }
            Some(((address, offset), value))
        };
        let ((base, offset), _) = place(site)?;
        let mut stores = self
            .instructions_in(site.block)
            .filter_map(|(store, _)| place(store));
        stores
            .find(|(at, _)| *at == (base, offset + 8))
            .map(|(_, value)| value)
    }

    /// The terminator that goes straight to this block.
    pub(crate) fn jump(&self, to: BlockId) -> Instruction {
        Instruction::written(None, format!("br label {}", self.blocks[to].label))
    }

    /// A block's condition, and its value on the way to the one successor that `is_chosen`.
    pub(crate) fn condition(
        &self,
        block: BlockId,
        is_chosen: impl Fn(BlockId) -> bool,
    ) -> Option<(&Value, bool)> {
        let Op::Branch { condition } = &self[self.terminator(block)].op else {
            return None;
        };
        let successors = &self.blocks[block].successors;
        let holds = is_chosen(successors[0]);
        (holds != is_chosen(successors[1])).then_some((condition, holds))
    }
}

impl std::ops::Index<Site> for Function {
    type Output = Instruction;

    fn index(&self, site: Site) -> &Instruction {
        &self.blocks[site.block].instructions[site.position]
    }
}

/// What an `icmp` says when it `holds` or fails, whether that is signed, and of which operands.
pub(crate) fn relation<T>(
    predicate: &str,
    holds: bool,
    [left, right]: [T; 2],
) -> Option<(Relation, bool, [T; 2])> {
    let (relation, operands) = match (predicate.trim_start_matches(['s', 'u']), holds) {
        ("eq", true) | ("ne", false) => (Relation::Equal, [left, right]),
        ("ne", true) | ("eq", false) => (Relation::NotEqual, [left, right]),
        ("lt", true) | ("ge", false) => (Relation::Less, [left, right]),
        ("le", true) | ("gt", false) => (Relation::LessOrEqual, [left, right]),
        ("gt", true) | ("le", false) => (Relation::Less, [right, left]),
        ("ge", true) | ("lt", false) => (Relation::LessOrEqual, [right, left]),
        _ => return None,
    };
    Some((relation, predicate.starts_with('s'), operands))
}
