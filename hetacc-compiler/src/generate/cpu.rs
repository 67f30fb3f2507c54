//! Makes a loop's code for the CPU, as assembly that the crate includes.
//!
//! Threads cannot call the user's closure: each would hold a `&mut` to the same grid, even while they
//! touch different elements. Code from the analysed IR has only the loads and stores that the footprint
//! has seen, so it cannot race, and it is optimised in a debug build too.
//!
//! Invariant: the assembly names nothing outside itself but the C library's functions, the compiler's
//! built-in ones and the runtime's [`HOOKS`]. Link-time optimisation may rename any other symbol.

use super::lower::TOUCHED;
use super::shim::{self, CODE, PASSES};
use super::{Generator, entry};
use crate::Error;
use crate::instance::Loop;
use crate::link::{self, PANIC_HANDLER, Rlib};
use crate::symbols::{BOUNDS_PANIC, CHECK_STACK, MARK_STACK, PRINTED, STOP};
use hetacc_llvm::{Context, Machine, Module};
use nvptx_builder::ptx::demangle;
use nvptx_builder::{Builder, Digest};
use std::cell::OnceCell;

/// The runtime's functions that the code may call, each with its name in IR.
pub(crate) const HOOKS: [(&str, &str); 8] = [
    ("printed", PRINTED[0]),
    ("eprinted", PRINTED[1]),
    ("mark_stack", MARK_STACK),
    ("check_stack", CHECK_STACK),
    ("stopped", STOP),
    ("panicked", PANICKED),
    ("out_of_bounds", BOUNDS_PANIC),
    ("touched", TOUCHED),
];
const PANICKED: &str = "hetacc_panicked";
/// What the runtime asks the processor for before it runs the fast code.
const WIDE: &str = "+avx2,+fma";
/// Starts each symbol and label until the loop's own prefix takes its place.
const PREFIX: &str = "HETACC_PREFIX";

/// One thread's means of making such code.
pub(crate) struct CpuGenerator<'c> {
    generator: Generator<'c>,
    /// They are read only if a loop's code is not cached.
    libraries: OnceCell<[Rlib; 2]>,
}

impl<'c> CpuGenerator<'c> {
    /// `builder` is for the host.
    pub(crate) fn new(
        context: &'c Context,
        builder: &'c Builder,
        identity: Digest,
    ) -> Result<Self, Error> {
        let machine = Machine::cpu(context, builder.compiler().version_field("host"))?;
        Ok(CpuGenerator {
            generator: Generator::new(context, machine, builder, identity)?,
            libraries: OnceCell::new(),
        })
    }

    /// A template for `global_asm!`, with an operand for each hook. It defines the symbol `name`.
    pub(crate) fn assembly(&self, found: &Loop, name: &str) -> Result<String, Error> {
        let shim = shim::for_cpu(found);
        let entries = String::from_iter(
            PASSES
                .into_iter()
                .zip([WIDE, ""])
                .map(|(pass, features)| entry::run_part(found, pass, features)),
        );
        let entries = entries + &entry::declarations(found, "ptr");
        let template = self
            .generator
            .cached(found, &shim, &entries, |shim, iterations| {
                Ok(template(&self.compile(shim, iterations, &entries)?))
            })?;
        Ok(template.replace(PREFIX, name))
    }

    fn libraries(&self) -> Result<&[Rlib; 2], Error> {
        if let Some(libraries) = self.libraries.get() {
            return Ok(libraries);
        }
        let libraries = [
            Rlib::read(&self.generator.kernels)?,
            Rlib::find(&self.generator.builder.library_folder(), "core")?,
        ];
        Ok(self.libraries.get_or_init(|| libraries))
    }

    fn compile(
        &self,
        mut module: Module<'c>,
        iterations: Module<'c>,
        entries: &str,
    ) -> Result<String, Error> {
        module.remove_unwinding()?;
        module.force_inlining();
        module.link(iterations)?;
        // These alone keep the features that they ask of the processor.
        module.link(self.generator.context.parse(entries.as_bytes())?)?;
        let is_kept = |name: &str| name == CODE;
        module.keep_only(is_kept)?;
        // Most of the driver's checks go here, and need not be linked.
        module.optimise(
            &self.generator.machine,
            "always-inline,function(sroa,early-cse,simplifycfg),globaldce",
        )?;
        for library in self.libraries()? {
            library.link_into(&mut module)?;
        }
        link::name_bounds_panic(&mut module);
        module.keep_only(is_kept)?;
        module.remove_unwinding()?;
        module.optimise(&self.generator.machine, "default<O3>")?;
        module.allow_unwinding();
        let lacking = module.declarations();
        let is_rusts = |name: &&String| name.starts_with("_R") || name.starts_with("_ZN");
        if let Some(name) = lacking
            .iter()
            .filter(is_rusts)
            .map(|it| demangle(it))
            .find(|it| it != PANIC_HANDLER)
        {
            return Err(Error::Toolchain(format!(
                "a loop's code for the CPU lacks `{name}`"
            )));
        }
        let mut count = 0;
        module.rename(|name| match name {
            CODE => Some(PREFIX.to_owned()),
            _ if lacking.iter().filter(is_rusts).any(|it| it == name) => Some(PANICKED.to_owned()),
            _ if name.starts_with("llvm.") || lacking.iter().any(|it| it == name) => None,
            _ => {
                count += 1;
                Some(format!("{PREFIX}_{count}"))
            }
        });
        Ok(module.into_assembly(&self.generator.machine)?)
    }
}

/// Several loops' assembly may end up in one file, so no two may share a label.
fn template(assembly: &str) -> String {
    let mut template = String::from(".pushsection .text\n");
    for line in assembly.lines() {
        let line = line.replace('{', "{{").replace('}', "}}");
        match line.split_whitespace().next() {
            None | Some(".file" | ".ident" | ".att_syntax") => continue,
            Some(".ascii" | ".asciz") => template += &line,
            Some(_) => {
                let line = line.replace(".L", &format!(".L{PREFIX}"));
                template += &HOOKS.iter().fold(line, |line, (hook, symbol)| {
                    line.replace(symbol, &format!("{{{hook}}}"))
                });
            }
        }
        template.push('\n');
    }
    let unused = String::from_iter(HOOKS.map(|(hook, _)| format!(" {{{hook}}}")));
    template + &format!(".hidden {PREFIX}\n.popsection\n#{unused}\n")
}
