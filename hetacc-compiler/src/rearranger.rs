//! Looks for a better order of a loop's iterations, by applying the transformations of `analyse::rearrange` in turn.
//!
//! What comes of it is a few *stages*, each an ordinary loop. One whose iterations have another order cannot panic. The runtime runs those in the loop's place if
//! their premises hold for a call.
//!
//! Invariant: no result depends on what is tried here, or on the sampled sizes. Each call is checked.

use crate::analyse::rearrange::{self, Dimensions, Partition};
use crate::analyse::{self, Model, Speculation};
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::directive::{Directive, Inferred};
use crate::instance::{Loop, Rearranged};
use crate::ir::{self, Function};
use crate::sampling::{self, Sizes};
use crate::symbols::DOMAIN;
use crate::{link, normalise, schedule};
use hetacc_llvm::{Context, Module};

/// So many sets of dimensions are tried.
const MOST_ATTEMPTS: usize = 3;

/// A flat loop loses its divisions by so many numbers.
const MOST_DIVISORS: usize = 4;

/// Why a loop is to be rearranged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aim {
    /// Its outermost loop is parallel, and others may be.
    Speed,
    /// Its outermost loop is serial. Otherwise the loops inside it would be launched one by one.
    Parallelism,
}

/// A function, with any premise for it.
type Rewritten = (Function, Option<Model>);

/// A function that keeps elements in registers.
struct Promoted {
    body: ir::Module,
    premises: Vec<Model>,
    has_any: bool,
}

struct Rearranger<'r> {
    context: &'r Context,
    symbol: &'r str,
    found: &'r Loop,
    captures: &'r Captures,
    directive: &'r Directive,
    aim: Aim,
    /// Those for which the premises so far hold.
    samples: Vec<Sizes>,
}

/// `None` if the loop is best as it is written.
pub(crate) fn rearranged(
    context: &Context,
    symbol: &str,
    found: &Loop,
    directive: &Directive,
    aim: Aim,
) -> Option<Rearranged> {
    is_free(found, directive).then_some(())?;
    let captures = &found.captures;
    let mut rearranger = Rearranger {
        context,
        symbol,
        found,
        captures,
        directive,
        aim,
        samples: sampling::ordinary_sizes(found),
    };
    let has_scratch = !found.analysis.scratch.is_empty();
    let is_plain = aim == Aim::Speed && !has_scratch;
    if found.analysis.can_panic {
        let stage =
            (is_plain && rereads(found)).then(|| rearranger.with_copied_row_and_checks())??;
        return Some(Rearranged {
            only_adds_threads: false,
            stages: vec![stage],
            suits_cpu: false,
        });
    }
    let is_flat = is_plain && rearrange::delinearised(&found.body, captures, 0).is_some();
    let rereads = is_plain && rereads(found);
    let may_gain = is_flat
        || found.analysis.cfg.loops.len() > 1 && (!is_plain || rereads || rearranger.may_gain());
    may_gain.then_some(())?;
    let (function, checks) = rearrange::unchecked(&found.body, captures)?;
    // Sizes that a loop's checks allow are hard to guess, and only a fallback costs much.
    if !rearranger.narrow(&checks) && aim == Aim::Parallelism {
        return None;
    }
    let body = rearranger.simplified(function, &found.body)?;

    let special = is_flat
        .then(|| Some((rearranger.delinearised(&body)?, true)))
        .flatten();
    let special =
        special.or_else(|| rereads.then(|| Some((rearranger.with_copied_row(&body)?, false)))?);
    if let Some((mut stage, suits_cpu)) = special {
        stage.premises.push(checks);
        return Some(Rearranged {
            only_adds_threads: false,
            stages: vec![stage],
            suits_cpu,
        });
    }
    let stages = match aim {
        _ if has_scratch => Some(vec![rearranger.with_scratch(body)?]),
        // Statements between a nest's loops keep it from being a box, or make its iterations meet.
        Aim::Speed => Dimensions::of(&body, captures, &[])
            .filter(|it| it.all.contains(&vec![0]))
            .and_then(|it| rearranger.distributed(&body, Partition::Nests(&it)))
            .or_else(|| Some(vec![rearranger.stage(&body, true)?])),
        Aim::Parallelism => (rearranger.stage(&body, false).map(|stage| vec![stage]))
            .or_else(|| rearranger.distributed(&body, Partition::Arrays)),
    };
    let mut stages = stages?;
    let is_vectorised = |stage: &Loop| schedule::width_on_cpu(&stage.analysis).is_some();
    stages[0].premises.push(checks);
    Some(Rearranged {
        only_adds_threads: false,
        suits_cpu: aim == Aim::Parallelism
            || has_scratch
            || rearranger.keeps_order()
            || stages.iter().any(is_vectorised),
        stages,
    })
}

/// For the calls of a loop with pivots in which no iteration is one, the loop as it is written. That needs no inspection.
pub(crate) fn without_pivots(
    context: &Context,
    symbol: &str,
    found: &Loop,
    directive: &Directive,
) -> Option<Rearranged> {
    found.analysis.pivots.as_ref()?;
    let rearranger = Rearranger {
        context,
        symbol,
        found,
        captures: &found.captures,
        directive,
        aim: Aim::Speed,
        samples: Vec::new(),
    };
    let (function, checks) = rearrange::unchecked(&found.body, &found.captures)?;
    let body = rearranger.passed(function, &found.body, link::canonicalise)?;
    let stage = rearranger.read(body, found.analysis.levels.len())?;
    Some(Rearranged {
        only_adds_threads: false,
        stages: vec![Loop {
            premises: vec![checks],
            ..stage
        }],
        suits_cpu: true,
    })
}

/// For a loop whose inner iterations meet in exact updates, as in a histogram of each row, the `other` reading that has those atomic.
pub(crate) fn with_atomics(found: &Loop, other: Loop, directive: &Directive) -> Option<Rearranged> {
    let (own, its) = (&found.captures, &other.captures);
    let suits = is_free(found, directive)
        && is_free(&other, directive)
        && (&own.arrays, &own.inputs) == (&its.arrays, &its.inputs)
        && other.slots.iter().all(|it| found.slots.contains(it))
        && found.analysis.scratch.is_empty()
        && other.analysis.scratch.is_empty()
        && other.analysis.atomics.len() > found.analysis.atomics.len()
        && other.analysis.levels.len() >= found.analysis.levels.len()
        && sampling::meeting(&other).is_none();
    suits.then(|| Rearranged {
        stages: vec![Loop {
            slots: found.slots.clone(),
            ..other
        }],
        suits_cpu: false,
        only_adds_threads: true,
    })
}

/// Whether all that it does is to touch arrays, or to panic.
fn is_free(found: &Loop, directive: &Directive) -> bool {
    let Loop {
        captures, analysis, ..
    } = found;
    analysis.has_all_lanes
        && analysis.speculation == Speculation::Never
        && analysis.reductions.is_empty()
        && analysis.shadows.is_empty()
        && captures.phase.is_none()
        && captures.appends.is_empty()
        && captures.arrays.iter().all(|array| array.pool.is_none())
        && directive.parts.is_empty()
        && !directive.is_collapsed
        && !directive.claims_independence
}

/// Whether its iterations have loops within loops that only read.
fn rereads(found: &Loop) -> bool {
    let analysis = &found.analysis;
    let depth = analysis.levels.len();
    let is_deep = |id: LoopId| {
        analysis.cfg.loops[id]
            .parent
            .is_some_and(|parent| parent >= depth)
    };
    let mut deep = analysis
        .accesses
        .iter()
        .filter(|it| it.within.is_some_and(is_deep));
    deep.clone().next().is_some() && deep.all(|it| !it.writes)
}

impl Rearranger<'_> {
    /// The nest that a flat loop comes to.
    fn delinearised(&self, body: &ir::Module) -> Option<Loop> {
        let mut narrower = Rearranger {
            samples: self.samples.clone(),
            ..*self
        };
        let mut body = body.clone();
        let mut premises = Vec::new();
        for round in 0..MOST_DIVISORS {
            let Some((function, premise)) = rearrange::delinearised(&body, self.captures, round)
            else {
                break;
            };
            body = self.simplified(function, &body)?;
            narrower.narrow(&premise);
            premises.push(premise);
        }
        let mut stage = narrower
            .stage(&body, false)
            .filter(|it| it.analysis.levels.len() > self.found.analysis.levels.len())?;
        stage.premises.extend(premises);
        Some(stage)
    }

    /// The same nest, whose iterations each copy a row.
    fn with_copied_row(&self, body: &ir::Module) -> Option<Loop> {
        let depth = self.found.analysis.levels.len();
        let plain = self
            .stage(body, false)
            .filter(|it| it.analysis.levels.len() == depth)?;
        let (function, premise) = rearrange::copied(&plain.body, self.captures, depth)?;
        let stage = self.read(self.simplified(function, &plain.body)?, depth)?;
        Some(Loop {
            premises: [plain.premises, vec![premise]].concat(),
            ..stage
        })
    }

    /// The same for a loop that can panic, which keeps its order and its checks on data.
    fn with_copied_row_and_checks(&self) -> Option<Loop> {
        let Loop { body, analysis, .. } = self.found;
        (analysis.index_checks.is_empty() && analysis.unbounded.is_empty()).then_some(())?;
        let depth = analysis.levels.len();
        let edits = self.found.without_hoisted_checks();
        let lean = self.simplified(body.function.edited(edits), body)?;
        let (function, premise) = rearrange::copied(&lean, self.captures, depth)?;
        let stage = self.read_as(self.simplified(function, &lean)?, depth, false)?;
        Some(Loop {
            premises: vec![analysis.model.clone(), premise],
            ..stage
        })
    }

    /// Whether the loop as it is written has other dimensions than its nest, or anything else to gain.
    fn may_gain(&self) -> bool {
        let Loop { body, analysis, .. } = self.found;
        let Some(dimensions) = Dimensions::of(body, self.captures, &[]) else {
            return false;
        };
        let mut footprints = self
            .samples
            .iter()
            .filter_map(|sizes| sizes.footprint(&analysis.model));
        !self.is_the_nest(&dimensions)
            || !footprints.any(|it| it.depth == it.counts.len()) && analysis.levels.len() > 1
            || analysis
                .accesses
                .iter()
                .any(|it| it.writes && it.within >= Some(analysis.levels.len()))
    }

    fn is_the_nest(&self, dimensions: &Dimensions) -> bool {
        let analysis = &self.found.analysis;
        let depth = analysis.levels.len();
        let are_levels = |loops: &Vec<LoopId>| matches!(loops[..], [id] if id < depth);
        dimensions.all.len() == depth
            && dimensions.all.iter().all(are_levels)
            && (depth == 1 || dimensions.evened.is_empty())
            && (dimensions.all.is_sorted() || schedule::suits_any_order(analysis))
    }

    /// Whether no parallel loop moves out of a serial one, which would take a CPU's thread across its cache lines.
    fn keeps_order(&self) -> bool {
        let cfg = &self.found.analysis.cfg;
        Dimensions::of(&self.found.body, self.captures, &[]).is_some_and(|dimensions| {
            let loops = dimensions.all.concat();
            let is_in_parallel = |id: &LoopId| {
                cfg.loops[*id]
                    .parent
                    .is_none_or(|parent| loops.contains(&parent))
            };
            loops.iter().all(is_in_parallel) && loops.len() == dimensions.all.len()
        })
    }

    /// Keeps the samples for which a premise holds, unless there is none.
    fn narrow(&mut self, premise: &Model) -> bool {
        let kept = Vec::from_iter(
            self.samples
                .iter()
                .filter(|sizes| sizes.satisfy(premise))
                .cloned(),
        );
        let has_any = !kept.is_empty();
        if has_any {
            self.samples = kept;
        }
        has_any
    }

    /// The function in place of that of `body`, after these passes.
    fn passed(
        &self,
        function: Function,
        body: &ir::Module,
        passes: fn(&mut Module<'_>) -> Result<(), crate::Error>,
    ) -> Option<ir::Module> {
        let marker = format!(
            "declare void @{DOMAIN}(i1) nounwind willreturn memory(inaccessiblemem: write)\n"
        );
        let declaration = if body.rest.contains(DOMAIN) {
            ""
        } else {
            &marker
        };
        let text = format!("{}{declaration}{function}", body.rest);
        let mut module = self.context.parse(text.as_bytes()).ok()?;
        passes(&mut module).ok()?;
        ir::Module::parse(&module.to_string(), self.symbol)
    }

    /// The same, in the form that the analysis reads best.
    fn simplified(&self, function: Function, body: &ir::Module) -> Option<ir::Module> {
        let mut body = self.passed(function, body, link::simplify)?;
        for _ in 0..normalise::MOST_REWRITES {
            let Some(function) = normalise::rewritten(&body.function) else {
                break;
            };
            body = self.passed(function, &body, link::simplify)?;
        }
        Some(body)
    }

    /// As a loop whose nest has this depth.
    fn read(&self, body: ir::Module, depth: usize) -> Option<Loop> {
        self.read_as(body, depth, false)
            .filter(|it| !it.analysis.can_panic)
    }

    fn read_as(&self, body: ir::Module, depth: usize, keeps_scratch: bool) -> Option<Loop> {
        let directive = Directive {
            depth,
            is_independent_by_type: false,
            inferred: Inferred {
                is_rearranged: true,
                is_a_stage: true,
                keeps_scratch,
                ..self.directive.inferred.clone()
            },
            ..self.directive.clone()
        };
        let analysis = analyse::analyse(&body, self.captures, &directive, &mut Vec::new()).ok()?;
        (analysis.levels.len() == depth && analysis.has_all_lanes).then(|| Loop {
            slots: self.found.slots.clone(),
            ..Loop::new(body, self.captures.clone(), analysis)
        })
    }

    /// A loop with scratch arrays keeps its nest, and may still have elements in registers.
    fn with_scratch(&self, body: ir::Module) -> Option<Loop> {
        let analysis = &self.found.analysis;
        let depth = analysis.levels.len();
        let Promoted {
            body, mut premises, ..
        } = Some(self.promoted(body, depth)).filter(|it| it.has_any)?;
        // The stage's own model has no index into those arrays, so another says that its early loads are in bounds.
        premises.push(Model {
            vouched: depth,
            ..self.read(body.clone(), depth)?.analysis.model
        });
        let stage = self
            .read_as(body, depth, true)
            .filter(|it| it.analysis.scratch == analysis.scratch && !it.analysis.can_panic)?;
        Some(Loop { premises, ..stage })
    }

    fn distributed(&self, body: &ir::Module, partition: Partition<'_>) -> Option<Vec<Loop>> {
        let (functions, order) = rearrange::distributed(body, self.captures, partition)?;
        let mut narrower = Rearranger {
            samples: self.samples.clone(),
            ..*self
        };
        narrower.narrow(&order).then_some(())?;
        let stage = |function| {
            let lean = self.passed(function, body, link::remove_dead_loops)?;
            narrower.stage(&self.simplified(lean.function.clone(), &lean)?, false)
        };
        let mut stages = functions
            .into_iter()
            .map(stage)
            .collect::<Option<Vec<_>>>()?;
        stages[0].premises.push(order);
        Some(stages)
    }

    /// The function with as many dimensions as seem to be independent, unless it `must_gain` by that and does not.
    fn stage(&self, body: &ir::Module, must_gain: bool) -> Option<Loop> {
        let mut serial = Vec::new();
        for _ in 0..MOST_ATTEMPTS {
            let dimensions = Dimensions::of(body, self.captures, &serial)?;
            let depth = dimensions.all.len();
            let moved =
                rearrange::interchanged(body, self.captures, &dimensions, self.aim == Aim::Speed)?;
            // LLVM could remove the very accesses in which iterations meet, so this is asked before it has.
            let literal = self.passed(moved.function, body, link::canonicalise)?;
            let order = self.read(literal.clone(), depth)?.analysis.model;
            let mut samples = Vec::from_iter(
                self.samples
                    .iter()
                    .filter(|sizes| sizes.satisfy(&moved.premise)),
            );
            if samples.is_empty() && self.aim == Aim::Speed {
                samples.extend(&self.samples);
            }
            // A larger size is only for where the smaller does not suit.
            let ordinary = samples.first()?.ordinary;
            samples.retain(|it| it.ordinary == ordinary);
            let parallel = samples
                .iter()
                .filter_map(|sizes| sizes.footprint(&order))
                .map(|it| it.depth)
                .min()?;
            if let Some(loops) = dimensions.all.get(parallel) {
                // A launch for each iteration of the marked loop may do better than one with fewer threads.
                (self.aim == Aim::Speed || loops[..] == [0]).then_some(())?;
                serial.extend(loops);
                continue;
            }
            (self.aim == Aim::Speed || !dimensions.leaves_some).then_some(())?;
            let is_usable = |stage: &Loop| {
                samples.iter().any(|sizes| {
                    sizes
                        .footprint(&stage.analysis.model)
                        .is_some_and(|it| it.depth == depth)
                })
            };
            let boxed = moved
                .boxed
                .and_then(|function| self.simplified(function, body));
            let (stage, is_promoted) = boxed
                .and_then(|boxed| self.restricted(boxed, depth, is_usable))
                .or_else(|| {
                    let promoted =
                        self.promoted(self.simplified(literal.function.clone(), &literal)?, depth);
                    let stage = self.read(promoted.body, depth).filter(is_usable)?;
                    Some((
                        Loop {
                            premises: promoted.premises,
                            ..stage
                        },
                        promoted.has_any,
                    ))
                })?;
            let gains = !must_gain || is_promoted || !self.is_the_nest(&dimensions);
            return gains.then_some(Loop {
                premises: [stage.premises, vec![moved.premise, order]].concat(),
                ..stage
            });
        }
        None
    }

    fn promoted(&self, body: ir::Module, depth: usize) -> Promoted {
        let mut promoted = Promoted {
            body,
            premises: Vec::new(),
            has_any: false,
        };
        let mut take = |rewrite: &dyn Fn(&ir::Module) -> Option<Rewritten>| {
            if let Some((function, premise)) = rewrite(&promoted.body)
                && premise
                    .iter()
                    .all(|premise| self.samples.iter().any(|it| it.satisfy(premise)))
                && let Some(body) = self.simplified(function, &promoted.body)
            {
                promoted.body = body;
                promoted.premises.extend(premise);
                promoted.has_any = true;
            }
        };
        for among_others in [false, true] {
            take(&|body| rearrange::promoted(body, self.captures, depth, among_others));
        }
        take(&|body| Some((rearrange::forwarded(body, self.captures, depth)?, None)));
        promoted
    }

    /// The iterations of a box that are the loop's. The others take part in an inner loop if that lets threads share its loads.
    fn restricted(
        &self,
        boxed: ir::Module,
        depth: usize,
        is_usable: impl Fn(&Loop) -> bool,
    ) -> Option<(Loop, bool)> {
        let Promoted {
            body,
            premises,
            has_any,
        } = self.promoted(boxed, depth);
        let stage = |speculates| {
            let function = rearrange::restricted(&body, self.captures, depth, speculates)?;
            self.read(self.simplified(function, &body)?, depth)
                .filter(&is_usable)
        };
        let is_shared = |stage: &Loop| {
            schedule::is_jammed(&stage.analysis)
                && stage.analysis.accesses.iter().all(|it| it.index.is_some())
        };
        let stage = stage(true).filter(is_shared).or_else(|| stage(false))?;
        Some((Loop { premises, ..stage }, has_any))
    }
}
