//! Finds the captured `Vec`s that a loop only pushes onto.
//!
//! The runtime gives such a `Vec` room beforehand, so it never grows in the loop. Its array is that room, and its
//! length is a variable. This comes before the passes that would merge two pushes.
//!
//! Invariant: only pushes load its pointer or store its length. So each write goes to a place of its own, below the last length.

use super::Place;
use super::cells::{self, Cell, Cells, Pointer};
use super::layout::{Kind, Layout, Length, Owner};
use crate::cfg::Cfg;
use crate::ir::{Edits, Function, Site};
use crate::symbols::GROW;
use std::collections::BTreeMap;

/// The fields of a `Vec` that a loop pushes onto.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Append {
    pub(crate) first: Place,
    pub(crate) len: Place,
    pub(crate) capacity: Place,
    /// That of its elements.
    pub(crate) align: u64,
}

/// Removes their growth from the function, whose one parameter points to a `closure`.
pub(crate) fn find_appends(function: &mut Function, closure: Layout<'_>) -> Vec<Append> {
    let grows = Vec::from_iter(function.instructions().filter(|(_, it)| it.calls(GROW)));
    let Some(cfg) = Cfg::of(function).filter(|_| !grows.is_empty()) else {
        return Vec::new();
    };
    let cells = cells::find(function, &cfg, closure);
    let mut by_buffer = BTreeMap::<Place, (&Pointer<'_>, Vec<Site>)>::new();
    for (site, grow) in grows {
        let buffer = grow
            .call()
            .and_then(|(_, arguments)| cells.pointers.get(arguments[0].1.local()?));
        if let Some(buffer) = buffer.filter(|it| it.is_exclusive) {
            by_buffer
                .entry(buffer.place(buffer.offset as u64))
                .or_insert((buffer, Vec::new()))
                .1
                .push(site);
        }
    }
    let mut edits = Edits::default();
    let mut appends = Vec::new();
    for (buffer, sites) in by_buffer.into_values() {
        if let Some(append) = only_pushed(&cells, buffer, sites.len()) {
            appends.push(append);
            sites
                .into_iter()
                .for_each(|site| edits.replace(site, Vec::new()));
        }
    }
    if !appends.is_empty() {
        *function = function.edited(edits);
    }
    appends
}

/// The `Vec` that has this buffer, if it has no use but so many pushes, and reads of its length and its capacity.
fn only_pushed(cells: &Cells<'_>, buffer: &Pointer<'_>, pushes: usize) -> Option<Append> {
    let own = || {
        cells
            .all
            .iter()
            .filter(|cell| cell.pointer.path == buffer.path)
    };
    own().find_map(|cell| {
        let field = cell.pointer.layout.field(cell.offset, cell.ty.bytes());
        let Kind::Slice(slice) = field.kind else {
            return None;
        };
        let (Owner::Vec(len), Length::Count(capacity)) = (slice.owner, slice.length) else {
            return None;
        };
        let count = |offset: u64, stores: bool| {
            let is_it = |it: &&Cell<'_>| {
                (it.offset..it.offset + it.ty.bytes()).contains(&offset)
                    && it.stored.is_some() == stores
            };
            own().filter(is_it).count()
        };
        let uses = [
            count(slice.first, false),
            count(len, true),
            count(slice.first, true),
            count(capacity, true),
        ];
        let is_fit = i128::from(slice.first.min(capacity)) == buffer.offset
            && uses == [pushes, pushes, 0, 0]
            && slice.element.is_plain()
            && field.holder.1.name().ends_with("alloc::alloc::Global>");
        is_fit.then(|| Append {
            first: buffer.place(slice.first),
            len: buffer.place(len),
            capacity: buffer.place(capacity),
            align: slice.element.align(),
        })
    })
}
