//! Reads the PTX that rustc wrote, and cuts single kernels out of it.

mod extract;
mod fast_math;
mod graph;
mod line;
mod narrowing;
mod parse;
mod remainder;
mod saturation;
mod trace;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use crate::Error;
pub use trace::Place;

/// A PTX module, split into its functions and variables.
#[derive(Debug, Default)]
pub struct Module {
    /// The `.version`, `.target` and `.address_size` lines.
    header: String,
    items: Vec<Item>,
    by_name: HashMap<String, usize>,
    /// The `.file` table, in a module with line tables.
    files: HashMap<usize, String>,
    /// The functions that have [`Defect::SignExtendedIndex`].
    distrusted: HashSet<usize>,
}

#[derive(Debug)]
struct Item {
    name: String,
    kind: Kind,
    /// A function's signature, or a variable's whole declaration.
    head: String,
    /// A function's body with its braces. Its only comments are the marks of inline assembly,
    /// and those for `fast_math`.
    body: String,
    /// The items that it calls directly, in order of appearance.
    calls: Vec<usize>,
    /// The items whose address it takes, in order of appearance.
    addresses: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Entry,
    Function,
    Variable,
    Undefined,
}

/// The `#[no_mangle]` functions that [`Module::extract`] treats specially.
#[derive(Clone, Copy, Debug)]
pub struct Roles<'a> {
    /// An exact `fn(f32, f32) -> f32` for `%`. It must not use float `%` itself.
    pub remainder_f32: &'a str,
    /// The same for `f64`.
    pub remainder_f64: &'a str,
    /// A function that only has work to do if the rest of the kernel takes some function's
    /// address, as one that formats panic messages. Otherwise its body is left out.
    pub formatter: Option<&'a str>,
}

/// One kernel with all that it needs.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// A whole module, whose only entry is named `kernel`.
    pub ptx: String,
    /// The functions and variables in it, under the names they had in the [`Module`].
    pub symbols: BTreeSet<String>,
    /// The size of the entry's parameters, with the padding between them.
    pub parameter_bytes: usize,
    /// What a thread keeps outside registers, in its deepest chain of direct calls.
    pub private_bytes: usize,
    /// Zero if the driver can size the stack. Otherwise a generous bound, which holds unless
    /// indirect calls nest more than four deep.
    pub stack_bytes: usize,
}

/// Why a kernel cannot be run.
#[derive(Clone, Debug, PartialEq)]
pub enum Defect {
    /// The module has no such entry.
    NoEntry,
    /// It reaches these symbols, which nothing defines.
    Undefined(Vec<String>),
    /// The function with this symbol calls itself, perhaps through others.
    Recursion(String),
    /// The function with this symbol holds a float `%` in a form that cannot be made exact.
    InexactRemainder(String),
    /// The function with this symbol has an index that this version of LLVM may get wrong. Compile
    /// again with [`Crate::NO_STRENGTH_REDUCTION`](crate::Crate::NO_STRENGTH_REDUCTION).
    SignExtendedIndex(String),
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Defect::NoEntry => f.write_str("the kernel is missing from the compiler's output"),
            Defect::Undefined(symbols) => {
                let names: Vec<_> = symbols.iter().map(|symbol| demangle(symbol)).collect();
                write!(f, "`{}` is not defined on the device", names.join("`, `"))
            }
            Defect::Recursion(symbol) => {
                write!(
                    f,
                    "`{}` is recursive, which could overflow the device's stack",
                    demangle(symbol)
                )
            }
            Defect::SignExtendedIndex(symbol) => {
                write!(f, "LLVM may miscompile an index in `{}`", demangle(symbol))
            }
            Defect::InexactRemainder(symbol) => {
                write!(
                    f,
                    "a float `%` in `{}` cannot be made exact on the device",
                    demangle(symbol)
                )
            }
        }
    }
}

impl Module {
    /// The names of its entries.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.items
            .iter()
            .filter(|item| item.kind == Kind::Entry)
            .map(|item| item.name.as_str())
    }

    /// Gives [`Defect::SignExtendedIndex`] to every kernel that reaches the function `name`.
    pub(crate) fn distrust(&mut self, name: &str) -> Result<(), Error> {
        let missing = || Error::Invalid(format!("the PTX lacks the function `{name}`"));
        (self.distrusted).insert(*self.by_name.get(name).ok_or_else(missing)?);
        Ok(())
    }
}

/// The Rust path of a PTX symbol.
pub fn demangle(symbol: &str) -> String {
    // LLVM's suffixes start with a dot, which PTX spells `_$_`.
    let mangled = symbol.split("_$_").next().unwrap_or(symbol);
    format!("{:#}", rustc_demangle::demangle(mangled))
}

/// Calls `visit` with the start and the text of everything that may be a symbol or a label.
fn for_each_name<'a>(text: &'a str, mut visit: impl FnMut(usize, &'a str)) {
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        let start = at;
        while at < bytes.len()
            && matches!(bytes[at], b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%' | b'.')
        {
            at += 1;
        }
        if at == start {
            at += 1;
        } else if !matches!(bytes[start], b'0'..=b'9' | b'%' | b'.') {
            visit(start, &text[start..at]);
        }
    }
}
