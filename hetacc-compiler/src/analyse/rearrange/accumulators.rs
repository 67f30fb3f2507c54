//! Keeps an element that a serial loop updates, as by `c[i][j] += ..`, in a register: scalar promotion.
//!
//! The element is copied to a variable before the loop and back after it, and LLVM makes a `phi` of that. So it is touched
//! even where the loop would not have, and the footprint must show that this is in bounds and meets no other iteration.

use crate::analyse::effects::{Kind, Touch};
use crate::analyse::study::{Study, study};
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::ir::{Code, Edits, Function, Instruction, Module, Op, Site, Type};
use std::collections::{BTreeMap, HashSet};

/// Of the fields that one variable stands for.
const MOST_BYTES: i128 = 128;

/// `None` unless a loop inside the first `depth` has such an element.
pub(crate) fn promoted(module: &Module, captures: &Captures, depth: usize) -> Option<Function> {
    study(module, captures, |study| {
        let mut edits = Edits::default();
        let mut taken = HashSet::new();
        for id in depth..study.body.cfg.loops.len() {
            for array in 0..captures.arrays.len() {
                let touches = study
                    .accesses()
                    .filter(|(it, _)| *it == array)
                    .map(|(_, touch)| touch);
                promote(study, id, &Vec::from_iter(touches), &mut taken, &mut edits);
            }
        }
        (!taken.is_empty()).then(|| module.function.edited(edits))
    })
}

/// `touches` are all of one array's. Those that are `taken` use a variable already.
fn promote(
    study: &mut Study<'_, '_>,
    id: LoopId,
    touches: &[&Touch<'_>],
    taken: &mut HashSet<Site>,
    edits: &mut Edits,
) -> Option<()> {
    let body = study.body;
    let cfg = &body.cfg;
    let function = body.function;
    let natural = cfg.loops[id];
    let parent = natural.parent?;
    let (_, exit) = body.only_exit(id)?;
    let inside = Vec::from_iter(
        touches
            .iter()
            .copied()
            .filter(|it| cfg.contains(id, it.site.block)),
    );
    let is_fixed =
        |it: &&Touch<'_>| body.is_defined_outside(id, it.address) && !taken.contains(&it.site);
    (inside.iter().any(|it| it.writes) && inside.iter().all(is_fixed)).then_some(())?;
    let start = function.terminator(natural.preheader);
    // What comes before, such as `c[i][j] = 0`, had best not write to memory either.
    let before = touches.iter().copied().filter(|it| {
        cfg.contains(parent, it.site.block)
            && !cfg.contains(id, it.site.block)
            && body.may_precede(it.site, start, parent)
    });
    let before = Vec::from_iter(before);
    let leads_to_it = |it: &&Touch<'_>| {
        cfg.loop_of[it.site.block] == Some(parent)
            && cfg.dominates(it.site.block, natural.header)
            && !taken.contains(&it.site)
    };
    let may_extend = !before.is_empty()
        && cfg.dominates(natural.header, cfg.loops[parent].latch)
        && before.iter().all(leads_to_it);
    let extended = may_extend.then(|| [&before[..], &inside].concat());
    let (group, offsets, start) = extended
        .and_then(|all| Some((offsets(study, &all)?, all)))
        .map(|(offsets, all)| (all, offsets, before[0].site))
        .or_else(|| Some((inside.clone(), offsets(study, &inside)?, start)))?;
    let lowest = *offsets.iter().min()?;
    let mut fields = BTreeMap::<(i128, u64), (Type, u64, bool)>::new();
    for (touch, &offset) in group.iter().zip(&offsets) {
        let (Op::Load { ty, align, .. } | Op::Store { ty, align, .. }) = &function[touch.site].op
        else {
            return None;
        };
        fields
            .entry((offset, ty.bytes()))
            .or_insert((ty.clone(), *align, false))
            .2 |= touch.writes;
    }
    let bytes = fields
        .keys()
        .map(|&(offset, bytes)| offset + i128::from(bytes))
        .max()?
        - lowest;
    (bytes <= MOST_BYTES).then_some(())?;
    let variable = format!("%accumulator.{}", taken.len());
    edits.prologue.push(Instruction::written(
        Some(&variable),
        format!("alloca [{bytes} x i8], align 16"),
    ));
    let mut load = Code::new(format!("{}.load", &variable[1..]));
    let mut store = Code::new(format!("{}.store", &variable[1..]));
    for (&(offset, _), (ty, align, is_written)) in &fields {
        let element = load.offset(&group[0].address.to_string(), offset);
        let own = load.offset(&variable, offset - lowest);
        let value = load.value(format!("load {ty}, ptr {element}, align {align}"));
        load.effect(format!("store {ty} {value}, ptr {own}, align 1"));
        if *is_written {
            let value = store.value(format!("load {ty}, ptr {own}, align 1"));
            store.effect(format!("store {ty} {value}, ptr {element}, align {align}"));
        }
    }
    for (touch, offset) in group.iter().zip(offsets) {
        let mut code = Code::new(format!(
            "accumulator.at.{}.{}",
            touch.site.block, touch.site.position
        ));
        let own = code.offset(&variable, offset - lowest);
        let instruction = &function[touch.site];
        let text = match &instruction.op {
            Op::Store { ty, value, .. } => format!("store {ty} {value}, ptr {own}, align 1"),
            _ => format!(
                "load {}, ptr {own}, align 1",
                instruction.ty.as_ref().expect("a load has a type")
            ),
        };
        code.instructions
            .push(Instruction::written(instruction.result.as_deref(), text));
        edits.replace(touch.site, code.instructions);
        taken.insert(touch.site);
    }
    let located = |code: Code| {
        let location = function[group[0].site].location;
        code.instructions
            .into_iter()
            .map(move |it| Instruction { location, ..it })
    };
    edits.insert(start, located(load).collect());
    // It comes before what the next loop loads in the same block.
    edits
        .insertions
        .entry(function.after_phis(exit))
        .or_default()
        .splice(..0, located(store));
    Some(())
}

/// The distance of each from the first, if those are plain loads and stores and always as far apart.
fn offsets(study: &mut Study<'_, '_>, touches: &[&Touch<'_>]) -> Option<Vec<i128>> {
    let first = study.offset(touches[0]);
    study.evolution.terms.affine(&first)?;
    let distance = |touch: &&Touch<'_>| {
        (touch.kind == Kind::Plain && touch.choice.is_none()).then_some(())?;
        (study.offset(touch) - first.clone()).constant()
    };
    touches.iter().map(distance).collect()
}
