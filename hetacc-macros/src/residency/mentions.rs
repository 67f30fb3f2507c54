//! Tells the guards of each mention that is no link, before it happens.
//!
//! That is done at the start of the mention's unit. A link or a loop inside the unit may outdate it, so it is done again after
//! each of those.

use super::guards::{self, Guard};
use super::links::{Links, Spared};
use super::scalars::Scalars;
use super::survey::{Anchor, Form, Frame, Mention, Tick, Use};
use super::totals::Totals;
use super::{Host, Loop, lenders};
use crate::edits::Edits;
use crate::facts::shape::{self, Core, Shape, Storage};
use crate::facts::{Fact, namesakes};
use crate::outline::Kept;
use crate::syntax::{Code, generated};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use std::collections::HashSet;
use syn::Expr;

/// A statement that tells a guard.
struct Hook {
    tick: Tick,
    code: TokenStream,
    weight: Weight,
}

#[derive(Clone, Copy, PartialEq)]
enum Weight {
    /// It brings no more than a number or a fixed array.
    Light,
    Read,
    Write,
}

/// The numbers that the host may not have yet.
#[derive(Clone, Copy)]
pub(super) struct Pending<'p> {
    pub(super) totals: &'p [Totals],
    pub(super) scalars: &'p Scalars<'p>,
}

struct Teller<'a, 't> {
    host: Host<'a>,
    frame: &'t Frame<'a>,
    links: &'t Links,
}

pub(super) fn tell<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &[Guard<'a, '_>],
    Pending { totals, scalars }: Pending<'_>,
    links: &Links,
    edits: &mut Edits<'a>,
    kept: &mut [Kept],
) {
    let teller = Teller { host, frame, links };
    let mut hooks = Vec::from_iter(frame.units.iter().map(|_| Vec::new()));
    for mention in &frame.mentions {
        let told = &mut hooks[mention.unit];
        for guard in guards
            .iter()
            .filter(|it| it.variable.scope.contains(&mention.tick))
        {
            told.extend(teller.as_lender(guard, mention));
            told.extend(teller.as_owner(guard, mention, edits));
        }
        let finished = totals.iter().filter(|it| {
            it.scope.contains(&mention.tick)
                && host.may_name(mention, |place| {
                    it.places.iter().any(|own| own.overlaps(place))
                })
        });
        told.extend(finished.map(|Totals { name, .. }| Hook {
            tick: mention.tick,
            code: quote_spanned!(mention.span=> #name.finish();),
            weight: Weight::Write,
        }));
        told.extend(scalars.fetches(host, mention).map(|code| Hook {
            tick: mention.tick,
            code,
            weight: Weight::Write,
        }));
    }
    let runtime = host.runtime();
    // A borrow that will write may have been taken already.
    let outdated = |units: &[usize], tick: Tick| {
        joined(
            units
                .iter()
                .flat_map(|&unit| &hooks[unit])
                .filter(|it| it.tick > tick || it.weight == Weight::Write),
        )
    };
    for event in links.outdating.iter().map(|&number| &frame.events[number]) {
        let again = outdated(
            &[&frame.units[event.unit].around[..], &[event.unit]].concat(),
            event.end,
        );
        if let Some(expr) = event.expr().filter(|_| !again.is_empty()) {
            let runtime = runtime.clone();
            edits.enclose(
                expr,
                move |inner| quote!(#runtime::then(#inner, { #again })),
            );
        }
    }
    for placed in &frame.loops {
        let marked = &host.marks.loops[placed.number];
        let (again, conditions) = (
            outdated(&frame.units[placed.unit].around, placed.tick),
            marked.conditions(),
        );
        if !again.is_empty() {
            edits.wrap(
                marked.expr,
                move |inner| quote!(#conditions { #inner #again }),
            );
        }
    }
    for (number, (unit, told)) in frame
        .units
        .iter()
        .zip(&hooks)
        .enumerate()
        .filter(|(_, (_, told))| !told.is_empty())
    {
        let calls = joined(told.iter());
        match (
            unit.anchor,
            frame.loops.iter().find(|placed| placed.unit == number),
        ) {
            // These keep no two loops from being fused, whose header is then read as any value is.
            (_, Some(placed)) if told.iter().all(|it| it.weight == Weight::Light) => {
                kept[placed.number].before = calls
            }
            (Anchor::Statement(statement), _) => edits.lead(statement, calls),
            (Anchor::Expr(expr), _) => edits.precede(expr, calls),
            (Anchor::Turn(source), _) => edits.each_turn(source, calls),
        }
    }
}

fn joined<'h>(hooks: impl Iterator<Item = &'h Hook>) -> TokenStream {
    let mut seen = HashSet::new();
    hooks
        .filter(|it| seen.insert(it.code.to_string()))
        .map(|it| it.code.clone())
        .collect()
}

impl<'a> Teller<'a, '_> {
    /// A loop of the frame's own finds the guards' buffers by their addresses.
    fn is_own(&self, outlined: &Loop<'_>) -> bool {
        self.frame
            .loops
            .iter()
            .any(|placed| placed.number == outlined.number)
    }

    /// For a mention of what the guard's variable may borrow from.
    fn as_lender(&self, guard: &Guard<'a, '_>, mention: &Mention<'a>) -> Option<Hook> {
        let host = self.host;
        let is_number = match &mention.what {
            _ if guard.lenders.is_none()
                || self.links.spared.get(&mention.tick) == Some(&Spared::Size) =>
            {
                return None;
            }
            Use::Loop(number) if self.is_own(&host.loops[*number]) => return None,
            // A raw pointer to a number may lead to all that follow it.
            Use::Place(..)
                if self
                    .frame
                    .mentions
                    .iter()
                    .any(|it| it.unit == mention.unit && matches!(it.what, Use::Unsafe)) =>
            {
                false
            }
            Use::Place(place, form) => {
                let is_number = |form: &Form<'_>| {
                    form.site()
                        .and_then(|site| host.fact(site))
                        .is_some_and(|fact| shape::is_number(&fact.ty))
                };
                // With a `Deref`, `*w` can be a number where `w` is none.
                let is_one = (place.root != super::survey::Root::Unknown
                    || !host.survey.names.contains(place.key.root()))
                    && !namesakes::has_deref(host.facts);
                is_number(form) || is_one && host.survey.mentions().any(|it| matches!(&it.what, Use::Place(other, form) if other == place && is_number(form)))
            }
            _ => false,
        };
        let name = guard.name();
        self.host
            .may_name(mention, |place| {
                lenders::may_lend(host, guard, place, mention.tick)
            })
            .then(|| Hook {
                tick: mention.tick,
                code: quote_spanned!(mention.span=> #name.give_back(#is_number);),
                weight: if is_number {
                    Weight::Light
                } else {
                    Weight::Write
                },
            })
    }

    /// For a mention of the guard's own variable. What an index needs goes straight to `edits`.
    fn as_owner(
        &self,
        guard: &Guard<'a, '_>,
        mention: &Mention<'a>,
        edits: &mut Edits<'a>,
    ) -> Option<Hook> {
        let host = self.host;
        let (span, tick, name) = (mention.span, mention.tick, guard.name());
        let hook = |fields: &[String], method: &str, weight| {
            let (place, method) = (guards::at(&name, fields, span), Ident::new(method, span));
            Some(Hook {
                tick,
                code: quote_spanned!(span=> #place.#method();),
                weight,
            })
        };
        let is_parameter = guard.is_parameter;
        let detach = || {
            Some(Hook {
                tick,
                code: quote_spanned!(span=> #name.detach(#is_parameter);),
                weight: Weight::Write,
            })
        };
        let unknown = |fields: &[String]| match shape::referent(guard.ty) {
            _ if guard.can_be_retargeted(host) => detach(),
            Some((_, false)) => hook(fields, "read", Weight::Read),
            _ => hook(fields, "write", Weight::Write),
        };
        let (place, form) = match &mention.what {
            Use::Place(place, form) if guard.covers(place, tick) => (place, *form),
            Use::Loop(number)
                if self
                    .host
                    .may_name(mention, |place| guard.covers(place, tick)) =>
            {
                let outlined = &host.loops[*number];
                return match &outlined.written {
                    _ if self.is_own(outlined) => None,
                    None if guard.can_be_retargeted(host) => detach(),
                    Some(written)
                        if outlined.places.is_some()
                            && !written.iter().any(|it| it == guard.variable.name()) =>
                    {
                        hook(&[], "read", Weight::Read)
                    }
                    _ => hook(&[], "write", Weight::Write),
                };
            }
            Use::Anything => return unknown(&[]),
            Use::Unsafe if guard.is_pointed_at => return hook(&[], "write", Weight::Write),
            _ => return None,
        };
        let fact = form.site().and_then(|site| host.fact(site));
        // A `Deref` gives a field another name.
        let has_other_name = fact.map_or(
            !host.was_probed() || namesakes::has_deref(host.facts),
            |fact| fact.is_behind_deref,
        );
        let fields = if has_other_name {
            &[]
        } else {
            place.key.fields()
        };
        let is_loops_array = || {
            host.loops
                .iter()
                .flat_map(|it| &it.arrays)
                .any(|it| it.named.place.key == place.key && it.is_slice)
        };
        match (self.links.spared.get(&tick), form, fact) {
            (_, Form::Taken(Some(field)), _)
                if host.fact(field).is_some_and(|fact| !fact.is_moved) =>
            {
                None
            }
            (_, Form::Taken(_), _) if shape::referent(guard.ty).is_some() => None,
            (_, Form::Taken(_), _) => hook(&[], "write", Weight::Write),
            (Some(Spared::Linked | Spared::Size), ..) => None,
            (Some(Spared::Shallow), ..) => hook(fields, "read_shallowly", Weight::Light),
            (_, Form::Length(_), None)
                if host.was_probed()
                    && !namesakes::exist(host.facts)
                    && !has_other_name
                    && is_loops_array() =>
            {
                None
            }
            (_, Form::Borrowed(_), None) => hook(fields, "read", Weight::Read),
            (.., None) => unknown(fields),
            (.., Some(fact))
                if Shape::of(&fact.ty)
                    .is_some_and(|it| matches!(it.core, Core::Elements(Storage::Array)))
                    && !has_other_name
                    && !fact.retargets() =>
            {
                None
            }
            (_, Form::Pattern(_), Some(fact)) if shape::is_number(&fact.ty) => {
                hook(fields, "write", Weight::Write)
            }
            (_, Form::Pattern(_), _) => unknown(fields),
            (_, Form::Indexed(whole), Some(fact))
                if !has_other_name
                    && guard.has(place, tick)
                    && self
                        .tell_by_index(whole, fact, guards::at(&name, fields, span), edits)
                        .is_some() =>
            {
                None
            }
            (.., Some(fact)) if fact.retargets() => detach(),
            (.., Some(fact)) if fact.is_mutated || fact.is_moved => {
                hook(fields, "write", Weight::Write)
            }
            (.., Some(fact)) => hook(
                fields,
                "read",
                if shape::is_number(&fact.ty) {
                    Weight::Light
                } else {
                    Weight::Read
                },
            ),
        }
    }

    /// Whether the function may borrow a field of one of the array's elements mutably. rustc lets it use others meanwhile.
    fn lends_a_field(&self, array: &Expr) -> bool {
        let key = |expr| crate::syntax::place(expr).map(|(_, key)| key);
        let mut assigned = Vec::new();
        self.host.function.block.any_expr(|expr| match expr {
            Expr::Assign(assignment) => {
                assignment.left.each_expr(&mut |part| assigned.push(std::ptr::from_ref(part)));
                false
            }
            Expr::Field(field) if !assigned.contains(&std::ptr::from_ref(expr)) => field.base.any_expr(|part| {
                matches!(part, Expr::Index(it) if key(&it.expr) == key(array) && self.host.fact(&it.expr).is_some_and(|fact| fact.is_mutated))
            }),
            _ => false,
        })
    }

    /// Has the guard told of only the elements that an index names, as that is evaluated.
    fn tell_by_index(
        &self,
        whole: &'a Expr,
        fact: &Fact,
        place: TokenStream,
        edits: &mut Edits<'a>,
    ) -> Option<()> {
        let Expr::Index(syn::ExprIndex {
            expr: array,
            index,
            bracket_token,
            ..
        }) = whole
        else {
            return None;
        };
        let (shape, ty) = (
            Shape::of(&fact.ty)?,
            self.host.value_fact(index)?.ty.as_str(),
        );
        let (span, writes, at) = (
            bracket_token.span.join(),
            fact.is_mutated,
            generated("index", 0),
        );
        let stars = Vec::from_iter(std::iter::repeat_n(quote!(*), shape.pointers));
        let is_built_in =
            ty == "usize" && matches!(shape.core, Core::Elements(Storage::Slice | Storage::Fixed));
        // The hook borrows the whole array, which may be a packed struct's field, or have an element's field borrowed.
        let is_field = crate::syntax::place(array).is_some_and(|(_, key)| !key.fields().is_empty());
        let may_be_packed =
            is_field && shape.pointers == 0 && matches!(shape.core, Core::Elements(Storage::Fixed));
        let told = match shape.core {
            _ if may_be_packed || is_built_in && self.lends_a_field(array) => return None,
            Core::Elements(_) if ty == "usize" => {
                quote_spanned!(span=> #place.element(#at, &#(#stars)* #array, #writes))
            }
            Core::Elements(_) if ty.starts_with("std::ops::Range") => {
                quote_spanned!(span=> #place.range(#at, &#(#stars)* #array, #writes))
            }
            Core::Ndarray if shape::is_plain_data(ty) && !shape::is_copied_on_write(&fact.ty) => {
                quote!({ #place.item((#array).get_ptr(#at), (#array).as_slice(), #writes); #at })
            }
            _ => return None,
        };
        if !writes || is_built_in {
            edits.enclose(index, move |index| quote!((match #index { #at => #told })));
            return Some(());
        }
        // `IndexMut` has borrowed the array by the time that the index is evaluated.
        edits.enclose(whole, move |whole| {
            let mut tokens = Vec::from_iter(whole);
            let Some(TokenTree::Group(brackets)) = tokens.pop() else {
                unreachable!("an index is in brackets")
            };
            let index = brackets.stream();
            let element = quote_spanned!(span=> [#at]);
            quote!((*match (#index) { #at => { let #at = #told; &mut #(#tokens)* #element } }))
        });
        Some(())
    }
}
