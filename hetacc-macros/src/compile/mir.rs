//! Runs the IR pass as a check, for what only rustc's MIR shows.

use super::{Candidate, FOLDER_VARIABLE};
use hetacc_cargo::HostBuild;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

/// The MIR of these functions and their closures, with full paths. One that does not compile has none.
pub(super) fn dumps(
    host: &HostBuild,
    folder: &Path,
    functions: &[&Candidate],
) -> std::io::Result<Vec<String>> {
    // The function around a marked statement may be any.
    let filters = Vec::from_iter(
        functions
            .iter()
            .map(|it| format!("{}&built", it.name.as_deref().unwrap_or("built"))),
    );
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
    let texts = fs::read_dir(&dumps)?
        .map(|dump| fs::read_to_string(dump?.path()))
        .collect();
    fs::remove_dir_all(dumps)?;
    texts
}
