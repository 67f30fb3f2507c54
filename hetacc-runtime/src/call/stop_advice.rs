//! Says once for each loop, on standard error, when its stops have the host run most of a long call.

use crate::description::{Compiled, Loop};
use crate::support::say;
use crate::support::sync::Lock;
use std::collections::BTreeSet;
use std::time::Duration;

/// Nobody minds a call that takes less.
const LEAST_TIME: Duration = Duration::from_millis(100);

/// After a call of which the host has run most, in this time.
pub(crate) fn advise(marked: &Loop, compiled: &Compiled, time: Duration) {
    static SAID: Lock<BTreeSet<(&str, u32)>> = Lock::new(BTreeSet::new());
    if let Some(cause) = compiled.stops.as_ref().and_then(|it| it.host_only)
        && time >= LEAST_TIME
        && SAID.lock().insert((marked.file, marked.line))
    {
        say(format_args!(
            "{marked} has run mostly on the host, for {time:.1?}, since it {cause}"
        ));
    }
}
