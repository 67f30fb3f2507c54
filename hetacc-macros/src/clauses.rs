//! The clauses of one `#[offload(..)]`.

use crate::errors::Errors;
use crate::syntax::{Key, place};
use proc_macro2::{Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, GenericArgument, LitInt, Meta, Token};

const NAMES: &str = "`copyin`, `copyout`, `copy`, `if`, `collapse`, `reduction`, `scan`, \
                     `atomic`, `unsafe(independent)`, `device` and `instances`";

#[derive(Clone, Default)]
pub(crate) struct Clauses {
    pub(crate) data: Vec<(Direction, Variable)>,
    pub(crate) conditions: Vec<Expr>,
    pub(crate) device: Option<Expr>,
    pub(crate) collapse: Option<(usize, LitInt)>,
    pub(crate) reductions: Vec<(Operator, Variable)>,
    pub(crate) scans: Vec<Variable>,
    pub(crate) atomics: Vec<Variable>,
    pub(crate) independent: Option<Ident>,
    pub(crate) instances: Vec<(Ident, GenericArgument)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    In,
    Out,
    Both,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Operator {
    Add,
    Mul,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Custom(syn::ExprPath),
}

/// A variable or one of its fields.
#[derive(Clone)]
pub(crate) struct Variable {
    pub(crate) tokens: Expr,
    pub(crate) key: Key,
    /// Whether the clause is on the function, and so may be meant for another of its loops.
    pub(crate) is_inherited: bool,
}

pub(crate) fn is_mark(attribute: &Attribute) -> bool {
    let last = attribute.path().segments.last();
    last.is_some_and(|segment| segment.ident == "offload")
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
            "if" => self.conditions.push(arguments()?.parse()?),
            "device" => self.device = Some(arguments()?.parse()?),
            "atomic" => self.atomics.extend(variables(&arguments()?)?),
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
            "data" | "create" | "present" | "async" | "fast_math" => {
                input.parse::<TokenStream>()?;
                let cause = format!("this version of hetacc has no `{name}` clause yet");
                errors.add(
                    name,
                    cause,
                    "remove it: the program means the same without it",
                );
            }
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

    /// A loop's clauses together with its function's.
    pub(crate) fn inherit(mut self, function: &Clauses) -> Clauses {
        let inherited = |variable: &Variable| Variable {
            is_inherited: true,
            ..variable.clone()
        };
        self.data
            .extend(function.data.iter().map(|(d, v)| (*d, inherited(v))));
        self.reductions.extend(
            function
                .reductions
                .iter()
                .map(|(op, v)| (op.clone(), inherited(v))),
        );
        self.scans.extend(function.scans.iter().map(inherited));
        self.atomics.extend(function.atomics.iter().map(inherited));
        self.conditions
            .splice(0..0, function.conditions.iter().cloned());
        self.instances.extend(function.instances.iter().cloned());
        self.device = self.device.or_else(|| function.device.clone());
        self.collapse = self.collapse.or_else(|| function.collapse.clone());
        self.independent = self.independent.or_else(|| function.independent.clone());
        self
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = &Variable> {
        let data = self.data.iter().map(|(_, variable)| variable);
        data.chain(self.updated())
    }

    /// The variables of the clauses that say how iterations share a write.
    pub(crate) fn updated(&self) -> impl Iterator<Item = &Variable> {
        let reductions = self.reductions.iter().map(|(_, variable)| variable);
        reductions.chain(&self.scans).chain(&self.atomics)
    }

    /// A variable cannot be told two things.
    pub(crate) fn check_contradictions(&self, errors: &mut Errors) {
        for (position, (direction, variable)) in self.data.iter().enumerate() {
            let name = &variable.key;
            let same = self.data[..position]
                .iter()
                .find(|(_, earlier)| earlier.key == *name);
            let help = match same {
                Some((earlier, _)) if earlier == direction => String::from("remove one"),
                Some(_) => format!("write `copy({name})` for both directions"),
                None => continue,
            };
            errors.add(
                &variable.tokens,
                format!("`{name}` is in two data clauses"),
                help,
            );
        }
        let updated: Vec<_> = self.updated().collect();
        for (position, variable) in updated.iter().enumerate() {
            let is_twin = |earlier: &&Variable| {
                earlier.key == variable.key && earlier.is_inherited == variable.is_inherited
            };
            if updated[..position].iter().any(is_twin) {
                let cause = format!(
                    "`{}` is in two clauses that say how it is updated",
                    variable.key
                );
                errors.add(
                    &variable.tokens,
                    cause,
                    "keep one `reduction`, `scan` or `atomic`",
                );
            }
        }
    }
}

impl Operator {
    pub(crate) fn symbol(&self) -> String {
        String::from(match self {
            Operator::Add => "+",
            Operator::Mul => "*",
            Operator::Min => "min",
            Operator::Max => "max",
            Operator::BitAnd => "&",
            Operator::BitOr => "|",
            Operator::BitXor => "^",
            Operator::And => "&&",
            Operator::Or => "||",
            Operator::Custom(path) => return crate::syntax::text(path),
        })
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
