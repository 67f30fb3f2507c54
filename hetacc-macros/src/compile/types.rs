//! Reads the types of a generic loop's variables from rustc's MIR, for the loop's twin.

use super::{Candidate, Findings, mir};
use hetacc_cargo::HostBuild;
use std::collections::{BTreeMap, BTreeSet};

use std::path::Path;

const MARKER: &str = "hooks::has_type::<";

/// By the site of each loop whose variables can all be named in a twin, their types.
pub(super) fn ask(
    host: &HostBuild,
    folder: &Path,
    candidates: &[Candidate],
    findings: &Findings,
) -> std::io::Result<BTreeMap<u64, BTreeMap<usize, String>>> {
    let open = Vec::from_iter(candidates.iter().filter(|it| it.open_parameters.is_some()));
    if open.is_empty() {
        return Ok(BTreeMap::new());
    }
    Findings {
        asks_for_types: true,
        ..findings.clone()
    }
    .write(folder)?;
    let is_crate = |name: &str| {
        ["std", "core", "alloc"].contains(&name) || host.externs().any(|(known, _)| known == name)
    };
    let mut types = BTreeMap::<u64, BTreeMap<_, _>>::new();
    let mut unnameable = BTreeSet::new();
    for dump in mir::dumps(host, folder, &open)? {
        for (site, variable, printed) in dump.lines().filter_map(marker) {
            let parameters = candidates
                .iter()
                .find(|it| it.sites.contains(&site))
                .and_then(|it| it.open_parameters.as_ref());
            match parameters.and_then(|it| it.nameable(printed, is_crate)) {
                Some(ty) => _ = types.entry(site).or_default().insert(variable, ty),
                None => _ = unnameable.insert(site),
            }
        }
    }
    types.retain(|site, _| !unnameable.contains(site));
    Ok(types)
}

/// The site, the variable's number and its type, from a line of MIR that calls the marker.
fn marker(line: &str) -> Option<(u64, usize, &str)> {
    let arguments = line
        .trim_start()
        .strip_prefix('_')?
        .split_once(MARKER)?
        .1
        .rsplit_once(">(")?
        .0;
    let (site, rest) = arguments.split_once(", ")?;
    let (variable, ty) = rest.split_once(", ")?;
    Some((site.parse().ok()?, variable.parse().ok()?, ty))
}
