//! What lies at an offset in a Rust type, from debug information.
//!
//! IR shows that a loop loads a pointer. Only the type shows whether the host may follow that pointer
//! before the loop has, how far its memory goes, and whether anything else can reach it.
//!
//! Invariant: a pointer is followed only where Rust guarantees it: a reference, a `Box`, a `Vec`, a `VecDeque`, a slice's
//! iterator, an `ndarray` or one of hetacc's arrays, or one of `std`'s smart pointers, in no enum or union. A type that
//! is not recognised is opaque.

use crate::ir::Node;
use hetacc_footprint::Integer;

pub(super) const POINTER_BYTES: u64 = 8;
const RUNTIME_ARRAYS: &str = "hetacc_runtime::array";
/// The types that always have a valid pointer, each with whether that is the only way to its target.
const SMART_POINTERS: [(&str, &str, bool); 8] = [
    ("alloc::rc", "Rc", false),
    ("alloc::sync", "Arc", false),
    ("core::cell", "Ref", false),
    ("core::cell", "RefMut", true),
    ("hetacc_runtime::entry::statics", "StaticValue", false),
    ("std::sync", "MutexGuard", true),
    ("std::sync", "RwLockReadGuard", false),
    ("std::sync", "RwLockWriteGuard", true),
];

/// A type in the debug information.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a>(pub(crate) Node<'a>);

/// The innermost field at an offset.
pub(crate) struct Field<'a> {
    /// The fields that lead to it, or to the slice that it is part of.
    pub(crate) path: Vec<&'a str>,
    pub(crate) kind: Kind<'a>,
    /// The offset and the type of the fixed array that it lies in, if any, or else of the field itself.
    pub(crate) holder: (u64, Layout<'a>),
}

/// Offsets are from the start of the type that was asked.
pub(crate) enum Kind<'a> {
    Integer(Integer),
    Reference {
        target: Layout<'a>,
        is_exclusive: bool,
    },
    /// Either pointer to a slice's elements.
    Slice(Slice<'a>),
    /// The stride of one of an `ndarray`'s axes.
    Stride(Slice<'a>, u64),
    /// Where an `Array` or a view keeps its copies. A loop's own elements are all present, as they are in
    /// one that has none.
    Coherence,
    /// Other bytes that hold no pointer. They may not be initialised.
    Plain,
    /// Bytes that may hold any other pointer.
    Opaque,
}

#[derive(Clone, Copy)]
pub(crate) struct Slice<'a> {
    /// The offset of the pointer to its first element.
    pub(crate) first: u64,
    pub(crate) length: Length,
    pub(crate) element: Layout<'a>,
    pub(crate) is_exclusive: bool,
    pub(crate) owner: Owner,
}

/// What else the host needs to know of the type that holds a slice. Each has the offset of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Owner<Offset = u64> {
    /// Nothing.
    Plain,
    /// A `Vec`, with its length. The slice is all of its capacity.
    Vec(Offset),
    /// hetacc's `Array`, with its coherence state.
    Array(Offset),
    /// One of hetacc's views, with its coherence state.
    View(Offset),
    /// An `ndarray`, with its lengths and its strides, and the number of each.
    Axes(Offset, Offset, u64),
}

impl Owner {
    pub(super) fn map<T>(self, locate: impl Fn(u64) -> T) -> Owner<T> {
        match self {
            Owner::Plain => Owner::Plain,
            Owner::Vec(offset) => Owner::Vec(locate(offset)),
            Owner::Array(offset) => Owner::Array(locate(offset)),
            Owner::View(offset) => Owner::View(locate(offset)),
            Owner::Axes(lengths, strides, count) => {
                Owner::Axes(locate(lengths), locate(strides), count)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Length {
    /// The offset of the number of elements.
    Count(u64),
    /// The offset of the pointer past the last.
    End(u64),
    /// The offset of an `ndarray`'s lengths, and their number.
    Product(u64, u64),
}

impl<'a> Layout<'a> {
    pub(crate) fn bytes(self) -> u64 {
        self.0.number("size").unwrap_or(0) / 8
    }

    /// Debug information leaves it out where it is the size, as for a number.
    pub(crate) fn align(self) -> u64 {
        self.0.number("align").map_or(self.bytes(), |bits| bits / 8)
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
        let mut layout = self;
        let mut start = 0;
        let mut path = Vec::new();
        let mut is_in_iterator = false;
        let mut smart = None;
        loop {
            let holder = (start, layout);
            if let Some(slice) = layout
                .slice(start, is_in_iterator)
                .filter(|_| bytes == POINTER_BYTES)
            {
                if slice.first == offset || slice.length == Length::End(offset) {
                    return Field {
                        path,
                        kind: Kind::Slice(slice),
                        holder,
                    };
                } else if let Owner::Axes(_, strides, count) = slice.owner
                    && (strides..strides + count * POINTER_BYTES).contains(&offset)
                {
                    return Field {
                        path,
                        kind: Kind::Stride(slice, (offset - strides) / POINTER_BYTES),
                        holder,
                    };
                }
            }
            let module = layout.module();
            // Such a type has a view of only some of the elements that it leads to.
            if module.starts_with("ndarray::iterators") {
                return Field {
                    path,
                    kind: Kind::Opaque,
                    holder,
                };
            }
            // A debug build asserts that an `ndarray`'s first element lies in its allocation. Nothing else reads where that starts.
            if module == "ndarray"
                && let Some((allocation, _)) = layout.member(&["data", "ptr"])
                && start + allocation == offset
                && let Some((first, _)) =
                    layout.member(&["parts", "ptr"]).or(layout.member(&["ptr"]))
            {
                return self.field(start + first, bytes);
            }
            let is_it = |(home, name, _): &&(&str, &str, bool)| {
                module.starts_with(home) && layout.base_name() == *name
            };
            smart = smart.or(SMART_POINTERS.iter().find(is_it).map(|it| it.2));
            let has_it = |(_, member_start, member): &(&str, u64, Layout<'_>)| {
                let first = start + member_start;
                first <= offset && offset + bytes <= first + member.bytes()
            };
            let Some((name, member_start, member)) = layout.members().find(has_it) else {
                let kind = layout
                    .leaf(smart)
                    .filter(|_| start == offset && layout.bytes() == bytes);
                let kind = kind.or_else(|| {
                    layout
                        .element_at(offset - start, bytes)?
                        .leaf(None)
                        .filter(|_| layout.is_plain())
                });
                let kind = kind.unwrap_or(if layout.is_plain() {
                    Kind::Plain
                } else {
                    Kind::Opaque
                });
                return Field { path, kind, holder };
            };
            if name == "coherence" && module.starts_with(RUNTIME_ARRAYS) {
                return Field {
                    path,
                    kind: Kind::Coherence,
                    holder,
                };
            } else if name == "data_ptr" {
                // Any other wide pointer leads to more than its target's type says.
                smart = layout.exclusivity().filter(|_| member.is_ndarray_pointer());
            } else if layout.member(&["vtable"]).is_some() {
                smart = None;
            }
            // A user knows none of the fields inside these.
            let is_inner = [
                "core::",
                "alloc::",
                "std::",
                "hashbrown::",
                "ndarray::",
                "hetacc_runtime::entry",
            ]
            .iter()
            .any(|home| format!("{module}::").starts_with(home));
            path.extend((!is_inner && smart.is_none()).then_some(name));
            is_in_iterator = module == "core::slice::iter";
            (layout, start) = (member, start + member_start);
        }
    }

    pub(super) fn is_array(self) -> bool {
        self.0.text("tag") == Some("DW_TAG_array_type")
    }

    /// The innermost elements of nested fixed arrays, or else the type itself.
    pub(super) fn innermost(self) -> Layout<'a> {
        self.target()
            .filter(|_| self.is_array())
            .map_or(self, Layout::innermost)
    }

    /// The element of a fixed array that is just these bytes.
    fn element_at(self, offset: u64, bytes: u64) -> Option<Layout<'a>> {
        Some(self.innermost()).filter(|it| it.bytes() == bytes && offset.is_multiple_of(bytes))
    }

    /// A reference to `ndarray`'s `ArrayRef` is wide, and has this as its first half.
    fn is_ndarray_pointer(self) -> bool {
        self.target()
            .is_some_and(|it| it.module() == "ndarray" && it.base_name() == "ArrayRef")
    }

    /// Whether nothing can change its own bytes through a shared reference.
    pub(crate) fn is_frozen(self) -> bool {
        self.is_pointer() || self.base_name() != "UnsafeCell" && self.parts().all(Layout::is_frozen)
    }

    /// The size of `std`'s atomics, if it is made of those alone, and all have that size.
    pub(super) fn atomic_bytes(self) -> Option<u64> {
        if self.module() == "core::sync::atomic" {
            return Some(self.bytes()).filter(|_| self.is_plain());
        } else if self.is_array() {
            return self.target()?.atomic_bytes();
        }
        let members = Vec::from_iter(self.members().map(|(.., it)| it));
        let bytes = members.first()?.atomic_bytes()?;
        let has_no_padding = members.iter().map(|it| it.bytes()).sum::<u64>() == self.bytes();
        (has_no_padding && members.iter().all(|it| it.atomic_bytes() == Some(bytes)))
            .then_some(bytes)
    }

    fn is_pointer(self) -> bool {
        self.0.text("tag") == Some("DW_TAG_pointer_type")
    }

    /// The node that lists an enum's variants, unless none has fields.
    pub(super) fn variants(self) -> Option<Node<'a>> {
        match self.0.list("elements")[..] {
            [variants] if variants.text("tag") == Some("DW_TAG_variant_part") => Some(variants),
            _ => None,
        }
    }

    /// The variant that has none is the one for all other values of the tag.
    pub(super) fn tag_value(variant: Node<'_>) -> Option<i128> {
        variant.text("extraData")?.rsplit(' ').next()?.parse().ok()
    }

    fn parts(self) -> impl Iterator<Item = Layout<'a>> {
        self.0
            .list("elements")
            .into_iter()
            .map(Layout)
            .chain(self.target())
    }

    /// Whether its bytes mean the same on a device.
    pub(crate) fn is_plain(self) -> bool {
        !self.is_pointer() && self.parts().all(Layout::is_plain)
    }

    /// What it is best moved in: the elements of a fixed array, also in a wrapper.
    pub(super) fn element(self) -> Layout<'a> {
        let element = match Vec::from_iter(self.members())[..] {
            _ if self.is_array() => self.target(),
            [(_, _, only)] => Some(only.element()),
            _ => None,
        };
        element
            .filter(|it| it.bytes() != 0 && self.bytes().is_multiple_of(it.bytes()))
            .unwrap_or(self)
    }

    /// One of its generic arguments that are types.
    pub(crate) fn parameter(self, position: usize) -> Option<Layout<'a>> {
        Layout::of(self.0.list("templateParams").get(position)?.node("type")?)
    }

    /// Without its generic arguments.
    pub(super) fn base_name(self) -> &'a str {
        self.name().split('<').next().unwrap_or_default()
    }

    pub(crate) fn name(self) -> &'a str {
        self.0.text("name").unwrap_or_default()
    }

    pub(super) fn module(self) -> String {
        let scopes = std::iter::successors(self.0.node("scope"), |scope| scope.node("scope"));
        let mut names = Vec::from_iter(scopes.filter_map(|scope| scope.text("name")));
        names.reverse();
        names.join("::")
    }

    /// A struct's fields, with their offsets. An enum has none.
    pub(super) fn members(self) -> impl Iterator<Item = (&'a str, u64, Layout<'a>)> {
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
    pub(super) fn member(self, path: &[&str]) -> Option<(u64, Layout<'a>)> {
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

    /// `smart` is the exclusivity of the smart pointer that it lies in.
    pub(super) fn leaf(self, smart: Option<bool>) -> Option<Kind<'a>> {
        let bits = self.bytes() as u32 * 8;
        match (self.0.text("tag"), self.0.text("encoding")) {
            (Some("DW_TAG_pointer_type"), _) => Some(Kind::Reference {
                target: self.target()?,
                is_exclusive: smart.or(self.exclusivity())?,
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
    pub(super) fn slice(self, start: u64, is_in_iterator: bool) -> Option<Slice<'a>> {
        let offset = |path| Some(start + self.member(path)?.0);
        let parameter = || self.parameter(0);
        let name = self.base_name();
        let mut owner = Owner::Plain;
        let module = self.module();
        let may_have_pointers = ["", "alloc::vec", "core::slice::iter"].contains(&module.as_str());
        let (first, length, element, is_exclusive) = match (module.as_str(), name) {
            (RUNTIME_ARRAYS, "Array") => {
                owner = Owner::Array(offset(&["coherence"])?);
                (
                    offset(&["first"])?,
                    Length::Count(offset(&["len"])?),
                    parameter(),
                    true,
                )
            }
            ("hetacc_runtime::array::view", "View") => {
                owner = Owner::View(offset(&["coherence"])?);
                (
                    offset(&["first"])?,
                    Length::Count(offset(&["len"])?),
                    parameter(),
                    false,
                )
            }
            ("hetacc_runtime::array::view", "ViewMut") => {
                let (view_start, view) = self.member(&["__0"])?;
                let slice = view.slice(start + view_start, false)?;
                return Some(Slice {
                    is_exclusive: true,
                    ..slice
                });
            }
            ("hetacc_runtime::array::pinned", "Pinned") => {
                let first = offset(&["elements"])?;
                (
                    first,
                    Length::Count(first + POINTER_BYTES),
                    parameter(),
                    true,
                )
            }
            // Its version 0.17 keeps these fields in a struct of their own.
            ("ndarray", "ArrayBase" | "ArrayParts") if !self.name().contains("RawViewRepr") => {
                let (lengths, axes) = self.member(&["dim", "index"])?;
                let count = Some(axes.bytes() / POINTER_BYTES).filter(|_| axes.is_array())?;
                owner = Owner::Axes(start + lengths, offset(&["strides"])?, count);
                let element = self.member(&["ptr", "pointer"])?.1.target();
                // Views of cells may overlap.
                let element = element.filter(|it| it.is_plain() && it.is_frozen());
                (
                    offset(&["ptr"])?,
                    Length::Product(start + lengths, count),
                    element,
                    true,
                )
            }
            ("alloc::vec", "Vec") => {
                owner = Owner::Vec(offset(&["len"])?);
                // Its pointer may also be used for the room past its length.
                let length = Length::Count(offset(&["buf", "inner", "cap"])?);
                (offset(&["buf", "inner", "ptr"])?, length, parameter(), true)
            }
            ("alloc::collections::vec_deque", "VecDeque") => {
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
            element: element
                .filter(|it| it.bytes() != 0 && (it.is_plain() || may_have_pointers))?,
            is_exclusive,
            owner,
        })
    }

    fn names_a_slice(self) -> bool {
        let starts = [
            "&[",
            "&mut [",
            "*mut [",
            "alloc::boxed::Box<[",
            "alloc::boxed::Box<str,",
        ];
        starts.iter().any(|start| self.name().starts_with(start)) || self.name() == "&str"
    }
}
