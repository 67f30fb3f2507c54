//! Every check and test, with the quick ones first.

use crate::process::{Executable, Run, cargo};
use crate::workspace::Workspace;
use crate::{Result, bundle, peers, ptxas, rust_src, tools};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, SystemTime};
use std::{env, fs, thread};

pub(crate) fn everything(workspace: &Workspace) -> Result {
    let start = Instant::now();
    rust_src::ensure()?;
    let ptxas = tools::PTXAS.ensure(workspace)?;
    let shellcheck = tools::SHELLCHECK.ensure(workspace)?;
    let [debug, release] = kernel_folders(workspace)?;

    let release_suite = || {
        strict_cargo(
            "test --release --package hetacc --test conformance",
            &release,
        )
    };
    // A large crate keeps only one core busy for much of its build, so the two profiles overlap.
    let examples = thread::scope(|scope| {
        let examples = scope.spawn(|| {
            release_suite().args(["--no-run", "--quiet"]).run()?;
            let build = "build --release --quiet --package hetacc --examples";
            strict_cargo(build, &release).executables()
        });
        stage("lints", || lint(workspace, &shellcheck))?;
        stage("tests", || {
            strict_cargo("test --workspace", &debug)
                .env("HETACC_PTXAS", &ptxas)
                .run()
        })?;
        examples.join().expect("the build does not panic")
    })?;
    stage("release tests", || {
        release_suite().run()?;
        cargo("test --release --package hetacc-coefficients").run()
    })?;
    stage("examples", || run_examples(&examples))?;
    stage("kernels", || ptxas::check(&ptxas, &[&debug, &release]))?;
    eprintln!("Everything passed, in {:.0?}.", start.elapsed());
    Ok(())
}

fn stage(name: &str, work: impl FnOnce() -> Result) -> Result {
    let start = Instant::now();
    work()?;
    eprintln!("The {name} passed, in {:.0?}.\n", start.elapsed());
    Ok(())
}

/// Folders for the PTX of the debug and the release build. Their names are new on each run, which
/// makes cargo rebuild the crates that have kernels: so none is left out, and none is stale.
fn kernel_folders(workspace: &Workspace) -> Result<[PathBuf; 2]> {
    let parent = workspace.empty_folder("ptx")?;
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let folders = ["debug", "release"].map(|profile| parent.join(format!("{profile}-{now}")));
    folders.iter().try_for_each(fs::create_dir)?;
    Ok(folders)
}

fn strict_cargo(arguments: &str, kernels: &Path) -> Command {
    let mut command = cargo(arguments);
    command
        .arg("--all-features")
        .env("HETACC_STRICT", "1")
        .env("HETACC_PTX_DIR", kernels);
    command
}

fn lint(workspace: &Workspace, shellcheck: &Path) -> Result {
    cargo("fmt --all --check").run()?;
    Command::new(shellcheck)
        .args([".ci/run", bundle::SCRIPT])
        .current_dir(&workspace.root)
        .run()?;
    lint_python(workspace)?;
    cargo("fmt --check --manifest-path")
        .arg(workspace.root.join(peers::CUBECL))
        .run()?;
    cargo("clippy --workspace --all-targets --all-features -- -D warnings").run()?;
    cargo("doc --workspace --no-deps --all-features")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()
}

fn lint_python(workspace: &Workspace) -> Result {
    let (ruff, folder) = (
        tools::RUFF.ensure(workspace)?,
        workspace.root.join(peers::CUPY),
    );
    for task in [&["format", "--check"][..], &["check"]] {
        Command::new(&ruff)
            .args(task)
            .arg("--no-cache")
            .arg(&folder)
            .run()?;
    }
    tools::mypy(workspace)?
        .args([".", "--cache-dir"])
        .arg(workspace.target.join("mypy"))
        .current_dir(folder)
        .run()
}

fn run_examples(examples: &[Executable]) -> Result {
    let first = examples.first().ok_or("cargo built no example")?;
    let mut devices = vec![("cpu", "cpu"), ("emulated", "emulated0")];
    if env::var_os("HETACC_REQUIRE_GPU").is_some_and(|on| on == "1") || finds_a_gpu(first)? {
        devices.push(("gpu", "gpu0"));
    } else {
        eprintln!("There is no GPU, so the examples are skipped there.");
    }
    for example in examples {
        for (device, reported) in &devices {
            let mut command = Command::new(&example.path);
            command
                .env("HETACC_STRICT", "1")
                .env("HETACC_DEVICE", device);
            if !ran_on(reported, &mut command)? {
                return Err(format!("a loop of `{}` never ran on {device}", example.name).into());
            }
        }
    }
    Ok(())
}

/// Asks hetacc itself, by letting an example fall back.
fn finds_a_gpu(example: &Executable) -> Result<bool> {
    let mut command = Command::new(&example.path);
    command
        .env_remove("HETACC_STRICT")
        .env("HETACC_DEVICE", "gpu");
    ran_on("gpu0", &mut command)
}

/// Runs a program, and tells whether its report has loops, all of which ran on `device`.
fn ran_on(device: &str, program: &mut Command) -> Result<bool> {
    let scratch = tempfile::tempdir()?;
    let path = scratch.path().join("report.json");
    program.env("HETACC_REPORT", &path).run()?;
    let report = fs::read(&path).map_err(|error| format!("it wrote no report: {error}"))?;
    let report: Value = serde_json::from_slice(&report)?;
    let ran_there = |row: &Value| {
        row["devices"]
            .as_array()
            .is_some_and(|devices| devices.contains(&json!(device)))
    };
    let loops = report["loops"].as_array();
    Ok(loops.is_some_and(|loops| !loops.is_empty() && loops.iter().all(ran_there)))
}
