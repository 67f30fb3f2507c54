//! Reads the PTX that rustc wrote, and cuts single kernels out of it.

mod code;
mod context;
mod extract;
mod fast_math;
mod finish;
mod graph;
mod link;
mod names;
mod narrowing;
mod remainder;
mod saturation;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use hetacc_ptx::{Function, Header, Statement};

/// A PTX module, split into its functions and variables.
#[derive(Debug, Default)]
pub struct Module {
    header: Header,
    items: Vec<Item>,
    by_name: HashMap<String, usize>,
}

#[derive(Debug)]
struct Item {
    syntax: hetacc_ptx::Item,
    kind: Kind,
    /// The items that it calls directly, in order of appearance.
    calls: Vec<usize>,
    /// The items whose address it takes, in order of appearance.
    addresses: Vec<usize>,
    /// The size of a function's `.local` variables.
    local_bytes: usize,
    calls_indirectly: bool,
}

impl Item {
    fn name(&self) -> &str {
        self.syntax.name()
    }

    fn function(&self) -> Option<&Function> {
        match &self.syntax {
            hetacc_ptx::Item::Function(function) => Some(function),
            hetacc_ptx::Item::Variable(_) => None,
        }
    }

    /// Empty unless it defines a function.
    fn body(&self) -> &[Statement] {
        (self
            .function()
            .and_then(|function| function.body.as_deref()))
        .unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Entry,
    Function,
    Variable,
    Undefined,
}

/// The symbols that [`Module::extract`] treats specially.
#[derive(Clone, Copy, Debug)]
pub struct Roles<'a> {
    /// An exact `fn(f32, f32) -> f32` for `%`. It must not use float `%` itself.
    pub remainder_f32: &'a str,
    /// The same for `f64`.
    pub remainder_f64: &'a str,
    /// A function that only has work to do if the rest of the kernel takes some function's
    /// address, as one that formats panic messages. Otherwise its body is left out.
    pub formatter: Option<&'a str>,
    /// The shared array in which inline assembly keeps 64-bit fields that only a panic reads. All
    /// assembly that uses it, or declares a name that starts so, is left out unless some loads from it.
    pub context: &'a str,
    /// A function that ends a thread which has used more than so many bytes of its stack. One that calls it may recurse.
    pub stack_check: Option<(&'a str, usize)>,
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
    /// Whether it reads its [`Roles::context`].
    pub can_panic: bool,
    /// The largest integer that inline assembly moves to each register whose name has no `%`.
    pub constants: BTreeMap<String, i64>,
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

/// The Rust path of a PTX symbol.
pub fn demangle(symbol: &str) -> String {
    // LLVM's suffixes start with a dot, which PTX spells `_$_`.
    let mangled = symbol.split("_$_").next().unwrap_or(symbol);
    format!("{:#}", rustc_demangle::demangle(mangled))
}
