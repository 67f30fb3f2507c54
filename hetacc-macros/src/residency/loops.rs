//! What a marked loop has to do with the host's variables.
//!
//! Its arrays come from the compiler, by their names. That says whose guard keeps each. The runtime finds
//! any other guard's buffers by their addresses.

use super::macros::places_in;
use super::survey::{Place, Root};
use super::{Formats, Host};
use crate::facts::shape::Shape;
use crate::facts::{Fact, Subject, Uses, marker};
use crate::function::{Marked, Marks};
use crate::syntax::{self, Declared, Key};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeMap;
use syn::Expr;

pub(crate) struct Loop<'a> {
    pub(crate) marked: &'a Marked<'a>,
    pub(super) number: usize,
    pub(super) arrays: Vec<Array>,
    /// The variables of its reductions, unless one has no name here.
    pub(super) reduced: Vec<Named>,
    /// All that its tokens may name. `None` if a macro in it may name anything.
    pub(super) places: Option<Vec<Place>>,
    /// Whether an instance of it runs as it is written.
    pub(super) is_refused: bool,
    /// The variables from which the compiler has found it to write. `None` if that is not known.
    pub(super) written: Option<Vec<String>>,
    /// Those that it reduces, by their names, and those that it can read from the device. There are none if the host may run it.
    pub(super) totals: Vec<String>,
    pub(super) indirect: Vec<String>,
    pub(super) can_panic: bool,
}

/// A place, with the variable that it starts at.
pub(super) struct Named {
    pub(super) variable: Ident,
    pub(super) place: Place,
    /// What the compiler's name for it has before the variable's.
    pub(super) prefix: String,
    /// Whether the loop's own tokens name it.
    is_spelt: bool,
}

pub(super) struct Array {
    pub(super) named: Named,
    /// What the compiler calls it.
    pub(super) name: String,
    pub(super) is_written: bool,
    /// Whether it is known to be borrowed from the host, and to keep no device copies of its own.
    pub(super) is_slice: bool,
}

/// `uses` gives those of the loop with a number.
pub(crate) fn loops<'a>(
    marks: &'a Marks<'a>,
    formats: &Formats,
    uses: impl Fn(usize) -> Option<Uses>,
) -> Vec<Loop<'a>> {
    marks
        .loops
        .iter()
        .enumerate()
        .map(|(number, marked)| Loop::new(number, marked, formats, uses(number)))
        .collect()
}

impl<'a> Loop<'a> {
    fn new(
        number: usize,
        marked: &'a Marked<'a>,
        formats: &Formats,
        uses: Option<Uses>,
    ) -> Loop<'a> {
        let (spelt, is_hygienic) = formats.places_in_loop(marked.source);
        let place = |variable: &Ident, key| Place {
            root: Root::of(&marked.scope, variable),
            key,
        };
        let named = |name: &str, spelt: &[(Ident, Key, bool)]| {
            let (root, fields) = name.split_once('.').unwrap_or((name, ""));
            let (variable, ..) = spelt.iter().find(|(variable, ..)| {
                variable
                    .to_string()
                    .trim_start_matches("r#")
                    .trim_start_matches("__")
                    == root
            })?;
            let key = fields
                .split_terminator('.')
                .fold(Key::of(variable), |key, field| key.field(field));
            Some(Named {
                is_spelt: spelt.iter().any(|(_, spelling, _)| key.holds(spelling)),
                variable: variable.clone(),
                prefix: String::new(),
                place: place(variable, key),
            })
        };
        // What a closure from before the loop reads has the closure's name first.
        let through_closure = |name: &str| {
            let (closure, rest) = name.split_once('.')?;
            let Declared::Variable(_, Some(local)) =
                marked.scope.iter().rfind(|it| it.is_variable(closure))?
            else {
                return None;
            };
            let code = &*local
                .init
                .as_ref()
                .filter(|init| matches!(*init.expr, Expr::Closure(_)))?
                .expr;
            Some(Named {
                is_spelt: false,
                prefix: format!("{closure}."),
                ..named(rest, &places_in(code))?
            })
        };
        let found: Vec<_> = match &uses {
            Some(uses) => (uses.arrays.iter())
                .filter_map(|array| {
                    let named = through_closure(&array.name)
                        .filter(|_| !array.is_written)
                        .or_else(|| named(&array.name, &spelt))?;
                    Some(Array {
                        named,
                        name: array.name.clone(),
                        is_written: array.is_written,
                        is_slice: !array.has_coherence,
                    })
                })
                .collect(),
            None => (spelt
                .iter()
                .filter(|(variable, ..)| Root::of(&marked.scope, variable) != Root::Unknown))
            .filter_map(|(_, key, _)| {
                Some(Array {
                    named: named(
                        key.to_string()
                            .trim_start_matches("r#")
                            .trim_start_matches("__"),
                        &spelt,
                    )?,
                    name: key.to_string(),
                    is_written: true,
                    is_slice: false,
                })
            })
            .collect(),
        };
        let mut arrays = Vec::<Array>::new();
        for array in found {
            match arrays
                .iter_mut()
                .find(|known| known.named.place == array.named.place)
            {
                Some(known) => known.is_written |= array.is_written,
                None => arrays.push(array),
            }
        }
        let reduced = uses
            .iter()
            .flat_map(|uses| &uses.reduced)
            .map(|name| named(name, &spelt));
        let is_refused = uses.as_ref().is_some_and(|uses| uses.is_refused);
        let is_all_known =
            |uses: &&Uses| !is_refused && !uses.stops && syntax::stays_inside(marked.source);
        let written = uses.as_ref().filter(is_all_known).map(|uses| {
            let names = uses
                .arrays
                .iter()
                .filter(|array| array.is_written)
                .map(|array| &array.name)
                .chain(&uses.reduced);
            names
                .map(|name| name.split(['.', '[']).next().unwrap_or_default().to_owned())
                .collect()
        });
        let compiled = uses
            .as_ref()
            .filter(is_all_known)
            .cloned()
            .unwrap_or_default();
        Loop {
            totals: compiled.reduced,
            indirect: compiled.indirect,
            can_panic: compiled.can_panic,
            marked,
            number,
            arrays,
            is_refused,
            reduced: reduced
                .collect::<Option<_>>()
                .filter(|_| marked.clauses.asynchronous.is_some())
                .unwrap_or_default(),
            places: is_hygienic.then(|| {
                spelt
                    .iter()
                    .map(|(variable, key, _)| place(variable, key.clone()))
                    .collect()
            }),
            written,
        }
    }

    /// The types from a place's variable to the place. `None` if a `Deref` of the user's lies between them, which could give
    /// another place each time.
    pub(super) fn path(&self, host: Host<'_>, key: &Key) -> Option<Vec<Shape>> {
        let shape = |len| {
            let shape = Shape::of(&self.prefix(host, key, len)?.ty)?;
            let is_plain = len == key.fields().len() || !self.derefs(host, key, len);
            (is_plain && !matches!(shape.inner, syn::Type::Ptr(_))).then_some(shape)
        };
        (0..=key.fields().len()).map(shape).collect()
    }

    fn prefix<'h>(&self, host: Host<'h>, key: &Key, fields: usize) -> Option<&'h Fact> {
        host.facts
            .get(&Subject::Prefix(key.root(), &key.fields()[..fields]).name(self.number))
    }

    pub(super) fn derefs(&self, host: Host<'_>, key: &Key, fields: usize) -> bool {
        self.prefix(host, key, fields)
            .is_none_or(|fact| fact.derefs)
    }
}

impl Named {
    /// The expression for its variable with so many of its fields.
    pub(super) fn tokens(&self, fields: usize) -> TokenStream {
        syntax::with_fields(
            self.variable.to_token_stream(),
            &self.place.key.fields()[..fields],
        )
    }
}

/// The probe's questions about each variable and field on the way to the loop's arrays and totals.
pub(crate) fn ask_about_places(outlined: &Loop<'_>, key: &str, with_unspelt: bool) -> TokenStream {
    let mut asked = BTreeMap::new();
    for named in outlined
        .arrays
        .iter()
        .map(|array| &array.named)
        .chain(&outlined.reduced)
        .filter(|named| with_unspelt || named.is_spelt)
    {
        let path = &named.place.key;
        for fields in 0..=path.fields().len() {
            let name = marker(
                key,
                Subject::Prefix(path.root(), &path.fields()[..fields]),
                outlined.number,
            );
            let pointer = syntax::address(named.tokens(fields), fields != 0);
            asked.insert(name.clone(), quote!(struct #name; ::hetacc_probe::ask::<#name, _>(#pointer).pointee().pointee().pointee().derefs();));
        }
    }
    let asked = asked.into_values();
    quote!(use ::hetacc_probe::questions::*; #(#asked)*)
}
