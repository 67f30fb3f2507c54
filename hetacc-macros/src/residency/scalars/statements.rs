//! The statements whose arithmetic on floats may go to a device, and how they are written for that.

use crate::edits::Edits;
use crate::facts::shape::{Core, Shape, Storage};
use crate::residency::Host;
use crate::residency::guards::{self, Guard};
use crate::residency::survey::{Anchor, Frame, Root, Tick, Unit};
use crate::syntax::arithmetic::{Assignment, Target, leaves};
use crate::syntax::{self, generated};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{format_ident, quote, quote_spanned};
use std::collections::HashMap;
use std::ptr::from_ref;
use syn::Expr;

/// An assignment whose operands are all floats of one type.
pub(super) struct Statement<'a> {
    assignment: Assignment<'a>,
    float: &'static str,
    pub(super) unit: usize,
    pub(super) target: Operand,
    pub(super) operands: Vec<(&'a Expr, Operand)>,
}

#[derive(Clone)]
pub(super) enum Operand {
    /// With its mention, unless it is declared here.
    Variable(Root, Option<Tick>),
    Element(Element),
    Other,
}

/// `array[index]`, in an array that a device may have.
#[derive(Clone)]
pub(super) struct Element {
    pub(super) tick: Tick,
    /// An `Option` of its place in a guard.
    place: TokenStream,
    /// What a borrow of all elements is of.
    array: TokenStream,
    span: Span,
}

/// What an expression is, with its type if that is known to be a float.
fn operand<'a>(
    host: Host<'a>,
    guards: &[Guard<'a, '_>],
    expr: &Expr,
) -> (Operand, Option<&'static str>) {
    match (expr, host.survey.places.get(&from_ref(expr))) {
        (Expr::Path(_), Some((_, place, tick))) => {
            (Operand::Variable(place.root, Some(*tick)), host.float(expr))
        }
        (Expr::Index(indexed), _)
            if let Some((element, float)) = element(host, guards, indexed) =>
        {
            (Operand::Element(element), Some(float))
        }
        _ => (Operand::Other, host.float(expr)),
    }
}

fn element<'a>(
    host: Host<'a>,
    guards: &[Guard<'a, '_>],
    indexed: &syn::ExprIndex,
) -> Option<(Element, &'static str)> {
    let array = &indexed.expr;
    let (site, place, tick) = host.survey.places.get(&from_ref(syntax::peel(array)))?;
    let shape = Shape::of(&host.fact(site).filter(|fact| !fact.is_behind_deref)?.ty)?;
    (host.value_fact(&indexed.index)?.ty == "usize").then_some(())?;
    let span = indexed.bracket_token.span.join();
    let place = match (
        &Vec::from_iter(guards.iter().filter(|it| it.covers(place, *tick)))[..],
        &shape.core,
    ) {
        ([], Core::Elements(Storage::Array)) => quote!(None),
        ([guard], Core::Elements(storage))
            if guard.has(place, *tick) && *storage != Storage::Pinned =>
        {
            let place = guards::at(&guard.name(), place.key.fields(), span);
            quote!(Some(#place))
        }
        _ => return None,
    };
    let stars = std::iter::repeat_n(quote!(*), shape.pointers);
    let element = Element {
        tick: *tick,
        place: quote!(::core::option::Option::#place),
        array: quote!(#(#stars)* #array),
        span,
    };
    Some((element, shape.float_element()?))
}

/// `floats` has the types of the variables that may be on a device.
pub(super) fn find<'a>(
    host: Host<'a>,
    frame: &Frame<'a>,
    guards: &[Guard<'a, '_>],
    floats: &HashMap<Root, &'static str>,
) -> Vec<Statement<'a>> {
    let statement = |(number, unit): (usize, &Unit<'a>)| {
        let Anchor::Statement(statement) = unit.anchor else {
            return None;
        };
        let assignment = Assignment::of(statement)?;
        let (target, float) = match assignment.target {
            Target::Declared(binding) => (
                Operand::Variable(Root::Binding(binding), None),
                floats.get(&Root::Binding(binding)).copied(),
            ),
            Target::Place(place, _) => operand(host, guards, place),
        };
        let float =
            float.filter(|_| !matches!(target, Operand::Other) && unit.around.is_empty())?;
        let is_alone = |leaf: &Expr| {
            assignment.operator.is_none() && std::ptr::eq(syntax::peel(assignment.value), leaf)
        };
        let typed = leaves(assignment.value).into_iter().map(|leaf| {
            let (operand, ty) = operand(host, guards, leaf);
            (ty == Some(float) || matches!(leaf, Expr::Lit(_)) || is_alone(leaf))
                .then_some((leaf, operand))
        });
        let operands = typed.collect::<Option<_>>()?;
        Some(Statement {
            assignment,
            float,
            unit: number,
            target,
            operands,
        })
    };
    frame
        .units
        .iter()
        .enumerate()
        .filter_map(statement)
        .collect()
}

/// The tokens before an expression's last brackets or parentheses, and those inside them.
fn split_last(tokens: TokenStream) -> (TokenStream, TokenStream) {
    let mut tokens = Vec::from_iter(tokens);
    let Some(TokenTree::Group(last)) = tokens.pop() else {
        unreachable!("it ends in a group")
    };
    (tokens.into_iter().collect(), last.stream())
}

impl Element {
    /// `written` is the array as the user has spelt it.
    fn load(&self, scalar: &TokenStream, written: &TokenStream) -> TokenStream {
        let Element {
            place, array, span, ..
        } = self;
        let at = generated("index", 0);
        let index = quote_spanned!(*span=> [#at]);
        quote!(match #scalar::load(#place, &#array, #at) {
            ::core::option::Option::Some(#at) => #at,
            ::core::option::Option::None => #scalar::known(#written #index),
        })
    }

    fn store(&self, written: &TokenStream, value: &Ident) -> TokenStream {
        let Element {
            place, array, span, ..
        } = self;
        let at = generated("index", 0);
        let index = quote_spanned!(*span=> [#at]);
        quote!(if let ::core::option::Option::Some(#value) = #value.store(#place, &mut #array, #at) { #written #index = #value; })
    }
}

/// The type that stands for a float.
pub(super) fn scalar(host: Host<'_>, float: &str) -> TokenStream {
    let runtime = host.runtime();
    let float = format_ident!("{float}");
    quote!(#runtime::Scalar::<::core::primitive::#float>)
}

impl Statement<'_> {
    /// `beside` gives what stands beside a variable that may be on a device.
    pub(super) fn write(
        &self,
        host: Host<'_>,
        beside: impl Fn(Root) -> Option<Ident>,
        edits: &mut Edits<'_>,
    ) {
        let scalar = scalar(host, self.float);
        let at = generated("index", 0);
        for (leaf, operand) in self.operands.iter().cloned() {
            let (scalar, at) = (scalar.clone(), at.clone());
            match operand {
                Operand::Variable(root, _) if let Some(beside) = beside(root) => {
                    edits.wrap(leaf, move |name| quote!(#scalar::of(&#beside, #name)))
                }
                Operand::Element(element) => edits.wrap(leaf, move |indexed| {
                    let (array, index) = split_last(indexed);
                    let load = element.load(&scalar, &array);
                    quote!(::core::convert::identity(match (#index) { #at => #load }))
                }),
                _ => edits.wrap(leaf, move |value| quote!(#scalar::known(#value))),
            }
        }
        let Assignment {
            target,
            operator,
            value,
        } = &self.assignment;
        let beside = match self.target {
            Operand::Variable(root, _) => beside(root),
            _ => None,
        };
        let &Target::Place(place, whole) = target else {
            return edits.wrap(value, move |value| quote!((#value).assign(&#beside)));
        };
        // The value is evaluated first, as it is for floats.
        let (new, operator, operand) =
            (generated("value", 0), operator.clone(), self.target.clone());
        let place = quote!(#place);
        edits.wrap(value, |value| quote!((#value)));
        edits.enclose(whole, move |assignment| {
            let (before, value) = split_last(assignment);
            let update = |old: TokenStream| {
                operator
                    .as_ref()
                    .map(|operator| quote!(let #new = (#old) #operator #new;))
            };
            let Operand::Element(element) = &operand else {
                let update = update(quote!(#scalar::of(&#beside, #place)));
                return quote!({ let #new = #value; #update #place = #new.assign(&#beside); });
            };
            let tokens = Vec::from_iter(before);
            let target = tokens[..tokens.len() - 1 - usize::from(operator.is_some())]
                .iter()
                .cloned()
                .collect();
            let (array, index) = split_last(target);
            let update = update(element.load(&scalar, &array));
            let store = element.store(&array, &new);
            quote!({ let #new = #value; let #at = #index; #update #store })
        });
    }
}
