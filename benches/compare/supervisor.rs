//! Measures in a second process. A kernel's fault spoils the GPU for the whole of its process, so
//! after any failure a new one takes the remaining cases.

use serde::de::DeserializeOwned;
use std::io::{BufRead, BufReader};
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Runs the cases in order. `command` starts a worker, which prints a line of JSON for each of its
/// cases. `record` gets that answer, or why none came, and says whether the worker may go on.
pub(crate) fn supervise<Case, Answer: DeserializeOwned>(
    mut cases: &[Case],
    patience: Duration,
    command: impl Fn(&[Case]) -> Command,
    mut record: impl FnMut(&Case, Result<Answer, String>) -> crate::Result<bool>,
) -> crate::Result {
    while !cases.is_empty() {
        let mut worker = command(cases).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(worker.stdout.take().expect("it is piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().try_for_each(|line| sender.send(line)));

        let mut is_sound = true;
        while is_sound && let Some(case) = cases.split_off_first() {
            let answer = match lines.recv_timeout(patience) {
                Ok(line) => Ok(serde_json::from_str(&line?)?),
                Err(RecvTimeoutError::Timeout) => Err(format!("it took over {patience:?}")),
                Err(_) => Err(format!("its process ended with {}", worker.wait()?)),
            };
            let has_answered = answer.is_ok();
            is_sound = record(case, answer)? && has_answered;
        }
        if !is_sound {
            worker.kill()?;
        }
        worker.wait()?;
    }
    Ok(())
}

/// The result of `work`, or the message of its panic.
pub(crate) fn attempt<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        text.unwrap_or("it panicked").to_owned()
    })
}
