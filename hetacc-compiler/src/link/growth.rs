//! Gives the function by which a full `Vec` grows a name that says what its elements are.
//!
//! That function is never inlined, so another crate may have its only instance.

use crate::Error;
use crate::captures::{Buffer, Layout};
use crate::ir::{Metadata, node_of};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;
use std::collections::BTreeMap;

/// By the symbol of each such function that a crate calls.
pub(crate) struct Growths(BTreeMap<String, Buffer>);

impl Growths {
    /// Those of a module with this text.
    pub(crate) fn of(text: &str, metadata: &Metadata<'_>) -> Growths {
        let calls = text
            .lines()
            .filter(|line| line.starts_with(' ') && line.contains("8grow_one"));
        let described = calls.filter_map(|call| {
            let (symbol, _) = call.split_once('@')?.1.split_once('(')?;
            let symbol = symbol.trim_matches('"');
            // Another crate's instance may have the older mangling, with no bracket.
            demangle(symbol)
                .trim_start_matches('<')
                .starts_with("alloc::raw_vec::")
                .then_some(())?;
            // The caller is a method of the collection's.
            let mut scopes =
                std::iter::successors(metadata.node(node_of(call)?), |it| it.node("scope"));
            let types = scopes.find_map(|scope| scope.node("type"))?.list("types");
            let buffer = types
                .into_iter()
                .find_map(|it| Buffer::of(Layout(it).target()?))?;
            Some((symbol.to_owned(), buffer))
        });
        Growths(described.collect())
    }

    pub(super) fn replace<'c>(
        &self,
        context: &'c Context,
        module: &mut Module<'c>,
    ) -> Result<(), Error> {
        for (number, (symbol, buffer)) in self.0.iter().enumerate() {
            let name = buffer.symbol();
            // Only a declaration that is used survives linking.
            let declaration = format!(
                "declare void @{name}(ptr) nounwind\n@hetacc.keeps_growth{number} = constant ptr @{name}"
            );
            module.link(context.parse(declaration.as_bytes())?)?;
            module.redirect(|known| known == symbol, &name);
        }
        Ok(())
    }
}
