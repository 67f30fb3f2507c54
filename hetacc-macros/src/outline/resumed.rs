//! Writes a loop that the host may have to take up at one of its items: once as a closure over a stretch of those, and once as it is.
//!
//! Only the compiler reads that closure, in which any way out but the last item's end is a stop. So the jumps that a macro
//! hides need not be found.

use super::header::Hoisted;
use super::{identity, positions};
use crate::edits::Edits;
use crate::function::{Function, Marked, Resumption};
use crate::syntax::{self, Declared, Rewrite, escaping_jumps, generated, place, stays_inside};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use std::collections::BTreeMap;
use syn::Expr;
use syn::spanned::Spanned;

/// By their [`identity`], the loops with no jump in sight that an earlier round has found to stop, and whether they can be resumed.
pub(crate) type Resumable = BTreeMap<u64, bool>;

pub(super) struct Resumed<'f> {
    function: &'f Function,
    marked: &'f Marked<'f>,
    places: Resumption<'f>,
}

impl<'f> Resumed<'f> {
    pub(super) fn of(
        function: &'f Function,
        marked: &'f Marked<'f>,
        known: &Resumable,
    ) -> Option<Resumed<'f>> {
        let is_wanted = !stays_inside(marked.source)
            || !known.is_empty() && known.get(&identity(function, marked)) == Some(&true);
        let places = Resumption::of(marked.source).filter(|_| is_wanted)?;
        Some(Resumed {
            function,
            marked,
            places,
        })
    }

    /// The variable that its call takes first.
    pub(super) fn progress() -> Ident {
        generated("progress", 0)
    }

    /// Those that its closure may capture, apart from the user's and the hoisted ones.
    pub(super) fn variables(&self) -> Vec<Ident> {
        let likes = (0..self.places.whole.len()).map(|number| generated("like", number));
        ["first", "count", "result"]
            .map(|name| generated(name, 0))
            .into_iter()
            .chain(likes)
            .collect()
    }

    /// Has the header leave its places as they are.
    fn borrow_again(&self, edits: &mut Edits<'f>) {
        for (number, &whole) in self.places.whole.iter().enumerate() {
            let like = generated("like", number);
            let again = quote_spanned!(whole.span()=> __hetacc::resumed::Again::again);
            edits.wrap(
                whole,
                move |value| quote!(#again(#like, (#value).__hetacc_borrowed())),
            );
        }
    }

    /// The closure's code, from edits that have all but its headers.
    pub(super) fn ahead(&self, mut edits: Edits<'f>) -> TokenStream {
        let Marked { source, expr, .. } = self.marked;
        let [first, count, result] = ["first", "count", "result"].map(|name| generated(name, 0));
        self.borrow_again(&mut edits);
        positions::as_one_sequence(&source.expr, self.function, &mut edits);
        positions::reach_by_position(source, false, self.function, &mut edits);
        edits.wrap(
            &source.expr,
            move |all| quote!(__hetacc::resumed::Ahead::new(#all, #first, #count)),
        );
        // What a `return` gives may be moved, and a label is not in the closure.
        for jump in escaping_jumps(&source.body.stmts) {
            if !jump.continues(source) && !matches!(jump.0, Expr::Try(_)) {
                edits.replace(jump.0, quote!(__hetacc::hooks::leave()));
            }
        }
        let code = edits.printer(&self.function.block).inside(expr);
        quote!(#[allow(unused, clippy::all)] __hetacc::resumed::with_any_exit(#result, || { #code; __hetacc::hooks::leave() }))
    }

    /// The loop as it is written, over the host's items.
    fn on_host(&self, hoisted: &[Hoisted<'f>]) -> TokenStream {
        let Marked { source, expr, .. } = self.marked;
        let block = &self.function.block;
        let [whole, all] = [false, true].map(|is_sequence| {
            let mut edits = Edits::default();
            for (number, hoisted) in hoisted.iter().enumerate() {
                edits.replace(hoisted.expr, hoisted.stand_in(number));
            }
            self.borrow_again(&mut edits);
            if is_sequence {
                positions::as_one_sequence(&source.expr, self.function, &mut edits);
            }
            edits.printer(block).expr(&source.expr)
        });
        let progress = Resumed::progress();
        let mut edits = Edits::default();
        edits.replace(&source.expr, quote! {
            match #progress.is_whole() {
                true => __hetacc::resumed::OnHost::Whole(::core::iter::IntoIterator::into_iter(#whole)),
                false => #progress.part(#all),
            }
        });
        edits.printer(block).inside(expr)
    }

    /// Whether the body could change the place, for all that its declaration tells.
    fn may_change(&self, expr: &Expr) -> bool {
        let Some((_, key)) = place(expr) else {
            return false;
        };
        let declared = self
            .marked
            .scope
            .iter()
            .rfind(|it| it.is_variable(key.root()));
        match declared {
            Some(Declared::Variable(binding, _)) => {
                binding.mutability.is_some()
                    || !key.fields().is_empty()
                    || !matches!(syntax::peel(expr), Expr::Path(_))
            }
            Some(_) => !key.fields().is_empty(),
            None => !key.root().starts_with(char::is_uppercase),
        }
    }

    /// Puts the `call` of the closure and the host's loop into the loop that has them take turns.
    pub(super) fn in_turns(&self, call: TokenStream, hoisted: &[Hoisted<'f>]) -> TokenStream {
        let Resumption { shared, whole, .. } = &self.places;
        let body = &self.marked.source.body;
        let progress = Resumed::progress();
        let [first, count, result] = ["first", "count", "result"].map(|name| generated(name, 0));
        let likes = (0..whole.len()).map(|number| generated("like", number));
        // These borrows last through all turns.
        let fixed = Vec::from_iter(shared.iter().chain(whole).filter(|it| self.may_change(it)));
        let borrows = generated("borrows", 0);
        let tries = escaping_jumps(&body.stmts)
            .iter()
            .any(|jump| matches!(jump.0, Expr::Try(_)));
        let tie = match tries || syntax::has_macro(body) {
            true => quote!(if false { return __hetacc::hooks::any_like(#result); }),
            false => quote!(let _: ::core::marker::PhantomData<()> = #result;),
        };
        let on_host = self.on_host(hoisted);
        // SAFETY of the generated code: the host's loop has just run.
        quote! {
            #[allow(unused_imports)]
            use __hetacc::resumed::Borrowed as _;
            let #result = ::core::marker::PhantomData;
            #tie
            #(let #likes = __hetacc::resumed::like(&#whole);)*
            let #borrows = (#(&#fixed,)*);
            let mut #progress = <__hetacc::resumed::Progress as ::core::default::Default>::default();
            loop {
                __hetacc::resumed::like(&#borrows);
                if let ::core::option::Option::Some((#first, #count)) = #progress.ahead() {
                    #call;
                    if #progress.is_over() { break; }
                } else {
                    #on_host;
                    if unsafe { #progress.ends_on_host() } { break; }
                }
            }
        }
    }
}
