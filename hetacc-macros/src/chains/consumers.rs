//! The call that ends a chain, as a variable and what each iteration does to that.

use super::callees::{Family, split};
use super::calls::{Link, Obstacle};
use super::parallel::is_vec;
use super::writer::{Writer, code};
use crate::syntax::place;
use hetacc_compiler::Sort;
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use syn::Expr;

const FLOATS: [&str; 2] = ["f32", "f64"];
pub(super) const INTEGERS: [&str; 12] = [
    "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize",
];
/// The types that are made of a `Vec` as they would be of its items.
const FROM_VEC: [&str; 3] = ["std::boxed::Box<[", "hetacc::Array<", "ndarray::ArrayBase<"];

#[derive(Default)]
pub(super) struct Consumer {
    /// The statements before the loop, which declare any variable.
    pub(super) first: TokenStream,
    pub(super) update: TokenStream,
    /// The chain's value.
    pub(super) result: TokenStream,
    /// The operator of a `reduction` that the variable `total` needs.
    pub(super) operator: Option<TokenStream>,
    /// Whether that changes the bits of a serial program.
    pub(super) reorders: bool,
    /// Whether its operands may come in any order.
    pub(super) commutes: bool,
    /// What holds once a serial chain takes no more items.
    pub(super) is_done: Option<TokenStream>,
    /// Whether it uses the `position` of the source's item.
    pub(super) needs_position: bool,
    /// Whether its first value may depend on what the source has done, and so must be evaluated after that.
    pub(super) starts_late: bool,
    pub(super) sort: Option<Sort>,
}

fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(_) => true,
        Expr::Path(path) => path.path.segments.len() > 1,
        Expr::Unary(negated) => is_constant(&negated.expr),
        _ => false,
    }
}

impl Consumer {
    /// One with no result.
    pub(super) fn each(update: TokenStream) -> Consumer {
        Consumer {
            update,
            ..Consumer::default()
        }
    }

    /// One whose `total` the compiler takes as it finds it.
    pub(super) fn exact(writer: Writer<'_>, first: TokenStream, update: TokenStream) -> Consumer {
        let total = writer.name("total");
        Consumer {
            first: code!(writer => let mut #total = #first;),
            result: total.to_token_stream(),
            ..Consumer::each(update)
        }
    }

    /// One that joins each value to its `total` with an associative function.
    pub(super) fn joined(
        writer: Writer<'_>,
        first: TokenStream,
        value: TokenStream,
        function: TokenStream,
    ) -> Consumer {
        let support = writer.support;
        let [total, earlier, later] = ["total", "earlier", "later"].map(|kind| writer.name(kind));
        // The clause only names the variable: the compiler finds the function in the runtime's `join`. That must have no size, so it holds
        // a named closure itself, and no reference to that.
        let update = code!(writer => #support::join(&mut #total, #value, move |#earlier, #later| #support::stateless_2(#earlier, #later, #function)););
        Consumer {
            operator: Some(code!(writer => +)),
            ..Consumer::exact(writer, first, update)
        }
    }

    /// The same for a function with no identity.
    pub(super) fn chosen(
        writer: Writer<'_>,
        value: TokenStream,
        function: TokenStream,
    ) -> Consumer {
        let support = writer.support;
        let [earlier, later] = ["earlier", "later"].map(|kind| writer.name(kind));
        Consumer::joined(
            writer,
            code!(writer => ::core::option::Option::None),
            code!(writer => ::core::option::Option::Some(#value)),
            code!(writer => |#earlier, #later| #support::either(#earlier, #later, #function)),
        )
    }

    /// `items` are the arguments that its closure gets for an item: that, or a `Zip`'s parts of it.
    pub(super) fn of(
        writer: Writer<'_>,
        link: Link<'_>,
        items: &[TokenStream],
    ) -> Result<Consumer, Obstacle> {
        let support = writer.support;
        let [item, total, position] = ["item", "total", "position"].map(|kind| writer.name(kind));
        let arguments = &link.call.args;
        let exact = |first, update| Consumer::exact(writer, first, update);
        let after = |first: TokenStream| [&[first], items].concat();
        let name = link.name();
        Ok(match (name.as_str(), link.family) {
            ("for_each" | "par_for_each", _) => {
                let call = writer.applied_to_all(&arguments[0], items)?;
                Consumer::each(code!(writer => #call;))
            }
            ("count", _) => exact(
                code!(writer => 0_usize),
                code!(writer => let _ = #item; #total += 1;),
            ),
            ("sum" | "product", _) => arithmetic(writer, link)?,
            ("fold", Family::Standard | Family::Ndarray) => {
                let next = writer.applied_to_all(&arguments[1], &after(total.to_token_stream()))?;
                Consumer {
                    operator: writer.is_marked.then(|| code!(writer => +)),
                    starts_late: !is_constant(&arguments[0]),
                    ..exact(
                        arguments[0].to_token_stream(),
                        code!(writer => #total = #next;),
                    )
                }
            }
            ("reduce", Family::Rayon) | ("par_fold", _) => {
                let identity = writer.function(&arguments[0], 0)?;
                let identity = code!(writer => (#identity)());
                let value = match name.as_str() {
                    "reduce" => item.to_token_stream(),
                    _ => writer.applied_to_all(&arguments[1], &after(identity.clone()))?,
                };
                Consumer::joined(
                    writer,
                    identity,
                    value,
                    writer.function(&arguments[arguments.len() - 1], 2)?,
                )
            }
            ("reduce", _) if !writer.is_marked => {
                return Err("has `reduce`, whose closure need not be associative unless its statement is marked".into());
            }
            ("reduce" | "reduce_with", _) => Consumer::chosen(
                writer,
                item.to_token_stream(),
                writer.function(&arguments[0], 2)?,
            ),
            ("all" | "any", _) => {
                let test = writer.applied_to_all(&arguments[0], items)?;
                let not = (name == "all").then(|| code!(writer => !));
                Consumer {
                    result: code!(writer => #not #total),
                    is_done: Some(total.to_token_stream()),
                    ..exact(
                        code!(writer => false),
                        code!(writer => #total |= #not #test;),
                    )
                }
            }
            ("position" | "position_first" | "position_any", _) => {
                let test = writer.applied(&arguments[0], &item)?;
                let none = code!(writer => ::core::primitive::usize::MAX);
                Consumer {
                    result: code!(writer => (#total != #none).then_some(#total)),
                    is_done: Some(code!(writer => #total != #none)),
                    needs_position: true,
                    ..exact(
                        none.clone(),
                        code!(writer => if #test { #total = ::core::cmp::min(#total, #position); }),
                    )
                }
            }
            ("collect" | "unzip" | "partition", _) => collection(writer, link)?,
            ("collect_into_vec", _) => {
                let target = &arguments[0];
                Consumer {
                    first: code!(writer => let #total: &mut #support::Vec<_> = #target; #total.clear();),
                    ..Consumer::each(code!(writer => #total.push(#item);))
                }
            }
            ("extend" | "par_extend", _)
                if is_vec(&link.callee.implementer) && place(&link.call.receiver).is_some() =>
            {
                let target = &link.call.receiver;
                Consumer::each(code!(writer => (#target).__hetacc_push(#item);))
            }
            ("extend" | "par_extend", _) => {
                return Err("extends something other than a `Vec` in a variable or a field".into());
            }
            _ => return Err(format!("has `{name}`, which hetacc does not offload")),
        })
    }
}

/// A `sum` or a `product`.
fn arithmetic(writer: Writer<'_>, link: Link<'_>) -> Result<Consumer, Obstacle> {
    let support = writer.support;
    let [item, total] = ["item", "total"].map(|kind| writer.name(kind));
    let name = link.name();
    let method = Ident::new(&name, writer.span);
    let ty = link.callee.result.as_str();
    let is_serial = link.family != Family::Rayon;
    if !FLOATS.contains(&ty) && !INTEGERS.contains(&ty) {
        let value = code!(writer => ::core::iter::once(#item).#method());
        let joined = Consumer::joined(
            writer,
            code!(writer => #support::#method::of_none()),
            value,
            code!(writer => #support::#method::of_two),
        );
        return (!is_serial || writer.is_marked)
            .then_some(joined)
            .ok_or(format!(
                "has a `{name}` of `{ty}`, which need not be associative"
            ));
    }
    let (operator, assign) = match name.as_str() {
        "sum" => (code!(writer => +), code!(writer => +=)),
        _ => (code!(writer => *), code!(writer => *=)),
    };
    let number = Ident::new(ty, writer.span);
    let number = code!(writer => ::core::primitive::#number);
    let first = match (link.family, name.as_str()) {
        // Only `std`'s sum of floats starts from `-0.0`.
        (Family::Ndarray, "sum") => code!(writer => 0 as #number),
        _ => code!(writer => ::core::iter::empty::<#number>().#method::<#number>()),
    };
    Ok(Consumer {
        operator: Some(operator),
        reorders: is_serial && FLOATS.contains(&ty),
        ..Consumer::exact(
            writer,
            first,
            code!(writer => #total #assign #support::Operand::<#number>::value(#item);),
        )
    })
}

/// One that pushes onto one new `Vec`, or two.
fn collection(writer: Writer<'_>, link: Link<'_>) -> Result<Consumer, Obstacle> {
    let support = writer.support;
    let [item, first, second] = ["item", "collected", "others"].map(|kind| writer.name(kind));
    let ty = link.callee.result.as_str();
    let declare = |name: &Ident| code!(writer => let mut #name = #support::Vec::new(););
    let is_pair = ty
        .strip_prefix('(')
        .is_some_and(|pair| split(&pair[..pair.len() - 1], ", ").into_iter().all(is_vec));
    let update = match link.name().as_str() {
        "collect" if is_vec(ty) || FROM_VEC.iter().any(|it| ty.starts_with(it)) => {
            return Ok(Consumer {
                first: declare(&first),
                result: match is_vec(ty) {
                    true => first.to_token_stream(),
                    false => code!(writer => ::core::convert::From::from(#first)),
                },
                ..Consumer::each(code!(writer => #first.push(#item);))
            });
        }
        "unzip" if is_pair => code!(writer => #first.push(#item.0); #second.push(#item.1);),
        "partition" if is_pair => {
            let test = writer.applied(&link.call.args[0], code!(writer => &#item))?;
            code!(writer => if #test { #first.__hetacc_push(#item) } else { #second.__hetacc_push(#item) })
        }
        _ => return Err(format!("collects a `{ty}`, and not a `Vec`")),
    };
    Ok(Consumer {
        first: [&first, &second].map(declare).into_iter().collect(),
        result: code!(writer => (#first, #second)),
        ..Consumer::each(update)
    })
}
