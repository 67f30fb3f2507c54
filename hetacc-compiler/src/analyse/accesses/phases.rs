//! Describes a loop with pivots: only its second phase writes, and only in the other iterations.

use super::Finder;
use crate::analyse::pivots::Pivot;
use crate::analyse::terms::{Atom, Term};
use crate::captures::input_name;
use crate::ir::Value;
use hetacc_footprint::{Access, Effect, Relation};

impl Finder<'_, '_, '_> {
    /// It comes after all accesses have been added. A pivot's store is a comparison, and so each write is a read too.
    pub(super) fn add_phases(&mut self, pivots: &[Pivot]) {
        let Some(phase) = self.body.captures.phase.filter(|_| !pivots.is_empty()) else {
            return;
        };
        let phase = self.evolution.term(&Value::Local(input_name(phase)), 64, 0);
        for number in 0..self.builder.model.accesses.len() {
            let write = self.builder.model.accesses[number];
            if write.effect == Effect::Read {
                continue;
            }
            let mut scope = self.guard(write.scope, &Term::default(), Relation::Less, &phase);
            for pivot in pivots {
                let counter = self
                    .evolution
                    .terms
                    .atom(Atom::Counter(self.nest[pivot.level]));
                scope = self.guard(scope, &counter, Relation::NotEqual, &pivot.counter);
            }
            self.builder.model.accesses[number].scope = scope;
            self.builder.access(
                self.builder.model.sites[number],
                Access {
                    effect: Effect::Read,
                    ..write
                },
            );
        }
    }
}
