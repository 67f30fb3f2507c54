//! The calls by which an iteration records what it prints, and the function by which the host prints a record.

use super::code::parameters;
use super::shadows::{REQUIRE, earlier_iterations};
use crate::captures::{array_name, input_name};
use crate::instance::Loop;
use crate::ir::{Code, Edits, Function, Instruction, Site, Type, Value};
use crate::symbols::{PRINT, REPLAY};
use hetacc_kernels::record::OUT_OF_OUTPUT;
use std::collections::BTreeSet;

const APPEND: &str = "hetacc_append";

/// Each marker, with the number of its print and its values.
fn prints(found: &Loop) -> impl Iterator<Item = (Site, &str, &[(Type, Value)])> {
    found.body.function.instructions().filter_map(|(site, it)| {
        let (callee, arguments) = it.call()?;
        Some((site, callee.strip_prefix(PRINT)?, &arguments[1..]))
    })
}

/// The shim's items, and their declarations in IR.
pub(super) fn support(found: &Loop) -> Option<[String; 2]> {
    found.analysis.output().map(|_| {
        [
            format!(
                "#[unsafe(no_mangle)] pub unsafe fn {APPEND}(words: *mut u64, len: usize, iteration: u64, print: u64, values: u64) -> *mut u64 {{
                    unsafe {{ shadow::output::append(words, len, iteration, print as u32, values as u32) }}
                }}\n"
            ),
            format!("declare ptr @{APPEND}(ptr, i64, i64, i64, i64)\n"),
        ]
    })
}

/// `setup` comes before the iteration.
pub(super) fn record(found: &Loop, setup: &mut Code, edits: &mut Edits) {
    let Some(shadow) = found.analysis.output() else {
        return;
    };
    let iteration = earlier_iterations(found, setup, edits);
    for (site, print, values) in prints(found) {
        let mut code = Code::new(format!("output.{}.{}", site.block, site.position));
        let record = code.value(format!(
            "call ptr @{APPEND}(ptr {}, i64 {}, i64 {iteration}, i64 {print}, i64 {})",
            array_name(shadow.array),
            input_name(shadow.length),
            values.len()
        ));
        let has_room = code.value(format!("ptrtoint ptr {record} to i64"));
        code.effect(format!(
            "call void @{REQUIRE}(i64 {has_room}, i64 {})",
            OUT_OF_OUTPUT.cast_signed()
        ));
        for (number, (_, value)) in values.iter().enumerate() {
            let place = code.offset(&record, 8 * number);
            code.effect(format!("store i64 {value}, ptr {place}"));
        }
        edits.replace(site, code.instructions);
    }
}

/// It takes the number of a print, and a record's values.
pub(super) fn replay(name: &str, found: &Loop) -> Function {
    let mut code = Code::new("replay".to_owned());
    for print in BTreeSet::from_iter(prints(found).map(|(_, print, _)| print)) {
        let is_it = code.value(format!("icmp eq i64 %number, {print}"));
        let call = format!("call void @{REPLAY}{print}(ptr %record)");
        code.only_if(&is_it, vec![Instruction::written(None, call)]);
    }
    // An edit makes blocks of its labels.
    code.into_function(name, parameters(["%number", "%record"]))
        .edited(Edits::default())
}
