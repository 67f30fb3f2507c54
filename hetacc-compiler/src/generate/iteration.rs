//! Writes, as IR, the functions that a kernel's driver calls: one iteration, and an access's address.
//!
//! An iteration is the loop's own function, with each level's induction variables computed from its
//! counter and its test forced to pass, and a return in place of the innermost back edge.

use super::code::{END, numbered, parameters};
use super::expressions::evaluate;
use super::lower::{self, FAIL, Variant, is_in_memory, leave, regroup};
use super::{meetings, output, pivots, shadows, steps, windows};
use crate::analyse::{Analysis, Level, Measure};
use crate::captures::input_name;
use crate::instance::Loop;
use crate::ir::{Code, Edits, Function, Instruction, Op, Parameter, Site, Type, Value};
use crate::schedule::Grouping;

/// The block in which a thread leaves an iteration to another of its group.
const FOLLOWER: &str = "%hetacc.follower";

/// The context that an iteration is given, where it makes one of its own.
const LAUNCHED: &str = "%launched";

/// How much of an iteration a function runs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage<'a> {
    Whole,
    /// All of it in one thread of a group, and in the others what they share. They meet at the barrier with this name. It also
    /// takes `%leads`.
    Led(&'a Grouping, &'a str),
    /// All of it, with its window in shared memory. It also takes where that is.
    Windowed,
    /// What makes the increments of its scans.
    Measure,
    /// What comes before its first inner loop. It also takes room for that loop's `%frame`, `%count` and states.
    Before,
    /// The same, but it returns where it would panic.
    Count,
    /// What comes after that loop. It also takes the states.
    After,
}

/// Each such function takes the context, the shim's locals and the counters, and then these pointers.
fn with_counters(
    analysis: &Analysis,
    pointers: impl IntoIterator<Item = String>,
) -> Vec<Parameter> {
    let first = ["%context", "%locals"].map(String::from).into_iter();
    parameters(
        first
            .chain(numbered("counter", analysis.levels.len()))
            .chain(pointers),
    )
}

/// It takes the total of each reduction and each packed element. `drivers` has, for each inner loop, the
/// shim's function that runs it, if any.
pub(super) fn iteration(
    name: &str,
    found: &Loop,
    variant: Variant<'_>,
    stage: Stage<'_>,
    drivers: &[Option<String>],
) -> Function {
    let function = &found.body.function;
    let analysis = &found.analysis;
    let mut edits = lower::edits(found, variant);
    let mut setup = Code::new("setup".to_owned());
    let has_scratch = !analysis.scratch.is_empty();
    if has_scratch {
        setup.define(
            "%context",
            format!("alloca [{} x ptr]", 1 + found.captures.arrays.len()),
        );
        setup.load_inputs(found, LAUNCHED);
        choose_scratch(found, &mut setup, &mut edits);
        setup.load_origins(found);
    } else {
        setup.load_captures(found);
    }
    if variant.is_watched {
        setup.define(
            "%counters",
            format!("alloca [{} x i64]", analysis.levels.len()),
        );
        for level in 0..analysis.levels.len() {
            let counter = setup.offset("%counters", 8 * level);
            setup.effect(format!("store i64 %counter.{level}, ptr {counter}"));
        }
    }
    let finish = shadows::track(found, &mut setup, &mut edits);
    meetings::watch(found, &mut setup, &mut edits);
    output::record(found, &mut setup, &mut edits);
    edits.prologue.extend(setup.instructions);
    if let Some(pivots) = &analysis.pivots {
        pivots::split(found, pivots, &mut edits);
    }
    for (number, level) in analysis.levels.iter().enumerate() {
        enter(found, &mut edits, number, level, stage);
    }
    let mut pointers = Vec::from_iter(numbered("total", analysis.reductions.len()).chain(
        numbered("pack", variant.packed.len() + variant.records.len()),
    ));
    for (number, (inner, driver)) in analysis.inner.iter().zip(drivers).enumerate() {
        match (stage, driver) {
            (Stage::Before | Stage::Count, _) if number == 0 => {
                pointers.extend(steps::stop_before(found, variant, inner, &mut edits))
            }
            (Stage::After, _) if number == 0 => {
                pointers.extend(steps::resume_after(found, inner, &mut edits))
            }
            (_, Some(driver)) => steps::hand_over(found, variant, inner, driver, &mut edits),
            _ => {}
        }
    }
    match (stage, &analysis.measure) {
        (Stage::Led(grouping, barrier), _) => {
            for &site in &grouping.lone_writes {
                leave_to_leader(function, &mut edits, site, barrier);
            }
            pointers.push("%leads".to_owned());
            dismiss_followers(function, &mut edits, grouping, barrier);
        }
        (Stage::Windowed, _) => {
            let window = analysis
                .window
                .as_ref()
                .expect("it is scheduled only with one");
            pointers.extend(windows::load_from_shared(found, window, &mut edits));
        }
        (Stage::Count, _) => {
            for (site, _) in function
                .instructions()
                .filter(|(site, _)| analysis.cfg.is_doomed[site.block])
            {
                let end =
                    (site.position == 0).then(|| Instruction::written(None, "ret void".to_owned()));
                edits.insertions.remove(&site);
                edits.replace(site, Vec::from_iter(end));
            }
        }
        (Stage::Measure, Some(measure)) => slice(found, &mut edits, measure),
        _ => {}
    }
    let innermost = &analysis.levels[analysis.levels.len() - 1];
    leave(
        function,
        &mut edits,
        innermost.latch,
        innermost.test.0.block,
    );
    edits.epilogue.extend(end(found, innermost, stage, finish));
    let mut parameters = with_counters(analysis, pointers);
    if has_scratch {
        parameters[0].name = LAUNCHED.to_owned();
    }
    Function {
        name: format!("@{name}"),
        parameters,
        subprogram: None,
        ..function.edited(edits)
    }
}

/// Defines `%context` as the launch's own, but with the thread's copy of each scratch array, unless this is the last
/// iteration and the array has no shadow. Inner loops find the arrays there too.
fn choose_scratch(found: &Loop, code: &mut Code, edits: &mut Edits) {
    let Analysis {
        scratch, counts, ..
    } = &found.analysis;
    let arrays = found.captures.arrays.len();
    let mut is_last = "true".to_owned();
    for (level, count) in counts.iter().enumerate() {
        let count = evaluate(found, count, code, edits);
        let count = code.resized(count, 128, 64, "zext");
        let next = code.value(format!("add i64 %counter.{level}, 1"));
        let ends = code.value(format!("icmp eq i64 {next}, {count}"));
        is_last = code.value(format!("and i1 {is_last}, {ends}"));
    }
    for slot in 0..=arrays {
        let mut load = |slot: usize| {
            let place = code.offset(LAUNCHED, 8 * slot);
            code.value(format!("load ptr, ptr {place}"))
        };
        let mut pointer = load(slot);
        if let Some(number) = scratch.iter().position(|array| 1 + array == slot) {
            let copy = load(1 + arrays + number);
            pointer = if found.analysis.is_tracked(slot - 1) {
                code.define(
                    &shadows::subject_name(slot - 1),
                    format!("bitcast ptr {pointer} to ptr"),
                );
                copy
            } else {
                code.value(format!("select i1 {is_last}, ptr {pointer}, ptr {copy}"))
            };
        }
        let place = code.offset("%context", 8 * slot);
        code.effect(format!("store ptr {pointer}, ptr {place}"));
    }
}

/// Replaces a level's `phi`s and its test.
fn enter(found: &Loop, edits: &mut Edits, number: usize, level: &Level, stage: Stage<'_>) {
    let function = &found.body.function;
    let code_at = |site: Site| Code::new(format!("level.{number}.{}", site.position));
    edits.force(function, level.test);
    for (site, induction) in &level.inductions {
        let mut code = code_at(*site);
        induction.write(&mut code, &format!("%counter.{number}"));
        edits.replace(*site, code.instructions);
    }
    let totals = level
        .accumulators
        .iter()
        .copied()
        .enumerate()
        .map(|(reduction, site)| (site, Some(reduction)));
    for (site, reduction) in totals.chain(level.unused.iter().map(|&site| (site, None))) {
        let mut code = code_at(site);
        let (Some(name), Some(ty)) = (&function[site].result, &function[site].ty) else {
            unreachable!("it is a `phi`")
        };
        let reduction = reduction.filter(|&it| !is_in_memory(found, it) && stage != Stage::Before);
        match reduction.map(|it| {
            (
                format!("%total.{it}"),
                found.analysis.reductions[it].scanned,
            )
        }) {
            Some((total, Some(start))) if stage != Stage::Measure => {
                let before = format!("%before.{number}.{}", site.position);
                code.load(&before, ty, &total);
                let add = if let Type::Float(_) = ty {
                    "fadd"
                } else {
                    "add"
                };
                code.define(name, format!("{add} {ty} {}, {before}", input_name(start)));
            }
            Some((total, _)) => code.load(name, ty, &total),
            None => code.define(name, format!("freeze {ty} undef")),
        }
        edits.replace(site, code.instructions);
    }
}

fn end(found: &Loop, level: &Level, stage: Stage<'_>, last: Code) -> Vec<Instruction> {
    let mut code = Code::new("end".to_owned());
    code.label(END);
    for (number, &site) in level.accumulators.iter().enumerate() {
        let Op::Phi { ty, incoming } = &found.body.function[site].op else {
            unreachable!("an accumulator is a `phi`")
        };
        let (next, _) = incoming
            .iter()
            .find(|(_, from)| *from == level.latch.block)
            .expect("the latch leads to the header");
        if !is_in_memory(found, number)
            && found.analysis.reductions[number].scanned.is_some() == (stage == Stage::Measure)
        {
            code.store(next, ty, &format!("%total.{number}"));
        }
    }
    code.instructions.extend(last.instructions);
    code.effect("ret void".to_owned());
    code.instructions
}

/// The others have read what the write replaces, and then see it.
fn leave_to_leader(function: &Function, edits: &mut Edits, site: Site, barrier: &str) {
    let write = edits
        .replacements
        .remove(&site)
        .unwrap_or_else(|| vec![function[site].clone()]);
    let mut code = Code::new(format!("lone.{}.{}", site.block, site.position));
    let leads = code.value("load i8, ptr %leads".to_owned());
    let leads = code.value(format!("trunc i8 {leads} to i1"));
    code.effect(format!("call void @{barrier}()"));
    code.only_if(&leads, write);
    code.effect(format!("call void @{barrier}()"));
    edits.replace(site, code.instructions);
}

fn dismiss_followers(function: &Function, edits: &mut Edits, grouping: &Grouping, barrier: &str) {
    let mut code = Code::new("group".to_owned());
    if grouping.overwrites {
        code.effect(format!("call void @{barrier}()"));
    }
    code.load("%is.leader", &Type::Int(1), "%leads");
    code.effect(format!(
        "br i1 %is.leader, label %hetacc.leader, label {FOLLOWER}"
    ));
    code.label("%hetacc.leader");
    let first = function.after_phis(grouping.alone_from);
    edits
        .insertions
        .entry(first)
        .or_default()
        .splice(..0, code.instructions);
    edits.epilogue.extend([
        Instruction::label(FOLLOWER),
        Instruction::written(None, "ret void".to_owned()),
    ]);
}

/// Leaves only what a scan's first pass runs.
fn slice(found: &Loop, edits: &mut Edits, measure: &Measure) {
    let function = &found.body.function;
    let analysis = &found.analysis;
    for scan in analysis.reductions.iter().filter(|it| it.scanned.is_some()) {
        scan.updates
            .iter()
            .for_each(|update| regroup(function, edits, &scan.fold, update));
    }
    for (site, _) in function
        .instructions()
        .filter(|(site, _)| !measure.kept.contains(site))
    {
        if site != function.terminator(site.block) {
            edits.insertions.remove(&site);
            edits.replace(site, Vec::new());
        } else if analysis.cfg.is_doomed[site.block] {
            let failure = (site.position != 0).then(|| format!("call void @{FAIL}()"));
            let texts = failure.into_iter().chain(["unreachable".to_owned()]);
            edits.replace(
                site,
                texts.map(|text| Instruction::written(None, text)).collect(),
            );
        }
    }
    for &(block, to) in &measure.shortcuts {
        edits.replace(function.terminator(block), vec![function.jump(to)]);
    }
}

/// Gives a value that follows from the counters, such as an access's address, through a pointer. A driver also asks about
/// counters that are no iteration's, so this makes no promise that it is in bounds, or that nothing wraps.
pub(super) fn computed(
    name: &str,
    found: &Loop,
    (slice, value): &(Vec<Site>, Value),
    ty: &Type,
) -> Function {
    let Loop { body, analysis, .. } = found;
    let mut code = Code::new("address".to_owned());
    code.load_captures(found);

    for &site in slice {
        let mut levels = analysis.levels.iter().enumerate();
        match levels.find_map(|(number, level)| {
            Some((
                number,
                level.inductions.iter().find(|(phi, _)| *phi == site)?,
            ))
        }) {
            Some((number, (_, induction))) => {
                induction.write(&mut code, &format!("%counter.{number}"))
            }
            None => code
                .instructions
                .push(body.function[site].without_promises()),
        }
    }
    code.store(value, ty, "%result");
    code.into_function(name, with_counters(analysis, ["%result".to_owned()]))
}

/// Calls a reduction's function, which updates its first operand.
pub(super) fn join(name: &str, symbol: &str) -> Function {
    let mut code = Code::default();
    code.effect(format!("call void @\"{symbol}\"(ptr %earlier, ptr %later)"));
    code.into_function(name, parameters(["%earlier", "%later"]))
}

/// The same function, which also sets the byte at its third parameter if it compares a NaN.
pub(super) fn noting_nans(name: &str, join: &Function) -> Function {
    let mut edits = Edits::default();
    for (site, instruction) in join.instructions() {
        if let Op::FloatCompare {
            ty: ty @ Type::Float(_),
            left,
            right,
            ..
        } = &instruction.op
        {
            let mut code = Code::new(format!("nan.{}.{}", site.block, site.position));
            let is_unordered = code.value(format!("fcmp uno {ty} {left}, {right}"));
            let before = code.value("load i8, ptr %unordered".to_owned());
            let after = code.value(format!("select i1 {is_unordered}, i8 1, i8 {before}"));
            code.effect(format!("store i8 {after}, ptr %unordered"));
            edits.insert(site, code.instructions);
        }
    }
    let mut function = Function {
        name: format!("@{name}"),
        subprogram: None,
        ..join.edited(edits)
    };
    function.parameters.extend(parameters(["%unordered"]));
    function
}
