//! Tries the device compiler on kernels with known answers, once for each toolchain.
//!
//! hetacc reads PTX as LLVM happens to print it. A newer LLVM could make a `%` inexact or hide a call
//! without any error, or make every loop fail as if that were the user's fault. A toolchain that
//! fails here compiles no loop.

use std::fs;

use nvptx_builder::ptx::{Defect, Kernel};
use nvptx_builder::{Crate, Error};

use crate::batch::{FEATURES, ROLES};
use crate::mirror::libraries::Toolkit;

const SOURCE: &str = include_str!("../device/self_test.rs");

type Holds = fn(&Result<Kernel, Defect>) -> bool;

/// An entry, what must hold of it, and what is wrong otherwise.
const EXPECTED: [(&str, Holds, &str); 5] = [
    (
        "ordinary",
        |kernel| {
            (kernel.as_ref())
                .is_ok_and(|kernel| kernel.parameter_bytes == 16 && kernel.private_bytes >= 4096)
        },
        "an ordinary kernel",
    ),
    (
        "remainders",
        |kernel| {
            let exact = [ROLES.remainder_f32, ROLES.remainder_f64];
            (kernel.as_ref())
                .is_ok_and(|kernel| exact.iter().all(|&name| kernel.symbols.contains(name)))
        },
        "a float `%`",
    ),
    (
        "allocation",
        |kernel| matches!(kernel, Err(Defect::Undefined(symbols)) if *symbols == ["hetacc_allocate"]),
        "a call of an undefined function",
    ),
    (
        "recursion",
        |kernel| matches!(kernel, Err(Defect::Recursion(_))),
        "recursion",
    ),
    (
        "assembly",
        |kernel| {
            kernel
                .as_ref()
                .is_ok_and(|kernel| kernel.ptx.contains("cvt.rzi.f32.f32"))
        },
        "inline assembly",
    ),
];

pub(crate) fn run(toolkit: &Toolkit) -> Result<(), Error> {
    let cache = toolkit.builder.compiler().cache();
    let key = toolkit.identity().and("self-test").and(SOURCE);
    if cache.read(key).is_some() {
        return Ok(());
    }
    let work = cache.scratch()?;
    let root = work.path().join("self_test.rs");
    fs::write(&root, SOURCE).map_err(Error::at(&root))?;
    let source = Crate {
        externs: toolkit.externs.clone(),
        flags: (FEATURES.iter())
            .map(|feature| format!("-Zcrate-attr=feature({feature})"))
            .chain([Crate::NO_STRENGTH_REDUCTION.into()])
            .collect(),
        ..Crate::new("self_test", &root)
    };
    let module = toolkit.builder.compile_module(&source, work.path())?;
    for (entry, holds, subject) in EXPECTED {
        let kernel = module.extract(entry, &ROLES);
        if !holds(&kernel) {
            let detail = kernel
                .err()
                .map_or(String::new(), |defect| format!(": {defect}"));
            return Err(Error::Invalid(format!(
                "this toolchain's PTX for {subject} is not what hetacc knows{detail}"
            )));
        }
    }
    cache.write(key, b"")
}
