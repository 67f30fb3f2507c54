//! Runs the compiler in a process of its own.
//!
//! LLVM ends the process when it cannot lower something, and its options are the whole process's. A
//! macro has no program but itself, so the worker is a rustc that expands this macro in an empty crate.

use super::{BITCODE, Candidate};
use crate::fallback::surprise;
use crate::settings;
use hetacc_cargo::HostBuild;
use hetacc_compiler::{HostCode, Instance, Output, Program, Toolchain};
use nvptx_builder::{Builder, Digest, Error};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;
use std::{env, fs};

/// In the worker, the folder that has its job.
pub(crate) const FOLDER_VARIABLE: &str = "HETACC_INTERNAL_WORKER";
const JOB: &str = "job.json";
const RESULTS: &str = "results.json";
const ANSWERS: &str = "answers.json";

#[derive(Serialize, Deserialize)]
struct Job {
    candidates: Vec<Candidate>,
    /// The command line of the user's own rustc.
    command: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Results {
    /// For the site of each of the crate's own loops, what has come of each instance.
    pub(super) outputs: BTreeMap<u64, Vec<Output>>,
    /// The sites of the fused loops that are to be tried.
    pub(crate) fused: BTreeSet<u64>,
    /// The items for each instance of another crate's loop.
    pub(crate) foreign: Vec<String>,
    /// Why the code is only for the CPU.
    pub(crate) without_gpu: Option<String>,
    /// Whether another build of the same IR would come to the same.
    is_repeatable: bool,
}

pub(super) fn run(
    host: &HostBuild,
    folder: &Path,
    candidates: &[Candidate],
) -> Result<(Results, HostCode), String> {
    let attempt = || -> Result<_, Box<dyn std::error::Error>> {
        let command =
            std::iter::once(env::current_exe()?.into_os_string()).chain(env::args_os().skip(1));
        let job = Job {
            candidates: candidates.to_vec(),
            command: command
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
        };
        fs::write(folder.join(JOB), serde_json::to_vec(&job)?)?;
        let root = folder.join("worker.rs");
        fs::write(&root, "#[hetacc_macros::offload] fn work() {}")?;
        let mut rustc = host.compiler()?.command();
        rustc
            .args([
                "--crate-type=lib",
                "--edition=2024",
                "--emit=metadata",
                "--out-dir",
            ])
            .args([folder, &root])
            .arg(OsString::from_iter([
                "--extern=hetacc_macros=".as_ref(),
                host.macro_library()?.as_os_str(),
            ]))
            .current_dir(&host.folder)
            .env(FOLDER_VARIABLE, folder);
        host.compiler()?.run("hetacc's worker", &mut rustc)?;
        let results =
            serde_json::from_slice::<Result<_, String>>(&fs::read(folder.join(RESULTS))?)??;
        Ok((
            results,
            serde_json::from_slice(&fs::read(folder.join(ANSWERS))?)?,
        ))
    };
    attempt().map_err(|error| error.to_string())
}

/// Does the job in `folder`, in the worker.
pub(crate) fn serve(folder: &Path) {
    let json = work(folder).unwrap_or_else(|error| to_json(Err(error.to_string())));
    fs::write(folder.join(RESULTS), json).expect("the outer pass made this folder");
}

fn to_json(results: Result<&Results, String>) -> Vec<u8> {
    serde_json::to_vec(&results).expect("they are plain data")
}

/// Gives the results as JSON. They can be megabytes, so those from the cache are passed on unparsed.
fn work(folder: &Path) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let Job {
        candidates,
        command,
    } = serde_json::from_slice(&fs::read(folder.join(JOB))?)?;
    let host = HostBuild::from_args(command, &env::current_dir()?)
        .ok_or("the crate is not built by rustc")?;
    let bitcode = fs::read(folder.join(BITCODE))?;
    // An edit of host code changes these, and leaves the loops' results in the cache.
    fs::write(
        folder.join(ANSWERS),
        serde_json::to_vec(&HostCode::read(&host, &bitcode)?)?,
    )?;
    let program = Program::read(&host, &bitcode)?;
    // The GPU's sysroot can take 20 seconds to build.
    if program.is_empty() {
        return Ok(to_json(Ok(&Results::new(&candidates, &[]))));
    }
    let gpu =
        Builder::new(host.compiler()?, host.rust_src.as_deref()).map_err(|error| match error {
            missing @ Error::Missing { .. } => missing.to_string(),
            other => surprise(other),
        });
    let without_gpu = gpu.as_ref().err().cloned();
    let metadata = host
        .values("-C")
        .filter_map(|it| it.strip_prefix("metadata="));
    let toolchain = Toolchain {
        gpu: gpu.map_err(|cause| {
            format!(
                "the build made no kernels: {}",
                cause.lines().next().unwrap_or_default()
            )
        }),
        cpu: Builder::for_host(host.compiler()?),
        identity: Digest::default().and_stamp(&host.macro_library()?),
        crate_identity: Digest::of(host.crate_name()).and_all(metadata),
        verifies: settings::is_on(settings::VERIFY),
    };

    // A dependency's own code is in no IR yet, but its file changes with it.
    let dependencies = host.externs().fold(Digest::default(), |digest, (_, file)| {
        digest.and_stamp(&host.folder.join(file))
    });
    let key = toolchain
        .digest()?
        .and_digest(program.digest())
        .and_digest(dependencies)
        .and(serde_json::to_vec(&Vec::from_iter(
            candidates.iter().map(|it| (&it.sites, &it.runs)),
        ))?);
    if let Some(json) = host.cache().read(key) {
        return Ok(json);
    }
    let results = Results {
        without_gpu,
        ..compile(&host, &toolchain, program, &candidates)?
    };
    let json = to_json(Ok(&results));
    if results.is_repeatable && results.without_gpu.is_none() {
        host.cache().write(key, &json)?;
    }
    Ok(json)
}

impl Results {
    /// Before any code is generated.
    fn new(candidates: &[Candidate], instances: &[Instance]) -> Results {
        let fused = candidates
            .iter()
            .flat_map(|candidate| longest_runs(candidate, instances));
        Results {
            fused: fused.collect(),
            is_repeatable: true,
            ..Results::default()
        }
    }
}

fn compile(
    host: &HostBuild,
    toolchain: &Toolchain,
    program: Program,
    candidates: &[Candidate],
) -> Result<Results, hetacc_compiler::Error> {
    let instances = hetacc_compiler::analyse(host, program)?;
    let mut results = Results::new(candidates, &instances);
    let runs = BTreeSet::from_iter(
        candidates
            .iter()
            .flat_map(|candidate| &candidate.runs)
            .map(|(_, site)| *site),
    );
    let is_wanted = |it: &&Instance| {
        it.verdict.is_err()
            || !runs.contains(&it.directive.site)
            || results.fused.contains(&it.directive.site)
    };
    let wanted = Vec::from_iter(instances.iter().filter(is_wanted));
    for (instance, output) in wanted
        .iter()
        .zip(hetacc_compiler::generate(toolchain, &wanted)?)
    {
        results.is_repeatable &= !output
            .refusal
            .as_ref()
            .is_some_and(|it| it.cause.is_transient());
        match instance.directive.site {
            site if runs.contains(&site)
                || candidates.iter().any(|it| it.sites.contains(&site)) =>
            {
                results.outputs.entry(site).or_default().push(output)
            }
            _ => results.foreign.push(output.items),
        }
    }
    Ok(results)
}

/// From each loop on, the longest run that can be fused. One of a generic function that this crate does not call
/// may be for all that is known.
fn longest_runs(candidate: &Candidate, instances: &[Instance]) -> Vec<u64> {
    let can_fuse = |site: u64| {
        let at_site = Vec::from_iter(
            instances
                .iter()
                .filter(|instance| instance.directive.site == site),
        );
        at_site.is_empty() || at_site.iter().any(|instance| instance.verdict.is_ok())
    };
    let mut next = 0;
    let mut sites = Vec::new();
    while next < candidate.sites.len() {
        let longest = candidate
            .runs
            .iter()
            .rfind(|(run, site)| run.start == next && can_fuse(*site));
        sites.extend(longest.map(|(_, site)| *site));
        next = longest.map_or(next + 1, |(run, _)| run.end);
    }
    sites
}
