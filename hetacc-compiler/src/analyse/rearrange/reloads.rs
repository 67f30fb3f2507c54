//! Keeps in a register what a serial loop's step stores and the next one loads, as in `y[j] = y[j - 1] + x[j]`: predictive
//! commoning. The steps then no longer meet in memory, so a group can share them.
//!
//! What the first step loads is loaded before the loop, and the footprint must show that to be in bounds.

use crate::analyse::effects::Kind;
use crate::analyse::study::{Study, study};
use crate::analyse::terms::{Atom, Term};
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::ir::{Code, Edits, Function, Instruction, Module, Op, Site};

/// `None` unless a loop inside the first `depth` has such a load.
pub(crate) fn forwarded(module: &Module, captures: &Captures, depth: usize) -> Option<Function> {
    study(module, captures, |study| {
        let mut edits = Edits::default();
        for id in depth..study.body.cfg.loops.len() {
            for array in 0..captures.arrays.len() {
                forward(study, id, array, &mut edits);
            }
        }
        (!edits.prologue.is_empty()).then(|| module.function.edited(edits))
    })
}

fn forward(study: &mut Study<'_, '_>, id: LoopId, array: usize, edits: &mut Edits) -> Option<()> {
    let body = study.body;
    let cfg = &body.cfg;
    let function = body.function;
    let natural = cfg.loops[id];
    let touches = study
        .accesses()
        .filter(|(it, touch)| *it == array && cfg.contains(id, touch.site.block));
    let touches = touches.map(|(_, touch)| touch);
    let [write] = Vec::from_iter(touches.clone().filter(|it| it.writes))[..] else {
        return None;
    };
    let Op::Store {
        ty, value, align, ..
    } = &function[write.site].op
    else {
        return None;
    };
    let is_in_each_step = |site: Site| {
        cfg.loop_of[site.block] == Some(id) && cfg.dominates(site.block, natural.latch)
    };
    (is_in_each_step(write.site) && write.choice.is_none()).then_some(())?;
    let written = study.offset(write);
    let terms = &mut study.evolution.terms;
    terms.affine(&written)?;
    let counter = terms.atom(Atom::Counter(id));
    let earlier = terms.substituted(&written, &counter, &(counter.clone() - Term::from(1)));
    let mut reads = touches.filter(|it| {
        matches!(&function[it.site].op, Op::Load { ty: loaded, .. } if loaded == ty)
            && (it.kind, it.choice.is_none()) == (Kind::Plain, true)
            && is_in_each_step(it.site)
            && !body.may_precede(write.site, it.site, id)
    });
    let read = reads.find(|it| earlier != written && study.offset(it) == earlier)?;
    let variable = format!("%reload.{id}.{array}");
    let mut first = Code::new(format!("{}.first", &variable[1..]));
    let address = study.in_first_step(id, read.address, &mut first)?;
    let loaded = first.value(format!("load {ty}, ptr {address}, align {align}"));
    first.store(loaded, ty, &variable);
    let location = function[read.site].location;
    let located = first
        .instructions
        .into_iter()
        .map(|it| Instruction { location, ..it });
    edits.insert(function.terminator(natural.preheader), located.collect());
    edits.prologue.push(Instruction::written(
        Some(&variable),
        format!("alloca {ty}, align 16"),
    ));
    let mut load = Code::new(format!("{}.load", &variable[1..]));
    load.load(function[read.site].result.as_deref()?, ty, &variable);
    edits.replace(read.site, load.instructions);
    let mut store = Code::new(format!("{}.store", &variable[1..]));
    store.store(value, ty, &variable);
    edits.insert(write.site, store.instructions);
    Some(())
}
