//! The calls by which an iteration claims the units of a scatter and reads its counters' serial values, and those of a rehearsal.

use super::shadows::{REQUIRE, earlier_iterations};
use crate::analyse::{Shadow, Watched};
use crate::captures::{array_name, input_name};
use crate::instance::Loop;
use crate::ir::{Code, Edits, Instruction};
use crate::symbols::{FORESEE, OFFER, RECORD};
use hetacc_kernels::record::{CROWDED, MEETING};
use hetacc_kernels::shadow::{Kind, owners};

/// What the shim defines, each with its body. All take the shadow, its setting, the most events of an iteration, the numbers of
/// earlier iterations and events, a unit, one more number, and room for a result.
const FUNCTIONS: [(&str, &str); 6] = [
    (
        "claim",
        "u64::from(owners::claim(words, unit..unit + (number >> 1) as usize, earlier, number & 1 != 0))",
    ),
    (
        "is_last",
        "u64::from(owners::is_last(words, unit, earlier))",
    ),
    ("offer", "owners::offer(words, unit, earlier); 0"),
    ("record", "ranks.record(words, at, unit, number); 0"),
    ("foresee", "ranks.foresee(words, at, unit, number)"),
    (
        "read",
        "ranks.read(words, at, unit).map_or(0, |value| { *result = value; 1 })",
    ),
];
const PREFIX: &str = "hetacc_meetings_";

fn shadows(found: &Loop) -> impl Iterator<Item = &Shadow> {
    found
        .analysis
        .shadows
        .iter()
        .filter(|it| it.kind.is_of_meetings())
}

fn is_idle(found: &Loop) -> bool {
    found.analysis.meetings.watched.is_empty() && !found.analysis.is_a_rehearsal
}

/// The shim's items.
pub(super) fn items(found: &Loop) -> String {
    let item = |(name, body): &(&str, &str)| {
        format!(
            "#[unsafe(no_mangle)] pub unsafe fn {PREFIX}{name}(words: *mut u64, setting: u64, each: usize, earlier: u64, event: usize, unit: usize, number: u64, result: *mut u64) -> u64 {{
                use shadow::{{owners, ranks::{{Moment, Ranks}}}};
                let (ranks, at) = (Ranks::of(setting, each), Moment {{ iteration: earlier as usize, event }});
                unsafe {{ {body} }}
            }}\n"
        )
    };
    FUNCTIONS
        .iter()
        .filter(|_| !is_idle(found))
        .map(item)
        .collect()
}

pub(super) fn declarations(found: &Loop) -> String {
    let declared = FUNCTIONS.iter().filter(|_| !is_idle(found));
    declared
        .map(|(name, _)| {
            format!("declare i64 @{PREFIX}{name}(ptr, i64, i64, i64, i64, i64, i64, ptr)\n")
        })
        .collect()
}

/// Writes the code at one access to a shadow's subject.
struct Caller<'a> {
    code: Code,
    shadow: &'a Shadow,
    earlier: &'a str,
}

impl Caller<'_> {
    /// The variable that counts the iteration's events.
    fn events(&self) -> String {
        format!("%events.{}", self.shadow.array)
    }

    fn call(&mut self, name: &str, unit: &str, number: &str) -> String {
        let each = match self.shadow.kind {
            Kind::Ranks { each, .. } => each,
            _ => 0,
        };
        let event = self.code.value(format!("load i64, ptr {}", self.events()));
        self.code.value(format!(
            "call i64 @{PREFIX}{name}(ptr {}, i64 {}, i64 {each}, i64 {}, i64 {event}, i64 {unit}, i64 {number}, ptr %serial.value)",
            array_name(self.shadow.array),
            input_name(self.shadow.setting),
            self.earlier
        ))
    }

    fn count_event(&mut self) {
        let before = self.code.value(format!("load i64, ptr {}", self.events()));
        let after = self.code.value(format!("add i64 {before}, 1"));
        self.code
            .effect(format!("store i64 {after}, ptr {}", self.events()));
    }

    fn require(&mut self, holds: &str, reason: u64) {
        self.code.effect(format!(
            "call void @{REQUIRE}(i64 {holds}, i64 {})",
            reason.cast_signed()
        ));
    }

    /// Has what `write` adds run only in a call with this setting.
    fn only_with(&mut self, setting: u64, write: impl FnOnce(&mut Self)) {
        let has_it = self.code.value(format!(
            "icmp eq i64 {}, {setting}",
            input_name(self.shadow.setting)
        ));
        let start = self.code.instructions.len();
        write(self);
        self.code.guard_from(start, &has_it);
    }

    /// `access` is what the instruction has become so far.
    fn watch(&mut self, watched: &Watched, access: Vec<Instruction>, is_rehearsed: bool) {
        let bytes = self.shadow.kind.ratio().0;
        let offset = self
            .code
            .distance(&array_name(self.shadow.subject), &watched.address);
        let unit = self.code.value(format!("udiv i64 {offset}, {bytes}"));
        if self.shadow.is_ranks() && watched.writes {
            self.count_event();
            return self.code.instructions.extend(access);
        } else if self.shadow.is_ranks() {
            let is_known = self.call("read", &unit, "0");
            self.require(&is_known, CROWDED);
            let name = access[0].result.as_deref().expect("it is a load");
            return self
                .code
                .define(name, format!("load i{}, ptr %serial.value", 8 * bytes));
        }
        if !watched.is_claimed {
            self.only_with(owners::CHECKED, |caller| {
                let units = caller.units(watched, &offset, &unit);
                let twice = caller.code.value(format!("shl i64 {units}, 1"));
                let number = caller
                    .code
                    .value(format!("or i64 {twice}, {}", u8::from(watched.writes)));
                let is_alone = caller.call("claim", &unit, &number);
                caller.require(&is_alone, MEETING);
            });
        }
        if !is_rehearsed {
            return self.code.instructions.extend(access);
        }
        self.code
            .effect("store i64 1, ptr %serial.value".to_owned());
        self.only_with(owners::REHEARSED, |caller| {
            let is_last = caller.call("is_last", &unit, "0");
            caller
                .code
                .effect(format!("store i64 {is_last}, ptr %serial.value"));
        });
        let is_last = self.code.value("load i64, ptr %serial.value".to_owned());
        let stores = self.code.value(format!("icmp ne i64 {is_last}, 0"));
        self.code.only_if(&stores, access);
    }

    /// How many an access touches, from this one.
    fn units(&mut self, watched: &Watched, offset: &str, unit: &str) -> String {
        if watched.is_single {
            return "1".to_owned();
        }
        let bytes = self.shadow.kind.ratio().0;
        let end = self
            .code
            .value(format!("add i64 {offset}, {}", watched.bytes));
        let padded = self.code.value(format!("add i64 {end}, {}", bytes - 1));
        let next = self.code.value(format!("udiv i64 {padded}, {bytes}"));
        self.code.value(format!("sub i64 {next}, {unit}"))
    }
}

/// `setup` comes before the iteration.
pub(super) fn watch(found: &Loop, setup: &mut Code, edits: &mut Edits) {
    if is_idle(found) {
        return;
    }
    let function = &found.body.function;
    let analysis = &found.analysis;
    let earlier = &earlier_iterations(found, setup, edits);
    setup.define("%serial.value", "alloca i64".to_owned());
    for shadow in shadows(found) {
        let array = shadow.array;
        let caller = |at: String| Caller {
            code: Code::new(format!("meeting.{array}.{at}")),
            shadow,
            earlier,
        };
        let events = caller(String::new()).events();
        setup.define(&events, "alloca i64".to_owned());
        setup.effect(format!("store i64 0, ptr {events}"));
        let all = analysis.meetings.watched.iter().enumerate();
        for (number, watched) in all.filter(|(_, it)| it.shadow == array) {
            let mut caller = caller(number.to_string());
            let access = edits
                .replacements
                .remove(&watched.site)
                .unwrap_or_else(|| vec![function[watched.site].clone()]);
            caller.watch(
                watched,
                access,
                found.rehearsal.is_some() && !analysis.has_ranks(),
            );
            edits.replace(watched.site, caller.code.instructions);
        }
        for (site, marker) in function.instructions() {
            let Some((callee, [(_, unit), more @ ..])) = marker.call() else {
                continue;
            };
            let markers = [(OFFER, "offer"), (RECORD, "record"), (FORESEE, "foresee")];
            let Some((_, name)) = markers
                .into_iter()
                .find(|(it, _)| callee == format!("{it}{array}"))
            else {
                continue;
            };
            let mut caller = caller(format!("{}.{}", site.block, site.position));
            let number = more
                .first()
                .map_or("0".to_owned(), |(_, it)| it.to_string());
            let value = caller.call(name, &unit.to_string(), &number);
            match &marker.result {
                Some(result) => caller.code.define(result, format!("add i64 {value}, 0")),
                None => caller.count_event(),
            }
            edits.replace(site, caller.code.instructions);
        }
    }
}
