//! The shim of a loop's code for the CPU.

use super::folds::{self, JOIN, is_sampled};
use super::{Shim, Writer, each, inner, items, list_type, nth};
use crate::analyse::Pushes;
use crate::generate::coarsening::coarsened;
use crate::generate::iteration::{self, Stage};
use crate::generate::lower::{POLL, Variant};
use crate::generate::steps::Part;
use crate::instance::Loop;
use crate::math;
use crate::schedule::{self, Shape, Steps};

/// The `hetacc_kernels::cpu::Code` that it defines.
pub(crate) const CODE: &str = "hetacc_code";
/// The ends of the names of the two ways to run a part. With `hetacc_drive_`, it defines each, and with
/// `hetacc_run_` it refers to each.
pub(crate) const PASSES: [&str; 2] = ["fast", "checked"];

pub(crate) fn for_cpu(found: &Loop) -> Shim {
    let mut writer = Writer::new(found);
    writer.define_atomics(|array, _| {
        format!(
            "match (*locals.cast::<cpu::Peers>()).is_private({array}) {{
                true => atomic::update_alone(operand, &mut *place, update, is_checked),
                false => atomic::update(operand, place, update, is_checked),
            }}"
        )
    });
    if found.body.rest.contains(math::CONVERSION) {
        writer.items += &math::conversions();
    }
    if !found.analysis.unbounded.is_empty() {
        writer.export(POLL, "peers: &cpu::Peers", "peers.poll()");
    }
    for (pass, is_checked) in PASSES.into_iter().zip([false, true]) {
        let is_watched = is_checked && found.analysis.has_claim;
        let run = driver_of_a_part(
            &mut writer,
            Variant {
                is_checked,
                is_on_host: true,
                is_watched,
                ..Variant::default()
            },
        );
        writer.declarations.insert(format!("fn hetacc_run_{pass}(_: &Launch, _: *const u8, _: *const RawArray, _: u32, _: &mut cpu::Traversal);\n"));
        writer.export(
            &format!("hetacc_drive_{pass}"),
            "launch: &Launch, context: *const u8, part: u32, traversal: &mut cpu::Traversal, carried: &mut cpu::Carried",
            &format!("let peers = traversal.peers; let locals = &raw const peers; {run}"),
        );
    }
    let finish = finishes(&writer);
    let replay = found.analysis.output().map(|_| {
        let arguments = ["print as u64", "values"].map(String::from);
        writer.call(
            crate::generate::output::replay("hetacc_replay", found),
            arguments,
        )
    });
    let replay = replay.unwrap_or_default();
    let scanned = found
        .analysis
        .appended
        .iter()
        .filter(|it| !matches!(it.pushes, Pushes::Regular));
    let pushed = String::from_iter(scanned.map(|it| {
        format!(
            "{} => (*all.cast::<Prefix>()){} as usize,",
            it.variable,
            nth(folds::position(&writer, it.variable))
        )
    }));
    writer.items += &format!(
        "use hetacc_kernels::{{cpu, frame::RawArray}};
        type Total = <Ops as Fold>::Total;
        type Prefix = <Scans as Fold>::Total;
        unsafe fn finish(finish: &cpu::Finish<'_>) {{ unsafe {{ {finish} }} }}
        unsafe fn accumulate(totals: *mut u8, count: usize, all: *mut u8) {{
            if size_of::<Prefix>() != 0 {{
                unsafe {{ *all.cast() = cpu::tree::prefixes(Scans::default(), core::slice::from_raw_parts_mut(totals.cast(), count)) }}
            }}
        }}
        unsafe fn pushed(all: *const u8, variable: usize) -> usize {{ unsafe {{ match variable {{ {pushed} _ => 0 }} }} }}
        unsafe fn replay(print: usize, values: *const u64) {{ unsafe {{ {replay} }} }}
        #[unsafe(export_name = \"{CODE}\")]
        pub static CODE: cpu::Code = cpu::Code {{
            fast: hetacc_run_fast, checked: hetacc_run_checked, finish, accumulate, pushed, replay,
            prefix_bytes: size_of::<Prefix>(), prefix_align: align_of::<Prefix>(),
            total_bytes: size_of::<Total>(), total_align: align_of::<Total>(),
            leaf_bits: Ops::LEAF_BITS, is_ordered: Ops::ORDERED,
        }};"
    );
    writer.finish()
}

fn driver_of_a_part(writer: &mut Writer<'_>, variant: Variant<'_>) -> String {
    let analysis = &writer.found.analysis;
    if let Some(sorted) = analysis.sorted {
        return super::sort::on_cpu(writer, variant, sorted);
    }
    let depth = writer.found.analysis.levels.len();
    let drivers = inner::drivers(
        writer,
        variant,
        &Vec::from_iter(
            analysis
                .inner
                .iter()
                .map(|inner| Steps::alone(inner, false)),
        ),
        Shape::Line {
            width: 1,
            vectors: 1,
        },
        inner::Teamwork::Apart,
    );
    let whole = writer.iteration(variant, Stage::Whole, &drivers, Vec::new());
    if !variant.is_checked
        && let Some(width) = schedule::width_on_cpu(analysis)
    {
        if schedule::folds_in_step(analysis) {
            return in_lanes(writer, variant, &drivers, width, &whole);
        }
        let one = iteration::iteration(
            "hetacc_columns",
            writer.found,
            variant,
            Stage::Whole,
            &drivers,
        );
        let widths = [width, width / 4];
        let [many, few] = widths.map(|width| {
            let all = coarsened(one.clone(), &format!("%counter.{}", depth - 1), width, 1);
            writer.call_at_counters(all, Vec::new())
        });
        return format!(
            "cpu::run_coarsened::<{depth}, {}, {}>(launch, part, traversal, #[inline(always)] |counters| {many},
                #[inline(always)] |counters| {few}, #[inline(always)] |counters| {whole})",
            widths[0], widths[1]
        );
    } else if !variant.is_checked && schedule::turns(analysis) {
        let [before, after] = inner::stages(writer, variant, &drivers);
        let inner = &analysis.inner[0];
        let step = inner::step(
            writer,
            variant,
            inner,
            &items("(*states)", inner.states.len()),
            &[],
            &[],
            Part::Whole,
        );
        return format!(
                "cpu::run_in_turns::<{depth}, _, Frame, States>(launch, part, traversal, carried, Ops::default(),
                    #[inline(always)] |counters, frame, states| {before},
                    #[inline(always)] |frame, number, states| {step},
                    #[inline(always)] |counters, totals, states| {after},
                    #[inline(always)] |counters, totals| {whole})"
            );
    }
    let measure = analysis.measure.as_ref().map_or("()".to_owned(), |_| {
        writer.iteration(variant, Stage::Measure, &[], Vec::new())
    });
    format!(
            "cpu::run::<{}, {depth}, _, _>(launch, part, traversal, Ops::default(), Scans::default(),
                #[inline(always)] |counters, scans| {measure}, #[inline(always)] |counters, totals, mut scans| {whole})",
            variant.is_checked
        )
}

/// The code that has so many iterations make their marked reductions together.
fn in_lanes(
    writer: &mut Writer<'_>,
    variant: Variant<'_>,
    drivers: &[Option<String>],
    width: usize,
    whole: &str,
) -> String {
    let analysis = &writer.found.analysis;
    let inner = &analysis.inner[0];
    let [before, after] = inner::stages(writer, variant, drivers);
    let count = inner.states.len();
    let step = inner::step(
        writer,
        variant,
        inner,
        &items("totals", count),
        &[],
        &[],
        Part::Whole,
    );
    let folds = inner
        .folds
        .iter()
        .flatten()
        .map(|(fold, _)| folds::fold_type(fold, 0));
    let finishes = each(count, |it| {
        format!(
            "let state = (&raw mut (*states){0}).cast(); *state = ops{0}.finish(*state, totals{0});",
            nth(it)
        )
    });
    format!(
        "let ops = <{}>::default();
        cpu::run_in_lanes::<{}, {width}, _, Frame, States>(launch, part, traversal, ops,
            #[inline(always)] |counters, frame, states| {before},
            (#[inline(always)] |frame, number, totals: &mut <{0} as Fold>::Total| {step},
            #[inline(always)] |counters: [u64; {1}], states: *mut States, totals: <{0} as Fold>::Total| {{ {finishes} {after} }}),
            #[inline(always)] |counters| {whole})",
        list_type(folds),
        analysis.levels.len()
    )
}

/// No variable changes unless all totals fit.
fn finishes(writer: &Writer<'_>) -> String {
    let reductions = &writer.found.analysis.reductions;
    let variable = |number| {
        format!("(*finish.variables.add({number})).cast::<<Fold{number} as Reduce>::Value>()")
    };
    let values = each(reductions.len(), |number| {
        let list = if reductions[number].scanned.is_some() {
            "scans"
        } else {
            "totals"
        };
        let total = format!("{list}{}", nth(folds::position(writer, number)));
        let test = format!(
            "if let Some(triple) = {total}.triple() {{ (finish.test)(finish.context, {number}, triple.cast(), {JOIN}{number}) }}"
        );
        format!(
            "finish.current.set({number}); {} let value{number} = Fold{number}::default().finish({}.read_unaligned(), {total});\n",
            if is_sampled(&reductions[number]) {
                &test
            } else {
                ""
            },
            variable(number)
        )
    });
    format!(
            "let totals = match size_of::<Total>() {{
                0 => Ops::default().empty(),
                _ => cpu::tree::join_parts(Ops::default(), finish.grid, core::slice::from_raw_parts_mut(finish.totals.cast(), finish.grid.parts() as usize)),
            }};
            let scans = finish.scanned.cast::<Prefix>().read();
            {values}{}",
            each(reductions.len(), |number| format!("{}.write_unaligned(value{number});", variable(number)))
        )
}
