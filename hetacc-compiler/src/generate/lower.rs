//! The changes that every function made from a loop's body shares.
//!
//! Checks that the footprint has ruled out go, markers go, and each update that a driver has to make becomes a
//! call of the shim's. Only numbers and pointers cross, since the two ABIs pass structs differently.

use super::code::END;
use super::expressions::evaluate;
use super::{meetings, shadows};
use crate::analyse::{Access, Atomic, Record, Reduction, Update};
use crate::captures::{RESULT, array_name};
use crate::fold::{CHECKED, Fold, Operator};
use crate::instance::Loop;
use crate::ir::{BlockId, Code, Edits, Function, Instruction, Op, Site, Type, Value, alignment};
use crate::link::REDUCED;
use crate::schedule::UnitStride;
use crate::symbols::{ANSWER, MARKERS, OPERAND, SEPARATOR};
use hetacc_footprint::Effect;
use hetacc_kernels::sort::Operands;
use std::collections::BTreeSet;

/// With a width, the device library's float `%`.
const REMAINDER: &str = "hetacc_fmod_f";
/// With a width, its logarithm to any base.
const LOGARITHM: &str = "hetacc__Log_f";
/// The runtime's function that hears of each access.
pub(super) const TOUCHED: &str = "hetacc_touched";
/// With a reduction's number, what a shim defines to update its total. It takes that, an offset or a key, and the operand.
pub(super) const FOLD: &str = "hetacc_fold_";
/// The same for a checked `-=`.
pub(super) const SUBTRACT: &str = "hetacc_subtract_";
/// With its number, what a shim defines to make an atomic update. It takes the locals, the place, the operand,
/// and room for whether that overflows.
pub(super) const ATOMIC: &str = "hetacc_atomic_";
/// What a shim defines to end an iteration once an earlier one has panicked. It takes the locals.
pub(super) const POLL: &str = "hetacc_poll";
/// What a shim defines to save what the thread's earlier iterations have left in shared memory. It takes the locals.
pub(super) const BEFORE_PANIC: &str = "hetacc_before_panic";
/// What a shim defines to panic in a scan's first pass or an inspection, whose message no one sees.
pub(super) const FAIL: &str = "hetacc_fail";
/// What a shim defines to panic for an index that wraps. It takes the place.
pub(super) const WRAPPED: &str = "hetacc_wrapped";
const PANIC_IF: &str = "hetacc_panic_if";

/// How one of a loop's iterations differs from the others.
#[derive(Clone, Copy, Default)]
pub(super) struct Variant<'a> {
    /// Whether it keeps the checks that the footprint can rule out.
    pub(super) is_checked: bool,
    /// Whether it runs on the host, whose own float functions it then calls.
    pub(super) is_on_host: bool,
    /// Whether it tells the runtime of its accesses to arrays that are written.
    pub(super) is_watched: bool,
    /// Whether it calls [`BEFORE_PANIC`] on its way to a panic.
    pub(super) announces_panics: bool,
    /// The accesses whose elements it finds through pointers.
    pub(super) packed: &'a [UnitStride],
    /// What it writes through the pointers that follow those.
    pub(super) records: &'a [Record],
}

/// What the changes refer to.
pub(super) fn support(found: &Loop) -> String {
    let mut text = format!(
        "declare void @{TOUCHED}(i64, i64, i64, ptr)
        declare void @{POLL}(ptr)
        declare void @{BEFORE_PANIC}(ptr)
        declare void @{FAIL}()
        declare void @{WRAPPED}(ptr)
        declare float @{LOGARITHM}32(float, float)
        declare double @{LOGARITHM}64(double, double)
        declare float @{REMAINDER}32(float, float)
        declare double @{REMAINDER}64(double, double)
        define void @{PANIC_IF}(i1 %fails, ptr %panic, ptr %place) {{
          br i1 %fails, label %failure, label %success
        failure:
          call void %panic(ptr %place)
          unreachable
        success:
          ret void
        }}\n"
    );
    text += &shadows::declarations(found);
    text += &meetings::declarations(found);
    for number in 0..found.analysis.reductions.len() {
        text.extend(
            [FOLD, SUBTRACT].map(|name| format!("declare void @{name}{number}(ptr, i64, ptr)\n")),
        );
    }
    text.extend(
        (0..found.analysis.atomics.len())
            .map(|number| format!("declare void @{ATOMIC}{number}(ptr, ptr, ptr, ptr)\n")),
    );
    let callees = found
        .body
        .function
        .instructions()
        .filter_map(|(_, it)| it.call()?.0.strip_prefix(CHECKED));
    for name in BTreeSet::from_iter(callees) {
        let (verb, ty) = name.split_once('.').expect("it ends with its type");
        text += &format!(
            "define {ty} @{CHECKED}{name}.defined({ty} %left, {ty} %right, ptr %panic, ptr %place) {{
              %both = call {{ {ty}, i1 }} @llvm.{verb}.with.overflow.{ty}({ty} %left, {ty} %right)
              %fails = extractvalue {{ {ty}, i1 }} %both, 1
              call void @{PANIC_IF}(i1 %fails, ptr %panic, ptr %place)
              %result = extractvalue {{ {ty}, i1 }} %both, 0
              ret {ty} %result
            }}\n"
        );
    }
    text
}

/// Has the back edge to `header` go to the end. The latch may be a check too, or the test itself.
pub(super) fn leave(function: &Function, edits: &mut Edits, latch: Site, header: BlockId) {
    edits.redirect(function, latch.block, &function.blocks[header].label, END);
}

/// Gives an instruction another text.
pub(super) fn rewrite(function: &Function, edits: &mut Edits, site: Site, text: String) {
    edits.replace(
        site,
        vec![Instruction::written(function[site].result.as_deref(), text)],
    );
}

fn listed(arguments: &[(Type, Value)]) -> String {
    Vec::from_iter(arguments.iter().map(|(ty, value)| format!("{ty} {value}"))).join(", ")
}

pub(super) fn edits(found: &Loop, variant: Variant<'_>) -> Edits {
    let function = &found.body.function;
    let analysis = &found.analysis;
    let mut edits = Edits::default();
    let checks = analysis
        .hoisted_checks
        .iter()
        .filter(|_| !variant.is_checked)
        .chain(&analysis.preconditions);
    checks.for_each(|&check| edits.force(function, check));
    // A step has such a variable only as a pointer, whose lifetime LLVM does not let it mark.
    let is_in_frame = |name: &String| {
        analysis
            .inner
            .iter()
            .flat_map(|inner| &inner.live_ins)
            .any(|(live, _)| live == name)
    };
    for (site, instruction) in function.instructions() {
        if let Some(text) = lowered(found, variant, site) {
            rewrite(function, &mut edits, site, text);
        } else if let Some(code) = with_operands(site, instruction) {
            edits.replace(site, code.instructions);
        } else if instruction.calls(RESULT)
            || instruction.calls(MARKERS)
            || instruction.calls(SEPARATOR)
            || instruction.assumes_of_a_pointer()
            || instruction.calls("llvm.lifetime.") && instruction.mentions.iter().any(is_in_frame)
        {
            edits.replace(site, Vec::new());
        }
    }
    for (number, reduction) in analysis
        .reductions
        .iter()
        .enumerate()
        .filter(|(_, it)| it.scanned.is_none())
    {
        for update in &reduction.updates {
            match is_in_memory(found, number) {
                true => fold_in_memory(function, &mut edits, number, reduction, update),
                false => regroup(function, &mut edits, &reduction.fold, update),
            }
        }
    }
    for (number, record) in variant.records.iter().enumerate() {
        store_in_record(
            function,
            &mut edits,
            &format!("%pack.{}", variant.packed.len() + number),
            record,
        );
    }
    for (number, atomic) in analysis.atomics.iter().enumerate() {
        update_atomically(found, &mut edits, number, atomic);
    }
    for &site in &analysis.meetings.alike {
        let Op::Store {
            ty, value, address, ..
        } = &function[site].op
        else {
            unreachable!("it stores what others do")
        };
        // PTX makes a volatile store a relaxed one.
        let (kind, order) = if variant.is_on_host {
            ("atomic", " monotonic")
        } else {
            ("volatile", "")
        };
        let text = format!(
            "store {kind} {ty} {value}, ptr {address}{order}, align {}",
            ty.bytes()
        );
        rewrite(function, &mut edits, site, text);
    }
    for (number, check) in analysis.index_checks.iter().enumerate() {
        let mut code = Code::new(format!("index.{number}"));
        let index = evaluate(found, &check.index, &mut code, &mut edits);
        let wraps = code.value(format!("icmp uge i128 {index}, {}", 1_u128 << check.bits));
        code.effect(format!(
            "call void @{PANIC_IF}(i1 {wraps}, ptr @{WRAPPED}, ptr {})",
            check.place
        ));
        edits.insert(check.site, code.instructions);
    }
    if polls(found, variant) {
        for &id in &analysis.unbounded {
            let poll = Instruction::written(None, format!("call void @{POLL}(ptr %locals)"));
            edits.insert(
                function.terminator(analysis.cfg.loops[id].latch),
                vec![poll],
            );
        }
    }
    if variant.announces_panics {
        let ends = function
            .instructions()
            .filter(|(site, it)| it.op == Op::Unreachable && site.position != 0);
        for (end, _) in ends {
            let call =
                Instruction::written(None, format!("call void @{BEFORE_PANIC}(ptr %locals)"));
            edits.insert(
                Site {
                    position: end.position - 1,
                    ..end
                },
                vec![call],
            );
        }
    }
    if variant.is_watched {
        watch(found, &mut edits);
    }
    edits
}

/// Has each of a record's stores go to the `gpu::Written` at `pack`: a mask, and then the words.
fn store_in_record(function: &Function, edits: &mut Edits, pack: &str, record: &Record) {
    for &(site, word, bits) in &record.stores {
        let Op::Store { ty, value, .. } = &function[site].op else {
            unreachable!("a record has only stores")
        };
        let mut code = Code::new(format!("record.{}.{}", site.block, site.position));
        let place = code.offset(pack, 4 * (1 + word));
        code.effect(format!("store {ty} {value}, ptr {place}, align 4"));
        let before = code.value(format!("load i32, ptr {pack}"));
        let after = code.value(format!("or i32 {before}, {}", bits.cast_signed()));
        code.effect(format!("store i32 {after}, ptr {pack}"));
        edits.replace(site, code.instructions);
    }
}

/// What takes the place of a sort's marker. Its locals are its `Operands`.
fn with_operands(site: Site, marker: &Instruction) -> Option<Code> {
    let (callee @ (OPERAND | ANSWER), [(_, argument)]) = marker.call()? else {
        return None;
    };
    let mut code = Code::new(format!("sort.{}.{}", site.block, site.position));
    if let (OPERAND, Some(name)) = (callee, &marker.result) {
        let word = code.value(format!("getelementptr i64, ptr %locals, i64 {argument}"));
        code.define(name, format!("load i64, ptr {word}"));
    } else {
        let answer = code.offset("%locals", Operands::ANSWER);
        code.effect(format!("store i64 {argument}, ptr {answer}"));
    }
    Some(code)
}

/// Whether an iteration that never ends could keep the panic of an earlier one from being raised.
fn polls(found: &Loop, variant: Variant<'_>) -> bool {
    found.analysis.can_panic || variant.is_checked && !found.analysis.hoisted_checks.is_empty()
}

/// Whether the shim makes a reduction's updates. Otherwise its total is a value of its variable's.
pub(super) fn is_in_memory(found: &Loop, reduction: usize) -> bool {
    reduction >= found.analysis.levels[0].accumulators.len()
        || found.analysis.reductions[reduction].fold.is_wide()
}

/// The new text of an instruction that stays one.
fn lowered(found: &Loop, variant: Variant<'_>, site: Site) -> Option<String> {
    let pack = variant
        .packed
        .iter()
        .position(|access| access.sites.contains(&site));
    // A device aligns an array only to its unit, whatever the host's types promise.
    let accesses = found
        .analysis
        .accesses
        .iter()
        .filter(|access| access.site == site);
    let most = accesses
        .map(|access| alignment(found.analysis.model.units[access.array]))
        .min();
    let place = |address: &Value, align: u64| {
        most.map(|most| match pack {
            Some(pack) => format!("ptr %pack.{pack}, align {most}"),
            None => format!("ptr {address}, align {}", most.min(align)),
        })
    };
    Some(match &found.body.function[site].op {
        Op::Load { ty, address, align } => format!("load {ty}, {}", place(address, *align)?),
        Op::Store {
            ty,
            value,
            address,
            align,
        } => format!("store {ty} {value}, {}", place(address, *align)?),
        Op::Call { callee, arguments } if callee.starts_with("llvm.mem") && most.is_some() => {
            format!("call void @{callee}({})", listed(arguments))
        }
        Op::Call { callee, arguments } if callee.starts_with(CHECKED) => {
            format!(
                "call {} @{callee}.defined({})",
                arguments[0].0,
                listed(arguments)
            )
        }
        Op::Call { callee, arguments } if callee.starts_with(REDUCED) => {
            format!("bitcast {} to {}", listed(arguments), arguments[0].0)
        }
        // LLVM's own lowering is inexact, and gives the dividend where the divisor is infinite.
        Op::Binary {
            opcode,
            ty: ty @ Type::Float(bits),
            left,
            right,
            ..
        } if opcode == "frem" && !variant.is_on_host => {
            format!("call {ty} @{REMAINDER}{bits}({ty} {left}, {ty} {right})")
        }
        // Each logarithm may be off by one ulp, and their quotient then by three.
        Op::Binary {
            opcode,
            ty: ty @ Type::Float(bits @ (32 | 64)),
            left,
            right,
            ..
        } if opcode == "fdiv"
            && !variant.is_on_host
            && let [Some(x), Some(base)] = [left, right]
                .map(|operand| logarithm_of(&found.body.function, site.block, operand)) =>
        {
            format!("call {ty} @{LOGARITHM}{bits}({ty} {x}, {ty} {base})")
        }
        // `fast_math` leaves assembly alone. A quotient that is rounded, or a fraction, must stay exact.
        Op::Binary {
            opcode,
            ty: ty @ Type::Float(bits @ (32 | 64)),
            left,
            right,
            ..
        } if !variant.is_on_host && meets_rounding(&found.body.function, site) => {
            let name = &opcode[1..];
            let register = if *bits == 32 { 'f' } else { 'd' };
            format!(
                "call {ty} asm \"{name}.rn.f{bits} $0, $1, $2;\", \"={register},{register},{register}\"({ty} {left}, {ty} {right}) nounwind willreturn memory(none)"
            )
        }
        _ => return None,
    })
}

/// The argument of the natural logarithm that gives this value in this block.
fn logarithm_of<'f>(function: &'f Function, block: BlockId, value: &Value) -> Option<&'f Value> {
    let (_, call) = function
        .instructions_in(block)
        .find(|(_, it)| it.calls("llvm.log.") && it.result.as_deref() == value.local())?;
    Some(&call.call()?.1[0].1)
}

/// Whether it is a division whose result is made a whole number, or the subtraction of such a number.
fn meets_rounding(function: &Function, site: Site) -> bool {
    let mut roundings = function.instructions().map(|(_, it)| it).filter(|it| {
        ["llvm.trunc.", "llvm.floor.", "llvm.ceil."]
            .iter()
            .any(|name| it.calls(name))
    });
    match (&function[site].op, &function[site].result) {
        (Op::Binary { opcode, .. }, Some(quotient)) if opcode == "fdiv" => {
            roundings.any(|it| it.mentions.contains(quotient))
        }
        (Op::Binary { opcode, right, .. }, _) if opcode == "fsub" => {
            roundings.any(|it| it.result.as_deref() == right.local())
        }
        _ => false,
    }
}

/// Fits an update to a total that starts from the identity. What LLVM knew about the variable, as that it does
/// not wrap, need not hold for that.
pub(super) fn regroup(function: &Function, edits: &mut Edits, fold: &Fold, update: &Update) {
    let text = match (&function[update.site].op, fold) {
        (
            Op::Binary {
                opcode,
                ty,
                left,
                right,
                ..
            },
            _,
        ) => format!("{opcode} {ty} {left}, {right}"),
        (Op::Call { callee, arguments }, _) if let Some(name) = callee.strip_prefix(CHECKED) => {
            format!(
                "{} {}, {}",
                &name[1..4],
                listed(&arguments[..1]),
                arguments[1].1
            )
        }
        (Op::Call { callee, arguments }, _) => {
            format!("call {} @{callee}({})", arguments[0].0, listed(arguments))
        }
        // The identity is a NaN, which a comparison would keep.
        (
            Op::Select {
                ty,
                then,
                otherwise,
                ..
            },
            Fold::BuiltIn(operation, _),
        ) if operation.takes_ties.is_some() => {
            let (comparison, holds) = update.comparison.expect("a pick has a comparison");
            let old = if *then == update.operand {
                otherwise
            } else {
                then
            };
            let mut code = Code::new(format!(
                "pick.{}.{}",
                update.site.block, update.site.position
            ));
            let compared = code.value(function[comparison].text.clone());
            let (predicate, join) = if holds { ("uno", "or") } else { ("ord", "and") };
            let is_identity = code.value(format!("fcmp {predicate} {ty} {old}, {old}"));
            edits.insert(comparison, code.instructions);
            return rewrite(
                function,
                edits,
                comparison,
                format!("{join} i1 {compared}, {is_identity}"),
            );
        }
        (
            Op::Select {
                ty,
                condition,
                then,
                otherwise,
            },
            Fold::BuiltIn(operation, _),
        ) if operation.compares => {
            let (comparison, holds) = update.comparison.expect("a pick has a comparison");
            rewrite(
                function,
                edits,
                comparison,
                format!("bitcast i1 {holds} to i1"),
            );
            let name = if operation.operator == Operator::Min {
                "minimumnum"
            } else {
                "maximumnum"
            };
            let mut code = Code::new(format!(
                "pick.{}.{}",
                update.site.block, update.site.position
            ));
            let best = code.value(format!(
                "call nsz {ty} @llvm.{name}.f{}({ty} {then}, {ty} {otherwise})",
                8 * ty.bytes()
            ));
            edits.insert(update.site, code.instructions);
            let [then, otherwise] = [then, otherwise].map(|arm| {
                if *arm == update.operand {
                    best.clone()
                } else {
                    arm.to_string()
                }
            });
            format!("select i1 {condition}, {ty} {then}, {ty} {otherwise}")
        }
        _ => return,
    };
    rewrite(function, edits, update.site, text);
}

/// Room for a number that a shim's function takes or gives.
fn room(edits: &mut Edits) -> String {
    let name = format!("%room.{}", edits.prologue.len());
    edits.prologue.push(Instruction::written(
        Some(&name),
        "alloca i128, align 16".to_owned(),
    ));
    name
}

fn fold_in_memory(
    function: &Function,
    edits: &mut Edits,
    number: usize,
    reduction: &Reduction,
    update: &Update,
) {
    let instruction = &function[update.site];
    let mut code = Code::new(format!(
        "fold.{}.{}",
        update.site.block, update.site.position
    ));
    let is_running = update.subtracts && reduction.fold.is_running();
    let operand = match &reduction.fold {
        Fold::Custom(_) => update.operand.to_string(),
        Fold::BuiltIn(_, ty) | Fold::Picked(_, ty) => {
            let room = room(edits);
            let operand = match ty {
                _ if !update.subtracts || is_running => update.operand.to_string(),
                Type::Float(_) => code.value(format!("fneg {ty} {}", update.operand)),
                _ => code.value(format!("sub {ty} 0, {}", update.operand)),
            };
            code.store(operand, ty, &room);
            room
        }
    };
    let (_, arguments) = instruction.call().expect("such an update is a call");
    let offset = if reduction.count.is_some() || matches!(reduction.fold, Fold::Picked(..)) {
        &arguments[0].1
    } else {
        &Value::Int(0)
    };
    let name = if is_running { SUBTRACT } else { FOLD };
    code.effect(format!(
        "call void @{name}{number}(ptr %total.{number}, i64 {offset}, ptr {operand})"
    ));
    if let Some(result) = &instruction.result {
        code.define(result, format!("freeze {} undef", arguments[0].0));
    }
    edits.replace(update.site, code.instructions);
}

fn update_atomically(found: &Loop, edits: &mut Edits, number: usize, atomic: &Atomic) {
    let site = atomic.site;
    let Some((_, [(_, place), (ty, operand), (_, panic), (_, at)])) =
        found.body.function[site].call()
    else {
        unreachable!("an update has its operands");
    };
    let mut code = Code::new(format!("atomic.{number}"));
    let place = shadows::place_of_update(found, atomic, place, &mut code);
    let [given, overflows] = [room(edits), room(edits)];
    code.store(operand, ty, &given);
    code.effect(format!(
        "call void @{ATOMIC}{number}(ptr %locals, ptr {place}, ptr {given}, ptr {overflows})"
    ));
    if *panic != Value::Null {
        code.load(&format!("%overflows.{number}"), &Type::Int(1), &overflows);
        code.effect(format!(
            "call void @{PANIC_IF}(i1 %overflows.{number}, ptr {panic}, ptr {at})"
        ));
    }
    edits.replace(site, code.instructions);
}

/// Has each access to an array that is written call [`TOUCHED`] first.
fn watch(found: &Loop, edits: &mut Edits) {
    let analysis = &found.analysis;
    let is_written = |access: &&Access| {
        analysis.is_written(access.array)
            && analysis.atomics.iter().all(|it| it.array != access.array)
    };
    for (number, access) in analysis.accesses.iter().filter(is_written).enumerate() {
        let mut described = analysis.model.sites.iter().zip(&analysis.model.accesses);
        let position = described.position(|(&site, it)| {
            site == access.site
                && it.array == access.array
                && (it.effect != Effect::Read) == access.writes
        });
        let (Some(position), Some(address)) = (position, &access.address) else {
            continue;
        };
        let mut code = Code::new(format!("watch.{number}"));
        let unit = analysis.model.units[access.array];
        let offset = code.distance(&array_name(access.array), address);
        let first = code.value(format!("udiv i64 {offset}, {unit}"));
        let bytes = code.value(format!("add i64 {}, {}", access.bytes, unit - 1));
        let units = code.value(format!("udiv i64 {bytes}, {unit}"));
        code.effect(format!(
            "call void @{TOUCHED}(i64 {position}, i64 {first}, i64 {units}, ptr %counters)"
        ));
        edits.insert(access.site, code.instructions);
    }
}
