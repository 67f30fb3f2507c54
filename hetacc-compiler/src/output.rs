//! Takes analysed loops through the remaining stages, to what the macro puts into the crate.

use crate::captures::Owner;
use crate::describe::{self, Generated};
use crate::generate::{CpuGenerator, GpuGenerator, Kernel};
use crate::instance::{Instance, Loop};
use crate::refusal::{Cause, Refusal};
use crate::schedule::{self, Role, Schedule};
use crate::workers::in_shares;
use crate::{Error, OnceStatic, explain};
use hetacc_llvm::Context;
use nvptx_builder::{Builder, Digest};
use serde::{Deserialize, Serialize};

/// What code is made with, and for.
pub struct Toolchain {
    /// For the host.
    pub cpu: Builder,
    /// For the GPU, or else why there is none. Loops then get code only for the CPU.
    pub gpu: Result<Builder, String>,
    /// Changes with this compiler's own code.
    pub identity: Digest,
    /// Differs between any two crates of a program.
    pub crate_identity: Digest,
    /// Whether each call is to be compared with the serial loop.
    pub verifies: bool,
}

impl Toolchain {
    /// Stands for all of it that the code depends on.
    pub fn digest(&self) -> Result<Digest, Error> {
        let mut builders = [&self.cpu].into_iter().chain(&self.gpu);
        let base = self
            .identity
            .and_digest(self.crate_identity)
            .and_number(self.verifies.into());
        builders.try_fold(base, |digest, builder| {
            Ok(digest.and_digest(crate::generate::settings(builder)?))
        })
    }
}

/// What has come of an instance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// The items of a module that imports all of the runtime's `description`.
    pub items: String,
    /// Why it runs serially, if it does.
    pub refusal: Option<Refusal>,
    /// Whether it has another marked loop inside, through a call.
    pub calls_marked: bool,
    /// The statics that it reads, and could if it captured their values.
    pub once_statics: Vec<OnceStatic>,
    /// Why it will most likely run serially, although it has code.
    pub doubt: Option<Refusal>,
    /// Its kernels' names and PTX.
    pub kernels: Vec<(String, String)>,
    /// What `HETACC_INFO` says about it.
    pub explanation: String,
    /// The memory that it indexes.
    pub arrays: Vec<UsedArray>,
    /// What the source calls the variables of its reductions.
    pub reduced: Vec<String>,
    /// The variables that its kernels can read from the device.
    pub indirect: Vec<String>,
    /// Whether it has a check that depends on data.
    pub can_panic: bool,
    /// Whether the host may have to run some of its iterations.
    pub stops: bool,
    /// Whether a call may be undone, for that or for any other stop.
    pub is_undoable: bool,
    /// Whether its inner loops are the better choice. A flag has the host run code outside those, its arena may not suffice, its iterations may meet, or it prints.
    pub yields_to_inner: bool,
}

/// An array of a loop's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsedArray {
    /// What the source calls it, such as `self.u`.
    pub name: String,
    /// Whether the loop may write it.
    pub is_written: bool,
    /// Whether it is one of hetacc's, which keep their own device copies.
    pub has_coherence: bool,
}

struct Generators<'c> {
    cpu: CpuGenerator<'c>,
    gpu: Result<GpuGenerator<'c>, &'c str>,
    toolchain: &'c Toolchain,
}

/// The output of each instance, in order.
pub fn generate(toolchain: &Toolchain, instances: &[&Instance]) -> Result<Vec<Output>, Error> {
    in_shares(instances, |share| {
        let context = &Context::new(toolchain.cpu.compiler().sysroot())?;
        let generators = Generators {
            cpu: CpuGenerator::new(context, &toolchain.cpu, toolchain.identity)?,
            gpu: match &toolchain.gpu {
                Ok(builder) => Ok(GpuGenerator::new(context, builder, toolchain.identity)?),
                Err(cause) => Err(cause),
            },
            toolchain,
        };
        share
            .iter()
            .map(|instance| generators.output(instance))
            .collect()
    })
}

impl Generators<'_> {
    fn output(&self, instance: &Instance) -> Result<Output, Error> {
        let refusal = match instance
            .verdict
            .as_ref()
            .map(|found| self.compiled(instance, found))
        {
            Ok(Ok(output)) => return Ok(output),
            Ok(Err(Error::Unfit(why))) if !instance.directive.parts.is_empty() => {
                Refusal::from(Cause::Unfused(why))
            }
            Ok(Err(Error::Unfit(why))) => Refusal::from(Cause::Unfit(why)),
            Ok(Err(Error::Toolchain(why))) => Refusal::from(Cause::Generation(why)),
            Err(refusal) => refusal.clone(),
        };
        Ok(Output {
            items: describe::refused(instance, &refusal.cause.to_string()),
            explanation: match &refusal.cause {
                Cause::Unfused(why) => format!("  not fused: {why}\n"),
                cause => format!("  serial: it {cause}\n"),
            },
            refusal: Some(refusal),
            doubt: None,
            calls_marked: instance.calls_marked,
            once_statics: instance.once_statics.clone(),
            kernels: Vec::new(),
            arrays: Vec::new(),
            reduced: Vec::new(),
            indirect: Vec::new(),
            can_panic: false,
            stops: false,
            is_undoable: false,
            yields_to_inner: false,
        })
    }

    /// None if there is no GPU to build for.
    fn kernels(
        &self,
        instance: &Instance,
        found: &Loop,
        has_checks: bool,
    ) -> Result<Vec<(Schedule, Kernel)>, Error> {
        let mut schedules = schedule::schedules(&found.analysis);
        // A scan has only that one for its second pass.
        let is_needed = has_checks || found.analysis.measure.is_some();
        schedules.retain(|schedule| is_needed || schedule.role != Role::Checked);
        let mut kernels = Vec::new();
        for (gpu, schedule) in self.gpu.iter().cycle().zip(schedules) {
            let kernel = gpu.kernel(found, &schedule, &instance.directive)?;
            kernels.push((schedule, kernel));
        }
        Ok(kernels)
    }

    /// The code of a loop, or of one of its stages, which defines this symbol.
    fn code(
        &self,
        instance: &Instance,
        found: &Loop,
        symbol: String,
        has_checks: bool,
    ) -> Result<Generated<'_>, Error> {
        let kernels = self.kernels(instance, found, has_checks)?;
        let trusted = found
            .trusted
            .as_ref()
            .map(|it| self.kernels(instance, it, false));
        let is_foreseen = found.analysis.can_panic && !found.analysis.has_function();
        if !instance.directive.parts.is_empty()
            && !is_foreseen
            && kernels.first().is_none_or(|(_, kernel)| kernel.can_panic)
        {
            return Err(Error::Unfit("one of them can panic".to_owned()));
        }
        Ok(Generated {
            assembly: self.cpu.assembly(found, &symbol)?,
            trusted: trusted.transpose()?.unwrap_or_default(),
            symbol,
            kernels: self.gpu.as_ref().map(|_| kernels).map_err(|cause| *cause),
            verifies: self.toolchain.verifies,
        })
    }

    fn compiled(&self, instance: &Instance, found: &Loop) -> Result<Output, Error> {
        let analysis = &found.analysis;
        let is_fused = !instance.directive.parts.is_empty();
        let explanation = match is_fused {
            true => "  fused: where the sizes keep them independent and in bounds\n".to_owned(),
            false => explain::explanation(found) + &explain::stops(instance, found),
        };
        let stops = found.stops();
        let symbol = format!(
            "hetacc_{}",
            self.toolchain.crate_identity.and(&instance.symbol)
        );
        let stages = found.companions().enumerate();
        let stages = stages.map(|(number, stage)| {
            self.code(instance, stage, format!("{symbol}_stage{number}"), false)
        });
        let stages = stages.collect::<Result<Vec<_>, _>>()?;
        // A fused loop leaves whatever needs checks to its parts.
        let generated = self.code(instance, found, symbol, !is_fused)?;
        let items = describe::compiled(instance, found, &generated, &stages);
        let prefixes = (1..).map(|number| format!("stage{number}_"));
        let all = [(String::new(), generated)]
            .into_iter()
            .chain(prefixes.zip(stages));
        let kernels = all.flat_map(|(prefix, generated)| {
            let kernels = generated.kernels.into_iter().flatten().map(|it| ("", it));
            let trusted = generated.trusted.into_iter().map(|it| ("trusted_", it));
            kernels
                .chain(trusted)
                .map(move |(kind, (schedule, kernel))| {
                    (
                        format!("{prefix}{kind}{}", schedule.role.name()),
                        kernel.ptx,
                    )
                })
        });
        let arrays = found
            .captures
            .arrays
            .iter()
            .enumerate()
            .filter(|(_, array)| !array.first.is_empty())
            .map(|(number, array)| UsedArray {
                name: array.name.clone(),
                is_written: analysis.changes(number),
                has_coherence: matches!(array.owner, Owner::Array(_) | Owner::View(_)),
            });
        Ok(Output {
            items,
            refusal: None,
            doubt: found.doubt.clone(),
            calls_marked: instance.calls_marked,
            once_statics: instance.once_statics.clone(),
            kernels: kernels.collect(),
            explanation,
            arrays: arrays.collect(),
            indirect: Vec::from_iter(
                found
                    .indirect(&instance.directive)
                    .iter()
                    .map(|(_, name)| name.to_string()),
            ),
            can_panic: analysis.can_panic,
            stops: stops.is_some_and(|it| it.have_items),
            is_undoable: found.is_undoable(),
            yields_to_inner: found.has_sized_block
                || found.may_well_meet()
                || analysis.output().is_some()
                || instance.host_only.is_some() && stops.is_some_and(|it| it.has_flag),
            reduced: analysis
                .reductions
                .iter()
                .map(|it| it.name.clone())
                .collect(),
        })
    }
}
