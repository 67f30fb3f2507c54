//! Finds the loops of a function that has no mark inside, as OpenACC's `kernels` does.
//!
//! The outermost `for` loops are tried first. One that is refused runs on the host, and those inside it are tried in
//! the next round. A loop at the function's top level is *required*: unless something in the function is offloaded, it
//! is taken again, so that its refusal is reported. Any other is *found*, and stays on the host.
//!
//! Invariant: the same [`Choices`] select the same loops in every pass.

use super::resumption::can_be_outlined;
use crate::chains;
use crate::syntax::{Code, bindings, identifiers, peel, stays_inside, text};
use quote::ToTokens;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprForLoop, Stmt};

/// A found loop with no more iterations is never worth a launch.
const FEW_ITERATIONS: u128 = 16;

/// What earlier rounds have settled, by each loop's position among its function's `for` loops.
pub(crate) type Choices = BTreeMap<usize, Choice>;

/// Stands among them for the function itself, whose choice is [`Choice::Calls`] if its host code calls a marked function.
pub(crate) const ITSELF: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Choice {
    /// It runs on the host, and the loops inside it are tried.
    Descend,
    /// The same, and it has work for a device, since it calls a marked function.
    Calls,
    /// It runs on the host, with all inside it.
    Skip,
    /// It is a chain whose loop does not compile, so it stays as it is written.
    Decline,
    /// It is taken whatever comes of it.
    Pin,
    /// It is taken only if nothing inside it can be.
    Defer,
    /// It has been offloaded.
    Keep,
}

/// One `for` loop or chain, as far as its tokens tell.
#[derive(Clone, Serialize, Deserialize)]
struct Searched {
    /// The loop around it.
    parent: Option<usize>,
    is_required: bool,
    /// Whether it can be a closure, and is required or long enough.
    is_fit: bool,
    /// Whether a jump leaves it.
    leaves: bool,
    /// Whether the loops inside it use nothing but floats that comes from its variable, as in a time loop.
    only_repeats: bool,
    /// Whether its iterations are all alike, so that only a reduction could make it parallel.
    is_uniform: bool,
    is_chain: bool,
    is_short: bool,
    /// Whether it is a serial chain that sums floats. That keeps its bits in a function that offloads a `for`.
    reorders: bool,
    lines: RangeInclusive<usize>,
}

/// All of a function's `for` loops and chains outside closures, in the order of the source.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Search {
    loops: Vec<Searched>,
    /// Whether the function is an error unless it offloads something.
    needs_work: bool,
    /// Whether any of its calls may be a marked function's, which would be work enough.
    pub(super) may_call_marked: bool,
}

/// What has come of a loop that was tried.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Offloaded,
    /// The same, with a marked function as a helper.
    Helped,
    /// It has code, but its iterations seem to meet for any sizes, or the host may well have to run them all.
    Doubtful,
    /// This crate has no instance of it.
    Unseen,
    /// It can never run in parallel.
    Serial,
    /// It may be hetacc that falls short. A launch for each of its iterations could then take far longer than it does.
    Unclear,
    /// Only some of its instances are refused, or another build may do better.
    Mixed,
    /// It is refused, and calls a marked function.
    Calls,
}

/// For a chain that can be written as a loop, whether that reorders floats.
type IsChain<'c> = &'c mut dyn FnMut(&Expr) -> Option<bool>;

struct Found<'f> {
    expr: &'f Expr,
    parent: Option<usize>,
    reorders: bool,
}

struct Collector<'f, 'c> {
    loops: Vec<Found<'f>>,
    around: Option<usize>,
    is_chain: IsChain<'c>,
}

impl<'f, 'c> Collector<'f, 'c> {
    fn all(visit: impl FnOnce(&mut Self), is_chain: IsChain<'c>) -> Vec<Found<'f>> {
        let mut collector = Collector {
            loops: Vec::new(),
            around: None,
            is_chain,
        };
        visit(&mut collector);
        collector.loops
    }
}

impl<'f> Visit<'f> for Collector<'f, '_> {
    fn visit_item(&mut self, _: &'f syn::Item) {}
    fn visit_type(&mut self, _: &'f syn::Type) {}
    fn visit_generic_argument(&mut self, _: &'f syn::GenericArgument) {}

    fn visit_expr(&mut self, expr: &'f Expr) {
        match expr {
            // A closure may run anywhere, as on each of `rayon`'s threads.
            Expr::Closure(_) | Expr::Const(_) | Expr::Repeat(_) => {}
            Expr::If(both) if chains::is_lowered(both) => {}
            // This only chooses `rayon`'s threads for what the closure does.
            Expr::MethodCall(call)
                if call.method == "install"
                    && let [Expr::Closure(work)] = Vec::from_iter(&call.args)[..] =>
            {
                self.visit_expr(&work.body)
            }
            _ if chains::last_call(expr).is_some()
                && Collector::all(|inside| visit::visit_expr(inside, expr), &mut |_| None)
                    .is_empty()
                && let Some(reorders) = (self.is_chain)(expr) =>
            {
                self.loops.push(Found {
                    expr,
                    parent: self.around,
                    reorders,
                });
            }
            Expr::ForLoop(source) => {
                let parent = self.around.replace(self.loops.len());
                self.loops.push(Found {
                    expr,
                    parent,
                    reorders: false,
                });
                self.visit_block(&source.body);
                self.around = parent;
            }
            _ => visit::visit_expr(self, expr),
        }
    }
}

fn has_work(choices: &Choices) -> bool {
    choices
        .values()
        .any(|choice| matches!(choice, Choice::Calls | Choice::Keep | Choice::Defer))
}

/// Whether the function calls a marked one. Its other loops may then well be the host's.
pub(crate) fn is_caller(choices: &Choices) -> bool {
    choices.values().any(|&choice| choice == Choice::Calls)
}

fn is_short(source: &ExprForLoop) -> bool {
    let literal = |end: &Option<Box<Expr>>| match end.as_deref()? {
        Expr::Lit(syn::ExprLit {
            lit: syn::Lit::Int(number),
            ..
        }) => number.base10_parse::<u128>().ok(),
        _ => None,
    };
    match peel(&source.expr) {
        Expr::Range(range) => literal(&range.end).is_some_and(|end| end <= FEW_ITERATIONS),
        other => matches!(other, Expr::Array(_)),
    }
}

fn is_uniform(source: &ExprForLoop) -> bool {
    let used = identifiers(&source.body);
    bindings(&source.pat)
        .iter()
        .all(|binding| !used.contains(&binding.ident.to_string()))
}

fn lines_of(chain: &Expr) -> RangeInclusive<usize> {
    let mut spans = chain
        .to_token_stream()
        .into_iter()
        .map(|token| token.span());
    let first = spans.next().expect("a chain has tokens");
    first.start().line..=spans.last().unwrap_or(first).end().line
}

fn names_in(pattern: &syn::Pat) -> impl Iterator<Item = String> {
    bindings(pattern)
        .into_iter()
        .map(|binding| binding.ident.to_string())
}

/// The names in some code, but for those that it only makes floats of, as it does of a time step's number.
fn steering_names(mut expr: Expr) -> BTreeSet<String> {
    struct Floats;

    impl VisitMut for Floats {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            match expr {
                Expr::Cast(cast)
                    if ["f32", "f64"].contains(&&*text(&cast.ty))
                        && !cast.expr.any_expr(is_lookup) =>
                {
                    *expr = syn::parse_quote!(0.0)
                }
                _ => visit_mut::visit_expr_mut(self, expr),
            }
        }
    }

    fn is_lookup(expr: &Expr) -> bool {
        !matches!(
            expr,
            Expr::Path(_) | Expr::Lit(_) | Expr::Paren(_) | Expr::Binary(_)
        )
    }

    Floats.visit_expr_mut(&mut expr);
    identifiers(expr)
}

fn only_repeats(source: &ExprForLoop) -> bool {
    let mut derived = BTreeSet::from_iter(names_in(&source.pat));
    for statement in &source.body.stmts {
        if let Stmt::Local(local) = statement
            && local
                .init
                .iter()
                .any(|init| !steering_names(*init.expr.clone()).is_disjoint(&derived))
        {
            derived.extend(names_in(&local.pat));
        }
    }
    source.body.each_expr(&mut |expr| match expr {
        Expr::Let(test) if !identifiers(&test.expr).is_disjoint(&derived) => {
            derived.extend(names_in(&test.pat))
        }
        Expr::Match(choice) if !identifiers(&choice.expr).is_disjoint(&derived) => {
            derived.extend(choice.arms.iter().flat_map(|arm| names_in(&arm.pat)))
        }
        _ => {}
    });
    // The author of a parallel chain has thought it worth starting threads for.
    let is_serial_chain = |expr: &Expr| {
        chains::last_call(expr).is_some()
            && identifiers(expr).iter().all(|name| !name.contains("par_"))
    };
    let uses_it = |expr: &Expr| {
        (matches!(expr, Expr::ForLoop(_)) || is_serial_chain(expr))
            && !steering_names(expr.clone()).is_disjoint(&derived)
    };
    !source.body.any_expr(uses_it)
}

impl Search {
    /// Also gives each loop's expression.
    pub(crate) fn of<'f>(
        block: &'f Block,
        needs_work: bool,
        is_chain: IsChain<'_>,
    ) -> (Search, Vec<&'f Expr>) {
        let all = Collector::all(|collector| collector.visit_block(block), is_chain);
        let repeats = |position: usize| matches!(all[position].expr, Expr::ForLoop(source) if only_repeats(source));
        let describe = |(
            position,
            &Found {
                expr,
                parent,
                reorders,
            },
        )| {
            // One launch for each element of a grid, as for a pixel's channels, would take far longer than the host does.
            let around = std::iter::successors(parent, |&outer: &usize| all[outer].parent);
            let levels = around.filter(|&outer| !repeats(outer)).count();
            let is_in_grid = levels >= 2;
            let Expr::ForLoop(source) = expr else {
                let lines = lines_of(expr);
                return Searched {
                    parent,
                    is_required: false,
                    is_fit: !is_in_grid,
                    leaves: false,
                    only_repeats: false,
                    is_uniform: false,
                    is_chain: true,
                    is_short: false,
                    reorders,
                    lines,
                };
            };
            let is_it = |statement: &Stmt| matches!(statement, Stmt::Expr(top, _) if std::ptr::eq(top, expr));
            let is_required = block.stmts.iter().any(is_it);
            let is_innermost = !source
                .body
                .any_expr(|inner| matches!(inner, Expr::ForLoop(_)));
            let is_per_element = is_in_grid && is_innermost;
            let leaves = !stays_inside(source);
            // A search inside another loop most often ends at once, and a time loop ends once it has converged.
            let is_worth_a_try = !leaves
                || levels == 0 && !is_uniform(source) && (is_innermost || !repeats(position));
            Searched {
                parent,
                is_required,
                leaves,
                is_fit: can_be_outlined(source)
                    && is_worth_a_try
                    && (is_required || !is_short(source) && !is_per_element),
                only_repeats: repeats(position),
                is_uniform: is_uniform(source),
                is_chain: false,
                is_short: is_short(source),
                reorders,
                lines: source.for_token.span.start().line
                    ..=source.body.brace_token.span.close().end().line,
            }
        };
        let loops = all.iter().enumerate().map(describe).collect();
        (
            Search {
                loops,
                needs_work,
                may_call_marked: false,
            },
            all.iter().map(|found| found.expr).collect(),
        )
    }

    /// The selected `for` loops of the user's, once the chains have been written as loops.
    pub(crate) fn selected_in(&self, block: &Block, choices: &Choices) -> Vec<*const Expr> {
        let selected = self.select(choices);
        let positions = (0..self.loops.len()).filter(|&position| !self.is_chain(position));
        let written = Collector::all(|collector| collector.visit_block(block), &mut |_| None);
        positions
            .zip(written)
            .filter(|(position, _)| selected.contains(position))
            .map(|(_, found)| std::ptr::from_ref(found.expr))
            .collect()
    }

    pub(crate) fn is_chain(&self, position: usize) -> bool {
        self.loops[position].is_chain
    }

    fn children(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        (0..self.loops.len()).filter(move |&child| self.loops[child].parent == parent)
    }

    /// The loops to try, in the order of the source.
    pub(crate) fn select(&self, choices: &Choices) -> Vec<usize> {
        let mut selected = Vec::from_iter(
            self.children(None)
                .flat_map(|outermost| self.select_in(outermost, choices)),
        );
        if selected.iter().any(|&position| !self.is_chain(position)) {
            selected.retain(|&position| !self.loops[position].reorders);
        }
        selected
    }

    fn select_in(&self, position: usize, choices: &Choices) -> Vec<usize> {
        let inner = || {
            Vec::from_iter(
                self.children(Some(position))
                    .flat_map(|child| self.select_in(child, choices)),
            )
        };
        let searched = &self.loops[position];
        match choices.get(&position) {
            Some(Choice::Skip | Choice::Decline) => Vec::new(),
            Some(Choice::Calls) => inner(),
            Some(Choice::Defer) => Some(inner())
                .filter(|inner| inner.iter().any(|&child| !self.is_chain(child)))
                .unwrap_or(vec![position]),
            Some(Choice::Pin | Choice::Keep) => vec![position],
            // Each round is another run of rustc, which a plain time loop is not worth.
            None if searched.is_uniform
                && let inner = inner()
                && inner.iter().any(|&child| !self.is_chain(child)) =>
            {
                inner
            }
            None if searched.is_fit => vec![position],
            Some(Choice::Descend) | None => match inner() {
                none if none.is_empty()
                    && searched.is_required
                    && !has_work(choices)
                    && (searched.is_fit || self.has_tried_all(choices)) =>
                {
                    vec![position]
                }
                inner => inner,
            },
        }
    }

    fn has_tried_all(&self, choices: &Choices) -> bool {
        (0..self.loops.len())
            .all(|position| !self.loops[position].is_fit || choices.contains_key(&position))
    }

    /// The top-level loops that are never tried, since a jump leaves them.
    pub(crate) fn left_early(&self) -> impl Iterator<Item = usize> {
        (0..self.loops.len())
            .filter(|&position| self.is_required(position) && !self.loops[position].is_fit)
    }

    /// Whether it is at the function's top level.
    pub(crate) fn is_required(&self, position: usize) -> bool {
        self.loops[position].is_required
    }

    /// That of a loop's `for`.
    pub(crate) fn line(&self, position: usize) -> usize {
        *self.loops[position].lines.start()
    }

    /// Whether neither a loop nor any inside it has work for a device.
    pub(crate) fn is_all_on_host(&self, position: usize, choices: &Choices) -> bool {
        choices.get(&position) != Some(&Choice::Calls)
            && self.select_in(position, choices).is_empty()
    }

    /// Whether it is no time loop, and the loops that are taken in its place have none inside, and so are likely too small for a launch.
    pub(crate) fn takes_only_innermost(&self, position: usize, choices: &Choices) -> bool {
        !(self.loops[position].only_repeats && self.children(Some(position)).next().is_some())
            && self
                .select_in(position, choices)
                .into_iter()
                .all(|inner| self.children(Some(inner)).next().is_none())
    }

    /// The selected chains that have any of these lines.
    pub(crate) fn chains_at(&self, choices: &Choices, lines: &[usize]) -> Vec<usize> {
        let mut selected = self.select(choices);
        selected.retain(|&position| {
            self.is_chain(position)
                && lines
                    .iter()
                    .any(|line| self.loops[position].lines.contains(line))
        });
        selected
    }

    /// Leaves the loops that cannot be closures to the host, and gives them, unless that leaves the selection as it is. `lines` have
    /// rustc's errors. One outside all loops may come from what any found loop captures.
    pub(crate) fn avoid(&self, choices: &mut Choices, lines: &[usize]) -> Vec<usize> {
        let selected = self.select(choices);
        let has_error = |position: &usize| {
            lines
                .iter()
                .any(|line| self.loops[*position].lines.contains(line))
        };
        let is_located = selected.iter().any(has_error);
        let any_leaves = selected.iter().any(|&position| self.loops[position].leaves);
        let is_blamed = |position: &usize| {
            if is_located {
                has_error(position)
            } else if any_leaves {
                self.loops[*position].leaves
            } else {
                !self.loops[*position].is_required
            }
        };
        let mut blamed = Vec::from_iter(selected.iter().copied().filter(is_blamed));
        // A chain's loop is hetacc's own code, so that is the first to be doubted.
        if blamed.iter().any(|&position| self.is_chain(position)) {
            blamed.retain(|&position| self.is_chain(position));
            choices.extend(blamed.iter().map(|&position| (position, Choice::Decline)));
            return blamed;
        }
        let mut next = choices.clone();
        for &position in &blamed {
            next.entry(position).or_insert(Choice::Descend);
            // One with nothing inside is taken again, to be reported, which is no reason to lose the others.
            if self.loops[position].is_fit && self.select_in(position, &next) == [position] {
                next.insert(position, Choice::Skip);
            }
        }
        let left = self.select(&next);
        // With no loop taken, the next round shows whether it calls one. If not, a loop is pinned.
        let may_have_work =
            self.may_call_marked && !choices.values().any(|&choice| choice == Choice::Pin);
        if left == selected || left.is_empty() && self.needs_work && !may_have_work {
            return Vec::new();
        }
        *choices = next;
        blamed
    }

    /// Takes the verdicts of the selected loops, and whether the host code around them calls a marked function. Says
    /// whether the selection has changed.
    pub(crate) fn advance(
        &self,
        choices: &mut Choices,
        calls_marked: bool,
        verdicts: impl Iterator<Item = Verdict>,
    ) -> bool {
        let selected = self.select(choices);
        choices.extend(calls_marked.then_some((ITSELF, Choice::Calls)));
        let has_required = self.loops.iter().any(|searched| searched.is_required);
        let verdicts = Vec::from_iter(verdicts);
        let is_caller = is_caller(choices) || verdicts.contains(&Verdict::Calls);
        for (&position, verdict) in selected.iter().zip(verdicts) {
            let Searched {
                is_required,
                only_repeats,
                is_chain,
                is_short,
                leaves,
                ..
            } = self.loops[position];
            let choice = match verdict {
                Verdict::Helped if is_short => Choice::Calls,
                Verdict::Offloaded | Verdict::Helped => Choice::Keep,

                // A jump often ends a loop that is the host's own.
                Verdict::Doubtful | Verdict::Unclear | Verdict::Mixed if leaves => Choice::Descend,
                Verdict::Unseen if leaves && self.children(Some(position)).next().is_some() => {
                    Choice::Descend
                }
                Verdict::Doubtful => Choice::Defer,
                // Another crate may have a chain's instance, which is judged there.
                Verdict::Unseen if is_required || is_chain || !has_required && self.needs_work => {
                    continue;
                }
                Verdict::Calls => Choice::Calls,
                Verdict::Serial => Choice::Descend,
                Verdict::Unclear if only_repeats => Choice::Descend,
                Verdict::Unclear if is_caller => Choice::Skip,
                Verdict::Unclear | Verdict::Mixed if is_required => continue,
                Verdict::Unclear | Verdict::Mixed | Verdict::Unseen => Choice::Skip,
            };
            choices.entry(position).or_insert(choice);
        }
        if self.needs_work
            && !has_work(choices)
            && self.select(choices).is_empty()
            && let fit = (0..self.loops.len()).filter(|position| {
                self.loops[*position].is_fit && choices.get(position) != Some(&Choice::Decline)
            })
            && let Some(first) = fit.min_by_key(|&position| self.is_chain(position))
        {
            choices.insert(first, Choice::Pin);
        }
        self.select(choices) != selected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The loops that are taken in the end, where each loop has the verdict at its position.
    fn settled(body: &str, verdicts: &[Verdict]) -> Vec<usize> {
        let block: Block = syn::parse_str(body).unwrap();
        let (search, _) = Search::of(&block, true, &mut |_| None);
        let mut choices = Choices::new();
        loop {
            let selected = search.select(&choices);
            if !search.advance(
                &mut choices,
                false,
                selected.iter().map(|&position| verdicts[position]),
            ) {
                return selected;
            }
        }
    }

    #[test]
    fn a_refused_loop_gives_way_to_those_inside_it_unless_none_is_offloaded() {
        use Verdict::{Calls, Offloaded, Serial, Unclear};
        let steps = "{ for t in 0..n { f(t); for i in 0..n {} if x { for i in 0..n {} } } }";
        assert_eq!(settled(steps, &[Offloaded; 3]), [0]);
        assert_eq!(settled(steps, &[Serial, Serial, Offloaded]), [2]);
        assert_eq!(settled(steps, &[Unclear, Offloaded, Offloaded]), [1, 2]);
        assert_eq!(settled(steps, &[Serial; 3]), [0]);
        assert_eq!(settled(steps, &[Calls, Serial, Serial]), [0; 0]);
        let rows = "{ for i in 0..n { let row = &mut g[i]; for v in row {} } }";
        assert_eq!(settled(rows, &[Unclear, Offloaded]), [0]);
        let forced =
            "{ for k in 0..n { let t = k as f64; for i in 0..n { x[i] += t * (k + 1) as f64 } } }";
        assert_eq!(settled(forced, &[Unclear, Offloaded]), [1]);
        let looked_up = "{ for k in 0..n { for i in 0..n { x[i] += y[k] as f64 } } }";
        assert_eq!(settled(looked_up, &[Unclear, Offloaded]), [0]);
    }

    #[test]
    fn a_found_loop_is_reported_only_where_nothing_else_is_offloaded() {
        use Verdict::{Offloaded, Serial, Unclear};
        assert_eq!(
            settled(
                "{ for i in 0..n {} while x { for i in 0..n {} } }",
                &[Offloaded, Serial]
            ),
            [0]
        );
        assert_eq!(settled("{ while x { for i in 0..n {} } }", &[Serial]), [0]);
        assert_eq!(
            settled(
                "{ for i in 0..n {} for i in 0..n {} }",
                &[Serial, Offloaded]
            ),
            [1]
        );
        assert_eq!(
            settled("{ for i in 0..n {} for i in 0..n {} }", &[Serial; 2]),
            [0, 1]
        );
        let left = "{ for i in 0..n { f(i)?; } for i in 0..n {} }";
        assert_eq!(settled(left, &[Offloaded; 2]), [0, 1]);
        assert_eq!(settled(left, &[Unclear, Offloaded]), [1]);
        assert_eq!(settled(left, &[Serial, Offloaded]), [1]);
        assert_eq!(settled(left, &[Serial; 2]), [0, 1]);
        let pixels = "{ for y in 0..n { for x in 0..n { for c in image.at(x, y) {} } } }";
        assert_eq!(settled(pixels, &[Serial, Serial, Offloaded]), [0]);
        let unfit = "{ for t in 0..n { for k in 0..3 {} for i in 0..n {} let f = || for i in 0..n {}; break } }";
        assert_eq!(settled(unfit, &[Offloaded; 3]), [2]);
    }
}
