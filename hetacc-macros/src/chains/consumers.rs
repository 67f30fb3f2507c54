//! The call that ends a chain, as a variable and what each iteration does to that.

use super::callees::Family;
use super::calls::Link;
use super::source::Obstacle;
use super::stages::Writer;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::Expr;

const FLOATS: [&str; 2] = ["f32", "f64"];
const INTEGERS: [&str; 12] = [
    "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize",
];

/// All but `collect`.
#[derive(Default)]
pub(super) struct Consumer {
    /// The first value of the variable `total`, if there is one.
    pub(super) first: Option<TokenStream>,
    pub(super) update: TokenStream,
    /// The chain's value.
    pub(super) result: TokenStream,
    /// The operator of a `reduction` that the total needs.
    pub(super) operator: Option<TokenStream>,
    /// Whether that changes the bits of a serial program.
    pub(super) reorders: bool,
    /// What holds once a serial chain takes no more items.
    pub(super) is_done: Option<TokenStream>,
    pub(super) needs_position: bool,
    /// Whether its first value may depend on what the source has done, and so must be evaluated after that.
    pub(super) starts_late: bool,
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
    /// `is_marked` allows another order where an operator may be a float's.
    pub(super) fn of(
        link: Link<'_>,
        writer: Writer<'_>,
        is_marked: bool,
    ) -> Result<Consumer, Obstacle> {
        let Writer { span, support } = writer;
        let [item, total, position, earlier, later] =
            ["item", "total", "position", "earlier", "later"].map(|kind| writer.name(kind));
        macro_rules! code {
            ($($token:tt)*) => { quote_spanned!(span=> $($token)*) };
        }
        let arguments = &link.call.args;
        let is_serial = link.family == Family::Standard;
        let exact = |first, update| Consumer {
            first: Some(first),
            update,
            result: total.to_token_stream(),
            ..Consumer::default()
        };
        // The clause only names the variable: the compiler finds the function in the runtime's `join`. That must have no size, so it holds
        // a named closure itself, and no reference to that.
        let joined = |first, value: TokenStream, function: TokenStream| Consumer {
            operator: Some(code!(+)),
            ..exact(
                first,
                code!(#support::join(&mut #total, #value, move |#earlier, #later| #support::fold(#earlier, #later, #function));),
            )
        };
        let chosen = |value: TokenStream, function: TokenStream| {
            joined(
                code!(::core::option::Option::None),
                code!(::core::option::Option::Some(#value)),
                code!(|#earlier, #later| #support::either(#earlier, #later, #function)),
            )
        };
        let name = link.name();
        let method = Ident::new(&name, span);
        let ty = link.callee.result.as_str();
        Ok(match (name.as_str(), link.family) {
            ("for_each", _) => {
                let call = writer.applied(&arguments[0], &item)?;
                Consumer {
                    update: code!(#call;),
                    ..Consumer::default()
                }
            }
            ("count", _) => exact(code!(0_usize), code!(let _ = #item; #total += 1;)),
            ("sum" | "product", _) if FLOATS.contains(&ty) || INTEGERS.contains(&ty) => {
                let (operator, assign) = if name == "sum" {
                    (code!(+), code!(+=))
                } else {
                    (code!(*), code!(*=))
                };
                let number = Ident::new(ty, span);
                let number = code!(::core::primitive::#number);
                Consumer {
                    operator: Some(operator),
                    reorders: is_serial && FLOATS.contains(&ty),
                    ..exact(
                        code!(::core::iter::empty::<#number>().#method::<#number>()),
                        code!(#total #assign #support::Operand::<#number>::value(#item);),
                    )
                }
            }
            ("sum" | "product", Family::Rayon) => joined(
                code!(#support::#method::of_none()),
                code!(::core::iter::once(#item).#method()),
                code!(#support::#method::of_two),
            ),
            ("fold", Family::Standard) => {
                let function = writer.function(&arguments[1], 2)?;
                Consumer {
                    operator: is_marked.then(|| code!(+)),
                    starts_late: !is_constant(&arguments[0]),
                    ..exact(
                        arguments[0].to_token_stream(),
                        code!(#total = #support::fold(#total, #item, #function);),
                    )
                }
            }
            ("reduce", Family::Rayon) => {
                let identity = writer.function(&arguments[0], 0)?;
                joined(
                    code!((#identity)()),
                    item.to_token_stream(),
                    writer.function(&arguments[1], 2)?,
                )
            }
            ("reduce_with", Family::Rayon) => {
                chosen(item.to_token_stream(), writer.function(&arguments[0], 2)?)
            }
            ("min" | "max", _) => {
                let method = Ident::new(&format!("{name}_by"), span);
                chosen(
                    item.to_token_stream(),
                    code!(|#earlier, #later| ::core::cmp::#method(#earlier, #later, ::core::cmp::Ord::cmp)),
                )
            }
            ("min_by" | "max_by", Family::Rayon) => {
                let order = writer.function(&arguments[0], 2)?;
                chosen(
                    item.to_token_stream(),
                    code!(|#earlier, #later| ::core::cmp::#method(#earlier, #later, #order)),
                )
            }
            ("min_by_key" | "max_by_key", _) => {
                let key = writer.applied(&arguments[0], code!(&#item))?;
                Consumer {
                    result: code!(#total.map(|(_, #item)| #item)),
                    ..chosen(code!((#key, #item)), code!(#support::#method))
                }
            }
            ("all" | "any", _) => {
                let test = writer.applied(&arguments[0], &item)?;
                let not = (name == "all").then(|| code!(!));
                Consumer {
                    result: code!(#not #total),
                    is_done: Some(total.to_token_stream()),
                    ..exact(code!(false), code!(#total |= #not #test;))
                }
            }
            ("find" | "find_first" | "find_any", _) => {
                let test = writer.applied(&arguments[0], code!(&#item))?;
                let found = chosen(item.to_token_stream(), code!(|#earlier, _| #earlier));
                let update = &found.update;
                Consumer {
                    update: code!(if #test { #update }),
                    is_done: Some(code!(#total.is_some())),
                    ..found
                }
            }
            ("position" | "position_first" | "position_any", _) => {
                let test = writer.applied(&arguments[0], &item)?;
                let none = code!(::core::primitive::usize::MAX);
                Consumer {
                    result: code!((#total != #none).then_some(#total)),
                    is_done: Some(code!(#total != #none)),
                    needs_position: true,
                    ..exact(
                        none.clone(),
                        code!(if #test { #total = ::core::cmp::min(#total, #position); }),
                    )
                }
            }
            ("sum" | "product", _) => {
                return Err(format!(
                    "has a `{name}` of `{ty}`, which need not be associative"
                ));
            }
            ("min_by" | "max_by", _) => {
                return Err(format!(
                    "has `{name}`, whose comparison need not be a total order"
                ));
            }
            _ => return Err(format!("has `{name}`, which hetacc does not offload")),
        })
    }
}
