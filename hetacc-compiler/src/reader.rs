//! Takes one entry from its inlined code to its analysis, and reads it again under each clause that `inference` offers.

use crate::captures::{self, Append, Captures, Layout, RESULT, UPDATE, Updates};
use crate::fold::{CHECKED, Fold};
use crate::inference::{self, Guess};
use crate::instance::Loop;
use crate::ir::{self, Metadata, Op};
use crate::link;
use crate::rearranger::{Aim, rearranged, with_atomics, without_pivots};
use crate::refusal::{Cause, Located, Problems, Refusal, Severity};
use crate::rehearsal::rehearsal;
use crate::summary::summary;
use crate::symbols::MARKERS;
use crate::trust::{inspector, trusted};
use crate::{Directive, Error, heap, normalise, sampling};
use hetacc_llvm::{Context, Module};
use nvptx_builder::ptx::demangle;
use std::collections::HashMap;

/// A refusal comes with the symbols that the loop lacks.
pub(crate) type Reading = Result<Loop, (Refusal, Vec<String>)>;

pub(crate) struct Reader<'r> {
    pub(crate) context: &'r Context,
    pub(crate) symbol: &'r str,
    pub(crate) closure: Layout<'r>,
    pub(crate) directive: &'r Directive,
    /// Those that have been taken out of the body.
    pub(crate) appends: &'r [Append],
}

struct Refused {
    /// What it was read under.
    directive: Directive,
    /// There is at least one. Each has no `others`.
    problems: Vec<Refusal>,
    /// The symbols that the loop lacks.
    lacking: Vec<String>,
    /// What to try next, from the last.
    guesses: Vec<Guess>,
}

impl Refused {
    /// Whether a guess that has led from `earlier` to this was a right one.
    fn improves_on(&self, earlier: &Refused, guess: &Guess) -> bool {
        let is_new = |cause: &&Cause| earlier.problems.iter().all(|it| it.cause != **cause);
        let mut causes = self.problems.iter().map(|it| &it.cause);
        !causes
            .clone()
            .filter(is_new)
            .any(inference::is_a_wrong_guess)
            && guess
                .lacks
                .as_ref()
                .is_none_or(|(name, _)| causes.all(|it| it.subject() != Some(name)))
    }
}

impl Reader<'_> {
    pub(crate) fn read(&self, mut body: ir::Module) -> Result<Reading, Error> {
        let appends = match self.directive.parts.is_empty() {
            true => captures::find_appends(&mut body.function, self.closure),
            false => Vec::new(),
        };
        if !appends.is_empty() {
            // An edited function is only fit to be printed.
            body = parse(
                &self.context.parse(body.to_string().as_bytes())?,
                self.symbol,
            )?;
        }
        let reader = Reader {
            appends: &appends,
            ..*self
        };
        let reading = reader.read_with_guesses(body.clone())?;
        let Some(with_arena) = reading.is_err().then(|| heap::with_arena(&body)).flatten() else {
            return Ok(reading);
        };
        let mut module = self.context.parse(with_arena.to_string().as_bytes())?;
        link::flatten(&mut module, &[self.symbol.to_owned()])?;
        Ok(
            match reader.read_with_guesses(parse(&module, self.symbol)?)? {
                Ok(found) if found.doubt.is_none() => Ok(Loop {
                    has_sized_block: heap::has_sized_block(&self.simplified(&body)?.0.function),
                    ..found
                }),
                Err(other)
                    if other.0.cause.severity() == Severity::Mistake && other.0.place.is_some() =>
                {
                    Err(other)
                }
                // The search for loops must still learn that this one is the host's.
                _ => reading,
            },
        )
    }

    fn read_with_guesses(&self, body: ir::Module) -> Result<Reading, Error> {
        let mut refused = match self.read_under(body.clone(), self.directive)? {
            Ok(found) => return self.refined(found, &body, self.directive).map(Ok),
            Err(refused) => refused,
        };
        let only_meets = refused.problems.iter().all(|it| it.cause.is_a_meeting());
        let mut missing = Vec::new();
        while let Some(guess) = refused.guesses.pop() {
            let outcome = self.read_under(body.clone(), &guess.directive)?;
            if outcome
                .as_ref()
                .is_err_and(|next| !next.improves_on(&refused, &guess))
            {
                continue;
            }
            missing.extend(guess.lacks.map(|(name, clause)| {
                let problem = refused
                    .problems
                    .iter()
                    .find(|it| it.cause.subject() == Some(&name));
                Refusal {
                    place: problem.and_then(|it| it.place),
                    ..Cause::Ordered(name, clause).into()
                }
            }));
            match outcome {
                Ok(found) if missing.is_empty() => {
                    return self.refined(found, &body, &guess.directive).map(Ok);
                }
                Ok(_) => (refused.problems, refused.guesses) = Default::default(),
                Err(next) => refused = next,
            }
        }
        if only_meets && let Some(found) = self.with_serial_root(&body)? {
            return Ok(Ok(found));
        }
        match self.with_meetings(&body, &refused.directive, &refused.problems)? {
            Some(found) if missing.is_empty() => return Ok(Ok(found)),
            Some(_) => refused.problems.clear(),
            None => {}
        }
        refused.problems.append(&mut missing);
        Ok(Err((
            summary(refused.problems, &captures::generators(self.closure)),
            refused.lacking,
        )))
    }

    /// Reads a loop whose iterations meet in arrays, if loops inside it can run in parallel in their place.
    fn with_serial_root(&self, body: &ir::Module) -> Result<Option<Loop>, Error> {
        let mut directive = self.directive.clone();
        directive.inferred.is_rearranged = true;
        let Ok(found) = self.read_under(body.clone(), &directive)? else {
            return Ok(None);
        };
        let rearranged = rearranged(
            self.context,
            self.symbol,
            &found,
            &directive,
            Aim::Parallelism,
        );
        Ok(rearranged.is_some().then_some(Loop {
            rearranged,
            ..found
        }))
    }

    /// Reads a loop so that it deals with meetings as it runs, if those are all its problems. That is the last resort, since each call pays for it.
    fn with_meetings(
        &self,
        body: &ir::Module,
        directive: &Directive,
        problems: &[Refusal],
    ) -> Result<Option<Loop>, Error> {
        let all = problems
            .iter()
            .map(|it| Some((it.cause.scattered()?, &it.cause)));
        // A scatter's places may come from a counter, which is among the arrays that are read too.
        let first = all.collect::<Option<Vec<_>>>().and_then(|all| {
            all.into_iter()
                .min_by_key(|(_, cause)| !matches!(cause, Cause::Reused(_) | Cause::Counter(_)))
        });
        let Some((name, _)) = first else {
            return Ok(None);
        };
        for directive in &inference::with_meetings(directive, name) {
            let mut found = match self.read_under(body.clone(), directive)? {
                Ok(found) if let Some(doubt) = sampling::doubt(&found) => {
                    return self.with_meetings(body, directive, &[doubt]);
                }
                Ok(found) => found,
                Err(refused) => match self.with_meetings(body, directive, &refused.problems)? {
                    None => continue,
                    found => return Ok(found),
                },
            };
            found.rehearsal = rehearsal(self.context, self.symbol, &found, directive).map(Box::new);
            if found.rehearsal.is_some() || !found.analysis.has_ranks() {
                found.trusted = trusted(self.context, self.symbol, &found, directive).map(Box::new);
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Reads a loop in another way instead, if that keeps its iterations apart for more sizes.
    fn refined(
        &self,
        mut found: Loop,
        body: &ir::Module,
        directive: &Directive,
    ) -> Result<Loop, Error> {
        let doubt = |found: &Loop| sampling::doubt(found).filter(|_| directive.parts.is_empty());
        found.doubt = doubt(&found);
        if found.doubt.is_none() {
            found.rearranged = rearranged(self.context, self.symbol, &found, directive, Aim::Speed);
        }

        if found.rearranged.is_none()
            && let Some(checked) = inference::with_checks(directive, &found.analysis)
            && let Some(other) = sampling::better(&found, || {
                self.read_under(body.clone(), &checked).map(Result::ok)
            })?
        {
            found = other;
            found.doubt = doubt(&found);
            found.rearranged = without_pivots(self.context, self.symbol, &found, directive);
        }
        let meeting = match found.doubt.as_ref().map(|it| &it.cause) {
            Some(Cause::Meeting(name)) => Some(name.as_str()),
            None if found.rearranged.is_none() && directive.parts.is_empty() => {
                sampling::unbounded_meeting(&found)
            }
            _ => None,
        };
        // Atomic updates are slow, so they are only for iterations that always meet.
        if let Some(name) = meeting
            && let Some(atomic) = inference::with_atomic(directive, name)
            && let Ok(other) = self.read_under(body.clone(), &atomic)?
            && other.analysis.atomics.len() > found.analysis.atomics.len()
            && let other = self.refined(other, body, &atomic)?
            && other.doubt.is_none()
        {
            return Ok(other);
        }
        if found.doubt.is_some()
            && let Some(other) = self.with_serial_root(body)?
        {
            return Ok(other);
        } else if let Some(name) = meeting
            && let Some(other) =
                self.with_meetings(body, directive, &[Cause::Meeting(name.to_owned()).into()])?
        {
            return Ok(other);
        } else if found.doubt.is_some() {
            return Ok(found);
        }
        if found.rearranged.is_none()
            && let Some(name) = sampling::meeting(&found)
            && let Some(atomic) = inference::with_atomic(directive, name)
            && let Ok(other) = self.read_under(body.clone(), &atomic)?
        {
            found.rearranged = with_atomics(&found, other, directive);
        }
        found.trusted = trusted(self.context, self.symbol, &found, directive).map(Box::new);
        let inspector = |trusted| inspector(self.context, self.symbol, &found, trusted, directive);
        found.inspector = found.trusted.as_deref().and_then(inspector).map(Box::new);
        Ok(found)
    }

    fn read_under(
        &self,
        mut body: ir::Module,
        directive: &Directive,
    ) -> Result<Result<Loop, Refused>, Error> {
        let mut problems = Problems::new();
        if directive.has_atomics()
            && body.function.instructions().any(|(_, it)| {
                matches!(
                    it.op,
                    Op::Store {
                        ty: ir::Type::Vector(..),
                        ..
                    }
                )
            })
        {
            let mut module = self.context.parse(body.to_string().as_bytes())?;
            link::scalarise(&mut module)?;
            body = parse(&module, self.symbol)?;
        }
        let updates = captures::find_updates(&mut body, self.closure, directive);
        let (mut body, mut module) = self.simplified(&body)?;
        let mut captures = updates.and_then(|updates| {
            captures::promote(
                &mut body,
                self.closure,
                updates,
                self.appends.to_vec(),
                directive,
                &mut problems,
            )
        });
        if let Ok(found) = &mut captures {
            (body, module) = self.simplified(&body)?;
            for _ in 0..normalise::MOST_REWRITES {
                let Some(function) = normalise::rewritten(&body.function)
                    .or_else(|| captures::take_frees(&body.function, found))
                else {
                    break;
                };
                (body, module) = self.simplified(&ir::Module { function, ..body })?;
            }
            let has_pools = captures::add_pools(&mut body, self.closure, found);
            if has_pools == Ok(true) {
                (body, module) = self.simplified(&body)?;
            }
            found.add_spares(directive);
            if let Err(cause) = has_pools.and_then(|_| Ok(read_joins(&mut found.updates, &body)?)) {
                captures = Err(cause);
            }
        }
        let is_ours = |name: &str| {
            [RESULT, UPDATE, CHECKED, MARKERS]
                .iter()
                .any(|prefix| name.starts_with(prefix))
        };
        let analysed = captures
            .as_ref()
            .map_err(Located::clone)
            .and_then(|captures| {
                let analysis = crate::analyse::analyse(&body, captures, directive, &mut problems)?;
                link::foreign_effect(&module, is_ours)
                    .map_or(Ok(analysis), |cause| Err(cause.into()))
            });
        let captures: Captures = captures.unwrap_or_default();
        match analysed {
            Ok(analysis) => return Ok(Ok(Loop::new(body, captures, analysis))),
            Err(last) => problems.push(last),
        }
        let metadata = Metadata::of(&body.rest);
        let located = |Located(cause, location): Located| Refusal {
            place: location.and_then(|it| metadata.place(it)),
            ..cause.into()
        };
        Ok(Err(Refused {
            directive: directive.clone(),
            guesses: inference::guesses(directive, &problems, &body.function, &captures),
            problems: problems.into_iter().map(located).collect(),
            lacking: module.declarations(),
        }))
    }

    fn simplified(&self, body: &ir::Module) -> Result<(ir::Module, Module<'_>), Error> {
        let mut module = self.context.parse(body.to_string().as_bytes())?;
        link::simplify(&mut module)?;
        Ok((parse(&module, self.symbol)?, module))
    }
}

/// Looks into the functions of reductions. Each update has one of its own, and those with the same code become one.
fn read_joins(updates: &mut Updates, body: &ir::Module) -> Result<(), Cause> {
    let mut known = HashMap::new();
    for update in &mut updates.all {
        let (Fold::Custom(custom), Some(variable)) = (&mut update.fold, update.variable) else {
            continue;
        };
        let Some(ir::Module { function: join, .. }) = ir::Module::parse(&body.rest, &custom.join)
        else {
            continue;
        };
        let code = || join.instructions().map(|(_, instruction)| instruction);
        let can_panic = code().any(|it| it.op == Op::Unreachable);
        let saturates = |it: &ir::Instruction| {
            [
                "llvm.sadd.sat",
                "llvm.ssub.sat",
                "llvm.usub.sat",
                "llvm.smul.fix",
            ]
            .iter()
            .any(|name| it.calls(name))
                || it.calls("llvm.smul.with.overflow") && !can_panic
        };
        if code().any(saturates) {
            return Err(Cause::NotAssociative(
                updates.variables[variable].name.clone(),
            ));
        }
        custom.compares = code().any(|it| matches!(it.op, Op::FloatCompare { .. }));
        custom.join = known
            .entry(Vec::from_iter(code().map(|it| it.text.clone())))
            .or_insert_with(|| custom.join.clone())
            .clone();
    }
    Ok(())
}

pub(crate) fn parse(module: &Module<'_>, entry: &str) -> Result<ir::Module, Error> {
    ir::Module::parse(&module.to_string(), entry)
        .ok_or_else(|| Error::Toolchain(format!("cannot read the IR of `{}`", demangle(entry))))
}
