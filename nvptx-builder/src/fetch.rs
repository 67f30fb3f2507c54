//! Gets `rust-src` for a toolchain that lacks it. A build never does this by itself.

use crate::sysroot::{LIBRARY, find_rust_src};
use crate::{Compiler, Error, cached_rust_src};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// As [`find_rust_src`], but fetches what is missing to where builds find it, and says so.
pub fn fetch_rust_src(compiler: &Compiler, named: Option<&Path>) -> Result<Option<PathBuf>, Error> {
    let mut failures = String::new();
    for fetch in [with_rustup, with_micromamba] {
        match find_rust_src(compiler, named) {
            Err(Error::Missing { .. }) if named.is_none() => {}
            found => return found,
        }
        if let Err(error) = fetch(compiler) {
            failures += &format!("\n  {error}");
        }
    }
    find_rust_src(compiler, named).map_err(|_| {
        Error::Invalid(format!(
            "cannot fetch `rust-src`:{failures}\nInstall it for rustc {}, or set HETACC_RUST_SRC to \
             its `library` folder.",
            compiler.version_field("release")
        ))
    })
}

fn run(command: &mut Command) -> Result<(), Error> {
    let program = PathBuf::from(command.get_program());
    let status = command.status().map_err(Error::at(&program))?;
    let failure = || Error::Invalid(format!("{} failed ({status})", program.display()));
    status.success().then_some(()).ok_or_else(failure)
}

fn with_rustup(_: &Compiler) -> Result<(), Error> {
    eprintln!("Fetching rust-src with rustup.");
    run(Command::new("rustup").args(["component", "add", "rust-src"]))
}

fn with_micromamba(compiler: &Compiler) -> Result<(), Error> {
    let release = compiler.version_field("release");
    let library = cached_rust_src(compiler);
    if release.contains('-') {
        let cause = format!("conda-forge has only stable releases, and not {release}");
        return Err(Error::Invalid(cause));
    }
    eprintln!(
        "Fetching rust-src from conda-forge into {}.",
        library.display()
    );
    // A fetch that is interrupted leaves nothing that looks complete.
    let scratch = compiler.cache().scratch()?;
    let prefix = scratch.path().join("prefix");
    run(Command::new("micromamba")
        .args(["create", "--yes", "--quiet", "--no-deps", "--always-copy"])
        .args([
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(&prefix)
        .arg(format!("rust-src={release}")))?;
    // What is in the way is damaged, or it would have been found.
    (fs::create_dir_all(&library).and_then(|()| fs::remove_dir_all(&library)))
        .and_then(|()| fs::rename(prefix.join(LIBRARY), &library))
        .map_err(Error::at(&library))
}
