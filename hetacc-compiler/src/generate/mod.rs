//! Makes a loop's code: PTX for the GPU, and assembly for the CPU.
//!
//! The loop's `iteration` comes from the host's IR, and the driver that calls it from a `shim`, which
//! rustc compiles for the target. They are linked under an `entry`, and optimised as one.

mod coarsening;
mod code;
mod cpu;
mod entry;
mod expressions;
mod gpu;
mod iteration;
mod lower;
mod meetings;
mod output;
mod pivots;
mod shadows;
mod shim;
mod steps;
mod windows;

pub(crate) use cpu::{CpuGenerator, HOOKS};
pub(crate) use gpu::{GpuGenerator, Kernel};

use crate::instance::Loop;
use crate::{Error, ir, recursion};
use hetacc_llvm::{Context, Machine, Module};
use nvptx_builder::{Builder, Crate, Digest, Library};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};

/// One thread's means of making code for one target.
struct Generator<'c> {
    context: &'c Context,
    machine: Machine,
    builder: &'c Builder,
    /// The settings of a crate that uses `hetacc-kernels`.
    shim: Crate,
    kernels: PathBuf,
    /// Stands for this compiler itself.
    identity: Digest,
}

impl<'c> Generator<'c> {
    /// Builds `hetacc-kernels`, unless it is cached.
    fn new(
        context: &'c Context,
        machine: Machine,
        builder: &'c Builder,
        identity: Digest,
    ) -> Result<Self, Error> {
        let kernels = builder.library(&kernels_crate())?;
        Ok(Generator {
            context,
            machine,
            builder,
            kernels: kernels.path.clone(),
            shim: shim_crate(kernels),
            identity,
        })
    }

    /// What `compile` makes of a shim's module and the loop's functions, from the cache if that has the same IR.
    fn cached<T: Serialize + DeserializeOwned>(
        &self,
        found: &Loop,
        shim: &shim::Shim,
        entry: &str,
        compile: impl FnOnce(Module<'c>, Module<'c>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let iterations = iterations(self.context, &self.machine, found, shim)?;
        let key = (self.builder.settings(&self.shim).and_digest(self.identity))
            .and(&shim.source)
            .and(entry)
            .and_digest(digest(&iterations));
        let cache = self.builder.compiler().cache();
        if let Some(code) = cache
            .read(key)
            .and_then(|json| serde_json::from_slice(&json).ok())
        {
            return Ok(code);
        }
        let code = compile(
            self.context
                .parse(&self.builder.bitcode(&self.shim, &shim.source)?)?,
            iterations,
        )?;
        cache.write(key, &serde_json::to_vec(&code).expect("it is plain data"))?;
        Ok(code)
    }
}

/// Stands for all that a builder brings to generated code.
pub(crate) fn settings(builder: &Builder) -> Result<Digest, Error> {
    Ok(builder.settings(&shim_crate(builder.library(&kernels_crate())?)))
}

/// The settings of `hetacc-kernels`.
fn kernels_crate() -> Crate {
    let cfgs = hetacc_kernels::CFGS
        .iter()
        .map(|cfg| format!("--cfg={cfg}"));
    Crate {
        flags: cfgs.collect(),
        ..Crate::new(
            "hetacc_kernels",
            &Path::new(hetacc_kernels::FOLDER).join("src/lib.rs"),
        )
    }
}

/// Those of a crate that uses it.
fn shim_crate(kernels: Library) -> Crate {
    Crate {
        externs: vec![("hetacc_kernels".to_owned(), kernels)],
        ..Crate::new("shim", Path::new("shim.rs"))
    }
}

/// The functions that a shim calls, with what they need of the loop's module, and nothing else.
fn iterations<'c>(
    context: &'c Context,
    machine: &Machine,
    found: &Loop,
    shim: &shim::Shim,
) -> Result<Module<'c>, Error> {
    let functions = &shim.functions;
    let definitions = String::from_iter(functions.iter().map(ir::Function::to_string));
    let rest = match found.recurses() {
        true => &recursion::checked(&found.body.rest),
        false => &found.body.rest,
    };
    let mut module = context.parse([&**rest, &shim.support, &definitions].concat().as_bytes())?;
    module.strip_debug_info();
    module.keep_only(|name| functions.iter().any(|function| function.name[1..] == *name))?;
    module.retarget(machine);
    module.force_inlining();
    Ok(module)
}

/// Stands for all that a module means. Its first lines only name it.
fn digest(module: &Module<'_>) -> Digest {
    let text = module.to_string();
    let lines = text.lines().skip_while(|line| !line.starts_with("target "));
    Digest::default().and_all(Vec::from_iter(lines))
}
