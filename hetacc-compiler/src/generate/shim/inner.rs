//! The parts of a shim that run an inner loop.

use super::folds::fold_type;
use super::{Writer, bytes, each, items, list, list_type, nth, tag};
use crate::analyse::{Element, Hoist, Hoistable, Inner, Recurrence, Sharing};
use crate::generate::iteration::Stage;
use crate::generate::lower::Variant;
use crate::generate::steps::{self, Part};
use crate::schedule::{Shape, Steps};

/// It names the two halves of what `state` points to.
pub(super) const OPEN: &str = "let (frame, states) = (&raw mut (*state).0, &raw mut (*state).1);";
/// It turns a step's `number` in its segment into that in its loop.
const IN_LOOP: &str = "let number = first.wrapping_add(number);";
/// Those that a thread has room for in one round of a recurrence.
const OPERAND_WORDS: u64 = 8;
/// Those of a marked reduction that it plays in a group of eight. A round has a turn for each.
const LANES_OF_A_THREAD: u64 = 4;

/// A pointer to each of the first items of a list that is only read.
pub(super) fn loaded(place: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|position| format!("&raw const {place}{}", nth(position)))
        .collect()
}

/// How a kernel's groups work together on their inner loops.
#[derive(Clone, Copy)]
pub(super) enum Teamwork {
    /// Each group runs all of its own loops.
    Apart,
    /// The same, but its first loop has only one.
    FirstIsShort,
    /// The same as the first, and one warp runs all of a block's recurrences.
    Served,
    /// Many groups share them, and their totals take so many bytes.
    Split(u64),
}

/// Defines what runs each inner loop, and gives its name.
pub(super) fn drivers<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    steps: &[Steps],
    shape: Shape,
    teamwork: Teamwork,
) -> Vec<Option<String>> {
    let mut shared = 0;
    let loops = writer.found.analysis.inner.iter().zip(steps).enumerate();
    let each = loops.map(|(number, (inner, &steps))| {
        let segments = match (teamwork, steps) {
            (_, Steps::AsWritten) => return None,
            (Teamwork::Split(bytes), Steps::Spread) => {
                shared += 1;
                Some(format!(
                    "(**frame.cast::<*const Piece>().add(1)).run::<{}, {bytes}, _>",
                    shared - 1
                ))
            }
            (Teamwork::FirstIsShort, _) if number == 0 => None,
            _ => (inner.folds.is_some() && inner.may_be_long())
                .then(|| "fold::in_segments".to_owned()),
        };
        Some(driver(
            writer,
            variant,
            inner,
            steps,
            shape,
            segments,
            matches!(teamwork, Teamwork::Served),
        ))
    });
    each.collect()
}

/// `segments` is the function that goes through those, if the loop may have several.
fn driver<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    inner: &'a Inner,
    steps: Steps,
    shape: Shape,
    segments: Option<String>,
    is_served: bool,
) -> String {
    let (size, spans_warps) = match shape {
        Shape::Groups { size, spans_warps } => (size, spans_warps),
        _ => (1, false),
    };
    let name = format!("hetacc_{}_loop_{}_by_{size}", tag(variant), inner.id);
    let count = inner.states.len();
    let folds = match (&inner.sharing, steps) {
        (Some(Sharing::Folds(folds)), Steps::Spread) => Some(folds),
        (_, Steps::Lanes) => inner.folds.as_ref(),
        _ => None,
    };
    let folds = Vec::from_iter(
        folds
            .into_iter()
            .flatten()
            .map(|(fold, _)| fold_type(fold, 0)),
    );
    let states = match steps {
        Steps::Batches => (0..count).map(|it| format!("state{it}")).collect(),
        _ => items("totals", count),
    };
    let plain =
        |writer: &mut Writer<'a>| step(writer, variant, inner, &states, &[], &[], Part::Whole);
    let ahead = |writer: &mut Writer<'a>, state| {
        with_loads(writer, variant, inner, &states, Part::Whole, state)
    };
    let run = match (steps, &inner.sharing) {
        (Steps::Lanes, _) => format!(
            "fold::in_lanes::<{}, _>(ops, count, #[inline(always)] |number, totals| {{ {IN_LOOP} {} }})",
            inner.is_short,
            plain(writer)
        ),
        (Steps::Spread, _) if inner.folds.is_some() && !inner.is_short => {
            format!(
                "group.run(ops, count, #[inline(always)] |number, totals| {{ {IN_LOOP} {} }})",
                plain(writer)
            )
        }
        (Steps::Spread, _) if inner.folds.is_some() && !spans_warps => format!(
            "group.run_in_batches(ops, count, {})",
            ahead(writer, ", totals")
        ),
        (Steps::Spread, Some(Sharing::Recurrence(recurrence))) => recur(
            writer,
            variant,
            inner,
            recurrence,
            is_served.then(|| batches(inner, spans_warps)),
        ),
        (Steps::Spread, _) => format!(
            "group.share::<{}, {}, _, _, _>(ops, count, {})",
            if inner.folds.is_some() {
                turns(inner).max(LANES_OF_A_THREAD)
            } else {
                turns(inner)
            },
            batches(inner, spans_warps && !inner.writes),
            ahead(writer, ", totals")
        ),
        // A thread is left alone with a loop whose count is data only where that is most likely short.
        _ => format!(
            "gpu::in_batches(count, {}, {})",
            inner.varies_with.is_some(),
            ahead(writer, "")
        ),
    };
    let run = match segments {
        Some(segments) => format!("{segments}(ops, count, #[inline(always)] |first, count| {run})"),
        None => format!("{{ let first = 0_u64; {run} }}"),
    };
    // The threads have read what the loop replaces, and then see what it has written.
    let barrier = if steps == Steps::Spread && inner.writes {
        "Group::barrier();"
    } else {
        ""
    };
    // A group's kernel has that as its locals, which come second in a frame.
    let group = match steps {
        Steps::Spread => format!(
            "type Group = gpu::Group<{size}, {spans_warps}>; let group = &**frame.cast::<*const Group>().add(1);"
        ),
        _ => String::new(),
    };
    let finishes = each(folds.len(), |it| {
        format!(
            "let state = state{it}.cast(); *state = ops{0}.finish(*state, totals{0});",
            nth(it)
        )
    });
    let parameters = format!(
        "frame: *mut u8, count: u64{}",
        each(count, |it| format!(", state{it}: *mut u8"))
    );
    writer.export(
        &name,
        &parameters,
        &format!(
            "{group} let ops = <{}>::default(); {barrier} let totals = {run}; {barrier} {finishes}",
            list_type(folds)
        ),
    );
    writer.support += &format!("declare void @{name}(ptr, i64{})\n", ", ptr".repeat(count));
    name
}

fn loaded_bytes(inner: &Inner) -> u64 {
    let Hoistable { direct, gathers } = &inner.hoisting;
    let elements = direct.elements.iter().chain(&gathers.elements);
    elements.map(|it| it.bytes).sum()
}

/// How many batches a round has. Where blocks `are_few`, each needs many loads in flight.
fn batches(inner: &Inner, are_few: bool) -> u64 {
    match loaded_bytes(inner) * turns(inner) {
        1..=64 if are_few => 4,
        65..=128 if are_few => 2,
        _ => 1,
    }
}

/// How many steps a thread of a group takes in one batch.
fn turns(inner: &Inner) -> u64 {
    match loaded_bytes(inner) {
        0 => 1,
        1..=8 => 8,
        9..=32 => 4,
        _ => 2,
    }
}

/// The closures that say what a step loads, and the one that runs this part of it. That has the further parameters `more`.
fn with_loads<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    inner: &Inner,
    states: &[String],
    part: Part<'_>,
    more: &str,
) -> String {
    let Hoistable { direct, gathers } = &inner.hoisting;
    let given = Vec::from_iter(&direct.elements);
    let pointers = [
        loaded("loads.0", given.len()),
        loaded("loads.1", gathers.elements.len()),
    ]
    .concat();
    let elements = Vec::from_iter(
        direct
            .elements
            .iter()
            .chain(&gathers.elements)
            .zip(pointers),
    );
    format!(
        "#[inline(always)] |number| {{ {IN_LOOP} {} }}, #[inline(always)] |direct| {{ let number = 0; {} }},
        #[inline(always)] |number, loads{more}| {{ {IN_LOOP} match loads {{ None => {}, Some(loads) => {} }} }}",
        hoist(writer, variant, inner, direct, &[]),
        hoist(writer, variant, inner, gathers, &given),
        step(writer, variant, inner, states, &[], &[], part),
        step(
            writer,
            variant,
            inner,
            states,
            &elements,
            &[direct, gathers],
            part
        ),
    )
}

/// The code that has a group run a loop with this recurrence, on copies of the states.
fn recur<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    inner: &Inner,
    recurrence: &Recurrence,
    served_batches: Option<u64>,
) -> String {
    let count = inner.states.len();
    let words = recurrence
        .operands
        .iter()
        .map(|(_, ty)| ty.bytes())
        .sum::<u64>()
        // The state before each step comes back in its slot.
        .max(inner.state_bytes() * u64::from(served_batches.is_some() && recurrence.is_stored))
        .div_ceil(4)
        .next_power_of_two();
    let turns = turns(inner).min(OPERAND_WORDS / words);
    let operands = ["operands".to_owned()];
    let states = items("(*states)", count);
    let parallel = with_loads(
        writer,
        variant,
        inner,
        &operands,
        Part::Parallel(recurrence),
        ", operands",
    );
    let serial = step(
        writer,
        variant,
        inner,
        &[&operands[..], &states].concat(),
        &[],
        &[],
        Part::Serial(recurrence),
    );
    let is_stored = recurrence.is_stored;
    // Each thread has totals of its own, which may be among the states.
    let is_alike = writer.found.analysis.reductions.is_empty();
    let fours = match (recurrence.is_light(), served_batches) {
        (true, Some(_)) => 8.min(2 * turns),
        (true, None) if !is_stored => 4.min(2 * turns),
        _ => 2,
    };
    let method = match served_batches {
        Some(batches) => format!(
            "run_served::<{turns}, {batches}, {}, {words}, {fours}, {is_stored}",
            inner.state_bytes().div_ceil(4).next_power_of_two()
        ),
        None => format!("run::<{turns}, {words}, {fours}, {is_stored}, {is_alike}"),
    };
    let whole = match is_stored {
        true => step(writer, variant, inner, &states, &[], &[], Part::Whole),
        false => "()".to_owned(),
    };
    let firsts = inner
        .states
        .iter()
        .enumerate()
        .map(|(it, state)| format!("*state{it}.cast::<{}>()", bytes(state.ty.bytes())));
    let lasts = each(count, |it| {
        format!("*state{it}.cast() = states{};", nth(it))
    });
    format!(
        "{{ let mut states = {};
        gpu::Recurrence(group).{method}, _, _, _>(&mut states, count, {parallel},
            #[inline(always)] |number, operands, states| {serial}, #[inline(always)] |number, states| {whole});
        {lasts} }}",
        list(firsts)
    )
}

/// A call of the step with this `number`, which finds each of the `elements` through its pointer.
pub(super) fn step<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    inner: &Inner,
    states: &[String],
    elements: &[(&Element, String)],
    hoists: &[&Hoist],
    part: Part<'_>,
) -> String {
    let role = match part {
        Part::Whole => "step",
        Part::Parallel(_) => "parallel",
        Part::Serial(_) => "serial",
    };
    let name = format!(
        "hetacc_{}_{role}_{}_{}",
        tag(variant),
        inner.id,
        elements.len()
    );
    let (loaded, pointers): (Vec<_>, Vec<_>) = elements.iter().cloned().unzip();
    let function = steps::step(&name, writer.found, variant, inner, &loaded, hoists, part);
    writer.call(
        function,
        [&["frame", "number"].map(String::from), states, &pointers].concat(),
    )
}

/// An expression for the `gpu::Hoist` of the step with this `number`, which has the `given` elements in `direct`.
pub(super) fn hoist<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    inner: &Inner,
    hoist: &Hoist,
    given: &[&Element],
) -> String {
    let places = list(
        hoist
            .elements
            .iter()
            .map(|element| format!("null_mut::<{}>()", bytes(element.bytes))),
    );
    let name = format!("hetacc_{}_ask_{}_{}", tag(variant), inner.id, given.len());
    let call = (!hoist.elements.is_empty()).then(|| {
        let passes = ["&raw mut hoist.passes_as_end", "&raw mut hoist.passes"]
            .map(String::from)
            .into();
        let arguments = [
            ["frame", "number"].map(String::from).into(),
            loaded("direct", given.len()),
            passes,
            items("hoist.places", hoist.elements.len()),
        ];
        writer.call(
            steps::hoist(&name, writer.found, variant, inner, hoist, given),
            arguments.concat(),
        )
    });
    format!(
        "{{ let mut hoist = gpu::Hoist {{ places: {places}, passes_as_end: true, passes: true }}; {}; hoist }}",
        call.unwrap_or_default()
    )
}

/// Defines the types `Frame` and `States` of the first inner loop. Gives the code that runs what comes before that, as this
/// stage, and counts its steps. `frame` and `states` point to those.
pub(super) fn before<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    stage: Stage<'_>,
    drivers: &[Option<String>],
) -> String {
    let inner = &writer.found.analysis.inner[0];
    let types = list_type(inner.states.iter().map(|state| bytes(state.ty.bytes())));
    writer.items += &format!(
        "type Frame = {};\ntype States = {types};\n",
        bytes(steps::frame(writer.found, inner, variant).1)
    );
    let states = items("(*states)", inner.states.len());
    let pointers = [&["frame", "&raw mut count"].map(String::from), &states[..]].concat();
    let before = writer.iteration(variant, stage, drivers, pointers);
    format!("{{ let mut count = 0_u64; {before}; count }}")
}

/// That code, and the code for what comes after the loop.
pub(super) fn stages<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    drivers: &[Option<String>],
) -> [String; 2] {
    let states = items("(*states)", writer.found.analysis.inner[0].states.len());
    [
        before(writer, variant, Stage::Before, drivers),
        writer.iteration(variant, Stage::After, drivers, states),
    ]
}
