//! The shim of one kernel.

use super::inner::{self, loaded};
use super::{Shim, Writer, items, list, nth};
use crate::generate::iteration::{self, Stage};
use crate::generate::lower::{BEFORE_PANIC, POLL, Variant};
use crate::instance::Loop;
use crate::schedule::{self, Jam, Role, Schedule, Shape, UnitStride, Work};

/// What it defines. It takes the launch and the context.
pub(crate) const DRIVE: &str = "hetacc_drive";

pub(crate) fn for_gpu(found: &Loop, schedule: &Schedule, has_fast_math: bool) -> Shim {
    let mut writer = Writer::new(found);
    let analysis = &found.analysis;
    let private = if let Role::Private(array) = schedule.role {
        Some(array)
    } else {
        None
    };
    writer.define_atomics(|array, ty| match private == Some(array) {
        true => format!(
            "{{ (*locals.cast::<gpu::Private<{ty}>>()).update(operand, place, update); false }}"
        ),
        false => "atomic::update(operand, place, update, is_checked)".to_owned(),
    });
    if !analysis.unbounded.is_empty() {
        writer.export(POLL, "_: *const u8", "gpu::poll()");
    }
    let run = match analysis.sorted {
        Some(sorted) => super::sort::on_gpu(&mut writer, sorted),
        None => driver_of_threads(&mut writer, schedule),
    };
    let run = match private.and_then(|array| schedule::privatised(analysis, array)) {
        Some(atomic) => {
            let ty = atomic.operation.number(&atomic.ty).expect("it has a fold");
            writer.export(
                BEFORE_PANIC,
                "locals: *const u8",
                &format!("(*locals.cast::<gpu::Private<{ty}>>()).close()"),
            );
            format!(
                "let private = gpu::Private::open(launch, *context.cast::<*mut {ty}>().add({}));
            let locals = &raw const private;
            {run};
            private.close()",
                1 + atomic.array
            )
        }
        None => format!("let locals = null_mut::<u8>(); {run}"),
    };
    // A scan computes its increments twice. Were they rounded differently, its writes could meet. So could a sort's.
    let fast_math = if has_fast_math && analysis.measure.is_none() && analysis.sorted.is_none() {
        "hetacc_kernels::math::allow_fast_math();"
    } else {
        ""
    };
    writer.items += "use hetacc_kernels::gpu;\n";
    writer.export(
        DRIVE,
        "launch: &Launch, context: *const u8",
        &format!("{fast_math} {run}"),
    );
    writer.finish()
}

fn driver_of_threads(writer: &mut Writer<'_>, schedule: &Schedule) -> String {
    let depth = writer.found.analysis.levels.len();
    let packs = &schedule.unit_strides[..];
    let variant = Variant {
        is_checked: schedule.role.is_checked(),
        announces_panics: matches!(schedule.role, Role::Private(_)),
        ..Variant::default()
    };
    let group = if let Shape::Groups { size } = schedule.shape {
        size
    } else {
        1
    };
    let drivers = inner::drivers(writer, variant, &schedule.steps, group);
    if let Some(block) = schedule.alone_from {
        let body = writer.iteration(
            variant,
            Stage::Led(block),
            &drivers,
            vec!["&raw const leads".to_owned()],
        );
        return format!(
            "gpu::spread::<{depth}, {group}, _>(launch, Ops::default(), #[inline(always)] |counters, totals, leads| {body})"
        );
    } else if let (Role::Measure, Shape::Line { width, vectors }) = (schedule.role, schedule.shape)
    {
        let closures = [
            unit_strides(writer, packs),
            bodies(writer, variant, Stage::Measure, packs, "scans", &[]),
        ]
        .join(", ");
        return format!(
            "gpu::iterate::<{depth}, {width}, {vectors}, _, _>(launch, Scans::default(), {closures})"
        );
    }
    let (driver, closures) = match schedule.shape {
        Shape::Line { width, vectors } => {
            let closures = [
                unit_strides(writer, packs),
                bodies(writer, variant, Stage::Whole, packs, "totals", &drivers),
            ];
            (
                format!("iterate::<{depth}, {width}, {vectors}, _, _>"),
                closures.join(", "),
            )
        }
        Shape::Scan { width } => {
            let measures = bodies(writer, variant, Stage::Measure, packs, "scans", &[]);
            let closures = [
                unit_strides(writer, packs),
                measures,
                bodies(
                    writer,
                    variant,
                    Stage::Whole,
                    packs,
                    "totals, mut scans",
                    &[],
                ),
            ]
            .join(", ");
            let driver = if schedule.role == Role::OnePass {
                format!(
                    "scan_in_one_pass::<{}, ",
                    schedule::only_counts(&writer.found.analysis)
                )
            } else {
                format!("scan::<{depth}, ")
            };
            return format!(
                "gpu::{driver}{width}, _, _, _>(launch, Ops::default(), Scans::default(), {closures})"
            );
        }
        Shape::Tiles {
            across,
            down,
            rows,
            work: Work::Transposed,
            ..
        } => {
            let closures = [
                unit_strides(writer, packs),
                bodies(writer, variant, Stage::Whole, packs, "totals", &drivers),
            ];
            (
                format!("transposed::<{depth}, {across}, {down}, {rows}, _, _>"),
                closures.join(", "),
            )
        }
        Shape::Tiles {
            across,
            down,
            rows,
            columns,
            ..
        } => {
            let (driver, first) = match (&schedule.jam, packs.first()) {
                (Some(jam), _) => (
                    format!(
                        "jam::<{depth}, {across}, {down}, {rows}, _, Pair<Frame, States>, _, _>"
                    ),
                    jammed(writer, jam, &drivers),
                ),
                (None, anchor) => {
                    let address = anchor.map_or("null_mut::<u8>()".to_owned(), |anchor| {
                        address(
                            writer,
                            0,
                            anchor,
                            &format!("[u8; {}]", writer.found.analysis.model.units[anchor.array]),
                        )
                    });
                    (
                        format!("rows::<{depth}, {across}, {down}, {rows}, {columns}, _, _>"),
                        format!("#[inline(always)] |counters| {address}"),
                    )
                }
            };
            let whole = writer.iteration(variant, Stage::Whole, &drivers, Vec::new());
            (
                driver,
                format!("{first}, #[inline(always)] |counters, totals| {whole}"),
            )
        }
        Shape::Groups { .. } | Shape::Sort => unreachable!("each has a driver of its own"),
    };
    format!("gpu::{driver}(launch, Ops::default(), {closures})")
}

fn address(writer: &mut Writer<'_>, number: usize, access: &UnitStride, element: &str) -> String {
    let function = iteration::address(&format!("hetacc_address_{number}"), writer.found, access);
    let call = writer.call_at_counters(function, vec!["&raw mut address".to_owned()]);
    format!("{{ let mut address = null_mut::<{element}>(); {call}; address }}")
}

/// The closure that says where these accesses are.
fn unit_strides(writer: &mut Writer<'_>, accesses: &[UnitStride]) -> String {
    let unit_strides = accesses.iter().enumerate().map(|(number, access)| {
        let address = address(
            writer,
            number,
            access,
            &format!("u{}", 8 * writer.found.analysis.model.units[access.array]),
        );
        format!(
            "gpu::UnitStride::<_, {}, {}>({address})",
            access.loads, access.stores
        )
    });
    format!("#[inline(always)] |counters| {}", list(unit_strides))
}

/// The closure that runs a stage on `packed` elements, which are known to be in bounds, and the one for all
/// other iterations. Both have these `parameters`.
fn bodies(
    writer: &mut Writer<'_>,
    variant: Variant<'_>,
    stage: Stage,
    packed: &[UnitStride],
    parameters: &str,
    drivers: &[Option<String>],
) -> String {
    let mut plain = writer.iteration(variant, stage, drivers, Vec::new());
    if variant.is_checked
        && writer.found.analysis.levels.len() > 1
        && writer.found.analysis.measure.is_none()
    {
        plain = format!("launch.grid.each_serial(counters, #[inline(always)] |counters| {plain})");
    }
    let packed = match packed {
        [] => "()".to_owned(),
        _ => writer.iteration(
            Variant {
                packed,
                is_checked: false,
                ..variant
            },
            stage,
            drivers,
            Vec::new(),
        ),
    };
    format!(
        "#[inline(always)] |counters, {parameters}, packs, lane| {packed}, #[inline(always)] |counters, {parameters}| {plain}"
    )
}

/// The closures of `gpu::jam`, but for the last.
fn jammed(writer: &mut Writer<'_>, jam: &Jam, drivers: &[Option<String>]) -> String {
    const OPEN: &str = "let (frame, states) = (&raw mut (*state).0, &raw mut (*state).1);";
    let inner = &writer.found.analysis.inner[0];
    let variant = Variant::default();
    let [before, after] = inner::stages(writer, variant, drivers);
    let hoist = inner::hoist(writer, variant, inner, &inner.hoisting.direct, &[]);
    let [rows, columns] = [0, 1].map(|side| {
        let places = list(
            jam.lines[side]
                .iter()
                .map(|&element| format!("hoist.places{}", nth(element))),
        );
        format!(
            "#[inline(always)] |counters, number| {{
                    let mut room = MaybeUninit::<Pair<Frame, States>>::uninit();
                    let state = room.as_mut_ptr();
                    {OPEN} {before};
                    let hoist = {hoist};
                    {places}
                }}, {}",
            jam.run[side]
        )
    });
    let pointers = [0, 1]
        .map(|side| loaded(&format!("loads.{side}"), jam.lines[side].len()))
        .concat();
    let elements = Vec::from_iter(
        jam.lines
            .iter()
            .flatten()
            .map(|&it| &inner.hoisting.direct.elements[it])
            .zip(pointers),
    );
    let states = items("(*states)", inner.states.len());
    let [hoisting, plain] = [&elements[..], &[]]
        .map(|elements| inner::step(writer, variant, inner, &states, elements, &[]));
    format!(
            "#[inline(always)] |counters, state| {{ {OPEN} {before} }}, {rows}, {columns},
            #[inline(always)] |state, number, loads| {{ {OPEN} match loads {{ Some(loads) => {hoisting}, None => {plain} }} }},
            #[inline(always)] |counters, totals, state| {{ {OPEN} {after} }}"
        )
}
