//! What a loop becomes under `HETACC_VERIFY`: it runs in parallel on copies, and then as it is written.

use super::Loop;
use crate::settings;
use crate::syntax::generated;
use proc_macro2::TokenStream;
use quote::quote;

pub(crate) fn is_verifying() -> bool {
    settings::is_on(settings::VERIFY)
}

impl Loop<'_> {
    /// `attempt` writes the shadows of the arrays, and `original` the arrays.
    pub(super) fn verified(&self, attempt: &TokenStream, original: &TokenStream) -> TokenStream {
        let [outcome, comparison, wanted, device, expected] =
            ["outcome", "comparison", "wanted", "device", "expected"]
                .map(|name| generated(name, 0));
        let (mut shadows, mut checks) = (TokenStream::new(), TokenStream::new());
        let arrays = self.model.captures.arrays.iter().enumerate();
        for (number, array) in arrays.filter(|(_, array)| array.is_written) {
            let (shadow, host, name) = (
                generated("shadow", number),
                &array.host,
                array.key.to_string(),
            );
            let serial = match array.shape {
                Some(_) => quote!(__hetacc::RowMajor::new(#host.view()).elements()),
                None => quote!(&#host),
            };
            shadows.extend(quote!(let mut #shadow = __hetacc::Shadow::default();));
            checks.extend(quote! {
                #comparison.array(#name, (&__hetacc::Typed::of(#shadow.elements())).print(),
                    #shadow.elements(), #serial);
            });
        }
        let folds = [false, true]
            .into_iter()
            .flat_map(|scans| self.outer_folds(scans));
        let totals = folds.filter_map(|fold| {
            let (place, ..) = self.model.folds[fold].place.as_ref()?;
            Some((
                self.finished(fold, place)?,
                place,
                self.model.folds[fold].variable.key.to_string(),
            ))
        });
        let mut finished = Vec::new();
        for (at, (total, place, name)) in totals.enumerate() {
            let at = syn::Index::from(at);
            finished.push(total);
            checks.extend(quote! {
                #comparison.total(#name, (&__hetacc::Typed::of(&[#expected.#at])).print(), #expected.#at, #place);
            });
        }
        let [reductions, scans] = [0, 1].map(|number| generated("final", number));
        quote! {
            #shadows
            #[allow(unused, unused_qualifications, non_snake_case, trivial_casts, trivial_numeric_casts)]
            let #outcome = match #attempt {
                ::core::result::Result::Ok(#outcome) => {
                    let (#reductions, #scans) = #outcome.totals();
                    ::core::result::Result::Ok((#(#finished,)*))
                }
                ::core::result::Result::Err(#outcome) => ::core::result::Result::Err(#outcome),
            };
            #original;
            #[allow(unused)]
            match #outcome {
                ::core::result::Result::Ok(#expected) => {
                    use __hetacc::{Opaque as _, Printable as _};
                    let #comparison = __hetacc::Comparison::new(&__HETACC_LOOP, #wanted, #device);
                    #checks
                }
                ::core::result::Result::Err(#outcome) => #outcome.finish(),
            }
        }
    }
}
