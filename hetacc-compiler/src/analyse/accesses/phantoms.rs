//! Describes the arrays whose own indices do not say whether iterations meet: pools and scratch arrays. That is asked of
//! a *phantom*, an array of no data.

use super::{Access, Finder};
use crate::analyse::effects::{Kind, Object, Touch};
use crate::analyse::evolution::unsigned;
use crate::analyse::objects;
use crate::analyse::scratch::Scratch;
use crate::analyse::shadows::Shadow;
use crate::analyse::terms::{Atom, Term};
use crate::captures::input_name;
use crate::ir::Value;
use hetacc_footprint::{self as footprint, Effect, Node, Relation, Scope, ScopeId};
use hetacc_kernels::shadow::private::MOST_ITERATIONS;

impl<'a> Finder<'_, '_, 'a> {
    /// Where an object lies in its pool is data, so each access may be to any of it.
    pub(super) fn add_pool(&mut self, array: usize, touches: &[&Touch<'a>]) -> Vec<Access> {
        let length = self.elements(array);
        self.add_length(array, &length);
        let add = |touch: &&Touch<'a>| {
            let effect = if touch.writes {
                Effect::Shared
            } else {
                Effect::Read
            };
            let is_atomic = touch.kind == Kind::Atomic;
            Access {
                is_atomic,
                is_shared: is_atomic,
                ..self.anywhere(array, touch, self.scopes[touch.site.block], effect)
            }
        };
        touches.iter().map(add).collect()
    }

    /// Pushes never meet, and may go anywhere in the room that the runtime has made for them.
    pub(super) fn add_room(&mut self, array: usize, touches: &[&Touch<'a>]) -> Vec<Access> {
        let length = self.elements(array);
        self.add_length(array, &length);
        let add = |touch: &&Touch<'a>| Access {
            is_shared: true,
            ..self.anywhere(array, touch, self.nest.len() - 1, Effect::Shared)
        };
        touches.iter().map(add).collect()
    }

    /// Only the last iteration touches the array itself.
    pub(super) fn add_scratch(&mut self, array: usize, touches: &[&Touch<'a>]) -> Vec<Access> {
        let length = self.elements(array);
        self.add_length(array, &length);
        let mut last = self.nest.len() - 1;
        for id in self.nest.clone() {
            let count = self.evolution.counts[id]
                .clone()
                .expect("the nest's loops are counted");
            let counter = self.evolution.terms.atom(Atom::Counter(id));
            last = self.guard(last, &count, Relation::LessOrEqual, &(counter + 1.into()));
        }
        let add = |touch: &&Touch<'a>| Access {
            is_shared: true,
            ..self.anywhere(array, touch, last, Effect::Update)
        };
        touches.iter().map(add).collect()
    }

    /// Iterations write only their copies of a private array, which they may fill from anywhere in it.
    pub(super) fn add_subject(&mut self, array: usize, touches: &[&Touch<'a>]) -> Vec<Access> {
        let length = self.elements(array);
        self.add_length(array, &length);
        let add = |touch: &&Touch<'a>| Access {
            writes: false,
            ..self.anywhere(array, touch, self.nest.len() - 1, Effect::Read)
        };
        touches.iter().map(add).collect()
    }

    pub(super) fn add_shadow(&mut self, shadow: &Shadow, all: &[Touch<'a>]) {
        let length = self
            .evolution
            .term(&Value::Local(input_name(shadow.length)), 64, 0);
        self.add_length(shadow.array, &length);
        let write = all
            .iter()
            .find(|it| it.object == Object::Array(shadow.subject) && it.writes);
        let innermost = self.body.cfg.loops[self.nest[self.nest.len() - 1]];
        // A rehearsal does not write its subjects.
        let site = write.map_or(self.body.function.terminator(innermost.latch), |it| it.site);
        let index = self.unknown(format!("shadow {}", shadow.array));
        let index = self.node(&index);
        let access = footprint::Access {
            array: shadow.array,
            scope: self.nest.len() - 1,
            index,
            effect: Effect::Shared,
            hoisted: false,
        };
        self.builder.access(site, access);
        if shadow.is_private() {
            let counts = self
                .nest
                .iter()
                .flat_map(|&id| self.evolution.counts[id].clone());
            let iterations = counts.fold(Term::from(1), |product, count| product * count);
            let margin = self.node(&(Term::from(i128::from(MOST_ITERATIONS)) - iterations));
            self.builder.model.outputs.push(margin);
        }
    }

    fn add_length(&mut self, array: usize, length: &Term) {
        let length = self.node(length);
        self.builder.model.lengths.push(length);
        self.builder
            .model
            .units
            .push(self.body.captures.arrays[array].element_bytes);
    }

    /// An access that may be to any element.
    fn anywhere(
        &mut self,
        array: usize,
        touch: &Touch<'a>,
        scope: ScopeId,
        effect: Effect,
    ) -> Access {
        let Touch { site, writes, .. } = *touch;
        let offset = self.unknown(format!("index {site:?} {writes} {array}"));
        let index = self.node(&offset);
        self.builder.access(
            site,
            footprint::Access {
                array,
                scope,
                index,
                effect,
                hoisted: false,
            },
        );
        Access {
            site,
            array,
            writes,
            address: touch.choice.is_none().then(|| touch.address.clone()),
            bytes: touch.bytes.clone(),
            use_of_copy: (touch.kind == Kind::Plain).then_some(writes),
            within: self.body.cfg.loop_of[site.block],
            index: None,
            is_single: false,
            regular: None,
            follows_counter: false,
            is_shared: false,
            is_atomic: false,
            is_scanned: false,
            unit: self.body.captures.arrays[array].element_bytes,
            offset,
            element: None,
        }
    }

    pub(super) fn guard(
        &mut self,
        parent: ScopeId,
        left: &Term,
        relation: Relation,
        right: &Term,
    ) -> ScopeId {
        let [left, right] = [left, right].map(|term| self.node(term));
        self.builder.scope(Scope::Guard {
            parent,
            left,
            relation,
            right,
        })
    }

    /// One that messages call as they do this array.
    fn add_phantom(&mut self, array: usize, length: i128) -> usize {
        let length = self.builder.push(Node::Constant(length));
        let model = &mut self.builder.model;
        model.lengths.push(length);
        model.phantoms.push(array);
        model.lengths.len() - 1
    }

    /// Every iteration reads the phantom's one element, and an access that goes past its prefixes writes that. So
    /// iterations meet if there can be such an access.
    pub(super) fn add_prefixes(
        &mut self,
        Scratch {
            array,
            prefixes,
            counts,
        }: &Scratch,
        all: &[Touch<'a>],
    ) {
        let phantom = self.add_phantom(*array, 1);
        let index = self.builder.push(Node::Constant(0));
        let access = |scope, effect| footprint::Access {
            array: phantom,
            scope,
            index,
            effect,
            hoisted: false,
        };
        let length = self.elements(*array)
            * i128::from(self.body.captures.arrays[*array].element_bytes).into();
        let touches = Vec::from_iter(
            all.iter()
                .filter(|touch| touch.object == Object::Array(*array)),
        );
        self.builder
            .access(touches[0].site, access(self.nest.len() - 1, Effect::Read));
        for (site, presumed) in counts {
            let id = self.body.cfg.loop_of[site.block].expect("it is in a loop");
            let count = self.evolution.counts[id].clone().expect("that is counted");
            let scope = self.guard(self.nest.len() - 1, &count, Relation::Less, presumed);
            self.builder.access(*site, access(scope, Effect::Update));
        }
        for (touch, prefixes) in touches.into_iter().zip(prefixes) {
            let Some(prefixes) = prefixes else {
                continue;
            };
            let block = touch.site.block;
            let [offset, bytes] =
                [touch.address, &touch.bytes].map(|value| self.evolution.term(value, 64, block));
            let end = match touch.kind {
                Kind::Plain => self.evolution.terms.wrapped(unsigned(64), offset + bytes),
                _ => length.clone(),
            };
            let mut scope = self.guard(self.scopes[block], &end, Relation::LessOrEqual, &length);
            for prefix in prefixes {
                scope = self.guard(scope, prefix, Relation::Less, &end);
            }
            self.builder
                .access(touch.site, access(scope, Effect::Update));
        }
    }

    /// Whether the accesses to a pool meet is asked of an array of no data, in which each object has a place of its own.
    pub(super) fn add_objects(
        &mut self,
        array: usize,
        accesses: Vec<&mut Access>,
        all: &[Touch<'a>],
    ) {
        let phantom = self.add_phantom(array, objects::NUMBERS);
        let touches = all
            .iter()
            .filter(|touch| touch.object == Object::Array(array));
        let spans = Vec::from_iter(touches.map(|touch| {
            let position = objects::position(self.body, self.evolution, all, touch)
                .filter(|_| touch.kind == Kind::Plain)?;
            Some((
                position,
                self.evolution.term(&touch.bytes, 64, touch.site.block),
            ))
        }));
        let terms = spans
            .iter()
            .flatten()
            .flat_map(|(position, bytes)| [&position.offset, bytes]);
        let zeros = terms
            .flat_map(|term| term.0.values())
            .map(|it| it.trailing_zeros());
        let unit = 1 << zeros.fold(4, u32::min);
        for (access, span) in accesses.into_iter().zip(spans) {
            let site = access.site;
            let mut scope = self.scopes[site.block];
            let known = span.and_then(|(position, bytes)| {
                Some((
                    position.number(self.evolution, unit)?,
                    bytes.divided(unit.into())?,
                ))
            });
            let mut index = self.builder.push(Node::Unknown(
                unsigned(objects::NUMBERS.ilog2()),
                self.builder.model.nodes.len(),
            ));
            if let Some((first, units)) = known {
                access.follows_counter = self.follows_counter(&first) || self.is_selective(scope);
                index = self.node(&first);
                if units != Term::from(1) {
                    let units = self
                        .evolution
                        .terms
                        .wrapped(unsigned(objects::OFFSET_BITS - unit.ilog2()), units);
                    scope = self.add_loop(Some(scope), &units);
                    let step = self.builder.push(Node::Counter(scope));
                    index = self
                        .builder
                        .push(Node::Binary(footprint::Operator::Add, index, step));
                }
            }
            let effect = if access.writes {
                Effect::Update
            } else {
                Effect::Read
            };
            self.builder.access(
                site,
                footprint::Access {
                    array: phantom,
                    scope,
                    index,
                    effect,
                    hoisted: false,
                },
            );
        }
    }
}
