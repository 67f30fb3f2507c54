//! What a loop that the host can resume has to say about one stretch of its items, and what it hears back.

use std::cell::Cell;

#[derive(Clone, Copy)]
pub(crate) struct StretchOfCall<'a> {
    /// The report counts only that as a call.
    pub(crate) is_first: bool,
    pub(crate) ran: &'a Cell<Ran>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Ran {
    /// Fewer than were asked for are the last.
    pub(crate) items: usize,
    /// Whether they write anything.
    pub(crate) has_effects: bool,
    /// How much the host has copied for their snapshot.
    pub(crate) bytes_on_host: usize,
}
