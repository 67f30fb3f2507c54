//! Keeps floats on the device between loops: a total that only later loops use, and what `statements` make of such totals and of
//! single elements.
//!
//! Each such variable has a `DeviceValue` beside it. Loops and those statements take that along, and any other mention fetches it first.
//!
//! Invariant: such a variable is only copied, assigned or formatted, and only by its own frame, so no borrow of it can be in the way.

mod statements;

use super::Host;
use super::guards::{Guard, Variable};
use super::links::{Links, Spared};
use super::survey::{Anchor, Frame, Mention, Placed, Root, Step, Tick, Use};
use crate::edits::Edits;
use crate::facts::shape;
use crate::outline::Kept;
use crate::syntax::arithmetic::{Assignment, Target, plain_binding};
use crate::syntax::{generated, identifiers};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use statements::{Operand, Statement};
use std::collections::{HashMap, HashSet};
use syn::Stmt;

/// Those of one frame.
pub(super) struct Scalars<'a> {
    variables: Vec<Float<'a>>,
    statements: Vec<Statement<'a>>,
}

struct Float<'a> {
    variable: &'a Variable<'a>,
    ty: &'static str,
    /// The statement that declares it.
    declaration: &'a Stmt,
    /// The loops that reduce it, and those that can read it from the device.
    producers: Vec<&'a Placed<'a>>,
    consumers: Vec<&'a Placed<'a>>,
}

impl<'a> Float<'a> {
    fn of(host: Host<'a>, frame: &'a Frame<'a>, variable: &'a Variable<'a>) -> Option<Float<'a>> {
        let ty = shape::float(variable.ty(host)?)?;
        let binding = host.survey.binding(variable.place.root)?;
        plain_binding(binding.local?)?;
        let (_, next) = binding.next.filter(|(start, next)| {
            *start == frame.start && std::ptr::eq(next.statement, variable.statement)
        })?;
        let declaration = next
            .block
            .stmts
            .iter()
            .take_while(|it| !std::ptr::eq(*it, next.statement))
            .last()?;
        let name = variable.token.to_string();
        let mut loops = Vec::from_iter(
            frame
                .loops
                .iter()
                .filter(|it| variable.scope.contains(&it.tick)),
        );
        loops.retain(|it| !host.is_async(it) && frame.units[it.unit].around.is_empty());
        let those = |names: fn(&'a super::Loop<'a>) -> &'a [String]| {
            Vec::from_iter(
                loops
                    .iter()
                    .copied()
                    .filter(|it| names(&host.loops[it.number]).contains(&name)),
            )
        };
        let float = Float {
            variable,
            ty,
            declaration,
            producers: those(|it| &it.totals),
            consumers: those(|it| &it.indirect),
        };
        // Another crate's instance of the function would have no answer, and no kernels that could take the variable.
        let is_closed = host.questions().is_plain(host.answers, &variable.token);
        (is_closed && float.has_one_meaning(host) && float.is_never_borrowed(host, frame))
            .then_some(float)
    }

    fn root(&self) -> Root {
        self.variable.place.root
    }

    fn beside(&self) -> Ident {
        generated("scalar", self.variable.number)
    }

    /// Whether its name means it all through its scope.
    fn has_one_meaning(&self, host: Host<'_>) -> bool {
        let Variable { scope, token, .. } = self.variable;
        let is_declared_again =
            |it: &Mention<'_>| matches!(&it.what, Use::Declares(name) if token == name);
        !(host.survey.bindings.values()).any(|it| it.name == token && scope.contains(&it.tick))
            && !(host.survey.mentions()).any(|it| scope.contains(&it.tick) && is_declared_again(it))
    }

    fn mentions<'m>(
        &self,
        host: Host<'a>,
        frame: &'m Frame<'a>,
    ) -> impl Iterator<Item = &'m Mention<'a>> {
        frame.mentions.iter().filter(move |it| self.is_in(host, it))
    }

    fn is_in(&self, host: Host<'a>, mention: &Mention<'a>) -> bool {
        self.variable.scope.contains(&mention.tick)
            && host.may_name(mention, |place| place.overlaps(&self.variable.place))
    }

    fn is_never_borrowed(&self, host: Host<'a>, frame: &Frame<'a>) -> bool {
        let is_brief = |mention: &Mention<'a>| {
            match (&mention.what, frame.units[mention.unit].anchor) {
            (Use::Loop(_), _) => true,
            (_, Anchor::Statement(statement @ Stmt::Macro(_))) => !identifiers(statement).contains("let"),
            (Use::Place(_, form), anchor) => form.site().is_some_and(|site| {
                let is_target = matches!(anchor, Anchor::Statement(statement)
                    if matches!(Assignment::of(statement), Some(Assignment { target: Target::Place(place, _), .. }) if std::ptr::eq(place, site)));
                is_target || host.fact(site).is_some_and(|fact| fact.is_copied)
            }),
            _ => false,
        }
        };
        let mut inner = host
            .survey
            .frames
            .iter()
            .filter(|it| it.start > frame.start);
        self.mentions(host, frame).all(is_brief)
            && inner.all(|it| self.mentions(host, it).next().is_none())
    }
}

impl<'a> Scalars<'a> {
    pub(super) fn find(
        host: Host<'a>,
        frame: &'a Frame<'a>,
        variables: &'a [Variable<'a>],
        guards: &[Guard<'a, '_>],
    ) -> Scalars<'a> {
        let own = variables.iter().filter(|it| it.frame == frame.start);
        let variables = Vec::from_iter(own.filter_map(|it| Float::of(host, frame, it)));
        let floats = HashMap::from_iter(variables.iter().map(|it| (it.root(), it.ty)));
        let mut statements = statements::find(host, frame, guards, &floats);
        statements.retain(|_| !frame.suspends);
        let mut scalars = Scalars {
            variables,
            statements,
        };
        loop {
            let roots = HashSet::<_>::from_iter(scalars.variables.iter().map(Float::root));
            scalars.statements.retain(
                |it| !matches!(it.target, Operand::Variable(root, _) if !roots.contains(&root)),
            );
            let Some(useless) = scalars
                .variables
                .iter()
                .position(|it| !scalars.gains(host, frame, it))
            else {
                return scalars;
            };
            scalars.variables.remove(useless);
        }
    }

    /// Whether a device may make its value and use it, and the host does not fetch it each time.
    fn gains(&self, host: Host<'a>, frame: &Frame<'a>, float: &Float<'a>) -> bool {
        let is_it = |operand: &Operand| matches!(operand, Operand::Variable(root, _) if *root == float.root());
        let is_on_device = |operand: &Operand| match operand {
            Operand::Variable(root, _) => {
                *root != float.root() && self.variables.iter().any(|it| it.root() == *root)
            }
            Operand::Element(_) => true,
            Operand::Other => false,
        };
        let (assigning, others): (Vec<_>, Vec<_>) =
            self.statements.iter().partition(|it| is_it(&it.target));
        let computing = assigning
            .iter()
            .filter(|it| it.operands.iter().any(|(_, operand)| is_on_device(operand)));
        let makers = Vec::from_iter(
            computing
                .map(|it| it.unit)
                .chain(float.producers.iter().map(|it| it.unit)),
        );
        let is_used = !float.consumers.is_empty()
            || others
                .iter()
                .any(|it| it.operands.iter().any(|(_, operand)| is_it(operand)));
        let host_loop = |unit: usize| frame.units[unit].steps.iter().rfind(|step| step.repeats);
        let is_in = |step: &Step<'_>, tick: Tick| host.survey.ticks(step.statement).contains(&tick);
        let is_fetched_often = |mention: &Mention<'a>| {
            !self.takes_along(float, mention.tick)
                && makers
                    .iter()
                    .filter_map(|&unit| host_loop(unit))
                    .any(|step| is_in(step, mention.tick))
        };
        !makers.is_empty() && is_used && !float.mentions(host, frame).any(is_fetched_often)
    }

    /// Whether the mention at a tick leaves a variable's value where it is.
    fn takes_along(&self, float: &Float<'a>, tick: Tick) -> bool {
        let mut loops = float.producers.iter().chain(&float.consumers);
        loops.any(|it| it.tick == tick)
            || self.operands().any(|it| matches!(it, Operand::Variable(root, at) if *root == float.root() && *at == Some(tick)))
    }

    fn operands(&self) -> impl Iterator<Item = &Operand> {
        (self.statements.iter()).flat_map(|it| {
            it.operands
                .iter()
                .map(|(_, operand)| operand)
                .chain([&it.target])
        })
    }

    /// Notes the elements that tell their guards themselves, and the variables that each loop shares.
    pub(super) fn spare(&self, links: &mut Links, kept: &mut [Kept]) {
        for operand in self.operands() {
            if let Operand::Element(element) = operand {
                links.spared.insert(element.tick, Spared::Linked);
            }
        }
        for float in &self.variables {
            for placed in float.producers.iter().chain(&float.consumers) {
                kept[placed.number]
                    .shared
                    .insert(float.variable.token.clone(), float.beside());
            }
        }
    }

    /// What must come before a mention.
    pub(super) fn fetches(
        &self,
        host: Host<'a>,
        mention: &Mention<'a>,
    ) -> impl Iterator<Item = TokenStream> {
        let named = (self.variables.iter())
            .filter(move |it| it.is_in(host, mention) && !self.takes_along(it, mention.tick));
        named.map(move |float| {
            let scalar = statements::scalar(host, float.ty);
            let beside = float.beside();
            let name = &float.variable.token;
            quote!(#scalar::fetch(&#beside, &mut #name);)
        })
    }

    /// Declares what stands beside the variables, and writes the statements anew. That comes after all other edits of their operands.
    pub(super) fn write(&self, host: Host<'_>, edits: &mut Edits<'_>) {
        let runtime = host.runtime();
        for float in &self.variables {
            let beside = float.beside();
            let name = &float.variable.token;
            edits.before(float.declaration, quote!(let #beside = <#runtime::DeviceValue as ::core::default::Default>::default();));
            if !host
                .survey
                .binding(float.root())
                .is_some_and(|it| it.is_mutable)
            {
                edits.before_all(
                    float.variable.statement,
                    quote!(#[allow(unused_mut)] let mut #name = #name;),
                );
            }
        }
        let beside = |root| {
            self.variables
                .iter()
                .find(|it| it.root() == root)
                .map(Float::beside)
        };
        self.statements
            .iter()
            .for_each(|statement| statement.write(host, beside, edits));
    }
}
