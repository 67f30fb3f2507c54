//! The calls by which an iteration keeps its shadows. The shim defines them, with `hetacc_kernels::shadow`.

use super::expressions::evaluate;
use crate::analyse::{Atomic, Shadow};
use crate::captures::{array_name, input_name};
use crate::instance::Loop;
use crate::ir::{Code, Edits, Instruction, Value};
use crate::stops;
use crate::symbols::STOP;

/// With a shadow's array, what starts an iteration's copy of its subject. Each of the three takes the copy, the subject
/// and the shadow's length first.
pub(super) const BEGIN: &str = "hetacc_begin_";
/// What comes before an access to the copy. It also takes the offset, the size, and 1 for a write.
pub(super) const TOUCH: &str = "hetacc_touch_";
/// What ends the iteration. It also takes the shadow, and the number of earlier iterations.
pub(super) const FINISH: &str = "hetacc_finish_";

/// What stops the iteration, for the reason in its second argument, if its first is 0.
pub(super) const REQUIRE: &str = "hetacc_require";

pub(super) fn declarations(found: &Loop) -> String {
    let each = found
        .analysis
        .private_shadows()
        .map(|Shadow { array, .. }| {
            format!(
                "declare void @{BEGIN}{array}(ptr, ptr, i64)
            declare void @{TOUCH}{array}(ptr, ptr, i64, i64, i64, i64)
            declare void @{FINISH}{array}(ptr, ptr, i64, ptr, i64)\n"
            )
        });
    let require = found.analysis.stops_for_shadows().then(|| {
        format!(
            "{}define void @{REQUIRE}(i64 %holds, i64 %reason) {{
              %fails = icmp eq i64 %holds, 0
              br i1 %fails, label %stop, label %go
            stop:
              call void @{STOP}(i64 %reason)
              unreachable
            go:
              ret void
            }}\n",
            stops::declaration(&found.body.rest)
        )
    });
    each.chain(require).collect()
}

/// The name of the pointer to a subject itself, where the array's own is to the copy.
pub(super) fn subject_name(subject: usize) -> String {
    format!("%subject.{subject}")
}

fn call(function: &str, shadow: &Shadow, more: &str) -> String {
    let [copy, subject] = [array_name, subject_name].map(|name| name(shadow.subject));
    format!(
        "call void @{function}{}(ptr {copy}, ptr {subject}, i64 {}{more})",
        shadow.array,
        input_name(shadow.length)
    )
}

/// The number of iterations before this one, which `setup` computes.
pub(super) fn earlier_iterations(found: &Loop, setup: &mut Code, edits: &mut Edits) -> String {
    let mut earlier = "0".to_owned();
    for (level, count) in found.analysis.counts.iter().enumerate() {
        let count = evaluate(found, count, setup, edits);
        let count = setup.resized(count, 128, 64, "zext");
        let rows = setup.value(format!("mul i64 {earlier}, {count}"));
        earlier = setup.value(format!("add i64 {rows}, %counter.{level}"));
    }
    earlier
}

/// Follows each private array through an iteration. `setup` comes before that, and the result after it.
pub(super) fn track(found: &Loop, setup: &mut Code, edits: &mut Edits) -> Code {
    let analysis = &found.analysis;
    let mut end = Code::new("finish".to_owned());
    for shadow in analysis.private_shadows() {
        // Its loop would part the entry's variables from the entry.
        let begin = Instruction::written(None, call(BEGIN, shadow, ""));
        edits.insert(found.body.function.terminator(0), vec![begin]);
        let accesses = analysis
            .accesses
            .iter()
            .filter(|it| it.array == shadow.subject);
        // A copy within the array reads before it writes.
        for (number, access) in accesses.enumerate() {
            let address = access
                .address
                .as_ref()
                .expect("a subject is not one of a choice");
            let mut code = Code::new(format!("touch.{}.{number}", shadow.array));
            let more = match access.use_of_copy {
                Some(writes) => format!(
                    ", i64 {}, i64 {}, i64 {}",
                    code.distance(&array_name(shadow.subject), address),
                    access.bytes,
                    u8::from(writes)
                ),
                None => ", i64 0, i64 -1, i64 0".to_owned(),
            };
            code.effect(call(TOUCH, shadow, &more));
            edits.insert(access.site, code.instructions);
        }
        let earlier = earlier_iterations(found, setup, edits);
        end.effect(call(
            FINISH,
            shadow,
            &format!(", ptr {}, i64 {earlier}", array_name(shadow.array)),
        ));
    }
    end
}

/// Where an atomic update of this address goes: to its float's accumulator, for an exact sum.
pub(super) fn place_of_update(
    found: &Loop,
    atomic: &Atomic,
    address: &Value,
    code: &mut Code,
) -> String {
    let Some(shadow) = atomic
        .shadow
        .and_then(|array| found.analysis.shadow_at(array))
    else {
        return address.to_string();
    };
    let (bytes, words) = shadow.kind.ratio();
    let offset = code.distance(&array_name(shadow.subject), address);
    let scaled = code.value(format!("mul i64 {offset}, {}", 8 / bytes * words));
    code.offset(&array_name(shadow.array), scaled)
}
