//! Has NVIDIA's assembler check kernels, which needs no GPU.

use crate::Result;
use crate::process::Run;
use crate::workspace::{at, entries};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fs, thread};

/// The oldest architecture that ptxas 13 still knows.
const ARCHITECTURE: &str = "sm_75";
/// That of the kernels for tensor cores.
const TENSOR_ARCHITECTURE: &str = "sm_90";

/// Assembles every different `*.ptx` in the folder, which must have some.
pub(crate) fn check(ptxas: &Path, folder: &Path, optimisation: &str) -> Result {
    let kernels = distinct_kernels(folder)?;
    eprintln!("$ ptxas, on {} kernels", kernels.len());
    let scratch = tempfile::tempdir()?;
    let next = AtomicUsize::new(0);
    let refused = AtomicUsize::new(0);
    let work = |cubin: PathBuf| {
        while let Some(kernel) = kernels.get(next.fetch_add(1, Relaxed)) {
            let mut command = Command::new(ptxas);
            let is_newer =
                fs::read_to_string(kernel).is_ok_and(|ptx| ptx.contains(TENSOR_ARCHITECTURE));
            let architecture = if is_newer {
                TENSOR_ARCHITECTURE
            } else {
                ARCHITECTURE
            };
            command.args([optimisation, "--gpu-name", architecture, "--output-file"]);
            if let Err(error) = command.args([&cubin, kernel]).read() {
                eprintln!("{error}");
                refused.fetch_add(1, Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        for worker in 0..thread::available_parallelism().map_or(1, usize::from) {
            let cubin = scratch.path().join(format!("{worker}.cubin"));
            scope.spawn(move || work(cubin));
        }
    });
    match refused.into_inner() {
        0 => Ok(()),
        refused => Err(format!("ptxas refused {refused} of {} kernels", kernels.len()).into()),
    }
}

fn distinct_kernels(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut seen = HashSet::new();
    let mut kernels = Vec::new();
    for file in entries(folder)? {
        let is_kernel = file.extension().is_some_and(|ending| ending == "ptx");
        if is_kernel && seen.insert(fs::read(&file).map_err(at(&file))?) {
            kernels.push(file);
        }
    }
    match kernels.is_empty() {
        true => Err(format!("the build left no kernel in {}", folder.display()).into()),
        false => Ok(kernels),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_kernels_count_once() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("a.ptx", "1"),
            ("b.ptx", "1"),
            ("c.ptx", "2"),
            ("d.txt", "3"),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let expected = ["a.ptx", "c.ptx"].map(|name| folder.path().join(name));
        assert_eq!(distinct_kernels(folder.path()).unwrap(), expected);
    }

    #[test]
    fn a_build_without_kernels_fails() {
        let folder = tempfile::tempdir().unwrap();
        assert!(distinct_kernels(folder.path()).is_err());
    }
}
