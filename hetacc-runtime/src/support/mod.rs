//! Plumbing that knows nothing of loops or devices.

#[allow(unsafe_code)]
pub(crate) mod exit;
#[allow(unsafe_code)]
pub(crate) mod fork;
pub(crate) mod scoped;
pub(crate) mod series;
pub(crate) mod source;
pub(crate) mod sync;
#[allow(unsafe_code)]
pub(crate) mod thread_pool;

use std::io::Write;

/// Prints a line for the user on standard error.
pub(crate) fn say(notice: std::fmt::Arguments<'_>) {
    // A closed standard error is no reason to stop the program.
    let _ = writeln!(std::io::stderr(), "hetacc: {notice}");
}
