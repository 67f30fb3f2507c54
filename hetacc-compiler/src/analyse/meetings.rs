//! Chooses how a loop deals with iterations that meet at places which only the data can tell: scatters, and counters that hand out slots.
//!
//! `hetacc_kernels::shadow` says how owners and ranks work.
//!
//! Invariant: each access to an array that this exempts from the footprint's test is claimed, is ranked, or stores what all others do.

use super::body::Body;
use super::effects::{Kind, Object, Touch};
use super::evolution::Evolution;
use super::nest::Level;
use super::shadows::Shadow;
use super::slices::Slicer;
use super::terms::Term;
use crate::directive::Directive;
use crate::fold::{Fold, Operator};
use crate::ir::{Op, Site, Type, Value};
use crate::refusal::{Cause, Located};
use hetacc_kernels::shadow;
use num_integer::gcd;

/// An access to the subject of a shadow of owners or of ranks.
#[derive(Clone)]
pub(crate) struct Watched {
    pub(crate) site: Site,
    /// The shadow's array.
    pub(crate) shadow: usize,
    pub(crate) address: Value,
    pub(crate) bytes: Value,
    pub(crate) writes: bool,
    /// Whether it lies in one unit.
    pub(crate) is_single: bool,
    /// Whether an earlier access of its iteration has claimed all that it needs.
    pub(crate) is_claimed: bool,
}

#[derive(Default)]
pub(crate) struct Meetings {
    /// The arrays whose accesses the footprint need not keep apart.
    pub(super) exempt: Vec<usize>,
    pub(crate) watched: Vec<Watched>,
    /// The stores that other threads may make at the same time, with the same value.
    pub(crate) alike: Vec<Site>,
    /// The arrays of which an iteration may read what it or another has written. A rehearsal would see older values.
    pub(crate) reread: Vec<usize>,
    /// Whether the outermost loop alone reads the indices, and nothing changes them, so that the loops inside only go through what those pick.
    pub(crate) picks_rows: bool,
    /// Whether a rehearsal can settle them all, if the loop's writes have no bearing on it.
    pub(crate) suit_a_rehearsal: bool,
}

/// A touch, with its offset in bytes as a part that varies and a constant.
struct Placed<'t, 'a> {
    touch: &'t Touch<'a>,
    varying: Term,
    constant: i128,
}

impl Placed<'_, '_> {
    /// Its unit, from the one at its varying part, if it lies in one.
    fn unit(&self, unit: u64) -> Option<i128> {
        let Value::Int(bytes @ 1..) = self.touch.bytes else {
            return None;
        };
        let [first, last] = [0, bytes - 1].map(|it| (self.constant + it).div_euclid(unit.into()));
        (first == last).then_some(first)
    }

    fn shares_its_unit(&self, other: &Placed<'_, '_>, unit: u64) -> bool {
        self.varying == other.varying
            && self.unit(unit).is_some()
            && self.unit(unit) == other.unit(unit)
    }
}

/// Adds their shadows, and drops the levels whose iterations would be sure to meet.
pub(super) fn find(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    slicer: &Slicer<'_, '_>,
    all: &[Touch<'_>],
    levels: &mut Vec<Level>,
    shadows: &mut Vec<Shadow>,
    directive: &Directive,
) -> Result<Meetings, Located> {
    let mut meetings = Meetings::default();
    let mut updates = Vec::new();
    let mut only_overwrites = true;
    for spare in &body.captures.shadows {
        let subject = spare.subject;
        let captured = &body.captures.arrays[subject];
        let is_ranked = directive.inferred.ranked.contains(&captured.name);
        if !is_ranked && !directive.inferred.scattered.contains(&captured.name) {
            continue;
        } else if !directive.inferred.rehearsed.is_empty() {
            let rehearsed = directive
                .inferred
                .rehearsed
                .iter()
                .filter(|(array, _)| *array == spare.array);
            shadows.extend(rehearsed.map(|&(_, kind)| Shadow::new(spare, kind)));
            continue;
        }
        let refusal = || Located::from(Cause::Misused(captured.name.clone()));
        // After a panic the launch is undone, so what its message reads does not matter.
        let touches = all
            .iter()
            .filter(|it| it.object == Object::Array(subject) && !body.cfg.is_doomed[it.site.block]);
        let placed = Vec::from_iter(touches.map(|touch| {
            let offset = evolution.term(touch.address, 64, touch.site.block);
            let constant = offset.constant_part();
            Placed {
                touch,
                varying: offset - constant.into(),
                constant,
            }
        }));
        let is_fit = |it: &Placed<'_, '_>| {
            it.touch.choice.is_none()
                && (it.touch.kind == Kind::Plain || is_ranked && it.touch.kind == Kind::Atomic)
        };
        let is_taken =
            shadows.iter().any(|it| it.subject == subject) || body.captures.is_pushed(subject);
        if captured.pool.is_some() || is_taken || !placed.iter().all(is_fit) {
            return Err(refusal());
        }
        let strides = placed.iter().flat_map(|it| it.varying.0.values());
        let period = strides.fold(captured.element_bytes, |period, it| {
            gcd(period, it.unsigned_abs() as u64)
        });
        meetings.exempt.push(subject);
        let kind = if is_ranked {
            updates.extend(
                placed
                    .iter()
                    .filter(|it| it.touch.writes)
                    .map(|it| it.touch.site),
            );
            ranks(body, &placed, period).ok_or_else(refusal)?
        } else {
            let depth = scattering_depth(body, evolution, &placed, levels).ok_or_else(refusal)?;
            if stores_alike(body, &placed, period) {
                meetings.alike.extend(placed.iter().map(|it| it.touch.site));
                continue;
            }
            levels.truncate(depth.max(directive.least_depth()));
            only_overwrites &= overwrites_units(&placed, period);
            shadow::Kind::Owners(period as usize)
        };
        let unit = kind.ratio().0 as u64;
        meetings.watched.extend(
            placed
                .iter()
                .filter(|_| !directive.inferred.is_trusted)
                .map(|it| {
                    let claims_it = |earlier: &Placed<'_, '_>| {
                        let [one, other] = [earlier, it].map(|it| it.touch.site);
                        let precedes = match one.block == other.block {
                            true => one.position < other.position,
                            false => body.cfg.dominates(one.block, other.block),
                        };
                        precedes
                            && earlier.touch.writes >= it.touch.writes
                            && earlier.shares_its_unit(it, unit)
                    };
                    Watched {
                        site: it.touch.site,
                        shadow: spare.array,
                        address: it.touch.address.clone(),
                        bytes: it.touch.bytes.clone(),
                        writes: it.touch.writes,
                        is_single: it.unit(unit).is_some(),
                        is_claimed: placed.iter().any(claims_it),
                    }
                }),
        );
        shadows.push(Shadow::new(spare, kind));
    }
    let ranked = shadows.iter().filter(|it| it.is_ranks());
    let innermost = levels[levels.len() - 1].id;
    for shadow in ranked.clone() {
        let is_ranked = |it: &&Watched| ranked.clone().any(|shadow| shadow.array == it.shadow);
        let events = meetings.watched.iter().filter(is_ranked);
        let decisive = slicer.slice(events.clone().flat_map(|it| slicer.sources(it.site)));
        // An iteration's events must be known beforehand, and be few.
        if events.clone().any(|it| decisive.contains(&it.site))
            || updates
                .iter()
                .any(|it| body.cfg.loop_of[it.block] != Some(innermost))
        {
            return Err(Cause::Misused(body.captures.arrays[shadow.subject].name.clone()).into());
        }
    }
    let outermost = levels[0].id;
    let is_reread = |&array: &usize| {
        let touches = || all.iter().filter(|it| it.object == Object::Array(array));
        let follows_a_write = |read: &Touch<'_>| {
            touches().any(|it| it.writes && body.may_precede(it.site, read.site, outermost))
        };
        meetings.exempt.contains(&array) || touches().any(|it| !it.writes && follows_a_write(it))
    };
    let arrays = (0..body.captures.arrays.len()).filter(|_| !meetings.watched.is_empty());
    meetings.reread = arrays.filter(is_reread).collect();
    let sources = meetings
        .watched
        .iter()
        .flat_map(|it| body.ancestors(&it.address, |_| false));
    let indices =
        Vec::from_iter(sources.filter(|&it| matches!(body.function[it].op, Op::Load { .. })));
    let is_written = |load: Site| {
        let mut objects = all.iter().filter(|it| it.site == load).map(|it| it.object);
        objects.any(|object| all.iter().any(|it| it.object == object && it.writes))
    };
    meetings.picks_rows = !indices.is_empty()
        && indices
            .iter()
            .all(|it| body.cfg.loop_of[it.block] == Some(outermost) && !is_written(*it));
    meetings.suit_a_rehearsal =
        !meetings.watched.is_empty() && (only_overwrites || ranked.count() != 0);
    Ok(meetings)
}

/// `None` unless all are loads and sums of integers of one size.
fn ranks(body: &Body<'_>, placed: &[Placed<'_, '_>], period: u64) -> Option<shadow::Kind> {
    let Value::Int(bytes @ (1 | 2 | 4 | 8)) = placed.first()?.touch.bytes else {
        return None;
    };
    let integer = Type::Int(8 * bytes as u32);
    let is_fit = |it: &Placed<'_, '_>| {
        let site = it.touch.site;
        let is_sum = body.updates().any(|(at, update, _)| {
            at == site && matches!(&update.fold, Fold::BuiltIn(operation, ty) if operation.operator == Operator::Sum && *ty == integer)
        });
        let is_load = matches!(&body.function[site].op, Op::Load { ty, .. } if *ty == integer);
        (is_sum || is_load) && gcd(it.constant, period.into()) % bytes == 0
    };
    let each = placed.iter().filter(|it| it.touch.writes).count();
    (each != 0 && placed.iter().all(is_fit)).then_some(shadow::Kind::Ranks {
        bytes: bytes as usize,
        each,
    })
}

/// How many levels, from the outermost, all writes' addresses change with. `None` if they are sure to meet, or the footprint could tell.
fn scattering_depth(
    body: &Body<'_>,
    evolution: &Evolution<'_, '_>,
    placed: &[Placed<'_, '_>],
    levels: &[Level],
) -> Option<usize> {
    let writes = || placed.iter().filter(|it| it.touch.writes);
    let changes_with = |level: &&Level| {
        writes().all(|it| {
            let sources = body.ancestors(it.touch.address, |_| false);
            // A counter's value changes with whatever its updates do.
            let reads_a_counter = sources.iter().any(|&site| {
                matches!(&body.function[site].op, Op::Load { address, .. } if body.updates().any(|(update, ..)| {
                    body.function[update].call().is_some_and(|(_, arguments)| arguments[0].1 == *address)
                }))
            });
            reads_a_counter || level.inductions.iter().any(|(phi, _)| sources.contains(phi))
        })
    };
    let is_on_data = placed
        .iter()
        .any(|it| evolution.terms.dependence(&it.varying).is_on_data);
    Some(levels.iter().take_while(changes_with).count()).filter(|&depth| depth != 0 && is_on_data)
}

/// Whether all are stores of one number from before the loop, as those that set flags are. Their order then does not matter.
fn stores_alike(body: &Body<'_>, placed: &[Placed<'_, '_>], period: u64) -> bool {
    let stored = |it: &Placed<'_, '_>| match &body.function[it.touch.site].op {
        Op::Store {
            ty: ty @ (Type::Int(8 | 16 | 32 | 64) | Type::Float(32 | 64)),
            value,
            align,
            ..
        } if *align >= ty.bytes()
            && gcd(it.constant, period.into()) % i128::from(ty.bytes()) == 0 =>
        {
            let is_invariant = body
                .definition(value)
                .is_none_or(|(site, _)| body.cfg.loop_of[site.block].is_none());
            is_invariant.then_some((ty, value))
        }
        _ => None,
    };
    placed
        .iter()
        .all(|it| stored(it).is_some() && stored(it) == stored(&placed[0]))
}

/// Whether all are writes within units, and any iteration that writes in a unit replaces all that others write there.
fn overwrites_units(placed: &[Placed<'_, '_>], unit: u64) -> bool {
    let first = &placed[0];
    let fills = |it: &Placed<'_, '_>| it.touch.bytes == Value::Int(unit.into());
    let goes_with_first = |it: &Placed<'_, '_>| {
        it.touch.site.block == first.touch.site.block && it.shares_its_unit(first, unit)
    };
    placed
        .iter()
        .all(|it| it.touch.writes && it.unit(unit).is_some())
        && (placed.iter().all(fills) || placed.iter().all(goes_with_first))
}
