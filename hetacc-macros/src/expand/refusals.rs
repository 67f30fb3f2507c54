//! What a build says about a loop of which no instance can run in parallel.

use crate::compile::{Candidate, Findings};
use crate::errors::Errors;
use crate::fallback::{self, Fallback};
use crate::function::{Function, Marked};
use crate::settings::{self, STRICT};
use crate::syntax::each_token;
use hetacc_cargo::HostBuild;
use hetacc_compiler::{Output, Refusal, Severity};
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;

/// Gives the statements for the start of the function.
pub(super) fn report(
    function: &Function,
    marked: &Marked<'_>,
    outputs: &[Output],
    host: &HostBuild,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let locate = |refusal: &Refusal| {
        let span = refusal
            .place
            .and_then(|(line, column)| token_at(function, line, column));
        let span = span.unwrap_or(marked.source.for_token.span);
        (span, format!("{}:{}", span.file(), span.start().line))
    };
    let doubts = outputs
        .iter()
        .map(|output| output.doubt.as_ref())
        .collect::<Option<Vec<_>>>();
    if let Some(doubt) = doubts.and_then(|doubts| doubts.first().copied()) {
        let cause = &doubt.cause;
        fallback::say(format!(
            "{}: this loop will most likely run serially: it {cause}\nhelp: {}",
            locate(doubt).1,
            cause.help()
        ));
    }
    let refusals = outputs
        .iter()
        .map(|output| output.refusal.as_ref())
        .collect::<Option<Vec<_>>>()?;
    let first = refusals
        .into_iter()
        .max_by_key(|refusal| refusal.cause.severity())?;
    for refusal in std::iter::once(first).chain(&first.others) {
        let (span, at) = locate(refusal);
        let cause = &refusal.cause;
        let help = cause.help();
        match first.cause.severity() {
            Severity::Mistake => errors.add_at(span, format!("this loop {cause}\nhelp: {help}")),
            _ if cause.is_transient() => {
                return Some(
                    Fallback::Toolchain(format!("{at}: a loop {cause}\nhelp: {help}"))
                        .report(function, host, errors),
                );
            }
            Severity::Limit if settings::is_on(STRICT) => {
                errors.add_at(span, format!("this loop would run serially, and {STRICT} is set: it {cause}\nhelp: {help}"));
            }
            Severity::Limit => fallback::say(format!(
                "{at}: hetacc runs this loop serially on the CPU: it {cause}\nhelp: {help}"
            )),
            Severity::Serial => {}
        }
    }
    None
}

/// Warns of each loop that was tried, and stays on the host with all inside it.
pub(super) fn report_host_loops(candidate: &Candidate, findings: &Findings) {
    let key = &candidate.key;
    let (Some(search), Some(choices), Some(refused)) = (
        &candidate.search,
        findings.choices.get(key),
        findings.refused.get(key),
    ) else {
        return;
    };
    for (&position, cause) in refused {
        if let Some(line) = search.line_on_host(position, choices) {
            fallback::say(format!(
                "{}:{line}: hetacc leaves this loop on the host: it {cause}\nhelp: {}. If it belongs there, mark the function's other loops one by one",
                candidate.file,
                cause.help()
            ));
        }
    }
}

/// The token that starts there, or the last one before it on that line.
fn token_at(function: &Function, line: u32, column: u32) -> Option<Span> {
    let mut found = None;
    each_token(function.block.to_token_stream(), &mut |token| {
        let start = token.span().start();
        if start.line == line as usize && (found.is_none() || start.column < column as usize) {
            found = Some(token.span());
        }
    });
    found
}
