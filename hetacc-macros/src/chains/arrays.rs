//! `ndarray`'s own chains: a `Zip`, `azip!`, and the methods that go through all of an array's elements.
//!
//! `ndarray` promises no order for these, so their loops go by rows, and the compiler refuses one that could tell.

use super::calls::{Link, Obstacle};
use super::consumers::Consumer;
use super::parts::Parts;
use super::producers::is_array;
use super::slices;
use super::writer::{Writer, code};
use crate::syntax::peel;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Expr, Pat, Token};

const ZIP: &str = "ndarray::Zip";

/// The producers of a `Zip`.
struct Zip {
    is_indexed: bool,
    producers: Vec<Expr>,
}

impl Zip {
    /// Also says whether it may be evaluated twice.
    fn of<'f>(writer: Writer<'f>, mut expr: &'f Expr) -> Result<(Zip, bool), Obstacle> {
        let mut producers = Vec::new();
        while let Some(link) = writer
            .resolution
            .link(expr)
            .filter(|link| link.callee.owner == ZIP)
        {
            (link.name() == "and").then_some(()).ok_or(format!(
                "has `{}`, which hetacc does not offload",
                link.name()
            ))?;
            producers.insert(0, &link.call.args[0]);
            expr = &link.call.receiver;
        }
        let (Expr::Call(first), Some(callee)) = (
            peel(expr),
            writer.resolution.callee(expr).filter(|it| it.owner == ZIP),
        ) else {
            return Err("starts from a `Zip` that is made elsewhere".into());
        };
        producers.insert(0, &first.args[0]);
        let is_inert = producers.iter().all(|it| writer.resolution.is_inert(it));
        Ok((
            Zip {
                is_indexed: callee.method == "indexed",
                producers: producers.into_iter().cloned().collect(),
            },
            is_inert,
        ))
    }

    /// The header, and the parts of its `item` in the order of a closure's parameters.
    fn header(&self, writer: Writer<'_>) -> (TokenStream, Vec<TokenStream>) {
        let item = writer.name("item");
        let mut parts = vec![quote!()];
        let first = &self.producers[0];
        let sequence = |producer: &Expr| match peel(producer) {
            Expr::MethodCall(syn::ExprMethodCall {
                receiver,
                method,
                args,
                ..
            }) if method == "windows" => {
                code!(writer => (#receiver).__hetacc_view().__hetacc_each_window(#args))
            }
            _ => code!(writer => (#producer).__hetacc_producer()),
        };
        let mut header = sequence(first);
        if self.is_indexed {
            parts = vec![quote!(.0), quote!(.1)];
            header = code!(writer => #header.__hetacc_indexed(__hetacc_pattern));
        }
        for producer in &self.producers[1..] {
            parts = parts
                .into_iter()
                .map(|path| quote!(.0 #path))
                .chain([quote!(.1)])
                .collect();
            let producer = sequence(producer);
            header = code!(writer => #header.__hetacc_and(#producer));
        }
        (
            header,
            parts
                .into_iter()
                .map(|path| code!(writer => #item #path))
                .collect(),
        )
    }
}

/// For `azip!((index at, a in x, b in y) body)`.
pub(super) fn of_macro(
    writer: Writer<'_>,
    call: &syn::Macro,
    is_parallel: bool,
) -> Result<Parts, Obstacle> {
    let parse = |input: ParseStream<'_>| {
        let list;
        syn::parenthesized!(list in input);
        let is_indexed = list
            .fork()
            .parse::<Ident>()
            .is_ok_and(|word| word == "index")
            && !list.peek2(Token![in]);
        let mut patterns = Vec::new();
        if is_indexed {
            list.parse::<Ident>()?;
            patterns.push(Pat::parse_single(&list)?);
            list.parse::<Token![,]>()?;
        }
        let each = |list: ParseStream<'_>| {
            Ok((
                Pat::parse_single(list)?,
                list.parse::<Token![in]>()
                    .and_then(|_| list.parse::<Expr>())?,
            ))
        };
        let (more, producers): (Vec<_>, _) =
            list.parse_terminated(each, Token![,])?.into_iter().unzip();
        patterns.extend(more);
        Ok((
            Zip {
                is_indexed,
                producers,
            },
            patterns,
            input.parse::<Expr>()?,
        ))
    };
    let (zip, patterns, body) = parse
        .parse2(call.tokens.clone())
        .map_err(|error| format!("cannot be read: {error}"))?;
    let (header, items) = zip.header(writer);
    let call = writer.applied_to_all(&syn::parse_quote!(|#(#patterns),*| #body), &items)?;
    Ok(Parts {
        is_independent: is_parallel,
        ..Parts::over_arrays(header, Consumer::each(code!(writer => #call;)))
    })
}

pub(super) fn parts<'f>(writer: Writer<'f>, link: Link<'f>) -> Result<Parts, Obstacle> {
    let parts = match is_array(&link.callee.implementer) {
        true => of_an_array(writer, link)?,
        false if link.callee.implementer.starts_with(ZIP) => of_a_zip(writer, link)?,
        false => {
            return Err(format!(
                "has `{}`, which hetacc does not offload",
                link.name()
            ));
        }
    };
    Ok(Parts {
        is_independent: link.name().starts_with("par_"),
        ..parts
    })
}

/// Has `ndarray` allocate the `result` with the layout that it would choose, and then writes each value there.
fn into_result(
    writer: Writer<'_>,
    allocation: TokenStream,
    slot: &TokenStream,
    value: TokenStream,
) -> Consumer {
    let result = writer.name("result");
    Consumer {
        first: code!(writer => let mut #result = #allocation;),
        // SAFETY of the generated code: the loop has written each element.
        result: code!(writer => unsafe { #result.assume_init() }),
        ..Consumer::each(code!(writer => #slot.write(#value);))
    }
}

fn of_a_zip<'f>(writer: Writer<'f>, link: Link<'f>) -> Result<Parts, Obstacle> {
    let (mut zip, is_inert) = Zip::of(writer, &link.call.receiver)?;
    let arguments = &link.call.args;
    let result = writer.name("result");
    let name = link.name();
    let name = name.trim_start_matches("par_");
    match name {
        "map_collect" if !is_inert => {
            return Err("calls something else to make its producers".into());
        }
        "map_collect" => zip
            .producers
            .push(syn::parse2(code!(writer => &mut #result)).expect("it is a reference")),
        "map_assign_into" => zip.producers.push(arguments[0].clone()),
        _ => {
            let (header, items) = zip.header(writer);
            return Ok(Parts::over_arrays(
                header,
                Consumer::of(writer, link, &items)?,
            ));
        }
    }
    let (header, mut items) = zip.header(writer);
    let slot = items.pop().expect("it has just been added");
    let value = writer.applied_to_all(&arguments[arguments.len() - 1], &items)?;
    let receiver = &link.call.receiver;
    let ignored = items.iter().map(|_| quote!(_));
    let consumer = match name {
        "map_collect" => into_result(
            writer,
            code!(writer => #receiver.map_collect(|#(#ignored),*| ::core::mem::MaybeUninit::uninit())),
            &slot,
            value,
        ),
        _ => Consumer::each(code!(writer => *#slot = #value;)),
    };
    Ok(Parts::over_arrays(header, consumer))
}

fn of_an_array(writer: Writer<'_>, link: Link<'_>) -> Result<Parts, Obstacle> {
    let [item, array, result] = ["item", "array", "result"].map(|kind| writer.name(kind));
    let receiver = &link.call.receiver;
    let argument = link.call.args.first();
    let copy = |reference: TokenStream| code!(writer => ::core::clone::Clone::clone(&*#reference));
    let update = match (link.name().trim_start_matches("par_"), argument) {
        ("fill", _) => slices::fill(writer, link)?,
        ("map_inplace", Some(function)) => {
            let call = writer.applied(function, &item)?;
            Consumer::each(code!(writer => #call;))
        }
        ("mapv_inplace", Some(function)) => {
            let value = writer.applied(function, copy(item.to_token_stream()))?;
            Consumer::each(code!(writer => *#item = #value;))
        }
        ("mapv", Some(function)) => {
            let value = writer.applied(function, copy(code!(writer => #item.0)))?;
            let allocation = code!(writer => #array.map(|_| ::core::mem::MaybeUninit::uninit()));
            let header = code!(writer => #array.__hetacc_producer().__hetacc_and((&mut #result).__hetacc_producer()));
            let mut parts = Parts::over_arrays(
                header,
                into_result(writer, allocation, &code!(writer => #item.1), value),
            );
            parts.bound = Some((array, code!(writer => (#receiver).__hetacc_view())));
            return Ok(parts);
        }
        _ => {
            let header = code!(writer => (#receiver).__hetacc_view().__hetacc_producer());
            return Ok(Parts::over_arrays(
                header,
                Consumer::of(writer, link, &[item.to_token_stream()])?,
            ));
        }
    };
    Ok(Parts::over_arrays(
        code!(writer => (#receiver).__hetacc_view_mut().__hetacc_producer()),
        update,
    ))
}
