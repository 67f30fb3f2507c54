//! The room that a call has in a `Vec` that it pushes onto.

use crate::backend::cpu::Variables;
use std::cell::Cell;

/// One that is only guessed is checked after the scan's first pass, before anything has changed.
pub(crate) struct Room {
    /// The `Vec`'s length among the loop's variables.
    variable: usize,
    elements: Cell<usize>,
    is_certain: bool,
}

impl Room {
    pub(crate) fn certain(variable: usize, elements: usize) -> Room {
        Room {
            is_certain: true,
            ..Room::guessed(variable, elements)
        }
    }

    pub(crate) fn guessed(variable: usize, elements: usize) -> Room {
        Room {
            variable,
            elements: Cell::new(elements),
            is_certain: false,
        }
    }

    /// It is more than before if the call has found it too small.
    pub(crate) fn elements(&self) -> usize {
        self.elements.get()
    }

    pub(super) fn is_certain(&self) -> bool {
        self.is_certain
    }
}

/// Whether all suffice for scans that have been accumulated. The others are raised.
pub(super) fn suffice(rooms: &[Room], variables: &Variables) -> bool {
    let mut suffice = true;
    for room in rooms.iter().filter(|room| !room.is_certain()) {
        let pushed = variables.pushed(room.variable);
        suffice &= pushed <= room.elements();
        room.elements.set(pushed.max(room.elements()));
    }
    suffice
}
