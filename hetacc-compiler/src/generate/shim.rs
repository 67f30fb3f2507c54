//! Writes the Rust that instantiates a driver of `hetacc-kernels` for one kernel.
//!
//! The drivers are generic over closures. A shim's closures call the functions of `iteration`, which are
//! linked and inlined later. It names nothing of the user's, so all loops of one shape share it.
//!
//! Its `unsafe` is sound because the runtime launches a kernel only as its schedule allows.

use super::{ADDRESS, ENTRY, PACKED, PLAIN};
use crate::analyse::Analysis;
use crate::captures::{Captures, SLOT_BYTES};
use crate::schedule::{Schedule, Shape, UnitStride};

/// What `each` makes of the numbers below `count`, joined.
fn each(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

/// `Pair(a, Pair(b, ()))`
fn list(items: impl DoubleEndedIterator<Item = String>) -> String {
    items.rfold("()".to_owned(), |rest, first| {
        format!("Pair({first}, {rest})")
    })
}

/// The way to an item of such a list.
fn nth(position: usize) -> String {
    ".1".repeat(position) + ".0"
}

pub(super) fn source(captures: &Captures, analysis: &Analysis, schedule: &Schedule) -> String {
    let (arrays, depth) = (captures.arrays.len(), analysis.levels.len());
    let (totals, units) = (analysis.reductions.len(), &analysis.model.units);
    let origins = each(arrays, |array| {
        let is_written = analysis
            .accesses
            .iter()
            .any(|it| it.array == array && it.writes);
        let (mutable, unit) = (if is_written { "mut" } else { "" }, units[array]);
        format!(", origin{array}: &{mutable} gpu::Origin<{{ gpu::alignment::<[u8; {unit}]>() }}>")
    });
    let pointers = each(arrays, |it| {
        format!("let origin{it} = origin{it} as *const _ as *mut u8;")
    });
    let declare = |name: &str, more: usize| {
        let pointers = |count| ", _: *mut u8".repeat(count);
        format!(
            "fn {name}(_: *const u8{}{}{});",
            pointers(arrays),
            ", _: u64".repeat(depth),
            pointers(more)
        )
    };
    let call = |name: &str, more: String| {
        let origins = each(arrays, |array| format!(", origin{array}"));
        format!(
            "{name}(values{origins}{}{more})",
            each(depth, |level| format!(", counters[{level}]"))
        )
    };
    let total_pointers = each(totals, |total| {
        format!(", (&raw mut totals{}).cast()", nth(total))
    });
    let plain = call(PLAIN, total_pointers.clone());
    let plain = match schedule.is_checked && depth > 1 {
        true => {
            format!("frame.launch.grid.each_serial(counters, #[inline(always)] |counters| {plain})")
        }
        false => plain,
    };
    let strides = &schedule.unit_strides;
    let address = |number: usize, element: &str| {
        let call = call(
            &format!("{ADDRESS}{number}"),
            ", (&raw mut address).cast()".to_owned(),
        );
        format!("{{ let mut address = null_mut::<{element}>(); {call}; address }}")
    };
    let folds = list(
        analysis
            .reductions
            .iter()
            .map(|it| format!("fold::{}::default()", it.fold())),
    );
    let (driver, closures) = match schedule.shape {
        Shape::Line { width, vectors } => {
            let stream = |(number, access): (usize, &UnitStride)| {
                let address = address(number, &format!("u{}", 8 * units[access.array]));
                format!(
                    "gpu::Stream::<_, {}, {}>({address})",
                    access.loads, access.stores
                )
            };
            let packs = each(strides.len(), |it| {
                format!(", (&raw mut packs{}[lane]).cast()", nth(it))
            });
            let packed = if strides.is_empty() {
                "()".to_owned()
            } else {
                call(PACKED, total_pointers + &packs)
            };
            let streams = list(strides.iter().enumerate().map(stream));
            (
                format!("iterate::<{depth}, {width}, {vectors}, _, _>"),
                format!(
                    "|counters| {streams}, #[inline(always)] |counters, totals, packs, lane| {packed}"
                ),
            )
        }
        Shape::Tiles {
            across,
            down,
            rows,
            columns,
        } => {
            let anchor = strides
                .first()
                .map(|it| address(0, &format!("[u8; {}]", units[it.array])));
            (
                format!("rows::<{depth}, {across}, {down}, {rows}, {columns}, _, _>"),
                format!(
                    "|counters| {}",
                    anchor.as_deref().unwrap_or("null_mut::<u8>()")
                ),
            )
        }
    };
    let declarations = declare(PLAIN, totals)
        + &declare(PACKED, totals + strides.len())
        + &each(strides.len(), |number| {
            declare(&format!("{ADDRESS}{number}"), 1)
        });
    let slots = captures.inputs.len();
    format!(
        r#"#![no_std]
        #![feature(abi_ptx, stmt_expr_attributes)]
        use core::ptr::null_mut;
        use hetacc_kernels::frame::{{Frame, Pair, Parameter}};
        use hetacc_kernels::{{fold, gpu}};

        #[repr(C, align({SLOT_BYTES}))]
        pub struct Values([[u8; {SLOT_BYTES}]; {slots}]);

        unsafe extern "C" {{ {declarations} }}

        #[unsafe(no_mangle)]
        pub unsafe extern "ptx-kernel" fn {ENTRY}(frame: Parameter<Frame<Values, {arrays}, 0>>{origins}) {{
            let frame = frame.0;
            let values = (&raw const frame.values).cast::<u8>();
            {pointers}
            unsafe {{
                gpu::{driver}(&frame.launch, {folds}, #[inline(always)] {closures},
                    #[inline(always)] |counters, totals| {plain})
            }}
        }}
        "#
    )
}
