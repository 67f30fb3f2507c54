//! Asks the probe about host code.

use super::survey::{Form, Use};
use super::{Loop, Questions, Survey, callees, guards};
use crate::edits::Edits;
use crate::facts::{Subject, marker};
use crate::function::{Function, Marks};
use crate::syntax;
use hetacc_compiler::HostCode;
use quote::quote;
use std::collections::HashSet;
use std::ptr::from_ref;
use syn::Expr;

/// Whether any array could stay on the device between its own loops. Most functions have one loop, and need no guard.
pub(crate) fn may_need_guards(survey: &Survey<'_>, marks: &Marks<'_>) -> bool {
    let mut placed = survey.frames.iter().flat_map(|frame| &frame.loops);
    let has_clause = |marked: &crate::function::Marked<'_>| {
        marked.clauses.asynchronous.is_some() || marked.clauses.has_residency_clause()
    };
    marks.loops.len() > 1
        || !marks.regions.is_empty()
        || marks.loops.iter().any(has_clause)
        || placed.any(|placement| placement.steps.iter().any(|step| step.repeats))
}

/// Asks for the type of each variable that may get a guard.
pub(crate) fn ask_about_variables<'f>(
    survey: &'f Survey<'f>,
    loops: &[Loop<'_>],
    key: &str,
    edits: &mut Edits<'f>,
) {
    let name = marker(key, Subject::Function, 0);
    edits
        .first
        .extend(quote!({ struct #name; ::hetacc_probe::value::<#name, _>(()); }));
    for variable in guards::variables(survey, loops) {
        let (name, token) = (
            marker(key, Subject::Variable(variable.number), 0),
            &variable.token,
        );
        edits.before(
            variable.statement,
            quote!({ struct #name; ::hetacc_probe::ask::<#name, _>(&#token); }),
        );
    }
}

/// Puts markers around the mentions, and around the calls that may be links. A marker makes a closure borrow what it would
/// have moved, which may not compile, so `in_closures` can leave those out.
pub(crate) fn add_sites<'f>(
    function: &'f Function,
    survey: &Survey<'f>,
    marks: &Marks<'f>,
    answers: &HostCode,
    in_closures: bool,
    edits: &mut Edits<'f>,
) {
    let key = &function.key;
    let mut markers = vec![marker(key, Subject::HostCode, 0)];
    let mut done = HashSet::new();
    let mut mark = |expr: &Expr, is_place: bool| {
        if !done.insert((from_ref(expr), is_place)) {
            return;
        }
        let number = survey.numbers[&from_ref(expr)];
        let name = marker(
            key,
            if is_place {
                Subject::Host(number)
            } else {
                Subject::HostValue(number)
            },
            0,
        );
        markers.push(name.clone());
        if is_place {
            let is_field = syntax::place(expr).is_some_and(|(_, key)| !key.fields().is_empty());
            edits.enclose(expr, move |inner| {
                let pointer = syntax::address(quote!((#inner)), is_field);
                quote!((**::hetacc_probe::ask::<#name, _>(#pointer).site()))
            });
        } else {
            edits.wrap_keeping_attributes(
                expr,
                move |inner| quote!(::hetacc_probe::value::<#name, _>(#inner)),
            );
        }
    };
    let outermost = survey.frames.last().map(|frame| frame.body);
    let closures =
        (survey.frames.iter()).filter(|frame| Some(frame.body) != outermost && !in_closures);
    let enclosed: HashSet<_> = closures
        .flat_map(|frame| &frame.mentions)
        .map(|mention| mention.tick)
        .collect();
    for mention in survey
        .mentions()
        .filter(|mention| !enclosed.contains(&mention.tick))
    {
        if let Use::Place(_, form) = &mention.what {
            form.site().into_iter().for_each(|site| mark(site, true));
            if let Form::Indexed(Expr::Index(indexed)) = form {
                mark(&indexed.index, false);
            }
        }
    }
    let is_answered = |expr: &Expr| Questions::of(function).call(answers, expr).is_some();
    let calls = survey.calls.iter();
    calls
        .filter(|expr| callees::may_be_known(expr) || is_answered(expr))
        .for_each(|call| mark(call, false));
    survey
        .operands
        .iter()
        .for_each(|operand| mark(operand, false));
    for (number, region) in marks.regions.iter().enumerate() {
        let data = region.clauses.data.iter().enumerate();
        let is_in_scope = |name: &str| {
            region
                .scope
                .iter()
                .any(|declared| declared.is_variable(name))
        };
        let asked = data
            .filter(|(_, (_, entry))| is_in_scope(entry.key.root()))
            .map(|(position, (_, variable))| {
                let name = marker(key, Subject::Declared(number, position), 0);
                let place = &variable.tokens;
                quote!({ struct #name; ::hetacc_probe::ask::<#name, _>(&raw const #place); })
            });
        match region.expr {
            Some(expr) => edits.precede(expr, asked.collect()),
            None => edits.first.extend(asked),
        }
    }
    for (call, parsed) in &survey.formats {
        edits.open(call, parsed);
    }
    let seen = &markers[0];
    edits
        .first
        .extend(quote!(#(struct #markers;)* ::hetacc_probe::value::<#seen, _>(());));
}
