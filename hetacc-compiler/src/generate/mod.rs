//! Makes a kernel's PTX from a loop and its schedule.
//!
//! The loop's `iteration` comes from the host's IR, and the driver that calls it from a `shim`, which
//! rustc compiles for the GPU. They are linked with the device library and optimised as one.

mod iteration;
mod shim;

use crate::analyse::Analysis;
use crate::captures::Captures;
use crate::link::{BOUNDS_PANIC, Rlib};
use crate::schedule::{Schedule, Shape};
use crate::{Error, ir, math};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::{self, demangle};
use nvptx_builder::{Builder, Crate};
use std::path::Path;

const ENTRY: &str = "hetacc_kernel";
const PLAIN: &str = "hetacc_plain";
const PACKED: &str = "hetacc_packed";
const ADDRESS: &str = "hetacc_address_";
/// It takes what [`BOUNDS_PANIC`] takes, and spares a kernel `core::fmt`.
const DEVICE_BOUNDS_PANIC: &str = "hetacc_kernels::gpu::panic::out_of_bounds";

const ROLES: ptx::Roles<'_> = ptx::Roles {
    remainder_f32: "hetacc_fmod_f32",
    remainder_f64: "hetacc_fmod_f64",
    formatter: Some("hetacc_format_message"),
    context: "hetacc_context",
};

/// The device's half of the compiler. It needs `core` for the GPU.
pub struct Generator<'c> {
    context: &'c Context,
    builder: Builder,
    /// The settings of a crate that uses `hetacc-kernels`.
    shim: Crate,
    /// All of `hetacc-kernels` that is not generic.
    library: Module<'c>,
    math: Vec<u8>,
    core: Rlib,
}

/// One kernel.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// How its threads take iterations.
    pub shape: Shape,
    /// Its code.
    pub code: ptx::Kernel,
}

impl<'c> Generator<'c> {
    /// Builds the device library, unless it is cached. `context` is of the builder's toolchain.
    pub fn new(context: &'c Context, builder: Builder) -> Result<Generator<'c>, Error> {
        let root = Path::new(hetacc_kernels::FOLDER).join("src/lib.rs");
        let kernels = builder.library(&Crate {
            flags: hetacc_kernels::CFGS
                .iter()
                .map(|cfg| format!("--cfg={cfg}"))
                .collect(),
            ..Crate::new("hetacc_kernels", &root)
        })?;
        let mut library = context.parse(b"")?;
        library.retarget();
        for bitcode in Rlib::read(&kernels.path)?.modules {
            library.link(context.parse(&bitcode)?)?;
        }
        library.rename(|name| {
            (demangle(name) == DEVICE_BOUNDS_PANIC).then(|| BOUNDS_PANIC.to_owned())
        });
        let shim = Crate {
            externs: vec![("hetacc_kernels".to_owned(), kernels)],
            ..Crate::new("shim", Path::new("shim.rs"))
        };
        Ok(Generator {
            context,
            core: Rlib::find(&builder.library_folder(), "core")?,
            math: builder.bitcode(&shim, &math::source())?,
            builder,
            shim,
            library,
        })
    }

    pub(crate) fn kernel(
        &self,
        body: &ir::Module,
        captures: &Captures,
        analysis: &Analysis,
        schedule: &Schedule,
    ) -> Result<Kernel, Error> {
        let shim = self
            .builder
            .bitcode(&self.shim, &shim::source(captures, analysis, schedule))?;
        let mut module = self.context.parse(&shim)?;
        module.link(self.iterations(body, captures, analysis, schedule)?)?;
        module.rename(math::stand_in);
        module.link_needed(&self.math, |_| true)?;
        module.link(self.library.clone())?;
        let is_kept = |name: &str| name == ENTRY;
        module.keep_only(is_kept)?;
        self.core.link_into(&mut module)?;
        module.keep_only(is_kept)?;
        module.run_gpu_passes("always-inline,default<O3>,default<O3>")?;
        if let Some(ir) = self.builder.made_safe(&module.to_string()) {
            module = self.context.parse(ir.as_bytes())?;
        }
        let ptx = ptx::Module::parse(&module.into_ptx()?)?;
        Ok(Kernel {
            shape: schedule.shape,
            code: ptx.extract(ENTRY, &ROLES).map_err(Error::Defect)?,
        })
    }

    /// What the shim calls, for the GPU.
    fn iterations(
        &self,
        body: &ir::Module,
        captures: &Captures,
        analysis: &Analysis,
        schedule: &Schedule,
    ) -> Result<Module<'c>, Error> {
        let iteration = |name, packed| {
            iteration::iteration(name, &body.function, captures, analysis, schedule, packed)
        };
        let mut functions = vec![
            iteration(PLAIN, &[]),
            iteration(PACKED, &schedule.unit_strides),
        ];
        for (number, access) in schedule.unit_strides.iter().enumerate() {
            let name = format!("{ADDRESS}{number}");
            functions.push(iteration::address(
                &name,
                captures,
                analysis,
                access.array,
                &access.index,
            ));
        }
        let remainders = [32, 64].map(|bits| {
            let ty = ir::Type::Float(bits);
            format!("declare {ty} @{}{bits}({ty}, {ty})\n", iteration::REMAINDER)
        });
        let functions = String::from_iter(functions.iter().map(ir::Function::to_string));
        let text = [&body.rest, &remainders.concat(), &functions]
            .map(String::as_str)
            .concat();
        let mut module = self.context.parse(text.as_bytes())?;
        module.strip_debug_info();
        module.retarget();
        module.force_inlining();
        Ok(module)
    }
}
