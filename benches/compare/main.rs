//! Times hetacc beside hand-written CUDA and rayon, in one run, and checks every result.
//!
//! To add a case, write its function in `cases/`, list it in `cases::ALL`, and put its baseline
//! in `../cuda/`.

mod cases;
mod cuda;
mod measure;
mod nvcc;
mod results;

use cases::{Case, Run};
use cuda::Cuda;
use hetacc::Device;
use results::{Machine, Outcome, Row};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, panic};

const USAGE: &str = "\
usage: compare [--json FILE] [--cuda FOLDER] [FILTER..]

  --json FILE    write the JSON there, and not after the table
  --cuda FOLDER  the baselines' source (default: benches/cuda)
  FILTER         run only the cases whose name contains one of these

NVCC names the CUDA compiler. With HETACC_REQUIRE_GPU=1, a missing GPU or nvcc is an error.
The exit status tells whether the results were right, and not whether the targets were met.";

struct Options {
    json: Option<PathBuf>,
    cuda: PathBuf,
    filters: Vec<String>,
}

impl Options {
    /// `None` asks for help.
    fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Option<Options>, String> {
        let mut options = Options {
            json: None,
            cuda: Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cuda"),
            filters: Vec::new(),
        };
        while let Some(argument) = arguments.next() {
            let mut path = || {
                let path = arguments.next().map(PathBuf::from);
                path.ok_or_else(|| format!("{argument} needs a path"))
            };
            match argument.as_str() {
                "--json" => options.json = Some(path()?),
                "--cuda" => options.cuda = path()?,
                "--help" | "-h" => return Ok(None),
                flag if flag.starts_with('-') => return Err(format!("{flag} is not an option")),
                _ => options.filters.push(argument),
            }
        }
        Ok(Some(options))
    }

    fn wants(&self, case: &Case) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|part| case.name.contains(part))
    }
}

fn main() {
    if let Err(error) = compare() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

fn compare() -> Result<(), Box<dyn Error>> {
    // `cargo bench` adds `--bench`.
    let arguments = env::args().skip(1).filter(|argument| argument != "--bench");
    let Some(options) = Options::parse(arguments).map_err(|error| format!("{error}\n\n{USAGE}"))?
    else {
        println!("{USAGE}");
        return Ok(());
    };
    if cfg!(debug_assertions) {
        println!("A debug build's times mean nothing: run `cargo xtask bench`.");
        return Ok(());
    }
    let cases: Vec<_> = cases::ALL
        .iter()
        .filter(|case| options.wants(case))
        .collect();
    if cases.is_empty() {
        return Err("no case has such a name".into());
    }

    let cuda = match obstacle() {
        Some(why) if env::var_os("HETACC_REQUIRE_GPU").is_some_and(|on| on == "1") => {
            return Err(format!("HETACC_REQUIRE_GPU is set, but {why}").into());
        }
        Some(why) => Err(why),
        None => Ok(Cuda::build(&options.cuda)?),
    };
    let machine = Machine {
        card: cuda.as_ref().ok().map(Cuda::card_name),
        nvcc: cuda.as_ref().ok().and_then(|_| nvcc::version()),
        threads: rayon::current_num_threads(),
    };
    let cuda = cuda.as_ref().map_err(|why| *why);
    let row = |case| Row {
        case,
        outcome: run(case, cuda),
    };
    let rows: Vec<_> = cases.into_iter().map(row).collect();

    println!("{}", results::table(&machine, &rows));
    let json = format!("{:#}\n", results::json(&machine, &rows));
    match &options.json {
        Some(path) => {
            fs::write(path, json).map_err(|error| format!("{}: {error}", path.display()))?
        }
        None => print!("\n{json}"),
    }
    match rows
        .iter()
        .any(|row| matches!(row.outcome, Outcome::Failed(_)))
    {
        true => Err("a case failed".into()),
        false => Ok(()),
    }
}

/// Why the GPU's cases cannot run here.
fn obstacle() -> Option<&'static str> {
    if !Device::GPU.is_available() {
        Some("there is no GPU")
    } else if nvcc::version().is_none() {
        Some("there is no nvcc")
    } else if !cfg!(unix) {
        Some("the CUDA baselines load only on Unix")
    } else {
        None
    }
}

/// A case fails by panicking, which leaves the others to run.
fn run(case: &Case, cuda: Result<&Cuda, &str>) -> Outcome {
    let attempt = || match (case.run, cuda) {
        (Run::Cpu(measure), _) => Outcome::Measured(measure()),
        (Run::Gpu(_) | Run::Cublas(_), Err(why)) => Outcome::Skipped(why.to_owned()),
        (Run::Cublas(_), Ok(cuda)) if !cuda.has_cublas() => {
            Outcome::Skipped("cuBLAS cannot be linked".to_owned())
        }
        (Run::Gpu(measure) | Run::Cublas(measure), Ok(cuda)) => Outcome::Measured(measure(cuda)),
    };
    panic::catch_unwind(attempt).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Outcome::Failed(text.unwrap_or("it panicked").to_owned())
    })
}
