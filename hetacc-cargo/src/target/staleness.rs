//! Finds a source that has changed since the host's library was compiled from it.
//!
//! Cargo does not watch a fetched package's files. So after `cargo vendor` has replaced a git dependency
//! with another commit of the same version, the host keeps the old code, and a kernel must not get the new.
//! A library's metadata has the path and the MD5 digest of each file that it has code from.

use std::fs;
use std::path::{Path, PathBuf};

use nvptx_builder::Error;

/// The first of the `files` in the package's `folder` that `artifact` was not compiled from.
pub(super) fn changed_file<'a>(
    artifact: &Path,
    folder: &Path,
    files: &'a [PathBuf],
) -> Result<Option<&'a Path>, Error> {
    let metadata = artifact.with_extension("rmeta");
    let metadata = if metadata.is_file() {
        &metadata
    } else {
        artifact
    };
    let modified = |path: &Path| fs::metadata(path).and_then(|it| it.modified()).ok();
    let is_newer = |file: &&PathBuf| {
        file.extension().is_some_and(|ending| ending == "rs") && modified(file) > modified(metadata)
    };
    let newer = Vec::from_iter(files.iter().filter(is_newer));
    // For that linker's debug information, rustc takes another digest.
    if newer.is_empty() || cfg!(target_env = "msvc") {
        return Ok(None);
    }
    let read = |path: &Path| fs::read(path).map_err(Error::at(path));
    let metadata = read(metadata)?;
    let has = |bytes: &[u8]| memchr::memmem::find(&metadata, bytes).is_some();
    for file in newer {
        let path = file.strip_prefix(folder.parent().unwrap_or(folder));
        if !has(&md5::compute(read(file)?).0)
            && path.is_ok_and(|path| has(path.as_os_str().as_encoded_bytes()))
        {
            return Ok(Some(file));
        }
    }
    Ok(None)
}
