//! The expressions that borrow a guarded place, or some of its elements, and read nothing.

use super::{Guarded, Header, Linker};
use crate::facts::shape::{self, Core, Shape, Storage};
use crate::outline::hoisted;
use crate::residency::callees::{Known, known};
use crate::syntax::peel;
use syn::Expr;

/// The field that has an image's elements. It is private, so that under another name they would only be shared less.
const IMAGE_DATA: &str = "data";

#[derive(Clone, Copy)]
pub(super) struct Borrow<'a> {
    pub(super) of: Guarded<'a>,
    /// Whether it has only elements, and not what owns them.
    pub(super) is_view: bool,
}

/// A borrow through which the place cannot be pointed elsewhere.
pub(super) fn borrow<'a>(linker: &Linker<'a, '_, '_>, expr: &'a Expr) -> Option<Borrow<'a>> {
    any_borrow(linker, expr, false).filter(|it| !it.of.fact.retargets())
}

/// `is_receiver` says that rustc may add the `&`.
pub(super) fn any_borrow<'a>(
    linker: &Linker<'a, '_, '_>,
    expr: &'a Expr,
    is_receiver: bool,
) -> Option<Borrow<'a>> {
    let borrow = match peel(expr) {
        Expr::Reference(reference) => {
            return any_borrow(linker, &reference.expr, true)
                .filter(|_| !matches!(peel(&reference.expr), Expr::Reference(_)));
        }
        Expr::Index(index) if is_receiver => {
            let of = linker
                .guarded(&index.expr)
                .filter(|it| shape::is_array(&it.fact.ty))?;
            linker
                .host
                .value_fact(&index.index)
                .filter(|it| it.ty.starts_with("std::ops::Range"))?;
            Borrow { of, is_view: true }
        }
        call @ Expr::MethodCall(syn::ExprMethodCall { receiver, .. }) => {
            match known(linker.host, call)? {
                Known::View => Borrow {
                    is_view: true,
                    ..any_borrow(linker, receiver, true)?
                },
                Known::Unwrap if known(linker.host, peel(receiver)) == Some(Known::View) => {
                    any_borrow(linker, receiver, false)?
                }
                _ => return None,
            }
        }
        place => {
            let of = linker.guarded(place)?;
            let is_borrow = shape::referent(&of.fact.ty).is_some();
            (is_borrow || is_receiver && !of.fact.is_moved && !of.fact.is_copied)
                .then_some(Borrow { of, is_view: false })?
        }
    };
    // A slice would not show that its elements move with the value around them. An `Array` needs no guard.
    let ty = &borrow.of.fact.ty;
    let is_unfit = Shape::of(ty)
        .is_some_and(|it| matches!(it.core, Core::Elements(Storage::Fixed | Storage::Array)));
    (!is_unfit && !shape::is_number(ty) && !shape::is_copied_on_write(ty)).then_some(borrow)
}

/// Gives a loop the views that the host makes for its header.
pub(super) fn header<'a>(linker: &mut Linker<'a, '_, '_>, number: usize) {
    let outlined = &linker.host.loops[number];
    let parts = hoisted(
        &outlined.marked.source.expr,
        &linker.host.function.chains.producers,
    );
    for (position, part) in parts.iter().enumerate().filter(|_| !outlined.is_refused) {
        let (borrow, field) = match peel(part.expr) {
            call @ Expr::MethodCall(pixels) if known(linker.host, call) == Some(Known::Pixels) => {
                // Any other container is behind a `Deref` of its own.
                let image = any_borrow(linker, &pixels.receiver, true)
                    .filter(|it| it.of.fact.ty.contains(", std::vec::Vec<"));
                (image, Some(IMAGE_DATA.to_owned()))
            }
            other => (borrow(linker, other), None),
        };
        if let Some(Borrow { of, is_view }) = borrow {
            linker.link(of);
            linker.group.is_for_loops = true;
            linker
                .links
                .headers
                .entry(number)
                .or_default()
                .push(Header {
                    name: format!("header{position}"),
                    guard: of.guard,
                    is_view: is_view || field.is_some(),
                    path: of.place.key.fields().iter().cloned().chain(field).collect(),
                });
        }
    }
}
