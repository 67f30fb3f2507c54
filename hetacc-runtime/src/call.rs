//! One call of a marked loop, from its inputs to its totals.

use crate::backend::{Backend, Body, Failure, Pass, cpu::Cpu};
use crate::capture::HostArray;
use crate::device::Device;
use crate::fallback::{Instead, fall_back};
use crate::host::{Closures, tree};
use crate::marked::{Instance, Kernels, Loop};
use crate::plan::{self, Folding};
use crate::report::{self, Tally};
use crate::session::Session;
use hetacc_footprint::Footprint;
use hetacc_kernels::fold::Fold;
use hetacc_kernels::frame::Frame;
use hetacc_kernels::grid::Grid;
use hetacc_kernels::index::Finished;
use std::sync::Arc;
use std::time::Instant;

/// The part of a call that does not depend on the loop's types.
pub struct Call<'a> {
    /// The loop.
    pub marked: &'static Loop,
    /// The value of its `device` clause.
    pub device: Option<&'a Device>,
    /// The value of its `if` clause.
    pub is_wanted: bool,
    /// Which of its instances has this call's generic arguments.
    pub instance: Option<usize>,
    /// Whether threads may share its captures, whatever the device compiler has found.
    pub is_shareable: bool,
    /// The host's layouts of the types that cross.
    pub fingerprint: u32,
    /// The values of the model's inputs.
    pub inputs: &'a [i128],
}

/// The depth of a loop's nest, and the number of its model's outputs.
pub struct Nest<const D: usize, const O: usize>;

/// A loop's reductions and its scans.
pub struct Folds<Ops, Scans>(pub Ops, pub Scans);

/// The caller is to run the loop as it is written, and then [`finish`](Serial::finish).
pub struct Serial {
    marked: &'static Loop,
    tally: Tally,
    start: Option<Instant>,
    /// A fallback, unless the loop panics first, which is what the cause most likely means.
    cause: Option<String>,
}

impl Serial {
    fn new(marked: &'static Loop, cause: Option<String>) -> Serial {
        let tally = Tally {
            device: "serial",
            ..Tally::default()
        };
        let start = report::is_wanted().then(Instant::now);
        Serial {
            marked,
            tally,
            start,
            cause,
        }
    }

    fn after_fallback(marked: &'static Loop, cause: &str) -> Serial {
        fall_back(marked, cause, Instead::Serial);
        Serial::new(marked, None)
    }

    /// For a loop that the build could not analyse at all.
    pub fn unanalysed(marked: &'static Loop) -> Serial {
        match marked.description.kernels {
            Kernels::Missing(cause) if Device::current() != Device::SERIAL => {
                Serial::after_fallback(marked, cause)
            }
            _ => Serial::new(marked, None),
        }
    }

    /// Reports the call.
    pub fn finish(mut self) {
        if let Some(cause) = self.cause {
            fall_back(self.marked, &cause, Instead::Serial);
        }
        self.tally.kernel_time = self.start.map(|start| start.elapsed()).unwrap_or_default();
        report::record(self.marked, self.tally);
    }
}

/// Runs a loop in parallel and returns the totals of its reductions and scans, or leaves it to
/// the caller.
///
/// # Safety
///
/// The loop's model describes every access that the closures make to `arrays`, given the call's
/// inputs. Its kernels were compiled from the same body, for the same frame and folds.
pub unsafe fn run<
    Values: Copy,
    Ops: Fold,
    Scans: Fold,
    const D: usize,
    const A: usize,
    const O: usize,
>(
    call: Call<'_>,
    _: Nest<D, O>,
    arrays: [HostArray<'_>; A],
    values: Values,
    Folds(ops, scans): Folds<Ops, Scans>,
    measure: impl Fn(&Frame<Values, A, O>, [u64; D], &mut Scans::Total) -> Finished + Sync,
    main: impl Fn(&Frame<Values, A, O>, [u64; D], bool, &mut Ops::Total, Scans::Total) -> Finished
    + Sync,
) -> Result<(Ops::Total, Scans::Total), Serial> {
    let (footprint, backend) = call.admit()?;
    let outputs = footprint.outputs[..O]
        .try_into()
        .expect("the length is `O`");
    let body = Closures::<_, _, _, _, _, D, A, O> {
        values,
        outputs,
        ops,
        scans,
        measure,
        main,
    };
    let folding = Folding {
        total_bytes: size_of::<Ops::Total>(),
        leaf_bits: Ops::LEAF_BITS,
        is_ordered: Ops::ORDERED,
        scans: size_of::<Scans::Total>() != 0,
    };
    let mut totals = (ops.empty(), scans.empty());
    call.carry_out(
        &footprint,
        backend,
        &body,
        &arrays,
        folding,
        &mut |session, grid, passes| {
            let mut prefixes = Vec::new();
            // SAFETY: `carry_out` takes the grid and the passes from the footprint, and these are the
            // types of their totals and prefixes.
            unsafe {
                if folding.scans {
                    prefixes = match session.launch::<_, ()>(passes.measure, grid, &[]) {
                        Err(Failure::Panic(_)) => return Ok(Ran::NotAtAll),
                        other => other?,
                    };
                    totals.1 = tree::prefixes(scans, &mut prefixes);
                }
                totals.0 =
                    tree::join_parts(ops, &grid, session.launch(passes.main, grid, &prefixes)?);
            }
            Ok(Ran::Wholly)
        },
    )?;
    Ok(totals)
}

type Launchable = (Pass, Option<&'static crate::marked::Kernel>);

struct Passes {
    measure: Launchable,
    main: Launchable,
}

enum Ran {
    Wholly,
    /// A scan's first pass panicked. It wrote nothing, and an earlier iteration may yet panic in
    /// the second, so the serial loop finds the right panic.
    NotAtAll,
}

type Launches<'a> = dyn FnMut(&mut Session<'_>, Grid, Passes) -> Result<Ran, Failure> + 'a;

impl Call<'_> {
    /// Decides whether the loop may run in parallel, and where.
    fn admit(&self) -> Result<(Arc<Footprint>, &'static dyn Backend), Serial> {
        let marked = self.marked;
        let device = match self.device.cloned().unwrap_or_else(Device::current) {
            device if self.is_wanted || device == Device::SERIAL => device,
            _ => Device::CPU,
        };
        let Some(backend) = device.backend() else {
            return Err(Serial::new(marked, None));
        };
        let footprint = marked.footprint(self.inputs).map_err(|_| {
            let cause = format!("the bounds of {marked} overflow, or it has too many iterations");
            Serial::new(marked, Some(cause))
        })?;
        if footprint.depth < marked.description.least_depth {
            return Err(Serial::after_fallback(marked, &self.dependence(&footprint)));
        }
        if !self.is_shareable && self.kernels().is_err() {
            let cause = format!(
                "{marked} has no kernel for these generic arguments, and their bounds lack `Send \
                 + Sync`"
            );
            return Err(Serial::after_fallback(marked, &cause));
        }
        let usable = backend
            .map_err(String::from)
            .and_then(|backend| match backend.is_device() {
                true => self.kernels().map(|_| backend),
                false => Ok(backend),
            });
        let backend = usable.unwrap_or_else(|cause| {
            fall_back(marked, &cause, Instead::Threads);
            &Cpu
        });
        if footprint.counts.contains(&0) {
            // Statements between the loops of a nest run even when an inner loop is empty.
            let mut nothing = Serial::new(marked, None);
            (nothing.tally.device, nothing.tally.depth) = (backend.name(), footprint.depth);
            return Err(nothing);
        }
        Ok((footprint, backend))
    }

    fn dependence(&self, footprint: &Footprint) -> String {
        let about = &self.marked.description;
        let conflict = footprint
            .conflict
            .expect("a nest that is cut short has a conflict");
        let array = about.array_names[about.model.accesses[conflict.write].array];
        format!(
            "iterations of {} may depend on each other for these sizes: one writes an element of \
             `{array}` on line {} that another may use on line {}",
            self.marked, about.access_lines[conflict.write], about.access_lines[conflict.other],
        )
    }

    fn kernels(&self) -> Result<&'static Instance, String> {
        let marked = self.marked;
        let instance = match (&marked.description.kernels, self.instance) {
            (Kernels::Missing(cause), _) => return Err(String::from(*cause)),
            (Kernels::Built(instances), Some(instance)) => &instances[instance],
            (Kernels::Built(_), None) => {
                return Err(format!(
                    "{marked} has no kernel for these generic arguments (list them in \
                     `instances(..)`)"
                ));
            }
        };
        match instance.checked.fingerprint == self.fingerprint {
            true => Ok(instance),
            false => Err(format!(
                "a type that {marked} uses has another size or alignment on the device"
            )),
        }
    }

    fn carry_out(
        &self,
        footprint: &Footprint,
        backend: &'static dyn Backend,
        body: &dyn Body,
        arrays: &[HostArray<'_>],
        folding: Folding,
        launches: &mut Launches<'_>,
    ) -> Result<(), Serial> {
        let marked = self.marked;
        let instance = backend.is_device().then(|| self.kernels().ok()).flatten();
        let measure = (
            Pass::Measure,
            instance.and_then(|instance| instance.measure),
        );
        let main = match footprint.in_bounds && footprint.depth == footprint.counts.len() {
            true => (Pass::Fast, instance.map(|instance| instance.fast)),
            false => (Pass::Checked, instance.map(|instance| instance.checked)),
        };
        let workers = backend.workers(marked, main.1);
        let Some(grid) = plan::grid(&footprint.counts, footprint.depth, workers, folding) else {
            return Err(Serial::new(
                marked,
                Some(format!("{marked} has too many iterations")),
            ));
        };
        let mut tally = Tally {
            device: backend.name(),
            depth: footprint.depth,
            ..Tally::default()
        };
        let session = Session::open(marked, backend, body, arrays, &footprint.arrays, &mut tally);
        let ran = session.and_then(|mut session| {
            match launches(&mut session, grid, Passes { measure, main })? {
                Ran::Wholly => session.close().map(|()| Ran::Wholly),
                Ran::NotAtAll => Ok(Ran::NotAtAll),
            }
        });
        match ran {
            Ok(Ran::Wholly) => report::record(marked, tally),
            Ok(Ran::NotAtAll) => {
                let cause = format!("{marked} panicked on {} alone", backend.name());
                return Err(Serial::new(marked, Some(cause)));
            }
            Err(Failure::Unable(cause)) => {
                fall_back(marked, &cause, Instead::Threads);
                return self.carry_out(footprint, &Cpu, body, arrays, folding, launches);
            }
            Err(Failure::Broken(cause)) => {
                panic!("hetacc: {} failed in {marked}: {cause}", backend.name())
            }
            Err(Failure::Panic(panic)) => {
                report::record(marked, tally);
                panic.raise_in(marked)
            }
        }
        Ok(())
    }
}
