//! The project's chores, as `cargo xtask <task>`.

mod build_times;
mod bundle;
mod cluster;
mod debian;
mod examples;
mod lints;
mod peers;
mod process;
mod ptxas;
mod report;
mod rust_src;
mod simulator;
mod test;
mod toolchains;
mod tools;
mod workspace;

use process::Run;
use simulator::Simulator;
use std::process::ExitCode;
use workspace::Workspace;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str = "\
usage: cargo xtask <task>

  setup                    fetch what is missing: rust-src, ptxas, the linters, Chromium, sccache and Open MPI
  example NAME [ARG..]     run an example
  test                     run every check and test
  test toolchains          the whole suite in release, and the other supported toolchains
  simulator                build a simulated GPU, and print its folder for LD_LIBRARY_PATH
  bench [ARG..]            time hetacc beside hand-written CUDA and rayon (see `bench --help`)
  build-times [--release]  time the first build and a rebuild, with 1 loop and with hundreds
  bundle [--peers]         pack tests, examples and benchmark for a GPU machine without Rust,
                           and with --peers the same loops in OpenACC, CuPy and CubeCL
  report FOLDER            put what a bundle measured into docs/performance.md, with its chart";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match dispatch(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(arguments: &[&str]) -> Result {
    let workspace = Workspace::find()?;
    match arguments {
        ["setup"] => setup(&workspace),
        ["example", rest @ ..] => example(&workspace, rest),
        ["test"] => test::everything(&workspace),
        ["test", "toolchains"] => test::other_toolchains(&workspace),
        ["simulator"] => {
            println!("{}", Simulator::build(&workspace)?.folder.display());
            Ok(())
        }
        ["bench", rest @ ..] => bench(rest),
        ["build-times"] => build_times::measure(&workspace, &[]),
        ["build-times", "--release"] => build_times::measure(&workspace, &["--release"]),
        ["bundle"] => bundle::pack(&workspace, false),
        ["bundle", "--peers"] => bundle::pack(&workspace, true),
        ["report", folder] => report::write(&workspace, folder.as_ref()),
        [] | ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(format!("`{}` is not a task\n\n{USAGE}", arguments.join(" ")).into()),
    }
}

fn setup(workspace: &Workspace) -> Result {
    match rust_src::ensure()? {
        Some(library) => println!("rust-src: {}", library.display()),
        None => println!("rust-src: not needed, since the GPU's target is installed"),
    }
    for tool in [tools::PTXAS, tools::SHELLCHECK, tools::RUFF] {
        println!("{}: {}", tool.name, tool.ensure(workspace)?.display());
    }
    print!("{}", tools::mypy(workspace)?.arg("--version").read()?);
    println!("browser: {}", debian::browser()?);
    debian::sccache()?;
    cluster::ensure()
}

fn example(workspace: &Workspace, arguments: &[&str]) -> Result {
    let is_example = |name: &str| workspace.examples.iter().any(|known| known == name);
    let (name, arguments) = arguments
        .split_first()
        .filter(|(name, _)| is_example(name))
        .ok_or_else(|| format!("name an example: {}", workspace.examples.join(", ")))?;
    rust_src::ensure()?;
    if *name == cluster::EXAMPLE {
        cluster::ensure()?;
        let built = cluster::build("--release").executables()?;
        let example = built.first().ok_or("cargo built no example")?;
        return cluster::mpirun(2, &example.path).args(arguments).run();
    }
    process::cargo("run --release --package hetacc --example")
        .args([name, "--"])
        .args(arguments)
        .run()
}

fn bench(arguments: &[&str]) -> Result {
    rust_src::ensure()?;
    process::cargo("bench --package hetacc --bench compare --")
        .args(arguments)
        .run()
}
