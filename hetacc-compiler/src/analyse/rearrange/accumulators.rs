//! Keeps an element that a serial loop updates, as by `c[i][j] += ..`, in a register: scalar promotion.
//!
//! The element is copied to a variable before the loop and back after it, and LLVM makes a `phi` of that. So it is touched
//! even where the loop would not have, and the footprint must show that this is in bounds and meets no other iteration.

use crate::analyse::effects::{Kind, Touch};
use crate::analyse::evolution::unsigned;
use crate::analyse::model::Model;
use crate::analyse::study::{Study, study};
use crate::analyse::terms::{Atom, Term};
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::ir::{BlockId, Code, Edits, Function, Instruction, Module, Op, Site, Type, Value};
use hetacc_footprint::Operator;
use std::collections::{BTreeMap, HashSet};

/// Of the fields that one variable stands for.
const MOST_BYTES: i128 = 128;

/// What has been promoted so far.
#[derive(Default)]
struct Promotion {
    edits: Edits,
    /// The touches that use a variable.
    taken: HashSet<Site>,
    /// That the other touches of their arrays, in their loops, are of other elements.
    margins: Vec<(BlockId, Term)>,
}

/// `None` unless a loop inside the first `depth` has such an element. If that may lie `among_others` that the loop touches,
/// there is also the premise that it is none of them.
pub(crate) fn promoted(
    module: &Module,
    captures: &Captures,
    depth: usize,
    among_others: bool,
) -> Option<(Function, Option<Model>)> {
    study(module, captures, |study| {
        let mut promotion = Promotion::default();
        for id in depth..study.body.cfg.loops.len() {
            for array in 0..captures.arrays.len() {
                let touches = study
                    .accesses()
                    .filter(|(it, _)| *it == array)
                    .map(|(_, touch)| touch);
                promote(
                    study,
                    id,
                    &Vec::from_iter(touches),
                    among_others,
                    &mut promotion,
                );
            }
        }
        (!promotion.taken.is_empty()).then_some(())?;
        let premise = match among_others {
            true => Some(study.premise(&promotion.margins, &[])?),
            false => None,
        };
        Some((module.function.edited(promotion.edits), premise))
    })
}

/// `touches` are all of one array's.
fn promote(
    study: &mut Study<'_, '_>,
    id: LoopId,
    touches: &[&Touch<'_>],
    among_others: bool,
    promotion: &mut Promotion,
) -> Option<()> {
    let Promotion {
        edits,
        taken,
        margins,
    } = promotion;
    let body = study.body;
    let cfg = &body.cfg;
    let function = body.function;
    let natural = cfg.loops[id];
    let parent = natural.parent?;
    let (_, exit) = body.only_exit(id)?;
    let inside = touches
        .iter()
        .copied()
        .filter(|it| cfg.contains(id, it.site.block));
    inside
        .clone()
        .all(|it| !taken.contains(&it.site))
        .then_some(())?;
    let (inside, others): (Vec<_>, Vec<_>) =
        inside.partition(|it| body.is_defined_outside(id, it.address));
    // An element that is only read stays where it is.
    let is_updated = |it: &&Touch<'_>| {
        inside
            .iter()
            .any(|write| write.writes && write.address == it.address)
    };
    let (inside, others): (Vec<_>, Vec<_>) = match among_others {
        true => inside.iter().chain(&others).copied().partition(is_updated),
        false => (inside, others),
    };
    (inside.iter().any(|it| it.writes) && others.is_empty() != among_others).then_some(())?;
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
        && !among_others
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
    let first = study.offset(group[0]) + lowest.into();
    let gaps = others.iter().map(|other| {
        let (Value::Int(size), Kind::Plain, None) = (&other.bytes, other.kind, &other.choice)
        else {
            return None;
        };
        let offset = study.offset(other);
        let terms = &mut study.evolution.terms;
        terms.affine(&offset)?;
        let [own, offset] = [first.clone(), offset].map(|it| terms.wrapped(unsigned(64), it));
        let [above, below] = [
            offset.clone() - own.clone() - bytes.into(),
            own - offset - (*size).into(),
        ];
        Some((
            other.site.block,
            terms.atom(Atom::Binary(Operator::Max, above, below)),
        ))
    });
    margins.extend(gaps.collect::<Option<Vec<_>>>()?);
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
