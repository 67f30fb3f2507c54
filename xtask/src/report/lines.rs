//! Finds each tool's lines of code.

use crate::Result;
use crate::workspace::{at, entries};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The lines that are neither blank nor a comment.
pub(super) fn code(source: &Path) -> Result<Vec<String>> {
    let text = fs::read_to_string(source).map_err(at(source))?;
    let is_comment = |line: &str| {
        ["//", "# ", "\"\"\""]
            .iter()
            .any(|mark| line.starts_with(mark))
    };
    let lines = text.lines().map(str::trim);
    Ok(lines
        .filter(|line| !line.is_empty() && !is_comment(line))
        .map(String::from)
        .collect())
}

/// Of the sources that serve `loops`, and their headers. A library's caller counts only for a loop
/// that has no kernel of its own, and the header that times them all does not count.
pub(super) fn of_tuned(cuda: &Path, loops: &[String]) -> Result<Vec<String>> {
    let sources = [
        entries(&cuda.join("tuned"))?,
        entries(&cuda.join("library"))?,
    ]
    .concat();
    let mut found = BTreeSet::new();
    for name in loops {
        let serves = |source: &&PathBuf| {
            fs::read_to_string(source).is_ok_and(|text| text.contains(&format!("BASELINE({name})")))
        };
        if let Some(source) = sources.iter().find(serves) {
            add_with_headers(cuda, source, &mut found)?;
        }
    }
    found.remove(&cuda.join("baseline.cuh"));
    let files: Result<Vec<_>> = found.iter().map(|source| code(source)).collect();
    Ok(files?.concat())
}

fn add_with_headers(cuda: &Path, source: &Path, found: &mut BTreeSet<PathBuf>) -> Result {
    if found.insert(source.to_owned()) {
        let text = fs::read_to_string(source).map_err(at(source))?;
        for header in text
            .lines()
            .filter_map(|line| line.strip_prefix("#include \""))
        {
            let name = header.trim_start_matches("../").trim_end_matches('"');
            add_with_headers(cuda, &cuda.join(name), found)?;
        }
    }
    Ok(())
}
