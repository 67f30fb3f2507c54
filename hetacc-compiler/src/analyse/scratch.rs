//! Array privatisation: finds the arrays that each iteration fills before it reads them, so that each thread can have a
//! copy. The last iteration has the array itself, which so ends as it does in the serial loop.
//!
//! A *cover* is a range of bytes that every iteration is certain to write. What is known to be written is always a
//! prefix of the array, which grows with each cover that starts inside it.
//!
//! Invariant: this only says how far that prefix reaches at each access. The footprint decides, for a call's sizes,
//! whether every read lies within it, and every write within the prefix that an iteration ends with.

use super::body::Body;
use super::effects::{Kind, Object, Touch};
use super::evolution::{Evolution, unsigned};
use super::nest::Level;
use super::shadows::Shadow;
use super::terms::{Atom, Term, limits};
use super::usual::usual;
use crate::cfg::LoopId;
use crate::ir::Site;
use hetacc_footprint::{Operator, Relation};

/// An array of which each thread has a copy.
pub(super) struct Scratch {
    pub(super) array: usize,
    /// For each of its touches, prefixes that it may rely on. It is safe if it ends within any. `None` if it is safe
    /// anyway.
    pub(super) prefixes: Vec<Option<Vec<Term>>>,
    /// The counts that those take for granted, each with a store of its loop. It is unsafe if such a loop ends sooner.
    pub(super) counts: Vec<(Site, Term)>,
}

struct Cover {
    /// Its first store.
    site: Site,
    first: Term,
    bytes: Term,
    /// The inner loop that writes it, and how much each of that loop's steps does.
    steps: Option<(LoopId, i128)>,
    /// 0 if that loop's index wraps on its way, and else 1.
    is_even: Term,
    /// The count that this presumes of that loop, if its own moves with the nest.
    presumed: Option<Term>,
}

/// A touch, with its offset and its size.
struct Span<'t, 'a> {
    touch: &'t Touch<'a>,
    offset: Term,
    bytes: Term,
}

struct Search<'s, 'b, 'a> {
    body: &'s Body<'a>,
    evolution: &'s mut Evolution<'b, 'a>,
    /// The nest's innermost loop.
    level: LoopId,
}

/// Those for this nest. `has_totals` says that the loop has a result that is in no array.
pub(super) fn find<'a>(
    body: &Body<'a>,
    evolution: &mut Evolution<'_, 'a>,
    touches: &[Touch<'a>],
    levels: &[Level],
    has_totals: bool,
    shadows: &[Shadow],
) -> Vec<Scratch> {
    let mut search = Search {
        body,
        evolution,
        level: levels[levels.len() - 1].id,
    };
    let mut all = Vec::new();
    let mut has_output = has_totals;
    for array in 0..body.captures.arrays.len() {
        let touches = touches
            .iter()
            .filter(|touch| touch.object == Object::Array(array));
        if !touches.clone().any(|touch| touch.writes)
            || shadows
                .iter()
                .any(|it| it.subject == array && it.is_private())
        {
            continue;
        }
        let spans = Vec::from_iter(touches.map(|touch| {
            let [offset, bytes] = [touch.address, &touch.bytes]
                .map(|value| search.evolution.term(value, 64, touch.site.block));
            Span {
                touch,
                offset,
                bytes,
            }
        }));
        let moves = |span: &Span<'_, '_>| {
            let terms = &mut search.evolution.terms;
            let offset = usual(terms, &span.offset).unwrap_or_else(|| span.offset.clone());
            let counters = terms.dependence(&offset).counters;
            levels.iter().any(|level| counters.contains(&level.id))
        };
        let is_unfit =
            |span: &Span<'_, '_>| span.touch.kind == Kind::Atomic || span.touch.choice.is_some();
        if spans.iter().any(moves)
            || spans.iter().any(is_unfit)
            || body.captures.arrays[array].pool.is_some()
        {
            has_output = true;
        } else {
            let covers = search.covers(&spans);
            let counts = covers
                .iter()
                .filter_map(|it| Some((it.site, it.presumed.clone()?)))
                .collect();
            let prefixes = search.prefixes(&spans, &covers);
            all.extend(prefixes.map(|prefixes| Scratch {
                array,
                prefixes,
                counts,
            }));
        }
    }
    // A loop that has nothing to show for its earlier iterations is a time loop, or a mistake.
    all.retain(|_| has_output);
    all
}

impl Search<'_, '_, '_> {
    /// `None` if some read plainly comes before its write.
    fn prefixes(
        &mut self,
        spans: &[Span<'_, '_>],
        covers: &[Cover],
    ) -> Option<Vec<Option<Vec<Term>>>> {
        let last = self.reach(covers.iter());
        (!covers.is_empty()).then_some(())?;
        let prefixes = |span: &Span<'_, '_>| {
            let site = span.touch.site;
            let has_written_it = |other: &Span<'_, '_>| {
                other.touch.writes
                    && other.touch.kind == Kind::Plain
                    && span.touch.kind == Kind::Plain
                    && (&other.offset, &other.bytes) == (&span.offset, &span.bytes)
                    && self.precedes(other.touch.site, site)
                    && self.body.cfg.loop_of[other.touch.site.block]
                        == self.body.cfg.loop_of[site.block]
            };
            if span.touch.writes {
                return Some(Some(vec![last.clone()]));
            } else if spans.iter().any(has_written_it) {
                return Some(None);
            }
            let earlier = Vec::from_iter(
                covers
                    .iter()
                    .filter(|cover| self.is_complete_at(cover, site)),
            );
            let done = self.reach(earlier.iter().copied());
            let mut prefixes = vec![done.clone()];
            for cover in covers {
                if let Some((id, stride)) = cover
                    .steps
                    .filter(|&(id, _)| self.body.cfg.contains(id, site.block))
                {
                    let steps = self.evolution.terms.atom(Atom::Counter(id)) * Term::from(stride);
                    let ahead = span.offset.clone() - cover.first.clone() - steps.clone();
                    if ahead.constant().is_none_or(|ahead| ahead < 0) {
                        let first = self
                            .evolution
                            .terms
                            .wrapped(unsigned(64), cover.first.clone());
                        prefixes.push(
                            self.starts_within(&first, &done)
                                * (first + steps)
                                * cover.is_even.clone(),
                        );
                    }
                }
            }
            let may_be_anywhere = span.offset.constant().is_none();
            let is_long = |cover: &&Cover| cover.bytes != span.bytes;
            let is_plausible = prefixes.len() > 1
                || earlier
                    .iter()
                    .any(|cover| !may_be_anywhere || is_long(cover));
            is_plausible.then_some(Some(prefixes))
        };
        spans.iter().map(prefixes).collect()
    }

    fn precedes(&self, first: Site, then: Site) -> bool {
        match first.block == then.block {
            true => first.position < then.position,
            false => self.body.cfg.dominates(first.block, then.block),
        }
    }

    fn is_complete_at(&self, cover: &Cover, site: Site) -> bool {
        let cfg = &self.body.cfg;
        match cover.steps {
            Some((id, _)) => {
                !cfg.contains(id, site.block) && cfg.dominates(cfg.loops[id].header, site.block)
            }
            None => self.precedes(cover.site, site),
        }
    }

    /// 1 if a cover that starts at `first` leaves no gap after the prefix, and else 0.
    fn starts_within(&mut self, first: &Term, prefix: &Term) -> Term {
        self.evolution
            .truth(Relation::LessOrEqual, prefix.clone() - first.clone())
    }

    /// The end of the prefix that these write.
    fn reach<'c>(&mut self, covers: impl Iterator<Item = &'c Cover>) -> Term {
        let mut covers = Vec::from_iter(covers);
        // Stores at constant offsets come in any order.
        covers.sort_by_key(|cover| cover.first.constant().unwrap_or(i128::MAX));
        covers.into_iter().fold(Term::default(), |prefix, cover| {
            let first = self
                .evolution
                .terms
                .wrapped(unsigned(64), cover.first.clone());
            let end = first.clone() + cover.bytes.clone();
            match [&prefix, &first, &end].map(Term::constant) {
                [Some(prefix), Some(first), Some(end)] => Term::from(if first <= prefix {
                    prefix.max(end)
                } else {
                    prefix
                }),
                _ => {
                    let end = self.starts_within(&first, &prefix) * end;
                    self.evolution
                        .terms
                        .atom(Atom::Binary(Operator::Max, prefix, end))
                }
            }
        })
    }

    /// In the order of the code.
    fn covers(&mut self, spans: &[Span<'_, '_>]) -> Vec<Cover> {
        let cfg = &self.body.cfg;
        let is_in_each = |id: LoopId, block| cfg.dominates(block, cfg.loops[id].latch);
        let stores = Vec::from_iter(spans.iter().filter(|span| {
            let block = span.touch.site.block;
            span.touch.writes
                && span.touch.kind == Kind::Plain
                && cfg.loop_of[block].is_some_and(|id| is_in_each(id, block))
        }));
        let mut covers = Vec::new();
        for store in &stores {
            let site = store.touch.site;
            let id = cfg.loop_of[site.block].expect("it is in a loop");
            let natural = cfg.loops[id];
            let cover = if id == self.level {
                let bytes = self
                    .evolution
                    .terms
                    .wrapped(unsigned(64), store.bytes.clone());
                Some(Cover {
                    site,
                    first: store.offset.clone(),
                    bytes,
                    steps: None,
                    is_even: 1.into(),
                    presumed: None,
                })
            } else if natural.parent == Some(self.level)
                && is_in_each(self.level, natural.header)
                && self.body.early_exit(id).is_none()
            {
                self.cover_of_loop(id, store, &stores)
            } else {
                None
            };
            let terms = &self.evolution.terms;
            covers.extend(cover.filter(|cover| {
                terms.is_invariant(&cover.first) && terms.is_invariant(&cover.bytes)
            }));
        }
        covers
    }

    /// The offset as if a narrow index that rises with the counter, such as `x as usize`, did not wrap. The second term is
    /// 1 if it does not in so many steps, and else 0.
    fn widened(&mut self, offset: &Term, counter: &Term, count: &Term) -> (Term, Term) {
        let terms = &mut self.evolution.terms;
        let narrow =
            offset
                .0
                .keys()
                .find_map(|atoms| match (&atoms[..], &terms[*atoms.first()?]) {
                    (&[atom], Atom::Wrapped(integer, index)) => {
                        let first = Some(index.clone() - counter.clone())
                            .filter(|first| terms.is_invariant(first))?;
                        Some((Term([(vec![atom], 1)].into()), *integer, first))
                    }
                    _ => None,
                });
        let Some((index, integer, first)) = narrow else {
            return (offset.clone(), 1.into());
        };
        let first = terms.wrapped(integer, first);
        let widened = terms.substituted(offset, &index, &(first.clone() + counter.clone()));
        let room = Term::from(limits(integer).1 + 1) - first - count.clone();
        (widened, self.evolution.truth(Relation::LessOrEqual, room))
    }

    /// What a loop writes, if its stores leave no gap from this one to the same in its next step.
    fn cover_of_loop(
        &mut self,
        id: LoopId,
        store: &Span<'_, '_>,
        stores: &[&Span<'_, '_>],
    ) -> Option<Cover> {
        let count = self.evolution.counts[id].clone()?;
        let terms = &mut self.evolution.terms;
        let presumed = (!terms.is_invariant(&count))
            .then(|| usual(terms, &count))
            .flatten();
        let count = presumed.clone().unwrap_or(count);
        let counter = self.evolution.terms.atom(Atom::Counter(id));
        let (offset, is_even) = self.widened(&store.offset, &counter, &count);
        let stride = *offset
            .0
            .get(counter.0.keys().next()?)
            .filter(|&&stride| stride > 0)?;
        let mut written = 0;
        while written < stride {
            let is_next = |other: &&&Span<'_, '_>| {
                self.body.cfg.loop_of[other.touch.site.block] == Some(id)
                    && other.offset == store.offset.clone() + written.into()
            };
            written += stores
                .iter()
                .find(is_next)?
                .bytes
                .constant()
                .filter(|&bytes| bytes > 0)?;
        }
        let count = self
            .evolution
            .terms
            .atom(Atom::Binary(Operator::Max, count, Term::default()));
        Some(Cover {
            site: store.touch.site,
            first: offset - counter * stride.into(),
            bytes: count * stride.into() * is_even.clone(),
            is_even,
            presumed,
            steps: Some((id, stride)),
        })
    }
}
