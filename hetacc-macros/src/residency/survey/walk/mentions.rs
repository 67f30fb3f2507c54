//! Notes the uses of places in each frame that they concern.

use super::{Open, Walker};
use crate::residency::macros::places_in;
use crate::residency::survey::{Form, Mention, Place, Root, Tick, Use};
use crate::syntax;
use crate::syntax::arithmetic::{Assignment, leaves};
use proc_macro2::Span;
use std::ptr::from_ref;
use syn::Expr;
use syn::spanned::Spanned;

/// A closure may run at any time while it lives, so to the frames around it a mention in it is
/// one of the whole place, where the closure is made.
pub(super) fn mention<'f>(walker: &mut Walker<'_, 'f>, span: Span, what: Use<'f>) -> Tick {
    let tick = walker.next();
    let innermost = walker.open.len() - 1;
    for depth in 0..=innermost {
        let taken = taken(walker, depth, &what);
        let what = match what.clone() {
            what if depth == innermost && !walker.is_hoisted => what,
            Use::Place(place, form @ Form::Indexed(_)) => {
                Use::Place(place, Form::Whole(form.site()))
            }
            // The probe may not have seen that this goes through a `Deref`.
            Use::Place(place, Form::Whole(None)) if depth != innermost => Use::Place(
                Place {
                    key: place.key.variable(),
                    ..place
                },
                Form::Whole(None),
            ),
            what => what,
        };
        let Open { frame, unit, .. } = &mut walker.open[depth];
        for what in [what].into_iter().chain(taken) {
            frame.mentions.extend(unit.map(|unit| Mention {
                tick,
                unit,
                span,
                what,
            }));
        }
    }
    tick
}

/// What the closures inside the frame at `depth` may capture by value for this mention.
fn taken<'f>(walker: &Walker<'_, 'f>, depth: usize, what: &Use<'f>) -> Option<Use<'f>> {
    let Use::Place(Place { root, key }, form) = what else {
        return None;
    };
    let mut inner = walker.open[depth + 1..].iter().map(|open| &open.frame);
    let is_in_closure = walker.open.last()?.frame.body != walker.open[depth].frame.body;
    let field = match *form {
        _ if walker.references.contains(root) => return None,
        _ if inner.any(|frame| frame.moves) => None,
        Form::Whole(site) if is_in_closure && !key.fields().is_empty() => site,
        Form::Pattern(_) if is_in_closure && !key.fields().is_empty() => None,
        _ => return None,
    };
    let root = *root;
    let key = key.variable();
    Some(Use::Place(Place { root, key }, Form::Taken(field)))
}

/// Tells the frames around a `move` closure of the variables that a marked loop in it names.
pub(super) fn take_for_loop<'f>(walker: &mut Walker<'_, 'f>, source: &'f Expr) {
    if !walker.open.iter().any(|open| open.frame.moves) {
        return;
    }
    // Macros' arguments count too, so this goes by the names alone.
    let places = Vec::from_iter(places_in(source).into_iter().map(|(_, key, _)| Place {
        root: Root::Unknown,
        key: key.variable(),
    }));
    for (depth, place) in
        (0..walker.open.len()).flat_map(|depth| places.iter().map(move |place| (depth, place)))
    {
        let taken = taken(walker, depth, &Use::Place(place.clone(), Form::Whole(None)));
        let tick = walker.next();
        let span = source.span();
        let Open { frame, unit, .. } = &mut walker.open[depth];
        (frame.mentions).extend(unit.zip(taken).map(|(unit, what)| Mention {
            tick,
            unit,
            span,
            what,
        }));
    }
}

pub(super) fn number<'f>(walker: &mut Walker<'_, 'f>, expr: &Expr) {
    let number = walker.survey.numbers.len();
    walker.survey.numbers.entry(expr).or_insert(number);
}

/// Has the probe asked for the types in a statement's arithmetic.
pub(super) fn operands<'f>(walker: &mut Walker<'_, 'f>, statement: &'f syn::Stmt) {
    let Some(Assignment {
        operator, value, ..
    }) = Assignment::of(statement)
    else {
        return;
    };
    // A value on its own has its target's type, to which it may be coerced.
    let is_alone = |leaf: &Expr| operator.is_none() && std::ptr::eq(syntax::peel(value), leaf);
    for leaf in leaves(value) {
        let is_asked = matches!(
            leaf,
            Expr::Call(_) | Expr::MethodCall(_) | Expr::Index(_) | Expr::Field(_) | Expr::Path(_)
        );
        if is_asked && !is_alone(leaf) && place(walker, leaf).is_none() {
            number(walker, leaf);
            walker.survey.operands.push(leaf);
        }
    }
}

pub(super) fn place<'f>(walker: &Walker<'_, 'f>, expr: &Expr) -> Option<Place> {
    let (variable, key) = syntax::place(expr)?;
    let root = walker
        .roots
        .get(&from_ref(variable))
        .copied()
        .unwrap_or(Root::Unknown);
    let name = key.root();
    let is_item = matches!(name, "None" | "Self")
        || walker.is_function
            && name.starts_with(char::is_uppercase)
            && !walker.survey.names.contains(name);
    (!is_item).then_some(Place { root, key })
}

/// False, with nothing done, if the expression is no place.
pub(super) fn use_place<'f>(walker: &mut Walker<'_, 'f>, expr: &'f Expr, form: Form<'f>) -> bool {
    let Some(place) = place(walker, expr) else {
        return false;
    };
    form.site()
        .into_iter()
        .for_each(|site| number(walker, site));
    let tick = mention(walker, expr.span(), Use::Place(place.clone(), form));
    walker.survey.places.extend(
        form.site()
            .map(|site| (from_ref(syntax::peel(expr)), (site, place, tick))),
    );
    true
}

pub(super) fn tokens<'f>(
    walker: &mut Walker<'_, 'f>,
    places: Vec<(proc_macro2::Ident, syntax::Key, bool)>,
) {
    for (name, key, is_length) in places {
        let form = if is_length {
            Form::Length(None)
        } else {
            Form::Whole(None)
        };
        mention(
            walker,
            name.span(),
            Use::Place(
                Place {
                    root: Root::Unknown,
                    key,
                },
                form,
            ),
        );
    }
}
