//! Deep copy: makes arrays of the memory that a loop reaches through pointers in other arrays.
//!
//! `points_to` sorts that memory's objects, such as the rows of a `Vec<Vec<f64>>`, into classes. Each class is one
//! array, its *pool*, in which the runtime packs the objects one after another. A *link*, a pointer to one of them,
//! becomes the pool's origin plus the link's distance from the pool's *base*. The CPU needs no copy, since its base
//! can be its origin.
//!
//! Invariant: no pointer of the host's is left that the loop follows, other than those that the analysis refuses.

mod links;
mod points_to;
mod translate;
mod uses;

pub(crate) use translate::LINK;

use links::{Form, Tag};

use super::layout::{self, Layout};
use super::{Array, Captures, Length, Owner, Source};
use crate::cfg::Cfg;
use crate::ir::{Edits, Module, Op, Type};
use crate::refusal::{Cause, Located};
use points_to::{KindId, PointsTo};
use std::collections::BTreeMap;
use uses::Uses;

/// What an array has that links lead to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pool {
    /// The input that is the number of its elements, which are words as wide as its objects are aligned.
    pub(crate) length: usize,
    /// The input that is the value of a link to its start.
    pub(crate) base: usize,
}

/// One kind of object, as the runtime needs to know it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ObjectKind {
    /// The array that has these objects.
    pub(crate) array: usize,
    /// Whether its one object is the array as it is captured.
    pub(crate) is_root: bool,
    pub(crate) form: Form,
    pub(crate) align: u64,
    pub(crate) element_bytes: u64,
    /// Whether several links may lead to one object.
    pub(crate) is_shared: bool,
    /// Those in each element that the loop follows.
    pub(crate) links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub(crate) offset: u64,
    /// It is there only if all these hold.
    pub(crate) tags: Vec<Tag>,
    pub(crate) pitch: u64,
    pub(crate) count: Option<u64>,
    /// The kind of that object.
    pub(crate) target: KindId,
}

/// Adds a pool for each class of objects, and says whether there is any. The function's captures are parameters.
pub(crate) fn add_pools(
    module: &mut Module,
    closure: Layout<'_>,
    captures: &mut Captures,
) -> Result<bool, Located> {
    let mut roots = BTreeMap::new();
    let mut whole_values = Vec::new();
    for (number, array) in captures.arrays.iter().enumerate() {
        let (element, is_slice) = element_of(closure, array).ok_or(Cause::UnknownPointer)?;
        if !element.is_plain() {
            roots.insert(number, element);
            whole_values.extend((!is_slice).then_some(roots.len() - 1));
        }
    }
    if roots.is_empty() {
        return Ok(false);
    }
    let function = &module.function;
    let cfg = Cfg::of(function).ok_or(Cause::NoLoop)?;
    let found = PointsTo::of(function, &cfg, &roots);
    let names = names(&found, captures);
    let uses = Uses {
        found: &found,
        function,
        cfg: &cfg,
        names: &names,
        read_only: &whole_values,
    };
    for (site, instruction) in function.instructions() {
        uses.check(site, instruction)
            .map_err(|cause| cause.at(instruction))?;
    }
    if has_second_way(&found, captures, &whole_values) {
        return Err(Cause::UnknownPointer.into());
    }
    let arrays = add_arrays(&found, captures, &names)?;
    if found.kinds.len() == roots.len() {
        return Ok(false);
    }
    captures.objects = (0..found.kinds.len())
        .map(|kind| object_kind(&found, kind, arrays[kind]))
        .collect();
    let mut edits = Edits::default();
    for (site, load) in function.instructions() {
        if let Op::Load {
            ty: Type::Pointer,
            address,
            ..
        } = &load.op
            && let Some(links) = found
                .address(address)
                .and_then(|address| found.links_at(address))
        {
            let (holder, leaf) = links[0];
            let array = arrays[found.target(holder, leaf).expect("the loop follows it")];
            let base = captures.arrays[array]
                .pool
                .expect("a link leads to it")
                .base;
            translate::translate(function, site, array, base, &mut edits);
        }
    }
    module.function = function.edited(edits);
    module.function.parameters.truncate(1);
    module.function.parameters.extend(captures.parameters());
    Ok(true)
}

/// The type of an array's elements, and whether it is a slice.
fn element_of<'a>(closure: Layout<'a>, array: &Array) -> Option<(Layout<'a>, bool)> {
    let mut holder = closure;
    for &offset in &array.first {
        match holder.field(offset, layout::POINTER_BYTES).kind {
            layout::Kind::Reference { target, .. } => holder = target,
            layout::Kind::Slice(slice) => return Some((slice.element, true)),
            _ => return None,
        }
    }
    Some((holder.element(), false))
}

/// What the source calls each kind of object, such as `layers[..].weights`.
fn names(found: &PointsTo<'_, '_>, captures: &Captures) -> Vec<String> {
    let mut names = Vec::<String>::new();
    for kind in &found.kinds {
        let root = &captures.arrays[kind.root];
        names.push(kind.source.map_or(root.name.clone(), |(holder, leaf)| {
            let kind = &found.kinds[holder];
            let is_slice = kind
                .source
                .map_or(root.length != Length::Fixed(1), |(source, leaf)| {
                    found.kinds[source].leaves[leaf]
                        .link()
                        .is_some_and(|link| link.count.is_some())
                });
            [
                &*names[holder],
                if is_slice { "[..]" } else { "" },
                &kind.leaves[leaf].name,
            ]
            .concat()
        }));
    }
    names
}

/// Whether an object that may be written is in a pool, and is also captured at a fixed place.
fn has_second_way(found: &PointsTo<'_, '_>, captures: &Captures, whole_values: &[KindId]) -> bool {
    whole_values.iter().any(|&id| {
        let kind = &found.kinds[id];
        let root = &captures.arrays[kind.root];
        let inputs = captures
            .inputs
            .iter()
            .filter_map(|input| match &input.source {
                Source::Bytes(place, _) => place.split_last().map(|(_, pointers)| pointers),
                _ => None,
            });
        let arrays = captures.arrays.iter().map(|array| &array.first[..]);
        let mut followed = inputs
            .chain(arrays)
            .filter_map(|place| place.strip_prefix(&root.first[..])?.first());
        root.is_exclusive
            && followed.any(|offset| {
                let mut leaves = kind.leaves.iter().enumerate();
                leaves.any(|(number, leaf)| {
                    leaf.bytes.start == offset % kind.element.bytes()
                        && found.target(id, number).is_some()
                })
            })
    })
}

/// Gives the array of each kind of object.
fn add_arrays(
    found: &PointsTo<'_, '_>,
    captures: &mut Captures,
    names: &[String],
) -> Result<Vec<usize>, Cause> {
    let mut arrays = Vec::new();
    for (id, kind) in found.kinds.iter().enumerate() {
        let class = found.class(id);
        if class != id {
            // A captured array is at the start of its pool, where there is room for one.
            (kind.root == found.kinds[class].root)
                .then_some(())
                .ok_or(Cause::UnknownPointer)?;
            arrays.push(arrays[class]);
            continue;
        } else if kind.source.is_none() {
            arrays.push(kind.root);
        } else {
            arrays.push(captures.arrays.len());
            // It starts as no elements at its root's address.
            let root = captures.arrays[kind.root].clone();
            captures.arrays.push(Array {
                name: names[id].clone(),
                length: Length::Fixed(0),
                owner: Owner::Plain,
                ..root
            });
        }
        let peers = Vec::from_iter(found.peers(id));
        if found.is_captured(id) {
            continue;
        }
        let [length, base] = [true, false].map(|is_count| {
            captures.add_runtime_input(format!("the pool of {}", names[id]), is_count)
        });
        let pool = Pool { length, base };
        let array = &mut captures.arrays[arrays[id]];
        array.pool = Some(pool);
        array.element_bytes = peers
            .iter()
            .map(|&peer| alignment(&found.kinds[peer]))
            .max()
            .unwrap_or(1);
        array.data_type = "DataType::Opaque".to_owned();
        array.is_exclusive &= peers.iter().all(|&peer| {
            is_owned(found, peer, &mut Vec::new()) && !found.kinds[peer].form.is_of_a_map()
        });
        array.is_frozen = false;
    }
    Ok(arrays)
}

/// Whether all links on each way from the captured array to these objects are exclusive.
fn is_owned(found: &PointsTo<'_, '_>, id: KindId, seen: &mut Vec<KindId>) -> bool {
    let Some((source, leaf)) = found.kinds[id].source.filter(|_| !seen.contains(&id)) else {
        return true;
    };
    seen.push(id);
    let mut holders =
        (0..found.kinds.len()).filter(|&holder| found.target(holder, leaf) == Some(id));
    found.kinds[source].leaves[leaf]
        .link()
        .is_some_and(|link| link.is_exclusive)
        && holders.all(|holder| is_owned(found, holder, seen))
}

fn alignment(kind: &points_to::Kind<'_>) -> u64 {
    match kind.form {
        Form::Slice { header, .. } => 1 << (kind.element.bytes() | header | 16).trailing_zeros(),
        // A table's control bytes are loaded as vectors.
        _ => 16,
    }
}

fn object_kind(found: &PointsTo<'_, '_>, id: KindId, array: usize) -> ObjectKind {
    let kind = &found.kinds[id];
    let incoming = kind
        .source
        .and_then(|(source, leaf)| found.kinds[source].leaves[leaf].link());
    let links = kind.leaves.iter().enumerate().filter_map(|(number, leaf)| {
        Some(Link {
            offset: leaf.bytes.start,
            tags: leaf.tags.clone(),
            pitch: leaf.pitch,
            count: leaf.link()?.count,
            target: found.target(id, number)?,
        })
    });
    let mut links = Vec::from_iter(links);
    links.sort_by_key(|link| link.offset);
    ObjectKind {
        array,
        is_root: kind.source.is_none(),
        form: kind.form,
        align: alignment(kind),
        element_bytes: kind.element.bytes(),
        is_shared: incoming.is_some_and(|link| !link.is_exclusive),
        links,
    }
}
