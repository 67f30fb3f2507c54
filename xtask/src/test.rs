//! Every check and test, with the quick ones first.

use crate::process::{Executable, Run, cargo};
use crate::toolchains::Toolchain;
use crate::workspace::{Workspace, elements};
use crate::{Result, bundle, cluster, debian, peers, ptxas, rust_src, tools};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, SystemTime};
use std::{env, fs, thread};

/// The test target that spends its time in builds of its own.
const PROJECTS: &str = "projects";

/// The builder and dependencies from elsewhere are not optimised: that would take a minute, and test nothing.
const RELEASE: &str = r#"--release --quiet --package hetacc --features ndarray,tracing
    --config profile.release.package."*".opt-level=0
    --config profile.release.package.nvptx-builder.opt-level=0"#;

pub(crate) fn everything(workspace: &Workspace) -> Result {
    let start = Instant::now();
    rust_src::ensure()?;
    let ptxas = &tools::PTXAS.ensure(workspace)?;
    let shellcheck = tools::SHELLCHECK.ensure(workspace)?;
    let kernels = &kernel_folder(workspace, "debug")?;
    let others = Toolchain::others(workspace)?;
    // A large crate keeps only one core busy for much of its build, so the builds overlap.
    thread::scope(|scope| {
        let in_release = scope.spawn(|| {
            stage("release tests", || {
                test_release(workspace, &Toolchain::Current, ptxas)?;
                cargo("test --release --package hetacc-coefficients").run()
            })?;
            (others.iter().flatten())
                .try_for_each(|toolchain| test_other(workspace, toolchain, ptxas))
        });
        cluster::ensure()?;
        debian::sccache()?;
        stage("lints", || lint(workspace, &shellcheck))?;
        let building = || tests_named(&mut [PROJECTS].into_iter(), kernels);
        building().arg("--no-run").run()?;
        let in_projects = scope.spawn(move || stage("projects", || building().run()));
        stage("debug tests", || test_debug(workspace, ptxas, kernels))?;
        let ends = [in_projects, in_release].map(|own| own.join().expect("a stage does not panic"));
        ends.into_iter().collect::<Result>()
    })?;
    eprintln!(
        "Everything passed on {}, in {:.0?}.",
        Toolchain::Current.version()?,
        start.elapsed()
    );
    summarise(&others)
}

pub(crate) fn other_toolchains(workspace: &Workspace) -> Result {
    let (ptxas, others) = (
        tools::PTXAS.ensure(workspace)?,
        Toolchain::others(workspace)?,
    );
    (others.iter().flatten()).try_for_each(|toolchain| test_other(workspace, toolchain, &ptxas))?;
    summarise(&others)
}

fn summarise(others: &[Result<Toolchain>]) -> Result {
    for other in others {
        match other {
            Ok(toolchain) => eprintln!("A sample passed on {}.", toolchain.version()?),
            Err(lack) => eprintln!("{lack}"),
        }
    }
    Ok(())
}

/// The examples, a sample of the conformance suite, and the projects that have dependencies.
fn test_other(workspace: &Workspace, toolchain: &Toolchain, ptxas: &Path) -> Result {
    stage(&format!("tests on {}", toolchain.version()?), || {
        test_release(workspace, toolchain, ptxas)?;
        let mut projects = toolchain.cargo(&format!("test --test {PROJECTS} {RELEASE}"));
        projects.arg("dependencies::").run()
    })
}

/// With the features of the lints, so that the macros are not built once more.
fn tests_named(names: &mut dyn Iterator<Item = &str>, kernels: &Path) -> Command {
    let mut command = strictly(cargo("test --workspace --all-features"), kernels);
    command.args(names.flat_map(|name| ["--test", name]));
    command
}

fn test_debug(workspace: &Workspace, ptxas: &Path, kernels: &Path) -> Result {
    let names = workspace.tests.iter().map(String::as_str);
    tests_named(&mut names.filter(|name| *name != PROJECTS), kernels)
        .args(["--lib", "--bins"])
        .env("HETACC_PTXAS", ptxas)
        .env("HETACC_BROWSER", debian::browser()?)
        .run()?;
    strictly(cargo("test --workspace --all-features --doc"), kernels).run()?;
    cluster::check()?;
    // Optimising takes most of its time, and is tried on the kernels that users ship.
    ptxas::check(ptxas, kernels, "-O0")
}

fn test_release(workspace: &Workspace, toolchain: &Toolchain, ptxas: &Path) -> Result {
    let kernels = &kernel_folder(workspace, toolchain.name())?;
    let build = |task: &str| strictly(toolchain.cargo(&format!("{task} {RELEASE}")), kernels);
    let mut suite = build("rustc --test conformance");
    for program in suite
        .args(["--", "--cfg", "only_optimised"])
        .executables()?
    {
        Command::new(program.path)
            .arg("--quiet")
            .env("HETACC_STRICT", "1")
            .run()?;
    }
    run_examples(&build("build --examples").executables()?)?;
    ptxas::check(ptxas, kernels, "-O3")
}

fn stage(name: &str, work: impl FnOnce() -> Result) -> Result {
    let start = Instant::now();
    work()?;
    eprintln!("The {name} passed, in {:.0?}.\n", start.elapsed());
    Ok(())
}

/// A folder for the PTX of one build. Its name is new on each run, which makes cargo rebuild the
/// crates that have kernels: so none is left out, and none is stale.
fn kernel_folder(workspace: &Workspace, build: &str) -> Result<PathBuf> {
    let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
    let folder = workspace
        .empty_folder(&format!("ptx/{build}"))?
        .join(now.to_string());
    fs::create_dir(&folder)?;
    Ok(folder)
}

fn strictly(mut command: Command, kernels: &Path) -> Command {
    command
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
    let list = ("emulated,emulated,emulated", "emulated2");
    for example in examples {
        let is_for_lists = ["heat", "multi_gpu_add"].contains(&example.name.as_str());
        for (device, reported) in devices.iter().chain(is_for_lists.then_some(&list)) {
            let mut command = Command::new(&example.path);
            command
                .env("HETACC_STRICT", "1")
                .env("HETACC_DEVICE", device);
            let has_cpu_stages = example.name == "batch_statistics";
            let loops = loops_on(reported, &mut command)?;
            if !loops.contains(&true) || !has_cpu_stages && loops.contains(&false) {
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
    Ok(loops_on("gpu0", &mut command)?.contains(&true))
}

/// Runs a program, and tells for each of its loops whether it ran on `device`.
fn loops_on(device: &str, program: &mut Command) -> Result<Vec<bool>> {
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
    Ok(elements(&report["loops"]).map(ran_there).collect())
}
