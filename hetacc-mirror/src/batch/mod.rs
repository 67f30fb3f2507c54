//! Compiles the requests that the cache does not have, and finds out why some cannot be.

mod problem;
mod solve;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use nvptx_builder::ptx::Module;
use nvptx_builder::{Digest, Error};

use crate::mirror::attempt::Attempt;
use crate::mirror::crates::Crates;
use crate::mirror::explain::{Causes, Reason};
use crate::mirror::libraries::{Libraries, Results};
use crate::{Outcome, Request};
use problem::{Explainer, Problem};
use solve::Found;
pub(crate) use solve::{FEATURES, ROLES};

pub(crate) struct Batch {
    /// By entry prefix.
    pub(crate) outcomes: HashMap<String, Outcome>,
    /// Dependencies that were left out, and with which a refusal may go away.
    pub(crate) needed: BTreeSet<String>,
    /// Dependencies that turned out to be host-only, and why.
    pub(crate) failed: BTreeMap<String, String>,
}

impl Batch {
    pub(crate) fn run(
        mut libraries: Libraries<'_>,
        wanted: &[&Request],
        settings: Digest,
    ) -> Result<Batch, Error> {
        let crates = libraries.crates;
        let mut attempt = solve::prepare(&mut libraries, wanted)?;
        let mut found = solve_with_memory(&mut attempt, &libraries, wanted, settings)?;

        let Results {
            causes: inherited,
            mut failed,
            ..
        } = std::mem::take(&mut libraries.results);
        let mut causes = Causes(attempt.causes().into_iter().chain(inherited).collect());
        failed.extend(crates.failed.clone());
        blame_host_only_crates(&mut causes, &mut found, crates, &failed);
        let problems = found
            .values()
            .filter_map(|result| result.as_ref().err())
            .flatten();
        let direct_causes = problems.flat_map(|problem| problem.causes(&causes));
        let needed: BTreeSet<_> = direct_causes
            .flat_map(|cause| crates.needed_for(cause, &causes))
            .collect();

        let has_defect = |request: &&Request| {
            let problems = found[&request.entry_prefix].as_ref().err();
            problems.is_some_and(|problems| matches!(problems[..], [Problem::Defect(..), ..]))
        };
        let defective: Vec<&Request> = wanted.iter().copied().filter(has_defect).collect();
        let mut traced = Module::default();
        if needed.is_empty() && !defective.is_empty() {
            libraries.flags = &Module::TRACE_FLAGS;
            // Without line tables the refusals stand, and point at the marked function.
            traced = solve::trace(&mut libraries, attempt.verdicts, &defective).unwrap_or_default();
        }

        let files = crates.local.iter().flat_map(|parsed| &parsed.tree.files);
        let files: Vec<_> = files.collect();
        let outcome = |&request: &&Request| {
            let explainer = Explainer {
                request,
                causes: &causes,
                traced: &traced,
                files: &files,
            };
            let result = found.remove(&request.entry_prefix)?;
            Some((
                request.entry_prefix.clone(),
                result.map_err(|problems| explainer.refusals(&problems)),
            ))
        };
        Ok(Batch {
            outcomes: wanted.iter().filter_map(outcome).collect(),
            needed,
            failed,
        })
    }
}

/// Starts from the verdicts of the last build of the very same items, so they are never stale.
fn solve_with_memory(
    attempt: &mut Attempt<'_>,
    libraries: &Libraries<'_>,
    wanted: &[&Request],
    settings: Digest,
) -> Result<Found, Error> {
    let Libraries {
        toolkit,
        crates,
        reach,
        digests,
        live,
        ..
    } = libraries;
    let cache = toolkit.builder.compiler().cache();
    let contents = (0..crates.local.len()).map(|index| digests.of_crate(reach, live, index, false));
    let key = settings.and("verdicts").and_all(&crates.enabled);
    let key = contents.fold(key, Digest::and_digest);
    let remembered = cache
        .read(key)
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    attempt.verdicts = remembered.unwrap_or_default();
    let mut found = Found::new();
    solve::solve(attempt, &toolkit.builder, wanted, &mut found)?;
    // Forgetting costs only time.
    let _ = serde_json::to_vec(&attempt.verdicts).map(|bytes| cache.write(key, &bytes));
    Ok(found)
}

/// rustc only knows that such a crate is absent.
fn blame_host_only_crates(
    causes: &mut Causes,
    found: &mut Found,
    crates: &Crates<'_>,
    failed: &BTreeMap<String, String>,
) {
    let problems = found
        .values_mut()
        .filter_map(|result| result.as_mut().err())
        .flatten();
    let in_requests = problems.filter_map(|problem| match problem {
        Problem::Error(cause) => Some(&mut **cause),
        Problem::Defect(..) => None,
    });
    for cause in causes.0.iter_mut().chain(in_requests) {
        let failure = crates
            .named_by(cause)
            .find_map(|name| failed.get_key_value(name));
        if let Some((name, why)) = failure {
            let message = format!("the crate `{name}` has no version for the device: {why}");
            cause.reason = Reason::without_help(message);
        }
    }
}
