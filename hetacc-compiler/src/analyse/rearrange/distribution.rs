//! Gives each group of a loop's writes a copy of the loop, which keeps only those: loop distribution.
//!
//! The copies are *stages*, which run one after another. So in `for i { for j { s[j] += ..; q[i] += .. } }`, one can run
//! `j` in parallel and the other `i`. And in `for i { a[i][k] /= p; for j { .. } }`, the second can run both.

use super::dimensions::Dimensions;
use crate::analyse::effects::{Kind, Touch};
use crate::analyse::model::Model;
use crate::analyse::study::{ROOT, Study, study};
use crate::captures::Captures;
use crate::ir::{Edits, Function, Instruction, Module, Op, Site, Value};
use std::collections::HashSet;

/// Each is a launch, and reads its inputs again.
const MOST_STAGES: usize = 4;

/// Which writes share a stage.
#[derive(Clone, Copy)]
pub(crate) enum Partition<'d> {
    /// Those to one array.
    Arrays,
    /// Those that follow each other, and all lie in these dimensions or all do not.
    Nests(&'d Dimensions),
}

type Group<'b, 'a> = Vec<&'b Touch<'a>>;

/// The stages of a function with no checks, and the premise that each finds in the arrays what it did before.
pub(crate) fn distributed(
    module: &Module,
    captures: &Captures,
    partition: Partition<'_>,
) -> Option<(Vec<Function>, Model)> {
    study(module, captures, |study| {
        let function = study.body.function;
        // A value can then get from a read to a write only as an operand, or through a branch.
        let is_plain = |it: &Touch<'_>| {
            it.kind == Kind::Plain
                && it.choice.is_none()
                && matches!(function[it.site].op, Op::Load { .. } | Op::Store { .. })
        };
        let has_only_arrays = study.accesses().count() == study.effects.touches.len();
        (has_only_arrays && study.effects.touches.iter().all(is_plain)).then_some(())?;
        let groups = groups(study, partition);
        (2..=MOST_STAGES).contains(&groups.len()).then_some(())?;
        let mut shared = Vec::new();
        let stages = (0..groups.len()).map(|number| stage(study, &groups, number, &mut shared));
        let stages = stages.collect::<Option<_>>()?;
        Some((stages, study.premise(&[], &shared)?))
    })
}

fn groups<'b, 'a>(study: &Study<'b, 'a>, partition: Partition<'_>) -> Vec<Group<'b, 'a>> {
    let cfg = &study.body.cfg;
    let mut writes = Vec::from_iter(study.writes());
    writes.sort_by_key(|it| {
        (
            cfg.order.iter().position(|&block| block == it.site.block),
            it.site.position,
        )
    });
    let mut groups = Vec::<Group<'_, '_>>::new();
    for write in writes {
        let group = match partition {
            Partition::Arrays => groups.iter_mut().find(|it| it[0].object == write.object),
            Partition::Nests(dimensions) => {
                let is_inside = |it: &Touch<'_>| {
                    let mut all = dimensions.all.iter();
                    all.all(|loops| loops.iter().any(|&id| cfg.contains(id, it.site.block)))
                };
                groups
                    .last_mut()
                    .filter(|it| is_inside(it[0]) == is_inside(write))
            }
        };
        match group {
            Some(group) => group.push(write),
            None => groups.push(vec![write]),
        }
    }
    groups
}

/// `None` if an iteration would touch an element in another order. It adds the arrays in which it may meet other stages
/// to those that are `shared`.
fn stage(
    study: &Study<'_, '_>,
    groups: &[Group<'_, '_>],
    number: usize,
    shared: &mut Vec<usize>,
) -> Option<Function> {
    let body = study.body;
    let function = body.function;
    let mut edits = Edits::default();
    let others = || {
        groups
            .iter()
            .enumerate()
            .filter(|(other, _)| *other != number)
    };
    for write in others().flat_map(|(_, group)| group) {
        edits.replace(write.site, Vec::new());
    }
    let reloads = Vec::from_iter(
        groups[..number]
            .iter()
            .flatten()
            .filter_map(|write| Some((reload(study, write, &mut edits)?, write))),
    );
    let own = || groups[number].iter().map(|it| it.site);
    let branches = body
        .cfg
        .order
        .iter()
        .map(|&block| function.terminator(block));
    let operands = own()
        .chain(branches)
        .flat_map(|site| &function[site].mentions);
    let mut needed = HashSet::<_>::from_iter(own());
    let mut pending = Vec::from_iter(operands.map(|name| Value::Local(name.clone())));
    while let Some(value) = pending.pop() {
        let is_reloaded = |site| reloads.iter().any(|(definition, _)| *definition == site);
        for site in body.ancestors(&value, is_reloaded) {
            match reloads.iter().find(|(definition, _)| *definition == site) {
                Some((_, write)) if needed.insert(write.site) => {
                    pending.push(write.address.clone())
                }
                Some(_) => {}
                None => _ = needed.insert(site),
            }
        }
    }
    for (array, touch) in study.accesses().filter(|(_, it)| needed.contains(&it.site)) {
        for (other, group) in others() {
            for write in group.iter().filter(|it| it.object == touch.object) {
                let [first, then] = if other < number {
                    [write, &touch]
                } else {
                    [&touch, write]
                };
                (!body.may_precede(then.site, first.site, ROOT)).then_some(())?;
                shared.push(array);
            }
        }
    }
    Some(function.edited(edits))
}

/// Has a later stage load what an earlier one has computed and stored, since what that came from may have changed. Gives the
/// instruction that this spares.
fn reload(study: &Study<'_, '_>, write: &Touch<'_>, edits: &mut Edits) -> Option<Site> {
    let body = study.body;
    let Op::Store {
        ty,
        value,
        address,
        align,
    } = &body.function[write.site].op
    else {
        return None;
    };
    let (definition, _) = body.definition(value)?;
    let name = value.local()?;
    let follows =
        |user: &Site| user.block != write.site.block || user.position >= write.site.position;
    let is_it = definition.block == write.site.block
        && !edits.replacements.contains_key(&definition)
        && body.users(name).iter().all(follows)
        && !matches!(body.function[definition].op, Op::Phi { .. });
    is_it.then(|| {
        let text = format!("load {ty}, ptr {address}, align {align}");
        let location = body.function[write.site].location;
        edits.replace(definition, Vec::new());
        edits.replace(
            write.site,
            vec![Instruction {
                location,
                ..Instruction::written(Some(name), text)
            }],
        );
        definition
    })
}
