//! The work that the first expansion in a crate does for all of them.

use crate::compile::Compilation;
use crate::facts::Facts;
use crate::fallback::{Fallback, surprise};
use crate::probe;
use hetacc_cargo::HostBuild;
use std::collections::BTreeMap;
use std::sync::OnceLock;

pub(crate) struct Build {
    pub(crate) compilation: Compilation,
    /// What the probe has found out about each function that may keep arrays on a device, by its key.
    pub(crate) facts: Result<BTreeMap<String, Facts>, Fallback>,
}

impl Build {
    /// A compiler's process builds one crate. An editor's builds many, and has no `HostBuild`.
    pub(crate) fn of(host: &HostBuild) -> &'static Result<Build, Fallback> {
        static BUILD: OnceLock<Result<Build, Fallback>> = OnceLock::new();
        BUILD.get_or_init(|| {
            let compilation = Compilation::new(host)?;
            let facts = probe::run(host, &compilation)
                .map_err(|cause| Fallback::NoResidency(surprise(cause)));
            Ok(Build { compilation, facts })
        })
    }
}
