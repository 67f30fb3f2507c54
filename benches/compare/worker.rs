//! The two ends of the second process, which measures.

use crate::case::Case;
use crate::cases::Runnable;
use crate::options::Options;
use crate::results::Outcome;
use crate::rig::Rig;
use crate::{Result, supervisor};
use std::env;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

/// A case that takes this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(40);

/// Runs the cases in order, and hands each outcome to `record`.
pub(crate) fn supervise(
    cases: &[Case],
    libraries: &Path,
    options: &Options,
    mut record: impl FnMut(&Case, Outcome) -> Result,
) -> Result {
    let program = env::current_exe()?;
    let worker = |cases: &[Case]| {
        let mut command = Command::new(&program);
        command
            .arg("--worker")
            .arg(libraries)
            .args(options.rehearse.then_some("--rehearse"))
            .args(cases.iter().map(|case| &case.name));
        command
    };
    supervisor::supervise(cases, PATIENCE, worker, |case, answer| {
        let outcome = answer.unwrap_or_else(|reason| Outcome::Failed { reason });
        let is_sound = !matches!(outcome, Outcome::Failed { .. });
        record(case, outcome)?;
        Ok(is_sound)
    })
}

/// The second process: prints a line of JSON for each case, until one fails.
pub(crate) fn serve(cases: &[Runnable], libraries: &Path, rehearse: bool) -> Result {
    for Runnable { case, run } in cases {
        let attempt = supervisor::attempt(|| Rig::new(case, libraries, rehearse).run(*run));
        let has_panicked = attempt.is_err();
        let outcome = attempt.map(Box::new).map(Outcome::Measured);
        let outcome = outcome.unwrap_or_else(|reason| Outcome::Failed { reason });
        println!("{}", serde_json::to_string(&outcome)?);
        if has_panicked {
            break;
        }
    }
    Ok(())
}
