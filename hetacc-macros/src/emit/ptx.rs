//! The last changes to a kernel's PTX, for which the device library leaves marks in it.

use crate::syntax;
use hetacc_kernels::frame::BLOCK_THREADS;
use std::collections::BTreeMap;

/// Is in each line that serves only panics.
const CONTEXT: &str = "hetacc_context";
/// Comes before a field's offset and its value, in a line that sets it.
const STORE: &str = "st.shared.u64 [slot+";

fn reads_context(line: &str) -> bool {
    line.contains(CONTEXT) && line.contains("ld.shared")
}

pub(crate) fn can_panic(ptx: &str) -> bool {
    ptx.lines().any(reads_context)
}

/// The largest constant that the kernel moves to a register of this name.
pub(super) fn declared(ptx: &str, name: &str) -> Option<u32> {
    let mark = format!("{name}, ");
    let constants = ptx.split(&mark).skip(1);
    (constants.filter_map(|rest| syntax::words(rest).next()?.parse().ok())).max()
}

/// The PTX with only what its panics need, and with the directives that it asks for.
pub(crate) fn final_ptx(ptx: &str) -> String {
    let can_panic = can_panic(ptx);
    let lines = ptx
        .lines()
        .filter(|own| can_panic || !own.contains(CONTEXT));
    let ptx: String = lines.flat_map(|line| [line, "\n"]).collect();
    // With this directive, `ptxas` keeps the arguments of all calls that panic in registers at once.
    // Each is followed by an `exit` anyway.
    let ptx = ptx.replace(".noreturn", "");
    let after = |from: usize, text| Some(from + ptx[from..].find(text)?);
    let start = after(0, ".entry kernel").and_then(|entry| after(entry, "{"));
    let Some((start, end)) = start.and_then(|start| Some((start, after(start, "\n}")?))) else {
        return ptx;
    };
    let directives = declared(&ptx, "hetacc_blocks").map_or_else(String::new, |blocks| {
        format!(".maxntid {BLOCK_THREADS}\n.minnctapersm {blocks}\n")
    });
    let body = with_late_stores(&ptx[start + 1..end]);
    format!("{}{directives}{{{body}{}", &ptx[..start], &ptx[end..])
}

/// Keeps the context in registers, and stores it only where something may read it. So an iteration
/// that does not panic pays next to nothing for it.
fn with_late_stores(body: &str) -> String {
    fn store(line: &str) -> Option<(&str, &str, &str)> {
        let (addressing, rest) = line.split_once(STORE).filter(|_| line.contains(CONTEXT))?;
        let (field, rest) = rest.split_once("], ")?;
        Some((addressing, field, rest.split_once(';')?.0))
    }

    let stores = body.lines().filter_map(store);
    let fields: BTreeMap<_, _> = stores
        .map(|(addressing, field, _)| (field, addressing))
        .collect();
    let declarations = (fields.keys()).map(|field| format!("\n\t.reg .b64 {CONTEXT}_{field};"));
    let mut code: String = declarations.collect();
    for line in body.lines().filter(|line| !line.is_empty()) {
        if line.trim_start().starts_with("call") || reads_context(line) {
            for (field, addressing) in &fields {
                code += &format!("\n{addressing}{STORE}{field}], {CONTEXT}_{field}; }}");
            }
        }
        code += &match store(line) {
            Some((_, field, value)) => format!("\n\tmov.b64 {CONTEXT}_{field}, {value};"),
            None => format!("\n{line}"),
        };
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    const SET: &str = "\t{ mov.u32 slot, hetacc_context; st.shared.u64 [slot+8], %rd1; }";
    const HANDLER: &str = ".func handler()\n{\n\t{ mov.u32 slot, hetacc_context; ld.shared.u64 %rd1, [slot+8]; }\n}\n";

    fn entry(body: &str) -> String {
        format!(".entry kernel()\n{{\n{body}\n}}\n")
    }

    #[test]
    fn a_kernel_that_cannot_panic_keeps_no_context() {
        let ptx = entry(&format!("{SET}\n\tret;"));
        assert_eq!(final_ptx(&ptx), entry("\tret;"));
    }

    #[test]
    fn the_context_is_stored_just_before_a_call() {
        let ptx =
            String::from(HANDLER) + &entry(&format!("{SET}\n\t@%p1 ret;\n\tcall.uni handler;"));
        let late = SET.replace("%rd1", "hetacc_context_8");
        let expected = entry(&format!(
            "\t.reg .b64 hetacc_context_8;\n\tmov.b64 hetacc_context_8, %rd1;\n\t@%p1 ret;\n{late}\n\
             \tcall.uni handler;"
        ));
        assert_eq!(final_ptx(&ptx), String::from(HANDLER) + &expected);
    }
}
