//! The clauses of one `#[offload(..)]`.

use crate::errors::Errors;
use crate::syntax::{Key, Operator, is_mark, place};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, GenericArgument, LitInt, Meta, Token};

const NAMES: &str = "`data`, `copyin`, `copyout`, `copy`, `create`, `present`, `if`, `collapse`, \
                     `reduction`, `scan`, `atomic`, `private`, `unsafe(independent)`, `async`, \
                     `device`, `instances` and `fast_math`";

#[derive(Clone, Default)]
pub(crate) struct Clauses {
    /// The keyword `data`.
    pub(crate) region: Option<Ident>,
    pub(crate) data: Vec<(Direction, Variable)>,
    pub(crate) asynchronous: Option<Ident>,
    pub(crate) conditions: Vec<Expr>,
    pub(crate) device: Option<Expr>,
    pub(crate) collapse: Option<(usize, LitInt)>,
    pub(crate) reductions: Vec<(Operator, Variable)>,
    pub(crate) scans: Vec<Variable>,
    pub(crate) atomics: Vec<Variable>,
    pub(crate) privates: Vec<Variable>,
    pub(crate) independent: Option<Ident>,
    pub(crate) instances: Vec<(Ident, GenericArgument)>,
    pub(crate) fast_math: Option<Ident>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
    Both,
    Create,
    Present,
}

/// A variable or one of its fields.
#[derive(Clone)]
pub(crate) struct Variable {
    pub(crate) tokens: Expr,
    pub(crate) key: Key,
    /// Whether the clause is on a region or the function, and so may be meant for another of its loops.
    pub(crate) is_inherited: bool,
}

impl Clauses {
    /// The clauses of all marks among `attributes`, or `None` if there is no mark.
    pub(crate) fn of(attributes: &[Attribute], errors: &mut Errors) -> Option<Clauses> {
        let mut clauses = None;
        for mark in attributes.iter().filter(|attribute| is_mark(attribute)) {
            let clauses = clauses.get_or_insert_with(Clauses::default);
            match &mark.meta {
                Meta::Path(_) => {}
                Meta::List(list) => clauses.add(list.tokens.clone(), errors),
                Meta::NameValue(_) => {
                    errors.add(mark, "expected clauses", "write `#[offload(..)]`")
                }
            }
        }
        clauses
    }

    /// Each clause is parsed apart, so that one mistake does not hide the next.
    pub(crate) fn add(&mut self, tokens: TokenStream, errors: &mut Errors) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is_comma =
            |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == ',');
        for clause in tokens.split(is_comma).filter(|clause| !clause.is_empty()) {
            let parse = |input: ParseStream<'_>| self.parse_one(input, errors);
            if let Err(error) = parse.parse2(clause.iter().cloned().collect()) {
                errors.push(error);
            }
        }
    }

    fn parse_one(&mut self, input: ParseStream<'_>, errors: &mut Errors) -> syn::Result<()> {
        let name = Ident::parse_any(input)?;
        let arguments = || match input.peek(syn::token::Paren) {
            true => {
                let content;
                syn::parenthesized!(content in input);
                Ok(content)
            }
            false => Err(mistake(
                &name,
                &format!("`{name}` needs arguments"),
                &format!("write `{name}(..)`"),
            )),
        };
        let mut data = |direction| {
            let variables = variables(&arguments()?)?.into_iter();
            self.data
                .extend(variables.map(|variable| (direction, variable)));
            syn::Result::Ok(())
        };
        match name.to_string().as_str() {
            "copyin" => data(Direction::In)?,
            "copyout" => data(Direction::Out)?,
            "copy" => data(Direction::Both)?,
            "create" => data(Direction::Create)?,
            "present" => data(Direction::Present)?,
            "data" => self.region = Some(name),
            "async" => self.asynchronous = Some(name),
            "fast_math" => self.fast_math = Some(name),
            "if" => self.conditions.push(arguments()?.parse()?),
            "device" => self.device = Some(arguments()?.parse()?),
            "atomic" => self.atomics.extend(variables(&arguments()?)?),
            "private" => self.privates.extend(variables(&arguments()?)?),
            "collapse" => {
                let literal: LitInt = arguments()?.parse()?;
                let most = hetacc_kernels::grid::MAX_NEST;
                match literal.base10_parse() {
                    Ok(depth) if (1..=most).contains(&depth) => {
                        self.collapse = Some((depth, literal))
                    }
                    _ => errors.add(
                        literal,
                        "this is no depth of a nest",
                        format!("give 1 to {most}"),
                    ),
                }
            }
            "reduction" => {
                let (operator, variables) = fold(&arguments()?)?;
                self.reductions
                    .extend(variables.into_iter().map(|v| (operator.clone(), v)));
            }
            "scan" => match fold(&arguments()?)? {
                (Operator::Add, variables) => self.scans.extend(variables),
                _ => errors.add(name, "a scan can only add", "write `scan(+: v)`"),
            },
            "unsafe" => match arguments()?.parse::<Ident>()? {
                claim if claim == "independent" => self.independent = Some(name),
                other => errors.add(other, "unknown claim", "write `unsafe(independent)`"),
            },
            "instances" => {
                let instances = Punctuated::<Instance, Token![,]>::parse_terminated(&arguments()?)?;
                self.instances.extend(
                    instances
                        .into_iter()
                        .map(|Instance(name, value)| (name, value)),
                );
            }
            "independent" => errors.add(
                name,
                "a wrong claim of independence is a data race",
                "write `unsafe(independent)`",
            ),
            _ => {
                return Err(mistake(
                    &name,
                    &format!("unknown clause `{name}`"),
                    &format!("the clauses are {NAMES}"),
                ));
            }
        }
        Ok(())
    }

    /// A loop's clauses together with those of a region or the function around it. A region chooses
    /// its device itself.
    pub(crate) fn inherit(mut self, outer: &Clauses) -> Clauses {
        let inherited = |variable: &Variable| Variable {
            is_inherited: true,
            ..variable.clone()
        };
        self.data
            .extend(outer.data.iter().map(|(d, v)| (*d, inherited(v))));
        self.reductions.extend(
            outer
                .reductions
                .iter()
                .map(|(op, v)| (op.clone(), inherited(v))),
        );
        self.scans.extend(outer.scans.iter().map(inherited));
        self.atomics.extend(outer.atomics.iter().map(inherited));
        self.privates.extend(outer.privates.iter().map(inherited));
        if outer.region.is_none() {
            self.conditions
                .splice(0..0, outer.conditions.iter().cloned());
            self.device = self.device.or_else(|| outer.device.clone());
        }
        self.instances.extend(outer.instances.iter().cloned());
        self.asynchronous = self.asynchronous.or_else(|| outer.asynchronous.clone());
        self.fast_math = self.fast_math.or_else(|| outer.fast_math.clone());
        self.collapse = self.collapse.or_else(|| outer.collapse.clone());
        self.independent = self.independent.or_else(|| outer.independent.clone());
        self
    }

    pub(crate) fn chooses_device(&self) -> bool {
        self.device.is_some() || !self.conditions.is_empty()
    }

    /// The value of `if` as a `bool`, and that of `device` as an `Option<&Device>`.
    pub(crate) fn device_values(&self, library: &TokenStream) -> (TokenStream, TokenStream) {
        let conditions = &self.conditions;
        let device = self.device.as_ref().map_or(
            quote!(::core::option::Option::None),
            |device| quote!(::core::option::Option::Some::<&#library::Device>(&(#device))),
        );
        (
            quote!(true #(&& ::core::convert::identity::<bool>(#conditions))*),
            device,
        )
    }

    /// Whether such a data clause names the place, or a struct that it lies in.
    pub(crate) fn names(&self, key: &Key, is_wanted: impl Fn(Direction) -> bool) -> bool {
        let mut data = self.data.iter();
        data.any(|(direction, variable)| is_wanted(*direction) && variable.key.holds(key))
    }

    pub(crate) fn has_residency_clause(&self) -> bool {
        (self.data.iter())
            .any(|(direction, _)| matches!(direction, Direction::Create | Direction::Present))
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &Variable> {
        let data = self.data.iter().map(|(_, variable)| variable);
        data.chain(self.updated()).chain(&self.privates)
    }

    /// The variables of the clauses that say how iterations share a write.
    pub(crate) fn updated(&self) -> impl Iterator<Item = &Variable> {
        let reductions = self.reductions.iter().map(|(_, variable)| variable);
        reductions.chain(&self.scans).chain(&self.atomics)
    }

    /// One mark cannot tell a variable two things.
    pub(crate) fn check_contradictions(&self, errors: &mut Errors) {
        for (position, (direction, variable)) in self.data.iter().enumerate() {
            let name = &variable.key;
            let same = self.data[..position]
                .iter()
                .find(|(_, earlier)| earlier.key == *name);
            let help = match same {
                Some((earlier, _))
                    if earlier != direction && earlier.copies() && direction.copies() =>
                {
                    format!("write `copy({name})` for both directions")
                }
                Some(_) => String::from("remove one"),
                None => continue,
            };
            errors.add(
                &variable.tokens,
                format!("`{name}` is in two data clauses"),
                help,
            );
        }
        let updated: Vec<_> = self.updated().chain(&self.privates).collect();
        for (position, variable) in updated.iter().enumerate() {
            if updated[..position]
                .iter()
                .any(|earlier| earlier.key == variable.key)
            {
                let cause = format!(
                    "`{}` is in two clauses that say how it is updated",
                    variable.key
                );
                errors.add(
                    &variable.tokens,
                    cause,
                    "keep one `reduction`, `scan`, `atomic` or `private`",
                );
            }
        }
    }
}

impl Direction {
    fn copies(self) -> bool {
        matches!(self, Direction::In | Direction::Out | Direction::Both)
    }
}

fn mistake(at: impl quote::ToTokens, cause: &str, help: &str) -> syn::Error {
    syn::Error::new_spanned(at, format!("{cause}\nhelp: {help}"))
}

fn variables(input: ParseStream<'_>) -> syn::Result<Vec<Variable>> {
    let exprs = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
    if exprs.is_empty() {
        return Err(input.error("expected a variable"));
    }
    let variable = |tokens: Expr| match place(&tokens) {
        Some((_, key)) => Ok(Variable {
            tokens,
            key,
            is_inherited: false,
        }),
        None => Err(mistake(
            tokens,
            "expected a variable or a field",
            "name the whole array: hetacc works out which of its elements a loop uses",
        )),
    };
    exprs.into_iter().map(variable).collect()
}

/// `operator: variable, ..`
fn fold(input: ParseStream<'_>) -> syn::Result<(Operator, Vec<Variable>)> {
    use syn::BinOp;
    let help =
        "write one of `+ * min max & | ^ && ||`, or a function's path, then `:` and the variables";
    let unknown = |error: syn::Error| {
        syn::Error::new(error.span(), format!("expected an operator\nhelp: {help}"))
    };
    let operator = match input.fork().parse::<BinOp>() {
        Ok(BinOp::Lt(_)) | Err(_) => match input.parse::<syn::ExprPath>().map_err(unknown)? {
            function if function.path.is_ident("min") => Operator::Min,
            function if function.path.is_ident("max") => Operator::Max,
            function => Operator::Custom(function),
        },
        Ok(_) => match input.parse()? {
            BinOp::Add(_) => Operator::Add,
            BinOp::Mul(_) => Operator::Mul,
            BinOp::BitAnd(_) => Operator::BitAnd,
            BinOp::BitOr(_) => Operator::BitOr,
            BinOp::BitXor(_) => Operator::BitXor,
            BinOp::And(_) => Operator::And,
            BinOp::Or(_) => Operator::Or,
            other => return Err(mistake(other, "this operator is not associative", help)),
        },
    };
    input
        .parse::<Token![:]>()
        .map_err(|error| syn::Error::new(error.span(), format!("expected `:`\nhelp: {help}")))?;
    Ok((operator, variables(input)?))
}

/// `T = f32`
struct Instance(Ident, GenericArgument);

impl Parse for Instance {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let name = Ident::parse_any(input)?;
        input.parse::<Token![=]>()?;
        Ok(Instance(name, input.parse()?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: &str = "copyin copy create present data async fast_math if device atomic collapse \
        reduction scan unsafe independent instances min max a self . 0 7 99999999999999999999999 1.5 'x \
        \"s\" T f32 = : :: , , , + * & && || ^ < > - # ! $ r#fn _";

    fn soup(random: &mut fastrand::Rng, depth: u8) -> String {
        let words = Vec::from_iter(WORDS.split_whitespace());
        let count = random.usize(..6);
        let piece = |_| match random.u8(..9) {
            0..3 if depth > 0 => format!("({})", soup(random, depth - 1)),
            3 if depth > 0 => format!("[{}]", soup(random, depth - 1)),
            _ => format!(" {} ", words[random.usize(..words.len())]),
        };
        (0..count).map(piece).collect()
    }

    #[test]
    fn any_tokens_are_clauses_or_errors() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut outcomes = [0; 2];
        let names = Vec::from_iter(WORDS.split_whitespace().take(16));
        for _ in 0..20_000 {
            let name = names[random.usize(..names.len())];
            let text = format!("{name}({}){}", soup(&mut random, 2), soup(&mut random, 1));
            let mut errors = Errors::default();
            Clauses::default().add(text.parse().unwrap(), &mut errors);
            outcomes[usize::from(errors.is_empty())] += 1;
        }
        assert!(outcomes.iter().all(|&count| count > 100), "{outcomes:?}");
    }
}
