//! Makes a loop's code: PTX for the GPU, and assembly for the CPU.
//!
//! The loop's `iteration` comes from the host's IR, and the driver that calls it from a `shim`, which
//! rustc compiles for the target. They are linked under an `entry`, and optimised as one.

mod code;
mod cpu;
mod entry;
mod expressions;
mod gpu;
mod iteration;
mod lower;
mod shim;
mod steps;

pub(crate) use cpu::{CpuGenerator, HOOKS};
pub(crate) use gpu::{GpuGenerator, Kernel};

use crate::program::Loop;
use crate::{Error, ir};
use hetacc_llvm::{Context, Machine, Module};
use nvptx_builder::{Crate, Digest, Library};
use std::path::Path;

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
    let mut module = context.parse(
        [&*found.body.rest, &shim.support, &definitions]
            .concat()
            .as_bytes(),
    )?;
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
