//! The shim of one kernel.

use super::inner::{self, OPEN, Teamwork};
use super::jam::Jammed;
use super::{Shim, Writer, each, list, list_type, nth};
use crate::analyse::Format;
use crate::analyse::{Atomic, Record, Window};
use crate::generate::coarsening::coarsened;
use crate::generate::iteration::{self, Stage};
use crate::generate::lower::{BEFORE_PANIC, POLL, Variant};
use crate::generate::windows;
use crate::instance::Loop;
use crate::ir::{Site, Type, Value};
use crate::schedule::{self, Grouping, Role, Schedule, Shape, UnitStride, Work};
use hetacc_kernels::frame::{IN_STEP, WARP_LANES, WINDOW_ROW_STEP, private_room, window_pitch};

/// What it defines. It takes the launch and the context.
pub(crate) const DRIVE: &str = "hetacc_drive";

const WARP: Shape = Shape::Groups {
    size: WARP_LANES as usize,
    spans_warps: false,
};

pub(crate) fn for_gpu(found: &Loop, schedule: &Schedule, has_fast_math: bool) -> Shim {
    let mut writer = Writer::new(found);
    let analysis = &found.analysis;
    let private = Vec::from_iter(
        schedule
            .private
            .iter()
            .filter_map(|&array| schedule::privatised(analysis, array)),
    );
    writer.define_atomics(|array, _| {
        const SHARED: &str = "atomic::update(operand, place, update, is_checked)";
        match schedule.private.iter().position(|&it| it == array) {
            // A kernel is chosen only if one of its arrays has copies.
            Some(position) => format!(
                "{{ let private = (*locals.cast::<Privates>()){};
                if {} || private.has_copies() {{ private.update(operand, place, update); false }} else {{ {SHARED} }} }}",
                nth(position),
                private.len() == 1
            ),
            None => SHARED.to_owned(),
        }
    });
    if !analysis.unbounded.is_empty() {
        writer.export(POLL, "_: *const u8", "gpu::poll()");
    }
    let run = match analysis.sorted {
        Some(sorted) => super::sort::on_gpu(&mut writer, sorted),
        None => driver_of_threads(&mut writer, schedule),
    };
    let run = match (schedule.shape, &schedule.grouping) {
        _ if !private.is_empty() => with_copies(&mut writer, &private, &run),
        (Shape::Groups { size, spans_warps }, _) if schedule.role == Role::Split => {
            writer.items += &format!(
                "type Group = gpu::Group<{size}, {spans_warps}>;\ntype Piece = gpu::Piece<{size}, {spans_warps}>;\n"
            );
            run
        }
        (Shape::Groups { size, spans_warps }, Some(Grouping { has_recurrence, .. })) => {
            writer.items += &format!("type Group = gpu::Group<{size}, {spans_warps}>;\n");

            let new = match schedule.is_served(analysis) {
                true => format!("served::<{}>", analysis.levels.len()),
                false => format!("new::<{}>", *has_recurrence || spans_warps),
            };
            format!("let group = Group::{new}(launch); let locals = &raw const group; {run}")
        }
        _ => format!("let locals = null_mut::<u8>(); {run}"),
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
        &format!("gpu::end_if_cancelled(launch); {fast_math} {run}"),
    );
    writer.finish()
}

/// The code that makes a block's copies of the arrays with these updates, does `run`, and joins them with the arrays.
fn with_copies(writer: &mut Writer<'_>, private: &[&Atomic], run: &str) -> String {
    let number = |it: &Atomic| it.operation.number(&it.ty).expect("it has a fold");
    let types = list_type(
        private
            .iter()
            .map(|it| format!("gpu::Private<{}>", number(it))),
    );
    writer.items += &format!("type Privates = {types};\n");
    let close = each(private.len(), |position| {
        format!("(*locals.cast::<Privates>()){}.close();", nth(position))
    });
    writer.export(BEFORE_PANIC, "locals: *const u8", &close);
    let opened = private.iter().enumerate().map(|(position, it)| {
        format!(
            "gpu::Private::open::<{}>(launch.thread_map.private_bytes[{position}], *context.cast::<*mut {}>().add({}), atomic::Update::{}, {})",
            private_room(private.len()),
            number(it),
            1 + it.array,
            it.operation.join(),
            it.operation.identity(&it.ty).expect("it has a fold")
        )
    });
    format!(
        "let private: Privates = {}; let locals = &raw const private; {run}; {close}",
        list(opened)
    )
}

fn driver_of_threads(writer: &mut Writer<'_>, schedule: &Schedule) -> String {
    let depth = writer.found.analysis.levels.len();
    let packs = &schedule.unit_strides[..];
    let variant = Variant {
        is_checked: schedule.role.is_checked(),
        announces_panics: schedule.role == Role::Private,
        ..Variant::default()
    };
    let teamwork = match &schedule.grouping {
        Some(Grouping {
            split_bytes: Some(bytes),
            ..
        }) if schedule.role == Role::Split => Teamwork::Split(*bytes),
        Some(grouping) if grouping.is_balanced && schedule.shape != WARP => Teamwork::FirstIsShort,
        _ if schedule.is_served(&writer.found.analysis) => Teamwork::Served,
        _ => Teamwork::Apart,
    };
    let drivers = inner::drivers(writer, variant, &schedule.steps, schedule.shape, teamwork);
    if let Some(grouping) = &schedule.grouping {
        return in_groups(writer, schedule, grouping, &drivers);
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
        Shape::Line { .. } if !schedule.records.is_empty() => (
            format!("iterate::<{depth}, 1, 1, _, _>"),
            with_records(writer, &schedule.records, &drivers),
        ),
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
                let analysis = &writer.found.analysis;
                format!(
                    "scan_in_one_pass::<{}, {}, ",
                    schedule::only_counts(analysis),
                    writer.found.measure_can_panic()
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
            work,
        } => {
            let (driver, first) = match (&schedule.jam, packs.first()) {
                (Some(jam), _) if schedule.role == Role::Tensor => {
                    let [factor, _] = writer.found.analysis.inner[0]
                        .factors
                        .expect("it is a product");
                    let (factor, sum) = match factor.format {
                        Format::F64 => ("f64", "f64"),
                        Format::F16 => ("gpu::Half<false>", "f32"),
                        Format::Bf16 => ("gpu::Half<true>", "f32"),
                    };
                    (
                        format!(
                            "multiply::<{depth}, {across}, {down}, {factor}, _, Pair<Frame, States>>"
                        ),
                        Jammed::of(writer, jam, &drivers, true).for_tensor_cores(jam, sum),
                    )
                }
                (Some(jam), _) => (
                    format!(
                        "jam::<{depth}, {across}, {down}, {rows}, {}, _, Pair<Frame, States>, _, _>",
                        jam.blocks(rows)
                    ),
                    Jammed::of(writer, jam, &drivers, false).for_squares(jam),
                ),
                (None, _) if let Work::Windowed(_) = work => {
                    windowed(writer, drivers.len(), [rows, columns])
                }
                (None, _) if work == Work::Coarsened => {
                    let all = match rows {
                        1 => in_step(writer, variant, (across, WARP_LANES as usize), columns),
                        _ => in_step(writer, variant, (down, 1), rows),
                    };
                    (
                        format!("coarsened::<{depth}, {across}, {down}, {rows}, {columns}, _>"),
                        all,
                    )
                }
                (None, anchor) => {
                    let address = anchor.map_or("null_mut::<u8>()".to_owned(), |anchor| {
                        address(
                            writer,
                            0,
                            &anchor.address,
                            &format!("[u8; {}]", writer.found.analysis.model.units[anchor.array]),
                        )
                    });
                    let in_step =
                        match schedule::updates_in_step(&writer.found.analysis, schedule.shape) {
                            true => {
                                let along = if columns == 1 {
                                    (down, 1)
                                } else {
                                    (across, WARP_LANES as usize)
                                };
                                format!("Some({})", in_step(writer, variant, along, IN_STEP))
                            }
                            false => format!("None::<fn([u64; {depth}])>"),
                        };
                    (
                        format!("rows::<{depth}, {across}, {down}, {rows}, {columns}, _, _>"),
                        format!("#[inline(always)] |counters| {address}, {in_step}"),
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

/// The closure that runs so many iterations in step, which lie along a level at some distance.
fn in_step(
    writer: &mut Writer<'_>,
    variant: Variant<'_>,
    (level, distance): (usize, usize),
    count: usize,
) -> String {
    let as_written = vec![None; writer.found.analysis.inner.len()];
    let one = iteration::iteration(
        "hetacc_rows",
        writer.found,
        variant,
        Stage::Whole,
        &as_written,
    );
    let all = coarsened(one, &format!("%counter.{level}"), count, distance);
    let depth = writer.found.analysis.levels.len();
    format!(
        "#[inline(always)] |counters: [u64; {depth}]| {}",
        writer.call_at_counters(all, Vec::new())
    )
}

/// The driver of a kernel that has its window in shared memory, and its closures but for the last. The iteration has so many
/// `inner` loops.
fn windowed(
    writer: &mut Writer<'_>,
    inner: usize,
    [rows, columns]: [usize; 2],
) -> (String, String) {
    let found = writer.found;
    let window = found
        .analysis
        .window
        .as_ref()
        .expect("it is scheduled only with one");
    let Window { across, down, .. } = window;
    let unit = found.analysis.model.units[window.array];
    let described = windows::described("hetacc_window", found, window);
    let described = writer.call_at_counters(described, vec!["window.as_mut_ptr()".to_owned()]);
    let one = iteration::iteration(
        "hetacc_windowed",
        found,
        Variant::default(),
        Stage::Windowed,
        &vec![None; inner],
    );
    let row = coarsened(one, &format!("%counter.{across}"), columns, 1);
    let all = coarsened(
        row,
        &format!("%counter.{down}"),
        rows,
        WINDOW_ROW_STEP as usize,
    );
    let all = writer.call_at_counters(
        all,
        vec![
            format!("counters[{across}]"),
            format!("counters[{down}]"),
            "window".to_owned(),
        ],
    );
    (
        format!(
            "windowed::<{}, {across}, {down}, {}, _, MaybeUninit<u{}>>",
            found.analysis.levels.len(), window_pitch(unit as usize), 8 * unit
        ),
        format!(
            "#[inline(always)] |counters| {{ let mut window = MaybeUninit::uninit(); {described}; window.assume_init() }},
            #[inline(always)] |counters, window| {all}"
        ),
    )
}

/// The code that has groups run the iterations.
fn in_groups(
    writer: &mut Writer<'_>,
    schedule: &Schedule,
    grouping: &Grouping,
    drivers: &[Option<String>],
) -> String {
    let depth = writer.found.analysis.levels.len();
    let variant = Variant::default();
    let body = |writer: &mut Writer<'_>, drivers: &[Option<String>], group: &str| {
        let barrier = format!("hetacc_barrier_of_{}", group.to_lowercase());
        writer.export(&barrier, "", &format!("{group}::barrier()"));
        writer.support += &format!("declare void @{barrier}()\n");
        let stage = Stage::Led(grouping, &barrier);
        writer.iteration(variant, stage, drivers, vec!["&raw const leads".to_owned()])
    };
    let own = body(writer, drivers, "Group");
    if let (Role::Split, Some(bytes)) = (schedule.role, grouping.split_bytes) {
        return format!(
            "Piece::spread::<{depth}, {}, {bytes}>(launch, #[inline(always)] |counters, piece, leads| {{ let locals = &raw const *piece; {own} }})",
            grouping.loops
        );
    } else if !grouping.is_balanced || schedule.shape == WARP {
        return format!(
            "Group::spread::<{depth}, _>(launch, Ops::default(), #[inline(always)] |counters, totals, leads| {own})"
        );
    }
    let joint = inner::drivers(writer, variant, &grouping.steps, WARP, Teamwork::Apart);
    writer.items += &format!("type Warp = gpu::Group<{WARP_LANES}, false>;\n");
    let joint = body(writer, &joint, "Warp");
    let count = inner::before(writer, variant, Stage::Count, drivers);
    format!(
        "Group::balance::<{depth}>(launch, #[inline(always)] |counters| {{
            let mut room = MaybeUninit::<Pair<Frame, States>>::uninit();
            let state = room.as_mut_ptr();
            {OPEN} {count}
        }}, #[inline(always)] |counters, leads| {own}, #[inline(always)] |counters, leads| {joint})"
    )
}

fn address(
    writer: &mut Writer<'_>,
    number: usize,
    address: &(Vec<Site>, Value),
    element: &str,
) -> String {
    let function = iteration::computed(
        &format!("hetacc_address_{number}"),
        writer.found,
        address,
        &Type::Pointer,
    );
    let call = writer.call_at_counters(function, vec!["&raw mut address".to_owned()]);
    format!("{{ let mut address = null_mut::<{element}>(); {call}; address }}")
}

/// The closures of `gpu::iterate` for a loop whose warps store these records together.
fn with_records(writer: &mut Writer<'_>, records: &[Record], drivers: &[Option<String>]) -> String {
    let places = records.iter().enumerate().map(|(number, record)| {
        let Record {
            words,
            stores,
            is_certain,
            ..
        } = record;
        let mask = stores.iter().fold(0, |mask, (.., bits)| mask | bits);
        let address = address(writer, number, &record.address, "MaybeUninit<u32>");
        format!(
            "gpu::Record::<{words}, {}, {mask}, {is_certain}>(({address}).wrapping_sub({}))",
            words | 1,
            stores[0].1
        )
    });
    let places = list(places);
    let [packed, plain] = [records, &[]].map(|records| {
        writer.iteration(
            Variant {
                records,
                ..Variant::default()
            },
            Stage::Whole,
            drivers,
            Vec::new(),
        )
    });
    format!(
        "#[inline(always)] |counters| {places}, #[inline(always)] |counters, totals, packs, lane| {packed}, #[inline(always)] |counters, totals| {plain}"
    )
}

/// The closure that says where these accesses are.
fn unit_strides(writer: &mut Writer<'_>, accesses: &[UnitStride]) -> String {
    let unit_strides = accesses.iter().enumerate().map(|(number, access)| {
        let address = address(
            writer,
            number,
            &access.address,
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
    stage: Stage<'_>,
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
