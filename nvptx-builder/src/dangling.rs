//! Hides the dangling pointers that LLVM 22 crashes on.
//!
//! An empty `Vec` has a small number for its pointer. Where an address that is computed from that meets a local variable's in a
//! `phi`, the pass that infers address spaces leaves the `phi` with no operand.

const INDEXED: &str = ", ptr inttoptr (i64 ";

fn hidden(number: usize, line: &str) -> Option<String> {
    let (head, rest) = line.split_once(INDEXED)?;
    let (address, indices) = rest.split_once(" to ptr)")?;
    head.contains(" = getelementptr ").then(|| {
        format!(
            "  %dangling.{number} = call ptr asm \"mov.b64 $0, $1;\", \"=l,l\"(i64 {address})\n\
             {head}, ptr %dangling.{number}{indices}\n"
        )
    })
}

/// Passes each such pointer that is indexed through a move that LLVM cannot see into. `None` if there is none.
pub(crate) fn hide(ir: &str) -> Option<String> {
    let line = |(number, line)| hidden(number, line).unwrap_or_else(|| format!("{line}\n"));
    ir.contains(INDEXED)
        .then(|| ir.lines().enumerate().map(line).collect())
}
