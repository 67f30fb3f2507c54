//! Takes a chain of `std`'s or `rayon`'s iterators apart, into its header, its stages and its consumer.

use super::callees::Family;
use super::calls::{Link, Obstacle};
use super::consumers::Consumer;
use super::parallel::HINTS;
use super::parts::Parts;
use super::stages::Stage;
use super::writer::{Writer, code};
use super::{picks, source};
use crate::syntax::place;
use quote::ToTokens;
use syn::Expr;

pub(super) fn parts<'f>(writer: Writer<'f>, last: Link<'f>) -> Result<Parts, Obstacle> {
    let name = last.name();
    let extends = name.ends_with("extend");
    let mut hints = Vec::new();
    let items = if extends {
        &last.call.args[0]
    } else {
        &*last.call.receiver
    };
    let (source, mut stages) = split(writer, items, last, &mut hints)?;
    let source::Header { items, mapped } = source::header(writer, source, last.family, &mut hints)?;
    stages.splice(..0, mapped.map(|it| Stage::Map(it.value)));
    let mut consumer = match picks::is_pick(&name) {
        true => picks::consumer(
            writer,
            last,
            &stages,
            writer.resolution.is_inert(source).then_some(&items),
        )?,
        false => Consumer::of(writer, last, &[writer.name("item").to_token_stream()])?,
    };
    let mut after_a_filter = stages
        .iter()
        .skip_while(|stage| stage.keeps_positions())
        .peekable();
    let searches = consumer.is_done.is_some();
    if after_a_filter.peek().is_some() && name.starts_with("position")
        || after_a_filter.any(|stage| matches!(stage, Stage::Enumerate))
    {
        return Err("numbers its items after it has filtered them".into());
    } else if extends && stages.is_empty() {
        return Err("only copies its items".into());
    } else if searches && last.family == Family::Standard && place(source).is_some() {
        return Err("leaves the rest of its items in a variable".into());
    } else if searches
        && !writer.is_marked
        && !["::slice::", "ndarray::"]
            .iter()
            .any(|it| last.callee.implementer.contains(it))
    {
        return Err("searches no slice, and so may have far more items than it needs".into());
    }
    let first = &consumer.first;
    consumer.first = code!(writer => #(let _ = #hints;)* #first);
    Ok(Parts {
        stages,
        is_independent: last.family == Family::Rayon,
        ..Parts::new(items, consumer)
    })
}

/// The source, and the stages after it. `hints` gets the arguments of those that are left out.
fn split<'f>(
    writer: Writer<'f>,
    mut source: &'f Expr,
    last: Link<'f>,
    hints: &mut Vec<&'f Expr>,
) -> Result<(&'f Expr, Vec<Stage>), Obstacle> {
    let mut stages = Vec::new();
    while let Some(link) = writer
        .resolution
        .link(source)
        .filter(|link| link.family == last.family)
    {
        if HINTS.contains(&link.name().as_str()) {
            hints.extend(&link.call.args);
        } else if let Some(stage) = Stage::of(writer, link, last)? {
            stages.insert(0, stage);
        } else {
            break;
        }
        source = &link.call.receiver;
    }
    Ok((source, stages))
}
