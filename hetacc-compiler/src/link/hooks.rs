//! What the functions of the runtime's module `hooks` mean in the code that is compiled here.

use crate::Error;
use crate::captures::COMBINE;
use crate::symbols::{ANSWER, FINISHED, ITEM, ITERATION, LEAVE, OPERAND};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;

/// Starts that of each one which returns its argument, as the first value of an inner reduction.
pub(crate) const REDUCED: &str = "hetacc.marker.reduced.";

/// It takes an address in a static, and that of the same value among the captures.
pub(crate) const REDIRECT: &str = "hetacc_redirect";

/// A loop that has a call of it calls a marked function.
pub(crate) const ENTERED: &str = "hetacc.marker.entered";

const MODULE: &str = "hetacc_runtime::entry::hooks::";
/// Each number that an inner loop can reduce, as the hooks and LLVM call it.
const NUMBERS: [(&str, &str); 6] = [
    ("f32", "float"),
    ("f64", "double"),
    ("u8", "i8"),
    ("u16", "i16"),
    ("u32", "i32"),
    ("u64", "i64"),
];

/// What [`definitions`] calls the hook with this symbol.
pub(super) fn stand_in(symbol: &str) -> Option<String> {
    let path = symbol.contains("5hooks").then(|| demangle(symbol))?;
    match path.strip_prefix(MODULE)? {
        "redirect" => Some(REDIRECT.to_owned()),
        "combine" => Some(COMBINE.to_owned()),
        name if [
            "is_compiled",
            "entered",
            "iteration",
            "operand",
            "answer",
            "item",
            "finished",
            "leave",
        ]
        .contains(&name)
            || name.starts_with("reduced_") =>
        {
            Some(format!("hetacc.hook.{name}"))
        }
        _ => None,
    }
}

/// Whether it is a hook that only asks about host code, as a marked function that a loop calls may.
pub(super) fn is_question(symbol: &str) -> bool {
    let path = symbol.contains("5hooks").then(|| demangle(symbol));
    let name = path
        .as_ref()
        .and_then(|path| path.strip_prefix(MODULE)?.split("::").next());
    name.is_some_and(|name| ["calling", "called", "dropped"].contains(&name))
}

pub(super) fn definitions() -> String {
    // No pass unrolls a loop with a call that must not be duplicated.
    let mut text = format!(
        "define i1 @hetacc.hook.is_compiled() {{ ret i1 true }}
        declare void @{ITERATION}() noduplicate nounwind willreturn memory(inaccessiblemem: readwrite)
        define void @hetacc.hook.iteration() {{
          call void @{ITERATION}()
          ret void
        }}
        declare void @{ITEM}(i64) noduplicate nounwind willreturn memory(inaccessiblemem: readwrite)
        define void @hetacc.hook.item(i64 %number) {{
          call void @{ITEM}(i64 %number)
          ret void
        }}
        declare void @{ENTERED}() nounwind willreturn memory(inaccessiblemem: readwrite)
        define i1 @hetacc.hook.entered(i64 %key) {{
          call void @{ENTERED}()
          ret i1 false
        }}
        declare i64 @{OPERAND}(i64) nounwind willreturn memory(inaccessiblemem: readwrite)
        define i64 @hetacc.hook.operand(i64 %number) {{
          %word = call i64 @{OPERAND}(i64 %number)
          ret i64 %word
        }}
        declare void @{ANSWER}(i64) nounwind willreturn memory(inaccessiblemem: readwrite)
        define void @hetacc.hook.answer(i64 %answer) {{
          call void @{ANSWER}(i64 %answer)
          ret void
        }}\n"
    );
    for (name, marker) in [("finished", FINISHED), ("leave", LEAVE)] {
        text += &format!(
            "declare void @{marker}() noreturn nounwind
            define void @hetacc.hook.{name}() {{
              call void @{marker}()
              unreachable
            }}\n"
        );
    }
    for (name, ty) in NUMBERS {
        text += &format!(
            "declare {ty} @{REDUCED}{name}({ty}) nounwind willreturn memory(inaccessiblemem: readwrite)
            define {ty} @hetacc.hook.reduced_{name}({ty} %first) {{
              %same = call {ty} @{REDUCED}{name}({ty} %first)
              ret {ty} %same
            }}\n"
        );
    }
    text
}

/// Makes each update by a function plain code again, in which the analysis may find an operator that it knows.
pub(crate) fn inline_joins<'c>(context: &'c Context, module: &mut Module<'c>) -> Result<(), Error> {
    let definition = format!(
        "define void @{COMBINE}(ptr %place, ptr %operand, i64 %bytes, i64 %align, ptr %join) alwaysinline {{
          call void %join(ptr %place, ptr %operand)
          ret void
        }}"
    );
    Ok(module.link(context.parse(definition.as_bytes())?)?)
}
