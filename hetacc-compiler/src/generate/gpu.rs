//! Makes a kernel's PTX from a loop and its schedule.

use super::entry::{self, KERNEL};
use super::{Generator, shim};
use crate::instance::Loop;
use crate::link::{PANIC_HANDLER, Rlib};
use crate::schedule::{Schedule, VECTOR_BYTES};
use crate::symbols::{BOUNDS_PANIC, CHECK_STACK, STOP};
use crate::{Directive, Error, math};
use hetacc_kernels::frame::RECURSION_BYTES;
use hetacc_llvm::{Context, Machine, Module};
use nvptx_builder::ptx::{self, demangle};
use nvptx_builder::{Builder, Digest};
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;

/// It takes what [`BOUNDS_PANIC`] takes, and spares a kernel `core::fmt`.
const DEVICE_BOUNDS_PANIC: &str = "hetacc_kernels::gpu::panic::out_of_bounds";
const DEVICE_STOP: &str = "hetacc_kernels::gpu::panic::stop";
const ROLES: ptx::Roles<'_> = ptx::Roles {
    remainder_f32: "hetacc_fmod_f32",
    remainder_f64: "hetacc_fmod_f64",
    formatter: Some("hetacc_format_message"),
    context: "hetacc_context",
    stack_check: Some((CHECK_STACK, RECURSION_BYTES)),
};
/// The most that a kernel's parameters can take on every supported GPU.
const PARAMETER_BYTES: usize = 4096;
/// The driver reserves a thread's memory for all that a GPU can hold: 66 GiB of an H100's 80 at this size.
const PRIVATE_KIB: usize = 256;

/// One thread's means of making kernels.
pub(crate) struct GpuGenerator<'c> {
    generator: Generator<'c>,
    /// They are read only if a kernel is not cached.
    libraries: OnceCell<Libraries<'c>>,
}

struct Libraries<'c> {
    /// All of `hetacc-kernels` that is not generic.
    kernels: Module<'c>,
    math: Vec<u8>,
    core: Rlib,
}

/// One kernel, in a module of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Kernel {
    pub(crate) ptx: String,
    pub(crate) can_panic: bool,
    pub(crate) stack_bytes: usize,
    /// If it takes some arrays to be aligned, the PTX that does not.
    pub(crate) unaligned: Option<String>,
}

impl<'c> GpuGenerator<'c> {
    /// Builds the device library, unless it is cached. `context` is of the builder's toolchain.
    pub(crate) fn new(
        context: &'c Context,
        builder: &'c Builder,
        identity: Digest,
    ) -> Result<Self, Error> {
        Ok(GpuGenerator {
            generator: Generator::new(context, Machine::gpu(context)?, builder, identity)?,
            libraries: OnceCell::new(),
        })
    }

    fn libraries(&self) -> Result<&Libraries<'c>, Error> {
        if let Some(libraries) = self.libraries.get() {
            return Ok(libraries);
        }
        let mut kernels = self.generator.context.parse(b"")?;
        kernels.retarget(&self.generator.machine);
        for bitcode in Rlib::read(&self.generator.kernels)?.modules {
            kernels.link(self.generator.context.parse(&bitcode)?)?;
        }
        kernels.rename(|name| match &*demangle(name) {
            DEVICE_BOUNDS_PANIC => Some(BOUNDS_PANIC.to_owned()),
            DEVICE_STOP => Some(STOP.to_owned()),
            _ => None,
        });
        let libraries = Libraries {
            kernels,
            math: self
                .generator
                .builder
                .bitcode(&self.generator.shim, &math::source())?,
            core: Rlib::find(&self.generator.builder.library_folder(), "core")?,
        };
        Ok(self.libraries.get_or_init(|| libraries))
    }

    /// From the cache, if that has a kernel of the same IR.
    pub(crate) fn kernel(
        &self,
        found: &Loop,
        schedule: &Schedule,
        directive: &Directive,
    ) -> Result<Kernel, Error> {
        let shim = shim::for_gpu(found, schedule, directive.has_fast_math);
        let indirect = Vec::from_iter(found.indirect(directive).into_iter().map(|(slot, _)| slot));
        let kernel = |schedule: &Schedule| {
            let entry = entry::kernel(found, schedule, &indirect) + &entry::declarations(found, "");
            self.generator
                .cached(found, &shim, &entry, |shim, iterations| {
                    self.compile(shim, iterations, &entry)
                })
        };
        let general = kernel(&Schedule {
            aligned: Vec::new(),
            ..schedule.clone()
        })?;
        // An element of whole vectors is aligned anyway.
        let is_news = |&array: &usize| {
            !found.captures.arrays[array]
                .element_bytes
                .is_multiple_of(VECTOR_BYTES as u64)
        };
        if !schedule.aligned.iter().any(is_news) {
            return Ok(general);
        }
        let aligned = kernel(schedule)?;
        Ok(
            match aligned.ptx != general.ptx && aligned.can_panic == general.can_panic {
                true => Kernel {
                    stack_bytes: aligned.stack_bytes.max(general.stack_bytes),
                    unaligned: Some(general.ptx),
                    ..aligned
                },
                false => general,
            },
        )
    }

    fn compile(
        &self,
        mut module: Module<'c>,
        iterations: Module<'c>,
        entry: &str,
    ) -> Result<Kernel, Error> {
        let libraries = self.libraries()?;
        module.force_inlining();
        module.link(iterations)?;
        let mut entry = self.generator.context.parse(entry.as_bytes())?;
        entry.retarget(&self.generator.machine);
        module.link(entry)?;
        module.rename(math::stand_in);
        module.link_needed(&libraries.math, |_| None)?;
        module.link(libraries.kernels.clone())?;
        // What comes from `core` may be the first to call the handler.
        module.keep_only(|name| name == KERNEL || demangle(name) == PANIC_HANDLER)?;
        libraries.core.link_into(&mut module)?;
        module.keep_only(|name| name == KERNEL)?;
        // The target's own first pass copies the launch to local memory, unless its address has only simple uses by then.
        module.optimise(&self.generator.machine, "always-inline,function(sroa,early-cse,instsimplify,jump-threading,simplifycfg,sroa),default<O3>,default<O3>")?;
        if let Some(ir) = self.generator.builder.made_safe(&module.to_string()) {
            module = self.generator.context.parse(ir.as_bytes())?;
        }
        let ptx = ptx::Module::parse(&module.into_assembly(&self.generator.machine)?)?;
        let kernel = ptx
            .extract(KERNEL, &ROLES)
            .map_err(|defect| Error::Unfit(defect.to_string()))?;
        if kernel.parameter_bytes > PARAMETER_BYTES {
            Err(Error::Unfit(format!(
                "its values take more than the {PARAMETER_BYTES} bytes that a kernel can be given"
            )))
        } else if kernel.private_bytes > PRIVATE_KIB << 10 {
            Err(Error::Unfit(format!(
                "an iteration's variables take more than the {PRIVATE_KIB} KiB that a thread can have"
            )))
        } else {
            Ok(Kernel {
                ptx: kernel.ptx,
                can_panic: kernel.can_panic,
                stack_bytes: kernel.stack_bytes,
                unaligned: None,
            })
        }
    }
}
