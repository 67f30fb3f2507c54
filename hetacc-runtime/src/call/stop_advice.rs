//! Says once for each loop, on standard error, when its stops have the host run most of a long call, or all of any.

use crate::description::{Compiled, Loop};
use crate::support::say;
use crate::support::sync::Lock;
use std::collections::BTreeSet;
use std::time::Duration;

/// Nobody minds a call that takes less.
const LEAST_TIME: Duration = Duration::from_millis(100);

static SAID: Lock<BTreeSet<(&str, u32)>> = Lock::new(BTreeSet::new());

/// After a call of which the host has run most, in this time.
pub(crate) fn advise(marked: &Loop, compiled: &Compiled, time: Duration) {
    if let Some(cause) = compiled.stops.as_ref().and_then(|it| it.host_only)
        && time >= LEAST_TIME
        && SAID.lock().insert((marked.file, marked.line))
    {
        say(format_args!(
            "{marked} has run mostly on the host, for {time:.1?}, since it {cause}"
        ));
    }
}

/// After a call that was undone, since its iterations have met.
pub(super) fn tell_of_meeting(marked: &Loop, is_at_a_counter: bool) {
    let cause = match is_at_a_counter {
        true => "too many neighbouring iterations share a counter",
        false => {
            "an iteration writes an element that another uses. An array that is only each one's scratch needs `private`"
        }
    };
    if SAID.lock().insert((marked.file, marked.line)) {
        say(format_args!(
            "{marked} runs serially for these indices, since {cause}"
        ));
    }
}
