//! Keeps a function's slices on the device between its loops.
//!
//! A `survey` of the host code finds each mention of a variable, of which the probe learns the type
//! and whether it mutates. From that and the loops' arrays, `guards` decides which arrays stay, and
//! `emit` tells each one's guard of every mention before it happens.
//!
//! That is enough because the loop as it is written stays in the program, and borrows its arrays.
//! So after it the host can reach what it wrote only by that name, or by the name of a variable
//! that this one borrows from: a *lender*.

mod actions;
mod awaits;
mod emit;
mod guards;
mod lenders;
mod loops;
mod macros;
mod selection;
mod sites;
mod survey;

pub(crate) use loops::{ask_about_places, loops};
pub(crate) use macros::Formats;
pub(crate) use sites::{add_sites, may_need_guards};
pub(crate) use survey::Survey;

use crate::edits::Edits;
use crate::errors::Errors;
use crate::facts::{Fact, Facts, Subject};
use crate::function::Marks;
use crate::outline::Kept;
use loops::Loop;
use proc_macro2::TokenStream;
use syn::Expr;

/// All that is known about a function's host code.
#[derive(Clone, Copy)]
pub(crate) struct Host<'a> {
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) marks: &'a Marks<'a>,
    pub(crate) loops: &'a [Loop<'a>],
    pub(crate) facts: &'a Facts,
}

impl<'a> Host<'a> {
    /// Adds the guards and the regions to `edits`, and says what each loop is to keep.
    pub(crate) fn plan(
        self,
        library: &TokenStream,
        edits: &mut Edits<'a>,
        errors: &mut Errors,
    ) -> Vec<Kept> {
        let mut kept: Vec<_> = self.marks.loops.iter().map(|_| Kept::default()).collect();
        let mut count = 0;
        for frame in &self.survey.frames {
            awaits::check_awaits(self, frame, errors);
            let guards = selection::guards(self, frame);
            emit::emit(self, frame, &guards, library, count, edits, &mut kept);
            count += guards.len();
        }
        emit::emit_regions(self, library, edits);
        kept
    }

    fn fact(self, expr: &Expr) -> Option<&'a Fact> {
        let number = *self.survey.numbers.get(&std::ptr::from_ref(expr))?;
        self.facts.get(&Subject::Host(number).name(0))
    }

    /// Whether the probe saw the host code. If so, an expression that it was asked about and has no
    /// fact for is one that `cfg` removes.
    fn was_probed(self) -> bool {
        self.facts.contains_key(&Subject::HostCode.name(0))
    }
}
