//! One instance of a loop, as the analysis leaves it for the later stages.

use crate::analyse::{Analysis, Model};
use crate::captures::{Captures, Input, Length, Source, input_name};
use crate::ir::{self, Metadata};
use crate::stops::Stops;
use crate::{Cause, Directive, OnceStatic, Refusal, recursion};
use std::collections::HashSet;

/// A marked loop with one choice of its function's generic arguments.
pub struct Instance {
    /// Its entry's.
    pub symbol: String,
    /// Its clauses.
    pub directive: Directive,
    /// That of its closure's type, by which the program finds it.
    pub(crate) identity: u64,
    /// Whether it has another marked loop inside, through a call.
    pub(crate) calls_marked: bool,
    /// The statics that it would have to capture.
    pub(crate) once_statics: Vec<OnceStatic>,
    /// What it does on a path that only the host can take.
    pub(crate) host_only: Option<Cause>,
    /// Whether it may run in parallel.
    pub verdict: Result<Loop, Refusal>,
}

/// A loop that may run in parallel.
pub struct Loop {
    pub(crate) body: ir::Module,
    pub(crate) captures: Captures,
    pub(crate) analysis: Analysis,
    /// The inputs that anything needs, in the order of their slots among a call's values.
    pub(crate) slots: Vec<usize>,
    /// The line of each of the model's accesses.
    pub(crate) access_lines: Vec<u32>,
    /// Why it will most likely run serially.
    pub(crate) doubt: Option<Refusal>,
    /// Whether it allocates a block whose size only a call knows.
    pub(crate) has_sized_block: bool,
    /// What does its work in a better order.
    pub(crate) rearranged: Option<Rearranged>,
    /// The same loop with no checks, for the calls whose evidence has passed them before.
    pub(crate) trusted: Option<Box<Loop>>,
    /// What makes those checks alone, for the other calls.
    pub(crate) inspector: Option<Box<Loop>>,
    /// What tells it the serial order where its iterations meet.
    pub(crate) rehearsal: Option<Box<Loop>>,
    /// If it is a stage, what must hold for it to do its part of that.
    pub(crate) premises: Vec<Model>,
}

/// The loops that run one after another in another's place.
pub(crate) struct Rearranged {
    /// They have its captures and its slots.
    pub(crate) stages: Vec<Loop>,
    /// Whether they are better for the CPU too.
    pub(crate) suits_cpu: bool,
    /// Whether they are slower where the loop has enough parallel iterations.
    pub(crate) only_adds_threads: bool,
}

impl Loop {
    pub(crate) fn new(body: ir::Module, captures: Captures, analysis: Analysis) -> Loop {
        let metadata = Metadata::of(&body.rest);
        let line = |&site| Some(metadata.place(body.function[site].location?)?.0);
        let access_lines = analysis
            .model
            .sites
            .iter()
            .map(|site| line(site).unwrap_or(0))
            .collect();
        let mentioned = HashSet::<_>::from_iter(
            body.function
                .instructions()
                .flat_map(|(_, it)| &it.mentions),
        );
        let is_needed = |&input: &usize| {
            mentioned.contains(&input_name(input))
                || analysis.model.inputs.contains(&input)
                || captures
                    .arrays
                    .iter()
                    .any(|array| array.length == Length::Input(input))
                || captures.inputs[input].source == Source::Runtime
        };
        let slots = (0..captures.inputs.len()).filter(is_needed).collect();
        Loop {
            body,
            captures,
            analysis,
            slots,
            access_lines,
            doubt: None,
            has_sized_block: false,
            rearranged: None,
            trusted: None,
            inspector: None,
            rehearsal: None,
            premises: Vec::new(),
        }
    }

    /// Whether its helpers call themselves, with checks of the stack. The host also runs a reduction's function, and could not stop there.
    pub(crate) fn recurses(&self) -> bool {
        !self.analysis.has_function() && recursion::is_in(&self.body.rest)
    }

    /// `None` if no iteration can stop, but for want of stack.
    pub(crate) fn stops(&self) -> Option<Stops> {
        Stops::of(&self.body.function, &self.analysis)
    }

    /// Whether a call may be undone, for a stop of any kind.
    pub(crate) fn is_undoable(&self) -> bool {
        self.stops().is_some() || self.recurses() || self.analysis.stops_for_shadows()
    }

    /// Whether its scatter looks like a serial loop's, as that of an elimination or of a transform's stages does.
    pub(crate) fn may_well_meet(&self) -> bool {
        let meetings = &self.analysis.meetings;
        !(meetings.watched.is_empty() || self.rehearsal.is_some() || meetings.picks_rows)
    }

    /// Whether printing is all its work, which the host has to do anyway.
    pub(crate) fn only_prints(&self) -> bool {
        let analysis = &self.analysis;
        analysis.output().is_some()
            && analysis.is_straight
            && analysis.reductions.is_empty()
            && analysis.accesses.iter().all(|it| !it.writes)
    }

    /// What takes out the checks that the footprint makes.
    pub(crate) fn without_hoisted_checks(&self) -> ir::Edits {
        let Analysis {
            hoisted_checks,
            preconditions,
            ..
        } = &self.analysis;
        let mut edits = ir::Edits::default();
        for &check in hoisted_checks.iter().chain(preconditions) {
            edits.force(&self.body.function, check);
        }
        edits
    }

    /// The other loops that a call may run: its stages, and then its inspector or its rehearsal.
    pub(crate) fn companions(&self) -> impl Iterator<Item = &Loop> {
        let stages = self.rearranged.iter().flat_map(|it| &it.stages);
        stages.chain(self.inspector.as_deref().or(self.rehearsal.as_deref()))
    }

    /// The line and the column of an instruction in the loop's file.
    pub(crate) fn place(&self, site: ir::Site) -> Option<(u32, u32)> {
        Metadata::of(&self.body.rest).place(self.body.function[site].location?)
    }

    /// What the source calls each of the model's arrays.
    pub(crate) fn array_names(&self) -> Vec<&str> {
        let arrays = &self.captures.arrays;
        let model = &self.analysis.model;
        let scanned = model.scanned.iter().map(|&(array, _)| array);
        let others = scanned.chain(model.phantoms.iter().copied());
        let name = |array: usize| &*arrays[array].name;
        (0..arrays.len())
            .map(name)
            .chain(["a check"])
            .chain(others.map(name))
            .collect()
    }

    /// Whether a scan's increments may panic where all hoisted checks pass.
    pub(crate) fn measure_can_panic(&self) -> bool {
        let analysis = &self.analysis;
        let function = &self.body.function;
        let is_hoisted = |site| {
            (analysis
                .hoisted_checks
                .iter()
                .chain(&analysis.preconditions))
            .any(|it| it.0 == site)
        };
        let may_fail = |&site: &ir::Site| match function[site].call() {
            Some((callee, _)) => !callee.starts_with("llvm."),
            None if site == function.terminator(site.block) => {
                let mut next = function.blocks[site.block].successors.iter();
                next.any(|&it| analysis.cfg.is_doomed[it]) && !is_hoisted(site)
            }
            None => !analysis.index_checks.is_empty(),
        };
        analysis.can_panic
            && analysis
                .measure
                .iter()
                .flat_map(|it| &it.kept)
                .any(may_fail)
    }

    /// The slots that may hold a value's address on the device, with the names of their variables.
    pub(crate) fn indirect(&self, directive: &Directive) -> Vec<(usize, &str)> {
        let inputs = self.slots.iter().map(|&it| &self.captures.inputs[it]);
        let is_borrowed_float = |input: &Input| {
            matches!(input.ty, ir::Type::Float(32 | 64))
                && matches!(&input.source, Source::Bytes(place, _) if matches!(place[..], [_, 0]))
        };
        let each = inputs.enumerate().take(u32::BITS as usize);
        let named =
            each.filter(|(_, it)| directive.indirect.contains(&it.name) && is_borrowed_float(it));
        named.map(|(slot, it)| (slot, &*it.name)).collect()
    }

    pub(crate) fn slot_of(&self, input: usize) -> usize {
        (self.slots.iter().position(|&it| it == input)).expect("it is needed")
    }
}
