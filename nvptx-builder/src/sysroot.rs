//! Finds or builds `core`, `compiler_builtins` and `alloc` for the device.

use std::fs;
use std::path::{Path, PathBuf};

use crate::cache::files_under;
use crate::{Compiler, Digest, Error, TARGET};

/// The flags of every device crate, the sysroot's included.
pub(crate) const DEVICE_FLAGS: [&str; 9] = [
    "--target=nvptx64-nvidia-cuda",
    // One baseline, since crates built for different processors cannot be mixed.
    "-Ctarget-cpu=sm_70",
    "-Ctarget-feature=+ptx70",
    // Unoptimised panics give invalid PTX (rust-lang/rust#99248).
    "-Copt-level=3",
    "-Cpanic=abort",
    "-Cembed-bitcode=yes",
    // Jump threading duplicates barriers (rust-lang/rust#137086).
    "-Zmir-enable-passes=-JumpThreading",
    "-Zub-checks=no",
    "--cap-lints=allow",
];

/// Where both a toolchain and conda-forge's package keep the source.
pub(crate) const LIBRARY: &str = "lib/rustlib/src/rust/library";
const CORE_ROOT: &str = "core/src/lib.rs";

/// The crates of a sysroot in the order they are built: name, root, and what their build scripts
/// would set.
const CRATES: [(&str, &str, &[&str]); 3] = [
    ("core", CORE_ROOT, &[]),
    (
        "compiler_builtins",
        "compiler-builtins/compiler-builtins/src/lib.rs",
        &[
            r#"--cfg=feature="compiler-builtins""#,
            r#"--cfg=feature="mem""#,
            r#"--cfg=feature="unstable-intrinsics""#,
            "--cfg=intrinsics_enabled",
        ],
    ),
    ("alloc", "alloc/src/lib.rs", &[]),
];

#[derive(Clone, Debug)]
pub(crate) struct Sysroot {
    pub(crate) folder: PathBuf,
    /// Changes when libraries built against it have to be built again.
    pub(crate) checksum: Digest,
}

/// Where a set-up tool may put the `library` folder of `rust-src` for a toolchain that cannot get
/// the component. It is never evicted.
pub fn cached_rust_src(compiler: &Compiler) -> PathBuf {
    let commit: String = compiler
        .version_field("commit-hash")
        .chars()
        .take(9)
        .collect();
    let version = format!("{}-{commit}", compiler.version_field("release"));
    compiler
        .cache()
        .shared_root()
        .join("rust-src")
        .join(version)
        .join("library")
}

/// The folder in `HETACC_RUST_SRC`.
pub fn named_rust_src() -> Option<PathBuf> {
    hetacc_settings::text("HETACC_RUST_SRC").map(PathBuf::from)
}

/// The `library` folder that a sysroot is built from: the `named` one, the toolchain's, or the cached
/// one. A toolchain that has the GPU's target needs none.
pub fn find_rust_src(compiler: &Compiler, named: Option<&Path>) -> Result<Option<PathBuf>, Error> {
    let installed = compiler
        .sysroot()
        .join("lib/rustlib")
        .join(TARGET)
        .join("lib");
    let is_core = |file: &PathBuf| {
        file.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"libcore-"))
    };
    match files_under(&installed).iter().any(is_core) {
        true => Ok(None),
        false => find_library(compiler, named).map(Some),
    }
}

impl Sysroot {
    pub(crate) fn find(compiler: &Compiler, rust_src: Option<&Path>) -> Result<Sysroot, Error> {
        let Some(library) = find_rust_src(compiler, rust_src)? else {
            return Ok(Sysroot {
                folder: compiler.sysroot().to_owned(),
                checksum: compiler.identity(),
            });
        };
        let key = compiler.identity().and("sysroot").and_all(DEVICE_FLAGS);
        let entry = compiler
            .cache()
            .get_or_build(key, |folder| build(compiler, &library, folder))?;
        Ok(Sysroot {
            folder: entry.folder,
            checksum: entry.checksum,
        })
    }
}

fn component(compiler: &Compiler) -> PathBuf {
    compiler.sysroot().join(LIBRARY)
}

fn missing(what: String, library: &Path) -> Error {
    let command = "rustup component add rust-src".to_owned();
    Error::Missing {
        what,
        command,
        path: library.join(CORE_ROOT),
    }
}

fn find_library(compiler: &Compiler, rust_src: Option<&Path>) -> Result<PathBuf, Error> {
    let holds_core = |library: &Path| library.join(CORE_ROOT).is_file();
    match rust_src {
        Some(library) if holds_core(library) => {
            std::path::absolute(library).map_err(Error::at(library))
        }
        Some(library) => {
            let what = format!(
                "HETACC_RUST_SRC names {}, which is not the `library` of `rust-src`",
                library.display()
            );
            Err(Error::Missing {
                what,
                command: "unset HETACC_RUST_SRC".into(),
                path: library.join(CORE_ROOT),
            })
        }
        None => [component(compiler), cached_rust_src(compiler)]
            .into_iter()
            .find(|library| holds_core(library))
            .ok_or_else(|| {
                let what = format!("this toolchain has neither `rust-src` nor the target {TARGET}");
                missing(what, &component(compiler))
            }),
    }
}

fn build(compiler: &Compiler, library: &Path, folder: &Path) -> Result<(), Error> {
    let release = compiler.version_field("release");
    let mismatch = |evidence: String| {
        let what = format!(
            "the `rust-src` in {} does not match rustc {release} ({evidence})",
            library.display()
        );
        missing(what, &component(compiler))
    };
    // A nightly's own additions have no version yet, so its source looks up to two releases older.
    let slack = if release.contains('-') { 2 } else { 0 };
    if let (Some(source), Some(rustc)) = (newest_release(library), minor_version(release))
        && !(source..=source + slack).contains(&rustc)
    {
        return Err(mismatch(format!("it is of Rust 1.{source}")));
    }
    let libraries = folder.join("lib/rustlib").join(TARGET).join("lib");
    fs::create_dir_all(&libraries).map_err(Error::at(&libraries))?;
    // The same paths as in the host's panic messages.
    let shown = format!("/rustc/{}/library", compiler.version_field("commit-hash"));
    for (name, root, flags) in CRATES {
        let mut command = compiler.command();
        command
            .args(DEVICE_FLAGS)
            .args([
                "--edition=2024",
                "--crate-type=rlib",
                "-Zforce-unstable-if-unmarked",
            ])
            .args(["--crate-name", name])
            .args(flags)
            .arg(format!("--remap-path-prefix={}={shown}", library.display()))
            .args([
                Path::new("--sysroot"),
                folder,
                Path::new("--out-dir"),
                &libraries,
            ])
            .arg(library.join(root))
            .current_dir(library);
        compiler
            .run(name, &mut command)
            .map_err(|error| match error {
                Error::Rejected { errors, .. } if !errors[0].spans.is_empty() => {
                    mismatch(format!("in `{name}`: {}", errors[0].message))
                }
                other => other,
            })?;
    }
    Ok(())
}

fn minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("1.")?.split('.').next()?.parse().ok()
}

/// `rust-src` does not state its version, but every release stabilises something.
fn newest_release(library: &Path) -> Option<u32> {
    let newest_in = |text: String| {
        let since =
            |rest: &str| minor_version(rest.split_once(")]")?.0.split_once("since = \"")?.1);
        text.split("stable(feature").skip(1).filter_map(since).max()
    };
    ["core/src", "alloc/src", "std/src"]
        .iter()
        .flat_map(|folder| files_under(&library.join(folder)))
        .filter_map(|file| newest_in(fs::read_to_string(file).ok()?))
        .max()
}
