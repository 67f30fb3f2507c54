//! Asks rustc what the calls of the functions' chains resolve to.

use super::{Candidate, Findings, mir, sources};
use crate::chains::{Callees, in_mir, may_be_namesakes};
use crate::syntax::words;
use hetacc_cargo::HostBuild;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// By the key of each function that has not been asked about.
pub(super) fn ask(
    host: &HostBuild,
    folder: &Path,
    candidates: &[Candidate],
    findings: &Findings,
) -> std::io::Result<BTreeMap<String, Callees>> {
    let asked = Vec::from_iter(candidates.iter().filter(|it| it.has_unresolved_chains));
    let mut all = BTreeMap::from_iter(asked.iter().map(|it| (it.key.clone(), Callees::new())));
    if asked.is_empty() {
        return Ok(all);
    }
    let texts = sources(host, folder);
    let declares = |name: &str| {
        texts.iter().any(|text| {
            words(text)
                .zip(words(text).skip(1))
                .any(|pair| pair == ("mod", name))
        })
    };
    if may_be_namesakes(declares) {
        return Ok(all);
    }
    Findings {
        asks_for_callees: true,
        ..findings.clone()
    }
    .write(folder)?;
    let mut seen = BTreeSet::new();
    for dump in mir::dumps(host, folder, &asked)? {
        for (key, position, callee) in in_mir(&dump) {
            let Some(callees) = all.get_mut(&key) else {
                continue;
            };
            // The copies that a macro has made of one function must agree.
            if seen.insert((key, position)) {
                callees.extend(callee.map(|callee| (position, callee)));
            } else if callees.get(&position) != callee.as_ref() {
                callees.remove(&position);
            }
        }
    }
    Ok(all)
}
