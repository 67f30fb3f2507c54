//! When a loop cannot run as asked.

use crate::marked::Loop;
use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError};

/// Where a loop runs instead.
#[derive(Clone, Copy)]
pub(crate) enum Instead {
    Threads,
    Serial,
}

/// Says so once for each cause, or panics under `HETACC_STRICT`.
pub(crate) fn fall_back(marked: &Loop, cause: &str, instead: Instead) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    assert!(
        !is_strict(),
        "hetacc: {marked} cannot run as asked, and HETACC_STRICT is set: {cause}"
    );
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if !said.contains(cause) {
        said.insert(cause.to_owned());
        let instead = match instead {
            Instead::Threads => "on the CPU's threads",
            Instead::Serial => "serially on the CPU",
        };
        // A closed standard error is no reason to stop the program.
        let _ = writeln!(std::io::stderr(), "hetacc: {cause}; running {instead}");
    }
}

fn is_strict() -> bool {
    static STRICT: OnceLock<bool> = OnceLock::new();
    let read = || std::env::var_os("HETACC_STRICT").is_some_and(|on| !on.is_empty() && on != "0");
    *STRICT.get_or_init(read)
}
