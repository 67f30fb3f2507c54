//! The parts of a shim that run an inner loop.

use super::folds::fold_type;
use super::{Writer, bytes, each, items, list, list_type, nth, tag};
use crate::analyse::{Element, Hoist, Inner};
use crate::generate::iteration::Stage;
use crate::generate::lower::Variant;
use crate::generate::steps;
use crate::schedule::Steps;

/// A pointer to each of the first items of a list that is only read.
pub(super) fn loaded(place: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|position| format!("&raw const {place}{}", nth(position)))
        .collect()
}

/// Defines what runs each inner loop, and gives its name. A `group` has so many threads.
pub(super) fn drivers<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    steps: &[Steps],
    group: usize,
) -> Vec<Option<String>> {
    let loops = writer.found.analysis.inner.iter().zip(steps);
    loops
        .map(|(inner, &steps)| {
            (steps != Steps::AsWritten).then(|| driver(writer, variant, inner, steps, group))
        })
        .collect()
}

fn driver<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    inner: &'a Inner,
    steps: Steps,
    group: usize,
) -> String {
    let name = format!("hetacc_{}_loop_{}", tag(variant), inner.id);
    let count = inner.states.len();
    let folds = Vec::from_iter(
        inner
            .folds
            .iter()
            .flatten()
            .map(|(fold, _)| fold_type(fold, 0)),
    );
    let states = match steps {
        Steps::Batches => (0..count).map(|it| format!("state{it}")).collect(),
        _ => items("totals", count),
    };
    let plain = step(writer, variant, inner, &states, &[], &[]);
    let run = match steps {
        Steps::Lanes => format!(
            "fold::in_lanes::<{}, _>(ops, count, #[inline(always)] |number, totals| {plain})",
            inner.is_short
        ),
        Steps::Spread if !inner.is_short => format!(
            "gpu::Group::<{group}>::run(ops, count, #[inline(always)] |number, totals| {plain})"
        ),
        _ => {
            let [direct, gathers] = [&inner.hoisting.direct, &inner.hoisting.gathers];
            let given = Vec::from_iter(&direct.elements);
            let hoists = format!(
                "#[inline(always)] |number| {}, #[inline(always)] |direct| {{ let number = 0; {} }}",
                hoist(writer, variant, inner, direct, &[]),
                hoist(writer, variant, inner, gathers, &given)
            );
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
            let hoisting = step(
                writer,
                variant,
                inner,
                &states,
                &elements,
                &[direct, gathers],
            );
            let step = format!("match loads {{ Some(loads) => {hoisting}, None => {plain} }}");
            match steps {
                Steps::Batches => format!(
                    "gpu::in_batches(count, {hoists}, #[inline(always)] |number, loads| {step})"
                ),
                _ => format!(
                    "gpu::Group::<{group}>::run_in_batches(ops, count, {hoists}, #[inline(always)] |number, loads, totals| {step})"
                ),
            }
        }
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
            "let ops = <{}>::default(); let totals = {run}; {finishes}",
            list_type(folds)
        ),
    );
    writer.support += &format!("declare void @{name}(ptr, i64{})\n", ", ptr".repeat(count));
    name
}

/// A call of the step with this `number`, which finds each of the `elements` through its pointer.
pub(super) fn step<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    inner: &Inner,
    states: &[String],
    elements: &[(&Element, String)],
    hoists: &[&Hoist],
) -> String {
    let name = format!(
        "hetacc_{}_step_{}_{}",
        tag(variant),
        inner.id,
        elements.len()
    );
    let (loaded, pointers): (Vec<_>, Vec<_>) = elements.iter().cloned().unzip();
    let function = steps::step(&name, writer.found, variant, inner, &loaded, hoists);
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

/// Defines the types `Frame` and `States` of the first inner loop. Gives the code that runs what comes before
/// that and counts its steps, and the code for what comes after, with `frame` and `states` pointing to those.
pub(super) fn stages<'a>(
    writer: &mut Writer<'a>,
    variant: Variant<'_>,
    drivers: &[Option<String>],
) -> [String; 2] {
    let inner = &writer.found.analysis.inner[0];
    let types = list_type(inner.states.iter().map(|state| bytes(state.ty.bytes())));
    writer.items += &format!(
        "type Frame = {};\ntype States = {types};\n",
        bytes(steps::frame(inner, variant).1)
    );
    let states = items("(*states)", inner.states.len());
    let before = writer.iteration(
        variant,
        Stage::Before,
        drivers,
        [&["frame", "&raw mut count"].map(String::from), &states[..]].concat(),
    );
    [
        format!("{{ let mut count = 0_u64; {before}; count }}"),
        writer.iteration(variant, Stage::After, drivers, states),
    ]
}
