//! Loops that were compiled from the host's own IR.
//!
//! The macro makes each loop a closure, and passes it to [`offload`]. That instantiates [`entry`], in
//! which a second run of rustc finds the loop. The program then holds a [`Registration`] for each
//! instance, under the closure's type, which says where in the closure its arrays and values lie.
//!
//! Invariant: a closure is read only as the description with its own type says, or that of its twin, which
//! captures the same variables of the same types. A loop that has neither
//! runs as it is written.

mod appends;
mod captures;
pub mod chains;
mod deep_copy;
pub mod hooks;
pub mod iterators;
mod meetings;
mod output;
mod phases;
pub(crate) mod residency;
pub mod resumed;
mod scalars;
mod shadows;
mod site;
mod snapshot;
mod stages;
mod stand_ins;
mod statics;
mod std_atomics;
mod transactions;
mod verify;
mod zeros;

pub use scalars::{Scalar, Shared};
pub use site::{Registration, Site};
pub use statics::StaticValue;

use crate::call::{DeferredTotals, Outstanding, Request, Serial, StretchOfCall, Unawaited};
use crate::description::Loop;
use crate::device::Device;
use residency::Guarded;
use stand_ins::StandIns;
use std::hash::{Hash, Hasher};
use std::mem::ManuallyDrop;
use verify::Comparison;

/// What a loop's closure returns. No code of the user's names it, so a `return` that a macro hides does not compile.
pub struct Finished;

/// A type that stands for one marked loop.
pub trait Mark {
    /// Its clauses, for the compiler.
    const DIRECTIVE: &'static str;
}

/// What the host knows of one call.
pub struct Clauses<'a> {
    /// The value of the `device` clause.
    pub device: Option<&'a Device>,
    /// The value of the `if` clause.
    pub is_wanted: bool,
    /// Whether the loop has `async`.
    pub is_async: bool,
    /// Whether it was written as an iterator chain.
    pub is_chain: bool,
    /// A static that the loop reads, and that has no value yet.
    pub unset: Option<&'static str>,
    /// The guards of the function's variables.
    pub guarded: &'a [Guarded<'a>],
    /// What takes the totals of its reductions, if they may come later.
    pub later: Option<&'a DeferredTotals>,
    /// The loops before it that may yet panic, which it may join.
    pub unawaited: Option<&'a Unawaited>,
    /// Whether the host has no effect before it comes to another loop that has those, or waits for them.
    pub is_followed: bool,
    /// Its variables whose values may be on the device, or may stay there.
    pub shared: &'a [Shared<'a>],
}

/// Runs or queues the loop that a closure holds. `Listed` has the arguments that its `instances` name.
#[inline]
pub fn offload<M: Mark, Listed, F: FnOnce() -> Finished>(
    site: &'static Site,
    clauses: Clauses<'_>,
    _: M,
    closure: F,
) {
    // In another marked loop's body, it is one of that loop's inner loops.
    if hooks::is_compiled() {
        return run(closure);
    }
    // A loop that runs in parallel was shown to drop nothing that matters.
    let mut closure = ManuallyDrop::new(closure);
    let closure = &raw mut *closure;
    // SAFETY: the identity is that of the closure's type, and `entry` is its one use. What it has borrowed
    // outlasts it.
    unsafe {
        let instance = site.instance(identity::<M, F, F>(), identity::<M, Listed, F>);
        let outcome = attempt(&site.marked, instance, &clauses, None, closure.cast());
        if !matches!(outcome, Outcome::Done) {
            let outcome = before_host(&site.marked, instance, &clauses, outcome);
            entry::<M, F, F>(closure);
            outcome.finish();
        }
    }
}

/// Readies the host for a loop that may do anything with what it names, if this is one.
#[cold]
fn before_host(
    marked: &'static Loop,
    instance: &site::Instance,
    clauses: &Clauses<'_>,
    mut outcome: Outcome,
) -> Outcome {
    if let Ok((compiled, _)) = instance
        && compiled.stops.is_some()
    {
        residency::detach_all(clauses.guarded, marked.site());
        if let Outcome::Serial(serial) = &mut outcome
            && serial.stop.is_some()
        {
            serial.advise_of(compiled);
        }
    }
    outcome
}

/// Runs or queues the loop that does the work of several, if that is known to give their results.
#[inline]
pub fn offload_fused<M: Mark, F: FnOnce() -> Finished>(
    site: &'static Site,
    clauses: Clauses<'_>,
    _: M,
    mut closure: F,
) -> bool {
    if hooks::is_compiled() {
        return false;
    }
    // The compiler needs this instance, which the program never calls.
    std::hint::black_box(entry::<M, F, F> as unsafe fn(*mut F));
    let instance = site.instance(identity::<M, F, F>(), identity::<M, F, F>);
    // SAFETY: the identity is that of the closure's type, and nothing else uses it.
    instance.is_ok()
        && matches!(
            unsafe {
                attempt(
                    &site.marked,
                    instance,
                    &clauses,
                    None,
                    (&raw mut closure).cast(),
                )
            },
            Outcome::Done
        )
}

/// Has the compiler make a compiled for every instance of a loop that has these `Listed` arguments.
#[inline]
pub fn compile_twin<M: Mark, Listed, F: FnOnce() -> Finished>(_: M, _: F) {
    std::hint::black_box(entry::<M, Listed, F> as unsafe fn(*mut F));
}

#[inline(never)]
fn run(closure: impl FnOnce() -> Finished) {
    closure();
}

/// The compiler knows this function by its path.
///
/// # Safety
///
/// The closure is not used again.
#[inline(never)]
unsafe fn entry<M: Mark, Key, F: FnOnce() -> Finished>(closure: *mut F) {
    hooks::declare(identity::<M, Key, F>(), M::DIRECTIVE);
    // SAFETY: the closure is valid, and nothing uses or drops it after this move.
    run(unsafe { closure.read() });
}

/// A constant once it is optimised, and the same in every build of one program.
#[inline]
fn identity<M, Key, F>() -> u64 {
    struct Bits(u64);

    impl Hasher for Bits {
        #[inline]
        fn finish(&self) -> u64 {
            self.0
        }

        #[inline]
        fn write(&mut self, bytes: &[u8]) {
            bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
        }

        /// A `TypeId` is a hash already, and comes as one word.
        #[inline]
        fn write_u64(&mut self, word: u64) {
            self.0 = self.0.rotate_left(8) ^ word;
        }
    }

    let mut bits = Bits(0);
    typeid::of::<(M, Key)>().hash(&mut bits);
    bits.finish() ^ size_of::<F>() as u64
}

/// What has come of an attempt to run a loop in parallel. Unless it is done, the loop is to run as it is written.
enum Outcome {
    Done,
    Serial(Serial),
    /// It has run on copies.
    Compared(Box<Comparison>),
}

impl Outcome {
    /// # Safety
    ///
    /// The loop has run as it is written, and what it has borrowed is still there.
    unsafe fn finish(self) {
        match self {
            Outcome::Done => {}
            Outcome::Serial(serial) => serial.finish(),
            // SAFETY: the originals are still borrowed, and the serial loop has left valid values in them.
            Outcome::Compared(comparison) => unsafe { comparison.compare() },
        }
    }
}

/// Unless it is done, the host has caught up, and the closure has the true values.
///
/// # Safety
///
/// The instance is that of the closure's type. The closure is valid, and not otherwise in use. Any
/// `later` is finished before the next use of the loop's variables, or dropped before they are.
#[inline]
unsafe fn attempt(
    marked: &'static Loop,
    instance: &'static site::Instance,
    clauses: &Clauses<'_>,
    stretch: Option<StretchOfCall<'_>>,
    closure: *mut u8,
) -> Outcome {
    // The host may have to take over at any point, so it has caught up before, and waits.
    let may_stop =
        stretch.is_some() || matches!(instance, Ok((compiled, _)) if compiled.stops.is_some());
    if let (true, Some(unawaited)) = (may_stop, clauses.unawaited) {
        unawaited.wait();
    }
    // SAFETY: the contracts are the same.
    unsafe {
        match may_stop || clauses.unawaited.is_none() && clauses.shared.is_empty() {
            true => attempt_with(marked, instance, clauses, None, stretch, closure),
            false => attempt_ahead(marked, instance, clauses, closure),
        }
    }
}

/// # Safety
///
/// As for [`attempt`].
unsafe fn attempt_ahead(
    marked: &'static Loop,
    instance: &'static site::Instance,
    clauses: &Clauses<'_>,
    address: *mut u8,
) -> Outcome {
    let alone = Unawaited::default();
    let unawaited = clauses.unawaited.unwrap_or(&alone);
    let described = instance.as_ref().map(|&(compiled, _)| {
        // SAFETY: the description is of this closure's type.
        let closure = unsafe { captures::Closure::new(address, compiled) };
        (closure, compiled)
    });
    // The macro shares variables only in a function whose every instance it has seen.
    assert!(
        described.is_ok() || !scalars::any_on_device(clauses.shared),
        "hetacc: the build has lost its code for {marked}"
    );
    let scalars = &(described.iter())
        .map(|(closure, compiled)| scalars::gather(clauses.shared, closure, compiled))
        .next()
        .unwrap_or_default();
    // SAFETY: by the contract.
    let outcome = unsafe {
        attempt_with(
            marked,
            instance,
            clauses,
            Some(Outstanding { unawaited, scalars }),
            None,
            address,
        )
    };
    let runs_as_written = !matches!(outcome, Outcome::Done) && !marked.is_fused();
    let is_over = matches!(outcome, Outcome::Done) && !clauses.is_followed;
    if runs_as_written || is_over {
        unawaited.wait();
    }
    if let (Ok((closure, compiled)), true) = (&described, runs_as_written) {
        // SAFETY: nothing assigns to a variable while the closure borrows it.
        unsafe { scalars::redirect(clauses.shared, closure, compiled) };
    }
    outcome
}

/// # Safety
///
/// As for [`attempt`].
unsafe fn attempt_with(
    marked: &'static Loop,
    instance: &'static site::Instance,
    clauses: &Clauses<'_>,
    outstanding: Option<Outstanding<'_>>,
    stretch: Option<StretchOfCall<'_>>,
    closure: *mut u8,
) -> Outcome {
    let without_code = |cause: &str| {
        residency::detach_all(clauses.guarded, marked.site());
        Outcome::Serial(Serial::without_code(
            marked,
            cause,
            clauses.is_wanted,
            clauses.device,
        ))
    };
    let (compiled, state) = match (instance, clauses.unset) {
        (Ok(found), None) => (found.0, &found.1),
        (Ok(_), Some(name)) => {
            return without_code(&format!(
                "`{name}` has no value yet in {marked}: use it once before the loop"
            ));
        }
        (Err(cause), _) => return without_code(cause),
    };
    // SAFETY: the description is of this closure's type.
    let closure = unsafe { captures::Closure::new(closure, compiled) };
    residency::open_values(clauses.guarded, &closure, marked.site());
    // The lists are filled in place, since moving them would take most of a short call's time.
    let mut arrays = captures::Arrays::new();
    closure.add_arrays(&mut arrays);
    let mut addresses = closure.variable_addresses();
    let mut values = captures::Slots::new();
    closure.add_values(&mut values);
    let mut stand_ins = StandIns::new(marked, compiled);
    // SAFETY: the arrays and the values have just been read from the closure, which borrows all that it reaches.
    let replaced = unsafe {
        stand_ins.gather(
            &closure,
            clauses.guarded,
            || Device::asked_for(clauses.is_wanted, clauses.device),
            &mut arrays,
            &mut values,
        )
    };
    if let Err(cause) = replaced {
        residency::release_all(clauses.guarded, marked.site());
        return Outcome::Serial(Serial::new(marked, Some(cause)));
    }
    let is_in_place = stand_ins.is_in_place();
    if compiled.compared.is_some() {
        residency::release_all(clauses.guarded, marked.site());
    }
    let comparison = compiled.compared.filter(|_| is_in_place).map(|types| {
        let mut comparison = Box::new(Comparison::new(marked, clauses.is_wanted, clauses.device));
        for (number, array) in arrays.iter_mut().enumerate() {
            array.must_be_present = false;
            if array.is_mutable {
                array.subarray().inspect(|subarray| {
                    subarray.open(subarray.elements.clone(), true, marked.site())
                });
                comparison.shadow_array(compiled.array_names[number], types[number], array);
            }
        }
        for (variable, address) in compiled.variables.iter().zip(&mut addresses) {
            // SAFETY: the closure borrows the variable.
            *address = unsafe {
                comparison.shadow(
                    variable.name,
                    variable.data_type,
                    *address,
                    variable.bytes,
                    1,
                )
            };
        }
        comparison
    });
    if compiled.compared.is_none() && !compiled.is_apart() {
        // SAFETY: these are the closure's arrays, or their stand-ins.
        unsafe {
            residency::attach(
                clauses.guarded,
                compiled,
                &mut arrays,
                &addresses,
                marked.site(),
            )
        };
    }
    // SAFETY: these are still the description's arrays, and no guard attaches after this.
    unsafe { stand_ins.shadow(&mut arrays, &mut values) };
    let request = Request {
        marked,
        device: clauses.device,
        is_wanted: clauses.is_wanted,
        is_async: clauses.is_async
            && is_in_place
            && comparison.is_none()
            && stretch.is_none()
            && compiled.stops.is_none(),
        is_undoable: false,
        is_reported: stretch.is_some_and(|it| !it.is_first),
        stretch,
        is_inspection: false,
        is_inspected: false,
        is_last: true,
        stage_depth: None,
        is_chain: clauses.is_chain,
        later: clauses.later.filter(|_| compiled.appended.is_empty()),
        outstanding,
        rooms: &[],
        inputs: &[],
        values: &[],
        compiled,
        state,
    };
    // SAFETY: the description was made from this closure's IR. It has named these values, arrays and variables, which
    // the closure borrows, or whose copies outlast the call.
    let ran = unsafe {
        match compiled.appended {
            [] => phases::run(request, &mut arrays, &mut values, addresses),
            _ => appends::run(
                request,
                &closure,
                clauses.guarded,
                &mut arrays,
                &mut values,
                addresses,
            ),
        }
    };
    if let Err(serial) = ran {
        return Outcome::Serial(serial);
    }
    drop(stand_ins);
    crate::call::copy_advice::advise(marked);
    crate::call::idle_advice::advise();
    // SAFETY: the loop is done, so the closure is neither called nor dropped.
    unsafe { closure.free_consumed() };
    comparison.map_or(Outcome::Done, Outcome::Compared)
}

#[cfg(test)]
mod tests;
