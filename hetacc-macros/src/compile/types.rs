//! Reads the types of a generic loop's variables from rustc's MIR, for the loop's twin.

use super::{Candidate, FOLDER_VARIABLE, Findings};
use hetacc_cargo::HostBuild;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;

const MARKER: &str = "hooks::has_type::<";

/// By the site of each loop whose variables can all be named in a twin, their types.
pub(super) fn ask(
    host: &HostBuild,
    folder: &Path,
    candidates: &[Candidate], findings: &Findings,
) -> std::io::Result<BTreeMap<u64, BTreeMap<usize, String>>> {
    let open = candidates.iter().filter(|it| it.open_parameters.is_some());
    let filters =
        Vec::from_iter(open.filter_map(|it| Some(format!("{}&built", it.name.as_ref()?))));
    if filters.is_empty() {
        return Ok(BTreeMap::new());
    }
    Findings { asks_for_types: true, ..findings.clone() }.write(folder)?;
    let dumps = folder.join("mir");
    fs::create_dir_all(&dumps)?;
    host.check_command(folder)
        .env(FOLDER_VARIABLE, folder)
        .arg(OsString::from_iter([
            "-Zdump-mir-dir=".as_ref(),
            dumps.as_os_str(),
        ]))
        .args([
            &format!("-Zdump-mir={}", filters.join("|")),
            "-Ztrim-diagnostic-paths=no",
        ])
        .output()?;

    let is_crate = |name: &str| {
        ["std", "core", "alloc"].contains(&name) || host.externs().any(|(known, _)| known == name)
    };
    let mut types = BTreeMap::<u64, BTreeMap<_, _>>::new();
    let mut unnameable = BTreeSet::new();
    for dump in fs::read_dir(dumps)? {
        for (site, variable, printed) in
            fs::read_to_string(dump?.path())?.lines().filter_map(marker)
        {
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
