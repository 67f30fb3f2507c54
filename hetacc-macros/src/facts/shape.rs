//! What a type that rustc printed is, as far as keeping it on a device goes.

use syn::{GenericArgument, PathArguments, Type};

/// A type, without the references and boxes around it.
#[derive(Clone)]
pub(crate) struct Shape {
    pub(crate) whole: Type,
    pub(crate) pointers: usize,
    /// Whether any of them is a reference, and not a box.
    pub(crate) has_reference: bool,
    pub(crate) inner: Type,
    pub(crate) core: Core,
}

#[derive(Clone)]
pub(crate) enum Core {
    Elements(Storage),
    Ndarray,
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Storage {
    Slice,
    Vec,
    Fixed,
    /// One of hetacc's own.
    Array,
    View {
        mutable: bool,
    },
    Pinned,
}

/// The types that hold their elements elsewhere, by the paths that rustc prints.
const CONTAINERS: [(&str, Storage); 5] = [
    ("std::vec::Vec", Storage::Vec),
    ("hetacc::Array", Storage::Array),
    ("hetacc::View", Storage::View { mutable: false }),
    ("hetacc::ViewMut", Storage::View { mutable: true }),
    ("hetacc::Pinned", Storage::Pinned),
];

impl Shape {
    /// `None` for a type that has no name, such as a closure's.
    pub(crate) fn of(printed: &str) -> Option<Shape> {
        let whole: Type = syn::parse_str(&without_anonymous_scopes(printed)).ok()?;
        let mut inner = &whole;
        let mut pointers = 0;
        let mut has_reference = false;
        while let Some(pointee) = match inner {
            Type::Reference(reference) => Some(&*reference.elem),
            other => arguments_of(other, "std::boxed::Box")
                .and_then(|arguments| arguments.first().copied()),
        } {
            has_reference |= matches!(inner, Type::Reference(_));
            (inner, pointers) = (pointee, pointers + 1);
        }
        Some(Shape {
            pointers,
            has_reference,
            core: Core::of(inner),
            inner: inner.clone(),
            whole,
        })
    }

    /// `f32` or `f64`, if it has those in a row.
    pub(crate) fn float_element(&self) -> Option<&'static str> {
        let element = match (&self.core, &self.inner) {
            (Core::Elements(_), Type::Slice(slice)) => &*slice.elem,
            (Core::Elements(_), Type::Path(name)) => *type_arguments(&name.path).first()?,
            _ => return None,
        };
        float(&crate::syntax::text(element))
    }
}

/// The same name, if it is a float's.
pub(crate) fn float(ty: &str) -> Option<&'static str> {
    ["f32", "f64"].into_iter().find(|&name| name == ty)
}

impl Core {
    fn of(ty: &Type) -> Core {
        match (
            ty,
            CONTAINERS
                .iter()
                .find(|(path, _)| arguments_of(ty, path).is_some_and(|all| all.len() == 1)),
        ) {
            (_, Some((_, storage))) => Core::Elements(*storage),
            (Type::Slice(_), _) => Core::Elements(Storage::Slice),
            (Type::Array(_), _) => Core::Elements(Storage::Fixed),
            _ if ["ndarray::ArrayBase", "ndarray::ArrayRef"]
                .iter()
                .any(|path| arguments_of(ty, path).is_some()) =>
            {
                Core::Ndarray
            }
            _ => Core::Other,
        }
    }
}

/// The type arguments, if `ty` is the type at `wanted`. Paths in `std` may start at `core` or `alloc`.
fn arguments_of<'t>(ty: &'t Type, wanted: &str) -> Option<Vec<&'t Type>> {
    let Type::Path(syn::TypePath {
        qself: None, path, ..
    }) = ty
    else {
        return None;
    };
    let mut names: Vec<_> = path
        .segments
        .iter()
        .map(|segment| segment.ident.to_string())
        .collect();
    if matches!(names[0].as_str(), "core" | "alloc") {
        names[0] = String::from("std");
    }
    (names.join("::") == wanted).then(|| type_arguments(path))
}

fn type_arguments(path: &syn::Path) -> Vec<&Type> {
    let Some(PathArguments::AngleBracketed(list)) =
        path.segments.last().map(|last| &last.arguments)
    else {
        return Vec::new();
    };
    let types = list.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    types.collect()
}

/// Whether it is a number, `bool` or `char`.
pub(crate) fn is_number(ty: &str) -> bool {
    const NAMES: &str = "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";
    NAMES.split(' ').any(|name| name == ty)
}

/// Whether it is made of those alone, so that it has no pointer and a clone has the same bytes.
pub(crate) fn is_plain_data(ty: &str) -> bool {
    const WRAPPERS: [&str; 5] = [
        "std::option::Option<",
        "std::ops::Range<",
        "ndarray::Dim<",
        "num_complex::Complex<",
        "num::Complex<",
    ];
    let bare = WRAPPERS
        .iter()
        .fold(ty.to_owned(), |ty, wrapper| ty.replace(wrapper, "<"));
    !bare.contains(['&', '*'])
        && crate::syntax::words(&bare).all(|word| is_number(word) || word.parse::<usize>().is_ok())
}

/// Whether it is a `Vec` or an `ndarray` that owns only such elements.
pub(crate) fn is_plain_array(ty: &str) -> bool {
    let starts = ["std::vec::Vec<", "ndarray::ArrayBase<ndarray::OwnedRepr<"];
    starts
        .iter()
        .any(|start| ty.strip_prefix(start).is_some_and(is_plain_data))
}

/// Whether it borrows nothing and is no slice, behind any one reference.
pub(crate) fn is_owner(ty: &str) -> bool {
    let ty = ty.trim_start_matches("&mut ").trim_start_matches('&');
    !has_lifetimes(ty) && !ty.starts_with('[') && !ty.starts_with("ndarray::ArrayRef<")
}

/// Whether it has elements in a row, behind any references.
pub(crate) fn is_array(ty: &str) -> bool {
    Shape::of(ty).is_some_and(|shape| matches!(shape.core, Core::Elements(_)))
}

/// Whether it is an `ndarray` whose elements move, and are read, when it is first borrowed mutably.
pub(crate) fn is_copied_on_write(ty: &str) -> bool {
    ty.contains("ndarray::OwnedArcRepr<") || ty.contains("ndarray::CowRepr<")
}

/// Whether a value of it may borrow from a variable.
pub(crate) fn has_lifetimes(ty: &str) -> bool {
    let ty = without_anonymous_scopes(ty);
    ty.contains(['&', '\'', '*', '{'])
        || crate::syntax::words(&ty).any(|word| matches!(word, "dyn" | "impl"))
}

/// What a reference points to, or a view's element, and whether that can be changed through it.
pub(crate) fn referent(ty: &str) -> Option<(&str, bool)> {
    const STARTS: [(&str, bool); 6] = [
        ("&mut ", true),
        ("&", false),
        ("ndarray::ArrayBase<ndarray::ViewRepr<&mut ", true),
        ("ndarray::ArrayBase<ndarray::ViewRepr<&", false),
        ("hetacc::ViewMut<'_, ", true),
        ("hetacc::View<'_, ", false),
    ];
    STARTS
        .iter()
        .find_map(|(start, is_mutable)| Some((ty.strip_prefix(start)?, *is_mutable)))
}

/// A type declared in a function has `{closure#0}::` or `<impl Trait for T>::` in its path.
fn without_anonymous_scopes(printed: &str) -> String {
    let mut text = printed.to_owned();
    for (opening, open, close) in [("{closure#", '{', '}'), ("<impl ", '<', '>')] {
        while let Some(start) = text.find(&format!("::{opening}")) {
            let mut depth = 0;
            let closes = |c: char| {
                depth += i32::from(c == open) - i32::from(c == close);
                c == close && depth == 0
            };
            let Some(len) = text[start..].find(closes) else {
                break;
            };
            text.replace_range(start..=start + len, "");
        }
    }
    text
}
