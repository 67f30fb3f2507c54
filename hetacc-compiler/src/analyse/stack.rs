//! Whether a loop's iterations pass anything on through their variables in memory.

use super::body::Body;
use super::effects::{Effects, Kind, Object, Touch};
use crate::cfg::LoopId;
use crate::ir::{Op, Site, Value};
use crate::refusal::{Cause, Located};
use std::ops::Range;

/// A variable in memory that an iteration writes must start its life in that iteration, or be
/// overwritten before its first use there.
pub(super) fn check(body: &Body<'_>, effects: &Effects<'_>, id: LoopId) -> Result<(), Located> {
    let Body { cfg, function, .. } = body;
    let writes = (effects.touches.iter())
        .filter(|it| it.writes && cfg.contains(id, it.site.block) && !cfg.is_doomed[it.site.block]);
    for write in writes {
        let lives_inside = |variable: &Site| {
            let users = body.users(function[*variable].result.as_deref().unwrap_or_default());
            users.iter().any(|&user| {
                function[user].calls("llvm.lifetime.start") && cfg.contains(id, user.block)
            })
        };
        let variable = match write.object {
            Object::Local if !effects.exposed.iter().all(lives_inside) => {
                return Err(Cause::Carried(None).at(&function[write.site]));
            }
            Object::Stack(variable) if !lives_inside(&variable) => variable,
            _ => continue,
        };
        if effects.exposed.contains(&variable) {
            return Err(Cause::Carried(None).at(&function[write.site]));
        }
        let mut reads = effects
            .touches
            .iter()
            .filter(|it| it.object == write.object && !it.writes);
        if !reads.all(|read| is_overwritten_before(body, effects, read, variable, id)) {
            return Err(Cause::Carried(None).at(&function[write.site]));
        }
    }
    Ok(())
}

/// The bytes of its variable that a touch has, if they are the same each time.
fn bytes_of(body: &Body<'_>, touch: &Touch<'_>) -> Option<Range<i128>> {
    let (Value::Int(bytes), Kind::Plain, None) = (&touch.bytes, touch.kind, &touch.choice) else {
        return None;
    };
    let mut start = 0;
    let mut address = touch.address;
    while let (_, Op::Address { base, offsets }) = body.definition(address)? {
        for offset in offsets {
            let Value::Int(index) = offset.index else {
                return None;
            };
            start += index * offset.scale;
        }
        address = base;
    }
    matches!(body.definition(address)?.1, Op::Alloca(_)).then_some(start..start + bytes)
}

/// Whether each iteration of the loop has written all that this may read of the variable, before it does.
fn is_overwritten_before(
    body: &Body<'_>,
    effects: &Effects<'_>,
    read: &Touch<'_>,
    variable: Site,
    id: LoopId,
) -> bool {
    let Body { cfg, function, .. } = body;
    let Op::Alloca(ty) = &function[variable].op else {
        return false;
    };
    let precedes = |write: &&Touch<'_>| match write.site.block == read.site.block {
        true => write.site.position < read.site.position,
        false => cfg.dominates(write.site.block, read.site.block),
    };
    let writes = effects
        .touches
        .iter()
        .filter(|it| it.writes && it.object == read.object && cfg.contains(id, it.site.block));
    let mut written = Vec::from_iter(
        writes
            .filter(precedes)
            .filter_map(|write| bytes_of(body, write)),
    );
    written.sort_by_key(|bytes| bytes.start);
    let needed = bytes_of(body, read).unwrap_or(0..ty.bytes().into());
    let reach = |reach: i128, bytes: &Range<i128>| {
        if bytes.start <= reach {
            reach.max(bytes.end)
        } else {
            reach
        }
    };
    cfg.contains(id, read.site.block) && written.iter().fold(needed.start, reach) >= needed.end
}
