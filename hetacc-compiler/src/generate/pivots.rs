//! Has an iteration run in only one of the two phases of a loop with pivots, and in the first only compare.

use super::expressions::evaluate;
use super::lower::FAIL;
use crate::analyse::Pivots;
use crate::captures::input_name;
use crate::instance::Loop;
use crate::ir::{Code, Edits, Op};

const INSPECTS: &str = "%hetacc.inspects";

pub(super) fn split(found: &Loop, pivots: &Pivots, edits: &mut Edits) {
    let function = &found.body.function;
    let mut code = Code::new("pivot".to_owned());
    code.define(
        INSPECTS,
        format!("icmp eq i64 {}, 0", input_name(pivots.phase)),
    );
    let mut is_pivot = "false".to_owned();
    for (level, counter) in &pivots.counters {
        let wanted = evaluate(found, counter, &mut code, edits);
        let counter = code.resized(format!("%counter.{level}"), 64, 128, "zext");
        let is_it = code.value(format!("icmp eq i128 {counter}, {wanted}"));
        is_pivot = code.value(format!("or i1 {is_pivot}, {is_it}"));
    }
    let runs = code.value(format!("icmp eq i1 {is_pivot}, {INSPECTS}"));
    code.effect(format!(
        "br i1 {runs}, label %hetacc.runs, label %hetacc.rests"
    ));
    code.label("%hetacc.rests");
    code.effect("ret void".to_owned());
    code.label("%hetacc.runs");
    edits.insert(function.terminator(0), code.instructions);
    for (number, &site) in pivots.stores.iter().enumerate() {
        let Op::Store {
            ty,
            value,
            address,
            align,
        } = &function[site].op
        else {
            unreachable!("a pivot only stores")
        };
        let [compares, fails, stores, done] =
            ["compares", "fails", "stores", "done"].map(|role| format!("%hetacc.{role}.{number}"));
        let bits = 8 * ty.bytes();
        let mut code = Code::new(format!("pivot.{number}"));
        code.effect(format!(
            "br i1 {INSPECTS}, label {compares}, label {stores}"
        ));
        code.label(&compares);
        let old = code.value(format!(
            "load i{bits}, ptr {address}, align {}",
            ty.bytes().min(*align)
        ));
        let new = code.value(format!("bitcast {ty} {value} to i{bits}"));
        let is_same = code.value(format!("icmp eq i{bits} {old}, {new}"));
        // The old bytes may be padding.
        let is_same = code.value(format!("freeze i1 {is_same}"));
        code.effect(format!("br i1 {is_same}, label {done}, label {fails}"));
        code.label(&fails);
        code.effect(format!("call void @{FAIL}()"));
        code.effect("unreachable".to_owned());
        code.label(&stores);
        code.instructions.extend(
            edits
                .replacements
                .remove(&site)
                .unwrap_or_else(|| vec![function[site].clone()]),
        );
        code.effect(format!("br label {done}"));
        code.label(&done);
        edits.replace(site, code.instructions);
    }
}
