//! A stage or a task that did not end well.

use crate::panic::message_of;
use std::any::Any;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};

pub(super) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The error of a stage or a task, with its name.
#[derive(Debug)]
pub struct Error {
    name: String,
    batch: Option<u64>,
    cause: Cause,
}

impl Error {
    /// The name of the stage or the task.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of a stage's batch, from 0.
    pub fn batch(&self) -> Option<u64> {
        self.batch
    }

    /// What the closure returned.
    pub fn get_ref(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }

    /// The same, by value.
    pub fn into_cause(self) -> Box<dyn std::error::Error + Send + Sync> {
        self.cause
    }

    fn describe(&self, verb: &str) -> String {
        let Error { name, batch, cause } = self;
        match batch {
            Some(batch) => format!("stage `{name}` {verb} in batch {batch}: {cause}"),
            None => format!("task `{name}` {verb}: {cause}"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.describe("failed"))
    }
}

impl std::error::Error for Error {
    /// The cause's own source, since the message has the cause.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}

/// An error or a panic, on its way to the caller.
pub(super) struct Fault {
    error: Error,
    panic: Option<Box<dyn Any + Send>>,
}

impl Fault {
    /// Calls `work` for this stage and batch, or this task.
    pub(super) fn catch<T>(
        name: &str,
        batch: Option<u64>,
        work: impl FnOnce() -> Result<T, Cause>,
    ) -> Result<T, Fault> {
        let (cause, panic) = match panic::catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(cause)) => (cause, None),
            Err(payload) => (message_of(&*payload).unwrap_or("").into(), Some(payload)),
        };
        let name = name.to_owned();
        Err(Fault {
            error: Error { name, batch, cause },
            panic,
        })
    }

    pub(super) fn batch(&self) -> Option<u64> {
        self.error.batch
    }

    /// The error, unless it was a panic, which goes on from here.
    #[track_caller]
    pub(super) fn raise(self) -> Error {
        match self.panic {
            None => self.error,
            Some(payload) if message_of(&*payload).is_none() => panic::resume_unwind(payload),
            Some(_) => panic!("{}", self.error.describe("panicked")),
        }
    }
}
