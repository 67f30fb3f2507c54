//! Takes a crate's bitcode, and then each of its loops, through the stages.

use crate::Error;
use crate::analyse::{self, Analysis, Model, Reduction};
use crate::captures::{self, Captures, Layout, RESULT};
use crate::generate::{Generator, Kernel};
use crate::ir::{self, Metadata};
use crate::link::{self, Rlib};
use crate::refusal::{Located, Refusal};
use crate::schedule::{Schedule, Shape};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;
use std::path::Path;

/// The loops of one crate.
pub struct Program<'c> {
    context: &'c Context,
    entries: Vec<String>,
    /// One for each entry.
    modules: Vec<Module<'c>>,
}

/// A loop that may run in parallel.
pub struct Loop {
    body: ir::Module,
    captures: Captures,
    analysis: Analysis,
}

impl<'c> Program<'c> {
    /// What rustc needs, after the crate's own arguments, to write the bitcode. Those must say whether
    /// there are `debug-assertions`, whose default follows the `opt-level`.
    pub const FLAGS: [&'static str; 5] = [
        "--emit=llvm-bc",
        "-Cno-prepopulate-passes",
        "-Ccodegen-units=1",
        // Only then are there markers of variables' lifetimes, and copies of other crates' generics.
        "-Copt-level=2",
        "-Cdebuginfo=2",
    ];

    /// Links the functions whose paths `is_entry` accepts with the standard libraries in `std_folder`.
    pub fn new(
        context: &'c Context,
        bitcode: &[u8],
        std_folder: &Path,
        is_entry: impl Fn(&str) -> bool,
    ) -> Result<Program<'c>, Error> {
        let mut module = context.parse(bitcode)?;
        let mut entries = module.definitions();
        entries.retain(|symbol| is_entry(&demangle(symbol)));
        let libraries = [
            Rlib::find(std_folder, "alloc")?,
            Rlib::find(std_folder, "core")?,
        ];
        link::flatten(context, &mut module, &entries, &libraries)?;
        Ok(Program {
            context,
            modules: link::split(module, &entries)?,
            entries,
        })
    }

    /// The entries' symbols. A generic function has one for each instance.
    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// Analyses an entry's loop. `reordered` names the float variables that a clause reduces.
    pub fn analyse(&self, entry: &str, reordered: &[&str]) -> Result<Loop, Error> {
        let position = self.entries.iter().position(|known| known == entry);
        let mut module = self.modules[position.expect("it is one of the entries")].clone();
        let mut body = read(&mut module, entry)?;
        let rest = body.rest.clone();
        let metadata = Metadata::of(&rest);
        let closure = closure(&metadata, &body);
        let closure = closure
            .ok_or_else(|| Error::Toolchain(format!("`{entry}` has no debug information")))?;
        let captures =
            captures::promote(&mut body, closure).map_err(|located| refusal(located, &body))?;
        let mut module = self.context.parse(body.to_string().as_bytes())?;
        let body = read(&mut module, entry)?;
        let analysis = analyse::analyse(&body, &captures, reordered)
            .map_err(|located| refusal(located, &body))?;
        match link::foreign_effect(&module, |name| name.starts_with(RESULT)) {
            Some(cause) => Err(refusal(cause.into(), &body)),
            None => Ok(Loop {
                body,
                captures,
                analysis,
            }),
        }
    }
}

fn read(module: &mut Module<'_>, entry: &str) -> Result<ir::Module, Error> {
    link::simplify(module)?;
    ir::Module::parse(&module.to_string(), entry)
        .ok_or_else(|| Error::Toolchain(format!("cannot read the IR of `{}`", demangle(entry))))
}

/// What the entry's parameter points to. Its type's list starts with the result's.
fn closure<'m>(metadata: &'m Metadata<'_>, body: &ir::Module) -> Option<Layout<'m>> {
    let signature = metadata.node(body.function.subprogram?)?.node("type")?;
    Layout(*signature.list("types").last()?).target()
}

fn refusal(Located(cause, location): Located, body: &ir::Module) -> Error {
    let metadata = Metadata::of(&body.rest);
    let line = location.and_then(|location| metadata.line(location));
    Error::Refused(Refusal { cause, line })
}

impl Loop {
    /// What the host reads for a call.
    pub fn captures(&self) -> &Captures {
        &self.captures
    }

    /// What the footprint decides a call by.
    pub fn model(&self) -> &Model {
        &self.analysis.model
    }

    /// The captured variables that it updates.
    pub fn reductions(&self) -> &[Reduction] {
        &self.analysis.reductions
    }

    /// How the fast kernel's threads take iterations.
    pub fn shape(&self) -> Shape {
        Schedule::fast(&self.analysis).shape
    }

    /// The kernel for a call whose whole nest is parallel, and in bounds.
    pub fn fast_kernel(&self, generator: &Generator<'_>) -> Result<Kernel, Error> {
        self.kernel(generator, &Schedule::fast(&self.analysis))
    }

    /// The kernel for any other call.
    pub fn checked_kernel(&self, generator: &Generator<'_>) -> Result<Kernel, Error> {
        self.kernel(generator, &Schedule::checked())
    }

    fn kernel(&self, generator: &Generator<'_>, schedule: &Schedule) -> Result<Kernel, Error> {
        generator.kernel(&self.body, &self.captures, &self.analysis, schedule)
    }
}
