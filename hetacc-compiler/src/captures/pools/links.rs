//! The pointers inside a value, and which of them the host may follow to copy what they point to.
//!
//! Invariant: every byte that may hold a pointer is in a [`Leaf`] that says so. A pointer is a [`Link`] only where
//! Rust guarantees that it is valid whenever the value is, in the variants that its tags name.

use crate::captures::layout::{Kind, Layout, Length, Owner, POINTER_BYTES};
use crate::ir::Node;
use std::ops::Range;

/// A longer fixed array of pointers is not looked into.
const MOST_ELEMENTS: u64 = 64;
/// The strong and the weak count of an `Rc` or an `Arc`.
const COUNT_BYTES: u64 = 16;

/// Some bytes of a value. Those of an enum's variants overlap.
#[derive(Clone)]
pub(super) struct Leaf<'a> {
    pub(super) bytes: Range<u64>,
    /// What the source calls it, such as `.weights`.
    pub(super) name: String,
    /// The variants that it lies in.
    pub(super) tags: Vec<Tag>,
    pub(super) content: Content<'a>,
    /// In a tree's node it stands for one in each entry, so far apart.
    pub(super) pitch: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    Plain,
    Link(Link<'a>),
    /// A pointer from a tree's node to another.
    Edge,
    /// It may have pointers that cannot be followed.
    Opaque,
}

/// A pointer to an *object*: one element, or a slice of them.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub(super) element: Layout<'a>,
    /// The offset of a slice's length, a table's mask or a node's height.
    pub(super) count: Option<u64>,
    pub(super) form: Form,
    pub(super) is_exclusive: bool,
}

/// How an object holds its elements, as the runtime's type of this name says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    Slice {
        header: u64,
        is_atomic: bool,
    },
    Table,
    Node {
        leaf_bytes: u64,
        len: u64,
        parent: u64,
        edges: u64,
    },
}

impl Form {
    pub(super) const PLAIN: Form = Form::Slice {
        header: 0,
        is_atomic: false,
    };

    /// The bytes before an object's first element.
    pub(super) fn header(self) -> u64 {
        if let Form::Slice { header, .. } = self {
            header
        } else {
            0
        }
    }

    pub(super) fn is_of_a_map(self) -> bool {
        !matches!(self, Form::Slice { .. })
    }
}

/// Says that an enum is one variant: its tag has one of these values, or else none of them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tag {
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
    pub(crate) values: Vec<u64>,
    pub(crate) is_among: bool,
}

/// All but the lengths and the tags.
pub(super) fn leaves(layout: Layout<'_>, form: Form) -> Vec<Leaf<'_>> {
    let mut leaves = Vec::new();
    let whole = Leaf {
        bytes: 0..layout.bytes(),
        name: String::new(),
        tags: Vec::new(),
        content: Content::Opaque,
        pitch: 0,
    };
    match (form, entry_of_node(layout)) {
        (Form::Node { parent, edges, .. }, Some(entry)) => {
            leaves.extend([parent, edges].map(|offset| Leaf {
                content: Content::Edge,
                ..whole.part(offset, POINTER_BYTES)
            }));
            for (offset, part) in entry {
                split(
                    part,
                    Leaf {
                        pitch: part.bytes(),
                        ..whole.part(offset, part.bytes())
                    },
                    &mut leaves,
                );
            }
        }
        _ => split(layout, whole, &mut leaves),
    }
    leaves
}

/// The offset and the type of the first key of a `BTreeMap`'s inner node, and of its first value.
fn entry_of_node(node: Layout<'_>) -> Option<[(u64, Layout<'_>); 2]> {
    let part =
        |field, parameter| Some((node.member(&["data", field])?.0, node.parameter(parameter)?));
    Some([part("keys", 0)?, part("vals", 1)?])
}

/// As [`link`], for the table of a `HashMap` or the root of a `BTreeMap`.
fn map_link(layout: Layout<'_>, start: u64) -> Option<(u64, Link<'_>)> {
    let offset = |path| Some(layout.member(path)?.0);
    let (pointer, count, element, form) = match (layout.module().as_str(), layout.base_name()) {
        ("hashbrown::raw" | "hashbrown::raw::inner", "RawTable") => (
            offset(&["table", "ctrl"])?,
            offset(&["table", "bucket_mask"])?,
            layout.parameter(0)?,
            Form::Table,
        ),
        // One that is borrowed may be of any node, whose parent is not among what it owns.
        ("alloc::collections::btree::node", "NodeRef")
            if layout.parameter(0)?.base_name() == "Owned" =>
        {
            let (pointer, node) = layout.member(&["node", "pointer"])?;
            let leaf = node.target()?;
            let (parent, optional) = leaf.member(&["parent"])?;
            let mut variants = optional.variants()?.list("elements").into_iter();
            let inner = variants
                .find_map(|it| Layout(it).target()?.member(&["__0", "pointer"])?.1.target())?;
            (inner.member(&["data"])?.0 == 0 && entry_of_node(inner).is_some()).then_some(())?;
            let (len, _) = leaf.member(&["len"]).filter(|(_, len)| len.bytes() == 2)?;
            let form = Form::Node {
                leaf_bytes: leaf.bytes(),
                len,
                parent,
                edges: inner.member(&["edges"])?.0,
            };
            (pointer, offset(&["height"])?, inner, form)
        }
        _ => return None,
    };
    Some((
        pointer,
        Link {
            element,
            count: Some(start + count),
            form,
            is_exclusive: true,
        },
    ))
}

impl<'a> Leaf<'a> {
    fn part(&self, offset: u64, bytes: u64) -> Leaf<'a> {
        let start = self.bytes.start + offset;
        Leaf {
            bytes: start..start + bytes,
            ..self.clone()
        }
    }

    /// Whether it is plain data in some of the other's bytes, as only another variant's can be.
    pub(super) fn is_plain_over(&self, other: &Leaf<'_>) -> bool {
        matches!(self.content, Content::Plain)
            && self.bytes.start < other.bytes.end
            && other.bytes.start < self.bytes.end
    }

    pub(super) fn link(&self) -> Option<Link<'a>> {
        match self.content {
            Content::Link(link) => Some(link),
            _ => None,
        }
    }
}

/// `whole` is an opaque leaf for all of the type.
fn split<'a>(layout: Layout<'a>, whole: Leaf<'a>, leaves: &mut Vec<Leaf<'a>>) {
    if layout.bytes() == 0 {
        return;
    } else if layout.is_plain() {
        return leaves.push(Leaf {
            content: Content::Plain,
            ..whole
        });
    } else if let Some((offset, link)) =
        link(layout, whole.bytes.start).or_else(|| map_link(layout, whole.bytes.start))
    {
        // Another thread could change what lies in a cell while the host copies it.
        let is_fit = link.element.bytes() != 0 && (link.is_exclusive || link.element.is_frozen());
        let content = if is_fit {
            Content::Link(link)
        } else {
            Content::Opaque
        };
        return leaves.push(Leaf {
            content,
            ..whole.part(offset, POINTER_BYTES)
        });
    }
    match parts(layout, &whole) {
        Some(parts) => parts
            .into_iter()
            .for_each(|(part, leaf)| split(part, leaf, leaves)),
        None => leaves.push(whole),
    }
}

/// The offset of its pointer, if the type at `start` is a reference or owns memory as a `Vec` does.
fn link(layout: Layout<'_>, start: u64) -> Option<(u64, Link<'_>)> {
    let single = |element, is_exclusive| Link {
        element,
        count: None,
        form: Form::PLAIN,
        is_exclusive,
    };
    if let Some(slice) = layout.slice(start, false) {
        let count = match (slice.owner, slice.length) {
            // Only the elements before a `Vec`'s length have valid pointers.
            (Owner::Vec(len), _) if !slice.element.is_plain() => len,
            (Owner::Vec(_) | Owner::Plain, Length::Count(count)) => count,
            _ => return None,
        };
        let link = Link {
            count: Some(count),
            ..single(slice.element, slice.is_exclusive)
        };
        return Some((slice.first - start, link));
    } else if let Some(Kind::Reference {
        target,
        is_exclusive,
    }) = layout.leaf(None)
    {
        return Some((0, single(target, is_exclusive)));
    }
    let is_atomic = match (layout.module().as_str(), layout.base_name()) {
        ("alloc::rc", "Rc") => false,
        ("alloc::sync", "Arc") => true,
        _ => return None,
    };
    let (offset, pointer) = layout.member(&["ptr", "pointer"])?;
    let argument = layout.name().split_once('<')?.1;
    let (counted, count) = match pointer.member(&["length"]) {
        None => (pointer.target()?, None),
        Some((length, _)) if argument.starts_with('[') || argument.starts_with("str,") => (
            pointer.member(&["data_ptr"])?.1.target()?,
            Some(start + offset + length),
        ),
        Some(_) => return None,
    };
    let (_, header, element) = counted.members().max_by_key(|(_, offset, _)| *offset)?;
    let link = Link {
        count,
        form: Form::Slice { header, is_atomic },
        ..single(element, false)
    };
    (header >= COUNT_BYTES).then_some((offset, link))
}

/// `None` for a type whose pointers need not be valid, or that must not be read as bytes.
fn parts<'a>(layout: Layout<'a>, whole: &Leaf<'a>) -> Option<Vec<(Layout<'a>, Leaf<'a>)>> {
    let module = layout.module();
    if module.starts_with("hetacc_runtime")
        || ["UnsafeCell", "ManuallyDrop"].contains(&layout.base_name())
    {
        return None;
    } else if layout.is_array() {
        let element = layout.target()?;
        let count =
            Some(layout.bytes() / element.bytes()).filter(|&count| count <= MOST_ELEMENTS)?;
        let each =
            (0..count).map(|at| (element, whole.part(at * element.bytes(), element.bytes())));
        return Some(each.collect());
    } else if let Some(variants) = layout.variants() {
        return variant_parts(variants, whole);
    }
    let is_inner = ["core::", "alloc::", "std::", "hashbrown::"]
        .iter()
        .any(|home| module.starts_with(home));
    let member = |(name, offset, member): (&str, u64, Layout<'a>)| {
        let mut leaf = whole.part(offset, member.bytes());
        if !is_inner {
            leaf.name += &format!(".{}", name.trim_start_matches("__"));
        }
        (member, leaf)
    };
    Some(Vec::from_iter(layout.members().map(member))).filter(|members| !members.is_empty())
}

fn variant_parts<'a>(variants: Node<'a>, whole: &Leaf<'a>) -> Option<Vec<(Layout<'a>, Leaf<'a>)>> {
    let members = variants.list("elements");
    let [offset, bytes] = ["offset", "size"].map(|field| {
        variants
            .node("discriminator")
            .and_then(|tag| tag.number(field))
            .unwrap_or(0)
            / 8
    });
    let value = |member: &Node<'_>| {
        Some(Layout::tag_value(*member)? as u64 & u64::MAX >> (64 - 8 * bytes.clamp(1, 8)))
    };
    let values = Vec::from_iter(members.iter().filter_map(value));
    // A variant that cannot exist has no value either.
    (bytes <= 8 && members.len() <= values.len() + 1).then_some(())?;
    let part = |member: &Node<'a>| {
        let mut leaf = whole.clone();
        let own = value(member);
        leaf.tags.extend((bytes != 0).then(|| Tag {
            offset: whole.bytes.start + offset,
            bytes,
            values: own.map_or(values.clone(), |value| vec![value]),
            is_among: own.is_some(),
        }));
        Some((Layout(*member).target()?, leaf))
    };
    let parts = members.iter().map(part).collect::<Option<Vec<_>>>()?;
    // A variant's type has the size of the whole enum, also where its fields leave most of that to others.
    let fields = parts.iter().flat_map(|(variant, leaf)| {
        variant
            .members()
            .map(|(_, offset, field)| (field, leaf.part(offset, field.bytes())))
    });
    Some(fields.collect())
}
