//! Makes a loop's *rehearsal*: the loop without its effects, which only fills the shadows that tell it the serial order.
//!
//! Invariant: it reads nothing that the loop would have written by then, other than counters whose values decide none of its events. So it has just
//! the loop's events, unless it panics.

use crate::analyse::{self, Shadow, Watched};
use crate::captures::{RESULT, UPDATE, array_name};
use crate::directive::Directive;
use crate::fold::CHECKED;
use crate::instance::Loop;
use crate::ir::{self, Code, Edits, Instruction, Op};
use crate::link;
use crate::symbols::{FORESEE, OFFER, PRINT, RECORD};
use hetacc_llvm::Context;

/// `None` if it has no use for one, or cannot have one.
pub(crate) fn rehearsal(
    context: &Context,
    symbol: &str,
    found: &Loop,
    directive: &Directive,
) -> Option<Loop> {
    let Loop {
        body,
        captures,
        analysis,
        ..
    } = found;
    analysis.meetings.suit_a_rehearsal.then_some(())?;
    let function = &body.function;
    let shadows = Vec::from_iter(
        analysis
            .shadows
            .iter()
            .filter(|it| it.is_ranks() == analysis.has_ranks() && it.kind.is_of_meetings())
            .cloned(),
    );
    let mut edits = Edits::default();
    let effects = function
        .instructions()
        .filter(|(_, it)| [RESULT, UPDATE, PRINT].iter().any(|name| it.calls(name)));
    let writes = analysis.accesses.iter().filter(|it| it.writes);
    for site in effects
        .map(|(site, _)| site)
        .chain(writes.map(|it| it.site))
    {
        edits.replace(site, Vec::new());
    }
    // The loop itself has these panics, and the checks would keep their variables.
    for (site, instruction) in function.instructions() {
        if let Some((callee, [(ty, left), (_, right), ..])) = instruction.call()
            && let Some(name) = callee.strip_prefix(CHECKED)
        {
            let text = format!("{} {ty} {left}, {right}", &name[1..4]);
            edits.replace(
                site,
                vec![Instruction::written(instruction.result.as_deref(), text)],
            );
        }
    }
    let mut declarations = String::new();
    for shadow in &shadows {
        let array = shadow.array;
        let effect = "nounwind willreturn memory(inaccessiblemem: readwrite)";
        declarations += &format!(
            "declare void @{OFFER}{array}(i64) {effect}
            declare void @{RECORD}{array}(i64, i64) {effect}
            declare i64 @{FORESEE}{array}(i64, i64) {effect}\n"
        );
        for watched in analysis
            .meetings
            .watched
            .iter()
            .filter(|it| it.shadow == array)
        {
            edits.replace(watched.site, marker(found, shadow, watched).instructions);
        }
    }
    let text = format!("{}{declarations}{}", body.rest, function.edited(edits));
    let mut module = context.parse(text.as_bytes()).ok()?;
    link::remove_dead_loops(&mut module).ok()?;
    link::simplify(&mut module).ok()?;
    let body = ir::Module::parse(&module.to_string(), symbol)?;

    let mut directive = directive.clone();
    directive.depth = analysis.levels.len();
    directive.inferred.rehearsed = shadows.iter().map(|it| (it.array, it.kind)).collect();
    let mut thin = analyse::analyse(&body, captures, &directive, &mut Vec::new()).ok()?;
    // It is never left out for a verdict.
    thin.evidence = None;
    let is_ranked = |array| {
        shadows
            .iter()
            .any(|it| it.subject == array && it.is_ranks())
    };
    let is_faithful = thin.accesses.iter().all(|it| {
        !it.writes && (!analysis.meetings.reread.contains(&it.array) || is_ranked(it.array))
    }) && thin.reductions.is_empty()
        && thin.unbounded.is_empty()
        && thin.levels.len() == analysis.levels.len();
    is_faithful.then(|| Loop {
        slots: found.slots.clone(),
        ..Loop::new(body, captures.clone(), thin)
    })
}

/// What takes the place of an access to a subject.
fn marker(found: &Loop, shadow: &Shadow, watched: &Watched) -> Code {
    let Watched { site, address, .. } = watched;
    let array = shadow.array;
    let instruction = &found.body.function[*site];
    let mut code = Code::new(format!("rehearsed.{}.{}", site.block, site.position));
    let offset = code.distance(&array_name(shadow.subject), address);
    let bytes = shadow.kind.ratio().0;
    let bits = 8 * bytes as u32;
    let unit = code.value(format!("udiv i64 {offset}, {bytes}"));
    match (&instruction.op, &instruction.result) {
        _ if !shadow.is_ranks() => code.effect(format!("call void @{OFFER}{array}(i64 {unit})")),
        (Op::Call { arguments, .. }, _) => {
            let operand = code.resized(arguments[1].1.to_string(), bits, 64, "zext");
            let mut updates = found.analysis.atomics.iter();
            let subtracts = updates.any(|it| it.site == *site && it.operation.subtracts);
            let increment = code.value(format!(
                "{} i64 0, {operand}",
                if subtracts { "sub" } else { "add" }
            ));
            code.effect(format!(
                "call void @{RECORD}{array}(i64 {unit}, i64 {increment})"
            ));
        }
        (_, result) => {
            let first = code.value(format!("load i{bits}, ptr {address}"));
            let first = code.resized(first, bits, 64, "zext");
            let value = code.value(format!(
                "call i64 @{FORESEE}{array}(i64 {unit}, i64 {first})"
            ));
            let value = code.resized(value, 64, bits, "zext");
            code.define(
                result.as_deref().expect("it is a load"),
                format!("add i{bits} {value}, 0"),
            );
        }
    }
    code
}
