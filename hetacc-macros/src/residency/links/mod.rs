//! The mentions that take a place's device copies along: moves, borrows, swaps, and the arguments of marked functions.
//!
//! Invariant: a mention is spared its hook only where the code that this adds does to the guards what it does to the values.

mod borrows;
mod calls;
mod lets;
mod moves;

use super::Host;
use super::entry::Entry;
use super::guards::{self, Guard};
use super::survey::{Event, Frame, Place, Tick};
use crate::edits::Edits;
use crate::facts::Fact;
use crate::syntax::generated;
use moves::Target;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use std::collections::{BTreeSet, HashMap};
use std::ptr::from_ref;
use syn::spanned::Spanned;
use syn::{Expr, Stmt};

/// Why a mention needs no download.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spared {
    Linked,
    /// It asks an array for its size.
    Size,
    /// It is passed to a function that follows none of its pointers.
    Shallow,
}

/// Guards go by their positions.
#[derive(Default)]
pub(super) struct Links {
    pub(super) spared: HashMap<Tick, Spared>,
    /// The events after which a place that the host has may be stale.
    pub(super) outdating: Vec<usize>,
    /// By the loops' numbers.
    pub(super) headers: HashMap<usize, Vec<Header>>,
    groups: Vec<Group>,
    aliases: Vec<usize>,
    partners: Vec<[usize; 2]>,
}

/// A borrow of a guarded place that the host makes for a loop's header.
pub(super) struct Header {
    /// What the compiler calls it.
    pub(super) name: String,
    pub(super) guard: usize,
    pub(super) path: Vec<String>,
    /// Whether it is a view or an iterator, whose fields are not the place's.
    pub(super) is_view: bool,
}

/// The guards between which one event may pass buffers.
#[derive(Default)]
struct Group {
    guards: BTreeSet<usize>,
    /// Whether a marked function or a loop's header takes part.
    is_for_loops: bool,
    /// Whether the function's caller or another field does.
    goes_elsewhere: bool,
}

/// A mention of a place in a guarded variable, which has no other name.
#[derive(Clone, Copy)]
struct Guarded<'a> {
    guard: usize,
    place: &'a Place,
    tick: Tick,
    fact: &'a Fact,
    span: Span,
}

struct Linker<'a, 'l, 'v> {
    host: Host<'a>,
    frame: &'l Frame<'a>,
    guards: &'l [Guard<'a, 'v>],
    edits: &'l mut Edits<'a>,
    runtime: TokenStream,
    links: Links,
    /// The current event's.
    group: Group,
    statement: Option<&'a Stmt>,
    slots: usize,
    /// Where the value of each marked call goes.
    results: HashMap<*const Expr, TokenStream>,
}

impl Links {
    pub(super) fn find<'a>(
        host: Host<'a>,
        frame: &Frame<'a>,
        guards: &[Guard<'a, '_>],
        edits: &mut Edits<'a>,
    ) -> Links {
        let mut linker = Linker {
            host,
            frame,
            guards,
            edits,
            runtime: host.runtime(),
            links: Links::default(),
            group: Group::default(),
            statement: None,
            slots: 0,
            results: HashMap::new(),
        };
        if frame.suspends || !host.was_probed() {
            return linker.links;
        }
        calls::sizes(&mut linker);
        if let (true, Some(last @ Stmt::Expr(tail, None))) =
            (frame.is_function, host.function.block.stmts.last())
        {
            linker.grouped(Some(last), |linker| linker.returned(tail));
        }
        for placed in &frame.loops {
            linker.grouped(None, |linker| borrows::header(linker, placed.number));
        }
        // An outer one comes first, and says where the values of those inside it go.
        for (number, event) in frame.events.iter().enumerate() {
            let statement = frame.units[event.unit]
                .steps
                .last()
                .map(|step| step.statement);
            if statement.is_some() && linker.grouped(statement, |linker| linker.event(event)) {
                linker.links.outdating.push(number);
            }
        }
        linker.links
    }

    /// Leaves the guards that a loop or another function may get buffers from, or give any to.
    pub(super) fn keep_wanted<'a>(
        &self,
        host: Host<'a>,
        frame: &Frame<'a>,
        guards: &mut Vec<Guard<'a, '_>>,
    ) {
        let mut wanted = BTreeSet::new();
        for (number, guard) in guards.iter_mut().enumerate() {
            let mut arrays = frame.loops.iter().flat_map(|placed| {
                host.loops[placed.number]
                    .arrays
                    .iter()
                    .map(|it| (it, placed.tick))
            });
            guard.is_for_loops = arrays.any(|(array, tick)| guard.has(&array.named.place, tick))
                || self
                    .groups
                    .iter()
                    .any(|group| group.is_for_loops && group.guards.contains(&number));
            let is_returned = self
                .groups
                .iter()
                .any(|group| group.goes_elsewhere && group.guards.contains(&number));
            wanted.extend(
                (guard.is_for_loops
                    || guard.position.is_some()
                    || is_returned && host.entry.is_some())
                .then_some(number),
            );
        }
        while let Some(group) = self
            .groups
            .iter()
            .find(|it| !it.guards.is_disjoint(&wanted) && !it.guards.is_subset(&wanted))
        {
            wanted.extend(&group.guards);
        }
        let mut numbers = 0..;
        guards.retain(|_| {
            numbers
                .next()
                .is_some_and(|number| wanted.contains(&number))
        });
    }

    /// Tells the guards what has been found of them.
    pub(super) fn note(&self, guards: &mut [Guard<'_, '_>]) {
        let linking = self
            .groups
            .iter()
            .filter(|it| it.guards.len() > 1 || it.is_for_loops || it.goes_elsewhere);
        linking
            .flat_map(|group| &group.guards)
            .for_each(|&number| guards[number].is_linked = true);
        self.aliases
            .iter()
            .for_each(|&number| guards[number].is_alias = true);
        // A rotation of several takes as many rounds.
        for &[one, other] in self
            .partners
            .iter()
            .cycle()
            .take(self.partners.len().pow(2))
        {
            for (to, from) in [(one, other), (other, one)] {
                for partner in [
                    vec![guards[from].variable.place.clone()],
                    guards[from].partners.clone(),
                ]
                .concat()
                {
                    if !guards[to].partners.contains(&partner) {
                        guards[to].partners.push(partner);
                    }
                }
            }
        }
    }
}

impl<'a> Linker<'a, '_, '_> {
    fn grouped<T>(&mut self, statement: Option<&'a Stmt>, link: impl FnOnce(&mut Self) -> T) -> T {
        self.statement = statement;
        let result = link(self);
        self.links.groups.push(std::mem::take(&mut self.group));
        result
    }

    /// Says whether it may outdate what the host has.
    fn event(&mut self, event: &Event<'a>) -> bool {
        match (event.expr(), event.local()) {
            (Some(expr @ Expr::Assign(assignment)), _) => {
                return lets::assignment(self, expr, assignment).is_some();
            }
            (
                Some(Expr::Return(syn::ExprReturn {
                    expr: Some(value), ..
                })),
                _,
            ) if self.frame.is_function => self.returned(value),
            (Some(Expr::If(choice)), _) => lets::choice(self, choice),
            (Some(call), _) => return calls::call(self, call),
            (_, Some((local, Some(next)))) => lets::local(self, local, next),
            _ => {}
        }
        false
    }

    fn returned(&mut self, value: &'a Expr) {
        if self.host.entry.is_some() {
            self.group.goes_elsewhere = true;
            moves::flow(
                self,
                value,
                &Target {
                    guard: Entry::result(),
                    path: Vec::new(),
                },
            );
        }
    }

    /// A new guard for a value on its way, which lasts as long as the current statement.
    fn slot(&mut self) -> Target {
        self.slots += 1;
        Target {
            guard: generated(&format!("slot{}_", self.frame.start), self.slots),
            path: Vec::new(),
        }
    }

    /// Once something uses it.
    fn define(&mut self, Target { guard, .. }: &Target) {
        let runtime = &self.runtime;
        let statement = self.statement.expect("an event lies in one");
        self.edits.before(
            statement,
            quote!(let #guard = #runtime::ResidencyGuard::temporary();),
        );
    }

    fn guarded(&self, expr: &Expr) -> Option<Guarded<'a>> {
        let (site, place, tick) = self
            .host
            .survey
            .places
            .get(&from_ref(crate::syntax::peel(expr)))?;
        let guard = self
            .guards
            .iter()
            .position(|guard| guard.has(place, *tick) && !guard.is_pointed_at)?;
        let fact = self
            .host
            .fact(site)
            .filter(|fact| !fact.is_behind_deref && !fact.is_derefed)?;
        Some(Guarded {
            guard,
            place,
            tick: *tick,
            fact,
            span: expr.span(),
        })
    }

    /// Spares the mention its hook, and gives the runtime's place for it.
    fn link(&mut self, mention: Guarded<'a>) -> TokenStream {
        self.links.spared.insert(mention.tick, Spared::Linked);
        self.group.guards.insert(mention.guard);
        guards::at(
            &self.guards[mention.guard].name(),
            mention.place.key.fields(),
            mention.span,
        )
    }

    /// The same for a place whose value is moved or replaced.
    fn link_value(&mut self, mention: Guarded<'a>) -> TokenStream {
        let (place, guard) = (self.link(mention), &self.guards[mention.guard]);
        let name = guard.name();
        match mention.place.key.fields().is_empty()
            && crate::facts::shape::referent(guard.ty).is_none()
        {
            true => quote::quote_spanned!(mention.span=> #name.variable()),
            false => place,
        }
    }

    /// Has `code` evaluated just after the expression.
    fn then(&mut self, expr: &'a Expr, code: TokenStream) {
        let runtime = self.runtime.clone();
        self.edits
            .enclose(expr, move |value| quote!(#runtime::then(#value, #code)));
    }

    /// Has it evaluated just before.
    fn first(&mut self, expr: &'a Expr, code: TokenStream) {
        let runtime = self.runtime.clone();
        self.edits
            .enclose(expr, move |value| quote!(#runtime::after(#code, #value)));
    }
}
