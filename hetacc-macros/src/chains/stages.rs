//! The adapters at a chain's end, as the statements of a loop's body.

use super::callees::Family;
use super::calls::{Link, Obstacle};
use super::writer::{Writer, code};
use proc_macro2::TokenStream;
use quote::ToTokens;

/// One adapter that needs nothing but the item.
pub(super) enum Stage {
    /// It gives this in the item's place.
    Map(TokenStream),
    Filter(TokenStream),
    FilterMap(TokenStream),
    FlatMap(TokenStream),
    Enumerate,
}

impl Stage {
    /// `None` for an adapter that needs positions.
    pub(super) fn of(
        writer: Writer<'_>,
        link: Link<'_>,
        last: Link<'_>,
    ) -> Result<Option<Stage>, Obstacle> {
        let item = writer.name("item");
        let arguments = &link.call.args;
        let applied = |value: TokenStream| writer.applied(&arguments[0], value);
        Ok(Some(match (link.name().as_str(), link.family) {
            ("map", _) => Stage::Map(applied(item.to_token_stream())?),
            ("copied", _) => Stage::Map(code!(writer => *#item)),
            ("cloned", _) => Stage::Map(code!(writer => ::core::clone::Clone::clone(#item))),
            ("filter", _) => Stage::Filter(applied(code!(writer => &#item))?),
            ("filter_map", _) => Stage::FilterMap(applied(item.to_token_stream())?),
            ("flat_map" | "flat_map_iter", _) => Stage::FlatMap(applied(item.to_token_stream())?),
            ("flatten" | "flatten_iter", _) => Stage::FlatMap(item.to_token_stream()),
            ("enumerate", _) => Stage::Enumerate,
            // `rayon` may give each item a total of its own. That would be slow for an array, and would show in a `collect`.
            ("fold", Family::Rayon)
                if ["sum", "product", "reduce", "reduce_with"].contains(&last.name().as_str())
                    && !link.callee.arguments.starts_with('[') =>
            {
                let identity = writer.function(&arguments[0], 0)?;
                Stage::Map(writer.applied_to_all(
                    &arguments[1],
                    &[code!(writer => (#identity)()), item.to_token_stream()],
                )?)
            }
            _ => return Ok(None),
        }))
    }

    /// Whether each item gives exactly one.
    pub(super) fn keeps_positions(&self) -> bool {
        matches!(self, Stage::Map(_) | Stage::Enumerate)
    }
}

/// The body that takes an item through the stages, and then runs `last`. It has the item's position.
pub(super) fn body<'s>(
    writer: Writer<'_>,
    stages: impl DoubleEndedIterator<Item = &'s Stage>,
    last: TokenStream,
) -> TokenStream {
    let [item, position] = ["item", "position"].map(|kind| writer.name(kind));
    stages.rfold(last, |rest, stage| match stage {
        Stage::Map(value) => code!(writer => let #item = #value; #rest),
        Stage::Enumerate => code!(writer => let #item = (#position, #item); #rest),
        Stage::Filter(test) => code!(writer => if #test { #rest }),
        Stage::FilterMap(value) => {
            code!(writer => if let ::core::option::Option::Some(#item) = #value { #rest })
        }
        Stage::FlatMap(items) => code!(writer => for #item in #items { #rest }),
    })
}
