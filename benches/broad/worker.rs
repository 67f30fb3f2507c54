//! The two ends of the second process, which measures.

use crate::options::Options;
use crate::outcome::Outcome;
use crate::rig::Rig;
use crate::workloads::Workload;
use crate::{Result, supervisor};
use std::num::NonZero;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io, panic, thread};

/// A workload that takes this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(20);
/// The same on the CPU, which may have few cores, and with every order of the largest products.
const MORE_PATIENCE: Duration = Duration::from_secs(120);

fn command<'a>(
    program: &Path,
    folder: &Path,
    workloads: impl IntoIterator<Item = &'a Workload>,
) -> Command {
    let mut command = Command::new(program);
    command
        .arg("--worker")
        .arg(folder)
        .args(workloads.into_iter().map(|workload| workload.name))
        .env("HETACC_STRICT", "1")
        .env("CUDA_CACHE_PATH", folder.join("cache"));
    command
}

/// Does `work` while several processes rehearse on the GPU. That fills the driver's cache with
/// hetacc's kernels, which the process that measures would compile one after another.
pub(crate) fn while_compiling_kernels(
    workloads: &[Workload],
    folder: &Path,
    work: impl FnOnce() -> Result,
) -> Result {
    let program = env::current_exe()?;
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let processes = cores.div_ceil(2).min(workloads.len());
    let start = |first| {
        command(
            &program,
            folder,
            workloads[first..].iter().step_by(processes),
        )
        .args(["--rehearse", "--gpu"])
        .stdout(Stdio::null())
        .spawn()
    };
    let rehearsals: io::Result<Vec<_>> = (0..processes).map(start).collect();
    let result = work();
    for mut rehearsal in rehearsals? {
        rehearsal.wait()?;
    }
    result
}

/// Runs the workloads in order, and hands each outcome to `record`.
pub(crate) fn supervise(
    workloads: &[Workload],
    folder: &Path,
    options: &Options,
    mut record: impl FnMut(&Workload, Outcome),
) -> Result {
    let program = env::current_exe()?;
    let worker = |workloads: &[Workload]| {
        let mut worker = command(&program, folder, workloads);
        worker.args(options.for_worker());
        worker
    };
    let patience = match options.cpu || options.every_order {
        true => MORE_PATIENCE,
        false => PATIENCE,
    };
    supervisor::supervise(workloads, patience, worker, |workload, answer| {
        let outcome = answer.unwrap_or_else(Outcome::failed);
        let is_sound = !outcome.has_panicked;
        record(workload, outcome);
        Ok(is_sound)
    })
}

/// The second process: prints a line of JSON for each workload.
pub(crate) fn serve(workloads: &[Workload], folder: &Path, options: &Options) -> Result {
    // A panic's message goes into its row.
    panic::set_hook(Box::new(|_| {}));
    for workload in workloads {
        let attempt = supervisor::attempt(|| {
            let rig = Rig::new(workload.name, folder, options);
            rig.device.run(|| (workload.run)(&rig))
        });
        let outcome = attempt.unwrap_or_else(Outcome::failed);
        println!("{}", serde_json::to_string(&outcome)?);
    }
    Ok(())
}
