//! Checks the claim of `unsafe(independent)`, on a device that runs one iteration at a time.

use crate::backend::Job;
use crate::description::{Compiled, Loop};
use crate::panic::{Panic, PanicLocation};
use crate::support::scoped::Scoped;
use hetacc_footprint::Effect;
use std::collections::HashMap;
use std::ops::Range;

/// Who has used an element so far. An iteration's accesses come one after another, so the first
/// user and the first writer are enough to find any collision.
struct Users {
    first: Vec<u64>,
    writer: Option<Vec<u64>>,
}

struct Log {
    marked: &'static Loop,
    compiled: &'static Compiled,
    /// By the array's name and the unit's index.
    users: HashMap<(&'static str, usize), Users>,
}

thread_local! {
    static LOG: Scoped<Log> = const { Scoped::new() };
}

/// Runs `iterations` with [`touch_units`] switched on for this thread.
pub(crate) fn watch<T>(job: &Job<'_>, iterations: impl FnOnce() -> T) -> T {
    let users = HashMap::new();
    Scoped::during(
        &LOG,
        Some(Log {
            marked: job.marked,
            compiled: job.compiled,
            users,
        }),
        iterations,
    )
}

pub(crate) fn is_on() -> bool {
    Scoped::visit(&LOG, |_| ()).is_some()
}

/// Notes one of the model's accesses. `iteration` gives so many of its counters.
pub(crate) fn touch_units(
    access: usize,
    units: Range<usize>,
    iteration: impl Fn(usize) -> Vec<u64>,
) {
    let panic = Scoped::visit(&LOG, |log| {
        let about = log.compiled;
        let line = about.access_lines[access];
        let access = about.model.accesses[access];
        let array = about.array_names[access.array];
        let granule = about.granules[access.array];
        let writes = access.effect != Effect::Read;
        let message = log.collision(
            array,
            granule,
            units,
            writes,
            &iteration(about.model.vouched),
        )?;
        let file = log.marked.file.to_owned();
        Some(Panic {
            payload: Box::new(message),
            place: Some(PanicLocation {
                file,
                line,
                column: 1,
            }),
        })
    });
    if let Some(panic) = panic.flatten() {
        panic.unwind();
    }
}

impl Log {
    /// Notes a use of some units, of which `granule` make an element.
    fn collision(
        &mut self,
        array: &'static str,
        granule: usize,
        mut units: Range<usize>,
        writes: bool,
        iteration: &[u64],
    ) -> Option<String> {
        let (unit, rival) = units.find_map(|unit| {
            let users = self.users.entry((array, unit)).or_insert_with(|| Users {
                first: iteration.to_vec(),
                writer: None,
            });
            let rival = if writes {
                Some(&users.first)
            } else {
                users.writer.as_ref()
            };
            let rival = rival.filter(|rival| *rival != iteration).cloned();
            if writes {
                users.writer.get_or_insert_with(|| iteration.to_vec());
            }
            Some((unit, rival?))
        })?;
        Some(format!(
            "hetacc: `unsafe(independent)` does not hold: iterations {} and {} (counted from 0) \
             both use `{array}[{}]`, and one writes it",
            name(iteration.min(&rival)),
            name(iteration.max(&rival)),
            unit / granule,
        ))
    }
}

fn name(counters: &[u64]) -> String {
    match counters {
        [only] => only.to_string(),
        several => format!("{several:?}"),
    }
}
