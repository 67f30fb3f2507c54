//! Makes two loops of one that takes its counter apart, as in `(at / n, at % n)`: delinearisation.
//!
//! The iterations keep their order. They lose their divisions, and their indices then move evenly with each loop.

use super::bounds;
use super::dimensions::usual_count;
use super::loops::{keep_one_iteration, open_nest};
use crate::analyse::evolution::{bits, unsigned};
use crate::analyse::model::Model;
use crate::analyse::study::{Study, study};
use crate::analyse::terms::{Atom, Term};
use crate::analyse::usual::usual;
use crate::captures::Captures;
use crate::cfg::LoopId;
use crate::ir::{Code, Edits, Function, Instruction, Module, Op, Site};
use hetacc_footprint::Operator;

/// Shorter rows are faster as one run of vectors.
const SHORTEST_ROW: i128 = 16;

/// An unsigned division of `divisor * rows + counter`, with the counter of the loop `id`.
struct Division {
    site: Site,
    bits: u32,
    is_remainder: bool,
    id: LoopId,
    divisor: Term,
    rows: Term,
    /// Its operands, each less what it is taken for.
    errors: [Term; 2],
}

/// The function without the divisions by its greatest such divisor, and the premise that its loop has whole rows of that.
/// Each `round` on one function gives other names.
pub(crate) fn delinearised(
    module: &Module,
    captures: &Captures,
    round: usize,
) -> Option<(Function, Model)> {
    study(module, captures, |study| {
        let sites = Vec::from_iter(study.body.instructions().map(|(site, _)| site));
        let mut all = Vec::from_iter(sites.into_iter().filter_map(|site| division(study, site)));
        // Each split is one more premise, and a remainder or a constant as often makes a pattern as a coordinate.
        let has_inner_loops = study.body.cfg.loops.len() > 1;
        let is_a_side = |it: &&Division| match (round, it.divisor.constant()) {
            (0, None) => has_inner_loops || !it.is_remainder,
            (0, _) | (_, None) => !it.is_remainder,
            _ => {
                !it.is_remainder
                    && study.evolution.counts[it.id]
                        .as_ref()
                        .is_some_and(|it| it.constant().is_some())
            }
        };
        let size = |it: &&Division| {
            it.divisor
                .0
                .iter()
                .map(|(atoms, &by)| (atoms.len(), by))
                .max()
        };
        let chosen = all.iter().filter(is_a_side).max_by_key(size)?;
        let (id, divisor) = (chosen.id, chosen.divisor.clone());
        all.retain(|it| it.id == id && it.divisor == divisor);
        split(study, id, &divisor, &all, &format!("flat{round}"))
    })
}

fn division(study: &mut Study<'_, '_>, site: Site) -> Option<Division> {
    let Op::Binary {
        opcode,
        ty,
        left,
        right,
        ..
    } = &study.body.function[site].op
    else {
        return None;
    };
    let bits = bits(ty)?;
    let [left, right] =
        [left, right].map(|it| study.evolution.exact(it, unsigned(bits), site.block));
    let (is_remainder, exact_divisor) = match (opcode.as_str(), right.constant()) {
        ("udiv" | "sdiv", _) => (false, right),
        ("urem" | "srem", _) => (true, right),
        ("lshr" | "ashr", Some(shift @ 0..32)) => (false, Term::from(1 << shift)),
        ("and", Some(mask @ 0..0x7fff_ffff)) if mask & (mask + 1) == 0 => {
            (true, Term::from(mask + 1))
        }
        _ => return None,
    };
    let terms = &mut study.evolution.terms;
    let dividend = usual(terms, &left)?;
    let divisor = usual(terms, &exact_divisor).filter(|it| terms.is_invariant(it))?;
    divisor
        .constant()
        .is_none_or(|it| it >= SHORTEST_ROW)
        .then_some(())?;
    study.body.cfg.loops_around(site.block).find_map(|id| {
        let counter = terms.atom(Atom::Counter(id));
        let rows = quotient(&(dividend.clone() - counter), &divisor)?;
        // Only the loop's own counter has a name in the new code, with those of the loops around it.
        terms
            .dependence(&rows)
            .counters
            .iter()
            .all(|&outer| outer < id)
            .then(|| Division {
                site,
                bits,
                is_remainder,
                id,
                divisor: divisor.clone(),
                rows,
                errors: [
                    left.clone() - dividend.clone(),
                    exact_divisor.clone() - divisor.clone(),
                ],
            })
    })
}

/// `None` unless the divisor is one product, which goes into each of the term's.
fn quotient(term: &Term, divisor: &Term) -> Option<Term> {
    let [(factors, &by)] = Vec::from_iter(&divisor.0)[..] else {
        return (*term == Term::default()).then(Term::default);
    };
    let each = term
        .divided(by)?
        .0
        .into_iter()
        .map(|(mut atoms, coefficient)| {
            for factor in factors {
                atoms.remove(atoms.iter().position(|it| it == factor)?);
            }
            Some((atoms, coefficient))
        });
    each.collect::<Option<_>>().map(Term)
}

fn split(
    study: &mut Study<'_, '_>,
    id: LoopId,
    divisor: &Term,
    divisions: &[Division],
    prefix: &str,
) -> Option<(Function, Model)> {
    let body = study.body;
    let (function, cfg) = (body.function, &body.cfg);
    let natural = cfg.loops[id];
    let (_, exit) = body.only_exit(id)?;
    let is_phi = |(_, it): (_, &Instruction)| matches!(it.op, Op::Phi { .. });
    (study.only_counts(id) && !function.instructions_in(exit).any(is_phi)).then_some(())?;
    let (count, _) =
        usual_count(study, id).filter(|(count, _)| study.evolution.terms.is_invariant(count))?;
    let exact = study.evolution.counts[id].clone()?;
    let terms = &mut study.evolution.terms;
    let rows = quotient(&count, divisor)
        .unwrap_or_else(|| terms.atom(Atom::Binary(Operator::Div, count, divisor.clone())));

    let error = exact - rows.clone() * divisor.clone();
    let mut before = vec![
        error.clone(),
        Term::default() - error,
        divisor.clone() - SHORTEST_ROW.into(),
    ];
    bounds::margins_of_range(terms, &(rows.clone() * divisor.clone()), &mut before);
    let mut margins = Vec::from_iter(before.into_iter().map(|it| (natural.preheader, it)));
    for it in divisions {
        // Below this, a signed division is the same.
        let highest = Term::from((1 << (it.bits - 1)) - 1);
        let dividend = it.rows.clone() * divisor.clone() + terms.atom(Atom::Counter(id));
        let mut own = vec![highest.clone() - dividend, highest - divisor.clone()];
        own.extend(
            it.errors
                .iter()
                .flat_map(|it| [it.clone(), Term::default() - it.clone()]),
        );
        bounds::margins_of_range(terms, &it.rows, &mut own);
        margins.extend(own.into_iter().map(|margin| (it.site.block, margin)));
    }

    let mut edits = Edits::default();
    let counter_name = |id: LoopId| format!("%{prefix}.counter.{id}");
    for outer in cfg.loops_around(natural.preheader) {
        cfg.loops[outer].add_counter(function, &counter_name(outer), &mut edits);
    }
    let write = |term: &Term, code: &mut Code| bounds::write(terms, term, &counter_name, code);
    let [header, after] = [natural.header, exit].map(|it| &function.blocks[it].label);
    let mut code = Code::new(prefix.to_owned());

    let extents = [&rows, divisor].map(|it| write(it, &mut code));
    let [row, column] = ["row", "column"].map(|it| format!("%{prefix}.{it}"));
    let counted = [row.clone(), column.clone()]
        .into_iter()
        .zip(extents.clone());
    let end = open_nest(prefix, counted, after, &mut code, &mut edits);
    let first = code.value(format!("mul i64 {row}, {}", extents[1]));
    let counter = code.value(format!("add i64 {first}, {column}"));
    code.effect(format!("br label {header}"));
    edits.replace(function.terminator(natural.preheader), code.instructions);

    keep_one_iteration(
        body,
        id,
        &study.evolution.inductions[id],
        &counter,
        &end,
        &mut edits,
    )?;
    for it in divisions {
        let mut code = Code::new(format!(
            "{prefix}.at.{}.{}",
            it.site.block, it.site.position
        ));
        let value = match it.is_remainder {
            true => column.clone(),
            false => {
                let rows = write(&it.rows, &mut code);
                code.value(format!("add i64 {rows}, {row}"))
            }
        };
        let value = code.resized(value, 64, it.bits, "zext");
        code.define(
            function[it.site].result.as_deref()?,
            format!("add i{} {value}, 0", it.bits),
        );
        edits.replace(it.site, code.instructions);
    }
    Some((function.edited(edits), study.premise(&margins, &[])?))
}
