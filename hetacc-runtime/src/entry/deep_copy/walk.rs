//! Goes through the objects of a deep copy in batches, which threads take side by side.
//!
//! A batch is some elements of one object, with all the small objects that they own. An object that is shared or large
//! is *apart*: it has batches of its own. No place of a small object is stored. Each walk works it out again.
//!
//! Invariant: every walk of a batch meets the same objects in the same order, since the host's links do not change.

use super::object::Object;
use crate::description::{Form, ObjectKind};
use crate::support::sync::Lock;
use crate::support::thread_pool::{self, COPYING};
use smallvec::{SmallVec, smallvec};
use std::collections::HashMap;
use std::ops::Range;

/// The base of every packed pool. It is not null, and is aligned as any object is.
pub(super) const BASE: usize = 1 << 12;
/// No object needs more.
const MOST_ALIGN: usize = 16;
/// An object is large from this size on, and a thread is worth waking for so much.
const BATCH_BYTES: usize = 1 << 18;
/// How much its elements own is not known yet, so a slice with links is cut into so many batches.
const BATCHES_OF_A_SLICE: usize = 256;

/// For each of the loop's arrays, an offset in its pack.
pub(super) type Offsets = SmallVec<[usize; 4]>;

/// Some elements of an object, and the offset in its pack to which its address corresponds.
#[derive(Clone)]
struct Piece {
    object: Object,
    elements: Range<usize>,
    place: usize,
    /// That of the node above it.
    parent: Option<usize>,
}

struct Batch {
    piece: Piece,
    /// Where the objects that it owns start.
    starts: Offsets,
}

/// Where all objects go.
pub(super) struct Packing {
    kinds: &'static [ObjectKind],
    batches: Vec<Batch>,
    apart: HashMap<Object, usize>,
    /// The size of each pack.
    pub(super) ends: Offsets,
}

/// Some bytes of an object, from its address, and the links among them with their values in a pack.
pub(super) struct Visit<'v> {
    pub(super) array: usize,
    pub(super) address: *mut u8,
    pub(super) place: usize,
    pub(super) bytes: Range<isize>,
    pub(super) links: &'v [(isize, usize)],
}

/// Visits each item, on as many threads as so many bytes are worth.
fn in_parallel<T: Send>(items: &mut [T], bytes: usize, visit: impl Fn(&mut T) + Sync) {
    let threads = bytes.div_ceil(BATCH_BYTES).clamp(1, thread_pool::size());
    let each = items.len().div_ceil(16 * threads).max(1);
    let chunks = Lock::new(items.chunks_mut(each));
    let next = || chunks.lock().next();
    COPYING.together(threads, &|| {
        std::iter::from_fn(next).flatten().for_each(&visit)
    });
}

/// Gives the object its place at the end of its pack.
#[inline]
fn append(kind: &ObjectKind, object: Object, ends: &mut Offsets) -> usize {
    let bytes = object.bytes(kind, &object.elements(kind));
    let place = (ends[kind.array] + bytes.start.min(0).unsigned_abs()).next_multiple_of(kind.align);
    ends[kind.array] = place + bytes.end.cast_unsigned();
    place
}

impl Packing {
    /// Measures all that the captured arrays reach. Each of those comes first in its pack.
    ///
    /// # Safety
    ///
    /// The `roots` are valid, and nothing changes them or what they reach while this lasts.
    pub(super) unsafe fn new(
        kinds: &'static [ObjectKind],
        arrays: usize,
        roots: Vec<Object>,
    ) -> Packing {
        let mut packing = Packing {
            kinds,
            batches: Vec::new(),
            apart: HashMap::new(),
            ends: smallvec![0; arrays],
        };
        let mut found = roots;
        while !found.is_empty() {
            let pieces = Vec::from_iter(found.drain(..).flat_map(|object| packing.add(object)));
            let bytes = pieces
                .iter()
                .map(|it| it.elements.len() * kinds[it.object.kind].element_bytes)
                .sum();
            let mut measured = Vec::from_iter(
                pieces
                    .into_iter()
                    .map(|piece| (piece, smallvec![0; arrays], Vec::new())),
            );
            in_parallel(&mut measured, bytes, |(piece, sizes, apart)| {
                let note = |object| {
                    apart.push(object);
                    0
                };
                // SAFETY: the piece is of an object that the roots reach.
                unsafe { walk(kinds, piece.clone(), sizes, note, |_| {}) }
            });
            for (piece, sizes, mut apart) in measured {
                let starts = Offsets::from_iter(
                    packing
                        .ends
                        .iter()
                        .map(|end| end.next_multiple_of(MOST_ALIGN)),
                );
                for (array, &size) in sizes.iter().enumerate().filter(|(_, size)| **size != 0) {
                    packing.ends[array] = starts[array] + size;
                }
                packing.batches.push(Batch { piece, starts });
                found.append(&mut apart);
            }
        }
        packing
    }

    /// Places an object that is apart, and gives its pieces unless it had a place.
    fn add(&mut self, object: Object) -> impl Iterator<Item = Piece> + use<> {
        let kind = &self.kinds[object.kind];
        let mut pieces = 0;
        let count = object.elements(kind).end;
        let each = match kind.links {
            [] => BATCH_BYTES.div_ceil(kind.element_bytes),
            _ => count.div_ceil(BATCHES_OF_A_SLICE).max(1),
        };
        let place = *self.apart.entry(object).or_insert_with(|| {
            pieces = count.div_ceil(each).max(1);
            append(kind, object, &mut self.ends)
        });
        (0..pieces).map(move |at| Piece {
            object,
            elements: at * each..count.min((at + 1) * each),
            place,
            parent: None,
        })
    }

    /// The one object in this array's pack, if that has no other and no links.
    pub(super) fn only_object(&self, array: usize) -> Option<*mut u8> {
        let mut apart = self
            .apart
            .keys()
            .filter(|it| self.kinds[it.kind].array == array);
        let object = apart.next()?;
        let kind = &self.kinds[object.kind];
        let is_all =
            object.bytes(kind, &object.elements(kind)) == (0..self.ends[array].cast_signed());
        (is_all && apart.next().is_none() && !has_links(kind)).then_some(object.address)
    }

    /// Visits each piece of each object once, after its links have been read.
    ///
    /// # Safety
    ///
    /// As for `new`. Only `visit` changes the objects, and each only when it is visited.
    pub(super) unsafe fn each(&mut self, visit: impl Fn(Visit<'_>) + Sync) {
        in_parallel(&mut self.batches, self.ends.iter().sum(), |batch| {
            // SAFETY: the batch's objects are as they were measured, since none has been visited yet.
            unsafe {
                walk(
                    self.kinds,
                    batch.piece.clone(),
                    &mut batch.starts.clone(),
                    |object| self.apart[&object],
                    &visit,
                )
            }
        });
    }
}

fn has_links(kind: &ObjectKind) -> bool {
    !kind.links.is_empty() || matches!(kind.form, Form::Node { .. })
}

/// Visits a batch, whose small objects go to the `ends`. `place_of` is for one that is apart.
///
/// # Safety
///
/// The piece's object is valid, with all that it reaches.
#[inline]
unsafe fn walk(
    kinds: &[ObjectKind],
    first: Piece,
    ends: &mut Offsets,
    mut place_of: impl FnMut(Object) -> usize,
    visit: impl Fn(Visit<'_>),
) {
    let visit = |piece: &Piece, links: &[(isize, usize)]| {
        let kind = &kinds[piece.object.kind];
        let bytes = piece.object.bytes(kind, &piece.elements);
        visit(Visit {
            array: kind.array,
            address: piece.object.address,
            place: piece.place,
            bytes,
            links,
        });
    };
    let mut pending = SmallVec::<[Piece; 4]>::from_iter([first]);
    let mut links = Vec::new();
    while let Some(holder) = pending.pop() {
        let kind = &kinds[holder.object.kind];
        links.clear();
        let mut edges = 0..0;
        if let Form::Node {
            parent,
            edges: first,
            ..
        } = kind.form
        {
            links.extend(
                holder
                    .parent
                    .map(|place| (parent.cast_signed(), BASE + place)),
            );
            edges = first.cast_signed()..isize::MAX;
        }
        let add = |offset, object: Object| {
            let kind = &kinds[object.kind];
            let elements = object.elements(kind);
            let place = if kind.is_shared || object.bytes(kind, &elements).len() > BATCH_BYTES {
                place_of(object)
            } else {
                let parent = edges.contains(&offset).then_some(holder.place);
                let piece = Piece {
                    object,
                    elements,
                    place: append(kind, object, ends),
                    parent,
                };
                let place = piece.place;
                if has_links(kind) {
                    pending.push(piece)
                } else {
                    visit(&piece, &[])
                }
                place
            };
            links.push((offset, BASE + place));
        };
        if has_links(kind) {
            // SAFETY: a link of a valid object has led to it, and says which kind it is.
            unsafe { holder.object.each_link(kind, holder.elements.clone(), add) };
        }
        visit(&holder, &links);
    }
}
