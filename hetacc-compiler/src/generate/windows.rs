//! The IR of a kernel that keeps a sliding window in shared memory.

use super::code::{numbered, parameters};
use super::expressions::evaluate;
use crate::analyse::{Expression, Window};
use crate::captures::array_name;
use crate::instance::Loop;
use crate::ir::{Code, Edits, Function, Instruction, Op};
use hetacc_kernels::frame::window_pitch;

/// Fills the `gpu::Window` at `%result`, for the iteration with these counters.
pub(super) fn described(name: &str, found: &Loop, window: &Window) -> Function {
    let mut code = Code::new("window".to_owned());
    code.load_captures(found);
    let [first, pitch, columns, rows] = [
        &window.first,
        &window.pitch,
        &window.sides[0],
        &window.sides[1],
    ]
    .map(|it| word(found, it, &mut code, &mut Edits::default()));
    let bytes = code.value(format!(
        "mul i64 {first}, {}",
        found.analysis.model.units[window.array]
    ));
    let first = code.offset(&array_name(window.array), bytes);
    code.effect(format!("store ptr {first}, ptr %result"));
    for (field, value) in (1..).zip([pitch, columns, rows]) {
        let place = code.offset("%result", 8 * field);
        code.effect(format!("store i64 {value}, ptr {place}"));
    }
    let counters = numbered("counter", found.analysis.levels.len());
    let names = ["%context", "%locals"]
        .map(String::from)
        .into_iter()
        .chain(counters);
    code.into_function(name, parameters(names.chain(["%result".to_owned()])))
}

fn word(found: &Loop, expression: &Expression, code: &mut Code, edits: &mut Edits) -> String {
    let exact = evaluate(found, expression, code, edits);
    code.resized(exact, 128, 64, "zext")
}

/// Has an iteration load from shared memory, and gives the parameters that it then takes: the counters across and down of
/// another, and the address of that one's window.
pub(super) fn load_from_shared(found: &Loop, window: &Window, edits: &mut Edits) -> [String; 3] {
    let load = &found.body.function[window.load];
    let Op::Load { ty, .. } = &load.op else {
        unreachable!("a window has a load")
    };
    let unit = found.analysis.model.units[window.array];
    let mut code = Code::new("window".to_owned());
    let address = code.value("ptrtoint ptr %window to i64".to_owned());
    let mut place = code.value(format!("inttoptr i64 {address} to ptr addrspace(3)"));
    let steps = (window.offsets.each_ref()).map(|it| word(found, it, &mut code, edits));
    // Those become constants.
    let shifts = [(window.across, "across"), (window.down, "down")]
        .map(|(level, name)| code.value(format!("sub i64 %counter.{level}, %counter.{name}")));
    let scales = [unit, unit * window_pitch(unit as usize) as u64];
    for [column, row] in [steps, shifts] {
        for (index, scale) in [row, column].into_iter().zip(scales.into_iter().rev()) {
            place = code.value(format!(
                "getelementptr [{scale} x i8], ptr addrspace(3) {place}, i64 {index}"
            ));
        }
    }
    let text = format!("load {ty}, ptr addrspace(3) {place}, align {unit}");
    code.instructions
        .push(Instruction::written(load.result.as_deref(), text));
    edits.replace(window.load, code.instructions);
    if let Some(id) = window.along {
        let latch = found
            .body
            .function
            .terminator(found.analysis.cfg.loops[id].latch);
        let branch = edits
            .replacements
            .entry(latch)
            .or_insert_with(|| vec![found.body.function[latch].clone()]);
        super::coarsening::unroll(branch.last_mut().expect("a block has a terminator"));
    }
    ["%counter.across", "%counter.down", "%window"].map(String::from)
}
