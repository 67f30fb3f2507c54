//! Takes an inner loop out of its iteration: loop outlining.
//!
//! The iteration stores what the loop takes from before it in a *frame*, and calls a driver of the shim's. That
//! calls a *step* with each number, and with a pointer to each of the loop's states. Once all is inlined again,
//! frames and states are registers.

use super::code::{END, numbered, parameters};
use super::expressions::evaluate;
use super::lower::{self, Variant, leave, regroup};
use crate::analyse::{Element, Hoist, Inner, Recurrence, Sharing};
use crate::instance::Loop;
use crate::ir::{Code, Edits, Function, Instruction, Op, Site, Type, alignment};

/// The loads that are made before the loop, each with its result.
fn fixed_loads<'f>(
    found: &'f Loop,
    inner: &'f Inner,
    variant: Variant<'_>,
) -> impl Iterator<Item = (Site, &'f String, &'f Type)> + use<'f> {
    let count = if variant.is_checked {
        0
    } else {
        inner.fixed_loads.len()
    };
    inner.fixed_loads[..count].iter().filter_map(|&site| {
        let load = &found.body.function[site];
        Some((site, load.result.as_ref()?, load.ty.as_ref()?))
    })
}

/// Each value in a frame, with its type and its offset, and then the frame's size.
pub(super) fn frame(
    found: &Loop,
    inner: &Inner,
    variant: Variant<'_>,
) -> (Vec<(String, Type, u64)>, u64) {
    let fixed = ["%context", "%locals"]
        .into_iter()
        .chain(variant.is_watched.then_some("%counters"));
    let mut end = 0;
    let placed = fixed
        .map(|name| (name.to_owned(), Type::Pointer))
        .chain(inner.live_ins.clone())
        .chain(fixed_loads(found, inner, variant).map(|(_, name, ty)| (name.clone(), ty.clone())))
        .map(|(name, ty)| {
            let offset = u64::next_multiple_of(end, alignment(ty.bytes()));
            end = offset + ty.bytes();
            (name, ty, offset)
        });
    (placed.collect(), end.next_multiple_of(16))
}

/// Fills the frame and the states, and returns the number of steps.
fn prepare(
    found: &Loop,
    variant: Variant<'_>,
    inner: &Inner,
    room: &str,
    states: &[String],
    code: &mut Code,
    edits: &mut Edits,
) -> String {
    let mut loads = Code::new(format!("fixed.{}", inner.id));
    for (name, ty, offset) in frame(found, inner, variant).0 {
        let place = code.offset(room, offset);
        match fixed_loads(found, inner, variant).find(|(_, it, _)| **it == name) {
            Some((site, ..)) => {
                let lowered = edits.replacements.get(&site).and_then(|it| it.last());
                let value = loads.value(lowered.unwrap_or(&found.body.function[site]).text.clone());
                loads.store(value, &ty, &place);
            }
            None => code.store(name, &ty, &place),
        }
    }
    for (state, place) in inner.states.iter().zip(states) {
        code.store(&state.first, &state.ty, place);
    }
    let count = evaluate(found, &inner.count, code, edits);
    let count = code.value(format!("call i128 @llvm.smax.i128(i128 {count}, i128 0)"));
    let count = code.value(format!(
        "call i128 @llvm.smin.i128(i128 {count}, i128 {})",
        u64::MAX
    ));
    let count = code.resized(count, 128, 64, "zext");
    if !loads.instructions.is_empty() {
        let has_steps = code.value(format!("icmp ne i64 {count}, 0"));
        code.only_if(&has_steps, loads.instructions);
    }
    count
}

/// Ends the preheader with `code`, and goes on after the loop with the values at `states`.
fn skip(found: &Loop, inner: &Inner, states: &[String], mut code: Code, edits: &mut Edits) {
    let function = &found.body.function;
    for (state, place) in inner.states.iter().zip(states) {
        code.load(&state.last, &state.ty, place);
    }
    code.instructions.push(function.jump(inner.exit.1));
    edits.replace(function.terminator(inner.preheader), code.instructions);
    edits.heirs.insert(
        function.blocks[inner.exit.0].label.clone(),
        function.blocks[inner.preheader].label.clone(),
    );
}

/// Has `driver` run the loop. It takes the frame, the number of steps and the states.
pub(super) fn hand_over(
    found: &Loop,
    variant: Variant<'_>,
    inner: &Inner,
    driver: &str,
    edits: &mut Edits,
) {
    let prefix = format!("loop.{}", inner.id);
    let mut rooms = Code::new(format!("{prefix}.room"));
    let mut code = Code::new(prefix);
    let mut room = |bytes: u64| rooms.value(format!("alloca [{bytes} x i8], align 16"));
    let states = Vec::from_iter(inner.states.iter().map(|state| room(state.ty.bytes())));
    let frame = room(frame(found, inner, variant).1);
    edits.prologue.extend(rooms.instructions);
    let count = prepare(found, variant, inner, &frame, &states, &mut code, edits);
    let pointers = String::from_iter(states.iter().map(|state| format!(", ptr {state}")));
    code.effect(format!(
        "call void @{driver}(ptr {frame}, i64 {count}{pointers})"
    ));
    skip(found, inner, &states, code, edits);
}

/// Has the iteration return before the loop, and gives the parameters that it then takes.
pub(super) fn stop_before(
    found: &Loop,
    variant: Variant<'_>,
    inner: &Inner,
    edits: &mut Edits,
) -> Vec<String> {
    let mut code = Code::new("before".to_owned());
    let states = Vec::from_iter(numbered("state", inner.states.len()));
    let count = prepare(found, variant, inner, "%frame", &states, &mut code, edits);
    code.store(count, &Type::Int(64), "%count");
    code.effect("ret void".to_owned());
    edits.replace(
        found.body.function.terminator(inner.preheader),
        code.instructions,
    );
    ["%frame", "%count"]
        .map(String::from)
        .into_iter()
        .chain(states)
        .collect()
}

/// Has it take the loop's results from its parameters, and gives those.
pub(super) fn resume_after(found: &Loop, inner: &Inner, edits: &mut Edits) -> Vec<String> {
    let states = Vec::from_iter(numbered("state", inner.states.len()));
    skip(found, inner, &states, Code::new("after".to_owned()), edits);
    states
}

fn open_frame(found: &Loop, variant: Variant<'_>, inner: &Inner) -> Code {
    let mut code = Code::new("frame".to_owned());
    for (name, ty, offset) in frame(found, inner, variant).0 {
        let place = code.offset("%frame", offset);
        code.load(&name, &ty, &place);
    }
    code.load_captures(found);
    code
}

/// For each load from one of the elements, what makes it from the parameter `%element.N` instead.
fn loads_from(function: &Function, elements: &[&Element]) -> Vec<(Site, Vec<Instruction>)> {
    let loads = elements
        .iter()
        .enumerate()
        .flat_map(|(number, element)| element.loads.iter().map(move |load| (number, load)));
    let replaced = loads.map(|(number, &(site, offset))| {
        let mut code = Code::new(format!("hoisted.{}.{}", site.block, site.position));
        let (Some(name), Some(ty)) = (&function[site].result, &function[site].ty) else {
            unreachable!("it has a value")
        };
        let place = code.offset(&format!("%element.{number}"), offset);
        code.define(name, format!("load {ty}, ptr {place}, align 1"));
        (site, code.instructions)
    });
    replaced.collect()
}

/// How much of a step a function runs.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Whole,
    /// What needs no earlier step. In place of the states, it takes room for the `%operands`.
    Parallel(&'a Recurrence),
    /// The rest, as far as that changes the states. It takes the `%operands` before those.
    Serial(&'a Recurrence),
}

/// Each operand, with its place.
fn operands<'r>(
    recurrence: &'r Recurrence,
    code: &mut Code,
) -> Vec<(&'r String, &'r Type, String)> {
    let mut end = 0;
    let placed = recurrence.operands.iter().map(|(name, ty)| {
        let place = code.offset("%operands", end);
        end += ty.bytes();
        (name, ty, place)
    });
    placed.collect()
}

fn remove(edits: &mut Edits, site: Site) {
    edits.insertions.remove(&site);
    edits.replace(site, Vec::new());
}

/// Leaves of a step what makes a recurrence's operands, and the writes unless a whole step is to make those.
fn keep_parallel_part(found: &Loop, inner: &Inner, recurrence: &Recurrence, edits: &mut Edits) {
    let function = &found.body.function;
    let writes = found
        .analysis
        .accesses
        .iter()
        .filter(|it| it.writes && recurrence.is_stored)
        .map(|it| it.site);
    let writes = writes.filter(|site| found.analysis.cfg.contains(inner.id, site.block));
    writes
        .chain(recurrence.dependent.iter().copied())
        .for_each(|site| remove(edits, site));
    let definitions = function.definitions();
    let mut places = Code::new("operands".to_owned());
    for (name, ty, place) in operands(recurrence, &mut places) {
        let mut code = Code::new(format!("{}.store", &place[1..]));
        code.store(name, ty, &place);
        edits.insert(
            function.terminator(definitions[name.as_str()].block),
            code.instructions,
        );
    }
    edits.prologue.extend(places.instructions);
}

/// Leaves of a step only its recurrence. Its checks have passed, and a branch that is not the recurrence's may go either way.
fn keep_serial_part(found: &Loop, inner: &Inner, recurrence: &Recurrence, edits: &mut Edits) {
    let function = &found.body.function;
    let cfg = &found.analysis.cfg;
    let mut code = Code::new("operands".to_owned());
    for (name, ty, place) in operands(recurrence, &mut code) {
        code.load(name, ty, &place);
    }
    edits.prologue.extend(code.instructions);
    let is_kept = |site: &Site| {
        recurrence.serial.contains(site) || inner.inductions.iter().any(|(phi, _)| phi == site)
    };
    for (site, _) in function
        .instructions()
        .filter(|(site, _)| cfg.contains(inner.id, site.block) && !is_kept(site))
    {
        remove(edits, site);
        if site == function.terminator(site.block) {
            let on = cfg
                .ways_on(function, site.block)
                .find(|&to| cfg.contains(inner.id, to));
            let unreachable = Instruction::written(None, "unreachable".to_owned());
            edits.replace(site, vec![on.map_or(unreachable, |to| function.jump(to))]);
        }
    }
}

/// It takes the frame, its number, the states, and the `elements` that have been loaded for it, after the
/// checks of the `hoists`.
pub(super) fn step(
    name: &str,
    found: &Loop,
    variant: Variant<'_>,
    inner: &Inner,
    elements: &[&Element],
    hoists: &[&Hoist],
    part: Part<'_>,
) -> Function {
    let function = &found.body.function;
    let mut edits = lower::edits(found, variant);
    edits
        .prologue
        .extend(open_frame(found, variant, inner).instructions);
    edits.replacements.extend(
        function
            .instructions_in(0)
            .map(|(site, _)| (site, Vec::new())),
    );
    edits.replace(function.terminator(0), vec![function.jump(inner.header)]);
    edits.replacements.extend(loads_from(function, elements));
    fixed_loads(found, inner, variant).for_each(|(site, ..)| remove(&mut edits, site));
    for check in hoists.iter().flat_map(|hoist| &hoist.checks) {
        edits.force(function, (check.branch, check.holds));
    }
    let shared = match &inner.sharing {
        Some(Sharing::Folds(folds)) => Some(folds),
        _ => None,
    };
    for (fold, updates) in inner.folds.as_ref().or(shared).into_iter().flatten() {
        updates
            .iter()
            .for_each(|update| regroup(function, &mut edits, fold, update));
    }
    let (states, has_operands) = match part {
        Part::Whole => (&inner.states[..], false),
        Part::Parallel(recurrence) => {
            keep_parallel_part(found, inner, recurrence, &mut edits);
            (&[][..], true)
        }
        Part::Serial(recurrence) => {
            keep_serial_part(found, inner, recurrence, &mut edits);
            (&inner.states[..], true)
        }
    };
    let code_at = |site: Site| Code::new(format!("step.{}", site.position));
    for (site, induction) in &inner.inductions {
        let mut code = code_at(*site);
        induction.write(&mut code, "%number");
        edits.replace(*site, code.instructions);
    }
    let mut end = Code::new("end".to_owned());
    end.label(END);
    for (state, place) in states.iter().zip(numbered("state", states.len())) {
        let mut code = code_at(state.site);
        code.load(
            function[state.site]
                .result
                .as_deref()
                .expect("it is a `phi`"),
            &state.ty,
            &place,
        );
        edits.replace(state.site, code.instructions);
        end.store(&state.next, &state.ty, &place);
    }
    end.effect("ret void".to_owned());
    edits.epilogue.extend(end.instructions);
    let (_, holds) = function
        .condition(inner.exit.0, |to| to != inner.exit.1)
        .expect("a counted loop has a test");
    edits.force(function, (function.terminator(inner.exit.0), holds));
    leave(
        function,
        &mut edits,
        function.terminator(inner.latch),
        inner.header,
    );
    let first = ["%frame", "%number"].map(String::from).into_iter();
    let names = first
        .chain(has_operands.then(|| "%operands".to_owned()))
        .chain(numbered("state", states.len()))
        .chain(numbered("element", elements.len()));
    Function {
        name: format!("@{name}"),
        parameters: parameters(names),
        subprogram: None,
        ..function.edited(edits)
    }
}

/// Says what a step is going to load. It takes the frame, the step's number and the elements that are `given`,
/// and then room for whether it passes the monotonic checks, for whether it passes the others, and for each address.
pub(super) fn hoist(
    name: &str,
    found: &Loop,
    variant: Variant<'_>,
    inner: &Inner,
    hoist: &Hoist,
    given: &[&Element],
) -> Function {
    let function = &found.body.function;
    let mut code = open_frame(found, variant, inner);
    let loads = loads_from(function, given);
    let in_order = found
        .analysis
        .cfg
        .order
        .iter()
        .flat_map(|&block| function.instructions_in(block));
    for (site, instruction) in in_order.filter(|(site, _)| hoist.code.contains(site)) {
        match (
            inner.inductions.iter().find(|(phi, _)| *phi == site),
            loads.iter().find(|(load, _)| *load == site),
        ) {
            (Some((_, induction)), _) => induction.write(&mut code, "%number"),
            (_, Some((_, load))) => code.instructions.extend_from_slice(load),
            _ => code.instructions.push(instruction.without_promises()),
        }
    }
    for (place, is_monotonic) in [("%passes.as.end", true), ("%passes", false)] {
        let mut all = "true".to_owned();
        for check in hoist
            .checks
            .iter()
            .filter(|check| check.is_monotonic == is_monotonic)
        {
            let Op::Branch { condition } = &function[check.branch].op else {
                unreachable!("a check is a branch")
            };
            let passes = code.value(format!("icmp eq i1 {condition}, {}", check.holds));
            all = code.value(format!("and i1 {all}, {passes}"));
        }
        code.store(all, &Type::Int(1), place);
    }
    for (element, place) in hoist
        .elements
        .iter()
        .zip(numbered("place", hoist.elements.len()))
    {
        let first = code.offset(
            &element.address.to_string(),
            -i128::from(element.loads[0].1),
        );
        code.store(first, &Type::Pointer, &place);
    }
    let first = ["%frame", "%number"]
        .map(String::from)
        .into_iter()
        .chain(numbered("element", given.len()));
    let names = first
        .chain(["%passes.as.end", "%passes"].map(String::from))
        .chain(numbered("place", hoist.elements.len()));
    code.into_function(name, parameters(names))
}
