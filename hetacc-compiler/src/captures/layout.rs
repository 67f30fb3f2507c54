//! What lies at an offset in a Rust type, from debug information.
//!
//! IR shows that a loop loads a pointer. Only the type shows whether the host may follow that pointer
//! before the loop has, how far its memory goes, and whether anything else can reach it.
//!
//! Invariant: a pointer is followed only where Rust guarantees it: a reference, a `Box`, a `Vec` or a
//! slice's iterator, in no enum or union. A type that is not recognised is opaque.

use crate::ir::Node;
use hetacc_footprint::Integer;

const POINTER_BYTES: u64 = 8;

/// A type in the debug information.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a>(pub(crate) Node<'a>);

/// The innermost field at an offset.
pub(crate) struct Field<'a> {
    /// The fields that lead to it, or to the slice that it is part of.
    pub(crate) path: Vec<&'a str>,
    pub(crate) kind: Kind<'a>,
}

/// Offsets are from the start of the type that was asked.
pub(crate) enum Kind<'a> {
    Integer(Integer),
    Reference {
        target: Layout<'a>,
        is_exclusive: bool,
    },
    /// Either pointer to a slice's elements.
    Slice(Slice),
    /// Other bytes that hold no pointer. They may not be initialised.
    Plain,
    /// Bytes that may hold any other pointer.
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slice {
    /// The offset of the pointer to its first element.
    pub(crate) first: u64,
    pub(crate) length: Length,
    pub(crate) element_bytes: u64,
    pub(crate) is_exclusive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    /// The offset of the number of elements.
    Count(u64),
    /// The offset of the pointer past the last.
    End(u64),
}

impl<'a> Layout<'a> {
    pub(crate) fn bytes(self) -> u64 {
        self.0.number("size").unwrap_or(0) / 8
    }

    /// The type of a pointer's target, of a member, or of an array's elements.
    pub(crate) fn target(self) -> Option<Layout<'a>> {
        Layout::of(self.0.node("baseType")?)
    }

    /// Newer compilers describe `usize` as another name for `u64`.
    fn of(node: Node<'a>) -> Option<Layout<'a>> {
        match node.text("tag") {
            Some("DW_TAG_typedef") => Layout(node).target(),
            _ => Some(Layout(node)),
        }
    }

    /// The field that has the `bytes` at `offset`.
    pub(crate) fn field(self, offset: u64, bytes: u64) -> Field<'a> {
        let (mut layout, mut start, mut path) = (self, 0, Vec::new());
        let mut is_in_iterator = false;
        loop {
            let slice = layout.slice(start, is_in_iterator);
            let is_pointer =
                |slice: &Slice| slice.first == offset || slice.length == Length::End(offset);
            if let Some(slice) = slice.filter(|slice| bytes == POINTER_BYTES && is_pointer(slice)) {
                let kind = Kind::Slice(slice);
                return Field { path, kind };
            }
            let has_it = |(_, member_start, member): &(&str, u64, Layout<'_>)| {
                let first = start + member_start;
                first <= offset && offset + bytes <= first + member.bytes()
            };
            let Some((name, member_start, member)) = layout.members().find(has_it) else {
                let kind = layout
                    .leaf()
                    .filter(|_| start == offset && layout.bytes() == bytes);
                let kind = kind.unwrap_or(if layout.is_plain() {
                    Kind::Plain
                } else {
                    Kind::Opaque
                });
                return Field { path, kind };
            };
            path.push(name);
            is_in_iterator = layout.module() == "core::slice::iter";
            (layout, start) = (member, start + member_start);
        }
    }

    /// Whether its bytes mean the same on a device.
    pub(super) fn is_plain(self) -> bool {
        let mut parts = self
            .0
            .list("elements")
            .into_iter()
            .map(Layout)
            .chain(self.target());
        self.0.text("tag") != Some("DW_TAG_pointer_type") && parts.all(Layout::is_plain)
    }

    fn name(self) -> &'a str {
        self.0.text("name").unwrap_or_default()
    }

    fn module(self) -> String {
        let scopes = std::iter::successors(self.0.node("scope"), |scope| scope.node("scope"));
        let mut names = Vec::from_iter(scopes.filter_map(|scope| scope.text("name")));
        names.reverse();
        names.join("::")
    }

    /// A struct's fields, with their offsets. An enum has none.
    fn members(self) -> impl Iterator<Item = (&'a str, u64, Layout<'a>)> {
        let is_struct = self.0.text("tag") == Some("DW_TAG_structure_type");
        let members = self
            .0
            .list("elements")
            .into_iter()
            .filter(move |_| is_struct);
        members.filter_map(|member| {
            (member.text("tag")? == "DW_TAG_member").then_some(())?;
            let offset = member.number("offset").unwrap_or(0) / 8;
            Some((member.text("name")?, offset, Layout(member).target()?))
        })
    }

    /// The offset and the type at the end of a path of fields.
    fn member(self, path: &[&str]) -> Option<(u64, Layout<'a>)> {
        path.iter().try_fold((0, self), |(start, layout), wanted| {
            let (_, offset, member) = layout.members().find(|(name, ..)| name == wanted)?;
            Some((start + offset, member))
        })
    }

    /// Whether a reference or a box is the only way to its target. `None` for any other type.
    fn exclusivity(self) -> Option<bool> {
        let name = self.name();
        match self.0.node("scope") {
            None if name.starts_with("&mut ") || name.starts_with("alloc::boxed::Box<") => {
                Some(true)
            }
            None if name.starts_with('&') => Some(false),
            _ => None,
        }
    }

    fn leaf(self) -> Option<Kind<'a>> {
        let bits = self.bytes() as u32 * 8;
        match (self.0.text("tag"), self.0.text("encoding")) {
            (Some("DW_TAG_pointer_type"), _) => Some(Kind::Reference {
                target: self.target()?,
                is_exclusive: self.exclusivity()?,
            }),
            (_, Some("DW_ATE_signed")) => Some(Kind::Integer(Integer { bits, signed: true })),
            (_, Some("DW_ATE_unsigned" | "DW_ATE_boolean")) => Some(Kind::Integer(Integer {
                bits,
                signed: false,
            })),
            _ => None,
        }
    }

    /// The slice that this type is, if it starts at `start`. `ChunksMut` keeps its own as a raw pointer.
    fn slice(self, start: u64, is_in_iterator: bool) -> Option<Slice> {
        let offset = |path| Some(start + self.member(path)?.0);
        let parameter = || Layout::of(self.0.list("templateParams").first()?.node("type")?);
        let name = self.name().split('<').next()?;
        let (first, length, element, is_exclusive) = match (self.module().as_str(), name) {
            ("alloc::vec", "Vec") => {
                // Its pointer may also be used for the room past its length.
                let length = Length::Count(offset(&["buf", "inner", "cap"])?);
                (offset(&["buf", "inner", "ptr"])?, length, parameter(), true)
            }
            ("core::slice::iter", "Iter" | "IterMut") => {
                let length = Length::End(offset(&["end_or_len"])?);
                (offset(&["ptr"])?, length, parameter(), name == "IterMut")
            }
            // A struct that only ends in a slice has the same fields, and is named otherwise.
            ("", _) if self.names_a_slice() => {
                let is_raw = is_in_iterator && name.starts_with("*mut ");
                let element = self.member(&["data_ptr"])?.1.target();
                let length = Length::Count(offset(&["length"])?);
                let is_exclusive = self.exclusivity().or(is_raw.then_some(true))?;
                (offset(&["data_ptr"])?, length, element, is_exclusive)
            }
            _ => return None,
        };
        Some(Slice {
            first,
            length,
            element_bytes: element
                .filter(|it| it.bytes() != 0 && it.is_plain())?
                .bytes(),
            is_exclusive,
        })
    }

    fn names_a_slice(self) -> bool {
        let starts = ["&[", "&mut [", "*mut [", "alloc::boxed::Box<["];
        starts.iter().any(|start| self.name().starts_with(start)) || self.name() == "&str"
    }
}
