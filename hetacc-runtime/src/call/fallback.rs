//! Tells the user that a loop cannot run as asked: one notice for each cause, or a panic under
//! `HETACC_STRICT`.

use crate::description::Loop;
use crate::settings;
use crate::support::say;
use crate::support::sync::Lock;
use std::collections::BTreeSet;
use std::sync::OnceLock;

/// Where a loop runs instead.
#[derive(Clone, Copy)]
pub(crate) enum Instead {
    Threads,
    Serial,
}

/// Says so once for each cause, or panics under `HETACC_STRICT`.
pub(crate) fn fall_back(marked: &Loop, cause: &str, instead: Instead) {
    static SAID: Lock<BTreeSet<String>> = Lock::new(BTreeSet::new());
    assert!(
        !is_strict(),
        "hetacc: {marked} cannot run as asked, and HETACC_STRICT is set: {cause}"
    );
    let mut said = SAID.lock();
    if !said.contains(cause) {
        said.insert(cause.to_owned());
        let instead = match instead {
            Instead::Threads => "on the CPU's threads",
            Instead::Serial => "serially on the CPU",
        };
        say(format_args!("{cause}; running {instead}"));
    }
}

/// Panics if one is mistyped. Each is needed so seldom that the mistake would otherwise go unseen.
#[inline]
pub(crate) fn check_switches() {
    static CHECKED: OnceLock<()> = OnceLock::new();
    CHECKED.get_or_init(|| {
        is_strict();
        settings::switch("HETACC_PEER_ACCESS");
    });
}

fn is_strict() -> bool {
    static STRICT: OnceLock<bool> = OnceLock::new();
    *STRICT.get_or_init(|| settings::switch("HETACC_STRICT") == Some(true))
}
