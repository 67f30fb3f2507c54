//! One call of a marked loop, from its inputs to its totals.

mod apart;
mod beside;
mod division;
mod fused;
mod on_devices;
mod on_host;
mod operands;
mod placement;
mod portion;
mod request;
mod running;
mod serial;
mod short;
mod sweep;
mod totals;
mod weighing;
mod windows;

pub use serial::Serial;
pub use totals::Outcome;

use crate::accelerator::{Accelerator, Unit};
use crate::capture::HostArray;
use crate::device::{Device, Group, Options, Venue};
use crate::fallback::{self, Instead, fall_back};
use crate::host::{Closures, Piece, Tuning, tree};
use crate::marked::{Instance, Kernels, Loop};
use crate::plan::{Folding, Verdict};
use hetacc_footprint::Footprint;
use hetacc_kernels::fold::Fold;
use hetacc_kernels::frame::Frame;
use hetacc_kernels::index::Finished;
use request::{Refusal, Request};
use std::alloc::Layout;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;
use totals::Parts;

/// The part of a call that does not depend on the loop's types.
pub struct Call<'a> {
    /// The loop.
    pub marked: &'static Loop,
    /// The value of its `device` clause.
    pub device: Option<&'a Device>,
    /// The value of its `if` clause.
    pub is_wanted: bool,
    /// Whether it has the clause `async`.
    pub is_async: bool,
    /// Which of its instances has this call's generic arguments.
    pub instance: Option<usize>,
    /// The host's layouts of the types that cross.
    pub fingerprint: u32,
    /// The values of the model's inputs.
    pub inputs: &'a [i128],
    /// How the CPU's threads run it.
    pub tuning: &'static Tuning,
}

/// The depth of a loop's nest, and the number of its model's outputs.
pub struct Nest<const D: usize, const O: usize>;

/// A loop's reductions and its scans.
pub struct Folds<Ops, Scans>(pub Ops, pub Scans);

/// Runs or queues a loop in parallel, or leaves it to the caller.
///
/// # Safety
///
/// The loop's model describes every access that the closures make to `arrays`, given the call's
/// inputs. Its kernels were compiled from the same body, for the same frame and folds.
#[cfg_attr(optimised, inline(always))]
pub unsafe fn run<
    Values: Copy,
    Ops: Fold,
    Scans: Fold,
    State: Copy,
    const D: usize,
    const A: usize,
    const O: usize,
>(
    call: Call<'_>,
    _: Nest<D, O>,
    arrays: [HostArray<'_>; A],
    values: Values,
    Folds(ops, scans): Folds<Ops, Scans>,
    measure: impl Fn(&Frame<Values, A, O>, [u64; D], bool, &mut Scans::Total) -> Finished + Copy + Sync,
    main: impl Fn(
        &Frame<Values, A, O>,
        [u64; D],
        bool,
        &mut Ops::Total,
        Scans::Total,
        Piece<'_, State>,
    ) -> Finished
    + Copy
    + Sync,
) -> Result<Outcome<Ops, Scans>, Serial> {
    let leave = |_: &Serial| release(&arrays, call.marked);
    let (verdict, target) = call.admit(&arrays).inspect_err(leave)?;
    let outputs = verdict.footprint.outputs[..O].try_into();
    let body = Closures::<_, _, _, _, _, _, D, A, O> {
        values,
        outputs: outputs.expect("the length is `O`"),
        ops,
        scans,
        measure,
        main,
        state: PhantomData,
    };
    let request = Request {
        marked: call.marked,
        is_async: call.is_async,
        tuning: call.tuning,
        verdict: &verdict,
        stretch: &verdict.whole,
        body: &body,
        arrays: &arrays,
        folding: Folding {
            total: Layout::new::<Ops::Total>(),
            prefix: Layout::new::<Scans::Total>(),
            leaf_bits: Ops::LEAF_BITS,
            is_ordered: Ops::ORDERED,
        },
        paced: None,
    };
    let (mut scanned, mut total) = (scans.empty(), ops.empty());
    let on_host = arrays.each_ref().map(HostArray::raw);
    if matches!(target, Target::Threads)
        && !request.folding.scans()
        // SAFETY: these are the host's arrays, and that is a total.
        && unsafe { request.run_if_short(&on_host, (&raw mut total).cast()) }
    {
        return Ok(Outcome {
            ops,
            scanned,
            total,
            totals: None,
        });
    }
    let mut accumulate = |parts: &mut Parts| {
        // SAFETY: a scan's first pass has written each part's total.
        scanned = tree::prefixes(scans, unsafe { parts.values() });
    };
    let totals = request
        .carry_out(target, &mut accumulate)
        .inspect_err(leave)?;
    Ok(Outcome {
        ops,
        scanned,
        total,
        totals,
    })
}

/// The loop as it is written tells no hold what it uses. An `Array` needs no telling.
fn release(arrays: &[HostArray<'_>], marked: &Loop) {
    if marked.is_fused() {
        return;
    }
    for array in arrays.iter().filter(|array| array.is_held) {
        if let Some(part) = array.part() {
            part.open(part.elements.clone(), array.is_mutable, marked.site());
        }
    }
}

/// Where a loop is sent, with its kernels.
#[derive(Clone, Copy)]
enum Target {
    Threads,
    Devices(Devices, &'static Instance),
    /// The CPU's threads or this device, whichever is faster.
    Weighed(Unit, &'static Instance),
}

#[derive(Clone, Copy)]
enum Devices {
    One(&'static Accelerator),
    /// One that `auto` chose, so that nothing is amiss if the loop or its arrays are elsewhere.
    Chosen(&'static Accelerator),
    Several(&'static Group, Options),
}

impl Target {
    fn at(
        venue: Venue,
        instance: &'static Instance,
        (verdict, arrays): (&Verdict, &[HostArray<'_>]),
    ) -> Target {
        match venue {
            Venue::Host => Target::Threads,
            Venue::One(device) => Target::Devices(Devices::One(device), instance),
            Venue::Several(group, options) => {
                Target::Devices(Devices::Several(group, options), instance)
            }
            Venue::Auto(unit) => weighing::by_habit(unit, instance, verdict, arrays),
        }
    }
}

/// Turns the totals of a scan's first pass into the prefixes of its second.
type Accumulate<'a> = dyn FnMut(&mut Parts) + 'a;

impl Call<'_> {
    /// Decides whether the loop may run in parallel, and where.
    fn admit(
        &self,
        arrays: &[HostArray<'_>],
    ) -> Result<(Cow<'static, Arc<Verdict>>, Target), Serial> {
        fallback::check_switches();
        let (marked, device) = (self.marked, Device::asked_for(self.is_wanted, self.device));
        if device.is_serial() {
            return Err(Serial::new(marked, None));
        } else if marked.is_fused() {
            return self.admit_fused(device, arrays);
        }
        let verdict = marked.verdict(self.inputs, arrays.len()).map_err(|_| {
            let cause = format!("the bounds of {marked} overflow, or it has too many iterations");
            Serial::new(marked, Some(cause))
        })?;
        if verdict.footprint.depth < marked.description.least_depth {
            let cause = self.dependence(&verdict.footprint);
            return Err(Serial::after_fallback(marked, &cause));
        }
        // Only the device compiler finds a body's effects, such as a read of a thread-local. So code
        // that it has not seen gets no threads either.
        let instance = (self.kernels()).map_err(|cause| Serial::after_fallback(marked, &cause))?;
        let target = match device.venue() {
            Ok(venue) => Target::at(venue, instance, (&verdict, arrays)),
            Err(cause) => {
                fall_back(marked, cause, Instead::Threads);
                Target::Threads
            }
        };
        Ok((verdict, target))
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
}
