//! Trades exact float results for speed, in the kernels that ask for it.
//!
//! LLVM's own switches hold for a whole compilation, and kernels share their helpers there. So each
//! kernel's copy is rewritten instead. Device code steers that from inline assembly, which is
//! otherwise left alone:
//!
//! - The line `// fast_math` in an entry asks for the rewrite, of all that the entry reaches.
//! - A line `// fast_math: code` becomes that code, at the end of its assembly. It
//!   is dropped from any other kernel.

mod division;
mod fusion;

use hetacc_ptx::Statement;

use super::code::{Temporaries, code};

/// Starts each comment that is meant for this module.
const MARK: &str = "fast_math";

pub(super) fn is_asked_for(entry: &[Statement]) -> bool {
    let mark = Statement::Comment(MARK.into());
    (entry.iter()).any(|it| matches!(it, Statement::Assembly(assembly) if assembly.contains(&mark)))
}

/// Removes the marks of a piece of assembly, and gives the code in them.
fn take_marks(assembly: &mut Vec<Statement>) -> String {
    let mut marked = String::new();
    assembly.retain(|statement| {
        let Statement::Comment(text) = statement else {
            return true;
        };
        let rest = text.strip_prefix(MARK);
        marked += rest.unwrap_or_default().trim_start_matches(':');
        rest.is_none()
    });
    marked
}

pub(super) fn remove_marks(body: &mut [Statement]) {
    for statement in body {
        if let Statement::Assembly(assembly) = statement {
            take_marks(assembly);
        }
    }
}

pub(super) fn rewrite(body: &mut Vec<Statement>) {
    for statement in body.iter_mut() {
        if let Statement::Assembly(assembly) = statement {
            let marked = take_marks(assembly);
            assembly.extend(code(&marked));
        }
    }
    let mut temporaries = Temporaries::default();
    // A division leaves a product, which may then be fused.
    *body = division::approximate(body, &mut temporaries);
    *body = fusion::fuse(body, &mut temporaries);
    temporaries.declare_in(body);
}

#[cfg(test)]
mod tests;
