//! What a loop takes from outside, and how a kernel gets it back in the type that the body expects.

use super::shape::{Core, Shape, Storage};
use super::terms::{Int, TermId};
use super::{Context, Reader};
use crate::probe::callee::Callee;
use crate::probe::reach::Reach;
use crate::probe::{Fact, Subject};
use crate::syntax::{self, Key, generated};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::{Expr, Type};

#[derive(Default)]
pub(crate) struct Captures {
    /// Each type that generated code needs, with a pointer to a place of the host's that has it.
    pub(crate) witnesses: Vec<(TokenStream, Type)>,
    pub(crate) values: Vec<Value>,
    pub(crate) arrays: Vec<Array>,
    /// The places that the body uses as a whole.
    pub(crate) rebuilt: Vec<Rebuilt>,
    /// The variables that macros see by name, each with what it stands for.
    pub(crate) named: Vec<(Ident, TokenStream)>,
}

pub(crate) struct Value {
    pub(crate) host: TokenStream,
    pub(crate) witness: usize,
    /// The place that it is a copy of. A length is of none, since no loop can change it.
    pub(crate) key: Option<Key>,
}

pub(crate) struct Array {
    pub(crate) key: Key,
    pub(crate) host: TokenStream,
    /// `None` for an `ndarray` array.
    pub(crate) storage: Option<Storage>,
    /// The witness of its elements.
    pub(crate) element: usize,
    /// For an `ndarray` array, the value that holds its shape, and the number of its axes.
    pub(crate) shape: Option<(usize, usize)>,
    pub(crate) len: TermId,
    pub(crate) is_written: bool,
}

/// A place of the type that `witness` stands for: `pointers` references to `stand`.
#[derive(Clone, PartialEq)]
pub(crate) struct Rebuilt {
    pub(crate) stand: Stand,
    pub(crate) pointers: usize,
    pub(crate) witness: usize,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Stand {
    Value(usize),
    Slice(usize),
    Fixed(usize),
    /// An array with the witness of the container that holds it.
    Container(usize, usize),
    /// A container with only a length: the value that holds that, and the container's witness.
    Length(usize, usize),
    /// A struct with only the fields that helpers use. Each has the witness of its place.
    Shell {
        witness: usize,
        fields: Vec<(String, Rebuilt)>,
    },
}

/// A place from before the loop.
#[derive(Clone)]
pub(super) struct Outer<'a> {
    pub(super) key: Key,
    pub(super) tokens: TokenStream,
    pub(super) fact: &'a Fact,
    /// The number of the expression that it starts at, and the fields that helpers add to that.
    pub(super) origin: (usize, Vec<String>),
}

impl<'a> Outer<'a> {
    /// `None` also in code that `cfg` removes.
    pub(super) fn of(cx: Context<'a>, expr: &Expr) -> Option<Outer<'a>> {
        let key = cx.body.outer_place(expr)?;
        let origin = (cx.body.tree.number(expr), Vec::new());
        Some(Outer {
            key,
            tokens: expr.to_token_stream(),
            fact: cx.place_fact(expr)?,
            origin,
        })
    }

    pub(super) fn field(&self, cx: Context<'a>, name: &str) -> Option<Outer<'a>> {
        let name = [name.to_owned()];
        let fields = [&self.origin.1[..], &name].concat();
        Some(Outer {
            key: self.key.field(&name[0]),
            tokens: syntax::with_fields(self.tokens.clone(), &name),
            fact: cx.fact(Subject::Place(self.origin.0, &fields))?,
            origin: (self.origin.0, fields),
        })
    }

    pub(super) fn shape(&self) -> Option<Shape> {
        Shape::of(&self.fact.ty)
    }

    /// The place behind its references.
    pub(super) fn inner(&self, shape: &Shape) -> TokenStream {
        let tokens = &self.tokens;
        let place = if tokens.to_string().starts_with('*') {
            quote!((#tokens))
        } else {
            quote!(#tokens)
        };
        (0..shape.pointers).fold(place, |place, _| quote!((*#place)))
    }

    pub(super) fn address(&self, place: TokenStream) -> TokenStream {
        syntax::address(place, !self.key.fields().is_empty())
    }
}

impl Captures {
    pub(super) fn witness(&mut self, pointer: TokenStream, ty: &Type) -> usize {
        let text = pointer.to_string();
        let known = self
            .witnesses
            .iter()
            .position(|(known, _)| known.to_string() == text);
        known.unwrap_or_else(|| {
            self.witnesses.push((pointer, ty.clone()));
            self.witnesses.len() - 1
        })
    }

    pub(super) fn value(
        &mut self,
        host: TokenStream,
        pointer: TokenStream,
        ty: &Type,
        key: Option<Key>,
    ) -> usize {
        let witness = self.witness(pointer, ty);
        self.values
            .iter()
            .position(|value| value.witness == witness)
            .unwrap_or_else(|| {
                self.values.push(Value { host, witness, key });
                self.values.len() - 1
            })
    }

    /// A value that the host computes, such as a length.
    pub(super) fn computed(&mut self, host: TokenStream, ty: &Type) -> usize {
        self.value(host.clone(), quote!(&#host), ty, None)
    }
}

impl<'a> Reader<'a> {
    pub(super) fn is_generic(&self, ty: &str) -> bool {
        syntax::words(ty)
            .any(|word| word == "impl" || word == "Self" || self.cx.generics.contains(word))
    }

    /// For a generic type, the device compiler looks for pointers in each instance.
    pub(super) fn crosses(&self, fact: &Fact) -> bool {
        if self.is_generic(&fact.ty) {
            fact.copies
        } else {
            fact.crosses && fact.shares
        }
    }

    pub(super) fn refuse_type(&mut self, outer: &Outer<'_>, why: Option<&str>) {
        let (name, ty) = (&outer.key, &outer.fact.ty);
        let (cause, help) = match outer.shape().map(|shape| shape.core) {
            None => (
                "is a closure or has no name",
                "define the closure with `let` before the loop, or use a function",
            ),
            Some(Core::Elements(..) | Core::Ndarray(..)) if outer.fact.copies => (
                "has elements that hold pointers",
                "store indices instead of references",
            ),
            Some(Core::Elements(..)) => (
                "has elements that are not `Copy`",
                "derive `Copy` for them; for rows, keep one flat array and index it with `row * \
                 width + column`",
            ),
            Some(Core::Ndarray(..)) => (
                "is an `ndarray` array that is not indexed here",
                "write `a[[i, j]]`, with elements that are `Copy`",
            ),
            Some(Core::Other(None)) if ty.contains("fn(") => (
                "is a pointer to the host's code",
                "call the function by its name, or choose between functions with a `match`",
            ),
            Some(Core::Other(_)) if outer.fact.copies => (
                "holds a pointer or is not `Copy`",
                "use its fields in the loop, or copy what the loop needs into variables first",
            ),
            Some(Core::Other(_)) => (
                "is not `Copy`",
                "derive `Copy`, use its fields in the loop, or borrow what it holds first, as in \
                 `let a = &a[..];`",
            ),
        };
        let why = why.map_or_else(String::new, |why| format!(", and {why}"));
        self.errors.add(
            &outer.tokens,
            format!("`{name}` cannot cross to a device: `{ty}` {cause}{why}"),
            help,
        );
    }

    pub(super) fn value(&mut self, outer: &Outer<'_>, shape: &Shape) -> usize {
        let inner = outer.inner(shape);
        self.model.captures.value(
            inner.clone(),
            outer.address(inner),
            &shape.inner,
            Some(outer.key.clone()),
        )
    }

    /// A captured integer, as an input of the model.
    pub(super) fn input(&mut self, value: usize, part: TokenStream, ty: Int) -> TermId {
        let (host, name) = (
            &self.model.captures.values[value].host,
            generated("value", value),
        );
        self.model.terms.input(
            quote!((#host) #part as ::core::primitive::i128),
            Some((quote!(#name #part), ty)),
        )
    }

    /// The value that holds an array's length. Asking for it moves no element.
    pub(super) fn length(&mut self, outer: &Outer<'_>, shape: &Shape) -> usize {
        let inner = outer.inner(shape);
        let len = if let Core::Ndarray(..) = shape.core {
            quote!(#inner.len())
        } else {
            quote!(__hetacc::elements(&#inner).1)
        };
        self.model.captures.computed(len, &syn::parse_quote!(usize))
    }

    pub(super) fn axes(&mut self, outer: &Outer<'_>, shape: &Shape, axes: usize) -> usize {
        let (inner, each) = (outer.inner(shape), 0..axes);
        let host = quote!(__kernels::shape::Shape([#(#inner.shape()[#each]),*]));
        self.model.captures.computed(
            host,
            &syn::parse_quote!(hetacc_kernels::shape::Shape<#axes>),
        )
    }

    /// The array that a place with elements is. `elements` is the fact that says if they cross.
    pub(super) fn array(
        &mut self,
        outer: &Outer<'_>,
        shape: &Shape,
        elements: &Fact,
    ) -> Option<usize> {
        if let Some(known) = self
            .model
            .captures
            .arrays
            .iter()
            .position(|array| array.key == outer.key)
        {
            return Some(known);
        }
        if !self.crosses(elements) {
            self.refuse_type(outer, None);
            return None;
        }
        let host = outer.inner(shape);
        let (element, pointer, storage, axes) = match &shape.core {
            Core::Elements(element, storage) => (
                element,
                quote!(__hetacc::elements(&#host).0),
                Some(*storage),
                None,
            ),
            Core::Ndarray(element, axes) => (element, quote!(#host.as_ptr()), None, *axes),
            Core::Other(_) => unreachable!("only places with elements become arrays"),
        };
        let length = self.length(outer, shape);
        let array = Array {
            key: outer.key.clone(),
            storage,
            element: self.model.captures.witness(pointer, element),
            shape: axes.map(|axes| (self.axes(outer, shape, axes), axes)),
            len: self.input(length, TokenStream::new(), Int::USIZE),
            is_written: self.written.contains(&outer.key),
            host,
        };
        self.model.captures.arrays.push(array);
        Some(self.model.captures.arrays.len() - 1)
    }

    pub(super) fn is_value(&self, outer: &Outer<'_>, shape: &Shape) -> bool {
        matches!(shape.core, Core::Other(_))
            || shape.is_small_array() && !self.written.contains(&outer.key)
    }

    /// The tokens for a place that the body reads as a whole, or hands to `callee`.
    pub(super) fn whole(
        &mut self,
        outer: &Outer<'a>,
        callee: Option<&Callee>,
        at: &'a Expr,
    ) -> Option<TokenStream> {
        let cx = self.cx;
        let reach = Reach::of(
            callee,
            &|fields| {
                cx.fact(Subject::Place(outer.origin.0, fields))
                    .or(fields.is_empty().then_some(outer.fact))
            },
            cx.index,
        );
        if let Some(obstacle) = &reach.obstacle {
            self.refuse_type(outer, callee.is_some().then_some(obstacle));
            return None;
        }
        Some(match self.rebuild(outer, &reach, at)? {
            Rebuilt {
                stand: Stand::Value(value),
                pointers: 0,
                ..
            } => generated("value", value).into_token_stream(),
            rebuilt => {
                let all = &mut self.model.captures.rebuilt;
                let number = all
                    .iter()
                    .position(|known| *known == rebuilt)
                    .unwrap_or_else(|| {
                        all.push(rebuilt);
                        all.len() - 1
                    });
                let name = generated("place", number);
                quote!((*#name))
            }
        })
    }

    fn inner_witness(&mut self, outer: &Outer<'_>, shape: &Shape) -> usize {
        let address = outer.address(outer.inner(shape));
        self.model.captures.witness(address, &shape.inner)
    }

    fn rebuild(&mut self, outer: &Outer<'a>, reach: &Reach, at: &'a Expr) -> Option<Rebuilt> {
        let Some(shape) = outer.shape() else {
            self.refuse_type(outer, None);
            return None;
        };
        let path = &outer.origin.1;
        let stand = match shape.core {
            _ if !reach.leaves.contains(path) && reach.lengths.contains(path) => {
                let witness = self.inner_witness(outer, &shape);
                Stand::Length(self.length(outer, &shape), witness)
            }
            _ if !reach.leaves.contains(path) => {
                let below = reach
                    .leaves
                    .iter()
                    .chain(&reach.lengths)
                    .filter_map(|leaf| leaf.strip_prefix(&path[..])?.first());
                let mut fields = Vec::new();
                for name in below.collect::<BTreeSet<_>>() {
                    fields.push((
                        name.clone(),
                        self.rebuild(&outer.field(self.cx, name)?, reach, at)?,
                    ));
                }
                let witness = self.inner_witness(outer, &shape);
                Stand::Shell { witness, fields }
            }
            Core::Elements(_, storage) if !self.is_value(outer, &shape) => {
                let array = self.read_whole(outer, &shape, at)?;
                match storage {
                    Storage::Slice => Stand::Slice(array),
                    Storage::Fixed(_) => Stand::Fixed(array),
                    _ => Stand::Container(array, self.inner_witness(outer, &shape)),
                }
            }
            Core::Elements(..) | Core::Other(_) if self.crosses(outer.fact) => {
                Stand::Value(self.value(outer, &shape))
            }
            _ => {
                self.refuse_type(outer, None);
                return None;
            }
        };
        let witness = self
            .model
            .captures
            .witness(outer.address(outer.tokens.clone()), &shape.whole);
        Some(Rebuilt {
            stand,
            pointers: shape.pointers,
            witness,
        })
    }
}
