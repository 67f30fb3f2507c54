//! Measures in a second process. A kernel's fault spoils the GPU for the whole of its process, so
//! after any failure a new one takes the remaining cases.

use crate::Result;
use crate::case::Case;
use crate::cases::Runnable;
use crate::options::Options;
use crate::results::Outcome;
use crate::rig::Rig;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

/// A case that takes this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(40);

/// Runs the cases in order, and hands each outcome to `record`.
pub(crate) fn supervise(
    mut cases: &[Case],
    libraries: &Path,
    options: &Options,
    mut record: impl FnMut(&Case, Outcome) -> Result,
) -> Result {
    while !cases.is_empty() {
        let mut worker = Command::new(env::current_exe()?)
            .arg("--worker")
            .arg(libraries)
            .args(options.rehearse.then_some("--rehearse"))
            .args(cases.iter().map(|case| &case.name))
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(worker.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().try_for_each(|line| sender.send(line)));

        let mut is_sound = true;
        while is_sound && let Some(case) = cases.split_off_first() {
            let failed = |reason| Outcome::Failed { reason };
            let outcome = match lines.recv_timeout(PATIENCE) {
                Ok(line) => serde_json::from_str(&line?)?,
                Err(RecvTimeoutError::Timeout) => failed(format!("it took over {PATIENCE:?}")),
                Err(_) => failed(format!("its process ended with {}", worker.wait()?)),
            };
            is_sound = !matches!(outcome, Outcome::Failed { .. });
            record(case, outcome)?;
        }
        if !is_sound {
            worker.kill()?;
        }
        worker.wait()?;
    }
    Ok(())
}

/// The second process: prints a line of JSON for each case, until one fails.
pub(crate) fn serve(cases: &[Runnable], libraries: &Path, rehearse: bool) -> Result {
    for Runnable { case, run } in cases {
        let attempt = panic::catch_unwind(|| Rig::new(case, libraries, rehearse).run(*run));
        let has_panicked = attempt.is_err();
        let outcome = attempt.map(Box::new).map(Outcome::Measured);
        let outcome = outcome.unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied());
            let reason = text.unwrap_or("it panicked").to_owned();
            Outcome::Failed { reason }
        });
        println!("{}", serde_json::to_string(&outcome)?);
        if has_panicked {
            break;
        }
    }
    Ok(())
}
