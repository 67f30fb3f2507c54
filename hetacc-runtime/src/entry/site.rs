//! Finds a loop's instances among all that the program's crates have registered.

use crate::call::{LoopState, Serial};
use crate::description::{Compiled, Loop};
use crate::panic::Raised;
use std::sync::OnceLock;

const NOT_COMPILED: &str = "has no kernel for these generic arguments (put `#[offload(data)]` on the function of \
                            your own crate that calls it, or list them in `instances(..)`)";

/// One instance of a loop.
pub struct Registration {
    site: u64,
    identity: u64,
    compiled: Result<&'static Compiled, &'static str>,
}

impl Registration {
    /// It runs in parallel by its compiled, or else serially for that reason.
    ///
    /// # Safety
    ///
    /// The description was made from the closure that has this identity.
    pub const unsafe fn new(
        site: u64,
        identity: u64,
        compiled: Result<&'static Compiled, &'static str>,
    ) -> Registration {
        Registration {
            site,
            identity,
            compiled,
        }
    }
}

inventory::collect!(Registration);

/// A marked loop in the source, with its instances.
pub struct Site {
    key: u64,
    pub(super) marked: Loop,
    instances: OnceLock<Vec<(u64, Instance)>>,
    /// What stands for an instance that no build has seen.
    unknown: OnceLock<Instance>,
}

/// Its description and its state, or else why it runs serially.
pub(super) type Instance = Result<(&'static Compiled, LoopState), String>;

impl Site {
    /// The loop in the function `name`, or the one that also does the work of those at the lines `fused_with`.
    /// `raise_at_line` panics from the given line of it.
    pub const fn new(
        key: u64,
        name: &'static str,
        file: &'static str,
        line: u32,
        fused_with: &'static [u32],
        raise_at_line: fn(Raised) -> !,
    ) -> Site {
        Site {
            key,
            marked: Loop {
                name,
                file,
                line,
                fused_with,
                raise_at_line,
            },
            instances: OnceLock::new(),
            unknown: OnceLock::new(),
        }
    }

    /// For a loop that the build has not compiled at all, for this cause.
    pub fn uncompiled(&'static self, cause: &'static str) -> Serial {
        Serial::without_code(&self.marked, cause, true, None)
    }

    #[inline]
    pub(super) fn instance(
        &'static self,
        identity: u64,
        of_twin: impl FnOnce() -> u64,
    ) -> &'static Instance {
        let instances = self.instances.get_or_init(|| {
            let registered =
                inventory::iter::<Registration>().filter(|found| found.site == self.key);
            registered
                .map(|found| (found.identity, self.start(found.compiled)))
                .collect()
        });
        let find = |identity| instances.iter().find(|(known, _)| *known == identity);
        match find(identity).or_else(|| find(of_twin())) {
            Some((_, instance)) => instance,
            None => self.unknown.get_or_init(|| self.start(Err(NOT_COMPILED))),
        }
    }

    fn start(&self, compiled: Result<&'static Compiled, &str>) -> Instance {
        match compiled {
            Ok(compiled) => Ok((compiled, LoopState::new())),
            Err(cause) => Err(format!("{} {cause}", self.marked)),
        }
    }
}
