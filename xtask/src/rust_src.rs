//! Gets the source of `core`, from which a build compiles it for the GPU.

use crate::Result;
use crate::process::{Run, is_installed};
use crate::workspace::install;
use nvptx_builder::{Cache, Compiler, TARGET, cached_rust_src};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where both a toolchain and conda-forge's package keep the source.
const LIBRARY: &str = "lib/rustlib/src/rust/library";

/// Puts `rust-src` where a plain `cargo build` finds it, and returns its `library` folder.
/// A toolchain that has the GPU's target needs none.
pub(crate) fn ensure() -> Result<Option<PathBuf>> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let compiler = Compiler::new(Path::new(&rustc), Cache::shared())?;
    if compiler
        .sysroot()
        .join("lib/rustlib")
        .join(TARGET)
        .join("lib")
        .is_dir()
    {
        return Ok(None);
    }
    if let Some(named) = env::var_os("HETACC_RUST_SRC").filter(|named| !named.is_empty()) {
        let library = std::path::absolute(named)?;
        if !holds_core(&library) {
            let library = library.display();
            return Err(format!(
                "HETACC_RUST_SRC names {library}, which is not the `library` folder of `rust-src`"
            )
            .into());
        }
        return Ok(Some(library));
    }
    let places = [compiler.sysroot().join(LIBRARY), cached_rust_src(&compiler)];
    let find = || places.iter().find(|library| holds_core(library)).cloned();
    let mut failures = String::new();
    for fetch in [with_rustup, with_micromamba] {
        if find().is_none()
            && let Err(error) = fetch(&compiler)
        {
            failures += &format!("\n  {error}");
        }
    }
    let library = find().ok_or_else(|| {
        format!(
            "cannot fetch `rust-src`:{failures}\nInstall it for rustc {}, or set HETACC_RUST_SRC to \
             its `library` folder.",
            compiler.version_field("release")
        )
    })?;
    Ok(Some(library))
}

fn holds_core(library: &Path) -> bool {
    library.join("core/src/lib.rs").is_file()
}

fn with_rustup(_: &Compiler) -> Result {
    eprintln!("Fetching rust-src with rustup.");
    Command::new("rustup")
        .args(["component", "add", "rust-src"])
        .run()
}

fn with_micromamba(compiler: &Compiler) -> Result {
    let release = compiler.version_field("release");
    if release.contains('-') {
        return Err(format!("conda-forge has only stable releases, and not {release}").into());
    }
    if !is_installed("micromamba") {
        return Err("micromamba, which could fetch it from conda-forge, is not installed".into());
    }
    let library = cached_rust_src(compiler);
    eprintln!(
        "Fetching rust-src from conda-forge into {}.",
        library.display()
    );
    install(&library, LIBRARY, |prefix| {
        Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--no-deps", "--always-copy"])
            .args([
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(prefix)
            .arg(format!("rust-src={release}"))
            .run()
    })
}
