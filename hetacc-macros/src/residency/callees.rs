//! The libraries' functions whose use of their arguments is known, by what a call resolves to.

use super::Host;
use crate::facts::shape::is_plain_data;
use crate::syntax::text;
use syn::Expr;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    /// It reads no element of its receiver, and gives nothing that leads to one.
    Size,
    /// It gives a borrow of some of its receiver's elements, and reads none.
    View,
    /// It gives an iterator over an image's pixels, and reads none.
    Pixels,
    Drop,
    Swap,
    /// `mem::take` or `mem::replace`.
    Replace,
    /// It makes an array whose elements are all alike.
    Uniform,
    /// It makes a `Vec` with the bytes of its receiver's elements.
    Clone,
    Boxed,
    /// It puts its argument into an `Ok` or a `Some`.
    Wrap,
    Unwrap,
    /// It is a tuple struct's constructor.
    Tuple,
}

const SIZES: [&str; 12] = [
    "len",
    "is_empty",
    "capacity",
    "nrows",
    "ncols",
    "dim",
    "raw_dim",
    "shape",
    "len_of",
    "ndim",
    "strides",
    "is_square",
];
const VIEWS: [&str; 12] = [
    "as_slice",
    "as_mut_slice",
    "as_slice_mut",
    "view",
    "view_mut",
    "slice",
    "slice_mut",
    "row",
    "row_mut",
    "index_axis",
    "index_axis_mut",
    "t",
];
const PIXELS: [&str; 6] = [
    "pixels",
    "pixels_mut",
    "enumerate_pixels",
    "enumerate_pixels_mut",
    "rows",
    "rows_mut",
];
const UNIFORM: [&str; 3] = ["from_elem", "zeros", "ones"];
const OTHERS: [&str; 10] = [
    "drop", "swap", "take", "replace", "clone", "to_vec", "to_owned", "new", "unwrap", "expect",
];

fn name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::MethodCall(call) => Some(call.method.to_string()),
        Expr::Call(syn::ExprCall { func, .. }) if let Expr::Path(path) = &**func => {
            Some(path.path.segments.last()?.ident.to_string())
        }
        Expr::Macro(call) => text(&call.mac.path)
            .ends_with("vec")
            .then(|| UNIFORM[0].to_owned()),
        _ => None,
    }
}

/// Whether it is spelt as one of them is.
pub(super) fn may_be_known(expr: &Expr) -> bool {
    let lists = [&SIZES[..], &VIEWS, &PIXELS, &UNIFORM, &OTHERS];
    name(expr).is_some_and(|name| {
        name.starts_with(char::is_uppercase) || lists.concat().contains(&&*name)
    })
}

pub(super) fn known(host: Host<'_>, expr: &Expr) -> Option<Known> {
    let fact = host.value_fact(expr)?;
    let result = fact.ty.as_str();
    if fact.is_constructed {
        let name = name(expr)?;
        let ty = result.split('<').next()?;
        return match (ty, &*name) {
            ("std::result::Result" | "core::result::Result", "Ok")
            | ("std::option::Option" | "core::option::Option", "Some") => Some(Known::Wrap),
            _ => (name == "Self" || ty.rsplit("::").next() == Some(&name)).then_some(Known::Tuple),
        };
    }
    let callee = fact.callee.as_ref()?;
    let (home, module) = callee.owner.split_once("::")?;
    let method = callee.method.as_str();
    let elements = result
        .strip_prefix("std::vec::Vec<")
        .and_then(|rest| rest.strip_suffix('>'));
    // A range is not `Copy`.
    let has_plain_elements = elements.is_some_and(|it| is_plain_data(it) && !it.contains("Range"));
    Some(match (home, module) {
        ("std" | "core" | "alloc", _) => match (module, method) {
            ("vec::Vec" | "slice", _) if SIZES.contains(&method) => Known::Size,
            ("vec::Vec", _) if VIEWS.contains(&method) => Known::View,
            ("mem", "drop") => Known::Drop,
            ("mem", "swap") => Known::Swap,
            ("mem", "take" | "replace") => Known::Replace,
            ("vec", "from_elem") if has_plain_elements => Known::Uniform,
            ("slice", "to_vec") if has_plain_elements => Known::Clone,
            ("clone::Clone", "clone") | ("borrow::ToOwned", "to_owned")
                if has_plain_elements
                    && (callee.implementer == result || callee.implementer.starts_with('[')) =>
            {
                Known::Clone
            }
            ("boxed::Box", "new") => Known::Boxed,
            ("option::Option" | "result::Result", "unwrap" | "expect") => Known::Unwrap,
            _ => return None,
        },
        ("hetacc" | "hetacc_runtime" | "ndarray", _) if SIZES.contains(&method) => Known::Size,
        ("image", "ImageBuffer") if PIXELS.contains(&method) => Known::Pixels,
        ("ndarray", _) if VIEWS.contains(&method) => Known::View,
        ("ndarray", _)
            if UNIFORM.contains(&method)
                && is_plain_data(result.split_once("OwnedRepr<")?.1.split('>').next()?) =>
        {
            Known::Uniform
        }
        _ => return None,
    })
}
