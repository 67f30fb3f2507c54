//! Stands in for the functions of libraries that a device does without, or that the analysis is to find.

use crate::Error;
use crate::math::{CONVERSION, CONVERSIONS};
use crate::symbols::GROW;
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;

/// The library, a function's name in it, and what takes its place.
const STAND_INS: [(&str, &str, &str); 8] = [
    // A path that makes a message is the host's, which its allocations alone would not show.
    ("alloc::fmt::", "format_inner", FORMAT),
    ("alloc::raw_vec::", "grow_one", GROW),
    // With debug assertions, each new view checks its address and its size, which only unsafe code can get wrong.
    ("ndarray::", "is_aligned", "hetacc.is_aligned"),
    (
        "ndarray::",
        "max_abs_offset_check_overflow",
        "hetacc.is_in_range",
    ),
    // Only this needs that check for safe code. A loop that calls it is refused under this name.
    (
        "ndarray::",
        "can_index_slice",
        "ndarray::ShapeBuilder::strides",
    ),
    // A time loop may have parallel chains inside. Inlining their threads' code would take minutes, only to refuse that.
    (PLUMBING, "bridge", THREADS),
    (PLUMBING, "bridge_producer_consumer", THREADS),
    (PLUMBING, "bridge_unindexed", THREADS),
];
const PLUMBING: &str = "rayon::iter::plumbing::";
const THREADS: &str = "rayon::join";
const FORMAT: &str = "format!";

pub(super) fn replace<'c>(context: &'c Context, module: &mut Module<'c>) -> Result<(), Error> {
    let definitions = format!(
        "declare void @{GROW}(ptr) nounwind
        declare void @\"ndarray::ShapeBuilder::strides\"()
        declare void @\"{THREADS}\"()
        declare void @\"{FORMAT}\"()
        @hetacc.keeps_declarations = constant [4 x ptr] [ptr @{GROW}, ptr @\"{FORMAT}\", ptr @\"{THREADS}\", ptr @\"ndarray::ShapeBuilder::strides\"]
        define i1 @hetacc.is_aligned(ptr %pointer) {{ ret i1 true }}
        define void @hetacc.is_in_range(ptr sret([16 x i8]) %ok, ptr %lengths, ptr %strides) {{
          store [2 x i64] zeroinitializer, ptr %ok
          ret void
        }}"
    );
    module.link(context.parse(definitions.as_bytes())?)?;
    for (library, function, stand_in) in STAND_INS {
        // A symbol has each name after its length, and demangling all would be slow.
        let mangled = format!("{}{function}", function.len());
        module.redirect(
            |symbol| {
                symbol.contains(&mangled)
                    && demangle(symbol)
                        .trim_start_matches('<')
                        .starts_with(library)
            },
            stand_in,
        );
    }
    for (name, [_, from], [_, to]) in CONVERSIONS {
        let stand_in = format!("{CONVERSION}{name}");
        let declaration = format!(
            "declare {to} @{stand_in}({from}) nounwind willreturn speculatable memory(none)
            @hetacc.keeps_{name} = constant ptr @{stand_in}"
        );
        module.link(context.parse(declaration.as_bytes())?)?;
        module.redirect(|symbol| conversion(symbol) == Some(name), &stand_in);
    }
    Ok(())
}

/// Which of the [`CONVERSIONS`] a function makes. An optimised build of `half` has some of those inlined in others.
fn conversion(symbol: &str) -> Option<&'static str> {
    let path = symbol.contains("4half").then(|| demangle(symbol))?;
    Some(match path.as_str() {
        "<half::binary16::f16>::to_f32"
        | "<f32 as core::convert::From<half::binary16::f16>>::from"
        | "half::binary16::arch::f16_to_f32"
        | "half::binary16::arch::f16_to_f32_fallback" => "f16_to_f32",
        "<half::binary16::f16>::from_f32"
        | "half::binary16::arch::f32_to_f16"
        | "half::binary16::arch::f32_to_f16_fallback" => "f32_to_f16",
        "<half::bfloat::bf16>::to_f32"
        | "<f32 as core::convert::From<half::bfloat::bf16>>::from"
        | "half::bfloat::convert::bf16_to_f32" => "bf16_to_f32",
        _ => return None,
    })
}
