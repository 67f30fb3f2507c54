//! The syntax tree.

use std::collections::BTreeMap;

/// A whole file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// What it is for.
    pub header: Header,
    /// Its declarations and definitions, in order.
    pub items: Vec<Item>,
    /// The source files, by the number that a [`Statement::Location`] has.
    pub files: BTreeMap<usize, String>,
}

/// The directives that open a file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Such as `7.0`.
    pub version: String,
    /// Such as `sm_70` and `debug`.
    pub target: Vec<String>,
    /// In bits.
    pub address_size: Option<usize>,
}

/// What a module declares.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A `.func` or an `.entry`.
    Function(Function),
    /// Data.
    Variable(Variable),
}

/// A function or a kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// Such as `visible` or `extern`.
    pub linkage: Option<String>,
    /// Whether it is a kernel.
    pub is_entry: bool,
    /// Its symbol.
    pub name: String,
    /// How it is called.
    pub signature: Signature,
    /// `None` in a declaration.
    pub body: Option<Vec<Statement>>,
}

/// What a function takes and gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signature {
    /// What it gives.
    pub results: Vec<Variable>,
    /// What it takes.
    pub parameters: Vec<Variable>,
    /// The directives after its parameters.
    pub attributes: Vec<Attribute>,
}

/// Such as `.noreturn` or `.maxntid 256, 1, 1`.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    /// Without its dot.
    pub name: String,
    /// Its numbers.
    pub values: Vec<usize>,
}

/// Registers, a parameter, or data in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Variable {
    /// Such as `visible` or `extern`.
    pub linkage: Option<String>,
    /// Where it is.
    pub space: Space,
    /// Its alignment, if that is not its element's.
    pub align: Option<usize>,
    /// Its type, or that of its elements.
    pub element: Type,
    /// For a parameter marked `.ptr`, the space and the alignment of what it points at.
    pub pointee: Option<(Option<Space>, Option<usize>)>,
    /// Its name.
    pub name: String,
    /// How many elements it has.
    pub extent: Extent,
    /// A value, or an [`Operand::Vector`] of them.
    pub initialiser: Option<Operand>,
}

/// What follows a variable's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    /// Nothing.
    Scalar,
    /// `[4]`, or `[]`.
    Array(Option<usize>),
    /// `%r<4>` declares `%r0` to `%r3`.
    Numbered(usize),
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are PTX's own words")]
pub enum Space {
    Register,
    Parameter,
    Local,
    Shared,
    Global,
    Constant,
}

/// Such as `.u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// What its bits mean.
    pub class: Class,
    /// Its width, which is 1 for a predicate.
    pub bits: u32,
}

/// The letter of a [`Type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are PTX's own words")]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

/// A part of a function's body.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// Code.
    Instruction(Instruction),
    /// A place to branch to.
    Label(String),
    /// A declaration, which holds to the end of its block.
    Variable(Variable),
    /// Statements in braces.
    Block(Vec<Statement>),
    /// What LLVM marks as one piece of inline assembly.
    Assembly(Vec<Statement>),
    /// The text after `//`. It is kept only in inline assembly.
    Comment(String),
    /// A `.callprototype`, with its label.
    Prototype(String, Signature),
    /// A list of `.branchtargets`, with its label.
    BranchTargets(String, Vec<String>),
    /// A `.pragma`.
    Pragma(String),
    /// The `.loc` of what follows: a file's number, a line and a column.
    Location([usize; 3]),
}

/// Such as `@%p1 add.s32 %r1, %r2, 1;`.
#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The predicate after `@`.
    pub guard: Option<Operand>,
    /// The mnemonic with all its modifiers.
    pub opcode: String,
    /// Any destination is first.
    pub operands: Vec<Operand>,
}

/// What an instruction works on, or a variable starts with.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A register, a variable, a function or a label.
    Name(String),
    /// One above `i64::MAX` wraps.
    Integer(i64),
    /// The bits of `0f3F800000`.
    Single(u32),
    /// The bits of `0d3FF0000000000000` or of `1.0`.
    Double(u64),
    /// `name+8`
    Offset(Box<Operand>, i64),
    /// `generic(name)`, or the byte `0xFF00(name)`.
    Applied(Box<[Operand; 2]>),
    /// `!%p1`
    Not(Box<Operand>),
    /// The two destinations `%r1|%p1`.
    Pair(Box<[Operand; 2]>),
    /// `[%rd1+8]`
    Address(Box<Operand>),
    /// `{%r1, %r2}`
    Vector(Vec<Operand>),
    /// The arguments or results `(param0, param1)`.
    List(Vec<Operand>),
}

impl Item {
    /// Its symbol.
    pub fn name(&self) -> &str {
        match self {
            Item::Function(function) => &function.name,
            Item::Variable(variable) => &variable.name,
        }
    }
}

impl Signature {
    /// The numbers of the attribute `name`, if it is there.
    pub fn attribute(&self, name: &str) -> Option<&[usize]> {
        let mut attributes = self.attributes.iter();
        Some(&attributes.find(|found| found.name == name)?.values)
    }
}

impl Variable {
    /// Its size in memory.
    pub fn bytes(&self) -> usize {
        let count = match (self.extent, &self.initialiser) {
            (Extent::Array(Some(count)), _) => count,
            (Extent::Array(None), Some(Operand::Vector(values))) => values.len(),
            (Extent::Array(None), _) => 0,
            (Extent::Scalar | Extent::Numbered(_), _) => 1,
        };
        count * self.element.bytes()
    }

    /// What its address is a multiple of.
    pub fn alignment(&self) -> usize {
        self.align.unwrap_or(self.element.bytes())
    }
}

impl Space {
    pub(crate) const WORDS: [(Space, &str); 6] = [
        (Space::Register, "reg"),
        (Space::Parameter, "param"),
        (Space::Local, "local"),
        (Space::Shared, "shared"),
        (Space::Global, "global"),
        (Space::Constant, "const"),
    ];

    /// The space that a word such as `shared` stands for.
    pub fn named(word: &str) -> Option<Space> {
        Some(Space::WORDS.iter().find(|(_, known)| *known == word)?.0)
    }
}

impl Type {
    /// The type that a word such as `u32` stands for.
    pub fn named(word: &str) -> Option<Type> {
        let (class, bits) = match word.as_bytes() {
            b"pred" => (Class::Predicate, "1"),
            [b'b', ..] => (Class::Bits, &word[1..]),
            [b'u', ..] => (Class::Unsigned, &word[1..]),
            [b's', ..] => (Class::Signed, &word[1..]),
            [b'f', ..] => (Class::Float, &word[1..]),
            _ => return None,
        };
        let bits = bits.parse().ok()?;
        let exists = class == Class::Predicate || matches!(bits, 8 | 16 | 32 | 64 | 128);
        exists.then_some(Type { class, bits })
    }

    /// Its size in memory.
    pub fn bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }
}

impl Instruction {
    /// The opcode up to its first dot.
    pub fn mnemonic(&self) -> &str {
        let opcode = self.opcode.as_bytes();
        let mut end = 0;
        while end < opcode.len() && opcode[end] != b'.' {
            end += 1;
        }
        &self.opcode[..end]
    }

    /// For a `call`, the function or the register that holds its address.
    pub fn callee(&self) -> Option<&str> {
        let mut operands = self.operands.iter();
        (self.mnemonic() == "call").then(|| operands.find_map(Operand::name))?
    }
}

impl Operand {
    /// Its name, if it is nothing more.
    pub fn name(&self) -> Option<&str> {
        match self {
            Operand::Name(name) => Some(name),
            _ => None,
        }
    }

    /// What an offset is added to, and that offset or zero.
    pub fn base_and_offset(&self) -> (&Operand, i64) {
        match self {
            Operand::Offset(base, offset) => (base, *offset),
            base => (base, 0),
        }
    }
}

impl Statement {
    /// The opcode and the operands, if it is an instruction without a guard.
    pub fn unguarded(&self) -> Option<(&str, &[Operand])> {
        match self {
            Statement::Instruction(Instruction {
                guard: None,
                opcode,
                operands,
            }) => Some((opcode, operands)),
            _ => None,
        }
    }
}
