//! Asks rustc what the calls of the functions' chains and headers resolve to.

use super::{Candidate, Findings, mir, sources};
use crate::chains::{Callees, LIBRARIES, in_mir, may_be_namesake};
use crate::syntax::words;
use hetacc_cargo::HostBuild;
use hetacc_cargo::target::{Target, crate_name};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Adds those of each function that has not been asked about, and says whether there is any.
pub(super) fn ask(
    host: &HostBuild,
    folder: &Path,
    candidates: &[Candidate],
    findings: &mut Findings,
) -> std::io::Result<bool> {
    let asked = Vec::from_iter(candidates.iter().filter(|it| it.has_unresolved_chains));
    if asked.is_empty() {
        return Ok(false);
    }
    let texts = sources(host, folder);
    let pairs = texts
        .iter()
        .flat_map(|text| words(text).zip(words(text).skip(1)));
    let declared =
        BTreeSet::from_iter(pairs.filter(|(keyword, _)| ["mod", "macro_rules"].contains(keyword)));
    let versions = versions(host);
    findings.has_array_ref = versions
        .iter()
        .any(|(library, version)| *library == "ndarray" && !version.starts_with("0.16."));
    let untested = Vec::from_iter(versions.iter().filter(|(library, version)| {
        LIBRARIES.iter().any(|(name, tested)| {
            name == library && !tested.iter().any(|start| version.starts_with(start))
        })
    }));
    Findings {
        asks_for_callees: true,
        ..findings.clone()
    }
    .write(folder)?;
    let mut all = BTreeMap::from_iter(asked.iter().map(|it| (it.key.clone(), Callees::new())));
    let mut seen = BTreeSet::new();
    for (key, position, mut callee) in mir::dumps(host, folder, &asked)?
        .iter()
        .flat_map(|dump| in_mir(dump))
    {
        let Some(callees) = all.get_mut(&key).filter(|_| {
            !may_be_namesake(&callee, |keyword, name| declared.contains(&(keyword, name)))
        }) else {
            continue;
        };
        callee.untested = untested
            .iter()
            .find(|(library, _)| callee.is_from(library))
            .map(|(library, version)| format!("`{library}` {version}"));
        // The copies that a macro has made of one function must agree.
        if seen.insert((key, position)) {
            callees.insert(position, callee);
        } else if callees.get(&position) != Some(&callee) {
            callees.remove(&position);
        }
    }
    findings.callees.extend(all);
    Ok(true)
}

/// Those of the crate's own dependencies whose methods are known.
fn versions(host: &HostBuild) -> Vec<(&str, String)> {
    let target = Target::new(host);
    let known = host
        .externs()
        .filter(|(_, file)| LIBRARIES.iter().any(|(name, _)| *name == crate_name(file)));
    known
        .map(|(_, file)| {
            (
                crate_name(file),
                target
                    .version(&host.folder.join(file))
                    .unwrap_or("of an unknown version".into()),
            )
        })
        .collect()
}
