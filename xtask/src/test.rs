//! Every check and test, with the quick ones first.

use crate::process::{Run, cargo, is_installed};
use crate::simulator::Simulator;
use crate::toolchains::Toolchain;
use crate::workspace::{Workspace, entries};
use crate::{Result, cluster, debian, examples, lints, ptxas, rust_src, tools};
use std::path::{Path, PathBuf};
use std::process::Command;

use std::time::{Instant, SystemTime};
use std::{fs, thread};

/// The test target that spends its time in builds of its own.
const PROJECTS: &str = "projects";
const CONFORMANCE: &str = "conformance";
const STOPS: &str = "stops";

/// The tests of the conformance suite that differ where there is no driver.
const WITHOUT_A_DRIVER: [&str; 2] = ["fallbacks::", "marking::"];
/// The tests of the residency suite that split loops over several GPUs.
const SPLITS: [&str; 2] = ["several::", "random::long_programs"];

/// The builder and dependencies from elsewhere are not optimised: that would take a minute, and test nothing.
const RELEASE: &str = r#"--release --quiet --package hetacc --features ndarray,tracing
    --config profile.release.package."*".opt-level=0
    --config profile.release.package.nvptx-builder.opt-level=0"#;

/// Kernels are optimised alike at any level, and they are what another toolchain may change.
const LIGHTLY: &str = "--config profile.release.opt-level=1";

/// Those that another toolchain builds, for tiles and inner loops. The sample of the suite has atomics and folds.
const SOME_EXAMPLES: &str = "--example heat --example nbody";

/// What the stages run with.
struct Tools {
    ptxas: PathBuf,
    simulator: Simulator,
}

impl Tools {
    fn ensure(workspace: &Workspace) -> Result<Tools> {
        Ok(Tools {
            ptxas: tools::PTXAS.ensure(workspace)?,
            simulator: Simulator::build(workspace)?,
        })
    }
}

pub(crate) fn everything(workspace: &Workspace) -> Result {
    let start = Instant::now();
    rust_src::ensure()?;
    let tools = &Tools::ensure(workspace)?;
    let shellcheck = tools::SHELLCHECK.ensure(workspace)?;
    let kernels = &kernel_folder(workspace, "debug")?;
    // A large crate keeps only one core busy for much of its build, so the builds overlap.
    thread::scope(|scope| {
        let in_release = scope.spawn(|| {
            stage("release tests", || {
                test_release(workspace, &Toolchain::Current, tools, Extent::Sample)?;
                cargo("test --release --package hetacc-coefficients").run()
            })
        });
        cluster::ensure()?;
        debian::sccache()?;
        stage("lints", || lints::check(workspace, &shellcheck))?;
        let built = tests_named(&mut [PROJECTS].into_iter(), kernels)
            .arg("--no-run")
            .executables()?;
        let suite = built
            .into_iter()
            .find(|it| it.name == PROJECTS)
            .ok_or("cargo built no suite of projects")?;
        // Through cargo, it could have to wait for the other suites' builds.
        let in_projects = scope.spawn(move || {
            stage("projects", || {
                strictly(Command::new(suite.path), kernels)
                    .current_dir(&workspace.root)
                    .env("HETACC_SIMULATOR", &tools.simulator.folder)
                    .run()
            })
        });
        stage("debug tests", || test_debug(workspace, tools, kernels))?;

        let ends =
            [in_projects, in_release].map(|stage| stage.join().expect("a stage does not panic"));
        ends.into_iter().collect::<Result>()
    })?;
    eprintln!(
        "Everything passed on {}, in {:.0?}.",
        Toolchain::Current.version()?,
        start.elapsed()
    );
    Ok(())
}

/// What does not fit into half an hour on two cores beside [`everything`].
pub(crate) fn other_toolchains(workspace: &Workspace) -> Result {
    let tools = Tools::ensure(workspace)?;
    stage("release tests", || {
        test_release(workspace, &Toolchain::Current, &tools, Extent::Whole)
    })?;
    let others = Toolchain::others(workspace)?;
    (others.iter().flatten()).try_for_each(|toolchain| test_other(workspace, toolchain, &tools))?;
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

/// Some examples, a sample of the conformance suite, and the projects that have dependencies.
fn test_other(workspace: &Workspace, toolchain: &Toolchain, tools: &Tools) -> Result {
    stage(&format!("tests on {}", toolchain.version()?), || {
        test_release(workspace, toolchain, tools, Extent::Sample)?;
        let mut projects = toolchain.cargo(&format!("test --test {PROJECTS} {RELEASE} {LIGHTLY}"));
        projects.arg("dependencies::a_").run()?;
        match toolchain.name() {
            "nightly" => under_miri(toolchain),
            _ => Ok(()),
        }
    })
}

/// The runtime's paths for the CPU and the emulated device.
fn under_miri(nightly: &Toolchain) -> Result {
    // The queues under `rayon` break the rules of stacked borrows, and a device lasts as long as its process.
    const FLAGS: &str = "-Zmiri-tree-borrows -Zmiri-ignore-leaks -Zmiri-permissive-provenance -Zmiri-disable-isolation -Zmiri-num-cpus=2";
    if let Err(error) = nightly.add("miri") {
        eprintln!("NOT TESTED: Miri, which this nightly lacks: {error}");
        return Ok(());
    }
    let mut tests = nightly.cargo("miri test --quiet --package hetacc-runtime --lib entry::");
    tests
        .env("MIRIFLAGS", FLAGS)
        .env("HETACC_STRICT", "1")
        .run()
}

/// With the features of the lints, so that the macros are not built once more.
fn tests_named(names: &mut dyn Iterator<Item = &str>, kernels: &Path) -> Command {
    let mut command = strictly(cargo("test --workspace --all-features"), kernels);
    command.args(names.flat_map(|name| ["--test", name]));
    command
}

fn test_debug(workspace: &Workspace, tools: &Tools, kernels: &Path) -> Result {
    let suite = |name| tests_named(&mut [name].into_iter(), kernels);
    let names = workspace.tests.iter().map(String::as_str);
    // The largest suite keeps one core busy for minutes, so the others are built beside it.
    tests_named(&mut names.clone(), kernels)
        .arg("--no-run")
        .run()?;
    tests_named(
        &mut names.filter(|name| ![PROJECTS, CONFORMANCE, STOPS].contains(name)),
        kernels,
    )
    .args(["--lib", "--bins"])
    .env("HETACC_PTXAS", &tools.ptxas)
    .env("HETACC_BROWSER", debian::browser()?)
    .run()?;
    (tools.simulator).serve(&mut suite(CONFORMANCE)).run()?;
    (tools.simulator).serve(&mut suite("chains")).run()?;
    (tools.simulator).serve(&mut suite(STOPS)).run()?;
    (tools.simulator.serve(&mut suite("residency")))
        .arg("--")
        .args(SPLITS)
        .run()?;
    let filters = if has_a_driver() {
        &[][..]
    } else {
        &WITHOUT_A_DRIVER
    };
    suite(CONFORMANCE).arg("--").args(filters).run()?;
    strictly(cargo("test --workspace --all-features --doc"), kernels).run()?;
    cluster::check()?;
    ptxas::check(&tools.ptxas, kernels, "-O0")
}

fn has_a_driver() -> bool {
    std::env::var_os("HETACC_REQUIRE_GPU").is_some_and(|on| on == "1") || is_installed("nvidia-smi")
}

/// How much of the conformance suite is built.
#[derive(PartialEq)]
enum Extent {
    Sample,
    Whole,
}

fn test_release(
    workspace: &Workspace,
    toolchain: &Toolchain,
    tools: &Tools,
    extent: Extent,
) -> Result {
    let kernels = &kernel_folder(workspace, toolchain.name())?;
    let is_other = !matches!(toolchain, Toolchain::Current);
    let level = if is_other { LIGHTLY } else { "" };
    let build = |task: &str| {
        strictly(
            toolchain.cargo(&format!("{task} {RELEASE} {level}")),
            kernels,
        )
    };
    let examples = if is_other {
        SOME_EXAMPLES
    } else {
        "--examples"
    };
    examples::check(&build(&format!("build {examples}")).executables()?)?;
    // Optimising takes most of its time, and is tried on kernels such as users ship.
    ptxas::check(&tools.ptxas, kernels, "-O3")?;
    entries(kernels)?.iter().try_for_each(fs::remove_file)?;
    let mut suite = build("rustc --test conformance");
    // Its kernels are optimised alike at any level, and its host code only checks them.
    suite.args(["--", "-Copt-level=1"]);
    if extent == Extent::Sample {
        suite.args(["--cfg", "only_sample"]);
    }
    for program in suite.executables()? {
        let mut program = Command::new(program.path);
        program.arg("--quiet").env("HETACC_STRICT", "1");
        if has_a_driver() {
            program.run()?;
        }
        tools.simulator.serve(&mut program).run()?;
    }
    ptxas::check(&tools.ptxas, kernels, "-O0")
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
