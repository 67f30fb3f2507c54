//! One device build for all the marked functions of a crate.

use std::collections::BTreeSet;
use std::ffi::OsStr;

use nvptx_builder::{Digest, Error};

use crate::batch::Batch;
use crate::host::cargo;
use crate::kernel_cache::Digests;
use crate::mirror::crates::Crates;
use crate::mirror::libraries::{Libraries, Results, Toolkit, check_flags};
use crate::mirror::reach::Reach;
use crate::{HostBuild, Outcome, Request, Sources, Support, self_test};

/// Gives each request its kernels, from the cache or from one compilation of the crate's mirror.
///
/// That compilation sees `env`, and `HETACC_WANTED` with the entry prefixes to expand, separated
/// by commas. `env` is no part of a kernel's key: what it changes must be in [`Request::key`].
///
/// An `Err` means that no request can be served. [`Error::Missing`] is the lack of a toolchain.
pub fn compile(
    host: &HostBuild,
    sources: &Sources,
    support: &Support,
    requests: &[Request],
    env: &[(&str, &OsStr)],
) -> Result<Vec<Outcome>, Error> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let owned = |&(name, value): &(&str, &OsStr)| (name.to_owned(), value.to_owned());
    let env: Vec<_> = env.iter().map(owned).collect();
    if host.randomizes_layout() {
        let cause = "`-Zrandomize-layout` would give a struct another layout on the device";
        return Err(Error::Invalid(cause.into()));
    }
    let toolkit = Toolkit::new(host, support)?;
    self_test::run(&toolkit)?;
    let cache = toolkit.builder.compiler().cache();
    let mut crates = Crates::new(host, toolkit.builder.compiler(), sources);
    loop {
        let local = crates.local.clone();
        let reach = Reach::new(&local.iter().map(|parsed| &parsed.tree).collect::<Vec<_>>());
        let (digests, settings) = (Digests::new(&reach), settings(&toolkit, &crates));
        let slots: Vec<_> = requests
            .iter()
            .map(|request| digests.slot(&reach, &local[0].tree, request, settings))
            .collect();
        let cached: Vec<_> = slots.iter().map(|slot| slot.load(cache)).collect();
        let wanted: Vec<&Request> = requests
            .iter()
            .zip(&cached)
            .filter(|(_, hit)| hit.is_none())
            .map(|(request, _)| request)
            .collect();
        if wanted.is_empty() {
            return Ok(cached.into_iter().flatten().map(Ok).collect());
        }
        // The mirror serves all requests, so that it stays the same while one loop is edited.
        let live = reach.from(
            requests
                .iter()
                .flat_map(|request| &request.names)
                .map(String::as_str),
        );
        let libraries = Libraries {
            toolkit: &toolkit,
            crates: &crates,
            reach: &reach,
            digests: &digests,
            live: &live,
            flags: &[],
            env: &env,
            results: Results::default(),
        };
        let mut built = Batch::run(libraries, &wanted, settings)?;
        let mut outcomes = Vec::new();
        for ((request, slot), hit) in requests.iter().zip(&slots).zip(cached) {
            outcomes.push(hit.map_or_else(
                || {
                    built.outcomes[&request.entry_prefix]
                        .clone()
                        .inspect(|kernels| slot.store(cache, kernels))
                },
                Ok,
            ));
        }
        crates.failed.append(&mut built.failed);
        if built.needed.is_empty() {
            crates.remember();
            return Ok(outcomes);
        }
        crates.enable(built.needed);
    }
}

/// All that a kernel depends on outside the user's files.
fn settings(toolkit: &Toolkit, crates: &Crates<'_>) -> Digest {
    let mut digest = toolkit.identity().and(env!("CARGO_PKG_VERSION"));
    let mut seen = BTreeSet::new();
    for parsed in &crates.local {
        digest = digest
            .and(&parsed.package.name)
            .and(&parsed.package.edition)
            .and_all(&parsed.cfgs)
            .and_all(check_flags(&parsed.package, crates.host));
        for (alias, artifact) in parsed
            .package
            .externs
            .iter()
            .filter(|(_, artifact)| seen.insert(artifact))
        {
            // cargo's hash in a file's name covers the version, the features and the dependencies.
            digest = digest
                .and(alias)
                .and_path(artifact.file_stem().unwrap_or_default().as_ref());
            // These change with no new name. The user's crates that take part are read instead.
            let takes_part = crates.enabled.contains(cargo::crate_name(artifact));
            if cargo::is_procedural_macro(artifact)
                || (takes_part && crates.local_index(artifact).is_none())
            {
                digest = digest.and_stamp(artifact);
            }
        }
    }
    let is_direct = |name: &&String| {
        seen.iter()
            .any(|artifact| cargo::crate_name(artifact) == *name)
    };
    let indirect = crates
        .enabled
        .iter()
        .filter(|name| !is_direct(name))
        .filter_map(|name| crates.find(name));
    indirect.fold(digest, |digest, artifact| digest.and_stamp(&artifact))
}
