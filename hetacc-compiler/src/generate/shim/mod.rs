//! Writes the Rust that instantiates a driver of `hetacc-kernels`, together with the IR that it calls.
//!
//! The drivers are generic over closures. A shim's closures call the functions of `iteration` and `steps`,
//! which are linked and inlined later. It names nothing of the user's, and passes the captures on as one
//! pointer, so all loops of one shape share it.
//!
//! Its `unsafe` is sound because the runtime runs code only as its schedule allows.

mod cpu;
mod folds;
mod gpu;
mod inner;
mod jam;
mod sort;

pub(super) use cpu::{CODE, PASSES, for_cpu};
pub(super) use gpu::{DRIVE, for_gpu};

use super::iteration::{self, Stage};
use super::lower::{self, ATOMIC, FAIL, Variant, WRAPPED};
use super::shadows::{BEGIN, FINISH, TOUCH};
use super::{coarsening, meetings, output};
use crate::analyse::Shadow;
use crate::fold::Operator;
use crate::instance::Loop;
use crate::ir::{Function, alignment};
use std::collections::BTreeSet;

/// Each is a loop, and LLVM's time grows with the square of a function's loops.
const MOST_INLINED_TOUCHES: usize = 32;

/// A shim, and the functions that it calls.
pub(super) struct Shim {
    pub(super) source: String,
    /// What the functions need beside the loop's own module.
    pub(super) support: String,
    pub(super) functions: Vec<Function>,
}

/// What `each` makes of the numbers below `count`, joined.
fn each(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

/// `Pair(a, Pair(b, ()))`
fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items)
        .into_iter()
        .rfold("()".to_owned(), |rest, first| {
            format!("Pair({first}, {rest})")
        })
}

/// The type of such a list.
fn list_type(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items)
        .into_iter()
        .rfold("()".to_owned(), |rest, first| {
            format!("Pair<{first}, {rest}>")
        })
}

/// The way to an item of such a list.
fn nth(position: usize) -> String {
    ".1".repeat(position) + ".0"
}

/// A pointer to each of the first items of the list at a place.
fn items(place: &str, count: usize) -> Vec<String> {
    (0..count)
        .map(|position| format!("&raw mut {place}{}", nth(position)))
        .collect()
}

/// A type for any value of this size.
fn bytes(size: u64) -> String {
    match alignment(size) {
        align if align == size && size <= 8 => format!("MaybeUninit<u{}>", 8 * size),
        align => format!("MaybeUninit<[u{}; {}]>", 8 * align, size / align),
    }
}

/// Writes a shim's items, and the functions that they call.
struct Writer<'a> {
    found: &'a Loop,
    items: String,
    support: String,
    functions: Vec<Function>,
    declarations: BTreeSet<String>,
}

impl<'a> Writer<'a> {
    fn new(found: &'a Loop) -> Writer<'a> {
        let mut writer = Writer {
            found,
            items: meetings::items(found),
            support: lower::support(found) + &coarsening::support(),
            functions: Vec::new(),
            declarations: BTreeSet::new(),
        };
        folds::define_folds(&mut writer);
        writer.define_tracking();
        if let Some([items, declarations]) = output::support(found) {
            writer.items += &items;
            writer.support += &declarations;
        }
        if found.analysis.measure.is_some() || found.analysis.pivots.is_some() {
            writer.export(FAIL, "", "panic!(\"a check has failed\")");
        }
        if !found.analysis.index_checks.is_empty() {
            writer.items += &format!(
                "#[unsafe(no_mangle)] #[track_caller] pub fn {WRAPPED}() -> ! {{ panic!(\"attempt to multiply with overflow\") }}\n"
            );
        }
        writer
    }

    fn define_tracking(&mut self) {
        let analysis = &self.found.analysis;

        let touch = match analysis
            .accesses
            .iter()
            .filter(|it| analysis.is_tracked(it.array))
            .count()
        {
            ..=MOST_INLINED_TOUCHES => "touch(offset, bytes, writes != 0)",
            _ => "call_touch(offset, bytes, writes != 0)",
        };
        for Shadow { array, kind, .. } in analysis.private_shadows() {
            let (unit, words) = kind.ratio();
            let functions = [
                (BEGIN, "", "begin()"),
                (TOUCH, "offset: usize, bytes: usize, writes: u64", touch),
                (
                    FINISH,
                    "words: *mut u64, earlier: u64",
                    "finish(words, earlier)",
                ),
            ];
            for (name, parameters, call) in functions {
                self.export(
                    &format!("{name}{array}"),
                    &format!("values: *mut u8, subject: *const u8, len: usize, {parameters}"),
                    &format!("shadow::private::Tracked::<{unit}> {{ values, subject, bytes: len / {words} * {unit} }}.{call}"),
                );
            }
        }
    }

    /// Defines a function for the IR to call.
    fn export(&mut self, name: &str, parameters: &str, body: &str) {
        self.items += &format!(
            "#[unsafe(no_mangle)] pub unsafe fn {name}({parameters}) {{ unsafe {{ {body} }} }}\n"
        );
    }

    /// A call of the function, with an expression for each of its parameters.
    fn call(&mut self, function: Function, arguments: impl IntoIterator<Item = String>) -> String {
        let name = function.name[1..].to_owned();
        let is_number =
            Vec::from_iter(function.parameters.iter().map(|it| it.declaration == "i64"));
        let types = String::from_iter(
            is_number
                .iter()
                .map(|&it| if it { "_: u64, " } else { "_: *mut u8, " }),
        );
        if self.declarations.insert(format!("fn {name}({types});\n")) {
            self.functions.push(function);
        }
        let passed = arguments.into_iter().zip(is_number).map(|(it, is_number)| {
            if is_number {
                it
            } else {
                format!("({it}) as *mut u8")
            }
        });
        format!("{name}({})", Vec::from_iter(passed).join(", "))
    }

    /// The same for one that takes the counters first.
    fn call_at_counters(&mut self, function: Function, pointers: Vec<String>) -> String {
        let counters =
            (0..self.found.analysis.levels.len()).map(|level| format!("counters[{level}]"));
        self.call(
            function,
            ["context", "locals"]
                .map(String::from)
                .into_iter()
                .chain(counters)
                .chain(pointers),
        )
    }

    /// A call of an iteration, in a closure that has the `counters`, and the `totals` and the `scans` that the
    /// stage uses. A packed one also has `packs` and its `lane` of those.
    fn iteration(
        &mut self,
        variant: Variant<'_>,
        stage: Stage<'_>,
        drivers: &[Option<String>],
        more: Vec<String>,
    ) -> String {
        let role = match stage {
            Stage::Whole | Stage::Led(..) | Stage::Windowed => "whole",
            Stage::Measure => "measure",
            Stage::Before => "before",
            Stage::Count => "count",
            Stage::After => "after",
        };
        let packs = variant.packed.len() + variant.records.len();
        // Each set of drivers needs a function of its own.
        let driver = drivers.iter().flatten().next().map_or("", String::as_str);
        let name = format!("hetacc_{}_{role}_{packs}{driver}", tag(variant));
        let reductions = &self.found.analysis.reductions;
        let totals = reductions.iter().enumerate().map(|(number, reduction)| {
            let path = nth(folds::position(self, number));
            match (reduction.scanned, stage) {
                (Some(_), _) => format!("&raw mut scans{path}"),
                (None, Stage::Measure | Stage::Before) => "null_mut::<u8>()".to_owned(),
                (None, _) => format!("&raw mut totals{path}"),
            }
        });
        let packs = (0..packs).map(|it| format!("&raw mut packs{}[lane]", nth(it)));
        let pointers = totals.chain(packs).chain(more).collect();
        self.call_at_counters(
            iteration::iteration(&name, self.found, variant, stage, drivers),
            pointers,
        )
    }

    /// `body` gives the code for an array's number, in which `place`, `operand`, `update` and `is_checked` are known.
    fn define_atomics(&mut self, body: impl Fn(usize, &str) -> String) {
        for (number, atomic) in self.found.analysis.atomics.iter().enumerate() {
            let ty = atomic.operation.number(&atomic.ty).expect("it has a fold");
            let update = match atomic.operation.operator {
                Operator::Sum if atomic.operation.subtracts => "Sub".to_owned(),
                Operator::Sum => "Add".to_owned(),
                other => format!("{other:?}"),
            };
            self.export(
                &format!("{ATOMIC}{number}"),
                &format!("locals: *const u8, place: *mut {ty}, operand: *const {ty}, overflows: *mut bool"),
                &format!(
                    "let (operand, update, is_checked) = (*operand, atomic::Update::{update}, {}); *overflows = {}",
                    atomic.operation.is_checked,
                    match atomic.shadow {
    Some(_) => "{ shadow::sum::add(place.cast(), operand, update == atomic::Update::Sub); false }".to_owned(),
    None => body(atomic.array, &ty),
}
                ),
            );
        }
    }

    fn finish(self) -> Shim {
        let source = format!(
            "#![no_std]
            #![feature(stmt_expr_attributes)]
            use core::{{mem::MaybeUninit, ptr::null_mut}};
            use hetacc_kernels::{{atomic, fold::{{self, Fold, Reduce}}, frame::{{Launch, Pair}}, shadow}};
            unsafe extern \"Rust\" {{ {} }}
            {}",
            String::from_iter(self.declarations),
            self.items
        );
        Shim {
            source,
            support: self.support,
            functions: self.functions,
        }
    }
}

fn tag(variant: Variant<'_>) -> &'static str {
    if variant.is_checked {
        "checked"
    } else {
        "fast"
    }
}
