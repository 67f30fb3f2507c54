//! Keeps a function's buffers on the device between its loops, and between it and the marked functions that it calls.
//!
//! A `survey` of the host code finds each mention of a variable. The probe learns its type and how it is used (`sites`), and
//! the compiler what each call reaches (`questions`). From that, some variables get `guards`. A mention that only moves,
//! borrows or passes a value on is one of the `links`, and takes the device's copies along. Before any other, `mentions`
//! has the guard bring those to the host.
//!
//! That is enough because the loop as it is written stays in the program, and borrows its arrays. So after it the host can
//! reach what it wrote only by that name, by a linked one, or by that of a variable which this one borrows from: a *lender*.

mod awaits;
mod callees;
mod entry;
mod guards;
mod kept;
mod lenders;
mod links;
mod loops;
mod macros;
mod mentions;
mod operands;
mod pointers;
mod questions;
mod regions;
mod scalars;
mod sites;
mod survey;
mod totals;
mod unawaited;

pub(crate) use entry::Entry;
pub(crate) use loops::{ask_about_places, loops};
pub(crate) use macros::Formats;
pub(crate) use questions::Questions;
pub(crate) use sites::{add_sites, ask_about_variables, may_need_guards};
pub(crate) use survey::Survey;

use crate::edits::Edits;
use crate::errors::Errors;
use crate::facts::{Fact, Facts, Subject, shape};
use crate::function::{Function, Marks};
use crate::outline::Kept;
use hetacc_compiler::HostCode;
use links::Links;
use loops::Loop;
use proc_macro2::TokenStream;
use quote::quote;
use survey::{Frame, Mention, Place, Placed, Use};
use syn::Expr;

/// All that is known about a function's host code.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub(crate) function: &'a Function,
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) marks: &'a Marks<'a>,
    pub(crate) loops: &'a [Loop<'a>],
    pub(crate) facts: &'a Facts,
    pub(crate) answers: &'a HostCode,
    /// Unless no marked function can call it.
    pub(crate) entry: Option<&'a Entry<'a>>,
    pub(crate) library: &'a TokenStream,
    /// Whether integer overflow panics.
    pub(crate) checks_overflow: bool,
}

impl<'a> Host<'a> {
    /// Adds the entry, the guards and the regions to `edits`, and says what each loop is to keep.
    pub(crate) fn plan(self, edits: &mut Edits<'a>, errors: &mut Errors) -> Vec<Kept> {
        let mut kept: Vec<_> = self.marks.loops.iter().map(|_| Kept::default()).collect();
        let variables = guards::variables(self.survey, self.loops);
        for frame in &self.survey.frames {
            awaits::check_awaits(self, frame, errors);
            let mut guards = guards::possible(self, frame, &variables);
            // A first attempt shows which of them lead to a loop.
            Links::find(self, frame, &guards, &mut Edits::default()).keep_wanted(
                self,
                frame,
                &mut guards,
            );
            guards::define(self, frame, &guards, edits);
            let mut links = Links::find(self, frame, &guards, edits);
            links.note(&mut guards);
            lenders::find(self, frame, &variables, &mut guards);
            let totals = totals::define(self, frame, edits, &mut kept);
            regions::declare(self, frame, &mut guards, edits);
            kept::fill(self, frame, &guards, &links, &mut kept);
            let scalars = scalars::Scalars::find(self, frame, &variables, &guards);
            scalars.spare(&mut links, &mut kept);
            let pending = mentions::Pending {
                totals: &totals,
                scalars: &scalars,
            };
            mentions::tell(self, frame, &guards, pending, &links, edits, &mut kept);
            scalars.write(self, edits);
            unawaited::define(self, frame, edits, &mut kept);
        }
        regions::enter(self, edits);
        (self.survey.formats.iter()).for_each(|(call, parsed)| edits.open(call, parsed));
        kept
    }

    /// The module that generated code uses.
    fn runtime(self) -> TokenStream {
        let library = self.library;
        quote!(#library::__generated)
    }

    fn questions(self) -> Questions<'a> {
        Questions {
            key: &self.function.key,
        }
    }

    /// About a place.
    fn fact(self, expr: &Expr) -> Option<&'a Fact> {
        let number = *self.survey.numbers.get(&std::ptr::from_ref(expr))?;
        self.facts.get(&Subject::Host(number).name(0))
    }

    fn value_fact(self, expr: &Expr) -> Option<&'a Fact> {
        let number = *self.survey.numbers.get(&std::ptr::from_ref(expr))?;
        self.facts.get(&Subject::HostValue(number).name(0))
    }

    /// `f32` or `f64`, if an operand is known to be one.
    fn float(self, operand: &Expr) -> Option<&'static str> {
        match operand {
            Expr::Cast(cast) => shape::float(&crate::syntax::text(&cast.ty)),
            _ => shape::float(&self.fact(operand).or(self.value_fact(operand))?.ty),
        }
    }

    /// Whether the probe saw the host code.
    fn was_probed(self) -> bool {
        self.facts.contains_key(&Subject::HostCode.name(0))
    }

    fn is_async(self, placed: &Placed<'_>) -> bool {
        self.marks.loops[placed.number]
            .clauses
            .asynchronous
            .is_some()
    }

    /// Whether a mention may be of a place that `is_it`.
    fn may_name(self, mention: &Mention<'a>, is_it: impl Fn(&Place) -> bool) -> bool {
        match &mention.what {
            Use::Place(place, _) => is_it(place),
            Use::Loop(number) => self.loops[*number]
                .places
                .as_ref()
                .is_none_or(|places| places.iter().any(is_it)),
            Use::Anything => true,
            Use::Declares(_) | Use::Unsafe => false,
        }
    }

    /// Whether the frame calls a marked function.
    fn calls_marked(self, frame: &Frame<'_>) -> bool {
        let mut calls = frame.events.iter().filter_map(|event| event.expr());
        calls.any(|call| {
            self.questions().call(self.answers, call) == Some(hetacc_compiler::Call::Marked)
        })
    }
}
