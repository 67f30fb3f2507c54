//! Times many workloads, each in several plain spellings, beside CUDA or `rayon`, and checks every
//! result.
//!
//! The marked functions are written the obvious way, by design. None is tuned for hetacc, and each
//! has only the clauses that its meaning needs.
//!
//! To add a workload, write its function in `workloads/`, list it in `workloads::all`, and put a
//! `PEER` of its name in `../cuda/broad/`.

#![allow(
    clippy::needless_range_loop,
    reason = "indices are one of the spellings"
)]

mod check;
mod contest;
#[path = "../compare/data.rs"]
#[expect(dead_code, reason = "no array here starts off its alignment")]
mod data;
mod grid;
mod options;
mod outcome;
mod peers;
mod rig;
#[path = "../compare/supervisor.rs"]
mod supervisor;
mod table;
mod worker;
mod workloads;

use hetacc::Device;
use options::{Options, USAGE};
use std::env;
use std::error::Error;
use std::time::Instant;
use workloads::Workload;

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
    let mut workloads = workloads::all();
    workloads.retain(|workload| options.wants(workload.set, workload.name));
    if options.help {
        println!("{USAGE}");
    } else if workloads.is_empty() {
        return Err("no workload has such a name".into());
    } else if options.list {
        for workload in workloads {
            println!("{:16} {}", workload.set, workload.name);
        }
    } else if let Some(folder) = &options.worker {
        worker::serve(&workloads, folder, &options)?;
    } else if cfg!(debug_assertions) && !options.rehearse {
        println!("A debug build's times mean nothing: run `cargo bench --bench broad`.");
    } else {
        compare(&options, &workloads)?;
    }
    Ok(())
}

fn compare(options: &Options, workloads: &[Workload]) -> Result {
    let start = Instant::now();
    let folder = tempfile::tempdir()?;
    if options.has_cuda_peers() {
        if !Device::GPU.is_available() || peers::nvcc::version().is_none() {
            return Err("this needs a GPU and nvcc, which --cpu and --rehearse do not".into());
        }
        let names: Vec<_> = workloads.iter().map(|workload| workload.name).collect();
        worker::while_compiling_kernels(workloads, folder.path(), || {
            peers::build(&options.cuda.join("broad"), &names, folder.path())
        })?;
    }
    let preparation = start.elapsed();

    println!("{}", table::heading(&options.device()));
    let mut rows = Vec::new();
    worker::supervise(workloads, folder.path(), options, |workload, outcome| {
        println!("{}", table::row(workload.name, &outcome));
        rows.push((workload.set, outcome));
    })?;
    print!("{}", table::summary(&rows));
    println!(
        "It took {:.0?}, with {preparation:.0?} to compile.",
        start.elapsed()
    );
    match rows.iter().any(|(_, outcome)| outcome.has_failed()) {
        true => Err("a workload failed".into()),
        false => Ok(()),
    }
}
