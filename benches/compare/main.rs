//! Times hetacc beside hand-written CUDA and rayon, in one run, and checks every result.
//!
//! To add a case, write its function in `cases/`, list it in `cases::all`, and put a `BASELINE` of
//! its name in `../cuda/`.

mod by_hand;
mod case;
mod cases;
mod contest;
mod cuda;
mod data;
mod loops;
mod options;
mod results;
mod rig;
mod supervisor;
mod table;
mod worker;

use case::Case;
use hetacc::Device;
use options::{Options, USAGE};
use results::{Outcome, Results};
use std::env;
use std::error::Error;

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

fn main() {
    if let Err(error) = dispatch() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn dispatch() -> Result {
    // `cargo bench` adds `--bench`.
    let arguments = env::args().skip(1).filter(|argument| argument != "--bench");
    let options = Options::parse(arguments).map_err(|error| format!("{error}\n\n{USAGE}"))?;
    let mut cases = cases::all();
    cases.retain(|runnable| options.wants(&runnable.case));
    if options.help {
        println!("{USAGE}");
    } else if cases.is_empty() {
        return Err("no case has such a name".into());
    } else if options.list {
        for cases::Runnable { case, .. } in cases {
            println!("{:10} {}", case.group.name, case.name);
        }
    } else if let Some(libraries) = &options.worker {
        worker::serve(&cases, libraries, options.rehearse)?;
    } else if cfg!(debug_assertions) && !options.rehearse {
        println!("A debug build's times mean nothing: run `cargo xtask bench`.");
    } else {
        compare(
            &options,
            cases.into_iter().map(|runnable| runnable.case).collect(),
        )?;
    }
    Ok(())
}

fn compare(options: &Options, mut cases: Vec<Case>) -> Result {
    let obstacle = match options.rehearse {
        true => Some("this is a rehearsal"),
        false => obstacle(),
    };
    let mut results = Results::new(obstacle.is_none().then(cuda::nvcc::version).flatten());
    if let Some(why) = obstacle.filter(|_| !options.rehearse) {
        if env::var_os("HETACC_REQUIRE_GPU").is_some_and(|on| on == "1") {
            return Err(format!("HETACC_REQUIRE_GPU is set, but {why}").into());
        }
        let skipped = cases.extract_if(.., |case| !case.setting.on_cpu);
        skipped.for_each(|case| _ = results.add(&case, Outcome::Skipped { reason: why.into() }));
        println!("The GPU's cases are skipped: {why}.");
    }
    let libraries = tempfile::tempdir()?;
    if obstacle.is_none() {
        cuda::build(&options.cuda, &cases, libraries.path())?;
    }

    println!("{}", table::heading(&results));
    // Each row is shown and saved at once, so a run that is cut short keeps what it has.
    worker::supervise(&cases, libraries.path(), options, |case, outcome| {
        println!("{}", table::row(results.add(case, outcome)));
        options.save(&results)
    })?;
    options.save(&results)?;
    print!("{}", table::summary(&results));
    match results.cases.iter().any(|row| row.outcome.has_failed()) {
        true => Err("a case failed".into()),
        false => Ok(()),
    }
}

/// Why the GPU's cases cannot run here.
fn obstacle() -> Option<&'static str> {
    if !Device::GPU.is_available() {
        Some("there is no GPU")
    } else if hetacc_runtime::tools::gpus_are_simulated() {
        Some("the GPU is simulated")
    } else if cuda::nvcc::version().is_none() {
        Some("there is no nvcc")
    } else if !cfg!(unix) {
        Some("the CUDA baselines load only on Unix")
    } else {
        None
    }
}
