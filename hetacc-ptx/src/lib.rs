//! Reads PTX into a syntax tree, and prints the tree as PTX.
//!
//! `text.parse::<Module>()` reads what LLVM prints, with any inline assembly in it. `Display` gives
//! text that means the same, less the sections of debug information. Opcodes are not checked, and
//! names are not resolved: that is for the code that rewrites or runs the tree.

mod parse;
mod print;
mod scanner;
mod syntax;
mod visit;

pub use parse::statements;
pub use scanner::Error;
pub use syntax::{
    Attribute, Class, Extent, Function, Header, Instruction, Item, Module, Operand, Signature,
    Space, Statement, Type, Variable,
};
pub use visit::{for_each_instruction, for_each_statement};
