//! Packs what needs a GPU, for a machine that has one but no Rust.

use crate::process::{Run, cargo};
use crate::workspace::{Workspace, at, entries};
use crate::{Result, peers, rust_src};
use std::fs;
use std::path::Path;
use std::process::Command;

/// The script that runs a bundle.
pub(crate) const SCRIPT: &str = "xtask/run.sh";

const BUILDS: [(&str, &str); 3] = [
    (
        "release",
        "--examples --bench broad --bench compare --bench trace_cost --bin cargo-hetacc",
    ),
    (
        "release",
        "--test conformance --test residency --test chains --test stops",
    ),
    (
        "dev",
        "--test conformance --test residency --test chains --test stops",
    ),
];

pub(crate) fn pack(workspace: &Workspace, with_peers: bool) -> Result {
    rust_src::ensure()?;
    let bundle = workspace.empty_folder("bundle")?;
    let examples = bundle.join("examples");
    fs::create_dir(&examples)?;

    let mut bytes = copy_into(&bundle, &workspace.root.join(SCRIPT))?;
    bytes += copy_into(&bundle, &workspace.root.join("benches/cuda"))?;
    for (profile, targets) in BUILDS {
        let mut build = cargo("build --package hetacc --package cargo-hetacc --features ndarray");
        // A bundle without kernels would only waste the GPU's time.
        build
            .args(["--profile", profile])
            .args(targets.split_whitespace())
            .env("HETACC_STRICT", "1");
        for program in build.executables()? {
            let stripped = match program.name.as_str() {
                name if program.is_example => examples.join(name),
                name if profile == "dev" => bundle.join(format!("{name}-debug")),
                name @ ("conformance" | "residency" | "chains" | "stops") => {
                    bundle.join(format!("{name}-release"))
                }
                name => bundle.join(name),
            };
            Command::new("strip")
                .arg("-o")
                .args([&stripped, &program.path])
                .read()?;
            bytes += fs::metadata(&stripped)?.len();
        }
    }
    if with_peers {
        let folder = bundle.join("peers");
        fs::create_dir(&folder)?;
        for file in peers::build(workspace)? {
            bytes += copy_into(&folder, &file)?;
        }
    }
    let mebibytes = bytes as f64 / f64::from(1 << 20);
    println!("{} holds {mebibytes:.1} MiB.", bundle.display());
    println!("Copy it to the GPU machine, and run `bundle/run.sh OUTPUT_FOLDER` there.");
    Ok(())
}

/// Copies a file or a whole folder, and returns its bytes.
fn copy_into(folder: &Path, source: &Path) -> Result<u64> {
    let copy = folder.join(source.file_name().ok_or("a file has a name")?);
    if !source.is_dir() {
        return Ok(fs::copy(source, copy).map_err(at(source))?);
    }
    fs::create_dir(&copy)?;
    let entries = entries(source)?;
    entries.iter().map(|entry| copy_into(&copy, entry)).sum()
}
