//! Compiles `loops.rs` the way that a build would.

use crate::launch::{Code, Compiled};
use hetacc_compiler::{Error, Generator, Kernel, Loop, Program};
use hetacc_llvm::Context;
use nvptx_builder::ptx::demangle;
use nvptx_builder::{Builder, Compiler};
use std::fs;
use std::path::Path;

/// The loops of the file, with or without overflow checks.
pub(crate) struct Build {
    program: Program<'static>,
    generator: Generator<'static>,
}

impl Build {
    pub(crate) fn new(overflow_checks: bool) -> Build {
        let compiler = Compiler::of_environment().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mut rustc = compiler.command();
        rustc
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/compiled/loops.rs"
            ))
            .args([
                "--edition=2024",
                "--crate-type=lib",
                "--cap-lints=allow",
                "-Clink-dead-code",
            ])
            // It puts the generic arguments into an entry's name.
            .arg("-Csymbol-mangling-version=v0")
            .arg(format!("-Coverflow-checks={overflow_checks}"))
            .args(Program::FLAGS)
            .current_dir(folder.path());
        compiler.run("loops", &mut rustc).unwrap();
        let bitcode = fs::read(folder.path().join("loops.bc")).unwrap();
        let context = Box::leak(Box::new(Context::new(compiler.sysroot()).unwrap()));
        let std = compiler.query(&["--print=target-libdir"]).unwrap();
        let is_entry = |path: &str| path.starts_with("loops::entry::<");
        Build {
            program: Program::new(context, &bitcode, Path::new(std.trim()), is_entry).unwrap(),
            generator: Generator::new(context, Builder::new(compiler, None).unwrap()).unwrap(),
        }
    }

    /// The loop that the function `name` runs. Only a `total` has a clause.
    pub(crate) fn analyse(&self, name: &str) -> Result<Loop, Error> {
        let mut entries = self.program.entries().iter();
        let entry = entries.find(|entry| demangle(entry).contains(&format!("::{name}::")));
        self.program.analyse(entry.expect(name), &["total"])
    }

    pub(crate) fn compile(&self, name: &str) -> Compiled {
        let found = self.analyse(name).expect(name);
        let code = |kernel: Result<Kernel, Error>| {
            let Kernel { shape, code } = kernel.expect(name);
            Code {
                shape,
                ptx: code.ptx,
                can_panic: code.can_panic,
                stack_bytes: code.stack_bytes,
            }
        };
        let inputs = found.captures().inputs.iter();
        Compiled {
            inputs: inputs
                .map(|input| (input.source.clone(), input.integer))
                .collect(),
            arrays: found.captures().arrays.clone(),
            reductions: found.reductions().to_vec(),
            model: found.model().clone(),
            fast: code(found.fast_kernel(&self.generator)),
            checked: code(found.checked_kernel(&self.generator)),
        }
    }
}
