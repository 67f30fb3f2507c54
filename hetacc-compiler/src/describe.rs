//! Writes the Rust that puts an instance of a loop into the program.
//!
//! It names only what the runtime's module `description` exports. The footprint's types print as their
//! own constructors.

use crate::analyse::{Appended, Evidence, Model, Pushes, Reduction, Shadow, Sorted};
use crate::captures::{Array, Length, ObjectKind, Owner, Source};
use crate::directive::names;
use crate::fold::{Fold, Operator};
use crate::generate::{HOOKS, Kernel};
use crate::instance::{Instance, Loop};
use crate::ir::Type;

use crate::schedule::{self, Grouping, Role, Schedule, Shape};
use hetacc_footprint::Node;

/// All that has been generated for a loop.
pub(crate) struct Generated<'a> {
    /// The symbol that `assembly` defines.
    pub(crate) symbol: String,
    pub(crate) assembly: String,
    /// Or else why there are none.
    pub(crate) kernels: Result<Vec<(Schedule, Kernel)>, &'a str>,
    /// Those of the loop with no checks, if it has that.
    pub(crate) trusted: Vec<(Schedule, Kernel)>,
    /// Whether each call is compared with the serial loop.
    pub(crate) verifies: bool,
}

fn list<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> String) -> String {
    format!(
        "&[{}]",
        Vec::from_iter(items.into_iter().map(each)).join(", ")
    )
}

fn registration(instance: &Instance, plan: &str) -> String {
    let Instance {
        directive,
        identity,
        ..
    } = instance;
    // SAFETY of the generated code: the description was made from the entry that declared this identity.
    format!(
        "submit!(unsafe {{ Registration::new({}, {identity}, {plan}) }});",
        directive.site
    )
}

/// For an instance that runs serially.
pub(crate) fn refused(instance: &Instance, cause: &str) -> String {
    registration(instance, &format!("Err({cause:?})"))
}

/// `stages` are those of its [companions](Loop::companions).
pub(crate) fn compiled(
    instance: &Instance,
    found: &Loop,
    generated: &Generated<'_>,
    stages: &[Generated<'_>],
) -> String {
    let each = found.companions().zip(stages).enumerate();
    let modules = each.map(|(number, (stage, generated))| {
        format!(
            "mod stage{number} {{ use super::*; {} }}\n",
            description(instance, stage, generated)
        )
    });
    let own = description(instance, found, generated);
    [
        String::from_iter(modules),
        own,
        registration(instance, "Ok(&COMPILED)"),
    ]
    .concat()
}

/// A model, with each input's position among these.
fn model_of(model: &Model, inputs: &[usize]) -> String {
    let nodes = Vec::from_iter(model.nodes.iter().map(|&node| {
        match node {
            Node::Input(own) => Node::Input(
                inputs
                    .iter()
                    .position(|it| *it == model.inputs[own])
                    .expect("it is listed"),
            ),
            other => other,
        }
    }));
    let Model {
        scopes,
        nest,
        vouched,
        lengths,
        accesses,
        outputs,
        ..
    } = model;
    format!(
        "Model {{ nodes: &{nodes:?}, scopes: &{scopes:?}, nest: {nest}, vouched: {vouched}, lengths: &{lengths:?}, accesses: &{accesses:?}, outputs: &{outputs:?} }}"
    )
}

/// Defines `COMPILED`, and the code that it refers to.
fn description(instance: &Instance, found: &Loop, generated: &Generated<'_>) -> String {
    let Loop {
        captures,
        analysis,
        access_lines,
        ..
    } = found;
    let model = &analysis.model;
    let Generated {
        symbol, assembly, ..
    } = generated;
    let hooks = String::from_iter(HOOKS.map(|(hook, _)| format!("{hook} = sym hooks::{hook}, ")));
    let inputs = list(&found.slots, |&input| {
        match &captures.inputs[input].source {
            Source::Bytes(place, bytes) => format!("Source::Bytes(&{place:?}, {bytes})"),
            Source::Product(place, count) => format!("Source::Product(&{place:?}, {count})"),
            Source::Distance {
                first,
                end,
                element_bytes,
            } => format!("Source::Distance(&{first:?}, &{end:?}, {element_bytes})"),
            Source::Runtime => "Source::Runtime".to_owned(),
        }
    });
    let arrays = list(captures.arrays.iter().enumerate(), |(number, it)| {
        array(
            found,
            it,
            analysis.changes(number),
            names(&instance.directive.present, &it.name),
        )
    });
    let array_names = list(found.array_names(), |name| format!("{name:?}"));
    let compared = generated
        .verifies
        .then(|| list(&captures.arrays, |array| array.data_type.clone()));
    let compared = compared.map_or("None".to_owned(), |types| format!("Some({types})"));
    let privatised = list(
        (0..captures.arrays.len()).filter_map(|array| privatised(found, array)),
        |it| it,
    );
    let granules = list(captures.arrays.iter().zip(&model.units), |(array, unit)| {
        (array.element_bytes / unit).to_string()
    });
    let variables = list(&analysis.reductions, |reduction| variable(found, reduction));
    let mut listed = model.inputs.clone();
    let premises = Vec::from_iter(found.premises.iter().chain(&found.analysis.premise));
    for input in premises.iter().flat_map(|it| &it.inputs) {
        listed.extend(Some(input).filter(|it| !listed.contains(it)));
    }
    let premises = list(&premises, |premise| model_of(premise, &listed));
    let rearranged = found.rearranged.as_ref().map_or("None".to_owned(), |it| {
        let stages = list(0..it.stages.len(), |number| {
            format!("&stage{number}::COMPILED")
        });
        format!(
            "Some(Rearranged {{ stages: {stages}, suits_cpu: {}, only_adds_threads: {} }})",
            it.suits_cpu, it.only_adds_threads
        )
    });
    let [inspector, rehearsal] =
        [&found.inspector, &found.rehearsal].map(|companion| match companion {
            Some(_) => format!("Some(&stage{}::COMPILED)", found.companions().count() - 1),
            None => "None".to_owned(),
        });
    let model_inputs = list(&listed, |&input| {
        format!(
            "({}, {:?})",
            found.slot_of(input),
            captures.inputs[input]
                .integer
                .expect("only integers are in terms")
        )
    });
    let scratch = &analysis.scratch;
    let shadows = list(
        &analysis.shadows,
        |Shadow {
             array,
             length,
             setting,
             subject,
             kind,
         }| {
            format!(
                "Shadow {{ array: {array}, length: {}, setting: {}, subject: {subject}, kind: shadow::Kind::{kind:?} }}",
                found.slot_of(*length),
                found.slot_of(*setting)
            )
        },
    );
    let phase = analysis
        .pivots
        .as_ref()
        .map(|pivots| found.slot_of(pivots.phase));
    let consumed = &captures.consumed;
    let mut atomics = Vec::from_iter(
        analysis
            .atomics
            .iter()
            .filter(|it| it.is_std)
            .map(|it| it.array),
    );
    atomics.sort_unstable();
    atomics.dedup();
    let appended = list(&analysis.appended, |it| appended(found, it));
    let sorted = analysis
        .sorted
        .map_or("None".to_owned(), |Sorted { sort, array }| {
            format!("Some(Sorted {{ array: {array}, sort: {sort:?} }})")
        });
    let objects = list(&captures.objects, object_kind);
    let pools = captures.arrays.iter().enumerate();
    let pools = list(
        pools.filter_map(|(array, it)| Some((array, it.pool?))),
        |(array, pool)| {
            let [length, base] = [pool.length, pool.base].map(|input| found.slot_of(input));
            format!("Pool {{ array: {array}, length: {length}, base: {base} }}")
        },
    );
    let has_claim = analysis.has_claim;
    let stops = match found.is_undoable() && !analysis.is_a_rehearsal {
        false => "None".to_owned(),
        true => format!(
            "Some(Stops {{ are_on_data: {}, host_only: {:?} }})",
            found.recurses() || found.stops().is_some_and(|it| it.are_on_data),
            instance.host_only.as_ref().map(ToString::to_string)
        ),
    };
    let indirect = list(found.indirect(&instance.directive), |(slot, _)| {
        slot.to_string()
    });
    let trusted = match &found.trusted {
        Some(trusted) if !generated.trusted.is_empty() => {
            format!("Some({})", built(trusted, &generated.trusted))
        }
        _ => "None".to_owned(),
    };
    let only_checks =
        analysis.accesses.iter().all(|it| !it.writes) && analysis.reductions.is_empty();
    let evidence = match &analysis.evidence {
        Some(Evidence { arrays, inputs }) if !generated.trusted.is_empty() || only_checks => {
            format!(
                "Some(Evidence {{ arrays: &{arrays:?}, inputs: {} }})",
                list(inputs, |&input| found.slot_of(input).to_string())
            )
        }
        _ => "None".to_owned(),
    };
    let kernels = match &generated.kernels {
        Ok(kernels) => format!("Ok({})", built(found, kernels)),
        Err(cause) => format!("Err({cause:?})"),
    };
    format!(
        "::core::arch::global_asm!({assembly:?}, {hooks}options(att_syntax));
        unsafe extern \"C\" {{ #[link_name = {symbol:?}] static CODE: Code; }}
        pub(super) static COMPILED: Compiled = Compiled {{
            inputs: {inputs},
            arrays: {arrays},
            objects: {objects},
            pools: {pools},
            scratch: &{scratch:?},
            consumed: &{consumed:?},
            shadows: {shadows},
            atomics: &{atomics:?},
            appended: {appended},
            sorted: {sorted},
            phase: {phase:?},
            has_claim: {has_claim},
            stops: {stops},
            indirect: {indirect},
            array_names: {array_names},
            granules: {granules},
            variables: {variables},
            model: {},
            premises: {premises},
            rearranged: {rearranged},
            inspector: {inspector},
            rehearsal: {rehearsal},
            model_inputs: {model_inputs},
            access_lines: &{access_lines:?},
            least_depth: {},
            is_light: {},
            may_skip_steps: {},
            width_on_cpu: {}, is_strided: {}, may_never_end: {}, privatised: {privatised}, speculation: Speculation::{:?}, compared: {compared},
            kernels: {kernels},
            trusted: {trusted},
            evidence: {evidence},
            code: &raw const CODE,
        }};",
        model_of(model, &listed),
        if analysis.measure.is_some() || !scratch.is_empty() { analysis.levels.len() } else { instance.directive.least_depth() },
        analysis.is_straight,
        analysis.may_skip_steps,
        schedule::width_on_cpu(analysis).unwrap_or(1),
        schedule::is_strided(analysis),
        !analysis.unbounded.is_empty() || found.recurses(),
        analysis.speculation,
    )
}

fn array(found: &Loop, array: &Array, is_written: bool, must_be_present: bool) -> String {
    let Array {
        first,
        element_bytes,
        has_cells,
        ..
    } = array;
    let length = match (array.length, &array.owner) {
        (Length::Input(capacity), Owner::Vec(len)) => {
            format!("Growable(&{len:?}, {})", found.slot_of(capacity))
        }
        (Length::Input(length), _) => format!("Input({})", found.slot_of(length)),
        (Length::Fixed(length), _) => format!("Fixed({length})"),
    };
    let owner = match &array.owner {
        Owner::Array(store) => format!("Array(&{store:?})"),
        Owner::View(store) => format!("View(&{store:?})"),
        Owner::Axes(lengths, strides, count) => {
            format!(
                "Axes(Axes {{ lengths: &{lengths:?}, strides: &{strides:?}, count: {count}, shows_strides: {} }})",
                array.shows_strides
            )
        }
        Owner::Plain | Owner::Vec(_) => "Plain".to_owned(),
    };
    format!(
        "Array {{ first: &{first:?}, length: Length::{length}, element_bytes: {element_bytes}, \
         is_written: {is_written}, has_cells: {has_cells}, must_be_present: {must_be_present}, owner: Owner::{owner} }}"
    )
}

fn appended(found: &Loop, appended: &Appended) -> String {
    let Appended {
        fields,
        array,
        variable,
        pushes,
    } = appended;
    let Length::Input(room) = found.captures.arrays[*array].length else {
        unreachable!("the runtime says how much room there is")
    };
    let pushes = match pushes {
        Pushes::AtMost(each) => format!("AtMost({each})"),
        other => format!("{other:?}"),
    };
    format!(
        "Appended {{ array: {array}, room: {}, variable: {variable}, capacity: &{:?}, align: {}, pushes: Pushes::{pushes} }}",
        found.slot_of(room),
        fields.capacity,
        fields.align
    )
}

/// Its types print as the runtime's constructors, but for their lists and variants.
fn object_kind(kind: &ObjectKind) -> String {
    format!("{kind:?}")
        .replace(": [", ": &[")
        .replace("form: ", "form: Form::")
}

fn variable(found: &Loop, reduction: &Reduction) -> String {
    let Reduction {
        name,
        place,
        data_type,
        fold,
        count,
        updates,
        ..
    } = reduction;
    let overflow = match fold {
        Fold::BuiltIn(operation, _) if operation.is_checked => {
            let verb = match operation.operator {
                Operator::Product => "multiply",
                _ if updates.iter().all(|update| update.subtracts) => "subtract",
                _ if updates.iter().any(|update| update.subtracts) => "add or subtract",
                _ => "add",
            };
            let (line, column) = updates
                .first()
                .and_then(|update| found.place(update.site))
                .unwrap_or_default();
            format!("Some((\"attempt to {verb} with overflow\", {line}, {column}))")
        }
        _ => "None".to_owned(),
    };
    let bytes = fold.bytes() * count.unwrap_or(1);
    let is_float_sum = count.is_none()
        && matches!(fold, Fold::BuiltIn(operation, Type::Float(32 | 64)) if operation.operator == Operator::Sum);
    format!(
        "Variable {{ name: {name:?}, place: &{place:?}, bytes: {bytes}, data_type: {data_type}, overflow: {overflow}, updates: {}, is_float_sum: {is_float_sum} }}",
        updates.len()
    )
}

fn privatised(found: &Loop, array: usize) -> Option<String> {
    if let Some(shadow) = found.analysis.shadow_at(array) {
        return Some(format!(
            "Privatised::new::<u64>({array}, Update::{:?}, 0, None)",
            shadow.kind.update()?
        ));
    }
    let atomic = schedule::privatised(&found.analysis, array)?;
    let operation = atomic.operation;

    let number = operation.number(&atomic.ty)?;
    let update = match operation.operator {
        Operator::Sum if operation.is_checked && operation.subtracts => "Sub".to_owned(),
        _ => operation.join(),
    };
    let identity = operation.identity(&atomic.ty)?;
    let checked_at = operation
        .is_checked
        .then(|| found.place(atomic.site).unwrap_or_default().0);
    Some(format!(
        "Privatised::new::<{number}>({array}, Update::{update}, {identity}, {checked_at:?})"
    ))
}

fn built(found: &Loop, kernels: &[(Schedule, Kernel)]) -> String {
    let statics = kernels
        .iter()
        .enumerate()
        .map(|(number, it)| format!("static KERNEL_{number}: Kernel = {};", kernel(found, it)));
    let position = |role: &str| {
        kernels
            .iter()
            .position(|(schedule, _)| schedule.role.name() == role)
    };
    let is_wide = |(schedule, _): &(Schedule, Kernel)| schedule.grouping.is_some();
    let position = |role: &str| match role {
        "wide" => kernels.iter().position(is_wide),
        _ => position(role),
    };
    let optional = [
        "measure", "one_pass", "wide", "narrow", "medium", "small", "tensor", "private", "split",
        "windowed",
    ]
    .map(|role| {
        format!(
            "{role}: {}, ",
            position(role).map_or("None".to_owned(), |number| format!(
                "Some(&KERNEL_{number})"
            ))
        )
    });
    format!(
        "{{ {} &Kernels {{ fast: &KERNEL_0, checked: &KERNEL_{}, {} }} }}",
        String::from_iter(statics),
        position("checked").unwrap_or(0),
        optional.concat()
    )
}

fn kernel(found: &Loop, (schedule, kernel): &(Schedule, Kernel)) -> String {
    let shape = match (schedule.shape, schedule.role) {
        (Shape::Line { width, vectors }, Role::Private) => format!(
            "Private {{ width_bits: {}, arrays: &{:?} }}",
            (width * vectors).ilog2(),
            schedule.private
        ),
        (Shape::Line { width, vectors }, _) => {
            format!("Line {{ width_bits: {} }}", (width * vectors).ilog2())
        }
        (Shape::Scan { .. }, Role::OnePass) => format!(
            "ScanInOnePass {{ gives_up: {} }}",
            found.measure_can_panic()
        ),
        (Shape::Sort, _) => "Sort".to_owned(),
        (Shape::Scan { .. }, _) => "Scan".to_owned(),
        (Shape::Groups { size, .. }, Role::Split) => {
            let Grouping {
                loops, split_bytes, ..
            } = schedule.grouping.as_ref().expect("groups have one");
            format!(
                "Split {{ size_bits: {}, loops: {loops}, total_bytes: {} }}",
                size.ilog2(),
                split_bytes.unwrap_or(0)
            )
        }
        (Shape::Groups { size, spans_warps }, _) => {
            let Grouping {
                loops,
                is_along_rows,
                has_recurrence,
                ..
            } = schedule.grouping.as_ref().expect("groups have one");

            format!(
                "Groups {{ size_bits: {}, spans_warps: {spans_warps}, loops: {loops}, is_along_rows: {is_along_rows}, has_recurrence: {has_recurrence} }}",
                size.ilog2()
            )
        }
        (
            Shape::Tiles {
                across,
                down,
                rows,
                columns,
                work,
            },
            _,
        ) => format!(
            "Tiles {{ across: {across}, down: {down}, row_bits: {}, column_bits: {}, work: Work::{work:?} }}",
            rows.ilog2(),
            columns.ilog2()
        ),
    };
    let unaligned = kernel.unaligned.as_ref().map_or("None".to_owned(), |ptx| {
        format!("Some((&{:?}, {:?}))", schedule.aligned, format!("{ptx}\0"))
    });
    format!(
        "Kernel {{ ptx: {:?}, unaligned: {unaligned}, shape: Shape::{shape}, can_panic: {}, stack_bytes: {} }}",
        format!("{}\0", kernel.ptx),
        kernel.can_panic,
        kernel.stack_bytes
    )
}
