//! Keeps a function's slices on the device between its loops.
//!
//! A `survey` of the host code finds each mention of a variable, of which the probe learns the type
//! and whether it mutates. From that and the loops' arrays, `holds` decides which arrays stay, and
//! `emit` tells each one's hold of every mention before it happens.
//!
//! That is enough because the loop as it is written stays in the program, and borrows its arrays.
//! So after it the host can reach what it wrote only by that name, or by the name of a variable
//! that this one borrows from: a *lender*.

mod actions;
mod awaits;
mod emit;
mod holds;
mod lenders;
mod loops;
mod macros;
mod sites;
mod survey;

pub(crate) use loops::{ask_about_places, loops};
pub(crate) use macros::Formats;
pub(crate) use sites::{add_sites, may_hold};
pub(crate) use survey::Survey;

use crate::edits::Edits;
use crate::errors::Errors;
use crate::function::Marks;
use crate::outline::Kept;
use crate::probe::{Fact, Facts, Subject};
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
    /// Adds the holds and the regions to `edits`, and says what each loop is to keep.
    pub(crate) fn plan(
        self,
        library: &TokenStream,
        edits: &mut Edits<'a>,
        errors: &mut Errors,
    ) -> Vec<Kept> {
        let mut kept: Vec<_> = self.marks.loops.iter().map(|_| Kept::default()).collect();
        let mut count = 0;
        for frame in &self.survey.frames {
            self.check_awaits(frame, errors);
            let holds = self.holds(frame);
            self.emit(frame, &holds, library, count, edits, &mut kept);
            count += holds.len();
        }
        self.emit_regions(library, edits);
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
