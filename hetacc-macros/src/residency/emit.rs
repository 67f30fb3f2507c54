//! The statements that keep guards informed, and that enter regions.

use super::Host;
use super::actions::{self, Action};
use super::guards::{self, Guard};
use super::survey::{Anchor, Frame, Use};
use crate::clauses::Direction;
use crate::edits::Edits;
use crate::facts::Subject;
use crate::facts::shape::{Core, Shape, Storage};
use crate::outline::Kept;
use crate::syntax::generated;
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;

/// `count` is the number of guards in earlier frames.
pub(super) fn emit<'a>(
    host: Host<'a>,
    frame: &'a Frame<'a>,
    guards: &[Guard<'a>],
    library: &TokenStream,
    count: usize,
    edits: &mut Edits<'a>,
    kept: &mut [Kept],
) {
    let name = |guard: usize| generated("hold", count + guard);
    let mut entries = Vec::new();
    for (number, guard) in guards.iter().enumerate() {
        edits.before(guard.statement, definition(guard, &name(number), library));
        let is_watched = guard.array.is_some() && !guard.is_array();
        for placed in frame
            .loops
            .iter()
            .filter(|placed| is_watched && guards::scope(host, guard).contains(&placed.tick))
        {
            kept[placed.number].guards.insert(name(number), None);
        }
        for &(placed, array) in &guard.users {
            match &guard.array {
                Some(guarded_array) if guarded_array.storage == Storage::Array => {}
                Some(_) => {
                    let slice = guards::slice(host, &host.loops[placed.number], array)
                        .expect("it has a guard");
                    kept[placed.number].guards.insert(
                        name(number),
                        Some((slice, is_last(host, frame, guards, number, placed))),
                    );
                }
                None => kept[placed.number].later = Some(name(number)),
            }
        }
        for declaration in actions::declarations(host, guard) {
            let entry = entry(guard, &name(number), declaration.is_scratch, library);
            match declaration
                .expr
                .filter(|_| declaration.ticks.start > guards::scope(host, guard).start)
            {
                Some(expr) => entries.push((expr, entry)),
                None => edits.before(guard.statement, entry),
            }
        }
    }
    // What the host uses on the way into a region comes before what that declares.
    entries
        .into_iter()
        .for_each(|(expr, entry)| edits.precede(expr, entry));
    let mut told = BTreeMap::<_, BTreeMap<_, _>>::new();
    for mention in &frame.mentions {
        if let (Use::Swap(function, _), Some(swap)) =
            (&mention.what, guards::swap(host, guards, mention))
        {
            let pairs = swap.pairs.iter().map(|pair| pair.map(name));
            let swaps: TokenStream = pairs
                .map(|[one, other]| quote!(#one.swap(&#other);))
                .collect();
            edits.wrap(function, move |function| quote!(({ #swaps #function })));
        }
        for (number, guard) in guards.iter().enumerate() {
            let variable = name(number);
            let span = mention.span;
            let method = match actions::action(host, frame, guards, number, mention) {
                None => continue,
                Some(_) if guard.array.is_none() => "finish",
                Some(Action::Number) => "number",
                Some(Action::Read) => "read",
                Some(Action::Move) => "read_or_move",
                Some(Action::Write) => "write",
                Some(Action::Index {
                    index,
                    is_range,
                    writes,
                }) => {
                    let method = Ident::new(if is_range { "range" } else { "element" }, span);
                    edits.wrap(
                        index,
                        move |index| quote_spanned!(span=> #variable.#method(#index, #writes)),
                    );
                    continue;
                }
            };
            let call = Ident::new(method, span);
            told.entry(mention.unit)
                .or_default()
                .entry((number, method))
                .or_insert(quote_spanned!(span=> #variable.#call();));
        }
    }
    for (unit, calls) in told {
        let calls = calls.into_values().collect();
        match frame.units[unit].anchor {
            Anchor::Statement(statement) => edits.lead(statement, calls),
            Anchor::Expr(expr) => edits.precede(expr, calls),
            Anchor::Turn(source) => edits.each_turn(source, calls),
        }
    }
    if !guards.is_empty() {
        (host.survey.formats.iter()).for_each(|(call, parsed)| edits.open(call, parsed));
    }
}

fn definition(guard: &Guard<'_>, name: &Ident, library: &TokenStream) -> TokenStream {
    let end = guard.block.brace_token.span.close();
    let value = match &guard.array {
        Some(array) if array.storage == Storage::Array => return TokenStream::new(),
        Some(array) => {
            let is_local = array.is_local;
            quote_spanned!(end=> __hetacc::ResidencyGuard::new(#is_local))
        }
        None => quote!(<__hetacc::DeferredTotals as ::core::default::Default>::default()),
    };
    quote!(let #name = { use #library::__generated as __hetacc; #value };)
}

/// Whether what this loop writes is certain to come to the host before another loop uses it, so that
/// it may as well do so while the loop runs.
fn is_last<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &[Guard<'a>],
    guard_number: usize,
    placed: &super::survey::Placed<'_>,
) -> bool {
    let guard = &guards[guard_number];
    let is_certain = |unit: usize| {
        let mut around = placed.steps.iter().flat_map(|step| &step.block.stmts);
        matches!(frame.units[unit].anchor, Anchor::Statement(statement)
                if around.any(|other| std::ptr::eq(other, statement)))
    };
    let mut later = frame
        .mentions
        .iter()
        .filter(|mention| mention.tick > placed.tick && is_certain(mention.unit));
    let is_wanted = guard.array.as_ref().is_some_and(|array| !array.is_local)
        || later.any(|mention| {
            matches!(
                actions::action(host, frame, guards, guard_number, mention),
                Some(Action::Read | Action::Move | Action::Write)
            )
        });
    is_wanted
        && guard
            .users
            .last()
            .is_some_and(|(last, _)| last.tick == placed.tick)
        && !guard.repeats(placed)
        && !guard.is_swapped
        && !actions::declarations(host, guard)
            .iter()
            .any(|declaration| declaration.is_scratch)
}

/// Whether the region's host code borrows the place mutably, which shows that it can be.
fn is_lent_mutably<'a>(host: Host<'a>, region: usize, key: &crate::syntax::Key) -> bool {
    let ticks = host.survey.regions.get(&region);
    let mentions = host.survey.frames.iter().flat_map(|frame| &frame.mentions);
    let mut inside =
        mentions.filter(|mention| ticks.is_none_or(|ticks| ticks.contains(&mention.tick)));
    inside.any(|mention| match &mention.what {
        Use::Place(place, form) if place.key.holds(key) => form
            .site()
            .and_then(|site| host.fact(site))
            .is_some_and(|fact| fact.is_mutated),
        _ => false,
    })
}

/// Chooses each region's device, and declares the `Array`s that only its callees use.
pub(super) fn emit_regions<'a>(host: Host<'a>, library: &TokenStream, edits: &mut Edits<'a>) {
    for (number, region) in host.marks.regions.iter().enumerate() {
        let clauses = &region.clauses;
        let mut entry = TokenStream::new();
        if clauses.chooses_device() {
            let ending = generated("chosen", 0);
            let (is_wanted, device) = clauses.device_values(library);
            entry.extend(
                quote!(let #ending = #library::__generated::Chosen::new(#is_wanted, #device);),
            );
        }
        for (position, (direction, variable)) in clauses.data.iter().enumerate() {
            let fact = host.facts.get(&Subject::Declared(number, position).name(0));
            if let Some(shape) = fact.and_then(|fact| Shape::of(&fact.ty))
                && matches!(
                    shape.core,
                    Core::Elements(Storage::Array | Storage::View { .. })
                )
                && *direction != Direction::Present
            {
                let stars = std::iter::repeat_n(quote!(*), shape.pointers);
                let tokens = &variable.tokens;
                let runtime = quote!(#library::__generated);
                let is_shared =
                    matches!(
                        shape.whole,
                        syn::Type::Reference(syn::TypeReference {
                            mutability: None,
                            ..
                        })
                    ) || matches!(shape.core, Core::Elements(Storage::View { mutable: false }));
                let borrowed = match *direction == Direction::Create
                    && !is_shared
                    && is_lent_mutably(host, number, &variable.key)
                {
                    true => quote!(write(&mut #(#stars)* #tokens)),
                    false => quote!(read(&#(#stars)* #tokens)),
                };
                entry.extend(quote!(#runtime::Declared::#borrowed.enter();));
            }
        }
        match region.expr {
            Some(expr) if !entry.is_empty() => edits.precede(expr, entry),
            _ => edits.first.extend(entry),
        }
    }
}

/// Carries a data clause out. A guard ends a `create` with the block that this is put in.
fn entry(guard: &Guard<'_>, name: &Ident, is_scratch: bool, library: &TokenStream) -> TokenStream {
    let array = guard.array.as_ref().expect("only arrays are declared");
    let tokens = &array.tokens;
    let runtime = quote!(#library::__generated);
    let borrowed = match is_scratch {
        true => quote!(#runtime::Declared::write(&mut #tokens)),
        false => quote!(#runtime::Declared::read(&#tokens)),
    };
    if array.storage == Storage::Array {
        return quote!(#borrowed.enter(););
    }
    let guarded = generated("held", 0);
    let ending = generated("scratch", 0);
    let ending = is_scratch.then(|| quote!(let #ending = #name.scratch();));
    // SAFETY of the generated code: the guard is told of each mention in its scope.
    quote!({ let #guarded = #borrowed; unsafe { #guarded.guarded(&#name) }.enter(); } #ending)
}
