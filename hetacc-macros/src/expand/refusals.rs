//! What a build says about a loop of which no instance can run in parallel.

use crate::compile::{Candidate, Findings};
use crate::errors::Errors;
use crate::fallback::{self, Fallback};
use crate::function::{Function, Marked, is_caller};
use crate::settings::{self, INFO, STRICT};
use crate::syntax::each_token;
use hetacc_cargo::HostBuild;
use hetacc_compiler::{Cause, Output, Refusal, Severity};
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
            // Its loop is still there only if it has a mark, or its function has nothing else.
            _ if marked.chain.is_some() && !cause.is_transient() => {
                let [cause, help] = of_a_chain(cause);
                errors.add_at(span, format!("this chain {cause}\nhelp: {help}"))
            }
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
            Severity::Limit | Severity::Serial => fallback::say(format!(
                "{at}: hetacc runs this loop serially on the CPU: it {cause}\nhelp: {help}"
            )),
        }
    }
    None
}

/// Warns of a function whose mark does nothing.
pub(super) fn report_idle(function: &Function) {
    let at = function.name_span();
    fallback::say(format!(
        "{}:{}: `{}` has no loop to offload, and neither calls a marked function nor is called by one\n\
         help: a call through a closure, a `dyn` or a function pointer does not count. Call it directly, or remove this mark",
        at.file(),
        at.start().line,
        function.name()
    ));
}

/// Tells of each loop that was tried and stays on the host: by a warning, or under `HETACC_INFO`.
pub(super) fn report_host_loops(function: &Function, candidate: &Candidate, findings: &Findings) {
    for (span, obstacle) in function
        .chains
        .declined
        .iter()
        .filter(|_| settings::is_on(INFO))
    {
        eprintln!(
            "hetacc: the chain in `{}` at {}:{}\n  on the host: it {obstacle}",
            function.name(),
            span.file(),
            span.start().line
        );
    }
    let key = &candidate.key;
    let (Some(search), Some(choices), Some(refused)) = (
        &candidate.search,
        findings.choices.get(key),
        findings.refused.get(key),
    ) else {
        return;
    };
    let selected = search.select(choices);
    let mut refused = refused.clone();
    refused.extend(search.left_early().map(|position| (position, Cause::Jump)));
    for (position, cause) in refused
        .iter()
        .filter(|(position, _)| !selected.contains(position))
    {
        let at = format!("{}:{}", candidate.file, search.line(*position));
        let help = cause.help();
        // A found loop is most often the host's own work, but a float sum or a scratch array only lacks its clause.
        let lacks_private = matches!(cause, Cause::Reused(_))
            && !is_caller(choices)
            && search.is_required(*position)
            && search.takes_only_innermost(*position, choices);
        if lacks_private
            || !search.is_chain(*position)
                && search.is_all_on_host(*position, choices)
                && (search.is_required(*position) && !is_caller(choices)
                    || matches!(cause, Cause::Ordered(..)))
        {
            fallback::say(format!(
                "{at}: hetacc leaves this loop on the host: it {cause}\nhelp: {help}. If it belongs there, mark the function's other loops one by one"
            ));
        } else if settings::is_on(INFO) {
            let name = candidate.name.as_deref().unwrap_or("loop");
            match (search.is_chain(*position), cause) {
                (true, Cause::NoClosure(error)) => eprintln!(
                    "hetacc: the chain in `{name}` at {at}\n  on the host: it does not compile as a loop: {error}"
                ),
                (true, _) => {
                    let [cause, help] = of_a_chain(cause);
                    eprintln!(
                        "hetacc: the chain in `{name}` at {at}\n  on the host: it {cause}\n  help: {help}"
                    );
                }
                (false, _) => eprintln!(
                    "hetacc: the loop in `{name}` at {at}\n  on the host: it {cause}\n  help: {help}"
                ),
            }
        }
    }
}

/// What a chain does, and the help. Its own variables mean nothing to its author.
fn of_a_chain(cause: &Cause) -> [String; 2] {
    let is_own = |name: &str, kinds: &[&str]| {
        name.strip_suffix('0')
            .is_some_and(|kind| kinds.contains(&kind))
    };
    let texts = match cause {
        Cause::Ordered(name, _) | Cause::Carried(Some(name)) if is_own(name, &["total"]) => [
            "has a result that depends on the order of its items",
            "if its last closure is associative, put `#[offload]` on its statement, which allows another order",
        ],
        Cause::Misused(name) if is_own(name, &["total"]) => [
            "combines its items with a closure that captures data, or that is not one associative update",
            "`map` each item to all that the closure needs",
        ],
        Cause::Relinked(name) if is_own(name, &["collected", "others"]) => [
            "collects items that hold pointers",
            "collect indices or plain values",
        ],
        _ => return [cause.to_string(), cause.help()],
    };
    texts.map(String::from)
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
