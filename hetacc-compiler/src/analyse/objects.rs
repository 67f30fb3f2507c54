//! Gives each byte of a pool's objects a number that does not depend on where they are packed.
//!
//! An object that can be written has one link, so the place of that link tells it from all others. `rows[i][j]` is
//! then the number of `rows[i]` times a pitch that no row reaches, plus `j`.
//!
//! Invariant: two accesses to one byte of such an object get the same number, unless one gets none.

use super::body::Body;
use super::effects::{Object, Touch};
use super::evolution::{Evolution, unsigned};
use super::terms::{Atom, Term};
use crate::captures::{LINK, input_name};
use crate::ir::{BlockId, Value};

/// No offset in a process's memory has more.
pub(super) const OFFSET_BITS: u32 = 47;
/// Links are 8 bytes apart at least.
const PITCH: i128 = 1 << (OFFSET_BITS - 3);
/// With more links on the way, numbers would not fit the footprint's arithmetic.
const MOST_LINKS: u32 = 2;
/// Above the numbers of all bytes, for up to `2^38` bytes of captured elements.
pub(super) const NUMBERS: i128 = 1 << 126;

/// Where an access starts.
pub(super) struct Position {
    /// The number of its object's first byte.
    pub(super) object: Term,
    /// Congruent to its offset in that.
    pub(super) offset: Term,
}

impl Position {
    /// Its number in units of so many bytes, which divide its offset.
    pub(super) fn number(&self, evolution: &mut Evolution<'_, '_>, unit: u64) -> Option<Term> {
        let offset = self.offset.divided(unit.into())?;
        let offset = evolution
            .terms
            .wrapped(unsigned(OFFSET_BITS - unit.ilog2()), offset);
        Some(self.object.divided(unit.into())? + offset)
    }
}

/// What tells the first byte of a touch from all others of its array, be that a pool or not.
pub(super) fn place(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    touches: &[Touch<'_>],
    touch: &Touch<'_>,
) -> Option<Term> {
    position(body, evolution, touches, touch)?.number(evolution, 1)
}

/// `None` where the link to its object is not known.
pub(super) fn position(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    touches: &[Touch<'_>],
    touch: &Touch<'_>,
) -> Option<Position> {
    behind_links(
        body,
        evolution,
        touches,
        touch,
        touch.site.block,
        MOST_LINKS,
    )
}

fn behind_links(
    body: &Body<'_>,
    evolution: &mut Evolution<'_, '_>,
    touches: &[Touch<'_>],
    touch: &Touch<'_>,
    user: BlockId,
    most_links: u32,
) -> Option<Position> {
    let (Object::Array(array), None) = (touch.object, &touch.choice) else {
        return None;
    };
    // A load in a loop that has ended has no counter here.
    body.cfg.loop_of[touch.site.block]
        .is_none_or(|id| body.cfg.contains(id, user))
        .then_some(())?;
    let address = evolution.term(touch.address, 64, touch.site.block);
    let Some(pool) = body.captures.arrays[array].pool else {
        return Some(Position {
            object: Term::default(),
            offset: address,
        });
    };
    let mut links = address.0.iter().filter_map(|(atoms, &coefficient)| {
        match &evolution.terms[*atoms.first()?] {
            Atom::Unknown(name, _) if name.starts_with(LINK) => {
                Some((name.clone(), atoms.len() == 1 && coefficient == 1))
            }
            _ => None,
        }
    });
    let (Some((link, true)), None) = (links.next(), links.next()) else {
        return None;
    };
    let load = body.site_of(&link)?;
    let load = touches.iter().find(|it| it.site == load)?;
    let holder = behind_links(
        body,
        evolution,
        touches,
        load,
        user,
        most_links.checked_sub(1)?,
    )?;
    let [link, base] = [link, input_name(pool.base)]
        .map(|name| evolution.term(&Value::Local(name), 64, touch.site.block));
    Some(Position {
        object: holder.number(evolution, 1)? * Term::from(PITCH),
        offset: address - link + base,
    })
}
