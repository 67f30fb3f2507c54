//! Trades exact float results for speed, in the kernels that ask for it.
//!
//! LLVM's own switches hold for a whole compilation, and kernels share their helpers there. So each
//! kernel's copy is rewritten instead. Device code steers that from inline assembly, which is
//! otherwise left alone:
//!
//! - The line `// fast_math` in an entry asks for the rewrite, of all that the entry reaches.
//! - A line `// fast_math: code` becomes that code, and is dropped from any other kernel.

mod division;
mod fusion;

use super::line::{Line, Temporaries};

/// Starts each comment that is meant for this module.
pub(super) const MARK: &str = "// fast_math";

pub(super) fn is_asked_for(entry: &str) -> bool {
    entry.lines().any(|line| line.trim() == MARK)
}

pub(super) fn is_mark(line: &str) -> bool {
    line.trim_start().starts_with(MARK)
}

/// Rewrites the body of a function.
pub(super) fn rewrite(body: &str) -> String {
    let mut temporaries = Temporaries::default();
    let body = body.replace(&format!("{MARK}: "), "");
    // A division leaves a product, which may then be fused.
    let body = division::approximate(&Line::all(&body), &mut temporaries);
    let body = fusion::fuse(&Line::all(&body), &mut temporaries);
    temporaries.declare_in(&body)
}

#[cfg(test)]
mod tests;
