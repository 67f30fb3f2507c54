//! Copies a short row that an iteration reads again and again to a variable, as that of a point which is compared with many others.
//!
//! Neighbouring threads' rows lie far apart, so each load of a warp would take 32 cache lines. A GPU interleaves its threads'
//! variables, so that one takes a single line.

use super::bounds;
use super::loops::open_nest;
use crate::analyse::effects::{Kind, Touch};
use crate::analyse::model::Model;
use crate::analyse::study::{Study, study};
use crate::analyse::terms::{Atom, Stride, Term};
use crate::analyse::usual::usual;
use crate::captures::{Captures, array_name};
use crate::cfg::LoopId;
use crate::ir::{BlockId, Code, Edits, Function, Instruction, Module, Op};

/// The driver has as much stack for each thread anyway.
const MOST_BYTES: u64 = 1024;
/// The copy needs so many readings to pay.
const LEAST_READINGS: i128 = 4;
/// With fewer, threads had better share each iteration.
const LEAST_ITERATIONS: i128 = 4096;
/// LLVM unrolls a loop with so few steps, and keeps such a row in registers.
const UNROLLED_STEPS: i128 = 32;
/// Rows that are closer share cache lines.
const NEAR_BYTES: u128 = 32;

/// `None` unless a loop inside the first `depth` has such a row. The premise is that it fits, and is worth the copy.
pub(crate) fn copied(
    module: &Module,
    captures: &Captures,
    depth: usize,
) -> Option<(Function, Model)> {
    study(module, captures, |study| {
        let (edits, margins) = study
            .accesses()
            .find_map(|(array, read)| copy(study, depth, array, read))?;
        Some((
            module.function.edited(edits),
            study.premise_with_checks(&margins)?,
        ))
    })
}

fn counter_name(id: LoopId) -> String {
    format!("%row.counter.{id}")
}

fn copy(
    study: &mut Study<'_, '_>,
    depth: usize,
    array: usize,
    read: &Touch<'_>,
) -> Option<(Edits, Vec<(BlockId, Term)>)> {
    let body = study.body;
    let (function, cfg) = (body.function, &body.cfg);
    let Op::Load { ty, align, .. } = &function[read.site].op else {
        return None;
    };
    let inner = cfg.loop_of[read.site.block]?;
    let outer = cfg.loops[inner].parent.filter(|&id| id >= depth)?;
    let is_certain = (read.kind, read.choice.is_none()) == (Kind::Plain, true)
        && study
            .accesses()
            .all(|(other, it)| other != array || !it.writes)
        && cfg.dominates(read.site.block, cfg.loops[inner].latch)
        && cfg.dominates(cfg.loops[inner].header, cfg.loops[outer].latch)
        && [inner, outer]
            .iter()
            .all(|&id| body.only_exit(id).is_some());
    is_certain.then_some(())?;
    let exact = study.offset(read);
    let counts = &study.evolution.counts;
    let terms = &mut study.evolution.terms;
    let count_of = |id: LoopId| counts[id].clone().filter(|it| terms.is_invariant(it));
    let [steps, readings] = [count_of(inner)?, count_of(outer)?];
    let iterations =
        (0..depth).try_fold(Term::from(1), |product, id| Some(product * count_of(id)?))?;
    let index = terms.affine(&exact)?;
    let is_apart =
        !matches!(index.stride(depth - 1), Stride::Constant(by) if by.unsigned_abs() < NEAR_BYTES);
    let is_a_row = index.stride(inner) == Stride::Constant(ty.bytes().into())
        && index.stride(outer) == Stride::Constant(0);
    (is_apart && is_a_row && steps.constant().is_none_or(|it| it > UNROLLED_STEPS)).then_some(())?;

    let offset = usual(terms, &exact)?;
    let count = usual(terms, &steps)?;
    let before = cfg.loops[outer].preheader;
    let mut limits = vec![
        Term::from(i128::from(MOST_BYTES / ty.bytes())) - count.clone(),
        count.clone() - steps.clone(),
        steps - count.clone(),
        readings - LEAST_READINGS.into(),
        iterations - LEAST_ITERATIONS.into(),
    ];
    bounds::margins_of_range(terms, &count, &mut limits);
    let mut places = vec![offset.clone() - exact.clone(), exact - offset.clone()];
    bounds::margins_of_range(terms, &offset, &mut places);
    let places = places.into_iter().map(|it| (read.site.block, it));
    let margins = limits
        .into_iter()
        .map(|it| (before, it))
        .chain(places)
        .collect();

    let mut edits = Edits::default();
    for id in cfg.loops_around(before).chain([inner]) {
        cfg.loops[id].add_counter(function, &counter_name(id), &mut edits);
    }
    let variable = "%row.copy";
    edits.prologue.push(Instruction::written(
        Some(variable),
        format!("alloca [{MOST_BYTES} x i8], align 16"),
    ));
    let element = |counter: &str, code: &mut Code| {
        code.value(format!("getelementptr {ty}, ptr {variable}, i64 {counter}"))
    };
    let mut code = Code::new("row".to_owned());
    code.effect(format!("call void @llvm.lifetime.start.p0(ptr {variable})"));
    let count = bounds::write(terms, &count, &counter_name, &mut code);
    // In terms, the new loop comes after the function's own.
    let new = cfg.loops.len();
    let [old_counter, new_counter] = [inner, new].map(|id| terms.atom(Atom::Counter(id)));
    let offset = terms.substituted(&offset, &old_counter, &new_counter);
    let latch = open_nest(
        "row",
        [(counter_name(new), count)],
        "%row.end",
        &mut code,
        &mut edits,
    );
    let offset = bounds::write(terms, &offset, &counter_name, &mut code);
    let place = code.offset(&array_name(array), offset);
    let value = code.value(format!("load {ty}, ptr {place}, align {align}"));
    let place = element(&counter_name(new), &mut code);
    code.store(value, ty, &place);
    code.effect(format!("br label {latch}"));
    code.label("%row.end");
    edits.insert(function.terminator(before), code.instructions);
    let mut code = Code::new("row.read".to_owned());
    let place = element(&counter_name(inner), &mut code);
    code.load(function[read.site].result.as_deref()?, ty, &place);
    edits.replace(read.site, code.instructions);
    Some((edits, margins))
}
