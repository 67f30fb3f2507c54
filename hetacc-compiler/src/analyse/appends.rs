//! Works out what the runtime needs to give room to the `Vec`s that a loop pushes onto.
//!
//! Where each iteration pushes alike, the place of a push follows from the counters, and the footprint says how much
//! room it takes. Otherwise the length is a scan, whose first pass tells.

use super::accesses::Access;
use super::body::Body;
use super::reductions::Reduction;
use crate::captures::Append;
use crate::cfg::LoopId;

use crate::refusal::Cause;

/// A `Vec` that the loop pushes onto.
pub(crate) struct Appended {
    pub(crate) fields: Append,
    /// Its spare room.
    pub(crate) array: usize,
    /// The reduction or the scan that is its length.
    pub(crate) variable: usize,
    pub(crate) pushes: Pushes,
}

/// How many elements are pushed, under the runtime's names for that.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pushes {
    /// The footprint has their places.
    Regular,
    /// Each innermost iteration pushes no more.
    AtMost(u64),
    Unknown,
}

pub(super) fn find(
    body: &Body<'_>,
    reductions: &[Reduction],
    accesses: &[Access],
    innermost: LoopId,
) -> Result<Vec<Appended>, Cause> {
    let appended = |fields: &Append| {
        let array = body
            .captures
            .arrays
            .iter()
            .position(|it| it.first == fields.first)
            .ok_or(Cause::Allocation)?;
        let growth = || Cause::Growth(body.captures.arrays[array].name.clone());
        let variable = reductions
            .iter()
            .position(|it| it.place == fields.len)
            .ok_or_else(growth)?;
        let length = &reductions[variable];
        let mut own = accesses.iter().filter(|it| it.array == array);
        // `insert` moves elements too.
        if !own.all(|it| it.writes && (length.scanned.is_some() || it.index.is_some())) {
            return Err(growth());
        }
        Ok(Appended {
            fields: fields.clone(),
            array,
            variable,
            pushes: match length.scanned {
                None => Pushes::Regular,
                Some(_) => length
                    .most_added(body, innermost)
                    .map_or(Pushes::Unknown, Pushes::AtMost),
            },
        })
    };
    body.captures.appends.iter().map(appended).collect()
}
